//! Accessors, conversions, serde and replies for the syntax types.

use kqml::{ExprBuf, Message, Name, Performative};

use crate::{both, expr, unreadable};

#[test]
fn words_are_read_as_numbers_and_bools() {
    for (text, wanted) in [
        ("12", (Some(12), Some(12), Some(12.0), None)),
        ("-1", (Some(-1), None, Some(-1.0), None)),
        ("1e3", (None, None, Some(1000.0), None)),
        ("T", (None, None, None, Some(true))),
        ("false", (None, None, None, Some(false))),
    ] {
        let word = expr(text);
        let it = word.as_expr();
        assert_eq!((it.as_i64(), it.as_u64(), it.as_f64(), it.as_bool()), wanted);
    }
    for text in ["\"12\"", "\"t\"", "inf", "nan", "1e999", "(1)", "'1"] {
        let other = expr(text);
        let it = other.as_expr();
        assert_eq!((it.as_i64(), it.as_u64(), it.as_f64(), it.as_bool()), (None, None, None, None));
    }
}

#[test]
fn plain_values_convert_into_expressions() {
    let (text, list) = (String::from("a b"), expr("(x)"));
    let items: [ExprBuf; 7] = [
        (&text).into(),
        String::from("c").into(),
        true.into(),
        false.into(),
        (-1_i8).into(),
        2_usize.into(),
        (&list).into(),
    ];
    assert_eq!(ExprBuf::list(items).to_string(), r#"("a b" c t nil -1 2 (x))"#);
}

#[test]
fn in_another_format_they_are_their_wire_form() {
    let message: Performative = "(tell :a \"b\")".parse().unwrap();
    let all = (message, expr("(a  'b)"), Name::from("Ag 1"));
    let json = serde_json::to_string(&all).unwrap();
    assert_eq!(json, r#"["(tell :a \"b\")","(a 'b)","Ag 1"]"#);
    assert_eq!(serde_json::from_str::<(Performative, ExprBuf, Name)>(&json).unwrap(), all);
    assert!(serde_json::from_str::<ExprBuf>(r#""(a""#).is_err());
    both(all, r#"((tell :a "b") (a 'b) "Ag 1")"#);
    unreadable::<Performative>("(a b)", "wanted a message, found `(a b)`");
}

#[test]
fn a_reply_has_any_verb_and_parameters() {
    let call: Message = "(cfp :sender owner :reply-with c1 :conversation k)".parse().unwrap();
    let bid = call.reply("propose").param("content", 450).build().unwrap();
    assert_eq!(
        bid.as_str(),
        "(propose :receiver owner :in-reply-to c1 :conversation k :content 450)"
    );
    assert!(call.reply("two words").build().is_err());
}
