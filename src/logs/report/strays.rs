//! Requests that have no label and reached no agent. They open no question, but their senders wait.

use super::{Cause, Failed, Unanswered, short};
use crate::conversation::{FACILITATOR, calls_off, is_facilitator_verb, seeks_provider};
use crate::logs::recording::Record;
use crate::logs::timeline::{Notice, Origin};
use crate::message::Message;

/// What became of such a request.
#[derive(Debug)]
pub(crate) enum Stray {
    Failed(Failed),
    Unanswered(Unanswered),
}

impl Stray {
    /// A request has failed if the `next` message says why.
    pub(super) fn settle(stray: Unanswered, next: &Message) -> Self {
        let is_for_sender =
            next.recipient().is_some_and(|to| to.eq_ignore_ascii_case(&stray.asker));
        match (is_for_sender, Notice::read(next).and_then(|it| it.complaint)) {
            (true, Some(complaint)) => {
                let Unanswered { line, label, asker, responders, question, .. } = stray;
                let (cause, comment) = (complaint.reason, complaint.comment);
                Stray::Failed(Failed { line, label, asker, responders, cause, comment, question })
            }
            _ => Stray::Unanswered(stray),
        }
    }
}

/// A logged message that opened no question, if it is a request or command that no agent got.
pub(super) fn as_stray(record: &Record) -> Option<Unanswered> {
    let message = &record.message;
    let reached_nobody = match (record.receivers.as_deref()?, message.recipient()) {
        (_, Some(name)) if name.eq_ignore_ascii_case(FACILITATOR) => false,
        ([], _) => true,
        (receivers, Some(_)) => receivers == [FACILITATOR],
        (_, None) => false,
    };
    let is_request =
        seeks_provider(message) && !calls_off(message) && !is_facilitator_verb(message.verb());
    (reached_nobody && is_request && message.reply_to().is_none()).then(|| Unanswered {
        line: record.line,
        label: None,
        asker: short(message.sender()),
        responders: message.recipient().map(short).into_iter().collect(),
        cause: Cause::NoProvider,
        question: Origin::of(message, record.line).text.into(),
    })
}
