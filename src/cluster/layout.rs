//! Creates a space's streams, and gives them the size, replicas and lease time that are asked for.

use std::time::Duration;

use async_nats::jetstream::{self, ErrorCode};
use backon::{ExponentialBuilder, Retryable};
use serde_json::{Value, json};

use super::error::{NatsError, NatsResult};
use super::streams::{ID_PREFIX, StreamHandle, Streams};

/// The default lease, and the shortest.
pub(super) const MIN_LEASE: Duration = Duration::from_secs(6);
/// The default with replicas. An election takes up to 9 s, after the dead server has been noticed.
const REPLICATED_LEASE: Duration = Duration::from_secs(20);
/// The most messages that are stored for one priority of one durable agent.
const MAX_MAIL: u64 = 1_000_000;
/// The default size of the mail stream. NATS sets all of it aside, so other streams cannot have it.
const MAIL_BYTES: u64 = 1 << 30;
/// The size of each bucket, in an account that demands sizes.
const BUCKET_BYTES: u64 = 64 << 20;
/// No stream is made smaller than this to fit.
const MIN_BYTES: u64 = 64 << 10;
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_millis(500))
    .with_jitter()
    .with_max_times(4);
/// The ways in which a server, a cluster or an account refuses a stream for its size.
const NO_ROOM: [ErrorCode; 5] = [
    ErrorCode::STORAGE_RESOURCES_EXCEEDED,
    ErrorCode::ACCOUNT_RESOURCES_EXCEEDED,
    ErrorCode::INSUFFICIENT_RESOURCES,
    ErrorCode::CLUSTER_NO_PEERS,
    ErrorCode::STREAM_MAX_STREAM_BYTES_EXCEEDED,
];

/// The settings that were asked for. Where one is `None`, a stream that exists keeps its own.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub replicas: Option<usize>,
    pub lease: Option<Duration>,
    pub mail_bytes: Option<u64>,
}

impl Layout {
    /// Creates the streams that are missing, and changes the others where they differ.
    pub async fn apply(self, streams: &Streams) -> NatsResult<()> {
        // Another node that is finding out how much room there is may hold all of it for a moment.
        // And if it creates a stream just as this one does, NATS may call that an overlap.
        let may_pass = |error: &NatsError| {
            error.has_code(&NO_ROOM) || error.has_code(&[ErrorCode::STREAM_SUBJECT_OVERLAP])
        };
        (|| self.try_apply(streams)).retry(RETRIES).when(may_pass).await
    }

    async fn try_apply(self, streams: &Streams) -> NatsResult<()> {
        self.create_missing(streams).await?;
        // What can be refused comes first, so that a refusal leaves the space as it was.
        let mail = streams.mail.call("INFO", &json!({})).await?;
        // A single server would accept this change, and then fail to load the streams.
        if self.replicas > Some(1) && mail["cluster"]["name"].is_null() {
            return Err(NatsError::NotClustered);
        }
        self.resize_mail(&streams.mail, mail["config"].clone(), mail["state"]["bytes"].as_u64())
            .await?;
        for stream in [&streams.nodes, &streams.names, &streams.durables, &streams.mail] {
            let before = stream.call("INFO", &json!({})).await?["config"].take();
            let mut config = before.clone();
            if let Some(replicas) = self.replicas {
                config["num_replicas"] = replicas.into();
            }
            let gains_replicas = config != before && config["max_age"] == nanos(MIN_LEASE);
            if stream.name == streams.nodes.name && (self.lease.is_some() || gains_replicas) {
                config["max_age"] = nanos(self.lease());
                // NATS refuses a window that is longer than the age.
                config["duplicate_window"] = nanos(MIN_LEASE);
            }
            if config != before {
                stream.call("UPDATE", &config).await?;
            }
        }
        Ok(())
    }

    pub async fn create_missing(self, streams: &Streams) -> NatsResult<()> {
        for (bucket, age) in [
            (&streams.nodes, self.lease()),
            (&streams.names, Duration::ZERO),
            (&streams.durables, Duration::ZERO),
        ] {
            let config = json!({
                "max_msgs_per_subject": 1,
                "allow_rollup_hdrs": true,
                "deny_delete": true,
                "max_age": nanos(age),
            });
            let Some(config) = self.config_if_missing(bucket, config).await? else { continue };
            match write(bucket, "CREATE", &config).await {
                Err(error) if error.has_code(&[ErrorCode::STREAM_MAX_BYTES_REQUIRED]) => {
                    let size = Size::Share { divisor: 8, most: BUCKET_BYTES, least: MIN_BYTES };
                    write_sized(bucket, "CREATE", config, size).await?;
                }
                other => other?,
            }
        }
        let config = json!({"max_msgs_per_subject": MAX_MAIL, "discard_new_per_subject": true});
        if let Some(config) = self.config_if_missing(&streams.mail, config).await? {
            write_sized(&streams.mail, "CREATE", config, self.mail_size(0)).await?;
        }
        Ok(())
    }

    fn lease(self) -> Duration {
        self.lease.unwrap_or(if self.replicas > Some(1) { REPLICATED_LEASE } else { MIN_LEASE })
    }

    /// Mail never gets all the room by default, because a full server refuses leases too.
    fn mail_size(self, held: u64) -> Size {
        let share = Size::Share { divisor: 2, most: MAIL_BYTES, least: MIN_BYTES.max(2 * held) };
        self.mail_bytes.map_or(share, Size::Exactly)
    }

    /// Completes `config`, unless the stream exists.
    async fn config_if_missing(
        self,
        stream: &StreamHandle,
        mut config: Value,
    ) -> NatsResult<Option<Value>> {
        match stream.call("INFO", &json!({})).await {
            Err(error) if error.has_code(&[ErrorCode::STREAM_NOT_FOUND]) => {}
            other => return other.map(|_| None),
        }
        config["name"] = json!(stream.name);
        let id = format!("{ID_PREFIX}{}", uuid::Uuid::new_v4().simple());
        config["subjects"] = json!([stream.subject(">"), id]);
        config["discard"] = json!("new");
        config["storage"] = json!("file");
        config["num_replicas"] = json!(self.replicas.unwrap_or(1));
        Ok(Some(config))
    }

    /// NATS drops the oldest mail to fit a stream into a smaller size. So a size always leaves room
    /// for what is held, and for what other nodes are adding.
    async fn resize_mail(
        self,
        mail: &StreamHandle,
        config: Value,
        held: Option<u64>,
    ) -> NatsResult<()> {
        let (size, held) = (config["max_bytes"].as_u64(), held.unwrap_or(0));
        match self.mail_bytes {
            Some(wanted) if size == Some(wanted) => Ok(()),
            Some(wanted) if wanted < 2 * held && size.is_none_or(|size| wanted < size) => {
                Err(NatsError::TooFullToShrink(held))
            }
            Some(wanted) => write_sized(mail, "UPDATE", config, Size::Exactly(wanted)).await,
            None if size.is_some() => Ok(()),
            // The first layout gave the stream no size. If none fits, its mail must still be readable.
            None => {
                if let Err(why) = write_sized(mail, "UPDATE", config, self.mail_size(held)).await {
                    tracing::warn!("stored mail has no limit but NATS's own: {why}");
                }
                Ok(())
            }
        }
    }
}

fn nanos(duration: Duration) -> Value {
    (duration.as_nanos() as u64).into()
}

enum Size {
    /// This size, if NATS also has an eighth of it to spare for the buckets.
    Exactly(u64),
    /// A part of the room that NATS has, within these bounds.
    Share { divisor: u64, most: u64, least: u64 },
}

/// Creates or updates a stream. Another node may have just created it, which is no error.
async fn write(stream: &StreamHandle, action: &str, config: &Value) -> NatsResult<()> {
    match stream.call(action, config).await {
        Err(error) if !error.has_code(&[ErrorCode::STREAM_NAME_EXIST]) => Err(error),
        _ => Ok(()),
    }
}

/// As `write`, with a size. NATS does not tell a client how much room it has, but it refuses a size
/// that does not fit. So a share is found by halving until one is accepted.
async fn write_sized(
    stream: &StreamHandle,
    action: &str,
    mut config: Value,
    size: Size,
) -> NatsResult<()> {
    let (most, least) = match size {
        Size::Exactly(bytes) => (bytes, bytes),
        Size::Share { most, least, .. } => (most.max(least), least),
    };
    let room_for = |share: u64| match size {
        Size::Exactly(_) => share + (share / 8).min(BUCKET_BYTES),
        Size::Share { divisor, .. } => share * divisor,
    };
    let mut share = most;
    loop {
        let bytes = room_for(share);
        config["max_bytes"] = bytes.into();
        let Err(error) = write(stream, action, &config).await else { break };
        match error.cause::<jetstream::Error>() {
            Some(_) if error.has_code(&NO_ROOM) && share / 2 >= least => share /= 2,
            Some(cause) if error.has_code(&NO_ROOM) => {
                let (stream, cause) = (stream.name.clone(), cause.clone());
                return Err(NatsError::NoRoom { stream, bytes, cause });
            }
            _ => return Err(error),
        }
    }
    // If another node has won the race to create it, that node sets the size.
    let mut config = stream.call("INFO", &json!({})).await?["config"].take();
    if config["max_bytes"] == room_for(share) {
        config["max_bytes"] = share.into();
        write(stream, "UPDATE", &config).await?;
    }
    Ok(())
}
