//! `kqml convert`

use kqml::Performative;
use kqml::syntax::ExprKind;
use kqml::transcript::Entry;

use crate::input::{Inputs, Stamps};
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
    let tally = args.inputs.each(out, std::convert::identity, |source| {
        match args.to {
            Format::Json => {
                while let Some(message) = source.next_message(&mut stamps) {
                    if source.transcript.reader().is_some()
                        && let Some(problem) = lost_backslash(message.performative())
                    {
                        source.warn(&problem);
                    }
                    out.data_line(&serde_json::to_string(&message)?)?;
                }
            }
            Format::Kqml => {
                while let Some(entry) = source.next_entry() {
                    match entry {
                        Entry::Kqml(message) => {
                            out.data_line(source.with_logged_sender(message).as_str())?
                        }
                        Entry::Json(message) => {
                            source.check_kqml_form(&message);
                            out.data_line(message.performative().as_str())?;
                        }
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    })?;
    Ok(tally.status())
}

/// A warning about the first backslash that protects nothing, and so was probably meant to be kept.
fn lost_backslash(message: &Performative) -> Option<String> {
    let strings = message.as_expr().descendants().filter(|item| item.kind() == ExprKind::String);
    for string in strings {
        let mut characters = string.as_str().chars();
        while characters.any(|character| character == '\\') {
            if let Some(next) = characters.next().filter(|next| !matches!(next, '"' | '\\')) {
                return Some(format!(
                    "in a KQML string, `\\{next}` is just `{next}`, so this backslash is not in the \
                     JSON value; write `\\\\` to keep one"
                ));
            }
        }
    }
    None
}
