//! Plays seeded random traffic through a `Bus`, and through the facilitator with a timeline that reads
//! its traces. `tests/net/accounts.rs` does the like through the client.
//!
//! The agents ask, answer, cancel, reuse labels, meddle, fall behind and leave. Their books have to
//! balance: each question ends once and with its own answers, and each message is delivered or its
//! sender is told.

mod agents;
mod worlds;

use std::collections::BTreeSet;

use agents::Agents;
use worlds::{OnBus, OnFacilitator, World};

const SEEDS: u64 = 200;
const STEPS: usize = 150;

/// Plays every seed, and returns the kinds of thing that happened.
fn play<W: World>(world: impl Fn() -> W) -> BTreeSet<String> {
    let mut seen = BTreeSet::new();
    for seed in 0..SEEDS {
        let mut agents = Agents::new(world(), seed);
        for _ in 0..STEPS {
            agents.step();
        }
        seen.extend(agents.close_books());
    }
    seen
}

#[track_caller]
fn assert_seen(seen: &BTreeSet<String>, wanted: &str) {
    for kind in wanted.split(' ') {
        assert!(seen.contains(kind), "no seed has {kind}, only {seen:?}");
    }
}

#[test]
fn the_books_balance_at_the_facilitator_and_a_timeline_agrees() {
    let seen = play(OnFacilitator::new);
    assert_seen(&seen, "answer row update brokered called-off relabelled bystander");
    assert_seen(&seen, "timeout disconnected mailbox-full invalid mail-returned");
}

#[test]
fn the_books_balance_on_a_bus() {
    let seen = play(OnBus::new);
    assert_seen(&seen, "answer row update called-off relabelled bystander");
    assert_seen(&seen, "disconnected mailbox-full");
}
