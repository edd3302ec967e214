use crate::stage::play;

#[test]
fn identifiers_name_agents() {
    play(
        "agents a b
        a> (query-ref :sender (agent-identifier :name a) :receiver (set (agent-identifier :name b)) :reply-with q)
        b< (query-ref :sender a :receiver b)
        b> (inform :receiver (agent-identifier :name a) :in-reply-to q)
        a< (inform :sender b :in-reply-to q)
        a> (inform :sender (agent-identifier :name b) :receiver a)
        a< (error :reason not-authorized)",
    );
}

#[test]
fn each_agent_of_a_set_is_asked_and_nobody_else() {
    play(
        "agents a b c d
        a> (cfp :receiver (set (agent-identifier :name b) c b ghost) :reply-with q)
        a< (error :reason unknown-agent)
        b< (cfp :receiver b)
        c< (cfp :receiver c)
        b> (propose :receiver a :in-reply-to q)
        a< (propose :sender b)
        c leaves
        a< (eos :in-reply-to q :answered (b) :failed ((c disconnected)))
        a> (inform :receiver (set))
        a< (error :reason invalid)
        d quiet",
    );
}

#[test]
fn reply_by_is_a_deadline() {
    play(
        "agents a b
        a> (request :receiver b :reply-with q :reply-by +00000000T000005000)
        b< (request :timeout 5)
        wait 4
        a quiet
        wait 1
        a< (error :in-reply-to q :reason timeout)
        a> (request :receiver b :reply-with r :reply-by 19700101T000000000Z)
        b< (request :reply-with r)
        wait 1
        a< (error :in-reply-to r :reason timeout)
        a> (request :receiver b :reply-with s :reply-by soon)
        a< (error :in-reply-to s :reason invalid)",
    );
}
