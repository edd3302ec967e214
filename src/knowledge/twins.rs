//! The verbs of Jason and of FIPA that mean the same as one of KQML's.

use crate::conversation::Failure;
use crate::logic::Notation;
use crate::message::{Indexed, Message, Verb};
use crate::syntax::{Expr, ExprBuf, Performative, Writer};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Family {
    Jason,
    Fipa,
}

const TWINS: [(&str, Family, Verb); 5] = [
    ("askOne", Family::Jason, Verb::AskOne),
    ("askAll", Family::Jason, Verb::AskAll),
    ("query-if", Family::Fipa, Verb::AskIf),
    ("query-ref", Family::Fipa, Verb::AskOne),
    ("inform", Family::Fipa, Verb::Tell),
];

/// A message of another family, as KQML would have it.
pub(crate) struct Twin {
    family: Family,
    pub message: Message,
}

impl Twin {
    pub fn of(foreign: &Message) -> Option<Self> {
        if foreign.verb() != Verb::Other {
            return None;
        }
        let word = Verb::bare(foreign.performative().verb());
        let (_, family, verb) = TWINS.into_iter().find(|twin| twin.0.eq_ignore_ascii_case(word))?;
        let mut text = with_verb(foreign.performative(), verb.as_str());
        // Jason's agents speak AgentSpeak without saying so.
        if let (Family::Jason, None, Some(content)) =
            (family, text.get("language"), foreign.content_expr())
            && content.as_string().is_some()
            && Notation::of(content, None) == Notation::Kif
        {
            text = text.set("language", ExprBuf::from("agentspeak").as_expr());
        }
        Some(Twin { family, message: Message::lenient(Indexed::new(text), 0, foreign.timestamp()) })
    }

    /// Jason's `askOne` gets `untell` if nothing matches, where `ask-one` gets `sorry`. But `sorry`
    /// may also mean that the base cannot tell. This returns the `ask-if` that says which it is.
    pub(super) fn follow_up(&self, answers: &[Performative]) -> Option<Message> {
        let is_declined = matches!(answers, [only] if Verb::of(only.verb()) == Verb::Sorry);
        (self.family == Family::Jason && self.message.verb() == Verb::AskOne && is_declined).then(
            || {
                let text = with_verb(self.message.performative(), "ask-if");
                Message::lenient(Indexed::new(text), 0, self.message.timestamp())
            },
        )
    }

    /// An answer to the KQML message, in the verbs of the asker's family.
    pub(super) fn translate(&self, answer: Performative) -> Performative {
        if self.family == Family::Jason {
            return answer;
        }
        let has_reason = |reason| answer.get("reason").is_some_and(|own| own.is(reason));
        let verb = match Verb::of(answer.verb()) {
            Verb::Sorry => "refuse",
            Verb::Error if has_reason(Failure::NotAuthorized(String::new()).reason()) => "refuse",
            Verb::Error if has_reason("invalid") || has_reason("syntax") => "not-understood",
            Verb::Error => "failure",
            _ => "inform",
        };
        let translated = with_verb(&answer, verb);
        match answer.get("content") {
            // FIPA has no `untell`. It informs of the negation.
            Some(content) if Verb::of(answer.verb()) == Verb::Untell => {
                translated.set("content", negation(content, answer.get("language")).as_expr())
            }
            _ => translated,
        }
    }
}

fn with_verb(message: &Performative, verb: &str) -> Performative {
    let mut copy = Writer::message(verb);
    for (key, value) in message.params() {
        copy.key(key).expr(value);
    }
    copy.finish_message()
}

fn negation(goal: Expr<'_>, language: Option<Expr<'_>>) -> ExprBuf {
    match Notation::of(goal, language) {
        Notation::Kif => Writer::new().open().word("not").expr(goal).close().finish(),
        notation => {
            // The goal is printed afresh, since its text may end in a full stop or a comment.
            let mut variables = Default::default();
            let goal = match notation.read(goal, &mut variables) {
                Ok(term) => notation.write(&term, &variables).as_expr().text().into_owned(),
                Err(_) => goal.text().into_owned(),
            };
            ExprBuf::string(&match notation {
                Notation::Prolog => format!("\\+ ({goal})"),
                _ => format!("(not {goal})"),
            })
        }
    }
}
