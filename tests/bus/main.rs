//! The guarantees in `docs/guarantees.md`, on the threaded bus.

mod channels;
mod contract;
mod endings;
mod requests;
#[cfg(feature = "store")]
mod storage;
mod threads;

use std::time::Duration;

use kqml::{Draft, Message, MessageType};

/// Long enough never to pass in a test that works.
const PATIENCE: Duration = Duration::from_secs(30);

fn note(number: u64) -> Draft {
    Draft::new(MessageType::Information).with("n", number)
}

fn numbers(messages: impl IntoIterator<Item = Message>) -> Vec<u64> {
    messages.into_iter().map(|message| message.content()["n"].as_u64().unwrap()).collect()
}
