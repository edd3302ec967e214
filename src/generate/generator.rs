//! Where the choices come from. The files beside this one turn them into text.

/// Writes KQML text by a series of choices, which come from a seed or from a fuzzer's bytes.
#[derive(Clone, Debug)]
pub struct Generator<'a> {
    source: Source<'a>,
    /// What has been written of the current item.
    pub(super) written: String,
    /// How many lists, quotations and comments are open.
    depth: usize,
}

#[derive(Clone, Debug)]
enum Source<'a> {
    /// The state of SplitMix64. No crate does this part, since its next version could change what
    /// a seed gives.
    Seed(u64),
    Bytes(&'a [u8]),
}

const MAX_DEPTH: usize = 6;

impl<'a> Generator<'a> {
    /// A generator that gives the same text for the same seed, on every platform.
    pub fn seeded(seed: u64) -> Self {
        Generator { source: Source::Seed(seed), written: String::new(), depth: 0 }
    }

    /// A generator whose choices are these bytes, about one each. When they run out, every choice
    /// is the first, and so the simplest.
    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Generator { source: Source::Bytes(bytes), written: String::new(), depth: 0 }
    }

    /// The bytes that no choice has used yet. A seeded generator has none.
    pub fn unused(&self) -> &'a [u8] {
        match self.source {
            Source::Seed(_) => &[],
            Source::Bytes(bytes) => bytes,
        }
    }

    /// Chooses a number that is less than `bound`, or 0 if that is 0.
    pub fn below(&mut self, bound: usize) -> usize {
        let bound = bound.max(1) as u64;
        let mut number = 0;
        match &mut self.source {
            Source::Seed(state) => {
                *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
                number = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
                number = (number ^ (number >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
                number ^= number >> 31;
            }
            Source::Bytes(bytes) => {
                let mut uncovered = bound - 1;
                while uncovered > 0 {
                    number = number << 8 | u64::from(*bytes.split_off_first().unwrap_or(&0));
                    uncovered >>= 8;
                }
            }
        }
        (number % bound) as usize
    }

    /// Chooses one of `items`.
    ///
    /// # Panics
    ///
    /// If there are none.
    pub fn pick<'i, T>(&mut self, items: &'i [T]) -> &'i T {
        &items[self.below(items.len())]
    }

    /// True once in so many times, and false when the bytes have run out.
    pub(super) fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == times - 1
    }

    /// The text that `write` writes.
    pub(super) fn spell(&mut self, write: impl FnOnce(&mut Self)) -> String {
        let outer = std::mem::take(&mut self.written);
        write(self);
        std::mem::replace(&mut self.written, outer)
    }

    pub(super) fn put(&mut self, text: &str) {
        self.written.push_str(text);
    }

    pub(super) fn put_one_of(&mut self, texts: &[&str]) {
        let text = self.pick(texts);
        self.put(text);
    }

    /// Calls `write` up to `most` times.
    pub(super) fn repeat(&mut self, most: usize, mut write: impl FnMut(&mut Self)) {
        for _ in 0..self.below(most + 1) {
            write(self);
        }
    }

    /// Whether there is room for another level. The limit keeps every item small.
    pub(super) fn can_nest(&self) -> bool {
        self.depth < MAX_DEPTH
    }

    /// Calls `write` one level down.
    pub(super) fn nest(&mut self, write: impl FnOnce(&mut Self)) {
        self.depth += 1;
        write(self);
        self.depth -= 1;
    }
}
