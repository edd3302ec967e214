//! Turns a file's bytes into UTF-8, however they are split.

use encoding_rs::{DecoderResult, UTF_8, WINDOWS_1252};

use super::buffer::Buffer;
use super::diagnostic::Diagnostic;

const CHUNK_BYTES: usize = 16 << 10;
/// How far back from the last byte read encoding_rs may say that a bad sequence began.
const LOOKBACK_BYTES: usize = 6;

/// Reads UTF-16 after its byte-order mark, and otherwise UTF-8. Bytes that are not UTF-8 are taken
/// as Windows-1252.
pub(crate) struct Decoder {
    decoder: encoding_rs::Decoder,
    text: String,
    /// The last bytes that were read.
    recent: Vec<u8>,
    /// About the first bytes that were not what the file's encoding requires.
    pub complaint: Option<Diagnostic>,
}

impl Default for Decoder {
    fn default() -> Self {
        let text = String::with_capacity(CHUNK_BYTES);
        Decoder { decoder: UTF_8.new_decoder(), text, recent: Vec::new(), complaint: None }
    }
}

impl std::fmt::Debug for Decoder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.decoder.encoding().name())
    }
}

impl Decoder {
    /// Appends `bytes` to `buffer` as UTF-8. `ended` says that no more will come.
    pub fn decode(&mut self, mut bytes: &[u8], ended: bool, buffer: &mut Buffer) {
        loop {
            self.text.clear();
            let (result, len) =
                self.decoder.decode_to_string_without_replacement(bytes, &mut self.text, ended);
            buffer.extend(self.text.as_bytes());
            self.recent.extend(&bytes[len.saturating_sub(LOOKBACK_BYTES)..len]);
            self.recent.drain(..self.recent.len().saturating_sub(LOOKBACK_BYTES));
            bytes = &bytes[len..];
            match result {
                DecoderResult::InputEmpty => break,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(len, after) => self.replace(len, after, buffer),
            }
        }
        if ended {
            // A decoder that has finished panics if it is used again.
            self.decoder = self.decoder.encoding().new_decoder_without_bom_handling();
        }
    }

    /// Appends something in place of `len` bad bytes, after which `after` more have been read.
    fn replace(&mut self, len: u8, after: u8, buffer: &mut Buffer) {
        if self.decoder.encoding() != UTF_8 {
            let problem = "this UTF-16 input is damaged or cut short";
            self.complaint.get_or_insert_with(|| buffer.diagnose_end(problem));
            return buffer.extend("\u{fffd}".as_bytes());
        }
        self.complaint.get_or_insert_with(|| {
            let problem = "this input is not UTF-8, so it was read as Windows-1252";
            let cure =
                "convert it with `iconv -t UTF-8 -f` and its encoding, such as CP1252 or GBK";
            buffer.diagnose_end(problem).with_cure(Some(cure)).into_guess()
        });
        let end = self.recent.len().saturating_sub(after.into());
        let bad = &self.recent[end.saturating_sub(len.into())..end];
        buffer.extend(WINDOWS_1252.decode_without_bom_handling(bad).0.as_bytes());
    }
}
