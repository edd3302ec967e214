//! The moves that a run can really make, and the shortest ways along them.

use std::collections::VecDeque;

use crate::conversation::declared::protocol::{Move, Protocol, Trigger};

/// A longer path is shown by its first and last moves.
const MAX_PATH_MOVES: usize = 40;

/// A node is a state that a run has come to, and has that state's number. One more node stands for
/// the start before the first message, when no time passes and no run is over.
pub(super) struct Graph<'p> {
    pub protocol: &'p Protocol,
    /// The moves that can leave each node.
    exits: Vec<Vec<usize>>,
}

impl<'p> Graph<'p> {
    pub fn new(protocol: &'p Protocol) -> Self {
        let mut exits = Vec::new();
        for (place, state) in protocol.states.iter().enumerate() {
            let wait = |step: &Move| match step.trigger {
                Trigger::After(wait) => Some(wait),
                Trigger::Message(_) => None,
            };
            let sure = protocol.moves_from(place).filter(|(_, step)| step.guard.is_none());
            let soonest = sure.filter_map(|(_, step)| wait(step)).min();
            let mut own = if state.is_end { Vec::new() } else { state.moves.clone() };
            own.retain(|it| wait(&protocol.moves[*it]).zip(soonest).is_none_or(|(a, b)| a <= b));
            exits.push(own);
        }
        let openings = protocol.moves_from(protocol.start).filter(|it| it.1.template().is_some());
        exits.push(openings.map(|(place, _)| place).collect());
        Graph { protocol, exits }
    }

    pub fn len(&self) -> usize {
        self.exits.len()
    }

    /// The node before the first message.
    pub fn opening(&self) -> usize {
        self.protocol.states.len()
    }

    pub fn state(&self, node: usize) -> usize {
        if node == self.opening() { self.protocol.start } else { node }
    }

    pub fn name(&self, node: usize) -> &'p str {
        self.protocol.state_name(self.state(node))
    }

    /// The moves that can leave a node, each with its place.
    pub fn exits(&self, node: usize) -> impl Iterator<Item = (usize, &'p Move)> {
        self.exits[node].iter().map(|&place| (place, &self.protocol.moves[place]))
    }

    /// The shortest ways to every node.
    pub fn paths(&self) -> Paths<'p> {
        self.search(|_, _| false)
    }

    /// The shortest ways that leave a variable without a value.
    pub fn paths_without_value(&self, variable: usize) -> Paths<'p> {
        self.search(|was_bound, step| {
            (was_bound || binds(step, variable)) && step.forget.binary_search(&variable).is_err()
        })
    }

    /// The shortest ways that give no agent to any of these roles, of which each is a bit.
    pub fn paths_without_roles(&self, roles: u64) -> Paths<'p> {
        self.search(|was_bound, step| {
            was_bound
                || step
                    .template()
                    .is_some_and(|it| (1 << it.sender | 1 << it.receiver) & roles != 0)
        })
    }

    /// Searches breadth first for ways at whose end something is unbound. `is_bound_after` says
    /// what a move does to that.
    fn search(&self, is_bound_after: impl Fn(bool, &Move) -> bool) -> Paths<'p> {
        let mut arrivals = vec![[None; 2]; self.len()];
        let mut reached = Vec::new();
        let mut queue = VecDeque::from([(self.opening(), false)]);
        while let Some((from, was_bound)) = queue.pop_front() {
            if !was_bound {
                reached.push(from);
            }
            for &place in &self.exits[from] {
                let step = &self.protocol.moves[place];
                let is_bound = is_bound_after(was_bound, step);
                let arrival = &mut arrivals[step.to][usize::from(is_bound)];
                if arrival.is_none() {
                    *arrival = Some(Arrival { from, was_bound, place });
                    queue.push_back((step.to, is_bound));
                }
            }
        }
        Paths { protocol: self.protocol, arrivals, reached }
    }
}

/// Whether a move's message has this variable.
pub(super) fn binds(step: &Move, variable: usize) -> bool {
    step.template().is_some_and(|template| template.variables.binary_search(&variable).is_ok())
}

/// The last move of a shortest way.
#[derive(Clone, Copy)]
struct Arrival {
    from: usize,
    was_bound: bool,
    place: usize,
}

pub(super) struct Paths<'p> {
    protocol: &'p Protocol,
    arrivals: Vec<[Option<Arrival>; 2]>,
    /// The nodes that have a way, nearest first.
    pub reached: Vec<usize>,
}

impl Paths<'_> {
    pub fn reaches(&self, node: usize) -> bool {
        node == self.reached[0] || self.arrivals[node][0].is_some()
    }

    /// The way to a node, with a line for each move.
    pub fn to(&self, node: usize) -> Vec<String> {
        let mut moves = Vec::new();
        let mut last = self.arrivals[node][0];
        while let Some(Arrival { from, was_bound, place }) = last {
            moves.push(&self.protocol.moves[place]);
            last = self.arrivals[from][usize::from(was_bound)];
        }
        moves.reverse();
        let line = |step: &&Move| {
            let [from, to] = [step.from, step.to].map(|state| self.protocol.state_name(state));
            format!("{from} -> {to} ({})", self.protocol.describe(step))
        };
        if moves.len() <= MAX_PATH_MOVES + 1 {
            return moves.iter().map(line).collect();
        }
        let (first, last) =
            (&moves[..MAX_PATH_MOVES / 2], &moves[moves.len() - MAX_PATH_MOVES / 2..]);
        let gap = format!("... {} more moves ...", moves.len() - MAX_PATH_MOVES);
        first.iter().map(line).chain([gap]).chain(last.iter().map(line)).collect()
    }
}
