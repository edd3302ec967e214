//! The knowledge base, alone and behind a facilitator.

#[cfg(feature = "store")]
#[path = "knowledge/data.rs"]
mod data;
#[path = "knowledge/reasoning.rs"]
mod reasoning;
#[path = "knowledge/sharing.rs"]
mod sharing;
#[path = "knowledge/soundness.rs"]
mod soundness;

use std::collections::BTreeSet;

use kqml::facilitator::Session;
use kqml::knowledge::{FactError, KnowledgeBase, Writers};
use kqml::syntax::{Event, Reader};
use kqml::{ExprBuf, Performative, Timestamp, Verb};

const SHOP_A: &str = include_str!("../examples/shop-a.facts");
const SHOP_B: &str = include_str!("../examples/shop-b.facts");
const NOTHING: [&str; 0] = [];

fn base(facts: &str) -> KnowledgeBase {
    let (mut base, mut reader) = (KnowledgeBase::new(), Reader::file().expressions(true));
    reader.feed(facts.as_bytes());
    reader.finish();
    for event in reader.filter(|event| !matches!(event, Event::Text(_))) {
        let Event::Expr(fact) = event else { panic!("{event:?} is not a fact") };
        base.add(fact).unwrap();
    }
    base
}

fn numbers(count: usize) -> KnowledgeBase {
    base(&(0..count).map(|n| format!("(n {n})\n")).collect::<String>())
}

/// The verb, the label answered, and the reason or content.
fn gist(message: &Performative) -> String {
    let values = ["in-reply-to", "reason", "content"].map(|name| message.get(name));
    values.iter().flatten().fold(message.verb().into(), |gist, value| format!("{gist} {value}"))
}

/// What a message causes, but for adverts. It is from `a` unless it says otherwise.
fn send(base: &mut KnowledgeBase, text: &str) -> Vec<String> {
    let mut message: Performative = text.parse().unwrap();
    if message.get("sender").is_none() {
        message = message.with("sender", "a").unwrap();
    }
    let sent = base.handle(&message.try_into().unwrap());
    sent.iter().filter(|it| !it.verb().ends_with("advertise")).map(gist).collect()
}

/// Each line is a message, ` => `, and what it causes, with ` | ` between.
#[track_caller]
fn dialogue(base: &mut KnowledgeBase, lines: &str) {
    for line in lines.lines().filter(|line| !line.trim().is_empty()) {
        let (message, expected) = line.split_once(" =>").unwrap();
        assert_eq!(send(base, message).join(" | "), expected.trim(), "{message}");
    }
}

#[test]
fn queries_are_answered_by_unification() {
    dialogue(
        &mut base(SHOP_A),
        "(ask-one :reply-with q :content (PRIX JET ?p)) => tell q (PRIX JET 120)
        (ask :content (prix ?m 340) :aspect ?m) => tell LASER
        (ask-one :reply-with q :content (PRIX PHOTO ?p)) => sorry q
        (ask-one :content (PRIX ?same ?same)) => sorry
        (ask-if :content (PRIX JET ?p)) => tell (PRIX JET ?p)
        (ask-if :content (PRIX JET 1)) => untell (PRIX JET 1)
        (ask-all :content (PRIX ?m ?p) :aspect (?p ?m)) => tell ((120 JET) (340 LASER) (75 MATRICE))
        (ask-all :content (PRIX ?m)) => tell ()
        (ask-all :content (?what ?m ?n) :aspect ?what) => tell (PRIX STOCK)
        (ask-all :content (and (STOCK ?m 0) (and (PRIX ?m ?p))) :aspect (?m ?p)) => tell ((LASER 340))
        (stream-all :reply-with q :content (?w JET ?n) :aspect ?n) => tell q 120 | tell q 4 | eos q
        (stream-all :reply-with (q 1) :content (TEMPS ?x)) => eos (q 1)
        (ask-about :content jet) => tell ((PRIX JET 120) (STOCK JET 4))
        (stream-about :content 75) => tell (PRIX MATRICE 75) | eos
        (evaluate :content (PRIX JET ?p) :aspect ?p) => reply 120",
    );
}

#[test]
fn what_it_cannot_act_on_is_refused() {
    let mut shop = base(SHOP_A);
    dialogue(
        &mut shop,
        r#"(achieve :reply-with q :content (PRIX JET 1)) => sorry q
        (dance) => sorry
        (ask-all :content "prix(jet, X)") => sorry
        (ask-if :content (forall ?m (PRIX ?m 1))) => sorry
        (ask-all :content (and)) => sorry
        (tell :content (PRIX ?m 1)) => sorry
        (delete :content (PRIX JET ?p)) => sorry
        (delete-all :content (and (PRIX ?m ?p))) => sorry
        (standby :content (insert :content (p))) => sorry
        (ask-one :reply-with q) => error q invalid
        (tell :force strong :content (p)) => error invalid
        (delete-one :order second :content (PRIX ?m ?p)) => error invalid"#,
    );
    assert_eq!(shop.len(), 6);
}

#[test]
fn add_names_what_is_wrong_with_a_fact() {
    let mut base = KnowledgeBase::new();
    let deep = |levels| format!("{}{}", "(p ".repeat(levels), ")".repeat(levels));
    for (fact, outcome) in [
        ("12", Err(FactError::NoPredicate)),
        ("()", Err(FactError::NoPredicate)),
        ("'p", Err(FactError::NoPredicate)),
        ("(p (f ?x))", Err(FactError::Variable)),
        ("(OR (p) (q))", Err(FactError::Operator("or"))),
        (&deep(65), Err(FactError::TooLarge)),
        (&deep(64), Ok(())),
        (&format!("(p {})", "x ".repeat(65)), Err(FactError::TooLarge)),
        (r#"(p x "s")"#, Ok(())),
        (r#"(P X "\s")"#, Ok(())),
        (r#"(p x "S")"#, Ok(())),
    ] {
        assert_eq!(base.add(fact.parse().unwrap()), outcome, "{fact}");
    }
    assert_eq!(base.len(), 3);
}

#[test]
fn updates_change_the_facts_and_their_authors_can_undo_them() {
    dialogue(
        &mut KnowledgeBase::new(),
        "(tell :content (n 1)) =>
        (insert :content (n 2)) =>
        (insert :reply-with i :content (n 3)) => reply i (ok)
        (insert :content (n 1)) =>
        (uninsert :content (n 1)) => sorry
        (uninsert :sender b :content (n 3)) => sorry
        (delete-one :reply-with d :order last :content (n ?x)) => tell d (n 3)
        (delete-one :reply-with d :content (n ?x) :aspect ?x) => tell d 1
        (undelete :sender b :content (n 1)) => sorry
        (undelete :content (n 3)) =>
        (undelete :reply-with u :content (n ?x)) => reply u (ok)
        (undelete :content (n ?x)) => sorry
        (delete-all :reply-with d :content (n ?x)) => tell d ((n 1) (n 2) (n 3))
        (delete-all :reply-with d :content (n ?x)) => tell d ()
        (delete :reply-with d :content (n 1)) => sorry d
        (tell :content (n 1)) =>
        (undelete :content (n ?x)) =>
        (ask-all :content ?fact) => tell ((n 2) (n 3) (n 1))
        (uninsert :content (n 3)) =>
        (untell :content (n 1)) =>
        (deny :content (tell :content (n 2))) =>
        (ask-all :content ?fact) => tell ()",
    );
}

#[test]
fn a_deny_takes_back_its_content_or_is_answered() {
    dialogue(
        &mut numbers(1),
        "(insert :content (n 1)) =>
        (deny :sender b :content (insert :sender a :content (n 1))) => sorry
        (deny :content (insert :content (n 1))) =>
        (deny :content (deny :content (tell :content (n 2)))) =>
        (deny :content (untell :content (n 3))) =>
        (delete :content (n 0)) =>
        (deny :content (delete :content (n 0))) =>
        (deny :content (deny :content (deny :content (n 3)))) =>
        (deny :content (n 3)) => sorry
        (deny :content (ask-one :content (n ?x))) => sorry
        (deny :content (achieve :content (n 5))) => sorry
        (monitor :reply-with m :content (n ?x)) => tell m (n 0) | tell m (n 2)
        (deny :content (monitor :content (n ?x))) =>
        (tell :content (n 4)) =>",
    );
}

#[test]
fn a_forward_is_taken_as_from_its_origin_and_lends_no_rights() {
    let mut base = numbers(1);
    base.set_writers(Writers::only(["boss"]));
    dialogue(
        &mut base,
        "(forward :to kb :from a :content (ask-one :reply-with q :content (n ?x))) => tell q (n 0)
        (forward :to kb :reply-with o :content (ask-one :content (n ?x))) => tell o (n 0)
        (forward :to kb :from boss :content (tell :content (n 1))) => error not-authorized
        (forward :to kb :content (tell :sender boss :content (n 1))) => error not-authorized
        (forward :sender boss :to kb :from a :content (tell :content (n 1))) => error not-authorized
        (forward :sender boss :to kb :content (tell :content (n 2))) =>
        (forward :receiver kb :to other :content (ask-one :content (n ?x))) => sorry
        (forward :to kb :content 7) => sorry
        (ask-all :content (n ?x)) => tell ((n 0) (n 2))",
    );
    let relayed = "(forward :sender a :from c :to kb :content (ask-one :content (n ?x)))";
    assert!(base.handle(&relayed.parse().unwrap())[0].get("receiver").unwrap().is("c"));
}

#[test]
fn schemas_silent_deletions_and_monitors_without_labels() {
    dialogue(
        &mut base("(torque m1 12) (torque m2 m2) (= (speed m1) 3)"),
        r#"(ask-about :content (torque ?m ?t)) => tell ((torque m1 12) (torque m2 m2))
        (stream-about :content (torque ?m ?m)) => tell (torque m2 m2) | eos
        (ask-about :content (speed ?m)) => tell ((= (speed m1) 3))
        (ask-about :language prolog :content "torque(m3, T)") => tell "[]"
        (delete-one :reply-with d :aspect nil :content (torque m2 ?t)) =>
        (delete-one :reply-with d :aspect nil :content (torque m2 ?t)) => sorry d
        (monitor :content (torque ?m ?t)) => tell (torque m1 12)
        (subscribe :content (stream-all :content (torque ?m ?t))) => tell (torque m1 12)
        (tell :sender b :content (torque m3 1)) => tell (torque m3 1)
        (unsubscribe :content (torque ?m ?t)) =>
        (tell :sender b :content (torque m4 1)) =>"#,
    );
}

#[test]
fn what_is_permanent_is_never_taken_back() {
    dialogue(
        &mut numbers(2),
        "(insert :content (n 2)) =>
        (tell :force permanent :content (n 2)) =>
        (tell :force tentative :content (n 2)) =>
        (untell :content (n 2)) => sorry
        (deny :content (n 2)) => sorry
        (uninsert :content (n 2)) => sorry
        (delete :content (n 2)) => sorry
        (delete-one :order last :content (n ?x)) => sorry
        (delete-all :content (n ?x)) => sorry
        (delete :force permanent :content (n 0)) =>
        (undelete :content (n 0)) => sorry
        (ask-all :content (n ?x)) => tell ((n 1) (n 2))",
    );
}

#[test]
fn held_answers_come_when_their_asker_wants_them() {
    dialogue(
        &mut numbers(3),
        "(standby :reply-with s :content (stream-all :reply-with q :content (n ?x))) => ready s
        (generator :reply-with g :content (n ?x) :aspect ?x) => ready g
        (standby :reply-with s :content (ask-one :content (n ?x))) => ready s
        (untell :content (n 2)) =>
        (next :sender b :in-reply-to held-1) => sorry held-1
        (next :in-reply-to held-1) => tell q (n 0)
        (rest :in-reply-to held-1) => tell q (n 1) | tell q (n 2) | eos q
        (next :in-reply-to held-1) => sorry held-1
        (next :in-reply-to held-2 :reply-with n :timeout 5) => tell g 0 | reply n (ok)
        (discard :in-reply-to held-2) => eos g
        (next :in-reply-to held-3) => tell s (n 0)
        (next :in-reply-to held-3) => eos s",
    );
}

#[test]
fn standing_questions_hear_of_each_change_to_their_answers() {
    dialogue(
        &mut base("(PRIX JET 120) (STOCK JET 4)"),
        "(monitor :reply-with m :content (and (PRIX ?m ?p) (STOCK ?m ?n)) :aspect ?m) => tell m JET
        (subscribe :reply-with s :content (ask-if :content (PRIX LASER ?p))) => untell s (PRIX LASER ?p)
        (tell :content (PRIX JET 99)) =>
        (tell :content (PRIX LASER 340)) => tell s (PRIX LASER ?p)
        (insert :reply-with i :content (STOCK LASER 1)) => tell m LASER | reply i (ok)
        (delete-all :content (PRIX ?m ?p)) => untell m JET | untell m LASER | untell s (PRIX LASER ?p)
        (discard :sender b :in-reply-to s) => sorry s
        (discard :in-reply-to s) =>
        (undelete :content (PRIX ?m ?p)) => tell m JET | tell m LASER
        (unsubscribe :content (and (PRIX ?m ?p) (STOCK ?m ?n))) =>
        (subscribe :reply-with o :content (ask-one :content (PRIX JET ?p) :aspect ?p)) => tell o 120
        (untell :content (PRIX JET 120)) => untell o 120 | tell o 99
        (monitor :reply-with o :content (other)) =>
        (delete-all :content ?fact) =>",
    );
}

#[test]
fn news_keeps_a_subscriber_in_step_with_the_answers() {
    let (mut base, mut mirror, mut random) =
        (KnowledgeBase::new(), BTreeSet::new(), fastrand::Rng::with_seed(7));
    let question = ":content (and (edge ?a ?b) (edge ?b ?c)) :aspect (?a ?c)";
    send(&mut base, &format!("(monitor :reply-with m {question})"));
    let mut changes = 0;
    for _ in 0..1000 {
        let (from, to) = (random.u8(..4), random.u8(..4));
        let verbs = ["insert", "tell", "untell", "delete", "uninsert", "undelete"];
        let verb = verbs[random.usize(..verbs.len())];
        for news in send(&mut base, &format!("({verb} :content (edge {from} {to}))")) {
            match news.split_once(" m ") {
                Some(("tell", path)) => assert!(mirror.insert(format!("tell {path}"))),
                Some(("untell", path)) => assert!(mirror.remove(&format!("tell {path}"))),
                _ => continue,
            }
            changes += 1;
        }
        let mut answers = send(&mut base, &format!("(stream-all {question})"));
        answers.pop();
        assert_eq!(mirror, BTreeSet::from_iter(answers));
    }
    assert!(changes > 100);
}

#[test]
fn replies_are_never_answered_and_every_question_ends_once() {
    let verbs = Verb::RESERVED.iter().map(|verb| verb.as_str()).chain(["dance"]);
    let contents = ["(n 0)", "(n 9)", "(n ?x)", "\"text\"", "(ask-one :content (n ?x))"];
    for verb in verbs {
        for content in contents.map(|it| format!(":content {it}")).iter().chain([&String::new()]) {
            let mut base = numbers(1);
            let reply = ["error", "sorry", "eos", "ready", "reply"].contains(&verb);
            if reply || ["tell", "untell", "deny", "dance"].contains(&verb) {
                let text = format!("({verb} :in-reply-to r :reply-with q {content})");
                assert_eq!((send(&mut base, &text).len(), base.len()), (0, 1), "{text}");
            }
            let text = format!("({verb} :reply-with q :timeout 5 {content})");
            let mut sent = send(&mut base, &text);
            sent.retain(|it| !(verb.starts_with("stream-") && it.starts_with("tell q")));
            assert_eq!(sent.len(), usize::from(!reply), "{text}");
            assert!(sent.iter().all(|it| it.split(' ').nth(1) == Some("q")), "{text}");
        }
    }
}

#[test]
fn a_search_past_a_bound_is_an_error_and_changes_nothing() {
    let mut base = numbers(10_000);
    assert_eq!(send(&mut base, "(stream-all :content (n ?x))").len(), 10_001);
    assert_eq!(send(&mut base, "(monitor :reply-with m :content (n ?x))").len(), 10_000);
    let padding = "x".repeat(1000);
    dialogue(
        &mut base,
        &format!(
            "(ask-all :content (n ?x) :aspect (?x {padding})) => error too-large
            (ask-if :content (and (n ?x) (n ?y) (none {padding}))) => error too-large
            (ask-if :content (and (n ?x) (n ?x) (none))) => untell (and (n ?x) (n ?x) (none))
            (ask-if :content (and {})) => error too-large
            (ask-if :sender {padding}{padding} :content (n 1)) => error too-large
            (tell :content (n 10000)) => error m too-large
            (tell :content (n 10001)) =>
            (stream-all :content (n ?x)) => error too-large
            (delete-all :content (n ?x)) => error too-large
            (ask-one :content (n ?x)) => tell (n 0)",
            "(n 1) ".repeat(33)
        ),
    );
    assert_eq!(base.len(), 10_002);
}

#[test]
fn a_full_base_refuses_facts_until_some_go() {
    let big =
        |n: usize| ExprBuf::list(["p".into(), n.into(), ExprBuf::string(&"x".repeat(60_000))]);
    let small = |n: usize| ExprBuf::list(["p".into(), ExprBuf::from(n)]);
    let named = |n: usize| ExprBuf::list([format!("p{n}").as_str()]);
    let makers: [(&dyn Fn(usize) -> ExprBuf, _); 3] =
        [(&big, 1100..1119), (&small, 100_000..100_001), (&named, 1000..1001)];
    for (make, room) in makers {
        let mut base = KnowledgeBase::new();
        let refused = (0..room.end).find_map(|n| base.add(make(n)).err());
        assert_eq!(refused, Some(FactError::Full));
        assert!(room.contains(&base.len()));
        let (first, extra) = (make(0), make(base.len()));
        dialogue(
            &mut base,
            &format!(
                "(delete :content {first}) =>
                (tell :content {extra}) =>
                (undelete :content {first}) => error too-large
                (untell :content {extra}) =>
                (undelete :content {first}) =>"
            ),
        );
    }
}

#[test]
fn the_oldest_streams_questions_and_deletions_make_room() {
    let mut base = numbers(1001);
    for n in 0..=1000 {
        for (verb, label) in [("generator", "g"), ("monitor", "m")] {
            let sent = send(&mut base, &format!("({verb} :reply-with {label}{n} :content (p))"));
            let errors = Vec::from_iter(sent.into_iter().filter(|it| it.starts_with("error")));
            assert_eq!(
                errors,
                Vec::from_iter((n == 1000).then(|| format!("error {label}0 too-large")))
            );
        }
        send(&mut base, &format!("(delete :content (n {n}))"));
    }
    dialogue(&mut base, "(undelete :content (n 0)) => sorry\n(undelete :content (n 1)) =>");
    assert_eq!(send(&mut base, "(tell :content (p))").len(), 1000);
}

#[test]
fn held_answers_are_bounded_by_memory_too() {
    let mut base = numbers(30);
    let hold =
        format!("(generator :reply-with g :content (n ?x) :aspect (?x {}))", "x".repeat(60_000));
    let held = (0..100).take_while(|_| send(&mut base, &hold) == ["ready g"]).count();
    assert_eq!(held, 18);
}

fn market(shops: &[(&str, &str)]) -> Session {
    let mut session = Session::new(Timestamp::UNIX_EPOCH);
    for (name, facts) in shops {
        let mut shop = base(facts);
        for advert in shop.adverts() {
            session.play(advert.with("sender", *name).unwrap());
        }
        session.attach(name, move |message| shop.handle(message));
    }
    session
}

/// What `Ag1` gets for sending this.
fn play(session: &mut Session, text: &str) -> Vec<String> {
    session.play(text.parse::<Performative>().unwrap().with("sender", "Ag1").unwrap());
    session.take_inbox("Ag1").unwrap().iter().map(|it| gist(it.performative())).collect()
}

#[test]
fn the_facilitator_finds_shops_by_their_adverts() {
    let shops = [("shop-a", SHOP_A), ("shop-b", SHOP_B), ("meteo", "(TEMPS Lyon pluie)")];
    let session = &mut market(&shops);
    assert_eq!(
        play(session, "(ask-all :reply-with q :content (PRIX JET ?prix))"),
        ["tell q ((PRIX JET 120))", "tell q ((PRIX JET 99))", "eos q"]
    );
    let both = ":content (and (PRIX LASER ?p) (STOCK LASER ?n)) :aspect (?p ?n)";
    assert_eq!(
        play(session, &format!("(stream-all :reply-with r {both})")),
        ["tell r (340 0)", "tell r (365 7)", "eos r"]
    );
    assert_eq!(
        play(session, "(broker-one :reply-with b :content (ask-one :content (PRIX PHOTO ?p)))"),
        ["tell b (PRIX PHOTO 210)"]
    );
    assert_eq!(
        play(session, "(broker-all :reply-with c :content (stream-about :content Lyon))"),
        ["tell c (TEMPS Lyon pluie)", "eos c"]
    );
}

#[test]
fn adverts_follow_the_predicates_of_a_base_that_starts_empty() {
    let session = &mut market(&[("kb", "")]);
    let (ask, ask_all) =
        ("(ask-one :reply-with q :content (p ?x))", "(ask-all :reply-with r :content (p ?x))");
    for _ in 0..2 {
        assert_eq!(play(session, ask), ["sorry q no-provider"]);
        assert_eq!(play(session, ask_all), ["tell r ()", "eos r"]);
        assert_eq!(play(session, "(insert :receiver kb :content (p 1))"), NOTHING);
        assert_eq!(play(session, "(insert :receiver kb :content (P 2))"), NOTHING);
        assert_eq!(play(session, "(untell :receiver kb :content (p 1))"), NOTHING);
        assert_eq!(play(session, ask), ["tell q (p 2)"]);
        assert_eq!(play(session, "(untell :receiver kb :content (p 2))"), NOTHING);
    }
}

#[test]
fn a_subscriber_that_is_gone_loses_all_its_standing_questions() {
    let session = &mut market(&[("kb", "")]);
    let mut run = |text: &str| session.play(text.parse().unwrap()).len();
    run("(monitor :sender gone :receiver kb :reply-with m :content (p ?x))");
    run("(monitor :sender gone :receiver kb :reply-with n :content (q ?x))");
    run("(monitor :sender Ag1 :receiver kb :reply-with m :content (q ?x))");
    run("(error :sender Ag1 :receiver kb :in-reply-to news-3-1 :reason unknown-agent)");
    run("(unregister :name gone)");
    run("(tell :sender Ag1 :receiver kb :content (p 1))");
    run("(register :name gone)");
    assert_eq!(play(session, "(tell :receiver kb :content (p 2))"), NOTHING);
    assert_eq!(play(session, "(tell :receiver kb :content (q 1))"), ["tell m (q 1)"]);
    assert_eq!(session.take_inbox("gone").unwrap().len(), 0);
}

#[test]
fn two_bases_do_not_echo() {
    let session = &mut market(&[("a", SHOP_A), ("b", SHOP_B)]);
    for (message, passed) in [
        ("(dance :sender a :receiver b)", 2),
        ("(ask-all :sender a :receiver b :content (PRIX JET ?p))", 3),
        ("(stream-all :sender a :receiver b :reply-with q :content (PRIX JET ?p))", 3),
        ("(monitor :sender a :receiver b :reply-with m :content (PRIX JET ?p))", 2),
        ("(monitor :sender b :receiver a :reply-with m :content (PRIX JET ?p))", 2),
        ("(tell :sender c :receiver a :content (PRIX JET 1))", 2),
    ] {
        assert_eq!(session.play(message.parse().unwrap()).len(), passed, "{message}");
    }
}

#[test]
fn the_manual_lists_every_reserved_verb() {
    let manual = include_str!("../docs/performatives.md");
    for verb in Verb::RESERVED {
        assert!(manual.contains(&format!("`{}`", verb.as_str())), "{verb:?}");
    }
}

#[test]
fn every_reply_carries_the_conversation_of_its_question() {
    for conversation in [":conversation deal", ":conversation-id (deal \"7\")"] {
        let mut base = base("(n 1)");
        let mut check = |inside: &str, own: &str, verbs: &[&str]| {
            let sent = base.handle(&format!("({inside} :sender a {own})").parse().unwrap());
            assert_eq!(sent.iter().map(Performative::verb).collect::<Vec<_>>(), verbs, "{inside}");
            for reply in sent {
                assert!(reply.as_str().contains(conversation), "{inside}: {reply}");
            }
        };
        check("ask-one :content (n ?x)", conversation, &["tell"]);
        check("ask-one :content (m ?x)", conversation, &["sorry"]);
        check("ask-one", conversation, &["error"]);
        check("stream-about :content 1", conversation, &["tell", "eos"]);
        check("insert :reply-with i :content (n 2)", conversation, &["reply"]);
        check("generator :reply-with g :content (n ?x)", conversation, &["ready"]);
        check("monitor :reply-with m :content (n 2)", conversation, &["tell"]);
        // Held answers and notifications stay in the conversation of the question that began them.
        check("rest :in-reply-to held-1", "", &["tell", "tell", "eos"]);
        check("untell :content (n 2)", ":conversation other", &["untell"]);
    }
}

#[test]
fn a_fipa_question_is_declined_even_if_it_quotes_a_label() {
    dialogue(
        &mut base("(n 1)"),
        "(accept-proposal :in-reply-to p :reply-with q :content (n 1)) => sorry q
        (inform :in-reply-to p :reply-with q :content (n 1)) =>",
    );
}
