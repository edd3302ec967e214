//! One suite, run against the five channels and one from outside the crate.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use kqml::bus::{BusError, Channel, ChannelHandle, Failure, Settings};
use kqml::message::ChannelType;
use kqml::{Bus, Draft, Filter, Level, Message, Priority};

use crate::{PATIENCE, note, numbers};

struct Haggling;

impl Channel for Haggling {
    fn kind(&self) -> ChannelType {
        ChannelType::Negotiation
    }
}

fn open(name: &str) -> (Bus, ChannelHandle) {
    let mut settings = Settings::default();
    (settings.max_mailbox, settings.max_broadcasts) = (100, 3);
    let bus = Bus::with_settings(settings);
    bus.add_channel("negotiation", Haggling).unwrap();
    let channel = bus.channel(name).unwrap();
    (bus, channel)
}

fn drain(channel: &ChannelHandle, agent: &str) -> Vec<u64> {
    numbers(std::iter::from_fn(|| channel.receive(agent)))
}

type Log = Arc<Mutex<Vec<&'static str>>>;

fn noting(log: &Log, entry: &'static str) -> impl Fn(&Message) + Send + Sync + use<> {
    let log = log.clone();
    move |_| log.lock().unwrap().push(entry)
}

fn addressed_mail_reaches_its_recipient_alone_once_and_in_order(_: &Bus, channel: &ChannelHandle) {
    [(1, "a"), (2, "b"), (3, "A")]
        .into_iter()
        .for_each(|(n, to)| channel.send(note(n).to(to)).unwrap());
    assert_eq!(numbers(channel.pending("a")), [1, 3]);
    assert_eq!(channel.info().pending, 3);
    assert_eq!(
        [drain(channel, "a"), drain(channel, "a"), drain(channel, "b")],
        [vec![1, 3], vec![], vec![2]]
    );
}

fn a_broadcast_is_held_once_for_every_reader_within_its_retention(
    _: &Bus,
    channel: &ChannelHandle,
) {
    (1..=2).for_each(|n| channel.send(note(n)).unwrap());
    assert_eq!((channel.info().pending, drain(channel, "early")), (2, vec![1, 2]));
    (3..=4).for_each(|n| channel.send(note(n)).unwrap());
    assert_eq!(
        [drain(channel, "early"), drain(channel, "never-seen")],
        [vec![3, 4], vec![2, 3, 4]]
    );
}

fn a_selective_receive_leaves_the_rest_in_order(_: &Bus, channel: &ChannelHandle) {
    [note(1).to("a"), note(2), note(3).to("a"), note(4)]
        .into_iter()
        .for_each(|draft| channel.send(draft).unwrap());
    let only = |n: u64| {
        channel.receive_matching(
            "a",
            &format!("(:content (:n {n}))").parse().unwrap(),
            Duration::ZERO,
        )
    };
    assert_eq!(numbers([4, 3, 4, 9].into_iter().filter_map(only)), [4, 3]);
    assert_eq!(drain(channel, "a"), [1, 2]);
}

fn a_waiting_reader_wakes_for_its_mail_and_otherwise_times_out(_: &Bus, channel: &ChannelHandle) {
    assert_eq!(channel.receive_within("a", Duration::from_millis(1)), None);
    channel.send(note(1).to("a")).unwrap();
    thread::scope(|scope| {
        let wanted: Filter = "(:content (:n 2))".parse().unwrap();
        let selective = scope.spawn(move || channel.receive_matching("a", &wanted, PATIENCE));
        let anything = scope.spawn(|| channel.receive_within("b", PATIENCE));
        [note(2).to("a"), note(3)].into_iter().for_each(|draft| channel.send(draft).unwrap());
        assert_eq!(
            numbers([selective, anything].map(|reader| reader.join().unwrap().unwrap())),
            [2, 3]
        );
    });
}

fn subscribers_observe_in_order_and_consume_nothing(_: &Bus, channel: &ChannelHandle) {
    let log = Log::default();
    let all = channel.subscribe(Filter::any(), noting(&log, "all")).unwrap();
    channel.subscribe("(:priority high)".parse().unwrap(), noting(&log, "high")).unwrap();
    channel.send(note(1).to("a").priority(Priority::High)).unwrap();
    channel.send(note(2).to("a")).unwrap();
    assert_eq!([channel.unsubscribe(all), channel.unsubscribe(all)], [true, false]);
    channel.send(note(3).to("a")).unwrap();
    assert_eq!(*log.lock().unwrap(), ["all", "high", "all"]);
    assert_eq!((channel.info().subscribers, drain(channel, "a")), (1, vec![1, 2, 3]));
}

fn a_callback_may_send_unsubscribe_or_panic(bus: &Bus, channel: &ChannelHandle) {
    let (log, victim) = (Log::default(), Arc::new(OnceLock::new()));
    channel.subscribe(Filter::any(), |_| panic!("a callback that fails")).unwrap();
    let (own, to_remove) = (channel.clone(), victim.clone());
    let meddle = move |_: &Message| {
        own.unsubscribe(*to_remove.get().unwrap());
        own.send(note(2).to("b")).unwrap();
    };
    channel.subscribe("(:recipient a)".parse().unwrap(), meddle).unwrap();
    victim.set(channel.subscribe(Filter::any(), noting(&log, "removed")).unwrap()).unwrap();
    channel.subscribe(Filter::any(), noting(&log, "last")).unwrap();
    channel.send(note(1).to("a")).unwrap();
    assert_eq!(*log.lock().unwrap(), ["last", "last"]);
    assert_eq!(
        (drain(channel, "a"), drain(channel, "b"), bus.stats().failed_callbacks()),
        (vec![1], vec![2], 2)
    );
}

fn a_full_mailbox_is_an_error_to_the_sender_and_loses_nothing(bus: &Bus, channel: &ChannelHandle) {
    (0..100).for_each(|n| channel.send(note(n).to("a")).unwrap());
    assert_eq!(
        channel.send(note(100).to("a")),
        Err(BusError::Undelivered(vec![("a".into(), Failure::MailboxFull)]))
    );
    channel.send(note(0).to("b")).unwrap();
    assert_eq!(drain(channel, "a"), Vec::from_iter(0..100));
    let stats = bus.stats();
    let (_, counts) = stats.by_channel().find(|(name, _)| *name == channel.info().id).unwrap();
    assert_eq!((counts.sent, counts.received, counts.refused), (101, 100, 1));
}

macro_rules! suite {
    ($($channel:ident),*) => {$(
        mod $channel {
            suite!(@ $channel:
                addressed_mail_reaches_its_recipient_alone_once_and_in_order,
                a_broadcast_is_held_once_for_every_reader_within_its_retention,
                a_selective_receive_leaves_the_rest_in_order,
                a_waiting_reader_wakes_for_its_mail_and_otherwise_times_out,
                subscribers_observe_in_order_and_consume_nothing,
                a_callback_may_send_unsubscribe_or_panic,
                a_full_mailbox_is_an_error_to_the_sender_and_loses_nothing);
        }
    )*};
    (@ $channel:ident: $($test:ident),*) => {$(
        #[test]
        fn $test() {
            let (bus, channel) = super::open(stringify!($channel));
            super::$test(&bus, &channel);
        }
    )*};
}

suite!(local, hierarchical, collaboration, data, pubsub, negotiation);

#[test]
fn a_reader_that_was_forgotten_to_make_room_gets_no_broadcast_twice() {
    let mut settings = kqml::bus::Settings::default();
    settings.max_agents = 3;
    let bus = Bus::with_settings(settings);
    bus.send(Draft::information("news", 1)).unwrap();
    let read = |name: &str| bus.join(name, Level::Operational).unwrap().receive().is_some();
    let names: Vec<_> = (0..20).map(|number| format!("reader-{number}")).collect();
    assert!(names.iter().all(|name| read(name)));
    assert!(!names.iter().any(|name| read(name)));
}
