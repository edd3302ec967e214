//! Reads a file of facts and rules.

use std::path::Path;

use kqml::knowledge::{FactError, KnowledgeBase, Limits};
use kqml::transcript::Entry;

use crate::input::{Inputs, read_source};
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
    fn add(&mut self, line: u64, why: &FactError) {
        self.count += 1;
        if self.first.len() < SHOWN {
            self.first.push(format!("line {line}: {why}"));
        }
    }
}

/// A sentence that cannot be used is skipped, with a warning. A syntax error or a full base stops
/// the command, since it is then not known what is missing.
pub fn read(path: &Path, limits: Limits, out: &Output) -> Outcome<KnowledgeBase> {
    let (mut facts, mut skipped) = (KnowledgeBase::with_limits(limits), Skipped::default());
    let name = path.display().to_string();
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pl")) {
        let unusable = facts.add_prolog(&read_source(path, out)?).map_err(|error| {
            out.diagnostic(&name, &error);
            Stop::Reported
        })?;
        for (line, why) in unusable {
            skipped.add(line, &why);
        }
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
    Ok(facts)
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
                    skipped.add(reader.line(), &why);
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
