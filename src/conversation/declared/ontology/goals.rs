//! Checks one goal against the declaration of its predicate. It allocates only to word a fault.

use std::fmt;

use super::spelling::{Checked, MAX_CANDIDATES, did_you_mean, fault, listed, neighbours, quoted};
use super::vocabulary::{Type, Vocabulary, name_at};
use crate::syntax::{Caseless, Expr, ExprKind, Items, Name, is_number};

/// The check is recursive, so this bounds its use of the stack. It is the reader's default limit.
const MAX_DEPTH: usize = 256;

/// The depth of what is inside `at`, if that is not too deep.
pub(super) fn deeper(depth: usize, at: Expr<'_>) -> Checked<'_, usize> {
    if depth >= MAX_DEPTH {
        return fault(at, format!("content is checked to at most {MAX_DEPTH} levels"), None);
    }
    Ok(depth + 1)
}

/// Where a value stands, in the words of a fault.
#[derive(Clone, Copy)]
struct Place<'a> {
    predicate: &'a str,
    argument: Argument<'a>,
    is_in_list: bool,
}

#[derive(Clone, Copy)]
enum Argument<'a> {
    Number(usize),
    Keyword(&'a str),
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_in_list {
            f.write_str("each item in ")?;
        }
        match self.argument {
            Argument::Number(number) => write!(f, "argument {number}")?,
            Argument::Keyword(keyword) => f.write_str(&quoted(keyword))?,
        }
        write!(f, " of {}", quoted(self.predicate))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Goals<'v> {
    pub vocabulary: &'v Vocabulary,
    /// Whether `*`, `. *` and `&key` have their meanings in a pattern.
    pub are_patterns: bool,
}

impl Goals<'_> {
    /// Whether `item` may stand for anything.
    pub fn is_open(self, item: Expr<'_>) -> bool {
        item.is_variable() || self.are_patterns && item.is("*")
    }

    /// Whether `item` is the dot of a pattern's `. *`.
    pub fn is_rest(self, item: Expr<'_>) -> bool {
        self.are_patterns && item.is(".")
    }

    fn begins_keys(self, item: Expr<'_>) -> bool {
        self.are_patterns && item.is("&key")
    }

    /// Checks the arguments of `goal`, whose predicate is at this place in the table.
    pub fn check<'a>(self, predicate: usize, goal: Expr<'a>, depth: usize) -> Checked<'a> {
        let (depth, declared) = (deeper(depth, goal)?, &self.vocabulary.predicates[predicate]);
        let mut items = goal.items();
        let name = items.next().unwrap_or(goal).as_str();
        for (index, kind) in declared.arguments.iter().enumerate() {
            match items.next() {
                Some(item) if self.is_rest(item) => return Ok(()),
                Some(item) if self.begins_keys(item) => {
                    return self.keywords(predicate, goal, items, true, depth);
                }
                Some(item) if !self.is_keyword_of(predicate, item) => {
                    let argument = Argument::Number(index + 1);
                    let place = Place { predicate: name, argument, is_in_list: false };
                    self.value(kind, item, place, depth)?;
                }
                _ => {
                    let problem = format!("lacks argument {}, {}", index + 1, self.wanted(kind));
                    return self.misshapen(predicate, goal, &problem);
                }
            }
        }
        self.keywords(predicate, goal, items, false, depth)
    }

    fn is_keyword_of(self, predicate: usize, item: Expr<'_>) -> bool {
        let keywords = &self.vocabulary.predicates[predicate].keywords;
        item.as_keyword().is_some_and(|key| keywords.contains_key(&Caseless(key)))
    }

    /// `is_partial` says that the goal is a pattern, which need not list every keyword.
    fn keywords<'a>(
        self,
        predicate: usize,
        goal: Expr<'a>,
        mut items: Items<'a>,
        mut is_partial: bool,
        depth: usize,
    ) -> Checked<'a> {
        let keywords = &self.vocabulary.predicates[predicate].keywords;
        let mut seen = 0_u128;
        while let Some(key) = items.next() {
            if self.is_rest(key) {
                return Ok(());
            }
            // In a pattern, a wildcard may stand for a keyword.
            let is_any = self.are_patterns && self.is_open(key) && !keywords.is_empty();
            if self.begins_keys(key) || is_any && items.next().is_some() {
                is_partial = true;
                continue;
            }
            let known = key.as_keyword().and_then(|name| keywords.get_full(&Caseless(name)));
            let Some((index, _, keyword)) = known else { return self.stray(predicate, key) };
            let given_before = seen & 1 << index != 0;
            let (Some(value), false) = (items.next(), given_before) else {
                let how = if given_before { "twice" } else { "without a value" };
                let problem = format!("has {} {how}", quoted(key.as_str()));
                return self.misshapen(predicate, key, &problem);
            };
            if self.is_rest(value) {
                return Ok(());
            }
            seen |= 1 << index;
            if !(keyword.is_optional && value.is("nil")) {
                let place = Place {
                    predicate: name_at(&self.vocabulary.predicates, predicate),
                    argument: Argument::Keyword(key.as_str()),
                    is_in_list: false,
                };
                self.value(&keyword.kind, value, place, depth)?;
            }
        }
        for (index, (name, keyword)) in keywords.iter().enumerate() {
            if !is_partial && !keyword.is_optional && seen & 1 << index == 0 {
                let (key, wanted) = (quoted(&format!(":{name}")), self.wanted(&keyword.kind));
                return self.misshapen(predicate, goal, &format!("lacks {key}, {wanted}"));
            }
        }
        Ok(())
    }

    fn value<'a>(
        self,
        kind: &Type,
        value: Expr<'a>,
        place: Place<'_>,
        depth: usize,
    ) -> Checked<'a> {
        let Vocabulary { classes, predicates, .. } = self.vocabulary;
        let fits = match (kind, value.as_word()) {
            _ if self.is_open(value) => true,
            (Type::Any, _) => true,
            (Type::String, _) => value.kind() == ExprKind::String,
            (Type::Number, Some(word)) => is_number(word),
            (Type::Integer, Some(word)) => is_integer(word),
            (Type::Class(class), Some(word)) if classes[*class].has_instances => {
                self.vocabulary.is_instance(word, *class)
            }
            (Type::Word | Type::Class(_), Some(word)) => !is_number(word),
            (Type::OneOf(words), Some(word)) => words.contains(&Caseless(word)),
            (Type::ListOf(_), Some(_)) => value.is("nil"),
            (Type::ListOf(item), None) if value.is_list() => {
                return self.list(item, value, Place { is_in_list: true, ..place }, depth);
            }
            (Type::Predicate(predicate), None) if value.is_list() => match value.item(0) {
                Some(head) if head.is(name_at(predicates, *predicate)) => {
                    return self.check(*predicate, value, depth);
                }
                head => head.is_some_and(|head| self.is_open(head) || self.is_rest(head)),
            },
            _ => false,
        };
        if fits { Ok(()) } else { self.misfit(kind, value, place) }
    }

    fn list<'a>(self, kind: &Type, list: Expr<'a>, place: Place<'_>, depth: usize) -> Checked<'a> {
        let depth = deeper(depth, list)?;
        let mut items = list.items().peekable();
        // KIF's `(listof a b)` is also how Prolog's `[a, b]` is read, and `(listof a . ?t)` its `[a|T]`.
        let is_kif = items.next_if(|first| first.is("listof")).is_some();
        for item in items {
            if self.is_rest(item) || is_kif && item.is(".") {
                break;
            }
            self.value(kind, item, place, depth)?;
        }
        Ok(())
    }

    /// A type, as a noun with its article.
    fn wanted(self, kind: &Type) -> String {
        let Vocabulary { classes, predicates, .. } = self.vocabulary;
        match kind {
            Type::Number => "a number".into(),
            Type::Integer => "an integer".into(),
            Type::String => "a string".into(),
            Type::Word => "a word".into(),
            Type::Any => "any value".into(),
            Type::Class(class) if classes[*class].has_instances => {
                format!("an instance of {}", quoted(name_at(classes, *class)))
            }
            Type::Class(class) => format!("a word for some {}", quoted(name_at(classes, *class))),
            Type::Predicate(predicate) => format!("a list like {}", predicates[*predicate].shape),
            Type::OneOf(words) => {
                format!("one of {}", listed(words.iter().map(Name::as_str), ", "))
            }
            Type::ListOf(item) => format!("a list in which each item is {}", self.wanted(item)),
        }
    }

    #[cold]
    fn misshapen<'a>(self, predicate: usize, at: Expr<'a>, problem: &str) -> Checked<'a> {
        let predicates = &self.vocabulary.predicates;
        let cure = format!("it is declared as {}", predicates[predicate].shape);
        fault(at, format!("{} {problem}", quoted(name_at(predicates, predicate))), cure)
    }

    /// The fault of an item that follows the last argument, and is no declared keyword.
    #[cold]
    fn stray(self, predicate: usize, item: Expr<'_>) -> Checked<'_> {
        let (declared, found) = (&self.vocabulary.predicates[predicate], quoted(item.as_str()));
        let problem = match item.as_keyword() {
            Some(_) => format!("has no keyword {found}"),
            None if declared.keywords.is_empty() => format!("has an argument too many, {found}"),
            None => format!("has {found} where a keyword must be"),
        };
        self.misshapen(predicate, item, &problem).map_err(|mut fault| {
            let keys = Vec::from_iter(declared.keywords.keys().map(|key| format!(":{key}")));
            let meant = did_you_mean(item.as_str(), keys.iter().map(String::as_str));
            fault.cure = meant.or(fault.cure);
            fault
        })
    }

    #[cold]
    fn misfit<'a>(self, kind: &Type, value: Expr<'a>, place: Place<'_>) -> Checked<'a> {
        let Vocabulary { classes, instances, predicates, .. } = self.vocabulary;
        let text = value.text();
        let cure = match kind {
            Type::String if !value.is_list() => Some("put it in double quotes".into()),
            _ if value.kind() == ExprKind::String => matches!(
                kind,
                Type::Number | Type::Integer | Type::Word | Type::Class(_) | Type::OneOf(_)
            )
            .then(|| "write it without the quotes".into()),
            Type::Class(class) => match instances.get(&Caseless(&text)) {
                Some(own) => {
                    let own = own.iter().map(|class| name_at(classes, *class as usize));
                    Some(format!("{} is only in {}", quoted(&text), listed(own, " and ")))
                }
                None => {
                    let fits = |name: &&str| self.vocabulary.is_instance(name, *class);
                    did_you_mean(&text, neighbours(instances, &text).filter(fits))
                }
            },
            Type::OneOf(words) => {
                did_you_mean(&text, words.iter().take(MAX_CANDIDATES).map(Name::as_str))
            }
            Type::Predicate(predicate) => value.item(0).and_then(|head| {
                did_you_mean(head.as_str(), [name_at(predicates, *predicate)].into_iter())
            }),
            _ => None,
        };
        let (wanted, found) = (self.wanted(kind), quoted(value.as_str()));
        fault(value, format!("{place} must be {wanted}, but is {found}"), cure)
    }
}

/// Whether `word` is a whole number, of any length.
fn is_integer(word: &str) -> bool {
    let digits = word.strip_prefix(['+', '-']).unwrap_or(word);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}
