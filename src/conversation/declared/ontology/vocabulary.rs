//! The tables of an ontology. Classes and predicates are known by their places in them.

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use smallvec::SmallVec;

use super::hierarchy::Hierarchy;
use crate::syntax::{Caseless, Name};

pub(crate) type Table<T> = IndexMap<Name, T, RandomState>;

/// Each table is in alphabetical order, which keeps similar spellings together.
#[derive(Debug, Default)]
pub(crate) struct Vocabulary {
    pub classes: Table<Class>,
    /// Each instance, with the classes that it was declared in.
    pub instances: Table<SmallVec<[u32; 4]>>,
    pub predicates: Table<Predicate>,
    pub(super) hierarchy: Hierarchy,
}

#[derive(Debug, Default)]
pub(crate) struct Class {
    /// Whether it or a class below it has an instance. If not, it takes any word.
    pub has_instances: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Predicate {
    pub arguments: Vec<Type>,
    /// By name without the colon, in the order declared.
    pub keywords: Table<Keyword>,
    /// Its declaration without the word `predicate`, shortened, for errors to quote.
    pub shape: String,
}

#[derive(Debug)]
pub(crate) struct Keyword {
    pub kind: Type,
    pub is_optional: bool,
}

#[derive(Debug)]
pub(crate) enum Type {
    Number,
    Integer,
    String,
    Word,
    Any,
    Class(usize),
    Predicate(usize),
    OneOf(Box<IndexSet<Name, RandomState>>),
    ListOf(Box<Type>),
}

impl Type {
    fn weight(&self) -> usize {
        size_of::<Type>()
            + match self {
                Type::OneOf(words) => ENTRY_BYTES * (1 + words.len()),
                Type::ListOf(item) => item.weight(),
                _ => 0,
            }
    }
}

/// About what an entry of a table takes, without any long name.
const ENTRY_BYTES: usize = 80;

impl Vocabulary {
    /// Whether `word` is an instance of `class`, or of a class below it.
    pub fn is_instance(&self, word: &str, class: usize) -> bool {
        let is_within = |own: &u32| self.hierarchy.is_within(*own as usize, class);
        self.instances.get(&Caseless(word)).is_some_and(|classes| classes.iter().any(is_within))
    }

    pub(super) fn weight(&self) -> usize {
        let mut weight = self.hierarchy.weight();
        weight += ENTRY_BYTES * (self.classes.len() + self.instances.len());
        for Predicate { arguments, keywords, shape } in self.predicates.values() {
            let types = arguments.iter().chain(keywords.values().map(|keyword| &keyword.kind));
            weight += ENTRY_BYTES * (2 + keywords.len()) + shape.len();
            weight += types.map(Type::weight).sum::<usize>();
        }
        weight
    }
}

/// The name at a place in a table.
pub(crate) fn name_at<T>(table: &Table<T>, place: usize) -> &str {
    table.get_index(place).map_or("", |(name, _)| name.as_str())
}
