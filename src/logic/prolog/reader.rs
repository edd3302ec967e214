//! Reads Prolog terms, by operator precedence over the tokens.

use super::tokens::{
    CLAUSE, OPERATORS, Operator, bare_atom, coded_integer, full_stop, number, quoted, skip_layout,
    variable,
};
use crate::logic::error::{Error, diagnose};
use crate::logic::kif::word_for;
use crate::logic::term::{LIST_OF, Term, Variables};
use crate::syntax::{Diagnostic, ExprBuf, shorten};

/// The deepest nesting. The reader is recursive, so this bounds its use of the stack.
const MAX_NESTING: usize = 100;

/// Why reading stopped, and the input that was left there.
enum Stop<'a> {
    Syntax(&'a str, String),
    Limit(Error),
}

impl From<Error> for Stop<'_> {
    fn from(error: Error) -> Self {
        Stop::Limit(error)
    }
}

impl Stop<'_> {
    fn within(self, text: &str) -> Error {
        match self {
            Stop::Syntax(rest, problem) => diagnose(text, text.len() - rest.len(), &problem).into(),
            Stop::Limit(error) => error,
        }
    }
}

type Parsed<'a, T = Term> = Result<(&'a str, T), Stop<'a>>;

fn expected<'a, T>(what: &str, rest: &'a str) -> Result<T, Stop<'a>> {
    let problem = match rest.split_whitespace().next() {
        None => format!("expected {what}, and the text ends"),
        Some(_) if rest.starts_with("/*") => "this comment is never closed".into(),
        Some(_) if rest.starts_with("<=") => "Prolog writes `=<`, and not `<=`".into(),
        Some(_) if rest.starts_with('?') && !rest.starts_with("?-") => {
            "a Prolog variable starts with a capital letter, and not with `?`".into()
        }
        Some(found) => format!("expected {what}, and found `{}`", shorten(found, 20)),
    };
    Err(Stop::Syntax(rest, problem))
}

/// Reads a text that is one term. A final stop is optional, and so is a `?-` before it.
pub(in crate::logic) fn read(text: &str, variables: &mut Variables) -> Result<Term, Error> {
    let mut whole = || {
        let input = skip_layout(text);
        let (rest, term) =
            Reader::new(variables).term(input.strip_prefix("?-").unwrap_or(input), CLAUSE, 0)?;
        let rest = full_stop(rest).map_or(rest, skip_layout);
        if rest.is_empty() { Ok(formula(&term)?) } else { expected("an operator or the end", rest) }
    };
    whole().map_err(|stop| stop.within(text))
}

/// Reads the clauses of a program, each with its offset. The last stop is optional.
pub(in crate::logic) fn read_clauses(
    text: &str,
) -> impl Iterator<Item = Result<(usize, Term, Variables), Diagnostic>> {
    let mut input = skip_layout(text);
    std::iter::from_fn(move || {
        // After an error, nothing is left.
        let start = Some(std::mem::take(&mut input)).filter(|rest| !rest.is_empty())?;
        let (offset, mut variables) = (text.len() - start.len(), Variables::default());
        let clause = Reader::new(&mut variables).term(start, CLAUSE, 0).and_then(|(rest, term)| {
            match full_stop(rest) {
                Some(rest) => input = skip_layout(rest),
                None if rest.is_empty() => {}
                None => return expected("an operator or a full stop", rest),
            }
            Ok(formula(&term)?)
        });
        if clause.as_ref().is_ok_and(|term| term.is("end_of_file")) {
            input = "";
            return None;
        }
        Some(match clause.map_err(|stop| stop.within(text)) {
            Ok(term) => Ok((offset, term, variables)),
            Err(Error::Syntax(diagnostic)) => Err(diagnostic),
            Err(limit) => Err(diagnose(text, offset, &limit.to_string())),
        })
    })
}

fn is_chain(term: &Term) -> bool {
    term.has_head("and") || term.has_head("or")
}

/// A formula whose data is as Prolog has it. The goals `a, b, c` stay one run, whatever their number.
fn formula(term: &Term) -> Result<Term, Error> {
    let joins_goals = is_chain(term) || term.has_head("not") || term.has_head("<=");
    if joins_goals { term.map(formula) } else { data(term) }
}

/// In data, `(1, 2, 3)` is the pair of 1 and `(2, 3)`.
fn data(term: &Term) -> Result<Term, Error> {
    if !term.any(&mut is_chain) {
        return Ok(term.clone());
    }
    let term = term.map(data)?;
    match term.items() {
        [name, before @ .., last] if is_chain(&term) => {
            let pair = |rest, item: &Term| Term::list(vec![name.clone(), item.clone(), rest]);
            before.iter().rev().try_fold(last.clone(), pair)
        }
        _ => Ok(term),
    }
}

fn find_operator(spelling: &str, is_infix: bool) -> Option<Operator> {
    OPERATORS.iter().find(|own| own.spelling == spelling && own.left.is_some() == is_infix).copied()
}

/// The infix operator that `input` starts with.
fn infix(input: &str) -> Option<(&str, Operator)> {
    let (rest, spelling) =
        input.strip_prefix(',').map(|rest| (rest, ",")).or(bare_atom(input).ok())?;
    Some((rest, find_operator(spelling, true)?))
}

/// Each method skips the layout after what it has read.
struct Reader<'v> {
    variables: &'v mut Variables,
    /// Whether a comma or a bar ends the term, and is no operator.
    is_in_argument: bool,
}

impl<'v> Reader<'v> {
    fn new(variables: &'v mut Variables) -> Self {
        Reader { variables, is_in_argument: false }
    }

    /// A term of any priority inside brackets.
    fn enclosed<'a>(&mut self, input: &'a str, is_argument: bool, depth: usize) -> Parsed<'a> {
        let outside = std::mem::replace(&mut self.is_in_argument, is_argument);
        let term = self.term(input, CLAUSE, depth + 1);
        self.is_in_argument = outside;
        term
    }

    fn infix<'a>(&self, input: &'a str) -> Option<(&'a str, Operator)> {
        match input.strip_prefix('|') {
            _ if self.is_in_argument && input.starts_with([',', '|']) => None,
            Some(rest) => Some((rest, find_operator(";", true)?)),
            None => infix(input),
        }
    }

    /// `term = operand *(infix term)`, with no operator above the priority `most`.
    fn term<'a>(&mut self, input: &'a str, most: u16, depth: usize) -> Parsed<'a> {
        if depth > MAX_NESTING {
            return Err(
                Error::TooLarge(format!("a term can have at most {MAX_NESTING} levels")).into()
            );
        }
        let (mut rest, (mut left, mut priority)) = self.operand(skip_layout(input), most, depth)?;
        rest = skip_layout(rest);
        while let Some((_, operator)) = self.infix(rest)
            && operator.priority <= most
            && operator.left >= Some(priority)
        {
            let mut items = vec![Term::word(operator.word), left];
            while let Some((after, next)) = self.infix(rest)
                && (items.len() == 2 || operator.is_chain() && next.word == operator.word)
            {
                let right;
                (rest, right) = self.term(after, operator.right, depth + 1)?;
                items.push(right);
            }
            left = Term::list(items)?;
            priority = operator.priority;
        }
        Ok((rest, left))
    }

    /// A term without an infix operator at its top, and its priority.
    fn operand<'a>(&mut self, input: &'a str, most: u16, depth: usize) -> Parsed<'a, (Term, u16)> {
        let (rest, term) = if let Ok((rest, integer)) = coded_integer(input) {
            (rest, Term::word(&integer.to_string()))
        } else if let Ok((rest, digits)) = number(input) {
            (rest, Term::word(digits))
        } else if let Ok((rest, name)) = variable(input) {
            if rest.starts_with('(') {
                let why = "a predicate starts with a small letter; a capital starts a variable";
                return Err(Stop::Syntax(input, why.into()));
            }
            (rest, self.variables.named(name))
        } else if let Some(rest) = input.strip_prefix('(') {
            let (rest, term) = self.enclosed(rest, false, depth)?;
            (closing(')', "an operator or `)`", rest)?, term)
        } else if let Some(rest) = input.strip_prefix("{}") {
            self.compound("{}", rest, depth)?
        } else if let Some(rest) = input.strip_prefix('{') {
            let (rest, term) = self.enclosed(rest, false, depth)?;
            let braced = Term::list(vec![word_for("{}", true), term])?;
            (closing('}', "an operator or `}`", rest)?, braced)
        } else if let Some(rest) = input.strip_prefix('[') {
            self.list(skip_layout(rest), depth)?
        } else if let Some(quote) = input.chars().next().filter(|first| matches!(first, '\'' | '"'))
        {
            let unclosed = "this quote is not closed on its line, or has an unknown escape";
            let (rest, text) =
                quoted(quote, input).map_err(|_| Stop::Syntax(input, unclosed.into()))?;
            match quote {
                '"' => (rest, Term::literal(ExprBuf::string(&text).as_expr())),
                _ => self.compound(&text, rest, depth)?,
            }
        } else {
            return self.atom_or_prefix(input, most, depth);
        };
        Ok((rest, (term, 0)))
    }

    fn atom_or_prefix<'a>(
        &mut self,
        input: &'a str,
        most: u16,
        depth: usize,
    ) -> Parsed<'a, (Term, u16)> {
        let is_stray = full_stop(input).is_some() || input.starts_with("/*");
        let (rest, name) = match bare_atom(input) {
            Ok((_, "?")) => return expected("a term", input),
            Ok(found) if !is_stray => found,
            _ => return expected("a term", input),
        };
        let next = skip_layout(rest);
        let has_operand = !next.is_empty()
            && !next.starts_with([')', ']', '}', ',', '|'])
            && full_stop(next).is_none()
            && infix(next).is_none_or(|(_, operator)| matches!(operator.spelling, "-" | "+"));
        if let Some(operator) = find_operator(name, false)
            && has_operand
            && !rest.starts_with('(')
        {
            let priority = operator.priority.min(most);
            let (rest, operand) = self.term(rest, priority, depth + 1)?;
            return Ok((rest, (Term::list(vec![Term::word(operator.word), operand])?, priority)));
        }
        let (rest, term) = self.compound(name, rest, depth)?;
        Ok((rest, (term, 0)))
    }

    /// `compound = atom ["(" arguments ")"]`
    fn compound<'a>(&mut self, name: &str, input: &'a str, depth: usize) -> Parsed<'a> {
        let Some(rest) = input.strip_prefix('(') else { return Ok((input, word_for(name, false))) };
        let (rest, mut items) = self.arguments(word_for(name, true), rest, depth)?;
        let rest = closing(')', "a comma or `)`", rest)?;
        // `','(a, b)` is `(a, b)`, and `'[|]'(a, b)` is `[a|b]`.
        if let ("[|]", [_, first, tail]) = (name, &items[..]) {
            return Ok((
                rest,
                Term::with_rest(vec![Term::word(LIST_OF), first.clone()], tail.clone())?,
            ));
        }
        if matches!((name, items.len() - 1), ("," | ";" | ":-", 2) | ("\\+", 1))
            && let Some(operator) = find_operator(name, items.len() == 3)
        {
            items[0] = Term::word(operator.word);
        }
        Ok((rest, Term::list(items)?))
    }

    /// `list = "[" [arguments ["|" term]] "]"`
    fn list<'a>(&mut self, input: &'a str, depth: usize) -> Parsed<'a> {
        if let Some(rest) = input.strip_prefix(']') {
            return Ok((rest, Term::list(vec![Term::word(LIST_OF)])?));
        }
        let (rest, items) = self.arguments(Term::word(LIST_OF), input, depth)?;
        let Some(rest) = rest.strip_prefix('|') else {
            return Ok((closing(']', "a comma, `|` or `]`", rest)?, Term::list(items)?));
        };
        let (rest, tail) = self.enclosed(rest, true, depth)?;
        Ok((closing(']', "`]`", rest)?, Term::with_rest(items, tail)?))
    }

    /// `arguments = term *("," term)`. They are returned after `head`.
    fn arguments<'a>(
        &mut self,
        head: Term,
        mut input: &'a str,
        depth: usize,
    ) -> Parsed<'a, Vec<Term>> {
        let mut items = vec![head];
        loop {
            let (rest, item) = self.enclosed(input, true, depth)?;
            items.push(item);
            match rest.strip_prefix(',') {
                Some(rest) => input = rest,
                None => return Ok((rest, items)),
            }
        }
    }
}

fn closing<'a>(bracket: char, what: &str, input: &'a str) -> Result<&'a str, Stop<'a>> {
    input.strip_prefix(bracket).map_or_else(|| expected(what, input), Ok)
}
