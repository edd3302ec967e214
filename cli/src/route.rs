//! `kqml route`

use std::fmt::Display;

use kqml::facilitator::{Session, Trace};
use kqml::lint::{Finding, Linter, misspellings};
use kqml::protocol::Declarations;
use kqml::recording::{Event, Record, Threads};
use kqml::syntax::Printable;
use kqml::{Filter, Name};

use crate::define::Define;
use crate::input::{Inputs, Stamps};
use crate::outcome::{Outcome, Status, Stop};
use crate::output::Output;
use crate::rotation::Parts;
use crate::{diagnostic, explain};

/// Show each message's parts, its channel and why, who got it, and what it answers
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kqml route examples/printers.kqml
  kqml route --json --rule '(:ontology imprimantes)=data' examples/printers.kqml")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    define: Define,
    /// Print a line of JSON for each message
    #[arg(long)]
    json: bool,
    /// Print one line for each message
    #[arg(long, conflicts_with = "json")]
    brief: bool,
    /// Route the messages that match FILTER to CHANNEL; may be repeated
    #[arg(long, value_name = "FILTER=CHANNEL")]
    rule: Vec<String>,
}

/// Plays a record, and returns its trace and the traces that it caused. A log's record causes
/// none, and `threads` tells what it answers.
pub fn play(record: &Record, session: &mut Session, threads: &mut Threads) -> Vec<Trace> {
    let mut traces = session.play_record(record);
    if record.receivers.is_some() && threads.add(record).is_some() {
        for trace in &mut traces {
            trace.answers = record.message.reply_to().map(Name::from);
        }
    }
    traces
}

/// One line for each question of a log that lacks a reply or an end.
fn unanswered_in_log(parts: &Parts, linter: &Linter) -> String {
    let line = |finding: Finding| {
        let (file, finding) = parts.locate(finding);
        format!("  {}:{}: {}\n", Printable(file), finding.line, finding.problem)
    };
    linter.unfinished().map(line).collect()
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let mut session = Session::new(Stamps::from_environment()?.now).without_inboxes();
    session.set_declarations(args.define.load(out)?);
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
    let (mut unanswered, mut has_bad_declaration) = (String::new(), false);
    let mut unfinished_log = None;
    let tally = args.inputs.each_recording(out, |source| {
        let (mut threads, mut linter, mut parts) = unfinished_log.take().unwrap_or_else(|| {
            let linter = Linter::new().declarations(&session.facilitator().declarations());
            (Threads::new(), linter, Parts::default())
        });
        parts.begin(&source.name);
        while let Some(mut event) = source.next_event() {
            let Event::Message(record) = &event else {
                if let Event::Gap { .. } = event {
                    threads = Threads::new();
                }
                linter.add(&event);
                explain::incident(&event, &source.name, args.json, out)?;
                continue;
            };
            let origin = format!("{}:{}", source.name, record.line);
            let traces = play(record, &mut session, &mut threads);
            if args.brief {
                explain::show_briefly(&traces, record, out)?;
            } else {
                explain::show(&traces, Some(&origin), args.json, out)?;
            }
            for problem in misspellings(&record.message) {
                out.warning(&format!("{origin}: {problem}"));
            }
            if Declarations::is_declaration(&record.message) {
                for (_, finding) in linter.add(&event).into_iter().map(|it| parts.locate(it)) {
                    has_bad_declaration |= !finding.code.is_warning();
                    let shown =
                        diagnostic::of_finding(Some(&source.name), &finding, out.error_palette);
                    out.aside(&(shown + "\n"));
                }
            } else if record.receivers.is_some() {
                parts.number(&mut event);
                linter.add(&event);
            }
        }
        if source.transcript.goes_on() {
            unfinished_log = Some((threads, linter, parts));
        } else {
            unanswered += &unanswered_in_log(&parts, &linter);
        }
        Ok(())
    })?;
    let mut questions = session.facilitator().open_questions(usize::MAX);
    questions.retain(|question| {
        if question.is_standing {
            // It is owed only a first reply, and that only if it has a deadline.
            return !question.has_answers && question.time_left.is_some();
        }
        !question.has_answers || !question.waiting_for.is_empty()
    });
    unanswered += &explain::questions(&questions);
    let unfinished = explain::runs::open(&session);
    for (heading, lines) in [("Still unanswered", unanswered), ("Still unfinished", unfinished)] {
        if !lines.is_empty() {
            let list = format!("{heading}:\n{lines}");
            if args.json { out.aside(&list) } else { out.text(&list)? }
        }
    }
    Ok(tally.status().max(Status::unsatisfied_if(has_bad_declaration)))
}
