//! How far each move is from what a run is after.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::conversation::declared::{Move, Protocol};

/// The cost of a move from which nothing that is wanted can be reached.
pub(super) const UNREACHABLE: u64 = u64::MAX;

/// For each move, the least sum of the moves up to a wanted one and that one's `price`.
/// Only the moves that are `usable` count.
pub(super) fn costs(
    protocol: &Protocol,
    usable: impl Fn(&Move) -> bool,
    price: impl Fn(usize, &Move) -> Option<u64>,
) -> Vec<u64> {
    let mut arriving = vec![Vec::new(); protocol.states.len()];
    let mut waiting = BinaryHeap::new();
    for (place, step) in protocol.moves.iter().enumerate().filter(|(_, step)| usable(step)) {
        if !protocol.states[step.to].is_end {
            arriving[step.to].push(place);
        }
        waiting.extend(price(place, step).map(|price| Reverse((price, place))));
    }
    let mut costs = vec![UNREACHABLE; protocol.moves.len()];
    while let Some(Reverse((cost, place))) = waiting.pop() {
        if cost < costs[place] {
            costs[place] = cost;
            let earlier = std::mem::take(&mut arriving[protocol.moves[place].from]);
            waiting.extend(earlier.into_iter().map(|place| Reverse((cost + 1, place))));
        }
    }
    costs
}

/// For each move, how many more it takes to reach an end.
pub(super) fn to_end(protocol: &Protocol, usable: impl Fn(&Move) -> bool) -> Vec<u64> {
    costs(protocol, usable, |_, step| protocol.states[step.to].is_end.then_some(0))
}

/// For each move, how many more it takes to reach `state`.
pub(super) fn to_state(protocol: &Protocol, state: usize) -> Vec<u64> {
    costs(protocol, |_| true, |_, step| (step.to == state).then_some(0))
}
