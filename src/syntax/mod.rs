//! Reading and printing KQML text.
//!
//! A parsed message is its wire-form text plus a flat tape of spans. [`Expr`] is a borrowed view
//! into that, so looking at a message allocates nothing and printing it is a copy.

mod between;
mod buffer;
mod builder;
mod decode;
mod diagnostic;
mod expr;
mod fault;
mod fipa;
mod form;
mod framer;
mod grammar;
mod interpreter;
mod leaves;
mod lexical;
mod limits;
mod name;
mod parser;
mod performative;
mod pretty;
mod reader;
mod salvage;
mod semicolons;
mod slips;
mod slots;
mod source;
#[cfg(test)]
mod spy;
mod strict;
mod tape;
mod value;
mod whole;
#[cfg(test)]
pub(crate) mod work;
mod writer;

pub use builder::InvalidWord;
pub use decode::{Encoding, UnknownEncoding};
pub use diagnostic::{Diagnostic, Printable};
pub use expr::{Expr, ExprBuf, ExprKind, Items};
pub use limits::Limits;
pub use name::Name;
pub use performative::{Builder, Performative};
pub use reader::{Event, Reader};
pub use value::{ValueError, from_expr, from_str, to_expr, to_string};
#[doc(hidden)]
pub use value::{fill_expr, fill_message};

pub(crate) use between::Tag;
pub(crate) use buffer::Buffer;
pub(crate) use decode::Decoder;
pub(crate) use diagnostic::shorten;
pub(crate) use fipa::as_fipa_spells;
pub(crate) use grammar::is_word;
#[cfg(feature = "store")]
pub(crate) use grammar::{Token, tokens};
#[cfg(feature = "store")]
pub(crate) use limits::Rewrite;
pub(crate) use name::Caseless;
#[cfg(feature = "net")]
pub(crate) use semicolons::as_trips_spells;
pub(crate) use slots::{Place, Slot};
pub(crate) use source::Source;
pub(crate) use strict::is_strict_word;
pub(crate) use value::is_number;
#[cfg(feature = "net")]
pub(crate) use value::unfilled_field;
#[cfg(feature = "web")]
pub(crate) use whole::reread;
pub(crate) use writer::Writer;
