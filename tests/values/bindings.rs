//! Patterns, and their bindings as typed values.

use kqml::{Bindings, ExprBuf, Pattern};
use serde::Deserialize;

use crate::{both, expr};

fn bind(pattern: &str, text: &str) -> Option<Bindings> {
    pattern.parse::<Pattern>().unwrap().bind(expr(text).as_expr())
}

#[test]
fn bindings_are_read_singly_or_into_a_struct() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Offer<'a> {
        model: &'a str,
        unit_price: u32,
        note: Option<String>,
    }
    let bound = bind("(PRIX ?model ?unit-price ?note)", "(prix JET 120 ?open)").unwrap();
    assert_eq!((bound.get("model"), bound.get("?UNIT-PRICE")), (Ok("JET"), Ok(120)));
    assert_eq!(bound.to(), Ok(Offer { model: "JET", unit_price: 120, note: None }));
    assert_eq!(bound.get::<u8>("note").unwrap_err().to_string(), "?note has no value");
    let error = bound.get::<u8>("model").unwrap_err();
    assert_eq!(error.to_string(), ":model: wanted a number, found `JET`");
    both(bound, "(:model JET :unit-price 120)");
}

#[test]
fn a_variable_takes_any_one_item() {
    for item in ["(a (b))", ":k", "'q", "\"a b\"", "nil"] {
        let bound = bind("(p ?x ?y)", &format!("(p {item} 2)")).unwrap();
        assert_eq!((bound.get::<ExprBuf>("x"), bound.get("y")), (Ok(expr(item)), Ok(2)));
    }
    assert_eq!(bind("?all", "(1 2)").unwrap().get("all"), Ok([1, 2]));
}

#[test]
fn patterns_match_as_in_a_subscription() {
    assert!(bind("(p ?x ?X)", "(p a A)").is_some());
    assert!(bind("(p ?x ?x)", "(p a b)").is_none());
    assert!(bind("(p ?x)", "(p a b)").is_none());
    assert_eq!(bind("(p * ?x . *)", "(p 1 2 3 4)").unwrap().get("x"), Ok(2));
    assert_eq!(bind("(p &key :b ?x)", "(p :a 1 :b 2)").unwrap().get("x"), Ok(2));
    for bad in ["(p . ?x)", "(p &key a)", "(p"] {
        assert!(bad.parse::<Pattern>().is_err(), "{bad}");
    }
}
