//! The traffic log. A thread of its own writes it, so a slow disk slows no agent.

use std::fs::OpenOptions;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use crate::facilitator::Trace;
use crate::message::{Message, Timestamp};
use crate::net::Error;

const MAX_WAITING_BYTES: usize = 64 << 20;

enum Entry {
    Message(Message, Timestamp),
    /// This many messages were left out because the disk was behind.
    Gap(u64),
}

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
        self.waiting_bytes.fetch_add(trace.message.weight(), Relaxed);
        // The writer outlives every sender.
        let _ = self.entries.send(Entry::Message(trace.message.clone(), now));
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

pub(super) struct Writer(JoinHandle<()>);

impl Writer {
    /// Waits for the last entry to be written, once the `Log` is dropped.
    pub async fn finish(self) {
        let _ = tokio::task::spawn_blocking(|| self.0.join()).await;
    }
}

pub(super) fn open(path: &Path) -> Result<(Log, Writer), Error> {
    let cannot_write = || Error::io(format!("cannot write the log {}", path.display()));
    let mut file = BufWriter::new(
        OpenOptions::new().create(true).append(true).open(path).map_err(cannot_write())?,
    );
    let (entries, queue) = mpsc::channel();
    let waiting_bytes = Arc::new(AtomicUsize::new(0));
    let log = Log { entries, waiting_bytes: waiting_bytes.clone(), left_out: 0 };
    let writer = thread::Builder::new().name("kqml-log".into()).spawn(move || {
        let mut was_failing = false;
        while let Ok(first) = queue.recv() {
            let mut batch = std::iter::once(first).chain(queue.try_iter());
            let written = batch
                .try_for_each(|entry| write(&mut file, &entry, &waiting_bytes))
                .and_then(|()| file.flush());
            if let (Err(error), false) = (&written, was_failing) {
                tracing::error!(%error, "the log is losing messages");
            }
            was_failing = written.is_err();
        }
    });
    Ok((log, Writer(writer.map_err(cannot_write())?)))
}

fn write(file: &mut impl Write, entry: &Entry, waiting_bytes: &AtomicUsize) -> io::Result<()> {
    match entry {
        Entry::Message(message, time) => {
            waiting_bytes.fetch_sub(message.weight(), Relaxed);
            writeln!(file, "{message} ; {time}")
        }
        Entry::Gap(count) => {
            writeln!(file, "; {count} messages are missing here, because the disk fell behind")
        }
    }
}
