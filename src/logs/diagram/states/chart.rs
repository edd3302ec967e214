//! What every format draws: states, and labelled arrows between them.

use indexmap::{IndexMap, IndexSet};
use unicode_width::UnicodeWidthStr;

use crate::conversation::declared::{Move, Protocol};
use crate::logs::diagram::caption::truncate;
use crate::syntax::Printable;

const NAME_COLUMNS: usize = 40;
const LABEL_COLUMNS: usize = 44;
/// Acts share a line of a label up to this width.
const SHARED_COLUMNS: usize = 22;
const MAX_LABEL_LINES: usize = 12;

pub(super) struct Chart {
    pub title: String,
    /// The start, then the states by their distance from it, and then the ends.
    pub states: Vec<State>,
    /// In the order of the states that they leave.
    pub arrows: Vec<Arrow>,
}

pub(super) struct State {
    pub name: String,
    pub is_end: bool,
}

/// The moves between two states that have the same sender and receiver. Its texts are printable.
pub(super) struct Arrow {
    pub from: usize,
    pub to: usize,
    /// The sender. An `after` has none.
    pub role: Option<usize>,
    pub speaker: String,
    /// For each move, its message, its `:if` and its `:forget`.
    pub acts: Vec<Vec<String>>,
}

impl Arrow {
    /// Its acts in a few short lines.
    pub fn label(&self) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        let mut may_share = false;
        for (index, act) in self.acts.iter().enumerate() {
            let is_plain = act.len() == 1;
            if may_share
                && is_plain
                && let Some(line) = lines.last_mut()
                && line.width() + act[0].width() + 2 <= SHARED_COLUMNS
            {
                line.extend([", ", &act[0]]);
            } else if lines.len() >= MAX_LABEL_LINES {
                lines.push(format!("and {} more", self.acts.len() - index));
                break;
            } else {
                lines.extend(act.iter().map(|part| truncate(part, LABEL_COLUMNS)));
            }
            may_share = is_plain;
        }
        lines
    }
}

fn act(protocol: &Protocol, step: &Move) -> Vec<String> {
    let mut parts = vec![step.trigger.describe()];
    if let Some(guard) = &step.guard {
        parts.push(format!("if {}", protocol.text(&guard.span)));
    }
    if !step.forget.is_empty() {
        let names = step.forget.iter().map(|variable| protocol.variables[*variable].as_str());
        parts.push(format!("forget {}", Vec::from_iter(names).join(" ")));
    }
    parts.iter().map(|part| Printable(part).to_string()).collect()
}

/// The states in the order of the chart.
fn order(protocol: &Protocol) -> IndexSet<usize> {
    let mut order = IndexSet::from([protocol.start]);
    let mut done = 0;
    while let Some(&state) = order.get_index(done) {
        order.extend(protocol.moves_from(state).map(|(_, step)| step.to));
        done += 1;
    }
    order.extend(0..protocol.states.len());
    order.sort_by_key(|state| *state != protocol.start && protocol.states[*state].is_end);
    order
}

impl Chart {
    pub fn of(protocol: &Protocol) -> Self {
        let order = order(protocol);
        let place = |state: usize| order.get_index_of(&state).unwrap_or_default();
        let role = |role: usize| truncate(protocol.roles[role].as_str(), NAME_COLUMNS);
        let mut arrows = IndexMap::new();
        for (_, step) in order.iter().flat_map(|state| protocol.moves_from(*state)) {
            let (from, to) = (place(step.from), place(step.to));
            let roles = step.template().map(|template| (template.sender, template.receiver));
            let arrow = arrows.entry((from, to, roles)).or_insert_with(|| {
                let speaker = match roles {
                    Some((sender, _)) if protocol.roles.len() == 2 => role(sender),
                    Some((sender, receiver)) => format!("{} to {}", role(sender), role(receiver)),
                    None => String::new(),
                };
                Arrow { from, to, role: roles.map(|roles| roles.0), speaker, acts: Vec::new() }
            });
            arrow.acts.push(act(protocol, step));
        }
        let state = |state: &usize| State {
            name: truncate(protocol.state_name(*state), NAME_COLUMNS),
            is_end: protocol.states[*state].is_end,
        };
        let counted = |count: usize, noun: &str| {
            format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
        };
        Chart {
            title: format!(
                "{}: {}, {}",
                truncate(protocol.name(), NAME_COLUMNS),
                counted(protocol.states.len(), "state"),
                counted(protocol.moves.len(), "move"),
            ),
            states: order.iter().map(state).collect(),
            arrows: arrows.into_values().collect(),
        }
    }
}
