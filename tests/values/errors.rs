//! What is refused, and in which words.

use std::collections::BTreeMap;
use std::error::Error;

use kqml::ExprBuf;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Action, Holder, PriceOffer, Prix, both, expr, unreadable, unwritable};

#[test]
fn an_error_gives_the_path() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Order {
        legs: Vec<Leg>,
    }
    #[derive(Debug, Serialize, Deserialize)]
    struct Leg {
        unit_price: f64,
    }
    let text = "(order :legs ((:unit-price 1) (leg :unit-price 2) (leg :unit-price dear)))";
    unreadable::<Order>(text, ":legs[2] :unit-price: wanted a number, found `dear`");
    assert_eq!(kqml::from_str::<Order>(text).unwrap_err().path(), ":legs[2] :unit-price");
    unreadable::<Order>("(order :legs ((leg)))", ":legs[0]: :unit-price is missing");
    unreadable::<Vec<Vec<u8>>>("(() (1 x))", "[1][1]: wanted a number, found `x`");
    unreadable::<BTreeMap<u8, u8>>("((1 2) (3 x))", "[1]: wanted a number, found `x`");

    let order = Order { legs: vec![Leg { unit_price: f64::NAN }] };
    unwritable(order, ":legs[0] :unit-price: KQML has no way to write NaN");
    unwritable(BTreeMap::from([("a", f32::INFINITY)]), ":a: KQML has no way to write inf");
    unwritable(BTreeMap::from([(7, f32::INFINITY)]), "[0]: KQML has no way to write inf");
}

#[test]
fn an_error_says_what_was_wanted_and_found() {
    unreadable::<u8>("256", "wanted a whole number from 0 to 255, found `256`");
    unreadable::<i8>("1.5", "wanted a whole number from -128 to 127, found `1.5`");
    unreadable::<u8>("\"1\"", "wanted a number, found `\"1\"`");
    unreadable::<f64>("inf", "wanted a number, found `inf`");
    unreadable::<f32>("1e39", "wanted a smaller number, found `1e39`");
    unreadable::<bool>("yes", "wanted t or nil, found `yes`");
    unreadable::<()>("1", "wanted nil, found `1`");
    unreadable::<String>("'a", "wanted a word or a string, found `'a`");
    unreadable::<Vec<u8>>("1", "wanted a list, found `1`");
    unreadable::<Prix>("(cost JET 1)", "wanted (prix …), found `(cost JET 1)`");
    unreadable::<Prix>("(prix JET)", "wanted 2 values, found `(prix JET)`");
    unreadable::<Prix>("(prix JET 1 2)", "wanted 2 values, found `(prix JET 1 2)`");
    unreadable::<PriceOffer>("(bid :model a)", "wanted (price-offer …), found `(bid :model a)`");
    unreadable::<Action>("fly", "wanted one of stand-by, pay, move-to, set-price, found `fly`");
    unreadable::<Action>("pay", "wanted 1 value, found `pay`");
    unreadable::<Action>("(stand-by 1)", "wanted a name with no values, found `(stand-by 1)`");
    unreadable::<Holder<u8>>("(holder 1)", "wanted a keyword, found `1`");
    unreadable::<Holder<u8>>("(holder :it)", ":it: wanted a value, found the end of the list");
    unreadable::<Holder<u8>>("(holder :it 1 :IT 2)", ":it is given twice");
    unreadable::<BTreeMap<u8, u8>>("((1))", "[0]: wanted a list of a key and a value, found `(1)`");
}

#[test]
fn unknown_fields_can_be_denied() {
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Exact {
        unit_price: u8,
    }
    unreadable::<Exact>("(:unit-price 1 :odd 2)", "wanted one of :unit-price, found `:odd`");
}

#[test]
fn what_was_found_is_short_and_safe_to_print() {
    unreadable::<u8>("\"\x1b\n\"", r#"wanted a number, found `"\u{1b}\n"`"#);
    unreadable::<u8>(&"é".repeat(99), &format!("wanted a number, found `{}...`", "é".repeat(60)));
}

#[test]
fn bad_syntax_keeps_its_diagnostic() {
    for text in ["", "(1 2", "(1) (2)", "(1))", "\"a"] {
        let error = kqml::from_str::<Vec<u8>>(text).unwrap_err();
        let diagnostic = text.parse::<ExprBuf>().unwrap_err().to_string();
        assert_eq!(error.to_string(), diagnostic);
        assert_eq!(error.source().unwrap().to_string(), diagnostic);
    }
}

#[test]
fn a_some_that_would_be_nil_is_refused() {
    let error = "this `Some` would be written as nil, and read back as `None`";
    unwritable(Some(None::<u8>), error);
    unwritable(Holder { it: Some(expr("NIL")) }, &format!(":it: {error}"));
}

#[test]
fn names_that_cannot_be_written_or_told_apart_are_refused() {
    #[derive(Serialize)]
    #[serde(rename = "a b")]
    struct Spaced;
    #[derive(Serialize)]
    struct Twins {
        #[serde(skip_serializing_if = "Option::is_none")]
        x: Option<u8>,
        #[serde(rename = "X")]
        big_x: Option<u8>,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Alike {
        BigCat,
        Bigcat,
        Mb,
        #[serde(rename = "MB")]
        Mega,
    }
    unwritable(Spaced, "the name `a b` cannot be a word; rename it");
    let error = "the fields `x` and `X` cannot be told apart; rename one";
    unwritable(Twins { x: None, big_x: Some(1) }, error);
    both([Alike::BigCat, Alike::Bigcat], "(big-cat bigcat)");
    unreadable::<Alike>("mb", "wanted a word that tells Mb from MB, found `mb`");
}

#[test]
fn depth_is_limited_within_a_small_stack() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Tree {
        Leaf,
        Node { next: Box<Tree> },
    }
    #[derive(Debug, Serialize, Deserialize)]
    struct Endless(Option<Box<Endless>>);

    fn is_too_deep<T>(result: Result<T, kqml::ValueError>) -> bool {
        result.is_err_and(|error| error.to_string().ends_with("at most 200 levels deep"))
    }
    let check = || {
        let tree = |depth| (0..depth).fold(Tree::Leaf, |next, _| Tree::Node { next: next.into() });
        let json = |depth| (0..depth).fold(Value::from(1), |it, _| Value::from_iter([("a", it)]));
        let nest = |open: &str, leaf, depth| open.repeat(depth) + leaf + &")".repeat(depth);
        both(tree(200), &nest("(node :next ", "leaf", 200));
        both(json(200), &nest("(:a ", "1", 200));
        assert!(is_too_deep(kqml::to_string(&tree(201))));
        assert!(is_too_deep(kqml::to_string(&json(201))));
        assert!(is_too_deep(kqml::from_str::<Tree>(&nest("(node :next ", "leaf", 201))));
        assert!(is_too_deep(kqml::from_str::<Value>(&nest("(", "1", 201))));
        assert!(is_too_deep(kqml::from_str::<Endless>("1")));
        assert!(kqml::from_str::<Value>(&nest("(", "1", 100_000)).is_err());
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}
