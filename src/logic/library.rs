//! The usual predicates of Prolog's lists and numbers. A program's own definition goes before them.

use num_rational::BigRational;
use num_traits::{One, ToPrimitive};

use super::bindings::Bindings;
use super::budget::Budget;
use super::error::{Error, INSTALL_SWIPL, Result};
use super::number;
use super::term::{LIST_OF, Term, too_large};

const PREDICATES: [(&str, usize); 10] = [
    ("append", 3),
    ("between", 3),
    ("last", 2),
    ("length", 2),
    ("member", 2),
    ("nth0", 3),
    ("nth1", 3),
    ("reverse", 2),
    ("select", 3),
    ("sum_list", 2),
];

/// The longest list of new variables that `length` makes.
const MAX_NEW_LIST: usize = 100_000;

pub(super) fn has(goal: &Term) -> bool {
    PREDICATES.iter().any(|(name, arity)| goal.has_head(name) && goal.arguments().len() == *arity)
}

/// Calls `found` with the values of the variables in each solution of `goal`.
pub(super) fn solve(
    goal: &Term,
    budget: &mut Budget,
    found: &mut dyn FnMut(&Bindings, &mut Budget) -> Result<()>,
) -> Result<()> {
    let name = goal.head().unwrap_or_default();
    let mut call = Call { goal, budget, found, bindings: Bindings::default(), added: 0 };
    match (name, goal.arguments()) {
        ("append", [front, back, whole]) => call.append(front, back, whole),
        ("between", [low, high, value]) => call.between(low, high, value),
        ("last", [list, last]) => {
            call.items(list)?.last().map_or(Ok(()), |own| call.offer(&[(last, own)]))
        }
        ("length", [list, length]) => call.length(list, length),
        ("member", [wanted, list]) => {
            call.items(list)?.iter().try_for_each(|item| call.offer(&[(wanted, item)]))
        }
        ("nth0", [place, list, item]) => call.nth(0, place, list, item),
        ("nth1", [place, list, item]) => call.nth(1, place, list, item),
        ("reverse", [list, reversed]) => {
            let (known, other) =
                if items_of(list).is_some() { (list, reversed) } else { (reversed, list) };
            let turned = call.list(call.items(known)?.iter().rev())?;
            call.offer(&[(other, &turned)])
        }
        ("select", [item, list, rest]) => call.select(item, list, rest),
        ("sum_list", [list, sum]) => {
            let total = Term::list([&[Term::word("+")], call.items(list)?].concat())?;
            let total = number::evaluate(&total, call.budget)?;
            call.offer(&[(sum, &number::to_term(&total.ok_or_else(|| call.needs("numbers"))?))])
        }
        _ => Ok(()),
    }
}

/// The items of a list whose length is known.
fn items_of(term: &Term) -> Option<&[Term]> {
    let is_closed = matches!(term, Term::List(list) if !list.is_open);
    (is_closed && term.has_head(LIST_OF)).then(|| term.arguments())
}

fn count(number: usize) -> Term {
    Term::word(&number.to_string())
}

struct Call<'a> {
    goal: &'a Term,
    budget: &'a mut Budget,
    found: &'a mut dyn FnMut(&Bindings, &mut Budget) -> Result<()>,
    bindings: Bindings,
    /// How many variables have been made up, after the goal's own.
    added: u32,
}

impl Call<'_> {
    /// Reports a solution, if the two terms of each pair unify.
    fn offer(&mut self, pairs: &[(&Term, &Term)]) -> Result<()> {
        self.budget.step()?;
        self.bindings.reset(self.goal.variables() + self.added, self.budget)?;
        for (left, right) in pairs {
            if !self.bindings.unify(left, right, self.budget)? {
                return Ok(());
            }
        }
        (self.found)(&self.bindings, self.budget)
    }

    fn needs(&self, what: &str) -> Error {
        let (name, arity) = (self.goal.head().unwrap_or_default(), self.goal.arguments().len());
        Error::Unsupported(format!(
            "{name}/{arity} needs {what} here; put the goal that gives that first, or {INSTALL_SWIPL}"
        ))
    }

    fn items<'t>(&self, list: &'t Term) -> Result<&'t [Term]> {
        items_of(list).ok_or_else(|| self.needs("a list of known length"))
    }

    fn integer(&mut self, term: &Term) -> Result<BigRational> {
        let value = if term.is_number() { number::evaluate(term, self.budget)? } else { None };
        value.filter(BigRational::is_integer).ok_or_else(|| self.needs("an integer"))
    }

    fn list<'t>(&mut self, items: impl IntoIterator<Item = &'t Term>) -> Result<Term> {
        let mut all = vec![Term::word(LIST_OF)];
        all.extend(items.into_iter().cloned());
        self.budget.spend(all.len())?;
        Term::list(all)
    }

    fn append(&mut self, front: &Term, back: &Term, whole: &Term) -> Result<()> {
        match items_of(front) {
            Some([]) => self.offer(&[(back, whole)]),
            Some(_) => {
                let joined = Term::with_rest(front.items().to_vec(), back.clone())?;
                self.offer(&[(whole, &joined)])
            }
            None => {
                let items = self.items(whole)?;
                for place in 0..=items.len() {
                    let (before, after) =
                        (self.list(&items[..place])?, self.list(&items[place..])?);
                    self.offer(&[(front, &before), (back, &after)])?;
                }
                Ok(())
            }
        }
    }

    fn between(&mut self, low: &Term, high: &Term, value: &Term) -> Result<()> {
        let (mut next, high) = (self.integer(low)?, self.integer(high)?);
        if !matches!(value, Term::Var(_)) {
            let is_within = (next..=high).contains(&self.integer(value)?);
            return if is_within { self.offer(&[]) } else { Ok(()) };
        }
        while next <= high {
            let number = number::to_term(&next);
            self.budget.spend(number.bytes() * (1 + number.bytes() / 16))?;
            self.offer(&[(value, &number)])?;
            next = (next.to_integer() + num_bigint::BigInt::one()).into();
        }
        Ok(())
    }

    fn length(&mut self, list: &Term, length: &Term) -> Result<()> {
        if matches!(length, Term::Var(_)) {
            return self.offer(&[(length, &count(self.items(list)?.len()))]);
        }
        let length = self.integer(length)?.to_integer().to_usize();
        let length = length.ok_or_else(|| self.needs("a length of 0 or more"))?;
        if let Some(items) = items_of(list) {
            return if items.len() == length { self.offer(&[]) } else { Ok(()) };
        }
        if !matches!(list, Term::Var(_)) && !list.has_head(LIST_OF) {
            return Err(self.needs("a list"));
        }
        if length > MAX_NEW_LIST {
            return Err(too_large());
        }
        self.added = length as u32;
        let first = self.goal.variables();
        let fresh = self.list(&Vec::from_iter((first..first + self.added).map(Term::Var)))?;
        self.offer(&[(list, &fresh)])
    }

    fn nth(&mut self, first: usize, place: &Term, list: &Term, item: &Term) -> Result<()> {
        let items = self.items(list)?;
        if !matches!(place, Term::Var(_)) {
            let place = self.integer(place)?.to_integer().to_usize();
            let place = place.ok_or_else(|| self.needs("a place of 0 or more"))?;
            let own = place.checked_sub(first).and_then(|index| items.get(index));
            return own.map_or(Ok(()), |own| self.offer(&[(item, own)]));
        }
        for (index, own) in items.iter().enumerate() {
            self.offer(&[(item, own), (place, &count(first + index))])?;
        }
        Ok(())
    }

    fn select(&mut self, item: &Term, list: &Term, rest: &Term) -> Result<()> {
        if let Some(items) = items_of(list) {
            for (place, own) in items.iter().enumerate() {
                let others = self.list(items[..place].iter().chain(&items[place + 1..]))?;
                self.offer(&[(item, own), (rest, &others)])?;
            }
            return Ok(());
        }
        let others = self.items(rest)?;
        for place in 0..=others.len() {
            let all = self.list(others[..place].iter().chain([item]).chain(&others[place..]))?;
            self.offer(&[(list, &all)])?;
        }
        Ok(())
    }
}
