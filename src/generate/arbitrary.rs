//! `Arbitrary` for the types that fuzzers want.

use std::fmt::Display;
use std::str::FromStr;

use arbitrary::{Arbitrary, Error, Result, Unstructured};

use super::generator::Generator;
use crate::filter::Filter;
use crate::message::{Ids, Message};
use crate::syntax::{ExprBuf, Performative};

/// Reads what `write` makes of the fuzzer's bytes, and takes from those only what it used.
fn generated<'a, T: FromStr<Err: Display>>(
    bytes: &mut Unstructured<'a>,
    write: fn(&mut Generator<'a>) -> String,
) -> Result<T> {
    let mut generator = Generator::from_bytes(bytes.peek_bytes(bytes.len()).unwrap_or_default());
    let text = write(&mut generator);
    bytes.bytes(bytes.len() - generator.unused().len())?;
    // To skip this input would hide a fault of the reader from the fuzzer.
    Ok(text.parse().unwrap_or_else(|error| panic!("the generated {text:?} is refused: {error}")))
}

impl<'a> Arbitrary<'a> for ExprBuf {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> Result<Self> {
        generated(bytes, Generator::expression)
    }
}

impl<'a> Arbitrary<'a> for Performative {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> Result<Self> {
        generated(bytes, Generator::message)
    }
}

impl<'a> Arbitrary<'a> for Filter {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> Result<Self> {
        generated(bytes, Generator::filter)
    }
}

/// The same bytes always give the same message, with the same id and time.
impl<'a> Arbitrary<'a> for Message {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> Result<Self> {
        let time = "2000-01-01T00:00:00".parse().expect("this is a timestamp");
        Message::from_kqml(bytes.arbitrary()?, &mut Ids::seeded(bytes.arbitrary()?), time)
            .map_err(|_| Error::IncorrectFormat)
    }
}
