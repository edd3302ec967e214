//! The facilitator on a socket, and the client that talks to it. Both run on tokio.
//!
//! ```
//! use std::time::Duration;
//! use kqml::net::{Agent, Options, Server};
//! use kqml::{Bindings, expr};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let server = Server::bind("127.0.0.1:0", Options::default()).await?;
//!
//! let shop = Agent::connect(&server.local_addr().to_string(), "shop").await?;
//! shop.answer("(PRIX ?model ?prix)", async |shop, question, asked: Bindings| {
//!     let model: String = asked.get("model")?;
//!     Ok(shop.reply(&question, ("PRIX", model, 120)).await?)
//! })
//! .await?;
//!
//! let buyer = Agent::builder().name("buyer").attach(&server).await?;
//! let answer = buyer.ask_one(None, expr!("(PRIX JET ?prix)")?, Duration::from_secs(5)).await?;
//! assert_eq!(answer.content_as::<(&str, &str, u32)>()?, ("PRIX", "JET", 120));
//! # Ok(())
//! # }
//! ```

pub(crate) mod agent;
pub mod blocking;
mod codec;
mod error;
#[cfg(feature = "http")]
pub(crate) mod http;
pub(crate) mod server;
pub(crate) mod tls;
pub(crate) mod wire;

pub use agent::{Agent, AgentBuilder, Answers, HandlerResult, Mail};
pub use codec::Codec;
pub use error::Error;
#[cfg(feature = "http")]
pub use http::Http;
pub use server::{Options, Server};
pub use tls::{Identity, Trust};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex even if it is poisoned, so that one task's panic does not stop the others.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
