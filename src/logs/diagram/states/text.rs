//! A protocol for a terminal: each state, with a line below it for each arrow that leaves it.

use unicode_width::UnicodeWidthStr;

use super::chart::Chart;
use crate::logs::diagram::caption::truncate;
use crate::logs::diagram::text::{BOLD, DIM, painter};

const MIN_ACT_COLUMNS: usize = 24;

pub(super) fn draw(chart: &Chart, width: usize, is_coloured: bool) -> String {
    let paint = painter(is_coloured);
    let target = |to: usize| &chart.states[to].name;
    let pad = |text: &str, columns: usize| format!("{text}{}", " ".repeat(columns - text.width()));
    let targets = chart.arrows.iter().map(|it| target(it.to).width()).max().unwrap_or(0);
    let speakers = chart.arrows.iter().map(|it| it.speaker.width()).max().unwrap_or(0);
    let indent = targets + speakers + 4;
    let room = width.saturating_sub(indent + 7).max(MIN_ACT_COLUMNS);
    let mut arrows = chart.arrows.iter().peekable();
    let mut out = String::new();
    for (index, state) in chart.states.iter().enumerate() {
        let (sign, kind) = match (index == 0, state.is_end) {
            (true, true) => ('●', " (start, end)"),
            (true, false) => ('●', " (start)"),
            (false, true) => ('◎', " (end)"),
            (false, false) => ('○', ""),
        };
        out += &format!("{sign} {}{}\n", paint(BOLD, &state.name), paint(DIM, kind));
        while let Some(arrow) = arrows.next_if(|arrow| arrow.from == index) {
            let is_last = arrows.peek().is_none_or(|next| next.from != index);
            let (corner, rail) = if is_last { ('└', ' ') } else { ('├', '│') };
            let (target, speaker) = (pad(target(arrow.to), targets), pad(&arrow.speaker, speakers));
            out += &format!("  {corner}─▶ {target}  {}  ", paint(DIM, &speaker));
            let mut used = 0;
            for act in arrow.acts.iter().map(|act| truncate(&act.join(" "), room)) {
                if used > 0 && used + 2 + act.width() > room {
                    out += &format!(",\n  {rail}   {:indent$}", "");
                    used = 0;
                } else if used > 0 {
                    out += ", ";
                    used += 2;
                }
                out += &act;
                used += act.width();
            }
            out.push('\n');
        }
    }
    out + &chart.title + "\n"
}
