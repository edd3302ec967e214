//! The library's generator, as strategies for the property tests.

use kqml::generate::Generator;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The same cases on every run. `PROPTEST_CASES` asks for more of them.
pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1993),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// What `write` makes of up to `most` random choices. Fewer and smaller choices give simpler text,
/// so a failure shrinks.
pub fn generated(
    most: usize,
    write: fn(&mut Generator<'_>) -> String,
) -> impl Strategy<Value = String> {
    prop::collection::vec(any::<u8>(), 0..most)
        .prop_map(move |choices| write(&mut Generator::from_bytes(&choices)))
}

pub fn text() -> impl Strategy<Value = String> {
    generated(64, |generator| generator.text())
}

pub fn expression() -> impl Strategy<Value = String> {
    generated(400, |generator| generator.expression())
}
