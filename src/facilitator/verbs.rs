//! The verbs that the facilitator acts on itself.

use super::durable::is_ack;
use super::intake::{Incoming, Taken, check_addresses};
use super::interests::Kind;
use super::names::to_name;
use super::notices::{Label, Refusal};
use super::{FACILITATOR, Facilitator, Via};
use crate::bus::{Dispatch, Failure};
use crate::conversation::asks_everyone;
use crate::message::{Indexed, MessageType, Slot, Verb};
use crate::syntax::{ExprBuf, Name, Performative};

fn destination(incoming: &Incoming) -> Result<Name, Refusal> {
    let verb = incoming.message.verb().as_str();
    to_name(
        incoming
            .message
            .indexed()
            .get(Slot::To)
            .ok_or_else(|| Refusal::invalid(format!("{verb} needs a :to")))?,
    )
}

impl Facilitator {
    /// Whether a message with no receiver is the facilitator's to act on.
    #[inline]
    pub(super) fn is_for_facilitator(&self, incoming: &Incoming) -> bool {
        use Verb::*;
        match incoming.message.verb() {
            Register | Unregister | TransportAddress | Subscribe | Unsubscribe | Monitor
            | Advertise | Unadvertise | Broadcast | Forward | Pipe | Break | RecommendOne
            | RecommendAll | BrokerOne | BrokerAll | RecruitOne | RecruitAll => true,
            Discard => incoming
                .message
                .reply_to()
                .zip(self.agents.get(incoming.sender))
                .is_some_and(|(label, agent)| !agent.subscriptions.labelled(label).is_empty()),
            Deny => super::interests::denied_advert(incoming.message.indexed()).is_some(),
            Other => is_ack(incoming.message.indexed()),
            _ => false,
        }
    }

    pub(super) fn facilitate(&mut self, incoming: &Incoming) -> Result<Taken, Refusal> {
        use Verb::*;
        let message = &incoming.message;
        match message.verb() {
            Forward => return self.forward(incoming),
            Register | Unregister => return self.announce(incoming),
            _ => {}
        }
        self.router.count_handled(message, self.channel_of(incoming));
        if let Some(trace) = self.trace(message, Via::Facilitator) {
            trace.delivered_to.push(FACILITATOR.into());
        }
        match message.verb() {
            Subscribe | Monitor | Advertise => {
                self.take_interest(incoming.sender, message, None)?
            }
            Unsubscribe | Discard => self.withdraw(incoming, Kind::Subscription)?,

            Unadvertise => self.withdraw(incoming, Kind::Advert)?,
            Deny if self.is_for_facilitator(incoming) => self.withdraw(incoming, Kind::Advert)?,
            Broadcast => return self.broadcast(incoming),
            Pipe | Break => self.set_pipe(incoming)?,
            RecommendOne | RecommendAll | BrokerOne | BrokerAll | RecruitOne | RecruitAll => {
                return self.make_match(incoming);
            }
            Request => return self.serve_request(incoming).map(|()| Taken::Accepted),
            TransportAddress => self.move_listener(incoming)?,
            Other if is_ack(message.indexed()) => self.confirm(incoming)?,
            Tell if self.note_status(incoming) || self.settings.trips.is_some() => {}
            // An answer to something that the facilitator no longer waits for needs no more said.
            _ if message.kind() == MessageType::Response => {}
            _ => {
                return Err(Refusal::invalid(format!(
                    "the facilitator has no use for {}; to reach whoever does, leave out :receiver",
                    message.performative().verb()
                )));
            }
        }
        Ok(self.done(incoming))
    }

    /// A deadline makes any labelled message a question, so one that has no other answer gets `(ok)`.
    fn done(&mut self, incoming: &Incoming) -> Taken {
        if incoming.message.indexed().has(Slot::Timeout) && incoming.message.is_question() {
            self.reply_ok(&self.return_address(incoming.from, &incoming.message));
        }
        Taken::Accepted
    }

    /// Lets subscribers hear of a `register`, which has taken effect, or an `unregister`.
    fn announce(&mut self, incoming: &Incoming) -> Result<Taken, Refusal> {
        let message = &incoming.message;
        if message.verb() == Verb::Unregister {
            let leaver = self.own_agent(
                incoming.from,
                message.indexed().text(Slot::Name).unwrap_or(message.sender()),
            )?;
            self.remove_agent(leaver);
        }
        self.choose_subscribers(message);
        let channel = self.channel_of(incoming);
        let dispatch =
            Dispatch { message, channel, targets: Some(&self.targets), tie: None, ask: None };
        // The registration stands whether or not every subscriber could be told.
        if self.targets.is_empty()
            || self.router.send(dispatch, self.now, &mut self.report).is_err()
        {
            self.router.count_handled(message, channel);
            self.report.clear();
        }
        self.report.delivered.insert(0, self.me);
        self.trace_sent(message, Via::Facilitator, false);
        Ok(self.done(incoming))
    }

    /// The message in the content, as if its sender had sent it bare.
    pub(super) fn unwrap(&mut self, incoming: &Incoming) -> Result<Incoming, Refusal> {
        let verb = incoming.message.verb().as_str();
        let inner = incoming.message.content_expr().and_then(Performative::from_expr);
        let inner = Indexed::new(
            inner
                .ok_or_else(|| Refusal::invalid(format!("the :content of {verb} is a message")))?,
        );
        check_addresses(&inner)?;
        let sender = match inner.text(Slot::Sender) {
            Some(name) => self.identify(incoming.from, Some(name))?,
            None => incoming.sender,
        };
        let message = self.sign(inner, sender).map_err(|refused| refused.1)?;
        Ok(Incoming::new(incoming.from, sender, message))
    }

    fn broadcast(&mut self, incoming: &Incoming) -> Result<Taken, Refusal> {
        let inner = Incoming {
            outer_label: Label::for_failure(&incoming.message),
            ..self.unwrap(incoming)?
        };
        let everyone: Vec<_> = self.named_agents().collect();
        self.targets = self.addressed_copies(everyone);
        let (channel, is_round) = (self.channel_of(&inner), asks_everyone(inner.message.verb()));
        Ok(match self.deliver(&inner, channel, Via::Broadcast, None, is_round)? {
            Taken::Accepted if !inner.message.is_question() => self.done(incoming),
            taken => taken,
        })
    }

    fn forward(&mut self, incoming: &Incoming) -> Result<Taken, Refusal> {
        let to = destination(incoming)?;
        if to == FACILITATOR {
            return Err(Refusal::invalid(
                "the facilitator does not unwrap a forward; send it the message itself",
            ));
        }
        let origin = ExprBuf::from(incoming.message.sender());
        let message = self.amended(&incoming.message, &[("from", &origin)]);
        self.send_to(
            &Incoming::new(incoming.from, incoming.sender, message),
            to.as_str(),
            Via::Name,
        )
    }

    fn set_pipe(&mut self, incoming: &Incoming) -> Result<(), Refusal> {
        let to =
            (incoming.message.verb() == Verb::Pipe).then(|| destination(incoming)).transpose()?;
        if let Some(to) = to.as_ref().map(Name::as_str)
            && self.router.find(to).is_none()
            && !self.groups.exists(to)
        {
            return Err(Refusal::of(to, &Failure::UnknownAgent));
        }
        if let Some(agent) = self.agents.get_mut(incoming.sender) {
            agent.pipe = to;
        }
        Ok(())
    }
}
