//! `kqml tap`

use kqml::ExprBuf;
use kqml::net::Agent;

use crate::connect::{self, Client};
use crate::outcome::{Outcome, Status};
use crate::output::Output;

/// Print the messages that pass through a running facilitator, as they pass
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml tap '(:performative (error sorry))'")]
pub struct Args {
    /// Words to search for, criteria as JSON or as a keyword list, or a pattern
    filter: Option<String>,
    #[command(flatten)]
    client: Client,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let filter = args.filter.as_deref().map(connect::filter_expr).transpose()?;
    let agent = args.client.open(Agent::builder(), None)?;
    for copy in
        agent.ask(connect::request(ExprBuf::list(["tap".into()].into_iter().chain(filter)))?)?
    {
        let copy = copy?;
        let Some(content) = copy.content_expr() else { continue };
        let missed = content.item(1).filter(|count| count.as_keyword().is_none());
        if let Some(count) = missed {
            out.aside(&format!("missed {count} messages, because this tap fell behind\n"));
        } else if copy.verb() == kqml::Verb::Reply {
            out.aside(&format!("tapping {}\n", kqml::syntax::Printable(&args.client.to.address())));
        } else {
            out.data_line(content.as_str())?;
            out.flush()?;
        }
    }
    Ok(Status::Success)
}
