//! What each channel adds to the contract.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use kqml::bus::{AgentHandle, BusError, Channel, DataRef, Failure, Order, Recipient, Settings};
use kqml::message::{ChannelType, Object};
use kqml::{Bus, Draft, Filter, Level, Message, MessageType, Priority, Timestamp};
use serde_json::json;

use crate::{note, numbers};

fn agents<const N: usize>(bus: &Bus, names: [&str; N]) -> [AgentHandle; N] {
    names.map(|name| bus.join(name, Level::Operational).unwrap())
}

fn counter(calls: &Arc<AtomicUsize>) -> impl Fn(&Message) + Send + Sync + use<> {
    let calls = calls.clone();
    move |_| _ = calls.fetch_add(1, SeqCst)
}

#[test]
fn the_local_channel_keeps_the_order_of_arrival() {
    let local = Bus::new().channel("local").unwrap();
    let calls = Arc::default();
    local.subscribe(Filter::any(), counter(&calls)).unwrap();
    local.subscribe("(:priority critical)".parse().unwrap(), counter(&calls)).unwrap();
    local.send(note(1).to("agent-2")).unwrap();
    local.send(note(2).priority(Priority::Critical)).unwrap();
    assert_eq!((calls.load(SeqCst), local.pending("agent-2").len()), (3, 2));
    assert_eq!(numbers(local.receive("agent-2")), [1]);
    assert_eq!(
        json!(local.info()),
        json!({"id": "local", "type": "local", "subscribers": 2, "pending": 1})
    );
}

#[test]
fn mail_from_all_channels_comes_by_priority_and_then_as_sent() {
    let bus = Bus::new();
    let [a] = agents(&bus, ["a"]);
    bus.send(note(1).to("a").channel("local").priority(Priority::Low)).unwrap();
    bus.send(note(2).to("a").channel("data")).unwrap();
    bus.send(note(3)).unwrap();
    bus.send(note(4).to("a").channel("collaboration")).unwrap();
    bus.send(note(5).priority(Priority::High)).unwrap();
    assert_eq!(numbers(a.pending()), [5, 2, 3, 4, 1]);
    assert_eq!(numbers(std::iter::from_fn(|| a.receive())), [5, 2, 3, 4, 1]);
}

#[test]
fn a_command_does_not_go_up_unless_the_policy_is_replaced() {
    let bus = Bus::new();
    let handles: Vec<_> =
        Level::ALL.iter().map(|level| bus.join(level.as_str(), *level).unwrap()).collect();
    let order =
        |from: &AgentHandle, to: &AgentHandle| from.send(Draft::command("go", ()).to(to.name()));
    for (from, to) in handles.iter().flat_map(|from| handles.iter().map(move |to| (from, to))) {
        match order(from, to) {
            Ok(()) => assert!(from.level() >= to.level() && to.receive().is_some()),
            Err(BusError::Undelivered(refused)) => {
                assert!(
                    from.level() < to.level() && matches!(refused[0].1, Failure::NotAuthorized(_))
                );
            }
            Err(other) => panic!("{other}"),
        }
    }
    handles[1].send(Draft::command("everyone", ())).unwrap();
    assert_eq!(
        Vec::from_iter(handles.iter().map(|agent| agent.receive().is_some())),
        [true, true, false, false]
    );
    let directions = bus.channel("hierarchical").unwrap().info().details;
    assert_eq!(json!(directions), json!({"upward": 0, "lateral": 4, "downward": 6}));

    bus.set_authority(|message, recipient| message.sender_level() < recipient);
    assert!(order(&handles[0], &handles[3]).is_ok() && order(&handles[3], &handles[0]).is_err());
}

#[test]
fn authority_holds_on_every_channel() {
    let bus = Bus::new();
    let (boss, [hand]) = (bus.join("boss", Level::Strategic).unwrap(), agents(&bus, ["hand"]));
    for channel in ["local", "data", "collaboration"] {
        let order = || Draft::command("resign", ()).channel(channel);
        assert!(matches!(hand.send(order().to("boss")), Err(BusError::Undelivered(_))));
        hand.send(order()).unwrap();
        assert!(boss.receive().is_none() && hand.receive().is_some(), "{channel}");
    }
}

#[test]
fn a_conversation_is_for_its_participants_and_its_state_outlives_them() {
    let bus = Bus::new();
    let [a, b, outsider] = agents(&bus, ["a", "b", "outsider"]);
    [&a, &b, &b].into_iter().for_each(|agent| agent.join_conversation("talk").unwrap());
    a.send(note(1).conversation("talk")).unwrap();
    a.set_state("talk", "round", 2).unwrap();
    assert_eq!(
        [&a, &b, &outsider].map(|agent| numbers(agent.pending())),
        [vec![], vec![1], vec![]]
    );
    let refusals = [
        outsider.send(note(2).conversation("talk")),
        outsider.set_state("talk", "round", 0),
        outsider.state("talk", "round").map(drop),
        outsider.conversation_history("talk").map(drop),
    ];
    assert!(refusals.iter().all(|refusal| matches!(refusal, Err(BusError::NotAuthorized(_)))));
    drop(a);
    b.leave_conversation("talk");
    outsider.join_conversation("talk").unwrap();
    assert_eq!(outsider.participants("talk").unwrap(), ["outsider"]);
    assert_eq!(outsider.state("talk", "round"), Ok(Some(json!(2))));
    assert_eq!(numbers(outsider.conversation_history("talk").unwrap()), [1]);
}

#[test]
fn data_survives_being_received_and_stored_values_have_versions() {
    let bus = Bus::new();
    let [a, b, other] = agents(&bus, ["a", "b", "other"]);
    let first = bus.store("table", json!([1])).unwrap();
    a.send(Draft::information("analysis_result", first).to("b")).unwrap();
    bus.store("table", json!([1, 2])).unwrap();
    let referred: DataRef =
        serde_json::from_value(b.receive().unwrap().content()["data"].clone()).unwrap();
    assert_eq!(
        (bus.fetch(&referred), bus.latest("table").unwrap().version()),
        (Some(json!([1])), 2)
    );
    assert_eq!([&a, &b, &other].map(|agent| agent.data_history().len()), [1, 1, 0]);
}

#[test]
fn a_publication_reaches_its_topics_subscribers_once_and_stays_in_its_history() {
    let bus = Bus::new();
    let [all, some, none] = agents(&bus, ["all", "some", "none"]);
    let (prices, urgent) =
        (Filter::any().on_topic("prices"), "(:priority high)".parse::<Filter>().unwrap());
    all.subscribe(prices.clone()).unwrap();
    [&all, &some].into_iter().for_each(|agent| agent.subscribe(urgent.on_topic("prices")).unwrap());
    none.subscribe(Filter::any().on_topic("weather")).unwrap();
    let publish = |n: u64, priority| {
        bus.send(Draft::publication("prices").with("n", n).priority(priority)).unwrap()
    };
    publish(0, Priority::High);
    publish(1, Priority::Normal);
    assert!(all.unsubscribe(&prices));
    (2..105).for_each(|n| publish(n, Priority::Normal));
    assert_eq!(
        [&all, &some, &none].map(|agent| numbers(agent.pending())),
        [vec![0, 1], vec![0], vec![]]
    );
    assert_eq!(
        (numbers(bus.topic_history("prices")), none.data_history().len()),
        (Vec::from_iter(5..105), 105)
    );
    bus.set_time_to_live("prices", Duration::ZERO).unwrap();
    assert_eq!(bus.topic_history("prices"), []);
}

#[test]
fn unaddressed_kqml_goes_only_to_the_interested() {
    let bus = Bus::new();
    let [a, keen, idle] = agents(&bus, ["a", "keen", "idle"]);
    keen.subscribe("(tell &key :content (price . *))".parse().unwrap()).unwrap();
    a.send("(tell :sender forged :content (price 1))".parse::<Message>().unwrap()).unwrap();
    assert_eq!((keen.receive().unwrap().sender(), idle.receive()), ("a", None));
}

#[test]
fn handlers_run_by_type_and_rules_choose_the_channel() {
    let bus = Bus::new();
    let calls = Arc::default();
    bus.on(MessageType::Event, counter(&calls)).unwrap();
    bus.add_rule("(:message-type event)".parse().unwrap(), "local").unwrap();
    bus.send(Draft::event("fire", "", ()).to("a")).unwrap();
    bus.send(note(1).to("a")).unwrap();
    assert_eq!((calls.load(SeqCst), bus.channel("local").unwrap().pending("a").len()), (1, 1));
    let stats = bus.stats();
    assert_eq!(
        (stats.by_type(MessageType::Event).sent, stats.by_priority(Priority::Normal).sent),
        (1, 1)
    );
    assert!(matches!(bus.add_rule(Filter::any(), "feedback"), Err(BusError::NoSuchChannel(..))));
}

#[test]
fn a_name_has_one_holder_and_the_table_of_names_is_bounded() {
    let mut settings = Settings::default();
    settings.max_agents = 2;
    let bus = Bus::with_settings(settings);
    let [_a, b] = agents(&bus, ["a", "b"]);
    assert!(matches!(bus.join("A", Level::System), Err(BusError::NameTaken(_))));
    assert!(matches!(bus.send(note(1).to("c")), Err(BusError::Limit(_))));
    drop(b);
    bus.send(note(1).to("c")).unwrap();
    assert_eq!(numbers(bus.join("c", Level::System).unwrap().receive()), [1]);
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
fn a_channel_of_your_own_is_routed_to_and_consulted() {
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
fn a_group_id_reaches_only_those_who_joined_that_conversation() {
    let bus = Bus::new();
    let [a, b, c] = agents(&bus, ["a", "b", "c"]);
    b.join_conversation("team").unwrap();
    a.send(note(1).channel("data").meta("group_id", "team")).unwrap();
    a.send(Draft::publication("plans").with("n", 2).meta("group_id", "team")).unwrap();
    let unknown = a.send(note(3).meta("group_id", "nobody"));
    assert!(matches!(unknown, Err(BusError::Undelivered(_))));
    assert_eq!(numbers(b.pending()), [1, 2]);
    assert_eq!(numbers(b.data_history()), [1]);
    let round = a.ask_all(note(4).meta("group_id", "team"), Duration::from_millis(1));
    assert_eq!(round.failed, [("b".into(), Failure::Timeout)]);
    assert!(c.pending().is_empty() && c.data_history().is_empty());
    assert!(bus.topic_history("plans").is_empty());
}
