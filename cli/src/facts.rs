//! Reads a file of facts and rules.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use kqml::knowledge::{FactError, KnowledgeBase, Limits};
use kqml::swipl::{self, Engine, Loaded, Program};
use kqml::syntax::Printable;
use kqml::transcript::Entry;

use crate::input::{Inputs, encoding, read_source};
use crate::outcome::{Outcome, Status, Stop};
use crate::output::{Output, count};

/// How many of the skipped sentences the warning shows.
const SHOWN: usize = 5;

/// The sentences that are well formed and cannot be used.
#[derive(Default)]
struct Skipped {
    count: u64,
    first: Vec<String>,
}

impl Skipped {
    fn add(&mut self, what: impl Display) {
        self.count += 1;
        if self.first.len() < SHOWN {
            self.first.push(what.to_string());
        }
    }
}

/// A sentence that cannot be used is skipped, with a warning. A syntax error or a full base stops
/// the command, since it is then not known what is missing.
pub fn read(
    path: &Path,
    limits: Limits,
    engine: Option<Engine>,
    out: &Output,
) -> Outcome<KnowledgeBase> {
    let (mut facts, mut skipped) = (KnowledgeBase::with_limits(limits), Skipped::default());
    let name = path.display().to_string();
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pl")) {
        let loaded = read_prolog(path, limits, engine, out)?;
        for note in loaded.skipped {
            skipped.add(note);
        }
        facts = loaded.base;
    } else if engine == Some(Engine::Swipl) {
        return Err(Stop::about(name, "SWI-Prolog runs only a file whose name ends in .pl"));
    } else {
        read_kif(path, &mut facts, &mut skipped, out)?;
    }
    if skipped.count > 0 {
        let sentences = count(skipped.count, "sentence");
        out.warning(&format!("{name}: skipped {sentences} that cannot be used"));
        for line in skipped.first {
            out.aside(&format!("  {line}\n"));
        }
    }
    let undefined = facts.undefined();
    if !undefined.is_empty() {
        let names = kqml::syntax::Printable(&undefined.join(", ")).to_string();
        out.warning(&format!("{name}: rules need {names}, which nothing gives yet"));
    }
    Ok(facts)
}

fn read_prolog(
    path: &Path,
    limits: Limits,
    engine: Option<Engine>,
    out: &Output,
) -> Outcome<Loaded> {
    let (name, text) = (path.display().to_string(), read_source(path, out)?);
    let program = Program::new(&text).file(path, encoding()).limits(limits).engine(engine);
    let loaded = program.on_print(log_printed).load().map_err(|error| match error {
        swipl::Error::Syntax(diagnostic) => {
            out.diagnostic(&name, &diagnostic);
            Stop::Reported
        }
        swipl::Error::SwiplSyntax(note) => {
            out.error(&format!("{name}: {note}"));
            Stop::Reported
        }
        other => Stop::about(&name, other),
    })?;
    if let Some(why) = &loaded.fallback {
        out.warning(&format!(
            "{name} needs more than our own solver has, but SWI-Prolog does not run it: {why}"
        ));
    }
    if loaded.engine == Engine::Swipl {
        out.aside(&format!("{} is run by SWI-Prolog (swipl), in its sandbox\n", Printable(&name)));
    }
    Ok(loaded)
}

/// The REPL has no log, and nor has an agent until its file is loaded.
fn log_printed(line: &str) {
    if tracing::dispatcher::has_been_set() {
        tracing::info!("Prolog prints: {line}");
    } else {
        let _ = writeln!(io::stderr(), "Prolog prints: {line}");
    }
}

fn read_kif(
    path: &Path,
    facts: &mut KnowledgeBase,
    skipped: &mut Skipped,
    out: &Output,
) -> Outcome<()> {
    let tally = Inputs::of(path).each(
        out,
        |reader| reader.expressions(true),
        |source| {
            while let Some(entry) = source.next_entry() {
                let (is_list, sentence) = match entry {
                    Entry::Expr(sentence) => (sentence.as_expr().is_list(), sentence),
                    Entry::Text(_) => continue,
                    _ => {
                        let why = "facts are expressions such as (PRIX JET 120), not JSON";
                        return Err(Stop::about(&source.name, why));
                    }
                };
                let (Err(why), Some(reader)) = (facts.add(sentence), source.transcript.reader())
                else {
                    continue;
                };
                if is_list && why != FactError::Full {
                    skipped.add(format_args!("line {}: {why}", reader.line()));
                    continue;
                }
                // A bare word is no sentence at all. The file may well be Prolog under another name.
                let hint = if is_list { "" } else { "; the name of a Prolog file ends in .pl" };
                let diagnostic = reader.diagnose(&format!("{why}{hint}"));
                source.report(&diagnostic);
                return Err(Stop::Reported);
            }
            Ok(())
        },
    )?;
    match tally.status() {
        Status::Success => Ok(()),
        Status::Unsatisfied => Err(Stop::Reported),
        _ => Err(Stop::about("not started", "the facts could not be read")),
    }
}
