//! How a message is laid out in the mail stream. Later releases have to read it.
//!
//! Its key is `AGENT.PRIORITY`, and its payload is its text. A message that is too long for one
//! payload has its earlier parts under `AGENT.part`. Release 0.1 wrote only the `Kqml-Parts` header.

use async_nats::HeaderMap;
use async_nats::jetstream::message::StreamMessage;

use crate::cluster::node::Permit;

/// The sequence numbers of a message's earlier parts.
const PARTS: &str = "Kqml-Parts";
/// The node that stored it, that node's term, and the generation. See `fencing`.
const WRITER: &str = "Kqml-Writer";
/// What the last token of an earlier part's key is.
pub(super) const PART: &str = "part";
/// A delivery number is a sequence number, plus this for each generation.
const GENERATION_STEP: u64 = 1_000_000_000_000;

pub(super) fn headers(node: &str, permit: Permit, parts: &[u64]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(WRITER, format!("{node} {} {}", permit.term, permit.generation));
    if !parts.is_empty() {
        headers.insert(PARTS, parts.iter().map(u64::to_string).collect::<Vec<_>>().join(" "));
    }
    headers
}

pub(super) fn parts_of(message: &StreamMessage) -> Vec<u64> {
    let listed = message.headers.get(PARTS).map_or("", |parts| parts.as_str());
    listed.split(' ').filter_map(|number| number.parse().ok()).collect()
}

pub(super) struct Writer<'a> {
    pub node: &'a str,
    pub term: u64,
    generation: u64,
}

pub(super) fn writer_of(message: &StreamMessage) -> Option<Writer<'_>> {
    let mut words = message.headers.get(WRITER)?.as_str().split(' ');
    let (node, term, generation) = (words.next()?, words.next()?, words.next()?);
    Some(Writer { node, term: term.parse().ok()?, generation: generation.parse().ok()? })
}

pub(super) fn delivery_number(message: &StreamMessage) -> u64 {
    let generation = writer_of(message).map_or(0, |writer| writer.generation);
    generation.saturating_mul(GENERATION_STEP).saturating_add(message.sequence)
}

/// Where the message with this delivery number is, if it is still there.
pub(super) fn sequence_of(delivery_number: u64) -> u64 {
    delivery_number % GENERATION_STEP
}

/// Whether `key` is that of a message, and not a part, for the agent whose key is `agent`.
pub(super) fn is_mail_for(key: &str, agent: &str) -> bool {
    key.split_once('.').is_some_and(|(owner, kind)| owner == agent && kind != PART)
}
