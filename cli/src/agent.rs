//! `kqml agent`

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use kqml::Filter;
use kqml::knowledge::{Limits, Writers};
use kqml::net::{Agent, AgentBuilder};
use kqml::replay::StandIn;
use kqml::syntax::Printable;

use crate::connect::Connect;
use crate::facts;
use crate::outcome::{Outcome, Status, Stop};
use crate::output::{Output, count};
use crate::replay::{self, Part};

/// Run an agent that answers from a file of facts, or as it did in a recording
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml agent shop-a --facts examples/shop-a.facts")]
pub struct Args {
    /// The agent's name; a token for it comes from KQML_TOKEN
    name: String,
    /// Facts such as (PRIX JET 120), and rules; Prolog if its name ends in .pl
    #[arg(long, value_name = "FILE", required_unless_present = "replay")]
    facts: Option<PathBuf>,
    /// What runs a Prolog file: builtin or swipl [default: swipl, if the file needs it and it is on the PATH]
    #[arg(long, conflicts_with = "replay")]
    engine: Option<kqml::swipl::Engine>,
    /// Keep changes to the facts in this folder, so that they outlive the agent
    #[arg(long, value_name = "DIR", conflicts_with = "replay")]
    data: Option<PathBuf>,
    /// The agents that may change the facts, or * for all [default: all, or with KQML_TOKEN none]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with = "replay")]
    writers: Option<Vec<String>>,
    /// Stand in for the agent of this name in a transcript or log
    #[arg(long, value_name = "FILE", conflicts_with_all = ["facts", "Capacities"])]
    replay: Option<PathBuf>,
    /// With --replay, do not compare this parameter; may be repeated
    #[arg(long, value_name = ":KEY", conflicts_with = "facts", value_parser = replay::key)]
    ignore: Vec<String>,
    /// Join this group; may be repeated
    #[arg(long)]
    group: Vec<String>,
    #[command(flatten)]
    to: Connect,
    #[command(flatten)]
    limits: Capacities,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
struct Capacities {
    /// Facts and rules
    #[arg(long, value_name = "N", default_value_t = Limits::default().max_facts)]
    max_facts: usize,
    /// Their predicates
    #[arg(long, value_name = "N", default_value_t = Limits::default().max_predicates)]
    max_predicates: usize,
    /// Their size
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().max_fact_bytes)]
    max_fact_bytes: usize,
    /// The answers to one question
    #[arg(long, value_name = "N", default_value_t = Limits::default().max_answers)]
    max_answers: usize,
    /// Their text
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().max_answer_bytes)]
    max_answer_bytes: usize,
    /// The steps of one search, each about one fact or rule tried
    #[arg(long, value_name = "N", default_value_t = Limits::default().max_steps)]
    max_steps: usize,
    /// The memory of one search
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().max_search_bytes)]
    max_search_bytes: usize,
}

impl Capacities {
    fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        limits.max_facts = self.max_facts;
        limits.max_predicates = self.max_predicates;
        limits.max_fact_bytes = self.max_fact_bytes;
        limits.max_answers = self.max_answers;
        limits.max_answer_bytes = self.max_answer_bytes;
        limits.max_steps = self.max_steps;
        limits.max_search_bytes = self.max_search_bytes;
        limits
    }
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let builder = args.group.iter().fold(Agent::builder(), |builder, group| builder.group(group));
    match (&args.facts, &args.replay) {
        (Some(file), _) => answer_from_facts(file, builder, args, out),
        (None, Some(file)) => stand_in(file, builder, args, out),
        (None, None) => Err(Stop::Trouble("give --facts or --replay".into())),
    }
}

fn answer_from_facts(file: &Path, builder: AgentBuilder, args: &Args, out: &Output) -> Outcome {
    let mut facts = facts::read(file, args.limits.limits(), args.engine, out)?;
    if let Some(names) = &args.writers {
        facts.set_writers(Writers::named(names));
    }
    let fate = match &args.data {
        Some(folder) => {
            facts.keep_in(folder).map_err(|error| Stop::Trouble(error.to_string()))?;
            format!("changes are kept in {}", folder.display())
        }
        None => "changes end with it, unless you give --data".into(),
    };
    let known = count(facts.len() as u64, "fact");
    let _log = crate::telemetry::Telemetry::default().start();
    let agent = args.to.open(builder.knowledge(facts), Some(&args.name))?;
    out.aside(&format!("{} is answering from {known}; {fate}\n", Printable(&args.name)));
    agent.closed();
    Ok(Status::Success)
}

fn stand_in(file: &Path, builder: AgentBuilder, args: &Args, out: &Output) -> Outcome {
    let Part { mut script, file, .. } = replay::read(file, &args.name, &[], out)?;
    let builder = script.groups.iter().fold(builder, |builder, it| builder.group(it.as_str()));
    let interests = std::mem::take(&mut script.interests);
    let known = count(script.steps().len() as u64, "recorded message");
    let stand_in = Mutex::new(StandIn::new(script, &args.ignore));
    let builder = builder.on(Filter::any(), move |agent, message| {
        let answers = stand_in.lock().unwrap_or_else(PoisonError::into_inner).answer(&message);
        async move {
            for answer in answers {
                agent.send(answer).await?;
            }
            Ok(())
        }
    });
    let _log = crate::telemetry::Telemetry::default().start();
    let agent = args.to.open(builder, Some(&args.name))?;
    for (line, interest) in interests {
        if let Err(error) = agent.send_confirmed(interest) {
            out.warning(&format!("{file}:{line}: {error}"));
        }
    }
    out.aside(&format!("{} is answering from {known}\n", Printable(&args.name)));
    agent.closed();
    Ok(Status::Success)
}
