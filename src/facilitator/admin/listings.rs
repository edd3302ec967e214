//! The facilitator's state, written as KQML.

use std::time::Duration;

use super::snapshot::Snapshot;
use crate::facilitator::core::Core;
use crate::facilitator::interests::{Interests, Kind};
use crate::message::{Level, Message};
use crate::router::Counts;
use crate::syntax::{ExprBuf, Name, Writer};

/// A list of messages is cut to this length, so that the answer fits in what its reader accepts.
const MAX_ANSWER_BYTES: usize = 8 << 20;
const MAX_QUESTIONS: usize = 100;
const MAX_RUNS: usize = 100;
const MAX_BREAKERS: usize = 1000;

fn write_names<'a>(writer: &'a mut Writer, key: &str, names: &[Name]) -> &'a mut Writer {
    writer.key(key).list(names, |list, name| list.atom(name.as_str()))
}

fn write_time_left(writer: &mut Writer, left: Duration) -> &mut Writer {
    writer.key("seconds-left").number(format_args!("{:.1}", left.as_secs_f64()))
}

fn write_counts(writer: &mut Writer, counts: Counts) -> &mut Writer {
    writer.key("sent").number(counts.sent);
    writer.key("received").number(counts.received);
    writer.key("refused").number(counts.refused)
}

/// The end of `all` that fits in an answer, and at least its last item.
fn newest_that_fit<T>(all: &[T], message: impl Fn(&T) -> &Message) -> &[T] {
    let mut bytes = 0;
    let too_many = all.iter().rposition(|item| {
        bytes += message(item).performative().as_str().len();
        bytes > MAX_ANSWER_BYTES
    });
    &all[too_many.map_or(0, |at| (at + 1).min(all.len() - 1))..]
}

pub(super) fn agents(state: &Snapshot<'_>, in_detail: bool) -> ExprBuf {
    let mut writer = Writer::new();
    writer.list(state.agents(usize::MAX), |list, agent| {
        if !in_detail {
            return list.atom(agent.name.as_str());
        }
        list.open().word("agent").key("name").atom(agent.name.as_str());
        list.key("level").word(agent.level.unwrap_or(Level::Operational).as_str());
        write_names(list, "groups", &agent.groups).key("queued").number(agent.queued);
        if let Some(node) = &agent.node {
            list.key("node").atom(node);
        }
        if let Some(stored) = agent.stored {
            list.key("stored").number(stored);
        }
        if agent.stored.is_some() || agent.is_away {
            list.key("away").word(if agent.is_away { "t" } else { "nil" });
        }
        if !agent.skills.is_empty() {
            list.key("skills").list(&agent.skills, |list, skill| list.atom(skill));
        }
        list.key("subscriptions").number(agent.subscriptions.1);
        list.key("adverts").number(agent.adverts.1).close()
    });
    writer.finish()
}

pub(super) fn stats(state: &Snapshot<'_>) -> ExprBuf {
    let (router, stats) = (&state.core.router, state.core.router.stats());
    let mut writer = Writer::new();
    write_counts(writer.open(), stats.total());
    writer.key("unwanted").number(stats.unwanted());
    writer.key("late-replies").number(stats.late_replies());
    writer.key("connections").number(state.core.directory.connection_count());
    writer.key("open-questions").number(router.questions().len());
    if router.runs().is_some() {
        writer.key("open-runs").number(state.run_count());
        writer.key("off-protocol").number(stats.off_protocol());
        writer.key("off-ontology").number(stats.off_ontology());
    }
    writer.key("dead-letters").number(state.observers.dead_letters().len());
    writer.key("held-bytes").number(router.mail().bytes());
    writer.key("channels").list(stats.by_channel(), |list, (name, own)| {
        write_counts(list.open().atom(name), own).close()
    });
    writer.finish()
}

pub(super) fn nodes(state: &Snapshot<'_>) -> ExprBuf {
    let mut writer = Writer::new();
    writer.list(&state.nodes(), |list, node| {
        list.open().word("node").key("id").atom(&node.id).key("address").string(&node.address);
        list.key("state").word(node.state()).key("agents").number(node.agents).close()
    });
    writer.finish()
}

pub(super) fn questions(state: &Snapshot<'_>) -> ExprBuf {
    let mut writer = Writer::new();
    writer.list(state.open_questions(MAX_QUESTIONS), |list, question| {
        list.open().word("question").key("asker").atom(question.asker.as_str());
        list.key("label").atom(question.label.as_str());
        write_names(list, "waiting-for", &question.waiting_for);
        if let Some(left) = question.time_left {
            write_time_left(list, left);
        }
        list.close()
    });
    writer.finish()
}

pub(super) fn runs(state: &Snapshot<'_>) -> ExprBuf {
    let mut writer = Writer::new();
    writer.list(state.runs(MAX_RUNS), |list, run| {
        list.open().word("run").key("protocol").word(run.protocol.as_str());
        list.key("state").word(run.state.as_str());
        list.key("agents").list(run.roles.iter().zip(&run.agents), |list, (role, agent)| {
            list.open().word(role.as_str()).atom(agent.as_str()).close()
        });
        if let Some(conversation) = &run.conversation {
            list.key("conversation").atom(conversation);
        }
        list.key("next").list(&run.next, |list, step| list.string(step)).close()
    });
    writer.finish()
}

pub(super) fn breakers(state: &Snapshot<'_>) -> ExprBuf {
    let mut writer = Writer::new();
    writer.list(state.open_breakers().into_iter().take(MAX_BREAKERS), |list, breaker| {
        list.open().word("breaker").key("asker").atom(breaker.asker.as_str());
        list.key("receiver").atom(breaker.receiver.as_str());
        write_time_left(list, breaker.time_left).close()
    });
    writer.finish()
}

pub(super) fn dead_letters(state: &Snapshot<'_>) -> ExprBuf {
    let letters = state.observers.dead_letters().to_vec();
    let mut writer = Writer::new();
    writer.list(newest_that_fit(&letters, |letter| &letter.message), |list, letter| {
        list.open().word("dead-letter").key("reason").word(letter.reason);
        list.key("message").expr(letter.message.performative().as_expr()).close()
    });
    writer.finish()
}

/// The newest of these messages that fit in an answer.
pub(super) fn messages(messages: &[Message]) -> ExprBuf {
    let shown = newest_that_fit(messages, |message| message);
    Writer::new().list(shown, |list, message| list.expr(message.performative().as_expr())).finish()
}

/// Each agent with the status that it last announced.
pub(super) fn statuses(core: &Core) -> ExprBuf {
    let mut list = Writer::message("status");
    for id in core.directory.named_agents() {
        list.open().atom(core.name(id).as_str());
        match core.directory.agent(id).and_then(|agent| agent.status.as_ref()) {
            Some(status) => list.expr(status.as_expr()),
            None if core.is_away(id) => list.word("away"),
            None => list.word("connected"),
        };
        list.close();
    }
    if !core.settings.dialect.has_trips_status_list {
        return list.finish();
    }
    for name in ["system", "facilitator"] {
        list.open().word(name).word("ready").close();
    }
    let list = list.finish();
    let mut capitals = list.as_expr().as_str().to_string();
    for word in list.as_expr().descendants().filter(|item| item.as_word().is_some()) {
        capitals[word.span_in(list.as_expr())].make_ascii_uppercase();
    }
    capitals.parse().unwrap_or(list)
}

/// Every subscription with its agent, cut short where it would no longer fit in an answer.
pub(super) fn subscriptions(core: &Core, interests: &Interests) -> ExprBuf {
    let mut list = Writer::new();
    list.open();
    for id in core.directory.agents() {
        for (_, held) in interests.of_kind(id, Kind::Subscription) {
            if list.len() > MAX_ANSWER_BYTES {
                return list.word("...").finish();
            }
            list.open().atom(core.name(id).as_str()).string(held.filter.as_str()).close();
        }
    }
    list.finish()
}
