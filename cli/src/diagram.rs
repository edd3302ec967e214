//! `kqml diagram`

use std::io::IsTerminal;

use kqml::diagram::{self, Diagram};
use kqml::facilitator::Session;
use kqml::protocol::Declarations;
use kqml::recording::Event;

use crate::define::Define;
use crate::input::{Inputs, Stamps};
use crate::outcome::{Outcome, Status, Stop};
use crate::output::Output;

/// The columns that text gets when it does not go to a terminal.
const DEFAULT_WIDTH: usize = 140;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For the terminal
    Text,
    /// For Markdown that shows Mermaid diagrams
    Mermaid,
    /// A picture that needs nothing else
    Svg,
}

/// Draw a transcript or log as a sequence diagram, or a protocol as a state diagram
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  kqml diagram --format svg examples/printers.kqml > printers.svg\n  kqml diagram --states fipa-contract-net"
)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// What to draw it as
    #[arg(long, default_value = "text")]
    format: Format,
    /// Show only the messages that match
    #[arg(long)]
    filter: Option<String>,
    /// Show one question or :conversation, with all that it caused
    #[arg(long)]
    label: Option<String>,
    /// Leave out registrations, adverts, subscriptions, statuses and receipts
    #[arg(long)]
    brief: bool,
    /// Show when each message of a log passed, and how long each reply took
    #[arg(long)]
    times: bool,
    #[command(flatten)]
    define: Define,
    /// Draw the states and moves of this protocol, which is a stock one or is declared in a file
    #[arg(long, value_name = "PROTOCOL", conflicts_with_all = ["filter", "label", "brief", "times"])]
    states: Option<String>,
}

impl Args {
    fn format(&self, out: &Output) -> diagram::Format {
        match self.format {
            Format::Text => for_terminal(out),
            Format::Mermaid => diagram::Format::Mermaid,
            Format::Svg => diagram::Format::Svg,
        }
    }
}

/// The text format that fits standard output's width and colours.
pub fn for_terminal(out: &Output) -> diagram::Format {
    let size = terminal_size::terminal_size_of(std::io::stdout());
    diagram::Format::text(
        size.map_or(DEFAULT_WIDTH, |(width, _)| width.0.into()),
        out.palette.is_on(),
    )
}

/// Draws a protocol even if it has a dead end or the like, since a picture helps to mend that.
fn draw_states(name: &str, args: &Args, out: &Output) -> Outcome {
    let mut declarations = Declarations::stock().with_unsound();
    let mut status = Status::unsatisfied_if(!args.define.read_onto(&mut declarations, out)?);
    let needs_stdin = declarations.protocol(name).is_none()
        && args.define.sources.is_empty()
        && !std::io::stdin().is_terminal();
    if needs_stdin || !args.inputs.files.is_empty() {
        let tally = args.inputs.each_recording(out, |source| {
            while let Some(record) = source.next_record() {
                if Declarations::is_declaration(&record.message) {
                    for flaw in
                        declarations.declare(&record.message).iter().filter(|it| it.is_error())
                    {
                        let diagnostic = source.transcript.transcript().diagnose(flaw);
                        source.report(&diagnostic);
                    }
                }
            }
            Ok(())
        })?;
        status = status.max(tally.status());
    }
    let Some(protocol) = declarations.protocol(name) else {
        if status != Status::Success {
            return Err(Stop::Reported);
        }
        let known: Vec<_> = declarations.protocols().map(|protocol| protocol.name()).collect();
        return Err(Stop::Trouble(format!(
            "no protocol is called `{name}`; give its file with --define, or choose from {}",
            known.join(", ")
        )));
    };
    out.text(&diagram::states(protocol, args.format(out)))?;
    Ok(status)
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    if let Some(name) = &args.states {
        return draw_states(name, args, out);
    }
    let mut diagram = Diagram::new().declarations(&args.define.load(out)?);
    if let Some(filter) = &args.filter {
        diagram = diagram.filter(filter.parse()?);
    }
    if let Some(label) = &args.label {
        diagram = diagram.label(label);
    }
    if args.brief {
        diagram = diagram.brief();
    }
    if args.times {
        diagram = diagram.times();
    }
    let mut session = Session::new(Stamps::from_environment()?.now).without_inboxes();
    let tally = args.inputs.each_recording(out, |source| {
        while let Some(event) = source.next_event() {
            match &event {
                Event::Message(record) if record.receivers.is_none() && !diagram.is_full() => {
                    diagram.add(&session.play_record(record));
                }
                event => diagram.add_event(event),
            }
        }
        Ok(())
    })?;
    if diagram.is_empty() {
        let is_narrowed = args.filter.is_some() || args.label.is_some();
        out.aside(if is_narrowed {
            "no message matches\n"
        } else {
            "there is no message to draw\n"
        });
        return Ok(tally.status().max(Status::unsatisfied_if(is_narrowed)));
    }
    out.text(&diagram.draw(args.format(out)))?;
    Ok(tally.status())
}
