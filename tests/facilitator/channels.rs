use crate::stage::{Stage, play};

#[test]
fn a_command_does_not_go_up_even_through_a_broker_or_a_broadcast() {
    play(
        "boss> (register :name boss :level strategic)
        hand> (register :name hand :level tactical)
        boss> (advertise :content (achieve :content (rest)))
        hand> (broker-one :reply-with r :content (achieve :sender-level system :content (rest)))
        hand< (error :in-reply-to r :reason not-authorized)
        hand> (broadcast :content (achieve :content (rest)))
        hand< (achieve :receiver hand)
        hand< (error :reason not-authorized)
        hand> (tell :receiver boss :sender-level system)
        boss< (tell :sender-level tactical)
        boss> (achieve :receiver hand :content (dig))
        hand< (achieve :content (dig))",
    );
}

#[test]
fn a_command_does_not_go_up_on_any_channel_or_in_any_wrapper() {
    let mut stage = Stage::new(|_| {});
    stage.play(
        "boss> (register :name boss :level strategic :group board)
        agents hand
        boss> (request :receiver facilitator :content (join talk))
        hand> (request :receiver facilitator :content (join talk))",
    );
    for message in [
        "(achieve :receiver boss :channel local)",
        "(insert :receiver board :channel data)",
        "(achieve :group_id board :channel local)",
        "(achieve :channel collaboration :conversation talk)",
        "(forward :to boss :content (achieve :content (rest)))",
        "(forward :to board :channel local :content (forward :to boss :content (achieve)))",
        "(deny :receiver boss :content (insert :content (p 1)))",
        "(standby :receiver boss :content (delete-all :content (p ?x)))",
        "(broker-one :receiver boss :content (achieve :content (rest)))",
    ] {
        stage.play(&format!("hand> {message}\nhand< (error :reason not-authorized)\nboss quiet"));
    }
    stage.play(
        "hand> (forward :to boss :content (tell :content (achieve :content (rest))))
        boss< (forward :from hand)
        hand> (deny :receiver boss :content (delete a b))
        boss< (deny :sender hand)
        boss> (forward :to hand :channel local :content (achieve :content (dig)))
        hand< (forward :from boss)",
    );
    stage.finish();
}

#[test]
fn only_participants_write_or_read_a_conversation() {
    play(
        "agents a b c
        a> (request :receiver facilitator :content (join talk))
        b> (request :receiver facilitator :reply-with j :content (join TALK))
        b< (reply :in-reply-to j :content (ok))
        a> (tell :channel collaboration :conversation talk :content 1)
        b< (tell :content 1)
        a> (tell :channel collaboration :conversation talk :receiver c :content leak)
        a< (error :reason not-authorized)
        c> (request :receiver facilitator :content (set-state talk k 0))
        c< (error :reason not-authorized)
        a> (request :receiver facilitator :content (set-state talk k (a \"list\")))
        a> (request :receiver facilitator :content (leave talk))
        b> (tell :channel collaboration :conversation talk :content 2)
        b> (request :receiver facilitator :reply-with g :content (get-state talk K))
        b< (reply :in-reply-to g :content (a \"list\"))
        b> (request :receiver facilitator :reply-with g :content (get-state talk other))
        b< (sorry :in-reply-to g)
        b> (request :receiver facilitator :reply-with h :content (history :conversation talk))
        b< (reply :content ((tell &key :content 1) (tell &key :content 2)))",
    );
}

#[test]
fn histories_show_only_what_the_asker_may_see() {
    play(
        "agents a b c
        a> (tell :topic t :content 1)
        a> (tell :topic t :content 2)
        a> (tell :topic t :receiver b :content private)
        b< (tell :content private)
        c> (request :receiver facilitator :reply-with h :content (history :topic t :last 1))
        c< (reply :content ((tell &key :content 2)))
        c> (request :receiver facilitator :reply-with h :content (history :channel data))
        c< (reply :content ((tell &key :content 1) (tell &key :content 2)))
        b> (request :receiver facilitator :reply-with h :content (history :channel data :last 1))
        b< (reply :content ((tell &key :content private)))
        b> (request :receiver facilitator :content (history :channel local))
        b< (error :reason invalid)",
    );
}

#[test]
fn a_command_does_not_go_up_as_the_answer_to_a_brokered_question() {
    play(
        "boss> (register :name boss :level strategic)
        hand> (advertise :content (ask-one :content (p ?x)))
        boss> (broker-one :reply-with r :content (ask-one :content (p 1)))
        hand< (ask-one :sender facilitator)
        hand> (achieve :in-reply-to LABEL :content (resign))
        hand< (error :reason not-authorized)",
    );
}

#[test]
fn a_retry_does_not_let_its_receiver_read_the_next_message_in_the_history() {
    play(
        "agents a b c
        a> (ask-one :receiver c :channel data :reply-with q :timeout 1 :retries 1)
        c< (ask-one :reply-with q)
        wait 1.5
        c< (ask-one :reply-with q)
        a> (tell :receiver b :channel data :content private)
        b< (tell :content private)
        c> (request :receiver facilitator :reply-with h :content (history :channel data))
        c< (reply :content ((ask-one . *)))",
    );
}
