//! One base for many agents: ontologies, other families' verbs, writers, and who pays for a cost.

use kqml::knowledge::{KnowledgeBase, Limits, Writers};

use crate::{NOTHING, SHOP_A, SHOP_B, base, dialogue, market, numbers, play, send};

fn whole(base: &mut KnowledgeBase, text: &str) -> Vec<String> {
    base.handle(&text.parse().unwrap()).iter().map(|it| it.as_str().into()).collect()
}

fn errors(sent: Vec<String>) -> Vec<String> {
    sent.into_iter().filter(|it| it.starts_with("error")).collect()
}

#[test]
fn ontologies_keep_their_facts_and_rules_apart() {
    dialogue(
        &mut base("(price pen 1)"),
        r#"(monitor :reply-with m :ontology cars :content (price jet ?p) :aspect ?p) =>
        (tell :ontology cars :content (price jet 9000)) => tell m 9000
        (tell :ontology printers :content (price jet 120)) =>
        (tell :ontology cars :content (<= (dear ?m) (price ?m ?p) (> ?p 100))) =>
        (ask-all :ontology "Printers" :content (price ?m ?p) :aspect ?p) => tell (1 120)
        (ask-all :content (price ?m ?p) :aspect ?p) => tell (1 9000 120)
        (ask-all :ontology nil :content (price ?m ?p) :aspect ?p) => tell (1 9000 120)
        (ask-all :ontology cars :content (dear ?m) :aspect ?m) => tell (jet)
        (ask-all :ontology printers :content (dear ?m)) => tell ()
        (ask-about :ontology printers :content jet) => tell ((price jet 120))
        (tell :ontology printers :content (price jet 9000)) =>
        (untell :ontology printers :content (price jet 9000)) =>
        (delete-all :reply-with d :ontology printers :content (price ?m ?p)) => tell d ((price jet 120))
        (undelete :ontology cars :content (price ?m ?p)) => sorry
        (undelete :ontology printers :content (price ?m ?p)) =>
        (subscribe :reply-with s :ontology printers :content (ask-all :content (price jet ?p) :aspect ?p)) => tell s 120
        (untell :content (price jet 9000)) => untell m 9000"#,
    );
}

#[test]
fn an_ontology_and_a_context_each_narrow_a_question() {
    dialogue(
        &mut KnowledgeBase::new(),
        "(tell :ontology a :context top :content (n 1)) =>
        (tell :ontology b :context top :content (n 2)) =>
        (tell :ontology a :context low :content (n 3)) =>
        (tell :context a :content (n 4)) =>
        (tell :ontology a :content (genlMt low top)) =>
        (ask-all :context top :content (n ?x) :aspect ?x) => tell (1 2)
        (ask-all :ontology a :content (n ?x) :aspect ?x) => tell (1 3 4)
        (ask-all :ontology a :context low :content (n ?x) :aspect ?x) => tell (1 3)
        (ask-all :ontology b :context low :content (n ?x) :aspect ?x) => tell ()
        (delete-all :reply-with d :context top :content (n ?x) :aspect ?x) => tell d (1 2)",
    );
}

#[test]
fn every_answer_repeats_the_ontology() {
    for question in [
        "(ask-one :ontology o :content (n ?x))",
        "(ask-one :ontology o :content (n 7))",
        "(stream-all :ontology o :content (n ?x))",
        "(subscribe :reply-with s :content (ask-if :ontology o :content (n 0)))",
    ] {
        let sent = whole(&mut numbers(1), question);
        assert!(!sent.is_empty() && sent.iter().all(|it| it.contains(":ontology o")), "{sent:?}");
    }
    for key in ["ontology", "language"] {
        let long = format!("(stream-all :{key} {} :content \"(n ?x)\")", "o".repeat(2000));
        assert_eq!(send(&mut numbers(1), &long), ["error too-large"]);
    }
}

#[test]
fn jason_and_fipa_are_answered_in_their_own_verbs() {
    dialogue(
        &mut base("(price pen 2)"),
        r#"(askOne :reply-with q :content "price(pen, P)") => tell q "price(pen,2)"
        (askOne :reply-with q :content "price(ink, P)") => untell q "price(ink, P)"
        (askOne :reply-with q :content (forall ?m (price ?m 1))) => sorry q
        (askAll :reply-with q :content "price(M, P)") => tell q "[price(pen,2)]"
        (QUERY-IF :reply-with q :content (price pen 2)) => inform q (price pen 2)
        (query-if :reply-with q :content (price pen 3)) => inform q (not (price pen 3))
        (query-if :content "(price pen 3)") => inform "(not (price pen 3))"
        (query-if :language prolog :content "price(pen, 3).") => inform "\\+ (price(pen,3))"
        (query-ref :reply-with q :content (price ink ?p)) => refuse q
        (query-ref :reply-with q) => not-understood q invalid
        (monitor :reply-with m :content (price ink ?p)) =>
        (inform :in-reply-to r :content (price ink 4)) =>
        (inform :reply-with i :timeout 5 :content (price ink 5)) => tell m (price ink 5) | inform i (ok)
        (query-ref :reply-with q :content (price ink ?p)) => inform q (price ink 5)
        (refuse :comment "no") =>
        (cancel :in-reply-to m) =>
        (inform :content (price ink 6)) =>"#,
    );
}

#[test]
fn adverts_bring_the_questions_of_jason_and_fipa() {
    let session = &mut market(&[("a", SHOP_A), ("b", SHOP_B), ("meteo", "(temps lyon pluie)")]);
    for (question, answer) in [
        ("(query-ref :reply-with q :content (temps lyon ?t))", "inform q (temps lyon pluie)"),
        (
            "(query-if :reply-with q :content \"(temps lyon pluie)\")",
            "inform q \"(temps lyon pluie)\"",
        ),
        ("(askOne :reply-with q :content \"temps(lyon, T)\")", "tell q \"temps(lyon,pluie)\""),
        ("(askOne :reply-with q :content \"vent(lyon, T)\")", "sorry q no-provider"),
    ] {
        assert_eq!(play(session, question), [answer]);
    }
    assert_eq!(
        play(session, "(askAll :reply-with r :content (PRIX JET ?p) :aspect ?p)"),
        ["tell r (120)", "tell r (99)", "eos r"]
    );
}

#[test]
fn only_writers_change_a_base() {
    let mut base = numbers(1);
    base.set_writers(Writers::only(["Boss"]));
    for verb in "tell untell deny insert uninsert delete delete-one delete-all undelete".split(' ')
    {
        let sent = send(&mut base, &format!("({verb} :reply-with q :content (n 0))"));
        assert_eq!(sent, ["error q not-authorized"], "{verb}");
    }
    dialogue(
        &mut base,
        "(inform :content (n 1)) => refuse not-authorized
        (tell :from boss :content (n 1)) => error not-authorized
        (tell :sender boss :content (n 2)) =>
        (ask-all :content (n ?x)) => tell ((n 0) (n 2))",
    );
    base.set_writers(Writers::NOBODY);
    dialogue(&mut base, "(tell :sender boss :content (n 3)) => error not-authorized");
}

#[test]
fn the_news_of_one_change_is_bounded_and_the_greedy_agent_pays() {
    let mut base = KnowledgeBase::new();
    let aspect = "?x ".repeat(30);
    for n in 0..100 {
        send(
            &mut base,
            &format!("(monitor :sender hog :reply-with m{n} :aspect ({aspect}) :content (doc ?x))"),
        );
    }
    send(&mut base, &format!("(monitor :reply-with mine :aspect ({aspect}) :content (doc ?x))"));
    let sent = send(&mut base, &format!("(tell :content (doc \"{}\"))", "x".repeat(60_000)));
    let (news, ends): (Vec<_>, Vec<_>) = sent.iter().partition(|it| it.starts_with("tell"));
    assert!(news.len() == 1 && news[0].starts_with("tell mine"), "{}", news.len());
    assert_eq!(ends.len(), 100);
}

#[test]
fn cheap_monitors_do_not_end_a_costly_one() {
    let mut limits = Limits::default();
    limits.max_steps = 5000;
    // The cheap ones are one agent's, and then each another agent's.
    for agents in [1, 300] {
        let mut base = KnowledgeBase::with_limits(limits);
        for n in 0..500 {
            base.add(format!("(price m{n} {n})").parse().unwrap()).unwrap();
        }
        let mine = "(monitor :reply-with mine :aspect ?m :content (and (price ?m ?p) (< ?p 1)))";
        assert_eq!(send(&mut base, mine), ["tell mine m0"]);
        for n in 0..300 {
            let hog = n % agents;
            send(
                &mut base,
                &format!("(monitor :sender h{hog} :reply-with m{n} :content (no {n}))"),
            );
        }
        dialogue(
            &mut base,
            "(tell :content (<= (price ?m 0) (free ?m))) =>
            (tell :content (free air)) => tell mine air",
        );
    }
}

#[test]
fn the_agent_that_holds_the_most_makes_room() {
    let mut base = numbers(1);
    dialogue(
        &mut base,
        "(monitor :reply-with mine :content (p)) =>
        (generator :reply-with g :content (n ?x)) => ready g",
    );
    let mut ended = Vec::new();
    for n in 0..1000 {
        for verb in ["monitor", "generator"] {
            let question = format!("({verb} :sender hog :reply-with {verb}{n} :content (q))");
            ended.extend(errors(send(&mut base, &question)));
        }
    }
    assert_eq!(ended, ["error monitor0 too-large", "error generator0 too-large"]);
    dialogue(
        &mut base,
        "(tell :content (p)) => tell mine (p)\n(next :in-reply-to held-2) => tell g (n 0)",
    );
}

#[test]
fn the_contexts_of_a_standing_question_count_against_its_limits() {
    let chain: String = (0..5000).map(|n| format!("(genlMt c{n} c{})", n + 1)).collect();
    let mut deep = base(&chain);
    let monitor = |n| format!("(monitor :reply-with m{n} :context c0 :content (p))");
    assert!((0..200).any(|n| !errors(send(&mut deep, &monitor(n))).is_empty()));

    let (mut empty, long) = (KnowledgeBase::new(), "c".repeat(60_000));
    let monitor = |n| format!("(monitor :reply-with m{n} :context {long} :content (p))");
    assert!((0..600).any(|n| !errors(send(&mut empty, &monitor(n))).is_empty()));
}

#[test]
fn a_monitor_ends_at_its_first_lost_notification() {
    for reason in ["mailbox-full", "too-large", "send-failed"] {
        let mut base = numbers(1);
        send(&mut base, "(monitor :reply-with m :content (n ?x))");
        let loss = |by| format!("(error :sender {by} :in-reply-to news-1-1 :reason {reason})");
        assert_eq!(send(&mut base, &loss("rival")), NOTHING);
        assert_eq!(send(&mut base, &loss("facilitator")), ["error m send-failed"]);
        assert_eq!(send(&mut base, &loss("facilitator")), NOTHING);
        assert_eq!(send(&mut base, "(tell :content (n 1))"), NOTHING);
    }
}
