//! The task that reads and writes an agent's connection, and reconnects it.

use std::io;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc::{self, Receiver, Sender, WeakSender};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;

use super::handlers::{self, Mail};
use super::{Phase, Shared};
use crate::bus::Backoff;
use crate::conversation::FACILITATOR;
use crate::message::{Ids, Indexed, Message, Timestamp};
use crate::net::server::{self, Link};
use crate::net::wire::{self, Stream};
use crate::net::{Error, Trust, lock, tls};
use crate::syntax::{Event, ExprBuf, Limits, Performative, Reader};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(30);
const RECONNECT: Backoff =
    Backoff { first: Duration::from_millis(50), longest: Duration::from_secs(5) };
const MAX_UNHANDLED: usize = 1024;
const REGISTERED: &str = "registered";

type Queue = Receiver<Option<Performative>>;

pub(super) enum Endpoint {
    Socket(String, Option<Trust>),
    /// A connection in this process, which can be opened once.
    Embedded(Mutex<Option<Link>>),
}

impl Endpoint {
    async fn open(&self) -> io::Result<Box<dyn Stream>> {
        let (address, trust) = match self {
            Endpoint::Embedded(link) => {
                return Ok(Box::new(server::pipe_to(
                    lock(link).take().ok_or(io::ErrorKind::NotConnected)?,
                )));
            }
            Endpoint::Socket(address, trust) => (address, trust),
        };
        let socket = TcpStream::connect(address).await?;
        wire::tune(&socket);
        let Some(trust) = trust else { return Ok(Box::new(socket)) };
        let host = address.rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']']));
        let host = ServerName::try_from(host.to_string()).map_err(io::Error::other)?;
        Ok(Box::new(TlsConnector::from(trust.0.clone()).connect(host, socket).await?))
    }

    fn unreachable(&self, error: io::Error) -> Error {
        let place = if let Endpoint::Socket(address, _) = self { address } else { "this process" };
        let error = match tls::explain(&error) {
            Some(text) => io::Error::new(error.kind(), Explained(text, error)),
            None => error,
        };
        Error::Io(format!("cannot reach a facilitator at {place}"), error)
    }
}

/// A TLS failure in plain words, with the original error as its source.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Explained(String, #[source] io::Error);

pub(super) struct Connection {
    stream: Box<dyn Stream>,
    reader: Reader,
    /// Mail that overtook the receipt for the registration.
    early: Vec<Message>,
}

pub(super) struct Driver {
    pub shared: Arc<Shared>,
    pub endpoint: Endpoint,
    pub registration: Option<Performative>,
    pub limits: Limits,
    pub reconnects: bool,
}

async fn next_message(
    input: &mut (impl AsyncRead + Unpin),
    reader: &mut Reader,
) -> io::Result<Message> {
    loop {
        match reader.next() {
            Some(Event::Message(text)) => {
                return Ok(Message::lenient(
                    Indexed::new(text),
                    Ids::process().next_serial(),
                    Timestamp::now(),
                ));
            }
            Some(Event::Diagnostic(error)) if !error.is_warning() => {
                return Err(io::Error::other("what it sent is not KQML; does it expect TLS?"));
            }
            Some(_) => {}
            None if wire::read(input, |bytes| reader.feed(bytes)).await? == 0 => {
                return Err(io::Error::new(
                    io::ErrorKind::UnexpectedEof,
                    "it closed the connection",
                ));
            }
            None => {}
        }
    }
}

impl Driver {
    /// Connects and registers.
    pub async fn open(&self) -> Result<Connection, Error> {
        let opening = async {
            let mut stream = self.endpoint.open().await?;
            let mut reader = Reader::socket().limits(self.limits);
            let mut refusal = None;
            let mut early = Vec::new();
            if let Some(registration) = &self.registration {
                let asking = registration.set("receipt", ExprBuf::from(REGISTERED).as_expr());
                wire::write(&mut stream, &wire::lines([&asking].into_iter())).await?;
                refusal = loop {
                    let message = next_message(&mut stream, &mut reader).await?;
                    let is_verdict = message.sender() == FACILITATOR
                        && message.reply_to().is_none_or(|label| label == REGISTERED);
                    if is_verdict && !message.is_question() {
                        break Error::from_reply(&message);
                    }
                    early.push(message);
                    // This much mail shows that the name was granted, even without the receipt.
                    if early.len() >= MAX_UNHANDLED {
                        break None;
                    }
                };
            }
            Ok(refusal.map_or(Ok(Connection { stream, reader, early }), Err))
        };
        let opened =
            timeout(CONNECT_TIMEOUT, opening).await.unwrap_or(Err(io::ErrorKind::TimedOut.into()));
        opened.map_err(|error| self.endpoint.unreachable(error))?
    }

    /// Serves the connection, and reconnects when it breaks, until the agent leaves.
    pub async fn run(
        self,
        mut connection: Connection,
        mut queue: Queue,
        handle: WeakSender<Option<Performative>>,
    ) {
        let (mail, unhandled) = mpsc::channel(MAX_UNHANDLED);
        let handling = tokio::spawn(handlers::run(self.shared.clone(), handle, unhandled));
        let mut restoring = Vec::new();
        loop {
            let has_left = self.exchange_messages(connection, &restoring, &mut queue, &mail).await;
            self.shared.phase.send_replace(Phase::Reconnecting);
            lock(&self.shared.awaited).clear();
            if has_left || !self.reconnects {
                break;
            }
            tracing::warn!("lost the facilitator; reconnecting");
            // What was queued for the old connection is dropped, since its questions have failed.
            let told_to_leave = async { while queue.recv().await.flatten().is_some() {} };
            connection = tokio::select! {
                biased;
                () = told_to_leave => break,
                connection = self.reopen() => connection,
            };
            tracing::info!("reconnected to the facilitator");
            restoring = lock(&self.shared.session).messages();
            self.shared.phase.send_replace(Phase::Connected);
        }
        drop((mail, queue));
        let _ = handling.await;
        self.shared.phase.send_replace(Phase::Closed);
    }

    async fn reopen(&self) -> Connection {
        let mut attempt = 0;
        loop {
            // The jitter keeps many agents from returning at one instant.
            sleep(RECONNECT.delay(attempt, self.shared.label_prefix.into())).await;
            match self.open().await {
                Ok(connection) => return connection,
                // A facilitator that is down is expected here, but a bad certificate needs a person.
                Err(error @ Error::Io(..)) if tls::explain(&error).is_none() => {}
                Err(refusal) => tracing::warn!("cannot register again yet: {refusal}"),
            }
            attempt = attempt.saturating_add(1);
        }
    }

    /// Sends `first` and then the queue, and receives mail, until the connection ends. Returns
    /// whether it ended because the agent chose to leave.
    async fn exchange_messages(
        &self,
        connection: Connection,
        first: &[Performative],
        queue: &mut Queue,
        mail: &Sender<Mail>,
    ) -> bool {
        let Connection { stream, mut reader, early } = connection;
        let (mut input, mut output) = tokio::io::split(stream);
        let mut receiving = pin!(async {
            for message in early {
                self.dispatch(message, mail).await;
            }
            while let Ok(message) = next_message(&mut input, &mut reader).await {
                self.dispatch(message, mail).await;
            }
        });
        tokio::select! {
            () = &mut receiving => false,
            sent = send_all(&mut output, first, queue) => {
                let _ = timeout(CLOSE_TIMEOUT, receiving).await;
                sent.is_ok()
            }
        }
    }

    /// Gives a message to the question that waits for it, or else to the handlers.
    async fn dispatch(&self, message: Message, mail: &Sender<Mail>) {
        let asker = message
            .reply_to()
            .and_then(|label| lock(&self.shared.awaited).get(&label.into()).cloned());
        let confirmation = self.shared.confirmation(&message);
        let unclaimed = match asker {
            Some(asker) => asker.send(message).await.err().map(|unclaimed| unclaimed.0),
            None => Some(message),
        };
        let next = match (unclaimed, confirmation) {
            // The question that sent this probe has ended since.
            (Some(message), _) if self.shared.answers_probe(&message) => return,
            (Some(message), _) => Mail::Unhandled(message),
            (None, Some(confirmation)) => Mail::Answered(confirmation),
            (None, None) => return,
        };
        // The handlers are gone only if the agent is leaving.
        let _ = mail.send(next).await;
    }
}

/// Writes until the agent leaves.
async fn send_all(
    output: &mut (impl AsyncWrite + Unpin),
    first: &[Performative],
    queue: &mut Queue,
) -> io::Result<()> {
    wire::write(output, &wire::lines(first.iter())).await?;
    let mut batch = Vec::new();
    while !batch.iter().any(Option::is_none) {
        batch.clear();
        if queue.recv_many(&mut batch, 256).await == 0 {
            break;
        }
        wire::write(output, &wire::lines(batch.iter().flatten())).await?;
    }
    output.shutdown().await
}
