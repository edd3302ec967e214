//! The file of `--log`. It is KQML, with times, receivers, exits and gaps in comments.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::appender::{Appender, Failed};
use super::sink::LogSink;
use crate::conversation::FACILITATOR;
use crate::facilitator::Trace;
use crate::logs::recording::marks::{Gap, ends_entry, exit_line, read_exit, rotation};
use crate::message::Timestamp;
use crate::net::Error;
use crate::syntax::{Event, Name, Printable, Reader};

/// How much of a file's end is searched for its last whole entry: at first, and at most.
const TAIL_BYTES: [u64; 2] = [64 << 10, 64 << 20];

const CRASHED: Gap = Gap { count: 0, cause: "the last run did not close this log" };
const BEGUN: Gap = Gap { count: 0, cause: "the log began in another file" };

struct KqmlSink {
    out: Appender<File>,
    /// The file's length when `out` was made.
    start: u64,
}

pub(in crate::net::server) fn open(path: &Path) -> Result<Box<dyn LogSink>, Error> {
    let sink = append_to(path).and_then(|file| KqmlSink::resume(file, path));
    Ok(Box::new(sink.map_err(Error::io(format!("cannot write the log {}", path.display())))?))
}

/// A new log can be read only by its owner, since it holds everyone's messages.
fn append_to(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}

/// A pipe or a device has none.
fn length(file: &File) -> Option<u64> {
    Some(file.metadata().ok().filter(|it| it.is_file())?.len())
}

impl KqmlSink {
    /// Goes on after what the file holds, with a gap unless the last run closed it.
    fn resume(file: File, path: &Path) -> io::Result<Self> {
        let mut sink = KqmlSink { start: length(&file).unwrap_or(0), out: Appender::new(file) };
        if sink.start == 0 {
            return Ok(sink);
        }
        // A file that may only be written is taken to end in the middle of a line.
        let Tail { is_closed, rest } = Tail::of(path, sink.start).unwrap_or(Tail::unknown());
        if is_closed && rest.is_empty() {
            return Ok(sink);
        }
        let whole = sink.start.saturating_sub(rest.len() as u64);
        let cut = || OpenOptions::new().write(true).open(path)?.set_len(whole);
        if is_cut_short(&rest) && cut().is_ok() {
            // Half a message would swallow those that follow, so it becomes a comment.
            sink.start = whole;
            for line in String::from_utf8_lossy(&rest).lines() {
                writeln!(sink.out, ";; {}", Printable(line))?;
            }
        } else if rest.last().is_some_and(|last| *last != b'\n') {
            writeln!(sink.out)?;
        }
        sink.gap(CRASHED)?;
        // On a full disk this waits for the next write.
        let _ = sink.out.drain();
        Ok(sink)
    }

    /// How long the file is, unless something else has changed it.
    fn end(&self) -> u64 {
        self.start + self.out.written
    }

    /// Marks the start of a file that has been emptied, as logrotate's `copytruncate` does.
    fn note_truncation(&mut self) -> io::Result<()> {
        if self.out.is_empty()
            && let Some(length) = length(&self.out.file)
            && length < self.end()
        {
            (self.start, self.out.written) = (length, 0);
            self.gap(BEGUN)?;
        }
        Ok(())
    }
}

impl LogSink for KqmlSink {
    fn passed(&mut self, trace: &Trace, time: Timestamp) -> io::Result<()> {
        self.note_truncation()?;
        writeln!(self.out, "{}", trace.to_record(time))?;
        self.out.end_message();
        Ok(())
    }

    fn gap(&mut self, gap: Gap) -> io::Result<()> {
        writeln!(self.out, "; {gap}")
    }

    fn left(&mut self, agent: &Name, time: Timestamp) -> io::Result<()> {
        self.note_truncation()?;
        writeln!(self.out, "{}", exit_line(agent, time))
    }

    fn moved(&mut self, path: &Path) -> io::Result<()> {
        let file = append_to(path)?;
        if length(&file) == length(&self.out.file) && length(&file).is_none_or(|it| it > 0) {
            // Nothing has rotated it.
            self.out.file = file;
            return Ok(());
        }
        let has_begun = self.end() > 0 || !self.out.is_empty();
        let [goes_on, began] = rotation(Timestamp::now());
        if length(&self.out.file).is_some_and(|length| length > 0) {
            writeln!(self.out, "; {goes_on}")?;
            let _ = self.out.drain();
        }
        *self = KqmlSink::resume(file, path)?;
        if has_begun { writeln!(self.out, "; {began}") } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Failed> {
        self.out.drain()
    }
}

/// The end of a log.
struct Tail {
    /// Whether its last whole entry is the facilitator's exit.
    is_closed: bool,
    /// What follows that entry.
    rest: Vec<u8>,
}

impl Tail {
    fn unknown() -> Self {
        Tail { is_closed: false, rest: vec![b' '] }
    }

    fn of(path: &Path, length: u64) -> io::Result<Self> {
        let mut file = File::open(path)?;
        for bytes in TAIL_BYTES {
            let mut text = Vec::new();
            file.seek(SeekFrom::Start(length.saturating_sub(bytes)))?;
            (&file).take(bytes).read_to_end(&mut text)?;
            let mut end = text.len();
            for line in text.split_inclusive(|byte| *byte == b'\n').rev() {
                if let Some(whole) = str::from_utf8(line).ok().filter(|it| it.ends_with('\n'))
                    && ends_entry(whole.trim_end())
                {
                    let exit = read_exit(whole.trim_end());
                    let is_closed = exit.is_some_and(|(agent, _)| agent == FACILITATOR);
                    return Ok(Tail { is_closed, rest: text[end..].to_vec() });
                }
                end -= line.len();
            }
            if length <= bytes {
                return Ok(Tail { is_closed: false, rest: text });
            }
        }
        Ok(Tail::unknown())
    }
}

/// Whether `text` begins with a message that is not whole, or with the zeros that a power cut leaves.
fn is_cut_short(text: &[u8]) -> bool {
    let mut reader = Reader::file();
    reader.feed(text);
    // Until it is told that the text has ended, a reader waits for the rest of a message.
    let is_whole = std::iter::from_fn(|| reader.next()).any(|it| matches!(it, Event::Message(_)));
    matches!(text, [b'(' | 0, ..]) && !is_whole
}
