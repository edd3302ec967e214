//! Plays declared protocols: whole runs with no agent, or every role but one against a live agent.
//!
//! [`LegalRuns`] makes up runs. A [`Probe`] tests an agent. It does no I/O and reads no clock: the
//! caller carries the messages, and says how much time has passed.
//!
//! ```
//! use std::time::Duration;
//! use kqml::probe::{Next, Probe};
//! use kqml::{Message, protocol::Declarations};
//!
//! let mut probe = Probe::new(&Declarations::stock(), "fipa-propose", "participant", "bob")?.seed(1);
//! let mut now = Duration::ZERO;
//! loop {
//!     match probe.poll(now) {
//!         // This agent says `agree`, where the protocol wants `accept-proposal`.
//!         Next::Send(sent) => probe.hear(&Message::try_from(sent)?.reply("agree").build()?, now),
//!         Next::WaitUntil(time) => now = time,
//!         Next::Done => break,
//!     }
//! }
//! let [finding] = probe.findings() else { panic!() };
//! assert_eq!(finding.transcript.len(), 2);
//! assert_eq!(probe.moves().filter(|(_, times)| *times > 0).count(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod choices;
mod content;
mod error;
mod findings;
mod legal_runs;
mod play;
mod player;
mod prober;
mod routes;
#[cfg(test)]
mod tests;

pub use error::Error;
pub use findings::{Fault, Finding};
pub use legal_runs::LegalRuns;
pub use prober::{Next, Probe};
