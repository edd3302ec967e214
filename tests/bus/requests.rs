//! Requests. Responders are callbacks, so nothing here depends on how threads are scheduled.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use kqml::bus::{AgentHandle, AskError, Deadline, Failure, Settings};
use kqml::{Bus, Draft, Level, Message, MessageType};

use crate::{PATIENCE, note};

const BRIEFLY: Duration = Duration::from_millis(2);

fn question() -> Draft {
    Draft::request("price", "", ())
}

fn join(bus: &Bus, name: &str) -> AgentHandle {
    bus.join(name, Level::Operational).unwrap()
}

/// An agent that answers during the send. Returns how often it has been asked.
fn serve(
    bus: &Bus,
    name: &str,
    answer: impl Fn(&Message, u32) -> Option<Draft> + Send + Sync + 'static,
) -> Arc<AtomicU32> {
    let (agent, asked) = (join(bus, name), Arc::new(AtomicU32::new(0)));
    let count = asked.clone();
    let handler = move |_: &Message| {
        while let Some(question) = agent.receive() {
            answer(&question, count.fetch_add(1, SeqCst))
                .into_iter()
                .for_each(|reply| agent.send(reply).unwrap());
        }
    };
    bus.on(MessageType::Request, handler).unwrap();
    asked
}

fn failure(outcome: Result<Message, AskError>) -> Failure {
    match outcome {
        Err(AskError::Failed(_, failure)) => failure,
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_way_to_end_is_its_own_variant() {
    let bus = Bus::new();
    let (asker, _silent) = (join(&bus, "asker"), join(&bus, "silent"));
    drop(join(&bus, "gone"));
    serve(&bus, "good", |question, _| Some(question.response().with("price", 3)));
    serve(&bus, "shy", |question, _| Some(question.refusal()));
    serve(&bus, "broken", |question, _| Some(question.failure("no database").with("price", 0)));
    let ask = |name: &str, wait: Duration| asker.ask(question().to(name), wait);
    assert_eq!(ask("good", PATIENCE).unwrap().content()["price"], 3);
    assert_eq!(ask("shy", PATIENCE), Err(AskError::Declined("shy".into())));
    assert_eq!(failure(ask("broken", PATIENCE)), Failure::Remote("no database".into()));
    assert_eq!(failure(ask("nobody", PATIENCE)), Failure::UnknownAgent);
    assert_eq!(failure(ask("gone", PATIENCE)), Failure::Unreachable(String::new()));
    assert_eq!(failure(ask("silent", BRIEFLY)), Failure::Timeout);

    let round = asker.ask_many(["nobody", "good", "shy", "broken", "GOOD"], question(), PATIENCE);
    assert_eq!(
        (round.answers.len(), round.answers[0].sender(), round.declined),
        (1, "good", vec!["shy".into()])
    );
    let remote = Failure::Remote("no database".into());
    assert_eq!(round.failed, [("nobody".into(), Failure::UnknownAgent), ("broken".into(), remote)]);
    assert_eq!(asker.receive(), None);
}

#[test]
fn a_question_fails_at_once_when_its_responder_leaves() {
    let bus = Bus::new();
    let (asker, leaver) = (join(&bus, "asker"), join(&bus, "leaver"));
    let leaving = thread::spawn(move || leaver.receive_within(PATIENCE));
    assert_eq!(failure(asker.ask(question().to("leaver"), Duration::MAX)), Failure::Disconnected);
    assert!(leaving.join().unwrap().is_some());
}

#[test]
fn a_bystander_an_acknowledgement_and_a_late_reply_settle_nothing() {
    let bus = Bus::new();
    let (asker, slow, bystander) =
        (join(&bus, "asker"), Arc::new(join(&bus, "slow")), join(&bus, "bystander"));
    let acknowledger = slow.clone();
    let meddle = move |question: &Message| {
        bystander.send(question.response()).unwrap();
        acknowledger.send(acknowledger.receive().unwrap().acknowledgement()).unwrap();
    };
    bus.on(MessageType::Request, meddle).unwrap();
    let question: Message = "(request :sender asker :receiver slow :reply-with q)".parse().unwrap();
    assert_eq!(failure(asker.ask(question.clone(), BRIEFLY)), Failure::Timeout);
    slow.send(question.response()).unwrap();
    assert_eq!((asker.pending().len(), bus.stats().late_replies()), (2, 1));
}

#[test]
fn only_what_is_repeatable_is_retried_and_it_keeps_its_id() {
    let bus = Bus::new();
    let (asker, silent) = (join(&bus, "asker"), join(&bus, "silent"));
    for (draft, sends) in [(question(), 1), (question().idempotent(), 2)] {
        // A wait long enough for the copy to be read, since one that is still unread is withdrawn.
        let deadline = Deadline::after(Duration::from_millis(500)).retries(1);
        thread::scope(|scope| {
            let asking = scope.spawn(|| asker.ask(draft.to("silent").id("q"), deadline));
            for _ in 0..sends {
                assert_eq!(silent.receive_within(PATIENCE).unwrap().id(), "q");
            }
            assert_eq!(failure(asking.join().unwrap()), Failure::Timeout);
        });
        assert_eq!(silent.receive(), None);
    }
}

#[test]
fn what_never_left_is_retried_even_if_it_is_not_repeatable() {
    let mut settings = Settings::default();
    settings.max_mailbox = 1;
    let bus = Bus::with_settings(settings);
    let (asker, busy) = (join(&bus, "asker"), join(&bus, "busy"));
    asker.send(note(1).to("busy")).unwrap();
    assert_eq!(failure(asker.ask(question().to("busy"), PATIENCE)), Failure::MailboxFull);
    thread::scope(|scope| {
        scope.spawn(|| {
            while bus.stats().total().refused < 2 {
                thread::yield_now();
            }
            busy.receive().unwrap();
            busy.send(busy.receive_within(PATIENCE).unwrap().response()).unwrap();
        });
        assert!(asker.ask(question().to("busy"), Deadline::after(PATIENCE).retries(8)).is_ok());
    });
}

#[test]
fn three_failures_in_a_row_stop_one_askers_calls() {
    let bus = Bus::new();
    let (asker, other) = (join(&bus, "asker"), join(&bus, "other"));
    let asked = serve(&bus, "flaky", |question, n| {
        Some(if n == 2 { question.refusal() } else { question.failure("") })
    });
    let outcomes: Vec<_> = (0..7).map(|_| asker.ask(question().to("flaky"), PATIENCE)).collect();
    assert_eq!((failure(outcomes[6].clone()), asked.load(SeqCst)), (Failure::CircuitOpen, 6));
    assert_eq!(
        failure(other.ask(question().to("flaky"), PATIENCE)),
        Failure::Remote(String::new())
    );
}

fn kqml(text: &str) -> Message {
    text.parse().unwrap()
}

#[test]
fn ask_all_reaches_everyone_else_and_says_how_each_ended() {
    let bus = Bus::new();
    let (asker, _silent) = (join(&bus, "asker"), join(&bus, "silent"));
    serve(&bus, "shop", |question, _| Some(question.response()));
    serve(&bus, "closed", |question, _| Some(question.refusal()));
    let round = asker.ask_all(kqml("(ask-all :reply-with q :content (price ?p))"), BRIEFLY * 100);
    assert_eq!(round.answers.iter().map(Message::sender).collect::<Vec<_>>(), ["shop"]);
    assert_eq!(round.declined, ["closed"]);
    assert_eq!(round.failed, [("silent".into(), Failure::Timeout)]);
    assert!(asker.receive().is_none());
}

#[test]
fn an_ask_all_that_is_sent_is_closed_by_one_eos() {
    let bus = Bus::new();
    let [asker, shop, closed, gone] = ["asker", "shop", "closed", "gone"].map(|it| join(&bus, it));
    asker.send(kqml("(ask-all :reply-with q :content (price ?p))")).unwrap();
    assert_eq!(shop.receive().unwrap().id(), "q");
    shop.send(kqml("(tell :in-reply-to q :content (price 3))")).unwrap();
    closed.send(kqml("(sorry :in-reply-to q)")).unwrap();
    drop(gone);
    let mail: Vec<_> = std::iter::from_fn(|| asker.receive()).collect();
    let [answer, end] = &mail[..] else { panic!("{mail:?}") };
    assert_eq!(answer.sender(), "shop");
    assert_eq!(
        end.performative().as_str(),
        "(eos :sender facilitator :receiver asker :in-reply-to q \
         :answered (shop) :declined (closed) :failed ((gone disconnected)))"
    );
}

#[test]
fn ask_many_collects_every_row_of_either_kind_of_stream() {
    for verb in ["stream-all", "stream-about"] {
        let bus = Bus::new();
        let (asker, base) = (join(&bus, "asker"), join(&bus, "base"));
        let handler = move |_: &Message| {
            if base.receive().is_some() {
                for reply in ["tell :content 1", "tell :content 2", "eos"] {
                    base.send(kqml(&format!("({reply} :receiver asker :in-reply-to s)"))).unwrap();
                }
            }
        };
        bus.on(MessageType::Request, handler).unwrap();
        let question = kqml(&format!("({verb} :reply-with s :content jet)"));
        let round = asker.ask_many(["base"], question, PATIENCE);
        assert_eq!((round.answers.len(), round.failed.len()), (2, 0), "{verb}");
    }
}
