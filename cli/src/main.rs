//! The `kqml` command: one file a subcommand, with flags in, library calls, and text out.

mod agent;
mod ask;
mod check;
mod config;
mod connect;
mod convert;
mod credentials;
mod define;
mod diagnostic;
mod diagram;
mod excerpt;
mod explain;
mod facts;
mod filter;
mod fmt;
mod gateway;
mod generate;
mod help;
mod hosting;
mod input;
mod lint;
mod outcome;
mod output;
mod palette;
mod probe;
mod reload;
mod repl;
mod replay;
mod report;
mod rotation;
mod route;
mod send;
mod serve;
mod space;
mod stage;
mod status;
mod store;
mod tap;
mod telemetry;
mod trips;
mod view;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use outcome::{Outcome, Status, Stop};
use output::Output;

/// The allocator. Each message makes three small allocations, and mimalloc is much quicker at those
/// than the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Parse, print and route KQML agent messages. With no command, this opens the REPL.
#[derive(Parser)]
#[command(
    name = "kqml",
    version,
    after_help = "Example:\n  kqml route examples/printers.kqml\n  kqml help route"
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// The encoding of the files to read, such as latin1 [default: UTF-8, or UTF-16 by its mark]
    #[arg(long, global = true, value_name = "LABEL", display_order = 100)]
    encoding: Option<kqml::syntax::Encoding>,
}

#[derive(Subcommand)]
enum Command {
    Repl(repl::Args),
    Route(route::Args),
    Check(check::Args),
    Lint(lint::Args),
    Report(report::Args),
    Fmt(fmt::Args),
    Convert(convert::Args),
    Filter(filter::Args),
    Generate(generate::Args),
    Diagram(diagram::Args),
    View(view::Args),
    Serve(Box<serve::Args>),
    Send(send::Args),
    Ask(ask::Args),
    Tap(tap::Args),
    Status(status::Args),
    Agent(agent::Args),
    Replay(replay::Args),
    Probe(probe::Args),
    Store(store::Args),
    Trips(Box<trips::Args>),
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(kqml completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn run(command: Command, out: &Output) -> Outcome {
    match command {
        Command::Repl(args) => repl::run(&args, out),
        Command::Route(args) => route::run(&args, out),
        Command::Check(args) => check::run(&args, out),
        Command::Lint(args) => lint::run(&args, out),
        Command::Report(args) => report::run(&args, out),
        Command::Fmt(args) => fmt::run(&args, out),
        Command::Convert(args) => convert::run(&args, out),
        Command::Filter(args) => filter::run(&args, out),
        Command::Generate(args) => generate::run(&args, out),
        Command::Diagram(args) => diagram::run(&args, out),
        Command::View(args) => view::run(&args, out),
        Command::Serve(args) => serve::run(&args, out),
        Command::Send(args) => send::run(&args, out),
        Command::Ask(args) => ask::run(&args, out),
        Command::Tap(args) => tap::run(&args, out),
        Command::Status(args) => status::run(&args, out),
        Command::Agent(args) => agent::run(&args, out),
        Command::Replay(args) => replay::run(&args, out),
        Command::Probe(args) => probe::run(&args, out),
        Command::Store(args) => store::run(&args, out),
        Command::Trips(args) => trips::run(&args, out),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kqml", &mut script);
            out.data(&String::from_utf8_lossy(&script))?;
            Ok(Status::Success)
        }
    }
}

/// Reads the command line, with the flags of any `--config` file. A wrong call ends the process.
fn parse(out: &Output) -> Outcome<Cli> {
    let kqml = help::grouped(Cli::command());
    let mut line = trips::with_long_flags(std::env::args_os().collect(), out);
    let file = config::add_flags(&kqml, &mut line)?;
    let parsed =
        kqml.try_get_matches_from(line).and_then(|matches| Cli::from_arg_matches(&matches));
    parsed.map_err(|error| match file {
        Some(file) if error.use_stderr() => {
            let _ = error.print();
            Stop::about(file.display(), "its keys count as flags, and so may be the cause")
        }
        _ => error.exit(),
    })
}

fn main() -> ExitCode {
    let out = Output::new();
    let cli = match parse(&out) {
        Ok(cli) => cli,
        Err(stop) => return out.report(&stop).into(),
    };
    input::ENCODING.get_or_init(|| cli.encoding.unwrap_or_default());
    let command = cli.command.unwrap_or_else(|| Command::Repl(repl::Args::default()));
    let outcome = run(command, &out);
    let flushed = out.flush();
    match (outcome, flushed) {
        // A command that has finished keeps its status, even if nobody reads the output.
        (Ok(status), Ok(()) | Err(Stop::PipeClosed)) => status,
        (Err(stop), _) | (_, Err(stop)) => out.report(&stop),
    }
    .into()
}
