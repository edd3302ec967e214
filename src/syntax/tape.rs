//! What the parser writes: the tape of one expression, and the edits that turn its source into
//! wire form.
//!
//! Methods take offsets in the source. The tape holds offsets in the wire form, so it needs no
//! second pass, and source that is in wire form already is only copied.

use std::borrow::Cow;
use std::ops::Range;

use super::expr::{Expr, ExprBuf, Node};
use super::lexical::is_line_end;
use super::pretty::Comment;
use super::semicolons::GUARD;
use super::writer::push_string;

/// The largest vector, in entries, whose memory is kept for reuse.
const KEPT_ENTRIES: usize = 4096;

/// What stands in the wire form for a span of the source.
#[derive(Clone, Copy, Debug)]
pub(super) enum Replacement {
    Nothing,
    Space,
    /// The span, after the guard that keeps it from being a comment.
    Guarded,
    /// A string of the span's text from this offset on.
    String(u32),
    /// The span, which is a FIPA string, with an escape for each backslash that stands for itself.
    FipaString,
}

/// A list or quotation that has not ended.
#[derive(Clone, Copy, Debug)]
pub(super) struct Open {
    index: u32,
    /// Its offset in the source.
    pub start: u32,
    is_quotation: bool,
}

/// The end of an edit. From there to the next edit, the source and the wire form are the same.
#[derive(Clone, Copy, Debug)]
pub(super) struct Anchor {
    pub on_wire: usize,
    pub in_source: usize,
}

/// A state of the tape to go back to.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint {
    nodes: usize,
    edits: usize,
    comments: usize,
    shift: u32,
}

#[derive(Debug, Default)]
pub(super) struct Tape {
    nodes: Vec<Node>,
    /// The explicit stack, innermost last.
    open: Vec<Open>,
    edits: Vec<(Range<u32>, Replacement)>,
    /// Each comment's span in the source, and its offset in the wire form.
    comments: Vec<(Range<usize>, u32)>,
    /// How much longer the edits so far have made the text. It wraps if they have made it shorter.
    shift: u32,
}

impl Tape {
    pub fn clear(&mut self) {
        self.open.clear();
        self.rewind(Checkpoint { nodes: 0, edits: 0, comments: 0, shift: 0 });
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let Tape { nodes, edits, comments, shift, .. } = self;
        Checkpoint {
            nodes: nodes.len(),
            edits: edits.len(),
            comments: comments.len(),
            shift: *shift,
        }
    }

    pub fn rewind(&mut self, to: Checkpoint) {
        self.nodes.truncate(to.nodes);
        self.edits.truncate(to.edits);
        self.comments.truncate(to.comments);
        self.shift = to.shift;
    }

    /// Whether an unusually large message has left it holding much memory.
    pub fn is_oversized(&self) -> bool {
        self.nodes.capacity().max(self.comments.capacity()) > KEPT_ENTRIES
    }

    #[inline(always)]
    fn on_wire(&self, offset: usize) -> u32 {
        (offset as u32).wrapping_add(self.shift)
    }

    /// The index that the next node will have.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    #[inline(always)]
    pub fn innermost(&self) -> Option<Open> {
        self.open.last().copied()
    }

    /// Adds a word or string that is spelled on the wire as it is in the source.
    #[inline(always)]
    pub fn push(&mut self, span: Range<usize>) {
        let (start, end) = (self.on_wire(span.start), self.on_wire(span.end));
        self.nodes.push(Node { start, end, size: 1 });
    }

    /// Adds a word that starts with `;`.
    #[cold]
    pub fn push_guarded(&mut self, span: Range<usize>) {
        let start = self.on_wire(span.start);
        self.edit(span.clone(), Replacement::Guarded, span.len() + GUARD.len());
        self.nodes.push(Node { start, end: self.on_wire(span.end), size: 1 });
    }

    /// Adds a string of `characters`, which are the last bytes of `span`, in place of that span.
    pub fn push_as_string(&mut self, span: Range<usize>, characters: &[u8]) {
        let start = self.on_wire(span.start);
        let len = characters.len() + memchr::memchr2_iter(b'"', b'\\', characters).count() + 2;
        self.edit(span.clone(), Replacement::String((span.end - characters.len()) as u32), len);
        self.nodes.push(Node { start, end: self.on_wire(span.end), size: 1 });
    }

    /// Adds the FIPA string that is `spelled` so at `span`.
    pub fn push_fipa_string(&mut self, span: Range<usize>, spelled: &[u8]) {
        let start = self.on_wire(span.start);
        let plain = spelled.windows(2).filter(|pair| pair[0] == b'\\' && pair[1] != b'"').count();
        if plain > 0 {
            self.edit(span.clone(), Replacement::FipaString, span.len() + plain);
        }
        self.nodes.push(Node { start, end: self.on_wire(span.end), size: 1 });
    }

    /// Makes the last word reach to `end`. The comments that it now covers come before it.
    pub fn extend_word(&mut self, end: usize) {
        let end = self.on_wire(end);
        let Some(word) = self.nodes.last_mut() else { return };
        word.end = end;
        for (_, at) in self.comments.iter_mut().rev().take_while(|(_, at)| *at > word.start) {
            *at = word.start;
        }
    }

    #[inline(always)]
    pub fn open(&mut self, start: usize, is_quotation: bool) {
        self.open.push(Open { index: self.nodes.len() as u32, start: start as u32, is_quotation });
        self.push(start..start);
    }

    /// Ends the innermost list or quotation.
    #[inline(always)]
    pub fn close(&mut self, end: usize) {
        if let Some(Open { index, .. }) = self.open.pop() {
            let (end, size) = (self.on_wire(end), self.nodes.len() as u32 - index);
            let node = &mut self.nodes[index as usize];
            node.end = end;
            node.size = size;
        }
    }

    /// Ends the innermost item if it is a quotation, and returns whether it was.
    #[cold]
    pub fn close_quotation(&mut self, end: usize) -> bool {
        let is_quotation = self.innermost().is_some_and(|open| open.is_quotation);
        if is_quotation {
            self.close(end);
        }
        is_quotation
    }

    /// Notes a comment in the gap that starts at `gap`.
    pub fn note_comment(&mut self, span: Range<usize>, gap: usize) {
        self.comments.push((span, self.on_wire(gap)));
    }

    /// Replaces white space and comments by one space, or by nothing.
    #[inline]
    pub fn replace_gap(&mut self, span: Range<usize>, needs_space: bool) {
        let replacement = if needs_space { Replacement::Space } else { Replacement::Nothing };
        self.edit(span, replacement, needs_space.into());
    }

    #[inline]
    fn edit(&mut self, span: Range<usize>, replacement: Replacement, len: usize) {
        self.shift = self.shift.wrapping_add(len as u32).wrapping_sub(span.len() as u32);
        self.edits.push((span.start as u32..span.end as u32, replacement));
    }

    /// Whether two items had no space between them.
    pub fn has_touching_items(&self) -> bool {
        self.edits.iter().any(|(span, _)| span.is_empty())
    }

    /// The expression that was read from `source`.
    #[inline]
    pub fn to_expr(&self, source: &str) -> ExprBuf {
        let text = if self.edits.is_empty() { source.into() } else { self.edited(source).into() };
        ExprBuf { text, tape: self.nodes.as_slice().into() }
    }

    /// Lends `look` the expression that was read from `source`, without a copy of the tape.
    #[inline]
    pub fn with_expr<T>(&self, source: &str, look: impl FnOnce(Expr<'_>) -> T) -> T {
        let text =
            if self.edits.is_empty() { Cow::from(source) } else { self.edited(source).into() };
        look(Expr { text: &text, tape: &self.nodes })
    }

    /// The end of each edit, in order.
    pub fn anchors(&self, source: &str) -> Vec<Anchor> {
        let mut anchors = Vec::new();
        self.edit_all(source, |anchor| anchors.push(anchor));
        anchors
    }

    fn edited(&self, source: &str) -> String {
        self.edit_all(source, |_| {})
    }

    fn edit_all(&self, source: &str, mut after_edit: impl FnMut(Anchor)) -> String {
        let mut text = String::with_capacity(self.on_wire(source.len()) as usize);
        let mut copied = 0;
        for (span, replacement) in &self.edits {
            text.push_str(&source[copied..span.start as usize]);
            copied = span.end as usize;
            match *replacement {
                Replacement::Nothing => {}
                Replacement::Space => text.push(' '),
                Replacement::Guarded => text.extend([GUARD, &source[span.start as usize..copied]]),
                Replacement::String(from) => push_string(&mut text, &source[from as usize..copied]),
                Replacement::FipaString => {
                    let inside = &source[span.start as usize + 1..copied - 1];
                    push_string(&mut text, &inside.replace("\\\"", "\""));
                }
            }
            after_edit(Anchor { on_wire: text.len(), in_source: copied });
        }
        text.push_str(&source[copied..]);
        text
    }

    /// The comments in `source`, each with its place in the wire form.
    pub fn comments<'a>(&self, source: &'a str) -> Vec<Comment<'a>> {
        let is_blank = |c: char| c.is_whitespace() && !matches!(c, '\n' | '\r');
        let placed = self.comments.iter().map(|(span, at)| {
            let before = source[..span.start].trim_end_matches(is_blank);
            let own_line = before.bytes().last().is_some_and(is_line_end);
            Comment { at: *at as usize, text: &source[span.clone()], own_line }
        });
        placed.collect()
    }
}
