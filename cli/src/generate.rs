//! `kqml generate`

use kqml::generate::Generator;

use crate::outcome::{Outcome, Status};
use crate::output::Output;

/// Print made-up messages, for testing a parser or an agent
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kqml generate --seed 7 --count 1000 | kqml check
  kqml generate --broken --count 5")]
pub struct Args {
    /// The same seed always gives the same text
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many to print
    #[arg(long, value_name = "N", default_value_t = 100)]
    count: u64,
    /// Keep to the 1993 grammar
    #[arg(long)]
    strict: bool,
    /// Print messages of one line, with one mistake in each
    #[arg(long, conflicts_with = "strict")]
    broken: bool,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let mut generator = Generator::seeded(args.seed);
    for _ in 0..args.count {
        let message = if args.broken {
            generator.broken_message()
        } else if args.strict {
            generator.strict_message()
        } else {
            generator.message()
        };
        out.data_line(&message)?;
    }
    Ok(Status::Success)
}
