//! A diagram for a terminal: lanes on the left, and each message's words on the right.

use unicode_width::UnicodeWidthStr;

use super::caption::Tone;
use super::picture::{Arrow, Picture};

/// The names are repeated after this many rows.
const PAGE_ROWS: usize = 40;
const MIN_CAPTION_COLUMNS: usize = 24;
pub(super) const BOLD: &str = "1";
pub(super) const DIM: &str = "2";
const WARNING: &str = "1;33";

fn colour(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "0",
        Tone::Routine => DIM,
        Tone::Question => "36",
        Tone::Answer => "32",
        Tone::Declined => "33",
        Tone::Failure => "1;31",
    }
}

/// Draws the lanes of one row, in three parts: left of the arrow, the arrow, and right of it.
fn stroke(arrow: &Arrow, columns: &[usize], width: usize) -> [String; 3] {
    let mut cells = vec![' '; width];
    for column in columns {
        cells[*column] = '│';
    }
    let (first_lane, last_lane) = arrow.span();
    let first = columns[first_lane];
    let mut last = columns[last_lane];
    let from = columns[arrow.from];
    cells[first..=last].fill(if arrow.is_reply() { '╌' } else { '─' });
    for to in arrow.to.iter().map(|to| columns[*to]) {
        cells[to] = match arrow.tone {
            Tone::Failure => '×',
            _ if to < from => '◀',
            _ => '▶',
        };
    }
    cells[from] = if arrow.to.contains(&arrow.from) { '↺' } else { '●' };
    if arrow.is_incident {
        cells[from] = '×';
    } else if arrow.to.is_empty() {
        cells[from + 1..from + 3].copy_from_slice(&['─', '○']);
        last += 2;
    }
    [&cells[..first], &cells[first..=last], &cells[last + 1..]].map(String::from_iter)
}

pub(super) fn painter(is_coloured: bool) -> impl Fn(&str, &str) -> String {
    move |style, text| {
        if is_coloured && !text.is_empty() {
            format!("\x1b[{style}m{text}\x1b[0m")
        } else {
            text.into()
        }
    }
}

pub(super) fn draw(picture: &Picture, width: usize, is_coloured: bool) -> String {
    let paint = painter(is_coloured);
    let mut header = String::new();
    let mut columns = Vec::new();
    for name in &picture.lanes {
        columns.push(header.width() + name.width().saturating_sub(1) / 2);
        header += &format!("{name}{}", " ".repeat(2.max(5_usize.saturating_sub(name.width()))));
    }
    let lanes_width = columns.last().map_or(0, |last| last + 4);
    let digits = picture.arrows.len().to_string().len();
    let clock_width =
        picture.arrows.iter().find_map(|it| it.clock.as_ref()).map_or(0, |it| it.len() + 1);
    let margin = clock_width + digits;
    let mut out = String::new();
    for (index, arrow) in picture.arrows.iter().enumerate() {
        if index % PAGE_ROWS == 0 {
            out += &format!("{:margin$}  {}\n", "", paint(BOLD, header.trim_end()));
        }
        let verb = arrow.verb();
        let style = colour(arrow.tone);
        let reference = arrow.reference().map(|text| format!("  [{text}]")).unwrap_or_default();
        let missing = arrow.warning().map(|missing| format!("  ! {missing}")).unwrap_or_default();
        let room = width.saturating_sub(
            margin + 3 + lanes_width + verb.width() + reference.width() + missing.width(),
        );
        let [left, stroke, right] = stroke(arrow, &columns, lanes_width);
        let words =
            format!("{} {}", paint(style, &verb), arrow.caption(room.max(MIN_CAPTION_COLUMNS)));
        let clock = arrow.clock.as_deref().unwrap_or_default();
        let parts = [
            paint(DIM, &format!("{clock:clock_width$}{:>digits$}  {left}", arrow.number)),
            paint(style, &stroke),
            paint(DIM, &right),
            words.trim_end().into(),
            paint(DIM, &reference),
            paint(WARNING, &missing),
        ];
        out.extend(parts);
        out.push('\n');
    }
    out + &picture.summary() + "\n"
}
