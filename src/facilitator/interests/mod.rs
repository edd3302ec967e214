//! Interests: subscriptions and adverts.
//!
//! A subscription selects unaddressed mail for its agent. An advert offers to handle requests.

mod gaps;
mod holdings;
mod matchmaker;
mod selection;

use foldhash::{HashMap, HashSet};

pub(super) use holdings::Held;
#[cfg(feature = "net")]
pub(crate) use selection::{interest_of, updates_of};

use super::core::Core;
use super::refusal::Refusal;
use super::updates::Update;
use crate::conversation::{Label, denial};
use crate::filter::{Filter, Groups};
use crate::message::{Indexed, Message, Slot, Verb};
use crate::router::{AgentId, Change, Key, MailboxId, Record, Table, Target, Targets};
use gaps::Gaps;
use holdings::Holdings;
use matchmaker::Matchmaker;
use selection::{offer, selection};

/// A store that nodes share keeps all of a durable agent's interests in one entry of this size.
const MAX_SHARED_BYTES: usize = 256 << 10;
/// How many words and phrases one connection may search for. Each takes a pass over every message.
const MAX_PHRASES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Subscription,
    Advert,
}

impl Kind {
    pub const BOTH: [Kind; 2] = [Kind::Subscription, Kind::Advert];
}

/// One agent's holdings of each kind.
type Portfolio = [Holdings; Kind::BOTH.len()];

#[derive(Default)]
pub(super) struct Interests {
    by_agent: Table<AgentId, Portfolio>,
    /// How many interests the agents of each connection have together.
    by_connection: HashMap<MailboxId, usize>,
    matchmaker: Matchmaker,
    gaps: Gaps,
}

fn label_of(text: &Indexed) -> String {
    text.text(Slot::ReplyWith).unwrap_or_default().to_ascii_lowercase()
}

impl Interests {
    // Agents come and go.

    pub fn add_agent(&mut self, core: &Core, agent: AgentId) {
        self.by_agent.insert(agent, Portfolio::default());
        self.review_generalist(core, agent);
    }

    pub fn remove_agent(&mut self, core: &mut Core, agent: AgentId) {
        self.clear(core, agent);
        self.by_agent.remove(agent);
        self.matchmaker.set_generalist(agent, false);
    }

    /// Counts an agent's interests against the connection `to`, and no longer against `from`.
    pub fn move_agent(&mut self, core: &mut Core, agent: AgentId, to: Option<MailboxId>) {
        let (from, weight) =
            (core.connection_of(agent), self.of(agent).map(|(_, held)| held.weight()).sum());
        core.router.mail_mut().release(from, weight);
        core.router.mail_mut().charge(to, weight);
        let count = self.count(agent, Kind::Subscription) + self.count(agent, Kind::Advert);
        self.recount(from, |total| total - count);
        self.recount(to, |total| total + count);
        self.gaps.are_due = true;
    }

    /// Brings the list of generalists up to date after a change to an agent's adverts or tenure.
    pub fn review_generalist(&mut self, core: &Core, agent: AgentId) {
        let is_generalist = core.directory.is_named(agent) && self.count(agent, Kind::Advert) == 0;
        self.matchmaker.set_generalist(agent, is_generalist);
    }

    fn recount(&mut self, connection: Option<MailboxId>, change: impl FnOnce(usize) -> usize) {
        let Some(connection) = connection else { return };
        match change(self.by_connection.get(&connection).copied().unwrap_or(0)) {
            0 => self.by_connection.remove(&connection),
            total => self.by_connection.insert(connection, total),
        };
    }

    // Interests are made and ended.

    /// Acts on a `subscribe`, `monitor` or `advertise`. One that comes from the store or from
    /// another node has its `number` already.
    pub fn add(
        &mut self,
        core: &mut Core,
        agent: AgentId,
        source: &Message,
        number: Option<u64>,
    ) -> Result<(), Refusal> {
        let (text, source) = (source.indexed(), source.clone());
        if text.verb() == Verb::Advertise {
            let held = Held { filter: offer(text)?, source, label: String::new(), answers: None };
            return self.insert(core, agent, Kind::Advert, held, number);
        }
        let (filter, is_standing) = selection(text, &core.settings.dialect)?;
        let answers = if is_standing { Label::of(text, Slot::ReplyWith) } else { None };
        let held = Held { filter, source, label: label_of(text), answers };
        self.insert(core, agent, Kind::Subscription, held, number)
    }

    fn insert(
        &mut self,
        core: &mut Core,
        agent: AgentId,
        kind: Kind,
        held: Held,
        number: Option<u64>,
    ) -> Result<(), Refusal> {
        let Some(own) = self.holdings(agent, kind) else { return Ok(()) };
        if let Some(twin) = own.twin_of(&held) {
            // The twin may not be stored yet, and this one's receipt must not come before it is.
            record(core, agent, twin, Some(&held.source));
            return Ok(());
        }
        let number = number.unwrap_or_else(|| core.names.next_serial());
        self.check_room(core, agent, &held)?;
        let payer = core.connection_of(agent);
        if !core.router.mail_mut().reserve(payer, held.weight()) {
            return Err(Refusal::too_large(
                "memory is short, and the facilitator has no room for this",
            ));
        }
        self.recount(core.connection_of(agent), |total| total + 1);
        record(core, agent, number, Some(&held.source));
        match kind {
            Kind::Subscription => core.router.subscribe(&held.filter, (agent, number)),
            Kind::Advert => self.matchmaker.add_advert(&held.filter, (agent, number)),
        }
        if let Some(own) = self.by_agent.get_mut(agent) {
            own[kind as usize].insert(number, held);
        }
        self.review_generalist(core, agent);
        Ok(())
    }

    /// Checks the limits of a local agent. Those of any other have been checked by its own node.
    fn check_room(&self, core: &Core, agent: AgentId, added: &Held) -> Result<(), Refusal> {
        let Some(connection) = core.connection_of(agent) else { return Ok(()) };
        let most = core.settings.max_subscriptions;
        if self.by_connection.get(&connection).copied().unwrap_or(0) >= most {
            return Err(Refusal::too_large(format!(
                "a connection can hold at most {most} subscriptions and adverts"
            )));
        }
        if added.filter.phrase_count() > 0 {
            let names = core.directory.connection(connection).map_or(&[][..], |own| own.names());
            let others = names.iter().copied().filter(|id| *id != agent);
            let held = others.chain([agent]).filter_map(|id| self.by_agent.get(id)).flatten();
            if held.map(Holdings::phrases).sum::<usize>() + added.filter.phrase_count()
                > MAX_PHRASES
            {
                return Err(Refusal::too_large(format!(
                    "a connection's subscriptions can search for at most {MAX_PHRASES} words and phrases"
                )));
            }
        }
        let held = self.by_agent.get(agent).into_iter().flatten().map(Holdings::text_bytes);
        let bytes = held.sum::<usize>() + added.source.performative().as_str().len();
        if bytes > MAX_SHARED_BYTES
            && core.router.persistence().is_shared()
            && core.is_durable(agent)
        {
            return Err(Refusal::too_large(format!(
                "a durable agent's subscriptions and adverts can be at most {MAX_SHARED_BYTES} bytes long"
            )));
        }
        Ok(())
    }

    /// Acts on an `unsubscribe`, `discard` or `unadvertise`.
    pub fn withdraw(
        &mut self,
        core: &mut Core,
        agent: AgentId,
        kind: Kind,
        request: &Message,
    ) -> Result<(), Refusal> {
        let numbers = self.named_by(core, agent, kind, request.indexed())?;
        if numbers.is_empty() {
            let what = if kind == Kind::Advert { "advert" } else { "subscription" };
            return Err(Refusal::invalid(format!("{} has no such {what}", request.sender())));
        }
        for number in numbers {
            self.remove(core, agent, kind, number);
        }
        Ok(())
    }

    /// The interests that a withdrawal means.
    fn named_by(
        &self,
        core: &Core,
        agent: AgentId,
        kind: Kind,
        text: &Indexed,
    ) -> Result<Vec<u64>, Refusal> {
        let Some(own) = self.holdings(agent, kind) else { return Ok(Vec::new()) };
        if kind == Kind::Advert {
            return Ok(own.like(&offer(text)?, ""));
        }
        if text.verb() != Verb::Unsubscribe {
            return Ok(own.labelled(text.text(Slot::InReplyTo).unwrap_or_default()));
        }
        let label =
            text.text(Slot::InReplyTo).map_or_else(|| label_of(text), str::to_ascii_lowercase);
        let found = own.like(&selection(text, &core.settings.dialect)?.0, &label);
        match text.get(Slot::Content) {
            // The content may be that of a `monitor`, which has no question around it.
            Some(content) if found.is_empty() => Ok(own.like(&Filter::news(content), &label)),
            _ => Ok(found),
        }
    }

    pub fn remove(
        &mut self,
        core: &mut Core,
        agent: AgentId,
        kind: Kind,
        number: u64,
    ) -> Option<Held> {
        let held = self.by_agent.get_mut(agent)?[kind as usize].remove(number)?;
        match kind {
            Kind::Subscription => core.router.unsubscribe(&held.filter, (agent, number)),
            Kind::Advert => self.matchmaker.remove_advert(&held.filter, (agent, number)),
        }
        let payer = core.connection_of(agent);
        core.router.mail_mut().release(payer, held.weight());
        record(core, agent, number, None);
        self.recount(core.connection_of(agent), |total| total - 1);
        self.review_generalist(core, agent);
        Some(held)
    }

    fn remove_oldest(&mut self, core: &mut Core, agent: AgentId, kind: Kind) -> Option<Held> {
        let (number, _) = self.of_kind(agent, kind).next()?;
        self.remove(core, agent, kind, number)
    }

    /// Ends all of an agent's interests.
    pub fn clear(&mut self, core: &mut Core, agent: AgentId) {
        for kind in Kind::BOTH {
            while self.remove_oldest(core, agent, kind).is_some() {}
        }
    }

    /// As `clear`, but it stops after a short while. Returns whether there was anything to end.
    #[cfg(feature = "net")]
    pub fn clear_some(&mut self, core: &mut Core, agent: AgentId) -> bool {
        const STEP: usize = 200;
        let mut remove = |kind| self.remove_oldest(core, agent, kind).is_some();
        (0..STEP).take_while(|_| Kind::BOTH.into_iter().any(&mut remove)).count() > 0
    }

    /// Passes all of an agent's interests to another agent on the same connection.
    pub fn transfer(&mut self, core: &mut Core, from: AgentId, to: AgentId) {
        for kind in Kind::BOTH {
            while let Some(held) = self.remove_oldest(core, from, kind) {
                // It takes the room that has just been freed.
                let _ = self.insert(core, to, kind, held, None);
            }
        }
    }

    /// Journals all the interests of an agent that has just become durable.
    pub fn journal_all(&self, core: &mut Core, agent: AgentId) {
        for (number, held) in self.of(agent) {
            record(core, agent, number, Some(&held.source));
        }
    }

    // Interests are used.

    /// Each subscriber to `message` once, or once for each of its standing queries that match.
    /// A `deny` is also for the subscribers to what it amounts to.
    pub fn subscribers(&self, core: &mut Core, message: &Message) -> Targets {
        // Among strangers, a reply is for its asker alone, unless it is published under a topic.
        if core.settings.credentials.is_some()
            && message.reply_to().is_some()
            && message.topic().is_none()
        {
            return Targets::new();
        }
        let mut targets = self.subscribers_as_written(core, message);
        if let Some(meant) = denial(message)
            && core.settings.dialect.has_all_verbs
        {
            let told: HashSet<_> = targets.iter().map(|target| target.agent).collect();
            let others = self.subscribers_as_written(core, &meant).into_iter();
            targets.extend(others.filter(|target| !told.contains(&target.agent)));
        }
        targets
    }

    fn subscribers_as_written(&self, core: &mut Core, message: &Message) -> Targets {
        let mut targets = Targets::new();
        if !core.router.has_subscriptions() {
            return targets;
        }
        let has_groups = !core.directory.groups().is_empty();
        let sender = if has_groups { core.find(message.sender()) } else { None };
        let groups = || core.directory.groups_of(sender);
        let matches = core.router.subscribers(message, &Groups::new(&groups));
        targets.reserve(matches.len());
        for own in matches.chunk_by(|(_, (left, _)), (_, (right, _))| left == right) {
            let (_, (agent, _)) = own[0];
            let before = targets.len();
            let holdings = self.holdings(agent, Kind::Subscription);
            if let Some(holdings) = holdings.filter(|own| own.has_standing_queries()) {
                for (_, (_, number)) in own {
                    if let Some(label) =
                        holdings.get(*number).and_then(|held| held.answers.as_ref())
                    {
                        let serial = core.ids.next_serial();
                        targets.push(Target::amended(
                            agent,
                            Slot::InReplyTo,
                            label.to_expr(),
                            serial,
                        ));
                    }
                }
            }
            if targets.len() == before {
                targets.push(agent.into());
            }
        }
        targets
    }

    pub fn matchmaker(&mut self) -> &mut Matchmaker {
        &mut self.matchmaker
    }

    fn holdings(&self, agent: AgentId, kind: Kind) -> Option<&Holdings> {
        Some(&self.by_agent.get(agent)?[kind as usize])
    }

    pub fn count(&self, agent: AgentId, kind: Kind) -> usize {
        self.holdings(agent, kind).map_or(0, Holdings::len)
    }

    /// An agent's interests of one kind, with their numbers, oldest first.
    pub fn of_kind(&self, agent: AgentId, kind: Kind) -> impl Iterator<Item = (u64, &Held)> {
        self.holdings(agent, kind).into_iter().flat_map(Holdings::iter)
    }

    /// An agent's subscriptions, and then its adverts.
    pub fn of(&self, agent: AgentId) -> impl Iterator<Item = (u64, &Held)> {
        Kind::BOTH.into_iter().flat_map(move |kind| self.of_kind(agent, kind))
    }

    pub fn has_subscription_labelled(&self, agent: AgentId, label: &str) -> bool {
        self.holdings(agent, Kind::Subscription).is_some_and(|own| !own.labelled(label).is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.by_agent.len() == 0 && self.by_connection.is_empty() && self.matchmaker.is_empty()
    }
}

/// Tells the store and the other nodes that a local agent's interest has been made by `source`,
/// or without one, that it has ended.
fn record(core: &mut Core, agent: AgentId, number: u64, source: Option<&Message>) {
    if !core.is_here(agent) {
        return;
    }
    core.note_update(|| Update::Interest { agent, number, source: source.cloned() });
    if core.is_durable(agent) {
        let agent = core.name(agent);
        core.router.persistence_mut().journal_mut().note(|| match source {
            Some(source) => Record::Interest { agent, number, message: source.clone() }.into(),
            None => Change::Remove(Key::interest(agent.as_str(), number)),
        });
    }
}
