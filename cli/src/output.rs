//! Standard output and standard error, kept in step and safe for a terminal.

use std::cell::{Cell, RefCell};
use std::fmt::Write as _;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

use anstream::{AutoStream, ColorChoice};
use indicatif::ProgressBar;
use kqml::Diagnostic;
use kqml::syntax::Printable;

use crate::diagnostic;
use crate::outcome::{Outcome, Status, Stop};
use crate::palette::{Palette, RED, YELLOW};

/// The state of the terminal's last line.
#[derive(Clone, Copy, PartialEq)]
enum Line {
    Ended,
    Open,
    /// The line was ended early to make way for a diagnostic, so its own newline is skipped.
    EndedEarly,
}

pub struct Output {
    stdout: RefCell<BufWriter<Stdout>>,
    is_terminal: bool,
    line: Cell<Line>,
    pub palette: Palette,
    pub error_palette: Palette,
    /// The progress bar, if there is one. It is hidden while anything else is written to the
    /// terminal.
    pub progress: RefCell<Option<ProgressBar>>,
}

fn write_failure(error: io::Error) -> Stop {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Stop::PipeClosed,
        _ => Stop::about("cannot write the output", error),
    }
}

impl Output {
    pub fn new() -> Self {
        Output {
            stdout: RefCell::new(BufWriter::with_capacity(64 << 10, io::stdout())),
            is_terminal: io::stdout().is_terminal(),
            line: Cell::new(Line::Ended),
            palette: Palette::new(AutoStream::choice(&io::stdout()) != ColorChoice::Never),
            error_palette: Palette::new(AutoStream::choice(&io::stderr()) != ColorChoice::Never),
            progress: RefCell::new(None),
        }
    }

    /// Writes text as it is. It may be coloured, and any users' text in it has to be escaped
    /// already.
    pub fn text(&self, mut text: &str) -> Outcome<()> {
        if self.is_terminal && !text.is_empty() {
            // Results that scroll by show progress themselves, and a bar would be mixed into them.
            if let Some(bar) = self.progress.take() {
                bar.finish_and_clear();
            }
            let line = if text.ends_with('\n') { Line::Ended } else { Line::Open };
            if self.line.replace(line) == Line::EndedEarly {
                text = text.strip_prefix('\n').unwrap_or(text);
            }
        }
        self.stdout.borrow_mut().write_all(text.as_bytes()).map_err(write_failure)
    }

    /// Writes users' text: exactly to a file or pipe, and with control characters escaped to a
    /// terminal.
    pub fn data(&self, data: &str) -> Outcome<()> {
        if !self.is_terminal {
            return self.text(data);
        }
        self.text(&for_terminal(data))
    }

    pub fn data_line(&self, data: &str) -> Outcome<()> {
        self.data(data)?;
        self.text("\n")
    }

    pub fn flush(&self) -> Outcome<()> {
        self.stdout.borrow_mut().flush().map_err(write_failure)
    }

    /// As `text`, but to standard error. Standard output is flushed first, to keep the two in
    /// order.
    pub fn aside(&self, text: &str) {
        if self.line.get() == Line::Open && io::stderr().is_terminal() {
            let _ = self.text("\n");
            self.line.set(Line::EndedEarly);
        }
        // A failure to flush shows again at the next write, and standard error has nowhere to
        // report its own.
        let _ = self.flush();
        let write = || drop(io::stderr().write_all(text.as_bytes()));
        match &*self.progress.borrow() {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    pub fn error(&self, problem: &str) {
        self.aside(&format!(
            "{}: {}\n",
            self.error_palette.paint(RED, "error"),
            Printable(problem)
        ));
    }

    pub fn warning(&self, problem: &str) {
        self.aside(&format!(
            "{}: {}\n",
            self.error_palette.paint(YELLOW, "warning"),
            Printable(problem)
        ));
    }

    /// Shows why a command stopped, if that is still to be shown, and returns its exit status.
    pub fn report(&self, stop: &Stop) -> Status {
        match stop {
            Stop::PipeClosed => Status::Success,
            Stop::Reported => Status::Unsatisfied,
            Stop::Trouble(problem) => {
                self.error(problem);
                Status::Trouble
            }
        }
    }

    /// Shows a diagnostic: its position, the problem, an excerpt and any suggested fix.
    pub fn diagnostic(&self, source: &str, diagnostic: &Diagnostic) {
        self.aside(&diagnostic::of_syntax(source, diagnostic, self.error_palette));
    }
}

/// `1 error`, `2 errors`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Escapes control characters, but keeps lines and tabs.
pub fn for_terminal(data: &str) -> String {
    let mut safe = String::new();
    for piece in data.replace("\r\n", "\n").split_inclusive(['\n', '\t']) {
        let (text, space) = piece.split_at(piece.trim_end_matches(['\n', '\t']).len());
        let _ = write!(safe, "{}{space}", Printable(text));
    }
    safe
}
