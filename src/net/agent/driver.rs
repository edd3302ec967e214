//! The task that reads and writes an agent's connection, and reconnects it.

use std::io;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use indexmap::IndexMap;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::net::TcpStream;
use tokio::sync::mpsc::Receiver;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;

use super::inbox::{Refused, Work};
use super::question::{Mark, addressed, failure_of};
use super::shared::{Outgoing, Phase, RECEIPT_WAIT, Shared};
use crate::conversation::{FACILITATOR, Failure};
use crate::facilitator::{MARK_REPLIES, has_mark_replies};
use crate::message::{Ids, Indexed, Message, Slot, Timestamp, Verb};
use crate::net::wire::{self, Stream};
use crate::net::{Error, Trust, lock, tls};
use crate::syntax::{Builder, Event, ExprBuf, Limits, Name, Performative, Reader};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(30);
/// The jitter makes each delay up to twice as long, so that agents do not all return at once.
const RECONNECT: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(25))
    .with_max_delay(Duration::from_millis(2500))
    .with_jitter()
    .without_max_times();
const MAX_EARLY_MESSAGES: usize = 1024;
const REGISTERED: &str = "registered";

type Queue = Receiver<Outgoing>;

pub(super) enum Endpoint {
    Socket(String, Option<Trust>),
    /// A connection in this process, which can be opened once.
    Embedded(Mutex<Option<DuplexStream>>),
}

impl Endpoint {
    async fn open(&self) -> io::Result<Box<dyn Stream>> {
        let (address, trust) = match self {
            Endpoint::Embedded(stream) => {
                return Ok(Box::new(lock(stream).take().ok_or(io::ErrorKind::NotConnected)?));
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
    pub connect_timeout: Duration,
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
            let stream = self.endpoint.open().await?;
            // A facilitator sends no comments, so a `;` is one that it relays for a TRIPS module.
            let limits = Limits { has_line_comments: false, ..self.limits };
            let reader = Reader::socket().limits(limits);
            let mut connection = Connection { stream, reader, early: Vec::new() };
            let refusal = match &self.registration {
                Some(registration) => self.register(&mut connection, registration).await?,
                None => {
                    // Nothing waits for the receipt, which comes before any reply to a question.
                    let (_, request) = self.shared.request_for_marks();
                    wire::write(&mut connection.stream, &wire::lines([&request].into_iter()))
                        .await?;
                    None
                }
            };
            Ok(refusal.map_or(Ok(connection), Err))
        };
        let opened = timeout(self.connect_timeout, opening).await;
        let opened = opened.unwrap_or(Err(io::ErrorKind::TimedOut.into()));
        opened.map_err(|error| self.endpoint.unreachable(error))?
    }

    /// Returns the refusal, if the name is not granted.
    async fn register(
        &self,
        Connection { stream, reader, early }: &mut Connection,
        registration: &Performative,
    ) -> io::Result<Option<Error>> {
        let asking = registration.set(MARK_REPLIES, ExprBuf::from("t").as_expr());
        let asking = asking.set("receipt", ExprBuf::from(REGISTERED).as_expr());
        wire::write(stream, &wire::lines([&asking].into_iter())).await?;
        // TRIPS gives no receipts. Its answer to a later request shows that it has read this one.
        let mut probe = Some(self.shared.new_probe().1);
        // Much mail shows that the name was granted, even without the receipt.
        while early.len() < MAX_EARLY_MESSAGES {
            let Ok(message) = timeout(RECEIPT_WAIT, next_message(stream, reader)).await else {
                wire::write(stream, &wire::lines(probe.take().iter())).await?;
                continue;
            };
            let message = message?;
            if self.shared.answers_probe(&message) {
                self.shared.learn_of_receipts(false);
                break;
            }
            let is_verdict = message.sender().eq_ignore_ascii_case(FACILITATOR)
                && message.reply_to().is_none_or(|label| label == REGISTERED);
            if is_verdict && !message.is_question() {
                self.shared.set_marks_replies(confirms_marks(&message));
                self.shared.learn_of_receipts(message.verb() == Verb::Reply);
                return Ok(Error::from_reply(&message));
            }
            early.push(message);
        }
        Ok(None)
    }

    /// Serves the connection, and runs `handlers` beside it, until the agent has left and they are done.
    pub async fn run(
        self,
        connection: Connection,
        queue: Queue,
        handlers: impl Future<Output = ()>,
    ) {
        let both = async { tokio::join!(self.serve(connection, queue), handlers) };
        self.shared.aborted.run_until_cancelled(both).await;
        self.shared.phase.send_replace(Phase::Reconnecting);
        lock(&self.shared.replies).cut_all();
        self.give_up_unconfirmed();
        lock(&self.shared.inbox).abandon();
        self.shared.phase.send_replace(Phase::Closed);
    }

    /// Reconnects when the connection breaks.
    async fn serve(&self, mut connection: Connection, mut queue: Queue) {
        let mut restoring = Vec::new();
        loop {
            let has_left = self.exchange_messages(connection, &restoring, &mut queue).await;
            self.shared.phase.send_replace(Phase::Reconnecting);
            lock(&self.shared.replies).cut_all();
            lock(&self.shared.inbox).note_disconnection();
            self.give_up_unconfirmed();
            self.shared.forget_facilitator();
            if has_left || !self.reconnects {
                break;
            }
            tracing::warn!("lost the facilitator; reconnecting");
            // What was queued for the old connection is dropped, since its questions have failed.
            let told_to_leave =
                async { while !matches!(queue.recv().await, None | Some(Outgoing::Leave)) {} };
            connection = tokio::select! {
                biased;
                () = told_to_leave => break,
                Some(connection) = self.reopen() => connection,
            };
            tracing::info!("reconnected to the facilitator");
            restoring = lock(&self.shared.session).messages();
            self.shared.phase.send_replace(Phase::Connected);
        }
        lock(&self.shared.inbox).finish();
    }

    fn give_up_unconfirmed(&self) {
        // An agent whose last handle was dropped has written everything, and has left in good order.
        if self.shared.outgoing.strong_count() > 0 {
            lock(&self.shared.ledger).note_disconnection();
        }
    }

    async fn reopen(&self) -> Option<Connection> {
        for delay in RECONNECT.build() {
            sleep(delay).await;
            match self.open().await {
                Ok(connection) => return Some(connection),
                // A facilitator that is down is expected here, but a bad certificate needs a person.
                Err(error @ Error::Io(..)) if tls::explain(&error).is_none() => {}
                Err(refusal) => tracing::warn!("cannot register again yet: {refusal}"),
            }
        }
        None
    }

    /// Sends `first` and then the queue, and receives mail, until the connection ends. Returns
    /// whether it ended because the agent chose to leave.
    async fn exchange_messages(
        &self,
        connection: Connection,
        first: &[Performative],
        queue: &mut Queue,
    ) -> bool {
        let Connection { stream, mut reader, early } = connection;
        let (mut input, mut output) = tokio::io::split(stream);
        let mut receiving = pin!(async {
            for message in early {
                self.dispatch(message).await;
            }
            loop {
                self.shared.wait_until_readable().await;
                let Ok(message) = next_message(&mut input, &mut reader).await else { return };
                self.dispatch(message).await;
            }
        });
        tokio::select! {
            () = &mut receiving => false,
            has_left = send_all(&mut output, first, queue, &self.shared) => {
                let _ = timeout(CLOSE_TIMEOUT, receiving).await;
                has_left.unwrap_or(false)
            }
        }
    }

    /// Gives a message to the question that waits for it, or else to the handlers.
    async fn dispatch(&self, message: Message) {
        if !self.shared.marks_replies() && confirms_marks(&message) {
            self.shared.set_marks_replies(true);
            self.shared.learn_of_receipts(true);
            return self.shared.confirm_soon();
        }
        if self.shared.answers_probe(&message) {
            self.shared.learn_of_receipts(false);
            lock(&self.shared.ledger).handle_probe_reply(&message);
            self.shared.confirm_soon();
        }
        let (message, mark) = Mark::take(message, self.shared.marks_replies());
        let refused = {
            let mut inbox = lock(&self.shared.inbox);
            let confirmation = inbox.confirmation(&message);
            let unclaimed = lock(&self.shared.replies).offer(message, mark);
            match (unclaimed, confirmation) {
                // Nobody waits for this probe any longer.
                (Some(message), _) if self.shared.answers_probe(&message) => None,
                (Some(message), _) => {
                    lock(&self.shared.ledger).handle_mail(&message);
                    inbox.receive(message).err()
                }
                (None, Some(confirmation)) => {
                    inbox.push(Work::Confirm(confirmation));
                    None
                }
                (None, None) => None,
            }
        };
        if let Some(reply) = refused.and_then(refusal)
            && let Some(outgoing) = self.shared.outgoing.upgrade()
        {
            let _ = outgoing.send(Outgoing::Message(reply)).await;
        }
    }
}

/// Whether `message` is the receipt by which a facilitator says that it marks replies.
fn confirms_marks(message: &Message) -> bool {
    // What a broker passes on has the facilitator as its sender too, but also has :from.
    let text = message.indexed();
    message.sender().eq_ignore_ascii_case(FACILITATOR)
        && has_mark_replies(text)
        && !text.has(Slot::From)
}

/// What the sender of a message is told when the agent cannot take it.
fn refusal(refused: Refused) -> Option<Performative> {
    let reply = match refused {
        Refused::Closing(question) => {
            question.reply("sorry").param("comment", "this agent is closing")
        }
        // Two agents that are both full would answer each other's complaints for ever.
        Refused::Full(message)
            if message.verb().is_complaint()
                || message.sender().eq_ignore_ascii_case(FACILITATOR) =>
        {
            return None;
        }
        Refused::Full(message) => {
            let reply = message.reply("error").param("reason", Failure::MailboxFull.reason());
            reply.param("comment", "this agent has too much mail waiting, and has dropped this")
        }
    };
    reply.build().ok()
}

/// What the senders of unhandled mail are told: one `error` for each message with a label, and for
/// each sender one that counts the rest.
fn farewells(unhandled: Vec<Message>) -> Vec<Performative> {
    let (mut errors, mut counts) = (Vec::new(), IndexMap::<Name, u64>::new());
    for message in unhandled {
        match failure_of(&message) {
            (error, true) => {
                errors.push(error.param("comment", "it left with this message unhandled"))
            }
            (_, false) => *counts.entry(message.sender().into()).or_default() += 1,
        }
    }
    for (sender, count) in counts {
        let error = addressed("error", Some(sender.as_str())).param("count", count);
        errors.push(
            error.param("comment", format!("it left with {count} of your messages unhandled")),
        );
    }
    let with_reason =
        |error: Builder| error.param("reason", Failure::Disconnected.reason()).build().ok();
    errors.into_iter().filter_map(with_reason).collect()
}

/// Writes until the agent asks to end the connection. Returns whether it is leaving for good.
async fn send_all(
    output: &mut (impl AsyncWrite + Unpin),
    first: &[Performative],
    queue: &mut Queue,
    shared: &Shared,
) -> io::Result<bool> {
    wire::write(output, &wire::lines(first.iter())).await?;
    let (mut batch, mut messages, mut reports) = (Vec::new(), Vec::new(), Vec::new());
    let (mut is_leaving, mut is_reconnecting) = (false, false);
    while !is_leaving && !is_reconnecting {
        is_leaving = queue.recv_many(&mut batch, 256).await == 0;
        for item in batch.drain(..) {
            match item {
                Outgoing::Message(message) => messages.push(message),
                Outgoing::Report(report) => reports.push(report),
                Outgoing::Reconnect => is_reconnecting = true,
                Outgoing::Leave => is_leaving = true,
            }
        }
        if is_leaving {
            messages.extend(farewells(lock(&shared.inbox).take_unhandled()));
        }
        match wire::write(output, &wire::lines(messages.iter())).await {
            Ok(()) => reports.drain(..).for_each(|report| _ = report.send(())),
            Err(_) if is_leaving => {}
            Err(error) => return Err(error),
        }
        messages.clear();
    }
    // Nothing more can be sent, so the reader must not wait to queue a refusal.
    if is_leaving {
        queue.close();
    }
    let _ = output.shutdown().await;
    Ok(is_leaving)
}
