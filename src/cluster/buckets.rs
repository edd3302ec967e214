//! A space's key-value buckets and its stream, through JetStream's own API.
//!
//! Every read goes to a stream's leader, since a replica may not have the latest claim.

use std::time::Duration;

use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::response::Response;
use async_nats::jetstream::stream::{RawMessageErrorKind, Stream};
use async_nats::jetstream::{self, Context, ErrorCode};
use async_nats::{Client, HeaderMap};
use serde_json::{Value, json};

use super::error::NatsResult;

/// How long NATS keeps a lease that is not renewed.
pub(super) const LEASE: Duration = Duration::from_secs(6);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
/// The most messages that are stored for one priority of one durable agent.
const MAX_MAIL: u64 = 1_000_000;

/// One JetStream stream, and the prefix of its subjects. A key-value bucket is a stream too.
pub(super) struct StreamHandle {
    context: Context,
    stream: String,
    prefix: String,
}

pub(super) struct Buckets {
    pub space: String,
    pub nodes: StreamHandle,
    pub names: StreamHandle,
    pub durables: StreamHandle,
    pub mail: StreamHandle,
}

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

impl Buckets {
    pub fn new(client: &Client, space: &str) -> Self {
        let mut context = jetstream::new(client.clone());
        context.set_timeout(REQUEST_TIMEOUT);
        let handle = |stream, prefix| StreamHandle { context: context.clone(), stream, prefix };
        // The 1 in these names is the version of the stored format.
        let bucket =
            |kind| handle(format!("KV_kqml1-{space}-{kind}"), format!("$KV.kqml1-{space}-{kind}."));
        let mail = handle(format!("kqml1-{space}-mail"), format!("kqml1.{space}.mail."));
        Buckets {
            space: space.into(),
            nodes: bucket("nodes"),
            names: bucket("names"),
            durables: bucket("durables"),
            mail,
        }
    }

    /// Creates the streams that are missing. Existing ones keep their settings, such as replicas.
    pub async fn create(&self) -> NatsResult<()> {
        let bucket = |age: Duration| json!({"max_msgs_per_subject": 1, "allow_rollup_hdrs": true, "deny_delete": true, "max_age": age.as_nanos() as u64});
        self.nodes.create(bucket(LEASE)).await?;
        self.names.create(bucket(Duration::ZERO)).await?;
        self.durables.create(bucket(Duration::ZERO)).await?;
        self.mail
            .create(json!({"max_msgs_per_subject": MAX_MAIL, "discard_new_per_subject": true}))
            .await
    }
}

impl StreamHandle {
    /// Calls JetStream's API for this stream. The outer error means that no answer came, and the
    /// inner error is JetStream's refusal.
    async fn call(
        &self,
        action: &str,
        request: &Value,
    ) -> NatsResult<Result<Value, jetstream::Error>> {
        match self.context.request(format!("STREAM.{action}.{}", self.stream), request).await? {
            Response::Ok(answer) => Ok(Ok(answer)),
            Response::Err { error } => Ok(Err(error)),
        }
    }

    async fn create(&self, mut config: Value) -> NatsResult<()> {
        if self.call("INFO", &json!({})).await?.is_ok() {
            return Ok(());
        }
        for (key, value) in [
            ("name", json!(self.stream)),
            ("subjects", json!([self.subject(">")])),
            ("discard", json!("new")),
            ("storage", json!("file")),
        ] {
            config[key] = value;
        }
        match self.call("CREATE", &config).await? {
            Err(error) if error.error_code() != ErrorCode::STREAM_NAME_EXIST => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub fn subject(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    pub fn key<'a>(&self, message: &'a StreamMessage) -> &'a str {
        message.subject.as_str().strip_prefix(&self.prefix).unwrap_or_default()
    }

    async fn handle(&self) -> NatsResult<Stream<()>> {
        Ok(self.context.get_stream_no_info(&self.stream).await?)
    }

    /// When the stream was created. That changes if NATS loses its data.
    pub async fn created_at(&self) -> NatsResult<Value> {
        Ok(self.call("INFO", &json!({})).await??["created"].take())
    }

    pub async fn keys(&self) -> NatsResult<Vec<String>> {
        let info = self.call("INFO", &json!({"subjects_filter": self.subject(">")})).await??;
        let subjects =
            info["state"]["subjects"].as_object().into_iter().flat_map(|subjects| subjects.keys());
        Ok(subjects
            .filter_map(|subject| subject.strip_prefix(&self.prefix))
            .map(String::from)
            .collect())
    }

    pub async fn last(&self, key: &str) -> NatsResult<Option<StreamMessage>> {
        found(
            self.handle()
                .await?
                .raw_message_builder()
                .last_by_subject(self.subject(key))
                .send()
                .await,
        )
    }

    /// The first message under `key`, which may be a wildcard, whose number is above `after`.
    pub async fn next(&self, key: &str, after: u64) -> NatsResult<Option<StreamMessage>> {
        found(
            self.handle()
                .await?
                .raw_message_builder()
                .sequence(after + 1)
                .next_by_subject(self.subject(key))
                .send()
                .await,
        )
    }

    pub async fn at(&self, number: u64) -> NatsResult<Option<StreamMessage>> {
        found(self.handle().await?.raw_message_builder().sequence(number).send().await)
    }

    /// Sends a message, and returns a future for its sequence number. With a `revision` this is a
    /// compare-and-swap: the future gives `None` if that is not the key's last revision.
    pub async fn put(
        &self,
        key: &str,
        value: Vec<u8>,
        headers: HeaderMap,
        revision: Option<u64>,
    ) -> impl Future<Output = NatsResult<Option<u64>>> + use<> {
        let mut message = PublishMessage::build().payload(value.into()).headers(headers);
        if let Some(revision) = revision {
            message = message.expected_last_subject_sequence(revision);
        }
        let sent = self.context.send_publish(self.subject(key), message).await;
        async move {
            match async { sent?.await }.await {
                Ok(stored) => Ok(Some(stored.sequence)),
                Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(None),
                Err(error) => Err(error.into()),
            }
        }
    }

    /// Removes what is under `key`, up to this number or all of it, and leaves no marker behind.
    pub async fn purge(&self, key: &str, up_to: Option<u64>) -> NatsResult<()> {
        let request =
            json!({"filter": self.subject(key), "seq": up_to.map_or(0, |number| number + 1)});
        self.call("PURGE", &request).await??;
        Ok(())
    }

    pub async fn delete(&self, number: u64) -> NatsResult<()> {
        match self.call("MSG.DELETE", &json!({"seq": number, "no_erase": true})).await? {
            // A message that is gone already is no error, since it may be confirmed twice.
            Err(error) if self.at(number).await?.is_some() => Err(error.into()),
            _ => Ok(()),
        }
    }
}

fn found(
    read: Result<StreamMessage, jetstream::stream::RawMessageError>,
) -> NatsResult<Option<StreamMessage>> {
    match read {
        Ok(message) => Ok(Some(message)),
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}
