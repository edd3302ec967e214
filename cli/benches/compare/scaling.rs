//! How the facilitator's core scales. There are no sockets here to hide a growing cost.

use std::time::{Duration, Instant};

use kqml::Timestamp;
use kqml::facilitator::{ConnectionId, Facilitator, Peer, Settings};
use kqml::syntax::{Event, Reader};

use crate::{Outcome, pairs, row};

/// Many short runs even out a machine's slow spells better than a few long ones.
const RUNS: usize = 15;

struct Rig {
    facilitator: Facilitator,
    reader: Reader,
    now: Timestamp,
}

impl Rig {
    fn new() -> Self {
        let mut settings = Settings::default();
        settings.max_questions *= 2;
        Rig {
            facilitator: Facilitator::new(settings),
            reader: Reader::socket(),
            now: Timestamp::UNIX_EPOCH,
        }
    }

    fn agent(&mut self, name: &str) -> ConnectionId {
        let agent = self.facilitator.connect(Peer::InProcess);
        self.send(agent, &format!("(register :name {name})"));
        agent
    }

    fn send(&mut self, from: ConnectionId, text: &str) {
        self.reader.feed(text.as_bytes());
        let Some(Event::Message(message)) = self.reader.next() else {
            panic!("cannot read {text}")
        };
        self.now = self.now + Duration::from_micros(1);
        self.facilitator.handle(from, message, self.now);
        while self.facilitator.poll_effect().is_some() {}
    }

    fn expect(&mut self, agent: ConnectionId, verb: &str) {
        assert_eq!(
            self.facilitator.take_mail(agent).expect("mail is missing").performative().verb(),
            verb
        );
    }
}

fn per_second(times: usize, step: impl FnMut(usize)) -> f64 {
    let start = Instant::now();
    (0..times).for_each(step);
    times as f64 / start.elapsed().as_secs_f64()
}

/// `N` stands for each filter's own number. The traffic goes to a hundred of them.
fn matching(interest: &str, message: &str, count: usize) -> impl FnMut() -> f64 + use<> {
    let mut rig = Rig::new();
    let (holder, sender) = (rig.agent("holder"), rig.agent("sender"));
    (0..count).for_each(|n| rig.send(holder, &interest.replace('N', &n.to_string())));
    let messages: Vec<_> =
        (0..100).map(|n| message.replace('N', &(n * (count / 100)).to_string())).collect();
    move || {
        per_second(30_000, |n| {
            rig.send(sender, &messages[n % messages.len()]);
            rig.expect(holder, "ask-one");
        })
    }
}

fn questions(others: usize) -> impl FnMut() -> f64 {
    let mut rig = Rig::new();
    let (asker, responder) = (rig.agent("a"), rig.agent("b"));
    let ask = move |rig: &mut Rig, label: &str, timeout: u32| {
        rig.send(asker, &format!("(ask-one :sender a :receiver b :reply-with {label} :timeout {timeout} :content (price ibm ?p))"));
        rig.expect(responder, "ask-one");
    };
    (0..others).for_each(|n| ask(&mut rig, &format!("open{n}"), 3600));
    move || {
        per_second(30_000, |n| {
            ask(&mut rig, &format!("q{n}"), 30);
            rig.send(
                responder,
                &format!("(tell :sender b :receiver a :in-reply-to q{n} :content (price ibm 12))"),
            );
            rig.expect(asker, "tell");
        })
    }
}

/// Whole runs of a protocol each second, while `others` are open.
fn runs(others: usize) -> impl FnMut() -> f64 {
    let mut rig = Rig::new();
    let (buyer, seller) = (rig.agent("a"), rig.agent("b"));
    rig.send(
        buyer,
        "(define-protocol :name deal :roles (a b) :start open :end (done) :content (
           (open (propose :sender a :content (price ?p)) offered)
           (offered (accept-proposal :sender b :content (price ?p)) done)
           (offered (after 3600) done)))",
    );
    let offer = move |rig: &mut Rig, label: &str| {
        rig.send(buyer, &format!("(propose :sender a :receiver b :protocol deal :reply-with {label} :content (price 12))"));
        rig.expect(seller, "propose");
    };
    for n in 0..others {
        offer(&mut rig, &format!("open{n}"));
    }
    move || {
        per_second(30_000, |n| {
            offer(&mut rig, &format!("p{n}"));
            rig.send(
                seller,
                &format!(
                    "(accept-proposal :sender b :receiver a :in-reply-to p{n} :content (price 12))"
                ),
            );
            rig.expect(buyer, "accept-proposal");
        })
    }
}

/// Microseconds for one whole round.
fn round(size: usize) -> impl FnMut() -> f64 {
    let mut rig = Rig::new();
    let asker = rig.agent("asker");
    let shops: Vec<_> = (0..size).map(|n| rig.agent(&format!("shop{n}"))).collect();
    move || {
        1e6 / per_second(30_000 / size, |n| {
            rig.send(asker, &format!("(ask-all :reply-with q{n} :content (price ibm ?p))"));
            let answer =
                format!("(tell :receiver asker :in-reply-to q{n} :content (price ibm 12))");
            for shop in &shops {
                rig.expect(*shop, "ask-all");
                rig.send(*shop, &answer);
                rig.expect(asker, "tell");
            }
            rig.expect(asker, "eos");
        })
    }
}

pub fn all() -> Outcome {
    let families = [
        ("content head", "(ask-one :content (pN ibm 1))"),
        ("a deeper key", "(ask-one :content (p (item :id iN) 1))"),
        ("topic", "(ask-one :topic tN :content (p ibm 1))"),
        ("ontology", "(ask-one :ontology oN :content (p ibm 1))"),
    ];
    for (difference, message) in families {
        let pattern = message.replacen(' ', " &key ", 1).replace(" 1)", " . *)");
        let subscription = if difference == "topic" {
            "(subscribe :topic tN)".into()
        } else {
            format!("(subscribe :content {pattern})")
        };
        let advert = format!("(advertise :content {})", message.replace(" 1)", " ?x)"));
        for (kind, interest) in [("subscriptions", subscription), ("adverts", advert)] {
            let [many, few] = pairs::typical(
                RUNS,
                [
                    &mut matching(&interest, message, 10_000),
                    &mut matching(&interest, message, 1000),
                ],
            );
            row(&format!("10,000 {kind}, by {difference}"), many, "1,000", few, "/s");
        }
    }
    let [busy, idle] = pairs::typical(RUNS, [&mut questions(100_000), &mut questions(0)]);
    row("Question and answer, 100,000 others open", busy, "none open", idle, "/s");
    let [busy, idle] = pairs::typical(RUNS, [&mut runs(100_000), &mut runs(0)]);
    row("A run of a protocol, 100,000 others open", busy, "none open", idle, "/s");
    let [large, small] = pairs::typical(RUNS, [&mut round(1000), &mut round(100)]);
    row("`ask-all` to 1,000", large, "to 100", small, "µs");
    Ok(())
}
