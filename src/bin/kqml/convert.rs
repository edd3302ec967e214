//! `kqml convert`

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
                    out.data_line(&serde_json::to_string(&message)?)?;
                }
            }
            Format::Kqml => {
                while let Some(message) = source.next_performative() {
                    out.data_line(message.as_str())?;
                }
            }
        }
        Ok(())
    })?;
    Ok(tally.status())
}
