//! `kqml send`

use std::iter::{from_fn, once};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use kqml::bus::Failure;
use kqml::net::{Agent, Error, blocking};
use kqml::{ExprBuf, Filter, Message};

use crate::connect::{self, CLOSE_TIMEOUT, Client, SHORTEST_CONNECT_TIMEOUT, seconds};
use crate::input::Inputs;
use crate::outcome::{Outcome, Status, Stop};
use crate::output::Output;

/// Send messages to a running facilitator, and report any that it refuses
#[derive(clap::Args)]
#[command(after_help = "Example:\n  echo '(tell :topic prices :content (jet 120))' | kqml send")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// How long the facilitator may take to confirm the last message
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "30")]
    timeout: Duration,
    #[command(flatten)]
    client: Client,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let was_refused = Arc::new(AtomicBool::new(false));
    let flag = was_refused.clone();
    let builder = Agent::builder().connect_timeout(args.timeout.max(SHORTEST_CONNECT_TIMEOUT)).on(
        Filter::from_json(&serde_json::json!({"sender": "facilitator"}))?,
        move |_, notice: Message| {
            if let Some(error) = Error::from_reply(&notice) {
                flag.store(true, SeqCst);
                let label = notice.reply_to().map(|label| format!("{label}: ")).unwrap_or_default();
                Output::new().error(&format!("{label}{error}"));
            }
            std::future::ready(Ok(()))
        },
    );
    let mut agent = None;
    let sent = args.inputs.each(out, std::convert::identity, |source| {
        if let Some(first) = source.next_performative() {
            let agent = match &agent {
                Some(agent) => agent,
                None => agent.insert(args.client.open(builder.clone(), Some(&first))?),
            };
            agent.send_all(once(first).chain(from_fn(|| source.next_performative())))?;
        }
        Ok(())
    });
    let confirmed = agent.map_or(Ok(()), |agent| confirm_and_leave(&agent, args.timeout));
    let tally = sent?;
    confirmed?;
    Ok(tally.status().max(Status::unsatisfied_if(was_refused.load(SeqCst))))
}

/// Waits for the answer to one last request, which TRIPS's facilitator gives too. It shows that all
/// the messages have been read. Then waits for the facilitator to hang up, which it does only once
/// it has reported the mail that other nodes refused or lost.
fn confirm_and_leave(agent: &blocking::Agent, limit: Duration) -> Outcome<()> {
    let began = Instant::now();
    let last = connect::request(ExprBuf::list(["get-status"]))?;
    let answer = agent.ask_within(last, limit).and_then(|mut answers| answers.first());
    let closed = agent.close_within(limit.saturating_sub(began.elapsed()).max(CLOSE_TIMEOUT));
    // The handler has reported each refusal.
    let has_left = matches!(closed, Ok(()) | Err(Error::Undelivered(_)));
    match answer {
        Ok(_) if has_left => Ok(()),
        Ok(_) | Err(Error::Failed(Failure::Timeout, _)) => Err(Stop::Trouble(format!(
            "the facilitator has not confirmed the messages within {} s; some may not have arrived",
            limit.as_secs_f64()
        ))),
        Err(error) => Err(error.into()),
    }
}
