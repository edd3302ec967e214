//! Tests an agent against a recording, or stands in for an agent that was recorded.
//!
//! A [`Collector`] turns a recording into one agent's [`Script`]. A [`Rehearsal`] plays everyone
//! else's part in it and compares what the live agent says. A [`StandIn`] plays the agent's own
//! part. The caller carries the messages, and decides how long to wait for them.
//!
//! ```
//! use kqml::recording::{Event, Recording};
//! use kqml::replay::{Collector, Difference, Rehearsal};
//! use kqml::transcript::Transcript;
//!
//! let log = "(ask-one :sender buyer :receiver shop :reply-with q :content (price jet ?p))
//!            (tell :sender shop :receiver buyer :in-reply-to q :content (price jet 120))";
//! let mut collector = Collector::new();
//! collector.skip("(tell &key :content (heartbeat . *))".parse()?);
//! for event in Recording::new(Transcript::new(log.as_bytes())) {
//!     if let Event::Message(record) = event? {
//!         collector.add(&record)?;
//!     }
//! }
//! let script = collector.script("shop")?;
//!
//! let mut rehearsal = Rehearsal::new(&script, &[]);
//! let question = rehearsal.play(0).unwrap();
//! assert_eq!(question.verb(), "ask-one");
//! rehearsal.hear("(tell :in-reply-to q :content (price jet 150))".parse()?);
//! assert_eq!(rehearsal.progress(), 1);
//! if !rehearsal.find(1) {
//!     rehearsal.give_up(1);
//! }
//! let differences = rehearsal.take_differences();
//! let [Difference::Changed(_, got, place)] = &differences[..] else { panic!() };
//! assert_eq!(&got.as_str()[place.got.clone()], "150");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod collector;
mod expected;
mod kinds;
mod place;
mod rehearsal;
mod renaming;
mod script;
mod shape;
mod standin;
mod symbols;
mod waiting;

pub use collector::{Collector, Error};
pub use kinds::receiver;
pub use place::Place;
pub use rehearsal::{Difference, Rehearsal};
pub use script::{Script, Step};
pub use standin::StandIn;

pub(super) use kinds::{is_for_facilitator, is_order};
pub(super) use script::playable;
