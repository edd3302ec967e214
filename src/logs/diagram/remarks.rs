//! What diagrams and the page both say about a row.

use super::caption::{Tone, truncate};
use crate::conversation::FACILITATOR;
use crate::logs::recording::Record;
use crate::logs::timeline::{Part, RecordedQuestion, Role, Timeline};
use crate::message::{Indexed, Message, Slot, Timestamp};
use crate::syntax::{Name, Writer};

/// The most names, and the most columns, in a list of agents that have not answered.
const MAX_SILENT_NAMES: usize = 20;
const SILENT_COLUMNS: usize = 30;
/// What a live question lacks while it is open.
pub(crate) const WAITING: &str = "waiting";

/// Whether a message only sets something up, confirms a receipt or gives a module's status.
pub(crate) fn is_routine(message: &Message) -> bool {
    let subject = message.content_expr().and_then(|content| content.item(0));
    Tone::of(message) == Tone::Routine
        || subject.is_some_and(|word| word.is("module-status") || word.is("component-status"))
}

/// The agents that a question's arrow points at, where its replies and the facilitator's summary
/// show that better than its `receivers` do.
pub(crate) fn asked<'a>(
    question: &'a RecordedQuestion,
    receivers: &[Name],
) -> Option<impl Iterator<Item = &'a Name> + use<'a>> {
    let has_arrived = receivers != [FACILITATOR] && !question.reached_nobody;
    has_arrived.then(|| question.responders().map(|(name, _)| name))
}

/// Why a message went no further than the facilitator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "web", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Stopped {
    Refused,
    Late,
}

impl Stopped {
    /// A log gives the facilitator as the one receiver of a message that it stopped.
    pub fn in_log(record: &Record, role: Option<Role>) -> Option<Stopped> {
        // The facilitator fills in the sender of each message that it lets in.
        let is_strangers = !record.message.indexed().has(Slot::Sender)
            && record.time.is_some()
            && record.receivers.as_deref().is_some_and(|all| all == [FACILITATOR]);
        if record.claimed.is_some() || is_strangers {
            return Some(Stopped::Refused);
        }
        let recipient = record.message.recipient();
        if record.receivers.as_deref()? != [FACILITATOR]
            || recipient.is_some_and(|name| name.eq_ignore_ascii_case(FACILITATOR))
        {
            return None;
        }
        let is_for_an_agent = recipient.is_some() && !record.message.verb().sets_up();
        match role {
            Some(Role::Late) => Some(Stopped::Late),
            Some(Role::Undelivered) => Some(Stopped::Refused),
            _ => is_for_an_agent.then_some(Stopped::Refused),
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Stopped::Refused => "refused",
            Stopped::Late => "late, dropped",
        }
    }
}

/// What an arrow alone would hide: that a message was stopped, whom it was for, that its `:sender`
/// was refused, or that it was only stored.
pub(crate) fn delivery(record: &Record, stopped: Option<Stopped>) -> Vec<String> {
    let mut words = Vec::from_iter(stopped.map(|stopped| stopped.as_str().to_string()));
    let mut add =
        |what: &str, name: &str| words.push(format!("{what} {}", truncate(name, SILENT_COLUMNS)));
    if let (Some(Stopped::Refused), Some(name)) = (stopped, record.message.recipient()) {
        add("meant for", name);
    }
    if let Some(name) = &record.claimed {
        add("claiming to be", name.as_str());
    }
    let names: Vec<_> = record.stored_for.iter().take(MAX_SILENT_NAMES).map(Name::as_str).collect();
    if !names.is_empty() {
        add("stored for", &names.join(", "));
    }
    words
}

/// What a log says has happened, beside its messages.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Incident<'a> {
    Left(&'a Name),
    BadText(&'a Name, &'a str),
    Gap,
}

impl Incident<'_> {
    /// The latest question to which its agent owes a reply.
    pub fn owed(self, timeline: &Timeline) -> Option<usize> {
        let (Incident::Left(agent) | Incident::BadText(agent, _)) = self else { return None };
        timeline.latest_owed_by(agent.as_str())
    }

    /// Tells the timeline of it. Returns a message that stands for it, and its tone.
    pub fn apply(self, timeline: &mut Timeline, time: Option<Timestamp>) -> (Message, Tone) {
        let described = self.describe(timeline);
        match self {
            Incident::Left(agent) => timeline.handle_departure(agent, time),
            Incident::Gap => timeline.handle_gap(),
            Incident::BadText(..) => {}
        }
        described
    }

    /// A message that stands for it, and its tone, before the timeline is told of it.
    pub fn describe(self, timeline: &Timeline) -> (Message, Tone) {
        let mut tone = Tone::Failure;
        let (verb, sender, comment) = match self {
            Incident::Left(agent) => {
                if self.owed(timeline).is_none() {
                    tone = Tone::Routine;
                }
                ("left", agent.as_str(), None)
            }
            Incident::BadText(agent, text) => ("bad-text", agent.as_str(), Some(text)),
            Incident::Gap => ("gap", FACILITATOR, Some("messages are missing here")),
        };
        let mut text = Writer::message(verb);
        text.key("sender").atom(sender);
        if let Some(comment) = comment {
            text.key("comment").string(comment);
        }
        (Message::lenient(Indexed::new(text.finish_message()), 0, Timestamp::UNIX_EPOCH), tone)
    }
}

/// What a question still lacks, in words. A subscription is owed nothing, but for a first reply
/// if its message has a deadline.
pub(crate) fn missing(question: &RecordedQuestion, message: &Message) -> Option<String> {
    let is_owed_nothing = question.is_standing()
        && (question.has_replies() || !message.indexed().has(Slot::Timeout))
        || question.is_recruitment && question.has_known_audience();
    if question.is_closed() || is_owed_nothing {
        return None;
    }
    let those = |is_listed: fn(&Part) -> bool| {
        let listed = question.parts().filter(|(_, part)| is_listed(part)).take(MAX_SILENT_NAMES);
        let names: Vec<_> = listed.map(|(name, _)| name.as_str()).collect();
        (!names.is_empty()).then(|| truncate(&names.join(", "), SILENT_COLUMNS))
    };
    if let Some(left) = those(Part::is_cut_off) {
        return Some(format!("no answer: {left} left"));
    }
    let silent = those(Part::lacks_end);
    if question.is_over() && silent.is_none() {
        return None;
    }
    if !question.parts().any(|(_, part)| part.has_replied()) {
        return Some("no answer".into());
    }
    let what = if question.is_stream() { "eos" } else { "answer" };
    Some(format!("no {what} from {}", silent?))
}
