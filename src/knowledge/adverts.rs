//! What a knowledge base offers through the facilitator.

use crate::logic::{Notation, Predicate, Term, Variables};
use crate::syntax::{Performative, Writer};

/// What one advert offers to answer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Offer {
    Goals(Predicate),
    /// The values of terms such as `(stock ?x)`.
    Function(Predicate),
    /// The value of one word.
    Constant(Term),
}

impl Offer {
    /// The offer that covers a fact, or the head of a rule.
    pub fn of(goal: &Term) -> Self {
        if let (true, [term, _]) = (goal.has_head("="), goal.arguments()) {
            if let Some(function) = term.predicate() {
                return Offer::Function(function);
            }
            if term.as_word().is_some() {
                return Offer::Constant(term.clone());
            }
        }
        let name = goal.items().first().unwrap_or(goal).clone();
        Offer::Goals(Predicate { name, arity: goal.arguments().len() })
    }

    /// `verb` is `advertise` or `unadvertise`. With `:notations`, the facilitator also brings the
    /// formulas and the strings that begin with such a goal.
    pub fn advert(&self, verb: &str) -> Performative {
        let mut out = begin(verb, "ask-one");
        match self {
            Offer::Goals(predicate) => write_goal(&mut out, predicate),
            Offer::Function(function) => {
                write_goal(out.open().word("="), function).word("?value").close()
            }
            Offer::Constant(word) => write_word(out.open().word("="), word).word("?value").close(),
        };
        out.key("notations").open().word("kif").word("prolog").finish_message()
    }
}

fn begin(verb: &str, offered: &str) -> Writer {
    let mut writer = Writer::message(verb);
    writer.key("content").open().word(offered).key("content");
    writer
}

fn write_word<'a>(out: &'a mut Writer, word: &Term) -> &'a mut Writer {
    out.expr(Notation::Kif.write(word, &Variables::default()).as_expr())
}

fn write_goal<'a>(out: &'a mut Writer, predicate: &Predicate) -> &'a mut Writer {
    write_word(out.open(), &predicate.name);
    for place in 1..=predicate.arity {
        out.word(&format!("?x{place}"));
    }
    out.close()
}

/// The adverts for `ask-about` and `stream-about`, which any fact may answer.
pub(super) fn of_any_fact(verb: &str) -> [Performative; 2] {
    ["ask-about", "stream-about"].map(|offered| begin(verb, offered).word("?x").finish_message())
}
