//! Building messages, and their wire and pretty forms.

use kqml::{ExprBuf, Performative};

use crate::{formatted, message};

#[test]
fn the_wire_form_evens_out_spacing_and_keeps_spelling() {
    for (written, wire) in [
        ("(  TELL\n\t:Sender  Ann ; who\n)", "(TELL :Sender Ann)"),
        ("(tell :a ( 1.50 |b  c| '( d ) ))", "(tell :a (1.50 |b  c| '(d)))"),
        (r#"(tell :a "\q  \"")"#, r#"(tell :a "\q  \"")"#),
        (r#"(tell :a #3"x"\)"#, r#"(tell :a "x\"\\")"#),
    ] {
        assert_eq!(message(written).to_string(), wire);
    }
}

#[test]
fn a_new_string_escapes_only_quotes_and_backslashes() {
    assert_eq!(ExprBuf::string("\"\\\n\té'|").to_string(), "\"\\\"\\\\\n\té'|\"");
}

#[test]
fn a_word_that_would_not_read_back_cannot_be_built() {
    for text in
        ["", "a b", "a\u{a0}b", "a)", "(", "a\"", ";a", "'a", "a|b", "#|a|#", "#1\"a", "#<a"]
    {
        assert!(ExprBuf::word(text).is_err(), "{text:?}");
        assert!(Performative::builder(text).build().is_err(), "{text:?}");
    }
    for name in ["", ":", "a b", "a)"] {
        assert!(Performative::builder("tell").param(name, 1).build().is_err(), "{name:?}");
        assert!(message("(tell)").with(name, 1).is_err(), "{name:?}");
    }
    assert!(Performative::builder(":tell").build().is_err());
    assert_eq!(ExprBuf::word("|a b|").unwrap().to_string(), "|a b|");
}

#[test]
fn text_given_to_the_builder_never_adds_structure() {
    let built = Performative::builder("tell")
        .param("sender", "ann")
        .param(":comment", "x) (achieve :a b")
        .param("content", ExprBuf::list([ExprBuf::from("n"), 3.into(), 0.5.into(), "".into()]));
    let wire = r#"(tell :sender ann :comment "x) (achieve :a b" :content (n 3 0.5 ""))"#;
    assert_eq!(built.build().unwrap().as_str(), wire);
}

#[test]
fn changing_a_parameter_changes_every_copy_of_it() {
    let twice = message("(tell :a 1 :b 2 :A 3)");
    assert_eq!(twice.with("a", 4).unwrap().as_str(), "(tell :b 2 :a 4)");
    assert_eq!(twice.without(":a").as_str(), "(tell :b 2)");
}

#[test]
fn the_pretty_form_breaks_only_past_80_characters() {
    let word = "é".repeat(65);
    let fits = format!("(tell :a 1 :b {word})");
    assert_eq!(fits.chars().count(), 80);
    assert_eq!(format!("{:#}", message(&fits)), fits);
    let longer = message(&format!("(tell :a 12 :b {word})"));
    assert_eq!(format!("{longer:#}"), format!("(tell\n  :a 12\n  :b {word})"));
}

#[test]
fn the_pretty_form_keeps_nested_keywords_beside_their_values() {
    let pretty = "\
(request
  :sender planner
  :content (build-tower
    :blocks (red-block green-block blue-block yellow-block)
    :on (table :colour brown :legs 4))
  :reply-with r1)";
    assert_eq!(format!("{:#}", message(pretty)), pretty);
}

#[test]
fn the_pretty_form_wraps_a_long_list() {
    let long = message(&format!("(tell :content ({}))", "block ".repeat(100)));
    let pretty = format!("{long:#}");
    assert!(pretty.lines().all(|line| line.len() <= 80), "{pretty}");
    assert_eq!(message(&pretty), long);
}

#[test]
fn formatting_keeps_comments_in_their_places() {
    let written = "(tell :a 1 ; beside\n; alone\n      :b (x #| inside |# y) ; last\n)";
    let pretty = "(tell\n  :a 1 ; beside\n  ; alone\n  :b (x #| inside |#\n    y) ; last\n  )";
    assert_eq!(formatted(written), pretty);
    assert_eq!(formatted(pretty), pretty);
}
