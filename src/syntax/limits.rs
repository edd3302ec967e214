//! The limits on the length and nesting of a message.

use std::borrow::Cow;

/// Brings text that was stored under an older grammar up to date.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rewrite(pub fn(&[u8]) -> Cow<'_, [u8]>);

/// There is only one rewrite, and the addresses of functions cannot be compared.
impl PartialEq for Rewrite {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Rewrite {}

/// How large a message may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub(crate) max_bytes: usize,
    pub(crate) max_depth: usize,
    /// What is done to each message of an export before it is parsed.
    pub(crate) rewrite: Option<Rewrite>,
    /// Whether `;` begins a comment inside a message. To TRIPS, it begins a word.
    pub(crate) has_line_comments: bool,
    /// Whether bytes that are not UTF-8 become U+FFFD, as they do in TRIPS.
    pub(crate) replaces_bad_bytes: bool,
    /// Whether the text is FIPA-ACL, whose strings have rules of their own.
    pub(crate) is_fipa: bool,
}

impl Default for Limits {
    /// 16 MiB and 256 levels.
    fn default() -> Self {
        Limits {
            max_bytes: 16 << 20,
            max_depth: 256,
            rewrite: None,
            has_line_comments: true,
            replaces_bad_bytes: false,
            is_fipa: false,
        }
    }
}

impl Limits {
    /// Limits that admit any message that a facilitator could have accepted, with room for a record
    /// or frame around it.
    #[cfg(feature = "store")]
    pub(crate) const WRAPPED: Limits = Limits {
        max_bytes: 1 << 31,
        max_depth: 1010,
        rewrite: None,
        has_line_comments: true,
        replaces_bad_bytes: false,
        is_fipa: false,
    };

    /// Sets the length of a message, up to 1 GiB.
    #[must_use]
    pub fn max_bytes(self, bytes: usize) -> Self {
        Limits { max_bytes: bytes.clamp(1, 1 << 30), ..self }
    }

    /// Sets the levels of nesting, up to 1,000.
    #[must_use]
    pub fn max_depth(self, levels: usize) -> Self {
        Limits { max_depth: levels.clamp(1, 1000), ..self }
    }
}
