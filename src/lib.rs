//! A toolkit for agents that talk KQML: a parser and printer, a message bus, and a facilitator.
//!
//! ```
//! use kqml::{Message, MessageType, Performative};
//!
//! let ask: Performative = "(ask-all :sender Ag1 :reply-with prixJet :content (PRIX JET ?prix))".parse()?;
//! let tell = Performative::builder("tell").param("in-reply-to", "prixJet").param("content", 120).build()?;
//! assert_eq!(tell.to_string(), "(tell :in-reply-to prixJet :content 120)");
//! assert_eq!(Message::try_from(ask)?.kind(), MessageType::Request);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | parse, build and print messages | [`Performative`] |
//! | read a stream or a file | [`syntax::Reader`], [`transcript::Transcript`] |
//! | convert between KQML and JSON | [`Message`] |
//! | select messages | [`Filter`] |
//! | run agents on threads in one process | [`Bus`] |
//! | keep that bus's mail and data on disk | `store::DurableBus` |
//! | run a facilitator, or an agent, on the network | `net::Server`, `net::Agent` |
//! | route KQML conversations, without I/O | [`facilitator::Session`], [`facilitator::Facilitator`] |

#![forbid(unsafe_code)]

#[cfg(feature = "a2a")]
pub mod a2a;
pub mod bus;
#[cfg(feature = "cluster")]
pub mod cluster;
mod conversation;
#[cfg(feature = "diagram")]
pub mod diagram;
pub mod facilitator;
pub mod filter;
pub mod knowledge;
pub mod message;
#[cfg(feature = "net")]
pub mod net;
#[cfg(all(test, feature = "diagram"))]
mod same_endings;
#[cfg(feature = "store")]
pub mod store;
pub mod syntax;
#[cfg(feature = "diagram")]
mod timeline;
pub mod transcript;
#[cfg(feature = "net")]
pub mod trips;
#[cfg(feature = "web")]
pub mod web;

pub use bus::Bus;
pub use filter::{Bindings, Filter, Pattern};
pub use message::{Draft, Level, Message, MessageType, Priority, Timestamp, Verb};
pub use syntax::{
    Diagnostic, Expr, ExprBuf, Name, Performative, ValueError, from_expr, from_str, to_expr,
    to_string,
};

/// The private parts that the fuzz targets drive. No ordinary build has this module.
#[cfg(all(fuzzing, feature = "cluster"))]
#[doc(hidden)]
pub mod fuzzing {
    pub use crate::facilitator::cluster::fuzzing::{FuzzNode, Sent};
    pub use crate::store::fuzzing::FuzzCodec;
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
