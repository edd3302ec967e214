//! The disk: durable mailboxes, the data channel, topic history and conversations, in one folder.
//!
//! A server opens a store through its options. [`DurableBus`] opens the same store in process. A
//! knowledge base keeps its changes in a folder of its own, with
//! [`keep_in`](crate::knowledge::KnowledgeBase::keep_in).

mod backup;
mod bus;
pub(crate) mod codec;
mod database;
mod folder;
#[cfg(feature = "cluster")]
pub(crate) mod fuzzing;
mod knowledge;
mod overlay;
mod wide_spaces;
mod worker;

use std::io;
use std::path::PathBuf;

pub use crate::router::Retention;
pub use backup::{Import, export};
pub use bus::DurableBus;
pub(crate) use worker::{BatchSource, StoreWorker};
#[cfg(feature = "net")]
pub(crate) use worker::{digest, in_memory};

use crate::router::BusError;
use crate::syntax::Printable;

/// The version of the stored format that this release writes. It opens all earlier ones.
pub const FORMAT: u32 = 1;

/// Why a store cannot be used. A store that is refused is left unchanged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The folder cannot be read or written.
    #[error("cannot use the store {}: {}", .0.display(), .1)]
    Io(PathBuf, #[source] io::Error),
    /// There is no store in the folder.
    #[error("there is no store in {}", .0.display())]
    Missing(PathBuf),
    /// Another process, or another part of this one, has the store open.
    #[error("the store {} is in use by another process; stop that first", .0.display())]
    InUse(PathBuf),
    /// The store has this format, which is newer than [`FORMAT`].
    #[error("the store {} has format {}, and this kqml reads up to {FORMAT}; use a newer kqml", .0.display(), .1)]
    Newer(PathBuf, u32),
    /// The store is damaged, in the way that the text says.
    #[error("the store {} is damaged, and was left as it is: {}", .0.display(), Printable(.1))]
    Damaged(PathBuf, String),
    /// The folder has a facilitator's store where a knowledge base's is wanted, or the reverse.
    #[error("{} holds the data of {}; use another folder", .0.display(), .1)]
    OtherKind(PathBuf, &'static str),
    /// A knowledge base cannot take a sentence that it had kept. The text says which, and why.
    #[error("the base cannot take what is kept in {}: {}", .0.display(), Printable(.1))]
    NotRestored(PathBuf, String),
    /// The folder already has a store, which an import would overwrite.
    #[error("there is a store in {} already; import into a new folder", .0.display())]
    Exists(PathBuf),
    /// The input of an import is not a complete and valid export.
    #[error("{}", Printable(.0))]
    BadExport(String),
    /// An export could not be written out.
    #[error("cannot write the export: {0}")]
    Output(#[source] io::Error),
    /// Changes could not be written, for this reason.
    #[error("it could not be stored: {}", Printable(.0))]
    NotStored(String),
    /// The bus refused something.
    #[error(transparent)]
    Bus(#[from] BusError),
}
