//! `kqml lint`

use clap::builder::PossibleValuesParser;
use kqml::lint::{Code, Finding, Linter};
use kqml::protocol::Declarations;
use kqml::recording::Event;
use kqml::syntax::Printable;
use serde_json::json;

use crate::define::Define;
use crate::diagnostic;
use crate::input::Inputs;
use crate::outcome::{Outcome, Status, Stop};
use crate::output::{Output, count};
use crate::palette::{GREEN, RED};
use crate::rotation::Parts;

/// Find broken conversations: unanswered questions, wrong labels, moves off a protocol and more
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kqml lint examples/mistakes.kqml\n  kqml lint --define examples/lending/rules.kqml --protocol lending examples/lending/class/*"
)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    rules: Rules,
    /// Print a line of JSON for each finding
    #[arg(long)]
    json: bool,
    /// Leave out the findings with this code; may be repeated
    #[arg(long, value_name = "CODE", value_parser = PossibleValuesParser::new(Code::ALL.iter().map(|code| code.as_str())))]
    allow: Vec<String>,
}

/// The rules that `lint` and `view` hold a file to.
#[derive(clap::Args)]
pub struct Rules {
    #[command(flatten)]
    pub define: Define,
    /// Treat each conversation that names no protocol as a run of this one
    #[arg(long, value_name = "NAME")]
    protocol: Option<String>,
    /// Check the content of each message that names no ontology against this one
    #[arg(long, value_name = "NAME")]
    ontology: Option<String>,
}

impl Rules {
    pub fn linter(&self, declarations: &Declarations) -> Linter {
        let mut linter = Linter::new().declarations(declarations);
        if let Some(name) = &self.protocol {
            linter = linter.assume_protocol(name);
        }
        if let Some(name) = &self.ontology {
            linter = linter.assume_ontology(name);
        }
        linter
    }
}

#[derive(Clone, Copy, Default)]
struct Counts {
    messages: u64,
    errors: u64,
    warnings: u64,
}

impl Counts {
    fn add(&mut self, more: Counts) {
        self.messages += more.messages;
        self.errors += more.errors;
        self.warnings += more.warnings;
    }

    fn note(&mut self, is_warning: bool) {
        *(if is_warning { &mut self.warnings } else { &mut self.errors }) += 1;
    }

    fn words(self) -> String {
        let Counts { messages, errors, warnings } = self;
        [count(messages, "message"), count(errors, "error"), count(warnings, "warning")].join(", ")
    }
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let show = |file: &str, finding: Finding, counts: &mut Counts| {
        if args.allow.iter().any(|code| code == finding.code.as_str()) {
            return Ok(());
        }
        counts.note(finding.code.is_warning());
        if args.json {
            out.data_line(&to_json(file, &finding))
        } else {
            out.text(&(diagnostic::of_finding(Some(file), &finding, out.palette) + "\n"))
        }
    };
    let (mut declarations, mut total) = (Declarations::new(), Counts::default());
    let faults = args.rules.define.read(&mut declarations, out)?;
    for (file, fault) in &faults {
        if let Some(finding) = Finding::of_declaration(fault) {
            show(file, finding, &mut total)?;
        } else {
            total.note(fault.is_warning());
            out.diagnostic(file, fault);
        }
    }
    if faults.iter().any(|(_, fault)| !fault.is_warning()) {
        out.error("nothing was checked, because a declaration has an error");
        return Err(Stop::Reported);
    }
    let (mut results, mut unfinished_log) = (Vec::new(), None);
    let tally = args.inputs.each_recording(out, |source| {
        let new_log = || (args.rules.linter(&declarations), Parts::default(), Counts::default());
        let (mut linter, mut parts, mut counts) = unfinished_log.take().unwrap_or_else(new_log);
        parts.begin(&source.name);
        while let Some(mut event) = source.next_event() {
            counts.messages += u64::from(matches!(event, Event::Message(_)));
            parts.number(&mut event);
            for (file, finding) in linter.add(&event).into_iter().map(|it| parts.locate(it)) {
                show(file, finding, &mut counts)?;
            }
        }
        counts.errors += source.tally.errors;
        counts.warnings += source.tally.warnings;
        if source.transcript.goes_on() {
            unfinished_log = Some((linter, parts, counts));
            return Ok(());
        }
        for (file, finding) in linter.unfinished().map(|it| parts.locate(it)) {
            show(file, finding, &mut counts)?;
        }
        let file = parts.title();
        warn_of_forgotten(&file, linter.forgotten(), out);
        total.add(counts);
        results.push((file, counts, source.tally.status() == Status::Trouble));
        Ok(())
    })?;
    if !args.json {
        if args.inputs.files.len() > 1 {
            for (file, counts, is_unread) in results {
                let result = if counts.errors > 0 || is_unread {
                    out.palette.paint(RED, "fail")
                } else {
                    out.palette.paint(GREEN, "pass")
                };
                out.text(&format!("{result}  {}: {}\n", Printable(&file), counts.words()))?;
            }
        }
        out.text(&(total.words() + "\n"))?;
    }
    Ok(tally.status().max(Status::unsatisfied_if(total.errors > 0)))
}

pub fn warn_of_forgotten(file: &str, forgotten: u64, out: &Output) {
    if forgotten > 0 {
        out.warning(&format!(
            "{file}: too many questions or runs were open at once, so the oldest {forgotten} were dropped \
             while still open, and nothing is said about them or their later messages"
        ));
    }
}

fn severity(finding: &Finding) -> &'static str {
    if finding.code.is_warning() { "warning" } else { "error" }
}

fn to_json(file: &str, finding: &Finding) -> String {
    let mut line = json!({
        "file": file,
        "line": finding.line,
        "code": finding.code.as_str(),
        "severity": severity(finding),
        "message": finding.problem,
    });
    if let Some(column) = finding.column {
        line["column"] = json!(column);
    }
    if !finding.path.is_empty() {
        line["path"] = json!(finding.path);
    }
    line.to_string()
}
