//! Seeded generators for the property tests.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

/// The same cases on every run. `PROPTEST_CASES` asks for more of them.
pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1993),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Short text, rich in the characters that KQML gives a meaning.
pub fn text() -> impl Strategy<Value = String> {
    "[abAB1é😀 \\n\\r\\t()\"\\\\|;#':,]{0,8}"
}

fn atom() -> impl Strategy<Value = String> {
    let odd_words = "nil NIL t true null 3 3.0 -0 007 1e3 ?x . * | , :a :A :b-c :expr ONT::X don't \
                     a;b C# #$Dog #\\( |a)b| x|\\|| café json";
    let quoted = |text: String| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    prop_oneof![
        3 => "[a-zA-Z][a-z0-9-]{0,14}",
        4 => select(odd_words.split(' ').collect::<Vec<_>>()).prop_map(String::from),
        2 => text().prop_map(quoted),
        1 => text().prop_map(|text| format!("#{}\"{text}", text.chars().count())),
    ]
}

/// The text of a well-formed expression, with uneven spacing and comments that say `note`.
pub fn expression() -> impl Strategy<Value = String> {
    atom().prop_recursive(4, 32, 6, |inner| {
        let gap = select(&[" ", " ", " ", "\n", "\r\n\t", "\u{a0}", " ; note\n", " #| note |# "]);
        let list = prop::collection::vec((inner.clone(), gap), 0..6).prop_map(|items| {
            format!("({})", items.into_iter().map(|(item, gap)| item + gap).collect::<String>())
        });
        let quotation =
            (select(&["'", "`", ","]), inner).prop_map(|(mark, item)| format!("{mark}{item}"));
        prop_oneof![5 => list, 1 => quotation]
    })
}
