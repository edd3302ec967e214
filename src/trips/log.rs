//! Writes traffic to `facilitator.log` in TRIPS's format, and optionally to standard output.

use std::collections::HashSet;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::Options;
use crate::facilitator::{Trace, Via};
use crate::logs::recording::marks::Gap;
use crate::message::{Message, Timestamp, UNKNOWN, Verb};
use crate::net::Error;
use crate::net::server::log::{Appender, Failed, LogSink};
use crate::syntax::{ExprBuf, Name, Printable, shorten};

const NAME: &str = "facilitator.log";
const MAX_QUOTED_CHARACTERS: usize = 1000;

/// The file in which `chdir` has the log go on. `place` is that file, or its folder.
pub(super) fn find(place: &Path) -> io::Result<PathBuf> {
    if place.is_dir() {
        return Ok(place.canonicalize()?.join(NAME));
    }
    if place.exists() {
        // Any module may ask this, so it must not be a way to wipe out another file.
        let mut start = [0; 4];
        let is_log = place.is_file()
            && File::open(place)?.read_exact(&mut start).is_ok()
            && start == *b"<LOG";
        if !is_log {
            return Err(io::Error::other("it is neither a folder nor a log"));
        }
    } else {
        File::create_new(place)?;
    }
    place.canonicalize()
}

/// Where traffic is recorded: in a log file, on standard output, or both.
pub(super) struct Log {
    file: Option<LogFile>,
    /// The log files that this run has already written. On a return to one, it is appended to and
    /// not replaced.
    earlier: HashSet<PathBuf>,
    shows_traffic: bool,
}

impl Log {
    pub fn open(options: &Options) -> Result<Self, Error> {
        let mut file = None;
        if options.log {
            let opened = LogFile::open(Path::new(NAME), false);
            file = Some(opened.map_err(Error::io(format!("cannot write {NAME}")))?);
        }
        Ok(Log { file, earlier: HashSet::new(), shows_traffic: options.show_traffic })
    }
}

impl LogSink for Log {
    fn passed(&mut self, trace: &Trace, time: Timestamp) -> io::Result<()> {
        if self.shows_traffic {
            // If standard output is closed, the display stops and the log goes on.
            let shown =
                writeln!(io::stdout(), "{}", Printable(trace.message.performative().as_str()));
            self.shows_traffic = shown.is_ok();
        }
        let Some(file) = &mut self.file else { return Ok(()) };
        file.add(trace, time)?;
        file.out.end_message();
        Ok(())
    }

    fn gap(&mut self, gap: Gap) -> io::Result<()> {
        let comment = gap.to_string();
        self.file
            .as_mut()
            .map_or(Ok(()), |file| file.error(Timestamp::now(), "facilitator", &comment))
    }

    fn left(&mut self, agent: &Name, time: Timestamp) -> io::Result<()> {
        // Each file gets the facilitator's own exit when it is dropped.
        match &mut self.file {
            Some(file) if *agent != "facilitator" => file.exit(time, agent.as_str()),
            _ => Ok(()),
        }
    }

    fn moved(&mut self, path: &Path) -> io::Result<()> {
        let Some(old) = &self.file else { return Ok(()) };
        if old.path != path {
            self.earlier.insert(old.path.clone());
            self.file = Some(LogFile::open(path, self.earlier.contains(path))?);
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Failed> {
        self.file.as_mut().map_or(Ok(()), |file| file.out.drain())
    }
}

/// One open `facilitator.log`. The times in it are counted from `start`.
struct LogFile {
    out: Appender<File>,
    path: PathBuf,
    start: Timestamp,
    /// The last message, if it was refused. The error that comes next is about it.
    refused: Option<Message>,
}

impl LogFile {
    fn open(path: &Path, appends: bool) -> io::Result<Self> {
        let file = OpenOptions::new()
            .create(true)
            .write(true)
            .append(appends)
            .truncate(!appends)
            .open(path)?;
        let mut out = Appender::new(file);
        let start = Timestamp::now();
        let now = start.to_string();
        let (year, month, day, time) = (&now[2..4], &now[5..7], &now[8..10], &now[11..16]);
        writeln!(out, r#"<LOG TIME="{time}" DATE="{month}/{day}/{year}" FILE="{NAME}">"#)?;
        writeln!(out)?;
        out.drain().map_err(|failed| failed.error)?;
        Ok(LogFile { out, path: path.canonicalize()?, start, refused: None })
    }

    fn elapsed(&self, time: Timestamp) -> String {
        let since = time.since(self.start);
        let (seconds, hundredths) = (since.as_secs(), since.subsec_millis() / 10);
        format!(
            "{:02}:{:02}:{:02}.{hundredths:02}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        )
    }

    fn add(
        &mut self,
        Trace { message, delivered_to, is_original, via, .. }: &Trace,
        time: Timestamp,
    ) -> io::Result<()> {
        let at = self.elapsed(time);
        let refused = self.refused.take();
        if *is_original {
            self.refused = (*via == Via::Refused).then(|| message.clone());
            writeln!(
                self.out,
                "<R T=\"{at}\" S=\"{}\">\n{message}\n</R>",
                Printable(message.sender())
            )?;
        } else if message.verb() == Verb::Error && message.sender() == "facilitator" {
            let mut text = message.comment().unwrap_or_default().into_owned();
            if let Some(refused) = refused {
                text += ": ";
                text += &shorten(refused.performative().as_str(), MAX_QUOTED_CHARACTERS);
            }
            self.error(time, message.recipient().unwrap_or(UNKNOWN), &text)?;
        }
        // Each receiver of what a `broadcast` holds gets a copy that is addressed to it.
        let is_readdressed = *via == Via::Broadcast && !is_original;
        for receiver in delivered_to.iter().filter(|name| **name != "facilitator") {
            let copy = is_readdressed.then(|| {
                message.performative().set("receiver", ExprBuf::from(receiver.as_str()).as_expr())
            });
            let message = copy.as_ref().unwrap_or(message.performative());
            writeln!(
                self.out,
                "<S T=\"{at}\" R=\"{}\">\n{}\n</S>",
                Printable(receiver.as_str()),
                message.as_str()
            )?;
        }
        Ok(())
    }

    fn error(&mut self, time: Timestamp, sender: &str, text: &str) -> io::Result<()> {
        let (at, sender) = (self.elapsed(time), Printable(sender));
        // Nothing in this format is escaped, so the text must not be able to look like a tag.
        let text = Printable(text).to_string().replace('<', "\u{2039}");
        writeln!(self.out, "<ERROR T=\"{at}\" S=\"{sender}\">\n{text}\n</ERROR>\n")
    }

    fn exit(&mut self, time: Timestamp, agent: &str) -> io::Result<()> {
        writeln!(self.out, "<EXIT T=\"{}\" S=\"{}\" />\n", self.elapsed(time), Printable(agent))
    }
}

impl Drop for LogFile {
    fn drop(&mut self) {
        // An error is ignored. Readers do not need this ending, which TRIPS's own logs often lack.
        let _ =
            self.exit(Timestamp::now(), "facilitator").and_then(|()| writeln!(self.out, "</LOG>"));
        let _ = self.out.drain();
    }
}
