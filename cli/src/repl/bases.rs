//! The knowledge bases that `/agent` has added, for `/facts` and `/why`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kqml::Name;
use kqml::knowledge::KnowledgeBase;

use crate::outcome::{Outcome, Stop};
use crate::output::Output;

/// A base that the REPL shares with the agent that answers from it.
#[derive(Clone)]
pub struct Base(Arc<Mutex<KnowledgeBase>>);

impl Base {
    pub fn new(facts: KnowledgeBase) -> Self {
        Base(Arc::new(facts.into()))
    }

    pub fn lock(&self) -> MutexGuard<'_, KnowledgeBase> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub struct Bases(Vec<(Name, Base)>);

impl Bases {
    pub fn add(&mut self, name: &str, base: Base) {
        self.0.retain(|(known, _)| *known != name);
        self.0.push((name.into(), base));
    }

    pub fn list(&self, name: &str, out: &Output) -> Outcome<()> {
        let found = self.0.iter().find(|(known, _)| *known == name);
        let missing = || Stop::about(name, "no such agent has been added with /agent");
        let lines = found.ok_or_else(missing)?.1.lock().listing();
        if lines.is_empty() {
            out.data_line(&format!("{name} has no facts"))?;
        }
        lines.iter().try_for_each(|line| out.data_line(line))
    }

    /// Draws the proof from each base in which the goal holds.
    pub fn why(&self, goal: &str, out: &Output) -> Outcome<()> {
        if self.0.is_empty() {
            return Err(Stop::Trouble(
                "there is no base to ask; add one with /agent NAME FILE".into(),
            ));
        }
        let mut holds = false;
        for (name, base) in &self.0 {
            if let Some(tree) = base.lock().why(goal).map_err(|why| Stop::about(name, why))? {
                holds = true;
                out.data_line(&format!("{name}:"))?;
                tree.lines().try_for_each(|line| out.data_line(&format!("  {line}")))?;
            }
        }
        if holds { Ok(()) } else { out.text("No base can show that.\n") }
    }
}
