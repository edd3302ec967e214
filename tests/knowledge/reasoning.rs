//! Equations, rules, contexts, Prolog and explanations.

use std::collections::BTreeSet;

use kqml::knowledge::{FactError, KnowledgeBase, Limits};
use kqml::{Message, Performative};

use crate::{SHOP_A, base, dialogue, market, play, send};

pub fn prolog(program: &str) -> KnowledgeBase {
    let mut base = KnowledgeBase::new();
    assert_eq!(base.add_prolog(program).unwrap(), []);
    base
}

/// The last message that `text` causes.
pub fn answer(base: &mut KnowledgeBase, text: &str) -> Performative {
    base.handle(&text.parse::<Message>().unwrap()).pop().unwrap()
}

pub fn comment(base: &mut KnowledgeBase, text: &str) -> String {
    answer(base, text).get("comment").unwrap().text().into()
}

#[test]
fn arithmetic_is_exact_and_no_value_is_made_up() {
    dialogue(
        &mut base("(= (stock tv) 12) (= limit 10) (= (best) tv) (= (area) (* 2 3)) (max 5)"),
        "(evaluate :content (* 6 329 0.95)) => reply 1875.3
        (evaluate :content (+ 0.1 0.2)) => reply 0.3
        (evaluate :content (* 99999999999999999999 99999999999999999999)) => reply 9999999999999999999800000000000000000001
        (evaluate :content (/ 1 8)) => reply 0.125
        (evaluate :content (/ 2 3)) => reply 0.6666666666666666666666666666666667
        (evaluate :content (/ 1e40 3)) => reply 3333333333333333333333333333333333000000
        (evaluate :content (/ 1 7e3)) => reply 0.0001428571428571428571428571428571429
        (evaluate :content (/ 4 -6.0)) => reply -0.6666666666666666666666666666666667
        (evaluate :content (* (/ 1 3) 3)) => reply 1
        (evaluate :content (- (/ 1 3) (/ 5 6))) => reply -0.5
        (evaluate :content (+ .5 +1. -25E-3 (// -7 2))) => reply -1.525
        (evaluate :content (/ 1e-999 1e999)) => error invalid
        (evaluate :content (+ (mod -7 3) (mod 7 -3) (mod 7.5 2))) => reply 1.5
        (evaluate :content (- (abs -2) (min 3 1.0) (max 1 1e2) (- 1))) => reply -98
        (evaluate :content (* limit (stock (best)) (area))) => reply 720
        (evaluate :content limit) => reply 10
        (evaluate :content (max ?x)) => reply (max 5)
        (evaluate :content nothing) => sorry
        (evaluate :content (+ 1 (stock radio))) => sorry
        (evaluate :content (+ 1 jet)) => sorry
        (evaluate :content (mod 1 0)) => error invalid
        (evaluate :content (* 1e999 1e999)) => error invalid
        (evaluate :content (+ 1 1e99999999999)) => error invalid
        (evaluate :content (+ ?x 1)) => error invalid
        (ask-one :content (= (stock radio) ?n)) => sorry
        (ask-all :content (= ?t ?v) :aspect ?t) => tell ((stock tv) limit (best) (area))
        (ask-all :content (= limit ?v) :aspect ?v) => tell (10)
        (ask-one :content (= 12.0 (stock ?x)) :aspect ?x) => tell tv",
    );
}

#[test]
fn a_quotient_stays_exact_through_equations_rules_and_facts() {
    dialogue(
        &mut base("(= (third) (/ 1 3)) (part (/ 1 3)) (<= (share ?s) (= ?s (/ 10 3)))"),
        r#"(evaluate :content (third)) => reply 0.3333333333333333333333333333333333
        (evaluate :content (* (third) 3)) => reply 1
        (ask-one :content (and (share ?s) (= ?all (* ?s 3))) :aspect ?all) => tell 10
        (ask-one :content (and (share ?s) (> ?s 3.333) (< ?s 3.334)) :aspect ?s) => tell 3.333333333333333333333333333333333
        (ask-one :content (and (part ?p) (= ?p (/ 2 6))) :aspect ?p) => tell (/ 1 3)
        (ask-one :language prolog :content "X is -2/6, Y is X*3" :aspect "[X,Y]") => tell "[-0.3333333333333333333333333333333333,-1]""#,
    );
}

#[test]
fn a_test_waits_for_its_variables_and_is_refused_if_they_never_come() {
    dialogue(
        &mut base(SHOP_A),
        "(ask-all :content (and (< ?p 200) (PRIX ?m ?p)) :aspect ?m) => tell (JET MATRICE)
        (ask-all :content (and (PRIX ?m ?p) (<= ?p 120.0) (/= ?m jet)) :aspect ?m) => tell (MATRICE)
        (ask-all :content (PRIX ?m 120.0)) => tell ((PRIX JET 120))
        (ask-all :content (and (not (exists ?n (and (STOCK ?m ?n) (> ?n 0)))) (PRIX ?m ?p)) :aspect ?m) => tell (LASER)
        (ask-if :content (and (PRIX ?m 120) (exists (?m) (PRIX ?m 340))) :aspect ?m) => tell (and (PRIX ?m 120) (exists (?m) (PRIX ?m 340)))
        (ask-all :content (and (none ?m) (< ?q 200))) => error invalid
        (ask-if :content (not (PRIX ?m 1))) => error invalid",
    );
}

#[test]
fn what_is_told_together_is_taken_whole_or_not_at_all() {
    let mut base = KnowledgeBase::new();
    for (verb, content, effect) in [
        ("tell", "(and (a 1) (or (b) (c)))", "sorry"),
        ("tell", "(and (a 1) (<= (p) (not (q))) (<= (q) (r)) (<= (r) (p)))", "sorry"),
        ("tell", "(=> (a ?x) (< ?y 1) (b ?x))", "sorry"),
        ("tell", "(and (a 1) (forall (?x) (=> (a ?x) (and (b ?x) (c ?x)))))", ""),
        ("ask-all", "(?p 1)", "tell ((a 1) (b 1) (c 1))"),
        ("untell", "(<= (and (b ?other) (c ?other)) (a ?other))", ""),
        ("ask-all", "?fact", "tell ((a 1))"),
    ] {
        assert_eq!(send(&mut base, &format!("({verb} :content {content})")).join(" | "), effect);
    }
    let why = comment(&mut base, "(tell :content (<= (p ?x) (a ?x) (not (p ?x))))");
    assert_eq!(why, "this rule would make `p` depend on its own negation");
}

#[test]
fn recursion_ends_and_stored_facts_come_first() {
    let mut base = base(
        "(<= (reach ?x ?z) (reach ?x ?y) (reach ?y ?z)) (<= (reach ?x ?y) (road ?x ?y))
        (road a b) (road b c) (road c a) (reach a z)
        (nat 0) (<= (nat (s ?n)) (nat ?n)) (n 0) (<= (n ?y) (n ?x) (= ?y (+ ?x 1)))
        (big a) (<= (big (two ?x ?x)) (big ?x))
        (= (fib 0) 0) (= (fib 1) 1)
        (<= (= (fib ?n) ?f) (> ?n 1) (= ?f (+ (fib (- ?n 1)) (fib (- ?n 2)))))",
    );
    dialogue(
        &mut base,
        "(ask-all :content (reach a ?z) :aspect ?z) => tell (z b c a)
        (evaluate :content (fib 90)) => reply 2880067194370816120
        (ask-if :content (nat (s (s 0)))) => tell (nat (s (s 0)))
        (ask-all :content (nat ?n)) => error too-large
        (ask-all :content (n ?n)) => error too-large
        (ask-all :content (big ?n)) => error too-large",
    );
}

#[test]
fn a_long_chain_needs_no_stack_and_the_limits_can_be_set() {
    let links: String = (0..20_000).map(|n| format!("next({n},{}).\n", n + 1)).collect();
    let program = format!("{links} far(20000). far(X) :- next(X,Y), far(Y).");
    let proof = answer(&mut prolog(&program), "(ask-if :explain t :content (far 0))");
    assert_eq!(proof.get("because").unwrap().items().count(), 20_002);

    let mut limits = Limits::default();
    limits.max_steps = 1000;
    limits.max_facts = 20_001;
    let mut base = KnowledgeBase::with_limits(limits);
    assert_eq!(base.add_prolog(&program).unwrap_err().line(), 20_001);
    dialogue(&mut base, "(ask-if :content (next 0 1)) => sorry");
    let mut base = KnowledgeBase::with_limits(limits);
    base.add_prolog(&links).unwrap();
    dialogue(
        &mut base,
        r#"(ask-all :content (next ?x ?y)) => error too-large
        (ask-if :language prolog :content "between(1, 1e9, X), X < 0") => error too-large"#,
    );
}

#[test]
fn a_context_sees_itself_what_it_inherits_and_what_has_none() {
    let mut base = base(
        "(colour sky blue) (in-microtheory WeekMt) (<= (known ?x) (colour ?x ?c)) (colour roof grey)
        (in-microtheory MondayMt :include-globals t) (genlMt MondayMt WeekMt) (colour door red)
        (in-microtheory TuesdayMt) (colour door blue) (genlMt WeekMt MondayMt)",
    );
    dialogue(
        &mut base,
        r#"(ask-all :context mondaymt :content (known ?x) :aspect ?x) => tell (sky roof door)
        (ask-all :context TuesdayMt :content (known ?x)) => tell ()
        (ask-all :context "TuesdayMt" :content (colour ?x ?c) :aspect ?x) => tell (sky door)"#,
    );
    dialogue(
        &mut base,
        "(monitor :reply-with m :context New :content (colour door ?c) :aspect ?c) =>
        (tell :context Other :content (colour door pink)) =>
        (tell :content (genlMt New Other)) => tell m pink
        (untell :context New :content (colour door pink)) =>
        (untell :content (colour door pink)) => untell m pink",
    );
}

#[test]
fn prolog_is_read_answered_and_refused_in_prolog() {
    let mut base = prolog(
        "\u{feff}:- table path/2.\r\n:- dynamic(rain/0).\r\n% a comment\r\nrain. /* another */
        member(X, [X|_]).
        member(X, [_|T]) :- member(X, T).
        append([], L, L).
        append([H|T], L, [H|R]) :- append(T, L, R).
        city('New York', 8). city('O''Neil', -1.5). city(paris, 2).
        only(X) :- city(X, _), \\+ (city(Y, N), N > 5, X \\= Y)",
    );
    base.add("(PRIX JET tv-50)".parse().unwrap()).unwrap();
    for (question, answers) in [
        ("rain", "[rain]"),
        (
            "?- member(X, [a, f(b), 3]).",
            "[member(a,[a,f(b),3]),member(f(b),[a,f(b),3]),member(3,[a,f(b),3])]",
        ),
        ("append(X, Y, [1])", "[append([],[1],[1]),append([1],[],[1])]"),
        ("append([a], T, L)", "[append([a],T,[a|T])]"),
        ("city(C, N), N < 0", r"[(city('O\'Neil',-1.5),-1.5<0)]"),
        ("only(X)", "[only('New York')]"),
        ("X is 7 - -1 * (2 + 3) mod 4", "[4 is 7- -1*(2+3) mod 4]"),
        ("prix(X, Y)", "[prix(jet,'tv-50')]"),
        ("member(X, [f('|Jet|', '12')])", "[member(f('|Jet|','12'),[f('|Jet|','12')])]"),
        ("(X = 1 ; X = 2), X =\\= 1.0", r"[((2=1;2=2),2=\=1.0)]"),
    ] {
        let ask = kqml::kqml!(
            "(ask-all :language Standard_Prolog :content {})",
            kqml::ExprBuf::string(question)
        );
        let told = answer(&mut base, ask.unwrap().as_str());
        assert_eq!(told.get("content").unwrap().text(), answers, "{told}");
        assert_eq!(told.get("language").unwrap().as_str(), "Standard_Prolog");
    }
    dialogue(
        &mut base,
        r#"(ask-all :content (city ?c 8) :aspect ?c) => tell (|New York|)
        (ask-all :language prolog :aspect N :content "city(_, N)") => tell "[8,-1.5,2]"
        (tell :language prolog :content "wet(X) :- rain, city(X, 2).") =>
        (ask-one :content "(wet ?x)") => tell "(wet paris)"
        (delete-all :reply-with d :language prolog :content "city(paris, _)") => tell d "[city(paris,2)]"
        (ask-one :language prolog :content "city(C") => error syntax"#,
    );
    for (question, why) in [
        (
            "city(C, 8), !",
            "the cut, `!`, is not supported; install SWI-Prolog and use the engine swipl",
        ),
        (
            "city(C, 8), write(C)",
            "write/1 is not supported; install SWI-Prolog and use the engine swipl",
        ),
        (
            "city(C 8)",
            "in the string, at line 1, column 8: expected a comma or `)`, and found `8)`",
        ),
    ] {
        assert_eq!(
            comment(&mut base, &format!(r#"(ask-one :language prolog :content "{question}")"#)),
            why
        );
    }
    let skipped = base.add_prolog("a.\n\nb :- a, !.\n:- initialization(main).\nc.").unwrap();
    assert!(matches!(skipped[..], [(3, FactError::Unusable(_)), (4, FactError::Unusable(_))]));
}

#[test]
fn a_formula_or_a_string_reaches_only_the_bases_that_know_its_predicate() {
    let bases = [
        ("shop", SHOP_A),
        ("stock", "(= (stock tv) 12)"),
        ("other", "(= (size tv) 50) (<= (big ?x) (> (size ?x) 40))"),
    ];
    let session = &mut market(&bases);
    for (content, reached) in [
        (r#":language prolog :content "prix(jet, X)""#, "(shop)"),
        (r#":content "(and (< ?p 100) (PRIX ?m ?p) (a) (b) (c) (d))""#, "(shop)"),
        (":content (or (big ?x) (PRIX ?x 1))", "(shop other)"),
        (":content (> (stock tv) 0)", "(stock)"),
    ] {
        session.play(format!("(ask-all :sender Ag1 :reply-with q {content})").parse().unwrap());
        let end = session.take_inbox("Ag1").unwrap().pop().unwrap();
        assert_eq!(
            end.performative().get("answered").unwrap().as_str(),
            reached,
            "{content}: {end}"
        );
    }
    let unknown = r#"(ask-all :sender Ag1 :reply-with t :language prolog :content "temps(X)")"#;
    assert!(session.play(unknown.parse().unwrap())[0].delivered_to.is_empty());
    assert_eq!(play(session, "(ask-one :reply-with q :content (big ?x))"), ["tell q (big tv)"]);
    assert_eq!(base(SHOP_A).adverts().len(), 4);
}

#[test]
fn an_answer_says_why_and_a_forgotten_question_mark_is_pointed_out() {
    let mut base = base(
        "(=> (man ?x) (mortal ?x)) (man socrates) (<= (sad ?x) (mortal ?x) (wise ?x) (mortal ?x))",
    );
    base.add_prolog("wise(socrates).").unwrap();
    assert_eq!(
        answer(&mut base, "(ask-one :explain t :content (sad ?x))")
            .get("because")
            .unwrap()
            .as_str(),
        r#"((man socrates) (=> (man ?x) (mortal ?x)) "wise(socrates)" (<= (sad ?x) (mortal ?x) (wise ?x) (mortal ?x)))"#
    );
    let tree = "(sad socrates), by (<= (sad ?x) (mortal ?x) (wise ?x) (mortal ?x))
├─ (mortal socrates), by (=> (man ?x) (mortal ?x))
│  └─ (man socrates)
├─ (wise socrates)
└─ (mortal socrates), as above
";
    assert_eq!(base.why("(sad socrates)").unwrap().unwrap(), tree);
    assert_eq!(base.why("sad(plato)").unwrap(), None);
    for verb in ["ask-one", "ask-if", "ask-all", "stream-all"] {
        assert!(
            comment(&mut base, &format!("({verb} :content (mortal X))"))
                .ends_with("try (mortal ?X)")
        );
    }
    assert_eq!(comment(&mut base, "(ask-one :content (god X))"), "no fact matches");
}

#[test]
fn a_monitor_follows_recursion_and_negation_through_any_changes() {
    let mut base = prolog(
        ":- dynamic edge/2, flag/1.
        path(X, Y) :- edge(X, Y). path(X, Z) :- path(X, Y), edge(Y, Z), \\+ shut(Y).
        shut(X) :- flag(X), \\+ edge(X, X).
        result(X, Y) :- path(X, Y), \\+ path(Y, X).
        result(X, X) :- flag(X), \\+ result2(X). result2(X) :- path(_, X).",
    );
    let (mut mirror, mut random, mut changes) = (BTreeSet::new(), fastrand::Rng::with_seed(11), 0);
    send(&mut base, "(monitor :reply-with m :content (result ?a ?b))");
    for _ in 0..1500 {
        let (from, to, kind) = (random.u8(..6), random.u8(..6), random.u8(..10));
        let fact = if random.u8(..5) == 0 {
            format!("(flag {from})")
        } else {
            format!("(edge {from} {to})")
        };
        let change = match kind {
            0..3 => format!("(tell :content {fact})"),
            3 => format!("(delete-all :content (edge {from} ?to))"),
            4 => format!("(undelete :content (edge {from} ?to))"),
            _ => format!("(untell :content {fact})"),
        };
        for news in send(&mut base, &change) {
            match news.split_once(" m ") {
                Some(("tell", result)) => assert!(mirror.insert(format!("tell {result}"))),
                Some(("untell", result)) => assert!(mirror.remove(&format!("tell {result}"))),
                _ => continue,
            }
            changes += 1;
        }
        let mut answers = send(&mut base, "(stream-all :content (result ?a ?b))");
        answers.pop();
        assert_eq!(mirror, BTreeSet::from_iter(answers), "{change}");
    }
    assert!(changes > 1000, "{changes}");
}

#[test]
fn a_change_costs_a_monitor_only_what_it_touches() {
    let mut limits = Limits::default();
    limits.max_steps = 8000;
    let mut base = KnowledgeBase::with_limits(limits);
    base.add("(=> (reading ?s ?v) (< ?v 3) (low ?s))".parse().unwrap()).unwrap();
    for n in 0..1000 {
        base.add(kqml::expr!("(reading {} 9)", n).unwrap()).unwrap();
    }
    // With this many monitors, each has 400 steps for a change, which is too few to search afresh.
    for n in 0..200 {
        assert_eq!(
            send(&mut base, &format!("(monitor :reply-with m{n} :content (low ?s))")),
            [""; 0]
        );
    }
    for verb in ["tell", "untell"] {
        let news = send(&mut base, &format!("({verb} :content (reading new 1))"));
        assert_eq!(news, Vec::from_iter((0..200).map(|n| format!("{verb} m{n} (low new)"))));
    }
}

#[test]
fn an_equation_can_use_other_equations() {
    let mut base = base(
        "(= fee 120) (= total (* fee 2)) (item tv) (<= (= (cost ?c) (* fee 2)) (item ?c))
        (= (colour tv) red) (= (owner tv) (person ann)) (= alias total) (= (bill) (cost tv))
        (<= (= limit (+ total 1)) (item tv)) (= a b) (= b a)
        (= (fac 0) 1) (<= (= (fac ?n) (* ?n (fac (- ?n 1)))) (> ?n 0))",
    );
    dialogue(
        &mut base,
        "(ask-if :content (> total 100)) => tell (> total 100)
        (ask-if :content (not (> (cost tv) 100))) => untell (not (> (cost tv) 100))
        (ask-if :content (/= total 240)) => untell (/= total 240)
        (ask-if :content (!= total 1)) => tell (!= total 1)
        (ask-all :content (= (cost ?c) ?v) :aspect (?c ?v)) => tell ((tv 240))
        (evaluate :content (+ alias (bill) limit)) => reply 721
        (evaluate :content (colour tv)) => reply red
        (evaluate :content (owner tv)) => reply (person ann)
        (evaluate :content (fac 5)) => reply 120
        (evaluate :content a) => sorry
        (monitor :reply-with m :content (= (owner tv) ?v) :aspect ?v) => tell m (person ann)
        (tell :content (= (person ann) 7)) => untell m (person ann) | tell m 7
        (tell :content (= fee 130)) =>
        (ask-all :content (= total ?v) :aspect ?v) => tell (240 260)
        (delete :content (= total (* fee 2))) =>
        (evaluate :content total) => sorry",
    );
    let told = answer(&mut base, "(evaluate :explain t :content (cost tv))");
    assert!(told.get("because").unwrap().as_str().contains("(= fee 120)"));
}

#[test]
fn a_not_is_never_decided_before_a_value_that_it_needs() {
    dialogue(
        &mut base(
            "(item tv) (<= (= (cost ?c) 5) (item ?c) (not (= ?c red))) (= total (* (cost tv) 2))
            (= (sum) total) (<= (dear) (> total 1)) (<= (high) (> (sum) 1))",
        ),
        "(ask-if :content (not (> total 1))) => untell (not (> total 1))
        (ask-if :content (not (high))) => untell (not (high))
        (ask-if :content (not (dear))) => sorry",
    );
}

#[test]
fn arithmetic_and_library_predicates_that_are_lacking_are_refused_by_name() {
    let mut base = prolog(":- discontiguous p/1. p(3). q(X) :- p(X), memberchk(X, [3]).");
    for (question, why) in [
        ("X is 2**0.5", "a power needs a whole exponent"),
        ("X is 1+(2>>3)", "`>>` is not supported"),
        ("X is round(2.5)", "`round` is not supported"),
        ("X is 2*pi", "`pi` is not supported"),
        (r"p(P), \\+ P > sqrt(4)", "`sqrt` is not supported"),
        ("E = 1+sqrt(4), X is E", "`sqrt` is not supported"),
        ("msort([a], N)", "msort/2 is not built in; define it, or install SWI-Prolog"),
        (r"\\+ numlist(1, 3, _)", "numlist/3 is not built in"),
        ("q(X)", "memberchk/2 is not built in"),
    ] {
        let ask = format!(r#"(ask-all :language prolog :content "{question}")"#);
        assert!(comment(&mut base, &ask).starts_with(why), "{question}");
    }
    dialogue(
        &mut base,
        r#"(ask-if :content (not (> (expt 2 3) 1))) => sorry
        (ask-if :content (not (> (size (floor 2.5)) 1))) => sorry
        (tell :content (and (= (expt 2 3) 8) (= (winner (round 1)) ann) (= root (sqrt 4)))) =>
        (evaluate :content (+ 1 (expt 2 3))) => reply 9
        (evaluate :content (winner (round 1))) => reply ann
        (ask-if :content (not (> root 1))) => sorry
        (ask-all :content (member ?x ?y)) => tell ()
        (tell :language prolog :content "memberchk(X, [X|_])") =>
        (ask-all :language prolog :content "q(X)") => tell "[q(3)]""#,
    );
}

#[test]
fn a_refusal_says_what_to_write_instead() {
    let mut base = base("(p 1) (<= (q ?x) (p ?x))");
    for (message, advice) in [
        (r#"(ask-all :content "can(ann,C)")"#, ":language prolog"),
        (r#"(tell :content "can(ann,swim)")"#, ":language prolog"),
        ("(ask-all :content (p ?x) :aspect (?x ?z))", "has ?z"),
        ("(delete :content (q 1))", "no stored fact matches"),
        ("(tell :content (implies (p ?x) (r ?x)))", "`=>`"),
        ("(tell :content (forall (?x) (if (p ?x) (r ?x))))", "`=>`"),
    ] {
        assert!(comment(&mut base, message).contains(advice), "{message}");
    }
    dialogue(
        &mut base,
        "(ask-one :content (p ?x) :aspect ?z) => error invalid
        (delete-all :content (p ?x) :aspect ?z) => error invalid",
    );
}

#[test]
fn a_query_operator_inside_a_term_reads_back() {
    let mut base = prolog("f(?-a).");
    let mut ask = |question: &str| {
        let question = kqml::ExprBuf::string(question);
        let ask = kqml::kqml!("(ask-if :language prolog :content {})", question).unwrap();
        answer(&mut base, ask.as_str()).verb().to_owned()
    };
    assert_eq!(ask("f(?-X)"), "tell");
    let printed = prolog("f(?-X).").listing().concat();
    assert_eq!(ask(&printed), "tell", "{printed}");
    assert_eq!(prolog(&printed).listing().concat(), printed);
}
