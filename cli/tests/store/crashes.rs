//! What got a receipt survives SIGKILL, and a full disk gives no receipts.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::time::Duration;
use std::{env, thread};

use kqml::{Message, Verb};
use tempfile::tempdir;

use crate::{Process, exported};

fn number(message: &Message, key: &str) -> u64 {
    message.performative().get(key).unwrap().as_str().parse().unwrap()
}

/// `KILLS=200` gives the long form.
#[test]
fn every_message_with_a_receipt_comes_after_a_kill_in_order_and_under_one_number() {
    let kills = env::var("KILLS").map_or(6, |kills| kills.parse().unwrap());
    let (folder, mut random) = (tempdir().unwrap(), fastrand::Rng::with_seed(7));
    let (mut owed, mut confirmed, mut numbers) =
        (BTreeSet::new(), BTreeSet::new(), BTreeMap::new());
    let mut receipts = 0;
    for life in 0..=kills {
        let server = Process::start(folder.path(), "");
        let (mut b, mut a, first) =
            (server.agent("b :durable t"), server.agent("a"), life * 1_000_000);
        a.send(&format!("(tell :receiver b :content {first})"));
        let mut got = Vec::new();
        while got.last().is_none_or(|(content, _)| *content != first) {
            let message = b.next().unwrap();
            let (content, delivery) = (number(&message, "content"), number(&message, "delivery"));
            assert_eq!(
                *numbers.entry(delivery).or_insert(content),
                content,
                "a number was used twice"
            );
            assert!(!confirmed.contains(&content), "{content} was confirmed, and came again");
            got.push((content, delivery));
        }
        assert!(got.is_sorted_by(|earlier, later| earlier.0 < later.0 && earlier.1 < later.1));
        let came: BTreeSet<_> = got.iter().map(|(content, _)| *content).collect();
        assert_eq!(owed.difference(&came).next(), None, "lost at kill {life}");
        if life == kills {
            break;
        }

        // Some are left unconfirmed, and have to come once more.
        let (done, left) = got.split_at(got.len().saturating_sub(random.usize(..20)).max(1));
        done.iter().for_each(|(_, delivery)| b.send(&format!("(ack :delivery {delivery})")));
        assert_eq!(b.exchange(&format!("ack :delivery {}", done[0].1)).verb(), Verb::Reply);
        confirmed.extend(done.iter().map(|(content, _)| *content));
        owed = left.iter().map(|(content, _)| *content).collect();

        let mut socket = a.0.get_ref().try_clone().unwrap();
        let stream = thread::spawn(move || {
            for n in first + 1..first + 1_000_000 {
                if socket
                    .write_all(format!("(tell :receiver b :receipt {n} :content {n})").as_bytes())
                    .is_err()
                {
                    return;
                }
                if n % 20 == 0 {
                    thread::sleep(Duration::from_micros(500));
                }
            }
        });
        let (mut server, fatal) = (Some(server), random.u64(1..=500));
        for (receipt, count) in std::iter::from_fn(|| a.next()).zip(1..) {
            assert_eq!(receipt.verb(), Verb::Reply);
            owed.insert(number(&receipt, "in-reply-to"));
            receipts += 1;
            if count == fatal {
                thread::sleep(Duration::from_micros(random.u64(..20_000)));
                server = None;
            }
        }
        assert!(server.is_none());
        stream.join().unwrap();
    }
    assert!(exported(folder.path()).contains("(end :records"));
    println!("{kills} kills, {receipts} receipts, nothing lost");
}

#[test]
fn a_full_disk_gives_errors_and_no_receipts_while_other_traffic_flows() {
    let (folder, padding) = (tempdir().unwrap(), "x".repeat(50_000));
    let server = Process::start(folder.path(), "ulimit -f 8000;");
    drop(server.agent("b :durable t"));
    let (mut a, mut c) = (server.agent("a"), server.agent("c"));
    let mut accepted = Vec::new();
    let refusal = (0..1000).find_map(|n| {
        let answer = a.exchange(&format!("tell :receiver b :n {n} :content {padding}"));
        accepted.extend((answer.verb() == Verb::Reply).then_some(n));
        (answer.verb() == Verb::Error).then_some(answer)
    });
    assert!(
        refusal
            .unwrap()
            .to_string()
            .contains(":reason send-failed :comment \"it could not be stored: File too large")
    );
    assert!(!accepted.is_empty());

    let huge = padding.repeat(200);
    for (sent, label) in [
        ("tell :receiver b", None),
        ("ask-one :receiver b :reply-with q", Some("q")),
        ("tell :topic t :receipt r", Some("r")),
    ] {
        a.send(&format!("({sent} :content {huge})"));
        let answer = a.next().unwrap();
        assert_eq!((answer.verb(), answer.reply_to()), (Verb::Error, label));
    }
    assert_eq!(a.exchange("tell :receiver c :content still-here").verb(), Verb::Reply);
    assert!(c.next().unwrap().to_string().contains("still-here"));
    drop(server);

    assert_eq!(exported(folder.path()).matches("\n(mail ").count(), accepted.len());
    let server = Process::start(folder.path(), "");
    let mut b = server.agent("b :durable t");
    accepted.iter().for_each(|n| assert_eq!(number(&b.next().unwrap(), "n"), *n));
}

#[cfg(target_os = "linux")]
#[test]
fn storing_resumes_when_the_disk_allows_and_what_took_effect_meanwhile_is_stored() {
    let folder = tempdir().unwrap();
    let server = Process::start(folder.path(), "");
    let limit = |bytes| {
        let limits = Some((bytes, rlimit::INFINITY));
        rlimit::prlimit(server.0.id() as i32, rlimit::Resource::FSIZE, limits, None).unwrap();
    };
    let (mut a, mut b) = (server.agent("a"), server.agent("b :durable t"));
    limit(1);
    assert_eq!(a.exchange("tell :receiver b :content lost").verb(), Verb::Error);
    assert_eq!(b.exchange("subscribe :topic news").verb(), Verb::Error);
    limit(rlimit::INFINITY);
    assert_eq!(a.exchange("tell :receiver b :content kept").verb(), Verb::Reply);
    assert!(b.next().unwrap().to_string().contains("kept"));
    drop(server);
    let stored = exported(folder.path());
    assert!(stored.contains(":topic news") && !stored.contains("lost"), "{stored}");
}

#[cfg(target_os = "linux")]
#[test]
fn on_a_full_disk_mail_can_be_confirmed_and_that_makes_room() {
    let (folder, padding) = (tempdir().unwrap(), "x".repeat(50_000));
    let server = Process::start(folder.path(), "ulimit -f 8000;");
    let mut b = server.agent("b :durable t");
    let (mut a, mail) = (server.agent("a"), format!("tell :receiver b :content {padding}"));
    let stored = (0..1000).take_while(|_| a.exchange(&mail).verb() == Verb::Reply).count();
    // A publication waits to be stored, and so fails every commit that it is a part of.
    a.exchange(&format!("tell :topic t :content {}", padding.repeat(20)));
    let numbers: Vec<_> = (0..stored).map(|_| number(&b.next().unwrap(), "delivery")).collect();
    for number in numbers {
        assert_eq!(b.exchange(&format!("ack :delivery {number}")).verb(), Verb::Reply);
    }
    assert_eq!(a.exchange(&mail).verb(), Verb::Reply);
}
