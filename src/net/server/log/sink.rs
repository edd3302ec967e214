//! What a log's format has to provide.

use std::io;
use std::path::Path;

use super::appender::Failed;
use crate::facilitator::Trace;
use crate::logs::recording::marks::Gap;
use crate::message::Timestamp;
use crate::syntax::Name;

/// A destination for the traffic log, which also decides its format. Entries reach the disk at `flush`.
pub(crate) trait LogSink: Send {
    /// Writes one message that has passed through the facilitator.
    fn passed(&mut self, trace: &Trace, time: Timestamp) -> io::Result<()>;

    /// Notes that messages were left out.
    fn gap(&mut self, gap: Gap) -> io::Result<()>;

    /// Notes that an agent has left.
    fn left(&mut self, agent: &Name, time: Timestamp) -> io::Result<()>;

    /// Goes on in another file, as TRIPS's `chdir` or a rotation asks.
    fn moved(&mut self, file: &Path) -> io::Result<()>;

    fn flush(&mut self) -> Result<(), Failed>;
}
