//! Whom a recorded message is for, as the referee needs to know it.
//!
//! A plain transcript does not say who got a message that has no receiver. Its audience is then
//! those who go on to answer it.

use hashlink::LruCache;
use indexmap::IndexSet;

use crate::conversation::declared::Referee;
use crate::conversation::{FACILITATOR, calls_off, is_facilitator_verb};
use crate::logs::recording::{Record, Threads};
use crate::message::{Message, Slot};
use crate::syntax::{Caseless, Name};

const MAX_REMEMBERED: usize = 1000;
const MAX_AGENTS: usize = 1000;
/// A longer opening message is not kept for those who answer it.
const MAX_CALL_BYTES: usize = 64 << 10;

/// An opening message that named no receiver.
#[derive(Debug)]
pub(super) struct Call {
    pub message: Message,
    pub line: u64,
    pub position: usize,
    /// Those who have a run of it.
    joined: IndexSet<Name>,
}

#[derive(Debug)]
pub(super) struct Audiences {
    /// By position.
    calls: LruCache<usize, Call>,
    /// The latest call by its sender and label, and by its sender and conversation.
    by_label: LruCache<(Name, Name), usize>,
    by_conversation: LruCache<(Name, Name), usize>,
    /// The agents that have made or got a move in each conversation.
    participants: LruCache<Name, IndexSet<Name>>,
}

impl Default for Audiences {
    fn default() -> Self {
        Audiences {
            calls: LruCache::new(MAX_REMEMBERED),
            by_label: LruCache::new(MAX_REMEMBERED),
            by_conversation: LruCache::new(MAX_REMEMBERED),
            participants: LruCache::new(MAX_REMEMBERED),
        }
    }
}

impl Audiences {
    /// The agents that `message` reached, or would have reached if it had not been refused.
    /// It is `None` if the record leaves that open.
    pub fn receivers(
        &self,
        threads: &Threads,
        referee: &Referee,
        record: &Record,
        message: &Message,
    ) -> Option<Vec<Name>> {
        let (sender, logged) = (message.sender(), record.receivers.as_deref());
        let others = |names: &mut dyn Iterator<Item = &Name>| {
            Vec::from_iter(names.filter(|it| **it != sender && **it != FACILITATOR).cloned())
        };
        if let Some(names) = logged.filter(|names| *names != [FACILITATOR]) {
            let named = names.iter().find(|it| message.recipient().is_some_and(|to| **it == to));
            return Some(named.map_or_else(|| others(&mut names.iter()), |it| vec![it.clone()]));
        }
        if let Some(name) = message.recipient() {
            return Some(match threads.members(name) {
                // A log does not show who has left a group.
                Some(_) if logged.is_some() => Vec::new(),
                Some(members) => others(&mut members.iter()),
                None if name.eq_ignore_ascii_case(FACILITATOR) => Vec::new(),
                None => vec![name.into()],
            });
        }
        if is_facilitator_verb(message.verb()) {
            return Some(Vec::new());
        }
        if let Some(label) = message.reply_to() {
            let timeline = &threads.timeline;
            if calls_off(message)
                && let Some(own) = timeline.label_use(label, Some(sender))
                && let Some(question) = timeline.question(own.position)
            {
                return Some(others(&mut question.silent()));
            }
            let waiting = timeline.waiting_asker(sender, label);
            let asker = waiting.as_ref().or_else(|| referee.addressee(message));
            if let Some(asker) = asker.or_else(|| Some(&timeline.label_use(label, None)?.giver)) {
                return Some(others(&mut [asker].into_iter()));
            }
        }
        let known = conversation_of(message).and_then(|it| self.participants.peek(&Name::from(it)));
        match known {
            Some(agents) if agents.contains(&Caseless(sender)) => Some(others(&mut agents.iter())),
            _ => self.caller(message).map(|caller| vec![caller]),
        }
    }

    /// The sender of a call in the conversation of a message that has no receiver.
    fn caller(&self, message: &Message) -> Option<Name> {
        let conversation = conversation_of(message)?;
        let mut calls = self.by_conversation.iter().rev().map(|(key, _)| key);
        let (caller, _) = calls.find(|(_, own)| *own == conversation)?;
        (*caller != message.sender()).then(|| caller.clone())
    }

    pub fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    pub fn add_call(&mut self, message: &Message, line: u64, position: usize) {
        if message.performative().as_str().len() > MAX_CALL_BYTES {
            return;
        }
        let sender = Name::from(message.sender());
        if let Some(label) = message.indexed().text(Slot::ReplyWith) {
            self.by_label.insert((sender.clone(), label.into()), position);
        }
        let conversation = conversation_of(message).unwrap_or_default();
        self.by_conversation.insert((sender, conversation.into()), position);
        let call = Call { message: message.clone(), line, position, joined: IndexSet::new() };
        self.calls.insert(position, call);
    }

    /// Notes that a message's label is no longer that of a call.
    pub fn note_label(&mut self, message: &Message) {
        if let Some(label) = message.indexed().text(Slot::ReplyWith) {
            self.by_label.remove(&(message.sender().into(), label.into()));
        }
    }

    /// The call from `caller` that `message` takes up, if it is its sender's first word on it.
    pub fn join(&mut self, message: &Message, caller: &Name, is_assumed: bool) -> Option<&Call> {
        let position = match message.reply_to() {
            Some(label) => self.by_label.peek(&(caller.clone(), label.into())),
            None => {
                let conversation = conversation_of(message).or(is_assumed.then_some(""))?;
                self.by_conversation.peek(&(caller.clone(), conversation.into()))
            }
        };
        let call = self.calls.get_mut(position?)?;
        let is_new = call.joined.len() < MAX_AGENTS && call.joined.insert(message.sender().into());
        is_new.then_some(call)
    }

    pub fn note_move(&mut self, message: &Message, receiver: &Name) {
        let Some(conversation) = conversation_of(message) else { return };
        let mut agents = self.participants.remove(&Name::from(conversation)).unwrap_or_default();
        if agents.len() < MAX_AGENTS {
            agents.extend([message.sender().into(), receiver.clone()]);
        }
        self.participants.insert(conversation.into(), agents);
    }
}

pub(super) fn conversation_of(message: &Message) -> Option<&str> {
    let text = message.indexed();
    text.text(Slot::Conversation).or(text.text(Slot::ConversationId))
}
