//! A knowledge base behind a server: who may write, whose turn it is, and what is not worth a search.

use std::sync::Arc;
use std::time::Duration;

use kqml::knowledge::{KnowledgeBase, Limits, Writers};
use kqml::net::{Agent, Server};
use tokio::sync::Semaphore;

use crate::{Raw, serve};

fn facts() -> KnowledgeBase {
    let mut limits = Limits::default();
    limits.max_steps = 100_000;
    let mut base = KnowledgeBase::with_limits(limits);
    for sentence in ["(price jet 120)", "(nat 0)", "(<= (nat ?y) (nat ?x) (= ?y (+ ?x 1)))"] {
        base.add(sentence.parse().unwrap()).unwrap();
    }
    base
}

/// A base called `kb`, whose mail waits until the gate is closed.
async fn held_base(server: &Server) -> (Agent, Arc<Semaphore>) {
    let gate = Arc::new(Semaphore::new(0));
    let held = gate.clone();
    let builder =
        Agent::builder().name("kb").on("(hold &key :receiver kb)".parse().unwrap(), move |_, _| {
            let held = held.clone();
            async move { Ok(_ = held.acquire().await) }
        });
    let builder = builder.knowledge(facts());
    let agent = builder.attach(server).await.unwrap();
    agent.send_confirmed("(hold :receiver kb)".parse().unwrap()).await.unwrap();
    (agent, gate)
}

#[tokio::test]
async fn a_base_with_a_token_has_no_writers_until_it_names_them() {
    let server = serve(|_| {}).await;
    let mut boss = Raw::named(&server, "boss").await;
    for (token, writers, outcome) in [
        (None, None, "(reply :in-reply-to i)"),
        (Some("secret"), None, "(error :reason not-authorized)"),
        (Some("secret"), Some(Writers::only(["boss"])), "(reply :in-reply-to i)"),
        (Some("secret"), Some(Writers::Everybody), "(reply :in-reply-to i)"),
    ] {
        let mut base = facts();
        writers.into_iter().for_each(|writers| base.set_writers(writers));
        let builder = Agent::builder().name("kb").knowledge(base);
        let builder = token.into_iter().fold(builder, |builder, token| builder.token(token));
        let agent = builder.attach(&server).await.unwrap();
        boss.send("(insert :receiver kb :reply-with i :content (price ink 5))").await;
        boss.expect(outcome).await;
        agent.close().await.unwrap();
    }
}

#[tokio::test]
async fn runaway_questions_do_not_starve_another_asker() {
    let server = serve(|_| {}).await;
    let (base, gate) = held_base(&server).await;
    // One connection speaks for both, so that it sees the order of all the answers.
    let mut both = Raw::named(&server, "hog").await;
    both.confirm("register :name other").await;
    for n in 0..500 {
        both.send(format!("(ask-if :sender hog :receiver kb :reply-with h{n} :content (nat -1))"))
            .await;
    }
    both.confirm("ask-one :sender other :receiver kb :reply-with q :content (price jet ?p)").await;
    base.send_confirmed("(tell :content (all has come))".parse().unwrap()).await.unwrap();
    gate.close();
    let mut ahead = 0;
    while both.next().await.unwrap().reply_to() != Some("q") {
        ahead += 1;
        assert!(ahead < 250);
    }
}

#[tokio::test]
async fn a_question_that_has_ended_is_not_searched() {
    let server = serve(|_| {}).await;
    let (_base, gate) = held_base(&server).await;
    let (mut asker, mut leaver) = (Raw::named(&server, "a").await, Raw::named(&server, "b").await);
    let mut tap = Raw::named(&server, "tap").await;
    leaver.confirm("ask-one :receiver kb :reply-with left :content (price jet ?p)").await;
    leaver.confirm("unregister :name b").await;
    asker.confirm("ask-one :receiver kb :reply-with off :content (price jet ?p)").await;
    asker.confirm("cancel :receiver kb :in-reply-to off").await;
    asker.send("(insert :receiver kb :reply-with late :timeout 0.1 :content (price ink 5))").await;
    asker.expect("(error :reason timeout)").await;
    tokio::time::sleep(Duration::from_millis(150)).await;

    asker.confirm("ask-all :receiver kb :reply-with q :aspect ?m :content (price ?m ?p)").await;
    tap.send("(request :receiver facilitator :reply-with t :content (tap (:sender kb)))").await;
    tap.expect("(reply :in-reply-to t)").await;
    gate.close();
    asker.expect("(tell :in-reply-to q :content (jet))").await;
    // The first `tell` that the base sends is that one.
    loop {
        let seen = tap.next().await.unwrap().content_expr().unwrap().to_buf();
        if seen.as_expr().item(0).unwrap().is("tell") {
            break assert!(seen.as_expr().get("in-reply-to").unwrap().is("q"), "{seen}");
        }
    }
}

#[tokio::test]
async fn a_notification_that_is_too_large_ends_only_its_own_monitor() {
    let server = serve(|options| options.limits = options.limits.max_bytes(4000)).await;
    let _base = Agent::builder().name("kb").knowledge(facts()).attach(&server).await.unwrap();
    let (mut wide, mut plain) = (Raw::named(&server, "a").await, Raw::named(&server, "b").await);
    wide.confirm("monitor :receiver kb :reply-with m :aspect (?x ?x ?x) :content (doc ?x)").await;
    plain.confirm("monitor :receiver kb :reply-with m :content (doc ?x)").await;
    plain.send(format!("(tell :receiver kb :content (doc {}))", "x".repeat(2000))).await;
    plain.expect("(tell :in-reply-to m)").await;
    wide.expect("(error :in-reply-to m)").await;
}
