//! `kqml generate`

use kqml::generate::Generator;
use kqml::probe::LegalRuns;

use crate::define::Define;
use crate::outcome::{Outcome, Status};
use crate::output::Output;

/// Print made-up messages, for testing a parser or an agent
#[derive(clap::Args)]
#[command(mut_arg("sources", |define| define.requires("protocol")))]
#[command(after_help = "Examples:
  kqml generate --seed 7 --count 1000 | kqml check
  kqml generate --broken --count 5
  kqml generate --protocol fipa-request --count 3")]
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
    /// Print whole legal runs of this protocol, which is declared or stock
    #[arg(long, value_name = "NAME", conflicts_with_all = ["strict", "broken"])]
    protocol: Option<String>,
    #[command(flatten)]
    define: Define,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    if let Some(protocol) = &args.protocol {
        let mut runs = LegalRuns::new(&args.define.load(out)?, protocol, args.seed)?;
        for _ in 0..args.count {
            for message in runs.next_run()? {
                out.data_line(message.as_str())?;
            }
        }
        return Ok(Status::Success);
    }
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
