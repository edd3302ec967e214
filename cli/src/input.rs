//! Reading the files that a command is given.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kqml::message::Ids;
use kqml::recording::{Event, Record, Recording};
use kqml::syntax::{Encoding, Limits, Reader};
use kqml::transcript::{Entry, Transcript};
use kqml::{Diagnostic, ExprBuf, Message, Performative, Timestamp};

use crate::outcome::{Outcome, Status, Stop};
use crate::output::Output;

/// The size from which a file gets a progress bar. A shorter one is read too quickly to need it.
const LONG_FILE_BYTES: u64 = 32 << 20;

/// What `--encoding` names, which holds for all the files of a run.
pub static ENCODING: OnceLock<Encoding> = OnceLock::new();

pub fn encoding() -> Encoding {
    ENCODING.get().copied().unwrap_or_default()
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Inputs {
    /// Files of KQML, JSON messages or TRIPS logs; none, or -, is standard input
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The longest message to accept [default: 16 MiB]
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u32).range(1..=1 << 30))]
    max_message_bytes: Option<u32>,
    /// The deepest nesting to accept [default: 256]
    #[arg(long, value_name = "LEVELS", value_parser = clap::value_parser!(u16).range(1..=1000))]
    max_depth: Option<u16>,
}

/// Counts the problems that have been reported while reading.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub errors: u64,
    pub warnings: u64,
    /// Whether a warning has said that the input may have been misread.
    pub has_guess: bool,
    had_trouble: bool,
}

impl Tally {
    pub fn status(self) -> Status {
        if self.had_trouble { Status::Trouble } else { Status::unsatisfied_if(self.errors > 0) }
    }
}

impl Inputs {
    pub fn of(file: &Path) -> Self {
        Inputs::default().only(file)
    }

    /// The same limits, for one file.
    pub fn only(&self, file: &Path) -> Self {
        Inputs { files: vec![file.into()], ..*self }
    }

    pub fn reader(&self) -> Reader {
        let limits = Limits::default();
        let limits =
            self.max_message_bytes.map_or(limits, |bytes| limits.max_bytes(bytes as usize));
        Reader::file()
            .encoding(encoding())
            .limits(self.max_depth.map_or(limits, |levels| limits.max_depth(levels.into())))
    }

    /// Hands each file to `read`. One that cannot be read is reported, and the rest still are.
    pub fn each<'a>(
        &self,
        out: &'a Output,
        reader: impl Fn(Reader) -> Reader,
        read: impl FnMut(&mut Source<'a>) -> Outcome<()>,
    ) -> Outcome<Tally> {
        self.each_as(out, |input, _, _| Transcript::with_reader(input, reader(self.reader())), read)
    }

    /// As `each`, for a command that needs a log's times, receivers, errors and exits.
    pub fn each_recording<'a>(
        &self,
        out: &'a Output,
        read: impl FnMut(&mut Recorded<'a>) -> Outcome<()>,
    ) -> Outcome<Tally> {
        self.each_as(out, |input, earlier, next| self.recording(input, earlier, next), read)
    }

    /// As `each_recording`, but each message comes as soon as it is read, so that a growing log can
    /// be followed. The receivers in a TRIPS log are then unknown.
    pub fn follow_recordings<'a>(
        &self,
        out: &'a Output,
        read: impl FnMut(&mut Recorded<'a>) -> Outcome<()>,
    ) -> Outcome<Tally> {
        let start = |input, earlier, next: Option<&Path>| {
            self.recording(input, earlier, next).without_look_ahead()
        };
        self.each_as(out, start, read)
    }

    /// A recording that knows of the files on either side, in case a log was rotated between them.
    fn recording<'a>(
        &self,
        input: Input<'a>,
        earlier: Option<Recording<Input<'a>>>,
        next: Option<&Path>,
    ) -> Recording<Input<'a>> {
        let mut recording = Recording::new(Transcript::with_reader(input, self.reader()));
        if let Some(earlier) = earlier {
            recording.follow(earlier);
        }
        // A pipe can be read only once. A file that cannot be read is reported in its turn.
        if let Some(next) = next.filter(|path| path.is_file()) {
            let _ = File::open(next).and_then(|file| recording.precede(file));
        }
        recording
    }

    /// Hands each file to `read`, as `start` makes it readable. That is given the file before
    /// and the path of the one after.
    fn each_as<'a, T>(
        &self,
        out: &'a Output,
        start: impl Fn(Input<'a>, Option<T>, Option<&Path>) -> T,
        mut read: impl FnMut(&mut Source<'a, T>) -> Outcome<()>,
    ) -> Outcome<Tally> {
        let standard_input = [PathBuf::from("-")];
        let (mut tally, mut earlier) = (Tally::default(), None);
        let paths = if self.files.is_empty() { &standard_input[..] } else { &self.files };
        for (index, path) in paths.iter().enumerate() {
            let path = Some(path.as_path()).filter(|path| *path != Path::new("-"));
            let name = path.map_or("<stdin>".into(), |path| path.display().to_string());
            match open(path, out) {
                Ok(input) => {
                    let next = paths.get(index + 1).map(PathBuf::as_path);
                    let transcript = start(input, earlier.take(), next);
                    let mut source = Source {
                        name,
                        transcript,
                        tally: Tally::default(),
                        warned: Vec::new(),
                        out,
                    };
                    let read = read(&mut source);
                    out.progress.take();
                    read?;
                    tally.errors += source.tally.errors;
                    tally.warnings += source.tally.warnings;
                    tally.had_trouble |= source.tally.had_trouble;
                    earlier = Some(source.transcript);
                }
                Err(error) => {
                    out.error(&format!("cannot read {name}: {error}"));
                    tally.had_trouble = true;
                }
            }
        }
        Ok(tally)
    }
}

/// A reader that flushes the output before each read, so that a command can follow a live log.
struct FlushBeforeRead<'a, R>(R, &'a Output);

impl<R: Read> Read for FlushBeforeRead<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A failure to flush shows again at the next write.
        let _ = self.1.flush();
        self.0.read(buffer)
    }
}

fn open<'a>(path: Option<&Path>, out: &'a Output) -> io::Result<Input<'a>> {
    let Some(path) = path else { return Ok(Box::new(FlushBeforeRead(io::stdin(), out))) };
    let file = File::open(path)?;
    let len = file.metadata()?.len();
    if len < LONG_FILE_BYTES || !io::stderr().is_terminal() {
        return Ok(Box::new(FlushBeforeRead(file, out)));
    }
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left");
    let bar = ProgressBar::new(len).with_finish(ProgressFinish::AndClear);
    let bar = bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    out.progress.replace(Some(bar.clone()));
    Ok(Box::new(bar.wrap_read(file)))
}

pub type Input<'a> = Box<dyn Read + 'a>;
/// One open file, read as a recording.
pub type Recorded<'a> = Source<'a, Recording<Input<'a>>>;

/// One open file.
pub struct Source<'a, T = Transcript<Input<'a>>> {
    pub name: String,
    pub transcript: T,
    pub tally: Tally,
    /// The warnings that are given only once for a file, and have been.
    warned: Vec<&'static str>,
    out: &'a Output,
}

impl<T> Source<'_, T> {
    pub fn report(&mut self, diagnostic: &Diagnostic) {
        self.tally.has_guess |= diagnostic.is_guess();
        if diagnostic.is_warning() {
            self.tally.warnings += 1;
        } else {
            self.tally.errors += 1;
        }
        self.out.diagnostic(&self.name, diagnostic);
    }

    /// What was read, unless reading failed. That is reported.
    fn checked<I>(&mut self, read: io::Result<I>) -> Option<I> {
        if let Err(error) = &read {
            self.out.error(&format!("cannot read {}: {error}", self.name));
            self.tally.had_trouble = true;
        }
        read.ok()
    }
}

/// A way to read a file that can point at the entry that was read last.
pub trait Entries<'a> {
    fn entries(&mut self) -> &mut Transcript<Input<'a>>;
}

impl<'a> Entries<'a> for Transcript<Input<'a>> {
    fn entries(&mut self) -> &mut Transcript<Input<'a>> {
        self
    }
}

impl<'a> Entries<'a> for Recording<Input<'a>> {
    fn entries(&mut self) -> &mut Transcript<Input<'a>> {
        self.transcript()
    }
}

impl<'a, T: Entries<'a>> Source<'a, T> {
    /// Warns about the message that was read last.
    pub fn warn(&mut self, problem: &str) {
        let warning = self.transcript.entries().diagnose(&problem).into_warning();
        self.report(&warning);
    }

    fn warn_once(&mut self, problem: &'static str) {
        if !self.warned.contains(&problem) {
            self.warned.push(problem);
            self.warn(problem);
        }
    }

    /// Warns if the KQML form of a JSON message may not be what its author expects.
    pub fn check_kqml_form(&mut self, message: &Message) {
        if is_for_everyone(message) {
            self.warn_once(
                "this is a broadcast, but its KQML form reaches only subscribers; \
                 to reach everyone, wrap each such message in (broadcast :content ...)",
            );
        }
        let kept = message.content().get("expr").and_then(|text| text.as_str());
        let (Some(kept), Some(written)) = (kept, message.content_expr()) else { return };
        if kept == written.as_str() {
            return;
        }
        let Ok(kept) = kept.parse::<ExprBuf>() else { return };
        let metadata = message.metadata();
        if kept.as_expr().as_str() == written.as_str() || !metadata.contains_key("performative") {
            return;
        }
        if written.is_list() {
            self.warn_once("this content's keys differ from its `expr`; the KQML follows the keys");
        } else if metadata.get("language").is_none_or(|language| language != "json") {
            self.warn_once(
                "this content's keys differ from its `expr` in a way that KQML cannot spell, such as \
                 by a capital letter; it is written as JSON text, with the old `expr` in it",
            );
        }
    }
}

impl Recorded<'_> {
    /// A record's message with an id, and with the recorded time if there is one. If it cannot be
    /// converted, that is reported.
    pub fn bus_message(&mut self, record: &Record, stamps: &mut Stamps) -> Option<Message> {
        if self.transcript.entries().reader().is_none() {
            return Some(record.message.clone());
        }
        let (text, time) =
            (record.message.performative().clone(), record.time.unwrap_or(stamps.now));
        let converted = Message::from_kqml(text, &mut stamps.ids, time);
        if let Err(error) = &converted {
            let diagnostic = self.transcript.entries().diagnose(error);
            self.report(&diagnostic);
        }
        converted.ok()
    }

    /// The next event. If it is a diagnostic, it is reported too.
    #[inline]
    pub fn next_event_or_diagnostic(&mut self) -> Option<Event> {
        let read = self.transcript.next()?;
        let event = self.checked(read)?;
        if let Event::Diagnostic(diagnostic) = &event {
            self.report(diagnostic);
        }
        Some(event)
    }

    /// The next event that is not a diagnostic. Those are reported on the way.
    pub fn next_event(&mut self) -> Option<Event> {
        loop {
            match self.next_event_or_diagnostic()? {
                Event::Diagnostic(_) => {}
                event => return Some(event),
            }
        }
    }

    /// The next message.
    pub fn next_record(&mut self) -> Option<Record> {
        loop {
            if let Event::Message(record) = self.next_event()? {
                return Some(record);
            }
        }
    }
}

impl Source<'_> {
    /// The next entry that is not a diagnostic. Those are reported on the way.
    pub fn next_entry(&mut self) -> Option<Entry> {
        loop {
            let read = self.transcript.next()?;
            match self.checked(read)? {
                Entry::Diagnostic(diagnostic) => self.report(&diagnostic),
                entry => return Some(entry),
            }
        }
    }

    /// Fills in a missing `:sender` with the sender that a TRIPS log recorded.
    pub fn with_logged_sender(&mut self, message: Performative) -> Performative {
        let sender = self.transcript.reader().and_then(|reader| reader.logged_sender());
        match sender {
            Some(name) if message.get("sender").is_none() => {
                message.with("sender", name).unwrap_or(message)
            }
            _ => message,
        }
    }

    /// The next message, as KQML that can be sent.
    pub fn next_performative(&mut self) -> Option<Performative> {
        loop {
            match self.next_entry()? {
                Entry::Kqml(message) => return Some(self.with_logged_sender(message)),
                Entry::Json(message) => return Some(sendable(&message)),
                _ => {}
            }
        }
    }
}

/// A reply is left out, since it goes to its asker in either form.
fn is_for_everyone(message: &Message) -> bool {
    message.is_broadcast() && message.reply_to().is_none()
}

/// KQML that reaches the same agents as `message` does. A broadcast needs a wrapper to say so.
pub fn sendable(message: &Message) -> Performative {
    let text = message.performative();
    if !is_for_everyone(message) {
        return text.clone();
    }
    let mut wrapper = Performative::builder("broadcast");
    if let Some(sender) = text.get("sender") {
        wrapper = wrapper.param("sender", sender);
    }
    wrapper.param("content", text.clone()).build().unwrap_or_else(|_| text.clone())
}

/// Reads a whole file of source text. Bytes that do not decode are reported.
pub fn read_source(path: &Path, out: &Output) -> Outcome<String> {
    let bytes = std::fs::read(path).map_err(|error| Stop::about(path.display(), error))?;
    encoding().decode(&bytes).map_err(|error| {
        out.diagnostic(&path.display().to_string(), &error);
        Stop::Reported
    })
}

/// Reads a small file of settings or secrets.
pub fn read_text(path: &Path) -> Outcome<String> {
    let bytes = std::fs::read(path).map_err(|error| Stop::about(path.display(), error))?;
    // The excerpt is left out, since it may be part of a secret.
    Encoding::default().decode(&bytes).map_err(|error| {
        Stop::about(format_args!("{}:{}", path.display(), error.line()), error.problem())
    })
}

/// The ids and the time that messages get. `SOURCE_DATE_EPOCH` fixes both.
pub struct Stamps {
    ids: Ids,
    pub now: Timestamp,
}

impl Stamps {
    pub fn from_environment() -> Outcome<Self> {
        let Some(seconds) = std::env::var_os("SOURCE_DATE_EPOCH").filter(|value| !value.is_empty())
        else {
            return Ok(Stamps { ids: Ids::process(), now: Timestamp::now() });
        };
        let seconds = seconds.to_str().and_then(|seconds| seconds.parse().ok());
        let seconds = seconds
            .ok_or_else(|| Stop::about("SOURCE_DATE_EPOCH", "not a whole number of seconds"))?;
        Ok(Stamps {
            ids: Ids::seeded(0),
            now: Timestamp::UNIX_EPOCH + Duration::from_secs(seconds),
        })
    }
}
