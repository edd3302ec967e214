//! The referee: the runs of declared protocols, and the messages that move them.
//!
//! [`Referee::judge`] says what a message would do, and changes nothing. Once the message has been
//! delivered, [`Referee::play`] makes each step. The facilitator, `Bus` and `lint` each own one.

mod aftermath;
mod events;
mod explaining;
pub(crate) mod fuzzing;
mod index;
mod judging;
mod playing;
mod run;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, VecDeque};

use foldhash::fast::RandomState;
use hashlink::LinkedHashMap;

pub(crate) use events::{Played, RunEvent, RunView};
pub(crate) use judging::{Step, Verdict};
pub(crate) use run::{RunId, Sent};

use super::declarations::Declarations;
use crate::message::{Message, Timestamp};
use crate::syntax::{Expr, Name};
use aftermath::Aftermath;
use index::{ANYONE, Index};
use run::Run;

/// The most open runs. Past it, one is ended.
const MAX_RUNS: usize = 1_000_000;
/// The most open runs in which two agents use one label or conversation. Past it, the oldest is ended.
const MAX_CANDIDATES: usize = 1000;
/// A run keeps its first label, and the latest of the others.
const MAX_LABELS: usize = 1000;
/// The most questions with `:aspect` that are remembered.
const MAX_ASPECTS: usize = 200_000;
/// The most `after` moves that one call makes at their own times. A loop of them has no other end.
const MAX_CATCHING_UP: usize = 100_000;

/// What the table takes for a remembered label.
const REMEMBERED_BYTES: usize = 110;

#[derive(Debug, Default)]
pub(crate) struct Referee {
    pub declarations: Declarations,
    /// What a message that names no protocol, or no ontology, is taken to name.
    pub assumed_protocol: Option<Name>,
    pub assumed_ontology: Option<Name>,
    /// Oldest first.
    runs: LinkedHashMap<RunId, Run, RandomState>,
    begun: u64,
    index: Index,
    by_agent: BTreeSet<(u64, RunId)>,
    deadlines: BTreeSet<(Timestamp, RunId)>,
    /// Whether any run has had more than two roles, so that a message may bring in a new agent.
    has_third_roles: bool,
    aftermath: Aftermath,
    /// The labels of questions with `:aspect`, oldest first.
    aspects: LinkedHashMap<u64, (), RandomState>,
    events: VecDeque<RunEvent>,
    run_bytes: usize,
    /// The latest time that it has been given.
    now: Option<Timestamp>,
}

impl Referee {
    pub fn new(declarations: Declarations) -> Self {
        Referee { declarations, ..Self::default() }
    }

    /// Whether nothing is declared, so that no message need be shown to it.
    pub fn is_idle(&self) -> bool {
        self.declarations.is_empty()
    }

    /// Notes the time at which the next message is judged.
    pub fn set_time(&mut self, now: Timestamp) {
        self.now = Some(now);
    }

    /// When `advance` next has something to do.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let waits = self.deadlines.first().map(|(deadline, _)| *deadline);
        waits.into_iter().chain(self.aftermath.until()).min()
    }

    /// Makes each `after` move that is due.
    pub fn advance(&mut self, now: Timestamp) {
        let mut made = 0;
        while let Some(&(deadline, id)) = self.deadlines.first()
            && deadline <= now
        {
            self.deadlines.pop_first();
            let Some(run) = self.runs.get(&id) else { continue };
            let Some((_, place)) = run.deadline else { continue };
            let (view, next) = (RunView::of(id, run), run.protocol.moves[place].to);
            self.events.push_back(RunEvent::Expired { run: view, next });
            made += 1;
            self.now = Some(deadline);
            self.make_move(
                id,
                place,
                Vec::new(),
                if made < MAX_CATCHING_UP { deadline } else { now },
            );
            // At the last instant that a timestamp can hold, no wait leads to a later one.
            if self.deadlines.first() == Some(&(deadline, id)) {
                self.deadlines.pop_first();
            }
        }
        self.now = Some(now);
        if self.aftermath.until().is_some_and(|until| until <= now) {
            self.aftermath = Aftermath::default();
        }
    }

    /// Ends the runs of an agent that has left.
    pub fn leave(&mut self, agent: &str) {
        let key = self.index.agent_key(agent);
        let own = self.by_agent.range((key, RunId(0))..=(key, RunId(u64::MAX)));
        for id in own.map(|(_, id)| *id).collect::<Vec<_>>() {
            if let Some(run) = self.end(id) {
                let run = RunView::of(id, &run);
                self.events.push_back(RunEvent::Left { run, agent: agent.into() });
            }
        }
    }

    /// Ends the run of a question that the facilitator has failed, and returns it.
    pub fn fail_question(&mut self, asker: &str, responder: &str, label: &str) -> Option<RunView> {
        let key = self.index.label_key(asker, responder, label);
        let runs = self.index.runs(key);
        let waiting = runs.iter().find(|id| self.runs.get(id).is_some_and(|run| run.awaits(label)));
        let id = match waiting {
            Some(id) => *id,
            None if self.index.is_reused(key) => return None,
            None => *runs.last()?,
        };
        self.end(id).map(|run| RunView::of(id, &run))
    }

    /// The latest open runs in which the receiver of `notice` has given the label that it quotes. If
    /// it quotes none, they are that agent's runs in its conversation.
    pub fn runs_quoted_by(&self, notice: &Message) -> Vec<RunView> {
        let Some(told) = notice.recipient() else { return Vec::new() };
        let (key, conversations) = (self.index.agent_key(told), self.conversations(notice));
        let is_quoted = |run: &Run| match notice.reply_to() {
            Some(label) => run.labels.iter().any(|sent| sent.sender == told && sent.label == label),
            None => run
                .address
                .conversations()
                .any(|own| conversations.iter().any(|name| own.eq_ignore_ascii_case(name))),
        };
        let own = self.by_agent.range((key, RunId(0))..=(key, RunId(u64::MAX))).rev();
        let runs = own.take(MAX_CANDIDATES).filter_map(|(_, id)| Some((*id, self.runs.get(id)?)));
        runs.filter(|(_, run)| is_quoted(run)).map(|(id, run)| RunView::of(id, run)).collect()
    }

    /// Frees memory by forgetting the runs that are over, or else by ending the oldest run of the
    /// agent that opens the most. Returns false if there is nothing left to free.
    pub fn make_room(&mut self, why: &str) -> bool {
        match self.run_to_give_up() {
            Some(id) if self.runs.len() > MAX_RUNS || self.aftermath.len() <= MAX_LABELS => {
                self.end_at_limit(id, why.into());
            }
            _ if self.aftermath.is_empty() => return false,
            _ => self.aftermath = Aftermath::default(),
        }
        true
    }

    /// The oldest run of the agent that has opened the most of the oldest and the newest runs.
    fn run_to_give_up(&self) -> Option<RunId> {
        const SAMPLE: usize = 16;
        let sample = self.runs.values().take(SAMPLE).chain(self.runs.values().rev().take(SAMPLE));
        let openers = sample.filter_map(|run| run.agents.get(run.opener)?.as_ref());
        let keys: Vec<_> = openers.map(|name| self.index.agent_key(name.as_str())).collect();
        // Of equals, the last is taken, and that is to be the oldest.
        let key =
            *keys.iter().rev().max_by_key(|key| keys.iter().filter(|own| own == key).count())?;
        let own = self.by_agent.range((key, RunId(0))..=(key, RunId(u64::MAX)));
        own.map(|(_, id)| *id).next()
    }

    /// Drops every run, open or over, with no event.
    pub fn forget_runs(&mut self) {
        while let Some(id) = self.runs.front().map(|(id, _)| *id) {
            self.end(id);
        }
        self.aftermath = Aftermath::default();
    }

    /// Ends a run, one of whose questions the facilitator has failed.
    pub fn end_run(&mut self, id: RunId) {
        self.end(id);
    }

    /// The agent that a reply with no receiver is for: the one that gave its sender that label, in
    /// one of the sender's latest runs. There is none if several did in runs that are still open.
    pub fn addressee(&self, reply: &Message) -> Option<&Name> {
        let (label, key) = (reply.reply_to()?, self.index.agent_key(reply.sender()));
        let own = self.by_agent.range((key, RunId(0))..=(key, RunId(u64::MAX))).rev();
        let labels =
            own.filter_map(|(_, id)| self.runs.get(id)).flat_map(|run| run.labels.iter().rev());
        let mut quoted = labels
            .take(MAX_CANDIDATES)
            .filter(|sent| sent.label == label && sent.receiver == reply.sender());
        let Some(Sent { sender: author, .. }) = quoted.next() else {
            let key = self.index.label_key(ANYONE, reply.sender(), label);
            return self.aftermath.get(key, None, self.now?).map(|ended| &ended.author);
        };
        quoted.all(|sent| sent.sender == *author).then_some(author)
    }

    pub fn end_at_limit(&mut self, id: RunId, why: String) {
        if let Some(run) = self.end(id) {
            self.events.push_back(RunEvent::Limited { run: RunView::of(id, &run), why });
        }
    }

    pub fn poll_event(&mut self) -> Option<RunEvent> {
        self.events.pop_front()
    }

    /// The open runs, oldest first.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = RunView> {
        self.runs.iter().map(|(id, run)| RunView::of(*id, run))
    }

    pub fn run(&self, id: RunId) -> Option<RunView> {
        self.runs.get(&id).map(|run| RunView::of(id, run))
    }

    /// The variables of a run that have values.
    pub fn values(&self, id: RunId) -> impl Iterator<Item = (&Name, Expr<'_>)> {
        self.runs.get(&id).into_iter().flat_map(|run| {
            run.values.iter().map(|(it, value)| (&run.protocol.variables[*it], value.as_expr()))
        })
    }

    /// When the `after` of a run's state is due.
    pub fn deadline(&self, id: RunId) -> Option<Timestamp> {
        self.runs.get(&id)?.deadline.map(|(deadline, _)| deadline)
    }

    /// About the memory that the runs take, with what is remembered of those that are over.
    pub fn bytes(&self) -> usize {
        self.run_bytes + (self.aftermath.len() + self.aspects.len()) * REMEMBERED_BYTES
    }
}
