//! Recorded traffic, with each reply paired with its question.
//!
//! A [`Timeline`] takes messages in the order that they passed, and knows each by its position,
//! counted from 0. Which question a reply belongs to, and when that is over, is decided by the
//! same table as in live traffic. The timeline adds what only a record needs: a history of each
//! question, the reading of the facilitator's notices, and responders that the record does not name.
//!
//! It keeps no message but the last `recruit-` wrapper, so callers keep what they want to show.

mod fipa;
mod history;
mod labels;
mod notice;
mod question;
mod record;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use notice::{Complaint, Notice};
pub(crate) use question::{Part, RecordedQuestion};
pub(crate) use record::{Origin, Record, is_receipt, label, without_forwards, wrapped};

use crate::conversation::{
    Addressee, FACILITATOR, Intent, Match, ReplyKind, ReplyMode, brokered_question, calls_off,
    is_from_facilitator, label_stem,
};
use crate::message::{Message, Slot, Timestamp, UNKNOWN, Verb};
use crate::syntax::Name;
use fipa::Redirections;
use history::{Awaited, History};
use labels::{LabelUse, Labels};
use question::{Audience, Moment};
use record::{MAX_FORWARDS, may_answer, wraps_labels};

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
        Limits { question_bytes: 24 << 20, label_entries: 100_000, hands_over: true };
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
    questions: History,
    /// Labels by the hash of label and giver, and also by the hash of the label alone.
    labels: Labels,
    redirections: Redirections,
    forgotten: Option<Vec<RecordedQuestion>>,
    recruitment: Option<Recruitment>,
    /// The last question that went no further than the facilitator.
    last_undelivered: Option<usize>,
    has_unlabelled_questions: bool,
    /// The position of the first message after the latest gap.
    last_gap: Option<usize>,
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
            questions: History::with_limit(limits.question_bytes),
            labels: Labels::with_limit(limits.label_entries),
            redirections: Redirections::new(limits.label_entries),
            forgotten: limits.hands_over.then(Vec::new),
            recruitment: None,
            last_undelivered: None,
            has_unlabelled_questions: false,
            last_gap: None,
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
    ) -> Option<&RecordedQuestion> {
        self.question(self.questions.position(self.questions.find(responder, label, asker)?)?)
    }

    /// An asker who waits for `responder` under `label`.
    pub fn waiting_asker(&self, responder: &str, label: &str) -> Option<&Name> {
        let awaited = self.questions.all_under(responder, label).into_iter().next()?;
        Some(&self.question(self.questions.position(awaited)?)?.asker)
    }

    /// Adds a message that was not passed on, and so neither asks nor answers. Its labels count as
    /// given.
    pub fn add_refused(&mut self, record: Record<'_>) {
        let message = record.message;
        if let Some(label) = message.reply_to()
            && let Some(asker) = message
                .recipient()
                .or(self.waiting_asker(message.sender(), label).map(Name::as_str))
            && let Some(awaited) = self.questions.find(message.sender(), label, asker)
        {
            self.questions.handle_illegal_reply(awaited);
        }
        self.remember_labels(&record, message.reply_to().is_some());
        self.len += 1;
    }

    /// Fails an agent that has left, in every question to which it owes a reply.
    pub fn handle_departure(&mut self, agent: &Name, time: Option<Timestamp>) {
        self.questions.handle_departure(agent, Moment { position: self.len, time });
    }

    /// Closes every question and forgets every label, because messages are missing here. Nothing is
    /// paired across a gap, since a question's reply may be in it, and so may a reply's true question.
    pub fn handle_gap(&mut self) {
        self.questions.close_from(self.last_gap.replace(self.len).unwrap_or(0));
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
                self.handle_departure(&sender, record.time);
            }
        }
        let origin = self.remember_labels(&record, link.is_some() || message.reply_to().is_some());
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

    /// The moment of the message that is being added.
    fn moment(&self, record: &Record<'_>) -> Moment {
        Moment { position: self.len, time: record.time }
    }

    /// Opens the question that a message asks, if it asks one.
    fn ask(&mut self, record: &Record<'_>, origin: Option<Arc<Origin>>) {
        let (message, verb) = (record.message, record.message.verb());
        let mut intent = Intent::of_recorded(message, record.addressee());
        if let Some(recruitment) = self.recruitment.take()
            && recruitment.question.sender().eq_ignore_ascii_case(message.sender())
            && recruitment.question.verb() == verb
            && recruitment.question.content_expr() == message.content_expr()
        {
            // The facilitator has done its part, and the recruits now owe the replies.
            self.questions.close_as_handed_on(recruitment.position);
            intent = Intent::Asks(recruitment.mode);
        }
        let Intent::Asks(mode) = intent else { return };

        let responders = record.addressees();
        let is_at_facilitator = responders == [FACILITATOR];
        // A question inside is recorded next, and its replies are the only ones.
        if is_at_facilitator
            && verb == Verb::Broadcast
            && wrapped(message).is_some_and(|it| it.is_question())
        {
            return;
        }
        let brokered = brokered_question(message);
        let audience = match record.addressee() {
            _ if is_at_facilitator && brokered.is_some() => Audience::Providers,
            _ if is_at_facilitator && mode.is_standing() => Audience::Publishers,
            Addressee::Agent => Audience::Named,
            _ if responders.is_empty() => Audience::Unknown,
            _ => Audience::Unaddressed,
        };
        let label =
            Name::from(label(message).or(brokered.as_ref().and_then(label)).unwrap_or_default());
        self.has_unlabelled_questions |= label.as_str().is_empty();

        let mut question = RecordedQuestion::new(message.sender().into(), label, mode, audience);
        // A facilitator ties a reply to a labelled question only by the label.
        if question.label.as_str().is_empty() || !(record.is_logged && record.time.is_some()) {
            question.conversation = self.conversation(message, message.sender());
        }
        question.asked_at = self.moment(record);
        question.origin = origin.or_else(|| origin_of(record));
        question.reached_nobody = record.is_logged && record.receivers.is_empty();
        question.is_facilitators = record.is_logged && is_from_facilitator(message);
        question.is_recruitment = matches!(verb, Verb::RecruitOne | Verb::RecruitAll);
        question.may_repeat = message.indexed().has(Slot::Retries);
        if question.is_recruitment && audience == Audience::Providers {
            let position = self.len;
            self.recruitment =
                wrapped(message).map(|question| Recruitment { position, question, mode });
        }
        if responders.is_empty() || record.stopped_at_facilitator() {
            self.last_undelivered = Some(self.len);
        }
        self.questions.open(question, message, &responders);
    }

    /// Notes the labels that a message gives, its own and those of any message inside it.
    /// Returns its origin, if that had to be kept.
    fn remember_labels(&mut self, record: &Record<'_>, is_reply: bool) -> Option<Arc<Origin>> {
        let mut origin = None;
        let mut remember = |label: &str, giver: &str| {
            origin = origin.take().or_else(|| origin_of(record));
            let (position, time, origin) = (self.len, record.time, origin.clone());
            let label_use = LabelUse { position, time, origin, giver: giver.into(), is_reply };
            for giver in [giver, ""] {
                self.labels.insert(self.questions.hash([label, giver]), label_use.clone());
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
        let mut awaited = self.questions.find(responder.as_str(), "", asker);
        if awaited.is_none() {
            // Anyone may answer a question that named nobody, and the facilitator may end any.
            let position = self.questions.unclosed("", asker).next_back()?;
            let audience = self.question(position).filter(|it| !it.has_replies())?.audience;
            if let Some(notice) = Notice::read(reply).filter(|_| reply.verb().is_complaint()) {
                self.questions.handle_notice(position, notice, self.moment(record));
                return Some(self.link(record, (position, Role::Reply), None));
            }
            if audience == Audience::Unknown {
                awaited = self.questions.add_responder(position, &responder);
            }
        }
        let asked_in = self.question(self.questions.position(awaited?)?)?.conversation;
        if asked_in.zip(self.conversation(reply, asker)).is_some_and(|(one, other)| one != other) {
            return None;
        }
        let counted = self.count(record, awaited?)?;
        Some(self.link(record, counted, None))
    }

    /// Finds what a message that quotes `label` belongs to, and counts it.
    fn pair(&mut self, record: &Record<'_>, label: &str) -> Option<Link> {
        let (last_use, given_at) =
            self.last_use(record, label).map(|given| (given.position, given.time)).unzip();
        let tie = if let Some(position) = self.call_off(record) {
            (position, Role::Reference)
        } else if is_receipt(record.message) {
            (last_use?, Role::Progress)
        } else if let Some(position) = self.handle_notice(record, label) {
            (position, Role::Reply)
        } else if let (true, None, Some(stem)) = (record.is_logged, last_use, label_stem(label)) {
            // A reply that counts is recorded under the asker's own label.
            let given = self.question(self.last_use(record, stem)?.position)?;
            let mut asked =
                self.questions.asked(record.message.sender(), stem, given.asker.as_str());
            (asked.next_back()?, Role::Late)
        } else {
            self.pair_reply(record, label, last_use)?
        };
        Some(self.link(record, tie, given_at.flatten()))
    }

    /// `given_at` is the time of the earlier message, in case that is no question.
    fn link(
        &self,
        record: &Record<'_>,
        (to, role): (usize, Role),
        given_at: Option<Timestamp>,
    ) -> Link {
        let asked_at = self.question(to).map_or(given_at, |question| question.asked_at.time);
        let delay = record.time.zip(asked_at).map(|(now, asked_at)| now.since(asked_at));
        Link { to, role, delay }
    }

    /// Ends whatever a message calls off, and returns the position of that question.
    fn call_off(&mut self, record: &Record<'_>) -> Option<usize> {
        let message = Some(record.message).filter(|message| calls_off(message))?;
        let responder = match record.addressee() {
            Addressee::Agent => message.recipient(),
            // With no label and no address, it can only mean a subscription that the facilitator holds.
            Addressee::Nobody if message.reply_to().is_none() => Some(FACILITATOR),
            _ => None,
        };
        // The facilitator passes a quoted label on to everyone who is at work on that question.
        let is_for_all =
            |name: &&str| message.reply_to().is_some() && name.eq_ignore_ascii_case(FACILITATOR);
        self.questions.call_off(
            message,
            responder.filter(|name| !is_for_all(name)),
            self.moment(record),
        )
    }

    /// Closes the question that the facilitator's own `eos`, `error` or `sorry` ends.
    fn handle_notice(&mut self, record: &Record<'_>, label: &str) -> Option<usize> {
        let notice = Notice::read(record.message)?;
        let asker = record.message.recipient().or(record.receivers.first().map(Name::as_str))?;
        let latest = self.questions.unclosed(label, asker).next_back();
        let just_refused =
            latest.filter(|at| self.last_undelivered == latest && at + 1 == self.len);
        let position = just_refused.or_else(|| self.questions.ended_by(&notice, label, asker))?;
        self.questions.handle_notice(position, notice, self.moment(record));
        Some(position)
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
        let asker =
            reply.recipient().or_else(|| self.asker_among_receivers(record, label, &responder));
        let awaited =
            match self.questions.correlate(responder.as_str(), asker, reply, self.moment(record)) {
                Match::Open(awaited) => Some(awaited),
                Match::Ambiguous => {
                    // Any of the askers that its label fits may have lost it.
                    if record.stopped_at_facilitator() {
                        for awaited in self.questions.all_under(responder.as_str(), label) {
                            self.questions.handle_refused_reply(awaited);
                        }
                    }
                    return None;
                }
                Match::None | Match::Late => {
                    let position = self.admitting(record, label, last_use);
                    position.and_then(|position| self.questions.add_responder(position, &responder))
                }
            };
        let Some(awaited) = awaited else {
            return self.explain_unawaited(label, &responder, last_use?);
        };
        let position = self.questions.position(awaited)?;
        let asker = &self.question(position)?.asker;
        if !record.stopped_at_facilitator() || *asker == FACILITATOR {
            return self.count(record, awaited);
        }
        // If the label's last use ended without this reply, the facilitator has dropped it as late.
        let earlier = self
            .questions
            .asked(responder.as_str(), label, asker.as_str())
            .rfind(|at| *at < position);
        let is_unfinished = |at: &usize| {
            self.question(*at)
                .and_then(|it| it.part(responder.as_str()))
                .is_some_and(|it| !it.has_said_all)
        };
        if let Some(earlier) = earlier.filter(is_unfinished) {
            return Some((earlier, Role::Late));
        }
        self.questions.handle_refused_reply(awaited);
        Some((position, Role::Undelivered))
    }

    /// Counts a reply that a question waits for.
    fn count(&mut self, record: &Record<'_>, awaited: Awaited) -> Option<(usize, Role)> {
        let position = self.questions.position(awaited)?;
        self.questions.handle_reply(awaited, record.message, self.moment(record));
        let is_progress = ReplyKind::of(record.message).is_progress();
        Some((position, if is_progress { Role::Progress } else { Role::Reply }))
    }

    /// The one agent that got a reply and waits for it, if there is just one.
    fn asker_among_receivers<'a>(
        &self,
        record: &Record<'a>,
        label: &str,
        responder: &Name,
    ) -> Option<&'a str> {
        let waits = |asker: &&str| self.questions.find(responder.as_str(), label, asker).is_some();
        let mut askers = record.receivers.iter().map(Name::as_str).filter(waits);
        askers.next().filter(|_| askers.next().is_none())
    }

    /// The question that takes this reply although its sender is not known to have been asked.
    fn admitting(
        &self,
        record: &Record<'_>,
        label: &str,
        last_use: Option<usize>,
    ) -> Option<usize> {
        let reply = Some(record.message).filter(|reply| !calls_off(reply))?;
        let position =
            last_use.or_else(|| self.questions.unclosed(label, reply.recipient()?).next());
        if is_from_facilitator(reply) {
            let awaiting =
                |asker| self.questions.position(self.questions.find(FACILITATOR, label, asker)?);
            let position = reply.recipient().and_then(awaiting).or(position)?;
            let question = self.question(position)?;
            // A TRIPS log shows no receiver for a request that the facilitator answers itself.
            let is_admitted = question.audience == Audience::Providers || question.reached_nobody;
            return (is_admitted && question.label == label).then_some(position);
        }
        let position = position?;
        let question = self.question(position).filter(|question| question.label == label)?;
        let is_admitted = match question.audience {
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
        let asked = self.questions.asked(responder.as_str(), label, asker).next_back();
        Some(match asked.filter(|position| !self.has_gap_after(*position)) {
            Some(position) => (position, Role::Late),
            // It may have been asked under the same label in a gap.
            None if self.has_gap() => return None,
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
