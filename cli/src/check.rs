//! `kqml check`

use kqml::transcript::Entry;

use crate::input::Inputs;
use crate::outcome::Outcome;
use crate::output::{Output, count};

/// Report what is wrong with the syntax of messages, and count them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml check --strict examples/printers.kqml")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Make anything outside the 1993 grammar an error
    #[arg(long)]
    strict: bool,
    /// Read bare expressions, as in a file of facts
    #[arg(long)]
    expr: bool,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let mut good = 0;
    let tally = args.inputs.each(
        out,
        |reader| reader.strict(args.strict).expressions(args.expr),
        |source| {
            while let Some(entry) = source.next_entry() {
                good += u64::from(!matches!(entry, Entry::Text(_)));
            }
            Ok(())
        },
    )?;
    let good = count(good, if args.expr { "expression" } else { "message" });
    out.text(&format!(
        "{good}, {}, {}\n",
        count(tally.errors, "error"),
        count(tally.warnings, "warning")
    ))?;
    Ok(tally.status())
}
