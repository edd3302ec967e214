//! Counts the steps that a test's thread takes through expressions, so that tests can bound work
//! without a clock.

use std::cell::Cell;

thread_local! {
    static STEPS: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn count(steps: usize) {
    STEPS.set(STEPS.get() + steps);
}

/// The steps that `act` takes.
pub(crate) fn of(act: impl FnOnce()) -> usize {
    let before = STEPS.get();
    act();
    STEPS.get() - before
}
