//! Replies that do not fit the question that they quote, and labels that are given twice.

use super::finding::{Code, Draft, list};
use crate::conversation::{FACILITATOR, ReplyKind, SPARE_STEM, calls_off, label_stem};
use crate::logs::timeline::{Link, Record, RecordedQuestion, Role, Timeline, label};
use crate::message::Slot;

pub(super) fn check(timeline: &Timeline, record: &Record<'_>, link: Option<Link>) -> Option<Draft> {
    let label = record.message.reply_to()?;
    let judged = |position| timeline.question(position).filter(|it| !it.is_excused);
    let draft = match link {
        None => unknown_label(timeline, record, label),
        Some(Link { role: Role::Bystander, to, .. }) => wrong_responder(&*judged(to)?, record),
        Some(Link { role: Role::Late, to, .. }) => after_end(&*judged(to)?, record),
        Some(_) => None,
    }?;
    let spelled = record.message.indexed().get(Slot::InReplyTo)?;
    Some(draft.marking(&format!(":in-reply-to {spelled}")))
}

fn unknown_label(timeline: &Timeline, record: &Record<'_>, label: &str) -> Option<Draft> {
    let message = record.message;
    let (sender, receiver) = (message.sender(), message.recipient());
    let was_given = |label: &str| {
        timeline.may_have_given(label, receiver)
            || record
                .receivers
                .iter()
                .any(|name| timeline.may_have_given(label, Some(name.as_str())))
    };
    // The facilitator may have given the responder another label, which a log does not show.
    let is_substitute = |stem| record.is_logged && (stem == SPARE_STEM || was_given(stem));
    // An asker calls a question off by quoting its own label.
    if was_given(label)
        || label_stem(label).is_some_and(is_substitute)
        || calls_off(message) && timeline.may_have_given(label, Some(sender))
    {
        return None;
    }
    let problem = match receiver {
        Some(receiver) => format!("{receiver} never gave the label `{label}`"),
        None => format!("nobody gave the label `{label}`"),
    };
    let draft = Draft::new(Code::UnknownLabel, problem);
    if let Some(elsewhere) = timeline.label_use(label, None) {
        return Some(
            draft
                .earlier(elsewhere.origin.as_deref(), "another agent gave that label here")
                .help("a reply's :receiver is the agent that gave the label"),
        );
    }
    let owed = timeline.latest_owed_by(sender).and_then(|position| timeline.question(position));
    Some(match owed {
        Some(question) => {
            let help = match question.label.as_str() {
                "" => "that question has no label, so its reply needs no :in-reply-to".into(),
                label => format!("to answer that, write `:in-reply-to {label}`"),
            };
            let note = format!("{sender} still owes {} an answer to this", question.asker);
            draft.earlier(question.origin.as_deref(), &note).help(&help)
        }
        None => {
            draft.help("a reply quotes the :reply-with of an earlier message from its receiver")
        }
    })
}

fn wrong_responder(question: &RecordedQuestion, record: &Record<'_>) -> Option<Draft> {
    let (sender, asker) = (record.message.sender(), &question.asker);
    // An asker may go on under its own label, as with `discard`.
    if !question.has_known_audience() || *asker == sender {
        return None;
    }
    let asked = list(question.responders().map(|(name, _)| name));
    let problem = format!("{sender} replies to a question that it was not asked");
    let draft = Draft::new(Code::WrongResponder, problem);
    if asked.is_empty() {
        return Some(draft.earlier(question.origin.as_deref(), "this reached nobody"));
    }
    let help =
        format!("only {asked} can answer it; to tell {asker} anyway, leave out :in-reply-to");
    Some(draft.earlier(question.origin.as_deref(), &format!("{asker} asked {asked}")).help(&help))
}

fn after_end(question: &RecordedQuestion, record: &Record<'_>) -> Option<Draft> {
    let (reply, origin) = (record.message, question.origin.as_deref()?);
    let sender = reply.sender();
    let is_too_many = question.part(sender)?.has_said_all
        && ReplyKind::of(reply) == ReplyKind::Answer
        && (origin.verb.is_query() || question.is_stream())
        && !question.may_repeat;
    if !is_too_many {
        return None;
    }
    let verb = origin.verb_text();
    let (problem, help) = if question.is_stream() {
        (
            format!("{sender} sends a row after it has ended the stream"),
            "every row comes before the `eos`",
        )
    } else {
        (
            format!("{sender} has already answered this `{verb}`, which takes one answer"),
            "several answers go in one list; to hear of changes, ask with `monitor`",
        )
    };
    Some(Draft::new(Code::AfterEnd, problem).earlier(Some(origin), "the question").help(help))
}

pub(super) fn label_in_use(timeline: &Timeline, record: &Record<'_>) -> Option<Draft> {
    let message = record.message;
    let (label, asker) = (label(message)?, message.sender());
    // If the label has not been given before, no question can be open under it.
    if !timeline.may_have_given(label, Some(asker)) {
        return None;
    }
    let responders = record.addressees();
    let (responder, open) =
        responders.iter().filter(|name| **name != FACILITATOR).find_map(|name| {
            let open = timeline.open_question(name.as_str(), label, asker)?;
            let has_left = timeline.has_left_since(&open.asker, open.position());
            (!open.may_repeat && !open.is_excused && !has_left).then_some((name, open))
        })?;
    let problem = format!("{asker} still waits for {responder} under the label `{label}`");
    Some(
        Draft::new(Code::LabelInUse, problem)
            .marking(&format!(":reply-with {}", message.indexed().get(Slot::ReplyWith)?))
            .earlier(open.origin.as_deref(), "the question that is still open")
            .help("give each question a label of its own, so that their answers can be told apart"),
    )
}
