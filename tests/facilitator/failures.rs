use std::time::Duration;

use crate::stage::{Stage, play};

#[test]
fn a_late_reply_is_dropped_until_the_label_is_used_again() {
    let mut stage = Stage::new(|_| {});
    stage.play(
        "agents a b
        a> (ask-one :receiver b :reply-with q :timeout 1)
        b< (ask-one :reply-with q)
        wait 1
        a< (error :in-reply-to q :reason timeout)
        b> (tell :receiver a :in-reply-to q :content late)
        a> (ask-one :receiver b :reply-with q)
        b< (ask-one :reply-with q)
        b> (tell :receiver a :in-reply-to q :content first)
        b> (tell :receiver a :in-reply-to q :content further)
        a< (tell :content first)
        a< (tell :content further)",
    );
    assert_eq!(stage.facilitator.stats().late_replies(), 1);
}

#[test]
fn an_acknowledgement_is_delivered_and_settles_nothing() {
    play(
        "agents a b
        a> (achieve :receiver b :reply-with c :timeout 1)
        b< (achieve :reply-with c)
        b> (reply :receiver a :in-reply-to c :acknowledgement true)
        a< (reply :acknowledgement true)
        wait 1
        a< (error :in-reply-to c :reason timeout)",
    );
}

#[test]
fn retries_need_a_deadline_and_something_safe_to_repeat() {
    play(
        "agents a b
        a> (ask-one :receiver b :reply-with q :retries 1)
        a< (error :reason invalid)
        a> (ask-one :receiver b :reply-with q :timeout -1)
        a< (error :reason invalid)
        a> (achieve :receiver b :reply-with c :timeout 1 :retries 1)
        a< (error :reason invalid)
        a> (achieve :receiver b :reply-with c :timeout 1 :retries 2 :idempotent t)
        wait 3
        b< (achieve :reply-with c)
        b< (achieve :reply-with c)
        b< (achieve :reply-with c)
        wait 60
        a< (error :in-reply-to c :reason timeout)",
    );
}

const THREE_FAILURES: &str = "agents a b
    a> (ask-one :receiver b :reply-with q1 :timeout 1)
    a> (ask-one :receiver b :reply-with q2 :timeout 1)
    a> (ask-one :receiver b :reply-with q3 :timeout 1)
    b< (ask-one :reply-with q1)
    b< (ask-one :reply-with q2)
    b< (ask-one :reply-with q3)
    wait 1
    a< (error :reason timeout)
    a< (error :reason timeout)
    a< (error :reason timeout)";

#[test]
fn an_open_breaker_lets_one_probe_through_after_thirty_seconds() {
    Stage::new(|_| {})
        .play(THREE_FAILURES)
        .play(
            "wait 29.9
            a> (ask-one :receiver b :reply-with early :timeout 1)
            a< (error :in-reply-to early :reason circuit-open)
            a> (ask-one :receiver b :reply-with untimed)
            b< (ask-one :reply-with untimed)
            wait 0.1
            a> (ask-one :receiver b :reply-with probe :timeout 1)
            a> (ask-one :receiver b :reply-with second :timeout 1)
            a< (error :in-reply-to second :reason circuit-open)
            b< (ask-one :reply-with probe)
            wait 30
            a< (error :in-reply-to probe :reason timeout)
            a> (ask-one :receiver b :reply-with early :timeout 1)
            a< (error :in-reply-to early :reason circuit-open)
            wait 1
            a> (ask-one :receiver b :reply-with probe :timeout 1)
            b< (ask-one :reply-with probe)
            b> (sorry :in-reply-to probe)
            a< (sorry :sender b)
            a> (ask-one :receiver b :reply-with closed :timeout 1)
            b< (ask-one :reply-with closed)",
        )
        .finish();
}

#[test]
fn an_agent_that_registers_anew_starts_with_closed_breakers() {
    Stage::new(|_| {})
        .play(THREE_FAILURES)
        .play(
            "a> (ask-all :reply-with all)
            a< (eos :failed ((b circuit-open)))
            b leaves
            agents b
            a> (ask-one :receiver b :reply-with q :timeout 1)
            b< (ask-one :reply-with q)",
        )
        .finish();
}

#[test]
fn errors_in_a_round_do_not_open_the_breaker() {
    let mut stage = Stage::new(|_| {});
    stage.play("agents a b");
    for _ in 0..5 {
        stage.play(
            "a> (ask-all :reply-with q)
            b< (ask-all :reply-with q)
            b> (error :in-reply-to q)
            a< (eos :failed ((b remote-error)))",
        );
    }
}

#[test]
fn questions_with_deadlines_are_limited_and_the_oldest_without_are_dropped() {
    let mut stage = Stage::new(|settings| settings.max_questions = 1);
    stage.play(
        "agents a b
        a> (ask-one :receiver b :reply-with t1 :timeout 9)
        a> (ask-one :receiver b :reply-with t2 :timeout 9)
        a< (error :in-reply-to t2 :reason too-large)
        a> (ask-one :receiver b :reply-with u1)
        a> (ask-one :receiver b :reply-with u2)
        a< (error :in-reply-to u1 :reason too-large)
        b leaves
        a< (error :in-reply-to t1 :reason disconnected)
        a< (error :in-reply-to u2 :reason disconnected)",
    );
    stage.finish();
}

#[test]
fn stopping_fails_every_open_question() {
    let mut stage = Stage::new(|settings| settings.direct_timeout = Some(Duration::from_secs(2)));
    stage.play(
        "agents a b
        a> (ask-one :receiver b :reply-with q1)
        wait 2
        a< (error :in-reply-to q1 :reason timeout)
        a> (ask-one :receiver b :reply-with q2)
        a> (ask-all :reply-with q3)",
    );
    stage.facilitator.fail_open_questions(stage.now);
    stage.play(
        "a< (error :in-reply-to q2 :reason disconnected)
        a< (eos :in-reply-to q3 :failed ((b disconnected)))",
    );
}

#[test]
fn registering_again_on_the_same_connection_closes_breakers_too() {
    Stage::new(|_| {})
        .play(THREE_FAILURES)
        .play(
            "agents b
            a> (ask-one :receiver b :reply-with q :timeout 1)
            b< (ask-one :reply-with q)",
        )
        .finish();
}
