//! What the server and the client both do with a stream.

use std::borrow::Cow;
use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Poll, ready};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;

use crate::syntax::{Limits, Performative, as_trips_spells};

/// The most that is read, or gathered for writing, at a time.
pub(crate) const CHUNK_BYTES: usize = 64 << 10;

thread_local! {
    /// The read buffer. All connections on a thread share it, so an idle one holds no buffer.
    static CHUNK: RefCell<Box<[u8]>> = RefCell::new(vec![0; CHUNK_BYTES].into());
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// Hands the next bytes to `take`, and returns how many there were; 0 is the end.
pub(crate) async fn read(
    input: &mut (impl AsyncRead + Unpin),
    mut take: impl FnMut(&[u8]),
) -> io::Result<usize> {
    poll_fn(|context| {
        CHUNK.with_borrow_mut(|chunk| {
            let mut buffer = ReadBuf::new(chunk);
            ready!(Pin::new(&mut *input).poll_read(context, &mut buffer))?;
            take(buffer.filled());
            Poll::Ready(Ok(buffer.filled().len()))
        })
    })
    .await
}

/// As `read`, but returns `None` instead of waiting.
pub(crate) async fn read_now(
    input: &mut (impl AsyncRead + Unpin),
    take: impl FnMut(&[u8]),
) -> Option<usize> {
    tokio::select! {
        biased;
        read = read(input, take) => read.ok().filter(|len| *len > 0),
        () = std::future::ready(()) => None,
    }
}

/// Each message in wire form, on a line of its own.
pub(crate) fn lines<'a>(messages: impl Iterator<Item = &'a Performative> + Clone) -> Vec<u8> {
    lines_for(messages, Limits::default())
}

/// As `lines`, for a peer whose own text is read with `limits`.
pub(crate) fn lines_for<'a>(
    messages: impl Iterator<Item = &'a Performative> + Clone,
    limits: Limits,
) -> Vec<u8> {
    let mut bytes =
        Vec::with_capacity(messages.clone().map(|message| message.as_str().len() + 1).sum());
    for message in messages {
        bytes.extend_from_slice(spelled(message.as_str(), limits).as_bytes());
        bytes.push(b'\n');
    }
    bytes
}

/// Whole tokens in wire form, for a peer whose own text is read with `limits`.
pub(crate) fn spelled(text: &str, limits: Limits) -> Cow<'_, str> {
    if limits.has_line_comments { text.into() } else { as_trips_spells(text) }
}

pub(crate) async fn write(output: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> io::Result<()> {
    output.write_all(bytes).await?;
    output.flush().await
}

/// Turns on `TCP_NODELAY`, and a keepalive that finds a vanished peer in about 30 s. Errors are
/// ignored: they mean that the socket has closed already, which its first read will show.
pub(crate) fn tune(socket: &TcpStream) {
    let probes = TcpKeepalive::new()
        .with_time(Duration::from_secs(15))
        .with_interval(Duration::from_secs(5))
        .with_retries(3);
    let _ = socket.set_nodelay(true);
    let _ = SockRef::from(socket).set_tcp_keepalive(&probes);
}
