//! How the client's questions end, with a facilitator that keeps deadlines and with one that does not.

use std::time::Duration;

use kqml::bus::Failure;
use kqml::net::{Agent, Answers, Error, Server};
use kqml::{Filter, Message};
use tokio::io::BufReader;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::{Raw, TEST_TIMEOUT, serve};

async fn asker(server: &Server) -> Agent {
    Agent::connect(&server.local_addr().to_string(), "asker").await.unwrap()
}

async fn ask(agent: &Agent, question: &str) -> Answers {
    agent.ask(question.parse().unwrap()).await.unwrap()
}

/// Sends each of `replies`, which are a verb and any parameters, to the question labelled `q`.
async fn reply(responder: &mut Raw, replies: &[&str]) {
    for reply in replies {
        responder.send(format!("({reply} :receiver asker :in-reply-to q)")).await;
    }
}

fn contents(answers: &[Message]) -> Vec<&str> {
    answers.iter().map(|answer| answer.content_expr().unwrap().as_str()).collect()
}

/// A client, the socket on which the test plays its facilitator, and its handlers' mail. The
/// facilitator answers the request for marks with `verdict`, which is a verb and any parameters.
async fn with_facilitator_that_says(
    verdict: &str,
) -> (Agent, Raw, mpsc::UnboundedReceiver<Message>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (unhandled, mail) = mpsc::unbounded_channel();
    let builder = Agent::builder().on(Filter::any(), move |_, message| {
        std::future::ready(unhandled.send(message).map_err(Into::into))
    });
    let agent = builder.connect(&listener.local_addr().unwrap().to_string()).await.unwrap();
    let mut facilitator = Raw(BufReader::new(listener.accept().await.unwrap().0));
    let request = facilitator.expect("(register :mark-replies t)").await;
    facilitator.send(format!("({verdict} :in-reply-to {})", request.id())).await;
    (agent, facilitator, mail)
}

/// The same, with a facilitator that marks no replies.
async fn with_scripted_facilitator() -> (Agent, Raw, mpsc::UnboundedReceiver<Message>) {
    with_facilitator_that_says(r#"error :sender FACILITATOR :comment "missing :name""#).await
}

#[tokio::test]
async fn agree_is_progress_and_fipas_refusals_and_failures_are_errors() {
    let server = serve(|options| options.facilitator.breaker.failures = 0).await;
    let (asker, mut shop) = (asker(&server).await, Raw::named(&server, "shop").await);
    for ending in ["inform", "refuse", "failure", "not-understood"] {
        let mut answers = ask(&asker, "(query-ref :receiver shop :reply-with q :timeout 30)").await;
        shop.expect("(query-ref :reply-with q)").await;
        let last = format!("{ending} :content why");
        reply(&mut shop, &["tell :acknowledgement t", "agree", &last]).await;
        match (ending, answers.finish().await) {
            ("inform", Ok(round)) => assert_eq!(contents(&round.answers), ["why"]),
            ("refuse", Err(Error::Declined(name))) => assert_eq!(name, "shop"),
            ("failure" | "not-understood", Err(Error::Failed(Failure::Remote(why), _))) => {
                assert_eq!(why, "why");
            }
            (_, outcome) => panic!("{ending}: {outcome:?}"),
        }
    }
}

#[tokio::test]
async fn one_members_refusal_does_not_end_a_groups_round() {
    let server = serve(|_| {}).await;
    let asker = asker(&server).await;
    let mut members = Vec::new();
    for name in ["a", "b", "silent"] {
        members.push(Raw::named(&server, &format!("{name} :group (shops)")).await);
    }
    let mut answers = ask(&asker, "(cfp :receiver shops :reply-with q :timeout 2)").await;
    for (member, verb) in members.iter_mut().zip(["refuse", "propose"]) {
        member.expect("(cfp :reply-with q)").await;
        reply(member, &[verb]).await;
        assert_eq!(answers.next_reply().await.unwrap().unwrap().performative().verb(), verb);
    }
    let round = answers.finish().await.unwrap();
    assert_eq!(round.declined, ["a"]);
    assert_eq!(round.failed, [("silent".into(), Failure::Timeout)]);
}

#[tokio::test]
async fn an_ask_all_through_a_pipe_ends_with_its_answer() {
    let server = serve(|_| {}).await;
    let (asker, mut shop) = (asker(&server).await, Raw::named(&server, "shop").await);
    asker.send_confirmed("(pipe :to shop)".parse().unwrap()).await.unwrap();
    let mut answers = ask(&asker, "(ask-all :reply-with q :timeout 600)").await;
    shop.expect("(ask-all :reply-with q)").await;
    reply(&mut shop, &["tell :content 1"]).await;
    let round = timeout(TEST_TIMEOUT, answers.finish()).await.unwrap().unwrap();
    assert_eq!(contents(&round.answers), ["1"]);
    assert!(round.failed.is_empty());
}

#[tokio::test]
async fn the_client_waits_for_every_retry_and_the_pauses_between() {
    let server = serve(|options| options.facilitator.breaker.failures = 0).await;
    let (asker, _shop) = (asker(&server).await, Raw::named(&server, "shop").await);
    let mut answers = ask(&asker, "(ask-one :receiver shop :timeout 0.01 :retries 5)").await;
    assert!(matches!(answers.next().await, Err(Error::Failed(Failure::Timeout, _))));
    assert_eq!(answers.last_message().unwrap().sender(), "facilitator");
}

#[tokio::test]
async fn rows_and_agree_restart_the_deadline_and_a_stream_without_eos_is_reported() {
    let (asker, mut facilitator, _) = with_scripted_facilitator().await;
    let mut answers = ask(&asker, "(stream-all :receiver shop :reply-with q :timeout 1)").await;
    let script = async {
        for step in ["agree", "agree", "agree", "tell", "tell", "tell", "tell", "tell"] {
            reply(&mut facilitator, &[&format!("{step} :sender shop")]).await;
            sleep(Duration::from_millis(400)).await;
        }
    };
    let (round, ()) = tokio::join!(answers.finish(), script);
    let round = round.unwrap();
    assert_eq!(round.answers.len(), 5);
    assert_eq!(round.failed, [("shop".into(), Failure::Timeout)]);
}

/// Lets `seconds` pass on tokio's clock at once, and checks that the question stays open.
async fn assert_open_for(answers: &mut Answers, seconds: u64) {
    tokio::time::pause();
    let outcome = timeout(Duration::from_secs(seconds), answers.next()).await;
    tokio::time::resume();
    assert!(outcome.is_err(), "{outcome:?}");
}

const MARKS: &str = "reply :sender facilitator :content (accepted) :mark-replies t";

#[tokio::test]
async fn the_client_waits_for_the_ending_of_a_facilitator_that_keeps_the_deadline() {
    let (asker, mut facilitator, _) = with_facilitator_that_says(MARKS).await;
    let mut answers = ask(&asker, "(ask-all :reply-with q :timeout 1)").await;
    reply(&mut facilitator, &["tell :sender a :content 1 :kqml-match more"]).await;
    let first = answers.first().await.unwrap();
    assert_eq!(first.to_string(), "(tell :sender a :content 1 :receiver asker :in-reply-to q)");
    assert_open_for(&mut answers, 20).await;
    let eos = "eos :sender facilitator :answered (a) :declined () \
               :failed ((boss not-authorized) (big too-large))";
    reply(&mut facilitator, &[eos]).await;
    let failed = answers.finish().await.unwrap().failed;
    let said: Vec<_> = failed.iter().map(|(name, why)| format!("{name}: {why}")).collect();
    assert_eq!(said, ["boss: the message was not authorized", "big: a limit was reached"]);
}

#[tokio::test]
async fn a_round_that_a_hung_facilitator_never_closes_does_not_look_whole() {
    let (asker, mut facilitator, _) = with_facilitator_that_says(MARKS).await;
    let mut answers = ask(&asker, "(ask-all :reply-with q :timeout 1)").await;
    reply(&mut facilitator, &["tell :sender a :content 1 :kqml-match more"]).await;
    answers.first().await.unwrap();
    tokio::time::pause();
    let error = answers.next().await.unwrap_err();
    assert!(matches!(error, Error::Failed(Failure::Timeout, _)), "{error}");
}

#[tokio::test]
async fn a_standing_question_has_no_deadline_after_its_first_reply() {
    let (asker, mut facilitator, _) = with_facilitator_that_says(MARKS).await;
    let mut answers = ask(&asker, "(monitor :receiver shop :reply-with q :timeout 1)").await;
    reply(&mut facilitator, &["tell :sender shop :content 1 :kqml-match more"]).await;
    answers.first().await.unwrap();
    assert_open_for(&mut answers, 3600).await;
}

#[tokio::test]
async fn without_marks_only_the_named_receiver_can_reply() {
    let (asker, mut facilitator, mut unhandled) = with_scripted_facilitator().await;
    let mut answers = ask(&asker, "(ask-one :receiver shop :reply-with q :timeout 30)").await;
    let meddling = ["tell :sender x :kqml-match last", "sorry :sender x", "error :sender x"];
    reply(&mut facilitator, &meddling).await;
    for verb in ["tell", "sorry", "error"] {
        assert_eq!(unhandled.recv().await.unwrap().performative().verb(), verb);
    }
    reply(&mut facilitator, &["tell :sender SHOP :content 1"]).await;
    assert_eq!(contents(&answers.finish().await.unwrap().answers), ["1"]);

    let mut answers = ask(&asker, "(ask-all :receiver shops :reply-with q)").await;
    let eos = "eos :sender facilitator :answered (a) :declined () :failed ()";
    reply(&mut facilitator, &["tell :sender a :content 2", eos]).await;
    assert!(answers.finish().await.unwrap_err().to_string().contains("shops is a group"));
    assert_eq!(contents(&[unhandled.recv().await.unwrap()]), ["2"]);

    let mut answers = ask(&asker, "(ask-one :receiver ghost :reply-with q)").await;
    reply(&mut facilitator, &[r#"error :sender FACILITATOR :comment "unknown receiver""#]).await;
    assert!(answers.first().await.unwrap_err().to_string().contains("unknown receiver"));
}

#[tokio::test]
async fn without_marks_a_round_counts_each_agent_once_until_its_deadline() {
    let (asker, mut facilitator, mut unhandled) = with_scripted_facilitator().await;
    let mut answers = ask(&asker, "(ask-all :reply-with q :timeout 30)").await;
    let replies = [
        "sorry :sender a",
        "error :sender b :comment broken",
        "agree :sender c",
        "tell :sender d :content 1",
        "tell :sender d :content 2",
    ];
    reply(&mut facilitator, &replies).await;
    assert_eq!(contents(&[unhandled.recv().await.unwrap()]), ["2"]);
    tokio::time::pause();
    let round = answers.finish().await.unwrap();
    assert_eq!(contents(&round.answers), ["1"]);
    assert_eq!(round.declined, ["a"]);
    let failed = [("b".into(), Failure::Remote("broken".into())), ("c".into(), Failure::Timeout)];
    assert_eq!(round.failed, failed);
}

#[tokio::test]
async fn a_facilitator_that_never_answers_does_not_hold_the_client() {
    let (asker, _facilitator, _) = with_scripted_facilitator().await;
    let mut answers = ask(&asker, "(ask-one :receiver shop :timeout 0.01)").await;
    let outcome = timeout(TEST_TIMEOUT / 4, answers.next()).await.unwrap();
    assert!(matches!(outcome, Err(Error::Failed(Failure::Timeout, _))));
}

#[tokio::test]
async fn a_reply_carries_the_conversation_of_its_question() {
    let server = serve(|_| {}).await;
    let shop = Agent::connect(&server.local_addr().to_string(), "shop").await.unwrap();
    let known = "(* &key :content known)".parse().unwrap();
    shop.on(known, |shop, question| async move { Ok(shop.reply(&question, 1).await?) });
    let mut asker = Raw::named(&server, "asker").await;
    for key in ["conversation", "conversation-id"] {
        for (content, verb) in [("known", "tell"), ("unknown", "sorry")] {
            let about = format!(":{key} c7 :content {content}");
            asker.send(format!("(ask-one :receiver shop :reply-with q {about})")).await;
            let reply = asker.expect(&format!("({verb} :in-reply-to q)")).await;
            assert_eq!(reply.performative().get(key).unwrap().as_str(), "c7");
        }
    }
}

#[tokio::test]
async fn a_bystander_neither_ends_a_direct_stream_nor_adds_rows_to_it() {
    let (asker, mut facilitator, _) = with_scripted_facilitator().await;
    let mut answers = ask(&asker, "(stream-all :receiver shop :reply-with q :timeout 30)").await;
    let replies = [
        "eos :sender x",
        "tell :sender shop :content 1",
        "tell :sender x :content 9",
        "sorry :sender x",
        "tell :sender shop :content 2",
        "eos :sender shop",
    ];
    reply(&mut facilitator, &replies).await;
    assert_eq!(contents(&answers.finish().await.unwrap().answers), ["1", "2"]);
}

#[tokio::test]
async fn a_question_in_a_broadcast_is_answered_under_its_own_label() {
    let server = serve(|_| {}).await;
    let (asker, mut shop) = (asker(&server).await, Raw::named(&server, "shop").await);
    let mut answers = ask(&asker, "(broadcast :timeout 30 :content (ask-one :reply-with q))").await;
    shop.expect("(ask-one :reply-with q)").await;
    reply(&mut shop, &["tell :content 1"]).await;
    assert_eq!(contents(&answers.finish().await.unwrap().answers), ["1"]);
}

#[tokio::test]
async fn a_question_that_is_off_its_protocol_or_ontology_fails_with_the_cause() {
    let declarations = include_str!("../haggle.kqml").parse().unwrap();
    let server = serve(|options| options.facilitator.declarations = declarations).await;
    let (agent, _shop) = (asker(&server).await, Raw::named(&server, "shop").await);
    for (rest, wanted, cause) in [
        ("ask-if :protocol haggle", "off-protocol", "a run begins with ask-one or ask-all"),
        ("ask-one :ontology shop :content (prize jet ?p)", "off-ontology", "`price`"),
    ] {
        let mut answers = ask(&agent, &format!("({rest} :receiver shop :reply-with q)")).await;
        let Err(Error::Refused { reason, comment, .. }) = answers.next().await else {
            panic!("{rest} was not refused");
        };
        assert!(reason == wanted && comment.contains(cause), "{reason}: {comment}");
    }
}
