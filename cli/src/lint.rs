//! `kqml lint`

use std::fmt::Write;

use clap::builder::PossibleValuesParser;
use kqml::lint::{Code, Finding, Linter};
use kqml::recording::Event;
use kqml::syntax::Printable;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::input::Inputs;
use crate::outcome::{Outcome, Status};
use crate::output::{BOLD, CYAN, Output, Palette, RED, YELLOW, count};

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
                out.text(&(in_words(Some(&file), &finding, out.palette) + "\n"))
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

/// A finding in the layout of a syntax diagnostic. With no file, it has no line numbers.
pub fn in_words(file: Option<&str>, finding: &Finding, palette: Palette) -> String {
    let style = if finding.code.is_warning() { YELLOW } else { RED };
    let mut text = String::new();
    if let Some(file) = file {
        text = palette.paint(BOLD, format_args!("{}:{}", Printable(file), finding.line)) + ": ";
    }
    let heading = palette.paint(style, format_args!("{}[{}]", severity(finding), finding.code));
    let _ = writeln!(text, "{heading}: {}", finding.problem);
    let number = |line: u64| file.map(|_| line.to_string()).unwrap_or_default();
    let margin = number(finding.line).len();
    let mut row = |start: &str, rest: &str| _ = writeln!(text, " {start:>margin$} {rest}");
    if let Some(earlier) = &finding.earlier {
        row(&number(earlier.line), &format!("| {}", earlier.excerpt));
        row("", &format!("| {}", palette.paint(CYAN, format_args!("- {}", earlier.note))));
    }
    row(&number(finding.line), &format!("| {}", finding.excerpt));
    if let Some(marked) = &finding.marked
        && let Some(at) = finding.excerpt.to_ascii_lowercase().find(&marked.to_ascii_lowercase())
    {
        let carets = palette.paint(style, "^".repeat(marked.width()));
        row("", &format!("| {}{carets}", " ".repeat(finding.excerpt[..at].width())));
    }
    if let Some(help) = &finding.help {
        row("", &format!("= {}: {help}", palette.paint(CYAN, "help")));
    }
    text
}
