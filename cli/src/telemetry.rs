//! The log of what a long-running command does, on standard error.

use std::io::{self, Write};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use tracing::Level;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::output::Output;

/// While this many lines wait for standard error, further ones are dropped.
const MAX_WAITING_LINES: usize = 4096;
/// How long the last lines get to be written when the command ends.
const FINISH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Detail {
    Error,
    Warn,
    #[default]
    Info,
    /// Also each connection and message, without its content
    Debug,
}

#[derive(clap::Args, Clone, Copy, Default)]
#[command(next_help_heading = "Telemetry")]
pub struct Telemetry {
    /// The form of what is written to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// How much is written there
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Detail,
}

impl Telemetry {
    /// Starts the log. A thread of its own writes it, so an unread standard error stops nothing.
    #[must_use]
    pub fn start(self) -> Running {
        let dropped = Arc::new(OnceLock::new());
        let stderr = Stderr { format: self.log_format, dropped: dropped.clone(), reported: 0 };
        let (writer, guard) =
            NonBlockingBuilder::default().buffered_lines_limit(MAX_WAITING_LINES).finish(stderr);
        dropped.get_or_init(|| writer.error_counter());
        let level = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG][self.log_level as usize];
        let own = Targets::new().with_target("kqml", level);
        let lines = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false);
        let lines = match self.log_format {
            Format::Text => lines.boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(own).init();
        Running(Some(guard))
    }

    /// Says where something listens, in a line that scripts can wait for.
    pub fn announce(self, line: &str, out: &Output) {
        match self.log_format {
            Format::Text => out.aside(&format!("{line}\n")),
            Format::Json => tracing::info!("{line}"),
        }
    }
}

/// The running log. Dropping it writes the lines that are waiting.
pub struct Running(Option<WorkerGuard>);

impl Drop for Running {
    fn drop(&mut self) {
        // The guard itself may write to standard error, and so may never return.
        let (guard, (done, waiting)) = (self.0.take(), mpsc::channel::<()>());
        let _ = std::thread::Builder::new().spawn(move || drop((guard, done)));
        let _ = waiting.recv_timeout(FINISH_TIMEOUT);
    }
}

/// Standard error. Whenever it has caught up, it says how many lines were dropped meanwhile.
struct Stderr {
    format: Format,
    dropped: Arc<OnceLock<ErrorCounter>>,
    reported: usize,
}

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        io::stderr().write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        let dropped = self.dropped.get().map_or(0, ErrorCounter::dropped_lines);
        let count = dropped - std::mem::replace(&mut self.reported, dropped);
        let message =
            format!("dropped {count} lines of this log, because standard error was not being read");
        match self.format {
            _ if count == 0 => Ok(()),
            Format::Text => writeln!(io::stderr(), "{} WARN {message}", kqml::Timestamp::now()),
            Format::Json => {
                let line = serde_json::json!({"timestamp": kqml::Timestamp::now(), "level": "WARN", "message": message});
                writeln!(io::stderr(), "{line}")
            }
        }
    }
}
