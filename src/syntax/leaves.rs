//! The parsers that the grammar needs and nom lacks.
//!
//! nom runs one parser in either of two modes. In complete mode the input is all there is. In
//! streaming mode more may come, and a parser that cannot yet decide says `Incomplete`.
//!
//! They are inlined: with nom's own `satisfy`, `kqml check` takes half as many instructions again.

use nom::error::{ErrorKind, ParseError};
use nom::{IResult, IsStreaming, Mode as _, Needed, OutputMode, PResult, Parser};

use super::fault::Cause;

/// A parser's error. It points at the byte that is `left` bytes before the input's end.
#[derive(Debug)]
pub(super) struct Stop {
    pub cause: Cause,
    pub left: usize,
}

impl ParseError<&[u8]> for Stop {
    /// Every rule that can go wrong names its own cause. So if nothing fits, the input has run out.
    #[inline(always)]
    fn from_error_kind(input: &[u8], _: ErrorKind) -> Self {
        Stop { cause: Cause::UnclosedList, left: input.len() }
    }

    #[inline(always)]
    fn append(_: &[u8], _: ErrorKind, inner: Self) -> Self {
        inner
    }
}

pub(super) type Parsed<'a, T = ()> = IResult<&'a [u8], T, Stop>;

/// A nom parser of KQML text.
pub(super) trait Rule<'a, T = ()>: Parser<&'a [u8], Output = T, Error = Stop> {}

impl<'a, T, P: Parser<&'a [u8], Output = T, Error = Stop>> Rule<'a, T> for P {}

/// Whether more input may follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Streaming,
    Complete,
}

impl Mode {
    #[inline(always)]
    pub fn of_input(has_ended: bool) -> Self {
        if has_ended { Mode::Complete } else { Mode::Streaming }
    }

    #[inline(always)]
    pub fn parse<'a, T>(self, mut rule: impl Rule<'a, T>, input: &'a [u8]) -> Parsed<'a, T> {
        match self {
            Mode::Streaming => rule.parse(input),
            Mode::Complete => rule.parse_complete(input),
        }
    }

    /// The result of a rule that has reached the end of `input` and wants more.
    #[inline(always)]
    pub fn ran_out<T>(self, input: &[u8]) -> Parsed<'_, T> {
        match self {
            Mode::Streaming => Err(nom::Err::Incomplete(Needed::Unknown)),
            Mode::Complete => no_match(input),
        }
    }
}

/// Says that a rule does not apply here, so that another may be tried.
#[inline(always)]
fn no_match<T>(input: &[u8]) -> Parsed<'_, T> {
    Err(nom::Err::Error(Stop::from_error_kind(input, ErrorKind::Verify)))
}

/// Ends the parse with an error at the first byte of `input`.
#[inline(always)]
pub(super) fn refuse<T>(input: &[u8], cause: Cause) -> Parsed<'_, T> {
    Err(nom::Err::Failure(Stop { cause, left: input.len() }))
}

/// Makes a parser of a function that is told the mode, which nom does not tell a plain function.
#[inline(always)]
pub(super) fn in_mode<'a, T>(
    function: impl FnMut(&'a [u8], Mode) -> Parsed<'a, T>,
) -> impl Rule<'a, T> {
    InMode(function)
}

struct InMode<F>(F);

impl<'a, T, F: FnMut(&'a [u8], Mode) -> Parsed<'a, T>> Parser<&'a [u8]> for InMode<F> {
    type Output = T;
    type Error = Stop;

    #[inline(always)]
    fn process<OM: OutputMode>(&mut self, input: &'a [u8]) -> PResult<OM, &'a [u8], T, Stop> {
        match self.0(input, Mode::of_input(!OM::Incomplete::is_streaming())) {
            Ok((rest, output)) => Ok((rest, OM::Output::bind(|| output))),
            Err(nom::Err::Error(stop)) => Err(nom::Err::Error(OM::Error::bind(|| stop))),
            Err(nom::Err::Failure(stop)) => Err(nom::Err::Failure(stop)),
            Err(nom::Err::Incomplete(needed)) => Err(nom::Err::Incomplete(needed)),
        }
    }
}

/// One byte that passes `test`. nom's `satisfy` does the same, through a call that is not inlined.
#[inline(always)]
pub(super) fn byte_if<'a>(test: impl Fn(u8) -> bool) -> impl Rule<'a> {
    in_mode(
        #[inline(always)]
        move |input, mode| match input {
            [first, rest @ ..] if test(*first) => Ok((rest, ())),
            [] => mode.ran_out(input),
            _ => no_match(input),
        },
    )
}

#[inline(always)]
pub(super) fn byte<'a>(wanted: u8) -> impl Rule<'a> {
    byte_if(move |first| first == wanted)
}

/// Exactly these bytes. Unlike nom's `tag`, it compiles to a comparison of whole machine words.
#[inline(always)]
pub(super) fn literal<'a, const LEN: usize>(wanted: &'static [u8; LEN]) -> impl Rule<'a> {
    in_mode(
        #[inline(always)]
        move |input, mode| match input.split_first_chunk() {
            Some((start, rest)) if start == wanted => Ok((rest, ())),
            None if wanted.starts_with(input) => mode.ran_out(input),
            _ => no_match(input),
        },
    )
}

#[inline(always)]
pub(super) fn any_byte<'a>() -> impl Rule<'a> {
    byte_if(|_| true)
}

/// One or more bytes, as many as `len` counts. Unlike nom's `take_while1`, it does not wait to see
/// where the run ends, so a long one can be skipped as it arrives.
#[inline(always)]
pub(super) fn run<'a>(len: impl Fn(&[u8]) -> usize) -> impl Rule<'a> {
    in_mode(
        #[inline(always)]
        move |input, mode| match len(input) {
            0 if input.is_empty() => mode.ran_out(input),
            0 => no_match(input),
            len => Ok((&input[len..], ())),
        },
    )
}

/// `opening` and then `body`. Like nom's `cut`, it tries no other rule once `opening` has matched.
/// If `body` does not fit, the error has this cause, and points at the opening.
#[inline(always)]
pub(super) fn commit<'a, O, B>(
    opening: impl Rule<'a, O>,
    body: impl Rule<'a, B>,
    cause: Cause,
) -> impl Rule<'a> {
    Commit { opening, body, cause }
}

struct Commit<O, B> {
    opening: O,
    body: B,
    cause: Cause,
}

impl<'a, O, B> Parser<&'a [u8]> for Commit<O, B>
where
    O: Parser<&'a [u8], Error = Stop>,
    B: Parser<&'a [u8], Error = Stop>,
{
    type Output = ();
    type Error = Stop;

    #[inline(always)]
    fn process<OM: OutputMode>(&mut self, input: &'a [u8]) -> PResult<OM, &'a [u8], (), Stop> {
        let (rest, _) = self.opening.process::<OM>(input)?;
        match self.body.process::<OM>(rest) {
            Ok((rest, _)) => Ok((rest, OM::Output::bind(|| ()))),
            Err(nom::Err::Error(_)) => {
                Err(nom::Err::Failure(Stop { cause: self.cause, left: input.len() }))
            }
            Err(other) => Err(other),
        }
    }
}
