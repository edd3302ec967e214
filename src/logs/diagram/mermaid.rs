//! A diagram as Mermaid source.

use super::caption::Tone;
use super::picture::Picture;

const CAPTION_COLUMNS: usize = 56;

/// Escapes every character that could mean something to Mermaid, to the HTML in its labels or to
/// Markdown.
pub(super) fn escape(text: &str) -> String {
    let is_inert = |c: char| c.is_alphanumeric() || " ()-_.,?!/=+…".contains(c);
    text.chars()
        .map(|c| if is_inert(c) { c.into() } else { format!("#{};", u32::from(c)) })
        .collect()
}

pub(super) fn draw(picture: &Picture) -> String {
    let mut lines = vec!["sequenceDiagram".to_string()];
    for (lane, name) in picture.lanes.iter().enumerate() {
        lines.push(format!("    participant a{lane} as {}", escape(name)));
    }
    for arrow in &picture.arrows {
        let reference = arrow.reference().map(|text| format!(" ({text})")).unwrap_or_default();
        let words =
            format!("{}. {} {}", arrow.number, arrow.verb(), arrow.caption(CAPTION_COLUMNS));
        let clock = arrow.clock.as_ref().map(|clock| format!(" at {clock}")).unwrap_or_default();
        let words = escape(&format!("{}{reference}{clock}", words.trim_end()));
        let from = arrow.from;
        let line = match (arrow.tone, arrow.is_reply()) {
            (Tone::Failure, _) => "--x",
            (_, true) => "-->>",
            (_, false) => "->>",
        };
        if arrow.tone == Tone::Failure {
            lines.push("    rect rgba(220, 50, 50, 0.15)".into());
        }
        for to in &arrow.to {
            lines.push(format!("    a{from}{line}a{to}: {words}"));
        }
        if arrow.to.is_empty() {
            let remark = if arrow.is_incident { "" } else { ", to nobody" };
            lines.push(format!("    Note over a{from}: {words}{remark}"));
        }
        if let Some(missing) = arrow.warning() {
            lines.push(format!("    Note over a{from}: {}", escape(&missing)));
        }
        if arrow.tone == Tone::Failure {
            lines.push("    end".into());
        }
    }
    lines.push(format!("    %% {}\n", picture.summary()));
    lines.join("\n")
}
