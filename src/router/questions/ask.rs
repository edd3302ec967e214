//! What the router is told of a question, and what it reports back.

use std::collections::BTreeSet;
use std::time::Duration;

use smallvec::SmallVec;

use crate::conversation::declared::RunId;
use crate::conversation::{
    self, Closure, Ending, Failure, Label, MAX_LABEL_BYTES, PartId, QuestionId, ReplyAddress,
    ReplyMode, no_provider, write_error, write_summary,
};
use crate::message::Message;
use crate::router::delivery::Ticket;
use crate::router::members::{AgentId, Location};
use crate::router::policy::ChannelId;
use crate::router::target::Amendment;
use crate::syntax::{ExprBuf, Name, Performative};

/// Where a question's answers go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answers {
    /// To the asker's mailbox.
    Mailbox,
    /// To the router's owner, as events.
    Collected,
    /// To a broker, as events, but only while the agent that it asks for has room for them.
    Relayed,
    /// To the asker's node, which keeps the question itself. This node only finds whom they are for.
    Forwarded,
}

/// How to keep track of one question.
#[derive(Clone, Debug)]
pub(crate) struct Ask<T> {
    /// The agent that answers are addressed to.
    pub asker: AgentId,
    /// The agent whose breakers and quota the question uses. It is the asker, except under a broker.
    pub owner: AgentId,
    /// The label by which the owner knows the question, if the responders are given another.
    pub own_label: Option<Label>,
    /// Whether they may be given another, so that no late answer is taken for this question's.
    pub may_relabel: bool,
    /// Whether the owner wants each reply that counts to say so.
    pub marks_replies: bool,
    pub mode: ReplyMode,
    pub answers: Answers,
    /// The time that each attempt may take.
    pub timeout: Option<Duration>,
    pub retries: u32,
    /// Whether it stays open until its deadline even if nobody is left to answer.
    pub awaits_newcomers: bool,
    /// The declared protocol of which it is a move.
    pub protocol: Option<Name>,
    /// Whether an `after` of that protocol has timed it out.
    pub has_expired: bool,
    /// The serial number of the item in which it came, if it is another node's.
    #[cfg(feature = "cluster")]
    pub serial: Option<u64>,
    /// What the router's owner needs in order to act on the question's answers and its end.
    pub context: T,
}

impl<T> Ask<T> {
    /// A question with no deadline, whose answers go to the asker's mailbox.
    pub fn new(asker: AgentId, mode: ReplyMode, context: T) -> Self {
        Ask {
            asker,
            owner: asker,
            own_label: None,
            may_relabel: true,
            marks_replies: false,
            mode,
            answers: Answers::Mailbox,
            timeout: None,
            retries: 0,
            awaits_newcomers: false,
            protocol: None,
            has_expired: false,
            #[cfg(feature = "cluster")]
            serial: None,
            context,
        }
    }

    /// Whether its responders' breakers count it. Only the asker's own node keeps breakers.
    pub(super) fn has_breakers(&self) -> bool {
        self.timeout.is_some() && self.answers != Answers::Forwarded
    }

    /// The memory that `message` takes as a question to this many agents, with its entries in the
    /// shared tables.
    pub(super) fn weigh(&self, message: &Message, responders: usize) -> usize {
        // Its entries by id, by owner and by deadline, in tables that may be half empty, and what the
        // allocator adds to its two boxes.
        const TABLE_BYTES: usize = 2 * size_of::<[(AgentId, u64, QuestionId); 3]>() + 32;
        const RESPONDER_BYTES: usize = size_of::<(AgentId, Name, Copies, Name, Ending)>() + 136;
        // Its label, and the conversation that its end will quote, are kept in a few forms.
        let conversation = message.conversation().map_or(0, |name| name.len().min(MAX_LABEL_BYTES));
        let labels = 4 * (message.id().len() + conversation);
        let kept = if self.retries > 0 { message.weight() } else { 0 };
        size_of::<(Question<T>, Self)>()
            + TABLE_BYTES
            + labels
            + kept
            + responders * RESPONDER_BYTES
    }
}

pub(super) type Question<T> = conversation::Question<AgentId, Kept<T>, Copies>;

/// What the router keeps with each question.
#[derive(Debug)]
pub(super) struct Kept<T> {
    pub ask: Box<Ask<T>>,
    /// Whose quota it counts against, and for how much memory.
    pub payer: Location,
    pub weight: usize,
    /// The message and its channel, if there may be retries.
    pub message: Option<(Message, ChannelId)>,
    pub attempt: u32,
    /// Whether it is waiting to begin the next attempt, and not for answers.
    pub is_backing_off: bool,
    pub has_lost_reply: bool,
    /// The responders that were unknown when the question was asked.
    pub newcomers: BTreeSet<AgentId>,
}

impl<T> Kept<T> {
    pub fn new(
        ask: Box<Ask<T>>,
        payer: Location,
        (message, channel): (&Message, ChannelId),
        responders: usize,
    ) -> Self {
        Kept {
            payer,
            weight: ask.weigh(message, responders),
            message: (ask.retries > 0).then(|| (message.clone(), channel)),
            attempt: 0,
            is_backing_off: false,
            has_lost_reply: false,
            newcomers: BTreeSet::new(),
            ask,
        }
    }

    pub fn has_retries(&self) -> bool {
        self.attempt < self.ask.retries
    }
}

/// What has become of one responder's copies of a question.
#[derive(Debug, Default)]
pub(super) struct Copies {
    /// Where each was put.
    pub tickets: SmallVec<[Ticket; 1]>,
    /// Why the last attempt did not reach it.
    pub undelivered: Option<Failure>,
    /// How its copy differs. This is kept only while there may be a retry.
    pub amendment: Option<Box<Amendment>>,
    /// The run in which it was asked.
    pub run: Option<RunId>,
}

/// One responder's part in one open question.
pub(crate) type Correlation = PartId<AgentId>;

/// A responder whose part in a question has been called off.
#[derive(Debug)]
pub(crate) struct CalledOff {
    pub responder: AgentId,
    /// The label that it was given, if that is not the one that the question's owner knows.
    pub label: Option<Name>,
    pub is_brokered: bool,
}

/// Whether a message answers a question.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Match {
    /// It answers none, and is an ordinary message.
    None,
    /// It answers this open question.
    Open(Correlation),
    /// Its question has ended, so it must not be delivered.
    Late,
    /// It names no asker, and its label fits several.
    Ambiguous,
    /// It answers a question of this asker's that has ended without it: another reply came first, or
    /// its sender is a newcomer. The asker gets it as an ordinary message.
    Unawaited(AgentId),
}

impl Match {
    pub fn open(self) -> Option<Correlation> {
        if let Match::Open(question) = self { Some(question) } else { None }
    }
}

/// How a question ended.
#[derive(Debug)]
pub(crate) struct Outcome<T> {
    pub ask: Box<Ask<T>>,
    /// How each responder finished, in the order that it happened.
    pub endings: Vec<(Name, Ending)>,
    /// The label that the responders were given, and those of them who had not finished.
    pub label: Name,
    pub unfinished: Vec<AgentId>,
    /// Whether a responder failed because its reply could not be passed on.
    pub has_lost_reply: bool,
    pub closure: Closure,
}

impl<T> Outcome<T> {
    /// What tells the asker of this end, unless a reply has done so or the asker has ended it.
    pub fn notice(&self, to: &ReplyAddress) -> Option<Performative> {
        match (self.closure, self.endings.last()) {
            (Closure::Settled | Closure::CalledOff | Closure::Abandoned, _) => None,
            _ if self.ask.mode.is_round => Some(write_summary(to, &self.endings)),
            (_, Some((name, Ending::Failed(failure)))) => {
                let error = write_error(to, (name, failure), self.has_lost_reply);
                Some(match &self.ask.protocol {
                    Some(name) => error.set("protocol", ExprBuf::from(name.as_str()).as_expr()),
                    None => error,
                })
            }
            _ => Some(no_provider(to)),
        }
    }
}

/// Something that the router's owner has to act on.
#[derive(Debug)]
pub(crate) enum Event<T> {
    /// An answer that goes to no mailbox.
    Answer { ask: Box<Ask<T>>, message: Message },
    /// One responder of a standing question has failed, and others go on.
    Dropout { ask: Box<Ask<T>>, responder: Name, failure: Failure },
    /// What one of its agents is to be told of a run.
    Notice { to: AgentId, notice: Performative },
    /// The end of a question. Each question has exactly one.
    Closed(Outcome<T>),
}
