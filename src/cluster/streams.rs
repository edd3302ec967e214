//! A space's three key-value buckets and its stream of mail.
//!
//! They are made without direct gets, so every read goes to a stream's leader. A replica may not
//! have the latest claim.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use async_nats::HeaderMap;
use async_nats::header::NATS_MESSAGE_ID;
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, pull};
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::response::Response;
use async_nats::jetstream::stream::{Info, RawMessageError, RawMessageErrorKind, Stream};
use async_nats::jetstream::{Context, kv};
use futures_util::{StreamExt, TryStreamExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::continuity::{Continuity, Identity, Write};
use super::error::{NatsError, NatsResult};
use crate::net::lock;

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
/// How many writes of one kind are under way at once. Each has to be answered in `REQUEST_TIMEOUT`,
/// by a server that may sync them one by one.
pub(super) const MAX_WRITES_AT_ONCE: usize = 64;
/// A stream's id is a subject that begins so, on which nothing is sent. NATS 2.9 keeps no metadata.
pub(super) const ID_PREFIX: &str = "kqml1-id.";
/// The most messages that one consumer is asked for.
const MAX_RUN_MESSAGES: usize = 4096;

/// Escapes a name so that it is a valid key and subject token. Names have no case, so the key is
/// in lower case.
pub(super) fn key_of(name: &str) -> String {
    let spell = |byte: u8| match byte.to_ascii_lowercase() {
        plain @ (b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_') => char::from(plain).into(),
        other => format!("={other:02X}"),
    };
    name.bytes().map(spell).collect()
}

/// The name that `key_of` escaped.
pub(super) fn name_of(key: &str) -> String {
    percent_encoding::percent_decode_str(&key.replace('=', "%")).decode_utf8_lossy().into()
}

pub(super) struct Streams {
    pub nodes: StreamHandle,
    pub names: StreamHandle,
    pub durables: StreamHandle,
    pub mail: StreamHandle,
}

impl Streams {
    pub async fn new(context: &Context, space: &str) -> NatsResult<Self> {
        // The 1 in these names is the version of the stored format.
        let bucket = |kind| {
            let bucket = format!("kqml1-{space}-{kind}");
            StreamHandle::new(context, format!("KV_{bucket}"), format!("$KV.{bucket}."))
        };
        let (mail, subjects) = (format!("kqml1-{space}-mail"), format!("kqml1.{space}.mail."));
        Ok(Streams {
            nodes: bucket("nodes").await?,
            names: bucket("names").await?,
            durables: bucket("durables").await?,
            mail: StreamHandle::new(context, mail, subjects).await?,
        })
    }
}

/// The key-value side of the buckets.
pub(super) struct Buckets {
    pub nodes: kv::Store,
    pub names: kv::Store,
    pub durables: kv::Store,
}

impl Buckets {
    pub async fn open(streams: &Streams) -> NatsResult<Self> {
        let open = async |bucket: &StreamHandle| {
            bucket.context.get_key_value(bucket.name.trim_start_matches("KV_")).await
        };
        Ok(Buckets {
            nodes: open(&streams.nodes).await?,
            names: open(&streams.names).await?,
            durables: open(&streams.durables).await?,
        })
    }
}

/// A JSON record in a bucket.
pub(super) struct Record<T> {
    /// It is `None` if the key was never written, or has been deleted.
    pub value: Option<T>,
    /// It is 0 if the bucket holds nothing under the key.
    pub revision: u64,
}

impl<T: DeserializeOwned> Record<T> {
    pub async fn read(bucket: &kv::Store, key: &str) -> NatsResult<Self> {
        let Some(entry) = bucket.entry(key).await? else {
            return Ok(Record { value: None, revision: 0 });
        };
        if entry.operation != kv::Operation::Put {
            return Ok(Record { value: None, revision: entry.revision });
        }
        match serde_json::from_slice(&entry.value) {
            Ok(value) => Ok(Record { value: Some(value), revision: entry.revision }),
            Err(cause) => {
                Err(NatsError::Unreadable { bucket: entry.bucket, key: entry.key, cause })
            }
        }
    }
}

/// One JetStream stream, and the prefix of its subjects. A key-value bucket is a stream too.
pub(super) struct StreamHandle {
    pub name: String,
    context: Context,
    /// The same, with no time-out to speak of.
    patient: Context,
    stream: Stream<()>,
    prefix: String,
    continuity: Mutex<Continuity>,
}

impl StreamHandle {
    async fn new(context: &Context, name: String, prefix: String) -> NatsResult<Self> {
        let mut patient = context.clone();
        patient.set_timeout(Duration::from_secs(24 * 3600));
        Ok(StreamHandle {
            patient,
            stream: context.get_stream_no_info(&name).await?,
            context: context.clone(),
            name,
            prefix,
            continuity: Mutex::default(),
        })
    }

    pub fn subject(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    pub fn key<'a>(&self, subject: &'a str) -> &'a str {
        subject.strip_prefix(&self.prefix).unwrap_or_default()
    }

    /// Calls JetStream's API for this stream, where NATS's client lacks an option or would drop
    /// settings that it does not know.
    pub async fn call(&self, action: &str, request: &Value) -> NatsResult<Value> {
        match self.context.request(format!("STREAM.{action}.{}", self.name), request).await? {
            Response::Ok(answer) => Ok(answer),
            Response::Err { error } => Err(error.into()),
        }
    }

    // Noticing lost data. See `continuity`.

    pub fn reached(&self) -> u64 {
        lock(&self.continuity).reached
    }

    pub fn has_lost_data(&self) -> bool {
        lock(&self.continuity).has_lost_data
    }

    pub fn accept_loss(&self) {
        lock(&self.continuity).accept_loss();
    }

    /// Has `check_writes` look, because the stream has been out of sight.
    pub fn doubt(&self) {
        lock(&self.continuity).is_in_doubt = true;
    }

    /// Reads the stream's settings and state, and notes whether they show a loss.
    pub async fn info(&self) -> NatsResult<Info> {
        /// A new leader may not yet have applied all that the old one confirmed.
        const CATCH_UP: Duration = Duration::from_secs(1);
        let reached = self.reached();
        let mut info = from_leader(self.stream.get_info().await?)?;
        if info.state.last_sequence < reached && info.config.num_replicas > 1 {
            tokio::time::sleep(CATCH_UP).await;
            info = from_leader(self.stream.get_info().await?)?;
        }
        let id = info.config.subjects.iter().find(|own| own.starts_with(ID_PREFIX)).cloned();
        let mut continuity = lock(&self.continuity);
        continuity.note_identity(Identity { id, created: info.created.unix_timestamp_nanos() });
        continuity.has_lost_data |= info.state.last_sequence < reached;
        continuity.note_reached(info.state.last_sequence);
        Ok(info)
    }

    /// If there is doubt, notes whether other messages have taken the places of this node's latest.
    pub async fn check_writes(&self) -> NatsResult<()> {
        if !std::mem::take(&mut lock(&self.continuity).is_in_doubt) {
            return Ok(());
        }
        let writes = lock(&self.continuity).writes.clone();
        for write in writes {
            // An empty place tells nothing, since its message may have been confirmed.
            if let Some(stored) = self.at(write.sequence).await.inspect_err(|_| self.doubt())? {
                let id = stored.headers.get(NATS_MESSAGE_ID).map(|id| id.as_str());
                lock(&self.continuity).has_lost_data |= id != Some(&write.id);
                break;
            }
        }
        Ok(())
    }

    // Reading.

    /// Every key with its number of messages, and the stream's settings and state.
    pub async fn keys(&self) -> NatsResult<(Vec<(String, usize)>, Info)> {
        let subjects = self.stream.info_with_subjects(self.subject(">")).await?;
        let info = from_leader(subjects.info.clone())?;
        let keys = subjects.map_ok(|(subject, count)| (self.key(&subject).into(), count));
        Ok((keys.try_collect().await?, info))
    }

    pub async fn at(&self, sequence: u64) -> NatsResult<Option<StreamMessage>> {
        found(self.stream.get_raw_message(sequence).await)
    }

    /// The first message under `key`, which may be a wildcard, whose sequence is above `after`.
    async fn next(&self, key: &str, after: u64) -> NatsResult<Option<StreamMessage>> {
        found(self.stream.get_first_raw_message_by_subject(self.subject(key), after + 1).await)
    }

    /// Some of the messages that `next` would give in turn, of up to `bytes` together. They come
    /// through a consumer, which takes three requests however many there are. A run may stop
    /// short, so only `next` can tell that there are no more.
    async fn run(
        &self,
        key: &str,
        after: u64,
        bytes: usize,
    ) -> NatsResult<VecDeque<StreamMessage>> {
        let config = pull::Config {
            filter_subject: self.subject(key),
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: after + 1 },
            ack_policy: AckPolicy::None,
            inactive_threshold: 2 * REQUEST_TIMEOUT,
            memory_storage: true,
            num_replicas: 1,
            ..pull::Config::default()
        };
        let consumer = self.stream.create_consumer(config).await?;
        let wanted = (consumer.cached_info().num_pending as usize).clamp(1, MAX_RUN_MESSAGES);
        let mut batch = consumer.fetch().max_messages(wanted).max_bytes(bytes).messages().await?;
        let mut run = VecDeque::new();
        // NATS ends a batch that has reached its size with an error.
        while let Ok(Some(Ok(delivered))) = timeout(REQUEST_TIMEOUT, batch.next()).await {
            let info = delivered.info().map_err(NatsError::Client)?;
            // Nothing is sent twice, so what follows a lost message cannot be used.
            if info.consumer_sequence != run.len() as u64 + 1 {
                break;
            }
            let (sequence, time) = (info.stream_sequence, info.published);
            let async_nats::Message { subject, headers, payload, .. } = delivered.message;
            let headers = headers.unwrap_or_default();
            run.push_back(StreamMessage { subject, sequence, headers, payload, time });
        }
        // If this fails, the consumer lapses by itself.
        let _ = self.stream.delete_consumer(&consumer.cached_info().name).await;
        Ok(run)
    }

    // Writing.

    /// Sends a message, and returns a future for its sequence number, which never times out.
    pub async fn publish<'a>(
        &'a self,
        key: &str,
        id: &'a str,
        headers: HeaderMap,
        value: &[u8],
    ) -> NatsResult<impl Future<Output = NatsResult<u64>> + use<'a>> {
        let reached = self.reached();
        let message =
            PublishMessage::build().payload(value.to_vec().into()).headers(headers).message_id(id);
        let sending = self.patient.send_publish(self.subject(key), message);
        let sent = timeout(REQUEST_TIMEOUT, sending).await.map_err(|_| NatsError::Silent)??;
        Ok(async move {
            let answer = sent.await?;
            // Some clusters answer a repeat so while the first copy is undecided.
            if answer.sequence == 0 {
                return Err(NatsError::Silent);
            }
            let mut continuity = lock(&self.continuity);
            if answer.sequence <= reached && !answer.duplicate {
                continuity.has_lost_data = true;
                return Err(NatsError::DataLost);
            }
            continuity.note_write(Write { sequence: answer.sequence, id: id.into() });
            Ok(answer.sequence)
        })
    }

    /// Removes what is under `key`, up to this sequence or all of it, and leaves no marker behind.
    pub async fn purge(&self, key: &str, up_to: Option<u64>) -> NatsResult<()> {
        let before = up_to.map_or(0, |sequence| sequence + 1);
        self.stream.purge().filter(self.subject(key)).sequence(before).await?;
        Ok(())
    }

    /// Removes one message, without the cost of overwriting it.
    pub async fn delete(&self, sequence: u64) -> NatsResult<()> {
        match self.call("MSG.DELETE", &json!({"seq": sequence, "no_erase": true})).await {
            // A message that is gone already is no error, since it may be confirmed twice.
            Err(error) if error.is_transient() || self.at(sequence).await?.is_some() => Err(error),
            _ => Ok(()),
        }
    }
}

/// While a stream has no leader, any of its servers may answer, with numbers that are out of date.
fn from_leader(info: Info) -> NatsResult<Info> {
    match &info.cluster {
        Some(group) if group.leader.as_ref().is_none_or(String::is_empty) => {
            Err(NatsError::NoLeader)
        }
        _ => Ok(info),
    }
}

fn found(read: Result<StreamMessage, RawMessageError>) -> NatsResult<Option<StreamMessage>> {
    match read {
        Ok(message) => Ok(Some(message)),
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Reads the messages under one key in order. The first few take a request each, which is the
/// quickest way to follow live mail. A longer backlog comes in runs.
pub(super) struct Cursor<'a> {
    stream: &'a StreamHandle,
    key: String,
    after: u64,
    unread: VecDeque<StreamMessage>,
    /// How many have been read one by one since the last run.
    singles: usize,
    is_at_end: bool,
}

impl<'a> Cursor<'a> {
    /// `key` may be a wildcard. Reading starts above the sequence number `after`.
    pub fn new(stream: &'a StreamHandle, key: String, after: u64) -> Self {
        Cursor { stream, key, after, unread: VecDeque::new(), singles: 0, is_at_end: false }
    }

    /// Makes sure that the next message, if there is one, has been fetched. It may read about
    /// `bytes` ahead.
    pub async fn fill(&mut self, bytes: usize) -> NatsResult<()> {
        const MAX_SINGLES: usize = 4;
        if self.unread.is_empty() && self.singles == MAX_SINGLES {
            self.singles = 0;
            // NATS may have no consumer to spare, and reading one by one still works then.
            self.unread = self.stream.run(&self.key, self.after, bytes).await.unwrap_or_default();
        }
        if self.unread.is_empty() && !self.is_at_end {
            self.singles += 1;
            self.unread.extend(self.stream.next(&self.key, self.after).await?);
            self.is_at_end = self.unread.is_empty();
        }
        Ok(())
    }

    pub async fn next(&mut self, bytes: usize) -> NatsResult<Option<StreamMessage>> {
        self.fill(bytes).await?;
        let Some(message) = self.unread.pop_front() else { return Ok(None) };
        self.after = message.sequence;
        lock(&self.stream.continuity).note_reached(message.sequence);
        Ok(Some(message))
    }
}
