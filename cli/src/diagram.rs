//! `kqml diagram`

use kqml::diagram::{self, Diagram};
use kqml::facilitator::Session;
use kqml::recording::Event;

use crate::input::{Inputs, Stamps};
use crate::outcome::{Outcome, Status};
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

/// Draw a transcript or log as a sequence diagram
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kqml diagram --format svg examples/printers.kqml > printers.svg"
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
}

/// The text format that fits standard output's width and colours.
pub fn for_terminal(out: &Output) -> diagram::Format {
    let size = terminal_size::terminal_size_of(std::io::stdout());
    diagram::Format::text(
        size.map_or(DEFAULT_WIDTH, |(width, _)| width.0.into()),
        out.palette.is_on(),
    )
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let mut diagram = Diagram::new();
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
                Event::Message(record) if record.receivers.is_none() => {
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
    out.text(&diagram.draw(match args.format {
        Format::Text => for_terminal(out),
        Format::Mermaid => diagram::Format::Mermaid,
        Format::Svg => diagram::Format::Svg,
    }))?;
    Ok(tally.status())
}
