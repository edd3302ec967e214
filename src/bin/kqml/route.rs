//! `kqml route`

use std::fmt::Display;

use kqml::Filter;
use kqml::facilitator::{Session, Trace};
use kqml::transcript::Entry;

use crate::explain;
use crate::input::{Inputs, Source, Stamps};
use crate::outcome::{Outcome, Stop};
use crate::output::Output;

/// Show each message's parts, its channel and why, who got it, and what it answers
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kqml route examples/printers.kqml
  kqml route --json --rule '(:ontology imprimantes)=data' examples/printers.kqml")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Print a line of JSON for each message
    #[arg(long)]
    json: bool,
    /// Route the messages that match FILTER to CHANNEL; may be repeated
    #[arg(long, value_name = "FILTER=CHANNEL")]
    rule: Vec<String>,
}

/// Plays an entry, whether it was typed or read from a file. Returns its trace and the traces that
/// it caused, or nothing if it is no message. A JSON message is played as it is, because its KQML
/// form cannot say everything: without a recipient or a verb, it is for everyone.
pub fn play(entry: Entry, session: &mut Session) -> Option<Vec<Trace>> {
    match entry {
        Entry::Kqml(message) => Some(session.play(message)),
        Entry::Json(message) => Some(session.play_message(message)),
        _ => None,
    }
}

/// Plays the next message of `source`. Returns its line, and its traces.
pub fn play_next(source: &mut Source<'_>, session: &mut Session) -> Option<(u64, Vec<Trace>)> {
    loop {
        let entry = match source.next_entry()? {
            Entry::Kqml(message) => Entry::Kqml(source.with_logged_sender(message)),
            entry => entry,
        };
        if source.is_trips_log() {
            session.follow_trips();
        }
        if let Some(traces) = play(entry, session) {
            return Some((source.transcript.line(), traces));
        }
    }
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let mut session = Session::new(Stamps::from_environment()?.now).without_inboxes();
    for rule in &args.rule {
        let about = |problem: &dyn Display| Stop::about(format_args!("--rule {rule}"), problem);
        // An `=` may also stand inside the filter, which ends with a bracket.
        let (filter, channel) = rule
            .rsplit_once('=')
            .filter(|(_, channel)| !channel.contains([')', '}']))
            .ok_or_else(|| about(&"write FILTER=CHANNEL"))?;
        let filter = filter.parse::<Filter>().map_err(|error| about(&error))?;
        session.add_rule(filter, channel.trim()).map_err(|error| about(&error))?;
    }
    let tally = args.inputs.each(out, std::convert::identity, |source| {
        while let Some((line, traces)) = play_next(source, &mut session) {
            explain::show(&traces, Some(&format!("{}:{line}", source.name)), args.json, out)?;
        }
        Ok(())
    })?;
    let mut questions = session.facilitator().open_questions(usize::MAX);
    questions.retain(|question| !question.has_answers || !question.waiting_for.is_empty());
    if !questions.is_empty() {
        let list = format!("Still unanswered:\n{}", explain::questions(&questions));
        if args.json { out.aside(&list) } else { out.text(&list)? }
    }
    Ok(tally.status())
}
