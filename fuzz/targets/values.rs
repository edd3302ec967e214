//! Any text is refused as a typed value, or else that value is written in a form that reads back
//! equal. The first byte chooses the type.

#![cfg_attr(fuzzing, no_main)]

use std::collections::BTreeMap;
use std::fmt::Debug;

use kqml::{ExprBuf, Name, Performative};
use kqml_fuzz::assert_printable;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Offer {
    model: String,
    unit_price: Option<f64>,
    in_stock: Option<bool>,
    #[serde(default)]
    sizes: Vec<u8>,
    goal: Option<ExprBuf>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Tree {
    Leaf,
    Scalars(char, i128, f32, bool, ()),
    Many(Vec<Option<Tree>>),
    Named(BTreeMap<String, Tree>),
    Node { left: Box<Tree>, offer: Option<Offer> },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Stop,
    Go {
        is_fast: bool,
        speed: Option<i64>,
        stops: Vec<String>,
    },
    #[serde(rename_all = "camelCase")]
    Load {
        best_offer: Option<Offer>,
        flags: Vec<bool>,
        counts: BTreeMap<u8, Option<bool>>,
    },
    Hold {
        parts: Vec<Part>,
    },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Flat {
    model: String,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Unit;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Newtype(u16);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Pair(i16, u32);

/// Inside `Tagged`, serde reads it without saying what it wants.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
enum Part {
    Plain,
    PlainText(String),
    Structs(Unit, Newtype, Pair),
    Fields {
        goal: ExprBuf,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        share: Option<f64>,
    },
    Table(BTreeMap<String, u8>),
}

/// The rest of serde's shapes.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Shapes {
    Parts(Vec<Part>),
    Numbers(i32, u64, u128),
    Name(Name),
    Bytes(std::ffi::CString),
    Message(Performative),
    Maybe(Option<Option<Vec<bool>>>),
    Keys(BTreeMap<char, ()>, BTreeMap<bool, Unit>),
}

/// A value that was read may be refused only where the format is known to have no way to write it.
const REFUSALS: [&str; 2] = ["read back as `None`", "levels deep"];

fn check<T: Debug + PartialEq + Serialize + DeserializeOwned>(text: &str) {
    let value = match kqml::from_str::<T>(text) {
        Ok(value) => value,
        Err(error) => {
            assert_printable(&error);
            return assert!(error.to_string().starts_with(error.path()), "{error:?}");
        }
    };
    match kqml::to_string(&value) {
        Ok(written) => assert_eq!(kqml::from_str(&written), Ok(value), "{written}"),
        Err(error) => assert!(REFUSALS.iter().any(|it| error.to_string().contains(it)), "{error}"),
    }
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    const CHECKS: [fn(&str); 13] = [
        check::<Offer>,
        check::<Tree>,
        check::<Tagged>,
        check::<Flat>,
        check::<Value>,
        check::<String>,
        check::<Vec<ExprBuf>>,
        check::<Performative>,
        check::<BTreeMap<String, Option<bool>>>,
        check::<BTreeMap<(i8, String), f64>>,
        check::<Shapes>,
        check_borrowed,
        check_templates,
    ];
    if let Some((choice, text)) = input.split_first()
        && let Ok(text) = std::str::from_utf8(text)
    {
        // The letter `A` chooses the first.
        CHECKS[usize::from(*choice) % CHECKS.len()](text);
    }
}

/// Text with no escapes can always be borrowed.
fn check_borrowed(text: &str) {
    if !text.contains(['\\', '#'])
        && let Ok(owned) = kqml::from_str::<Vec<String>>(text)
    {
        assert_eq!(kqml::from_str::<Vec<&str>>(text).unwrap(), owned);
    }
}

/// Whatever a value's text is, it stays one value in a template.
fn check_templates(text: &str) {
    let expr = kqml::expr!("(say (quote {}) now)", text).unwrap();
    let message = kqml::kqml!("(tell :content {} :to b)", text).unwrap();
    assert_eq!((expr.as_expr().items().count(), message.params().count()), (3, 2));
    assert!(kqml::expr!("(say {} {})", text).is_err());
    assert_eq!(kqml::from_expr::<String>(message.get("content").unwrap()).unwrap(), text);
}
