//! Makes up values that are likely to fit a move's patterns, its `:if` and its ontology.
//! Whether they do is for the referee to say.

use std::collections::HashMap;

use super::choices::Choices;
use crate::conversation::declared::{Predicate, Protocol, Type, Vocabulary, name_at};
use crate::logic::is_comparison;
use crate::syntax::{Caseless, Expr, ExprBuf, Name, is_number};

const WORDS: [&str; 6] = ["alpha", "bravo", "delta", "echo", "kilo", "tango"];
/// Deeper than this, nothing optional is added. At twice this depth, a goal is a variable.
const MAX_DEPTH: usize = 4;
/// After this many values in one message, the rest are variables, which fit every type.
const MAX_VALUES: usize = 500;

/// What is worked out once for a protocol.
#[derive(Debug, Default)]
pub(super) struct Stock {
    /// The constants of its conditions.
    constants: Vec<ExprBuf>,
    /// The variables of its conditions.
    compared: Vec<Name>,
    /// The places of the instances of each class that has been needed.
    instances: HashMap<usize, Vec<usize>>,
}

impl Stock {
    pub fn new(protocol: &Protocol) -> Self {
        let mut stock = Stock::default();
        for guard in protocol.moves.iter().filter_map(|step| step.guard.as_ref()) {
            stock.compared.extend(guard.variables.iter().map(|&it| protocol.variables[it].clone()));
            let Ok(condition) = protocol.text(&guard.span).parse::<ExprBuf>() else { continue };
            let operands = condition.as_expr().descendants().flat_map(|it| it.items().skip(1));
            let constants = operands.filter(|it| !it.is_list() && !it.is_variable());
            stock.constants.extend(constants.map(Expr::to_buf));
        }
        stock
    }
}

/// What belongs in a place.
#[derive(Clone, Copy)]
pub(super) enum Want<'a> {
    Goal,
    Value(&'a Type),
}

const ANY: Want<'static> = Want::Value(&Type::Any);

/// Fills in the patterns of one message. It works on wire text.
pub(super) struct Filler<'a> {
    pub vocabulary: Option<&'a Vocabulary>,
    pub stock: &'a mut Stock,
    pub choices: &'a mut Choices,
    /// The variables that have values, from the run or from this message.
    pub bound: Vec<(Name, String)>,
    /// Whether what is left open may be a variable.
    pub is_question: bool,
    /// How many values have been made up.
    pub made: usize,
}

fn list(items: &[String]) -> String {
    format!("({})", items.join(" "))
}

impl<'a> Filler<'a> {
    pub fn value_of(&self, variable: Expr<'_>) -> Option<&String> {
        self.bound.iter().find(|(name, _)| *name == variable.as_str()).map(|(_, value)| value)
    }

    /// Something that matches `pattern`.
    pub fn fill(&mut self, pattern: Expr<'_>, want: Want<'a>, depth: usize) -> String {
        if pattern.is("*") {
            return self.open(want, depth);
        }
        if pattern.is_variable() {
            return self.variable(pattern, want, depth);
        }
        if !pattern.is_list() {
            return pattern.as_str().into();
        }
        let head = pattern.item(0).and_then(Expr::as_word).unwrap_or_default();
        if let Some(predicate) = self.vocabulary.and_then(|it| it.predicates.get(&Caseless(head))) {
            return self.goal(head, predicate, pattern.items().skip(1), depth);
        }
        let mut inner = match want {
            Want::Value(Type::ListOf(item)) => Want::Value(item),
            _ if is_comparison(head) => Want::Value(&Type::Number),
            Want::Goal if self.vocabulary.is_some() => Want::Goal,
            _ => ANY,
        };
        let mut items = Vec::new();
        for item in pattern.items().take_while(|it| !it.is(".")).filter(|it| !it.is("&key")) {
            items.push(self.fill(item, inner, depth + 1));
            if let Some(key) = item.as_keyword() {
                inner = if key.eq_ignore_ascii_case("content") { Want::Goal } else { ANY };
            }
        }
        list(&items)
    }

    fn variable(&mut self, variable: Expr<'_>, want: Want<'a>, depth: usize) -> String {
        if let Some(value) = self.value_of(variable) {
            return value.clone();
        }
        let is_compared = self.stock.compared.iter().any(|it| *it == variable.as_str());
        let value = match want {
            // A question cannot guess a price, so it may leave that for the answer to give.
            Want::Value(Type::Number | Type::Integer | Type::String | Type::Any)
                if self.is_question && self.choices.next(2) == 0 =>
            {
                variable.as_str().into()
            }
            _ if is_compared && self.choices.any(4) > 0 => self.compared(want, depth),
            _ => self.value(want, depth),
        };
        self.bound.push((variable.as_str().into(), value.clone()));
        value
    }

    /// A value for a variable of a condition: one that the condition names, or that the run has.
    fn compared(&mut self, want: Want<'a>, depth: usize) -> String {
        match want {
            Want::Value(Type::Class(_) | Type::OneOf(_)) => self.value(want, depth),
            Want::Value(Type::Number | Type::Integer) => self.near_number(),
            _ => match self.known() {
                Some(known) if !is_number(&known) => known,
                _ => self.near_number(),
            },
        }
    }

    fn known(&mut self) -> Option<String> {
        if !self.bound.is_empty() && self.choices.rng.bool() {
            return Some(self.bound[self.choices.any(self.bound.len())].1.clone());
        }
        let constant = self.stock.constants.get(self.choices.any(self.stock.constants.len()))?;
        Some(constant.as_expr().as_str().into())
    }

    /// A number at or near a known one, or one that arithmetic makes of two.
    fn near_number(&mut self) -> String {
        let [a, b] = [(); 2].map(|()| {
            let known = self.known().filter(|it| is_number(it)).and_then(|it| it.parse().ok());
            known.unwrap_or_else(|| f64::from(self.choices.rng.u8(1..100)))
        });
        let step = f64::from(self.choices.rng.u8(1..20));
        let near = [a, a + 1.0, a - 1.0, a + step, a - step, a + b, a - b, a * b, a / b];
        let number = near.get(self.choices.any(near.len() + 1)).copied().unwrap_or((a + b) / 2.0);
        if number.is_finite() { (number + 0.0).to_string() } else { step.to_string() }
    }

    /// Something for a place that the pattern leaves open.
    pub fn open(&mut self, want: Want<'a>, depth: usize) -> String {
        if self.is_question && depth > 0 && self.choices.next(2) == 0 {
            return self.new_variable();
        }
        self.value(want, depth)
    }

    fn new_variable(&mut self) -> String {
        self.made += 1;
        format!("?x{}", self.made)
    }

    fn word(&mut self) -> String {
        WORDS[self.choices.any(WORDS.len())].into()
    }

    fn value(&mut self, want: Want<'a>, depth: usize) -> String {
        if self.made >= MAX_VALUES {
            return self.new_variable();
        }
        self.made += 1;
        match (want, self.vocabulary) {
            (Want::Goal, Some(known)) if known.predicates.is_empty() => self.word(),
            (Want::Goal, Some(known)) => {
                let predicate = self.choices.next(known.predicates.len());
                self.any_goal(known, predicate, depth)
            }
            (Want::Goal, None) => list(&["about".into(), self.word()]),
            (Want::Value(Type::Predicate(predicate)), Some(known)) => {
                self.any_goal(known, *predicate, depth)
            }
            (Want::Value(Type::Class(class)), Some(known)) => self.instance(known, *class),
            (Want::Value(Type::Number), _) if self.choices.any(4) == 0 => {
                format!("{}.5", self.choices.any(200))
            }
            (Want::Value(Type::Number | Type::Integer), _) => self.choices.any(200).to_string(),
            (Want::Value(Type::String), _) => format!("\"{} {}\"", self.word(), self.word()),
            (Want::Value(Type::OneOf(words)), _) => {
                let word = words.get_index(self.choices.next(words.len()));
                word.map_or_else(|| self.new_variable(), Name::to_string)
            }
            (Want::Value(Type::ListOf(item)), _) => {
                let length = if depth < MAX_DEPTH { self.choices.any(4) } else { 0 };
                list(&Vec::from_iter((0..length).map(|_| self.value(Want::Value(item), depth + 1))))
            }
            (Want::Value(Type::Any), _) if self.choices.any(3) == 0 => {
                self.choices.any(200).to_string()
            }
            // A later move may need the same value to be an instance.
            (_, Some(known)) if !known.instances.is_empty() && self.choices.rng.bool() => {
                name_at(&known.instances, self.choices.any(known.instances.len())).into()
            }
            _ => self.word(),
        }
    }

    fn instance(&mut self, known: &Vocabulary, class: usize) -> String {
        let instances = self.stock.instances.entry(class).or_insert_with(|| {
            let is_member = |it: &usize| known.is_instance(name_at(&known.instances, *it), class);
            (0..known.instances.len()).filter(is_member).collect()
        });
        if instances.is_empty() {
            return self.word();
        }
        name_at(&known.instances, instances[self.choices.next(instances.len())]).into()
    }

    fn any_goal(&mut self, known: &'a Vocabulary, predicate: usize, depth: usize) -> String {
        if depth >= 2 * MAX_DEPTH {
            return self.new_variable();
        }
        let name = name_at(&known.predicates, predicate);
        let mut items = vec![name.to_string()];
        self.complete(&known.predicates[predicate], &mut items, depth);
        self.add_keywords(&known.predicates[predicate], &mut items, depth);
        list(&items)
    }

    /// A goal that matches a pattern with these arguments.
    fn goal<'p>(
        &mut self,
        name: &str,
        predicate: &'a Predicate,
        patterns: impl Iterator<Item = Expr<'p>>,
        depth: usize,
    ) -> String {
        let (mut items, mut is_partial) = (vec![name.to_string()], false);
        for pattern in patterns {
            if pattern.is(".") || pattern.is("&key") {
                is_partial = true;
                self.complete(predicate, &mut items, depth);
                if pattern.is(".") {
                    break;
                }
                continue;
            }
            let key = items.last().and_then(|it| it.strip_prefix(':'));
            let keyword = key.and_then(|key| predicate.keywords.get(&Caseless(key)));
            let kind = predicate.arguments.get(items.len() - 1).or(keyword.map(|it| &it.kind));
            items.push(match kind {
                Some(kind) => self.fill(pattern, Want::Value(kind), depth + 1),
                None if pattern.as_keyword().is_some() => pattern.as_str().into(),
                // A wildcard stands for a keyword.
                None => {
                    let any = self.choices.any(predicate.keywords.len());
                    format!(":{}", name_at(&predicate.keywords, any))
                }
            });
        }
        if is_partial {
            self.add_keywords(predicate, &mut items, depth);
        }
        list(&items)
    }

    /// Adds the arguments that a goal lacks, or the value of its last keyword.
    fn complete(&mut self, predicate: &'a Predicate, items: &mut Vec<String>, depth: usize) {
        let key = items.last().and_then(|it| it.strip_prefix(':'));
        let keyword = key.and_then(|key| predicate.keywords.get(&Caseless(key)));
        for kind in
            predicate.arguments.iter().skip(items.len() - 1).chain(keyword.map(|it| &it.kind))
        {
            items.push(self.open(Want::Value(kind), depth + 1));
        }
    }

    fn add_keywords(&mut self, predicate: &'a Predicate, items: &mut Vec<String>, depth: usize) {
        for (name, keyword) in &predicate.keywords {
            let key = format!(":{name}");
            let is_given = items.iter().any(|it| it.eq_ignore_ascii_case(&key));
            if !is_given && (!keyword.is_optional || depth < MAX_DEPTH && self.choices.next(2) == 0)
            {
                items.extend([key, self.open(Want::Value(&keyword.kind), depth + 1)]);
            }
        }
    }
}
