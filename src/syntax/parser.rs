//! The parser. It puts tokens on a flat tape, and keeps its own stack of open lists so that no
//! input can overflow the call stack.

use std::ops::Range;

use super::expr::Node;
use super::fault::{Cause, Fault};
use super::token::{Token, spaced_word, token};

/// The parser's output for one expression: spans in the source text. The vectors are reused for the
/// next expression.
#[derive(Debug, Default)]
pub(super) struct Parser {
    pub tape: Vec<Node>,
    pub comments: Vec<Range<usize>>,
    /// Whether the source is already in wire form.
    pub is_wire: bool,
    /// The tape indices of the lists and quotations that are still open.
    open: Vec<u32>,
}

/// The largest tape, in nodes, whose memory is kept for reuse.
const KEPT_NODES: usize = 4096;

impl Parser {
    /// Reads the expression that `source` starts with, and returns its length.
    pub fn parse(&mut self, source: &[u8], max_depth: usize) -> Result<usize, Fault> {
        self.clear();
        let mut open_quotations = 0_usize;
        let mut input = source;
        loop {
            if open_quotations == 0 && !self.open.is_empty() {
                input = self.spaced_words(source, input);
            }
            let start = source.len() - input.len();
            let (rest, kind) = token(input).map_err(|stop| self.fault(source, stop))?;
            let end = source.len() - rest.len();
            let node = Node { start: start as u32, end: end as u32, size: 1 };
            input = rest;
            match kind {
                Token::Word | Token::String => self.tape.push(node),
                Token::CountedString => {
                    self.is_wire = false;
                    self.tape.push(node);
                }
                Token::Open | Token::QuoteMark => {
                    if self.open.len() >= max_depth {
                        return Err(Cause::TooDeep(max_depth).at(start..end));
                    }
                    open_quotations += usize::from(kind == Token::QuoteMark);
                    self.open.push(self.tape.len() as u32);
                    self.tape.push(node);
                    continue;
                }
                Token::Close if self.open.is_empty() => {
                    return Err(Cause::ExtraClose.at(start..end));
                }
                Token::Close => {
                    self.is_wire &= source[start - 1] != b' ';
                    self.close(end);
                }
                Token::Space | Token::Comment => {
                    self.is_wire = false;
                    if kind == Token::Comment {
                        self.comments.push(start..end);
                    }
                    continue;
                }
            }
            while open_quotations > 0 && self.innermost().is_some_and(|at| source[at] != b'(') {
                open_quotations -= 1;
                self.close(end);
            }
            if self.open.is_empty() {
                return Ok(end);
            }
            match input {
                [b' ', rest @ ..] => input = rest,
                [b')', ..] => {}
                _ => self.is_wire = false,
            }
        }
    }

    /// The fast path: adds a run of plain words that are each followed by one space, as most tokens
    /// are. Returns the rest of the input.
    #[inline(always)]
    fn spaced_words<'a>(&mut self, source: &[u8], mut input: &'a [u8]) -> &'a [u8] {
        while let Some(rest) = spaced_word(input) {
            let (start, end) = (source.len() - input.len(), source.len() - rest.len() - 1);
            self.tape.push(Node { start: start as u32, end: end as u32, size: 1 });
            input = rest;
        }
        input
    }

    fn clear(&mut self) {
        self.tape.clear();
        self.comments.clear();
        self.open.clear();
        self.is_wire = true;
    }

    /// Frees the memory that an unusually large message took.
    pub fn release(&mut self) {
        if self.tape.capacity().max(self.comments.capacity()) > KEPT_NODES {
            *self = Self::default();
        }
    }

    /// Where the innermost unfinished list or quotation starts.
    fn innermost(&self) -> Option<usize> {
        Some(self.tape[*self.open.last()? as usize].start as usize)
    }

    #[inline]
    fn close(&mut self, end: usize) {
        if let Some(index) = self.open.pop() {
            let size = self.tape.len() as u32 - index;
            let node = &mut self.tape[index as usize];
            node.end = end as u32;
            node.size = size;
        }
    }

    #[cold]
    fn fault(&self, source: &[u8], stop: nom::Err<super::token::Stop>) -> Fault {
        let (at, cause) = match stop {
            nom::Err::Error(stop) | nom::Err::Failure(stop) => {
                (source.len() - stop.left, stop.cause)
            }
            nom::Err::Incomplete(_) => (0, Cause::UnclosedList),
        };
        let at = if cause == Cause::UnclosedList { self.innermost().unwrap_or(0) } else { at };
        cause.at(at..at + 1)
    }
}
