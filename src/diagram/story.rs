//! What happened: who got each message, what it answers, and what caused it.

use std::collections::{HashMap, HashSet};

use super::caption::{Tone, is_receipt};
use crate::facilitator::{Trace, Via};
use crate::filter::Filter;
use crate::message::{Message, Verb};
use crate::syntax::Name;

const MAX_SHOWN: usize = 100_000;
/// Those that are not shown are kept only if they are questions, for replies to be tied to.
const MAX_KEPT: usize = 1_000_000;
const MAX_KEPT_BYTES: usize = 1 << 30;
const MAX_ASKERS: usize = 16;
const FACILITATOR: &str = "facilitator";

#[derive(Debug)]
pub(super) struct Step {
    pub message: Message,
    pub to: Vec<Name>,
    /// The place of the message that it answers.
    pub answers: Option<usize>,
    replies: Vec<Reply>,
    is_round: bool,
    /// The session's facilitator said it, and not the transcript.
    is_simulated: bool,
    /// It has the label that was asked for, or follows from one that has.
    is_in_thread: bool,
    is_shown: bool,
}

#[derive(Debug)]
struct Reply {
    from: Name,
    is_simulated: bool,
}

#[derive(Debug, Default)]
pub(super) struct Story {
    pub steps: Vec<Step>,
    pub left_out: usize,
    by_label: HashMap<Name, Vec<usize>>,
    /// The last few questions that each agent has been asked and has not answered.
    in_hand: HashMap<Name, Vec<usize>>,
    /// The transcript is a log that holds what its own facilitator said.
    has_notices: bool,
    shown: usize,
    bytes: usize,
}

fn remember(list: &mut Vec<usize>, place: usize) {
    list.drain(..(list.len() + 1).saturating_sub(MAX_ASKERS));
    list.push(place);
}

/// Those who were asked, according to the message that closes a round.
fn roll_call(message: &Message) -> Option<Vec<Name>> {
    let lists = ["answered", "declined", "failed"].map(|key| message.performative().get(key));
    let items =
        lists.into_iter().collect::<Option<Vec<_>>>()?.into_iter().flat_map(|list| list.items());
    let names = items.map(|item| Name::from(&*item.item(0).unwrap_or(item).text()));
    (message.verb() == Verb::Eos && message.sender() == FACILITATOR).then(|| names.collect())
}

impl Story {
    pub fn add(&mut self, traces: &[Trace], filter: Option<&Filter>, label: Option<&Name>) {
        let mut follows_thread = false;
        for trace in traces {
            let message = &trace.message;
            let is_notice = message.sender() == FACILITATOR;
            self.has_notices |= is_notice && trace.is_original;
            if trace.is_original && self.repeats_last(message) {
                return;
            }
            let answers = self.question_for(trace);
            let labels = [Some(message.id()), message.reply_to(), message.conversation()];
            let is_in_thread = follows_thread && message.reply_to().is_none()
                || label.is_none_or(|label| labels.iter().flatten().any(|own| label == own))
                || answers
                    .or_else(|| self.cause_of(message))
                    .is_some_and(|cause| self.steps[cause].is_in_thread);
            follows_thread |= is_in_thread && trace.is_original;
            let step = Step {
                message: message.clone(),
                to: self.audience(trace),
                answers,
                replies: Vec::new(),
                is_round: trace.via == Via::Round
                    || matches!(message.verb(), Verb::AskAll | Verb::StreamAll),
                is_simulated: is_notice && !trace.is_original,
                is_in_thread,
                is_shown: is_in_thread && filter.is_none_or(|filter| filter.matches(message)),
            };
            answers.into_iter().for_each(|question| self.tie(&step, question));
            self.keep(step);
        }
    }

    /// A log holds both a `broadcast` and the message in it, which playing the first has given.
    fn repeats_last(&self, message: &Message) -> bool {
        let [.., outer, inner] = &self.steps[..] else { return false };
        matches!(outer.message.verb(), Verb::Broadcast | Verb::RecruitOne | Verb::RecruitAll)
            && inner.message.performative() == message.performative()
    }

    fn audience(&self, Trace { message, delivered_to, via, is_original, .. }: &Trace) -> Vec<Name> {
        if *via == Via::Refused {
            return vec![FACILITATOR.into()];
        }
        if !delivered_to.is_empty() {
            return delivered_to.clone();
        }
        // A log does not say whom a broker asked, but the session has just asked the same.
        let is_brokered = *is_original && message.sender() == FACILITATOR && message.is_question();
        let twin = self.steps.last().filter(|last| is_brokered && last.is_simulated);
        message
            .recipient()
            .map(|name| vec![name.into()])
            .or(twin.map(|twin| twin.to.clone()))
            .unwrap_or_default()
    }

    fn question_for(&self, Trace { message, delivered_to, .. }: &Trace) -> Option<usize> {
        let places = self.by_label.get(&message.reply_to()?.into())?.iter().rev().copied();
        let places = places.filter(|place| self.is_real(&self.steps[*place]));
        let asker = |place: &usize| Name::from(self.steps[*place].message.sender());
        let got_it = |place: &usize| {
            message.recipient().is_some_and(|to| asker(place) == to)
                || delivered_to.contains(&asker(place))
        };
        let awaits_it = |place: &usize| {
            self.in_hand.get(&message.sender().into()).is_some_and(|own| own.contains(place))
        };
        let oldest_open = places.clone().filter(got_it).rfind(awaits_it);
        oldest_open
            .or_else(|| places.clone().find(got_it))
            .or_else(|| places.clone().find(|_| message.recipient().is_none()))
    }

    /// The question that its sender was asked last and has not answered.
    fn cause_of(&self, message: &Message) -> Option<usize> {
        let is_own_idea = message.reply_to().is_some() || Tone::of(message) == Tone::Routine;
        let open = self.in_hand.get(&message.sender().into()).filter(|_| !is_own_idea)?;
        open.iter().copied().rfind(|place| self.is_real(&self.steps[*place]))
    }

    fn tie(&mut self, Step { message, is_simulated, .. }: &Step, place: usize) {
        if is_receipt(message) || message.is_acknowledgement() {
            return;
        }
        let (question, from) = (&mut self.steps[place], Name::from(message.sender()));
        let ends_it = from == FACILITATOR || !question.is_round;
        for agent in question.to.iter().filter(|agent| ends_it || **agent == from) {
            self.in_hand
                .get_mut(agent)
                .into_iter()
                .for_each(|own| own.retain(|open| *open != place));
        }
        match roll_call(message).filter(|_| !is_simulated && question.to != [FACILITATOR]) {
            Some(asked) => question.to = asked,
            None if from != FACILITATOR
                && !question.to.contains(&from)
                && question.to != [FACILITATOR] =>
            {
                question.to.push(from.clone())
            }
            None => {}
        }
        if !question
            .replies
            .last()
            .is_some_and(|last| last.from == from && last.is_simulated == *is_simulated)
        {
            question.replies.push(Reply { from, is_simulated: *is_simulated });
        }
    }

    fn keep(&mut self, step: Step) {
        let is_labelled = step.message.performative().get("reply-with").is_some();
        let is_full =
            self.shown >= MAX_SHOWN || self.steps.len() >= MAX_KEPT || self.bytes >= MAX_KEPT_BYTES;
        if is_full || !step.is_shown && !is_labelled {
            self.left_out += usize::from(step.is_shown);
            return;
        }
        let place = self.steps.len();
        if is_labelled {
            remember(self.by_label.entry(step.message.id().into()).or_default(), place);
        }
        for agent in step.to.iter().filter(|_| step.message.is_question()) {
            remember(self.in_hand.entry(agent.clone()).or_default(), place);
        }
        self.shown += usize::from(step.is_shown);
        self.bytes += step.message.weight() + size_of_val(step.to.as_slice());
        self.steps.push(step);
    }

    fn is_real(&self, step: &Step) -> bool {
        !(step.is_simulated && self.has_notices)
    }

    pub fn shown(&self) -> impl Iterator<Item = (usize, &Step)> {
        self.steps.iter().enumerate().filter(|(_, step)| step.is_shown && self.is_real(step))
    }

    /// `None` if nothing more is owed on it. Otherwise those who are silent, if others have answered.
    pub fn silent<'a>(&self, step: &'a Step) -> Option<Vec<&'a Name>> {
        let replies = step.replies.iter().filter(|reply| !(reply.is_simulated && self.has_notices));
        let spoke: HashSet<_> = replies.map(|reply| &reply.from).collect();
        if !step.message.is_question() || spoke.contains(&Name::from(FACILITATOR)) {
            return None;
        }
        if spoke.is_empty() {
            return Some(Vec::new());
        }
        let silent: Vec<_> =
            step.to.iter().filter(|agent| step.is_round && !spoke.contains(agent)).collect();
        (!silent.is_empty()).then_some(silent)
    }
}
