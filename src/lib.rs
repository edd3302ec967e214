//! KQML.
#![forbid(unsafe_code)]
pub mod filter;
pub mod message;
pub mod syntax;

pub use filter::Filter;
pub use message::{Draft, Level, Message, MessageType, Priority, Timestamp, Verb};
pub use syntax::{Diagnostic, Expr, ExprBuf, Name, Performative};
