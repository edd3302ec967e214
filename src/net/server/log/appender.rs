//! Writes a log's file, so that a failed write leaves no half of a message among whole ones.

use std::io::{self, Write};

/// A write has failed, and this many messages have been given up.
#[derive(Debug)]
pub(crate) struct Failed {
    pub error: io::Error,
    pub lost: u64,
}

/// Holds what is written to it until [`drain`](Self::drain).
pub(crate) struct Appender<W> {
    pub file: W,
    text: Vec<u8>,
    /// Where each message in the text ends.
    ends: Vec<usize>,
    /// How many bytes the file has taken.
    pub written: u64,
}

impl<W: Write> Appender<W> {
    pub fn new(file: W) -> Self {
        Appender { file, text: Vec::new(), ends: Vec::new(), written: 0 }
    }

    /// Notes that a message is complete.
    pub fn end_message(&mut self) {
        self.ends.push(self.text.len());
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Writes all that it holds. If that fails, the message that was being written is kept, to be
    /// completed by the next call, and later ones are given up.
    pub fn drain(&mut self) -> Result<(), Failed> {
        let mut done = 0;
        let error = loop {
            if done == self.text.len() {
                break None;
            }
            match self.file.write(&self.text[done..]) {
                Ok(0) => break Some(io::ErrorKind::WriteZero.into()),
                Ok(length) => done += length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => break Some(error),
            }
        };
        self.written += done as u64;
        let unwritten = &self.ends[self.ends.partition_point(|end| *end <= done)..];
        let lost = unwritten.len().saturating_sub(1) as u64;
        if lost > 0 {
            self.text.truncate(unwritten[0]);
        }
        self.text.drain(..done);
        self.ends.clear();
        error.map_or(Ok(()), |error| Err(Failed { error, lost }))
    }
}

impl<W> Write for Appender<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.text.write(bytes)
    }

    /// Does nothing, since only `drain` can say what a failure has lost.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
