//! A protocol as an SVG file, in light and dark. It reads from the top down.

use unicode_width::UnicodeWidthStr;

use super::chart::{Arrow, Chart};
use super::layout::Layout;
use crate::logs::diagram::svg::{STYLE, escape, pixels};

const STATE_STYLE: &str = include_str!("svg.css");
/// Like the other sizes, it is in pixels.
const STATE_HEIGHT: f64 = 32.0;
const LINE_HEIGHT: f64 = 15.0;
const MARGIN: f64 = 24.0;
/// The room above the first state, for the title and the dot where a run begins.
const TOP: f64 = 84.0;
/// How far a loop reaches out from its state.
const LOOP_WIDTH: f64 = 30.0;
const HEAD_LENGTH: f64 = 8.0;
/// An arrow that would pass more rows than this ends at a copy of its state.
const MAX_ROWS_PASSED: usize = 16;
/// The number of colours for roles.
const COLOURS: usize = 5;

/// The level of each state. Arrows lead to lower levels, but for those that close a loop.
fn levels(chart: &Chart) -> Vec<usize> {
    let count = chart.states.len();
    let mut next = vec![Vec::new(); count];
    for arrow in &chart.arrows {
        next[arrow.from].push(arrow.to);
    }
    // Depth first, a state is finished after all that it leads to, unless there is a loop.
    let (mut finished, mut is_seen) = (Vec::new(), vec![false; count]);
    for root in 0..count {
        let mut stack = Vec::new();
        if !std::mem::replace(&mut is_seen[root], true) {
            stack.push((root, next[root].iter()));
        }
        while let Some((state, rest)) = stack.last_mut() {
            if let Some(&to) = rest.find(|to| !is_seen[**to]) {
                is_seen[to] = true;
                stack.push((to, next[to].iter()));
            } else {
                finished.push(*state);
                stack.pop();
            }
        }
    }
    let (mut levels, mut is_placed) = (vec![0; count], vec![false; count]);
    for &state in finished.iter().rev() {
        is_placed[state] = true;
        for &to in next[state].iter().filter(|to| !is_placed[**to] && **to != 0) {
            levels[to] = levels[to].max(levels[state] + 1);
        }
    }
    levels
}

fn state_size(name: &str) -> (f64, f64) {
    ((pixels(name.width()) as f64 + 36.0).max(84.0), STATE_HEIGHT)
}

/// The lines of an arrow's label. The first says who speaks, or how long the wait is.
fn label(arrow: &Arrow) -> Vec<String> {
    arrow.role.map(|_| arrow.speaker.clone()).into_iter().chain(arrow.label()).collect()
}

fn label_size(lines: &[String]) -> (f64, f64) {
    let columns = lines.iter().map(|line| line.width()).max();
    (pixels(columns.unwrap_or(0)) as f64 + 12.0, lines.len() as f64 * LINE_HEIGHT + 6.0)
}

/// Where an arrow is drawn.
enum Course {
    /// Through these cells, from state to state. The second has its label.
    Through(Vec<usize>),
    /// Beside its state, with its label after those of the state's earlier loops.
    Loop { offset: f64 },
}

struct Canvas<'a> {
    chart: &'a Chart,
    /// Its first cells are the states.
    layout: Layout,
    courses: Vec<Course>,
    /// The cells that repeat a state that is far away, each with that state.
    copies: Vec<(usize, usize)>,
    /// For each state's cell, where the lines above it and below it come from, in order.
    ports: Vec<[Vec<f64>; 2]>,
    body: String,
}

impl<'a> Canvas<'a> {
    fn new(chart: &'a Chart) -> Self {
        let (mut layout, mut courses, mut copies) = (Layout::default(), Vec::new(), Vec::new());
        for (state, level) in chart.states.iter().zip(levels(chart)) {
            layout.add(2 * level, state_size(&state.name));
        }
        for arrow in &chart.arrows {
            let (from, mut to) = (arrow.from, arrow.to);
            let size = label_size(&label(arrow));
            if from == to {
                let cell = &mut layout.cells[from];
                courses.push(Course::Loop { offset: cell.aside });
                cell.aside += LOOP_WIDTH + size.0;
                cell.height = cell.height.max(size.1);
                continue;
            }
            let first = layout.cells[from].row;
            if !(1..=MAX_ROWS_PASSED).contains(&first.abs_diff(layout.cells[to].row)) {
                to = layout.add(first + 2, state_size(&chart.states[to].name));
                copies.push((to, arrow.to));
            }
            let last = layout.cells[to].row;
            let mut cells = vec![from];
            for step in 1..first.abs_diff(last) {
                let row = if first < last { first + step } else { first - step };
                cells.push(layout.add(row, if step == 1 { size } else { (0.0, 0.0) }));
            }
            cells.push(to);
            for pair in cells.windows(2) {
                layout.join(pair[0], pair[1]);
            }
            courses.push(Course::Through(cells));
        }
        Canvas { chart, layout, courses, copies, ports: Vec::new(), body: String::new() }
    }

    fn find_ports(&mut self) {
        let cells = &self.layout.cells;
        self.ports = vec![Default::default(); cells.len()];
        for course in &self.courses {
            if let Course::Through(course) = course
                && let ([from, second, ..], [.., before, to]) = (&course[..], &course[..])
            {
                for (state, next) in [(*from, &cells[*second]), (*to, &cells[*before])] {
                    self.ports[state][usize::from(next.row > cells[state].row)].push(next.x);
                }
            }
        }
        for side in self.ports.iter_mut().flatten() {
            side.sort_by(f64::total_cmp);
        }
    }

    /// The `x` at which the line from the cell `next` meets a state. Each line has its own.
    fn port(&self, state: usize, next: usize) -> f64 {
        let (cell, next) = (&self.layout.cells[state], &self.layout.cells[next]);
        let side = &self.ports[state][usize::from(next.row > cell.row)];
        let place = side.partition_point(|x| *x < next.x) as f64;
        let step = ((cell.width - 16.0) / side.len() as f64).min(24.0);
        cell.x + (place - (side.len() - 1) as f64 / 2.0) * step
    }

    /// An arrow's line and head. It is straight within a row, and bends between rows.
    fn line(&self, course: &[usize]) -> String {
        let cells = &self.layout.cells;
        let (from, to) = (course[0], course[course.len() - 1]);
        let down = if cells[from].row < cells[to].row { 1.0 } else { -1.0 };
        let edge = |cell: usize| down * self.layout.row_heights[cells[cell].row] / 2.0;
        let (mut x, mut y) = (self.port(from, course[1]), cells[from].y + edge(from));
        let mut path = format!("M{x:.0} {:.0}V{y:.0}", cells[from].y);
        let tip = cells[to].y - down * STATE_HEIGHT / 2.0;
        for pair in course.windows(2) {
            let (cell, is_last) = (pair[1], pair[1] == to);
            let next_x = if is_last { self.port(to, pair[0]) } else { cells[cell].x };
            let entry = cells[cell].y - edge(cell) - if is_last { down * HEAD_LENGTH } else { 0.0 };
            let middle = (y + entry) / 2.0;
            path += &format!("C{x:.0} {middle:.0} {next_x:.0} {middle:.0} {next_x:.0} {entry:.0}");
            x = next_x;
            y = if is_last { tip - down * HEAD_LENGTH } else { cells[cell].y + edge(cell) };
            path += &format!("V{y:.0}");
        }
        format!(
            "<path class=\"line\" d=\"{path}\"/><path class=\"head\" d=\"M{x:.0} {tip:.0}l-4 {:.0}h8z\"/>",
            -down * HEAD_LENGTH
        )
    }

    fn draw_arrow(&mut self, index: usize) {
        let (arrow, course) = (&self.chart.arrows[index], &self.courses[index]);
        let lines = label(arrow);
        let (width, height) = label_size(&lines);
        let (line, x, y) = match course {
            Course::Loop { offset } => {
                let cell = &self.layout.cells[arrow.from];
                let (side, y) = (cell.x + cell.width / 2.0, cell.y);
                let line = format!(
                    "<path class=\"line\" d=\"M{side:.0} {:.0}c34 -10 34 22 6 14\"/>\
                 <path class=\"head\" d=\"M{side:.0} {:.0}l9 -2l-2 8z\"/>",
                    y - 7.0,
                    y + 5.0
                );
                (line, side + offset + LOOP_WIDTH + width / 2.0, y)
            }
            Course::Through(course) => {
                let cell = &self.layout.cells[course[1]];
                (self.line(course), cell.x, cell.y)
            }
        };
        let class = arrow.role.map_or("clock".into(), |role| format!("role{}", role % COLOURS));
        let top = y - height / 2.0;
        self.body += &format!(
            "<g class=\"move {class}\"><title>{}</title>{line}\
             <rect class=\"label\" x=\"{:.0}\" y=\"{top:.0}\" width=\"{width:.0}\" height=\"{height:.0}\" rx=\"3\"/>",
            escape(&Vec::from_iter(arrow.acts.iter().map(|act| act.join(" "))).join("\n")),
            x - width / 2.0,
        );
        for (row, text) in lines.iter().enumerate() {
            let class = if row == 0 { "verb" } else { "words" };
            let y = top + (row + 1) as f64 * LINE_HEIGHT;
            self.body += &format!(
                "<text class=\"{class}\" x=\"{x:.0}\" y=\"{y:.0}\">{}</text>",
                escape(text)
            );
        }
        self.body += "</g>\n";
    }

    fn draw_state(&mut self, cell: usize, state: usize) {
        let class = if cell == state { "state" } else { "state copy" };
        let (cell, state) = (&self.layout.cells[cell], &self.chart.states[state]);
        // An end has a second border.
        for inset in if state.is_end { &[0.0, 3.0][..] } else { &[0.0] } {
            self.body += &format!(
                "<rect class=\"{class}\" x=\"{:.0}\" y=\"{:.0}\" width=\"{:.0}\" height=\"{}\" rx=\"{}\"/>",
                cell.x - cell.width / 2.0 + inset,
                cell.y - STATE_HEIGHT / 2.0 + inset,
                cell.width - 2.0 * inset,
                STATE_HEIGHT - 2.0 * inset,
                8.0 - inset,
            );
        }
        self.body += &format!(
            "<text class=\"name\" x=\"{:.0}\" y=\"{:.0}\">{}</text>\n",
            cell.x,
            cell.y + 4.0,
            escape(&state.name)
        );
    }
}

pub(super) fn draw(chart: &Chart) -> String {
    let mut canvas = Canvas::new(chart);
    let (width, height) = canvas.layout.arrange();
    canvas.find_ports();
    for index in 0..chart.arrows.len() {
        canvas.draw_arrow(index);
    }
    let states = (0..chart.states.len()).map(|state| (state, state));
    for (cell, state) in states.chain(canvas.copies.clone()) {
        canvas.draw_state(cell, state);
    }
    let start = &canvas.layout.cells[0];
    let (x, y) = (start.x, start.y - STATE_HEIGHT / 2.0);
    let title = escape(&chart.title);
    let width = (width.max(pixels(chart.title.width()) as f64) + 2.0 * MARGIN).ceil();
    let height = (TOP + height + MARGIN).ceil();
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" role=\"img\" aria-label=\"A state diagram\">\n\
         <style>\n{STYLE}{STATE_STYLE}</style>\n<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n\
         <text class=\"tie\" x=\"{MARGIN}\" y=\"28\">{title}</text>\n\
         <g class=\"plain\" transform=\"translate({MARGIN} {TOP})\">\n\
         <circle cx=\"{x:.0}\" cy=\"{:.0}\" r=\"5\"/><path d=\"M{x:.0} {y:.0}v-26\"/><path class=\"head\" d=\"M{x:.0} {y:.0}l-4 -8h8z\"/>\n\
         {}</g>\n</svg>\n",
        y - 28.0,
        canvas.body,
    )
}
