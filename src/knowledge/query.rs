//! What each kind of question asks for, and the messages that answer it.

use super::asker::{Asker, Refusal, content_of};
use super::content::{Content, check_notation, inheriting};
use super::engine::Goal;
use super::facts::Facts;
use super::limits::Limits;
use crate::conversation::QuestionKind;
use crate::logic::{self, Budget, CompiledQuery, Notation, Search, Term, Tracking};
use crate::message::Verb;
use crate::syntax::{Expr, ExprBuf, Performative, Writer};

/// A question about the facts.
#[derive(Debug)]
pub(super) struct Query {
    pub verb: Verb,
    /// The `:content` as it was written.
    pub asked: ExprBuf,
    pub content: Content,
    question: Plan,
    /// Why an `evaluate` that has no match can have no value either.
    no_value: Option<logic::Error>,
    explains: bool,
}

/// A question in the form that its solver takes.
#[derive(Debug)]
enum Plan {
    Solver(CompiledQuery),
    Engine(Goal),
}

/// Checks that this many answers, of this length together, may be given.
pub(super) fn check_answers(count: usize, bytes: usize, limits: &Limits) -> Result<(), Refusal> {
    let Limits { max_answers, max_answer_bytes, .. } = *limits;
    if count > max_answers || bytes > max_answer_bytes {
        return Err(Refusal::TooLarge(format!(
            "there are more than {max_answers} answers, or more than {max_answer_bytes} bytes of them"
        )));
    }
    Ok(())
}

impl Query {
    /// The question in `message`, read as if its verb were `verb`.
    pub fn new(verb: Verb, message: &Performative, facts: &Facts) -> Result<Self, Refusal> {
        let asked = content_of(message)?;
        if let Some(engine) = &facts.engine
            && let Some((goal, content)) = engine.goal(verb, message)?
        {
            let (asked, question) = (asked.to_buf(), Plan::Engine(goal));
            return Ok(Query { verb, asked, content, question, no_value: None, explains: false });
        }
        let is_about = matches!(verb, Verb::AskAbout | Verb::StreamAbout);
        let notation = match Notation::of(asked, message.get("language")) {
            // Facts can hold strings, so a string that is asked about is not KIF.
            Notation::KifInString if is_about => Notation::Kif,
            notation => notation,
        };
        let content = Content::in_notation(asked, notation, message)?;
        if !is_about {
            check_notation(asked, notation)?;
            content.check_aspect()?;
        }
        let Content { text, aspect, .. } = &content;
        let mut no_value = None;
        let question = match verb {
            _ if is_about => CompiledQuery::about(&text.term),
            // The answer to `ask-if` is the content as it was asked, whatever proves it.
            Verb::AskIf => CompiledQuery::new(text, &Term::word("t"))?,
            Verb::Evaluate => {
                match (CompiledQuery::new(text, aspect), CompiledQuery::value_of(text)) {
                    (Ok(matches), Ok(value)) => matches.lenient().or_else(value),
                    (Err(logic::Error::NoPredicate), value) => value?,
                    (matches, value) => {
                        no_value = value.err();
                        matches?.lenient()
                    }
                }
            }
            Verb::Ask | Verb::AskOne if notation != Notation::Prolog && *aspect == text.term => {
                CompiledQuery::new(text, aspect)?.or_equations_of(text)?
            }
            _ => CompiledQuery::new(text, aspect)?,
        };
        let question = Plan::Solver(question);
        let explains = message.get("explain").is_some_and(Expr::is_true);
        Ok(Query { verb, asked: asked.to_buf(), content, question, no_value, explains })
    }

    /// The question that `message` wraps, and that question's own label. `monitor` and
    /// `generator` stand for a wrapper around `stream-all`.
    pub fn inside(
        message: &Performative,
        facts: &Facts,
    ) -> Result<(Self, Option<ExprBuf>), Refusal> {
        if matches!(Verb::of(message.verb()), Verb::Monitor | Verb::Generator) {
            return Ok((Query::new(Verb::StreamAll, message, facts)?, None));
        }
        let inner = Performative::from_expr(content_of(message)?);
        let inner = inner.filter(|inner| Verb::of(inner.verb()).is_query()).ok_or_else(|| {
            Refusal::sorry("the :content must be a question, such as (stream-all :content (P ?x))")
        })?;
        let inner = inheriting(inner, message);
        let label = inner.get("reply-with").filter(|label| !label.is("nil")).map(Expr::to_buf);
        Ok((Query::new(Verb::of(inner.verb()), &inner, facts)?, label))
    }

    pub fn weight(&self) -> usize {
        let question = match &self.question {
            Plan::Solver(question) => question.weight(),
            Plan::Engine(goal) => goal.text.len(),
        };
        let Content { text, aspect, context, .. } = &self.content;
        let terms = [&text.term, aspect].into_iter().chain(context);
        self.asked.weight() + terms.map(Term::weight).sum::<usize>() + question
    }

    pub fn is_same(&self, other: &Query) -> bool {
        (self.verb, &self.asked) == (other.verb, &other.asked)
            && self.content.aspect == other.content.aspect
            && self.content.context == other.content.context
    }

    /// Whether only its first answer is given.
    pub fn wants_one(&self) -> bool {
        matches!(self.verb, Verb::Ask | Verb::AskOne | Verb::AskIf | Verb::Evaluate)
    }

    /// Searches for one answer or for all, as the verb asks.
    pub fn search(
        &self,
        facts: &Facts,
        tracking: Tracking,
        budget: Budget,
    ) -> Result<Search, Refusal> {
        // One answer too many shows that there are too many.
        let wanted = if self.wants_one() { 1 } else { facts.limits.max_answers.saturating_add(1) };
        self.search_for(wanted, facts, tracking, budget)
    }

    pub fn search_for(
        &self,
        wanted: usize,
        facts: &Facts,
        tracking: Tracking,
        budget: Budget,
    ) -> Result<Search, Refusal> {
        let seen = (facts.base(), facts.base().view(self.content.context.as_ref()));
        let search = match &self.question {
            Plan::Solver(question) => Search::run(seen, question, wanted, tracking, budget)?,
            Plan::Engine(goal) => Search::given(seen.1, goal.solve(&self.content, wanted, budget)?),
        };
        if let (None, Some(why)) = (search.answers().next(), search.doubt()) {
            return Err(Refusal::sorry(why));
        }
        let bytes = search.answers().map(Term::bytes).sum();
        check_answers(search.answers().count(), bytes, &facts.limits)?;
        Ok(search)
    }

    /// Begins a message whose content is one answer.
    pub fn begin_answer(&self, mut message: Writer, answer: Option<&Term>) -> Writer {
        let content = match answer {
            Some(answer) if self.verb != Verb::AskIf => &self.content.write(answer),
            _ => &self.asked,
        };
        self.content.add_to(&mut message, content);
        message
    }

    /// The messages that carry the answers, without a closing `eos`.
    pub fn messages(&self, facts: &Facts, asker: &Asker) -> Result<Vec<Performative>, Refusal> {
        self.messages_and_doubt(facts, asker).map(|(messages, _)| messages)
    }

    /// As `messages`, with a remark if there may be more answers.
    fn messages_and_doubt(
        &self,
        facts: &Facts,
        asker: &Asker,
    ) -> Result<(Vec<Performative>, Option<String>), Refusal> {
        let explains = self.explains && self.wants_one();
        let tracking = if explains { Tracking::Derivations } else { Tracking::Nothing };
        let search = self.search(facts, tracking, facts.limits.budget())?;
        let doubt = search.doubt().map(|why| format!("there may be more answers: {why}"));
        let is_empty = search.answers().next().is_none();
        if let (true, Some(error)) = (is_empty, &self.no_value) {
            return Err(error.clone().into());
        }
        let mut whole = match self.verb {
            Verb::AskIf if is_empty => self.begin_answer(asker.begin("untell"), None),
            Verb::AskAll | Verb::AskAbout => {
                let mut list = asker.begin("tell");
                let answers = match &self.question {
                    Plan::Solver(_) => self.content.write_all(search.answers()),
                    Plan::Engine(goal) => goal.write_all(search.answers(), &self.content),
                };
                self.content.add_to(&mut list, &answers);
                list
            }
            _ => {
                let verb = if self.verb == Verb::Evaluate { "reply" } else { "tell" };
                let mut messages = Vec::new();
                for answer in search.answers() {
                    let mut message = self.begin_answer(asker.begin(verb), Some(answer));
                    if explains {
                        message
                            .key("because")
                            .expr(because(&search, answer, &facts.limits)?.as_expr());
                    }
                    messages.push(message.finish_message());
                }
                return Ok((messages, doubt));
            }
        };
        if let Some(comment) = if is_empty { self.hint(facts) } else { doubt } {
            whole.key("comment").string(&comment);
        }
        Ok((vec![whole.finish_message()], None))
    }

    /// The whole response: the answers, then `eos` for a stream. If that is nothing at all, the
    /// question is refused with `sorry`.
    pub fn respond(&self, facts: &Facts, asker: &Asker) -> Result<Vec<Performative>, Refusal> {
        let (mut messages, doubt) = self.messages_and_doubt(facts, asker)?;
        let hint = if messages.is_empty() { self.hint(facts) } else { doubt };
        if QuestionKind::of(self.verb) == QuestionKind::Stream {
            let mut eos = asker.begin("eos");
            if let Some(hint) = &hint {
                eos.key("comment").string(hint);
            }
            messages.push(eos.finish_message());
        }
        if messages.is_empty() {
            let why = match self.verb {
                Verb::Evaluate => "no fact matches, and it has no value",
                _ => "no fact matches",
            };
            return Err(Refusal::Sorry(hint.map_or(why.into(), |hint| format!("{why}; {hint}"))));
        }
        Ok(messages)
    }

    /// Advice for a question that has found nothing.
    fn hint(&self, facts: &Facts) -> Option<String> {
        if matches!(self.verb, Verb::AskAbout | Verb::StreamAbout) {
            return None;
        }
        facts.base().spelling_hint(&self.content.text).or_else(|| self.hint_at_variables(facts))
    }

    /// Advice for a question that would find something if its capital letters were variables.
    fn hint_at_variables(&self, facts: &Facts) -> Option<String> {
        let mut text = self.content.text.clone();
        if !text.term.is_ground() || text.notation == Notation::Prolog {
            return None;
        }
        text.term = text.term.with_capitals_as_variables(&mut text.variables).ok()?;
        if text.term.is_ground() {
            return None;
        }
        let question = CompiledQuery::new(&text, &text.term).ok()?;
        let seen = (facts.base(), facts.base().view(self.content.context.as_ref()));
        let search =
            Search::run(seen, &question, 1, Tracking::Nothing, facts.limits.budget()).ok()?;
        search.answers().next()?;
        let meant = Notation::Kif.write(&text.term, &text.variables);
        Some(format!("a variable starts with a question mark, as ?x does: try {meant}"))
    }
}

/// The facts and rules that an answer rests on.
fn because(search: &Search, answer: &Term, limits: &Limits) -> Result<ExprBuf, Refusal> {
    let mut list = Writer::new();
    list.open();
    for premise in search.proof(answer).premises() {
        list.expr(premise.sentence.as_told().as_expr());
        check_answers(1, list.len(), limits)?;
    }
    Ok(list.finish())
}
