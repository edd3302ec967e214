//! `kqml agent`

use std::path::PathBuf;

use kqml::knowledge::Limits;
use kqml::net::Agent;
use kqml::syntax::Printable;

use crate::connect::Connect;
use crate::facts;
use crate::outcome::{Outcome, Status};
use crate::output::{Output, count};

/// Run an agent that answers from a file of facts
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml agent shop-a --facts examples/shop-a.facts")]
pub struct Args {
    /// The agent's name; a token for it comes from KQML_TOKEN
    name: String,
    /// Facts such as (PRIX JET 120), and rules; Prolog if its name ends in .pl
    #[arg(long, value_name = "FILE")]
    facts: PathBuf,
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
    let facts = facts::read(&args.facts, args.limits.limits(), out)?;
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
