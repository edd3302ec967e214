//! Prints terms as Prolog, with no spaces but those that keep two tokens apart.

use std::sync::LazyLock;

use foldhash::HashSet;

use super::tokens::{
    ARGUMENT, CLAUSE, OPERATORS, Operator, is_name_character, is_symbol, number, starts_atom,
};
use crate::logic::atom::Kind;
use crate::logic::kif::{functor_of, name_of};
use crate::logic::number::rounded;
use crate::logic::term::{LIST_OF, List, Term, Variables};

pub(in crate::logic) fn print(term: &Term, variables: &Variables) -> String {
    let mut printer = Printer { text: String::new(), variables };
    printer.term(term, CLAUSE);
    printer.text
}

/// Prints terms as one list.
pub(in crate::logic) fn print_all<'a>(
    terms: impl IntoIterator<Item = &'a Term>,
    variables: &Variables,
) -> String {
    let mut printer = Printer { text: "[".into(), variables };
    printer.arguments(terms);
    printer.text + "]"
}

struct Printer<'a> {
    text: String,
    variables: &'a Variables,
}

/// A quick test that spares most words a search of the operators.
fn may_be_operator(atom: &Term) -> bool {
    static FINGERPRINTS: LazyLock<HashSet<u32>> = LazyLock::new(|| {
        let words = OPERATORS.iter().flat_map(|operator| [operator.word, operator.spelling]);
        words.map(|word| Term::word(word).fingerprint()).collect()
    });
    FINGERPRINTS.contains(&atom.fingerprint())
}

/// The operator that a list is written with.
fn operator_of(list: &List) -> Option<Operator> {
    let (head, count) =
        (list.items.first().filter(|head| may_be_operator(head))?, list.items.len() - 1);
    let fits = |operator: &&Operator| match operator.left {
        _ if !head.is(operator.word) => false,
        Some(_) => count == 2 || count > 2 && operator.is_chain(),
        // `-(1)` is not the number -1, and the rest are for directives.
        None => count == 1 && operator.word == "not",
    };
    OPERATORS.iter().find(fits).copied()
}

impl Printer<'_> {
    fn token(&mut self, token: &str) {
        let joins = |test: fn(char) -> bool| token.starts_with(test) && self.text.ends_with(test);
        if joins(is_symbol) || joins(is_name_character) {
            self.text.push(' ');
        }
        self.text.push_str(token);
    }

    /// Prints a term, in parentheses if its priority is above `most`.
    fn term(&mut self, term: &Term, most: u16) {
        match term {
            Term::Var(variable) => match self.variables.name(*variable, "_G") {
                name if name.starts_with('?') => self.token(&format!("_{}", &name[1..])),
                name => self.token(&name),
            },
            Term::Atom(atom) if atom.is_word() => self.word(name_of(atom.text()), term),
            Term::Atom(atom) => match rounded(atom) {
                Some(number) => self.token(&number),
                None => self.quoted('"', &atom.to_expr().as_expr().text()),
            },
            Term::List(list) if term.has_head(LIST_OF) => self.list(&list.items[1..], list.is_open),
            Term::List(list) => match (operator_of(list), term.head()) {
                (Some(operator), _) if operator.priority > most => {
                    self.text.push('(');
                    self.operation(operator, term.arguments());
                    self.text.push(')');
                }
                (Some(operator), _) => self.operation(operator, term.arguments()),
                (None, Some(name)) if !is_numeral(name) => self.compound(name, list),
                // KIF has lists that start with no word.
                (None, _) => self.list(&list.items, false),
            },
        }
    }

    fn operation(&mut self, operator: Operator, operands: &[Term]) {
        let is_spaced = operator.spelling.starts_with(starts_atom);
        for (place, operand) in operands.iter().enumerate() {
            if let (0, Some(most)) = (place, operator.left) {
                self.term(operand, most);
                continue;
            }
            match is_spaced {
                true => self.text.extend([" ", operator.spelling, " "]),
                false => self.token(operator.spelling),
            }
            // After `\+`, a parenthesis would be taken for the whole of its operand.
            let is_operation = matches!(operand, Term::List(list) if operator_of(list).is_some());
            let most = if operator.left.is_none() && is_operation { 0 } else { operator.right };
            // Without a space, `\+(a, b)` would have two arguments.
            if operator.left.is_none() && is_operation && operand.has_head("and") {
                self.text.push(' ');
            }
            // `a, (b, c)` is written `a, b, c`.
            let goes_on = operator.is_chain()
                && place + 1 == operands.len()
                && operand.has_head(operator.word);
            self.term(operand, if goes_on { operator.priority } else { most });
        }
    }

    fn compound(&mut self, name: &str, list: &List) {
        let arguments = &list.items[1..];
        self.word(functor_of(name), &list.items[0]);
        if !arguments.is_empty() {
            self.text.push('(');
            self.arguments(arguments);
            self.text.push(')');
        }
    }

    fn list(&mut self, items: &[Term], is_open: bool) {
        let (known, rest) = items.split_at(items.len() - usize::from(is_open));
        self.text.push('[');
        self.arguments(known);
        for rest in rest {
            self.text.push('|');
            self.term(rest, ARGUMENT);
        }
        self.text.push(']');
    }

    fn arguments<'t>(&mut self, terms: impl IntoIterator<Item = &'t Term>) {
        for (place, term) in terms.into_iter().enumerate() {
            if place > 0 {
                self.text.push(',');
            }
            self.term(term, ARGUMENT);
        }
    }

    /// Prints `word`, which is the name of `atom`.
    fn word(&mut self, word: &str, atom: &Term) {
        let has_case = matches!(atom, Term::Atom(atom) if atom.kind() == Kind::Name);
        let is_name = word.starts_with(char::is_alphabetic) && word.chars().all(is_name_character);
        let is_operator = || {
            may_be_operator(atom)
                && OPERATORS.iter().any(|own| own.spelling.eq_ignore_ascii_case(word))
        };
        if is_numeral(word) && atom.as_word() == Some(word)
            || word == "!"
            || is_name && word.starts_with(starts_atom) && !is_operator()
        {
            self.token(word);
        } else if is_name
            && !has_case
            && word.is_ascii()
            && !word.contains(char::is_lowercase)
            && !is_operator()
        {
            // Words have no case, so KIF's JET needs no quotes.
            self.token(&word.to_ascii_lowercase());
        } else {
            self.quoted('\'', word);
        }
    }

    fn quoted(&mut self, quote: char, text: &str) {
        self.text.push(quote);
        for character in text.chars() {
            match character {
                '\n' => self.text.push_str("\\n"),
                '\r' => self.text.push_str("\\r"),
                _ if character == quote || character == '\\' => self.text.extend(['\\', character]),
                _ => self.text.push(character),
            }
        }
        self.text.push(quote);
    }
}

fn is_numeral(word: &str) -> bool {
    !word.starts_with(char::is_alphabetic) && matches!(number(word), Ok(("", _)))
}
