use super::Ontology;
use crate::message::Message;
use crate::syntax::{ExprBuf, Performative};

const PRINTERS: &str = "(predicate price printer number)
    (predicate order :model printer :count integer :note (optional string))
    (predicate batch (list-of order) :speed (optional (one-of slow fast)))
    (predicate paint laser colour) (predicate open) (predicate tag word any)
    (predicate tree integer (list-of tree)) (predicate scan scanner)
    (instance jet printer) (instance l300 laser) (instance l300 scanner) (instance mfp copier)
    (class laser printer) (class printer) (class colour) (class scanner)
    (class copier laser) (class copier scanner)";

fn declaration(entries: &str) -> Performative {
    format!("(define-ontology :name printers :content ({entries}))").parse().unwrap()
}

fn ontology(entries: &str) -> Ontology {
    Ontology::read(&declaration(entries)).unwrap()
}

/// A flaw as `PLACE | PROBLEM | CURE`.
fn worded(flaw: &super::Flaw, text: &str) -> String {
    let cure = flaw.cure().unwrap_or_default();
    format!("{} | {} | {cure}", &text[flaw.span.clone()], flaw.problem())
}

fn fault(ontology: &Ontology, message: &str) -> Option<String> {
    let message: Message = message.parse().unwrap();
    let flaw = ontology.check(&message).err()?;
    assert_eq!(flaw.code(), "off-ontology");
    Some(worded(&flaw, message.performative().as_str()))
}

fn mistakes(declaration: &Performative) -> Vec<String> {
    let flaws = Ontology::read(declaration).unwrap_err();
    assert!(flaws.iter().all(|flaw| flaw.code() == "bad-declaration" && flaw.is_error()));
    flaws.iter().map(|flaw| worded(flaw, declaration.as_str())).collect()
}

#[test]
fn content_that_fits_or_has_no_goal_passes() {
    let printers = ontology(PRINTERS);
    for content in [
        "(price jet 120)",
        "(PRICE L300 -9.5e3)",
        "(price mfp ?p)",
        "(scan mfp)",
        "(scan l300)",
        "(paint l300 mauve)",
        "(order :count 123456789012345678901234567890 :model ?m)",
        "(order :model jet :count 1 :note \"soon\")",
        "(order :model jet :count 1 :note nil)",
        "(batch ((order :model jet :count 1) ?other) :speed FAST)",
        "(batch nil)",
        "(tree 1 ((tree 2 ()) (tree 3 ())))",
        "(tag x (anything \"at\" all))",
        "((price jet 1) (open))",
        "(and open (price ?m ?p) (< ?p 5) (<= ?p (* 2 ?q)) (not (= (stock ?m) 0)) (distinct ?a ?b))",
        "(forall (?m) (=> (price ?m 0) (scan ?m)))",
        "(<= (scan ?m) (price ?m ?p) (<= ?p 5))",
        "(?predicate jet 1)",
        "()",
        "ok",
        "42",
        "(1 2 3)",
        "(:size 3)",
        "\"see you (soon)\"",
        "\"(price jet 1)\"",
        "\"scan(M) :- price(M, P), P =< 5, \\\\+ open, Q is P + 1\" :language prolog",
        "\"tree(1, [tree(2, [])|Rest])\" :language prolog",
    ] {
        assert_eq!(fault(&printers, &format!("(tell :content {content})")), None, "{content}");
    }
}

#[test]
fn a_fault_has_its_place_what_was_wanted_and_a_cure() {
    let printers = ontology(PRINTERS);
    let order = "it is declared as (order :model printer :count integer :note (optional string))";
    let price = "it is declared as (price printer number)";
    let prise = "prise | the ontology `printers` has no predicate `prise` | did you mean `price`?";
    for (content, expected) in [
        ("(prise jet 1)", prise),
        ("((price jet 1) (prise jet 1))", prise),
        ("'(prise jet 1)", prise),
        ("(exists (?m) (or (open) (not (prise ?m 1))))", prise),
        ("(<= (open) (prise jet 1))", prise),
        (
            "(price l30 1)",
            "l30 | argument 1 of `price` must be an instance of `printer`, but is `l30` | did you mean `l300`?",
        ),
        (
            "(paint jet red)",
            "jet | argument 1 of `paint` must be an instance of `laser`, but is `jet` | `jet` is only in `printer`",
        ),
        (
            "(paint mfp 7)",
            "7 | argument 2 of `paint` must be a word for some `colour`, but is `7` | ",
        ),
        ("(price jet *)", "* | argument 2 of `price` must be a number, but is `*` | "),
        ("(price jet nan)", "nan | argument 2 of `price` must be a number, but is `nan` | "),
        ("(price jet)", &format!("(price jet) | `price` lacks argument 2, a number | {price}")),
        ("(price jet 1 2)", &format!("2 | `price` has an argument too many, `2` | {price}")),
        (
            "(order :model jet)",
            &format!("(order :model jet) | `order` lacks `:count`, an integer | {order}"),
        ),
        ("(order :modle jet)", ":modle | `order` has no keyword `:modle` | did you mean `:model`?"),
        ("(order :count 1 :COUNT 2)", &format!(":COUNT | `order` has `:COUNT` twice | {order}")),
        ("(order :count)", &format!(":count | `order` has `:count` without a value | {order}")),
        ("(order :count 1.5)", "1.5 | `:count` of `order` must be an integer, but is `1.5` | "),
        (
            "(order :note soon)",
            "soon | `:note` of `order` must be a string, but is `soon` | put it in double quotes",
        ),
        (
            "(batch () :speed fsat)",
            "fsat | `:speed` of `batch` must be one of `slow`, `fast`, but is `fsat` | did you mean `fast`?",
        ),
        (
            "(tree 1 (2))",
            "2 | each item in argument 2 of `tree` must be a list like (tree integer (list-of tree)), but is `2` | ",
        ),
        (
            "\"price(jet, P, x)\" :language prolog",
            &format!("\"price(jet, P, x)\" | `price` has an argument too many, `x` | {price}"),
        ),
        (
            "\"[prise(jet, 1)]\" :language prolog",
            &prise.replacen("prise", "\"[prise(jet, 1)]\"", 1),
        ),
        ("\"(prise jet 1)\"", &prise.replacen("prise", "\"(prise jet 1)\"", 1)),
    ] {
        let found = fault(&printers, &format!("(tell :content {content})"));
        assert_eq!(found.as_deref(), Some(expected), "{content}");
    }
    let unread = fault(&printers, "(tell :language prolog :content \"price(jet\")").unwrap();
    assert!(unread.contains("cannot be read"), "{unread}");
}

#[test]
fn wrappers_are_opened_and_endings_are_exempt() {
    let printers = ontology(PRINTERS);
    for (message, is_fault) in [
        ("(broker-one :content (ask-one :content (price jet ?p)))", false),
        ("(broker-one :content (ask-one :content (price ink ?p)))", true),
        ("(forward :content (broadcast :content (my-verb :content (price ink 1))))", true),
        ("(forward :content (sorry :content (price ink 1)))", false),
        ("(forward :content (tell :ontology fruit :content (price fig 1)))", false),
        ("(forward :language prolog :content (tell :content \"price(ink, 1)\"))", true),
        ("(deny :content (tell :content (price jet 1)))", false),
        ("(advertise :content (ask-one &key :content (price . *)))", false),
        ("(advertise :content (ask-one &key :content (prise . *)))", true),
        ("(subscribe :content (tell . *))", false),
        ("(monitor :content (order :model ink :count 1))", true),
        ("(sorry :content (no such thing))", false),
        ("(error :content (no such thing))", false),
        ("(eos :content (no such thing))", false),
        ("(REFUSE :content (no such thing))", false),
        ("(failure :content (no such thing))", false),
        ("(not-understood :content (no such thing))", false),
        ("(agree :content (no such thing))", true),
    ] {
        assert_eq!(fault(&printers, message).is_some(), is_fault, "{message}");
    }
}

#[test]
fn a_pattern_is_refused_only_if_nothing_could_fit() {
    let printers = ontology(PRINTERS);
    for (pattern, is_possible) in [
        ("*", true),
        ("(* jet 1)", true),
        ("(price ?m *)", true),
        ("(price . *)", true),
        ("(and . *)", true),
        ("(order &key :model ?m)", true),
        ("(order :model jet . *)", true),
        ("(batch &key :speed slow)", true),
        ("(batch ((order . *) . *))", true),
        ("(price *)", false),
        ("(price ink . *)", false),
        ("(price &key :model *)", false),
        ("(order :model ?m)", false),
        ("(order &key :count many)", false),
    ] {
        let expr: ExprBuf = pattern.parse().unwrap();
        let checked = printers.check_pattern("tell", expr.as_expr(), expr.as_expr());
        assert_eq!(checked.is_ok(), is_possible, "{pattern}");
        assert!(checked.err().is_none_or(|flaw| flaw.code() == "bad-declaration"));
    }
}

#[test]
fn each_mistake_of_a_declaration_is_placed_and_named() {
    for (entries, start) in [
        ("(clas a)", "clas | `clas` begins no entry of an ontology | did you mean `class`?"),
        ("(class a b c)", "(class a b c) | a class has a name, and at most one parent"),
        ("(class a) (instance x y a)", "(instance x y a) | an instance has one name and one class"),
        ("(class ?a)", "?a | `?a` cannot be a name"),
        ("(class number)", "number | `number` already has a meaning"),
        ("(predicate and any)", "and | `and` already has a meaning"),
        ("(class laser ink)", "ink | there is no class `ink` | add `(class ink)`"),
        (
            "(class laser) (instance x lazer)",
            "lazer | there is no class `lazer` | did you mean `laser`?",
        ),
        ("(class a b) (class b a)", "a | a class is below itself: `a` is below `b` is below `a`"),
        ("(predicate p) (predicate P any)", "P | the predicate `P` is declared twice"),
        ("(class p) (predicate p any any)", "p | `p` is both a class and a predicate"),
        ("(predicate p numbr)", "numbr | there is no type `numbr` | did you mean `number`?"),
        ("(predicate p (optional any))", "(optional any) | `(optional any)` is no type here"),
        ("(predicate p (one-of))", "(one-of) | `(one-of)` is no type here | list its words"),
        ("(predicate p :a any :A any)", ":A | `:A` is listed twice"),
        ("(predicate p :a :b any)", ":a | `:a` has no type"),
        ("(predicate p :a any word)", "word | this type has no keyword"),
        (
            "(predicate p q) (predicate q :x p)",
            "p | a fact of this type could never end: `p` needs `q` needs `p`",
        ),
    ] {
        let found = mistakes(&declaration(entries));
        assert!(found.len() == 1 && found[0].starts_with(start), "{entries}: {found:?}");
    }
    assert_eq!(mistakes(&"(define-ontology)".parse().unwrap()).len(), 2);
    assert_eq!(mistakes(&declaration("(class a x) (class) (predicate p y)")).len(), 3);
    assert_eq!(mistakes(&declaration(&"(oops)".repeat(1000))).len(), 20);
}

fn numbered(count: usize, entry: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(entry)).join(" ")
}

#[test]
fn a_deep_hierarchy_with_many_instances_is_read() {
    let classes = numbered(9_999, |n| format!("(class c{} c{n})", n + 1));
    let instances = numbered(40_000, |n| format!("(instance thing-{n} c9999)"));
    let large = ontology(&format!(
        "(class c0) {classes} {instances} (instance top c0) (predicate p c0 c5000)"
    ));
    assert_eq!(fault(&large, "(tell :content (p thing-0 thing-39999))"), None);
    assert!(fault(&large, "(tell :content (p top top))").unwrap().contains("only in `c0`"));
    assert!(
        fault(&large, "(tell :content (p thing-31415x top))").unwrap().ends_with("`thing-31415`?")
    );
}

#[test]
fn what_is_past_a_limit_is_refused() {
    for (entries, limit) in [
        ("(class a)".repeat(200_001), "at most 200000 entries"),
        (numbered(10_001, |n| format!("(class c{n})")), "at most 10000 classes"),
        (numbered(33, |n| format!("(class c{n}) (instance x c{n})")), "at most 32 classes"),
        (
            format!("(predicate p {})", numbered(129, |n| format!(":k{n} any"))),
            "at most 128 keywords",
        ),
        (
            format!("(predicate p {}any{})", "(list-of ".repeat(33), ")".repeat(33)),
            "at most 32 levels",
        ),
    ] {
        let found = mistakes(&declaration(&entries));
        assert!(found.len() == 1 && found[0].contains(limit), "{found:?}");
    }
}

#[test]
fn content_of_any_depth_is_checked_or_refused() {
    let printers = ontology(PRINTERS);
    for shape in ["not", "list", "tree"] {
        for (levels, is_too_deep) in [(100, false), (300, true)] {
            let mut content: ExprBuf = "(tree 1 ())".parse().unwrap();
            for _ in 0..levels {
                content = match shape {
                    "not" => ExprBuf::list(["not".into(), content]),
                    "list" => ExprBuf::list([content]),
                    _ => ExprBuf::list(["tree".into(), 1.into(), ExprBuf::list([content])]),
                };
            }
            let checked = printers.check_pattern("tell", content.as_expr(), content.as_expr());
            let problem = checked.err().map(|flaw| flaw.problem().to_string());
            let expected = is_too_deep.then_some("content is checked to at most 256 levels");
            assert_eq!(problem.as_deref(), expected, "{shape}");
        }
    }
}

#[test]
fn the_ontology_of_a_wrapper_is_the_innermost_that_is_named() {
    for (message, expected) in [
        (
            "(advertise :ontology kqml :content (ask-one &key :ontology ink :content *))",
            Some("ink"),
        ),
        ("(forward :content (standby :ontology a :content (ask-all :ontology b)))", Some("b")),
        ("(subscribe :ontology ink :content (tell &key :ontology *))", None),
        ("(tell :content (book :ontology ink))", None),
    ] {
        let message: Message = message.parse().unwrap();
        assert_eq!(super::wrapped_ontology(&message).map(|name| name.as_str()), expected);
    }
}
