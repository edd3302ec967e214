//! `kqml diagram`

use kqml::diagram::{self, Diagram};
use kqml::facilitator::Session;
use kqml::transcript::Entry;
use kqml::{ExprBuf, Name, Performative, Timestamp};

use crate::input::{Inputs, Source, Stamps};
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
    let mut session = Session::new(Stamps::from_environment()?.now).without_inboxes();
    let tally = args.inputs.each(
        out,
        |reader| reader.copies(true),
        |source| {
            read(source, &mut session, &mut diagram);
            Ok(())
        },
    )?;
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

/// The receivers in the comment with which `serve --log` ends a message's line.
fn logged_receivers(comment: &str) -> Option<Vec<Name>> {
    let (time, receivers) = comment.strip_prefix("; ")?.split_once(" to ")?;
    time.parse::<Timestamp>().ok()?;
    let receivers: ExprBuf = receivers.parse().ok()?;
    Some(receivers.as_expr().items().map(|name| Name::from(&*name.text())).collect())
}

/// Whether `copy` is `original` as one receiver got it. A copy may have addresses filled in, and
/// its parameters in another order.
fn is_copy(original: &Performative, copy: &Performative) -> bool {
    original.verb() == copy.verb()
        && original.params().all(|(name, value)| copy.get(name) == Some(value))
}

/// Adds a file's messages to the diagram. A log says who got each message in the entries after it,
/// so each message is held until the next. Any other transcript is played to find that out.
fn read(source: &mut Source<'_>, session: &mut Session, diagram: &mut Diagram) {
    // The message that is held, with its receivers if a log gives them.
    let mut last: Option<(Performative, Option<Vec<Name>>)> = None;
    loop {
        let entry = source.next_entry();
        let receiver =
            source.transcript.reader().and_then(|reader| reader.logged_receiver()).map(Name::from);
        match (&entry, &receiver, &mut last) {
            (Some(Entry::Text(comment)), _, Some((_, receivers @ None))) => {
                *receivers = logged_receivers(comment)
            }
            (Some(Entry::Kqml(copy)), Some(receiver), Some((original, Some(receivers))))
                if is_copy(original, copy) && !receivers.contains(receiver) =>
            {
                receivers.push(receiver.clone());
                continue;
            }
            _ => {}
        }
        match last.take() {
            Some((message, Some(receivers))) => diagram.add_recorded(message, receivers),
            Some((message, None)) => diagram.add(&session.play(message)),
            None => {}
        }
        match entry {
            Some(Entry::Kqml(message)) => {
                let receivers = source.is_trips_log().then(|| receiver.into_iter().collect());
                last = Some((source.with_logged_sender(message), receivers));
            }
            Some(Entry::Json(message)) => diagram.add(&session.play_message(message)),
            Some(_) => {}
            None => return,
        }
    }
}
