//! The traffic log. A thread of its own writes it, so a slow disk slows no agent.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use tokio::sync::oneshot;

use crate::facilitator::Trace;
use crate::logs::recording::gap_note;
use crate::message::Timestamp;
use crate::net::Error;
use crate::syntax::Name;

const MAX_WAITING_BYTES: usize = 64 << 20;
/// How long the last entries get to be written when the server stops.
const FINISH_TIMEOUT: Duration = Duration::from_secs(2);

enum Entry {
    Passed(Trace, Timestamp),
    /// The log is to go on in this file.
    Moved(PathBuf),
    Left(Name, Timestamp),
    /// This many messages were left out because the disk was behind.
    Gap(u64),
}

/// A destination for the traffic log, which also decides its format.
pub(crate) trait LogSink: Send {
    /// Writes one message that has passed through the facilitator.
    fn passed(&mut self, trace: &Trace, time: Timestamp) -> io::Result<()>;

    /// Notes that this many messages were left out.
    fn gap(&mut self, count: u64) -> io::Result<()>;

    /// Notes that a TRIPS module has left.
    fn left(&mut self, _agent: &Name, _time: Timestamp) -> io::Result<()> {
        Ok(())
    }

    /// Goes on in another file, as TRIPS's `chdir` or a rotation asks.
    fn moved(&mut self, _file: &Path) -> io::Result<()> {
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()>;
}

/// The hub's end of the queue to the log's thread. When the queue is full, messages are left out.
pub(super) struct Log {
    entries: mpsc::Sender<Entry>,
    waiting_bytes: Arc<AtomicUsize>,
    left_out: u64,
}

impl Log {
    pub fn add(&mut self, trace: &Trace, now: Timestamp) {
        if self.waiting_bytes.load(Relaxed) > MAX_WAITING_BYTES {
            self.left_out += 1;
            return;
        }
        self.note_gap();
        self.waiting_bytes.fetch_add(trace.weight(), Relaxed);
        // The writer outlives every sender.
        let _ = self.entries.send(Entry::Passed(trace.clone(), now));
    }

    pub fn add_departure(&mut self, agent: Name, now: Timestamp) {
        if self.waiting_bytes.load(Relaxed) <= MAX_WAITING_BYTES {
            let _ = self.entries.send(Entry::Left(agent, now));
        }
    }

    pub fn move_to(&self, file: PathBuf) {
        let _ = self.entries.send(Entry::Moved(file));
    }

    fn note_gap(&mut self) {
        if self.left_out > 0 {
            let _ = self.entries.send(Entry::Gap(std::mem::take(&mut self.left_out)));
        }
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.note_gap();
    }
}

/// The log's thread.
pub(super) struct Writer {
    /// Closed when the thread ends.
    ended: oneshot::Receiver<()>,
    waiting_bytes: Arc<AtomicUsize>,
}

impl Writer {
    /// Waits for the last entry to be written. The `Log` has to be dropped first.
    pub async fn finish(self) {
        if tokio::time::timeout(FINISH_TIMEOUT, self.ended).await.is_err() {
            let bytes = self.waiting_bytes.load(Relaxed);
            tracing::error!("the log is stuck, so about {bytes} bytes of messages are not in it");
        }
    }
}

pub(super) fn start(mut sink: Box<dyn LogSink>) -> Result<(Log, Writer), Error> {
    let (entries, queue) = mpsc::channel();
    let waiting_bytes = Arc::new(AtomicUsize::new(0));
    let log = Log { entries, waiting_bytes: waiting_bytes.clone(), left_out: 0 };
    let (running, ended) = oneshot::channel();
    let writer = Writer { ended, waiting_bytes: waiting_bytes.clone() };
    let spawned = thread::Builder::new().name("kqml-log".into()).spawn(move || {
        let mut was_failing = false;
        while let Ok(first) = queue.recv() {
            let mut batch = std::iter::once(first).chain(queue.try_iter());
            let written = batch.try_for_each(|entry| match entry {
                Entry::Passed(trace, time) => {
                    waiting_bytes.fetch_sub(trace.weight(), Relaxed);
                    sink.passed(&trace, time)
                }
                Entry::Moved(file) => sink.moved(&file),
                Entry::Left(agent, time) => sink.left(&agent, time),
                Entry::Gap(count) => sink.gap(count),
            });
            let written = written.and_then(|()| sink.flush());
            if !was_failing && let Err(error) = &written {
                tracing::error!(%error, "the log is losing messages");
            }
            was_failing = written.is_err();
        }
        // The sink may write its last lines when it is dropped.
        drop((sink, running));
    });
    spawned.map_err(Error::io("cannot start the log"))?;
    Ok((log, writer))
}

/// A log that is KQML, with times and receivers in comments.
struct KqmlSink(BufWriter<File>);

pub(super) fn open(path: &Path) -> Result<Box<dyn LogSink>, Error> {
    let file = OpenOptions::new().create(true).append(true).open(path);
    let file = file.map_err(Error::io(format!("cannot write the log {}", path.display())))?;
    Ok(Box::new(KqmlSink(BufWriter::new(file))))
}

impl LogSink for KqmlSink {
    fn passed(&mut self, trace: &Trace, time: Timestamp) -> io::Result<()> {
        writeln!(self.0, "{}", trace.to_record(time))
    }

    fn gap(&mut self, count: u64) -> io::Result<()> {
        writeln!(self.0, "{}", gap_note(count))
    }

    fn moved(&mut self, path: &Path) -> io::Result<()> {
        let flushed = self.flush();
        match OpenOptions::new().create(true).append(true).open(path) {
            Ok(file) => *self.0.get_mut() = file,
            Err(error) => {
                tracing::error!("cannot reopen {}, so the old log goes on: {error}", path.display())
            }
        }
        flushed
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
