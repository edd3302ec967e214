//! The record of what became of a message.

use std::borrow::Cow;
use std::fmt;

use super::following::{Following, Need};
use super::progress::Progress;
use crate::conversation::FACILITATOR;
use crate::message::{Message, Timestamp};
use crate::router::Why;
use crate::syntax::Name;

/// How a message's audience was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Via {
    /// It names its receiver.
    Name,
    /// It names a group.
    Group,
    /// The facilitator acts on it.
    Facilitator,
    /// It names nobody, and answers an open question.
    Reply,
    /// It asks everyone.
    Round,
    /// It is for everyone.
    Broadcast,
    /// It goes to a conversation's participants.
    Conversation,
    /// It goes to whoever subscribed.
    Subscription,
    /// It goes to an advertiser.
    Advert,
    /// Its sender has a pipe open.
    Pipe,
    /// Its question had ended, so it was dropped.
    Late,
    /// The facilitator refused it.
    Refused,
    /// A recording says who got it.
    Recorded,
    /// It calls off a question that they were asked.
    CallOff,
}

impl fmt::Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Via::Name => "it is addressed by name",
            Via::Group => "it is addressed to a group",
            Via::Facilitator => "the facilitator acts on it",
            Via::Reply => "an answer finds its asker",
            Via::Round => "it asks everyone who may know",
            Via::Broadcast => "it is for everyone",
            Via::Conversation => "it goes to the conversation's other participants",
            Via::Subscription => "unaddressed mail goes to those who subscribed to it",
            Via::Advert => "it matches an advert",
            Via::Pipe => "its sender has a pipe open",
            Via::Late => "its question has already ended",
            Via::Refused => "the facilitator refused it",
            Via::Recorded => "the recording says so",
            Via::CallOff => "it calls off a question that they were asked",
        })
    }
}

/// What became of one message.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trace {
    /// The message, with its sender filled in and without any token.
    pub message: Message,
    /// The channel that the routing table chose.
    pub channel: String,
    /// The row of the table that chose it.
    pub why: Why,
    /// How its audience was chosen.
    pub via: Via,
    /// Who got it.
    pub delivered_to: Vec<Name>,
    /// Those of them who are away, so that it was only stored for them.
    pub stored_for: Vec<Name>,
    /// The `:sender` that it gave, if that was refused. The message then names its real sender.
    pub claimed: Option<Name>,
    /// The label of the question that it answers.
    pub answers: Option<Name>,
    /// What it did to runs of declared protocols. Only a [`Session`](super::Session), or a
    /// facilitator that serves the page, lists this.
    pub moves: Vec<Progress>,
    /// Whether it is what a connection sent, and not something that followed from that.
    pub(crate) is_original: bool,
    /// Its place among all messages that have passed, from 1.
    pub(crate) number: u64,
    /// Whether the page will be told when the question that it asks is closed.
    pub(crate) opens_question: bool,
    #[cfg_attr(not(feature = "web"), expect(dead_code))]
    pub(crate) need: Need,
    /// Whether the page should keep it longest, because its user typed it or it replies to them.
    #[cfg_attr(not(feature = "web"), expect(dead_code))]
    pub(crate) is_pinned: bool,
}

impl Trace {
    /// Who got it, as a log records that.
    pub(crate) fn receivers(&self) -> Cow<'_, [Name]> {
        match self.via {
            Via::Refused | Via::Late => Cow::Owned(vec![FACILITATOR.into()]),
            _ => Cow::Borrowed(&self.delivered_to),
        }
    }

    #[cfg(feature = "net")]
    pub(crate) fn weight(&self) -> usize {
        self.message.weight() + size_of_val(self.delivered_to.as_slice())
    }
}

/// A message that could not be delivered.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeadLetter {
    /// The message.
    pub message: Message,
    /// Why, as in `:reason`.
    pub reason: &'static str,
    /// Its row on the live page, if it has one.
    #[cfg_attr(not(feature = "web"), expect(dead_code))]
    pub(crate) number: Option<u64>,
}

/// What has happened since the observers last collected it.
#[derive(Default)]
pub(super) struct Observations {
    /// How many messages have passed, whether or not they were traced. With a page, exits count too.
    pub count: u64,
    /// Messages are traced from this time on. With none, nobody is watching.
    pub wanted_from: Option<Timestamp>,
    pub traces: Vec<Trace>,
    /// The agents to report as having left, each with the number of the last message before that.
    pub departures: Vec<(u64, Name)>,
    pub dead_letters: Vec<DeadLetter>,
    pub following: Following,
}

impl Observations {
    /// Marks the first message after this number as the one that a connection sent.
    pub fn mark_original(&mut self, after: u64) {
        if let Some(trace) = self.traces.iter_mut().find(|trace| trace.number > after) {
            trace.is_original = true;
        }
    }

    /// Notes that the message with this number has opened a question.
    pub fn note_opened(&mut self, number: u64) {
        if self.following.is_on
            && let Some(trace) = self.traces.iter_mut().rfind(|trace| trace.number == number)
        {
            trace.opens_question = true;
            self.following.follow(number);
        }
    }

    pub fn note_exit(&mut self, agent: &Name) {
        if self.following.is_on {
            self.count += 1;
            self.following.exits.push((self.count, agent.clone()));
        }
    }
}
