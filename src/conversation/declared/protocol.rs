//! A protocol: its roles, its states, and the moves between them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::ontology::Ontology;
use crate::logic::Condition;
use crate::syntax::{ExprBuf, Name, Performative, shorten};

/// What one `define-protocol` declares.
///
/// Inside the crate, roles, states, moves and variables go by their places in these lists.
#[derive(Clone, Debug)]
pub struct Protocol {
    pub(crate) name: Name,
    pub(crate) ontology: Option<Arc<Ontology>>,
    pub(crate) roles: Vec<Name>,
    pub(crate) states: Vec<State>,
    pub(crate) start: usize,
    /// In the order of the declaration.
    pub(crate) moves: Vec<Move>,
    /// With their `?`.
    pub(crate) variables: indexmap::IndexSet<Name, foldhash::fast::RandomState>,
    /// The declaration. Every span is in its wire text.
    pub(crate) source: Performative,
}

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub name: Name,
    /// A run is over when a move leads here.
    pub is_end: bool,
    /// The moves that leave it.
    pub moves: Vec<usize>,
    /// Its first mention.
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Move {
    pub from: usize,
    pub to: usize,
    pub trigger: Trigger,
    pub guard: Option<Guard>,
    pub forget: Vec<usize>,
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) enum Trigger {
    Message(Template),
    /// This much time in the state.
    After(Duration),
}

/// The messages that make a move.
#[derive(Clone, Debug)]
pub(crate) struct Template {
    pub verb: Name,
    pub sender: usize,
    pub receiver: usize,
    /// The other parameters that a message needs: each name without its colon, and its pattern.
    pub params: Vec<(Name, ExprBuf)>,
    /// The variables in those patterns.
    pub variables: Vec<usize>,
}

/// A move's `:if`.
#[derive(Clone, Debug)]
pub(crate) struct Guard {
    pub condition: Condition,
    /// The variables whose values the condition takes.
    pub variables: Vec<usize>,
    pub span: Range<usize>,
}

impl Trigger {
    /// In a few words and without its roles, such as `tell (price ?m ?p)`.
    pub fn describe(&self) -> String {
        match self {
            Trigger::After(wait) => format!("after {} s", wait.as_secs_f64()),
            Trigger::Message(template) => {
                let mut text = template.verb.to_string();
                for (name, pattern) in &template.params {
                    if *name != "content" {
                        text += &format!(" :{name}");
                    }
                    text += &format!(" {}", shorten(pattern.as_expr().as_str(), 60));
                }
                text
            }
        }
    }
}

impl Move {
    pub fn template(&self) -> Option<&Template> {
        match &self.trigger {
            Trigger::Message(template) => Some(template),
            Trigger::After(_) => None,
        }
    }
}

impl Protocol {
    /// Its name.
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    pub(crate) fn state_name(&self, state: usize) -> &str {
        self.states[state].name.as_str()
    }

    /// The moves that leave a state, each with its place.
    pub(crate) fn moves_from(&self, state: usize) -> impl Iterator<Item = (usize, &Move)> {
        self.states[state].moves.iter().map(|&place| (place, &self.moves[place]))
    }

    /// A part of the declaration.
    pub(crate) fn text(&self, span: &Range<usize>) -> &str {
        &self.source.as_str()[span.clone()]
    }

    /// A move in a few words, such as `seller: tell (price ?m ?p) if (> ?p 0)` or `after 5 s`.
    pub(crate) fn describe(&self, step: &Move) -> String {
        let mut text = String::new();
        if let Some(template) = step.template() {
            text += self.roles[template.sender].as_str();
            if self.roles.len() > 2 {
                text += &format!(" to {}", self.roles[template.receiver]);
            }
            text += ": ";
        }
        text += &step.trigger.describe();
        if let Some(guard) = &step.guard {
            text += &format!(" if {}", shorten(self.text(&guard.span), 60));
        }
        text
    }

    /// About the memory that it takes.
    pub(super) fn weight(&self) -> usize {
        3 * self.source.weight()
            + self.moves.len() * size_of::<Move>()
            + self.states.len() * size_of::<State>()
    }
}
