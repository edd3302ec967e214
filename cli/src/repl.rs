//! `kqml repl`

mod bases;
mod commands;
mod editor;
mod help;
mod local;
mod remote;

use std::io::{self, BufRead, IsTerminal};

use kqml::syntax::{Event, Reader};
use kqml::transcript::{Entry, Transcript};
use kqml::{Diagnostic, Message, Performative};

use crate::connect::{self, Client};
use crate::define::Define;
use crate::input::sendable;
use crate::outcome::{Outcome, Status, Stop};
use crate::output::Output;
use editor::{Editor, Line};
use local::Local;
use remote::Remote;

const SOURCE: &str = "<input>";

/// Type messages, and see each one parsed and routed; with --connect or --name, as an agent of a running facilitator
#[derive(clap::Args, Default)]
#[command(
    after_help = "Example:\n  echo '(tell :sender a :receiver b :content (hello))' | kqml repl"
)]
pub struct Args {
    #[command(flatten)]
    client: Client,
    #[command(flatten)]
    define: Define,
}

/// What the REPL does with what is typed.
trait Backend {
    fn greeting(&self) -> String;
    fn send(&mut self, message: Performative, out: &Output) -> Outcome<()>;
    /// Sends a message that was typed as JSON. A socket carries only its KQML form.
    fn send_json(&mut self, message: Message, out: &Output) -> Outcome<()> {
        self.send(sendable(&message), out)
    }
    fn command(&mut self, name: &str, arguments: &str, out: &Output) -> Outcome<()>;
    fn agent_names(&self) -> Vec<String>;
    /// Lets mail that comes at any time be shown without spoiling the line being typed.
    fn share_terminal(&mut self, _: &mut Editor) {}
    /// Ends the session. If `waits` is true, it first waits for its open questions to end.
    fn finish(&mut self, _waits: bool) {}
}

/// Writes above the line that is being typed.
type Printer = Box<dyn FnMut(String) + Send>;

/// The message that `/subscribe` sends.
fn subscription(agent: &str, filter: &str) -> Outcome<Performative> {
    let parsed: kqml::Filter = filter.parse()?;
    if parsed.is_search() {
        return Err(crate::outcome::Stop::Trouble(format!(
            "a subscription takes no plain words; write criteria, as in (:topic news), \
             or a pattern, as in (tell . *), or {parsed} to search every message"
        )));
    }
    let filter = connect::filter_expr(filter.trim())?;
    Ok(Performative::builder("subscribe").param("sender", agent).param("filter", filter).build()?)
}

pub fn run(Args { client, define }: &Args, out: &Output) -> Outcome {
    let is_remote = client.to.connect.is_some() || client.name.is_some();
    if is_remote && !define.sources.is_empty() {
        let problem = "a running facilitator has its own declarations; give this to `kqml serve`, or /load the file as an admin";
        return Err(Stop::about("--define", problem));
    }
    let backend: &mut dyn Backend =
        if is_remote { &mut Remote::new(client)? } else { &mut Local::new(define.load(out)?)? };
    let outcome = Repl { backend, reader: Reader::typed(), out, status: Status::Success }.run();
    backend.finish(outcome.is_ok() && !io::stdin().is_terminal());
    outcome
}

struct Repl<'a> {
    backend: &'a mut dyn Backend,
    /// It waits for the rest of a message where a file's would guess its end.
    reader: Reader,
    out: &'a Output,
    status: Status,
}

impl Repl<'_> {
    fn run(mut self) -> Outcome {
        if !io::stdin().is_terminal() {
            return self.run_piped();
        }
        self.out.text(&self.backend.greeting())?;
        let mut editor = Editor::new()?;
        self.backend.share_terminal(&mut editor);
        loop {
            self.out.flush()?;
            if !self.reader.is_in_message() {
                // Places in diagnostics count from the start of what was just typed.
                self.reader = Reader::typed();
            }
            match editor.read(self.reader.is_in_message(), self.backend.agent_names())? {
                Line::Text(text) if self.handle_typed(&text)? => {}
                Line::Interrupted => self.reader = Reader::typed(),
                Line::Text(_) | Line::End => return Ok(Status::Success),
            }
        }
    }

    /// Handles what the editor has returned, which after a paste is several lines. Returns false if
    /// the user asked to leave.
    fn handle_typed(&mut self, text: &str) -> Outcome<bool> {
        for line in text.split('\n') {
            if !self.handle_line(format!("{line}\n").as_bytes())? {
                return Ok(false);
            }
            self.out.flush()?;
        }
        Ok(true)
    }

    fn run_piped(mut self) -> Outcome {
        let mut input = io::stdin().lock();
        let mut line = Vec::new();
        // A line is taken in pieces, so that one without an end cannot fill the memory.
        while io::Read::take(&mut input, 1 << 20).read_until(b'\n', &mut line)? > 0
            && self.handle_line(&line)?
        {
            line.clear();
            self.out.flush()?;
        }
        self.reader.finish();
        self.handle_events()?;
        Ok(self.status)
    }

    /// Handles a command, a JSON message or a line of KQML. Returns false if the user asked to leave.
    fn handle_line(&mut self, line: &[u8]) -> Outcome<bool> {
        let text = String::from_utf8_lossy(line);
        let text = text.trim_start_matches('\u{feff}').trim();
        let is_between = !self.reader.is_in_message();
        let command = if is_between { text.strip_prefix('/') } else { None };
        let is_json = is_between
            && text.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
        self.reader.feed(if command.is_some() || is_json { b"\n" } else { line });
        if is_json {
            self.handle_json(text)?;
            return Ok(true);
        }
        self.handle_events()?;
        if let Some(hint) = commands::hint(text, is_between) {
            self.out.aside(&hint);
        }
        let Some(command) = command.filter(|command| !command.starts_with('/')) else {
            return Ok(true);
        };
        let (name, arguments) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
        let name = name.to_ascii_lowercase();
        let done = match name.as_str() {
            "quit" | "exit" => return Ok(false),
            "help" => help::show(arguments.trim(), self.out),
            _ => self.backend.command(&name, arguments.trim(), self.out),
        };
        self.report_error(done)?;
        Ok(true)
    }

    fn handle_json(&mut self, line: &str) -> Outcome<()> {
        for entry in Transcript::new(line.as_bytes()) {
            match entry? {
                Entry::Json(message) => {
                    let sent = self.backend.send_json(message, self.out);
                    self.report_error(sent)?;
                }
                Entry::Diagnostic(diagnostic) => {
                    self.report("<this line>", &diagnostic);
                    if !diagnostic.is_warning() {
                        self.out
                            .aside("That line is not a whole bus message, so it was not sent.\n");
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn report(&mut self, source: &str, diagnostic: &Diagnostic) {
        self.status = self.status.max(Status::unsatisfied_if(!diagnostic.is_warning()));
        self.out.diagnostic(source, diagnostic);
    }

    fn handle_events(&mut self) -> Outcome<()> {
        while let Some(event) = self.reader.next() {
            match event {
                Event::Message(message) => {
                    let sent = self.backend.send(message, self.out);
                    self.report_error(sent)?;
                }
                Event::Diagnostic(diagnostic) => self.report(SOURCE, &diagnostic),
                _ => {}
            }
        }
        Ok(())
    }

    /// Reports an error and goes on. Only a closed output is passed up, and ends the REPL.
    fn report_error(&mut self, done: Outcome<()>) -> Outcome<()> {
        match done {
            Ok(()) | Err(Stop::PipeClosed) => done,
            Err(stop) => {
                self.out.report(&stop);
                self.status = Status::Unsatisfied;
                Ok(())
            }
        }
    }
}
