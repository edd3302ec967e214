//! Recorded traffic, with each reply paired with its question.
//!
//! A [`Timeline`] takes messages in the order that they passed, and knows each by its position,
//! counted from 0. Which question a reply belongs to, and when that is over, is decided by the
//! same table as in live traffic. The timeline adds what only a record needs: a history of each
//! question, the reading of the facilitator's notices, and responders that the record does not name.
//!
//! It keeps no message but the last `recruit-` wrapper, and a question only for a while after it has
//! ended, so callers keep what they want to show.

mod asking;
mod causes;
mod fipa;
mod history;
mod labels;
mod notice;
mod pairing;
mod question;
mod record;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::time::Duration;

use hashlink::LruCache;

pub(crate) use causes::{Causes, passed_on};
pub(crate) use history::{Afterword, Limits};
pub(crate) use notice::{Complaint, Notice};
pub(crate) use question::{Part, RecordedQuestion};
pub(crate) use record::{Origin, Record, is_receipt, label, wrapped};

use crate::conversation::{calls_off, without_forwards};
use crate::message::{Slot, Timestamp, Verb};
use crate::syntax::Name;
use asking::Recruitment;
use fipa::Redirections;
use history::History;
use labels::{LabelUse, Labels};
use question::Moment;

/// How many agents' exits are remembered.
const MAX_EXITS: usize = 10_000;

/// What a message is to the earlier message whose label it quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "web", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Role {
    /// It counts: it is an answer, a row, a refusal, a failure or the facilitator's ending.
    Reply,
    /// It is a receipt, an acknowledgement or `agree`, and settles nothing.
    Progress,
    /// The question was over, or the sender had already finished.
    Late,
    /// The facilitator refused it, so the asker still waits.
    Undelivered,
    /// Its sender was not asked.
    Bystander,
    /// The earlier message has a label, but is no question.
    Reference,
}

/// The tie from a message to the earlier one whose label it quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Link {
    /// The earlier message's position.
    pub to: usize,
    pub role: Role,
    /// The time between the two, if both times are known.
    pub delay: Option<Duration>,
}

/// The questions in recorded traffic, and what became of them.
#[derive(Clone, Debug)]
pub(crate) struct Timeline {
    questions: History,
    /// Labels by the hash of label and giver, and also by the hash of the label alone.
    labels: Labels,
    redirections: Redirections,
    recruitment: Option<Recruitment>,
    /// The position of the first message after each agent's last exit.
    exits: LruCache<Name, usize>,
    /// The last question that went no further than the facilitator.
    last_undelivered: Option<usize>,
    has_unlabelled_questions: bool,
    /// The position of the first message after the latest gap.
    last_gap: Option<usize>,
    is_growing: bool,
    len: usize,
}

impl Default for Timeline {
    fn default() -> Self {
        Self::with_limits(Limits::WHOLE)
    }
}

impl Timeline {
    pub fn with_limits(limits: Limits) -> Self {
        Timeline {
            questions: History::with_limits(limits),
            labels: Labels::with_limit(limits.label_entries),
            redirections: Redirections::new(limits.label_entries),
            recruitment: None,
            exits: LruCache::new(MAX_EXITS),
            last_undelivered: None,
            has_unlabelled_questions: false,
            last_gap: None,
            is_growing: true,
            len: 0,
        }
    }

    /// The questions that have not been among those that [`ended`](Self::ended), oldest first.
    pub fn questions(&self) -> impl Iterator<Item = Cow<'_, RecordedQuestion>> {
        self.questions.iter()
    }

    /// The questions of which nothing more will be heard since the last step: a message, a
    /// departure or a gap. Each question is among them once.
    pub fn ended(&self) -> impl Iterator<Item = Cow<'_, RecordedQuestion>> {
        self.questions.just_ended()
    }

    /// What the last step has added to a question that was among those earlier.
    pub fn afterword(&self) -> Option<&Afterword> {
        self.questions.afterword.as_ref()
    }

    /// Takes a step in which nothing happens.
    pub fn pass(&mut self) {
        self.questions.begin_step();
    }

    /// The last message in which `giver` gave `label`. With no giver, anyone will do.
    pub fn label_use(&self, label: &str, giver: Option<&str>) -> Option<&LabelUse> {
        self.labels.get(self.questions.hash([label, giver.unwrap_or_default()]))
    }

    /// As `label_use`, but true as well if the message may have been forgotten, or be in a gap.
    pub fn may_have_given(&self, label: &str, giver: Option<&str>) -> bool {
        self.has_gap()
            || self.labels.may_have_had(self.questions.hash([label, giver.unwrap_or_default()]))
    }

    /// The oldest question of `asker` under `label` that waits for `responder`.
    pub fn open_question(
        &self,
        responder: &str,
        label: &str,
        asker: &str,
    ) -> Option<Cow<'_, RecordedQuestion>> {
        self.question(self.questions.position(self.questions.find(responder, label, asker)?)?)
    }

    /// An asker who waits for `responder` under `label`.
    pub fn waiting_asker(&self, responder: &str, label: &str) -> Option<Name> {
        let awaited = self.questions.all_under(responder, label).into_iter().next()?;
        Some(self.question(self.questions.position(awaited)?)?.asker.clone())
    }

    /// Adds a message that was not passed on, and so neither asks nor answers. Its labels count as
    /// given. Returns its link to the question that it would have answered.
    pub fn add_refused(&mut self, record: Record<'_>) -> Option<Link> {
        self.questions.begin_step();
        let (message, mut link) = (record.message, None);
        if let Some(label) = message.reply_to()
            && let Some(asker) = (message.recipient().map(Name::from))
                .or_else(|| self.waiting_asker(message.sender(), label))
            && let Some(awaited) = self.questions.find(message.sender(), label, asker.as_str())
        {
            self.questions.handle_illegal_reply(awaited);
            let position = self.questions.position(awaited);
            link = position.map(|to| self.link(&record, (to, Role::Undelivered), None));
        }
        self.remember_labels(&record, message.reply_to().is_some());
        self.len += 1;
        link
    }

    /// Keeps `lint` from saying anything about what becomes of the question at `position`.
    pub fn excuse(&mut self, position: usize) {
        self.questions.excuse(position);
    }

    /// Fails an agent that has left, in every question to which it owes a reply.
    pub fn handle_departure(&mut self, agent: &Name, time: Option<Timestamp>) {
        self.questions.begin_step();
        self.questions.handle_departure(agent, Moment { position: self.len, time });
        self.exits.insert(agent.clone(), self.len);
    }

    /// Whether `agent` has left since the message at `position`.
    pub fn has_left_since(&self, agent: &Name, position: usize) -> bool {
        self.exits.peek(agent).is_some_and(|exit| *exit > position)
    }

    /// Whether `agent` has heard nothing from someone that it has asked, and that is still there.
    #[cfg(feature = "web")]
    pub fn is_waiting(&self, agent: &str) -> bool {
        self.questions.asked_by(agent).any(|it| it.is_unanswered() && it.silent().next().is_some())
    }

    /// Closes every question and forgets every label, because messages are missing here. Nothing is
    /// paired across a gap, since a question's reply may be in it, and so may a reply's true question.
    pub fn handle_gap(&mut self) {
        self.questions.begin_step();
        self.questions.close_all();
        self.last_gap = Some(self.len);
        self.labels.clear();
        (self.recruitment, self.last_undelivered) = (None, None);
    }

    pub fn has_gap(&self) -> bool {
        self.last_gap.is_some()
    }

    /// Whether messages are missing after the one at `position`.
    fn has_gap_after(&self, position: usize) -> bool {
        self.last_gap.is_some_and(|gap| position < gap)
    }

    /// The position that the next message will have.
    pub fn next_position(&self) -> usize {
        self.len
    }

    /// The question that the message at `position` asked, unless it has been forgotten.
    pub fn question(&self, position: usize) -> Option<Cow<'_, RecordedQuestion>> {
        self.questions.get(position)
    }

    /// The position of the latest question that another put to `agent`, and that it has not finished with.
    pub fn latest_owed_by(&self, agent: &str) -> Option<usize> {
        self.questions.latest_owed(agent)
    }

    /// Adds the next message. Returns its link to an earlier one, if it has any.
    pub fn add(&mut self, record: Record<'_>) -> Option<Link> {
        self.add_checked(record, |_, _, _| true)
    }

    /// Has later messages only end the questions that there are. They open none, and give no label.
    pub fn stop_growing(&mut self) {
        self.is_growing = false;
    }

    /// As `add`. `check` sees the message once it is paired and before its own labels count, and
    /// says whether it may open a question.
    pub fn add_checked(
        &mut self,
        record: Record<'_>,
        check: impl FnOnce(&Timeline, &Record<'_>, Option<Link>) -> bool,
    ) -> Option<Link> {
        self.questions.begin_step();
        let message = without_forwards(record.message);
        let record = Record { message: &message, ..record };
        let redirected = self.as_sent_to_asker(&message, record.receivers);
        let reply = match &redirected {
            Some((message, asker)) => {
                Record { message, receivers: std::slice::from_ref(asker), ..record }
            }
            None => record,
        };
        let link = self.pair_platform_failure(&reply).or_else(|| match message.reply_to() {
            Some(label) => self.pair(&reply, label),
            None if calls_off(&message) => {
                self.call_off(&reply);
                None
            }
            None => self.pair_in_conversation(&reply).or_else(|| self.pair_unlabelled(&reply)),
        });
        let may_ask = check(self, &reply, link) && !self.accepts_an_offer(&record);
        self.note_reply_to(&record);
        if message.verb() == Verb::Unregister {
            let sender = Name::from(message.sender());
            if message.indexed().text(Slot::Name).is_none_or(|name| sender == name) {
                self.questions.handle_departure(&sender, self.moment(&record));
            }
        }
        if self.is_growing {
            let origin =
                self.remember_labels(&record, link.is_some() || message.reply_to().is_some());
            if may_ask {
                self.ask(&record, origin);
            }
        }
        self.len += 1;
        link
    }

    /// The moment of the message that is being added.
    fn moment(&self, record: &Record<'_>) -> Moment {
        Moment { position: self.len, time: record.time }
    }

    /// The last use of `label` by the agent that a reply is for. If the reply names nobody and
    /// none of its receivers gave the label, this is the last use by anyone.
    pub fn last_use(&self, record: &Record<'_>, label: &str) -> Option<&LabelUse> {
        let by = |giver: &str| self.label_use(label, Some(giver));
        match record.message.recipient() {
            Some(name) => by(name),
            None => record.receivers.iter().find_map(|name| by(name.as_str())).or_else(|| by("")),
        }
    }
}
