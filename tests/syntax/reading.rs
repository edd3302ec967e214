//! What is accepted, and what it means.

use kqml::syntax::{ExprKind, Reader};
use kqml::{Name, Performative, Verb};

use crate::{assert_reads, diagnostics, expr, message};

#[test]
fn lists_take_any_items_and_any_spacing() {
    for (written, wire) in [
        ("()", "()"),
        ("(  )", "()"),
        ("((x) (y z))", "((x) (y z))"),
        (r#"("north" 4)"#, r#"("north" 4)"#),
        ("( x )", "(x)"),
        ("(a\tb\rc\nd\x0ce\u{a0}f)", "(a b c d e f)"),
        (r#"(a(b)c"d"e"f""g")"#, r#"(a (b) c "d" e "f" "g")"#),
    ] {
        assert_eq!(expr(written).to_string(), wire);
        assert_eq!(expr(written).as_expr().kind(), ExprKind::List);
    }
}

#[test]
fn comments_start_only_where_a_token_does() {
    for (written, wire) in [
        ("(a ; not this ) \"\n b)", "(a b)"),
        ("(a ;ended by a return\r b)", "(a b)"),
        ("(;first\na)", "(a)"),
        ("(\"s\";after a string\n)", "(\"s\")"),
        ("(a #| ) |# b)", "(a b)"),
        ("(a #| outer #| inner |# still outer |# b)", "(a b)"),
        ("(left;right)", "(left;right)"),
        ("(\"; #| kept\")", "(\"; #| kept\")"),
    ] {
        assert_eq!(expr(written).to_string(), wire);
    }
}

#[test]
fn any_other_run_of_characters_is_a_word_kept_as_spelled() {
    let plain =
        "W::Tower ?coût naïve 東京 1,000 it's [x,y] {k} F# #$Cat . 0042 1.50 +7 a\\b £5 #12";
    let barred = ["|two words|", "UP::|P15056|", r"|x\|y|", "|(|", "|)|", "|\"|", "a|b c|d", "||"];
    for word in plain.split(' ').chain(barred).chain(["|", ",", r"#\(", r"#\)", r#"#\""#]) {
        let list = expr(&format!("({word} between {word})"));
        let words: Vec<_> = list.as_expr().items().map(|item| item.as_word()).collect();
        assert_eq!(words, [Some(word), Some("between"), Some(word)]);
    }
}

#[test]
fn strings_are_quoted_or_counted() {
    for (written, characters) in [
        (r#""""#, ""),
        (r#""say \"hi\"""#, r#"say "hi""#),
        (r#""C:\\tmp\\""#, r"C:\tmp\"),
        (r#""\t\é""#, "té"),
        ("\"two\r\nlines\"", "two\r\nlines"),
        (r#"#0""#, ""),
        (r#"#4")"(\"#, r#")"(\"#),
        ("#3\"é😀x", "é😀x"),
    ] {
        let list = expr(&format!("({written} next)"));
        assert_eq!(list.as_expr().item(0).unwrap().as_string().unwrap(), characters);
        assert!(list.as_expr().item(1).unwrap().is("next"), "{written}");
    }
}

#[test]
fn a_quote_mark_holds_the_item_attached_to_it() {
    for (written, quoted) in
        [("'a", "a"), ("`(a ,b)", "(a ,b)"), (",a", "a"), ("''a", "'a"), ("'\"s\"", "\"s\"")]
    {
        let quotation = expr(written);
        assert_eq!(quotation.as_expr().kind(), ExprKind::Quotation, "{written}");
        assert_eq!(quotation.as_expr().item(0).unwrap().as_str(), quoted);
    }
}

#[test]
fn common_slips_are_read_with_a_warning() {
    for (written, warning, wire) in [
        ("(tell : sender ann)", "warning 1:7", "(tell :sender ann)"),
        ("(tell :content on(a,  B) :n 1)", "warning 1:16", r#"(tell :content "on(a,  B)" :n 1)"#),
        (r#"(tell :content f("x"))"#, "warning 1:16", r#"(tell :content "f(\"x\")")"#),
        ("(tell :n 1 :N 2)", "warning 1:12", "(tell :n 1 :N 2)"),
    ] {
        assert_reads(Reader::socket, written, &[warning, wire]);
        assert!(diagnostics(Reader::socket(), written)[0].cure().is_some(), "{written}");
    }
}

#[test]
fn a_word_touching_a_list_inside_a_value_is_two_items() {
    assert_reads(Reader::socket, "(tell :content (g(y)))", &["(tell :content (g (y)))"]);
}

#[test]
fn the_first_of_a_repeated_parameter_counts() {
    let twice = message("(tell :n 1 :N 2)");
    assert_eq!(twice.get("n").unwrap().as_str(), "1");
    assert_eq!(twice.params().map(|(name, _)| name).collect::<Vec<_>>(), ["n", "N"]);
}

#[test]
fn a_repeat_is_noticed_among_many_parameters() {
    let many: String = (0..30).map(|n| format!(" :p{n} x")).collect();
    for repeated in [":P0", ":P29"] {
        let found = diagnostics(Reader::socket(), format!("(tell{many} {repeated} y)"));
        assert!(matches!(&found[..], [one] if one.problem().contains(repeated)), "{found:?}");
    }
}

#[test]
fn parameters_are_found_by_pairs() {
    let tricky = message("(tell :aspect :sender :sender ann)");
    assert_eq!(tricky.get(":SENDER").unwrap().as_str(), "ann");
    assert_eq!(tricky.get("aspect").unwrap().as_str(), ":sender");
    assert_eq!(tricky.get("receiver"), None);
}

#[test]
fn any_verb_is_valid_and_a_package_prefix_does_not_change_it() {
    assert_reads(Reader::socket, "(haggle :over price)", &["(haggle :over price)"]);
    assert_eq!(Verb::of("haggle"), Verb::Other);
    assert_eq!(Verb::of("CL-USER::ASK-ONE"), Verb::AskOne);
    assert_eq!(message("(CL-USER::ASK-ONE)").verb(), "CL-USER::ASK-ONE");
}

#[test]
fn words_compare_without_ascii_case_and_strings_exactly() {
    for (left, right, equal) in [
        ("(On Table)", "(on TABLE)", true),
        ("été", "ÉTÉ", false),
        ("\"Table\"", "\"table\"", false),
        ("\"table\"", "table", false),
        (r#""\a""#, "#1\"a", true),
        ("7", "07", false),
        ("'a", "`a", false),
        ("'a", "(a)", false),
        ("((a) b)", "((a b))", false),
    ] {
        assert_eq!(expr(left) == expr(right), equal, "{left} and {right}");
    }
    assert_eq!(message("(TELL :SENDER ANN)"), message("(tell :sender ann)"));
    assert_eq!(Name::from("Ann"), Name::from("aNN"));
    assert_ne!(Name::from("Émile"), Name::from("émile"));
    assert_eq!(Name::from("Ann").to_string(), "Ann");
}

#[test]
fn nested_content_is_a_message_only_if_it_has_that_shape() {
    let nested = |text| Performative::from_expr(expr(text).as_expr());
    assert_eq!(nested("(ask-one :content (a))"), Some(message("(ask-one :content (a))")));
    for other in ["(on a b)", "(ask-one :content)", "(:k :a 1)", "()", "tell", "'tell"] {
        assert_eq!(nested(other), None, "{other}");
    }
}

#[test]
fn a_reader_of_expressions_takes_bare_ones() {
    let reader = || Reader::file().expressions(true);
    assert_reads(reader, "(on a b) 'x\n\"s\" word", &["(on a b)", "'x", "\"s\"", "word"]);
}

#[test]
fn strict_reading_accepts_the_1993_grammar() {
    for written in [
        "(tell)",
        "(tell :content (<>=+-*/&^~_@$%:.!? 9))",
        "(tell :content `(a ,b (c ,d)) :x 'y)",
        "(tell\n\t:content   \"é\")",
        "(tell :content #2\"ab)",
    ] {
        assert_reads(|| Reader::file().strict(true), written, &[message(written).as_str()]);
    }
}

#[test]
fn strict_reading_refuses_each_extension_at_its_place() {
    for (written, column) in [
        ("(tell :a ())", 11),
        ("(tell :a ((b)))", 11),
        ("(tell :a (\"s\"))", 11),
        ("(tell :a naïve)", 10),
        ("(tell :a |b|)", 10),
        ("(tell :a ,b)", 10),
        ("(tell :a(b))", 9),
        ("(tell :a f(b))", 11),
        ("(tell : a b)", 7),
        ("(tell #| c |# :a b)", 7),
        ("(tell\u{a0}:a b)", 6),
        ("( tell)", 2),
    ] {
        assert!(written.parse::<Performative>().is_ok(), "{written}");
        assert_reads(|| Reader::file().strict(true), written, &[&format!("error 1:{column}")]);
    }
}
