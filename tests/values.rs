//! Typed content, templates and bindings, through the public API.

mod strategies;

mod values {
    mod attributes;
    mod bindings;
    mod errors;
    mod properties;
    mod syntax_types;
    mod table;
    mod templates;
    mod untyped;
}

use std::fmt::Debug;

use kqml::ExprBuf;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct PriceOffer {
    model: String,
    unit_price: f64,
    in_stock: bool,
    note: Option<String>,
    sizes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Prix(String, u32);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Action {
    StandBy,
    Pay(u32),
    MoveTo(i32, i32),
    SetPrice { unit_price: u32, note: Option<String> },
}

/// A struct around any one value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Holder<T> {
    it: T,
}

const OFFER: &str = "(price-offer :model JET :unit-price 99.5 :in-stock t :sizes (3 4))";

fn offer() -> PriceOffer {
    let (model, sizes) = ("JET".into(), vec![3, 4]);
    PriceOffer { model, unit_price: 99.5, in_stock: true, note: None, sizes }
}

#[track_caller]
fn expr(text: &str) -> ExprBuf {
    text.parse().unwrap()
}

#[track_caller]
fn reads<T: Debug + PartialEq + DeserializeOwned>(text: &str, value: T) {
    assert_eq!(kqml::from_str::<T>(text), Ok(value), "{text}");
}

/// `value` is written as `text`, and read back from it.
#[track_caller]
fn both<T: Debug + PartialEq + Serialize + DeserializeOwned>(value: T, text: &str) {
    assert_eq!(kqml::to_string(&value).unwrap(), text);
    assert_eq!(kqml::from_expr::<T>(kqml::to_expr(&value).unwrap().as_expr()).as_ref(), Ok(&value));
    reads(text, value);
}

#[track_caller]
fn unreadable<T: Debug + DeserializeOwned>(text: &str, error: &str) {
    assert_eq!(kqml::from_str::<T>(text).unwrap_err().to_string(), error);
}

#[track_caller]
fn unwritable(value: impl Serialize, error: &str) {
    assert_eq!(kqml::to_string(&value).unwrap_err().to_string(), error);
}
