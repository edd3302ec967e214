//! `kqml agent`

use std::path::{Path, PathBuf};

use kqml::knowledge::KnowledgeBase;
use kqml::net::Agent;
use kqml::syntax::Printable;
use kqml::transcript::Entry;

use crate::connect::Connect;
use crate::input::Inputs;
use crate::outcome::{Outcome, Status, Stop};
use crate::output::{Output, count};

/// Run an agent that answers from a file of facts
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml agent shop-a --facts examples/shop-a.facts")]
pub struct Args {
    /// The agent's name; a token for it comes from KQML_TOKEN
    name: String,
    /// Facts such as (PRIX JET 120)
    #[arg(long, value_name = "FILE")]
    facts: PathBuf,
    /// Join this group; may be repeated
    #[arg(long)]
    group: Vec<String>,
    #[command(flatten)]
    to: Connect,
}

/// Reads a file of facts. Any error stops the command, since an agent with only part of its facts
/// would give wrong answers.
pub fn read_facts(path: &Path, out: &Output) -> Outcome<KnowledgeBase> {
    let mut facts = KnowledgeBase::new();
    let tally = Inputs::of(path).each(
        out,
        |reader| reader.expressions(true),
        |source| {
            while let Some(entry) = source.next_entry() {
                let problem = match entry {
                    Entry::Expr(fact) => facts.add(fact).err().map(|error| error.to_string()),
                    Entry::Text(_) => None,
                    _ => {
                        return Err(Stop::about(
                            &source.name,
                            "facts are expressions such as (PRIX JET 120), not JSON",
                        ));
                    }
                };
                if let Some(problem) = problem
                    && let Some(reader) = source.transcript.reader()
                {
                    let diagnostic = reader.diagnose(&problem);
                    source.report(&diagnostic);
                }
            }
            Ok(())
        },
    )?;
    match tally.status() {
        Status::Success => Ok(facts),
        Status::Unsatisfied => Err(Stop::Reported),
        _ => Err(Stop::about("not started", "the facts could not be read")),
    }
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let facts = read_facts(&args.facts, out)?;
    let known = count(facts.len() as u64, "fact");
    let _log = crate::telemetry::Telemetry::default().start();
    let mut builder = Agent::builder();
    for group in &args.group {
        builder = builder.group(group);
    }
    let agent = args.to.open(builder.knowledge(facts), Some(&args.name))?;
    out.aside(&format!("{} is answering from {known}\n", Printable(&args.name)));
    agent.closed();
    Ok(Status::Success)
}
