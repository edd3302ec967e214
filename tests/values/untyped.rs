//! Types that serde reads without saying what it wants: JSON values, and flattened, tagged and
//! untagged types.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Action, Holder, OFFER, Prix, both, expr, reads, unwritable};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged<T> {
    Set { new_value: T },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Flat<T> {
    unit_price: u8,
    #[serde(flatten)]
    rest: Holder<T>,
}

fn flat<T>(it: T) -> Flat<T> {
    Flat { unit_price: 1, rest: Holder { it } }
}

#[test]
fn json_keeps_false_and_null_apart() {
    both(json!({"a": false, "b": [null, true, "null"]}), r#"(:a false :b (null t "null"))"#);
    both(Holder { it: Value::Null }, "(holder :it null)");
    both((Box::new(json!(false)), Some(Value::Null)), "(false null)");
    reads(OFFER, json!({"model": "JET", "unit_price": 99.5, "in_stock": true, "sizes": [3, 4]}));
    reads("(PRIX nil -1 1.0)", json!(["PRIX", null, -1, 1.0]));
}

#[test]
fn a_json_object_is_never_taken_for_an_array() {
    both(json!([{}, []]), "((&map) ())");
    both(json!({"a": {"b c": 1}}), r#"(:a (&map ("b c" 1)))"#);
    // As a map, it has a type to be read with.
    both(json!({"b c": 1}).as_object().unwrap().clone(), r#"(("b c" 1))"#);
}

#[test]
fn a_flattened_struct_is_a_map() {
    both(flat(vec![true, false]), "(:unit_price 1 :it (t false))");
    both(flat(None::<bool>), "(:unit_price 1 :it nil)");
    both(flat(()), "(:unit_price 1 :it null)");
    reads("(flat :unit-price 1 :it 2)", flat(2));
}

#[test]
fn a_tag_is_a_field() {
    both(Tagged::Set { new_value: false }, "(tagged :type Set :new-value nil)");
    both(Tagged::Set { new_value: () }, "(tagged :type Set :new-value null)");
    both(Tagged::Set { new_value: None::<u8> }, "(tagged :type Set)");
}

#[test]
fn a_tagged_type_holds_exact_forms() {
    #[track_caller]
    fn holds<T: std::fmt::Debug + PartialEq + Serialize + DeserializeOwned>(it: T, text: &str) {
        both(Tagged::Set { new_value: it }, &format!("(tagged :type Set :new-value {text})"));
    }
    holds(vec![false], "(false)");
    holds(BTreeMap::<String, u8>::new(), "(&map)");
    holds(BTreeMap::from([(1, 2)]), "(&map (1 2))");
    holds(Action::StandBy, "StandBy");
    holds(Action::Pay(1), "(:Pay 1)");
    holds(Action::MoveTo(1, 2), "(:MoveTo (1 2))");
    holds(Prix("JET".into(), 1), "(&tuple JET 1)");
    holds(expr("(a b)"), "(&expr (a b))");
    holds(expr("\"(a b)\""), "(&expr \"(a b)\")");
    holds(Holder { it: None::<String> }, "(:it nil)");
    holds(7.038_531e-26_f32, &format!("{:?}", f64::from(7.038_531e-26_f32)));
}

#[test]
fn a_renamed_field_in_a_tagged_type_keeps_its_spelling() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type", rename_all_fields = "camelCase")]
    enum Order {
        Place { coupon_code: Option<String> },
    }
    both(Order::Place { coupon_code: Some("SAVE10".into()) }, "(:type Place :couponCode SAVE10)");
}

#[test]
fn what_serde_could_not_read_blind_is_refused() {
    let wide = "serde cannot read a 128-bit integer in a tagged, untagged or flattened type";
    unwritable(Tagged::Set { new_value: 1_u128 }, &format!(":new-value: {wide}"));
    unwritable(
        flat(Some(())),
        ":it: this `Some` would be written as null, and read back as `None`",
    );

    #[derive(Serialize)]
    struct Open {
        id: u8,
        #[serde(flatten)]
        rest: BTreeMap<&'static str, u8>,
    }
    unwritable(
        Open { id: 1, rest: BTreeMap::from([("id", 2)]) },
        "wanted keys that are single values and all differ, in a flattened type, found `id`",
    );
}

#[test]
fn an_untagged_false_is_not_nothing() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Loose {
        Nothing,
        Flag(bool),
    }
    both(Holder { it: Loose::Nothing }, "(holder :it null)");
    both(Holder { it: Loose::Flag(false) }, "(holder :it nil)");
    both([Loose::Flag(false), Loose::Nothing], "(false null)");
}

#[test]
fn a_decimal_keeps_its_digits_in_a_type_that_holds_them() {
    /// Takes a float, and text too if `TEXT`, as the decimal crates do.
    #[derive(Debug, PartialEq)]
    struct Amount<const TEXT: bool>(String);

    impl<const TEXT: bool> Visitor<'_> for Amount<TEXT> {
        type Value = Self;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an amount")
        }

        fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
            Ok(Amount(number.to_string()))
        }

        fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Self, E> {
            if TEXT { Ok(Amount(text.into())) } else { Err(E::custom("no text")) }
        }
    }

    impl<'de, const TEXT: bool> Deserialize<'de> for Amount<TEXT> {
        fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            from.deserialize_any(Amount(String::new()))
        }
    }
    let (exact, float) = (Amount::<true>("99.50".into()), Amount::<false>("99.5".into()));
    reads("(99.50 99.50 99.50 99.50)", (exact, float, "99.50".to_string(), json!(99.5)));
    reads("0.10000000000000000001", Amount::<true>("0.10000000000000000001".into()));
}
