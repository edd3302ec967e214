//! What is a question, and what kind of question it is.

use std::time::Duration;

use crate::message::{Indexed, Message, MessageType, Slot, Verb};

/// The verbs of FIPA and of Jason that ask something. KQML does not reserve them.
pub(crate) const FOREIGN_QUESTIONS: [&str; 8] = [
    "query-if",
    "query-ref",
    "cfp",
    "request-when",
    "accept-proposal",
    "askOne",
    "askAll",
    "askHow",
];
/// The deadline of a round that states none, unless it is set otherwise.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RETRIES: u32 = 100;

impl Message {
    /// Whether, in KQML, its sender waits for an ending. A question has `:reply-with`, and either
    /// has `:timeout` or has a verb that asks: a request, a command, `monitor`, `subscribe`, or one
    /// such as FIPA's `query-ref` and Jason's `askOne`. An `error` or `sorry` is never a question,
    /// and a deletion with `:aspect nil` is one only with `:timeout`.
    pub fn is_question(&self) -> bool {
        let text = self.indexed();
        text.has_value(Slot::ReplyWith)
            && (seeks_provider(self) && !is_silent_deletion(text)
                || text.has(Slot::Timeout)
                || QuestionKind::of(self.verb()) == QuestionKind::Standing)
            && !self.verb().is_complaint()
    }
}

/// Whether it is a deletion with `:aspect nil`, which wants no answer if it succeeds.
pub(crate) fn is_silent_deletion(text: &Indexed) -> bool {
    matches!(text.verb(), Verb::Delete | Verb::DeleteOne | Verb::DeleteAll)
        && text.get(Slot::Aspect).is_some_and(|aspect| aspect.is("nil"))
}

/// Whether the verb asks someone to answer or to act, so that an advertiser may be given the message.
pub(crate) fn seeks_provider(message: &Message) -> bool {
    match (message.kind(), message.verb()) {
        (MessageType::Request | MessageType::Command, _) => true,
        (_, Verb::Other) => is_foreign_question(message),
        _ => false,
    }
}

#[inline(never)]
fn is_foreign_question(message: &Message) -> bool {
    let verb = Verb::bare(message.performative().verb());
    // `fipa-propose` ends at its `accept-proposal`.
    let protocol = message.indexed().text(Slot::Protocol);
    FOREIGN_QUESTIONS.iter().any(|known| known.eq_ignore_ascii_case(verb))
        && !protocol.is_some_and(|name| name.eq_ignore_ascii_case("fipa-propose"))
}

/// Whether the verb asks everyone who may know, unless the message names one agent.
pub(crate) fn asks_everyone(message: &Message) -> bool {
    match message.verb() {
        Verb::AskAll | Verb::StreamAll => true,
        Verb::Other => Verb::bare(message.performative().verb()).eq_ignore_ascii_case("askAll"),
        _ => false,
    }
}

/// Whether a verb of matchmaking is for every provider, as opposed to one of them.
pub(crate) fn asks_all_providers(wrapper: Verb) -> bool {
    matches!(wrapper, Verb::RecommendAll | Verb::BrokerAll | Verb::RecruitAll)
}

/// How many answers one responder may give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum QuestionKind {
    /// One. The responder is finished at its first answer, refusal or failure.
    Single,
    /// Any number of rows. The responder is finished at its `eos`, refusal or failure.
    Stream,
    /// One for each change, until it is called off or its responder ends it.
    Standing,
}

impl QuestionKind {
    pub fn of(verb: Verb) -> Self {
        match verb {
            Verb::StreamAll | Verb::StreamAbout | Verb::Rest => QuestionKind::Stream,
            Verb::Subscribe | Verb::Monitor => QuestionKind::Standing,
            _ => QuestionKind::Single,
        }
    }
}

/// How the replies to one question are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ReplyMode {
    /// A round waits for every responder, and is closed by one `eos` that lists them. Any other
    /// question is direct, and is over when its first responder has finished.
    pub is_round: bool,
    pub kind: QuestionKind,
}

impl ReplyMode {
    pub fn of(verb: Verb, is_round: bool) -> Self {
        let kind = match QuestionKind::of(verb) {
            // A round is closed at its deadline, so it waits only for each member's first answer.
            QuestionKind::Standing if is_round => QuestionKind::Single,
            kind => kind,
        };
        ReplyMode { is_round, kind }
    }

    pub fn is_standing(self) -> bool {
        self.kind == QuestionKind::Standing
    }

    /// Whether each responder may send many answers.
    pub fn has_many_answers(self) -> bool {
        self.kind != QuestionKind::Single
    }

    /// The mode of `question` when it is wrapped in a `broker-`, `recruit-` or `recommend-` verb.
    pub fn of_wrapped(wrapper: Verb, question: &Message) -> Self {
        let kind = QuestionKind::of(question.verb());
        // A stream has many answers, so even from one provider it needs the `eos` that closes a round.
        ReplyMode { is_round: asks_all_providers(wrapper) || kind == QuestionKind::Stream, kind }
    }

    /// Whether `reply` is left out of the asker's mail, because the round's own `eos` reports it.
    pub fn folds(self, reply: &Message) -> bool {
        self.is_round && reply.stated_verb().is_some_and(Verb::ends_answers)
    }
}

/// Why a question's `:timeout` or `:retries` cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum DeadlineError {
    #[error(":timeout is a number of seconds above 0")]
    Timeout,
    #[error(":retries is a whole number from 0 to {MAX_RETRIES}")]
    Retries,
    #[error(":retries could make this happen twice; if that is safe, add :idempotent t")]
    Unrepeatable,
}

/// The `:timeout` of a message.
pub(crate) fn stated_timeout(text: &Indexed) -> Result<Option<Duration>, DeadlineError> {
    let Some(seconds) = text.text(Slot::Timeout) else { return Ok(None) };
    // A whole number is the usual case, and is much cheaper to read.
    if let Ok(whole @ 1..) = seconds.parse::<u32>() {
        return Ok(Some(Duration::from_secs(whole.into())));
    }
    match seconds.parse().map(Duration::try_from_secs_f64) {
        Ok(Ok(timeout)) if !timeout.is_zero() => Ok(Some(timeout)),
        _ => Err(DeadlineError::Timeout),
    }
}

/// The `:retries` in `text`, which is `question` or a message wrapped around it.
pub(crate) fn stated_retries(text: &Indexed, question: &Message) -> Result<u32, DeadlineError> {
    let Some(count) = text.text(Slot::Retries) else { return Ok(0) };
    match count.parse() {
        Ok(0) => Ok(0),
        Ok(count @ ..=MAX_RETRIES) if question.is_repeatable() => Ok(count),
        Ok(..=MAX_RETRIES) => Err(DeadlineError::Unrepeatable),
        _ => Err(DeadlineError::Retries),
    }
}
