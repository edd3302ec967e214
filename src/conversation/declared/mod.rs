//! Users' own ontologies and protocols.
//!
//! [`Declarations`] holds what `define-ontology` and `define-protocol` have declared. One engine
//! holds live traffic and transcripts to them. It does no I/O and reads no clock.

mod content;
mod declarations;
mod file;
mod flaw;
mod ontology;
mod protocol;
mod reading;
pub(crate) mod referee;
mod soundness;
mod stock;
mod violation;

pub use declarations::Declarations;
pub use flaw::Flaw;
pub use ontology::Ontology;
pub use protocol::Protocol;
pub use violation::Violation;

pub(crate) use flaw::{either, nearest};
pub(crate) use ontology::{Predicate, Type, Vocabulary, name_at};
pub(crate) use protocol::{Move, Template};
pub(crate) use referee::{Played, Referee, RunEvent, RunId, RunView, Step, Verdict};
