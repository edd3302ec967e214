//! The traffic log. A thread of its own writes it, so a slow disk slows no agent.

mod appender;
mod kqml;
mod sink;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use tokio::sync::oneshot;

pub(crate) use appender::{Appender, Failed};
pub(super) use kqml::open;
pub(crate) use sink::LogSink;

use crate::conversation::FACILITATOR;
use crate::facilitator::Trace;
use crate::logs::recording::marks::Gap;
use crate::message::Timestamp;
use crate::net::Error;
use crate::syntax::Name;

const MAX_WAITING_BYTES: usize = 64 << 20;
/// About how much is written at once.
const BATCH_BYTES: usize = 256 << 10;
/// How often a log that cannot be written is tried again, while nothing passes.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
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

impl Entry {
    fn weight(&self) -> usize {
        size_of::<Entry>()
            + match self {
                Entry::Passed(trace, _) => trace.weight(),
                Entry::Left(agent, _) => agent.as_str().len(),
                Entry::Moved(_) | Entry::Gap(_) => 0,
            }
    }
}

/// What the hub and the log's thread both count.
#[derive(Default)]
struct Counts {
    waiting_bytes: AtomicUsize,
    /// The messages that are not in the log.
    lost: AtomicU64,
}

/// The hub's end of the queue to the log's thread. When the queue is full, entries are left out.
pub(super) struct Log {
    entries: mpsc::Sender<Entry>,
    counts: Arc<Counts>,
    /// How many messages have been left out since the last entry. A lost exit is a gap too.
    left_out: Option<u64>,
}

impl Log {
    pub fn add(&mut self, trace: &Trace, now: Timestamp) {
        self.offer(Entry::Passed(trace.clone(), now));
    }

    pub fn add_departure(&mut self, agent: Name, now: Timestamp) {
        self.offer(Entry::Left(agent, now));
    }

    pub fn move_to(&self, file: PathBuf) {
        self.send(Entry::Moved(file));
    }

    /// How many messages are missing from the log.
    #[cfg(any(test, feature = "web"))]
    pub fn lost(&self) -> u64 {
        self.counts.lost.load(Relaxed)
    }

    fn offer(&mut self, entry: Entry) {
        if self.counts.waiting_bytes.load(Relaxed) > MAX_WAITING_BYTES {
            let count = u64::from(matches!(entry, Entry::Passed(..)));
            *self.left_out.get_or_insert(0) += count;
            self.counts.lost.fetch_add(count, Relaxed);
            return;
        }
        self.note_gap();
        self.send(entry);
    }

    fn send(&self, entry: Entry) {
        self.counts.waiting_bytes.fetch_add(entry.weight(), Relaxed);
        // The writer outlives every sender.
        let _ = self.entries.send(entry);
    }

    fn note_gap(&mut self) {
        if let Some(count) = self.left_out.take() {
            self.send(Entry::Gap(count));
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
    counts: Arc<Counts>,
}

impl Writer {
    /// Waits for the last entry to be written. The `Log` has to be dropped first.
    pub async fn finish(self) {
        if tokio::time::timeout(FINISH_TIMEOUT, self.ended).await.is_err() {
            let bytes = self.counts.waiting_bytes.load(Relaxed);
            tracing::error!("the log is stuck, so about {bytes} bytes of messages are not in it");
        }
    }
}

pub(super) fn start(sink: Box<dyn LogSink>) -> Result<(Log, Writer), Error> {
    let (entries, queue) = mpsc::channel();
    let counts = Arc::new(Counts::default());
    let log = Log { entries, counts: counts.clone(), left_out: None };
    let (running, ended) = oneshot::channel();
    let writer = Writer { ended, counts: counts.clone() };
    let spawned = thread::Builder::new().name("kqml-log".into()).spawn(move || {
        Scribe::new(sink, counts).serve(&queue);
        drop(running);
    });
    spawned.map_err(Error::io("cannot start the log"))?;
    Ok((log, writer))
}

/// Gives entries to a sink, and marks each place where some were lost.
struct Scribe {
    sink: Box<dyn LogSink>,
    counts: Arc<Counts>,
    unflushed_bytes: usize,
    /// Whether the last write failed.
    is_failing: bool,
    /// The gap that has to be marked before anything else is written.
    gap: Option<Gap>,
}

impl Scribe {
    fn new(sink: Box<dyn LogSink>, counts: Arc<Counts>) -> Self {
        Scribe { sink, counts, unflushed_bytes: 0, is_failing: false, gap: None }
    }

    fn serve(mut self, queue: &mpsc::Receiver<Entry>) {
        loop {
            let wait = if self.is_failing { RETRY_INTERVAL } else { Duration::MAX };
            match queue.recv_timeout(wait) {
                Ok(first) => {
                    for entry in std::iter::once(first).chain(queue.try_iter()) {
                        self.counts.waiting_bytes.fetch_sub(entry.weight(), Relaxed);
                        self.write(entry);
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            self.catch_up();
        }
        if self.catch_up() {
            let _ = self.sink.left(&FACILITATOR.into(), Timestamp::now());
            self.flush();
        }
    }

    fn write(&mut self, entry: Entry) {
        let weight = entry.weight();
        let is_due = self.is_failing || self.gap.is_some() || self.unflushed_bytes > BATCH_BYTES;
        let can_write = !is_due || self.catch_up();
        let written = match entry {
            Entry::Passed(trace, time) if can_write => self.sink.passed(&trace, time),
            Entry::Left(agent, time) if can_write => self.sink.left(&agent, time),
            Entry::Passed(..) => return self.lose(1),
            Entry::Left(..) => return self.lose(0),
            Entry::Gap(count) => {
                self.gap.get_or_insert(Gap { count: 0, cause: "the disk fell behind" }).count +=
                    count;
                return;
            }
            Entry::Moved(file) => {
                self.catch_up();
                if let Err(error) = self.sink.moved(&file) {
                    tracing::error!(
                        "cannot reopen {}, so the old log goes on: {error}",
                        file.display()
                    );
                }
                return;
            }
        };
        self.unflushed_bytes += weight;
        if written.is_err() {
            self.lose(0);
        }
    }

    /// Writes all that the sink holds, and then marks any gap. Returns whether that worked.
    fn catch_up(&mut self) -> bool {
        if self.flush()
            && let Some(gap) = self.gap.take()
        {
            let _ = self.sink.gap(gap);
            self.flush();
        }
        !self.is_failing
    }

    fn flush(&mut self) -> bool {
        self.unflushed_bytes = 0;
        let failed = self.sink.flush().err();
        let was_failing = std::mem::replace(&mut self.is_failing, failed.is_some());
        let Some(Failed { error, lost }) = failed else { return true };
        if !was_failing {
            tracing::error!(%error, "the log is losing messages");
        }
        if lost > 0 {
            self.lose(lost);
        }
        false
    }

    fn lose(&mut self, count: u64) {
        self.counts.lost.fetch_add(count, Relaxed);
        self.gap.get_or_insert(Gap { count: 0, cause: "the log could not be written" }).count +=
            count;
    }
}
