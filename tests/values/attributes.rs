//! Each kind of value, inside each of serde's attributes, reads back equal or is not written.

use std::collections::BTreeMap;
use std::fmt::Debug;

use kqml::ExprBuf;
use proptest::collection::{btree_map, vec};
use proptest::option::of;
use proptest::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::properties::{awkward, json};
use crate::strategies::{expression, seeded};
use crate::{Action, Holder, Prix, expr};

macro_rules! types {
    ($($item:item)*) => {$(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] $item)*};
}

type Holders = (Holder<Option<String>>, Holder<Maybe>, Holder<bool>, Holder<Clear<Option<u8>>>);

types! {
    struct Marker;
    struct Maybe(Option<bool>);
    #[serde(transparent)]
    struct Clear<T> { it: T }

    #[serde(rename_all = "camelCase")]
    struct Common {
        coupon_code: Option<String>,
        #[serde(rename = "in-stock")]
        is_stocked: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        flag_list: Vec<Option<bool>>,
        #[serde(rename = "ID", default)]
        id: u64,
        scalars: (char, i64, f32, f64, (), Marker),
        actions: Vec<Action>,
        by_name: BTreeMap<String, Vec<String>>,
        by_number: BTreeMap<i8, Prix>,
        by_action: BTreeMap<Action, bool>,
        holders: Holders,
        goal: ExprBuf,
        json: Value,
    }

    #[serde(tag = "type", rename_all = "snake_case")]
    enum Internal<T> {
        Bare,
        Wrapped(Holder<T>),
        Fields { the_value: T },
        #[serde(rename_all = "kebab-case")]
        Renamed { the_value: T, note_text: Option<String> },
    }

    #[serde(tag = "t", content = "c")]
    enum Adjacent<T> {
        Bare,
        Wrapped(T),
        Pair(T, bool),
        #[serde(rename_all = "PascalCase")]
        Renamed { the_value: T, note_text: Option<String> },
    }

    #[serde(untagged)]
    enum Untagged<T> {
        Nothing,
        Flag(bool),
        Text(String),
        Pair(T, bool),
        Wrapped(Holder<T>),
        Point { x: i8, note_text: Option<String> },
    }

    struct Flat<T> {
        own_value: T,
        #[serde(flatten)]
        held: Holder<T>,
        #[serde(flatten)]
        tagged: Internal<bool>,
    }

    struct Open<K: Ord> {
        #[serde(flatten)]
        rest: BTreeMap<K, Action>,
    }
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        Just(Action::StandBy),
        any::<u32>().prop_map(Action::Pay),
        any::<(i32, i32)>().prop_map(|(x, y)| Action::MoveTo(x, y)),
        of(awkward()).prop_map(|note| Action::SetPrice { unit_price: 1, note }),
    ]
}

prop_compose! {
    fn common()(
        (coupon_code, note) in (of(awkward()), of(awkward())),
        (is_stocked, id, maybe, small) in any::<(bool, u64, Option<bool>, Option<u8>)>(),
        flag_list in vec(any::<Option<bool>>(), 0..3),
        (a, b, c, d) in any::<(char, i64, f32, f64)>(),
        actions in vec(action(), 0..3),
        by_name in btree_map(awkward(), vec(awkward(), 0..3), 0..3),
        by_number in btree_map(any::<i8>(), awkward().prop_map(|it| Prix(it, 1)), 0..3),
        by_action in btree_map(action(), any::<bool>(), 0..3),
        goal in expression().prop_map(|text| expr(&text)),
        json in json(),
    ) -> Common {
        let scalars = (a, b, c, d, (), Marker);
        let holders = (
            Holder { it: note },
            Holder { it: Maybe(maybe) },
            Holder { it: is_stocked },
            Holder { it: Clear { it: small } },
        );
        Common {
            coupon_code, is_stocked, flag_list, id, scalars, actions, by_name, by_number, by_action,
            holders, goal, json,
        }
    }
}

trait Data: Clone + Debug + PartialEq + Serialize + DeserializeOwned {}
impl<T: Clone + Debug + PartialEq + Serialize + DeserializeOwned> Data for T {}

/// Panics unless `value` reads back equal, or else gives the reason why it is not written.
fn refusal<T: Data>(value: T) -> Option<String> {
    match kqml::to_string(&value) {
        Ok(text) => assert_eq!(kqml::from_str(&text), Ok(value), "{text}"),
        Err(error) => return Some(error.to_string()),
    }
    None
}

/// The refusals of `value` inside each attribute.
fn refusals<T: Data>(value: T, note: Option<String>) -> Vec<String> {
    let it = || value.clone();
    let held = || Holder { it: it() };
    let adjacent = || Adjacent::Renamed { the_value: it(), note_text: note.clone() };
    let outcomes = [
        refusal(held()),
        refusal(Clear { it: it() }),
        refusal([
            Internal::Bare,
            Internal::Wrapped(held()),
            Internal::Fields { the_value: it() },
            Internal::Renamed { the_value: it(), note_text: note.clone() },
        ]),
        refusal([Adjacent::Bare, Adjacent::Wrapped(it()), Adjacent::Pair(it(), false)]),
        refusal(adjacent()),
        refusal(Internal::Fields { the_value: adjacent() }),
        refusal([
            Untagged::Nothing,
            Untagged::Flag(false),
            Untagged::Text(note.clone().unwrap_or_default()),
            Untagged::Pair(held(), false),
            Untagged::Wrapped(Holder { it: held() }),
            Untagged::Point { x: 1, note_text: note.clone() },
        ]),
        refusal(Flat { own_value: it(), held: held(), tagged: Internal::Bare }),
    ];
    outcomes.into_iter().flatten().collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn common_shapes_are_never_refused(value in common(), note in of(awkward())) {
        prop_assert_eq!(refusals(value, note), [""; 0]);
    }

    #[test]
    fn a_flattened_map_is_never_refused(
        by_name in btree_map(awkward(), action(), 0..3),
        by_number in btree_map(any::<i8>(), action(), 0..3),
    ) {
        prop_assert_eq!(refusal((Open { rest: by_name }, Open { rest: by_number })), None);
    }

    #[test]
    fn rare_shapes_read_back_equal_or_are_refused_with_the_cause(
        options in any::<(Option<Option<bool>>, Option<()>)>(),
        wide in any::<(Option<i128>, Option<u128>)>(),
    ) {
        for error in refusals((options, wide), None) {
            prop_assert!(error.contains("back as `None`") || error.contains("128-bit"), "{}", error);
        }
    }
}
