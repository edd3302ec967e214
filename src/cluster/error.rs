//! What goes wrong between a node and NATS.

use std::error::Error;
use std::io;
use std::path::PathBuf;

use async_nats::jetstream::{self, ErrorCode};

use crate::facilitator::node_protocol::VersionMismatch;

/// Why a request to NATS failed. No variant quotes a URL, since that may hold a password.
#[derive(Debug, thiserror::Error)]
pub(super) enum NatsError {
    #[error("write its address as nats://HOST:PORT or tls://HOST:PORT")]
    Address,
    #[error("{}: {}", .0.display(), .1)]
    Credentials(PathBuf, #[source] io::Error),
    #[error("the connection is down")]
    Disconnected,
    #[error("{0}")]
    Complaint(String),
    #[error("NATS cannot be reached")]
    NoLease,
    #[error("NATS has lost its data")]
    DataLost,
    #[error("a stream in NATS has no leader")]
    NoLeader,
    #[error("JetStream does not acknowledge what it is sent")]
    Silent,
    #[error("it was lost on its way to NATS, and later mail has been stored")]
    Overtaken,
    #[error(
        "the mail stream holds {0} bytes, and cannot be shrunk to less than twice that; give no size to leave it as it is"
    )]
    TooFullToShrink(u64),
    #[error("replicas need a cluster of NATS servers, and this server is in none")]
    NotClustered,
    #[error(
        "NATS has no room for {bytes} bytes, which is the size of {stream} and a reserve for leases: {cause}"
    )]
    NoRoom {
        stream: String,
        bytes: u64,
        #[source]
        cause: jetstream::Error,
    },
    #[error("the record {key} in the bucket {bucket} cannot be read: {cause}")]
    Unreadable {
        bucket: String,
        key: String,
        #[source]
        cause: serde_json::Error,
    },
    #[error(transparent)]
    Version(#[from] VersionMismatch),
    #[error(transparent)]
    Tls(#[from] crate::net::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    /// Any error of NATS's client, or a refusal by JetStream.
    #[error("{0}")]
    Client(#[source] async_nats::Error),
}

pub(super) type NatsResult<T> = Result<T, NatsError>;

impl<Kind> From<async_nats::error::Error<Kind>> for NatsError
where
    Kind: Clone + std::fmt::Debug + std::fmt::Display + PartialEq + Send + Sync + 'static,
{
    fn from(error: async_nats::error::Error<Kind>) -> Self {
        NatsError::Client(error.into())
    }
}

impl From<jetstream::Error> for NatsError {
    fn from(error: jetstream::Error) -> Self {
        NatsError::Client(error.into())
    }
}

impl NatsError {
    /// The first error of type `E` among this one's causes.
    pub fn cause<E: Error + 'static>(&self) -> Option<&E> {
        std::iter::successors(self.source(), |cause| (*cause).source())
            .find_map(|cause| cause.downcast_ref())
    }

    /// Whether JetStream refused the request with one of these codes.
    pub fn has_code(&self, codes: &[ErrorCode]) -> bool {
        self.cause::<jetstream::Error>().is_some_and(|error| codes.contains(&error.error_code()))
    }

    /// Whether a compare-and-swap was lost. A replicated bucket may say so with the second code.
    pub fn is_conflict(&self) -> bool {
        self.has_code(&[
            ErrorCode::STREAM_WRONG_LAST_SEQUENCE,
            ErrorCode::STREAM_WRONG_LAST_SEQUENCE_CONSTANT,
        ])
    }

    /// Whether a message was refused because its stream, account or server is full.
    pub fn is_full(&self) -> bool {
        self.has_code(&[
            ErrorCode::STREAM_STORE_FAILED,
            ErrorCode::ACCOUNT_RESOURCES_EXCEEDED,
            ErrorCode::INSUFFICIENT_RESOURCES,
        ])
    }

    /// Whether the same request may succeed once NATS has reconnected or elected a leader.
    pub fn is_transient(&self) -> bool {
        let is_refusal = self.cause::<jetstream::Error>().is_some()
            && !self.has_code(&[ErrorCode::CLUSTER_NOT_AVAILABLE]);
        matches!(self, NatsError::Client(_) | NatsError::NoLeader | NatsError::Silent)
            && !is_refusal
    }
}
