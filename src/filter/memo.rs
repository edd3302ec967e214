//! What filters have found out about the wide parts of one message, so that the work of matching
//! is the sum of their sizes and the message's, and not the product.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde_json::Value;

use super::equality::{Normalized, fold_key, normalize};
use super::search::Folded;
use crate::message::{Datum, Object};
use crate::syntax::{Caseless, Expr, Items};

/// The searches that simply scan. Most messages need no more, and so nothing is built for them.
const SCANS: usize = 16;
/// A list or object of up to this many items is always scanned.
const NARROW: usize = 32;
/// Text of up to this length is read again each time.
const SHORT_BYTES: usize = 256;

/// How keys are compared.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Spelling {
    /// Without case, as patterns and adverts do.
    Caseless,
    /// By [`Datum::same_key`], as criteria do.
    Loose,
}

impl Spelling {
    #[inline]
    fn is_same(self, left: &str, right: &str) -> bool {
        match self {
            Spelling::Caseless => Caseless(left) == Caseless(right),
            Spelling::Loose => Datum::same_key(left, right),
        }
    }

    fn fold(self, key: &str) -> String {
        match self {
            Spelling::Caseless => key.to_ascii_lowercase(),
            Spelling::Loose => fold_key(key),
        }
    }
}

/// It serves one message, whose parts it knows by their addresses.
#[derive(Default)]
pub(super) struct Memo<'m> {
    pub folded: Folded,
    searches: Cell<usize>,
    tables: OnceCell<Box<RefCell<Tables<'m>>>>,
}

#[derive(Default)]
struct Tables<'m> {
    lists: BTreeMap<(usize, Spelling), Keywords<'m>>,
    /// The keys of JSON content, folded.
    content: Option<HashMap<String, &'m Value>>,
    values: HashMap<usize, Rc<Normalized<'m>>>,
}

impl<'m> Memo<'m> {
    /// Counts a search, and returns whether it is among the first few.
    #[inline]
    fn is_early(&self) -> bool {
        self.searches.replace(self.searches.get() + 1) < SCANS
    }

    fn tables(&self) -> std::cell::RefMut<'_, Tables<'m>> {
        self.tables.get_or_init(Box::default).borrow_mut()
    }

    /// The first keyword argument called `key` in `rest`, which is `list` from the item `start` on.
    #[inline]
    pub fn keyword(
        &self,
        list: Expr<'m>,
        (start, rest): (usize, Items<'m>),
        key: &str,
        spelling: Spelling,
    ) -> Option<Expr<'m>> {
        if self.is_early() || list.size() <= NARROW || list.item(NARROW).is_none() {
            let found = rest.keywords().find(|(name, _)| spelling.is_same(name, key));
            return found.map(|(_, value)| value);
        }
        self.look_up(list, start, key, spelling)
    }

    #[cold]
    fn look_up(&self, list: Expr<'m>, start: usize, key: &str, by: Spelling) -> Option<Expr<'m>> {
        let mut tables = self.tables();
        let table = tables.lists.entry((list.as_str().as_ptr().addr(), by));
        table.or_insert_with(|| Keywords::new(list, by)).find(&by.fold(key), start)
    }

    /// The first value in a message's JSON content whose key is loosely the same as `key`.
    pub fn loose_entry(&self, content: &'m Object, key: &str) -> Option<&'m Value> {
        if self.is_early() || content.len() <= NARROW {
            return content.iter().find(|(name, _)| Datum::same_key(name, key)).map(|(_, it)| it);
        }
        // Of keys that fold alike, the first goes in last.
        let folded = || content.iter().rev().map(|(name, value)| (fold_key(name), value)).collect();
        self.tables().content.get_or_insert_with(folded).get(&fold_key(key)).copied()
    }

    /// A part of the message in normal form, if it is large enough to be worth keeping.
    pub fn normalized(&self, datum: Datum<'m>) -> Option<Rc<Normalized<'m>>> {
        let address = match datum {
            Datum::Kqml(expr) if expr.as_str().len() > SHORT_BYTES => expr.as_str().as_ptr().addr(),
            Datum::Json(value) if width(value) > NARROW => std::ptr::from_ref(value).addr(),
            _ => return None,
        };
        if self.is_early() {
            return None;
        }
        Some(self.tables().values.entry(address).or_insert_with(|| normalize(datum).into()).clone())
    }
}

fn width(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.len(),
        Value::Object(entries) => entries.len(),
        _ => 0,
    }
}

/// The keywords of one list, for searches that begin at any item.
///
/// In `(:a :b :c 1 :d 2)`, a search from the start takes `:b` for a value, and one from `:b` takes it
/// for a key. The two agree again where the run of keywords ends. So a keyword that is a value when
/// read from the start is on a *side track*, which is named by that end. All else is on track 0.
struct Keywords<'m> {
    /// Each item, with its track.
    items: Vec<(Expr<'m>, usize)>,
    /// The name, track and position of each keyword, sorted.
    keys: Vec<(String, usize, usize)>,
}

impl<'m> Keywords<'m> {
    fn new(list: Expr<'m>, spelling: Spelling) -> Self {
        let all: Vec<_> = list.items().collect();
        let (mut items, mut keys) = (Vec::with_capacity(all.len()), Vec::new());
        for run in all.chunk_by(|a, b| a.as_keyword().is_some() && b.as_keyword().is_some()) {
            let end = items.len() + run.len();
            for (index, item) in run.iter().enumerate() {
                let track = if index % 2 == 0 { 0 } else { end };
                keys.extend(item.as_keyword().map(|key| (spelling.fold(key), track, items.len())));
                items.push((*item, track));
            }
        }
        keys.sort_unstable();
        Keywords { items, keys }
    }

    fn find(&self, key: &str, start: usize) -> Option<Expr<'m>> {
        let first = |track: usize, from: usize| {
            let at = self.keys.partition_point(|it| (&*it.0, it.1, it.2) < (key, track, from));
            self.keys.get(at).filter(|it| it.0 == key && it.1 == track).map(|it| it.2)
        };
        let (_, track) = *self.items.get(start)?;
        let position = first(track, start).or_else(|| first(0, start.max(track)))?;
        self.items.get(position + 1).map(|(value, _)| *value)
    }
}

#[cfg(test)]
mod tests;
