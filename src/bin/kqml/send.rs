//! `kqml send`

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use kqml::net::{Agent, Error};
use kqml::{ExprBuf, Filter, Message};

use crate::connect::{self, Client};
use crate::input::Inputs;
use crate::outcome::{Outcome, Status};
use crate::output::Output;

/// Send messages to a running facilitator, and report any that it refuses
#[derive(clap::Args)]
#[command(after_help = "Example:\n  echo '(tell :topic prices :content (jet 120))' | kqml send")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    client: Client,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let was_refused = Arc::new(AtomicBool::new(false));
    let flag = was_refused.clone();
    let builder = Agent::builder().on(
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
        while let Some(message) = source.next_performative() {
            let agent = match &agent {
                Some(agent) => agent,
                None => agent.insert(args.client.open(builder.clone(), Some(&message))?),
            };
            agent.send(message)?;
        }
        Ok(())
    });
    // The receipt for one last request comes after every refusal, and shows that the facilitator
    // has read all the messages.
    let confirmed = agent.map_or(Ok(()), |agent| {
        let last = connect::request(ExprBuf::list(["stats"]))?;
        let confirmed = agent.send_confirmed(last);
        agent.close();
        confirmed
    });
    let tally = sent?;
    confirmed?;
    Ok(tally.status().max(Status::unsatisfied_if(was_refused.load(SeqCst))))
}
