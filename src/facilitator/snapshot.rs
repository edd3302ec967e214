//! Looking at the facilitator's state, from Rust and from KQML.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::Facilitator;
use super::interests::Interests;
use super::requests::newest_that_fit;
use crate::bus::{Counts, MailboxId};
use crate::message::{Level, Message};
use crate::syntax::{ExprBuf, Name, Writer, shorten};

const MAX_DEAD_LETTERS: usize = 1000;
const MAX_DEAD_BYTES: usize = 16 << 20;
/// How many of an agent's subscriptions, and of its adverts, are spelled out.
const MAX_LISTED: usize = 20;

/// An agent, as the facilitator sees it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AgentInfo {
    /// Its name.
    pub name: Name,
    /// The level that it declared.
    pub level: Option<Level>,
    /// The groups that it joined.
    pub groups: Vec<Name>,
    /// The messages waiting for its connection.
    pub queued: usize,
    /// The node that it is on, if there are several.
    pub node: Option<String>,
    /// If it is durable and its mail is on this facilitator's disk, the messages that it has not confirmed.
    pub stored: Option<u64>,
    /// Whether it is durable and has no connection.
    pub is_away: bool,
    /// If it is an A2A agent, the skills on its card, once that has been fetched.
    pub skills: Vec<String>,
    /// Its first 20 subscriptions, and how many it has.
    pub subscriptions: (Vec<String>, usize),
    /// Its first 20 adverts, and how many it has.
    pub adverts: (Vec<String>, usize),
}

/// A question that has not ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenQuestion {
    /// Who asked.
    pub asker: Name,
    /// Its label.
    pub label: Name,
    /// Who has been asked and has not finished.
    pub waiting_for: Vec<Name>,
    /// Whether anyone has answered.
    pub has_answers: bool,
    /// The time until its deadline.
    pub time_left: Option<Duration>,
}

/// A breaker that has opened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenBreaker {
    /// Whose questions fail at once. For an A2A agent that is everyone's, and this is `*`.
    pub asker: Name,
    /// Who is being spared them.
    pub receiver: Name,
    /// The time until a probe is let through.
    pub time_left: Duration,
}

/// A message that could not be delivered.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeadLetter {
    /// The message.
    pub message: Message,
    /// Why, as in `:reason`.
    pub reason: &'static str,
}

/// The facilitator's state in numbers.
#[cfg(feature = "web")]
pub(crate) struct Gauges {
    pub connections: usize,
    pub agents: usize,
    pub open_questions: usize,
    pub open_breakers: usize,
    pub held_bytes: usize,
    pub stored: crate::bus::Backlog,
    pub failed_commits: u64,
    pub is_store_failing: bool,
    pub nodes: Vec<super::nodes::NodeInfo>,
    pub dead_letters: BTreeMap<&'static str, u64>,
    pub failed_answers: BTreeMap<&'static str, u64>,
}

#[derive(Default)]
pub(super) struct DeadLetters {
    letters: VecDeque<DeadLetter>,
    bytes: usize,
    /// All that there have been, by reason.
    counts: BTreeMap<&'static str, u64>,
}

impl DeadLetters {
    pub fn keep(&mut self, message: Message, reason: &'static str) {
        self.bytes += message.weight();
        *self.counts.entry(reason).or_default() += 1;
        self.letters.push_back(DeadLetter { message, reason });
        while self.letters.len() > MAX_DEAD_LETTERS
            || self.bytes > MAX_DEAD_BYTES && self.letters.len() > 1
        {
            self.bytes -= self.letters.pop_front().map_or(0, |oldest| oldest.message.weight());
        }
    }
}

fn listed(interests: &Interests) -> (Vec<String>, usize) {
    let texts = interests
        .by_number
        .values()
        .take(MAX_LISTED)
        .map(|held| shorten(held.spelling(), 200).into());
    (texts.collect(), interests.by_number.len())
}

fn names<'a>(writer: &'a mut Writer, key: &str, names: &[Name]) -> &'a mut Writer {
    writer.key(key).list(names, |list, name| list.atom(name.as_str()))
}

fn seconds(writer: &mut Writer, left: Duration) -> &mut Writer {
    writer.key("seconds-left").number(format_args!("{:.1}", left.as_secs_f64()))
}

fn counts(writer: &mut Writer, counts: Counts) -> &mut Writer {
    writer
        .key("sent")
        .number(counts.sent)
        .key("received")
        .number(counts.received)
        .key("refused")
        .number(counts.refused)
}

impl Facilitator {
    /// The agents that have names of their own, in order of arrival.
    pub fn agents(&self) -> Vec<AgentInfo> {
        self.first_agents(usize::MAX)
    }

    pub(crate) fn first_agents(&self, most: usize) -> Vec<AgentInfo> {
        let described = self.named_agents().take(most).filter_map(|id| {
            let (agent, member) = (self.agents.get(id)?, self.router.member(id)?);
            Some(AgentInfo {
                name: member.name.clone(),
                level: member.level,
                groups: agent.groups.iter().cloned().collect(),
                queued: self.router.mail.depth(member.mailbox).0,
                node: self.node_of(agent.connection),
                stored: self
                    .router
                    .durables
                    .of(id)
                    .filter(|_| self.space.is_none())
                    .map(|durable| durable.stored.count),
                is_away: agent.connection == MailboxId::AWAY,
                skills: agent.skills.clone().unwrap_or_default(),
                subscriptions: listed(&agent.subscriptions),
                adverts: listed(&agent.adverts),
            })
        });
        described.collect()
    }

    /// The oldest `most` questions that are open.
    pub fn open_questions(&self, most: usize) -> Vec<OpenQuestion> {
        let described = self.router.open_requests(most).into_iter().map(|request| OpenQuestion {
            asker: self.router.name(request.ask.asker),
            label: request.label.clone(),
            waiting_for: request.silent,
            has_answers: request.has_answers,
            time_left: request.due.map(|due| due.since(self.now)),
        });
        described.collect()
    }

    /// The breakers that are open, or are waiting for a probe.
    pub fn open_breakers(&self) -> Vec<OpenBreaker> {
        let described = self.router.open_breakers().map(|(asker, receiver, until)| OpenBreaker {
            asker: if asker == receiver && self.is_gateway(asker) {
                "*".into()
            } else {
                self.router.name(asker)
            },
            receiver: self.router.name(receiver),
            time_left: until.since(self.now),
        });
        described.collect()
    }

    /// The last 1,000 dead letters, oldest first.
    pub fn dead_letters(&self) -> Vec<DeadLetter> {
        self.dead_letters.letters.iter().cloned().collect()
    }

    #[cfg(feature = "web")]
    pub(crate) fn gauges(&self) -> Gauges {
        let durables = &self.router.durables;
        Gauges {
            connections: self.connections.len(),
            agents: self.named_agents().count(),
            open_questions: self.router.open_request_count(),
            open_breakers: self.router.open_breakers().count(),
            held_bytes: self.router.mail.bytes(),
            stored: durables.total(),
            failed_commits: durables.failures.0,
            is_store_failing: durables.is_failing,
            nodes: self.nodes(),
            dead_letters: self.dead_letters.counts.clone(),
            failed_answers: self.failed_answers.clone(),
        }
    }

    pub(super) fn list_agents(&self, in_detail: bool) -> ExprBuf {
        let mut writer = Writer::new();
        writer.list(self.agents(), |list, agent| {
            if !in_detail {
                return list.atom(agent.name.as_str());
            }
            list.open().word("agent").key("name").atom(agent.name.as_str());
            list.key("level").word(agent.level.unwrap_or(Level::Operational).as_str());
            names(list, "groups", &agent.groups).key("queued").number(agent.queued);
            agent.node.iter().for_each(|node| _ = list.key("node").atom(node));
            agent.stored.iter().for_each(|stored| _ = list.key("stored").number(stored));
            if agent.stored.is_some() || agent.is_away {
                list.key("away").word(if agent.is_away { "t" } else { "nil" });
            }
            if !agent.skills.is_empty() {
                list.key("skills").list(&agent.skills, |list, skill| list.atom(skill));
            }
            list.key("subscriptions")
                .number(agent.subscriptions.1)
                .key("adverts")
                .number(agent.adverts.1)
                .close()
        });
        writer.finish()
    }

    pub(super) fn list_stats(&self) -> ExprBuf {
        let stats = self.stats();
        let mut writer = Writer::new();
        counts(writer.open(), stats.total());
        writer
            .key("unwanted")
            .number(stats.unwanted())
            .key("late-replies")
            .number(stats.late_replies());
        writer.key("connections").number(self.connections.len());
        writer.key("open-questions").number(self.router.open_request_count());
        writer.key("dead-letters").number(self.dead_letters.letters.len());
        writer.key("held-bytes").number(self.router.mail.bytes());
        writer.key("channels").list(stats.by_channel(), |list, (name, own)| {
            counts(list.open().atom(name), own).close()
        });
        writer.finish()
    }

    pub(super) fn list_questions(&self) -> ExprBuf {
        let mut writer = Writer::new();
        writer.list(self.open_questions(100), |list, question| {
            list.open().word("question").key("asker").atom(question.asker.as_str());
            names(
                list.key("label").atom(question.label.as_str()),
                "waiting-for",
                &question.waiting_for,
            );
            question.time_left.into_iter().fold(list, seconds).close()
        });
        writer.finish()
    }

    pub(super) fn list_breakers(&self) -> ExprBuf {
        let mut writer = Writer::new();
        writer.list(self.open_breakers().into_iter().take(1000), |list, breaker| {
            list.open().word("breaker").key("asker").atom(breaker.asker.as_str());
            seconds(list.key("receiver").atom(breaker.receiver.as_str()), breaker.time_left).close()
        });
        writer.finish()
    }

    pub(super) fn list_dead_letters(&self) -> ExprBuf {
        let letters = self.dead_letters();
        let mut writer = Writer::new();
        writer.list(newest_that_fit(&letters, |letter| &letter.message), |list, letter| {
            list.open().word("dead-letter").key("reason").word(letter.reason);
            list.key("message").expr(letter.message.performative().as_expr()).close()
        });
        writer.finish()
    }
}
