//! Serving one connection.

use std::io;
use std::pin::pin;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::task::{spawn_blocking, yield_now};
use tokio::time::{sleep, timeout};

use super::hub::{Input, Link};
use super::writing::Writing;
use crate::net::wire;
use crate::syntax::Reader;

/// How long a connection gets to read its last mail after its input has ended.
const LAST_MAIL_TIMEOUT: Duration = Duration::from_secs(30);
/// The same, for one that has been closed to free memory.
const EVICTION_TIMEOUT: Duration = Duration::from_secs(2);
/// With credentials, how long a connection has to give its token.
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(10);
/// A message of which more than this has arrived is parsed on another thread.
const LARGE_MESSAGE: usize = 256 << 10;
/// How long a connection is still read after its output has ended.
const LAST_INPUT_TIMEOUT: Duration = Duration::from_secs(2);
/// After a read of at least this size that empties the socket, the reader's buffers are freed.
const SMALL_READ: usize = 1024;
/// A read of at least this size is parsed on another thread, since parsing it takes much longer
/// than waking that thread.
const FLOOD_READ: usize = 16 << 10;

/// The first bytes of an HTTP request or a TLS handshake. A web page can make a browser post any
/// text to a local port, but only after one of these, so such a connection is closed unread.
const BROWSER_OPENINGS: [&[u8]; 10] = [
    b"GET ",
    b"POST ",
    b"PUT ",
    b"HEAD ",
    b"OPTIONS ",
    b"DELETE ",
    b"PATCH ",
    b"CONNECT ",
    b"PRI ",
    b"\x16\x03",
];

/// Reads a connection's messages and writes its mail, until both directions have ended.
pub(crate) async fn serve(
    link: Link,
    mut input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
) {
    let mut writing = Writing::default();
    let was_cut_off = {
        let mut sending = pin!(send_mail(&link, &mut output, &mut writing));
        let (was_cut_off, is_sending) = {
            let mut reading = pin!(async {
                tokio::select! {
                    biased;
                    () = link.closing() => true,
                    () = require_sign_in(&link) => true,
                    () = read_messages(&link, &mut input) => link.is_closing(),
                }
            });
            tokio::select! {
                biased;
                was_cut_off = &mut reading => (was_cut_off, true),
                // A peer that has stopped listening may still have said something.
                _ = &mut sending => {
                    (Box::pin(timeout(LAST_INPUT_TIMEOUT, reading)).await.unwrap_or(false), false)
                }
            }
        };
        if is_sending {
            let is_evicted = was_cut_off && link.is_evicted();
            let most = if is_evicted { EVICTION_TIMEOUT } else { LAST_MAIL_TIMEOUT };
            let ending = async {
                let mut ending = pin!(async { _ = tokio::join!(link.end_input(), sending) });
                tokio::select! {
                    biased;
                    () = &mut ending => {}
                    // A peer may not read until its own write has gone through.
                    () = discard(&mut input), if was_cut_off => ending.await,
                }
            };
            let _ = Box::pin(timeout(most, ending)).await;
        }
        was_cut_off
    };
    let unwritten = writing.into_unwritten();
    if !unwritten.is_empty() {
        link.hub.with(|facilitator, now| {
            facilitator.transport(link.id).return_unwritten(unwritten, now)
        });
    }
    drop(link);
    if was_cut_off {
        // Closing while the peer still sends would reset the connection, and destroy its last mail.
        let _ = Box::pin(timeout(LAST_INPUT_TIMEOUT, discard(&mut input))).await;
    }
}

/// Reads to the end of the input, and drops it.
async fn discard(input: &mut (impl AsyncRead + Unpin)) {
    while wire::read(input, |_| {}).await.is_ok_and(|len| len > 0) {}
}

/// Returns only if the connection has been closed for not signing in.
async fn require_sign_in(link: &Link) {
    if link.hub.options.facilitator.credentials.is_some() {
        Box::pin(sleep(SIGN_IN_TIMEOUT)).await;
        if link.must_sign_in() {
            let seconds = SIGN_IN_TIMEOUT.as_secs();
            return link.expel(
                "not-authorized",
                &format!("send (register :name NAME :token \"TOKEN\") within {seconds} s"),
            );
        }
    }
    std::future::pending().await
}

async fn send_mail(
    link: &Link,
    output: &mut (impl AsyncWrite + Unpin),
    writing: &mut Writing,
) -> io::Result<()> {
    while let Some(batch) = link.mail().await {
        writing.write(link, output, batch).await?;
    }
    output.shutdown().await
}

async fn read_messages(link: &Link, input: &mut (impl AsyncRead + Unpin)) {
    let options = &link.hub.options;
    // Boxed, it is one pointer in each of the places that the task keeps it.
    let mut reader = Box::new(Reader::socket().limits(options.limits));
    let mut opening = Some(Vec::new());
    loop {
        let is_in_message = reader.is_in_message();
        let reading = wire::read(input, |bytes| {
            if let Some(opening) = &mut opening {
                opening.extend(bytes.iter().take(8));
            }
            reader.feed(bytes);
        });
        let read = if is_in_message {
            Box::pin(timeout(options.max_silence, reading)).await
        } else {
            Ok(reading.await)
        };
        let Ok(read) = read else {
            let seconds = options.max_silence.as_secs_f64();
            return link.expel(
                "syntax",
                &format!(
                    "a message was left unfinished for {seconds} s; is a `)` or `\"` missing?"
                ),
            );
        };
        let len = read.unwrap_or(0);
        if let Some(seen) = &opening {
            if BROWSER_OPENINGS.iter().any(|start| seen.starts_with(start)) {
                return;
            }
            if len > 0 && BROWSER_OPENINGS.iter().any(|start| start.starts_with(seen)) {
                continue;
            }
            opening = None;
        }
        if len == 0 {
            reader.finish();
        }
        let mut batch = if len < FLOOD_READ && reader.buffered() < LARGE_MESSAGE {
            Batch::parse(reader, len)
        } else {
            let Some(batch) = Box::pin(Batch::parse_much(link, reader, len)).await else { return };
            batch
        };
        // Under a flood, another thread parses the next bytes while this one routes.
        while batch.len >= FLOOD_READ
            && batch.reader.buffered() < LARGE_MESSAGE
            && let Ok(thread) = link.hub.spare_threads.try_acquire()
            && let Some(len) = wire::read_now(input, |bytes| batch.reader.feed(bytes)).await
        {
            let Batch { reader, inputs, .. } = batch;
            // The bytes that have just been read belong to the next batch.
            let unfinished = reader.buffered().saturating_sub(len);
            let next = spawn_blocking(move || Batch::parse(reader, len));
            link.submit(inputs, unfinished).await;
            yield_now().await;
            let Ok(next) = next.await else { return };
            batch = next;
            drop(thread);
        }
        reader = batch.reader;
        link.submit(batch.inputs, reader.buffered()).await;
        match batch.len {
            0 => return,
            // There is more to read, but the connections that just got mail write it first.
            wire::CHUNK_BYTES => yield_now().await,
            SMALL_READ.. => reader.release_memory(),
            _ => {}
        }
    }
}

/// The inputs parsed from the `len` bytes that `reader` was last fed.
struct Batch {
    reader: Box<Reader>,
    inputs: Vec<Input>,
    len: usize,
}

impl Batch {
    /// As `parse`, but on another thread if one is spare, or if the bytes may end a large message.
    /// This thread serves the other connections in the meantime.
    async fn parse_much(link: &Link, reader: Box<Reader>, len: usize) -> Option<Self> {
        if reader.buffered() < LARGE_MESSAGE {
            let Ok(_thread) = link.hub.spare_threads.try_acquire() else {
                return Some(Batch::parse(reader, len));
            };
            return spawn_blocking(move || Batch::parse(reader, len)).await.ok();
        }
        let _only = link.hub.large_parse.acquire().await.ok()?;
        let parse = move || {
            let mut batch = Batch::parse(reader, len);
            batch.reader.release_memory();
            batch
        };
        spawn_blocking(parse).await.ok()
    }

    fn parse(mut reader: Box<Reader>, len: usize) -> Self {
        let mut inputs = Vec::with_capacity(len / 128 + 1);
        inputs.extend(Input::all(&mut *reader));
        Batch { reader, inputs, len }
    }
}
