//! What the checks have found, and how long they may go on looking.

use std::ops::Range;

use crate::conversation::declared::flaw::Flaw;

/// The most findings with one code. The rest show once those are mended.
const MAX_OF_A_CODE: usize = 20;

#[derive(Default)]
pub(super) struct Findings(pub Vec<Flaw>);

impl Findings {
    pub fn is_full(&self, code: &str) -> bool {
        self.0.iter().filter(|flaw| flaw.code() == code).count() >= MAX_OF_A_CODE
    }

    /// Adds a finding, unless its place has one with this code. `finish` adds its cure and path.
    pub fn add(
        &mut self,
        code: &'static str,
        span: &Range<usize>,
        problem: String,
        finish: impl FnOnce(Flaw) -> Flaw,
    ) {
        let is_known = self.0.iter().any(|flaw| flaw.code() == code && flaw.span == *span);
        if !is_known && !self.is_full(code) {
            self.0.push(finish(Flaw::error_at(code, span.clone(), problem)));
        }
    }
}

/// The steps that a search may still take.
pub(super) struct Budget(pub usize);

/// A search has used up its [`Budget`].
pub(super) struct Exhausted;

impl Budget {
    pub fn spend(&mut self, steps: usize) -> Result<(), Exhausted> {
        self.0 = self.0.checked_sub(steps).ok_or(Exhausted)?;
        Ok(())
    }
}
