//! `kqml filter`

use kqml::Filter;

use crate::input::{Entries, Inputs, Recorded, Stamps};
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
    let read = |source: &mut Recorded<'_>| {
        while let Some(record) = source.next_record() {
            let passes = match &record.receivers {
                Some(receivers) => filter.matches_delivered(&record.message, receivers),
                None => {
                    source.bus_message(&record, &mut stamps).is_some_and(|it| filter.matches(&it))
                }
            };
            matched += u64::from(passes);
            if passes && !args.count {
                let json = source.transcript.entries().json_text();
                out.data_line(&json.map_or_else(|| record.text(), Into::into))?;
            }
        }
        Ok(())
    };
    let tally = if filter.asks_about_receivers() {
        args.inputs.each_recording(out, read)?
    } else {
        args.inputs.follow_recordings(out, read)?
    };
    if args.count {
        out.text(&format!("{matched}\n"))?;
    }
    Ok(tally.status().max(Status::unsatisfied_if(matched == 0)))
}
