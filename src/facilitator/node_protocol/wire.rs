//! What nodes send each other.
//!
//! A frame is a line of JSON, and in a `data` frame then part of a batch. A batch is a line of JSON
//! that lists its items, and then the KQML messages that those use up, in order.

use serde::{Deserialize, Serialize};

use crate::conversation::declared::Violation;
use crate::conversation::{Failure, QuestionKind};
use crate::facilitator::directory::Tenure;
use crate::message::Level;
use crate::router::{Ask, Recall, RecordKey};
use crate::syntax::{Event, Limits, Name, Performative, Reader};

/// Raise this with any change to frames or items. Nodes of different versions refuse each other.
const VERSION: u32 = 3;

/// A logical time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Stamp {
    /// It only rises.
    pub count: u64,
    /// The id of the node that counted, which breaks a tie.
    pub node: String,
}

/// Each direction between two nodes is a series of sessions. A session begins with a snapshot of
/// all that its sender holds, and ends when a frame is lost. No frame is ever sent twice.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Frame {
    /// A batch, or with `has_more` a part of one.
    Data { session: u64, number: u64, has_more: bool },
    /// What became of the batch that ended with this frame.
    Ack {
        session: u64,
        number: u64,
        refused: Vec<Refused>,
        /// The agents whose mailboxes are full.
        congested: Vec<String>,
    },
    /// A frame of this session is missing.
    Gap { session: u64 },
}

/// The first line of a frame.
#[derive(Serialize, Deserialize)]
struct Header<F> {
    version: u32,
    from: String,
    frame: F,
}

/// The part of a header that every version has.
#[derive(Deserialize)]
pub(super) struct Origin {
    /// Frames of version 1 do not state it.
    version: Option<u32>,
    /// The id of the node that sent the frame.
    pub from: String,
}

/// Another node's frames are not of this node's version.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "the node {node} speaks version {theirs} of the protocol between nodes, and this node speaks \
     version {VERSION}; stop all nodes of one release before you start those of another"
)]
pub(crate) struct VersionMismatch {
    node: String,
    theirs: u32,
}

impl Origin {
    pub fn check_version(&self) -> Result<(), VersionMismatch> {
        match self.version.unwrap_or(1) {
            VERSION => Ok(()),
            theirs => Err(VersionMismatch { node: self.from.clone(), theirs }),
        }
    }
}

impl Frame {
    /// Returns a frame of this version, and its body.
    pub fn read(bytes: &[u8]) -> Option<(Frame, &[u8])> {
        let (header, body) = split::<Header<Frame>>(bytes)?;
        Some((header.frame, body))
    }

    /// `from` is this node's id.
    pub fn write(&self, from: &str, body: &[u8]) -> Vec<u8> {
        let header = Header { version: VERSION, from: from.into(), frame: self };
        let mut bytes = Vec::with_capacity(128 + body.len());
        // Nothing in a frame can fail to be written.
        let _ = serde_json::to_writer(&mut bytes, &header);
        bytes.push(b'\n');
        bytes.extend_from_slice(body);
        bytes
    }
}

/// Reads the messages that follow a batch's items, or that are stored for a durable agent.
pub(super) struct Messages(Reader);

impl Messages {
    pub fn new(text: &[u8]) -> Self {
        // The sender's node has applied its limits already.
        let mut reader = Reader::socket().limits(Limits::WRAPPED);
        reader.feed(text);
        // A final `|)` is read only once the byte after it has come.
        reader.feed(b"\n");
        Messages(reader)
    }
}

impl Iterator for Messages {
    type Item = Performative;

    fn next(&mut self) -> Option<Performative> {
        self.0.find_map(|event| if let Event::Message(text) = event { Some(text) } else { None })
    }
}

/// Returns the JSON on the first line, and the rest.
pub(super) fn split<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<(T, &'a [u8])> {
    let end = memchr::memchr(b'\n', bytes)?;
    Some((serde_json::from_slice(&bytes[..end]).ok()?, &bytes[end + 1..]))
}

/// A message of a batch that did not reach one of its receivers.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Refused {
    /// Its place among the batch's messages.
    pub message: usize,
    pub agent: String,
    pub why: Why,
    /// The question that it was to answer, if that stays open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owed: Option<Asked>,
}

/// A failure, as it crosses between nodes.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Why {
    reason: String,
    comment: String,
    /// Of a violation: the protocol and state of its run, and the verbs that were expected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    run: Option<(String, String, Vec<String>)>,
}

impl From<&Failure> for Why {
    fn from(failure: &Failure) -> Self {
        let mut run = None;
        if let Failure::Violation(violation) = failure
            && let Some((protocol, state)) = violation.protocol().zip(violation.state())
        {
            run = Some((
                protocol.into(),
                state.into(),
                violation.expected().map(Into::into).collect(),
            ));
        }
        Why { reason: failure.reason().into(), comment: failure.comment().into(), run }
    }
}

impl From<&Why> for Failure {
    fn from(Why { reason, comment, run }: &Why) -> Self {
        let Some(mut violation) = Violation::from_reason(reason, comment) else {
            let failure = Failure::from_reason(reason, comment);
            return failure.unwrap_or_else(|| Failure::SendFailed(reason.clone()));
        };
        if let Some((protocol, state, expected)) = run {
            let name = |text: &String| Name::from(text.as_str());
            let expected = expected.iter().map(name).collect();
            violation = violation.with_details(Some((name(protocol), name(state))), expected);
        }
        Failure::Violation(violation.into())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Recipient {
    pub name: String,
    /// A parameter to set in its copy, and the value as KQML.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set: Option<(String, String)>,
}

/// How the asker's node keeps a question.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Asked {
    pub kind: QuestionKind,
    pub is_direct: bool,
    pub seconds: Option<f64>,
    /// The serial number by which the question can be recalled.
    pub serial: Option<u64>,
}

impl<T> From<&Ask<T>> for Asked {
    fn from(ask: &Ask<T>) -> Self {
        Asked {
            kind: ask.mode.kind,
            is_direct: !ask.mode.is_round,
            seconds: ask.timeout.map(|timeout| timeout.as_secs_f64()),
            serial: None,
        }
    }
}

/// All that a node says of one of its agents, apart from its interests.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Profile {
    pub name: String,
    /// The revision at which its name was claimed. Of two claims to a name, the later wins.
    pub claim: u64,
    pub tenure: Tenure,
    pub level: Option<Level>,
    pub groups: Vec<String>,
    pub conversations: Vec<String>,
    pub status: Option<String>,
    pub skills: Option<Vec<String>>,
    pub is_tap: bool,
    #[serde(default)]
    pub is_page: bool,
    pub is_durable: bool,
    pub token_digest: Option<String>,
    /// Whether all its interests follow, in place of any that are known.
    pub is_whole: bool,
}

/// One entry of a batch: mail, or news of the sending node.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Item {
    /// This many messages, each for its `:receiver` alone, and none a question.
    Direct(usize),
    /// One message.
    Mail {
        to: Vec<Recipient>,
        level: Level,
        asked: Option<Asked>,
        /// The protocol of the run in which the sending node has judged it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        protocol: Option<String>,
    },
    /// An agent's part in a question has failed since it was asked.
    Failed {
        agent: String,
        asker: String,
        label: String,
        why: Why,
        /// Whether it was a reply that failed, and not the agent.
        #[serde(default)]
        is_reply_lost: bool,
    },
    Recall(Recall),
    /// The sender has opened a record of a question, and the asker's node may not know that.
    Recorded(RecordKey),
    /// No question that fits this key is open on the asker's node any more.
    Over {
        key: RecordKey,
        /// Whether a reply that still comes has to be dropped.
        is_late: bool,
    },
    /// An update for this subscription did not get through, so the subscription has to end.
    Missed {
        agent: String,
        number: u64,
        why: Why,
    },
    /// A durable agent that has just returned still owes this answer.
    Owed {
        agent: String,
        asker: String,
        label: String,
        asked: Asked,
    },
    Agent(Box<Profile>),
    /// The agent `stays` if it is durable and only away.
    Left {
        agent: String,
        stays: bool,
    },
    /// One message, which is a subscription or an advert.
    Interest {
        agent: String,
        number: u64,
    },
    Withdrawn {
        agent: String,
        number: u64,
    },
    Group {
        name: String,
        parent: Option<String>,
    },
    State {
        conversation: String,
        key: String,
        value: String,
        stamp: Stamp,
    },
    /// The sender may have stored mail for this agent, which has returned or moved.
    Stored {
        agent: String,
    },
    /// The end of the snapshot with which a session begins.
    Whole {
        address: String,
    },
}
