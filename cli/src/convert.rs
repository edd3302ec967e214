//! `kqml convert`

use kqml::Performative;
use kqml::syntax::ExprKind;

use crate::input::{Entries, Inputs, Stamps};
use crate::outcome::Outcome;
use crate::output::Output;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Bus messages, one a line
    Json,
    /// The wire form
    Kqml,
}

/// Turn KQML into bus messages as JSON, or those into KQML
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml convert --to json examples/printers.kqml")]
pub struct Args {
    /// The format to write
    #[arg(long, value_name = "FORMAT")]
    to: Format,
    #[command(flatten)]
    inputs: Inputs,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let mut stamps = Stamps::from_environment()?;
    let tally = args.inputs.follow_recordings(out, |source| {
        while let Some(record) = source.next_record() {
            let was_kqml = source.transcript.entries().reader().is_some();
            match args.to {
                Format::Json => {
                    let Some(message) = source.bus_message(&record, &mut stamps) else { continue };
                    if was_kqml && let Some(problem) = lost_backslash(message.performative()) {
                        source.warn(&problem);
                    }
                    out.data_line(&serde_json::to_string(&message)?)?;
                }
                Format::Kqml => {
                    if !was_kqml {
                        source.check_kqml_form(&record.message);
                    }
                    out.data_line(&record.text())?;
                }
            }
        }
        Ok(())
    })?;
    Ok(tally.status())
}

/// A warning about the first backslash that protects nothing, and so was probably meant to be kept.
fn lost_backslash(message: &Performative) -> Option<String> {
    if !message.as_str().contains('\\') {
        return None;
    }
    let strings = message.as_expr().descendants().filter(|item| item.kind() == ExprKind::String);
    for string in strings {
        let mut rest = string.as_str();
        while let Some((_, after)) = rest.split_once('\\') {
            let mut characters = after.chars();
            if let Some(next) = characters.next().filter(|next| !matches!(next, '"' | '\\')) {
                return Some(format!(
                    "in a KQML string, `\\{next}` is just `{next}`, so this backslash is not in the \
                     JSON value; write `\\\\` to keep one"
                ));
            }
            rest = characters.as_str();
        }
    }
    None
}
