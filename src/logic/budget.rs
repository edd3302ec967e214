//! The limits on the work and the memory of one search.

use super::error::{Error, Result};

/// Work is counted in units. Visiting one part of a term takes one.
const UNITS_PER_STEP: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    units: usize,
    memory: usize,
}

impl Budget {
    /// A step is about the cost of trying one short fact or rule.
    pub fn new(steps: usize, memory: usize) -> Self {
        Budget { units: steps.saturating_mul(UNITS_PER_STEP), memory }
    }

    /// For work that is bounded by its steps alone.
    pub(super) fn of_steps(steps: usize) -> Self {
        Budget::new(steps, usize::MAX)
    }

    pub(super) fn spend(&mut self, units: usize) -> Result<()> {
        self.units = self.units.checked_sub(units).ok_or_else(|| exhausted("too many steps"))?;
        Ok(())
    }

    /// Pays for trying one fact, rule or answer, apart from the terms that this visits.
    pub(super) fn step(&mut self) -> Result<()> {
        self.spend(UNITS_PER_STEP / 2)
    }

    pub(super) fn allocate(&mut self, bytes: usize) -> Result<()> {
        self.memory = self.memory.checked_sub(bytes).ok_or_else(|| exhausted("too much memory"))?;
        Ok(())
    }

    pub fn steps_left(&self) -> usize {
        self.units / UNITS_PER_STEP
    }

    pub(super) fn memory_left(&self) -> usize {
        self.memory
    }
}

#[cold]
fn exhausted(what: &str) -> Error {
    Error::TooLarge(format!("the search takes {what}"))
}
