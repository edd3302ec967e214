//! What each kind of question asks for, and the messages that answer it.

use super::asker::{Asker, Refusal, content_of};
use super::facts::{EVERY_FACT, Facts, Key, has_variable};
use super::limits::{MAX_DEPTH, MAX_EXPR_BYTES, MAX_STEPS, is_oversized};
use super::search::{Answer, Answers, Search, goals, term};
use crate::conversation::QuestionKind;
use crate::filter::Substitution;
use crate::message::Verb;
use crate::syntax::{Expr, ExprBuf, Performative};

/// The `:content` of a message, and its `:aspect`: the template for each answer, which by default
/// is the content.
pub(super) fn content_and_aspect(message: &Performative) -> Result<[Expr<'_>; 2], Refusal> {
    let content = content_of(message)?;
    let aspect = message.get("aspect").unwrap_or(content);
    if is_oversized(content) || is_oversized(aspect) {
        return Err(Refusal::TooLarge(format!(
            ":content and :aspect can each have at most {MAX_EXPR_BYTES} bytes and {MAX_DEPTH} levels"
        )));
    }
    Ok([content, aspect])
}

/// A question about the facts: its verb, its goals, and the template for its answers.
#[derive(Debug)]
pub(super) struct Query {
    pub verb: Verb,
    pub content: ExprBuf,
    aspect: ExprBuf,
}

impl Query {
    /// The question in `message`, read as if its verb were `verb`.
    pub fn new(verb: Verb, message: &Performative) -> Result<Self, Refusal> {
        let [content, aspect] = content_and_aspect(message)?;
        Ok(Query { verb, content: content.to_buf(), aspect: aspect.to_buf() })
    }

    /// The question that `message` wraps, and that question's own label. `monitor` and
    /// `generator` stand for a wrapper around `stream-all`.
    pub fn inside(message: &Performative) -> Result<(Self, Option<ExprBuf>), Refusal> {
        if matches!(Verb::of(message.verb()), Verb::Monitor | Verb::Generator) {
            return Ok((Query::new(Verb::StreamAll, message)?, None));
        }
        let inner = Performative::from_expr(content_of(message)?);
        let inner = inner.filter(|inner| Verb::of(inner.verb()).is_query()).ok_or_else(|| {
            Refusal::sorry("the :content must be a question, such as (stream-all :content (P ?x))")
        })?;
        let label = inner.get("reply-with").filter(|label| !label.is("nil")).map(Expr::to_buf);
        Ok((Query::new(Verb::of(inner.verb()), &inner)?, label))
    }

    pub fn weight(&self) -> usize {
        self.content.weight() + self.aspect.weight()
    }

    fn is_about(&self) -> bool {
        matches!(self.verb, Verb::AskAbout | Verb::StreamAbout)
    }

    fn wants_one(&self) -> bool {
        matches!(self.verb, Verb::Ask | Verb::AskOne | Verb::Evaluate)
    }

    /// The index keys that this query depends on. Its answers can change only when a fact under one
    /// of them is added or removed.
    pub fn keys(&self, facts: &Facts) -> Result<Vec<Key>, Refusal> {
        if self.is_about() {
            return Ok(vec![EVERY_FACT]);
        }
        let key = |goal| facts.key_of(term(goal), &Substitution::default());
        Ok(goals(self.content.as_expr())?.into_iter().map(key).collect())
    }

    pub fn answers(&self, facts: &Facts, steps: usize) -> Result<Answers, Refusal> {
        let search = Search::new(facts, steps);
        let content = self.content.as_expr();
        if self.is_about() && has_variable(content) {
            return Err(Refusal::sorry("what is asked about cannot have a variable"));
        }
        if self.is_about() {
            return search.mentioning(content);
        }
        if self.verb == Verb::AskIf {
            // The answer to `ask-if` is the content as it was asked, whichever fact proves it.
            let proved = ExprBuf::from("t");
            let proof = search.solve(&goals(content)?, proved.as_expr(), 1)?;
            return Ok(proof.iter().map(|_| Answer(self.content.clone())).collect());
        }
        let wanted = if self.wants_one() { 1 } else { usize::MAX };
        search.solve(&goals(content)?, self.aspect.as_expr(), wanted)
    }

    /// The messages that carry the answers, without a closing `eos`.
    pub fn messages(&self, facts: &Facts, asker: &Asker) -> Result<Vec<Performative>, Refusal> {
        let answers = self.answers(facts, MAX_STEPS)?;
        let each = answers.iter().map(|answer| answer.0.as_expr());
        Ok(match self.verb {
            Verb::AskIf if answers.is_empty() => vec![asker.say("untell", self.content.as_expr())],
            Verb::AskAll | Verb::AskAbout => vec![asker.tell_list(each)],
            Verb::Evaluate => each.map(|answer| asker.say("reply", answer)).collect(),
            _ => each.map(|answer| asker.say("tell", answer)).collect(),
        })
    }

    /// The whole response: the answers, then `eos` for a stream. If that is nothing at all, the
    /// question is refused with `sorry`.
    pub fn respond(&self, facts: &Facts, asker: &Asker) -> Result<Vec<Performative>, Refusal> {
        let mut messages = self.messages(facts, asker)?;
        if QuestionKind::of(self.verb) == QuestionKind::Stream {
            messages.push(asker.eos());
        }
        if messages.is_empty() {
            return Err(Refusal::sorry("no fact matches"));
        }
        Ok(messages)
    }
}
