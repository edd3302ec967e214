//! What the page is told, in simulated time.

use std::time::Duration;

use super::{Seen, Sighting};
use crate::facilitator::{ConnectionId, Facilitator, Peer, Settings, Trace};
use crate::message::Timestamp;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

struct Watched(Facilitator);

impl Watched {
    fn new() -> Self {
        let mut facilitator = Facilitator::new(Settings::default());
        facilitator.open_feed();
        Watched(facilitator)
    }

    fn agent(&mut self, name: &str) -> ConnectionId {
        let connection = self.0.connect(Peer::InProcess);
        self.say(connection, &format!("(register :name {name})"));
        connection
    }

    fn say(&mut self, from: ConnectionId, text: &str) {
        self.0.handle(from, text.parse().unwrap(), NOW);
    }

    /// Uses up what the page takes of a flood, and drops what it has been told.
    fn flood(&mut self, from: ConnectionId) -> Vec<Sighting> {
        let noise: crate::syntax::Performative = "(tell :content (noise))".parse().unwrap();
        for _ in 0..10_100 {
            self.0.handle(from, noise.clone(), NOW);
        }
        self.0.take_sightings()
    }

    fn news(&mut self) -> Vec<String> {
        let describe = |Sighting { number, seen, .. }| match seen {
            Seen::Message(Trace { message, is_pinned, .. }) => {
                let pin = if is_pinned { ", pinned" } else { "" };
                format!("{} from {}{pin}", message.performative().verb(), message.sender())
            }
            Seen::Exit(agent) => format!("{agent} left"),
            Seen::Gap(count) => format!("{count} skipped"),
            Seen::Ended => format!("{number} ended"),
        };
        self.0.take_sightings().into_iter().map(describe).collect()
    }
}

#[test]
fn a_flood_is_sampled_and_every_number_is_accounted_for() {
    let mut hub = Watched::new();
    let a = hub.agent("a");
    let sightings = hub.flood(a);
    assert_eq!(sightings.len(), 10_001);
    assert!(sightings.iter().map(|it| it.number).eq(1..=10_001));
    assert!(matches!(sightings[10_000].seen, Seen::Gap(101)));
    hub.0.handle(a, "(tell :content (calm))".parse().unwrap(), NOW + Duration::from_secs(1));
    assert_eq!(hub.news(), ["tell from a"]);
    assert!(!hub.0.has_sightings());
}

#[test]
fn a_flood_hides_no_end_of_a_question_that_was_shown() {
    let mut hub = Watched::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| hub.agent(name));
    hub.say(a, "(ask-one :receiver b :reply-with answered :content (x))");
    hub.say(a, "(stream-all :receiver b :reply-with stream :content (x))");
    hub.say(a, "(ask-one :receiver c :reply-with left :content (x))");
    hub.flood(a);
    hub.say(a, "(ask-one :receiver b :reply-with unseen :content (x))");
    hub.say(b, "(tell :in-reply-to unseen :content (x))");
    hub.say(b, "(tell :in-reply-to answered :content (x))");
    assert_eq!(hub.news(), ["2 skipped", "tell from b", "4 ended"]);
    hub.say(b, "(tell :in-reply-to stream :content (row))");
    hub.say(b, "(eos :in-reply-to stream)");
    assert_eq!(hub.news(), ["1 skipped", "eos from b", "5 ended"]);
    hub.0.disconnect(c, NOW);
    assert_eq!(hub.news(), ["c left", "error from facilitator", "6 ended"]);
}

#[test]
fn a_brokered_question_is_open_until_a_provider_answers() {
    let mut hub = Watched::new();
    let [a, first, second] = ["a", "first", "second"].map(|name| hub.agent(name));
    for provider in [first, second] {
        hub.say(provider, "(advertise :content (ask-one :content (x)))");
    }
    hub.news();
    hub.say(a, "(broker-one :reply-with q :content (ask-one :content (x)))");
    let opens = |it: &Sighting| matches!(&it.seen, Seen::Message(trace) if trace.opens_question);
    assert_eq!(hub.0.take_sightings().iter().map(opens).collect::<Vec<_>>(), [true, true]);
    let mut reply = |provider, verb: &str| {
        let question = hub.0.take_mail(provider).unwrap();
        hub.say(provider, &format!("({verb} :in-reply-to {} :content (x))", question.id()));
        hub.news()
    };
    assert_eq!(reply(first, "sorry"), ["sorry from first", "ask-one from facilitator", "7 ended"]);
    assert_eq!(
        reply(second, "tell"),
        ["tell from second", "tell from facilitator", "9 ended", "6 ended"]
    );
}

#[test]
fn a_flood_hides_nothing_that_was_typed_and_no_reply_to_it() {
    let mut hub = Watched::new();
    let [b, page] = ["b", "web"].map(|name| hub.agent(name));
    hub.0.adopt_page(page);
    hub.flood(b);
    for text in [
        "(stream-all :receiver b :reply-with q :content (x))",
        "(tell :receiver b :reply-with t :content (x))",
    ] {
        hub.0.handle_typed(page, text.parse().unwrap(), NOW);
    }
    hub.say(b, "(tell :content (noise))");
    hub.say(b, "(tell :in-reply-to q :content (row))");
    hub.say(b, "(reply :receiver web :in-reply-to t :content (thanks))");
    let expected = [
        "stream-all from web, pinned",
        "tell from web, pinned",
        "1 skipped",
        "tell from b, pinned",
        "reply from b, pinned",
    ];
    assert_eq!(hub.news(), expected);
}

#[test]
fn a_flood_hides_nothing_that_passes_a_focus() {
    let mut hub = Watched::new();
    let a = hub.agent("a");
    hub.flood(a);
    hub.0.focus_feed(&"(:ontology rare)".parse().unwrap(), NOW);
    hub.say(a, "(tell :content (noise))");
    hub.say(a, "(untell :ontology rare :content (x))");
    assert_eq!(hub.news(), ["1 skipped", "untell from a"]);
}
