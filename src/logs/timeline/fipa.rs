//! The ties that FIPA-ACL has beside labels: `:conversation-id`, `:reply-to`, and the `failure` that
//! a platform sends for a receiver that does not exist.

use hashlink::LruCache;

use super::record::{Record, label, may_answer};
use super::{Link, Role, Timeline};
use crate::conversation::fipa::{SEVERAL_RECEIVERS, is_act, platform_failure, reply_to_agents};
use crate::conversation::seeks_provider;
use crate::message::{Indexed, Message, Slot};
use crate::syntax::{ExprBuf, Name};

/// The agents that gave a `:reply-to`, each under the hash of a tie, the agent that it named, and the
/// agent that is to reply.
pub(super) type Redirections = LruCache<u64, Name>;

/// The most agents of one `:reply-to` that are followed.
const MAX_REPLY_TO: usize = 16;
/// The acts that may answer a question, beside those that `may_answer` knows.
const ANSWERS: [&str; 5] = ["propose", "confirm", "disconfirm", "inform-if", "inform-ref"];

impl Timeline {
    /// The key of the questions that `asker` has put in the conversation of `message`.
    pub(super) fn conversation(&self, message: &Message, asker: &str) -> Option<u64> {
        Some(self.questions.hash([message.indexed().text(Slot::ConversationId)?, asker]))
    }

    /// Pairs a message that quotes no label with the oldest question in its conversation that waits
    /// for its sender. A `cancel` calls off its sender's own question.
    pub(super) fn pair_in_conversation(&mut self, record: &Record<'_>) -> Option<Link> {
        let message = record.message;
        message.indexed().get(Slot::ConversationId)?;
        if is_act(message, "cancel") {
            let conversation = self.conversation(message, message.sender())?;
            for responder in record.addressees() {
                if let Some(awaited) =
                    self.questions.find_in_conversation(conversation, responder.as_str())
                    && let Some(position) = self.questions.position(awaited)
                {
                    self.questions.dismiss(position, vec![awaited], self.moment(record));
                }
            }
            return None;
        }
        if !may_answer(message) && !ANSWERS.iter().any(|act| is_act(message, act)) {
            return None;
        }
        let awaited = record.addressees().iter().find_map(|asker| {
            let conversation = self.conversation(message, asker.as_str())?;
            self.questions.find_in_conversation(conversation, message.sender())
        })?;
        let counted = self.count(record, awaited)?;
        Some(self.link(record, counted, None))
    }

    /// Counts a platform's `failure` as the reply of the receiver that does not exist.
    pub(super) fn pair_platform_failure(&mut self, record: &Record<'_>) -> Option<Link> {
        let failure = record.message;
        let (words, asker) = (platform_failure(failure)?, failure.recipient()?);
        let (label, conversation) = (failure.reply_to(), self.conversation(failure, asker));
        let platform = Name::from(failure.sender());
        // The platform may have been asked itself.
        let mut awaited = [&platform].into_iter().chain(&words).find_map(|name| match label {
            Some(label) => self.questions.find(name.as_str(), label, asker),
            None => self.questions.find_in_conversation(conversation?, name.as_str()),
        });
        let latest = match (label, conversation) {
            (None, Some(conversation)) => self.questions.latest_in_conversation(conversation),
            _ => self.questions.unclosed(label.unwrap_or_default(), asker).next_back(),
        };
        if let (None, Some(position)) = (awaited, latest) {
            let silent: Vec<Name> = self.question(position)?.silent().take(2).cloned().collect();
            awaited = match &silent[..] {
                [only] => self.questions.owed(position, only.as_str()),
                // Any of them may be the one, and the others may still reply.
                _ => self.questions.add_responder(position, &platform),
            };
        }
        let tie = match awaited {
            Some(awaited) => self.count(record, awaited)?,
            None => (self.last_use(record, label?)?.position, Role::Reference),
        };
        Some(self.link(record, tie, None))
    }

    /// Notes that `message`, at `position`, is a move of a declared protocol. If only its conversation
    /// makes it a question, the protocol says whether an answer is due.
    pub fn note_move(&mut self, message: &Message, position: usize) {
        if !message.indexed().has_value(Slot::ReplyWith) && !message.verb().is_query() {
            self.questions.excuse(position);
        }
    }

    /// Whether it accepts a proposal that nobody called for. As in `fipa-propose`, nothing more is due.
    pub(super) fn accepts_an_offer(&self, record: &Record<'_>) -> bool {
        let message = record.message;
        is_act(message, "accept-proposal")
            && !message.indexed().has(Slot::Timeout)
            && message
                .reply_to()
                .and_then(|it| self.last_use(record, it))
                .is_some_and(|it| !it.is_reply)
    }

    /// Notes where the replies to a message are to go.
    pub(super) fn note_reply_to(&mut self, record: &Record<'_>) {
        let message = record.message;
        let agents = reply_to_agents(message);
        if agents.is_empty() && self.redirections.is_empty() {
            return;
        }
        let conversation = message.indexed().text(Slot::ConversationId);
        for (slot, tie) in [(Slot::InReplyTo, label(message)), (Slot::ConversationId, conversation)]
        {
            let Some(tie) = tie else { continue };
            for responder in record.addressees() {
                let key =
                    |to: &str| self.questions.hash([slot.name(), tie, to, responder.as_str()]);
                // The replies to an agent's own message are its own.
                if slot == Slot::InReplyTo || seeks_provider(message) {
                    self.redirections.remove(&key(message.sender()));
                }
                for agent in agents.iter().take(MAX_REPLY_TO) {
                    self.redirections.insert(key(agent.as_str()), message.sender().into());
                }
            }
        }
    }

    /// If `reply` went to an agent that a `:reply-to` named: the same reply to the asker, and the asker.
    pub fn as_sent_to_asker(&self, reply: &Message, receivers: &[Name]) -> Option<(Message, Name)> {
        if self.redirections.is_empty() {
            return None;
        }
        let (slot, tie) = match reply.reply_to() {
            Some(label) => (Slot::InReplyTo, label),
            None => (Slot::ConversationId, reply.indexed().text(Slot::ConversationId)?),
        };
        let mut receivers = reply.recipient().into_iter().chain(receivers.iter().map(Name::as_str));
        let asker = receivers.find_map(|to| {
            self.redirections.peek(&self.questions.hash([slot.name(), tie, to, reply.sender()]))
        })?;
        let name = ExprBuf::from(asker.as_str());
        let text = reply.performative().without(SEVERAL_RECEIVERS).set("receiver", name.as_expr());
        Some((Message::lenient(Indexed::new(text), 0, reply.timestamp()), asker.clone()))
    }
}
