//! `kqml filter`

use kqml::Filter;

use crate::input::{Inputs, Stamps};
use crate::outcome::{Outcome, Status};
use crate::output::Output;

/// Print the messages that match a filter, one a line, in the form that they came in
#[derive(clap::Args)]
#[command(after_help = r#"Examples, which all say the same:
  kqml filter '{"performative": "ask-all"}' examples/printers.kqml
  kqml filter '(:performative ask-all)' examples/printers.kqml
  kqml filter '(ask-all . *)' examples/printers.kqml"#)]
pub struct Args {
    /// Criteria as JSON or as a keyword list, or a pattern
    filter: String,
    #[command(flatten)]
    inputs: Inputs,
    /// Print only how many match
    #[arg(long)]
    count: bool,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let filter: Filter = args.filter.parse()?;
    let mut stamps = Stamps::from_environment()?;
    let mut matched = 0_u64;
    let tally = args.inputs.each(out, std::convert::identity, |source| {
        while let Some(message) = source.next_message(&mut stamps) {
            if !filter.matches(&message) {
                continue;
            }
            matched += 1;
            if !args.count {
                let json = source.transcript.json_text();
                out.data_line(json.as_deref().unwrap_or_else(|| message.performative().as_str()))?;
            }
        }
        Ok(())
    })?;
    if args.count {
        out.text(&format!("{matched}\n"))?;
    }
    Ok(tally.status().max(Status::unsatisfied_if(matched == 0)))
}
