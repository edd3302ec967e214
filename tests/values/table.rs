//! How each type is written, and what else is read as it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use kqml::Message;
use serde::{Deserialize, Serialize};

use crate::{Action, Holder, OFFER, PriceOffer, Prix, both, expr, offer, reads};

#[test]
fn a_struct_is_its_name_and_keywords() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct HTTPServer2Go {
        max_age: u8,
        r#type: u8,
    }
    both(offer(), OFFER);
    both(HTTPServer2Go { max_age: 1, r#type: 2 }, "(http-server2-go :max-age 1 :type 2)");
    both(Action::SetPrice { unit_price: 3, note: None }, "(set-price :unit-price 3)");
}

#[test]
fn a_struct_is_read_in_other_spellings() {
    for text in [
        "(PRICE-OFFER :MODEL JET :Unit-Price 99.5 :IN-STOCK T :SIZES (3 4))",
        "(price_offer :model JET :unit_price 99.5 :in_stock t :sizes (3 4))",
        "(PriceOffer :sizes (3 4) :in-stock t :note nil :unit-price 99.5 :model JET)",
        "(:model JET :unit-price 99.5 :in-stock t :sizes (3 4))",
        "(price-offer :model JET :odd ('a b) :unit-price 99.5 :in-stock t :sizes (3 4))",
        "; offer\n(price-offer :model \"JET\"\n  :unit-price 99.5 :in-stock t :sizes ( 3 4 ))\n",
    ] {
        reads(text, offer());
    }
    reads("(SET_PRICE :UNIT_PRICE 3 :odd 1)", Action::SetPrice { unit_price: 3, note: None });
}

#[test]
fn tuple_structs_and_variants_begin_with_their_names() {
    both(Prix("JET".into(), 120), "(prix JET 120)");
    reads("(PRIX JET 120)", Prix("JET".into(), 120));
    both(Action::MoveTo(1, -2), "(move-to 1 -2)");
    both(Action::Pay(5), "(pay 5)");
    both(Action::StandBy, "stand-by");
    reads("STAND_BY", Action::StandBy);
}

#[test]
fn text_is_a_word_only_if_it_can_be_nothing_else() {
    for word in ["JET", "a-b", "a:b", "a?", "-", "1/2", "1st", "inf", "NaN", "a@b.org", "//x"] {
        both(word.to_string(), word);
    }
    let quoted = "12 -1.5 .5 +3 1e9 1e999 ?x :k t T nil NIL true false null . * &key é a;b (a) 'a";
    for text in quoted.split(' ').chain(["", "two words", "a\nb"]) {
        both(text.to_string(), &format!("\"{text}\""));
    }
    both(r#"a"b\c"#.to_string(), r#""a\"b\\c""#);
    both(['a', '1'], r#"(a "1")"#);
    reads(r#"("JET" 12 nil café)"#, ["JET", "12", "nil", "café"].map(String::from));
}

#[test]
fn bools_are_t_and_nil() {
    both([true, false], "(t nil)");
    both(Holder { it: false }, "(holder :it nil)");
    reads("(true FALSE T Nil)", [true, false, true, false]);
}

#[test]
fn numbers_keep_their_kind() {
    both((1.0, -0.5, 1e300, 0.1_f32), "(1.0 -0.5 1e300 0.1)");
    both(i128::MIN, &i128::MIN.to_string());
    both(u128::MAX, &u128::MAX.to_string());
    reads("(3 +4 007)", (3.0, 4, 7));
}

#[test]
fn none_is_left_out_of_a_struct_and_is_nil_elsewhere() {
    both(Holder { it: None::<u8> }, "(holder)");
    both(Holder { it: Some(1) }, "(holder :it 1)");
    both(None::<u8>, "nil");
    both([None, Some(false), Some(true)], "(nil false t)");
    both(Some(Vec::<u8>::new()), "()");
    both(Some("nil".to_string()), "\"nil\"");
    both(((), Some(()), Holder { it: () }), "(nil null (holder :it null))");
}

#[test]
fn sequences_and_tuples_are_lists() {
    both(vec![vec![1, 2], vec![]], "((1 2) ())");
    both((1, "a".to_string(), true), "(1 a t)");
    reads("nil", Vec::<u8>::new());
}

#[test]
fn a_map_is_a_keyword_list_or_else_pairs() {
    let map = |keys: [&str; 2]| BTreeMap::from([(keys[0].to_string(), 1), (keys[1].into(), 2)]);
    both(map(["Big_Key", "b"]), "(:Big_Key 1 :b 2)");
    both(map(["12", "nil"]), "(:12 1 :nil 2)");
    both(map(["a", "b c"]), r#"((a 1) ("b c" 2))"#);
    both(map(["", "a"]), r#"(("" 1) (a 2))"#);
    both(map(["A", "a"]), "((A 1) (a 2))");
    both(BTreeMap::from([(1, true)]), "((1 t))");
    both(BTreeMap::from([(Action::StandBy, 1)]), "(:stand-by 1)");
    both(BTreeMap::<u8, u8>::new(), "()");
}

#[test]
fn a_newtype_is_its_value_and_an_expression_is_itself() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Price(Option<u8>);
    both(Price(Some(3)), "3");
    both(Holder { it: Price(None) }, "(holder :it nil)");
    for text in ["(PRIX ?x 'a \"b c\")", "?x", "nil", "\"(a)\""] {
        both(Holder { it: expr(text) }, &format!("(holder :it {text})"));
    }
    // At the start of a file, this word would be a comment.
    both(Holder { it: expr("(//x)").as_expr().item(0).unwrap().to_buf() }, "(holder :it //x)");
}

#[test]
fn content_is_read_from_a_message() {
    let message: Message = format!("(tell :content {OFFER})").parse().unwrap();
    assert_eq!(message.content_as::<PriceOffer>(), Ok(offer()));
    let empty: Message = "(tell)".parse().unwrap();
    assert_eq!(empty.content_as::<u8>().unwrap_err().to_string(), ":content is missing");
}

#[test]
fn text_is_borrowed_however_it_is_laid_out() {
    #[derive(Deserialize)]
    struct Quote<'a> {
        model: &'a str,
        #[serde(borrow)]
        notes: BTreeMap<&'a str, &'a str>,
        #[serde(borrow)]
        escaped: Cow<'a, str>,
    }
    for text in [
        r#"(quote :model JET :notes (:a "é b" :b "" :c JET) :escaped "a\"b")"#,
        "; JET\n(quote ; é b\n  :escaped \"a\\\"b\" :model #3\"JET\r\n\t:notes (:a \"é b\"\n:b \"\" :c JET ))",
    ] {
        let parsed = expr(text);
        for quote in [kqml::from_str::<Quote>(text), kqml::from_expr(parsed.as_expr())] {
            let Quote { model, notes, escaped } = quote.unwrap();
            assert_eq!((model, &*escaped), ("JET", "a\"b"));
            assert_eq!(notes, BTreeMap::from([("a", "é b"), ("b", ""), ("c", "JET")]));
        }
    }
    assert_eq!(kqml::from_str(" \"a b\"\n"), Ok("a b"));
    assert!(kqml::from_str::<&str>(r#""a\"b""#).is_err());
}
