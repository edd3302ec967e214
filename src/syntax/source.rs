//! A message as it stood in its file, for pointing at a part of it after the reader has moved on.

use std::ops::Range;

use super::buffer::Buffer;
use super::diagnostic::Diagnostic;
use super::tape::Anchor;

#[derive(Debug)]
pub(crate) struct Source {
    /// Its last piece is the message.
    pub(super) buffer: Buffer,
    pub(super) anchors: Vec<Anchor>,
}

impl Source {
    /// An error about `span` of the message's wire form, at its place in the file.
    pub fn diagnose(&self, span: Range<usize>, problem: &str) -> Diagnostic {
        let start = self.offset_of(span.start);
        let end = self.offset_of(span.end.saturating_sub(1)) + 1;
        self.buffer.diagnose_counted(start..end.max(start), problem)
    }

    fn offset_of(&self, on_wire: usize) -> usize {
        match self.anchors[..self.anchors.partition_point(|it| it.on_wire <= on_wire)].last() {
            Some(anchor) => anchor.in_source + (on_wire - anchor.on_wire),
            None => on_wire,
        }
    }
}
