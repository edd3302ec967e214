//! Makes moves, and keeps the tables by which runs are found.

use std::sync::Arc;

use super::aftermath::Ended;
use super::events::Played;
use super::index::{ANYONE, Index};
use super::judging::{Action, Step};
use super::run::{Run, RunId, Sent, Values};
use super::{MAX_ASPECTS, MAX_CANDIDATES, MAX_LABELS, MAX_RUNS, Referee};
use crate::conversation::ReplyAddress;
use crate::conversation::declared::protocol::Protocol;
use crate::message::{Message, Slot, Timestamp, Verb};
use crate::syntax::Name;

/// What the tables take for a run, and for each of its labels.
const RUN_BYTES: usize = size_of::<Run>() + 280;
const LABEL_BYTES: usize = size_of::<Sent>() + 70;

impl Referee {
    /// Makes a step of `message`, which has been delivered.
    pub fn play(&mut self, step: Step, message: &Message, now: Timestamp) -> Option<Played> {
        self.now = Some(now);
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
                self.note_cancel(message, &step.receiver, &protocol, from);
                let (step, is_first, is_over) = (None, false, true);
                return Some(Played { run: id, protocol, from, step, is_first, is_over });
            }
            Action::Reuse => {
                let (from, to) = (message.sender(), step.receiver.as_str());
                let label = message.indexed().text(Slot::ReplyWith)?;
                let key = self.index.label_key(ANYONE, to, label);
                self.aftermath.remove(key, self.index.agent_key(from));
                self.index.set_reused(self.index.label_key(from, to, label), true);
                return None;
            }
            Action::Confirm(key) => {
                self.aftermath.remove(key, self.index.agent_key(step.receiver.as_str()));
                return None;
            }
            Action::Aspect { key, has_aspect } => {
                self.aspects.remove(&key);
                if has_aspect {
                    self.aspects.insert(key, ());
                }
                if self.aspects.len() > MAX_ASPECTS {
                    self.aspects.pop_front();
                }
                return None;
            }
        };
        let crowded = self.note_message(id, place, message, step.receiver.clone());
        let played = self.make_move(id, place, values, now);
        if let Some(Played { protocol, is_over: true, .. }) = &played {
            self.note_cancel(message, &step.receiver, protocol, protocol.moves[place].to);
        }
        if let Some(oldest) = crowded {
            let why =
                format!("two agents can have at most {MAX_CANDIDATES} open runs under one label");
            self.end_at_limit(oldest, why);
        }
        if self.runs.len() > MAX_RUNS {
            self.make_room(&format!("there can be at most {MAX_RUNS} open runs"));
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
        if run.moves == 0 {
            run.opener = template.sender;
        }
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
        if !run.address.has_conversation() && !conversations.is_empty() {
            run.address = ReplyAddress::new(Name::default(), message.indexed());
            run.address.label = None;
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

    pub(super) fn make_move(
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
    pub(super) fn end(&mut self, id: RunId) -> Option<Run> {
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
            let key = self.index.label_key(ANYONE, sent.receiver.as_str(), sent.label.as_str());
            if unfile(&mut self.index, id, sent, run.agents.len() > 2) {
                self.remember(key, sent.sender.as_str(), (&run.protocol, run.state), false);
            } else {
                self.aftermath.remove(key, self.index.agent_key(sent.sender.as_str()));
            }
        }
        Some(run)
    }

    fn remember(&mut self, key: u64, author: &str, end: (&Arc<Protocol>, usize), is_cancel: bool) {
        let (protocol, state, at) =
            (end.0.clone(), end.1, self.now.unwrap_or(Timestamp::UNIX_EPOCH));
        let (author_key, author) = (self.index.agent_key(author), author.into());
        self.aftermath.insert(key, Ended { protocol, state, at, author, author_key, is_cancel });
    }

    /// If the message that has ended a run is a `cancel`, lets its receiver confirm it, as in FIPA.
    fn note_cancel(
        &mut self,
        message: &Message,
        receiver: &Name,
        protocol: &Arc<Protocol>,
        state: usize,
    ) {
        if !Verb::bare(message.performative().verb()).eq_ignore_ascii_case("cancel") {
            return;
        }
        let (from, to) = (message.sender(), receiver.as_str());
        if let Some(label) = message.indexed().text(Slot::ReplyWith) {
            self.remember(self.index.label_key(ANYONE, to, label), from, (protocol, state), true);
        }
        for conversation in self.conversations(message) {
            let key = self.index.conversation_key(ANYONE, to, conversation);
            self.remember(key, from, (protocol, state), true);
        }
    }
}

/// Takes a label out of the index. Returns false if a message outside the run has it now.
fn unfile(index: &mut Index, id: RunId, sent: &Sent, has_third_role: bool) -> bool {
    let (sender, label) = (sent.sender.as_str(), sent.label.as_str());
    if has_third_role {
        index.remove(index.label_key(sender, ANYONE, label), id);
    }
    let key = index.label_key(sender, sent.receiver.as_str(), label);
    let is_reused = index.is_reused(key);
    index.remove(key, id);
    !is_reused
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
