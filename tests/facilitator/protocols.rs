//! Declared protocols and ontologies, enforced live.

use std::net::{IpAddr, Ipv4Addr};

use kqml::facilitator::{Effect, OnViolation, Peer, Settings};

use crate::stage::Stage;

const ASK: &str = ":protocol haggle :reply-with q :content (price jet ?p)";

fn stage(change: impl FnOnce(&mut Settings)) -> Stage {
    Stage::new(|settings| {
        settings.declarations = include_str!("../haggle.kqml").parse().unwrap();
        change(settings);
    })
}

fn play(script: &str) {
    stage(|_| {}).play(&script.replace("ASK", ASK)).finish();
}

#[test]
fn a_refused_reply_leaves_its_question_open_and_a_refused_question_opens_none() {
    let mut stage = stage(|_| {});
    stage.play(&format!(
        "agents ann shop
         ann> (ask-if :receiver shop :timeout 1 {ASK})
         ann< (error :in-reply-to q :reason off-protocol :state open :expected (ask-one ask-all))
         ann> (ask-one :receiver shop {ASK})
         shop< (ask-one :reply-with q)
         shop> (achieve :in-reply-to q :receipt x :content (order jet))"
    ));
    assert_eq!(
        stage.take("shop").unwrap().performative().as_str(),
        "(error :sender facilitator :receiver shop :in-reply-to x :reason off-protocol \
         :protocol haggle :state asked :expected (tell sorry) \
         :comment \"in haggle, seller may now send tell or sorry\")"
    );
    assert_eq!(stage.facilitator.open_questions(9).len(), 1);
    stage.play(
        "shop> (tell :in-reply-to q :content (price jet cheap))
         shop< (error :reason off-ontology :protocol haggle)
         shop> (tell :in-reply-to q :reply-with offer :content (price jet 9))
         ann< (tell :content (price jet 9))
         shop> (sorry :receiver ann :in-reply-to q)
         shop< (error :reason off-protocol :state quoted :expected ())
         ann> (achieve :in-reply-to offer :content (order jet))
         shop< (achieve :sender ann)
         wait 9",
    );
    let stats = stage.facilitator.stats();
    assert_eq!((stats.off_protocol(), stats.off_ontology()), (3, 1));
    stage.finish();
}

#[test]
fn a_refused_call_off_ends_no_question() {
    play(
        "agents ann shop
         ann> (ask-one :receiver shop ASK)
         shop< (ask-one :reply-with q)
         ann> (discard :in-reply-to q)
         ann< (error :reason off-protocol :state asked)
         shop> (tell :in-reply-to q :content (price jet 9))
         ann< (tell :in-reply-to q)",
    );
}

#[test]
fn a_warning_is_logged_and_counted_and_its_message_is_delivered() {
    let mut stage = stage(|settings| settings.on_violation = OnViolation::Warn);
    stage.play("agents a b\n a> (tell :receiver b :protocol haggle)\n b< (tell :sender a)");
    assert_eq!(stage.facilitator.stats().off_protocol(), 1);
    let mut effects = std::iter::from_fn(|| stage.facilitator.poll_effect());
    assert!(effects.any(|it| matches!(it, Effect::Warn(text) if text.contains("off-protocol"))));
    stage.finish();
}

#[test]
fn only_an_admin_declares_and_only_what_has_no_error() {
    let declare = |end: &str| {
        format!(
            "(define-protocol :receipt r :name hi :roles (x y) :start s :end e :content (
               (s (tell :sender x) e) (s (deny :sender x) {end})))"
        )
    };
    let mut stage = Stage::new(|_| {});
    stage.play("agents a b");
    stage.send("a", &declare("stuck"));
    let refusal = stage.take("a").unwrap();
    assert!(refusal.comment().unwrap().starts_with("dead-end: "), "{refusal}");
    stage.peer = Peer::Remote(IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1)));
    stage.send("far", &declare("e"));
    stage.play("far< (error :in-reply-to r :reason not-authorized)");
    assert!(stage.facilitator.declarations().is_empty());
    stage.send("a", &declare("e"));
    stage.play(
        "a< (reply :in-reply-to r :content (accepted))
         a> (achieve :receiver b :protocol hi)
         a< (error :reason off-protocol :expected (tell deny))",
    );
    stage.finish();
}

#[test]
fn an_advert_is_held_to_its_ontology() {
    play(
        "agents a
         a> (advertise :receipt r :ontology shop :content (ask-one :content (prize ?m ?p)))
         a< (error :in-reply-to r :reason off-ontology)",
    );
}

#[test]
fn expiry_is_told_and_then_times_out_the_question() {
    play(
        "agents ann shop
         ann> (ask-one :receiver shop :conversation-id c ASK)
         shop< (ask-one :reply-with q)
         wait 5
         shop< (tell :sender facilitator :protocol haggle :conversation-id c :content (expired asked off))
         ann< (tell :sender facilitator :protocol haggle :conversation-id c :content (expired asked off))
         ann< (error :in-reply-to q :reason timeout :protocol haggle)
         shop> (tell :receiver ann :in-reply-to q :content (price jet 9))
         shop< (error :reason off-protocol :state off)
         shop> (sorry :receiver ann :in-reply-to q)",
    );
}

#[test]
fn a_run_that_goes_on_after_its_question_has_expired_takes_the_late_answer() {
    play(
        "agents a b
         a> (ask-if :receiver b :protocol quiz :reply-with q)
         b< (ask-if :reply-with q)
         wait 5
         b< (tell :content (expired asked overdue))
         a< (tell :content (expired asked overdue))
         a< (error :in-reply-to q :reason timeout)
         b> (tell :in-reply-to q)
         a< (tell :sender b)",
    );
}

#[test]
fn the_failure_of_a_question_ends_its_run_under_any_label() {
    play(
        "agents ann shop
         ann> (ask-one :receiver shop :timeout 1 ASK)
         shop< (ask-one :reply-with q)
         wait 1
         ann< (error :in-reply-to q :reason timeout :protocol haggle)
         wait 9
         ann> (ask-one :receiver shop :protocol haggle :reply-with q :content (price l300 ?p))
         shop< (ask-one :reply-with q~1)
         shop> (tell :receiver ann :in-reply-to LABEL :content (price jet 9))
         shop< (error :reason off-protocol :state asked)
         wait 5
         shop< (tell :content (expired asked off))
         ann< (tell :content (expired asked off))
         ann< (error :in-reply-to q :reason timeout)",
    );
}

#[test]
fn a_departure_is_told_once_whoever_has_a_question_open() {
    for (leaver, told) in [
        ("shop", "ann< (error :in-reply-to q :reason disconnected :protocol haggle :agent shop)"),
        ("ann", "shop< (error :reason disconnected :protocol haggle :agent ann)"),
    ] {
        play(&format!(
            "agents ann shop
             ann> (ask-one :receiver shop ASK)
             shop< (ask-one :reply-with q)
             {leaver} leaves
             {told}
             wait 9"
        ));
    }
}

#[test]
fn a_round_has_a_run_for_each_agent_and_a_later_message_goes_where_it_is_allowed() {
    play(
        "ann> (register :name ann :group all)
         fast> (register :name fast :group all)
         slow> (register :name slow :group all)
         ann> (ask-all :conversation-id c ASK)
         fast< (ask-all :reply-with q)
         slow< (ask-all :reply-with q)
         fast> (tell :in-reply-to q :content (price jet 9))
         ann< (tell :sender fast)
         ann> (achieve :receiver all :conversation-id c :content (order jet))
         fast< (achieve :sender ann)
         ann< (achieve :sender ann)
         ann< (error :reason off-protocol :state asked)
         wait 5
         slow< (tell :content (expired asked off))
         ann< (tell :content (expired asked off))
         ann< (eos :answered (fast) :failed ((slow timeout)))",
    );
}

#[test]
fn a_brokered_or_recruited_run_is_between_the_asker_and_the_provider() {
    for verb in ["broker-one", "broker-all", "recruit-one"] {
        let end = if verb == "broker-all" { "ann< (eos :answered (shop))" } else { "" };
        play(&format!(
            "agents ann shop
             shop> (advertise :content (ask-one :content (price ?m ?p)))
             ann> ({verb} :reply-with b :content (ask-if ASK))
             ann< (error :in-reply-to b :reason off-protocol :state open)
             ann> ({verb} :content (ask-one :conversation-id c ASK))
             shop< (ask-one :protocol haggle)
             shop> (tell :in-reply-to LABEL :content (price jet 9))
             ann< (tell :in-reply-to q)
             {end}
             ann> (achieve :receiver shop :conversation-id c :content (order l300))
             ann< (error :reason off-protocol :state quoted)
             ann> (achieve :receiver shop :conversation-id c :content (order jet))
             shop< (achieve :sender ann)
             wait 9"
        ));
    }
}

#[test]
fn a_flood_of_runs_ends_its_own_and_each_is_reported() {
    let mut stage = stage(|settings| settings.max_total_bytes = 1 << 20);
    stage.play(&format!(
        "agents ann hog shop\n ann> (ask-one :receiver shop {ASK})\n shop< (ask-one :sender ann)"
    ));
    let mut ended = [0, 0];
    for n in 0..2000 {
        let open = ":receiver shop :protocol haggle :content (price jet ?p)";
        stage.send("hog", &format!("(ask-one {open} :conversation-id c{n})"));
        for (count, name) in ended.iter_mut().zip(["hog", "shop"]) {
            while let Some(mail) = stage.take(name) {
                *count += usize::from(mail.performative().as_str().contains(":reason too-large"));
            }
        }
    }
    assert!(ended[0] > 1000 && ended[0] == ended[1], "{ended:?}");
    stage.play("shop> (tell :in-reply-to q :content (price jet 9))\n ann< (tell :sender shop)");
    stage.finish();
}

#[test]
fn a_loop_of_waits_ends_when_nobody_reads_its_notices() {
    let mut stage = Stage::new(|settings| {
        settings.max_mailbox_bytes = 16 << 10;
        settings.declarations = "(define-protocol :name nag :roles (x y) :start s :end e :content (
            (s (achieve :sender x) t) (t (after 1) t) (t (tell :sender y) e)))"
            .parse()
            .unwrap();
    });
    stage.play("agents a b\n a> (achieve :receiver b :protocol nag)\n wait 100000");
    let mail: Vec<_> = std::iter::from_fn(|| stage.take("a")).collect();
    assert!(mail.len() < 200, "{}", mail.len());
    assert!(mail.last().unwrap().comment().unwrap().ends_with("has a full mailbox"));
}

#[test]
fn twenty_misbehaving_bidders_get_nothing_through() {
    const WRONG: [&str; 4] = [
        "achieve :content (order jet)",
        "tell :content (price l300 1)",
        "tell :content (price jet -1)",
        "tell :content (weather fine)",
    ];
    let mut stage = stage(|_| {});
    let names: Vec<_> = (0..20).map(|n| format!("bad{n}")).collect();
    stage.play(&format!("agents ann good {}\n ann> (ask-all {ASK})", names.join(" ")));
    for name in &names {
        stage.play(&format!("{name}< (ask-all :reply-with q)"));
        for wrong in WRONG {
            stage.play(&format!("{name}> ({wrong} :in-reply-to q)\n {name}< (error :state asked)"));
        }
    }
    stage.play(
        "good< (ask-all :reply-with q)
         good> (tell :in-reply-to q :content (price jet 9))
         ann< (tell :sender good)
         ann quiet",
    );
    let (leavers, sleepers) = names.split_at(10);
    for name in leavers {
        stage.play(&format!("{name} leaves\n ann< (error :protocol haggle :agent {name})"));
    }
    stage.play("wait 5");
    for name in sleepers {
        let expired = "(tell :content (expired asked off))";
        stage.play(&format!("{name}< {expired}\n ann< {expired}"));
    }
    stage.play("ann< (eos :answered (good))").finish();
}
