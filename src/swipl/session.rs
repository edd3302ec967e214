//! A program and the changes to it, in a child that is started again whenever it has been lost.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hashlink::LruCache;

use super::process::{Log, Process, quoted, shortened};
use super::sources::Sources;
use crate::knowledge::Limits;
use crate::knowledge::engine::{Clause, Engine, EngineError, Form, Goal};

/// What one step of our own solver is worth, so a question has 5 s by default.
const MICROSECONDS_PER_STEP: u64 = 5;
/// The least time for a question. It may have to load a library.
const LEAST_TIME: Duration = Duration::from_millis(100);
/// Loading has this much more time than a question.
const LOADING_TIME: Duration = Duration::from_secs(30);
/// The most warnings that are kept from loading.
const MAX_WARNINGS: usize = 10_000;
/// The most predicates that stay defined across a restart after their last clause has gone.
const MAX_DECLARED: usize = 10_000;

fn time_for(steps: usize) -> Duration {
    Duration::from_micros((steps as u64).saturating_mul(MICROSECONDS_PER_STEP)).max(LEAST_TIME)
}

fn optional(text: Option<&str>) -> String {
    text.map_or("none".into(), quoted)
}

/// Something that the child has said about one line of a file.
pub(super) struct Remark {
    pub file: usize,
    pub line: u64,
    pub text: String,
}

impl Remark {
    /// Reads `FILE LINE TEXT`.
    pub fn read(remark: &str) -> Option<Self> {
        let (file, rest) = remark.split_once(' ')?;
        let (line, text) = rest.split_once(' ')?;
        Some(Remark { file: file.parse().ok()?, line: line.parse().ok()?, text: shortened(text) })
    }
}

pub(super) struct Session {
    pub sources: Sources,
    limits: Limits,
    log: Log,
    process: Option<Process>,
    /// How many clauses the program has. Higher numbers are told clauses.
    own: u64,
    /// The program's clauses that have been removed.
    removed: BTreeSet<u64>,
    /// The request that adds each told clause.
    told: BTreeMap<u64, String>,
    /// The predicates that have been told of.
    declared: LruCache<String, ()>,
}

impl Session {
    /// Starts the child, which has no program yet.
    pub fn start(sources: Sources, limits: Limits, log: Log) -> io::Result<Self> {
        let process = Some(Process::start(&limits, log.clone())?);
        let (removed, told, declared) =
            (BTreeSet::new(), BTreeMap::new(), LruCache::new(MAX_DECLARED));
        Ok(Session { sources, limits, log, process, own: 0, removed, told, declared })
    }

    fn loading_time(&self) -> Duration {
        LOADING_TIME.saturating_add(time_for(self.limits.max_steps))
    }

    /// Loads the program for the first time. Returns its clauses, and the warnings about it.
    pub fn load(&mut self) -> Result<(Vec<Clause>, Vec<Remark>), EngineError> {
        let mut process = self.process.take().map_or_else(|| self.spawn(), Ok)?;
        let warnings = self.load_into(&mut process)?;
        let (mut clauses, mut bytes) = (Vec::new(), 0);
        process.begin("list", self.loading_time());
        while let Some((_, predicate)) = process.next()?
            && let Some((tag, text)) = process.next()?
        {
            bytes += text.len();
            if clauses.len() >= self.limits.max_facts || bytes > self.limits.max_fact_bytes {
                return Err(EngineError::TooLarge(crate::knowledge::FactError::Full.to_string()));
            }
            let (arity, name) = predicate.split_once(' ').unwrap_or_default();
            clauses.push(Clause {
                name: name.into(),
                arity: arity.parse().unwrap_or(0),
                text,
                is_fact: tag == "fact",
            });
        }
        (self.own, self.process) = (clauses.len() as u64, Some(process));
        Ok((clauses, warnings))
    }

    fn spawn(&self) -> Result<Process, EngineError> {
        Process::start(&self.limits, self.log.clone())
            .map_err(|error| EngineError::CannotTell(format!("cannot run swipl: {error}")))
    }

    fn load_into(&mut self, process: &mut Process) -> Result<Vec<Remark>, EngineError> {
        let text_of = |sources: &Sources, file| quoted(sources.get(file).map_or("", |it| &it.text));
        process.begin(&format!("load({})", text_of(&self.sources, 0)), self.loading_time());
        let mut warnings = Vec::new();
        while let Some((tag, text)) = process.next()? {
            if tag == "consult" {
                let (from, name) = text.split_once(' ').unwrap_or_default();
                process.send(&match self.sources.consult(from.parse().unwrap_or(0), name) {
                    Ok(file) => format!("file({file}, {})", text_of(&self.sources, file)),
                    Err(why) => format!("refused({})", quoted(&why)),
                });
            } else if warnings.len() < MAX_WARNINGS {
                warnings.extend(Remark::read(&text));
            }
        }
        Ok(warnings)
    }

    /// A new child, with the program and the changes so far.
    fn restart(&mut self) -> Result<Process, EngineError> {
        let (mut process, time) = (self.spawn()?, self.loading_time());
        self.load_into(&mut process)?;
        let declared = self.declared.iter().map(|(name, ())| format!("declare({})", quoted(name)));
        let removed = self.removed.iter().map(|number| format!("remove({number})"));
        for change in declared.chain(removed).chain(self.told.values().cloned()) {
            process.request(&change, time)?;
        }
        Ok(process)
    }

    fn request(&mut self, request: &str, time: Duration) -> Result<Vec<String>, EngineError> {
        let ready = self.process.take().and_then(|mut it| it.is_ready().then_some(it));
        let mut process = ready.map_or_else(|| self.restart(), Ok)?;
        let reply = process.request(request, time);
        // One that is still at work is ended here.
        self.process = process.is_ready().then_some(process);
        reply
    }

    fn add(
        &mut self,
        number: u64,
        clause: &str,
        ontology: Option<&str>,
    ) -> Result<(), EngineError> {
        // Prolog adds a clause only at an end. One that comes back gets its old place by a restart.
        if number <= self.own {
            self.removed.remove(&number);
            self.process = None;
            return Ok(());
        }
        let (clause, time) = (quoted(clause), time_for(self.limits.max_steps));
        let predicate = self.request(&format!("check({clause})"), time)?.concat();
        let request = format!("add({number}, {clause}, {})", optional(ontology));
        self.request(&request, time)?;
        if self.told.last_key_value().is_some_and(|(last, _)| *last > number) {
            self.process = None;
        }
        self.told.insert(number, request);
        self.declared.insert(predicate, ());
        Ok(())
    }

    fn remove(&mut self, number: u64) {
        if self.told.remove(&number).is_none() {
            self.removed.insert(number);
        }
        let time = self.loading_time();
        if let Some(process) = &mut self.process
            && process.request(&format!("remove({number})"), time).is_err()
        {
            self.process = None;
        }
    }
}

/// A session as the engine of a knowledge base.
pub(super) struct Swipl(pub Mutex<Session>);

impl Swipl {
    fn session(&self) -> MutexGuard<'_, Session> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Swipl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Swipl")
    }
}

impl Engine for Swipl {
    fn solve(&self, goal: &Goal, wanted: usize, steps: usize) -> Result<Vec<String>, EngineError> {
        let mut session = self.session();
        let form = match goal.form {
            Form::Whole => "whole",
            Form::Item => "item",
            Form::Plain => "plain",
        };
        let request = format!(
            "solve({}, {}, {}, {form}, most({wanted}, {}))",
            quoted(&goal.text),
            optional(goal.template.as_deref()),
            optional(goal.ontology.as_deref()),
            session.limits.max_answer_bytes,
        );
        session.request(&request, time_for(steps))
    }

    fn add(&self, number: u64, clause: &str, ontology: Option<&str>) -> Result<(), EngineError> {
        self.session().add(number, clause, ontology)
    }

    fn remove(&self, number: u64) {
        self.session().remove(number);
    }
}
