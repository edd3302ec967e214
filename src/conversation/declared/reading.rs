//! Reads a `define-protocol`.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use super::flaw::{BAD_DECLARATION, Flaw, either, nearest};
use super::ontology::Ontology;
use super::protocol::{Guard, Move, Protocol, State, Template, Trigger};
use crate::filter::check_pattern;
use crate::logic::Condition;
use crate::message::{Slot, Verb, parameter_names};
use crate::syntax::{Caseless, Expr, Name, Performative, shorten};

const MAX_MOVES: usize = 10_000;
const MAX_ROLES: usize = 64;
const MAX_VARIABLES: usize = 256;
const MAX_PARAMETERS: usize = 64;
const MAX_NAME_BYTES: usize = 256;
const MIN_WAIT: Duration = Duration::from_millis(1);
/// Reading stops after this many mistakes.
const MAX_FLAWS: usize = 50;

const KEYS: [&str; 6] = ["name", "ontology", "roles", "start", "end", "content"];
const MOVE_FORM: &str =
    "write (STATE (VERB :sender ROLE ...) NEXT) or (STATE (after SECONDS) NEXT)";

pub(super) type Ontologies = IndexMap<Name, Arc<Ontology>, foldhash::fast::RandomState>;

pub(super) fn read_protocol(
    source: &Performative,
    ontologies: &Ontologies,
) -> Result<Protocol, Vec<Flaw>> {
    let mut reading = Reading {
        whole: source.as_expr(),
        states: IndexMap::new(),
        protocol: Protocol {
            name: Name::default(),
            ontology: None,
            roles: Vec::new(),
            states: Vec::new(),
            start: 0,
            moves: Vec::new(),
            variables: Default::default(),
            source: source.clone(),
        },
    };
    let moves = reading.read_heading(ontologies).map_err(|flaw| vec![flaw])?;
    let mut flaws = Vec::new();
    for step in moves.items() {
        if let Err(flaw) = reading.read_move(step) {
            flaws.push(flaw);
            if flaws.len() == MAX_FLAWS {
                break;
            }
        }
    }
    if flaws.is_empty() {
        flaws.extend(reading.unknown_forgotten(moves));
    }
    reading.protocol.states = reading.states.into_values().collect();
    if flaws.is_empty() { Ok(reading.protocol) } else { Err(flaws) }
}

struct Reading<'a> {
    whole: Expr<'a>,
    states: IndexMap<Caseless<'a>, State>,
    protocol: Protocol,
}

/// A piece of the declaration, short enough to quote.
fn quoted(expr: Expr<'_>) -> String {
    format!("`{}`", shorten(expr.as_str(), 40))
}

/// The items of a list. A single word stands for a list of one.
fn listed(expr: Expr<'_>) -> Vec<Expr<'_>> {
    if expr.is_list() { expr.items().collect() } else { vec![expr] }
}

impl<'a> Reading<'a> {
    fn flaw(&self, at: Expr<'_>, problem: impl AsRef<str>) -> Flaw {
        Flaw::error(BAD_DECLARATION, at, self.whole, problem)
    }

    fn unknown(&self, at: Expr<'_>, what: &str, known: &[&str], cure: &str) -> Flaw {
        let flaw = self.flaw(at, format!("unknown {what} {}", quoted(at)));
        match nearest(at.as_str(), known.iter().copied()) {
            Some(meant) => flaw.with_cure(format!("did you mean `{meant}`?")),
            None => flaw.with_cure(cure),
        }
    }

    fn name(&self, expr: Expr<'a>, what: &str) -> Result<&'a str, Flaw> {
        match expr.as_word() {
            Some(word) if word.len() > MAX_NAME_BYTES => {
                Err(self.flaw(expr, format!("a name can have at most {MAX_NAME_BYTES} bytes")))
            }
            Some(word) if !word.starts_with([':', '?']) => Ok(word),
            _ => Err(self
                .flaw(expr, format!("{} cannot be the name of {what}", quoted(expr)))
                .with_cure("write a plain word")),
        }
    }

    /// The pairs of a keyword and a value in `items`, where no keyword is given twice.
    fn pairs(
        &self,
        mut items: impl Iterator<Item = Expr<'a>>,
    ) -> Result<Vec<(Expr<'a>, Expr<'a>)>, Flaw> {
        let mut pairs: Vec<(Expr<'_>, Expr<'_>)> = Vec::new();
        while let Some(key) = items.next() {
            let problem = match items.next() {
                _ if key.as_keyword().is_none() => "is not a keyword, such as :content or :if",
                _ if pairs.iter().any(|(earlier, _)| *earlier == key) => "is given twice",
                _ if pairs.len() == MAX_PARAMETERS => "is one parameter too many",
                None => "has no value",
                Some(value) => {
                    pairs.push((key, value));
                    continue;
                }
            };
            return Err(self.flaw(key, format!("{} {problem}", quoted(key))));
        }
        Ok(pairs)
    }

    fn required(&self, key: &str, example: &str) -> Result<Expr<'a>, Flaw> {
        self.whole.get(key).ok_or_else(|| {
            self.flaw(self.whole.item(0).unwrap_or(self.whole), format!("a protocol needs :{key}"))
                .with_cure(format!("add it, as in :{key} {example}"))
        })
    }

    /// Reads all but the moves, and returns their list.
    fn read_heading(&mut self, ontologies: &Ontologies) -> Result<Expr<'a>, Flaw> {
        for (key, _) in self.pairs(self.whole.items().skip(1))? {
            let name = key.as_keyword().unwrap_or_default();
            let is_known = Slot::of(name).is_some()
                || parameter_names().chain(KEYS).any(|known| known.eq_ignore_ascii_case(name));
            if !is_known && let Some(meant) = nearest(name, KEYS) {
                let flaw = self.flaw(key, format!("unknown parameter {}", quoted(key)));
                return Err(flaw.with_cure(format!("did you mean `:{meant}`?")));
            }
        }
        self.protocol.name = self.name(self.required("name", "haggle")?, "a protocol")?.into();
        if let Some(name) = self.whole.get("ontology") {
            let known: Vec<_> = ontologies.keys().map(Name::as_str).collect();
            let found = ontologies.get(&Caseless(&name.text())).ok_or_else(|| {
                self.unknown(name, "ontology", &known, "put its define-ontology first")
            })?;
            self.protocol.ontology = Some(found.clone());
        }
        self.read_roles(self.required("roles", "(buyer seller)")?)?;
        let moves = self.required("content", "((open (request :sender buyer) done))")?;
        if !moves.is_list() || moves.item(0).is_none() {
            return Err(self.flaw(moves, ":content is a list of moves").with_cure(MOVE_FORM));
        }
        if moves.item(0).is_some_and(|first| !first.is_list()) {
            let flaw = self.flaw(moves, ":content is a list of moves, and this is one move");
            return Err(flaw.with_cure("put another pair of brackets around it"));
        }
        if let Some(extra) = moves.item(MAX_MOVES) {
            return Err(self.flaw(extra, format!("a protocol can have at most {MAX_MOVES} moves")));
        }
        self.protocol.start = self.state(self.required("start", "open")?)?;
        let ends = self.required("end", "(done)")?;
        if !(1..=MAX_MOVES).contains(&listed(ends).len()) {
            return Err(self.flaw(ends, format!("a protocol has from 1 to {MAX_MOVES} ends")));
        }
        for end in listed(ends) {
            let end = self.state(end)?;
            self.states[end].is_end = true;
        }
        Ok(moves)
    }

    fn read_roles(&mut self, roles: Expr<'a>) -> Result<(), Flaw> {
        if !(2..=MAX_ROLES).contains(&listed(roles).len()) {
            let flaw = self.flaw(roles, format!("a protocol has from 2 to {MAX_ROLES} roles"));
            return Err(flaw.with_cure("list them, as in :roles (buyer seller)"));
        }
        for role in roles.items() {
            let name = Name::from(self.name(role, "a role")?);
            if self.protocol.roles.contains(&name) {
                return Err(self.flaw(role, format!("the role `{name}` is listed twice")));
            }
            self.protocol.roles.push(name);
        }
        Ok(())
    }

    /// The place of a state, which is declared by its first mention.
    fn state(&mut self, expr: Expr<'a>) -> Result<usize, Flaw> {
        let name = self.name(expr, "a state")?;
        let entry = self.states.entry(Caseless(name));
        let (place, span) = (entry.index(), expr.span_in(self.whole));
        entry.or_insert(State { name: name.into(), is_end: false, moves: Vec::new(), span });
        Ok(place)
    }

    fn role(&self, expr: Expr<'_>) -> Result<usize, Flaw> {
        let roles = &self.protocol.roles;
        roles.iter().position(|role| expr.is(role.as_str())).ok_or_else(|| {
            let known: Vec<_> = roles.iter().map(Name::as_str).collect();
            self.unknown(expr, "role", &known, &format!("write {}", either(&known)))
        })
    }

    fn variable(&mut self, name: &str, at: Expr<'_>) -> Result<usize, Flaw> {
        match self.protocol.variables.insert_full(name.into()) {
            (place, _) if place < MAX_VARIABLES => Ok(place),
            _ => {
                Err(self.flaw(at, format!("a protocol can have at most {MAX_VARIABLES} variables")))
            }
        }
    }

    fn read_move(&mut self, step: Expr<'a>) -> Result<(), Flaw> {
        let mut items = step.items();
        let (Some(from), Some(trigger), Some(to)) = (items.next(), items.next(), items.next())
        else {
            let flaw = self.flaw(step, "a move needs a state, a message and the next state");
            return Err(flaw.with_cure(MOVE_FORM));
        };
        if to.as_keyword().is_some() {
            let flaw = self.flaw(to, format!("the next state is missing before {}", quoted(to)));
            return Err(flaw.with_cure(MOVE_FORM));
        }
        let mut read = Move {
            from: self.state(from)?,
            trigger: self.read_trigger(trigger)?,
            to: self.state(to)?,
            guard: None,
            forget: Vec::new(),
            span: step.span_in(self.whole),
        };
        for (key, value) in self.pairs(items)? {
            if key.is(":if") {
                read.guard = Some(self.read_guard(value)?);
            } else if key.is(":forget") {
                for name in listed(value) {
                    if !name.is_variable() {
                        let flaw = self.flaw(name, format!("{} is no variable", quoted(name)));
                        return Err(flaw.with_cure("write them as in :forget (?p)"));
                    }
                    read.forget.push(self.variable(name.as_str(), name)?);
                }
                read.forget.sort_unstable();
                read.forget.dedup();
            } else {
                let cure = "a move may have :if and :forget; a parameter goes inside its message";
                return Err(self.unknown(key, "option", &[":if", ":forget"], cure));
            }
        }
        self.states[read.from].moves.push(self.protocol.moves.len());
        self.protocol.moves.push(read);
        Ok(())
    }

    fn read_trigger(&mut self, trigger: Expr<'a>) -> Result<Trigger, Flaw> {
        let Some(verb) = trigger.item(0).filter(|verb| !verb.is_list() && trigger.is_list()) else {
            let flaw = self.flaw(trigger, format!("{} is no message", quoted(trigger)));
            return Err(flaw.with_cure(MOVE_FORM));
        };
        if verb.is("after") {
            let wait = trigger.item(1).and_then(Expr::as_f64).map(Duration::try_from_secs_f64);
            return match wait {
                Some(Ok(wait)) if wait >= MIN_WAIT && trigger.item(2).is_none() => {
                    Ok(Trigger::After(wait))
                }
                _ => Err(self
                    .flaw(trigger, "`after` takes one number of seconds, from 0.001")
                    .with_cure("write it as in (after 5)")),
            };
        }
        if verb.is("*") {
            return Err(self.flaw(verb, "a move has one verb").with_cure("write a move for each"));
        }
        self.read_template(Verb::bare(self.name(verb, "a verb")?), trigger).map(Trigger::Message)
    }

    fn read_template(&mut self, verb: &str, message: Expr<'a>) -> Result<Template, Flaw> {
        let (mut sender, mut receiver) = (None, None);
        let (mut params, mut variables) = (Vec::new(), Vec::new());
        for (key, value) in self.pairs(message.items().skip(1))? {
            if key.is(":sender") {
                sender = Some(self.role(value)?);
            } else if key.is(":receiver") {
                receiver = Some(self.role(value)?);
            } else if key.is(":if") || key.is(":forget") {
                let flaw = self.flaw(key, format!("{} is inside the message", quoted(key)));
                return Err(flaw.with_cure("put it after the next state"));
            } else {
                check_pattern(value).map_err(|problem| self.flaw(value, problem))?;
                if let Some(ontology) = &self.protocol.ontology
                    && key.is(":content")
                {
                    ontology.check_pattern(verb, value, self.whole)?;
                }
                for variable in value.descendants().filter(|item| item.is_variable()) {
                    variables.push(self.variable(variable.as_str(), variable)?);
                }
                params.push((Name::from(&key.as_str()[1..]), value.to_buf()));
            }
        }
        variables.sort_unstable();
        variables.dedup();
        let roles = &self.protocol.roles;
        let missing = |key: &str| {
            self.flaw(message, format!("this message needs :{key}")).with_cure(format!(
                "add :{key} and one of the roles, {}",
                either(&Vec::from_iter(roles.iter().map(Name::as_str)))
            ))
        };
        let sender = sender.ok_or_else(|| missing("sender"))?;
        let receiver = match receiver {
            Some(receiver) => receiver,
            None if roles.len() == 2 => 1 - sender,
            None => return Err(missing("receiver")),
        };
        if sender == receiver {
            let flaw = self.flaw(message, format!("`{}` sends this to itself", roles[sender]));
            return Err(flaw.with_cure("name another role in :receiver"));
        }
        Ok(Template { verb: verb.into(), sender, receiver, params, variables })
    }

    fn read_guard(&mut self, expr: Expr<'a>) -> Result<Guard, Flaw> {
        let condition =
            Condition::read(expr).map_err(|error| self.flaw(expr, error.to_string()))?;
        let mut variables = Vec::new();
        for name in condition.variables() {
            variables.push(self.variable(&name, expr)?);
        }
        Ok(Guard { condition, variables, span: expr.span_in(self.whole) })
    }

    /// The first variable of a `:forget` that no message has, and which is thus misspelt.
    fn unknown_forgotten(&self, moves: Expr<'a>) -> Option<Flaw> {
        let protocol = &self.protocol;
        let templates = protocol.moves.iter().filter_map(Move::template);
        let mut known: Vec<_> = templates.flat_map(|it| it.variables.iter().copied()).collect();
        known.sort_unstable();
        known.dedup();
        let known: Vec<_> = known.into_iter().map(|it| protocol.variables[it].as_str()).collect();
        let mut forgotten = moves.items().filter_map(|step| step.get("forget")).flat_map(listed);
        let unknown = forgotten.find(|name| !known.iter().any(|known| name.is(known)))?;
        Some(self.unknown(unknown, "variable", &known, "no message of the protocol has it"))
    }
}
