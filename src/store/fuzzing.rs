//! The store's codec, for the `records` fuzz target.

use super::codec;
use crate::syntax::{Performative, Reader};

/// Reads stored texts one after another with one reader, as the store does.
pub struct FuzzCodec(Reader);

impl Default for FuzzCodec {
    fn default() -> Self {
        FuzzCodec(codec::reader())
    }
}

impl FuzzCodec {
    /// Parses the text of stored mail, or of a record.
    pub fn parse(&mut self, text: &[u8]) -> Option<Performative> {
        codec::parse(&mut self.0, text).ok()
    }

    /// Reads a record. Returns its key, in debug form, and the text that would be stored for it.
    pub fn rewrite(text: &Performative) -> Option<(String, Performative)> {
        let record = codec::read(text).ok()?;
        Some((format!("{:?}", record.key()), codec::write(&record)))
    }

    /// Rebuilds the message that stored mail stands for.
    pub fn revive(text: Performative) -> crate::Message {
        codec::revive(text, crate::Timestamp::UNIX_EPOCH)
    }
}
