//! `kqml filter`

use std::io::{self, IsTerminal};
use std::path::Path;

use kqml::{ExprBuf, Filter, Verb};

use crate::input::{Entries, Inputs, Recorded, Stamps};
use crate::outcome::{Outcome, Status, Stop};
use crate::output::Output;

/// Print the messages that match a filter, one a line, in the form that they came in
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  kqml filter 'prix jet' examples/printers.kqml
  kqml filter '{"performative": "ask-all"}' examples/printers.kqml
  kqml filter '(:performative ask-all)' examples/printers.kqml
  kqml filter '(ask-all . *)' examples/printers.kqml"#)]
pub struct Args {
    /// Words to search for, criteria as JSON or as a keyword list, or a pattern
    filter: String,
    #[command(flatten)]
    inputs: Inputs,
    /// Print only how many match
    #[arg(long)]
    count: bool,
}

/// Refuses a search that is more likely the name of a file, given without a filter before it.
fn check_is_meant(args: &Args) -> Outcome<()> {
    let (word, has_files) = (&args.filter, !args.inputs.files.is_empty());
    let path = Path::new(word);
    let is_file = word == "-" || path.exists() && !path.is_dir();
    if is_file && (!has_files || path.extension().is_some()) {
        return Err(Stop::Trouble(format!(
            "`{word}` is a file, and the filter comes first: kqml filter FILTER {word}; \
             to search for that name, write '\"{word}\"'"
        )));
    }
    if !has_files && io::stdin().is_terminal() {
        return Err(Stop::Trouble(format!(
            "there is no file to search for `{word}`: write kqml filter FILTER FILE, \
             with - for what you type"
        )));
    }
    Ok(())
}

/// Whether a filter is a list that starts with no verb, and so is more likely a message's content.
fn looks_like_content(filter: &str) -> bool {
    let Ok(list) = filter.parse::<ExprBuf>() else { return false };
    list.as_expr().item(0).is_some_and(|head| {
        head.as_str().starts_with(char::is_alphabetic) && Verb::of(head.as_str()) == Verb::Other
    })
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let filter: Filter = args.filter.parse()?;
    if filter.is_search() {
        check_is_meant(args)?;
    }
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
    if matched == 0 && looks_like_content(&args.filter) {
        out.warning("a list is a pattern for the whole message; to find it as text, put it in double quotes");
    }
    Ok(tally.status().max(Status::unsatisfied_if(matched == 0)))
}
