//! Turns a file's bytes into UTF-8, however they are split.

use super::{Buffer, Diagnostic};

/// Where Windows-1252 differs from Latin-1: the bytes 0x80 to 0x9f.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

#[derive(Clone, Copy, Debug, Default)]
enum Encoding {
    #[default]
    Unknown,
    Utf8,
    Utf16(fn([u8; 2]) -> u16),
}

#[derive(Debug, Default)]
pub(crate) struct Decoder {
    encoding: Encoding,
    /// The start of a character whose end has not arrived.
    partial: Vec<u8>,
    /// About the first bytes that were not what the file's encoding requires.
    pub complaint: Option<Diagnostic>,
}

impl Decoder {
    /// Appends `bytes` to `buffer` as UTF-8. `ended` says that no more will come.
    pub fn decode(&mut self, bytes: &[u8], ended: bool, buffer: &mut Buffer) {
        let mut joined = std::mem::take(&mut self.partial);
        let bytes = if joined.is_empty() {
            bytes
        } else {
            joined.extend_from_slice(bytes);
            &joined
        };
        if let Encoding::Unknown = self.encoding {
            self.encoding = match bytes {
                [] | [0xff | 0xfe] if !ended => Encoding::Unknown,
                [0xff, 0xfe, ..] => Encoding::Utf16(u16::from_le_bytes),
                [0xfe, 0xff, ..] => Encoding::Utf16(u16::from_be_bytes),
                _ => Encoding::Utf8,
            };
        }
        let rest = match self.encoding {
            Encoding::Unknown => bytes,
            Encoding::Utf8 => self.utf8(bytes, ended, buffer),
            Encoding::Utf16(unit) => self.utf16(bytes, unit, ended, buffer),
        };
        self.partial = rest.to_vec();
    }

    fn utf8<'a>(&mut self, mut bytes: &'a [u8], ended: bool, buffer: &mut Buffer) -> &'a [u8] {
        while let Err(error) = std::str::from_utf8(bytes) {
            let (valid, rest) = bytes.split_at(error.valid_up_to());
            buffer.extend(valid);
            if error.error_len().is_none() && !ended {
                return rest;
            }
            self.complaint.get_or_insert_with(|| {
                let problem = "this input is not UTF-8, so it was read as Windows-1252";
                buffer.diagnose_end(problem).with_cure(Some("save it as UTF-8")).into_warning()
            });
            let special = WINDOWS_1252.chars().nth(usize::from(rest[0] - 0x80));
            let character = special.unwrap_or(char::from(rest[0]));
            buffer.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
            bytes = &rest[1..];
        }
        buffer.extend(bytes);
        &[]
    }

    fn utf16<'a>(
        &mut self,
        bytes: &'a [u8],
        unit: fn([u8; 2]) -> u16,
        ended: bool,
        buffer: &mut Buffer,
    ) -> &'a [u8] {
        let (mut pairs, odd) = bytes.as_chunks::<2>();
        if let [whole @ .., last] = pairs
            && !ended
            && (0xd800..0xdc00).contains(&unit(*last))
        {
            pairs = whole;
        }
        let cut_short = (ended && !odd.is_empty()).then_some(None);
        let decoded = char::decode_utf16(pairs.iter().map(|pair| unit(*pair)));
        for character in decoded.map(Result::ok).chain(cut_short) {
            let character = character.unwrap_or_else(|| {
                let problem = "this UTF-16 input is damaged or cut short";
                self.complaint.get_or_insert_with(|| buffer.diagnose_end(problem));
                char::REPLACEMENT_CHARACTER
            });
            buffer.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
        if ended { &[] } else { &bytes[pairs.len() * 2..] }
    }
}
