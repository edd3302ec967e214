//! Turns a file's bytes into text.

use std::fmt;
use std::str::FromStr;

use encoding_rs::{DecoderResult, UTF_8};

use super::buffer::{BAD_BYTE, Buffer};
use super::diagnostic::{Diagnostic, Printable};

const CHUNK_BYTES: usize = 16 << 10;

/// The encoding of a file. The default is UTF-8. A byte-order mark overrides it, so UTF-16 with its
/// mark needs no name.
///
/// ```
/// let latin: kqml::syntax::Encoding = "latin1".parse()?;
/// assert_eq!(latin.decode(b"r\xe9seau")?, "réseau");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(&'static encoding_rs::Encoding);

/// A label that names no [`Encoding`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{}` is not an encoding; try one such as utf-8, latin1, windows-1251 or gbk", Printable(.0))]
pub struct UnknownEncoding(String);

impl Default for Encoding {
    fn default() -> Self {
        Encoding(UTF_8)
    }
}

impl FromStr for Encoding {
    type Err = UnknownEncoding;

    /// Takes the labels that web browsers take.
    fn from_str(label: &str) -> Result<Self, UnknownEncoding> {
        let known = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        known.map(Encoding).ok_or_else(|| UnknownEncoding(label.into()))
    }
}

impl Encoding {
    /// The text of a whole file, or an error at the first bytes that are not in this encoding.
    pub fn decode(self, bytes: &[u8]) -> Result<String, Diagnostic> {
        let (mut decoder, mut buffer) = (Decoder::new(self), Buffer::default());
        decoder.decode(bytes, true, &mut buffer);
        buffer.consume(buffer.unread().len());
        decoder.check(&mut buffer)?;
        Ok(String::from_utf8_lossy(buffer.last()).into())
    }
}

/// Decodes a file however it is split.
pub(crate) struct Decoder {
    decoder: encoding_rs::Decoder,
    text: String,
    /// What stands for bytes that do not decode.
    substitute: &'static [u8],
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.decoder.encoding().name())
    }
}

impl Decoder {
    pub fn new(encoding: Encoding) -> Self {
        Decoder {
            decoder: encoding.0.new_decoder(),
            text: String::with_capacity(CHUNK_BYTES),
            substitute: &[BAD_BYTE],
        }
    }

    /// A decoder of UTF-8 that makes U+FFFD of any other bytes.
    pub fn lossy() -> Self {
        let decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        Decoder {
            decoder,
            text: String::with_capacity(CHUNK_BYTES),
            substitute: "\u{fffd}".as_bytes(),
        }
    }

    pub fn encoding(&self) -> Encoding {
        Encoding(self.decoder.encoding())
    }

    /// Appends `bytes` to `buffer` as UTF-8. `ended` says that no more will come.
    pub fn decode(&mut self, mut bytes: &[u8], ended: bool, buffer: &mut Buffer) {
        loop {
            self.text.clear();
            let (result, len) =
                self.decoder.decode_to_string_without_replacement(bytes, &mut self.text, ended);
            buffer.extend(self.text.as_bytes());
            bytes = &bytes[len..];
            match result {
                DecoderResult::InputEmpty => break,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) => buffer.extend(self.substitute),
            }
        }
        if ended {
            // A decoder that has finished panics if it is used again.
            self.decoder = self.decoder.encoding().new_decoder_without_bom_handling();
        }
    }

    /// Fails if the piece that `buffer` consumed last had bytes that did not decode.
    pub fn check(&self, buffer: &mut Buffer) -> Result<(), Diagnostic> {
        let Some(at) = memchr::memchr(BAD_BYTE, buffer.last()) else { return Ok(()) };
        let problem = format!("these bytes are not {}", self.decoder.encoding().name());
        let cure = "save the file as UTF-8, or name its encoding, as in `--encoding windows-1252`";
        Err(buffer.diagnose(at..at + 1, &problem).with_cure(Some(cure)))
    }
}
