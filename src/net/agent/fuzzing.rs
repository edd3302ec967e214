//! An agent on a stream in memory, for the `client` fuzz target.

use tokio::io::DuplexStream;

use super::{Agent, AgentBuilder};
use crate::net::Error;

/// Starts an agent whose facilitator is whatever has the other end of `stream`.
pub async fn attach_to(builder: AgentBuilder, stream: DuplexStream) -> Result<Agent, Error> {
    builder.attach_to(stream).await
}
