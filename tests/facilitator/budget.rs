//! Near the limit on memory, those who hold the most pay, and nobody else.

use crate::limits::held_bytes;
use crate::stage::Stage;

const TOTAL: usize = 4 << 20;

fn tight() -> Stage {
    let mut stage = Stage::new(|settings| settings.max_total_bytes = TOTAL);
    stage.play("agents x y p");
    stage
}

fn drain(stage: &mut Stage, name: &str) -> Vec<String> {
    std::iter::from_fn(|| stage.take(name)).map(|mail| mail.to_string()).collect()
}

/// Two agents that hold little can still subscribe, send and ask.
fn assert_bystanders_are_served(stage: &mut Stage) {
    assert!(held_bytes(stage) <= TOTAL);
    stage.play("x> (subscribe :topic z :receipt r)\nx< (reply :in-reply-to r)");
    for _ in 0..100 {
        assert_eq!(stage.send("x", "(tell :receiver y :content hello)"), None);
    }
    assert_eq!(drain(stage, "y").len(), 100);
    stage.play(
        "x> (ask-one :receiver y :reply-with q :timeout 5)
        y< (ask-one :reply-with q)
        y> (tell :receiver x :in-reply-to q)
        x< (tell :in-reply-to q)
        x quiet",
    );
}

/// Has `hog` send numbered messages until one is refused. Returns how many were not.
fn send_until_refused(stage: &mut Stage, hog: &str, text: impl Fn(usize) -> String) -> usize {
    let is_refused = |number: &usize| {
        stage.send(hog, &text(*number));
        stage.take(hog).is_some()
    };
    (0..100_000).find(is_refused).expect("nothing was refused")
}

#[test]
fn a_message_for_many_is_counted_once_until_the_last_has_read_it() {
    let mut stage = tight();
    for n in 0..20 {
        stage.play(&format!("agents s{n}\ns{n}> (subscribe :topic t)"));
    }
    let before = held_bytes(&mut stage);
    stage.send("p", &format!("(tell :topic t :content {})", "x".repeat(1 << 20)));
    stage.play("p quiet");
    for n in 0..20 {
        assert_eq!((held_bytes(&mut stage) - before) >> 20, 1);
        assert_eq!(drain(&mut stage, &format!("s{n}")).len(), 1);
    }
    assert_eq!(held_bytes(&mut stage), before);
}

#[test]
fn twenty_stalled_readers_lose_only_their_own_mail_and_the_largest_is_told_why() {
    let (mut stage, padding) = (tight(), "x".repeat(2000));
    let mut taken = Vec::new();
    for n in 0..20 {
        stage.play(&format!("agents s{n}"));
        let text = |_| format!("(tell :receiver s{n} :content {padding})");
        // An earlier reader may be closed meanwhile, and `p` hears of that too.
        let is_refused = |number: &usize| {
            stage.send("p", &text(*number));
            drain(&mut stage, "p").iter().any(|error| !error.contains(":reason disconnected"))
        };
        taken.push((0..100_000).find(is_refused).expect("nothing was refused"));
        assert_bystanders_are_served(&mut stage);
        stage.play("wait 1");
    }
    assert!(taken.iter().all(|count| *count > 0), "{taken:?}");
    let mail = drain(stage.play("s0 closed"), "s0");
    assert!(matches!(&mail[..], [error] if error.contains("among those that hold the most")));
}

#[test]
fn a_reader_that_keeps_reading_is_not_closed_for_what_it_holds_at_one_moment() {
    let (mut stage, padding) = (tight(), "x".repeat(2000));
    let names: Vec<_> = (0..20).map(|n| format!("r{n}")).collect();
    for name in &names {
        stage.play(&format!("agents {name}"));
        send_until_refused(&mut stage, "p", |_| {
            format!("(tell :receiver {name} :content {padding})")
        });
    }
    for _ in 0..5 {
        stage.play("wait 1");
        stage.play("x> (tell :receiver y)\ny< (tell :sender x)");
        for name in &names {
            assert!(stage.take(name).is_none_or(|mail| mail.sender() == "p"));
        }
    }
}

#[test]
fn twenty_hoarders_of_each_kind_are_refused_or_closed_and_others_go_on() {
    let kinds: [fn(usize, usize) -> String; 4] = [
        |hog, n| {
            let groups: String = (0..100).map(|group| format!("g{group} ")).collect();
            format!("(register :name h{hog}-{n} :group ({groups}))")
        },
        |hog, n| format!("(subscribe :topic t{hog}-{n})"),
        |hog, n| format!("(register :name h{hog}-{n} :group crowd)"),
        |_, n| format!("(ask-all :receiver silent :reply-with q{n} :timeout 600)"),
    ];
    for text in kinds {
        let mut stage = tight();
        for n in 0..50 {
            stage.send("host", &format!("(register :name a{n} :group silent)"));
        }
        for hog in 0..20 {
            let name = format!("hog{hog}");
            let is_refused = |n: &usize| {
                stage.send(&name, &text(hog, *n));
                while stage.take("host").is_some() {}
                stage.take(&name).is_some()
            };
            assert!((0..100_000).find(is_refused).is_some_and(|accepted| accepted > 0));
            assert_bystanders_are_served(&mut stage);
        }
    }
}

#[test]
fn old_questions_without_deadlines_make_way_for_new_ones() {
    let mut stage = Stage::new(|settings| settings.max_total_bytes = 200_000);
    stage.play("agents a b");
    let mut dropped = 0;
    for n in 0..2000 {
        stage.play(&format!("a> (ask-one :receiver b :reply-with q{n})\nb< (ask-one :sender a)"));
        while let Some(error) = stage.take("a") {
            assert_eq!(error.reply_to(), Some(&*format!("q{dropped}")));
            assert!(error.to_string().contains(":reason too-large"));
            dropped += 1;
        }
    }
    assert_eq!(dropped + stage.facilitator.open_questions(usize::MAX).len(), 2000);
    assert!(held_bytes(&mut stage) <= 200_000);
    stage.play("b> (tell :in-reply-to q1999)\na< (tell :in-reply-to q1999)").finish();
}

#[test]
fn stalled_monitors_do_not_starve_a_later_healthy_one() {
    let mut stage = tight();
    for n in 0..=100 {
        stage.play(&format!("agents s{n}\ns{n}> (monitor :reply-with m{n} :content (doc ?x))"));
    }
    let content = format!("(doc \"{}\")", "x".repeat(TOTAL / 100));
    for _ in 0..3 {
        stage.send("p", &format!("(tell :content {content})"));
        let copy = format!("(tell :content {content} :sender p :in-reply-to m100)");
        assert_eq!(drain(&mut stage, "s100"), [copy]);
        stage.play("p quiet\nwait 3");
    }
    assert!(held_bytes(&mut stage) < TOTAL / 8);
}

#[test]
fn the_readers_whose_mail_filled_the_memory_are_closed_and_a_larger_idle_agent_is_not() {
    // The idle agent has a tenth of the memory, or more than all the readers together.
    for share in [TOTAL / 10, TOTAL / 2] {
        let (mut stage, padding) = (tight(), "x".repeat(2000));
        let mut topics = 0..;
        while held_bytes(&mut stage) < share {
            for n in topics.by_ref().take(50) {
                stage.send("good", &format!("(subscribe :topic t{n})"));
            }
        }
        (0..24).for_each(|n| _ = stage.play(&format!("agents s{n}")));
        for n in 0..TOTAL / padding.len() {
            stage.send("p", &format!("(tell :receiver s{} :content {padding})", n % 24));
            drain(&mut stage, "p");
        }
        assert!(held_bytes(&mut stage) > TOTAL / 8 * 7);
        stage.play("good quiet\nwait 3\nx> (tell :topic t0)\ngood< (tell :topic t0)");
        assert!(held_bytes(&mut stage) <= TOTAL / 8 * 7);
        let is_told = |n: &usize| {
            drain(&mut stage, &format!("s{n}")).iter().any(|mail| mail.contains("hold the most"))
        };
        assert!((0..24).filter(is_told).count() > 0);
        stage.play("good quiet");
    }
}
