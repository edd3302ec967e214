//! What the client knows of a question that it has asked, and which replies count for it.
//!
//! Only the facilitator knows whom it has asked, so the client has it mark the replies that count.
//! Where it does not, the client counts them itself, in a [`Tally`].

use std::fmt::{self, Write};
use std::time::Duration;

use serde::Serialize;

use super::tally::Tally;
use super::timer::Timer;
use crate::bus::Deadline;
use crate::conversation::{
    Addressee, DEFAULT_TIMEOUT, Ending, FACILITATOR, Intent, QuestionKind, ReplyMode, Responder,
    Step, brokered_question, is_facilitator_verb, is_round, stated_retries, stated_timeout,
};
use crate::facilitator::{is_for_facilitator, updates_of};
use crate::filter::{Filter, Groups};
use crate::message::{Indexed, Message, Slot, Timestamp, Verb};
use crate::router::RETRY_BACKOFF;
use crate::syntax::{Builder, Expr, ExprBuf, Name, Performative, ValueError, Writer, to_expr};

/// What a reply that counts does to its question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Continues,
    RestartsDeadline,
    Ends,
}

/// What the facilitator has said of whether a reply counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    /// It marks no replies.
    Unknown,
    /// It has left this one unmarked.
    Unmatched,
    More,
    Last,
}

impl Mark {
    /// Takes the mark off a message from a facilitator that may mark replies.
    pub fn take(message: Message, marks_replies: bool) -> (Message, Mark) {
        let value = message.indexed().get(Slot::Match);
        let mark = match value {
            _ if !marks_replies => Mark::Unknown,
            None => Mark::Unmatched,
            Some(value) if value.is("last") => Mark::Last,
            Some(_) => Mark::More,
        };
        if value.is_none() {
            return (message, mark);
        }
        (message.without_param(Slot::Match.name()), mark)
    }
}

/// Whose replies count, beside those of the facilitator itself.
enum Source {
    Nobody,
    /// Whoever tells what this subscription selects. The facilitator holds it.
    Updates(Filter),
    /// The agents who get this message.
    Agents {
        question: Message,
        /// Whether a facilitator that keeps questions takes it for one.
        is_tracked: bool,
        tally: Option<Box<Tally>>,
    },
}

/// An open question.
pub(super) struct Awaited {
    source: Source,
    mode: ReplyMode,
    /// What the facilitator has said in its own name.
    notices: Responder,
}

pub(super) fn parsed(text: Performative) -> Message {
    Message::lenient(Indexed::new(text), 0, Timestamp::UNIX_EPOCH)
}

pub(super) fn addressed(verb: &str, receiver: Option<&str>) -> Builder {
    let message = Performative::builder(verb);
    match receiver {
        Some(name) => message.param("receiver", name),
        None => message,
    }
}

/// A value as content. Bare text is a word wherever it can be one, even `t`, `?x` or `120`.
pub(super) fn content_of(value: impl Serialize) -> Result<ExprBuf, ValueError> {
    let content = to_expr(&value)?;
    if let Some(text) = content.as_expr().as_string() {
        // As a serializer, a formatter writes bare text as it is, and refuses compound values.
        let mut bare = String::new();
        if write!(bare, "{}", fmt::from_fn(|f| value.serialize(f))).is_ok() && bare == text {
            return Ok(bare.into());
        }
    }
    Ok(content)
}

/// Begins the `error` for a message that was not handled, and says whether it quotes a label. That is
/// the message's `:reply-with`, or else its `:receipt`.
pub(super) fn failure_of(message: &Message) -> (Builder, bool) {
    let (error, text) = (message.reply("error"), message.indexed());
    match text.get(Slot::Receipt) {
        _ if text.has_value(Slot::ReplyWith) => (error, true),
        Some(receipt) => (error.param("in-reply-to", receipt), true),
        None => (error, false),
    }
}

/// Returns the question with a label, which is new if it had none, and that label.
pub(super) fn with_label(
    question: Performative,
    new_label: impl FnOnce() -> String,
) -> (Performative, Name) {
    let label_of =
        |message: Expr<'_>| message.get("reply-with").filter(|it| !it.is("nil")).map(ExprBuf::from);
    let (outer, inner) = (label_of(question.as_expr()), question.get("content").and_then(label_of));
    let (label, is_labelled) = match (Verb::of(question.verb()), outer, inner) {
        // Recruits answer under the inner label, so the outer message gets the same.
        (Verb::RecruitOne | Verb::RecruitAll, _, Some(inner)) => (inner, false),
        // These wrappers only carry the question that is inside them.
        (Verb::Broadcast | Verb::Forward, None, Some(inner)) => (inner, true),
        (_, Some(outer), _) => (outer, true),
        _ => (new_label().into(), false),
    };
    let question = if is_labelled { question } else { question.set("reply-with", label.as_expr()) };
    (question, Name::from(&*label.as_expr().text()))
}

pub(super) fn with_deadline(question: &Performative, deadline: Deadline) -> Performative {
    let is_deadline =
        |key: &str| ["timeout", "retries"].iter().any(|it| key.eq_ignore_ascii_case(it));
    let mut timed = question.keeping(|key| !is_deadline(key));
    if let Some(timeout) = deadline.timeout {
        timed.key("timeout").number(timeout.as_secs_f64().max(1e-6));
    }
    if deadline.retries > 0 {
        timed.key("retries").number(deadline.retries);
    }
    timed.finish_message()
}

/// States the default deadline in a direct question that has none, so that the facilitator keeps it.
///
/// A round or a brokered question has the facilitator's own default. In any other message a `:timeout`
/// would change the meaning, so the client keeps that deadline itself.
pub(super) fn with_default_deadline(text: Performative) -> Performative {
    let question = parsed(text.clone());
    let is_direct = match question.recipient() {
        Some(name) => !name.eq_ignore_ascii_case(FACILITATOR),
        None => !is_facilitator_verb(question.verb()) && !is_round(&question, Addressee::Nobody),
    };
    let needs_one = is_direct
        && question.is_question()
        && !question.is_standing()
        && !question.indexed().has(Slot::Timeout);
    if needs_one {
        text.set("timeout", ExprBuf::from(DEFAULT_TIMEOUT.as_secs()).as_expr())
    } else {
        text
    }
}

/// The message that calls a question off. A request that the facilitator itself answers needs none.
pub(super) fn discard(question: &Performative, label: &Name) -> Option<Performative> {
    let verb = Verb::of(question.verb());
    let receiver = question.get("receiver");
    let is_for_facilitator = receiver.is_some_and(|name| name.is(FACILITATOR));
    if is_for_facilitator && !is_facilitator_verb(verb) {
        return None;
    }
    let mut discard = Writer::message("discard");
    if let Some(sender) = question.get("sender") {
        discard.key("sender").expr(sender);
    }
    if let Some(receiver) = receiver.filter(|_| !is_for_facilitator) {
        discard.key("receiver").expr(receiver);
    }
    let label = ExprBuf::from(label.as_str());
    let quoted = question.get("reply-with").unwrap_or(label.as_expr());
    Some(discard.key("in-reply-to").expr(quoted).finish_message())
}

/// The time for every attempt at `asked`, which is `outer` itself or the message inside it.
fn time_allowed(outer: &Message, asked: &Message) -> Option<Duration> {
    let texts = [outer.indexed(), asked.indexed()];
    let timeout = texts.iter().find_map(|text| stated_timeout(text).ok().flatten())?;
    let retries = texts.iter().filter_map(|text| stated_retries(text, asked).ok()).max();
    let mut total = timeout;
    for attempt in 0..retries.unwrap_or(0) {
        total = total.saturating_add(RETRY_BACKOFF.longest_delay(attempt)).saturating_add(timeout);
    }
    Some(total)
}

/// The message that a `broadcast` has the facilitator give to everyone.
fn broadcast_message(outer: &Message) -> Option<Message> {
    if outer.verb() != Verb::Broadcast || !is_for_facilitator(outer.indexed()) {
        return None;
    }
    Some(parsed(Performative::from_expr(outer.content_expr()?)?.without("receiver")))
}

/// The agents that a question names as its responders. If it names none, anyone may have been asked.
fn named_responders(question: &Message) -> Vec<Name> {
    let text = question.indexed();
    let (receiver, destination) = match question.verb() {
        Verb::RecruitOne | Verb::RecruitAll => (None, None),
        Verb::Forward => (question.recipient(), text.text(Slot::To)),
        _ => (question.recipient(), None),
    };
    receiver.into_iter().chain(destination).map(Name::from).collect()
}

impl Awaited {
    /// A question that is about to be sent, and its timer. `default` is its deadline if it states none.
    pub fn new(text: &Performative, default: Option<Duration>) -> (Self, Timer) {
        let outer = parsed(text.clone());
        let question = broadcast_message(&outer).unwrap_or_else(|| outer.clone());
        // The client cannot tell a group from an agent. A group's round is closed by the facilitator.
        let addressee =
            if question.recipient().is_some() { Addressee::Agent } else { Addressee::Nobody };
        let (mut mode, is_tracked) = match Intent::of(&question, addressee) {
            Intent::Asks(mode) => (mode, true),
            _ => (ReplyMode::of(question.verb(), false), false),
        };
        if question.is_standing() {
            mode.kind = QuestionKind::Standing;
        }

        let brokered = brokered_question(&outer);
        let time_allowed = time_allowed(&outer, brokered.as_ref().unwrap_or(&question));
        let is_held = QuestionKind::of(outer.verb()) == QuestionKind::Standing
            && is_for_facilitator(outer.indexed());
        // The facilitator sets no deadline for an answer of its own.
        let is_answered_by_facilitator =
            is_held || question.recipient().is_some() && is_for_facilitator(question.indexed());
        let has_deadline = question.indexed().has(Slot::Timeout) || mode.is_round;
        let is_timed_by_facilitator = match brokered {
            Some(_) => time_allowed.is_some() || !mode.is_standing(),
            None => is_tracked && !is_answered_by_facilitator && has_deadline,
        };
        // A subscription that the facilitator holds has no first reply to wait for.
        let time_allowed = time_allowed.or(default.filter(|_| !is_held));
        let timer = Timer::new(time_allowed, mode.is_standing(), is_timed_by_facilitator);

        let source = if is_held {
            updates_of(outer.indexed()).map_or(Source::Nobody, Source::Updates)
        } else {
            Source::Agents { question, is_tracked, tally: None }
        };
        (Awaited { source, mode, notices: Responder::default() }, timer)
    }

    /// A request to the facilitator, or a message that waits for its receipt.
    pub fn for_facilitator() -> Self {
        let mode = ReplyMode { is_round: false, kind: QuestionKind::Single };
        Awaited { source: Source::Nobody, mode, notices: Responder::default() }
    }

    /// The agent or group that the question names.
    pub fn receiver(&self) -> Option<Name> {
        match &self.source {
            Source::Agents { question, .. } => question.recipient().map(Name::from),
            _ => None,
        }
    }

    /// Whether a message that calls the question off is for all of its responders.
    pub fn is_ended_by(&self, call: &Message) -> bool {
        (self.mode.is_standing() || call.verb() != Verb::Unsubscribe)
            && (is_for_facilitator(call.indexed())
                || call.recipient().map(Name::from) == self.receiver())
    }

    /// Takes a message that quotes the question's label. Returns `None` if it is ordinary mail.
    pub fn handle_reply(&mut self, reply: &Message, mark: Mark) -> Option<Progress> {
        let mode = self.mode;
        let step = match (&mut self.source, mark) {
            (Source::Agents { .. }, Mark::Last) => return Some(Progress::Ends),
            (Source::Agents { .. }, Mark::More) => return Some(Progress::RestartsDeadline),
            (_, Mark::Last | Mark::More) => return None,
            _ if reply.sender().eq_ignore_ascii_case(FACILITATOR) => {
                if mode.folds(reply) {
                    return Some(Progress::Ends);
                }
                self.notices.handle_reply(mode, reply)
            }
            (Source::Nobody, _) | (Source::Agents { is_tracked: true, .. }, Mark::Unmatched) => {
                return None;
            }
            (Source::Updates(filter), _) => {
                return is_selected(filter, reply).then_some(Progress::Continues);
            }
            (Source::Agents { question, tally, .. }, _) => {
                let new = || Tally::new(question, mode, named_responders(question)).into();
                tally.get_or_insert_with(new).handle_reply(reply)?
            }
        };
        Some(match step {
            Step::Finishes(_) if !mode.is_round => Progress::Ends,
            Step::RestartsDeadline => Progress::RestartsDeadline,
            _ => Progress::Continues,
        })
    }

    /// How each agent has finished whose replies the client has counted itself, now that time is up.
    pub fn time_out(&mut self) -> Vec<(Name, Ending)> {
        match &mut self.source {
            Source::Agents { tally: Some(tally), .. } => tally.time_out(),
            _ => Vec::new(),
        }
    }
}

/// Whether a subscription with this filter selects `message`. Only the facilitator knows a group's
/// members, so a filter that names a group is tried both ways.
fn is_selected(filter: &Filter, message: &Message) -> bool {
    let passes = |in_group| filter.matches_among(message, &Groups::assumed(in_group));
    message.recipient().is_none() && (passes(false) || passes(true))
}
