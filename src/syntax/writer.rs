//! Writes wire-form text and its tape together, so that nothing built is parsed again.

use std::fmt::Display;

use super::expr::{Expr, ExprBuf, Node};
use super::grammar::{is_atom, is_word};
use super::strict::is_strict_word;

/// Appends `string` to `text` between quotes, with its own quotes and backslashes escaped.
pub(super) fn push_string(text: &mut String, string: &str) {
    text.push('"');
    let mut copied = 0;
    for at in memchr::memchr2_iter(b'"', b'\\', string.as_bytes()) {
        text.push_str(&string[copied..at]);
        text.push('\\');
        copied = at;
    }
    text.push_str(&string[copied..]);
    text.push('"');
}

/// Appends `word` between bars, so that it reads back as one word. Bars cannot hold a line end, which
/// becomes a space.
fn push_barred(text: &mut String, word: &str) {
    text.push('|');
    for (at, character) in word.char_indices() {
        let character = if matches!(character, '\n' | '\r') { ' ' } else { character };
        // A bar that is followed by a space or `)` would be a word by itself.
        if matches!(character, '|' | '\\') || at == 0 && !character.is_alphanumeric() {
            text.push('\\');
        }
        text.push(character);
    }
    text.push('|');
}

/// Builds one expression, item by item. It adds the spaces between items itself, and whatever it is
/// given, its text reads back as the same items.
#[derive(Debug, Default)]
pub(crate) struct Writer {
    text: String,
    tape: Vec<Node>,
    /// The tape indices of the lists and quotations that are still open.
    open: Vec<usize>,
    needs_space: bool,
}

impl Writer {
    pub fn new() -> Self {
        Self::default()
    }

    /// Begins a message. `verb` must be a word.
    pub fn message(verb: &str) -> Self {
        Self::message_with_room(verb, 128, 16)
    }

    /// As `message`, with room for about this many bytes and nodes.
    pub fn message_with_room(verb: &str, bytes: usize, nodes: usize) -> Self {
        let mut writer = Self::with_capacity(bytes, nodes);
        writer.open().word(verb);
        writer
    }

    pub fn with_capacity(bytes: usize, nodes: usize) -> Self {
        Writer {
            text: String::with_capacity(bytes),
            tape: Vec::with_capacity(nodes),
            ..Self::default()
        }
    }

    /// The length of the text so far.
    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// A place between two items of a list, which `rewind` can go back to.
    pub(super) fn checkpoint(&self) -> (usize, usize) {
        (self.text.len(), self.tape.len())
    }

    pub(super) fn rewind(&mut self, (bytes, nodes): (usize, usize)) {
        self.text.truncate(bytes);
        self.tape.truncate(nodes);
    }

    fn begin_item(&mut self) -> u32 {
        if self.needs_space {
            self.text.push(' ');
        }
        self.text.len() as u32
    }

    fn end_item(&mut self) -> &mut Self {
        self.needs_space = true;
        while let Some(&index) = self.open.last() {
            if self.text.as_bytes()[self.tape[index].start as usize] == b'(' {
                break;
            }
            self.end_innermost();
        }
        self
    }

    fn end_innermost(&mut self) {
        if let Some(index) = self.open.pop() {
            self.tape[index].end = self.text.len() as u32;
            self.tape[index].size = (self.tape.len() - index) as u32;
        }
    }

    fn leaf(&mut self, write: impl FnOnce(&mut String)) -> &mut Self {
        let start = self.begin_item();
        write(&mut self.text);
        self.tape.push(Node { start, end: self.text.len() as u32, size: 1 });
        self.end_item()
    }

    /// Begins a list if `mark` is `(`. If it is a quote mark, begins a quotation, which ends after
    /// the next item.
    pub fn begin(&mut self, mark: char) -> &mut Self {
        let start = self.begin_item();
        self.text.push(mark);
        self.open.push(self.tape.len());
        self.tape.push(Node { start, end: start, size: 1 });
        self.needs_space = false;
        self
    }

    pub fn open(&mut self) -> &mut Self {
        self.begin('(')
    }

    pub fn close(&mut self) -> &mut Self {
        self.text.push(')');
        self.end_innermost();
        self.end_item()
    }

    /// Adds one token that is in wire form. Text that is not goes between bars.
    pub fn word(&mut self, word: &str) -> &mut Self {
        self.leaf(|text| if is_atom(word) { text.push_str(word) } else { push_barred(text, word) })
    }

    /// Adds `:name`. A name that would not read back goes between bars.
    pub fn key(&mut self, name: &str) -> &mut Self {
        self.leaf(|text| {
            let start = text.len();
            text.push(':');
            text.push_str(name);
            if name.is_empty() || !is_word(&text[start..]) {
                text.truncate(start + 1);
                push_barred(text, name);
            }
        })
    }

    pub fn number(&mut self, number: impl Display) -> &mut Self {
        self.word(&number.to_string())
    }

    pub fn string(&mut self, string: &str) -> &mut Self {
        self.leaf(|text| push_string(text, string))
    }

    /// Adds a word if `text` is one in the strict grammar, and otherwise a string.
    pub fn atom(&mut self, text: &str) -> &mut Self {
        if is_strict_word(text) { self.leaf(|own| own.push_str(text)) } else { self.string(text) }
    }

    pub fn expr(&mut self, expr: Expr<'_>) -> &mut Self {
        let shift = self.begin_item().wrapping_sub(expr.tape[0].start);
        self.text.push_str(expr.as_str());
        self.tape.extend(expr.tape.iter().map(|node| Node {
            start: node.start.wrapping_add(shift),
            end: node.end.wrapping_add(shift),
            size: node.size,
        }));
        self.end_item()
    }

    /// Adds a list, with `write` adding each item.
    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        self.open();
        for item in items {
            write(self, item);
        }
        self.close()
    }

    /// Closes the lists that are still open. At least one item must have been written.
    pub fn finish(&mut self) -> ExprBuf {
        while !self.open.is_empty() {
            self.close();
        }
        let Writer { text, tape, .. } = std::mem::take(self);
        ExprBuf { text: text.into(), tape: tape.into() }
    }

    /// Reopens a list, for more items to be added at its end.
    pub(super) fn reopening(list: &ExprBuf) -> Self {
        let ExprBuf { text, tape } = list;
        let mut writer = Self::with_capacity(text.len() + 32, tape.len() + 2);
        writer.text.push_str(&text[..text.len() - 1]);
        writer.tape.extend_from_slice(tape);
        writer.open.push(0);
        writer.needs_space = true;
        writer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_as_a_word_or_key_reads_back_as_the_same_items() {
        let pieces =
            [";", "|", "\\", " ", "\n", "(", ")", "\"", "'", ",", "#", "3", "a", "\u{3000}"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String = (0..random.usize(..5)).map(|_| pieces[random.usize(..14)]).collect();
            let built =
                Writer::message("tell").key(&text).word(&text).key("x").atom(&text).finish();
            let read: ExprBuf = built.to_string().parse().unwrap();
            let spellings = |expr: &ExprBuf| -> Vec<String> {
                expr.as_expr().descendants().map(|it| it.as_str().into()).collect()
            };
            assert_eq!(spellings(&read), spellings(&built));
        }
    }
}
