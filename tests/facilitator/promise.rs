//! Whoever waits under a label hears how things went, once.

use crate::stage::{Stage, play};

#[test]
fn a_late_reply_that_asks_something_or_wants_a_receipt_is_refused() {
    play(
        "agents a b
        a> (ask-one :receiver b :reply-with q :timeout 1)
        b< (ask-one :reply-with q)
        wait 1
        a< (error :in-reply-to q :reason timeout)
        b> (ask-one :receiver a :in-reply-to q :reply-with which :timeout 5)
        b< (error :in-reply-to which :reason timeout)
        b> (tell :in-reply-to q :receipt r)
        b< (error :in-reply-to r :reason timeout)
        a> (ask-all :reply-with all)
        b< (ask-all :reply-with all)
        b> (tell :in-reply-to all)
        b> (eos :in-reply-to all :receipt r)
        b< (reply :in-reply-to r :content (accepted))
        a< (tell :sender b)
        a< (eos :sender facilitator)
        wait 9",
    );
}

#[test]
fn a_reply_is_late_for_ten_minutes_whatever_older_questions_had_its_label() {
    play(
        "agents first second shop ear
        ear> (subscribe :content (tell . *))
        first> (ask-one :receiver shop :reply-with q :timeout 1)
        second> (ask-one :receiver shop :reply-with q :timeout 500)
        shop< (ask-one :sender first)
        shop< (ask-one :sender second)
        wait 700
        first< (error :reason timeout)
        second< (error :reason timeout)
        shop> (tell :in-reply-to q :content late)
        wait 400
        shop> (tell :in-reply-to q :content forgotten)
        ear< (tell :content forgotten)",
    );
}

#[test]
fn a_failure_inside_a_wrapper_answers_the_wrapper() {
    play(
        "boss> (register :name boss :level strategic)
        chief> (register :name chief :level strategic)
        x> (broadcast :receipt r :content (achieve :content (rest)))
        x< (error :in-reply-to r :reason not-authorized)
        x< (error :reason not-authorized)
        x> (broker-one :receipt r :content (ask-one :content (p)))
        x< (sorry :in-reply-to r :reason no-provider)",
    );
}

#[test]
fn a_deadline_on_what_the_facilitator_does_itself_is_met_with_ok() {
    play(
        "a> (register :name a :reply-with r :timeout 1)
        a< (reply :in-reply-to r :content (ok))
        a> (subscribe :topic t :reply-with s :timeout 1)
        a< (reply :in-reply-to s :content (ok))
        a> (broadcast :reply-with b :timeout 1 :content (tell :content x))
        a< (tell :content x)
        a< (reply :in-reply-to b :content (ok))
        a> (subscribe :topic u :reply-with unasked)
        wait 9",
    );
}

#[test]
fn a_complaint_is_never_a_question() {
    play(
        "agents a b
        a> (error :receiver b :reply-with e :timeout 1)
        b< (error :sender a)
        wait 9",
    );
}

#[test]
fn a_recruit_settles_a_question_that_was_asked_under_a_second_name() {
    play(
        "agents a b
        a> (register :name other)
        b> (advertise :content (ask-one :content (p ?x)))
        a> (recruit-one :reply-with r :content (ask-one :sender other :content (p ?x)))
        b< (ask-one :sender other :reply-with r)
        b> (tell :receiver other :in-reply-to r :content (p 1))
        a< (tell :content (p 1))
        wait 60",
    );
}

#[test]
fn a_repeated_question_is_addressed_as_it_was_the_first_time() {
    play(
        "agents a b
        b> (advertise :content (ask-one :content (p ?x)))
        a> (recruit-one :reply-with r :timeout 1 :retries 1 :content (ask-one :receiver c :content (p 1)))
        wait 2
        b< (ask-one :receiver b)
        b< (ask-one :receiver b)
        wait 9
        a< (error :in-reply-to r :reason timeout)",
    );
}

#[test]
fn an_agent_with_two_standing_questions_has_one_part_in_a_question() {
    play(
        "agents a b
        b> (monitor :reply-with s1 :content (p ?x))
        b> (monitor :reply-with s2 :content (p 1))
        a> (tell :reply-with q :timeout 9 :content (p 1))
        b< (tell :in-reply-to s1)
        b< (tell :in-reply-to s2)
        b leaves
        a< (error :in-reply-to q :reason disconnected)",
    );
}

#[test]
fn a_broker_asks_nobody_new_while_the_facilitator_stops() {
    let mut stage = Stage::new(|_| {});
    stage.play(
        "agents a b c
        b> (advertise :content (ask-one :content (p ?x)))
        c> (advertise :content (ask-one :content (p ?x)))
        a> (broker-one :reply-with r :content (ask-one :content (p 1)))
        b< (ask-one :sender facilitator)",
    );
    stage.facilitator.fail_open_questions(stage.now);
    stage.play("a< (error :in-reply-to r :reason disconnected)").finish();
}

#[test]
fn brokered_mail_that_is_left_behind_or_refused_becomes_dead_letters() {
    let mut stage = Stage::new(|_| {});
    stage.play(
        "agents a
        b> (register :name b :level strategic)
        b> (advertise :content (ask-one :content (p ?x)))
        b> (advertise :content (achieve :content (rest)))
        a> (broker-one :content (achieve :content (rest)))
        a> (broker-one :content (ask-one :content (p 1)))
        b< (ask-one :content (p 1))
        b> (tell :in-reply-to LABEL :content (p yes))
        a> (broker-one :content (ask-one :content (p 2)))
        a leaves
        b leaves",
    );
    let letters = stage.facilitator.dead_letters();
    let kept: Vec<_> = letters
        .iter()
        .map(|letter| (letter.reason, letter.message.content_expr().unwrap().as_str()))
        .collect();
    assert_eq!(
        kept,
        [("not-authorized", "(rest)"), ("disconnected", "(p yes)"), ("disconnected", "(p 2)")]
    );
}

#[test]
fn a_refused_register_takes_no_name() {
    Stage::new(|settings| settings.max_names = 1)
        .play(
            "agents a
            x> (register :name b :sender a)
            x< (error :reason not-authorized)
            x> (register :name b :priority wrong)
            x< (error :reason invalid)
            x> (register :name b :sender g :group g)
            x< (error :reason name-taken)
            x> (register :name b :sender second)
            x< (error :reason too-large)
            a> (tell :receiver b)
            a< (error :reason unknown-agent)",
        )
        .finish();
}

#[test]
fn a_question_back_to_a_broker_ends_at_once_since_nobody_can_answer_it() {
    play(
        "agents a b
        b> (advertise :content (ask-one :content (p ?x)))
        a> (broker-one :reply-with r :content (ask-one :content (p 1)))
        b< (ask-one :sender facilitator)
        b> (ask-one :receiver facilitator :in-reply-to LABEL :reply-with which :content (p))
        a< (ask-one :from b :in-reply-to r)
        b< (sorry :in-reply-to which :reason no-provider)",
    );
}
