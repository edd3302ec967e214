//! Text that compares without case.
//!
//! Every routed message meets the functions that are inlined here, and a `release` build has no LTO.

use std::fmt;
use std::hash::{Hash, Hasher};

use indexmap::Equivalent;
use smol_str::SmolStr;

/// A one in each of eight bytes, for sums on all eight at once.
const ONES: u64 = u64::from_ne_bytes([1; 8]);

/// The name of an agent, group, topic or label. It keeps its spelling, and compares without
/// regard to the case of ASCII letters.
#[derive(Clone, Default)]
pub struct Name(SmolStr);

impl Name {
    /// The name as it was spelled.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Name(text.into())
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        same(&self.0, &other.0)
    }
}

impl Eq for Name {}

impl PartialEq<str> for Name {
    fn eq(&self, other: &str) -> bool {
        same(&self.0, other)
    }
}

impl PartialEq<&str> for Name {
    fn eq(&self, other: &&str) -> bool {
        same(&self.0, other)
    }
}

impl Hash for Name {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        Caseless(&self.0).hash(state);
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

/// Text of up to this length fits in two machine words, as nearly all names do.
const SHORT_BYTES: usize = 16;

/// Short text as two words. They may overlap, but every byte is in one of them.
#[inline]
fn as_words(short: &[u8]) -> [u64; 2] {
    if let (Some(first), Some(last)) = (short.first_chunk(), short.last_chunk()) {
        [u64::from_le_bytes(*first), u64::from_le_bytes(*last)]
    } else if let (Some(first), Some(last)) = (short.first_chunk(), short.last_chunk()) {
        [u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into()]
    } else {
        let byte = |at: usize| u64::from(short.get(at).copied().unwrap_or(0));
        [byte(0) | byte(1) << 8 | byte(2) << 16, 0]
    }
}

/// Lowers the ASCII capitals among eight bytes at once.
#[inline]
fn lower(word: u64) -> u64 {
    let ascii = word & (ONES * 0x7f);
    // Each sum carries into a byte's top bit if that byte is the letter or comes after it.
    let from = |letter: u8| ascii + ONES * u64::from(0x80 - letter);
    let capitals = from(b'A') & !from(b'Z' + 1) & !word & (ONES << 7);
    word | capitals >> 2
}

/// Short text in lower case, as one number.
#[inline]
fn lowered(short: &[u8]) -> u128 {
    let [first, last] = as_words(short);
    u128::from(lower(first)) << 64 | u128::from(lower(last))
}

/// Compares two names without case.
#[inline]
pub(super) fn same(left: &str, right: &str) -> bool {
    same_bytes(left.as_bytes(), right.as_bytes())
}

/// It tries an exact comparison first, which is faster and usually enough.
#[inline]
pub(super) fn same_bytes(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len()
        && (left.len() <= SHORT_BYTES && as_words(left) == as_words(right)
            || same_when_lowered(left, right))
}

fn same_when_lowered(left: &[u8], right: &[u8]) -> bool {
    let mut pieces = left.chunks(SHORT_BYTES).zip(right.chunks(SHORT_BYTES));
    pieces.all(|(left, right)| lowered(left) == lowered(right))
}

/// A borrowed name. It is used to look up a [`Name`] in a map without building one.
#[derive(Clone, Copy)]
pub(crate) struct Caseless<'a>(pub &'a str);

impl Hash for Caseless<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let mut rest = self.0.as_bytes();
        while rest.len() > SHORT_BYTES {
            let (piece, after) = rest.split_at(SHORT_BYTES);
            state.write_u128(lowered(piece));
            rest = after;
        }
        state.write_u128(lowered(rest));
        state.write_u8(self.0.len() as u8);
    }
}

impl PartialEq for Caseless<'_> {
    fn eq(&self, other: &Self) -> bool {
        same(self.0, other.0)
    }
}

impl Eq for Caseless<'_> {}

impl Equivalent<Name> for Caseless<'_> {
    fn equivalent(&self, name: &Name) -> bool {
        *name == *self.0
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, RandomState};

    use super::*;

    #[test]
    fn every_byte_at_every_place_counts_as_the_standard_library_says() {
        let hasher = RandomState::new();
        for byte in 0..=u8::MAX {
            assert_eq!(lower(ONES * u64::from(byte)), ONES * u64::from(byte.to_ascii_lowercase()));
        }
        for len in 1..40 {
            let plain = "a".repeat(len);
            assert_ne!(hasher.hash_one(Caseless(&plain)), hasher.hash_one(Caseless(&plain[1..])));
            for (at, other) in (0..len).flat_map(|at| ["A", "b", "!", "@"].map(|it| (at, it))) {
                let changed = [&plain[..at], other, &plain[at + 1..]].concat();
                let hashes = [&plain, &changed].map(|text| hasher.hash_one(Caseless(text)));
                assert_eq!(same(&plain, &changed), other == "A", "{changed}");
                assert_eq!(hashes[0] == hashes[1], other == "A", "{changed}");
            }
        }
    }
}
