//! Observers see what passes and consume nothing: taps, the live page's feed, the log,
//! dead letters and counts of failures.

mod dead_letters;
#[cfg(feature = "web")]
mod feed;
#[cfg(feature = "web")]
mod rows;
mod taps;
#[cfg(all(test, feature = "web"))]
mod tests;

use std::collections::BTreeMap;

#[cfg(feature = "web")]
pub(crate) use feed::{Seen, Sighting};

use super::context::Incoming;
use super::core::Core;
use super::effects::Effect;
use super::following::Need;
use super::refusal::Refusal;
use super::updates::Update;
use crate::conversation::Ending;
use crate::filter::Filter;
use crate::message::{Message, Timestamp};
use crate::router::MailboxId;
use crate::syntax::Name;
use dead_letters::DeadLetters;
use taps::Tap;

const MAX_TAPS: usize = 256;

#[derive(Default)]
pub(super) struct Observers {
    taps: Vec<Tap>,
    #[cfg(feature = "web")]
    pub feed: Option<feed::Feed>,
    dead_letters: DeadLetters,
    /// How often a responder has failed to answer, by reason.
    failed_answers: BTreeMap<&'static str, u64>,
}

impl Observers {
    /// Takes what the core has recorded, and hands it to each observer.
    pub fn collect(&mut self, core: &mut Core) {
        let following = &mut core.observations.following;
        following.need = Need::default();
        let has_news = !following.exits.is_empty()
            || !following.ended.is_empty()
            || !core.observations.departures.is_empty();
        if has_news || !core.observations.traces.is_empty() || !self.taps.is_empty() {
            self.publish_traces(core);
        }
        if !core.observations.dead_letters.is_empty() {
            for letter in std::mem::take(&mut core.observations.dead_letters) {
                #[cfg(feature = "web")]
                let letter = self.with_row(letter);
                self.dead_letters.keep(letter);
            }
        }
    }

    fn publish_traces(&mut self, core: &mut Core) {
        let traces = std::mem::take(&mut core.observations.traces);
        self.taps.retain(|tap| core.directory.is_open(tap.connection));
        for tap in &mut self.taps {
            tap.feed(core, &traces);
        }
        #[cfg(feature = "web")]
        if let Some(feed) = &mut self.feed {
            feed.offer(&traces, &mut core.observations.following, core.now);
        }
        let mut left = std::mem::take(&mut core.observations.departures).into_iter().peekable();
        if core.settings.trace {
            for trace in traces {
                while let Some((_, agent)) = left.next_if(|(after, _)| *after < trace.number) {
                    core.effects.push(Effect::Left(agent));
                }
                core.effects.push(Effect::Passed(trace));
            }
        }
        for (_, agent) in left {
            core.effects.push(Effect::Left(agent));
        }
        self.state_demand(core);
    }

    /// Tells the core whether to trace messages, which costs time and so is done only on demand.
    pub fn state_demand(&self, core: &mut Core) {
        let wants_all = core.settings.trace || !self.taps.is_empty();
        core.observations.wanted_from = wants_all.then_some(Timestamp::UNIX_EPOCH);
        #[cfg(feature = "web")]
        if let (Some(feed), false) = (&self.feed, wants_all) {
            core.observations.wanted_from = Some(feed.wanted_from());
        }
    }

    pub fn add_tap(
        &mut self,
        core: &mut Core,
        request: &Incoming,
        filter: Filter,
    ) -> Result<(), Refusal> {
        if self.taps.len() >= MAX_TAPS {
            return Err(Refusal::too_large(format!("there can be at most {MAX_TAPS} taps")));
        }
        self.taps.push(Tap::new(request.from, &request.message, filter));
        if let Some(connection) = core.directory.connection_mut(request.from) {
            connection.has_tap = true;
        }
        core.note_update(|| Update::Changed(request.sender));
        self.state_demand(core);
        Ok(())
    }

    pub fn has_taps(&self) -> bool {
        !self.taps.is_empty()
    }

    /// For a connection that has read all its mail: the notice of what one of its taps has missed.
    pub fn report_gap(&mut self, core: &mut Core, connection: MailboxId) -> Option<Message> {
        let mut own = self.taps.iter_mut().filter(|tap| tap.connection == connection);
        own.find_map(|tap| tap.report_gap(core))
    }

    pub fn count_failures(&mut self, endings: &[(Name, Ending)]) {
        for (_, ending) in endings {
            if let Ending::Failed(failure) = ending {
                *self.failed_answers.entry(failure.reason()).or_default() += 1;
            }
        }
    }

    pub fn dead_letters(&self) -> &DeadLetters {
        &self.dead_letters
    }

    #[cfg(feature = "web")]
    pub fn failed_answers(&self) -> &BTreeMap<&'static str, u64> {
        &self.failed_answers
    }

    #[cfg(feature = "web")]
    pub fn open_feed(&mut self, core: &mut Core) {
        self.feed.get_or_insert_with(|| feed::Feed::new(core.observations.count));
        core.observations.following.is_on = true;
        self.state_demand(core);
    }

    #[cfg(feature = "web")]
    fn with_row(&self, letter: super::DeadLetter) -> super::DeadLetter {
        let number = self.feed.as_ref().and_then(|feed| feed.rows.of_message(&letter.message));
        super::DeadLetter { number, ..letter }
    }
}
