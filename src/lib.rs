//! A toolkit for agents that talk KQML: a parser and printer, a message bus, and a facilitator.
//!
//! ```
//! use kqml::{Message, expr};
//!
//! #[derive(serde::Deserialize)]
//! struct Prix(String, u32);
//!
//! let ask: Message = "(ask-all :sender Ag1 :reply-with prixJet :content (PRIX JET ?prix))".parse()?;
//! let tell = ask.reply("tell").param("content", expr!("(PRIX {} {})", "JET", 120)?).build()?;
//! assert_eq!(tell.as_str(), "(tell :receiver Ag1 :in-reply-to prixJet :content (PRIX JET 120))");
//!
//! let Prix(_, price) = Message::try_from(tell)?.content_as()?;
//! assert_eq!(price, 120);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | write an agent, or run a facilitator | `net::Agent`, `net::Server` |
//! | parse, build and print messages | [`Performative`], [`kqml!`], [`Message::reply`] |
//! | turn content into Rust values, and back | [`from_str`], [`to_string`], [`Pattern`] |
//! | read a stream or a file | [`syntax::Reader`], [`transcript::Transcript`] |
//! | convert between KQML and JSON | [`Message`] |
//! | select messages | [`Filter`] |
//! | check, draw or replay recorded traffic | [`recording`], [`lint`], [`report`], [`diagram`], [`replay`] |
//! | make up messages, to test a parser or an agent | [`generate`] |
//! | make up runs of a protocol, or test an agent against it | [`probe`] |
//! | run agents on threads in one process | [`Bus`] |
//! | keep that bus's mail and data on disk | `store::DurableBus` |
//! | route KQML conversations, without I/O | [`facilitator::Session`], [`facilitator::Facilitator`] |
//!
#![doc = include_str!("../docs/content.md")]
#![forbid(unsafe_code)]

#[cfg(feature = "a2a")]
pub mod a2a;
pub mod bus;
#[cfg(feature = "cluster")]
pub mod cluster;
mod conversation;
pub mod facilitator;
pub mod filter;
pub mod generate;
pub mod knowledge;
mod logic;
mod logs;
pub mod message;
#[cfg(feature = "net")]
pub mod net;
mod router;
#[cfg(test)]
mod same_endings;
#[cfg(feature = "store")]
pub mod store;
#[cfg(feature = "net")]
pub mod swipl;
pub mod syntax;
#[cfg(feature = "net")]
pub mod trips;
#[cfg(feature = "web")]
pub mod web;

pub use bus::Bus;
#[doc(inline)]
pub use conversation::declared as protocol;
pub use filter::{Bindings, Filter, Pattern};
pub use logs::{diagram, lint, probe, recording, replay, report, transcript};
pub use message::{Draft, Level, Message, MessageType, Priority, Timestamp, Verb};
pub use syntax::{
    Diagnostic, Expr, ExprBuf, Name, Performative, ValueError, from_expr, from_str, to_expr,
    to_string,
};

/// The private parts that the fuzz targets drive. They are no part of the API.
#[doc(hidden)]
pub mod fuzzing {
    #[cfg(feature = "a2a")]
    pub use crate::a2a::{inbound::fuzzing::FuzzGateway, outbound::fuzzing::FuzzRemote};
    pub use crate::conversation::declared::referee::fuzzing::FuzzReferee;
    #[cfg(feature = "cluster")]
    pub use crate::facilitator::node_protocol::fuzzing::{FuzzNode, Sent};
    #[cfg(feature = "net")]
    pub use crate::net::agent::fuzzing::attach_to;
    #[cfg(feature = "cluster")]
    pub use crate::store::fuzzing::FuzzCodec;
}

#[cfg(all(doctest, feature = "net"))]
#[doc = include_str!("../README.md")]
struct Readme;
