//! A protocol as Mermaid source.

use super::chart::Chart;
use crate::logs::diagram::mermaid::escape;

/// In a state diagram, `direction` followed by a space is a keyword even inside a label.
fn label(text: &str) -> String {
    let mut text = escape(text);
    while let Some(at) = text.to_ascii_lowercase().find("direction") {
        let first = text.as_bytes()[at];
        text.replace_range(at..=at, &format!("#{first};"));
    }
    text
}

pub(super) fn draw(chart: &Chart) -> String {
    let mut lines = vec!["stateDiagram-v2".to_string()];
    for (index, state) in chart.states.iter().enumerate() {
        lines.push(format!("    state \"{}\" as s{index}", label(&state.name)));
    }
    lines.push("    [*] --> s0".into());
    for arrow in &chart.arrows {
        let words = Vec::from_iter(arrow.label().iter().map(|line| label(line))).join("<br>");
        let speaker =
            if arrow.role.is_some() { label(&arrow.speaker) + "<br>" } else { String::new() };
        lines.push(format!("    s{} --> s{}: {speaker}{words}", arrow.from, arrow.to));
    }
    for (index, state) in chart.states.iter().enumerate() {
        if state.is_end {
            lines.push(format!("    s{index} --> [*]"));
        }
    }
    lines.join("\n") + "\n"
}
