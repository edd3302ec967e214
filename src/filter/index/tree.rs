//! A trie of anchors, keyed by their paths, so that a lookup walks a message only once.

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use smallvec::SmallVec;

use super::anchor::{Anchor, PRESENT, Root, Step, fingerprint, of_atom, of_content_key, of_datum};
use crate::filter::{Groups, offer_verb};
use crate::message::{Datum, Message, Verb};
use crate::syntax::Expr;

slotmap::new_key_type! {
    /// Names one distinct filter in the index.
    pub(super) struct FilterId;
}

/// The filters that have one anchor value.
type Bucket = IndexSet<FilterId>;

/// The candidates of one lookup.
struct Found<'a> {
    ids: &'a mut Vec<FilterId>,
    /// The addresses of the large buckets that have been added.
    added: Option<HashSet<usize>>,
}

impl Found<'_> {
    /// A message that repeats a key comes to its bucket each time, so a large one is added only once.
    fn add(&mut self, bucket: &Bucket) {
        const SMALL: usize = 4;
        if bucket.len() <= SMALL
            || self.added.get_or_insert_default().insert(std::ptr::from_ref(bucket).addr())
        {
            #[cfg(test)]
            crate::syntax::work::count(bucket.len());
            self.ids.extend(bucket);
        }
    }
}

/// The order of iteration varies from run to run, so the index sorts what a lookup finds.
type ByFingerprint<T> = HashMap<u64, T>;

/// A node of the trie, which stands for one place in a message. It holds the filters anchored
/// there, by value, and the places below it.
#[derive(Default)]
struct Place {
    by_value: ByFingerprint<Bucket>,
    by_item: ByFingerprint<Place>,
    by_key: ByFingerprint<Place>,
}

impl Place {
    fn children(&mut self, step: Step) -> (&mut ByFingerprint<Place>, u64) {
        match step {
            Step::Item(index) => (&mut self.by_item, index as u64),
            Step::Key(key) => (&mut self.by_key, key),
        }
    }

    fn child(&self, step: &Step) -> Option<&Place> {
        match step {
            Step::Item(index) => self.by_item.get(&(*index as u64)),
            Step::Key(key) => self.by_key.get(key),
        }
    }

    /// Removes a filter from the node at `path`. Returns whether this node is now empty.
    fn remove(&mut self, path: &[Step], values: &[u64], id: FilterId) -> bool {
        if let [step, rest @ ..] = path {
            let (children, key) = self.children(*step);
            if children.get_mut(&key).is_some_and(|child| child.remove(rest, values, id)) {
                children.remove(&key);
            }
        } else {
            for value in values {
                if self
                    .by_value
                    .get_mut(value)
                    .is_some_and(|ids| ids.swap_remove(&id) && ids.is_empty())
                {
                    self.by_value.remove(value);
                }
            }
        }
        self.by_value.is_empty() && self.by_item.is_empty() && self.by_key.is_empty()
    }

    fn collect_value(&self, value: impl FnOnce() -> Option<u64>, found: &mut Found<'_>) {
        if !self.by_value.is_empty() {
            for value in value().into_iter().chain([PRESENT]) {
                if let Some(ids) = self.by_value.get(&value) {
                    found.add(ids);
                }
            }
        }
    }

    fn collect_all(&self, found: &mut Found<'_>) {
        found.ids.extend(self.by_value.values().flatten());
        for child in self.by_item.values().chain(self.by_key.values()) {
            child.collect_all(found);
        }
    }

    fn collect_expr(&self, expr: Expr<'_>, unifying: bool, found: &mut Found<'_>) {
        if unifying && expr.is_variable() {
            return self.collect_all(found);
        }
        self.collect_value(|| of_atom(expr), found);
        self.collect_inside(expr, unifying, found);
    }

    fn collect_inside(&self, expr: Expr<'_>, unifying: bool, found: &mut Found<'_>) {
        let places = expr
            .items()
            .zip(0..)
            .filter_map(|(item, index)| Some((self.by_item.get(&index)?, item)));
        for (place, item) in places.take(self.by_item.len()) {
            place.collect_expr(item, unifying, found);
        }
        if self.by_key.is_empty() {
            return;
        }
        // Where the keyword arguments begin depends on the pattern, so every keyword is tried with
        // the item after it.
        let mut keyed: Option<&Place> = None;
        for item in expr.items() {
            if let Some(place) = keyed {
                place.collect_expr(item, unifying, found);
            }
            keyed = item.as_keyword().and_then(|key| self.by_key.get(&fingerprint(key)));
        }
    }

    fn collect_content(&self, message: &Message, found: &mut Found<'_>) {
        let mut visit = |key: &str, value: Datum<'_>| {
            if let Some(place) = self.by_key.get(&of_content_key(key)) {
                place.collect_value(|| of_datum(value), found);
            }
        };
        match message.kqml_content() {
            Some(Some(content)) => {
                for (key, value) in content.keywords() {
                    visit(key, Datum::Kqml(value));
                }
            }
            Some(None) => {}
            None => {
                for (key, value) in message.content() {
                    visit(key, Datum::Json(value));
                }
            }
        }
    }

    fn collect_sender(&self, message: &Message, groups: &Groups<'_>, found: &mut Found<'_>) {
        // A pattern without `&key` takes whatever follows the word `:sender` for the sender.
        let items = message.performative().as_expr().items();
        for (_, sender) in items.clone().zip(items.skip(1)).filter(|(key, _)| key.is(":sender")) {
            self.collect_value(|| Some(fingerprint(&sender.text())), found);
        }
        for group in groups.names() {
            self.collect_value(|| Some(fingerprint(group.as_str())), found);
        }
    }

    fn collect_unified(&self, message: &Message, found: &mut Found<'_>) {
        let params =
            message.performative().params().map(|(name, value)| (fingerprint(name), value));
        let mut given: SmallVec<[_; 4]> =
            params.filter(|(key, _)| self.by_key.contains_key(key)).collect();
        // The sort is stable, and the first of a repeated parameter counts.
        given.sort_by_key(|(key, _)| *key);
        for (key, place) in &self.by_key {
            match given.get(given.partition_point(|(own, _)| own < key)) {
                Some((own, value)) if own == key => place.collect_expr(*value, true, found),
                _ => place.collect_all(found),
            }
        }
    }
}

/// One trie for each root that is in use.
#[derive(Default)]
pub(super) struct Tree(Vec<(Root, Place)>);

impl Tree {
    /// How many filters already have this anchor.
    pub fn count_at(&self, anchor: &Anchor) -> usize {
        let root = self.0.iter().find(|(root, _)| *root == anchor.root);
        let place = root.and_then(|(_, place)| anchor.path.iter().try_fold(place, Place::child));
        anchor.values.iter().filter_map(|value| place?.by_value.get(value)).map(Bucket::len).sum()
    }

    pub fn insert(&mut self, anchor: &Anchor, id: FilterId) {
        let at = self.0.iter().position(|(root, _)| *root == anchor.root).unwrap_or_else(|| {
            self.0.push((anchor.root, Place::default()));
            self.0.len() - 1
        });
        let place = anchor.path.iter().fold(&mut self.0[at].1, |place, step| {
            let (children, key) = place.children(*step);
            children.entry(key).or_default()
        });
        for value in &anchor.values {
            place.by_value.entry(*value).or_default().insert(id);
        }
    }

    pub fn remove(&mut self, anchor: &Anchor, id: FilterId) {
        self.0.retain_mut(|(root, place)| {
            *root != anchor.root || !place.remove(&anchor.path, &anchor.values, id)
        });
    }

    /// Adds to `ids` every filter whose anchor `message` may match. A filter may be added twice.
    pub fn collect(&self, message: &Message, groups: &Groups<'_>, ids: &mut Vec<FilterId>) {
        let found = &mut Found { ids, added: None };
        let verb = || message.performative().verb();
        for (root, place) in &self.0 {
            match root {
                Root::Always => place.collect_all(found),
                Root::Field(field) => {
                    place.collect_value(|| field.of(message).map(fingerprint), found)
                }
                Root::ContentKeys => place.collect_content(message, found),
                Root::Text => {
                    place.collect_value(|| Some(fingerprint(Verb::bare(verb()))), found);
                    place.collect_inside(message.performative().as_expr(), false, found);
                }
                Root::Parameter(slot) => {
                    if let Some(value) = message.indexed().get(*slot) {
                        place.collect_expr(value, false, found);
                    }
                }
                Root::Sender => place.collect_sender(message, groups, found),
                Root::Unified => place.collect_unified(message, found),
                Root::OfferVerb => {
                    place.collect_value(|| Some(fingerprint(offer_verb(verb()))), found)
                }
            }
        }
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
