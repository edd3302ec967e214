//! How a message is laid out in the mail stream. Later releases have to read it.
//!
//! Its key is `AGENT.PRIORITY`, and its payload is its text. A message that is too long for one
//! payload has its earlier parts under `AGENT.part`. Mail in the first layout has no `Kqml-Writer`.

use async_nats::HeaderMap;
use async_nats::jetstream::message::StreamMessage;

use crate::cluster::node::Permit;
use crate::cluster::streams::key_of;
use crate::syntax::Name;

/// The sequence numbers of a message's earlier parts.
const PARTS: &str = "Kqml-Parts";
/// The node that stored it, that node's term, and the generation. See `fencing`.
const WRITER: &str = "Kqml-Writer";
/// What the last token of an earlier part's key is.
pub(super) const PART: &str = "part";
/// A delivery number is a sequence number, plus this for each generation.
const GENERATION_STEP: u64 = 1_000_000_000_000;

/// The key for the earlier parts of an agent's long messages. No reader takes mail from it.
pub(super) fn part_key(agent: &Name) -> String {
    format!("{}.{PART}", key_of(agent.as_str()))
}

pub(super) fn headers(node: &str, permit: Permit, parts: &[u64]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(WRITER, format!("{node} {} {}", permit.term, permit.generation));
    if !parts.is_empty() {
        headers.insert(PARTS, parts.iter().map(u64::to_string).collect::<Vec<_>>().join(" "));
    }
    headers
}

/// Why a stored message cannot be handed out.
#[derive(Debug, thiserror::Error)]
pub(super) enum Damage {
    #[error("its {0} header cannot be read")]
    Header(&'static str),
    #[error("its part at {0} is missing")]
    MissingPart(u64),
}

/// All that is stored of a message, apart from its text.
pub(super) struct Envelope {
    pub sequence: u64,
    /// The sequence numbers of its earlier parts.
    pub parts: Vec<u64>,
    pub writer: Option<Writer>,
}

pub(super) struct Writer {
    pub node: String,
    pub term: u64,
    generation: u64,
}

impl Writer {
    fn parse(header: &str) -> Option<Self> {
        let mut words = header.split(' ');
        let (node, term, generation) = (words.next()?, words.next()?, words.next()?);
        Some(Writer {
            node: node.into(),
            term: term.parse().ok()?,
            generation: generation.parse().ok()?,
        })
    }
}

impl Envelope {
    pub fn read(message: &StreamMessage) -> Result<Self, Damage> {
        let header = |name| message.headers.get(name).map(|value| value.as_str());
        let listed = header(PARTS).unwrap_or_default().split_whitespace();
        let parts: Result<_, _> = listed.map(str::parse).collect();
        let writer = header(WRITER).map(|text| Writer::parse(text).ok_or(Damage::Header(WRITER)));
        Ok(Envelope {
            sequence: message.sequence,
            parts: parts.map_err(|_| Damage::Header(PARTS))?,
            writer: writer.transpose()?,
        })
    }

    pub fn delivery_number(&self) -> u64 {
        let generation = self.writer.as_ref().map_or(0, |writer| writer.generation);
        delivery_number(generation, self.sequence)
    }
}

pub(super) fn delivery_number(generation: u64, sequence: u64) -> u64 {
    generation.saturating_mul(GENERATION_STEP).saturating_add(sequence)
}

/// Where the message with this delivery number is, if it is still there.
pub(super) fn sequence_of(delivery_number: u64) -> u64 {
    delivery_number % GENERATION_STEP
}

/// Whether `key` is that of a message, and not a part, for the agent whose key is `agent`.
pub(super) fn is_mail_for(key: &str, agent: &str) -> bool {
    key.split_once('.').is_some_and(|(owner, kind)| owner == agent && kind != PART)
}
