//! Judges what the agent says.

use std::time::Duration;

use super::{Probe, Trial};
use crate::conversation::declared::{Step, Verdict, Violation};
use crate::conversation::{is_from_facilitator, label_stem};
use crate::logs::probe::findings::Fault;
use crate::logs::probe::play::Play;
use crate::logs::probe::player::message;
use crate::logs::replay::is_for_facilitator;
use crate::message::{Message, Verb};
use crate::syntax::{Name, Performative, shorten};

/// The most runs that the agent may have open. Any more get no reply.
const MAX_OPEN: usize = 256;

fn is_move(step: &Step) -> bool {
    step.begins() || step.run().is_some()
}

impl Probe {
    /// Takes what the agent has said, or a notice from the facilitator.
    pub fn hear(&mut self, said: &Performative, now: Duration) {
        self.pass_time(now);
        let heard = message(said.clone(), now);
        if is_from_facilitator(&heard) {
            return self.follow_notice(&heard, now);
        }
        if is_for_facilitator(said) {
            return;
        }
        let mut text = said.clone();
        // The facilitator gives a responder another label, if an earlier probe has used ours.
        if let Some(stem) = heard.reply_to().and_then(label_stem) {
            text = text.with("in-reply-to", stem).unwrap_or(text);
        }
        if text.get("sender").is_none() {
            text = text.with("sender", self.agent().as_str()).unwrap_or(text);
        }
        let heard = message(text.without("token").without("kqml-match"), now);
        let (receiver, verdict) = self.judge(&heard);
        if verdict.steps.iter().any(is_move) {
            self.take_move(verdict, heard, now);
        } else if let Some(violation) = verdict.violations.first() {
            self.take_violation(violation, heard, receiver, now);
        } else if let Some(trial) = self.open.last_mut()
            && !heard.is_acknowledgement()
            && !self.past.iter().any(|it| it.play.has(&heard))
        {
            trial.stray = Some(heard);
        }
    }

    /// A run whose message the facilitator has refused says nothing about the agent.
    fn follow_notice(&mut self, notice: &Message, now: Duration) {
        let text = notice.performative();
        self.is_enforced |= text.get("protocol").is_some();
        if notice.verb().is_complaint()
            && text.get("reason").is_none_or(|it| !it.is("timeout"))
            && let Some(at) = self.open.iter().position(|it| it.play.has(notice))
        {
            self.drop_trial(at, now);
        }
    }

    /// Finds whom a message is for. Without a receiver, that is whoever it makes a move towards.
    fn judge(&self, heard: &Message) -> (Name, Verdict) {
        let referee = &self.player.referee;
        let named = heard.recipient().or(referee.addressee(heard).map(Name::as_str));
        let receivers = self.names().filter(|name| named.is_none_or(|it| **name == it));
        let verdicts = receivers.map(|it| (it.clone(), referee.judge(heard, [it.as_str()])));
        let best = verdicts
            .min_by_key(|(_, it)| (!it.steps.iter().any(is_move), it.violations.is_empty()));
        best.unwrap_or_default()
    }

    fn take_move(&mut self, verdict: Verdict, heard: Message, now: Duration) {
        let id = verdict.steps.iter().find_map(Step::run);
        if id.is_none() {
            if self.open.len() >= MAX_OPEN || self.has_enough() {
                return;
            }
            self.begin(now);
        }
        let Some(at) = self.open.iter().rposition(|it| it.play.id == id) else { return };
        let trial = &mut self.open[at];
        self.slowest = self.slowest.max(now.saturating_sub(trial.since));
        // What it sent before it saw the probe's last message has come by now.
        if heard
            .reply_to()
            .zip(trial.play.lines.last())
            .is_some_and(|(it, last)| last.has_label(it))
        {
            trial.crossing.clear();
        }
        let played = self.player.apply(&mut trial.play, verdict.steps, heard, now);
        self.moved(at, played.and_then(|it| it.step), now);
        if self.open.get(at).is_some_and(Trial::is_too_long) {
            self.drop_trial(at, now);
        }
    }

    fn take_violation(
        &mut self,
        violation: &Violation,
        heard: Message,
        receiver: Name,
        now: Duration,
    ) {
        let limit = self.limit();
        let at = self.open.iter().rposition(|it| it.play.has(&heard));
        let past = self.past.iter_mut().rfind(|it| it.play.has(&heard));
        let mut alone = Trial { play: Play::new(self.player.protocol.start), ..Trial::default() };
        let trial = match (at, past) {
            (Some(at), _) => &mut self.open[at],
            (None, Some(past)) => past,
            // Its run is too long ago to be shown.
            (None, None) if heard.reply_to().is_some() && !violation.is_opening => return,
            (None, None) => &mut alone,
        };
        // The probe gave this run up too soon, so later ones get more time.
        let delay = now.saturating_sub(trial.since);
        if trial.is_dropped && !trial.play.has_expired && (self.slowest..limit).contains(&delay) {
            self.slowest = delay;
        }
        let verb = Name::from(Verb::bare(heard.performative().verb()));
        if !std::mem::replace(&mut trial.is_dropped, true) && !trial.crossing.contains(&verb) {
            // A facilitator would not have delivered it, so it closes no question.
            let (state, mut transcript) = (trial.play.state, trial.play.transcript());
            let mut last = Play { has_expired: trial.play.has_expired, ..Play::default() };
            last.add(heard, receiver, now);
            transcript.extend(last.transcript());
            let problem = shorten(violation.comment(), 500).into();
            self.note(Fault::IllegalMove, state, verb, problem, transcript);
        }
        if let Some(at) = at {
            self.drop_trial(at, now);
        }
    }
}
