//! An in-process bus on a store.

use std::time::Duration;

use kqml::bus::BusError;
use kqml::store::{DurableBus, Error};
use kqml::{Draft, Level, Priority};
use serde_json::{Value, json};
use tempfile::tempdir;

const LEVEL: Level = Level::Operational;

#[test]
fn values_histories_and_state_come_back_as_they_were() {
    let folder = tempdir().unwrap();
    let bus = DurableBus::open(&folder).unwrap();
    let versions: Vec<_> = (0..101)
        .map(|n| bus.store("Plan", json!({"n": n, "z": 0.1, "a": null})).unwrap())
        .collect();
    let news = Draft::publication("t").with("text", "a \"b\"\n").build();
    bus.send(news.clone()).unwrap();
    let ann = bus.join("ann", LEVEL).unwrap();
    ann.join_conversation("c").unwrap();
    ann.set_state("c", "k", json!([1, "x"])).unwrap();
    drop((ann, bus));

    let bus = DurableBus::open(&folder).unwrap();
    assert_eq!((bus.fetch(&versions[0]), bus.latest("plan")), (None, None));
    assert_eq!(bus.fetch(&versions[1]).unwrap().to_string(), r#"{"n":1,"z":0.1,"a":null}"#);
    assert_eq!(bus.store("Plan", 0).unwrap().version(), 102);
    assert_eq!(json!(bus.topic_history("t")), json!([news]));
    let ann = bus.join("ann", LEVEL).unwrap();
    assert!(ann.state("c", "k").is_err(), "only a durable agent stays in a conversation");
    ann.join_conversation("c").unwrap();
    assert_eq!(ann.state("c", "k").unwrap(), Some(json!([1, "x"])));
}

#[test]
fn mail_comes_until_it_is_confirmed_or_its_agent_unregisters() {
    let folder = tempdir().unwrap();
    let bus = DurableBus::open(&folder).unwrap();
    let clerk = bus.join_durably("clerk", LEVEL).unwrap();
    let orders =
        (0..5000).map(|n| Draft::information("order", n).with("note", "x".repeat(200)).to("clerk"));
    orders.for_each(|order| bus.send(order).unwrap());
    for n in 0..5000 {
        let order = clerk.receive_within(Duration::from_secs(30)).unwrap();
        assert_eq!(order.content()["data"], n);
        if n != 17 {
            bus.confirm(&clerk, &order);
        }
    }
    drop(clerk);
    assert_eq!(bus.join("clerk", LEVEL).unwrap_err(), BusError::NameTaken("clerk".into()));
    let urgent = Draft::information("order", -1).priority(Priority::Critical).to("clerk").build();
    bus.synced(|| bus.send(urgent.clone())).unwrap().unwrap();
    let clerk = bus.join_durably("clerk", LEVEL).unwrap();
    let waiting = clerk.pending();
    assert_eq!(waiting.iter().map(|order| &order.content()["data"]).collect::<Vec<_>>(), [-1, 17]);
    assert_eq!(waiting[0], urgent);
    bus.unregister(clerk).unwrap();
    drop(bus);
    assert!(crate::exported(folder.path()).ends_with("(end :records 0)\n"));
}

#[test]
fn nothing_is_stored_that_could_not_be_loaded() {
    let folder = tempdir().unwrap();
    let bus = DurableBus::open(&folder).unwrap();
    let deep = (0..200).fold(Value::Null, |inner, _| json!([inner]));
    assert!(matches!(bus.store("deep", deep.clone()), Err(BusError::Limit(_))));
    bus.send(Draft::publication("t").with("deep", deep)).unwrap();
    assert!(matches!(DurableBus::open(&folder), Err(Error::InUse(_))));
    drop(bus);
    assert_eq!(DurableBus::open(&folder).unwrap().topic_history("t").len(), 1);
}
