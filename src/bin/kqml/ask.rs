//! `kqml ask`

use std::time::Duration;

use kqml::Performative;
use kqml::net::{Agent, Error};

use crate::connect::{Client, seconds};
use crate::outcome::{Outcome, Status, Stop};
use crate::output::Output;

/// Send a question to a running facilitator, and print its answers until it ends
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml ask '(ask-all :content (PRIX JET ?prix))' --timeout 5")]
pub struct Args {
    /// The question; it gets a :reply-with label if it has none
    message: String,
    /// The deadline, in place of any :timeout in the question
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    client: Client,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let mut question: Performative = args.message.parse().map_err(|diagnostic| {
        out.diagnostic("<question>", &diagnostic);
        Stop::Reported
    })?;
    if let Some(timeout) = args.timeout {
        question = question.with("timeout", timeout.as_secs_f64())?;
    }
    let agent = args.client.open(Agent::builder(), Some(&question))?;
    let mut answers = agent.ask(question)?;
    let (mut has_answers, mut problems) = (false, Vec::new());
    for answer in &mut answers {
        match answer {
            Ok(answer) => {
                has_answers = true;
                out.data_line(answer.performative().as_str())?;
                out.flush()?;
            }
            Err(Error::Offline) => return Err(Error::Offline.into()),
            Err(error) => problems.push(error.to_string()),
        }
    }
    let round = answers.finish()?;
    let last = answers.last_message().filter(|last| last.verb().ends_answers());
    last.map(|last| out.data_line(last.performative().as_str())).transpose()?;
    problems.extend(
        round.failed.iter().map(|(agent, failure)| format!("no answer from {agent}: {failure}")),
    );
    if problems.is_empty() && !has_answers && !round.declined.is_empty() {
        problems.push("everyone declined".into());
    }
    problems.iter().for_each(|problem| out.error(problem));
    agent.close();
    Ok(Status::unsatisfied_if(!problems.is_empty()))
}
