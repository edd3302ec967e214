//! The log of what a long-running command does, on standard error.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::output::Output;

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
    pub fn start(self) {
        let level = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG][self.log_level as usize];
        let own = Targets::new().with_target("kqml", level);
        let lines =
            tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let lines = match self.log_format {
            Format::Text => lines.boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(own).init();
    }

    /// Says where something listens, in a line that scripts can wait for.
    pub fn announce(self, line: &str, out: &Output) {
        match self.log_format {
            Format::Text => out.aside(&format!("{line}\n")),
            Format::Json => tracing::info!("{line}"),
        }
    }
}
