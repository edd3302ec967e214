//! What the facilitator holds is bounded, and is given back.

use kqml::{ExprBuf, Performative};

use crate::stage::{Stage, play};

pub fn held_bytes(stage: &mut Stage) -> usize {
    stage.send("probe", "(request :receiver facilitator :reply-with s :content (stats))");
    let stats = stage.take("probe").unwrap();
    stats.content_expr().unwrap().get("held-bytes").unwrap().as_str().parse().unwrap()
}

#[test]
fn the_names_of_one_connection_share_its_limit_on_questions() {
    Stage::new(|settings| settings.max_questions = 1)
        .play(
            "agents a b
            a> (ask-one :receiver b :reply-with t1 :timeout 9)
            a> (ask-one :sender other :receiver b :reply-with t2 :timeout 9)
            a< (error :in-reply-to t2 :reason too-large)
            a> (ask-one :receiver b :reply-with u1)
            a> (ask-one :sender other :receiver b :reply-with u2)
            a< (error :in-reply-to u1 :reason too-large)
            b leaves
            a< (error :in-reply-to t1 :reason disconnected)
            a< (error :in-reply-to u2 :reason disconnected)",
        )
        .finish();
}

#[test]
fn one_connection_searches_for_a_limited_number_of_words() {
    let mut stage = Stage::new(|_| {});
    for number in 0..256 {
        stage.send("a", &format!("(subscribe :sender a{} :filter (:text w{number}))", number % 3));
    }
    stage
        .play(
            "a quiet
            a> (subscribe :filter (:text more))
            a< (error :reason too-large)
            a> (unsubscribe :sender a0 :filter (:text w0))
            a> (subscribe :filter (:text more))
            b> (subscribe :filter (:text more))",
        )
        .finish();
}

#[test]
fn a_brokered_question_counts_towards_the_total_until_it_ends() {
    let mut stage = Stage::new(|settings| settings.max_total_bytes = 25_000);
    let (big, long) = ("x".repeat(10_000), "l".repeat(2000));
    stage.play("agents a b\nb> (advertise :content (ask-one :content ?x))");
    let before = held_bytes(&mut stage);
    stage.play(&format!(
        "a> (broker-one :reply-with {long} :content (ask-one :content x))
        a< (error :reason too-large)
        a> (broker-one :reply-with r1 :content (ask-one :content {big}))
        b< (ask-one :sender facilitator)
        a> (broker-one :reply-with r2 :content (ask-one :content {big}{big}))
        a< (error :in-reply-to r2 :reason too-large)
        b> (tell :in-reply-to LABEL)
        a< (tell :in-reply-to r1)"
    ));
    assert_eq!(held_bytes(&mut stage), before);
}

#[test]
fn copies_for_a_large_audience_share_their_text_and_stop_at_the_total() {
    let broadcast = |bytes: usize| {
        let mut stage = Stage::new(|settings| settings.max_total_bytes = 150_000);
        (0..100).for_each(|n| _ = stage.play(&format!("agents a{n}")));
        stage.send("x", &format!("(broadcast :content (tell :content {}))", "x".repeat(bytes)));
        assert!(held_bytes(&mut stage) <= 150_000);
        let reached = (0..100).filter_map(|n| stage.take(&format!("a{n}"))).count();
        (reached, std::iter::from_fn(|| stage.take("x")).count())
    };
    assert_eq!(broadcast(30_000), (100, 0));
    assert_eq!(broadcast(300_000), (0, 100));
}

#[test]
fn groups_nest_only_so_deep_from_either_end() {
    let mut stage = Stage::new(|_| {});
    let define = |group: u32, parent: u32| {
        format!(
            "a> (request :receiver facilitator :content (define-group g{group} :parent g{parent}))"
        )
    };
    (1..32).for_each(|n| _ = stage.play(&define(n + 1, n)));
    stage.play("a quiet");
    for too_deep in [define(33, 32), define(1, 0)] {
        stage.play(&too_deep).play("a< (error :reason too-large)");
    }
}

#[test]
fn the_state_of_deserted_conversations_makes_way_for_new_state() {
    let value = ExprBuf::string(&"x".repeat(33 << 20));
    let mut stage = Stage::new(|_| {});
    let mut hoard = |name: &str| {
        stage.play(&format!("{name}> (request :receiver facilitator :content (join {name}))"));
        // Built, not parsed, to keep the test quick.
        let content = ExprBuf::list(["set-state".into(), name.into(), "key".into(), value.clone()]);
        let request = Performative::builder("request").param("receiver", "facilitator");
        let from = stage.connection(name);
        stage.facilitator.handle(
            from,
            request.param("content", content).build().unwrap(),
            stage.now,
        );
        stage.play(&format!("{name} quiet\n{name} leaves"));
    };
    hoard("a");
    hoard("b");
}

/// A debug build checks every table when the last connection goes.
#[test]
fn nothing_is_held_once_all_have_left() {
    play(
        "agents a b c
        b> (advertise :content (ask-one :content (p ?x)))
        c> (monitor :reply-with s :content (p ?x))
        a> (ask-all :reply-with q :timeout 1 :content (p ?x))
        wait 1
        a< (eos :failed ((b timeout) (c timeout)))
        a> (broker-one :reply-with r :retries 2 :content (ask-one :content (p 1)))
        a> (ask-one :receiver c :reply-with untimed)
        a leaves
        b leaves
        c leaves",
    );
}
