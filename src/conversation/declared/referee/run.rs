//! One run of a protocol, and which of its moves a message makes.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use crate::conversation::ReplyAddress;
use crate::conversation::declared::content::read_content;
use crate::conversation::declared::protocol::{Guard, Move, Protocol, Template, Trigger};
use crate::filter::{Binder, match_into};
use crate::message::{Message, Slot, Timestamp};
use crate::syntax::{Caseless, Expr, ExprBuf, ExprKind, Name};

/// Runs are numbered in the order in which they began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RunId(pub u64);

/// Variables, by their places in the protocol, with their values.
pub(super) type Values = Vec<(usize, ExprBuf)>;

#[derive(Debug)]
pub(super) struct Run {
    pub protocol: Arc<Protocol>,
    pub state: usize,
    /// The role that sent its first message.
    pub opener: usize,
    /// How many moves it has made.
    pub moves: u64,
    /// The agent in each role, once that role has been used.
    pub agents: SmallVec<[Option<Name>; 2]>,
    pub values: Values,
    /// Its conversation, as a notice gives it.
    pub address: ReplyAddress,
    /// Its messages that have a label, oldest first.
    pub labels: Vec<Sent>,
    /// When its `after` fires, and which move that is.
    pub deadline: Option<(Timestamp, usize)>,
    /// Its keys in the index, apart from those of its labels.
    pub keys: SmallVec<[u64; 2]>,
    /// What it was last counted as, in bytes.
    pub bytes: usize,
}

/// A message of a run that others can reply to.
#[derive(Clone, Debug)]
pub(crate) struct Sent {
    pub sender: Name,
    pub receiver: Name,
    pub label: Name,
    /// Whether a later message of the run has quoted it.
    pub is_answered: bool,
}

/// A message on its way to one receiver.
pub(super) struct Said<'a> {
    pub message: &'a Message,
    pub verb: &'a str,
    pub sender: &'a str,
    pub receiver: &'a str,
    /// Its content as KIF, if that is in a string. It is read once, when first needed.
    pub read: &'a OnceCell<Option<ExprBuf>>,
}

/// Why a message does not make a move whose verb and roles it has.
#[derive(Clone, Copy)]
pub(super) enum Misfit<'p> {
    Missing(&'p Name),
    Pattern(&'p Name, &'p ExprBuf),
    /// This variable has another value already.
    Value(usize),
    Guard(&'p Guard),
}

impl<'a> Said<'a> {
    /// The value that `pattern` is matched against.
    fn value(&self, name: &Name, pattern: Expr<'_>) -> Option<Expr<'a>> {
        if *name != "content" {
            return self.message.performative().get(name.as_str());
        }
        let content = self.message.indexed().get(Slot::Content)?;
        if content.kind() != ExprKind::String || pattern.kind() == ExprKind::String {
            return Some(content);
        }
        let read = self.read.get_or_init(|| read_content(self.message.performative())?.ok());
        Some(read.as_ref().map_or(content, ExprBuf::as_expr))
    }
}

/// The values that one message gives to a run's free variables.
struct Binding<'r> {
    run: &'r Run,
    new: Values,
    /// A variable that has met a second value.
    clash: Option<usize>,
}

impl<'a> Binder<'a> for Binding<'_> {
    fn bind(&mut self, variable: Expr<'a>, value: Expr<'a>) -> bool {
        let variables = &self.run.protocol.variables;
        let Some(variable) = variables.get_index_of(&Caseless(variable.as_str())) else {
            return false;
        };
        match self.run.value(variable).or(value_in(&self.new, variable)) {
            Some(earlier) if earlier != value => self.clash = Some(variable),
            // A question's own variable is no value, so the answer is free to give one.
            None if !value.is_variable() => {
                self.new.reserve_exact(1);
                self.new.push((variable, value.to_buf()));
            }
            _ => {}
        }
        self.clash.is_none()
    }
}

fn value_in(values: &Values, variable: usize) -> Option<Expr<'_>> {
    values.iter().find(|(own, _)| *own == variable).map(|(_, value)| value.as_expr())
}

impl Run {
    /// A run before its first move.
    pub fn new(protocol: Arc<Protocol>) -> Self {
        Run {
            state: protocol.start,
            opener: 0,
            moves: 0,
            agents: SmallVec::from_elem(None, protocol.roles.len()),
            values: Vec::new(),
            address: ReplyAddress::default(),
            labels: Vec::new(),
            deadline: None,
            keys: SmallVec::new(),
            bytes: 0,
            protocol,
        }
    }

    pub fn value(&self, variable: usize) -> Option<Expr<'_>> {
        value_in(&self.values, variable)
    }

    pub fn role_of(&self, agent: &str) -> Option<usize> {
        self.agents.iter().position(|own| own.as_ref().is_some_and(|own| *own == agent))
    }

    /// Whether `agent` has this role, or could take it. An agent that has a role takes no other.
    pub fn may_play(&self, role: usize, agent: &str) -> bool {
        match &self.agents[role] {
            Some(own) => *own == agent,
            None => self.role_of(agent).is_none(),
        }
    }

    /// Whether the message is between its agents, or from or to one who could be a new one.
    pub fn fits_agents(&self, said: &Said<'_>) -> bool {
        match [said.sender, said.receiver].map(|agent| self.role_of(agent).is_some()) {
            [true, true] => true,
            [false, false] => false,
            _ => self.agents.contains(&None),
        }
    }

    /// The moves that have the message's verb and roles.
    pub fn moves_like(&self, said: &Said<'_>) -> impl Iterator<Item = (usize, &Move, &Template)> {
        let verb = said.verb;
        self.protocol.moves_from(self.state).filter_map(move |(place, step)| {
            let template = step.template()?;
            let fits = template.verb == verb
                && self.may_play(template.sender, said.sender)
                && self.may_play(template.receiver, said.receiver);
            fits.then_some((place, step, template))
        })
    }

    /// The first move that the message makes, and the values that it gives to free variables.
    pub fn find_move(&self, said: &Said<'_>) -> Option<(usize, Values)> {
        self.moves_like(said)
            .find_map(|(place, step, template)| Some((place, self.fit(step, template, said).ok()?)))
    }

    /// Matches a message to the parameters and the `:if` of one move.
    pub fn fit<'p>(
        &self,
        step: &'p Move,
        template: &'p Template,
        said: &Said<'_>,
    ) -> Result<Values, Misfit<'p>> {
        let mut binding = Binding { run: self, new: Values::new(), clash: None };
        for (name, pattern) in &template.params {
            let value = said.value(name, pattern.as_expr()).ok_or(Misfit::Missing(name))?;
            if !match_into(pattern.as_expr(), value, &mut binding) {
                return Err(binding.clash.map_or(Misfit::Pattern(name, pattern), Misfit::Value));
            }
        }
        let new = binding.new;
        match &step.guard {
            Some(guard) if !self.holds(guard, &new) => Err(Misfit::Guard(guard)),
            _ => Ok(new),
        }
    }

    fn holds(&self, guard: &Guard, new: &Values) -> bool {
        let value = |&variable: &usize| self.value(variable).or(value_in(new, variable));
        guard.condition.holds(guard.variables.iter().map(value))
    }

    /// The soonest `after` of its state whose `:if` holds.
    pub fn next_wait(&self) -> Option<(Duration, usize)> {
        let waits = self.protocol.moves_from(self.state).filter_map(|(place, step)| {
            let Trigger::After(wait) = step.trigger else { return None };
            let applies = step.guard.as_ref().is_none_or(|guard| self.holds(guard, &Vec::new()));
            applies.then_some((wait, place))
        });
        waits.min()
    }

    /// Whether one of its messages under this label has had no reply.
    pub fn awaits(&self, label: &str) -> bool {
        self.labels.iter().rev().any(|sent| !sent.is_answered && sent.label == label)
    }
}
