//! What is a question, what each reply means, and when a question is over.

use crate::stage::play;

#[test]
fn a_direct_stream_stays_open_until_its_responder_ends_it_or_leaves() {
    play(
        "agents a b c
        a> (stream-about :receiver b :reply-with s :content jet)
        a> (stream-all :receiver c :reply-with t :timeout 5 :content (p ?x))
        b> (tell :in-reply-to s :content (p jet))
        c> (tell :in-reply-to t :content (p 1))
        c> (eos :in-reply-to t)
        b leaves
        c leaves
        wait 10
        a< (tell :in-reply-to s)
        a< (tell :in-reply-to t)
        a< (eos :sender c :in-reply-to t)
        a< (error :in-reply-to s :reason disconnected)",
    );
}

#[test]
fn a_row_or_agree_restarts_a_direct_deadline_and_an_acknowledgement_does_not() {
    for (reply, left) in [("tell :content 1", 10), ("agree", 10), ("reply :acknowledgement t", 2)] {
        play(&format!(
            "agents a b
            a> (stream-all :receiver b :reply-with s :timeout 10 :content (p ?x))
            b< (stream-all :reply-with s)
            wait 8
            b> ({reply} :in-reply-to s)
            a< ({reply} :sender b)
            wait {}
            a quiet
            wait 1
            a< (error :in-reply-to s :reason timeout)
            b> (tell :receiver a :in-reply-to s :content late)",
            left - 1
        ));
    }
}

#[test]
fn progress_does_not_move_the_deadline_of_a_round() {
    play(
        "agents a b
        a> (stream-all :reply-with s :timeout 10 :content (p ?x))
        b< (stream-all :reply-with s)
        wait 9
        b> (agree :in-reply-to s)
        b> (tell :in-reply-to s :content 1)
        wait 1
        a< (agree :sender b)
        a< (tell :sender b)
        a< (eos :answered () :failed ((b timeout)))",
    );
}

#[test]
fn agree_is_a_sign_of_life_for_the_breaker() {
    let silence = "a> (request :receiver b :reply-with r :timeout 1)
        b< (request :reply-with r)
        wait 1
        a< (error :reason timeout)\n";
    let agreement =
        silence.replace("wait 1", "b> (agree :in-reply-to r)\na< (agree :sender b)\nwait 1");
    play(&["agents a b\n", silence, silence, &agreement, silence, silence].concat());
}

#[test]
fn the_refusals_and_failures_of_fipa_are_relayed_in_a_round_and_listed() {
    play(
        r#"agents a
        b> (register :name b :group g)
        c> (register :name c :group g)
        d> (register :name d :group g)
        a> (cfp :receiver g :reply-with q :timeout 5)
        b> (PROPOSE :in-reply-to q :reply-with b1 :content 40)
        c> (REFUSE :in-reply-to q :reply-with c1)
        d> (not-understood :in-reply-to q :reply-with d1 :content "what?")
        a< (propose :sender b)
        a< (refuse :sender c)
        a< (not-understood :sender d)
        a< (eos :answered (b) :declined (c) :failed ((d remote-error "what?")))
        a leaves
        b< (cfp :sender a)
        c< (cfp :sender a)
        d< (cfp :sender a)"#,
    );
}

#[test]
fn the_questions_of_fipa_and_jason_find_an_advertiser_and_are_ended() {
    let verbs = "query-if query-ref CFP request-when accept-proposal askOne askAll askHow";
    for verb in verbs.split(' ') {
        let ending = match verb {
            "askAll" => "(eos :in-reply-to q :failed ((b disconnected)))",
            _ => "(error :in-reply-to q :reason disconnected)",
        };
        play(&format!(
            "agents a b
            b> (advertise :content ({verb} :content (p ?x)))
            a> ({verb} :reply-with q :content (p 1))
            b< ({verb} :reply-with q)
            b leaves
            a< {ending}"
        ));
    }
}

#[test]
fn a_broker_passes_on_agree_and_tries_the_next_provider_after_refuse() {
    play(
        "agents a b c
        b> (advertise :content (ask-one :content (p ?x)))
        c> (advertise :content (ask-one :content (p ?x)))
        a> (broker-one :reply-with q :content (ask :content (p ?x)))
        b< (ask :sender facilitator)
        b> (refuse :in-reply-to LABEL)
        c< (ask :sender facilitator)
        c> (agree :in-reply-to LABEL)
        c> (tell :in-reply-to LABEL :content (p 1))
        a< (agree :from c :in-reply-to q)
        a< (tell :from c :in-reply-to q)",
    );
}

#[test]
fn denying_an_advert_withdraws_it_unless_the_denial_is_for_an_agent() {
    play(
        "agents a b
        b> (advertise :content (ask-one :content (p ?x)))
        b> (deny :receiver a :content (advertise :content (ask-one :content (p ?x))))
        a< (deny :sender b)
        a> (ask :reply-with q :content (p 1))
        b< (ask :reply-with q)
        b> (deny :content (advertise :content (ask-one :content (p ?x))))
        a> (ask :reply-with r :content (p 1))
        a< (sorry :in-reply-to r :reason no-provider)",
    );
}

#[test]
fn each_reply_of_the_facilitator_carries_the_conversation_of_its_question() {
    for key in [":conversation", ":conversation-id"] {
        play(&format!(
            "agents a b
            b> (advertise :content (ask-one :content (p ?x)))
            a> (ask-one :receiver nobody :reply-with q {key} c1)
            a< (error :reason unknown-agent {key} c1)
            a> (ask-one :reply-with q {key} c2 :content (other))
            a< (sorry :reason no-provider {key} c2)
            a> (request :receiver facilitator :reply-with q {key} c3 :content (agents))
            a< (reply :content (a b) {key} c3)
            a> (broker-one :reply-with q {key} c4 :content (ask-one {key} inner :content (p 1)))
            b< (ask-one :sender facilitator)
            b> (tell :in-reply-to LABEL {key} inner :content yes)
            a< (tell :from b {key} c4)
            a> (ask-all :reply-with q {key} c5 :content (p 1))
            b leaves
            a< (eos :failed ((b disconnected)) {key} c5)"
        ));
    }
}

#[test]
fn an_answer_after_disconnected_is_dropped_although_its_sender_has_come_back() {
    play(
        "agents a b
        a> (ask-one :receiver b :reply-with q :content (p ?x))
        b< (ask-one :reply-with q)
        b leaves
        a< (error :in-reply-to q :reason disconnected)
        again> (register :name b)
        again> (tell :receiver a :in-reply-to q :content (p 1))
        again> (tell :receiver a :content news)
        a< (tell :sender b :content news)",
    );
}
