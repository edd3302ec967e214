//! Types that serde reads without saying what it wants: JSON values, and flattened, tagged and
//! untagged types.

use std::collections::BTreeMap;

use kqml::ExprBuf;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Action, Holder, OFFER, both, expr, reads, unreadable, unwritable};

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

fn read_back<T: Serialize + serde::de::DeserializeOwned>(new_value: T) -> Result<T, String> {
    match kqml::from_str(&kqml::to_string(&Tagged::Set { new_value }).unwrap()) {
        Ok(Tagged::Set { new_value }) => Ok(new_value),
        Err(error) => Err(error.to_string()),
    }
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
fn a_json_object_that_would_become_an_array_is_refused() {
    let error = "this JSON object would be read back as an array, because it is empty or its keys \
                 cannot all be keywords";
    unwritable(json!({}), error);
    unwritable(json!({"a": {"b c": 1}}), &format!(":a: {error}"));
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
fn an_enum_in_a_tagged_type_needs_kebab_case() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(rename_all = "kebab-case")]
    enum Renamed {
        StandBy,
    }
    both(Tagged::Set { new_value: Renamed::StandBy }, "(tagged :type Set :new-value stand-by)");
    unreadable::<Tagged<Action>>(
        "(tagged :type Set :new-value stand-by)",
        "wanted exactly `StandBy`, found `stand-by`; an enum in a flattened, tagged or untagged \
         type needs #[serde(rename_all = \"kebab-case\")]",
    );
}

/// The writer is not told that a type is tagged, so it cannot refuse these.
#[test]
fn the_known_limits_of_a_tagged_type() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Camel {
        id: u8,
        max_age: Option<u8>,
    }
    assert!(read_back(vec![false]).is_err());
    assert!(read_back(BTreeMap::<String, u8>::new()).is_err());
    assert!(read_back(BTreeMap::from([(1, 1)])).is_err());
    assert!(read_back(Action::Pay(1)).is_err());
    assert!(read_back::<ExprBuf>(expr("(a b)")).is_err());
    // These are changed, with no error.
    assert_eq!(read_back(expr("\"(a b)\"")), Ok(expr("(a b)")));
    assert_eq!(read_back(Camel { id: 1, max_age: Some(2) }), Ok(Camel { id: 1, max_age: None }));
    assert_eq!(read_back(Holder { it: None::<String> }), Ok(Holder { it: Some("holder".into()) }));
}

#[test]
fn outside_a_struct_an_untagged_false_is_read_as_nothing() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Loose {
        Nothing,
        Flag(bool),
    }
    both(Holder { it: Loose::Nothing }, "(holder :it null)");
    both(Holder { it: Loose::Flag(false) }, "(holder :it nil)");
    assert_eq!(kqml::to_string(&[Loose::Flag(false)]).unwrap(), "(nil)");
    reads("(nil)", [Loose::Nothing]);
}
