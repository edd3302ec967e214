//! Writes a batch of mail, and knows which of it is left if the connection ends meanwhile.

use std::io;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::task::yield_now;

use super::hub::Link;
use crate::message::Message;
use crate::net::wire;
use crate::router::LARGE_BYTES;
use crate::syntax::{Event, Limits, Performative, Reader};

/// The batch that is being written.
#[derive(Default)]
pub(super) struct Writing {
    /// Only the text is kept, since a stalled reader holds it and messages take several times as much.
    lines: Vec<u8>,
    written: usize,
    /// A large message comes last. All who get it write it from its one buffer.
    large: Option<Message>,
}

impl Writing {
    pub async fn write(
        &mut self,
        link: &Link,
        output: &mut (impl AsyncWrite + Unpin),
        mut batch: Vec<Message>,
    ) -> io::Result<()> {
        let limits = link.hub.options.limits;
        self.large = batch.pop_if(|last| last.weight() >= LARGE_BYTES);
        self.lines = wire::lines_for(batch.iter().map(Message::performative), limits);
        drop(batch);
        while self.written < self.lines.len() {
            match output.write(&self.lines[self.written..]).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                len => self.written += len,
            }
        }
        if let Some(message) = &self.large {
            // Boxed, the iterator adds little to the task of every connection.
            for part in Box::new(message.line_in_pieces()) {
                for piece in wire::spelled(&part, limits).as_bytes().chunks(wire::CHUNK_BYTES) {
                    output.write_all(piece).await?;
                    link.hub
                        .with(|facilitator, now| facilitator.transport(link.id).note_progress(now));
                    yield_now().await;
                }
            }
        }
        *self = Writing::default();
        output.flush().await
    }

    /// The messages that have not been written whole.
    pub fn into_unwritten(self) -> Vec<Performative> {
        let mut reader = Reader::socket().limits(Limits::WRAPPED);
        reader.feed(&self.lines[..self.written]);
        reader.by_ref().for_each(drop);
        reader.feed(&self.lines[self.written..]);
        let messages = reader.filter_map(|event| match event {
            Event::Message(message) => Some(message),
            _ => None,
        });
        messages.chain(self.large.map(|large| large.performative().clone())).collect()
    }
}
