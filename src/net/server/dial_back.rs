//! Delivers mail to an agent that listens on a port of its own, with one socket for each message.

use std::io;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::Link;
use crate::conversation::Failure;
use crate::message::{Message, Slot};
use crate::net::wire;
use crate::syntax::Reader;

const DIAL_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the next message waits for the agent to say something after a question.
///
/// When a Pythonian has handled a message, it shuts down whichever socket it accepted last, and it
/// never closes its own end. So the next message is sent only after the agent has spoken and
/// `SETTLING_TIME` has passed, or after a timeout.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
/// The same wait, after a message that expects no answer.
const IDLE_TIMEOUT: Duration = Duration::from_millis(200);
const SETTLING_TIME: Duration = Duration::from_millis(10);

pub(super) fn spawn(link: Link) {
    tokio::spawn(serve(link));
}

async fn serve(link: Link) {
    while let Some(message) = link.next_message().await {
        if let Err(error) = deliver(&link, &message).await {
            tracing::warn!(%error, "cannot dial an agent that listens; its name is free again");
            return link.hub.with(|facilitator, now| {
                facilitator.transport(link.id).give_up(message, &Failure::UNREACHABLE, now);
            });
        }
    }
}

async fn deliver(link: &Link, message: &Message) -> io::Result<()> {
    let listener = || link.hub.with(|facilitator, _| facilitator.transport(link.id).listener());
    let before = listener().ok_or(io::ErrorKind::NotConnected)?;
    let sending = async {
        let mut socket = TcpStream::connect(before.address).await?;
        if before.address.port() == link.hub.address.port()
            && socket.local_addr()?.ip() == before.address.ip()
        {
            return Err(io::Error::other("that is the facilitator's own port"));
        }
        let line = wire::lines_for([message.performative()].into_iter(), link.hub.options.limits);
        wire::write(&mut socket, &line).await?;
        socket.shutdown().await.map(|()| socket)
    };
    let mut socket = timeout(DIAL_TIMEOUT, sending).await??;

    let spoken = async {
        while listener().is_some_and(|now| now.heard == before.heard) && !link.is_closing() {
            link.woken().await;
        }
        sleep(SETTLING_TIME).await;
    };
    let expects_answer = message.indexed().has(Slot::ReplyWith)
        || message.performative().verb().eq_ignore_ascii_case("ping");
    let mut reader = Reader::socket().limits(link.hub.options.limits);
    let mut done =
        std::pin::pin!(timeout(if expects_answer { ANSWER_TIMEOUT } else { IDLE_TIMEOUT }, spoken));
    loop {
        tokio::select! {
            biased;
            _ = &mut done => return Ok(()),
            read = wire::read(&mut socket, |bytes| reader.feed(bytes)) => {
                let has_ended = !read.is_ok_and(|len| len > 0);
                if has_ended {
                    reader.finish();
                }
                link.submit(super::Input::all(reader.by_ref()).collect(), 0).await;
                if has_ended {
                    return Ok(());
                }
            }
        }
    }
}
