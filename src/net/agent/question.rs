//! What the client knows of a question that it has asked, and what each reply does to it.

use std::time::Duration;

use crate::bus::Deadline;
use crate::conversation::{
    Addressee, Ending, FACILITATOR, QuestionKind, ReplyKind, ReplyMode, Responder, Step,
    asks_everyone, is_round, stated_retries, stated_timeout,
};
use crate::message::{Indexed, Message, Timestamp, Verb};
use crate::router::RETRY_BACKOFF;
use crate::syntax::{Expr, ExprBuf, Name, Performative};

/// Whether a question is a round, as far as its text tells.
#[derive(Debug, Default)]
enum Audience {
    #[default]
    Direct,
    Round,
    /// The question is a round if its receiver is a group. Only a reply shows that: an agent
    /// answers under that name, and a group's members answer under their own.
    AgentOrGroup,
}

/// An open question. The default is one that a single reply ends, and that has no deadline.
#[derive(Debug, Default)]
pub(super) struct Awaited {
    audience: Audience,
    /// The agent or group that the question names.
    receiver: Option<Name>,
    /// Whether a reply has come under that name, which shows that it is an agent.
    has_receiver_replied: bool,
    /// Whether a responder may send many answers.
    has_many_answers: bool,
    /// Whether those answers are incomplete without an `eos`, as a stream's rows are.
    needs_eos: bool,
    /// How long the question may go without progress, with all its retries.
    pub time_allowed: Option<Duration>,
    /// Whether only the facilitator can answer it.
    pub is_for_facilitator: bool,
    replies: Responder,
}

fn parsed(text: Performative) -> Message {
    Message::lenient(Indexed::new(text), 0, Timestamp::UNIX_EPOCH)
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
    timed.key("timeout").number(deadline.timeout.as_secs_f64().max(1e-6));
    if deadline.retries > 0 {
        timed.key("retries").number(deadline.retries);
    }
    timed.finish_message()
}

/// The receiver of a question that the first reply would end, even if that receiver is a group.
pub(super) fn may_ask_group_in_part(question: &Performative) -> Option<Name> {
    let question = parsed(question.clone());
    let receiver = Name::from(question.recipient()?);
    let is_standing = QuestionKind::of(question.verb()) == QuestionKind::Standing;
    let is_partial =
        question.is_question() && !is_standing && !is_round(&question, Addressee::Group);
    (is_partial && receiver != FACILITATOR).then_some(receiver)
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

impl Awaited {
    pub fn new(text: &Performative) -> Self {
        use Verb::*;
        let outer = parsed(text.clone());
        let verb = outer.verb();
        let is_brokered = matches!(verb, BrokerOne | BrokerAll | RecruitOne | RecruitAll);
        let inner = match outer.content_expr() {
            Some(content) if is_brokered => Performative::from_expr(content).map(parsed),
            _ => None,
        };
        let asked = inner.as_ref().unwrap_or(&outer);
        let kind = QuestionKind::of(asked.verb());
        let is_stream = kind == QuestionKind::Stream;
        let audience = match outer.recipient() {
            _ if is_brokered && ReplyMode::of_wrapped(verb, asked).is_round => Audience::Round,
            _ if is_brokered => Audience::Direct,
            None if asks_everyone(verb) => Audience::Round,
            Some(_) if is_round(&outer, Addressee::Group) => Audience::AgentOrGroup,
            _ => Audience::Direct,
        };
        let head = outer.content_expr().and_then(|content| content.item(0));
        let is_tap = verb == Request
            && outer.recipient().is_some_and(|name| name.eq_ignore_ascii_case(FACILITATOR))
            && head.is_some_and(|head| head.is("tap"));
        let is_standing = QuestionKind::of(verb) == QuestionKind::Standing;
        Awaited {
            audience,
            receiver: outer.recipient().map(Name::from),
            has_many_answers: is_stream || is_standing || is_tap || verb == Rest,
            needs_eos: is_stream,
            time_allowed: time_allowed(&outer, asked),
            ..Awaited::default()
        }
    }

    /// A request to the facilitator, or a message that waits for its receipt.
    pub fn for_facilitator() -> Self {
        Awaited { is_for_facilitator: true, ..Awaited::default() }
    }

    pub fn receiver(&self) -> Option<&Name> {
        self.receiver.as_ref()
    }

    pub fn is_from_receiver(&self, reply: &Message) -> bool {
        self.receiver.as_ref().is_some_and(|name| *name == reply.sender())
    }

    /// Whether `reply` is certainly from an agent that was not asked. Only the facilitator knows
    /// a group's members and whom it has chosen, so the client cannot tell this of every bystander.
    pub fn is_from_bystander(&self, reply: &Message) -> bool {
        if self.is_from_receiver(reply) || reply.sender() == FACILITATOR {
            return false;
        }
        // A member's `sorry`, `error` or `eos` would have been kept out of a group's round.
        let is_no_member = matches!(self.audience, Audience::AgentOrGroup)
            && self.time_allowed.is_some()
            && ReplyMode::of(Verb::Other, true).folds(reply);
        self.has_receiver_replied || is_no_member
    }

    /// Takes the next reply. `Step::Finishes` means that the whole question is over.
    pub fn handle_reply(&mut self, reply: &Message) -> Step {
        // Each reply is counted as if the question were direct. In a round that can restart the
        // client's timer, which does no harm, because the round's `eos` ends it on time.
        let direct =
            ReplyMode::of(if self.has_many_answers { Verb::StreamAll } else { Verb::Other }, false);
        self.has_receiver_replied |= self.is_from_receiver(reply) && reply.sender() != FACILITATOR;
        let is_round = match self.audience {
            Audience::Direct => false,
            Audience::Round => true,
            Audience::AgentOrGroup => !self.is_from_receiver(reply),
        };
        // The facilitator keeps a member's `sorry`, `error` or `eos` out of a round. So one that
        // arrives is the facilitator's own, or shows that the question was direct after all.
        let goes_on = is_round && !ReplyMode { is_round, ..direct }.folds(reply);
        match self.replies.handle_reply(direct, reply) {
            Step::Finishes(_) if goes_on => Step::Continues,
            // A refusal after rows only says that there are no more, unless it is the
            // facilitator's.
            Step::Finishes(Ending::Answered)
                if ReplyKind::of(reply).is_negative() && reply.sender() == FACILITATOR =>
            {
                Step::Finishes(Ending::Declined)
            }
            step => step,
        }
    }

    pub fn has_answers(&self) -> bool {
        self.replies.has_answered()
    }

    pub fn needs_eos(&self) -> bool {
        self.needs_eos
    }
}
