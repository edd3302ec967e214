//! KQML on any tokio stream.

use std::io;

use tokio_util::bytes::{BufMut, BytesMut};
use tokio_util::codec::{Decoder, Encoder};

use crate::syntax::{Diagnostic, Event, Limits, Performative, Reader};

/// Reads and writes messages, for `tokio_util::codec::Framed`.
///
/// Text that is not a message is an item of its own, a [`Diagnostic`], and reading goes on after it.
///
/// ```
/// use futures_util::StreamExt;
/// use tokio_util::codec::FramedRead;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let input: &[u8] = b"(tell :content)\n(tell :content 120)";
/// let mut messages = FramedRead::new(input, kqml::net::Codec::default());
/// assert!(messages.next().await.ok_or("no item")??.is_err());
/// assert_eq!(messages.next().await.ok_or("no item")???.as_str(), "(tell :content 120)");
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Codec(Reader);

impl Codec {
    /// A codec that refuses messages past these limits.
    pub fn new(limits: Limits) -> Self {
        Codec(Reader::socket().limits(limits))
    }
}

impl Default for Codec {
    fn default() -> Self {
        Self::new(Limits::default())
    }
}

impl Decoder for Codec {
    type Item = Result<Performative, Diagnostic>;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Self::Item>> {
        if !input.is_empty() {
            self.0.feed(input);
            input.clear();
        }
        Ok(self.0.find_map(|event| match event {
            Event::Message(message) => Some(Ok(message)),
            Event::Diagnostic(error) if !error.is_warning() => Some(Err(error)),
            _ => None,
        }))
    }

    fn decode_eof(&mut self, input: &mut BytesMut) -> io::Result<Option<Self::Item>> {
        if let Some(item) = self.decode(input)? {
            return Ok(Some(item));
        }
        self.0.finish();
        self.decode(input)
    }
}

impl Encoder<Performative> for Codec {
    type Error = io::Error;

    fn encode(&mut self, message: Performative, output: &mut BytesMut) -> io::Result<()> {
        output.put_slice(message.as_str().as_bytes());
        output.put_u8(b'\n');
        Ok(())
    }
}
