//! Decides what the probe does next: which move it makes, how long it waits, and when it stops.

use std::time::Duration;

use super::{DEFAULT_TIMEOUT, Next, Probe, Trial, time};
use crate::conversation::declared::{RunEvent, either};
use crate::logs::probe::findings::Fault;
use crate::logs::probe::play::Play;
use crate::logs::probe::routes::{self, UNREACHABLE};
use crate::logs::replay::is_order;
use crate::message::Timestamp;
use crate::syntax::{Name, shorten};

/// The probe stops after this many runs in a row that bring nothing new.
const STALE_RUNS: u64 = 20;
/// After this many moves beyond one for each state, a run makes for the nearest end.
const WANDERING: usize = 8;
/// One run in this many stays in a loop, and may wander this many times as far.
const LONG_RUNS: usize = 8;
/// A longer run is given up.
const MAX_MOVES: usize = 2000;
const MAX_BYTES: usize = 4 << 20;
/// Allows for the way to the agent and back.
const SLACK: Duration = Duration::from_millis(25);
/// How long the agent at first gets to speak, where it need not. The probe also listens this long
/// after the last run.
const GRACE: Duration = Duration::from_millis(500);

impl Trial {
    pub(super) fn is_too_long(&self) -> bool {
        self.play.lines.len() > MAX_MOVES || self.play.bytes > MAX_BYTES
    }
}

impl Probe {
    /// What to do at this time.
    pub fn poll(&mut self, now: Duration) -> Next {
        self.pass_time(now);
        let idle_since = *self.idle_since.get_or_insert(now);
        loop {
            if let Some(message) = self.outbox.pop_front() {
                return Next::Send(message);
            }
            if !self.open.is_empty() {
                // The search stops at the first run in which something has happened.
                let waits: Option<Vec<_>> =
                    (0..self.open.len()).map(|at| self.tend(at, now)).collect();
                match waits.into_iter().flatten().min() {
                    Some(until) => return Next::WaitUntil(until),
                    None => continue,
                }
            }
            let has_enough = self.has_enough();
            if !has_enough && !self.agent_opens() {
                self.begin(now);
                continue;
            }
            let wait = if has_enough { GRACE.max(self.patience()) } else { self.limit() };
            let until = self.idle_since.unwrap_or(idle_since).saturating_add(wait);
            if now < until {
                return Next::WaitUntil(until);
            }
            if self.runs == 0 && !has_enough && self.findings.is_empty() {
                let (protocol, seconds) = (&self.player.protocol, wait.as_secs_f64());
                let names = either(&Vec::from_iter(self.names().map(Name::as_str)));
                let problem = format!(
                    "in {seconds} s it sent {names} nothing that begins a run, with `:protocol {}`",
                    protocol.name()
                );
                self.note(Fault::Silence, protocol.start, Name::default(), problem, Vec::new());
            }
            return Next::Done;
        }
    }

    pub(super) fn limit(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    /// A wait in which this agent usually makes a move, if it makes one at all.
    fn patience(&self) -> Duration {
        (self.slowest.saturating_mul(2) + SLACK).min(self.limit())
    }

    pub(super) fn has_enough(&mut self) -> bool {
        let covered = self.made.iter().filter(|times| **times > 0).count();
        let known = covered + self.findings.len() + self.player.choices.tried();
        if known > self.last_news.1 {
            self.last_news = (self.runs, known);
        }
        let stale = STALE_RUNS + self.player.choices.widest as u64;
        self.runs >= self.max_runs.min(self.last_news.0 + stale)
    }

    /// Adds an open run that has no move yet.
    pub(super) fn begin(&mut self, now: Duration) {
        let (protocol, mut goal) = (&self.player.protocol, None);
        for finding in self.findings.iter_mut().filter(|it| it.retries > 0) {
            let costs = routes::to_state(protocol, finding.state);
            let least = protocol.moves_from(protocol.start).map(|(place, _)| costs[place]).min();
            let before =
                finding.transcript.len() - usize::from(finding.fault == Fault::IllegalMove);
            if least.unwrap_or(UNREACHABLE).saturating_add(1) < before as u64 {
                finding.retries -= 1;
                goal = Some(finding.state);
                break;
            }
            finding.retries = 0;
        }
        self.runs += 1;
        self.open.push(Trial {
            play: Play::new(protocol.start),
            since: now,
            goal,
            is_long: self.runs.is_multiple_of(LONG_RUNS as u64),
            ..Trial::default()
        });
    }

    /// Makes each `after` move that is due.
    pub(super) fn pass_time(&mut self, now: Duration) {
        self.player.referee.advance(time(now));
        while let Some(event) = self.player.referee.poll_event() {
            let (RunEvent::Expired { run, .. }
            | RunEvent::Left { run, .. }
            | RunEvent::Limited { run, .. }) = &event;
            let Some(at) = self.open.iter().position(|it| it.play.id == Some(run.id)) else {
                continue;
            };
            let RunEvent::Expired { next, .. } = event else {
                self.drop_trial(at, now);
                continue;
            };
            let protocol = self.player.protocol.clone();
            let mut waits = protocol.moves_from(run.state);
            let place =
                waits.find(|(_, it)| it.template().is_none() && it.to == next).map(|it| it.0);
            let is_silence = !self.agent_verbs(run.state).is_empty() && !self.may_speak(run.state);
            if is_silence {
                self.note_silence(at, now);
            }
            let trial = &mut self.open[at];
            // Its answer may still come, and has been found late already.
            trial.is_dropped = is_silence && protocol.states[next].is_end;
            (trial.play.state, trial.play.is_over) = (next, protocol.states[next].is_end);
            (trial.play.has_expired, trial.expiries) = (true, trial.expiries + 1);
            let is_loop = !trial.play.is_over && trial.expiries > protocol.states.len();
            // A facilitator's clock runs a little behind.
            self.moved(at, place, now + SLACK);
            if is_loop {
                self.drop_trial(at, now);
            }
        }
    }

    fn agent_verbs(&self, state: usize) -> Vec<Name> {
        let templates = self.player.protocol.moves_from(state).filter_map(|(_, it)| it.template());
        templates.filter(|it| it.sender == self.role).map(|it| it.verb.clone()).collect()
    }

    /// Whether one of the roles that the probe plays has a move in a state.
    fn may_speak(&self, state: usize) -> bool {
        let mut templates =
            self.player.protocol.moves_from(state).filter_map(|(_, it)| it.template());
        templates.any(|it| it.sender != self.role)
    }

    /// Acts in an open run, or else says until when there is nothing to do in it.
    fn tend(&mut self, at: usize, now: Duration) -> Option<Duration> {
        let trial = &self.open[at];
        let (state, since) = (trial.play.state, trial.since);
        let after = trial.play.id.and_then(|id| self.player.referee.deadline(id));
        let after = after.map(|deadline| deadline.since(Timestamp::UNIX_EPOCH));
        let verbs = if trial.play.id.is_some() { self.agent_verbs(state) } else { Vec::new() };
        let soonest = |until: Duration| Some(after.map_or(until, |after| after.min(until)));
        if self.may_speak(state) && !trial.is_idling {
            let wait =
                match (verbs.is_empty() || self.is_wandering_over(at), self.waited_out[state]) {
                    (true, _) => Duration::ZERO,
                    (false, true) => self.patience(),
                    (false, false) => self.patience().max(GRACE.min(self.limit())),
                };
            if now < since.saturating_add(wait) {
                return soonest(since.saturating_add(wait));
            }
            self.waited_out[state] |= !wait.is_zero();
            self.speak(at, verbs, after, now);
            return None;
        }
        let is_owed = !verbs.is_empty() && !self.may_speak(state);
        // A silence that is known is not sat through again.
        let is_known = is_owed && self.waited_out[state] && trial.goal != Some(state);
        let until = match (self.timeout, after) {
            _ if is_known => since.saturating_add(self.patience()),
            (None, Some(after)) if is_owed => after,
            _ => since.saturating_add(self.limit()),
        };
        let is_in_vain = verbs.is_empty() && !self.is_worth_waiting(at, after);
        if now < until && !is_in_vain {
            return soonest(until);
        }
        if is_owed && !is_known {
            self.note_silence(at, now);
        }
        self.drop_trial(at, now);
        None
    }

    fn is_wandering_over(&self, at: usize) -> bool {
        let trial = &self.open[at];
        let wandering = if trial.is_long { LONG_RUNS * WANDERING } else { WANDERING };
        trial.play.lines.len() >= self.player.protocol.states.len() + wandering
    }

    /// Whether the `after` of a run's state comes soon enough, and can lead to something new.
    fn is_worth_waiting(&self, at: usize, after: Option<Duration>) -> bool {
        let (protocol, trial) = (&self.player.protocol, &self.open[at]);
        // The moves beyond it get a few chances each.
        let is_wanted = |place: usize| self.made[place] == 0 && self.chances[place] < 3;
        let costs = routes::costs(protocol, |_| true, |place, _| is_wanted(place).then_some(0));
        let mut waits =
            protocol.moves_from(trial.play.state).filter(|(_, it)| it.template().is_none());
        after.is_some_and(|after| after <= trial.since.saturating_add(self.limit()))
            && waits.any(|(place, _)| self.made[place] == 0 || costs[place] != UNREACHABLE)
    }

    /// Makes the move that leads soonest to what has been tried least.
    fn speak(&mut self, at: usize, agent_verbs: Vec<Name>, after: Option<Duration>, now: Duration) {
        let (protocol, trial) = (self.player.protocol.clone(), &self.open[at]);
        let state = trial.play.state;
        let costs = match trial.goal {
            _ if self.is_wandering_over(at) => routes::to_end(&protocol, |_| true),
            Some(goal) => routes::to_state(&protocol, goal),
            None if trial.is_long => routes::to_state(&protocol, state),
            None => {
                let length = protocol.states.len() as u64;
                routes::costs(&protocol, |_| true, |place, _| Some(self.chances[place] * length))
            }
        };
        let mut moves = self.player.shuffled_moves(state);
        moves.sort_by_key(|&place| (costs[place], self.chances[place]));
        // Waiting costs time, so each message has its turn first.
        let is_untried = |&place: &usize| {
            protocol.moves[place].template().is_some_and(|it| it.sender != self.role)
                && self.chances[place] == 0
        };
        if after.is_some() && !moves.iter().any(is_untried) && self.is_worth_waiting(at, after) {
            self.open[at].is_idling = true;
            return;
        }
        for place in moves {
            if protocol.moves[place].template().is_none_or(|it| it.sender == self.role) {
                continue;
            }
            let trial = &mut self.open[at];
            let Some(text) = self.player.make(&mut trial.play, place, now, |it| !is_order(it))
            else {
                self.chances[place] += 1;
                continue;
            };
            for verb in agent_verbs {
                if !trial.crossing.contains(&verb) {
                    trial.crossing.push(verb);
                }
            }
            self.outbox.push_back(text);
            let is_too_long = !trial.play.is_over && trial.is_too_long();
            self.moved(at, Some(place), now);
            if is_too_long {
                self.drop_trial(at, now);
            }
            return;
        }
        self.drop_trial(at, now);
    }

    fn note_silence(&mut self, at: usize, now: Duration) {
        let trial = &self.open[at];
        let state = trial.play.state;
        self.waited_out[state] = true;
        // Only a facilitator can tell the agent that an `after` has made it its turn.
        if trial.play.has_expired && !self.is_enforced {
            return;
        }
        let mut verbs = self.agent_verbs(state);
        verbs.dedup();
        let mut problem = format!(
            "in `{}`, it sent no {} for {:.1} s",
            self.player.protocol.state_name(state),
            either(&Vec::from_iter(verbs.iter().map(Name::as_str))),
            now.saturating_sub(trial.since).as_secs_f64()
        );
        if let Some(stray) = &trial.stray {
            let stray = shorten(stray.performative().as_str(), 200);
            problem += &format!("; this is in no run, by its labels and receiver: {stray}");
        }
        self.note(Fault::Silence, state, Name::default(), problem, trial.play.transcript());
    }
}
