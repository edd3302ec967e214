//! However a stream is split, a reader gives the same events, and keeps within its limit.
//!
//! The first three bytes choose the reader, its limit on length, and the split.

#![cfg_attr(fuzzing, no_main)]

use kqml::syntax::{Event, Limits, Reader};
use kqml_fuzz::{assert_well_formed, fed};

/// The few bytes that a reader may need, past its limit, to tell what a token is.
const LOOKAHEAD: usize = 4;

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    let [flags, max_bytes, split, input @ ..] = input else { return };
    let setup = Setup::new(*flags, *max_bytes);
    let (input, scale) = &lengthened(input, *split);
    let mut whole = Vec::new();
    drain(&mut fed(setup.reader(), input), &mut whole);
    let mut state = u32::from(*split);
    let uneven = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 16) as usize % (usize::from(*split) + 2) * scale
    };
    let in_pieces = match split % 8 {
        0 => setup.read(input, || usize::MAX),
        1 | 2 => setup.read(input, || *scale),
        _ => setup.read(input, uneven),
    };
    assert_same(&in_pieces, &whole, &setup);
    if let Some((Event::Diagnostic(last), _)) = whole.last() {
        assert_well_formed(last);
    }
}

/// For a few values of `split`, the input's first NUL becomes a long word, to reach the code for long
/// messages. Returns the input, and the size of the smallest pieces that are quick enough to feed.
fn lengthened(input: &[u8], split: u8) -> (Vec<u8>, usize) {
    let len = match split {
        // These are slow, so only some lengths of input get one.
        250 | 254 if input.len().is_multiple_of(8) => (32 << 10) - 64,
        255 if input.len() % 64 == 32 => (1 << 20) - 64,
        _ => 0,
    };
    match input.iter().position(|byte| *byte == 0) {
        Some(at) if len > 0 => {
            ([&input[..at], &vec![b'x'; len], &input[at + 1..]].concat(), len / 500)
        }
        _ => (input.to_vec(), 1),
    }
}

fn assert_same(split: &[Seen], whole: &[Seen], setup: &Setup) {
    for index in 0..split.len().max(whole.len()) {
        assert_eq!(split.get(index), whole.get(index), "event {index}, with {setup:?}");
    }
}

#[derive(Debug)]
struct Setup {
    is_file: bool,
    is_typed: bool,
    reads_expressions: bool,
    is_strict: bool,
    max_bytes: Option<usize>,
    max_depth: Option<usize>,
}

/// An event, and for a message its line, the line ends before it and its sender in a log.
type Seen = (Event, Option<(u64, usize, Option<String>)>);

impl Setup {
    fn new(flags: u8, max_bytes: u8) -> Self {
        let flag = |bit: u8| flags >> bit & 1 == 1;
        Setup {
            is_file: flag(0),
            is_typed: flag(7),
            reads_expressions: flag(1),
            is_strict: flag(2),
            max_bytes: flag(3).then_some(usize::from(max_bytes).max(1)),
            max_depth: flag(4).then_some(usize::from(flags >> 5) + 1),
        }
    }

    fn reader(&self) -> Reader {
        let limits = Limits::default();
        let limits = self.max_bytes.map_or(limits, |bytes| limits.max_bytes(bytes));
        let limits = self.max_depth.map_or(limits, |levels| limits.max_depth(levels));
        let reader = if self.is_file {
            Reader::file()
        } else if self.is_typed {
            Reader::typed()
        } else {
            Reader::socket()
        };
        reader.expressions(self.reads_expressions).strict(self.is_strict).limits(limits)
    }

    fn read(&self, mut input: &[u8], mut next_len: impl FnMut() -> usize) -> Vec<Seen> {
        let (mut reader, mut seen) = (self.reader(), Vec::new());
        while !input.is_empty() {
            let (piece, rest) = input.split_at(next_len().min(input.len()));
            input = rest;
            reader.feed(piece);
            drain(&mut reader, &mut seen);
            if piece.is_empty() {
                reader.release_memory();
            }
            if let Some(limit) = self.max_bytes.filter(|_| !self.is_file) {
                // A bar that may yet close is held for up to the limit again.
                let held = reader.buffered();
                assert!(held <= 2 * limit + LOOKAHEAD, "{held} bytes are held, with {self:?}");
            }
        }
        reader.finish();
        drain(&mut reader, &mut seen);
        assert_eq!(reader.buffered(), 0, "input was left unread, with {self:?}");
        seen
    }
}

fn drain(reader: &mut Reader, seen: &mut Vec<Seen>) {
    while let Some(event) = reader.next() {
        let place = matches!(event, Event::Message(_) | Event::Expr(_)).then(|| {
            (reader.line(), reader.line_ends_before(), reader.logged_sender().map(String::from))
        });
        seen.push((event, place));
    }
}
