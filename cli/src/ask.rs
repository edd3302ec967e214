//! `kqml ask`

use std::time::Duration;

use kqml::Performative;
use kqml::bus::Deadline;
use kqml::net::{Agent, Error};

use crate::connect::{CLOSE_TIMEOUT, Client, SHORTEST_CONNECT_TIMEOUT, seconds};
use crate::outcome::{Outcome, Status, Stop};
use crate::output::Output;

/// Send a question to a running facilitator, and print its answers until it ends
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml ask '(ask-all :content (PRIX JET ?prix))' --timeout 5")]
pub struct Args {
    /// The question; it gets a :reply-with label if it has none
    message: String,
    /// The deadline, or `none` [default: the question's :timeout, or else 30]
    #[arg(long, value_name = "SECONDS", value_parser = patience)]
    timeout: Option<Patience>,
    #[command(flatten)]
    client: Client,
}

#[derive(Clone, Copy)]
enum Patience {
    Limited(Duration),
    Endless,
}

fn patience(text: &str) -> Result<Patience, String> {
    if text == "none" {
        return Ok(Patience::Endless);
    }
    seconds(text).map(Patience::Limited).map_err(|problem| format!("{problem}, or `none`"))
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let mut question: Performative = args.message.parse().map_err(|diagnostic| {
        out.diagnostic("<question>", &diagnostic);
        Stop::Reported
    })?;
    let mut builder = Agent::builder();
    if let Some(Patience::Limited(timeout)) = args.timeout {
        builder = builder.connect_timeout(timeout.max(SHORTEST_CONNECT_TIMEOUT));
        question = question.with("timeout", timeout.as_secs_f64())?;
    }
    let agent = args.client.open(builder, Some(&question))?;
    let mut answers = match args.timeout {
        Some(Patience::Endless) => agent.ask_within(question, Deadline::NONE)?,
        _ => agent.ask(question)?,
    };
    let mut problems = Vec::new();
    let mut last_printed = None;
    loop {
        match answers.next_reply() {
            Ok(Some(reply)) if reply.is_acknowledgement() => {}
            Ok(Some(reply)) => {
                out.data_line(reply.performative().as_str())?;
                out.flush()?;
                last_printed = Some(reply);
            }
            Ok(None) => break,
            Err(Error::Offline) => return Err(Error::Offline.into()),
            Err(error) => problems.push(error.to_string()),
        }
    }
    let round = answers.finish()?;
    let ending = answers.last_message().filter(|last| Some(*last) != last_printed.as_ref());
    if let Some(ending) = ending {
        out.data_line(ending.performative().as_str())?;
    }
    for (agent, failure) in &round.failed {
        problems.push(format!("no answer from {agent}: {failure}"));
    }
    let answered = ending.and_then(|eos| eos.performative().get("answered"));
    let has_nobody_answered = answered.is_some_and(|names| names.item(0).is_none());
    if problems.is_empty() && has_nobody_answered && !round.declined.is_empty() {
        problems.push("everyone declined".into());
    }
    for problem in &problems {
        out.error(problem);
    }
    let _ = agent.close_within(CLOSE_TIMEOUT);
    Ok(Status::unsatisfied_if(!problems.is_empty()))
}
