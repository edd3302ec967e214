//! The `swipl` process: starting it, and lines to and from it.

use std::fmt::Write as _;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use crate::knowledge::Limits;
use crate::knowledge::engine::EngineError;
use crate::syntax::Printable;

const DRIVER: &str =
    concat!(include_str!("driver.pl"), include_str!("loader.pl"), include_str!("safety.pl"));
/// The driver comes on standard input, ahead of the requests, so no file is needed for it.
const START: &str = "prompt(_, ''), load_files(kqml, [stream(user_input)]), kqml:main";

/// A line may be this much longer than the limit on answers.
const SPARE_LINE_BYTES: usize = 4 << 20;
/// SWI-Prolog cannot load a library with less, and cannot count more.
const MEMORY: std::ops::RangeInclusive<usize> = 16 << 20..=usize::MAX >> 4;
/// How much of what is printed during one request goes to the log.
const MAX_PRINTED_BYTES: usize = 64 << 10;

/// Takes each line that a program prints.
pub(super) type Log = Arc<dyn Fn(&str) + Send + Sync>;

/// A running `swipl`. Dropping this ends it. It also ends by itself when its input closes, and so
/// when this process dies.
#[derive(Debug)]
pub(super) struct Process {
    child: Child,
    requests: Sender<String>,
    replies: Receiver<String>,
    printed: Arc<AtomicUsize>,
    /// The time that the present request has, and when it began.
    allowed: (Duration, Instant),
    /// Whether the last request has had the last line of its reply.
    is_idle: bool,
}

/// Text as a Prolog string. All that is not plain ASCII is escaped, so it can only be read as data.
pub(super) fn quoted(text: &str) -> String {
    let mut string = String::from('"');
    for character in text.chars() {
        if matches!(character, ' '..='~') && !matches!(character, '"' | '\\') {
            string.push(character);
        } else {
            let _ = write!(string, "\\x{:x}\\", u32::from(character));
        }
    }
    string + "\""
}

/// The next line with its line break, or as much of it as `most` allows.
fn next_line(from: &mut impl BufRead, most: usize) -> Option<String> {
    let mut line = Vec::new();
    from.take(most as u64).read_until(b'\n', &mut line).ok()?;
    (!line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned())
}

impl Process {
    pub fn start(limits: &Limits, log: Log) -> io::Result<Self> {
        let mut child = Command::new("swipl")
            .args(["-f", "none", "--no-packs", "--no-tty", "-q", "-g", START, "-t", "halt(1)"])
            .env_remove("KQML_TOKEN")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let ((requests, to_write), (read, replies)) = (mpsc::channel(), mpsc::sync_channel(16));
        let printed = Arc::new(AtomicUsize::new(0));
        let allowed = (Duration::ZERO, Instant::now());
        let process =
            Process { child, requests, replies, printed: printed.clone(), allowed, is_idle: true };
        let (Some(mut input), Some(output), Some(errors)) = pipes else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };

        // Each pipe has a thread, so a child that has stopped cannot hold up its parent.
        thread::Builder::new().spawn(move || {
            to_write.iter().try_for_each(|request: String| input.write_all(request.as_bytes()))
        })?;
        let longest = limits.max_answer_bytes.saturating_add(SPARE_LINE_BYTES);
        thread::Builder::new().spawn(move || {
            let mut output = BufReader::new(output);
            while next_line(&mut output, longest).is_some_and(|line| read.send(line).is_ok()) {}
        })?;
        thread::Builder::new().spawn(move || {
            let mut errors = BufReader::new(errors);
            while let Some(line) = next_line(&mut errors, 4096) {
                let before = printed.fetch_add(line.len(), Ordering::Relaxed);
                if before + line.len() <= MAX_PRINTED_BYTES && !line.trim().is_empty() {
                    log(&Printable(line.trim_end()).to_string());
                } else if (before..before + line.len()).contains(&MAX_PRINTED_BYTES) {
                    log("(the rest of what it prints is left out)");
                }
            }
        })?;

        let memory = limits.max_search_bytes.clamp(*MEMORY.start(), *MEMORY.end());
        process.send(&format!("{DRIVER}\nend_of_file.\nlimit({memory})"));
        Ok(process)
    }

    /// Sends a term. If the child has died, the next read says so.
    pub fn send(&self, term: &str) {
        let _ = self.requests.send(format!("{term}.\n"));
    }

    /// Sends a request, whose whole reply has to come within `time`.
    pub fn begin(&mut self, request: &str, time: Duration) {
        (self.allowed, self.is_idle) = ((time, Instant::now()), false);
        self.printed.store(0, Ordering::Relaxed);
        self.send(request);
    }

    /// The tag and the text of the reply's next line, or `None` at its end.
    pub fn next(&mut self) -> Result<Option<(String, String)>, EngineError> {
        let (time, began) = self.allowed;
        let line = match self.replies.recv_timeout(time.saturating_sub(began.elapsed())) {
            Ok(line) => line,
            Err(RecvTimeoutError::Timeout) => {
                return Err(EngineError::TooLarge(format!(
                    "SWI-Prolog takes more than {} s; --max-steps sets that limit",
                    time.as_secs_f32()
                )));
            }
            Err(RecvTimeoutError::Disconnected) => {
                let why = "SWI-Prolog ended before it had answered, as it does when out of memory";
                return Err(EngineError::TooLarge(why.into()));
            }
        };
        let Some((tag, text)) = line.strip_suffix('\n').and_then(|line| line.split_once(' '))
        else {
            return Err(EngineError::TooLarge("SWI-Prolog wrote a term that is too long".into()));
        };
        let end = match tag {
            "done" => Ok(None),
            "sorry" => Err(EngineError::CannotTell(shortened(text))),
            "invalid" => Err(EngineError::Invalid(shortened(text))),
            "syntax" => Err(EngineError::Syntax(shortened(text))),
            "too-large" => Err(EngineError::TooLarge(shortened(text))),
            _ => return Ok(Some((tag.into(), text.into()))),
        };
        self.is_idle = true;
        end
    }

    /// Makes a request, and returns the text of each line of its reply.
    pub fn request(&mut self, request: &str, time: Duration) -> Result<Vec<String>, EngineError> {
        self.begin(request, time);
        let mut lines = Vec::new();
        while let Some((_, text)) = self.next()? {
            lines.push(text);
        }
        Ok(lines)
    }

    /// Whether it is alive, and has finished all that it was asked.
    pub fn is_ready(&mut self) -> bool {
        self.is_idle && matches!(self.child.try_wait(), Ok(None))
    }
}

/// A cause may quote a term of any size.
pub(super) fn shortened(cause: &str) -> String {
    crate::syntax::shorten(cause, 400).to_string()
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_cannot_end_its_string() {
        assert_eq!(super::quoted("a\").\n\\é"), r#""a\x22\).\xa\\x5c\\xe9\""#);
    }
}
