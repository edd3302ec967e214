//! The client.
//!
//! Each agent has two tasks. The driver reads and writes its connection, and sorts what comes into
//! `replies` and the `inbox`. The other task runs the handlers. The driver never waits for a handler
//! or a caller, so neither can keep the other's mail from arriving.

mod answers;
mod asking;
mod builder;
mod driver;
mod fitting;
pub(crate) mod fuzzing;
mod handle;
mod handlers;
mod hosting;
mod inbox;
mod leaving;
mod ledger;
mod mail;
mod question;
mod replies;
mod routes;
mod sending;
mod session;
mod shared;
mod tally;
mod timer;
mod turns;

pub use answers::Answers;
pub use builder::AgentBuilder;
pub use handle::Agent;
pub use mail::Mail;
pub use routes::HandlerResult;

pub(super) use routes::Task;
