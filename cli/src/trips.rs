//! `kqml trips`

use std::ffi::OsString;

use clap::{ArgAction, Args as _};
use kqml::trips::{self, Options};

use crate::hosting;
use crate::outcome::Outcome;
use crate::output::Output;
use crate::serve::Shared;

/// Stand in for the TRIPS facilitator, with its flags
///
/// Flags take one dash or two. Standard input is a client, whose mail goes to standard error.
/// -title, -geometry, -iconic, -showMenuBar and -debug are accepted and do nothing.
#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "Example:\n  cat start.kqml | kqml trips -port 6200"
)]
pub struct Args {
    /// The port; 0 picks a free one
    #[arg(long, default_value_t = 6200)]
    port: u16,
    /// Try up to 100 higher ports if that one is taken
    #[arg(long, value_name = "BOOL", default_value = "false", value_parser = switch, action = ArgAction::Set)]
    scan: bool,
    /// Write facilitator.log
    #[arg(long, value_name = "BOOL", default_value = "true", value_parser = switch, action = ArgAction::Set)]
    log: bool,
    /// Only relay, as TRIPS does; false adds deadlines, receipts, matchmaking and every error
    #[arg(long, value_name = "BOOL", default_value = "true", value_parser = switch, action = ArgAction::Set)]
    strict: bool,
    /// With tty, print the traffic; there are no windows
    #[arg(long, value_name = "KIND", default_value = "none")]
    display: String,
    /// Print no traffic, even with -display tty
    #[arg(long)]
    notraffic: bool,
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
    #[command(flatten)]
    shared: Shared,
}

fn switch(text: &str) -> Result<bool, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "1" => Ok(true),
        "false" | "nil" | "no" | "0" => Ok(false),
        _ => Err("give true or false"),
    }
}

/// The name of the flag that `argument` is, with one dash or two.
fn flag_name(argument: &OsString) -> Option<&str> {
    let name = argument.to_str()?.strip_prefix('-')?;
    Some(name.strip_prefix('-').unwrap_or(name))
        .filter(|name| name.len() > 1 && name.starts_with(char::is_alphabetic))
}

/// The command line, with a second dash before each of TRIPS's flags. TRIPS ignores a flag that it
/// does not know, so such a flag is left out with a warning, and so is any value after it.
pub fn with_long_flags(line: Vec<OsString>, out: &Output) -> Vec<OsString> {
    if line.get(1).is_none_or(|command| command != "trips") {
        return line;
    }
    let mut command = Args::augment_args(clap::Command::new("trips"));
    command.build();
    let mut arguments = line.into_iter().peekable();
    let mut kept: Vec<_> = arguments.by_ref().take(2).collect();
    while let Some(argument) = arguments.next() {
        let Some(flag) = flag_name(&argument) else {
            kept.push(argument);
            continue;
        };
        let name = flag.split('=').next().unwrap_or(flag);
        let known = command.get_arguments().find(|known| {
            known.get_long() == Some(name)
                || known.get_all_aliases().is_some_and(|all| all.contains(&name))
        });
        let Some(known) = known else {
            out.warning(&format!("there is no flag -{name}, so it is ignored"));
            arguments.next_if(|value| name == flag && flag_name(value).is_none());
            continue;
        };
        kept.push(format!("--{flag}").into());
        kept.extend(arguments.next_if(|_| name == flag && known.get_action().takes_values()));
    }
    kept
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let mut options = Options::default();
    options.host = args.host.clone();
    options.port = args.port;
    options.scan = args.scan;
    options.log = args.log;
    options.strict = args.strict;
    options.show_traffic = args.display.eq_ignore_ascii_case("tty") && !args.notraffic;
    options.insecure = args.insecure;
    options.allow_exec = args.allow_exec;
    options.server = args.shared.options();
    let starting = async {
        let mut server = trips::prepare(options).await?;
        let http = args.shared.bind_http(&server).await?;
        server.start().await;
        Ok((server, http.map(kqml::net::Http::start)))
    };
    hosting::host(starting, None, args.shared.telemetry, out)
}
