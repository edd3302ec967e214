//! A diagram as an SVG file, in light and dark.

use unicode_width::UnicodeWidthStr;

use super::caption::Tone;
use super::picture::{Arrow, Picture};

pub(super) const STYLE: &str = include_str!("svg.css");
/// The width of a character in the captions' font. Like the other sizes, it is in pixels.
const CHARACTER_WIDTH: f64 = 7.25;
/// The least distance between lanes.
const MIN_GAP: usize = 130;
const ROW_HEIGHT: usize = 36;
const HEADER_HEIGHT: usize = 46;
const MARGIN: usize = 44;
const CAPTION_COLUMNS: usize = 64;
/// The names are repeated after this many rows.
const PAGE_ROWS: usize = 24;

pub(super) fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    // XML does not allow these two characters, even as escapes.
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

pub(super) fn pixels(columns: usize) -> usize {
    (columns as f64 * CHARACTER_WIDTH).ceil() as usize
}

/// The y coordinate of a row's arrow.
fn arrow_y(index: usize) -> usize {
    (index / PAGE_ROWS + 1) * HEADER_HEIGHT + (index + 1) * ROW_HEIGHT
}

/// A message that was stopped is drawn as a failure is.
fn tone(arrow: &Arrow) -> Tone {
    if arrow.is_stopped { Tone::Failure } else { arrow.tone }
}

struct Canvas<'a> {
    picture: &'a Picture,
    gap: usize,
    width: usize,
    body: String,
}

impl Canvas<'_> {
    fn x(&self, lane: usize) -> usize {
        MARGIN + MIN_GAP / 2 + lane * self.gap
    }

    fn draw_names(&mut self, top: usize) {
        for (lane, name) in self.picture.lanes.iter().enumerate() {
            let x = self.x(lane);
            let half = pixels(name.width()) / 2 + 14;
            self.body += &format!(
                "<rect class=\"agent\" x=\"{}\" y=\"{top}\" width=\"{}\" height=\"28\" rx=\"6\"/>\
                 <text class=\"name\" x=\"{x}\" y=\"{}\">{}</text>\n",
                x - half,
                2 * half,
                top + 18,
                escape(name)
            );
        }
    }

    /// Draws a bar on the lane of whoever answers, from the question down to the answer.
    fn draw_activation(&mut self, index: usize, arrow: &Arrow) {
        let index_of =
            |number| self.picture.arrows.binary_search_by_key(&number, |it| it.number).ok();
        let Some(top) = arrow.answers.and_then(index_of).map(arrow_y) else { return };
        let x = self.x(arrow.from) - 4;
        let height = arrow_y(index) - top;
        self.body += &format!(
            "<rect class=\"work\" x=\"{x}\" y=\"{top}\" width=\"8\" height=\"{height}\" rx=\"2\"/>\n"
        );
    }

    fn stroke(&self, arrow: &Arrow, y: usize) -> String {
        let (first, last) = arrow.span();
        let from = self.x(arrow.from);
        let dashes = if !arrow.stored.is_empty() && arrow.stored == arrow.to {
            " stroke-dasharray=\"1.5 3\""
        } else if arrow.is_reply() {
            " class=\"reply\""
        } else {
            ""
        };
        let mut drawn = format!(
            "<path{dashes} d=\"M{} {y}H{}\"/><circle cx=\"{from}\" cy=\"{y}\" r=\"3\"/>",
            self.x(first),
            self.x(last)
        );
        for lane in &arrow.to {
            let to = self.x(*lane);
            let back = if to > from { -10 } else { 10 };
            drawn += &match tone(arrow) {
                _ if arrow.stored.contains(lane) => format!(
                    "<rect class=\"nobody\" x=\"{}\" y=\"{}\" width=\"10\" height=\"8\"/>",
                    to - 5,
                    y - 4
                ),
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

    fn draw_arrow(&mut self, index: usize, arrow: &Arrow) {
        let x = self.x(arrow.span().0) + 14;
        let y = arrow_y(index);
        let spans = [
            ("verb", Some(arrow.verb())),
            ("words", Some(arrow.caption(CAPTION_COLUMNS)).filter(|words| !words.is_empty())),
            ("tie", arrow.reference().map(|tie| format!("[{tie}]"))),
            ("tie", arrow.clock.clone()),
            ("missing", arrow.warning()),
        ];
        let spans: Vec<_> =
            spans.into_iter().filter_map(|(class, text)| Some((class, text?))).collect();
        let length = pixels(spans.iter().map(|(_, text)| text.width() + 1).sum());
        self.width = self.width.max(x + length + 16);
        let spans: Vec<_> = spans
            .iter()
            .map(|(class, text)| format!("<tspan class=\"{class}\">{}</tspan>", escape(text)))
            .collect();
        let unanswered = if arrow.missing.is_some() { " unanswered" } else { "" };
        self.body += &format!(
            "<g class=\"{}{unanswered}\"><title>{}</title><text class=\"number\" x=\"{}\" y=\"{}\">{}</text>\
             <rect class=\"label\" x=\"{}\" y=\"{}\" width=\"{length}\" height=\"17\" rx=\"3\"/>{}<text x=\"{x}\" y=\"{}\">{}</text></g>\n",
            tone(arrow).as_str(),
            escape(&arrow.caption(180)),
            (MARGIN - 8).max(pixels(arrow.number.to_string().len())),
            y + 4,
            arrow.number,
            x - 4,
            y - 21,
            self.stroke(arrow, y),
            y - 8,
            spans.join(" "),
        );
    }
}

pub(super) fn draw(picture: &Picture) -> String {
    let widest = picture.lanes.iter().map(|name| pixels(name.width()) + 40).max().unwrap_or(0);
    // A few lanes spread out, so that captions fit between them.
    let gap = (720 / picture.lanes.len().max(2)).max(MIN_GAP).max(widest);
    let mut canvas = Canvas { picture, gap, width: 0, body: String::new() };
    canvas.width = canvas.x(picture.lanes.len().saturating_sub(1)) + widest.max(2 * MIN_GAP) / 2;
    let bottom = arrow_y(picture.arrows.len().saturating_sub(1)) + 22;
    for lane in 0..picture.lanes.len() {
        canvas.body +=
            &format!("<path class=\"lane\" d=\"M{} {HEADER_HEIGHT}V{bottom}\"/>\n", canvas.x(lane));
    }
    for (index, arrow) in picture.arrows.iter().enumerate() {
        canvas.draw_activation(index, arrow);
    }
    for index in (0..picture.arrows.len()).step_by(PAGE_ROWS) {
        canvas.draw_names(arrow_y(index) - ROW_HEIGHT - 28);
    }
    for (index, arrow) in picture.arrows.iter().enumerate() {
        canvas.draw_arrow(index, arrow);
    }
    let summary = picture.summary();
    let height = bottom + 40;
    let width = canvas.width.max(MARGIN + pixels(summary.len()) + 16);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" role=\"img\" aria-label=\"A sequence diagram: {summary}\">\n\
         <style>\n{STYLE}</style>\n<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n{}<text class=\"tie\" x=\"{MARGIN}\" y=\"{}\">{summary}</text>\n</svg>\n",
        canvas.body,
        bottom + 24,
    )
}
