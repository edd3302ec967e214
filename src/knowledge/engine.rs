//! The seam behind which a whole Prolog can answer in place of our solver.
//!
//! The base still keeps every fact and rule, so its verbs, limits and adverts work as ever. It
//! passes each change on to the engine, and leaves the solving of goals to it.

use std::fmt::Debug;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::asker::{Refusal, content_of};
use super::content::{Content, scope_of};
use crate::logic::{Budget, Entry, Error, Notation, Predicate, Scope, Sentence, Term, interchange};
use crate::message::Verb;
use crate::syntax::{Expr, ExprBuf, Performative};

/// A Prolog that holds a program. All that goes in and comes out is Prolog's text.
pub(crate) trait Engine: Debug + Send + Sync {
    /// The different answers to a goal, in the order found.
    fn solve(&self, goal: &Goal, wanted: usize, steps: usize) -> Result<Vec<String>, EngineError>;

    /// Adds a clause. A predicate's clauses are tried in the order of their numbers, and the
    /// program's own are numbered from 1.
    fn add(&self, number: u64, clause: &str, ontology: Option<&str>) -> Result<(), EngineError>;

    fn remove(&self, number: u64);
}

/// The program that an engine has loaded.
pub(crate) struct Listing {
    pub clauses: Vec<Clause>,
    /// Whether all of its clauses and directives were taken.
    pub is_whole: bool,
}

pub(crate) struct Clause {
    pub name: String,
    pub arity: u32,
    pub text: String,
    pub is_fact: bool,
}

#[derive(Debug)]
pub(crate) struct Goal {
    engine: Arc<dyn Engine>,
    pub text: String,
    /// What each answer is an instance of, if that is not the goal.
    pub template: Option<String>,
    pub ontology: Option<String>,
    pub form: Form,
}

/// How an answer is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    /// As the program would write it.
    Whole,
    /// Likewise, but fit to stand in a list.
    Item,
    /// With only the operators that our reader knows.
    Plain,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum EngineError {
    #[error("{0}")]
    CannotTell(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Syntax(String),
    #[error("{0}")]
    TooLarge(String),
}

impl From<EngineError> for Refusal {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::CannotTell(why) => Refusal::Sorry(why),
            EngineError::Invalid(why) => Refusal::Invalid(why),
            EngineError::Syntax(why) => Refusal::Syntax(why),
            EngineError::TooLarge(why) => Refusal::TooLarge(why),
        }
    }
}

fn not_offered(what: &str) -> Error {
    Error::Unsupported(format!(
        "this base is run by SWI-Prolog, which offers no {what}; --engine builtin does"
    ))
}

/// The name by which the engine knows the ontology of a scope.
fn ontology_in(scope: Option<&Term>) -> Result<Option<String>, Error> {
    let Scope { ontology, context: None } = Scope::of(scope) else {
        return Err(not_offered("contexts"));
    };
    let written = ontology.map(|name| Notation::Kif.write(name, &Default::default()));
    Ok(written.map(|name| name.as_expr().as_str().to_ascii_lowercase()))
}

/// Refuses a fact that the base takes for one that it has, where Prolog may not, as with 1 and 1.0.
pub(super) fn check_twins(own: &Entry, told: &Entry) -> Result<(), Error> {
    let held = interchange::clause(&own.sentence)?;
    if own.sentence.is_rule() || held == interchange::clause(&told.sentence)? {
        return Ok(());
    }
    Err(Error::Unsupported(format!("the base has that as {held}, and cannot hold both spellings")))
}

/// The engine of a base, and how far the base's own copy of the program can be trusted.
#[derive(Debug)]
pub(super) struct Attached {
    engine: Arc<dyn Engine>,
    is_whole: bool,
    /// The predicates with a fact that our reader cannot read, or cannot tell from another.
    unread: HashSet<Predicate>,
}

impl Attached {
    /// Also returns one sentence for each of the program's clauses.
    pub fn new(engine: Box<dyn Engine>, program: &Listing) -> Result<(Self, Vec<Sentence>), Error> {
        let (mut sentences, mut unread) = (Vec::new(), HashSet::default());
        let mut spellings = HashMap::default();
        for Clause { name, arity, text, is_fact } in &program.clauses {
            let (sentence, is_read) = interchange::listed(name, *arity, text)?;
            let is_alone = *spellings.entry(sentence.term.clone()).or_insert(text) == text;
            if *is_fact && !(is_read && is_alone) {
                unread.extend(sentence.heads().iter().filter_map(Term::predicate));
            }
            sentences.push(sentence);
        }
        Ok((Attached { engine: engine.into(), is_whole: program.is_whole, unread }, sentences))
    }

    /// Passes new entries on to the engine: all of them, or none.
    pub fn add_all(&self, entries: &[&Entry]) -> Result<(), Error> {
        for (place, entry) in entries.iter().enumerate() {
            if let Err(error) = self.add(entry) {
                for added in &entries[..place] {
                    self.remove(added);
                }
                return Err(error);
            }
        }
        Ok(())
    }

    fn add(&self, entry: &Entry) -> Result<(), Error> {
        let ontology = ontology_in(entry.context.as_ref())?;
        let clause = interchange::clause(&entry.sentence)?;
        let added = self.engine.add(entry.number, &clause, ontology.as_deref());
        added.map_err(|why| Error::Unsupported(why.to_string()))
    }

    pub fn remove(&self, entry: &Entry) {
        self.engine.remove(entry.number);
    }

    pub fn check_deletion_of(&self, entry: &Entry) -> Result<(), Refusal> {
        if entry.sentence.is_rule() { Ok(()) } else { self.check_deletion(entry.term()) }
    }

    /// Refuses to delete by a goal that could miss a fact, or take the wrong one.
    pub fn check_deletion(&self, goal: &Term) -> Result<(), Refusal> {
        if goal.predicate().map_or(self.unread.is_empty(), |own| !self.unread.contains(&own)) {
            return Ok(());
        }
        Err(Refusal::sorry("some of those facts have a form that only SWI-Prolog can match"))
    }

    /// The goal that a question asks, and its content. It is `None` if the question needs no rules,
    /// being about the stored facts, or a sum.
    ///
    /// Prolog passes through unread in both directions, so that the program's own operators hold.
    /// Our terms then hold it as a string.
    pub fn goal(
        &self,
        verb: Verb,
        message: &Performative,
    ) -> Result<Option<(Goal, Content)>, Refusal> {
        if message.get("explain").is_some_and(Expr::is_true) {
            return Err(not_offered("explanations, as :explain asks for").into());
        }
        let ontology = ontology_in(scope_of(message)?.as_ref())?;
        if matches!(verb, Verb::AskAbout | Verb::StreamAbout) {
            if self.is_whole && self.unread.is_empty() {
                return Ok(None);
            }
            let why = "not all of the program's facts can be listed; ask for one predicate's";
            return Err(Refusal::sorry(why));
        }
        let is_calculation = |content: Content| interchange::is_calculation(&content.text);
        if verb == Verb::Evaluate && Content::of(message).is_ok_and(is_calculation) {
            return Ok(None);
        }
        let (asked, language) = (content_of(message)?, message.get("language"));
        let (content, text, template, form);
        if Notation::of(asked, language) == Notation::Prolog {
            let mut unread = Content::in_notation(asked, Notation::Kif, message)?;
            unread.language = language.map(Expr::to_buf);
            (content, text) = (unread, asked.text().into_owned());
            template = message.get("aspect").map(|aspect| aspect.text().into_owned());
            form = if verb == Verb::AskAll { Form::Item } else { Form::Whole };
        } else {
            content = Content::of(message)?;
            content.check_aspect()?;
            text = interchange::goal(&content.text.term)?;
            template = Some(interchange::values_template(&content.aspect, &content.text));
            form = Form::Plain;
        }
        // The answer to `ask-if` is the content as it was asked, whatever proves it.
        let (template, form) = match verb {
            Verb::AskIf => (Some("t".into()), Form::Whole),
            _ => (template, form),
        };
        Ok(Some((Goal { engine: self.engine.clone(), text, template, ontology, form }, content)))
    }
}

impl Goal {
    pub(super) fn solve(
        &self,
        content: &Content,
        wanted: usize,
        budget: Budget,
    ) -> Result<Vec<Term>, Refusal> {
        let mut answers = Vec::new();
        for text in self.engine.solve(self, wanted, budget.steps_left())? {
            answers.push(match self.form {
                Form::Plain => interchange::fill_in(&content.aspect, &content.text, &text)?,
                Form::Whole | Form::Item => interchange::verbatim(&text),
            });
        }
        Ok(answers)
    }

    /// Writes answers as one list.
    pub(super) fn write_all<'a>(
        &self,
        answers: impl Iterator<Item = &'a Term>,
        content: &Content,
    ) -> ExprBuf {
        if self.form == Form::Plain {
            return content.write_all(answers);
        }
        let items: Vec<_> =
            answers.map(|it| content.write(it).as_expr().text().into_owned()).collect();
        ExprBuf::string(&format!("[{}]", items.join(",")))
    }
}
