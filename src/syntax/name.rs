//! Text that compares without case.

use std::fmt;
use std::hash::{Hash, Hasher};

use indexmap::Equivalent;
use smol_str::SmolStr;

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
        self.0.eq_ignore_ascii_case(&other.0)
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

/// Compares two names without case. It tries an exact comparison first, which is faster and usually
/// enough.
#[inline]
pub(super) fn same(left: &str, right: &str) -> bool {
    left.len() == right.len() && (left == right || left.eq_ignore_ascii_case(right))
}

/// A borrowed name. It is used to look up a [`Name`] in a map without building one.
#[derive(Clone, Copy)]
pub(crate) struct Caseless<'a>(pub &'a str);

impl Hash for Caseless<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for chunk in self.0.as_bytes().chunks(32) {
            if !chunk.iter().any(u8::is_ascii_uppercase) {
                state.write(chunk);
                continue;
            }
            let mut folded = [0; 32];
            folded[..chunk.len()].copy_from_slice(chunk);
            folded.make_ascii_lowercase();
            state.write(&folded[..chunk.len()]);
        }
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
