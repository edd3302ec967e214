//! What goes wrong between a node and NATS.

use std::io;
use std::path::PathBuf;

use async_nats::jetstream::context::{GetStreamError, PublishError, RequestError};
use async_nats::jetstream::stream::RawMessageError;
use async_nats::{ConnectError, jetstream};

/// Why a request to NATS failed. No variant quotes a URL, since that may hold a password.
#[derive(Debug, thiserror::Error)]
pub(super) enum NatsError {
    #[error("write its address as nats://HOST:PORT or tls://HOST:PORT")]
    Address,
    #[error("{}: {}", .0.display(), .1)]
    Credentials(PathBuf, #[source] io::Error),
    #[error("the connection is down")]
    Disconnected,
    #[error("it does not answer")]
    Timeout,
    #[error("NATS cannot be reached")]
    NoLease,
    #[error(transparent)]
    Tls(#[from] crate::net::Error),
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error(transparent)]
    Refused(#[from] jetstream::Error),
    #[error(transparent)]
    Stream(#[from] GetStreamError),
    #[error(transparent)]
    Read(#[from] RawMessageError),
    #[error(transparent)]
    Publish(#[from] PublishError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

pub(super) type NatsResult<T> = Result<T, NatsError>;
