//! Recorded traffic, and all that reads it.

pub mod diagram;
pub mod lint;
pub mod probe;
pub mod recording;
pub mod replay;
pub mod report;
pub(crate) mod timeline;
pub mod transcript;
