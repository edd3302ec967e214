//! Durable agents, who keep their names, interests and mail while they are away.

use std::ops::Range;

use super::Facilitator;
use super::access::same_secret;
use super::intake::{Incoming, Taken};
use super::names::Tenure;
use super::notices::{Refusal, ReturnAddress};
use crate::bus::{AgentId, Change, Key, MailboxId, Record};
use crate::message::{Indexed, Message, Slot, Verb};
use crate::syntax::{Expr, Name, Performative};

/// Past this, the end of a round goes out at once, to an agent that is not reading anyway.
const MAX_CLOSERS: usize = 10_000;

/// A message whose sender has yet to hear whether it was stored.
pub(super) struct Unsynced {
    pub from: MailboxId,
    pub message: Message,
    pub wants_receipt: bool,
    /// The numbers of the durable mail that it made.
    pub mail: Range<u64>,
    /// Where its receipt is, if that waits for other nodes too.
    pub hold: Option<u64>,
}

#[derive(Default)]
pub(super) struct Receipts {
    /// Makes what is stored of a token, from an agent's name and the token.
    pub digest: Option<fn(&str, &str) -> String>,
    pub waiting: Vec<Unsynced>,
    pub committing: Vec<Unsynced>,
    /// Whoever adds to the journal has to wait for the store.
    pub is_behind: bool,
    /// The journal's weight and the next delivery number, before the message in hand.
    mark: (usize, u64),
}

pub(super) fn is_ack(text: &Indexed) -> bool {
    Verb::bare(text.performative().verb()).eq_ignore_ascii_case("ack")
        && text
            .text(Slot::Receiver)
            .is_none_or(|name| name.eq_ignore_ascii_case(super::FACILITATOR))
}

pub(super) fn wants_durability(registration: &Indexed) -> bool {
    registration.performative().get("durable").is_some_and(Expr::is_true)
}

impl Facilitator {
    fn digest(&self, name: &Name, token: Option<&str>) -> Option<String> {
        Some(self.receipts.digest?(name.as_str(), token?))
    }

    /// Checks a `register`. Returns the agent, if it is one that was away.
    pub(super) fn check_durable(
        &self,
        from: MailboxId,
        registration: &Indexed,
        name: &Name,
        token: Option<&str>,
        is_proved: bool,
    ) -> Result<Option<AgentId>, Refusal> {
        let (durables, is_wanted) = (&self.router.durables, wants_durability(registration));
        if is_wanted && !durables.is_kept() {
            return Err(Refusal::invalid(
                "durable names need a facilitator that was started with --data",
            ));
        }
        let known = self
            .router
            .find(name.as_str())
            .and_then(|id| Some((id, durables.of(id)?, self.agents.get(id)?)));
        match known {
            None if is_wanted => durables.check_room().map(|()| None).map_err(Refusal::too_large),
            Some((id, durable, agent)) if agent.connection == MailboxId::AWAY => {
                if !is_wanted {
                    let comment = format!(
                        "the name {name} belongs to a durable agent, which returns with :durable t"
                    );
                    return Err(Refusal::new("name-taken", comment));
                }
                let given = self.digest(name, token).unwrap_or_default();
                if !is_proved && durable.token.as_ref().is_some_and(|own| !same_secret(own, &given))
                {
                    return Err(Refusal::not_authorized(format!(
                        "{name} must return with the token that it first gave"
                    )));
                }
                self.check_room_for_names(from, 1).map(|()| Some(id))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn make_durable(&mut self, id: AgentId, token: Option<&str>) {
        let Some(agent) = self.agents.get(id) else { return };
        let (is_new, groups) =
            (self.router.durables.of(id).is_none(), agent.groups.iter().cloned().collect());
        let held = agent.subscriptions.by_number.iter().chain(&agent.adverts.by_number);
        let held: Vec<_> =
            held.filter(|_| is_new).map(|(number, held)| (*number, held.source.clone())).collect();
        let token = self.digest(&self.router.name(id), token);
        self.router.open_durable(id, token, Some(groups));
        held.iter().for_each(|(number, source)| self.note_interest(id, *number, Some(source)));
    }

    /// Notes that an interest has been made, or with no `source` that it has ended.
    pub(super) fn note_interest(&mut self, id: AgentId, number: u64, source: Option<&Message>) {
        self.share_interest(id, number, source);
        if self.router.durables.of(id).is_some() && self.is_here(id) {
            let agent = self.router.name(id);
            self.router.durables.journal.note(|| match source {
                Some(source) => Record::Interest { agent, number, message: source.clone() }.into(),
                None => Change::Remove(Key::interest(agent.as_str(), number)),
            });
        }
    }

    /// Returns how many interests go with it.
    pub(super) fn move_agent(&mut self, id: AgentId, to: MailboxId) -> usize {
        self.router.member_mut(id).into_iter().for_each(|member| member.mailbox = to);
        let Some(agent) = self.agents.get_mut(id) else { return 0 };
        (agent.connection, agent.pipe, agent.status) = (to, None, None);
        agent.closers.clear();
        agent.subscriptions.by_number.len() + agent.adverts.by_number.len()
    }

    pub(super) fn bring_back(&mut self, id: AgentId, to: MailboxId) {
        let interests = self.move_agent(id, to);
        self.connections
            .get_mut(to)
            .into_iter()
            .for_each(|connection| connection.interests += interests);
        self.seat(id, to, Tenure::Registered);
    }

    /// What it has been asked stays open, since it may return in time to answer.
    pub(super) fn send_away(&mut self, id: AgentId) {
        self.note_departure(id, true);
        self.router.abandon_questions(id, self.now);
        if let Some(agent) = self.agents.get(id) {
            self.router.durables.close(id, agent.connection);
        }
        self.move_agent(id, MailboxId::AWAY);
    }

    /// Numbers are never shared, so an `ack` need not say which of a connection's names it is for.
    pub(super) fn confirm(
        &mut self,
        Incoming { from, message, .. }: &Incoming,
    ) -> Result<(), Refusal> {
        let names =
            self.connections.get(*from).into_iter().flat_map(|connection| &connection.names);
        let durable: Vec<_> =
            names.copied().filter(|id| self.router.durables.of(*id).is_some()).collect();
        if durable.is_empty() {
            return Err(Refusal::invalid("only a durable agent has mail to confirm"));
        }
        let number = message.indexed().text(Slot::Delivery).and_then(|number| number.parse().ok());
        let is_known = number
            .is_some_and(|number| durable.into_iter().all(|id| self.router.confirm(id, number)));
        is_known
            .then_some(())
            .ok_or_else(|| Refusal::invalid("ack needs the :delivery of a message that has come"))
    }

    /// A notice that must not overtake answers which are still on their way through the store.
    pub(super) fn notify_after_mail(
        &mut self,
        asker: AgentId,
        to: &ReturnAddress,
        notice: Performative,
    ) {
        let last = self.router.durables.undelivered(asker).filter(|_| !self.is_stopping);
        match last.zip(self.agents.get_mut(asker)) {
            Some((last, agent)) if agent.closers.len() < MAX_CLOSERS => {
                agent.closers.push_back((last, to.clone(), notice))
            }
            _ => self.notify(to, notice),
        }
    }

    #[inline]
    pub(super) fn mark_journal(&mut self) {
        if self.router.durables.is_kept() {
            self.receipts.mark = (self.router.journal_bytes(), self.router.durables.next_number);
        }
    }

    #[inline]
    pub(super) fn has_changed_store(&mut self) -> bool {
        self.router.journal_bytes() > self.receipts.mark.0
    }

    pub(super) fn await_store(&mut self, Incoming { from, message, .. }: &Incoming, taken: Taken) {
        let wants_receipt = taken == Taken::Accepted && message.indexed().has(Slot::Receipt);
        let hold = wants_receipt.then(|| self.join_hold(*from, message)).flatten();
        self.receipts.waiting.push(Unsynced {
            from: *from,
            message: message.clone(),
            wants_receipt: wants_receipt && hold.is_none(),
            mail: self.receipts.mark.1..self.router.durables.next_number,
            hold,
        });
        self.router.durables.journal.bytes += message.weight();
        self.connections.get_mut(*from).into_iter().for_each(|connection| connection.unsynced += 1);
        if self.router.is_journal_full() {
            self.receipts.is_behind = true;
            self.router.mail.congested = Some((MailboxId::STORE, self.now));
        }
    }
}
