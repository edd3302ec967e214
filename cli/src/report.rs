//! `kqml report`

use std::fmt::Write;

use kqml::report::{AgentRow, Report, Reporter};
use kqml::syntax::Printable;
use unicode_width::UnicodeWidthStr;

use crate::explain::pad;
use crate::input::Inputs;
use crate::lint::warn_of_forgotten;
use crate::outcome::Outcome;
use crate::output::Output;
use crate::palette::{BOLD, DIM, Palette};
use crate::rotation::Parts;

/// Say which agents answered, which were slow, and which questions failed or had no reply
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml report examples/mistakes.kqml")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Print a line of JSON for each file
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let mut unfinished_log: Option<(Reporter, Parts)> = None;
    let tally = args.inputs.each_recording(out, |source| {
        let (mut reporter, mut parts) = unfinished_log.take().unwrap_or_default();
        parts.begin(&source.name);
        while let Some(mut event) = source.next_event() {
            parts.number(&mut event);
            reporter.add(&event);
        }
        if source.transcript.goes_on() {
            unfinished_log = Some((reporter, parts));
            return Ok(());
        }
        let report = reporter.finish();
        let forgotten = report.forgotten;
        if args.json {
            out.data_line(&to_json(report, &parts)?)?;
        } else if args.inputs.files.len() > 1 {
            let title = out.palette.paint(BOLD, Printable(&parts.title()));
            out.text(&format!("{title}\n{}\n", in_words(&report, &parts, out.palette)))?;
        } else {
            out.text(&in_words(&report, &parts, out.palette))?;
        }
        warn_of_forgotten(&parts.title(), forgotten, out);
        Ok(())
    })?;
    Ok(tally.status())
}

/// In a rotated log, each question has its `file` beside its `line`.
fn to_json(mut report: Report, parts: &Parts) -> serde_json::Result<String> {
    if !parts.are_several() {
        let lines = (report.slowest.iter_mut().map(|it| &mut it.line))
            .chain(report.unanswered.iter_mut().map(|it| &mut it.line))
            .chain(report.failed.iter_mut().map(|it| &mut it.line));
        for line in lines {
            (_, *line) = parts.place(*line);
        }
        return serde_json::to_string(&report);
    }
    let mut json = serde_json::to_value(report)?;
    for list in ["slowest", "unanswered", "failed"] {
        for question in json[list].as_array_mut().into_iter().flatten() {
            let (file, line) = parts.place(question["line"].as_u64().unwrap_or_default());
            (question["file"], question["line"]) = (file.into(), line.into());
        }
    }
    Ok(json.to_string())
}

fn duration(ms: f64) -> String {
    match ms {
        ..10.0 => format!("{ms:.1} ms"),
        ..1000.0 => format!("{ms:.0} ms"),
        _ => format!("{:.2} s", ms / 1000.0),
    }
}

fn in_words(report: &Report, parts: &Parts, palette: Palette) -> String {
    if report.agents.is_empty() {
        return "There is no message.\n".into();
    }
    let place = |line: u64| match parts.place(line) {
        (file, line) if parts.are_several() => format!("{file}:{line}"),
        (_, line) => format!("line {line}"),
    };
    let mut text = table(&report.agents, palette);
    let mut section = |title: &str, rows: Vec<(String, &str)>| {
        if !rows.is_empty() {
            let _ = writeln!(text, "\n{}", palette.paint(BOLD, title));
        }
        for (said, question) in rows {
            let question = palette.paint(DIM, Printable(question));
            let _ = writeln!(text, "  {}\n    {question}", Printable(&said));
        }
    };
    let slowest = report.slowest.iter().map(|slow| {
        let (line, time) = (place(slow.line), duration(slow.ms));
        let said = format!("{line}: {} took {time} to reply to {}", slow.responder, slow.asker);
        (said, slow.question.as_str())
    });
    section("Slowest", slowest.collect());
    let unanswered = report
        .unanswered
        .iter()
        .map(|open| (format!("{}: {open}", place(open.line)), open.question.as_str()));
    section("Unanswered", unanswered.collect());
    let failed = report
        .failed
        .iter()
        .map(|failed| (format!("{}: {failed}", place(failed.line)), failed.question.as_str()));
    section("Failed", failed.collect());
    if report.more_failed > 0 {
        let _ = writeln!(text, "  and {} more", report.more_failed);
    }
    text
}

fn table(agents: &[AgentRow], palette: Palette) -> String {
    let mut titles = vec!["sent", "received", "answered", "declined", "failed", "unanswered"];
    if agents.iter().any(|agent| agent.max_ms.is_some()) {
        titles.extend(["median", "longest"]);
    }
    let names: Vec<_> = agents.iter().map(|agent| Printable(&agent.name).to_string()).collect();
    let width = names.iter().map(|name| name.width()).max().unwrap_or(0).clamp(5, 32);
    let line = |name: &str, cells: &[String]| {
        let mut line = pad(name, width);
        for (cell, title) in cells.iter().zip(&titles) {
            let _ = write!(line, "  {cell:>width$}", width = title.len().max(8));
        }
        line.trim_end().to_string()
    };
    let heading: Vec<_> = titles.iter().map(|title| title.to_string()).collect();
    let mut text = palette.paint(BOLD, line("agent", &heading)) + "\n";
    for (name, agent) in names.iter().zip(agents) {
        let AgentRow { sent, received, answered, declined, failed, unanswered, .. } = agent;
        let counts = [sent, received, answered, declined, failed, unanswered].map(u64::to_string);
        let times = [agent.median_ms, agent.max_ms].map(|ms| ms.map(duration).unwrap_or_default());
        text += &(line(name, &[&counts[..], &times].concat()) + "\n");
    }
    text
}
