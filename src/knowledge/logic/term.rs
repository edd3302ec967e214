//! Terms: variables, atoms and lists. They are immutable, and cheap to clone and to hash.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};

use foldhash::fast::RandomState;
use smol_str::SmolStr;

use super::error::{Error, Result};
use crate::syntax::{Caseless, Expr, ExprBuf};

/// The deepest term. Code that walks a term is recursive, so this bounds its use of the stack.
pub(super) const MAX_DEPTH: usize = 200;
/// About the longest that a term can be when it is printed.
const MAX_BYTES: usize = 4 << 20;
/// The head of the list that Prolog writes in square brackets.
pub(super) const LIST_OF: &str = "listof";

/// Terms are other agents' text, so their hasher has a random seed.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

pub(super) fn hash_of(value: impl Hash) -> u64 {
    HASHER.hash_one(value)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Term {
    /// A variable, by its number within one sentence, question or answer.
    Var(u32),
    Atom(Atom),
    List(Arc<List>),
}

/// A word, which compares without case, or else a string or a quotation in its wire form.
#[derive(Clone, Debug)]
pub(crate) struct Atom {
    text: SmolStr,
    hash: u32,
    is_word: bool,
}

impl Atom {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_word(&self) -> bool {
        self.is_word
    }

    /// A string or a quotation, as an expression.
    pub(super) fn to_expr(&self) -> ExprBuf {
        self.text.parse().unwrap_or_else(|_| ExprBuf::string(&self.text))
    }

    /// Whether `other`, which is of the same kind, is another spelling of it.
    #[cold]
    fn is_spelled_otherwise(&self, other: &Self) -> bool {
        match self.is_word {
            true => Caseless(&self.text) == Caseless(&other.text),
            false => self.to_expr() == other.to_expr(),
        }
    }
}

impl PartialEq for Atom {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
            && self.is_word == other.is_word
            && (self.text == other.text || self.is_spelled_otherwise(other))
    }
}

impl Eq for Atom {}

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

/// A predicate's name and its number of arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Predicate {
    pub name: Term,
    pub arity: usize,
}

impl Term {
    pub fn word(text: &str) -> Self {
        Term::Atom(Atom { text: text.into(), hash: hash_of(Caseless(text)) as u32, is_word: true })
    }

    /// A string or a quotation. Nothing inside it is a variable.
    pub(super) fn literal(expr: Expr<'_>) -> Self {
        Term::Atom(Atom { text: expr.as_str().into(), hash: hash_of(expr) as u32, is_word: false })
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

    // Looking inside.

    pub fn as_word(&self) -> Option<&str> {
        match self {
            Term::Atom(atom) if atom.is_word => Some(&atom.text),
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
        self.head().is_some_and(|head| head.eq_ignore_ascii_case(word))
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
            Term::Atom(atom) => atom.hash,
            Term::List(list) => list.hash,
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
            Term::Atom(atom) => atom.text.len(),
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
