//! The files of a rotated log, which a command reads as one.

use kqml::lint::Finding;
use kqml::recording::Event;

/// More lines than any file has.
const FILE_LINES: u64 = 1 << 40;

/// The files of one log so far. Their lines are numbered apart, so that a line tells its file.
#[derive(Default)]
pub struct Parts {
    names: Vec<String>,
}

impl Parts {
    pub fn begin(&mut self, name: &str) {
        self.names.push(name.into());
    }

    pub fn title(&self) -> String {
        self.names.join(" + ")
    }

    pub fn are_several(&self) -> bool {
        self.names.len() > 1
    }

    /// Gives an event of the latest file its line in the whole log.
    pub fn number(&self, event: &mut Event) {
        let line = match event {
            Event::Message(record) => &mut record.line,
            Event::Exit { line, .. } | Event::BadText { line, .. } | Event::Gap { line, .. } => {
                line
            }
            _ => return,
        };
        *line += self.names.len() as u64 * FILE_LINES;
    }

    /// The file and the line in it. A line that `number` did not give is in the latest file.
    pub fn place(&self, line: u64) -> (&str, u64) {
        let own = ((line / FILE_LINES) as usize).checked_sub(1).and_then(|at| self.names.get(at));
        (own.or(self.names.last()).map_or("", String::as_str), line % FILE_LINES)
    }

    /// A finding's file, and the finding with the lines that it has there.
    pub fn locate(&self, mut finding: Finding) -> (&str, Finding) {
        let file;
        (file, finding.line) = self.place(finding.line);
        if let Some(earlier) = &mut finding.earlier {
            let other;
            (other, earlier.line) = self.place(earlier.line);
            if other != file {
                earlier.note += &format!(", in {}", kqml::syntax::Printable(other));
            }
        }
        (file, finding)
    }
}
