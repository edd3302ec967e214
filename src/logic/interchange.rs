//! Terms as the text of a whole Prolog, and back, for a base whose questions an engine answers.

use super::error::{Error, Result};
use super::notation::{Notation, Text};
use super::number::is_arithmetic;
use super::operators::{as_goal, is_function, is_operator};
use super::prolog;
use super::sentence::{Sentence, sentences};
use super::term::{Term, Variables};
use crate::syntax::ExprBuf;

/// Prints a term. Its variables are named by their numbers, so two texts can share them.
fn print(term: &Term) -> String {
    prolog::print(term, &Variables::default())
}

fn only_in_prolog(what: &str) -> Error {
    Error::Unsupported(format!(
        "SWI-Prolog is not given {what} in KIF; write it in a string, with `:language prolog`"
    ))
}

/// Whether this is arithmetic alone, which needs no facts and so no engine.
pub(crate) fn is_calculation(text: &Text) -> bool {
    is_arithmetic(&text.term)
}

/// A KIF formula as a Prolog goal with the same meaning.
pub(crate) fn goal(formula: &Term) -> Result<String> {
    let head = formula.head().unwrap_or_default().to_ascii_lowercase();
    Ok(match (head.as_str(), formula.arguments()) {
        ("and", parts) => conjunction(parts)?,
        ("or", parts) => joined(parts.iter(), ";", "fail")?,
        ("not", [part]) => format!("\\+({})", goal(part)?),
        ("=", [left, right]) => equation(left, right)?,
        ("/=" | "!=", [left, right]) => format!("\\+({})", equation(left, right)?),
        (test @ ("<" | ">" | ">=" | "=<" | "<="), [left, right]) => {
            format!("{}(({}),({}))", test.replace("<=", "=<"), print(left), print(right))
        }
        (operator, _) if is_operator(operator) => {
            return Err(only_in_prolog(&format!("this `{operator}`")));
        }
        _ => format!("({})", simple_goal(formula)?),
    })
}

fn simple_goal(goal: &Term) -> Result<String> {
    as_goal(goal, Notation::Prolog).predicate().ok_or(Error::NoPredicate)?;
    goal.arguments().iter().try_for_each(check_data)?;
    Ok(print(goal))
}

/// KIF would work out arithmetic wherever it stands, and Prolog would not.
fn check_data(term: &Term) -> Result<()> {
    if term.any(&mut is_arithmetic) {
        return Err(only_in_prolog("arithmetic outside a comparison"));
    }
    Ok(())
}

/// In KIF a test waits for its variables, so the tests go last.
fn conjunction(parts: &[Term]) -> Result<String> {
    let mut parts: Vec<_> = parts.iter().collect();
    parts.sort_by_key(|part| match part.head().map(str::to_ascii_lowercase).as_deref() {
        Some("=") => 1,
        Some("and" | "or") | None => 0,
        Some(word) if is_operator(word) => 2,
        Some(_) => 0,
    });
    joined(parts.into_iter(), ",", "true")
}

fn joined<'a>(parts: impl Iterator<Item = &'a Term>, by: &str, empty: &str) -> Result<String> {
    let goals = parts.map(goal).collect::<Result<Vec<_>>>()?;
    Ok(if goals.is_empty() { empty.into() } else { format!("({})", goals.join(by)) })
}

fn equation(left: &Term, right: &Term) -> Result<String> {
    if is_function(left) || is_function(right) {
        return Err(only_in_prolog("the value of a function"));
    }
    let (other, sum) = if is_arithmetic(left) { (right, left) } else { (left, right) };
    if !is_arithmetic(sum) {
        [left, right].into_iter().try_for_each(check_data)?;
        return Ok(format!("=(({}),({}))", print(left), print(right)));
    }
    let (other, sum) = (print(other), print(sum));
    Ok(format!("(var(({other}))->({other}) is ({sum});({other})=:=({sum}))"))
}

/// The question's variables, as a list. Those that are not in `aspect` are left out as `0`, so that
/// answers which differ only there count as one.
pub(crate) fn values_template(aspect: &Term, question: &Text) -> String {
    let mut wanted = vec![Term::word("0"); question.variables.len() as usize];
    aspect.visit_variables(&mut |number| {
        if let Some(place) = wanted.get_mut(number as usize) {
            *place = Term::Var(number);
        }
    });
    prolog::print_all(&wanted, &Variables::default())
}

/// `aspect` with the values in one answer to [`values_template`].
pub(crate) fn fill_in(aspect: &Term, question: &Text, values: &str) -> Result<Term> {
    // One that is still unbound keeps its number.
    let mut variables = Variables::default();
    for number in 0..question.variables.len() {
        variables.named(&print(&Term::Var(number)));
    }
    let values = prolog::read(values, &mut variables).map_err(|_| {
        Error::Unsupported("an answer has no form in KIF; ask with `:language prolog`".into())
    })?;
    let value = |number| values.arguments().get(number as usize).cloned();
    aspect.substitute(&mut |number| value(number).unwrap_or(Term::Var(number)))
}

/// The clause that says what a sentence does.
pub(crate) fn clause(sentence: &Sentence) -> Result<String> {
    let told = sentence.as_told();
    if let Some(prolog) = told.as_expr().as_string() {
        return Ok(prolog.into());
    }
    let text = Text::read(told.as_expr(), Notation::Kif)?;
    if !sentence.is_rule() {
        return simple_goal(&text.term);
    }
    let mut rule = &text.term;
    while let (true, [names, inner]) = (rule.has_head("forall"), rule.arguments())
        && names.items().iter().all(|name| matches!(name, Term::Var(_)))
    {
        rule = inner;
    }
    match (rule.head(), rule.arguments()) {
        (Some("=>"), [body @ .., head]) | (Some("<=" | "<=="), [head, body @ ..])
            if !head.head().is_some_and(is_operator) =>
        {
            Ok(format!("({}):-{}", simple_goal(head)?, conjunction(body)?))
        }
        _ => Err(only_in_prolog("a rule of this form")),
    }
}

/// The sentences that an engine is told. A Prolog rule is kept whole, whatever it calls.
pub(crate) fn told(text: &Text) -> Result<Vec<Sentence>> {
    if text.notation != Notation::Prolog {
        return sentences(text);
    }
    if text.term.has_head(":-") || text.term.has_head("|?-|") {
        return Err(Error::Unsupported("a directive belongs in the program's file".into()));
    }
    if let Ok(facts) = sentences(text)
        && !facts.iter().any(Sentence::is_rule)
    {
        return Ok(facts);
    }
    let head = match text.term.arguments() {
        [head, _] if text.term.has_head("<=") => head,
        _ => &text.term,
    };
    let head = as_goal(head, Notation::Prolog);
    head.predicate().ok_or(Error::NoPredicate)?;
    let told = Notation::Prolog.write(&text.term, &text.variables);
    Sentence::uncompiled(&text.term, head, told).map(|rule| vec![rule])
}

/// The sentence for one clause of an engine's program, and whether our reader could read it.
pub(crate) fn listed(name: &str, arity: u32, clause: &str) -> Result<(Sentence, bool)> {
    let told = ExprBuf::string(clause);
    let read = Text::read(told.as_expr(), Notation::Prolog).and_then(|it| self::told(&it));
    if let Ok(Ok([sentence])) = read.map(<[Sentence; 1]>::try_from) {
        return Ok((sentence, true));
    }
    let head =
        Term::list([Term::word(name)].into_iter().chain((0..arity).map(Term::Var)).collect());
    Ok((Sentence::uncompiled(&Term::literal(told.as_expr()), head?, told)?, false))
}

/// One answer that is passed on as the engine wrote it.
pub(crate) fn verbatim(answer: &str) -> Term {
    Term::literal(ExprBuf::string(answer).as_expr())
}
