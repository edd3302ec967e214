//! A base is right or cannot tell, and large inputs stay within its limits.

use kqml::ExprBuf;
use kqml::knowledge::{FactError, KnowledgeBase};

use crate::reasoning::{answer, comment, prolog};
use crate::{base, dialogue, send};

/// A base that has skipped each of `unusable`.
fn with_gaps(facts: &str, unusable: &[&str]) -> KnowledgeBase {
    let mut base = base(facts);
    for sentence in unusable {
        assert!(base.add(sentence.parse().unwrap()).is_err(), "{sentence}");
    }
    base
}

/// Each line is a goal, ` => `, and the values of `X` or the verb and a part of the comment.
#[track_caller]
fn goals(base: &mut KnowledgeBase, lines: &str) {
    for line in lines.lines() {
        let (goal, expected) = line.trim().split_once(" => ").unwrap();
        let aspect = if goal.contains('X') { "X" } else { "yes" };
        let goal = ExprBuf::string(goal);
        let told =
            answer(base, &format!("(ask-all :language prolog :aspect {aspect} :content {goal})"));
        match (told.get("content"), expected.split_once(": ")) {
            (Some(content), _) => assert_eq!(content.text(), expected, "{goal}"),
            (None, Some((verb, why))) => {
                assert!(told.verb() == verb && told.as_str().contains(why), "{goal}: {told}");
            }
            (None, None) => panic!("{goal}: {told}"),
        }
    }
}

#[test]
fn a_prolog_question_that_reaches_a_skipped_clause_cannot_be_told() {
    let mut base = KnowledgeBase::new();
    let program = "max(X, Y, X) :- X >= Y, !. max(_, Y, Y). top(X) :- max(5, 3, X). age(ann, 7).
        greeting --> [hello], {true}. member(_, _) :- !. ready. ready :- wipe. wipe :- retract(age(_, _)).";
    assert_eq!(base.add_prolog(program).unwrap().len(), 4);
    goals(
        &mut base,
        r"max(5, 3, X) => sorry: a clause of max/3 was not taken
        top(X) => sorry: install SWI-Prolog
        \+ top(5) => sorry: the cut
        greeting(X, []) => sorry: greeting/2
        member(X, [a]) => sorry: member/2
        ready, age(ann, X) => sorry: wipe/0
        age(ann, X) => [7]",
    );
    dialogue(
        &mut base,
        "(ask-one :content (max 5 3 ?x)) => sorry\n(ask-if :content (?p 5 3 3)) => sorry",
    );
    for directive in [":- [other].", ":- op(700, xfx, likes). a likes b.", ":- table p(_, min)."] {
        let mut base = prolog("p(1).");
        assert!(!base.add_prolog(directive).unwrap().is_empty());
        goals(&mut base, "p(X) => sorry: could change any answer");
    }
}

#[test]
fn a_base_knows_what_its_rules_need() {
    for (program, needs) in [
        ("p(X) :- member(X, [1]), q(X).", false),
        ("p(X) :- msort([b], X). msort(X, X).", false),
        ("p :- !.", true),
        (r"p(X) :- \+ msort([b], X).", true),
        ("p(X) :- X is sqrt(4).", true),
    ] {
        let mut base = KnowledgeBase::new();
        base.add_prolog(program).unwrap();
        assert_eq!(base.needs_whole_prolog(), needs, "{program}");
    }
    let base = base("(a 1) (<= (p ?x) (a ?x) (not (b ?x)) (distinct ?x 2) (item ?x) (> (f ?x) 1))");
    assert_eq!(base.undefined(), ["b/1", "item/1"]);
}

#[test]
fn what_prolog_takes_for_an_error_is_one() {
    let mut base = prolog(
        ":- table idle/0. :- dynamic gone/1, [lost/0]. parent(ann, bo). never :- fail. isOld(ann).",
    );
    dialogue(&mut base, "(tell :content (was 1)) =>\n(untell :content (was 1)) =>");
    goals(
        &mut base,
        r"\+ prent(ann, bo) => error: did you mean parent/2?
        parent(X) => error: did you mean parent/2?
        isold(X) => error: did you mean isOld/1?
        nobody(X), fail => error: unknown predicate nobody/1
        gone(X) ; lost ; was(X) ; never => []
        idle => error: unknown predicate idle/0
        a < 1 => error: `a` is not one
        \+ 1 < f(2) => error: `f` is not one
        X = [], X > 1 => error: needs numbers
        X = f(X) => sorry: contain itself
        X = never, X => sorry: cannot be called",
    );
    let why = comment(&mut base, "(ask-if :content (prent ann bo))");
    assert_eq!(why, "nothing is known of prent/2; did you mean parent/2?");
}

#[test]
fn terms_are_as_prolog_has_them() {
    let mut base = prolog(
        "and(1, 1, 1). and(0, _, 0). unit('mW', 1). unit('MW', 2). listof(a). says(not(p)).
        both(U, X) :- unit(U, X). both(_, X) :- unit('mW', X), X > 1.",
    );
    goals(
        &mut base,
        r"(1, 2, 3) = (_, X) => [(2,3)]
        (a ; b ; c) = (_ ; X) => [(b;c)]
        ','(a, b) = (X, _) => [a]
        and(a, b) = (_, _) ; or(a, b) = (_ ; _) ; listof(a) = [a] ; says(\+ p) => []
        and(X, 1, 0), not(and(1, 1, 0)) => [0]
        says(X) ; X = and(a, b) => [not(p),and(a,b)]
        unit('MW', X) => [2]
        unit(X, _) => [mW,'MW']
        X = f(a :- b, 0'a, 0x10, '\x41\') => [f((a:-b),97,16,'A')]
        X = (\+ (a, b)) => [\+ (a,b)]
        \+(a = a, b = c) => error: unknown predicate
        \+(a = b), \+ (a = a, b = c) => [yes]
        1 + 2 is 3 => []
        X is 2 ** -2 + 2 ^ 3 ^ 2 + -7 rem 2 => [511.25]
        X is 9 ^ 9 ^ 9 => error: overflow",
    );
    dialogue(&mut base, "(ask-all :content (both mw ?x) :aspect ?x) => tell (1 2)");
}

#[test]
fn the_usual_list_predicates_are_there_unless_a_program_has_its_own() {
    goals(
        &mut prolog("last(mine, 1)."),
        r"member(X, [a, b, a]) => [a,b]
        append(X, [_], [a, b]) => [[a]]
        append([a], [b], X) => [[a,b]]
        length([a, b], X) => [2]
        length(X, 2), X = [a|_T], _T = [b] => [[a,b]]
        between(1, 3, X), \+ between(2, 2, X) => [1,3]
        nth0(1, [a, b], X) ; nth1(X, [a, b], b) => [b,2]
        reverse(X, [a, b]) => [[b,a]]
        select(b, [a, b], X) ; select(b, X, [a]) => [[a],[b,a],[a,b]]
        sum_list([1, 2.5], X) => [3.5]
        last([a], X) ; last(mine, X) => [1]
        length([a], -1) => sorry: 0 or more
        member(a, X) => sorry: a list of known length
        length(X, 1e9) => error: too-large",
    );
}

#[test]
fn what_is_proved_without_a_not_over_a_skipped_sentence_is_still_told() {
    let mut base = with_gaps(
        "(city lyon) (city nice) (big nice) (<= (busy ?x) (big ?x)) (<= (calm ?x) (city ?x) (not (busy ?x)))",
        &[
            "(=> (city ?x) (or (big ?x) (small ?x)))",
            "(defobject limit := 5)",
            "(=> (row @all) (wide @all))",
        ],
    );
    dialogue(
        &mut base,
        "(ask-if :content (busy nice)) => tell (busy nice)
        (ask-if :content (busy lyon)) => sorry
        (ask-if :content (not (busy nice))) => untell (not (busy nice))
        (ask-if :content (not (small lyon))) => sorry
        (ask-if :content (not (not (small lyon)))) => sorry
        (ask-all :content (calm ?x)) => sorry
        (ask-if :content (not (city rome))) => tell (not (city rome))
        (ask-if :content (/= limit 5)) => sorry
        (ask-if :content (wide a b c)) => sorry
        (monitor :reply-with m :content (and (town ?x) (not (big ?x))) :aspect ?x) =>
        (tell :content (town rome)) => sorry m",
    );
    for verb in ["ask-all", "stream-all"] {
        let why = comment(&mut base, &format!("({verb} :content (busy ?x))"));
        assert!(why.starts_with("there may be more answers") && why.contains("`big`"), "{why}");
    }
    dialogue(
        &mut with_gaps("(p a)", &["(=> (sub ?r ?s) (?r ?x) (?s ?x))"]),
        "(ask-if :content (p a)) => tell (p a)\n(ask-if :content (q a)) => sorry",
    );
}

#[test]
fn a_name_that_a_dialect_builds_in_is_worked_out_or_cannot_be_told() {
    dialogue(
        &mut base("(n -1) (n 0) (n 2.5) (n a) (= limit 2) (<= (pair ?x ?y) (distinct ?x ?y) (n ?x) (n ?y))"),
        "(ask-all :content (and (pair 0 ?y) (number ?y)) :aspect ?y) => tell (-1 2.5)
        (ask-all :content (and (n ?x) (integer ?x) (not (zero ?x))) :aspect ?x) => tell (-1)
        (ask-all :content (and (n ?x) (or (positive ?x) (negative ?x))) :aspect ?x) => tell (2.5 -1)
        (ask-all :content (and (greaterThan ?x limit) (n ?x)) :aspect ?x) => tell (2.5)
        (ask-all :content (and (n ?x) (lessThanOrEqualTo ?x 0) true (not (false))) :aspect ?x) => tell (-1 0)
        (ask-one :content (equal ?x (+ limit 1)) :aspect ?x) => tell 3
        (ask-if :content (different (cell 1) (cell 2) (cell 1.0))) => untell (different (cell 1) (cell 2) (cell 1.0))
        (ask-if :content (not (item a (listof a)))) => sorry
        (ask-if :content (not (holds n 0))) => sorry
        (ask-if :content (not (> (length (listof a)) 0))) => sorry
        (ask-if :content (n @rest)) => sorry
        (tell :content (and (item tv) (positive test))) =>
        (ask-if :content (item radio)) => untell (item radio)
        (ask-all :content (positive ?x)) => tell ((positive test))",
    );
}

#[test]
fn what_a_stored_fact_may_imply_is_not_denied_while_it_is_there() {
    for (fact, goal) in [
        ("(implies (p 1) (q 1))", "(q 1)"),
        ("(implies smoke fire)", "(fire)"),
        ("(implies (p 1) (= (size tv) 3))", "(> (size tv) 2)"),
        ("(iff (q 1) (p 1))", "(q 1)"),
        ("(equiv (p 1) (q 1))", "(q 1)"),
        ("(xor (p 2) (q 1))", "(q 1)"),
        ("(if (p 2) (r 1) (q 1))", "(q 1)"),
        ("(cond ((p 1) (q 1)))", "(q 1)"),
        ("(ist-Information shop (q 1))", "(q 1)"),
        ("(holds q 1)", "(q 1)"),
    ] {
        let mut base = base(&format!("(p 1) smoke {fact}"));
        let why = comment(&mut base, &format!("(ask-if :content {goal})"));
        assert!(why.starts_with("cannot tell") && why.contains("`=>`"), "{fact}: {why}");
        dialogue(
            &mut base,
            &format!(
                "(ask-if :content (not {goal})) => sorry
                (ask-if :content {fact}) => tell {fact}
                (ask-if :content (other 1)) => untell (other 1)
                (untell :content {fact}) =>
                (ask-if :content {goal}) => untell {goal}"
            ),
        );
    }
    dialogue(
        &mut base(
            "(man ann) (greek ann) (=> (man ?x) (implies (greek ?x) (wise ?x))) (ist-Information m (r 1))
            (<= (holds ?f later) (holds ?f now)) (holds (on a b) now)",
        ),
        "(ask-if :content (not (wise ann))) => sorry
        (ask-if :content (ist-Information m (man ann))) => sorry
        (ask-if :content (holds (on b a) later)) => untell (holds (on b a) later)
        (ask-if :content (thereExists ?x (man ?x))) => sorry
        (ask-if :content (unknownSentence (man bob))) => sorry
        (ask-all :content (and (man ?x) (not (equals ?x ann)))) => tell ()",
    );
    dialogue(
        &mut base("(p 1)"),
        r#"(tell :language prolog :content "implies(p(1), q(1))") =>
        (monitor :reply-with m :content (and (p ?x) (not (q ?x))) :aspect ?x) => tell m 1
        (tell :content (implies (p 1) (q 2))) => sorry m"#,
    );
}

#[test]
fn restrictions_bare_words_equations_and_spellings_are_kept() {
    let mut base = base(
        "(bird tweety) (winged tweety) (winged jumbo) (smoke hall) (price bulle 99.50) (= (berths marina) 64)
        (forall ((?x bird)) (and (=> (winged ?x) (lays ?x)) (sings ?x)))
        (<= alarm (smoke ?room)) (<= (send brigade) alarm)",
    );
    assert!(base.listing().contains(&"(forall ((?x bird)) (sings ?x))".into()));
    dialogue(
        &mut base,
        "(ask-all :content (or (lays ?x) (sings ?x)) :aspect ?x) => tell (tweety)
        (ask-if :content (exists ((?x bird)) (= ?x jumbo))) => untell (exists ((?x bird)) (= ?x jumbo))
        (ask-if :content (send brigade)) => tell (send brigade)
        (ask-if :content alarm) => tell alarm
        (tell :content (forall (x) (=> (bird x) (flies x)))) => sorry
        (ask-one :content (berths ?where)) => tell (= (berths marina) 64)
        (ask-one :content (price ?m 995e-1)) => tell (price bulle 99.50)
        (untell :content (price bulle 99.5)) =>
        (ask-one :content (price ?m ?p)) => sorry",
    );
}

#[test]
fn rules_that_multiply_out_too_far_are_refused_whole() {
    let rule = |n| format!("(<= (h {n} ?x) {})", "(or (q ?x) (u ?x))".repeat(8));
    let mut base = base(&rule(0));
    let all = format!("(and {})", String::from_iter((1..380).map(rule)));
    assert!(
        matches!(base.add(all.parse().unwrap()), Err(FactError::Unusable(why)) if why.contains("in parts"))
    );
    assert_eq!(base.len(), 1);
}

#[test]
fn one_fact_in_many_contexts_and_many_rules_come_and_go() {
    let mut base = KnowledgeBase::new();
    for n in 0..20_000 {
        base.add(kqml::expr!("(in-microtheory (m {}))", n).unwrap()).unwrap();
        base.add("(and (sky blue) (<= (p ?x) (sky ?x)))".parse().unwrap()).unwrap();
    }
    let untell =
        format!("(untell :content (and (<= (p ?x) (sky ?x)) {}))", "(sky blue)".repeat(5000));
    assert_eq!(base.len(), 40_000);
    assert_eq!((send(&mut base, &untell).len(), base.len()), (0, 0));
}

fn count(base: &mut KnowledgeBase, goal: &str) -> usize {
    let told = answer(base, &format!("(ask-all :content {goal})"));
    told.get("content").unwrap_or_else(|| panic!("{told}")).items().count()
}

#[test]
fn recursion_on_the_right_is_within_the_default_limits() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut program =
        String::from_iter((0..6000).map(|n| format!("edge({}, {}).\n", n / 3, random.u32(..2000))));
    program += "left(X, Y) :- edge(X, Y). left(X, Y) :- left(X, Z), edge(Z, Y).
        right(X, Y) :- edge(X, Y). right(X, Y) :- edge(X, Z), right(Z, Y).";
    let base = &mut prolog(&program);
    assert!(count(base, "(left 0 ?y)") > 1500);
    assert_eq!(count(base, "(right 0 ?y)"), count(base, "(left 0 ?y)"));
    assert_eq!(count(base, "(right ?x 7)"), 2000);
}

#[test]
fn a_chain_of_ten_thousand_subclasses_is_within_the_default_limits() {
    let mut text = String::from_iter((1..10_000).map(|n| format!("(subclass c{n} c{})\n", n - 1)));
    text.extend((0..3000).map(|n| format!("(=> (mark{} ?x) (subclass d{n} e{n}))\n", n % 500)));
    text += "(=> (and (subclass ?y ?z) (subclass ?x ?y)) (subclass ?x ?z))";
    let base = &mut base(&text);
    assert_eq!(count(base, "(subclass c9999 c0)"), 1);
    assert_eq!(count(base, "(subclass c9998 c9999)"), 0);
    assert_eq!(count(base, "(subclass c9999 ?up)"), 9999);
    assert_eq!(count(base, "(subclass ?down c0)"), 9999);
}
