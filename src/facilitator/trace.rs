//! The record of what became of a message.

use std::fmt;

use super::recent::TrafficSample;
use super::{Effect, Facilitator};
use crate::bus::Why;
use crate::message::Message;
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
    /// The label of the question that it answers.
    pub answers: Option<Name>,
    /// It is what a connection sent, and not something that followed from that.
    pub(crate) is_original: bool,
    /// Its number among recent traffic, if it is to be kept there.
    sighting: Option<u64>,
}

impl Trace {
    pub(crate) fn weight(&self) -> usize {
        self.message.weight() + size_of_val(self.delivered_to.as_slice())
    }
}

impl Facilitator {
    /// Begins the trace of a message, if anyone is watching.
    #[inline]
    pub(super) fn trace(&mut self, message: &Message, via: Via) -> Option<&mut Trace> {
        let sighting = self.recent.as_mut().and_then(|recent| recent.admit(message, self.now));
        if !self.settings.trace && self.taps.is_empty() && sighting.is_none() {
            return None;
        }
        let route = self.router.route(message);
        self.passed.push(Trace {
            message: message.clone(),
            channel: self.router.channels.name(route.channel).into(),
            why: route.why,
            via,
            delivered_to: Vec::new(),
            answers: None,
            is_original: false,
            sighting,
        });
        self.passed.last_mut()
    }

    /// Traces a message that has just been sent, with what the router reported.
    #[inline]
    pub(super) fn trace_sent(&mut self, message: &Message, via: Via, answers: bool) {
        if self.trace(message, via).is_some()
            && let Some(trace) = self.passed.last_mut()
        {
            trace.delivered_to =
                self.report.delivered.iter().map(|agent| self.router.name(*agent)).collect();
            trace.answers = message.reply_to().filter(|_| answers).map(Name::from);
            if trace.delivered_to.is_empty() && !self.report.refused.is_empty() {
                trace.via = Via::Refused;
            }
        }
    }

    #[inline]
    pub(super) fn mark_original(&mut self) {
        if let Some(first) = self.passed.first_mut() {
            first.is_original = true;
        }
    }

    pub(super) fn publish_traces(&mut self) {
        let passed = std::mem::take(&mut self.passed);
        self.feed_taps(&passed);
        for trace in &passed {
            if let Some((recent, number)) = self.recent.as_mut().zip(trace.sighting) {
                recent.keep(TrafficSample { number, at: self.now, trace: trace.clone() });
            }
        }
        if self.settings.trace {
            self.effects.extend(passed.into_iter().map(Effect::Passed));
        }
    }
}
