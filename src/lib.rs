//! KQML.
#![forbid(unsafe_code)]
pub mod bus;
pub mod facilitator;
pub mod filter;
pub mod message;
pub mod syntax;
pub mod transcript;

pub use bus::Bus;
pub use filter::Filter;
pub use message::{Draft, Level, Message, MessageType, Priority, Timestamp, Verb};
pub use syntax::{Diagnostic, Expr, ExprBuf, Name, Performative};
