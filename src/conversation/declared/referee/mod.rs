//! The referee: the runs of declared protocols, and the messages that move them.
//!
//! [`Referee::judge`] says what a message would do, and changes nothing. Once the message has been
//! delivered, [`Referee::play`] makes each step. The facilitator, `Bus` and `lint` each own one.

mod explaining;
mod index;
mod judging;
mod run;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use foldhash::fast::RandomState;
use hashlink::LinkedHashMap;

pub(crate) use judging::{Step, Verdict};
pub(crate) use run::{RunId, Sent};

use super::declarations::Declarations;
use super::protocol::Protocol;
use crate::conversation::ReplyAddress;
use crate::message::{Message, Slot, Timestamp};
use crate::syntax::Name;
use index::{ANYONE, Index};
use judging::Action;
use run::{Run, Values};

/// The most open runs. Past it, the oldest is ended.
const MAX_RUNS: usize = 1_000_000;
/// The most open runs in which two agents use one label or conversation. Past it, the oldest is ended.
const MAX_CANDIDATES: usize = 1000;
/// A run keeps its first label, and the latest of the others.
const MAX_LABELS: usize = 1000;
/// How long the labels of a run that is over are remembered, and how many at most.
const REMEMBERED_FOR: Duration = Duration::from_secs(600);
const MAX_REMEMBERED: usize = 200_000;
/// The most `after` moves that one call makes at their own times. A loop of them has no other end.
const MAX_CATCHING_UP: usize = 100_000;

/// What the tables take for a run, for a label of an open run, and for a remembered label.
const RUN_BYTES: usize = size_of::<Run>() + 280;
const LABEL_BYTES: usize = size_of::<Sent>() + 70;
const REMEMBERED_BYTES: usize = 80;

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
    /// The labels of runs that are over, oldest first.
    ended: LinkedHashMap<u64, Ended, RandomState>,
    /// The labels of questions with `:aspect`, oldest first.
    aspects: LinkedHashMap<u64, (), RandomState>,
    events: VecDeque<RunEvent>,
    run_bytes: usize,
    /// The latest time that it has been given.
    now: Option<Timestamp>,
}

#[derive(Debug)]
struct Ended {
    protocol: Arc<Protocol>,
    state: usize,
    at: Option<Timestamp>,
}

/// A move that has been made.
#[derive(Clone, Debug)]
pub(crate) struct Played {
    pub run: RunId,
    pub protocol: Arc<Protocol>,
    pub from: usize,
    /// The move. There is none if an `error`, `not-understood` or `cancel` has ended the run.
    pub step: Option<usize>,
    pub is_first: bool,
    pub is_over: bool,
}

/// What has happened to a run without a message of its own, and has to be told to its agents.
#[derive(Clone, Debug)]
pub(crate) enum RunEvent {
    /// An `after` has led it from its state to `next`. If that is an end, it is over.
    Expired { run: RunView, next: usize },
    /// It is over, because this agent has left.
    Left { run: RunView, agent: Name },
    /// It is over, because a limit was reached.
    Limited { run: RunView, why: String },
}

/// A copy of what there is to know about a run.
#[derive(Clone, Debug)]
pub(crate) struct RunView {
    pub id: RunId,
    pub protocol: Arc<Protocol>,
    pub state: usize,
    /// The agent in each role, once that role has been used.
    pub agents: Vec<Option<Name>>,
    /// Its conversation, with no receiver and no label.
    pub address: ReplyAddress,
    /// Its messages that have a label, oldest first.
    pub labels: Vec<Sent>,
}

impl RunView {
    fn of(id: RunId, run: &Run) -> Self {
        RunView {
            id,
            protocol: run.protocol.clone(),
            state: run.state,
            agents: run.agents.to_vec(),
            address: run.address.clone(),
            labels: run.labels.clone(),
        }
    }
}

impl Referee {
    pub fn new(declarations: Declarations) -> Self {
        Referee { declarations, ..Self::default() }
    }

    /// Whether nothing is declared, so that no message need be shown to it.
    pub fn is_idle(&self) -> bool {
        self.declarations.is_empty()
    }

    /// Makes a step of `message`, which has been delivered.
    pub fn play(&mut self, step: Step, message: &Message, now: Timestamp) -> Option<Played> {
        self.set_time(now);
        let (id, place, values) = match step.action {
            Action::Begin { protocol, step, values } => (self.begin(protocol), step, values),
            Action::Move { run, seen, step, values } => {
                if self.runs.get(&run)?.moves != seen {
                    return None;
                }
                (run, step, values)
            }
            Action::Abandon(id) => {
                let run = self.end(id)?;
                let (protocol, from) = (run.protocol, run.state);
                let (step, is_first, is_over) = (None, false, true);
                return Some(Played { run: id, protocol, from, step, is_first, is_over });
            }
            Action::Reuse(key) => {
                self.ended.remove(&key);
                self.index.set_reused(key, true);
                return None;
            }
            Action::Aspect { key, has_aspect } => {
                self.aspects.remove(&key);
                if has_aspect {
                    self.aspects.insert(key, ());
                }
                if self.aspects.len() > MAX_REMEMBERED {
                    self.aspects.pop_front();
                }
                return None;
            }
        };
        let crowded = self.note_message(id, place, message, step.receiver);
        let played = self.make_move(id, place, values, now);
        if let Some(oldest) = crowded {
            let why =
                format!("two agents can have at most {MAX_CANDIDATES} open runs under one label");
            self.end_at_limit(oldest, why);
        }
        if self.runs.len() > MAX_RUNS {
            self.end_oldest(&format!("there can be at most {MAX_RUNS} open runs"));
        }
        played
    }

    fn begin(&mut self, protocol: Arc<Protocol>) -> RunId {
        self.begun += 1;
        self.has_third_roles |= protocol.roles.len() > 2;
        self.runs.insert(RunId(self.begun), Run::new(protocol));
        RunId(self.begun)
    }

    /// Binds the roles of a move, and files its run under the message's label and conversation.
    /// Returns a run that has to make room for it.
    fn note_message(
        &mut self,
        id: RunId,
        place: usize,
        message: &Message,
        receiver: Name,
    ) -> Option<RunId> {
        let mut conversations = self.conversations(message);
        let (run, index) = (self.runs.get_mut(&id)?, &mut self.index);
        let template = run.protocol.moves[place].template()?;
        let (sender, has_third_role) = (Name::from(message.sender()), run.agents.len() > 2);
        for (role, agent) in [(template.sender, &sender), (template.receiver, &receiver)] {
            if run.agents[role].is_none() {
                run.agents[role] = Some(agent.clone());
                self.by_agent.insert((index.agent_key(agent.as_str()), id));
            }
        }
        if let Some(label) = message.reply_to()
            && let Some(sent) = run.labels.iter_mut().rev().find(|sent| sent.label == label)
        {
            sent.is_answered = true;
        }

        // A run's conversation is that of its first message which names one.
        if !run.address.has_conversation() {
            run.address = ReplyAddress::new(Name::default(), message.indexed());
            run.address.label = None;
            if self.assumed_protocol.is_some() && conversations.is_empty() {
                conversations.push("");
            }
        } else if has_third_role {
            conversations.retain(|name| {
                run.address.conversations().any(|own| own.eq_ignore_ascii_case(name))
            });
        } else {
            conversations.clear();
        }
        let (from, to) = (sender.as_str(), receiver.as_str());
        for conversation in conversations {
            let pairs = [(from, to), (from, ANYONE), (to, ANYONE)];
            for (one, other) in &pairs[..if has_third_role { 3 } else { 1 }] {
                let key = index.conversation_key(one, other, conversation);
                if run.keys.len() < MAX_LABELS && index.insert(key, id) {
                    run.keys.push(key);
                }
            }
        }

        let label = message.indexed().text(Slot::ReplyWith)?;
        let key = index.label_key(from, to, label);
        self.ended.remove(&key);
        if has_third_role {
            index.insert(index.label_key(from, ANYONE, label), id);
        }
        let is_new = index.insert(key, id);
        index.set_reused(key, false);
        if !is_new {
            run.labels
                .retain(|it| it.label != label || it.sender != sender || it.receiver != receiver);
        }
        if run.labels.len() == MAX_LABELS {
            let oldest = run.labels.remove(1);
            unfile(index, id, &oldest, has_third_role);
        }
        run.labels.reserve_exact(run.labels.is_empty().into());
        run.labels.push(Sent { sender, receiver, label: label.into(), is_answered: false });
        let sharing = index.runs(key);
        (sharing.len() > MAX_CANDIDATES).then(|| sharing[0])
    }

    fn make_move(
        &mut self,
        id: RunId,
        place: usize,
        mut values: Values,
        now: Timestamp,
    ) -> Option<Played> {
        let run = self.runs.get_mut(&id)?;
        let protocol = run.protocol.clone();
        let step = &protocol.moves[place];
        let (is_first, is_over) = (run.moves == 0, protocol.states[step.to].is_end);
        run.state = step.to;
        run.moves += 1;
        if is_over {
            self.end(id);
        } else {
            values.append(&mut run.values);
            values.retain(|(variable, _)| !step.forget.contains(variable));
            run.values = values;
            if let Some((deadline, _)) = run.deadline {
                self.deadlines.remove(&(deadline, id));
            }
            run.deadline = run.next_wait().map(|(wait, place)| (now + wait, place));
            if let Some((deadline, _)) = run.deadline {
                self.deadlines.insert((deadline, id));
            }
            let bytes = weigh(run);
            self.run_bytes = self.run_bytes - run.bytes + bytes;
            run.bytes = bytes;
        }
        let from = step.from;
        Some(Played { run: id, protocol, from, step: Some(place), is_first, is_over })
    }

    /// Takes a run out of every table, and remembers its labels.
    fn end(&mut self, id: RunId) -> Option<Run> {
        let run = self.runs.remove(&id)?;
        self.run_bytes -= run.bytes;
        if let Some((deadline, _)) = run.deadline {
            self.deadlines.remove(&(deadline, id));
        }
        for agent in run.agents.iter().flatten() {
            self.by_agent.remove(&(self.index.agent_key(agent.as_str()), id));
        }
        for key in &run.keys {
            self.index.remove(*key, id);
        }
        for sent in &run.labels {
            if let Some(key) = unfile(&mut self.index, id, sent, run.agents.len() > 2) {
                let ended =
                    Ended { protocol: run.protocol.clone(), state: run.state, at: self.now };
                self.ended.insert(key, ended);
                if self.ended.len() > MAX_REMEMBERED {
                    self.ended.pop_front();
                }
            }
        }
        Some(run)
    }

    fn set_time(&mut self, now: Timestamp) {
        self.now = Some(now);
        while let Some((_, oldest)) = self.ended.front()
            && oldest.at.is_none_or(|at| at + REMEMBERED_FOR <= now)
        {
            self.ended.pop_front();
        }
    }

    /// When `advance` next has something to do.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let forgetting = self.ended.front().and_then(|(_, oldest)| oldest.at);
        let waits = self.deadlines.first().map(|(deadline, _)| *deadline);
        waits.into_iter().chain(forgetting.map(|at| at + REMEMBERED_FOR)).min()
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
        self.set_time(now);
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

    /// Frees memory by forgetting the runs that are over, or else by ending the oldest run. Returns
    /// false if there is nothing left to free.
    pub fn end_oldest(&mut self, why: &str) -> bool {
        let oldest = self.runs.front().map(|(id, _)| *id);
        match oldest {
            Some(id) if self.runs.len() > MAX_RUNS || self.ended.len() <= MAX_LABELS => {
                self.end_at_limit(id, why.into());
            }
            _ if self.ended.is_empty() => return false,
            _ => self.ended = LinkedHashMap::default(),
        }
        true
    }

    fn end_at_limit(&mut self, id: RunId, why: String) {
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

    /// About the memory that the runs take, with what is remembered of those that are over.
    pub fn bytes(&self) -> usize {
        self.run_bytes + (self.ended.len() + self.aspects.len()) * REMEMBERED_BYTES
    }
}

/// Takes a label out of the index. Returns its key, unless a message outside the run has it now.
fn unfile(index: &mut Index, id: RunId, sent: &Sent, has_third_role: bool) -> Option<u64> {
    let (sender, label) = (sent.sender.as_str(), sent.label.as_str());
    if has_third_role {
        index.remove(index.label_key(sender, ANYONE, label), id);
    }
    let key = index.label_key(sender, sent.receiver.as_str(), label);
    let is_reused = index.is_reused(key);
    index.remove(key, id);
    (!is_reused).then_some(key)
}

fn weigh(run: &Run) -> usize {
    let labels = run.labels.iter().map(|sent| LABEL_BYTES + sent.label.as_str().len());
    let values = run.values.iter().map(|(_, value)| 64 + value.weight());
    RUN_BYTES
        + run.agents.len().saturating_sub(2) * 64
        + run.keys.len() * 64
        + run.address.bytes()
        + labels.chain(values).sum::<usize>()
}
