use crate::stage::{Stage, play};

fn providers() -> Stage {
    let mut stage = Stage::new(|_| {});
    stage.play(
        "agents a b c
        b> (advertise :content (ask-one :content (temp ?t)))
        c> (advertise :content (ask-all :content (temp ?t)))",
    );
    stage
}

#[test]
fn an_advert_agrees_on_verb_content_and_the_parameters_that_both_have() {
    play(
        "agents a b
        b> (advertise :content (ask-one :reply-with x :ontology o :content (p 1 ?y)))
        a> (recommend-one :reply-with r :content (stream-all :reply-with z :content (p ?x 2)))
        a< (reply :in-reply-to r :content b)
        a> (recommend-all :reply-with r :content (ask-one :ontology other :content (p 1 2)))
        a< (sorry :reason no-provider)
        a> (recommend-all :reply-with r :content (achieve :content (p 1 2)))
        a< (sorry :reason no-provider)
        a> (recommend-all :reply-with r :content nonsense)
        a< (error :in-reply-to r :reason invalid)",
    );
}

#[test]
fn a_broker_shares_out_the_time_and_reports_the_last_outcome() {
    providers()
        .play(
            "a> (broker-one :reply-with r :timeout 10 :content (ask-one :content (temp ?x)))
            b< (ask-one :sender facilitator :receiver b)
            wait 4.9
            c quiet
            wait 0.1
            c< (ask-one :sender facilitator)
            b> (tell :receiver facilitator :in-reply-to LABEL :content late)
            c> (sorry :receiver facilitator :in-reply-to LABEL)
            a< (sorry :sender facilitator :from c :in-reply-to r)
            a> (broker-one :reply-with r :timeout 10 :content (ask-one :content (temp ?x)))
            c< (ask-one :sender facilitator)
            wait 5
            b< (ask-one :sender facilitator)
            wait 5
            a< (error :in-reply-to r :reason timeout)",
        )
        .finish();
}

#[test]
fn a_brokered_stream_is_passed_on_whole() {
    providers()
        .play(
            "a> (broker-one :reply-with r :content (stream-all :content (temp ?x)))
            b< (stream-all :sender facilitator)
            b> (tell :in-reply-to LABEL :content (temp 1))
            b> (tell :in-reply-to LABEL :content (temp 2))
            b> (eos :in-reply-to LABEL)
            a< (tell :from b :content (temp 1))
            a< (tell :from b :content (temp 2))
            a< (eos :in-reply-to r :answered (b))",
        )
        .finish();
}

#[test]
fn recruits_answer_the_asker_under_the_outer_label_if_there_is_no_other() {
    providers()
        .play(
            "a> (recruit-all :reply-with r :content (ask-one :content (temp ?x)))
            b< (ask-one :sender a :reply-with r)
            c< (ask-one :sender a :reply-with r)
            c> (tell :receiver a :in-reply-to r :content (temp 1))
            b leaves
            a< (tell :sender c)
            a< (eos :in-reply-to r :answered (c) :failed ((b disconnected)))",
        )
        .finish();
}

#[test]
fn unaddressed_requests_go_to_subscribers_before_advertisers_in_turn() {
    providers()
        .play(
            "a> (ask-one :content (temp 1))
            a> (ask-one :content (temp 2))
            a> (ask-one :content (temp 3))
            b< (ask-one :content (temp 1))
            c< (ask-one :content (temp 2))
            b< (ask-one :content (temp 3))
            a> (subscribe :content (ask-one . *))
            a> (ask-one :content (temp 4))
            a< (ask-one :content (temp 4))",
        )
        .finish();
}
