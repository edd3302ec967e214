//! A diagram as an SVG file, in light and dark.

use unicode_width::UnicodeWidthStr;

use super::caption::Tone;
use super::picture::{Arrow, Picture};

const STYLE: &str = include_str!("svg.css");
/// In pixels: a character of the captions' font, the least between lanes, and a row.
const CHARACTER: f64 = 7.25;
const LEAST_GAP: usize = 130;
const ROW: usize = 36;
const HEADER: usize = 46;
const MARGIN: usize = 44;
const CAPTION_COLUMNS: usize = 64;
/// The names are repeated after this many rows.
const PAGE_ROWS: usize = 24;

fn escaped(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    // XML has no way to write these two.
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn pixels(columns: usize) -> usize {
    (columns as f64 * CHARACTER).ceil() as usize
}

/// The height of a row's arrow.
fn level(index: usize) -> usize {
    (index / PAGE_ROWS + 1) * HEADER + (index + 1) * ROW
}

struct Canvas<'a> {
    picture: &'a Picture<'a>,
    gap: usize,
    width: usize,
    body: String,
}

impl Canvas<'_> {
    fn x(&self, lane: usize) -> usize {
        MARGIN + LEAST_GAP / 2 + lane * self.gap
    }

    fn names(&mut self, top: usize) {
        for (lane, name) in self.picture.lanes.iter().enumerate() {
            let (x, half) = (self.x(lane), pixels(name.width()) / 2 + 14);
            self.body += &format!(
                "<rect class=\"agent\" x=\"{}\" y=\"{top}\" width=\"{}\" height=\"28\" rx=\"6\"/>\
                 <text class=\"name\" x=\"{x}\" y=\"{}\">{}</text>\n",
                x - half,
                2 * half,
                top + 18,
                escaped(name)
            );
        }
    }

    /// A bar on the lane of whoever answers, from the question down to the answer.
    fn work(&mut self, index: usize, arrow: &Arrow<'_>) {
        let Some(top) = arrow.answers.map(level) else { return };
        let (x, height) = (self.x(arrow.from) - 4, level(index) - top);
        self.body += &format!(
            "<rect class=\"work\" x=\"{x}\" y=\"{top}\" width=\"8\" height=\"{height}\" rx=\"2\"/>\n"
        );
    }

    fn stroke(&self, arrow: &Arrow<'_>, y: usize) -> String {
        let ((first, last), from) = (arrow.span(), self.x(arrow.from));
        let dashes = if arrow.is_reply() { " class=\"reply\"" } else { "" };
        let mut drawn = format!(
            "<path{dashes} d=\"M{} {y}H{}\"/><circle cx=\"{from}\" cy=\"{y}\" r=\"3\"/>",
            self.x(first),
            self.x(last)
        );
        for to in arrow.to.iter().map(|to| self.x(*to)) {
            let back = if to > from { -10 } else { 10 };
            drawn += &match arrow.tone {
                _ if to == from => format!(
                    "<path d=\"M{to} {y}h22v9h-16\"/><path class=\"head\" d=\"M{to} {}l9 -4v8z\"/>",
                    y + 9
                ),
                Tone::Failure => format!(
                    "<path class=\"cross\" d=\"M{} {}l10 10m0 -10l-10 10\"/>",
                    to - 5,
                    y - 5
                ),
                _ => format!("<path class=\"head\" d=\"M{to} {y}l{back} -4v8z\"/>"),
            };
        }
        if arrow.to.is_empty() {
            drawn += &format!(
                "<path d=\"M{from} {y}h36\"/><circle class=\"nobody\" cx=\"{}\" cy=\"{y}\" r=\"4\"/>",
                from + 40
            );
        }
        drawn
    }

    fn arrow(&mut self, index: usize, arrow: &Arrow<'_>) {
        let (x, y) = (self.x(arrow.span().0) + 14, level(index));
        let spans = [
            ("verb", Some(arrow.verb())),
            ("words", Some(arrow.caption(CAPTION_COLUMNS)).filter(|words| !words.is_empty())),
            ("tie", arrow.tie().map(|tie| format!("[{tie}]"))),
            ("missing", arrow.missing.clone()),
        ];
        let spans: Vec<_> =
            spans.into_iter().filter_map(|(class, text)| Some((class, text?))).collect();
        let length = pixels(spans.iter().map(|(_, text)| text.width() + 1).sum());
        self.width = self.width.max(x + length + 16);
        let spans: Vec<_> = spans
            .iter()
            .map(|(class, text)| format!("<tspan class=\"{class}\">{}</tspan>", escaped(text)))
            .collect();
        let unanswered = if arrow.missing.is_some() { " unanswered" } else { "" };
        self.body += &format!(
            "<g class=\"{}{unanswered}\"><title>{}</title><text class=\"number\" x=\"{}\" y=\"{}\">{}</text>\
             <rect class=\"label\" x=\"{}\" y=\"{}\" width=\"{length}\" height=\"17\" rx=\"3\"/>{}<text x=\"{x}\" y=\"{}\">{}</text></g>\n",
            arrow.tone.as_str(),
            escaped(&arrow.caption(180)),
            MARGIN - 8,
            y + 4,
            index + 1,
            x - 4,
            y - 21,
            self.stroke(arrow, y),
            y - 8,
            spans.join(" "),
        );
    }
}

pub(super) fn draw(picture: &Picture<'_>) -> String {
    let widest = picture.lanes.iter().map(|name| pixels(name.width()) + 40).max().unwrap_or(0);
    // A few lanes spread out, so that captions fit between them.
    let gap = (720 / picture.lanes.len().max(2)).max(LEAST_GAP).max(widest);
    let mut canvas = Canvas { picture, gap, width: 0, body: String::new() };
    canvas.width = canvas.x(picture.lanes.len().saturating_sub(1)) + widest.max(2 * LEAST_GAP) / 2;
    let bottom = level(picture.arrows.len().saturating_sub(1)) + 22;
    for lane in 0..picture.lanes.len() {
        canvas.body +=
            &format!("<path class=\"lane\" d=\"M{} {HEADER}V{bottom}\"/>\n", canvas.x(lane));
    }
    let arrows = || picture.arrows.iter().enumerate();
    arrows().for_each(|(index, arrow)| canvas.work(index, arrow));
    (0..picture.arrows.len())
        .step_by(PAGE_ROWS)
        .for_each(|index| canvas.names(level(index) - ROW - 28));
    arrows().for_each(|(index, arrow)| canvas.arrow(index, arrow));
    let (summary, height) = (picture.summary(), bottom + 40);
    let width = canvas.width.max(MARGIN + pixels(summary.len()) + 16);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" role=\"img\" aria-label=\"A sequence diagram: {summary}\">\n\
         <style>\n{STYLE}</style>\n<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n{}<text class=\"tie\" x=\"{MARGIN}\" y=\"{}\">{summary}</text>\n</svg>\n",
        canvas.body,
        bottom + 24,
    )
}
