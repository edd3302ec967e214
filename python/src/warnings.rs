//! Passes the library's warnings, such as an `error` that no handler took, to Python's `logging`.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pyo3::prelude::*;
use tracing::Subscriber;

use crate::events::Events;

/// Warnings past this many are dropped until Python has caught up.
const MAX_WAITING: usize = 1000;

static WAITING: AtomicUsize = AtomicUsize::new(0);

pub fn subscriber(events: Events) -> impl Subscriber + Send + Sync {
    let plain = tracing_subscriber::fmt().without_time().with_level(false).with_target(false);
    plain.with_max_level(tracing::Level::WARN).with_writer(move || Logger(events.clone())).finish()
}

/// Each write is one whole warning.
struct Logger(Events);

impl Write for Logger {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line).trim().to_string();
        // Python logs a handler's failure itself, with its traceback.
        if !text.starts_with("a handler failed") && WAITING.load(Relaxed) < MAX_WAITING {
            WAITING.fetch_add(1, Relaxed);
            self.0.push(move |py| {
                WAITING.fetch_sub(1, Relaxed);
                let logger = py.import("logging")?.call_method1("getLogger", ("kqmlkit",))?;
                logger.call_method1("warning", ("%s", text)).map(drop)
            });
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
