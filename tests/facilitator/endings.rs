//! No question ends in silence, or with another question's answer.

use kqml::facilitator::Settings;

use crate::stage::{Stage, play};

fn touchy(settings: &mut Settings) {
    settings.breaker.failures = 1;
}

#[test]
fn a_question_that_is_called_off_is_over_and_opens_no_breaker() {
    for (verb, call_off) in
        [("stream-all", "discard"), ("query-ref", "cancel"), ("achieve", "unachieve")]
    {
        for receiver in [":receiver b", ""] {
            let mut stage = Stage::new(touchy);
            stage.play(&format!(
                "agents a b
                a> ({verb} :receiver b :reply-with q :timeout 1 :content (p ?x))
                a> ({call_off} {receiver} :in-reply-to q)
                b< ({verb} :reply-with q)
                b< ({call_off} :in-reply-to q)
                b> (tell :receiver a :in-reply-to q :content (p late))
                wait 5
                a quiet
                a> (ask-one :receiver b :reply-with r :timeout 9)
                b< (ask-one :reply-with r)"
            ));
            assert_eq!(stage.facilitator.open_questions(9).len(), 1);
            stage.finish();
        }
    }
}

#[test]
fn a_second_answer_reaches_the_asker_whether_or_not_it_names_it() {
    for receiver in [":receiver a", ""] {
        play(&format!(
            "agents a b c
            a> (broadcast :content (ask-one :reply-with q :content (p ?x)))
            a< (ask-one :reply-with q)
            b< (ask-one :reply-with q)
            c< (ask-one :reply-with q)
            b> (tell {receiver} :in-reply-to q :content (p 1))
            a< (tell :sender b)
            c> (tell {receiver} :in-reply-to q :content (p 2))
            a< (tell :sender c :content (p 2))
            c> (tell :in-reply-to q :content (for nobody))
            a quiet
            a> (broadcast :content (ask-one :reply-with r :content (p ?x)))
            a< (ask-one :reply-with r)
            b< (ask-one :reply-with r)
            c< (ask-one :reply-with r)
            b> (tell {receiver} :in-reply-to r :content (p 1))
            a< (tell :sender b)
            a> (ask-one :receiver b :reply-with r :content (other ?x))
            b< (ask-one :reply-with r)
            c> (tell {receiver} :in-reply-to r :content (p 3))"
        ));
    }
}

#[test]
fn a_second_answer_that_fits_two_askers_is_sent_back() {
    play(
        "agents a b c d
        b> (subscribe :content (ask-one . *))
        c> (subscribe :content (ask-one . *))
        a> (ask-one :reply-with q :content (p ?x))
        d> (ask-one :reply-with q :content (p ?x))
        b< (ask-one :sender a)
        b< (ask-one :sender d)
        c< (ask-one :sender a)
        c< (ask-one :sender d)
        b> (tell :receiver a :in-reply-to q :content (p 1))
        b> (tell :receiver d :in-reply-to q :content (p 1))
        a< (tell :sender b)
        d< (tell :sender b)
        c> (tell :in-reply-to q :content (p 2))
        c< (error :reason invalid)
        d leaves
        c> (tell :in-reply-to q :content (p 2))
        a< (tell :sender c)",
    );
}

#[test]
fn only_the_asker_can_call_a_question_off() {
    play(
        "agents a b c
        a> (ask-one :receiver b :reply-with q :timeout 1)
        b< (ask-one :reply-with q)
        c> (cancel :receiver b :in-reply-to q)
        b< (cancel :sender c)
        wait 1
        a< (error :in-reply-to q :reason timeout :agent b)",
    );
}

#[test]
fn a_round_is_called_off_for_one_member_or_for_all() {
    play(
        "agents a x y z
        a> (ask-all :reply-with q :content (p ?x))
        x< (ask-all :reply-with q)
        y< (ask-all :reply-with q)
        z< (ask-all :reply-with q)
        a> (cancel :receiver x :in-reply-to q)
        x< (cancel :in-reply-to q)
        y> (tell :in-reply-to q :content (p 1))
        a< (tell :content (p 1))
        a> (cancel :in-reply-to q)
        z< (cancel :in-reply-to q)
        wait 60",
    );
}

#[test]
fn a_question_that_times_out_in_a_mailbox_is_withdrawn() {
    play(
        "agents a b
        a> (tell :receiver b :content first)
        a> (achieve :receiver b :reply-with o :timeout 1 :content (order 1))
        a> (tell :receiver b :content last)
        wait 1
        a< (error :in-reply-to o :reason timeout)
        b< (tell :content first)
        b< (tell :content last)",
    );
}

#[test]
fn a_late_answer_is_not_the_answer_to_another_question_under_its_label() {
    let first_ends = [
        "wait 1\na< (error :in-reply-to q :reason timeout)",
        "a> (cancel :receiver b :in-reply-to q)\nb< (cancel :in-reply-to q)",
    ];
    for first_end in first_ends {
        play(&format!(
            "agents a b
            a> (ask-one :receiver b :reply-with q :timeout 1 :content (price jet ?p))
            b< (ask-one :reply-with q)
            {first_end}
            a> (ask-one :receiver b :reply-with q :content (price laser ?p))
            b< (ask-one :content (price laser ?p))
            b> (tell :receiver a :in-reply-to q :content (price jet 120))
            b> (tell :receiver a :in-reply-to LABEL :content (price laser 340))
            a< (tell :in-reply-to q :content (price laser 340))"
        ));
    }
}

#[test]
fn nor_is_it_when_the_label_was_used_again_before_the_deadline() {
    play(
        "agents a b
        a> (ask-one :receiver b :reply-with q :timeout 1 :content (price jet ?p))
        a> (ask-one :receiver b :reply-with q :timeout 9 :content (price laser ?p))
        b< (ask-one :reply-with q)
        b< (ask-one :content (price laser ?p))
        wait 1
        a< (error :in-reply-to q :reason timeout)
        b> (tell :receiver a :in-reply-to q :content (price jet 120))
        b> (tell :in-reply-to LABEL :content (price laser 340))
        a< (tell :in-reply-to q :content (price laser 340))",
    );
}

#[test]
fn an_answer_that_is_left_over_from_asking_twice_answers_no_third_question() {
    play(
        "agents a b
        a> (ask-one :receiver b :reply-with q :timeout 1 :content (price jet ?p))
        b< (ask-one :reply-with q)
        wait 1
        a< (error :reason timeout)
        a> (ask-one :receiver b :reply-with q :content (price jet ?p))
        b< (ask-one :reply-with q)
        b> (tell :receiver a :in-reply-to q :content (price jet 120))
        a< (tell :content (price jet 120))
        a> (ask-one :receiver b :reply-with q :content (price laser ?p))
        b> (tell :receiver a :in-reply-to q :content (price jet 120))
        b< (ask-one :content (price laser ?p))",
    );
}

#[test]
fn the_end_of_a_stream_that_timed_out_does_not_end_the_same_stream_asked_again() {
    play(
        "agents a b
        a> (stream-all :receiver b :reply-with s :timeout 1 :content (p ?x))
        b< (stream-all :reply-with s)
        wait 1
        a< (error :reason timeout)
        a> (stream-all :receiver b :reply-with s :content (p ?x))
        b< (stream-all :content (p ?x))
        b> (eos :receiver a :in-reply-to s)
        b> (tell :receiver a :in-reply-to LABEL :content (p 1))
        a< (tell :in-reply-to s :content (p 1))
        a> (discard :receiver b :in-reply-to s)
        b< (discard :in-reply-to s~1)",
    );
}

#[test]
fn an_answer_from_before_its_asker_came_back_does_not_take_a_label_that_is_in_use_again() {
    play(
        "agents a b c
        a> (ask-one :receiver b :reply-with q :timeout 1 :content first)
        b< (ask-one :reply-with q)
        wait 1
        a< (error :reason timeout)
        a> (ask-one :receiver b :reply-with q :content old)
        b< (ask-one :reply-with q~1)
        a leaves
        agents a
        a> (ask-one :receiver c :reply-with q :content new)
        c< (ask-one :reply-with q)
        b> (tell :receiver a :in-reply-to q~1 :content old)
        a< (tell :in-reply-to q~1 :content old)
        c> (tell :receiver a :in-reply-to q :content new)
        a< (tell :in-reply-to q :content new)",
    );
}

#[test]
fn an_answer_that_fits_two_askers_is_sent_back_and_a_refusal_goes_to_the_first() {
    play(
        "agents south north depot
        north> (ask-one :receiver depot :reply-with q :content (fuel ?n))
        south> (ask-one :receiver depot :reply-with q :content (water ?n))
        depot< (ask-one :sender north)
        depot< (ask-one :sender south)
        depot> (tell :in-reply-to q :content (water 80))
        depot< (error :reason invalid)
        depot> (sorry :in-reply-to q)
        north< (sorry :sender depot)
        depot> (tell :in-reply-to q :content (water 80))
        south< (tell :content (water 80))",
    );
}

#[test]
fn a_standing_question_lasts_until_its_provider_leaves() {
    for verb in ["monitor", "subscribe"] {
        play(&format!(
            "agents a b
            a> ({verb} :receiver b :reply-with m :timeout 1 :content (price ?p))
            b< ({verb} :reply-with m)
            b> (tell :receiver a :in-reply-to m :content (price 1))
            wait 100
            b> (tell :in-reply-to m :content (price 2))
            b leaves
            a< (tell :content (price 1))
            a< (tell :content (price 2))
            a< (error :in-reply-to m :reason disconnected)"
        ));
    }
}

#[test]
fn an_unsubscribe_with_the_same_terms_ends_a_standing_question() {
    play(
        "agents a b
        a> (subscribe :receiver b :reply-with m :content (ask-all :content (price ?p)))
        a> (unsubscribe :receiver b :content (ask-all :content (price ?p)))
        b< (subscribe :reply-with m)
        b< (unsubscribe :sender a)
        b leaves",
    );
}

#[test]
fn a_brokered_monitor_passes_on_every_update_until_it_is_discarded() {
    for (broker, end) in [
        ("broker-one", "a> (discard :in-reply-to m)"),
        ("broker-all", "a> (discard :receiver facilitator :in-reply-to m)"),
        ("broker-one", "a leaves"),
    ] {
        let mut stage = Stage::new(|_| {});
        stage.play(&format!(
            "agents a p
            p> (advertise :content (monitor :content (price ?x ?y)))
            a> ({broker} :reply-with m :content (monitor :content (price ibm ?y)))
            p< (monitor :sender facilitator)
            wait 100
            p> (tell :receiver facilitator :in-reply-to LABEL :content (price ibm 14))
            wait 100
            p> (tell :in-reply-to LABEL :content (price ibm 15))
            a< (tell :in-reply-to m :from p :content (price ibm 14))
            a< (tell :in-reply-to m :from p :content (price ibm 15))
            {end}
            p> (tell :receiver facilitator :in-reply-to LABEL :content (price ibm 16))
            p< (discard :sender facilitator)"
        ));
        assert!(stage.facilitator.open_questions(1).is_empty());
        stage.finish();
    }
}

#[test]
fn the_asker_of_a_brokered_monitor_hears_of_each_provider_that_leaves() {
    play(
        "agents a p r
        p> (advertise :content (monitor :content (price ?x)))
        r> (advertise :content (monitor :content (price ?x)))
        a> (broker-all :reply-with m :content (monitor :content (price ?x)))
        p leaves
        a< (error :reason disconnected)
        r leaves
        a< (eos :in-reply-to m :failed ((p disconnected) (r disconnected)))",
    );
}

#[test]
fn a_stream_that_loses_a_row_fails_and_is_not_held_against_its_responder() {
    for (receiver, end) in [
        (":receiver b", "(error :in-reply-to s :reason mailbox-full)"),
        ("", "(eos :in-reply-to s :answered () :failed ((b mailbox-full)))"),
    ] {
        let mut stage = Stage::new(|settings| {
            touchy(settings);
            settings.max_mailbox_bytes = 1;
        });
        stage.play(&format!(
            "agents a b
            a> (stream-all {receiver} :reply-with s :timeout 99 :content (p ?x))
            b< (stream-all :reply-with s)
            b> (tell :receiver a :in-reply-to s :content (p 1))
            wait 3
            b> (tell :receiver a :in-reply-to s :content (p 2))
            b< (error :reason mailbox-full)
            a< (tell :content (p 1))
            a< {end}
            b> (tell :receiver a :in-reply-to s :content (p 3))
            b> (eos :receiver a :in-reply-to s)"
        ));
        assert!(stage.facilitator.open_breakers().is_empty());
        stage.finish();
    }
}

#[test]
fn so_does_a_stream_whose_row_is_refused_as_invalid() {
    play(
        "agents a b
        a> (stream-all :receiver b :reply-with s :content (p ?x))
        b< (stream-all :reply-with s)
        b> (tell :receiver a :in-reply-to s :timeout never :content (p 1))
        b< (error :reason invalid)
        a< (error :in-reply-to s :reason send-failed)
        b> (eos :receiver a :in-reply-to s)",
    );
}

#[test]
fn a_question_that_a_limit_drops_ends_with_an_error() {
    Stage::new(|settings| settings.max_questions = 2)
        .play(
            "agents a b
            a> (ask-one :receiver b :reply-with q1)
            a> (ask-one :receiver b :reply-with q2)
            a> (ask-one :receiver b :reply-with q3)
            a< (error :in-reply-to q1 :reason too-large)
            b< (ask-one :reply-with q2)
            b< (ask-one :reply-with q3)",
        )
        .finish();
}

#[test]
fn a_bad_question_does_not_count_against_its_responder() {
    for (reply, opens) in [
        ("error :reason invalid", 0),
        ("error :reason syntax", 0),
        ("not-understood", 0),
        ("error :reason no-database", 1),
    ] {
        let mut stage = Stage::new(touchy);
        stage.play(&format!(
            "agents a b
            a> (ask-one :receiver b :reply-with q :timeout 9)
            b> ({reply} :receiver a :in-reply-to q)"
        ));
        assert_eq!(stage.facilitator.open_breakers().len(), opens, "{reply}");
    }
}

#[test]
fn an_answer_for_an_asker_that_has_left_is_not_given_to_the_next_under_its_name() {
    play(
        "agents a b
        a> (ask-one :receiver b :reply-with q :content (price jet ?p))
        b< (ask-one :reply-with q)
        a leaves
        agents a
        a> (ask-one :receiver b :reply-with q :content (price laser ?p))
        b< (ask-one :content (price laser ?p))
        b> (tell :receiver a :in-reply-to q :content (price jet 120))
        b> (tell :receiver a :in-reply-to LABEL :content (price laser 340))
        a< (tell :in-reply-to q :content (price laser 340))",
    );
}

#[test]
fn a_responder_that_names_its_asker_may_quote_the_label_that_the_asker_gave() {
    play(
        "agents a c b
        a> (ask-one :receiver b :reply-with q :timeout 1 :content (price jet ?p))
        b< (ask-one :reply-with q)
        wait 1
        a< (error :reason timeout)
        c> (ask-one :receiver b :reply-with q :timeout 1 :content (price laser ?p))
        b< (ask-one :sender c)
        b> (tell :in-reply-to q :content (price jet 120))
        b> (tell :receiver c :in-reply-to q :content (price laser 340))
        c< (tell :in-reply-to q :content (price laser 340))
        wait 9",
    );
}

#[test]
fn a_discard_that_is_itself_a_question_is_answered() {
    play(
        "agents a p
        p> (advertise :content (ask-one))
        a> (broker-one :reply-with q :content (ask-one))
        a> (discard :in-reply-to q :reply-with d :timeout 5)
        a< (reply :in-reply-to d :content (ok))
        p< (ask-one :sender facilitator)
        p< (discard :sender facilitator)",
    );
}

#[test]
fn an_asker_that_gives_up_its_name_still_gets_the_answers_that_have_come() {
    play(
        "agents a b
        a> (ask-all :reply-with q)
        b< (ask-all :reply-with q)
        b> (tell :receiver a :in-reply-to q :content 1)
        a> (unregister :name a)
        a< (tell :in-reply-to q)
        a< (eos :in-reply-to q :answered (b))",
    );
}
