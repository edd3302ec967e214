//! `kqml lint`

use clap::builder::PossibleValuesParser;
use kqml::lint::{Code, Finding, Linter};
use kqml::recording::Event;
use serde_json::json;

use crate::diagnostic;
use crate::input::Inputs;
use crate::outcome::{Outcome, Status};
use crate::output::{Output, count};

/// Find broken conversations: unanswered questions, wrong labels, misspelled verbs and more
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml lint examples/mistakes.kqml")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Print a line of JSON for each finding
    #[arg(long)]
    json: bool,
    /// Leave out the findings with this code; may be repeated
    #[arg(long, value_name = "CODE", value_parser = PossibleValuesParser::new(Code::ALL.iter().map(|code| code.as_str())))]
    allow: Vec<String>,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let (mut messages, mut errors, mut warnings) = (0, 0, 0);
    let tally = args.inputs.each_recording(out, |source| {
        let file = source.name.clone();
        let mut show = |finding: Finding| {
            if args.allow.iter().any(|code| code == finding.code.as_str()) {
                return Ok(());
            }
            *(if finding.code.is_warning() { &mut warnings } else { &mut errors }) += 1;
            if args.json {
                out.data_line(&to_json(&file, &finding))
            } else {
                out.text(&(diagnostic::of_finding(Some(&file), &finding, out.palette) + "\n"))
            }
        };
        let mut linter = Linter::new();
        while let Some(event) = source.next_event() {
            messages += u64::from(matches!(event, Event::Message(_)));
            linter.add(&event).into_iter().try_for_each(&mut show)?;
        }
        linter.unfinished().try_for_each(show)?;
        warn_of_forgotten(&file, linter.forgotten(), out);
        Ok(())
    })?;
    if !args.json {
        let (errors, warnings) = (errors + tally.errors, warnings + tally.warnings);
        let counts =
            [count(messages, "message"), count(errors, "error"), count(warnings, "warning")];
        out.text(&(counts.join(", ") + "\n"))?;
    }
    Ok(tally.status().max(Status::unsatisfied_if(errors > 0)))
}

pub fn warn_of_forgotten(file: &str, forgotten: u64, out: &Output) {
    if forgotten > 0 {
        out.warning(&format!(
            "{file}: too many questions were open at once, so the oldest {forgotten} were dropped \
             while still open, and nothing is said about them"
        ));
    }
}

fn severity(finding: &Finding) -> &'static str {
    if finding.code.is_warning() { "warning" } else { "error" }
}

fn to_json(file: &str, finding: &Finding) -> String {
    let line = json!({
        "file": file,
        "line": finding.line,
        "code": finding.code.as_str(),
        "severity": severity(finding),
        "message": finding.problem,
    });
    line.to_string()
}
