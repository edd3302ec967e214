//! `kqml trips`

use std::ffi::OsString;

use kqml::trips::{self, Options};

use crate::hosting;
use crate::outcome::Outcome;
use crate::output::Output;
use crate::telemetry::Telemetry;

/// Stand in for the TRIPS facilitator, with its flags
///
/// Flags take one dash or two. Standard input is a client, whose mail goes to standard error.
/// -title, -geometry, -iconic, -showMenuBar, -notraffic and -debug are accepted and do nothing.
#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "Example:\n  cat start.kqml | kqml trips -port 6200 -display none"
)]
pub struct Args {
    /// The port; 0 picks a free one
    #[arg(long, default_value_t = 6200)]
    port: u16,
    /// Try up to 100 higher ports if that one is taken
    #[arg(long, value_name = "BOOL", default_value = "true", value_parser = switch, action = clap::ArgAction::Set)]
    scan: bool,
    /// Write facilitator.log
    #[arg(long, value_name = "BOOL", default_value = "true", value_parser = switch, action = clap::ArgAction::Set)]
    log: bool,
    /// With tty, print the traffic; there are no windows
    #[arg(long, value_name = "KIND", default_value = "none")]
    display: String,
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// Listen beyond loopback, where anyone can pose as any module
    #[arg(long)]
    insecure: bool,
    /// Obey start-module from any connection on this machine, and not only from standard input
    #[arg(long)]
    allow_exec: bool,
    #[arg(long, hide = true, allow_hyphen_values = true, aliases = ["geometry", "iconic", "showMenuBar", "debug"])]
    title: Option<OsString>,
    #[arg(long, hide = true)]
    notraffic: bool,
}

fn switch(text: &str) -> Result<bool, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "1" => Ok(true),
        "false" | "nil" | "no" | "0" => Ok(false),
        _ => Err("give true or false"),
    }
}

/// The command line, with a second dash before each of TRIPS's flags.
pub fn with_long_flags(mut line: Vec<OsString>) -> Vec<OsString> {
    if line.get(1).is_some_and(|command| command == "trips") {
        for argument in &mut line[2..] {
            let flag = argument.to_str().and_then(|text| text.strip_prefix('-'));
            if let Some(flag) =
                flag.filter(|flag| flag.len() > 1 && flag.starts_with(char::is_alphabetic))
            {
                *argument = format!("--{flag}").into();
            }
        }
    }
    line
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let mut options = Options::default();
    options.host = args.host.clone();
    options.port = args.port;
    options.scan = args.scan;
    options.log = args.log;
    options.show_traffic = args.display.eq_ignore_ascii_case("tty");
    options.insecure = args.insecure;
    options.allow_exec = args.allow_exec;
    hosting::host(async { Ok((trips::start(options).await?, None)) }, Telemetry::default(), out)
}
