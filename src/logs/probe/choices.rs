//! The choices that go into a message, such as which instance of a class it names.

use std::collections::HashMap;

use fastrand::Rng;

/// A choice among more options than this is left to chance.
const MAX_OPTIONS: usize = 32;
/// So are the later choices of a long message.
const MAX_DEPTH: usize = 8;
const MAX_REMEMBERED: usize = 100_000;

/// Makes each choice so that every option, and then every combination of options, has its turn.
#[derive(Debug)]
pub(super) struct Choices {
    pub rng: Rng,
    /// The move that is being made, and the options taken for it so far.
    path: Vec<usize>,
    /// How often each path has been taken.
    paths: HashMap<Vec<usize>, u64>,
    /// How often each option has been taken, by its move and its depth in the path.
    options: HashMap<[usize; 3], u64>,
    /// The most options that one choice has had.
    pub widest: usize,
}

impl Choices {
    pub fn new(seed: u64) -> Self {
        let (paths, options) = (HashMap::new(), HashMap::new());
        Choices { rng: Rng::with_seed(seed), path: vec![0], paths, options, widest: 0 }
    }

    /// Begins the choices for one message of a move.
    pub fn begin(&mut self, place: usize) {
        self.path = vec![place];
    }

    /// How many different combinations have been tried.
    pub fn tried(&self) -> usize {
        self.paths.len()
    }

    /// A number below `count`, by chance. It is the same on 32-bit machines.
    pub fn any(&mut self, count: usize) -> usize {
        self.rng.u64(..count.max(1) as u64) as usize
    }

    /// The number below `count` that has been taken least often here.
    pub fn next(&mut self, count: usize) -> usize {
        let (first, depth) = (self.any(count), self.path.len());
        if count > MAX_OPTIONS || depth > MAX_DEPTH || self.paths.len() >= MAX_REMEMBERED {
            return first;
        }
        self.widest = self.widest.max(count);
        let (mut path, place) = (self.path.clone(), self.path[0]);
        path.push(0);
        let uses = |option: &usize| {
            path[depth] = *option;
            (self.paths.get(&path).copied(), self.options.get(&[place, depth, *option]).copied())
        };
        let option = (first..count).chain(0..first).min_by_key(uses).unwrap_or(0);
        self.path.push(option);
        *self.paths.entry(self.path.clone()).or_default() += 1;
        *self.options.entry([place, depth, option]).or_default() += 1;
        option
    }
}
