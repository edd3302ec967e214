//! `kqml store`, and the flags with which `kqml serve` opens one.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kqml::store::{self, Error, Import, Retention};

use crate::input::Inputs;
use crate::outcome::{Outcome, Status, Stop};
use crate::output::{Output, count};

#[derive(clap::Args)]
#[command(next_help_heading = "Storage")]
pub struct Storage {
    /// Keep durable mailboxes, histories and conversations in this folder
    #[arg(long, value_name = "DIR", group = "keeper")]
    pub data: Option<PathBuf>,
    /// One durable agent's unconfirmed mail; past this, its senders are refused
    #[arg(long, value_name = "BYTES", requires = "keeper", default_value_t = Retention::default().max_mailbox_bytes)]
    max_durable_bytes: u64,
    /// All unconfirmed mail [default: 16 GiB; in NATS, as it is, or 1 GiB if that fits]
    #[arg(long, value_name = "BYTES", requires = "keeper")]
    pub max_stored_bytes: Option<u64>,
    /// Durable names
    #[arg(long, value_name = "N", requires = "keeper", default_value_t = Retention::default().max_names)]
    max_durable_names: usize,
    /// The messages kept of each topic
    #[arg(long, value_name = "N", requires = "data", default_value_t = Retention::default().topic_history)]
    topic_history: usize,
    /// The messages kept of the data channel
    #[arg(long, value_name = "N", requires = "data", default_value_t = Retention::default().data_history)]
    data_history: usize,
    /// The messages kept of each conversation
    #[arg(long, value_name = "N", requires = "data", default_value_t = Retention::default().conversation_history)]
    conversation_history: usize,
}

impl Storage {
    pub fn retention(&self) -> Retention {
        let mut kept = Retention::default();
        kept.max_mailbox_bytes = self.max_durable_bytes;
        kept.max_total_bytes = self.max_stored_bytes.unwrap_or(kept.max_total_bytes);
        kept.max_names = self.max_durable_names;
        kept.topic_history = self.topic_history;
        kept.data_history = self.data_history;
        kept.conversation_history = self.conversation_history;
        kept
    }
}

/// Back up, look inside or restore a facilitator's store
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml store export data > backup.kqml")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Verify a store, and print all that it holds as KQML, even while it is served
    #[command(after_help = "Example:\n  kqml store export data > backup.kqml")]
    Export {
        /// The store's folder
        dir: PathBuf,
    },
    /// Make a new store from an export
    #[command(after_help = "Example:\n  kqml store import restored backup.kqml")]
    Import {
        /// A folder with no store in it
        dir: PathBuf,
        /// The export; none, or -, is standard input
        #[arg(default_value = "-", hide_default_value = true)]
        file: PathBuf,
    },
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    match &args.action {
        Action::Export { dir } => {
            let mut sink = Sink(out, None);
            match store::export(dir, &mut sink) {
                Ok(()) => Ok(Status::Success),
                Err(error) => Err(sink.1.unwrap_or_else(|| error.into())),
            }
        }
        Action::Import { dir, file } => import(dir, file, out),
    }
}

/// Standard output as an `io::Write`. If a write fails, the second field keeps the reason.
struct Sink<'a>(&'a Output, Option<Stop>);

impl Write for Sink<'_> {
    /// The export writes whole strings, so `bytes` never ends inside a character.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1 = self.0.data(&String::from_utf8_lossy(bytes)).err();
        self.1.as_ref().map_or(Ok(bytes.len()), |_| Err(io::ErrorKind::Other.into()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn import(dir: &Path, file: &Path, out: &Output) -> Outcome {
    let mut import = Import::begin(dir)?;
    let tally = Inputs::of(file).each(
        out,
        |reader| reader.limits(Import::LIMITS),
        |source| {
            while let Some(record) = source.next_performative()
                && source.tally.errors == 0
            {
                match import.add(&record) {
                    Err(Error::BadExport(problem)) => {
                        let diagnostic = source.transcript.diagnose(&problem);
                        source.report(&diagnostic);
                        break;
                    }
                    added => added?,
                }
            }
            Ok(())
        },
    )?;
    let (problem, status) = match tally.status() {
        Status::Success => match import.finish() {
            Err(Error::BadExport(problem)) => {
                (format!("nothing was imported: {problem}"), Status::Unsatisfied)
            }
            records => {
                out.aside(&format!("imported {}\n", count(records?, "record")));
                return Ok(Status::Success);
            }
        },
        status => ("nothing was imported".into(), status),
    };
    out.error(&problem);
    Ok(status)
}
