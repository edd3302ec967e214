//! A diagram as Mermaid source.

use super::caption::Tone;
use super::picture::Picture;

const CAPTION_COLUMNS: usize = 56;

/// Only marks that mean nothing to Mermaid, to the HTML in its labels or to Markdown are left.
fn escaped(text: &str) -> String {
    let is_inert = |c: char| c.is_alphanumeric() || " ()-_.,?!/=+…".contains(c);
    text.chars()
        .map(|c| if is_inert(c) { c.into() } else { format!("#{};", u32::from(c)) })
        .collect()
}

pub(super) fn draw(picture: &Picture<'_>) -> String {
    let mut lines = vec!["sequenceDiagram".to_string()];
    let lanes = picture.lanes.iter().enumerate();
    lines.extend(lanes.map(|(lane, name)| format!("    participant a{lane} as {}", escaped(name))));
    for (index, arrow) in picture.arrows.iter().enumerate() {
        let tie = arrow.tie().map(|tie| format!(" ({tie})")).unwrap_or_default();
        let words = format!("{}. {} {}", index + 1, arrow.verb(), arrow.caption(CAPTION_COLUMNS));
        let (words, from) = (escaped(&(words.trim_end().to_string() + &tie)), arrow.from);
        let line = match (arrow.tone, arrow.is_reply()) {
            (Tone::Failure, _) => "--x",
            (_, true) => "-->>",
            (_, false) => "->>",
        };
        let mut drawn: Vec<_> =
            arrow.to.iter().map(|to| format!("    a{from}{line}a{to}: {words}")).collect();
        drawn.extend(
            arrow.to.is_empty().then(|| format!("    Note over a{from}: {words}, to nobody")),
        );
        drawn.extend(
            arrow
                .missing
                .as_ref()
                .map(|missing| format!("    Note over a{from}: {}", escaped(missing))),
        );
        if arrow.tone == Tone::Failure {
            drawn.insert(0, "    rect rgba(220, 50, 50, 0.15)".into());
            drawn.push("    end".into());
        }
        lines.append(&mut drawn);
    }
    lines.push(format!("    %% {}\n", picture.summary()));
    lines.join("\n")
}
