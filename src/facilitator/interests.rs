//! Subscriptions and adverts.

use std::collections::{BTreeMap, BTreeSet};

use super::Facilitator;
use super::intake::Incoming;
use super::names::{is_in_group, to_name};
use super::notices::{Label, Refusal};
use crate::bus::{AgentId, Interest, Target};
use crate::filter::Filter;
use crate::message::{Indexed, Message, Slot, Verb};
use crate::syntax::{Expr, Performative};

/// What an interest costs in memory beside its text, which is held in several forms.
const OVERHEAD_BYTES: usize = 512;
const COPIES: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Subscription,
    Advert,
}

pub(super) struct Held {
    pub filter: Filter,
    /// In lower case, or empty.
    label: String,
    /// The label that its deliveries answer, if it is a standing question.
    answers: Option<Label>,
    /// When it was last chosen, if it is an advert.
    pub turn: u64,
    /// The message that made it.
    pub source: Message,
}

impl Held {
    /// An advert as its agent wrote it, or a subscription as the filter that it comes to.
    pub fn spelling(&self) -> &str {
        let offer = self.source.content_expr().filter(|_| self.source.verb() == Verb::Advertise);
        offer.map_or(self.filter.as_str(), Expr::as_str)
    }

    fn weight(&self) -> usize {
        OVERHEAD_BYTES
            + self.source.weight()
            + COPIES * (self.filter.as_str().len() + self.label.len())
    }
}

/// One agent's subscriptions, or its adverts, each under its number.
#[derive(Default)]
pub(super) struct Interests {
    pub by_number: BTreeMap<u64, Held>,
    by_filter: BTreeMap<(String, String), u64>,
    by_label: BTreeSet<(String, u64)>,
}

impl Interests {
    pub fn is_empty(&self) -> bool {
        self.by_number.is_empty()
    }

    /// The one with this filter and label, or failing that all with this filter.
    fn like(&self, filter: &Filter, label: &str) -> Vec<u64> {
        let exact =
            self.by_filter.get(&(filter.to_string(), label.into())).filter(|_| !label.is_empty());
        let from_filter = self.by_filter.range((filter.to_string(), String::new())..);
        let alike = from_filter
            .take_while(|((own, _), _)| own == filter.as_str())
            .map(|(_, number)| *number);
        exact.map_or_else(|| alike.collect(), |number| vec![*number])
    }

    pub fn labelled(&self, label: &str) -> Vec<u64> {
        let label = label.to_ascii_lowercase();
        self.by_label
            .range((label.clone(), 0)..=(label, u64::MAX))
            .map(|(_, number)| *number)
            .collect()
    }
}

fn label_of(text: &Indexed) -> String {
    text.text(Slot::ReplyWith).unwrap_or_default().to_ascii_lowercase()
}

/// The content of a question such as `(ask-all :content C)`, unless it is a pattern.
fn standing_question(content: Expr<'_>) -> Option<Result<Expr<'_>, Refusal>> {
    let verb = Verb::bare(content.item(0)?.as_word()?).to_ascii_lowercase();
    let is_query = verb.starts_with("ask-") || verb.starts_with("stream-");
    let is_pattern = content.items().any(|item| item.is("&key") || item.is("."));
    let asked = || {
        content
            .get("content")
            .ok_or_else(|| Refusal::invalid("a standing question needs a :content"))
    };
    (is_query && !is_pattern).then(asked)
}

/// What a `subscribe`, `unsubscribe` or `monitor` selects, and whether it is a standing question.
fn selection(text: &Indexed) -> Result<(Filter, bool), Refusal> {
    let content = text.get(Slot::Content);
    let asked = if text.verb() == Verb::Monitor {
        content
    } else {
        content.and_then(standing_question).transpose()?
    };
    let parts = [
        text.get(Slot::Topic)
            .map(to_name)
            .transpose()?
            .map(|topic| Filter::any().on_topic(topic.as_str())),
        match asked {
            Some(asked) => Some(Filter::news(asked)),
            None => content.map(Filter::from_expr).transpose()?,
        },
        text.performative().get("filter").map(Filter::from_expr).transpose()?,
    ];
    let whole = parts.into_iter().flatten().reduce(|whole, part| whole.and(&part));
    Ok((
        whole.ok_or_else(|| {
            Refusal::invalid("say what is wanted, with :content, :filter or :topic")
        })?,
        asked.is_some(),
    ))
}

/// The `advertise` that a `deny` takes back. A `deny` that is a reply takes nothing back.
pub(super) fn denied_advert(text: &Indexed) -> Option<Expr<'_>> {
    let content = text.get(Slot::Content)?;
    let is_denial = text.verb() == Verb::Deny && text.get(Slot::InReplyTo).is_none();
    (is_denial && Verb::of(content.item(0)?.as_word()?) == Verb::Advertise).then_some(content)
}

fn offer(text: &Indexed) -> Result<Filter, Refusal> {
    let content =
        denied_advert(text).map_or(text.get(Slot::Content), |advert| advert.get("content"));
    let offer = content.and_then(Performative::from_expr);
    offer.map(|offer| Filter::advert(&offer)).ok_or_else(|| {
        Refusal::invalid(
            "an advert's :content is a message, such as (ask-one :content (price ?thing ?p))",
        )
    })
}

impl Facilitator {
    /// Acts on a `subscribe`, `monitor` or `advertise`. One that is restored has its `number`.
    pub(super) fn take_interest(
        &mut self,
        agent: AgentId,
        source: &Message,
        number: Option<u64>,
    ) -> Result<(), Refusal> {
        let (text, source) = (source.indexed(), source.clone());
        if text.verb() == Verb::Advertise {
            let held =
                Held { filter: offer(text)?, label: String::new(), answers: None, turn: 0, source };
            return self.hold(agent, Kind::Advert, held, number);
        }
        let (filter, is_standing) = selection(text)?;
        let answers = Label::of(text, Slot::ReplyWith).filter(|_| is_standing);
        self.hold(
            agent,
            Kind::Subscription,
            Held { filter, label: label_of(text), answers, turn: 0, source },
            number,
        )
    }

    pub(super) fn withdraw(&mut self, incoming: &Incoming, kind: Kind) -> Result<(), Refusal> {
        let (text, agent) = (incoming.message.indexed(), incoming.sender);
        let numbers = match kind {
            Kind::Advert => {
                let offer = offer(text)?;
                self.interests(agent, kind).map(|own| own.like(&offer, ""))
            }
            Kind::Subscription if text.verb() == Verb::Discard => self
                .interests(agent, kind)
                .map(|own| own.labelled(text.text(Slot::InReplyTo).unwrap_or_default())),
            Kind::Subscription => {
                let (filter, _) = selection(text)?;
                // A `monitor` has its content without the question around it.
                let monitored = text.get(Slot::Content).map(Filter::news);
                let like = |own: &Interests, filter: &Filter| own.like(filter, &label_of(text));
                self.interests(agent, kind).map(|own| {
                    let found = like(own, &filter);
                    monitored
                        .filter(|_| found.is_empty())
                        .map_or(found, |filter| like(own, &filter))
                })
            }
        };
        let numbers = numbers.filter(|numbers| !numbers.is_empty());
        let what = if kind == Kind::Advert { "advert" } else { "subscription" };
        let numbers = numbers.ok_or_else(|| {
            Refusal::invalid(format!("{} has no such {what}", incoming.message.sender()))
        })?;
        numbers.into_iter().for_each(|number| _ = self.release(agent, kind, number));
        Ok(())
    }

    fn interests(&mut self, agent: AgentId, kind: Kind) -> Option<&mut Interests> {
        let agent = self.agents.get_mut(agent)?;
        Some(if kind == Kind::Advert { &mut agent.adverts } else { &mut agent.subscriptions })
    }

    fn count_of(&mut self, agent: AgentId) -> Option<&mut usize> {
        Some(&mut self.connections.get_mut(self.agents.get(agent)?.connection)?.interests)
    }

    fn hold(
        &mut self,
        agent: AgentId,
        kind: Kind,
        held: Held,
        number: Option<u64>,
    ) -> Result<(), Refusal> {
        let key = (held.filter.to_string(), held.label.clone());
        let Some(own) = self.interests(agent, kind) else { return Ok(()) };
        if let Some(&same) = own.by_filter.get(&key) {
            // The first may not be on disk yet, and this one's receipt must not come before it is.
            self.note_interest(agent, same, Some(&held.source));
            return Ok(());
        }
        let (most, number) =
            (self.settings.max_subscriptions, number.unwrap_or_else(|| self.next_serial()));
        if self.count_of(agent).is_some_and(|count| *count >= most) {
            return Err(Refusal::too_large(format!(
                "a connection can hold at most {most} subscriptions and adverts"
            )));
        }
        self.check_entry_room(agent, &held.source)?;
        if !self.router.mail.recharge(0, held.weight()) {
            return Err(Refusal::too_large("the facilitator has no room for this"));
        }
        self.count_of(agent).into_iter().for_each(|count| *count += 1);
        self.note_interest(agent, number, Some(&held.source));
        let index =
            if kind == Kind::Advert { &mut self.adverts } else { &mut self.router.interests };
        index.insert(&held.filter, (agent, number));
        if let Some(own) = self.interests(agent, kind) {
            own.by_filter.insert(key, number);
            own.by_label.extend((!held.label.is_empty()).then(|| (held.label.clone(), number)));
            own.by_number.insert(number, held);
        }
        self.review_generalist(agent);
        Ok(())
    }

    pub(super) fn release(&mut self, agent: AgentId, kind: Kind, number: u64) -> Option<Held> {
        let own = self.interests(agent, kind)?;
        let held = own.by_number.remove(&number)?;
        own.by_filter.remove(&(held.filter.to_string(), held.label.clone()));
        own.by_label.remove(&(held.label.clone(), number));
        let index =
            if kind == Kind::Advert { &mut self.adverts } else { &mut self.router.interests };
        index.remove(&held.filter, (agent, number));
        self.router.mail.recharge(held.weight(), 0);
        self.note_interest(agent, number, None);
        self.count_of(agent).into_iter().for_each(|count| *count -= 1);
        self.review_generalist(agent);
        Some(held)
    }

    /// Ends an agent's subscriptions and adverts, or passes them to an `heir` on its connection.
    pub(super) fn give_up_interests(&mut self, agent: AgentId, heir: Option<AgentId>) {
        for kind in [Kind::Subscription, Kind::Advert] {
            while let Some(&number) =
                self.interests(agent, kind).and_then(|own| own.by_number.keys().next())
            {
                if let Some((held, heir)) = self.release(agent, kind, number).zip(heir) {
                    // It takes the room that was just freed.
                    let _ = self.hold(heir, kind, held, None);
                }
            }
        }
    }

    /// Sets `self.targets` to each subscriber once, or once for each of its standing questions.
    #[inline]
    pub(super) fn choose_subscribers(&mut self, message: &Message) {
        self.targets.clear();
        if self.router.interests.is_empty() {
            return;
        }
        let (groups, agents) = (&self.groups, &self.agents);
        let sender = if groups.is_empty() { None } else { self.router.find(message.sender()) };
        let in_group =
            |group: &str, _: &str| is_in_group(groups, sender.and_then(|id| agents.get(id)), group);
        let mut found = std::mem::take(&mut self.found);
        self.router.interests.find(message, &in_group, &mut found);
        found.sort_by_key(|(_, (agent, _))| *agent);
        for own in found.chunk_by(|(_, (left, _)), (_, (right, _))| left == right) {
            let (agent, before) = (own[0].1.0, self.targets.len());
            for (_, interest) in own {
                let copy = self.answering_copy(*interest);
                self.targets.extend(copy);
            }
            if self.targets.len() == before {
                self.targets.push(agent.into());
            }
        }
        self.found = found;
    }

    #[inline]
    fn answering_copy(&mut self, (agent, number): Interest) -> Option<Target> {
        let label =
            self.agents.get(agent)?.subscriptions.by_number.get(&number)?.answers.as_ref()?;
        Some(Target::amended(agent, Slot::InReplyTo, label.to_expr(), self.ids.next_serial()))
    }
}
