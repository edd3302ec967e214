//! Recorded traffic, and all that reads it.

pub mod diagram;
pub mod lint;
pub mod probe;
pub mod recording;
pub mod replay;
pub mod report;
#[cfg(feature = "web")]
pub(crate) mod survey;
pub(crate) mod timeline;
pub mod transcript;
