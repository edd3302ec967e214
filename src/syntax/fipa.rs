//! Tells a file of FIPA-ACL from one of KQML, and spells strings for such a file.
//!
//! In FIPA's strings a backslash escapes only a quote, and `#N"` counts bytes. They are held in
//! KQML's spelling, like any other string.

use std::borrow::Cow;

use super::grammar::{Token, token, tokens};
use super::leaves::Mode;

/// How far into a file's first message an identifier is looked for.
const WINDOW_BYTES: usize = 4096;

/// A search of one message for a `:sender` or `:receiver` that is an `agent-identifier`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct IdentifierSearch {
    at: usize,
    depth: usize,
    /// Whether only `(` and `set` have come since one of those two names.
    is_at_agent: bool,
}

impl IdentifierSearch {
    /// Whether a first message that is whole in `input` is sure to be KQML, so that no search need
    /// begin. It then has no identifier, and nothing that FIPA's rules would end elsewhere.
    pub fn is_needless(&self, input: &[u8]) -> bool {
        let window = input[..input.len().min(WINDOW_BYTES)].to_ascii_lowercase();
        self.at == 0
            && memchr::memchr2(b'\\', b'#', &window).is_none()
            && memchr::memmem::find(&window, b"agent-identifier").is_none()
    }

    /// Whether the message that `input` starts with has one. `None` means that more input is needed.
    pub fn run(&mut self, input: &[u8], ended: bool, max_bytes: usize) -> Option<bool> {
        let limit = WINDOW_BYTES.min(max_bytes);
        let window = &input[..input.len().min(limit)];
        loop {
            let rest = &window[self.at..];
            let (after, kind) = match Mode::Streaming.parse(token(true), rest) {
                Ok(found) => found,
                Err(nom::Err::Incomplete(_)) if !ended && window.len() < limit => return None,
                Err(_) => return Some(false),
            };
            let text = &rest[..rest.len() - after.len()];
            let is = |word: &str| text.eq_ignore_ascii_case(word.as_bytes());
            self.at += text.len();
            match kind {
                Token::Space | Token::Comment => {}
                Token::Open => self.depth += 1,
                Token::Close if self.depth <= 1 => return Some(false),
                Token::Close => (self.depth, self.is_at_agent) = (self.depth - 1, false),
                _ if self.depth == 1 => self.is_at_agent = is(":sender") || is(":receiver"),
                _ if self.is_at_agent && is("agent-identifier") => return Some(true),
                _ => self.is_at_agent &= is("set"),
            }
        }
    }
}

/// KQML text with its strings as FIPA spells them, so that a file of FIPA-ACL reads back the same.
pub(crate) fn as_fipa_spells(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let (mut spelled, mut copied) = (String::with_capacity(text.len()), 0);
    for (_, span) in tokens(text.as_bytes()).filter(|(kind, _)| *kind == Token::String) {
        spelled.push_str(&text[copied..span.start]);
        copied = span.end;
        let (mut value, mut chars) = (String::new(), text[span.start + 1..span.end - 1].chars());
        while let Some(c) = chars.next() {
            value.extend(if c == '\\' { chars.next() } else { Some(c) });
        }
        // A last backslash would escape the closing quote.
        spelled += &if value.ends_with('\\') {
            format!("#{}\"{value}", value.len())
        } else {
            format!("\"{}\"", value.replace('"', "\\\""))
        };
    }
    (spelled + &text[copied..]).into()
}
