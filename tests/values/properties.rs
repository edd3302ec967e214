//! Laws that hold for any value.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use kqml::{ExprBuf, Performative, kqml};
use proptest::collection::{btree_map, vec};
use proptest::option::of;
use proptest::prelude::*;
use proptest::sample::select;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::strategies::{expression, seeded, text};
use crate::{Holder, expr};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Rich {
    Nil,
    T,
    Scalars(String, char, bool, i128, f64, f32, ()),
    Options(Option<bool>, Option<Option<bool>>, Option<()>, Option<String>),
    Raw(ExprBuf, Holder<Option<ExprBuf>>),
    Json(Value, Holder<Value>, Holder<Option<Value>>),
    Untyped(Tagged, Box<Flat>, Adjacent, Vec<Untagged>),
    Many(Vec<Option<Rich>>),
    Fields { first_one: Box<Rich>, second: Option<Box<Rich>>, third: Wrapper },
    Named(BTreeMap<String, Rich>),
    Keyed(BTreeMap<Option<String>, Rich>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Wrapper(Option<bool>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Plain {
    is_on: bool,
    maybe: Option<bool>,
    some_text: Option<String>,
    texts: Vec<String>,
    number: f64,
    json: Value,
    either: Untagged,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Bare,
    Wrapped(Plain),
    Nested { inner_value: Plain },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "value")]
enum Adjacent {
    Bare,
    Wrapped(Option<bool>),
    Nested { inner_value: Plain },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Nothing,
    Whole(i64),
    Real(f64),
    Text(String),
    Point { x: i64, is_on: bool },
    Texts(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Flat {
    own_flag: bool,
    #[serde(flatten)]
    plain: Plain,
    #[serde(flatten)]
    more: Holder<Vec<Option<bool>>>,
}

pub fn awkward() -> impl Strategy<Value = String> {
    let words = "nil NIL t true false null ?x 12 -0 1e3 .5 inf :k : a A a_b a-b . * &key &map &tuple &expr {} //x \
                 #| |# | , #3\" \u{feff} \u{a0} \0";
    prop_oneof![select(words.split(' ').collect::<Vec<_>>()).prop_map(String::from), text()]
}

fn float() -> impl Strategy<Value = f64> {
    prop_oneof![any::<f64>(), any::<i8>().prop_map(f64::from)]
}

pub fn json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        of(any::<bool>()).prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        float().prop_map(Value::from),
        awkward().prop_map(Value::from),
    ];
    leaf.prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            4 => vec(inner.clone(), 0..4).prop_map(Value::from),
            4 => vec(("[a-c_:1]{1,2}", inner.clone()), 1..3).prop_map(Value::from_iter),
            1 => vec((awkward(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn untagged() -> impl Strategy<Value = Untagged> {
    prop_oneof![
        Just(Untagged::Nothing),
        any::<i64>().prop_map(Untagged::Whole),
        float().prop_map(Untagged::Real),
        awkward().prop_map(Untagged::Text),
        any::<(i64, bool)>().prop_map(|(x, is_on)| Untagged::Point { x, is_on }),
        vec(awkward(), 0..4).prop_map(Untagged::Texts),
    ]
}

prop_compose! {
    fn plain()(
        (is_on, maybe) in any::<(bool, Option<bool>)>(),
        some_text in of(awkward()),
        texts in vec(awkward(), 0..4),
        number in float(),
        json in json(),
        either in untagged(),
    ) -> Plain {
        Plain { is_on, maybe, some_text, texts, number, json, either }
    }
}

prop_compose! {
    fn untyped()(
        plain in plain(),
        it in vec(any::<Option<bool>>(), 0..3),
        others in vec(untagged(), 0..3),
        variant in 0..3,
    ) -> Rich {
        let inner = || plain.clone();
        let (tagged, adjacent) = match variant {
            0 => (Tagged::Bare, Adjacent::Bare),
            1 => (Tagged::Wrapped(inner()), Adjacent::Wrapped(plain.maybe)),
            _ => (Tagged::Nested { inner_value: inner() }, Adjacent::Nested { inner_value: inner() }),
        };
        let flat = Flat { own_flag: plain.is_on, plain, more: Holder { it } };
        Rich::Untyped(tagged, Box::new(flat), adjacent, others)
    }
}

fn rich() -> impl Strategy<Value = Rich> {
    let raw = || expression().prop_map(|text| expr(&text));
    let leaf = prop_oneof![
        select(vec![Rich::Nil, Rich::T]),
        (awkward(), any::<(char, bool, i128, f32)>(), float())
            .prop_map(|(a, (b, c, d, f), e)| Rich::Scalars(a, b, c, d, e, f, ())),
        (any::<(Option<bool>, Option<Option<bool>>, Option<()>)>(), of(awkward()))
            .prop_map(|((a, b, c), d)| Rich::Options(a, b, c, d)),
        (raw(), of(raw())).prop_map(|(a, it)| Rich::Raw(a, Holder { it })),
        (json(), json(), of(json())).prop_map(|(a, b, c)| Rich::Json(
            a,
            Holder { it: b },
            Holder { it: c }
        )),
        untyped(),
    ];
    leaf.prop_recursive(3, 8, 3, |inner| {
        let boxed = inner.clone().prop_map(Box::new);
        prop_oneof![
            vec(of(inner.clone()), 0..3).prop_map(Rich::Many),
            (boxed.clone(), of(boxed), any::<Option<bool>>()).prop_map(
                |(first_one, second, it)| Rich::Fields { first_one, second, third: Wrapper(it) }
            ),
            btree_map(awkward(), inner.clone(), 0..3).prop_map(Rich::Named),
            btree_map(of(awkward()), inner, 0..3).prop_map(Rich::Keyed),
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_value_reads_back_equal_or_is_not_written(value in rich()) {
        match kqml::to_expr(&value) {
            Ok(written) => {
                prop_assert_eq!(&expr(&written.to_string()), &written);
                prop_assert_eq!(kqml::from_expr(written.as_expr()), Ok(value.clone()));
                for text in [format!("{written}"), format!("{written:#}")] {
                    prop_assert_eq!(kqml::from_str(&text), Ok(value.clone()), "{}", text);
                }
            }
            Err(error) => {
                let error = error.to_string();
                prop_assert!(error.contains("read back as `None`"), "{}", error);
            }
        }
    }

    #[test]
    fn any_text_reads_back_equal(text in prop_oneof![awkward(), any::<String>(), "[ -~]{1,3}"]) {
        prop_assert_eq!(kqml::from_str(&kqml::to_string(&text).unwrap()), Ok(text));
    }

    #[test]
    fn no_text_changes_a_template(a in awkward(), b in prop_oneof![awkward(), expression()]) {
        let message = kqml!("(tell :receiver {} :content (p {} '{}) :z 1)", a, b, a).unwrap();
        for text in [format!("{message}"), format!("{message:#}")] {
            let again: Performative = text.parse().unwrap();
            prop_assert_eq!(&again, &message);
            let parts: Vec<_> = again.as_expr().descendants().collect();
            prop_assert_eq!(parts.len(), 12);
            for (part, given) in [(parts[3], &a), (parts[7], &b), (parts[9], &a)] {
                prop_assert_eq!(&*part.text(), given);
                prop_assert!(!part.is_variable() && part.as_keyword().is_none());
                prop_assert!(part.as_f64().is_none() && part.as_bool().is_none());
            }
        }
    }

    #[test]
    fn equal_expressions_hash_equally(text in expression()) {
        // The same item at another offset, with words in capitals and needless escapes.
        fn respell(it: kqml::Expr<'_>) -> String {
            let items: Vec<_> = it.items().map(respell).collect();
            if let Some(string) = it.as_string() {
                format!("\"{}\"", string.chars().flat_map(|c| ['\\', c]).collect::<String>())
            } else if it.is_list() {
                format!("({})", items.join(" "))
            } else if let [quoted] = &items[..] {
                format!("{}{quoted}", &it.as_str()[..1])
            } else {
                it.as_str().to_ascii_uppercase()
            }
        }
        let (original, hasher) = (expr(&text), RandomState::new());
        let around = expr(&format!("(a {})", respell(original.as_expr())));
        let other = around.as_expr().item(1).unwrap();
        prop_assert_eq!(original.as_expr(), other);
        prop_assert_eq!(hasher.hash_one(&original), hasher.hash_one(other));
        prop_assert_eq!(hasher.hash_one(&original), hasher.hash_one(other.to_buf()));
    }
}
