//! Questions and streams that never end.

use super::finding::{Code, Draft, Finding, list};
use crate::logs::timeline::{Origin, RecordedQuestion};
use crate::message::Verb;

pub(super) fn is_broken(question: &RecordedQuestion) -> bool {
    question.is_unanswered() || question.unended_streams().next().is_some()
}

/// What is wrong with a question, now that nothing more will come.
pub(super) fn check(question: &RecordedQuestion) -> Option<Finding> {
    if question.is_excused || !is_broken(question) {
        return None;
    }
    let (origin, position) = (question.origin.as_ref()?, question.position());
    let (asker, verb) = (&question.asker, origin.verb_text());
    let quoting = match question.label.as_str() {
        "" => String::new(),
        label => format!(" with `:in-reply-to {label}`"),
    };
    let left = list(question.parts().filter(|(_, part)| part.is_cut_off()).map(|(name, _)| name));
    let cause = if left.is_empty() { left } else { format!(": {left} left first") };
    if !question.is_unanswered() {
        let senders = list(question.unended_streams());
        let problem = format!("{senders} sent rows for this `{verb}`, and no end{cause}");
        let help = format!("after its last row, a responder sends `eos`{quoting}");
        return Some(Draft::new(Code::UnfinishedStream, problem).help(&help).at(origin, position));
    }
    let responders =
        list(question.parts().filter(|(_, part)| !part.is_called_off).map(|(name, _)| name));
    let problem = if question.reached_nobody {
        format!("{asker} got no answer to this `{verb}`, which reached nobody")
    } else if question.has_illegal_reply {
        format!("{asker} got no answer to this `{verb}`: one was sent, and it breaks the rules")
    } else if question.has_refused_reply {
        format!(
            "{asker} got no answer to this `{verb}`: one was sent, and the facilitator refused it"
        )
    } else if responders.is_empty() {
        format!("nobody answered this `{verb}` from {asker}")
    } else {
        format!("{responders} never answered this `{verb}` from {asker}{cause}")
    };
    let help = format!("{} could have come{quoting}", usual_replies(origin));
    Some(Draft::new(Code::Unanswered, problem).help(&help).at(origin, position))
}

/// The replies that a question with this verb usually gets.
pub(super) fn usual_replies(question: &Origin) -> &'static str {
    use Verb::*;
    match question.verb {
        AskIf => "`tell`, `untell`, `sorry` or `error`",
        StreamAll | StreamAbout => "a `tell` for each row and then `eos`, or `sorry` or `error`",
        Standby | Generator => "`ready`, `sorry` or `error`",
        Ask | AskOne | AskAll | AskAbout => "`tell`, `sorry` or `error`",
        Other if question.verb_text().eq_ignore_ascii_case("cfp") => "`propose` or `refuse`",
        Other => "`inform`, `refuse` or `failure`",
        _ => "`reply`, `sorry` or `error`",
    }
}
