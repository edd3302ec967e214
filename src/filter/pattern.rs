//! Patterns as TRIPS writes them: `(tell &key :content (price . *))`.

use indexmap::IndexMap;

use super::memo::{Memo, Spelling};
use super::{FilterError, Groups};
use crate::message::{Message, Slot, Verb};
use crate::syntax::{Caseless, Expr, ExprBuf, ExprKind, Name};

/// The deepest nesting of a pattern. Matching is recursive, so this bounds its use of the stack.
const MAX_DEPTH: usize = 256;

fn check(pattern: Expr<'_>) -> Result<(), FilterError> {
    if !(pattern.is_list() || pattern.is("*")) {
        return Err(FilterError::Malformed(
            "write criteria, as in (:priority high), or a pattern, as in (tell . *)",
        ));
    }
    check_nested(pattern)
}

/// Checks a pattern for any expression, and not only for a message.
pub(super) fn check_nested(pattern: Expr<'_>) -> Result<(), FilterError> {
    check_pattern(pattern).map_err(FilterError::Malformed)
}

/// As `check_nested`, with the mistake as plain text.
pub(crate) fn check_pattern(pattern: Expr<'_>) -> Result<(), &'static str> {
    check_item(pattern, 0)
}

/// Variables with their values.
type Bound<'a> = IndexMap<Caseless<'a>, Expr<'a>, foldhash::fast::RandomState>;

/// Keeps the values that the variables of a pattern take.
pub(crate) trait Binder<'a> {
    /// Whether `variable` may stand for `value`.
    fn bind(&mut self, variable: Expr<'a>, value: Expr<'a>) -> bool;
}

/// The map is made only when the first variable is met.
impl<'a> Binder<'a> for Option<Bound<'a>> {
    fn bind(&mut self, variable: Expr<'a>, value: Expr<'a>) -> bool {
        *self.get_or_insert_default().entry(Caseless(variable.as_str())).or_insert(value) == value
    }
}

/// Each variable of `pattern` with its value, if `item` matches.
pub(crate) fn bind<'a>(pattern: Expr<'a>, item: Expr<'a>) -> Option<Bound<'a>> {
    let mut bound = None;
    match_into(pattern, item, &mut bound).then(|| bound.unwrap_or_default())
}

/// Whether `item` matches, with values that `binder` allows.
pub(crate) fn match_into<'a>(
    pattern: Expr<'a>,
    item: Expr<'a>,
    binder: &mut dyn Binder<'a>,
) -> bool {
    let (groups, memo) = (&Groups::none(), &Memo::default());
    Matcher { groups, memo, binder, has_variables: true }.item(pattern, item)
}

fn check_item(pattern: Expr<'_>, depth: usize) -> Result<(), &'static str> {
    if depth > MAX_DEPTH {
        return Err("a pattern can be nested at most 256 levels deep");
    }
    let mut items = pattern.items();
    while let Some(item) = items.next() {
        if item.is(".") {
            let is_final = items.next().is_some_and(|rest| rest.is("*")) && items.next().is_none();
            return if is_final { Ok(()) } else { Err("a dot is only allowed in a final `. *`") };
        }
        if item.is("&key") {
            while let Some(key) = items.next() {
                let value =
                    items.next().filter(|value| key.as_keyword().is_some() && !value.is("."));
                check_item(
                    value.ok_or("after `&key` come pairs of a keyword and a pattern")?,
                    depth + 1,
                )?;
            }
        } else {
            check_item(item, depth + 1)?;
        }
    }
    Ok(())
}

/// A validated pattern, with its verb and top-level parameters extracted for fast matching.
#[derive(Clone)]
pub(super) struct MessagePattern {
    expr: ExprBuf,
    verb: Option<Name>,
    /// The fast path for `(verb &key …)` where every key is a [`Slot`]: each slot, and the tape
    /// index of its pattern.
    slots: Option<Vec<(Slot, usize)>>,
    /// Whether `?x` is a variable. In TRIPS itself it is a word like any other.
    pub has_variables: bool,
}

impl MessagePattern {
    pub fn new(expr: Expr<'_>) -> Result<Self, FilterError> {
        check(expr)?;
        let verb = expr.item(0).and_then(literal_verb).map(Name::from);
        let is_keyed = verb.is_some() && expr.item(1).is_some_and(|second| second.is("&key"));
        // The list, the verb and `&key` are the first three nodes of the tape.
        let mut next = 3;
        let slots = expr.items().skip(2).step_by(2).map(|key| {
            let place = next + 1;
            next = place + expr.descendant(place).size();
            // Labels cannot use the fast path. A message's index treats a `nil` label as absent,
            // and a pattern must still see it.
            let slot = Slot::of(key.as_keyword()?).filter(|slot| !slot.is_label())?;
            Some((slot, place))
        });
        let slots = if is_keyed { slots.collect() } else { None };
        Ok(MessagePattern { expr: expr.to_buf(), verb, slots, has_variables: true })
    }

    pub fn as_expr(&self) -> Expr<'_> {
        self.expr.as_expr()
    }

    /// Each slot and its pattern, if this pattern can use the fast path.
    pub fn by_slot(&self) -> Option<impl Iterator<Item = (Slot, Expr<'_>)>> {
        Some(
            self.slots
                .as_ref()?
                .iter()
                .map(|&(slot, place)| (slot, self.as_expr().descendant(place))),
        )
    }

    pub fn matches<'m>(&self, message: &'m Message, groups: &Groups<'_>, memo: &Memo<'m>) -> bool {
        let pattern = self.as_expr();
        let text = message.indexed();
        let verb = text.performative().verb();
        if self.verb.as_ref().is_some_and(|wanted| *wanted != verb && *wanted != Verb::bare(verb)) {
            return false;
        }
        let binder = &mut None::<Bound<'_>>;
        let mut matcher = Matcher { groups, memo, binder, has_variables: self.has_variables };
        if let Some(mut slots) = self.by_slot() {
            return slots.all(|(slot, wanted)| {
                text.get(slot)
                    .is_some_and(|value| matcher.value(wanted, value, slot == Slot::Sender))
            });
        }
        let skipped = usize::from(self.verb.is_some());
        pattern.is("*") || matcher.list(pattern, text.performative().as_expr(), skipped, true)
    }
}

/// The verb that the first item of a pattern asks for, if it asks for one.
pub(super) fn literal_verb(first: Expr<'_>) -> Option<&str> {
    first
        .as_word()
        .filter(|word| !matches!(*word, "*" | ".") && !first.is("&key") && !first.is_variable())
        .map(Verb::bare)
}

/// One attempt to match a pattern.
struct Matcher<'g, 'a, 'm> {
    memo: &'g Memo<'m>,
    groups: &'g Groups<'g>,
    has_variables: bool,
    binder: &'g mut dyn Binder<'a>,
}

impl<'a, 'm: 'a> Matcher<'_, 'a, 'm> {
    fn item(&mut self, pattern: Expr<'a>, item: Expr<'m>) -> bool {
        match pattern.kind() {
            ExprKind::Word if pattern.as_str() == "*" => true,
            ExprKind::Word if pattern.is_variable() && self.has_variables => {
                self.binder.bind(pattern, item)
            }
            ExprKind::Word => item.is(pattern.as_str()),
            ExprKind::List => item.is_list() && self.list(pattern, item, 0, false),
            _ => pattern == item,
        }
    }

    /// Matches two lists, from the item `at` on.
    fn list(&mut self, pattern: Expr<'a>, list: Expr<'m>, mut at: usize, is_message: bool) -> bool {
        let (mut wanted, mut items) = (pattern.items(), list.items());
        for _ in 0..at {
            wanted.next();
            items.next();
        }
        let mut after_sender = false;
        while let Some(pattern) = wanted.next() {
            if pattern.as_str() == "." {
                return true;
            }
            if pattern.is("&key") {
                return wanted.keywords().all(|(key, pattern)| {
                    let found =
                        self.memo.keyword(list, (at, items.clone()), key, Spelling::Caseless);
                    let is_sender = is_message && key.eq_ignore_ascii_case("sender");
                    found.is_some_and(|value| self.value(pattern, value, is_sender))
                });
            }
            if !items.next().is_some_and(|item| self.value(pattern, item, after_sender)) {
                return false;
            }
            after_sender = is_message && pattern.is(":sender");
            at += 1;
        }
        items.next().is_none()
    }

    /// Matches one value. A sender also matches if it is the same name, whether written as a word
    /// or a string, or if it is a member of the group that the pattern names.
    fn value(&mut self, pattern: Expr<'a>, item: Expr<'m>, is_sender: bool) -> bool {
        self.item(pattern, item)
            || is_sender && !pattern.is_variable() && {
                let (wanted, sender) = (pattern.text(), item.text());
                wanted.eq_ignore_ascii_case(&sender) || self.groups.contains(&wanted)
            }
    }
}
