//! Terms: variables, atoms and lists. They are immutable, and cheap to clone and to hash.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;
use smol_str::SmolStr;

use super::atom::{Atom, HASHER, Kind, hash_of};
use super::error::{Error, Result};
use crate::syntax::{Caseless, Expr};

/// The deepest term. Code that walks a term is recursive, so this bounds its use of the stack.
pub(super) const MAX_DEPTH: usize = 200;
/// About the longest that a term can be when it is printed.
const MAX_BYTES: usize = 4 << 20;
/// The significant digits to which a quotient is rounded when it is printed.
pub(super) const ROUNDED_DIGITS: usize = 34;
/// The head of the list that Prolog writes in square brackets.
pub(super) const LIST_OF: &str = "listof";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Term {
    /// A variable, by its number within one sentence, question or answer.
    Var(u32),
    Atom(Atom),
    List(Arc<List>),
}

#[derive(Debug)]
pub(crate) struct List {
    pub items: Box<[Term]>,
    /// Whether the last item stands for the rest of the list, as in Prolog's `[a|Rest]`.
    pub is_open: bool,
    hash: u32,
    /// One more than the highest number of a variable in it, or 0 if it has none.
    variables: u32,
    depth: u16,
    parts: u32,
    bytes: u32,
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && self.is_open == other.is_open && self.items == other.items
    }
}

impl Eq for List {}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.fingerprint());
    }
}

/// A predicate's name, in any case, and its number of arguments.
#[derive(Clone, Debug)]
pub(crate) struct Predicate {
    pub name: Term,
    pub arity: usize,
}

impl PartialEq for Predicate {
    fn eq(&self, other: &Self) -> bool {
        let name = self.name.as_word().map(Caseless);
        self.arity == other.arity
            && (self.name == other.name
                || name.is_some() && name == other.name.as_word().map(Caseless))
    }
}

impl Eq for Predicate {}

impl Hash for Predicate {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, self.arity).hash(state);
    }
}

impl Term {
    /// A word, which compares without case, or a number, which compares by value.
    pub fn word(text: &str) -> Self {
        Term::Atom(Atom::word(text))
    }

    /// A string or a quotation. Nothing inside it is a variable.
    pub(super) fn literal(expr: Expr<'_>) -> Self {
        Term::Atom(Atom::literal(expr))
    }

    pub fn list(items: Vec<Term>) -> Result<Self> {
        Self::new_list(items, false)
    }

    /// The list of `items` and then those of `rest`.
    pub(super) fn with_rest(mut items: Vec<Term>, rest: Term) -> Result<Self> {
        match &rest {
            Term::List(list) if rest.has_head(LIST_OF) => {
                items.extend_from_slice(&list.items[1..]);
                Self::new_list(items, list.is_open)
            }
            _ => {
                items.push(rest);
                Self::new_list(items, true)
            }
        }
    }

    fn new_list(items: Vec<Term>, is_open: bool) -> Result<Self> {
        let mut hasher = HASHER.build_hasher();
        let (mut variables, mut depth, mut parts, mut bytes) = (0, 0, 1, 1);
        for item in &items {
            item.hash(&mut hasher);
            variables = variables.max(item.variables());
            depth = depth.max(item.depth());
            parts += item.parts();
            bytes += item.bytes() + 1;
        }
        if depth >= MAX_DEPTH || bytes > MAX_BYTES {
            return Err(too_large());
        }
        Ok(Term::List(Arc::new(List {
            items: items.into(),
            is_open,
            hash: hasher.finish() as u32,
            variables,
            depth: depth as u16 + 1,
            parts: parts as u32,
            bytes: bytes as u32,
        })))
    }

    /// A copy of a list with `change` applied to each item. Any other term is returned as it is.
    pub(super) fn map(&self, mut change: impl FnMut(&Term) -> Result<Term>) -> Result<Term> {
        let Term::List(list) = self else { return Ok(self.clone()) };
        let mut items = Vec::with_capacity(list.items.len());
        for item in &list.items {
            items.push(change(item)?);
        }
        match items.pop_if(|_| list.is_open) {
            Some(rest) => Self::with_rest(items, rest),
            None => Self::list(items),
        }
    }

    /// A copy in which each variable is replaced.
    pub(super) fn substitute(&self, value: &mut impl FnMut(u32) -> Term) -> Result<Term> {
        match self {
            Term::Var(variable) => Ok(value(*variable)),
            _ if self.is_ground() => Ok(self.clone()),
            _ => self.map(|item| item.substitute(value)),
        }
    }

    /// A copy in which each variable is numbered by its place in `order`. New ones are added to that.
    pub(super) fn renumber(
        &self,
        order: &mut indexmap::IndexSet<u32, RandomState>,
    ) -> Result<Term> {
        self.substitute(&mut |variable| Term::Var(order.insert_full(variable).0 as u32))
    }

    /// A copy in which each word of one capital letter is a variable.
    pub fn with_capitals_as_variables(&self, variables: &mut Variables) -> Result<Term> {
        match self.as_word() {
            Some(word) if word.len() == 1 && word.as_bytes()[0].is_ascii_uppercase() => {
                Ok(variables.named(&format!("?{word}")))
            }
            _ => self.map(|item| item.with_capitals_as_variables(variables)),
        }
    }

    /// A copy with the numbers of `equal`, a term that is equal to it, as that spells them.
    pub(super) fn with_numbers_of(&self, equal: &Term) -> Result<Term> {
        if self.is_number() {
            return Ok(equal.clone());
        }
        let mut others = equal.items().iter();
        self.map(|item| item.with_numbers_of(others.next().unwrap_or(item)))
    }

    // Looking inside.

    pub fn as_word(&self) -> Option<&str> {
        match self {
            Term::Atom(atom) if atom.is_word() => Some(atom.text()),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Term] {
        if let Term::List(list) = self { &list.items } else { &[] }
    }

    /// The word that a list starts with.
    pub fn head(&self) -> Option<&str> {
        self.items().first()?.as_word()
    }

    /// The items of a list after its first.
    pub fn arguments(&self) -> &[Term] {
        self.items().get(1..).unwrap_or_default()
    }

    pub fn has_head(&self, word: &str) -> bool {
        self.items().first().is_some_and(|head| head.is(word))
    }

    /// Whether it is this word: in any case, unless it comes from Prolog.
    pub(super) fn is(&self, word: &str) -> bool {
        matches!(self, Term::Atom(atom) if atom.is(word))
    }

    pub(super) fn is_number(&self) -> bool {
        matches!(self, Term::Atom(atom) if matches!(atom.kind(), Kind::Number | Kind::Quotient))
    }

    /// The predicate of a list that starts with a word other than a keyword.
    pub fn predicate(&self) -> Option<Predicate> {
        let (name, arguments) = self.items().split_first()?;
        let word = name.as_word()?;
        let is_keyword = word.len() > 1 && word.starts_with(':');
        (!is_keyword).then(|| Predicate { name: name.clone(), arity: arguments.len() })
    }

    /// Whether `test` holds for this term, or for anything inside it.
    pub(super) fn any(&self, test: &mut impl FnMut(&Term) -> bool) -> bool {
        test(self) || self.items().iter().any(|item| item.any(test))
    }

    pub(super) fn visit_variables(&self, visit: &mut impl FnMut(u32)) {
        match self {
            Term::Var(variable) => visit(*variable),
            _ if self.is_ground() => {}
            _ => {
                for item in self.items() {
                    item.visit_variables(visit);
                }
            }
        }
    }

    // Measures.

    /// A hash that equal terms share.
    pub(super) fn fingerprint(&self) -> u32 {
        match self {
            Term::Var(variable) => *variable,
            Term::Atom(atom) => atom.fingerprint(),
            Term::List(list) => list.hash,
        }
    }

    /// A hash of the case of its Prolog atoms. Two equal terms that share it match the same terms.
    pub(super) fn case(&self) -> u64 {
        match self {
            Term::Atom(atom) if atom.kind() == Kind::Name => hash_of(atom.text()),
            _ => self
                .items()
                .iter()
                .fold(0, |hash, item| hash.rotate_left(5).wrapping_add(item.case())),
        }
    }

    /// One more than the highest number of a variable in it, or 0 if it has none.
    pub(super) fn variables(&self) -> u32 {
        match self {
            Term::Var(variable) => variable + 1,
            Term::Atom(_) => 0,
            Term::List(list) => list.variables,
        }
    }

    pub fn is_ground(&self) -> bool {
        self.variables() == 0
    }

    pub fn depth(&self) -> usize {
        if let Term::List(list) = self { list.depth.into() } else { 0 }
    }

    /// The number of terms in it, itself included.
    pub fn parts(&self) -> usize {
        if let Term::List(list) = self { list.parts as usize } else { 1 }
    }

    /// Its length in KIF, if its variables have names of one letter.
    pub fn bytes(&self) -> usize {
        match self {
            Term::Var(_) => 2,
            Term::Atom(atom) if atom.kind() == Kind::Quotient => atom.text().len() + ROUNDED_DIGITS,
            Term::Atom(atom) => atom.text().len(),
            Term::List(list) => list.bytes as usize,
        }
    }

    /// The memory that it would take if it shared nothing.
    pub fn weight(&self) -> usize {
        self.parts() * size_of::<Term>() + self.bytes() + self.depth() * size_of::<List>()
    }

    /// The units of work in comparing it with a term that is equal.
    pub(super) fn cost(&self) -> usize {
        (self.parts() + self.bytes() / 16).div_ceil(2)
    }
}

#[cold]
pub(super) fn too_large() -> Error {
    Error::TooLarge(format!(
        "a term can have at most {MAX_DEPTH} levels and {} MiB",
        MAX_BYTES >> 20
    ))
}

/// The variables of one sentence or question, as they were spelled. Their places are their numbers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variables {
    names: Vec<SmolStr>,
    numbers: foldhash::HashMap<SmolStr, u32>,
}

impl Variables {
    /// The variable with this name. KIF's names, which start with `?`, have no case. Prolog's `_`
    /// is a new variable each time.
    pub(super) fn named(&mut self, name: &str) -> Term {
        let key =
            if name.starts_with('?') { name.to_ascii_lowercase().into() } else { name.into() };
        let next = self.names.len() as u32;
        let number = if name == "_" { next } else { *self.numbers.entry(key).or_insert(next) };
        if number == next {
            self.names.push(name.into());
        }
        Term::Var(number)
    }

    pub fn len(&self) -> u32 {
        self.names.len() as u32
    }

    /// A variable's name. One that the search has made up is written with `prefix` and its number.
    pub fn name(&self, variable: u32, prefix: &str) -> Cow<'_, str> {
        match self.names.get(variable as usize) {
            Some(name) => name.as_str().into(),
            None => format!("{prefix}{}", variable - self.len() + 1).into(),
        }
    }
}
