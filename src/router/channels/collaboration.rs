//! The collaboration channel: conversations with participants, a history and shared state.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::history::Histories;
use crate::message::{ChannelType, Message, Object, Timestamp};
use crate::router::failure::BusError;
use crate::router::persistence::{Change, HistoryKind, Journal, Key, Record};
use crate::router::policy::{Channel, Recipient, counts};
use crate::syntax::{Caseless, Name};

const MAX_CONVERSATIONS: usize = 10_000;
const MAX_PER_AGENT: usize = 1000;
const MAX_STATE_BYTES: usize = 64 << 20;
/// An invitation is a part of the shared state, which only participants can write, and so it is
/// stored and sent to other nodes with the rest. Its key is this, and then the guest's name.
const INVITED: &str = "kqml-invited ";
/// Invitations have this room beyond the limit, so that large values cannot keep them out.
const INVITATION_BYTES: usize = 16 << 20;

#[derive(Default)]
struct Conversation {
    participants: IndexSet<Name>,
    /// Each value, with the bytes that it is charged.
    state: IndexMap<Name, (Value, usize)>,
}

impl Conversation {
    fn state_bytes(&self) -> usize {
        self.state.values().map(|(_, bytes)| bytes).sum()
    }

    fn journal_removal(&self, name: &Name, journal: &mut Journal) {
        journal.note_channel(|| Change::Remove(Key::conversation(name.as_str())));
        for key in self.state.keys() {
            journal.note_channel(|| Change::Remove(Key::state(name.as_str(), key.as_str())));
        }
    }
}

fn not_joined(conversation: &str, agent: &str) -> String {
    format!("{agent} has not joined the conversation {conversation}")
}

fn invitation(guest: &str) -> Name {
    format!("{INVITED}{guest}").as_str().into()
}

/// The bytes that all state may take once this value is set.
fn state_limit(key: &str, value: &Value) -> usize {
    let is_invitation = key.starts_with(INVITED) && value == "t";
    MAX_STATE_BYTES + if is_invitation { INVITATION_BYTES } else { 0 }
}

fn weight(key: &str, value: &Value) -> usize {
    size_of::<(Name, Value)>()
        + key.len()
        + value.as_str().map_or_else(|| value.to_string().len(), str::len)
}

pub(crate) struct Collaboration {
    conversations: IndexMap<Name, Conversation>,
    joined: IndexMap<Name, IndexSet<Name>>,
    pub histories: Histories,
    /// Whether conversations are by invitation, so that no other channel may carry their mail.
    pub is_private: bool,
    state_bytes: usize,
}

impl Default for Collaboration {
    fn default() -> Self {
        Collaboration {
            conversations: IndexMap::new(),
            joined: IndexMap::new(),
            histories: Histories::new(HistoryKind::Conversation, 1000),
            is_private: false,
            state_bytes: 0,
        }
    }
}

impl Collaboration {
    pub fn join(
        &mut self,
        conversation: &str,
        agent: &str,
        journal: &mut Journal,
    ) -> Result<(), BusError> {
        if self.has_joined(conversation, agent) {
            return Ok(());
        }
        if self.joined.get(&Caseless(agent)).is_some_and(|all| all.len() >= MAX_PER_AGENT) {
            return Err(BusError::Limit(format!(
                "an agent can be in at most {MAX_PER_AGENT} conversations"
            )));
        }
        if !self.exists(conversation) {
            self.make_room(Some(agent), journal)?;
            journal.note_channel(|| Record::Conversation { name: conversation.into() });
        }
        self.apply_and_journal(
            Record::Participant { conversation: conversation.into(), agent: agent.into() },
            journal,
        );
        Ok(())
    }

    /// As `join`, and leaves `agent` with an invitation. Returns the key of that.
    pub fn join_as_guest(
        &mut self,
        conversation: &str,
        agent: &str,
        journal: &mut Journal,
    ) -> Result<Name, BusError> {
        let (existed, had_joined) =
            (self.exists(conversation), self.has_joined(conversation, agent));
        self.join(conversation, agent, journal)?;
        let invited = self.invite(conversation, agent, agent, journal);
        if invited.is_err() && !had_joined {
            self.leave(conversation, agent, journal);
            // If it stayed, nobody could join it.
            if !existed && let Some((name, unused)) = self.conversations.pop() {
                unused.journal_removal(&name, journal);
            }
        }
        invited
    }

    /// Has the participant `host` invite `guest`. Returns the key of the invitation.
    pub fn invite(
        &mut self,
        conversation: &str,
        host: &str,
        guest: &str,
        journal: &mut Journal,
    ) -> Result<Name, BusError> {
        let key = invitation(guest);
        self.set_state(conversation, host, key.as_str(), "t".into(), journal)?;
        Ok(key)
    }

    /// Whether `agent` has an invitation, or is a participant already.
    pub fn is_invited(&self, conversation: &str, agent: &str) -> bool {
        self.has_invitation(conversation, agent) || self.has_joined(conversation, agent)
    }

    fn has_invitation(&self, conversation: &str, agent: &str) -> bool {
        let found = self.conversations.get(&Caseless(conversation));
        found.is_some_and(|found| found.state.contains_key(&invitation(agent)))
    }

    pub fn has_joined(&self, conversation: &str, agent: &str) -> bool {
        self.find_joined(conversation, agent).is_some()
    }

    /// Whether `message` names a private conversation that its sender or its recipient is in. To
    /// other agents the name is only a tag, so whoever takes it first cannot stop their mail.
    pub fn is_private_mail(&self, message: &Message) -> bool {
        self.is_private
            && message.conversation().is_some_and(|name| {
                self.has_joined(name, message.sender())
                    || message.recipient().is_some_and(|agent| self.has_joined(name, agent))
            })
    }

    /// Refuses what an outsider sends to a participant under the name of their private conversation.
    pub(super) fn check_sender(&self, message: &Message, recipient: &str) -> Result<(), String> {
        if self.is_private
            && let Some(name) = message.conversation()
            && self.has_joined(name, recipient)
            && !self.has_joined(name, message.sender())
        {
            return Err(not_joined(name, message.sender()));
        }
        Ok(())
    }

    pub fn exists(&self, conversation: &str) -> bool {
        self.conversations.contains_key(&Caseless(conversation))
    }

    fn apply_and_journal(&mut self, record: Record, journal: &mut Journal) {
        journal.note_channel(|| record.clone());
        self.apply(record);
    }

    pub(super) fn apply(&mut self, record: Record) {
        match record {
            Record::Conversation { name } => _ = self.conversations.entry(name).or_default(),
            Record::Participant { conversation, agent } => {
                self.conversations
                    .entry(conversation.clone())
                    .or_default()
                    .participants
                    .insert(agent.clone());
                self.joined.entry(agent).or_default().insert(conversation);
            }
            Record::State { conversation, key, value } => {
                let bytes = weight(key.as_str(), &value);
                let old = self
                    .conversations
                    .entry(conversation)
                    .or_default()
                    .state
                    .insert(key, (value, bytes));
                self.state_bytes = self.state_bytes + bytes - old.map_or(0, |(_, bytes)| bytes);
            }
            _ => {}
        }
    }

    /// Makes room for one more conversation. A conversation outlives its participants, so this
    /// may remove the oldest that has none. One to which `founder` was invited goes first, so that
    /// an agent who begins very many pushes out only its own.
    fn make_room(&mut self, founder: Option<&str>, journal: &mut Journal) -> Result<(), BusError> {
        if self.conversations.len() < MAX_CONVERSATIONS {
            return Ok(());
        }
        let oldest_deserted = |key: Option<&Name>| {
            self.conversations.values().position(|each| {
                each.participants.is_empty() && key.is_none_or(|key| each.state.contains_key(key))
            })
        };
        let own = founder.map(invitation);
        let deserted = oldest_deserted(own.as_ref()).or_else(|| oldest_deserted(None));
        let (name, conversation) =
            deserted.and_then(|at| self.conversations.shift_remove_index(at)).ok_or_else(|| {
                BusError::Limit(format!("there can be at most {MAX_CONVERSATIONS} conversations"))
            })?;
        self.state_bytes -= conversation.state_bytes();
        conversation.journal_removal(&name, journal);
        self.histories.forget(&name, journal);
        Ok(())
    }

    /// Removes conversations that have no participants, oldest first, until all state fits in `room` bytes.
    fn shed_state(&mut self, room: usize, journal: &mut Journal) {
        self.conversations.retain(|name, each| {
            let goes =
                self.state_bytes > room && each.participants.is_empty() && !each.state.is_empty();
            if goes {
                self.state_bytes -= each.state_bytes();
                each.journal_removal(name, journal);
                self.histories.forget(name, journal);
            }
            !goes
        });
    }

    pub fn leave(&mut self, conversation: &str, agent: &str, journal: &mut Journal) {
        let found = self.conversations.get_mut(&Caseless(conversation));
        if found.is_some_and(|found| found.participants.shift_remove(&Caseless(agent))) {
            journal.note_channel(|| Change::Remove(Key::participant(conversation, agent)));
        }
        if let Some(all) = self.joined.get_mut(&Caseless(agent)) {
            all.swap_remove(&Caseless(conversation));
        }
    }

    #[cfg(feature = "cluster")]
    pub fn joined_by(&self, agent: &str) -> impl Iterator<Item = &Name> {
        self.joined.get(&Caseless(agent)).into_iter().flatten()
    }

    #[cfg(feature = "cluster")]
    pub fn value(&self, conversation: &Name, key: &Name) -> Option<&Value> {
        Some(&self.conversations.get(conversation)?.state.get(key)?.0)
    }

    /// Takes a value that was set on another node, if there is room.
    #[cfg(feature = "cluster")]
    pub fn mirror(&mut self, conversation: Name, key: Name, value: Value, journal: &mut Journal) {
        let has_place =
            self.conversations.contains_key(&conversation) || self.make_room(None, journal).is_ok();
        if has_place && self.state_bytes <= state_limit(key.as_str(), &value) {
            self.apply(Record::State { conversation, key, value });
        }
    }

    /// Takes `agent` out of the conversations to which it has no invitation.
    #[cfg(feature = "net")]
    pub fn leave_uninvited(&mut self, agent: &str, journal: &mut Journal) {
        for conversation in self.joined.get(&Caseless(agent)).cloned().unwrap_or_default() {
            if !self.has_invitation(conversation.as_str(), agent) {
                self.leave(conversation.as_str(), agent, journal);
            }
        }
    }

    pub fn leave_all(&mut self, agent: &str, journal: &mut Journal) {
        for conversation in self.joined.swap_remove(&Caseless(agent)).unwrap_or_default() {
            self.leave(conversation.as_str(), agent, journal);
        }
    }

    /// The conversation, if `agent` has joined it.
    fn read(&self, conversation: &str, agent: &str) -> Result<&Conversation, BusError> {
        self.find_joined(conversation, agent)
            .ok_or_else(|| BusError::NotAuthorized(not_joined(conversation, agent)))
    }

    fn find_joined(&self, conversation: &str, agent: &str) -> Option<&Conversation> {
        let found = self.conversations.get(&Caseless(conversation))?;
        found.participants.contains(&Caseless(agent)).then_some(found)
    }

    pub fn participants(
        &self,
        conversation: &str,
        agent: &str,
    ) -> Result<&IndexSet<Name>, BusError> {
        Ok(&self.read(conversation, agent)?.participants)
    }

    /// Who has joined a conversation, if anyone has.
    pub fn members(&self, conversation: &str) -> Option<&IndexSet<Name>> {
        let found = self.conversations.get(&Caseless(conversation))?;
        Some(&found.participants).filter(|all| !all.is_empty())
    }

    pub fn history(&self, conversation: &str, agent: &str) -> Result<Vec<Message>, BusError> {
        self.read(conversation, agent)?;
        Ok(self.histories.of(conversation).map(|kept| kept.message.clone()).collect())
    }

    pub fn state(
        &self,
        conversation: &str,
        agent: &str,
        key: &str,
    ) -> Result<Option<&Value>, BusError> {
        Ok(self.read(conversation, agent)?.state.get(&Caseless(key)).map(|(value, _)| value))
    }

    pub fn set_state(
        &mut self,
        conversation: &str,
        agent: &str,
        key: &str,
        value: Value,
        journal: &mut Journal,
    ) -> Result<(), BusError> {
        let old = self
            .read(conversation, agent)?
            .state
            .get(&Caseless(key))
            .map_or(0, |(_, bytes)| *bytes);
        journal.check(&value)?;
        let (bytes, limit) = (weight(key, &value), state_limit(key, &value));
        if let Some(room) = (limit + old).checked_sub(bytes)
            && self.state_bytes > room
        {
            self.shed_state(room, journal);
        }
        if self.state_bytes - old + bytes > limit {
            return Err(BusError::Limit(format!(
                "conversations can hold {MAX_STATE_BYTES} bytes of state"
            )));
        }
        self.apply_and_journal(
            Record::State { conversation: conversation.into(), key: key.into(), value },
            journal,
        );
        Ok(())
    }

    /// Adds an accepted message to the history.
    pub(super) fn keep(&mut self, message: &Message, now: Timestamp, journal: &mut Journal) {
        if let Some(conversation) = message.conversation() {
            self.histories.keep(conversation, message, Vec::new(), now, journal);
        }
    }
}

impl Channel for Collaboration {
    fn kind(&self) -> ChannelType {
        ChannelType::Collaboration
    }

    fn admit(&self, message: &Message, recipient: Option<Recipient<'_>>) -> Result<(), String> {
        let agent = recipient.map_or(message.sender(), |recipient| recipient.name);
        match message.conversation() {
            Some(name) if self.find_joined(name, agent).is_none() => Err(not_joined(name, agent)),
            _ => Ok(()),
        }
    }

    fn details(&self) -> Object {
        counts([("conversations", self.conversations.len())])
    }
}
