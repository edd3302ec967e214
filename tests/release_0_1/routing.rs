//! The bus, the facilitator and diagrams, in one process. This file is never edited.

use std::sync::mpsc;
use std::time::Duration;

use kqml::bus::{AskError, BusError, Channel, Deadline, Failure, Order, Recipient, Why};
use kqml::facilitator::{Effect, Facilitator, Peer, Session, Settings};
use kqml::message::{ChannelType, Object};
use kqml::{Bus, Draft, Filter, Level, Message, MessageType, Priority, Timestamp, Verb};
use serde_json::json;

const LEVEL: Level = Level::Operational;
const TIMEOUT: Duration = Duration::from_secs(60);

#[test]
fn mail_comes_by_priority_and_commands_do_not_go_up() {
    let bus = Bus::new();
    let (boss, hand) =
        (bus.join("boss", Level::Strategic).unwrap(), bus.join("hand", LEVEL).unwrap());
    assert_eq!(bus.join("hand", LEVEL).unwrap_err(), BusError::NameTaken("hand".into()));
    boss.send(Draft::information("n", 1).to("hand")).unwrap();
    boss.send(Draft::information("n", 2).to("hand").priority(Priority::Critical)).unwrap();
    assert_eq!(hand.pending().len(), 2);
    assert_eq!(hand.receive().unwrap().content()["data"], 2);
    assert_eq!(hand.receive().unwrap().sender(), "boss");
    let refused = hand.send(Draft::command("go", ()).to("boss"));
    assert!(
        matches!(refused, Err(BusError::Undelivered(list)) if matches!(list[0].1, Failure::NotAuthorized(_)))
    );
}

#[test]
fn a_question_is_answered_declined_or_failed() {
    let bus = Bus::new();
    let [ann, yes, no, _silent] =
        ["ann", "yes", "no", "silent"].map(|name| bus.join(name, LEVEL).unwrap());
    let question = || Draft::request("price", "", ());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..2 {
                yes.send(yes.receive_within(TIMEOUT).unwrap().response().with("price", 120))
                    .unwrap();
                no.send(no.receive_within(TIMEOUT).unwrap().refusal()).unwrap();
            }
        });
        assert_eq!(ann.ask(question().to("yes"), TIMEOUT).unwrap().content()["price"], 120);
        assert_eq!(ann.ask(question().to("no"), TIMEOUT), Err(AskError::Declined("no".into())));
        let round = ann.ask_many(["yes", "no"], question(), TIMEOUT);
        assert_eq!(
            (round.answers.len(), round.declined, round.failed),
            (1, vec!["no".into()], vec![])
        );
    });
    let late = ann.ask(question().to("silent"), Deadline::after(Duration::from_millis(1)));
    assert_eq!(late, Err(AskError::Failed("silent".into(), Failure::Timeout)));
    assert_eq!(Failure::Timeout.reason(), "timeout");
}

#[test]
fn topics_values_and_conversations_are_kept() {
    let bus = Bus::new();
    let ann = bus.join("ann", LEVEL).unwrap();
    let (seen, observed) = mpsc::channel();
    let handler =
        bus.on(MessageType::Publication, move |news| seen.send(news.clone()).unwrap()).unwrap();
    ann.subscribe(Filter::any().on_topic("prices")).unwrap();
    let news = Draft::publication("prices").build();
    bus.send(news.clone()).unwrap();
    assert_eq!((ann.receive(), observed.try_recv().ok()), (Some(news.clone()), Some(news.clone())));
    assert_eq!(bus.topic_history("prices"), [news]);
    assert!(bus.unsubscribe(handler));
    let (first, second) = (bus.store("plan", 1).unwrap(), bus.store("plan", 2).unwrap());
    assert_eq!((bus.fetch(&first), bus.latest("plan")), (Some(json!(1)), Some(second)));
    ann.join_conversation("deal").unwrap();
    ann.set_state("deal", "stage", 2).unwrap();
    assert_eq!(ann.state("deal", "stage").unwrap(), Some(json!(2)));
    assert_eq!(ann.participants("deal").unwrap(), ["ann"]);
}

/// A channel with only the required method.
struct Minimal;

impl Channel for Minimal {
    fn kind(&self) -> ChannelType {
        ChannelType::System
    }
}

/// A channel with every method.
struct Counting {
    delivered: u32,
    recorded: u32,
}

impl Channel for Counting {
    fn kind(&self) -> ChannelType {
        ChannelType::Feedback
    }
    fn order(&self) -> Order {
        Order::Priority
    }
    fn admit(&self, message: &Message, _: Option<Recipient<'_>>) -> Result<(), String> {
        if message.priority() == Priority::Low { Err("too dull".into()) } else { Ok(()) }
    }
    fn delivered(&mut self, _: &Message, _: Recipient<'_>) {
        self.delivered += 1
    }
    fn record(&mut self, _: &Message, _: Timestamp) {
        self.recorded += 1
    }
    fn details(&self) -> Object {
        Object::from_iter([("counts".into(), json!([self.delivered, self.recorded]))])
    }
}

#[test]
fn a_channel_of_your_own_is_routed_to() {
    let _: &dyn Channel = &Minimal;
    let bus = Bus::new();
    bus.add_channel("counting", Counting { delivered: 0, recorded: 0 }).unwrap();
    bus.add_rule(Filter::any(), "counting").unwrap();
    let note = Draft::information("n", 1).to("ann");
    bus.send(note.clone()).unwrap();
    assert_eq!(
        bus.send(note.priority(Priority::Low)),
        Err(BusError::NotAuthorized("too dull".into()))
    );
    let channel = bus.channel("counting").unwrap();
    assert_eq!(json!(channel.info())["counts"], json!([1, 1]));
    assert_eq!(channel.receive("ann").unwrap().content()["data"], 1);
}

#[test]
fn a_facilitator_is_driven_without_io() {
    let (mut facilitator, now) = (Facilitator::new(Settings::default()), Timestamp::UNIX_EPOCH);
    let [a, b] = [Peer::InProcess; 2].map(|peer| facilitator.connect(peer));
    facilitator.handle(b, "(register :name b)".parse().unwrap(), now);
    facilitator.handle(
        a,
        "(ask-one :sender a :receiver b :reply-with q :timeout 5)".parse().unwrap(),
        now,
    );
    assert!(
        std::iter::from_fn(|| facilitator.poll_effect())
            .any(|effect| matches!(effect, Effect::Mail(to) if to == b))
    );
    assert_eq!(facilitator.take_mail(b).unwrap().id(), "q");
    facilitator.advance(now + Duration::from_secs(5));
    let ending = facilitator.take_mail(a).unwrap();
    assert_eq!((ending.verb(), ending.reply_to()), (Verb::Error, Some("q")));
    assert!(ending.performative().get("reason").unwrap().is("timeout"));
}

#[test]
fn a_round_says_who_answered_and_who_declined() {
    let mut session = Session::new(Timestamp::UNIX_EPOCH);
    session.attach("yes", |_| {
        vec!["(tell :receiver ann :in-reply-to q :content 120)".parse().unwrap()]
    });
    session.attach("no", |_| vec!["(sorry :receiver ann :in-reply-to q)".parse().unwrap()]);
    let traces =
        session.play("(ask-all :sender ann :reply-with q :content (price ?p))".parse().unwrap());
    assert_eq!((traces[0].channel.as_str(), &traces[0].why), ("hierarchical", &Why::Default));
    assert_eq!(traces[0].delivered_to, ["yes", "no"]);
    let inbox = session.take_inbox("ann").unwrap();
    assert_eq!(inbox[0].content_expr().unwrap().as_str(), "120");
    assert_eq!(
        inbox[1].to_string(),
        "(eos :sender facilitator :receiver ann :in-reply-to q :answered (yes) :declined (no) :failed ())"
    );
}

#[cfg(feature = "diagram")]
#[test]
fn a_diagram_has_three_formats() {
    use kqml::diagram::{Diagram, Format};

    let mut diagram = Diagram::new();
    assert!(diagram.is_empty());
    diagram.add(
        &Session::new(Timestamp::UNIX_EPOCH)
            .play("(tell :sender ann :receiver bob :content hello)".parse().unwrap()),
    );
    assert!(diagram.draw(Format::Mermaid).contains("sequenceDiagram"));
    assert!(diagram.draw(Format::Svg).contains("<svg"));
    assert!(diagram.draw(Format::text(80, false)).contains("hello"));
}
