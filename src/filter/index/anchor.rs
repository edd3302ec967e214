//! The values that a message must have in order to pass a filter.
//!
//! Values and keys are reduced to fingerprints. Things that are equal always have the same
//! fingerprint; the reverse need not hold, because every candidate is tried in full.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::fast::RandomState;

use crate::filter::criteria::{Criterion, Field};
use crate::filter::equality::{Normalized, normalize};
use crate::filter::{Filter, Test, names_prolog, offer_verb, pattern};
use crate::message::{Datum, Slot};
use crate::syntax::{Caseless, Expr, ExprKind, Items};

/// The limits on how deep a filter is searched for anchors, and on how many are collected.
const MAX_DEPTH: usize = 16;
const MAX_ANCHORS: usize = 64;

/// One step of a path into an expression: an item by its position, or a value by its keyword's
/// fingerprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Item(usize),
    Key(u64),
}

/// Where a path starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Root {
    /// No value is required, so the filter is tested against every message.
    #[default]
    Always,
    Field(Field),
    /// The content's keys, as criteria see them.
    ContentKeys,
    /// The KQML form, as patterns see it.
    Text,
    /// One well-known parameter of the KQML form, as patterns see it.
    Parameter(Slot),
    /// The sender and its groups, as patterns see them.
    Sender,
    /// The KQML form, in which a variable or a missing parameter agrees with anything.
    Unified,
    /// The verb, as adverts see it.
    OfferVerb,
}

/// A place in a message, and the values that a filter allows there.
#[derive(Clone, Debug)]
pub(super) struct Anchor {
    pub root: Root,
    pub path: Vec<Step>,
    pub values: Vec<u64>,
}

/// The fingerprint that stands for any value. It requires only that the place exists.
pub(super) const PRESENT: u64 = 0;

impl Default for Anchor {
    fn default() -> Self {
        Anchor { root: Root::Always, path: Vec::new(), values: vec![PRESENT] }
    }
}

/// Fingerprints are taken of other agents' text, so their hasher has a random seed.
static FINGERPRINTS: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// A hash of `text` that ignores the case of ASCII letters.
pub(super) fn fingerprint(text: &str) -> u64 {
    FINGERPRINTS.hash_one(Caseless(text))
}

/// The fingerprint of a content key. Criteria treat `-` and `_` in a key as the same.
pub(super) fn of_content_key(key: &str) -> u64 {
    if key.contains('_') { fingerprint(&key.replace('_', "-")) } else { fingerprint(key) }
}

pub(super) fn of_atom(expr: Expr<'_>) -> Option<u64> {
    match expr.kind() {
        ExprKind::Word => Some(fingerprint(expr.as_str())),
        ExprKind::String => Some(fingerprint(&expr.text())),
        _ => None,
    }
}

pub(super) fn of_datum(datum: Datum<'_>) -> Option<u64> {
    match normalize(datum) {
        Normalized::Text { text, .. } => Some(fingerprint(&text)),
        // Adding zero turns -0.0 into 0.0.
        Normalized::Constant(constant) => {
            constant.as_f64().map(|number| (number + 0.0).to_bits().rotate_left(17))
        }
        _ => None,
    }
}

/// The anchors of `filter`, with those likeliest to tell messages apart first.
pub(super) fn of(filter: &Filter) -> Vec<Anchor> {
    let mut anchors = Anchors(Vec::new());
    let mut common = Anchors(Vec::new());
    let content = [Step::Key(fingerprint("content"))];
    for test in &filter.0.tests {
        match test {
            Test::Criterion(Criterion::OneOf(field, choices)) => {
                let is_common = matches!(
                    field,
                    Field::MessageType | Field::Priority | Field::SenderLevel | Field::Performative
                );
                let values = choices.iter().map(|choice| fingerprint(&choice.text)).collect();
                let list = if is_common { &mut common } else { &mut anchors };
                list.0.push(Anchor { root: Root::Field(*field), path: Vec::new(), values });
            }
            Test::Criterion(Criterion::Content(key, wanted)) => {
                let value = of_datum(wanted.datum()).unwrap_or(PRESENT);
                if !Datum::same_key(key, "expr") {
                    anchors.add(Root::ContentKeys, &[Step::Key(of_content_key(key))], value);
                }
            }
            // None of these requires a value in any one place.
            Test::Criterion(Criterion::Agent(_)) | Test::Text(_) | Test::Not(_) => {}
            Test::Pattern(pattern) => {
                match pattern.by_slot() {
                    Some(slots) => {
                        for (slot, value) in slots {
                            if slot == Slot::Sender {
                                anchors.of_sender(value);
                            } else {
                                anchors.of_pattern(Root::Parameter(slot), value, &[]);
                            }
                        }
                    }
                    None => anchors.of_pattern(Root::Text, pattern.as_expr(), &[]),
                }
                if let Some(verb) = pattern.as_expr().item(0).and_then(pattern::literal_verb) {
                    common.add(Root::Text, &[], fingerprint(verb));
                }
            }
            Test::News(wanted) => anchors.of_schema(wanted.as_expr(), &content),
            Test::Advert(offer) => {
                if let Some(wanted) = offer.get("content") {
                    anchors.of_schema(wanted, &content);
                }
                for (name, value) in offer.params() {
                    if !name.eq_ignore_ascii_case("content") && !names_prolog(name, value) {
                        anchors.of_term(value, &[Step::Key(fingerprint(name))]);
                    }
                }
                common.add(Root::OfferVerb, &[], fingerprint(offer_verb(offer.verb())));
            }
        }
    }
    anchors.0.extend(common.0);
    anchors.0
}

struct Anchors(Vec<Anchor>);

impl Anchors {
    fn add(&mut self, root: Root, path: &[Step], value: u64) {
        self.0.push(Anchor { root, path: path.to_vec(), values: vec![value] });
    }

    fn has_room(&self, path: &[Step]) -> bool {
        path.len() <= MAX_DEPTH && self.0.len() < MAX_ANCHORS
    }

    fn of_sender(&mut self, pattern: Expr<'_>) {
        if !pattern.is_variable()
            && !pattern.is("*")
            && let Some(value) = of_atom(pattern)
        {
            self.add(Root::Sender, &[], value);
        }
    }

    /// A string may hold Prolog or KIF with variables, and so is no anchor.
    fn of_schema(&mut self, content: Expr<'_>, path: &[Step]) {
        if content.kind() != ExprKind::String {
            self.of_term(content, path);
        }
    }

    fn of_term(&mut self, term: Expr<'_>, path: &[Step]) {
        if !self.has_room(path) || term.is_variable() {
            return;
        }
        match of_atom(term) {
            Some(value) => self.add(Root::Unified, path, value),
            None => {
                for (index, item) in term.items().enumerate() {
                    self.of_term(item, &[path, &[Step::Item(index)]].concat());
                }
            }
        }
    }

    fn of_pattern(&mut self, root: Root, pattern: Expr<'_>, path: &[Step]) {
        if !self.has_room(path) || pattern.is_variable() || pattern.is("*") {
            return;
        }
        if let Some(value) = of_atom(pattern) {
            return self.add(root, path, value);
        }
        let mut items = pattern.items();
        let mut after_sender = false;
        for index in 0.. {
            let Some(item) = items.next().filter(|item| pattern.is_list() && !item.is(".")) else {
                break;
            };
            if item.is("&key") {
                return self.of_keys(root, items, path);
            }
            // The verb cannot be an anchor here, since it may have a package prefix.
            if is_whole_message(root, path) && after_sender {
                self.of_sender(item);
            } else if !(is_whole_message(root, path) && index == 0) {
                self.of_pattern(root, item, &[path, &[Step::Item(index)]].concat());
            }
            after_sender = item.is(":sender");
        }
    }

    fn of_keys(&mut self, root: Root, pairs: Items<'_>, path: &[Step]) {
        for (key, value) in pairs.keywords() {
            let before = self.0.len();
            let deeper = [path, &[Step::Key(fingerprint(key))]].concat();
            if is_whole_message(root, path) && key.eq_ignore_ascii_case("sender") {
                self.of_sender(value);
                continue;
            }
            self.of_pattern(root, value, &deeper);
            if self.0.len() == before && self.has_room(path) && !is_whole_message(root, path) {
                self.add(root, &deeper, PRESENT);
            }
        }
    }
}

fn is_whole_message(root: Root, path: &[Step]) -> bool {
    root == Root::Text && path.is_empty()
}
