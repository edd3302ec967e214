//! Recorded traffic, with each reply paired with its question.
//!
//! A [`Timeline`] takes messages in the order that they passed, and knows each by its position,
//! counted from 0. It decides only which question a message belongs to. What a reply means, and
//! when a responder is finished, is decided by [`crate::conversation`].
//!
//! It keeps no message but the last `recruit-` wrapper, so callers keep what they want to show.

mod labels;
mod question;
mod record;
mod table;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use question::RecordedQuestion;
pub(crate) use record::{
    Origin, Record, SEVERAL_RECEIVERS, is_from_facilitator, is_matchmaking, is_receipt, label,
};

use crate::conversation::{Ending, FACILITATOR, Failure, ReplyKind, ReplyMode, read_summary};
use crate::message::{Message, Slot, UNKNOWN, Verb};
use crate::syntax::{Name, shorten};
use labels::{LabelUse, Labels};
use question::Audience;
use record::{
    MAX_FORWARDS, is_standing, may_answer, subscription_terms, without_forwards, wrapped,
    wraps_labels,
};
use table::Table;

/// How many questions under one label are looked at, to find the one that a notice ends.
const MAX_CANDIDATES: usize = 64;
/// Each responder that a notice fails gets a copy of its comment, so that is kept short.
const MAX_COMMENT_CHARACTERS: usize = 200;

/// What a message is to the earlier message whose label it quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// How much a timeline remembers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    question_bytes: usize,
    /// Each label takes two entries.
    label_entries: usize,
    /// Whether questions that are forgotten wait for [`Timeline::take_forgotten`].
    hands_over: bool,
}

impl Limits {
    /// For a caller that looks at the questions only at the end.
    const WHOLE: Limits =
        Limits { question_bytes: 512 << 20, label_entries: 2_000_000, hands_over: false };
    /// For a caller that deals with each question as it is forgotten.
    pub const STREAMING: Limits =
        Limits { question_bytes: 32 << 20, label_entries: 100_000, hands_over: true };
}

/// A `recruit-` wrapper. The next message should be its question, as the providers got it.
#[derive(Clone, Debug)]
struct Recruitment {
    position: usize,
    question: Message,
    mode: ReplyMode,
}

/// The questions in recorded traffic, and what became of them.
#[derive(Clone, Debug)]
pub(crate) struct Timeline {
    questions: Table,
    /// Labels by the hash of label and giver, and also by the hash of the label alone.
    labels: Labels,
    forgotten: Option<Vec<RecordedQuestion>>,
    recruitment: Option<Recruitment>,
    /// The last question that went no further than the facilitator.
    last_undelivered: Option<usize>,
    has_unlabelled_questions: bool,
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
            questions: Table::with_limit(limits.question_bytes),
            labels: Labels::with_limit(limits.label_entries),
            forgotten: limits.hands_over.then(Vec::new),
            recruitment: None,
            last_undelivered: None,
            has_unlabelled_questions: false,
            len: 0,
        }
    }

    /// The questions that are remembered, with their positions, oldest first.
    pub fn questions(&self) -> impl Iterator<Item = (usize, &RecordedQuestion)> {
        self.questions.iter()
    }

    /// The questions that have been forgotten for lack of room since the last call.
    pub fn take_forgotten(&mut self) -> Vec<RecordedQuestion> {
        self.forgotten.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// The last message in which `giver` gave `label`. With no giver, anyone will do.
    pub fn label_use(&self, label: &str, giver: Option<&str>) -> Option<&LabelUse> {
        self.labels.get(self.questions.hash(label, giver.unwrap_or_default()))
    }

    /// As `label_use`, but true as well if the message may have been forgotten.
    pub fn may_have_given(&self, label: &str, giver: Option<&str>) -> bool {
        self.labels.may_have_had(self.questions.hash(label, giver.unwrap_or_default()))
    }

    /// The oldest question of `asker` under `label` that waits for `responder`.
    pub fn open_question(
        &self,
        responder: &str,
        label: &str,
        asker: &str,
    ) -> Option<&RecordedQuestion> {
        self.question(self.questions.oldest_awaiting(responder, label, asker)?)
    }

    /// Fails an agent that has left, in every question to which it owes a reply.
    pub fn handle_departure(&mut self, agent: &Name) {
        self.questions.handle_departure(agent);
    }

    /// The position that the next message will have.
    pub fn next_position(&self) -> usize {
        self.len
    }

    /// The question that the message at `position` asked, unless it has been forgotten.
    pub fn question(&self, position: usize) -> Option<&RecordedQuestion> {
        self.questions.get(position)
    }

    /// The position of the latest question that `agent` was asked and has not finished with.
    pub fn latest_owed_by(&self, agent: &str) -> Option<usize> {
        self.questions.latest_owed(agent)
    }

    /// Adds the next message. Returns its link to an earlier one, if it has any.
    pub fn add(&mut self, record: Record<'_>) -> Option<Link> {
        self.add_checked(record, |_, _, _| true)
    }

    /// As `add`. `check` sees the message once it is paired and before its own labels count, and
    /// says whether it may open a question.
    pub fn add_checked(
        &mut self,
        record: Record<'_>,
        check: impl FnOnce(&Timeline, &Record<'_>, Option<Link>) -> bool,
    ) -> Option<Link> {
        let message = without_forwards(record.message);
        let record = Record { message: &message, ..record };
        let link = match message.reply_to() {
            Some(label) => self.pair(&record, label),
            None => self.pair_unlabelled(&record),
        };
        let may_ask = check(self, &record, link);
        match message.verb() {
            Verb::Unsubscribe => {
                if let Some(position) =
                    self.questions.subscription(self.subscription_hash(&message))
                {
                    self.questions.close(position);
                }
            }
            Verb::Unregister => {
                let sender = Name::from(message.sender());
                if message.indexed().text(Slot::Name).is_none_or(|name| sender == name) {
                    self.questions.handle_departure(&sender);
                }
            }
            _ => {}
        }
        let origin = self.remember_labels(&record);
        if may_ask {
            self.ask(&record, origin);
        }
        self.questions.trim(|question| {
            if let Some(forgotten) = &mut self.forgotten {
                forgotten.push(question);
            }
        });
        self.len += 1;
        link
    }

    fn subscription_hash(&self, message: &Message) -> u64 {
        self.questions.hash(message.sender(), &subscription_terms(message))
    }

    /// Opens the question that a message asks, if it asks one.
    fn ask(&mut self, record: &Record<'_>, origin: Option<Arc<Origin>>) {
        let message = record.message;
        let verb = message.verb();
        let mut asks = message.is_question() || is_standing(message) || verb.is_query();
        let recruitment = self.recruitment.take();
        if !asks && recruitment.is_none() && !is_matchmaking(verb) {
            return;
        }
        let mut label = label(message).map(Name::from);
        let mut mode = record.reply_mode();
        let responders = record.addressees();
        let mut audience = if is_standing(message) && responders == [FACILITATOR] {
            Audience::Publishers
        } else if record.names_one_agent() {
            Audience::Named
        } else if responders.is_empty() {
            Audience::Unknown
        } else {
            Audience::Unaddressed
        };

        if let Some(recruitment) = recruitment
            && recruitment.question.sender() == message.sender()
            && recruitment.question.verb() == message.verb()
            && recruitment.question.content_expr() == message.content_expr()
        {
            // The facilitator has done its part, and the recruits now owe the replies.
            self.questions.close_with_endings(recruitment.position, Vec::new());
            mode = recruitment.mode;
            asks = true;
        }
        match message.verb() {
            _ if responders != [FACILITATOR] => {}
            verb @ (Verb::BrokerOne | Verb::BrokerAll | Verb::RecruitOne | Verb::RecruitAll) => {
                if let Some(question) = wrapped(message) {
                    label = label.or_else(|| record::label(&question).map(Name::from));
                    mode = ReplyMode::of_wrapped(verb, &question);
                    audience = Audience::Providers;
                    asks = true;
                    if matches!(verb, Verb::RecruitOne | Verb::RecruitAll) {
                        self.recruitment = Some(Recruitment { position: self.len, question, mode });
                    }
                }
            }
            // A question inside is recorded next, and its replies are the only ones.
            Verb::Broadcast => asks &= !wrapped(message).is_some_and(|inner| inner.is_question()),
            _ => {}
        }

        let (true, Some(label)) = (asks, label.or(verb.is_query().then(Name::default))) else {
            return;
        };
        self.has_unlabelled_questions |= label.as_str().is_empty();
        let mut question = RecordedQuestion::new(message.sender().into(), label, mode, audience);
        question.time = record.time;
        question.origin = origin.or_else(|| origin_of(record));
        question.reached_nobody = record.is_logged && record.receivers.is_empty();
        question.is_facilitators = record.is_logged && is_from_facilitator(message);
        question.is_recruitment = matches!(verb, Verb::RecruitOne | Verb::RecruitAll);
        question.may_repeat = message.indexed().has(Slot::Retries);
        if is_standing(message) {
            question.subscription = Some(self.subscription_hash(message));
        }
        if responders.is_empty() || record.stopped_at_facilitator() {
            self.last_undelivered = Some(self.len);
        }
        self.questions.insert(self.len, question);
        for name in &responders {
            self.questions.add_responder(self.len, name);
        }
    }

    /// Notes the labels that a message gives, its own and those of any message inside it.
    /// Returns its origin, if that had to be kept.
    fn remember_labels(&mut self, record: &Record<'_>) -> Option<Arc<Origin>> {
        let mut origin = None;
        let mut remember = |label: &str, giver: &str| {
            origin = origin.take().or_else(|| origin_of(record));
            for giver in [giver, ""] {
                let label_use =
                    LabelUse { position: self.len, time: record.time, origin: origin.clone() };
                self.labels.insert(self.questions.hash(label, giver), label_use);
            }
        };
        let message = record.message;
        if let Some(label) = label(message) {
            remember(label, message.sender());
        }
        if let Some(label) = message.indexed().get(Slot::Receipt) {
            remember(&label.text(), message.sender());
        }
        let open = |wrapper: &Message| wraps_labels(wrapper.verb()).then(|| wrapped(wrapper))?;
        for inner in std::iter::successors(open(message), open).take(MAX_FORWARDS) {
            if let Some(label) = label(&inner) {
                remember(label, inner.sender());
                remember(label, message.sender());
            }
        }
        origin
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

    /// Pairs a message that quotes no label with the oldest question that has none, and that the
    /// message's receiver put to its sender.
    fn pair_unlabelled(&mut self, record: &Record<'_>) -> Option<Link> {
        let reply = record.message;
        if !self.has_unlabelled_questions || !may_answer(reply) {
            return None;
        }
        let asker = reply.recipient().or(record.receivers.first().map(Name::as_str));
        let (asker, responder) = (asker.unwrap_or(UNKNOWN), Name::from(reply.sender()));
        let to = self.questions.oldest_awaiting(responder.as_str(), "", asker).or_else(|| {
            // Anyone may answer a question that named nobody, and the facilitator may end any.
            let (position, is_notice) = (
                self.questions.unclosed("", asker).next_back()?,
                is_from_facilitator(reply) && reply.verb().is_complaint(),
            );
            let question = self.question(position)?;
            let is_open_to = is_notice || question.audience == Audience::Unknown;
            (is_open_to && !question.has_replies()).then_some(position)
        })?;
        self.questions.add_responder(to, &responder);
        self.questions.handle_reply(to, &responder, reply, record.time);
        let role = if ReplyKind::of(reply).is_progress() { Role::Progress } else { Role::Reply };
        let times = record.time.zip(self.question(to)?.time);
        Some(Link { to, role, delay: times.map(|(now, asked_at)| now.since(asked_at)) })
    }

    /// Finds what a message that quotes `label` belongs to, and counts it.
    fn pair(&mut self, record: &Record<'_>, label: &str) -> Option<Link> {
        let message = record.message;
        let (last_use, given_at) =
            self.last_use(record, label).map(|given| (given.position, given.time)).unzip();
        let (to, role) = if let Some(position) = self.withdraw(message, label) {
            (position, Role::Reference)
        } else if is_receipt(message) {
            (last_use?, Role::Progress)
        } else if let Some(position) = self.handle_notice(record, label) {
            (position, Role::Reply)
        } else {
            self.pair_reply(record, label, last_use)?
        };
        let asked_at = match self.question(to) {
            Some(question) => question.time,
            None => given_at.flatten(),
        };
        let delay = record.time.zip(asked_at).map(|(now, asked_at)| now.since(asked_at));
        Some(Link { to, role, delay })
    }

    /// Closes the stream or standing question that its asker's `discard` or `unsubscribe` quotes,
    /// or any question that FIPA's `cancel` does.
    fn withdraw(&mut self, message: &Message, label: &str) -> Option<usize> {
        let is_cancel = message.performative().verb().eq_ignore_ascii_case("cancel");
        if !is_cancel && !matches!(message.verb(), Verb::Discard | Verb::Unsubscribe) {
            return None;
        }
        let position = match message.recipient() {
            Some(responder) => self.questions.oldest_awaiting(responder, label, message.sender()),
            None => self.questions.unclosed(label, message.sender()).next(),
        }?;
        if is_cancel || self.question(position)?.is_stream() {
            self.questions.withdraw(position);
        }
        Some(position)
    }

    /// Closes the question that the facilitator's own `eos`, `error` or `sorry` ends.
    fn handle_notice(&mut self, record: &Record<'_>, label: &str) -> Option<usize> {
        let notice = record.message;
        let text = notice.performative();
        if !is_from_facilitator(notice)
            || !notice.verb().ends_answers()
            || notice.indexed().has(Slot::From)
        {
            return None;
        }
        let asker = notice.recipient().or(record.receivers.first().map(Name::as_str))?;
        let comment = text.get("comment").map(|comment| comment.text()).unwrap_or_default();
        let summary = read_summary(notice);
        let failed: Vec<&str> = match &summary {
            Some(endings) => {
                let failed = endings.iter().filter(|(_, end)| matches!(end, Ending::Failed(_)));
                failed.map(|(name, _)| name.as_str()).collect()
            }
            // The comment of an error begins with the agent that failed.
            None => comment.split_once(": ").iter().map(|(agent, _)| *agent).collect(),
        };
        let position = self.ended_by_notice(label, asker, summary.is_some(), &failed)?;
        let endings = match summary {
            Some(endings) => endings,
            None => {
                let ending = notice_ending(notice, &shorten(&comment, MAX_COMMENT_CHARACTERS));
                let parts = self.question(position)?.parts();
                let unfinished = parts.filter(|(_, part)| part.ending.is_none() || part.has_left);
                unfinished.map(|(name, _)| (name.clone(), ending.clone())).collect()
            }
        };
        self.questions.close_with_endings(position, endings);
        Some(position)
    }

    /// Chooses the question that a notice ends, since several may share its label. In order of
    /// preference, that is one which has just been refused, one whose responders have finished,
    /// one that waits for an agent in `failed`, or the oldest. Only a round gets a summary.
    fn ended_by_notice(
        &self,
        label: &str,
        asker: &str,
        is_summary: bool,
        failed: &[&str],
    ) -> Option<usize> {
        let questions = &self.questions;
        if let Some(latest) = questions.unclosed(label, asker).next_back()
            && self.last_undelivered == Some(latest)
            && latest + 1 == self.len
        {
            return Some(latest);
        }
        let fits = |position: &usize| {
            questions.get(*position).is_some_and(|question| question.mode.is_round == is_summary)
        };
        let awaiting =
            |agent: &&str| questions.awaiting(agent, label, asker).take(MAX_CANDIDATES).find(fits);
        let finished = questions.finished(label, asker).take(MAX_CANDIDATES).find(fits);
        finished
            .or_else(|| failed.iter().filter_map(awaiting).min())
            .or_else(|| questions.unclosed(label, asker).next())
    }

    /// Pairs a reply from an agent, or one that the facilitator passes back for a provider.
    fn pair_reply(
        &mut self,
        record: &Record<'_>,
        label: &str,
        last_use: Option<usize>,
    ) -> Option<(usize, Role)> {
        let reply = record.message;
        let provider = reply.indexed().text(Slot::From).filter(|_| is_from_facilitator(reply));
        let responder = Name::from(provider.unwrap_or(reply.sender()));
        let mut awaiting = self.awaiting(record, label, &responder);
        if awaiting.is_none()
            && let Some(position) = self.admitting(record, label, last_use)
        {
            self.questions.add_responder(position, &responder);
            awaiting = self.awaiting(record, label, &responder);
        }
        let Some(position) = awaiting else {
            return self.explain_unawaited(label, &responder, last_use?);
        };
        if record.stopped_at_facilitator() && self.question(position)?.asker != FACILITATOR {
            self.questions.note_refused_reply(position);
            return Some((position, Role::Undelivered));
        }
        self.questions.handle_reply(position, &responder, reply, record.time);
        let is_progress = ReplyKind::of(reply).is_progress();
        Some((position, if is_progress { Role::Progress } else { Role::Reply }))
    }

    /// The oldest question that waits for this reply. A reply that names no asker must fit the
    /// questions of only one asker, or of only one among those who got it.
    fn awaiting(&self, record: &Record<'_>, label: &str, responder: &Name) -> Option<usize> {
        let of = |asker: &str| self.questions.oldest_awaiting(responder.as_str(), label, asker);
        if let Some(asker) = record.message.recipient() {
            return of(asker);
        }
        self.questions.only_awaiting(responder.as_str(), label).or_else(|| {
            let mut fitting = record.receivers.iter().filter_map(|asker| of(asker.as_str()));
            let position = fitting.next()?;
            fitting.next().is_none().then_some(position)
        })
    }

    /// The question that takes this reply although its sender is not known to have been asked.
    fn admitting(
        &self,
        record: &Record<'_>,
        label: &str,
        last_use: Option<usize>,
    ) -> Option<usize> {
        let reply = record.message;
        let position =
            last_use.or_else(|| self.questions.unclosed(label, reply.recipient()?).next());
        if is_from_facilitator(reply) {
            let awaiting = |asker| self.questions.oldest_awaiting(FACILITATOR, label, asker);
            let position = reply.recipient().and_then(awaiting).or(position)?;
            let question = self.question(position)?;
            // A TRIPS log shows no receiver for a request that the facilitator answers itself.
            let is_admitted = question.audience == Audience::Providers || question.reached_nobody;
            return is_admitted.then_some(position);
        }
        let position = position?;
        let is_admitted = match self.question(position)?.audience {
            Audience::Named | Audience::Providers => false,
            Audience::Unaddressed => record.was_accepted == Some(true),
            Audience::Unknown => record.was_accepted != Some(false),
            Audience::Publishers => true,
        };
        is_admitted.then_some(position)
    }

    /// Says what a reply is, given that no question waits for it. `last_use` is the position of
    /// the last message with its label.
    fn explain_unawaited(
        &self,
        label: &str,
        responder: &Name,
        last_use: usize,
    ) -> Option<(usize, Role)> {
        let Some(question) = self.question(last_use) else {
            return Some((last_use, Role::Reference));
        };
        let asker = question.asker.as_str();
        if self.questions.oldest_awaiting(responder.as_str(), label, asker).is_some() {
            // Several askers wait for it, and it does not say which it is for.
            return None;
        }
        Some(match self.questions.latest_asked(responder.as_str(), label, asker) {
            Some(position) => (position, Role::Late),
            // The label may be that of a message inside the question, as with `standby`.
            None if *responder == FACILITATOR || question.label != label => {
                (last_use, Role::Reference)
            }
            None => (last_use, Role::Bystander),
        })
    }
}

fn origin_of(record: &Record<'_>) -> Option<Arc<Origin>> {
    record.line.map(|line| Arc::new(Origin::of(record.message, line)))
}

/// The ending that a notice other than a round's summary gives to those who have not finished.
fn notice_ending(notice: &Message, comment: &str) -> Ending {
    let reason = notice.performative().get("reason").map(|reason| reason.text());
    match ReplyKind::of(notice) {
        ReplyKind::Refusal => Ending::Declined,
        ReplyKind::Failure => Ending::Failed(
            Failure::from_reason(&reason.unwrap_or_default(), comment)
                .unwrap_or_else(|| Failure::Remote(comment.into())),
        ),
        _ => Ending::Answered,
    }
}
