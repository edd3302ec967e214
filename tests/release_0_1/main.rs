//! A program written against release 0.1, as a user would write it.
//!
//! **The files in this folder are never edited.** If they stop compiling or passing, the library has
//! broken a promise, and the library is what must change. `.ci/run` compares the folder with the
//! checksum in `.ci/release_0_1.sha256`. A later release gets a folder of its own.
//!
//! `api` holds the signature of every public item. The other modules test documented behaviour.

// Frozen code cannot follow new lints, deprecations or changes to the formatter.
#![allow(clippy::all, deprecated)]

#[rustfmt::skip]
#[allow(unused, reason = "these functions are compiled for their signatures, and never called")]
mod api;
#[rustfmt::skip]
mod messages;
#[rustfmt::skip]
#[cfg(feature = "net")]
mod network;
#[rustfmt::skip]
mod routing;
#[rustfmt::skip]
#[cfg(feature = "store")]
mod storage;
