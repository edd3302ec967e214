//! KIF: the reader and the printer. KIF is written as KQML's own lists, so the nom parser in
//! `syntax` has done the parsing.

use super::atom::Atom;
use super::error::Result;
use super::number::rounded;
use super::term::{LIST_OF, MAX_DEPTH, Term, Variables, too_large};
use crate::syntax::{Expr, ExprKind, Writer, is_number, is_word};

pub(super) fn read(expr: Expr<'_>, variables: &mut Variables) -> Result<Term> {
    read_at(expr, variables, 0)
}

fn read_at(expr: Expr<'_>, variables: &mut Variables, depth: usize) -> Result<Term> {
    Ok(match expr.kind() {
        ExprKind::Word if expr.is_variable() => variables.named(expr.as_str()),
        // `|New York|` is the same word as Prolog's `'New York'`.
        ExprKind::Word => match between_bars(expr.as_str()) {
            Some(inner) if !is_word(inner) && !inner.contains(['|', '\\']) => Term::word(inner),
            _ => Term::word(expr.as_str()),
        },
        ExprKind::String | ExprKind::Quotation => Term::literal(expr),
        ExprKind::List if depth > MAX_DEPTH => return Err(too_large()),
        ExprKind::List => {
            let items = expr.items().map(|item| read_at(item, variables, depth + 1));
            Term::list(items.collect::<Result<_>>()?)?
        }
    })
}

fn between_bars(word: &str) -> Option<&str> {
    word.strip_prefix('|')?.strip_suffix('|')
}

/// Whether KIF would read this name as a number or a variable.
fn needs_bars(name: &str) -> bool {
    is_word(name) && (is_number(name) || name.starts_with('?'))
}

/// These words build formulas and lists. A Prolog term that has one as its name is a plain term.
fn is_reserved(name: &str) -> bool {
    const RESERVED: [&str; 12] =
        ["and", "or", "not", "forall", "exists", LIST_OF, "=>", "<=", "<=>", "<==", "/=", "!="];
    RESERVED.iter().any(|word| word.eq_ignore_ascii_case(name))
}

/// The word for an atom of Prolog. `is_functor` says that it has arguments.
pub(super) fn word_for(name: &str, is_functor: bool) -> Term {
    Term::Atom(match needs_bars(name) || is_functor && is_reserved(name) {
        true => Atom::name(&format!("|{name}|")),
        false => Atom::name(name),
    })
}

/// The name that [`word_for`] turns into this word.
pub(super) fn name_of(word: &str) -> &str {
    between_bars(word).filter(|inner| needs_bars(inner)).unwrap_or(word)
}

/// As [`name_of`], for the word that a list starts with.
pub(super) fn functor_of(word: &str) -> &str {
    between_bars(word).filter(|inner| is_reserved(inner)).unwrap_or(name_of(word))
}

pub(super) fn write<'a>(out: &'a mut Writer, term: &Term, variables: &Variables) -> &'a mut Writer {
    match term {
        Term::Var(variable) => match variables.name(*variable, "?_") {
            name if name.starts_with('?') => out.word(&name),
            name => out.word(&format!("?{name}{variable}")),
        },
        Term::Atom(atom) if !atom.is_word() => match rounded(atom) {
            Some(number) => out.word(&number),
            None => out.expr(atom.to_expr().as_expr()),
        },
        Term::Atom(atom) if is_word(atom.text()) => out.word(atom.text()),
        Term::Atom(atom) => match format!("|{}|", atom.text()) {
            barred if is_word(&barred) => out.word(&barred),
            _ => out.string(atom.text()),
        },
        Term::List(list) => {
            out.open();
            for (place, item) in list.items.iter().enumerate() {
                if list.is_open && place + 1 == list.items.len() {
                    out.word(".");
                }
                write(out, item, variables);
            }
            out.close()
        }
    }
}
