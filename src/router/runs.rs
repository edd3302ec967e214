//! Holds traffic to the declared protocols and ontologies.
//!
//! The [`Referee`] knows the runs and their moves. This adds what has to do with delivery: who a
//! message is judged for, the runs' questions, their memory, and what their agents are told.

mod foreign;
mod notices;

use super::delivery::{Delivery, Report};
use super::members::{AgentId, Location};
use super::questions::Questions;
use super::settings::OnViolation;
use crate::conversation::declared::{Declarations, Played, Referee, Verdict, Violation};
use crate::message::{Message, Timestamp};
use crate::syntax::{Name, shorten};
use foreign::ForeignRuns;

/// Runs may take a quarter of the memory budget, up to this.
const MAX_BYTES: usize = 1 << 30;

pub(crate) struct Runs {
    referee: Referee,
    on_violation: OnViolation,
    foreign: ForeignRuns,
    /// The moves of the last message that was sent, each with the receiver that it was made towards.
    played: Vec<(Name, Played)>,
    warnings: Vec<String>,
    /// What the memory budget counts for the referee, and the most that it may.
    charged: usize,
    max_bytes: usize,
}

impl Runs {
    pub(super) fn new(on_violation: OnViolation, total_bytes: usize) -> Self {
        Runs {
            referee: Referee::default(),
            on_violation,
            foreign: ForeignRuns::new(),
            played: Vec::new(),
            warnings: Vec::new(),
            charged: 0,
            max_bytes: (total_bytes / 4).min(MAX_BYTES),
        }
    }

    pub(super) fn set_declarations(&mut self, declarations: Declarations) {
        self.referee.declarations = declarations;
    }

    pub fn referee(&self) -> &Referee {
        &self.referee
    }

    /// The moves of the last message that was sent, each with the receiver that it was made towards.
    pub fn played(&self) -> &[(Name, Played)] {
        &self.played
    }

    pub(super) fn charged(&self) -> usize {
        self.charged
    }

    pub(super) fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    pub(super) fn set_time(&mut self, now: Timestamp) {
        self.referee.set_time(now);
    }

    pub(super) fn forget_moves(&mut self) {
        self.played.clear();
    }

    // Judging.

    /// Whether a message has to be judged. Most that name nothing declared need not be.
    pub(super) fn may_concern(&self, message: &Message) -> bool {
        !self.foreign.is_empty() || self.referee.may_concern(message)
    }

    /// What `message` would do if it went to `receivers`, and the protocol that it is in, if any.
    pub(super) fn judge(
        &self,
        delivery: &Delivery,
        message: &Message,
        receivers: impl Iterator<Item = AgentId> + Clone,
    ) -> (Verdict, Option<Name>) {
        let members = receivers.filter_map(|id| delivery.members.get(id));
        let mut verdict = self.referee.judge(message, members.clone().map(|it| it.name.as_str()));
        let mut protocol = None;
        let mut elsewhere = foldhash::HashMap::default();
        for member in members {
            if !matches!(member.location, Location::Local(_) | Location::Away) {
                let run = self.foreign.protocol_of(message, member.name.as_str());
                elsewhere.insert(&member.name, run.is_some());
                protocol = protocol.or(run);
            }
        }
        if !elsewhere.is_empty() {
            // What cannot begin a run here may go on with one that the receiver's node keeps.
            verdict.steps.retain(|it| !it.begins() || elsewhere.get(&it.receiver) != Some(&true));
            verdict.violations.retain(|it| {
                !it.is_opening || it.receiver.as_ref().is_none_or(|to| !elsewhere.contains_key(to))
            });
        }
        (verdict, protocol)
    }

    /// Counts a message that has these violations. Returns whether it is to be refused for them.
    pub(super) fn refuses(
        &mut self,
        delivery: &mut Delivery,
        message: &Message,
        violations: &[Violation],
    ) -> bool {
        let Some(first) = violations.first() else { return false };
        if first.code() == Violation::OFF_PROTOCOL {
            delivery.stats.off_protocol += 1;
        } else {
            delivery.stats.off_ontology += 1;
        }
        if self.on_violation == OnViolation::Warn {
            let (verb, sender) = (shorten(message.performative().verb(), 40), message.sender());
            self.warnings.push(format!("`{verb}` from `{sender}` is {}: {first}", first.code()));
        }
        self.is_strict()
    }

    pub(super) fn is_strict(&self) -> bool {
        self.on_violation == OnViolation::Refuse
    }

    /// Makes the steps of a message towards the receivers that it has reached, or may yet.
    pub(super) fn play(
        &mut self,
        delivery: &Delivery,
        verdict: Verdict,
        message: &Message,
        (report, will_retry): (&Report, bool),
        now: Timestamp,
    ) {
        let mut unreached = foldhash::HashSet::default();
        if !will_retry {
            unreached.extend(report.refused.iter().map(|(id, _)| delivery.members.name(*id)));
        }
        for step in verdict.steps {
            let receiver = step.receiver.clone();
            if !unreached.contains(&receiver)
                && let Some(played) = self.referee.play(step, message, now)
            {
                self.played.push((receiver, played));
            }
        }
    }

    /// Notes that `message`, which has reached `receiver`, is in a run that another node keeps.
    #[cfg(feature = "cluster")]
    pub(super) fn note_foreign(&mut self, message: &Message, receiver: &str, protocol: &str) {
        self.foreign.note(message, receiver, protocol);
    }

    // What happens to runs between their messages.

    pub(super) fn advance<T: Clone>(
        &mut self,
        delivery: &mut Delivery,
        questions: &mut Questions<T>,
        now: Timestamp,
    ) {
        self.referee.advance(now);
        self.settle(delivery, questions, now);
    }

    /// Ends the runs of an agent that is leaving. Its questions are still to be failed.
    pub(super) fn leave<T: Clone>(
        &mut self,
        delivery: &mut Delivery,
        questions: &mut Questions<T>,
        agent: AgentId,
        now: Timestamp,
    ) {
        self.referee.leave(delivery.members.name(agent).as_str());
        self.settle(delivery, questions, now);
    }

    /// Ends the runs whose questions have failed.
    pub(super) fn end_failed<T: Clone>(
        &mut self,
        delivery: &mut Delivery,
        questions: &mut Questions<T>,
    ) {
        while let Some(run) = questions.poll_failed_run() {
            self.referee.end_run(run);
        }
        self.charge(delivery);
    }

    /// Keeps the runs within their memory, and tells their agents of all that has happened to them.
    pub(super) fn settle<T: Clone>(
        &mut self,
        delivery: &mut Delivery,
        questions: &mut Questions<T>,
        now: Timestamp,
    ) {
        let is_short = delivery.mail.is_short();
        let most = if is_short { self.charged.min(self.max_bytes) } else { self.max_bytes };
        while self.referee.bytes() > most && self.referee.make_room("memory for runs is short") {}
        while let Some(event) = self.referee.poll_event() {
            notices::tell(&mut self.referee, delivery, questions, event, now);
        }
        self.charge(delivery);
    }

    fn charge(&mut self, delivery: &mut Delivery) {
        delivery.mail.release(None, self.charged);
        self.charged = self.referee.bytes();
        delivery.mail.charge(None, self.charged);
    }
}
