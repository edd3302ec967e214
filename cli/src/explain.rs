//! Says in words what a message is, and why it went where it did.

pub mod runs;

use std::fmt::Write;

use kqml::diagram::describe_reply;
use kqml::facilitator::{OpenQuestion, Trace, Via};
use kqml::message::describe_parameter;
use kqml::protocol::Declarations;
use kqml::recording::{Event, Record};
use kqml::syntax::Printable;
use kqml::{Expr, Level, Message, Name, Verb};
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::outcome::Outcome;
use crate::output::Output;
use crate::palette::{BOLD, CYAN, DIM, GREEN, Palette, RED};

const LABEL_WIDTH: usize = 13;
const VALUE_WIDTH: usize = 24;
const MAX_LINES: usize = 8;
const MAX_LINE_CHARACTERS: usize = 160;
const BRIEF_CONTENT_CHARACTERS: usize = 80;
const MAX_NAMES: usize = 12;

/// Prints a message's trace and those that it caused. `origin` is where the first was read.
pub fn show(traces: &[Trace], origin: Option<&str>, as_json: bool, out: &Output) -> Outcome<()> {
    for (index, trace) in traces.iter().enumerate() {
        if as_json {
            out.data_line(&to_json(trace))?;
        } else {
            let text = in_words(trace, origin.filter(|_| index == 0), index > 0, out.palette);
            let rules = runs::rows(trace, &traces[index + 1..], out.palette);
            out.text(&format!("{text}{rules}\n"))?;
        }
    }
    Ok(())
}

/// Prints one line for a record's trace, and one for each that it caused.
pub fn show_briefly(traces: &[Trace], record: &Record, out: &Output) -> Outcome<()> {
    for (index, trace) in traces.iter().enumerate() {
        let message = &trace.message;
        let line = if index == 0 { record.line.to_string() } else { String::new() };
        let receivers = if trace.delivered_to.is_empty() {
            "nobody".into()
        } else {
            names(&trace.delivered_to)
        };
        let mut said =
            format!("{} -> {receivers}: {}", message.sender(), message.performative().verb());
        if let Some(content) = message.content_expr() {
            let _ = write!(said, " {}", cut(content.as_str(), BRIEF_CONTENT_CHARACTERS));
        }
        if let Some(label) = message.reply_to() {
            let _ = write!(said, " [re {label}]");
        } else if message.is_question() {
            let _ = write!(said, " [{}]", message.id());
        }
        said += &runs::briefly(trace);
        out.text(&format!(
            "{} {}\n",
            out.palette.paint(DIM, format_args!("{line:>5}")),
            Printable(&said)
        ))?;
    }
    Ok(())
}

/// Prints a log's word that an agent left or sent bad text. It is kept out of JSON output.
pub fn incident(event: &Event, source: &str, as_json: bool, out: &Output) -> Outcome<()> {
    let (said, line) = match event {
        Event::Exit { agent, line, .. } => (format!("{agent} left"), line),
        Event::BadText { agent, text, line, .. } => {
            (format!("{agent} sent bad text: {text}"), line)
        }
        _ => return Ok(()),
    };
    let origin = out.palette.paint(DIM, format_args!("({}:{line})", Printable(source)));
    if as_json { Ok(()) } else { out.text(&format!("{}  {origin}\n", Printable(&said))) }
}

fn cut(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

fn to_json(trace: &Trace) -> String {
    let mut line = json!({
        "message": trace.message,
        "channel": trace.channel,
        "delivered_to": trace.delivered_to.iter().map(Name::as_str).collect::<Vec<_>>(),
        "answers": trace.answers.as_ref().map(Name::as_str),
    });
    if !trace.moves.is_empty() {
        line["moves"] = trace.moves.iter().map(runs::to_json).collect();
    }
    line.to_string()
}

/// Adds spaces to `text` until it fills `width` columns.
pub fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

fn in_words(trace: &Trace, origin: Option<&str>, was_caused: bool, palette: Palette) -> String {
    let message = &trace.message;
    let verb = palette.paint(BOLD, Printable(message.performative().verb()));
    let mut text = format!("{verb}: {}", meaning(message));
    let note = if was_caused {
        Some(format!("sent by {} in turn", message.sender()))
    } else {
        origin.map(String::from)
    };
    if let Some(note) = note {
        let _ = write!(text, "  {}", palette.paint(DIM, format_args!("({})", Printable(&note))));
    }
    text.push('\n');
    for (name, value) in message.performative().params() {
        let label = palette.paint(CYAN, pad(&format!(":{}", Printable(name)), LABEL_WIDTH));
        let value = format_value(value);
        let _ = match describe_parameter(name)
            .filter(|_| !value.contains('\n') && value.width() <= 2 * VALUE_WIDTH)
        {
            Some(meaning) => writeln!(
                text,
                "  {label} {}  {}",
                pad(&value, VALUE_WIDTH),
                palette.paint(DIM, meaning)
            ),
            None => writeln!(text, "  {label} {value}"),
        };
    }
    let mut row = |style, label: &str, said: String| {
        let _ = writeln!(
            text,
            "  {} {}",
            palette.paint(style, pad(label, LABEL_WIDTH)),
            Printable(&said)
        );
    };
    let level = match message.sender_level() {
        Level::Operational => String::new(),
        level => format!(", from the {level} level"),
    };
    row(
        GREEN,
        "on the bus",
        format!("{} with {} priority{level}", message.kind(), message.priority()),
    );
    row(GREEN, "channel", format!("{}, because {}", trace.channel, trace.why));
    match (trace.delivered_to.as_slice(), trace.via) {
        ([], Via::Refused | Via::Late | Via::Recorded) => {
            row(RED, "delivered to", format!("nobody, because {}", trace.via))
        }
        ([], _) => row(GREEN, "delivered to", format!("nobody{}", why_nobody(trace))),
        (agents, via) => row(GREEN, "delivered to", format!("{}, because {via}", names(agents))),
    }
    if let Some(label) = &trace.answers {
        let asker = message.recipient().or(trace.delivered_to.first().map(Name::as_str));
        let asked = asker.map(|name| format!(", which {name} asked")).unwrap_or_default();
        match describe_reply(message) {
            Some(effect) => row(GREEN, "replies to", format!("{label}{asked}: {effect}")),
            None => row(GREEN, "answers", format!("{label}{asked}")),
        }
    }
    text
}

/// What a message's verb means. The facilitator knows some verbs that KQML does not reserve.
fn meaning(message: &Message) -> &'static str {
    match message.verb() {
        Verb::Other if Declarations::is_declaration(message) => {
            "declares what messages are held to"
        }
        Verb::Other if message.is_question() => "not a reserved verb, but this is a question",
        Verb::Other if message.reply_to().is_some() && describe_reply(message).is_some() => {
            "not a reserved verb, but this is a reply that is no answer"
        }
        verb => verb.meaning(),
    }
}

/// The end of the sentence that says why a message reached nobody.
fn why_nobody(trace: &Trace) -> &'static str {
    match trace.via {
        _ if trace.answers.is_some() => ": the eos that closes the round will report it",
        Via::Round => " yet: there is nobody to ask, so any agent that turns up may answer",
        Via::Subscription => ": it has no :receiver, and no subscription or advert matches",
        _ => ": there is nobody else there",
    }
}

/// A value on one line if it fits, and otherwise its first few lines, set under each other.
fn format_value(value: Expr<'_>) -> String {
    let pretty = format!("{value:#}");
    let shown = pretty.lines().take(MAX_LINES);
    let shown = shown.map(|line| Printable(&cut(line, MAX_LINE_CHARACTERS)).to_string());
    let mut lines: Vec<_> = shown.collect();
    let hidden = pretty.lines().count() - lines.len();
    if hidden > 0 {
        lines.push(format!("  ... {} more", crate::output::count(hidden as u64, "line")));
    }
    lines.join(&format!("\n{}", " ".repeat(LABEL_WIDTH + 3)))
}

/// The first few names, and a count of the rest.
pub fn names(agents: &[Name]) -> String {
    let shown: Vec<_> = agents.iter().take(MAX_NAMES).map(Name::as_str).collect();
    match agents.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// One line for each open question.
pub fn questions(questions: &[OpenQuestion]) -> String {
    let line = |question: &OpenQuestion| {
        let awaited = if question.waiting_for.is_empty() {
            "anyone".into()
        } else {
            names(&question.waiting_for)
        };
        let left = question.time_left.map(|left| format!(", for {:.1} s more", left.as_secs_f64()));
        let said = format!(
            "{}: {} waits for {awaited}{}",
            question.label,
            question.asker,
            left.unwrap_or_default()
        );
        format!("  {}\n", Printable(&said))
    };
    questions.iter().map(line).collect()
}
