//! The live page's lists: open questions, runs, breakers, dead letters, nodes and agents.

use std::net::Ipv4Addr;
use std::time::Duration;

use serde_json::{Value, json};

use super::describe::{self, names, printable, words};
use crate::facilitator::{AgentInfo, DeadLetter, OpenBreaker, OpenQuestion, Progress};
use crate::net::server::Hub;

/// It is rounded up, so that 0 means that the time has run out.
fn seconds(left: Duration) -> f64 {
    left.as_secs_f64().ceil()
}

fn interests((listed, count): &(Vec<String>, usize)) -> Value {
    describe::list(listed.iter().map(|text| printable(text).into()), *count)
}

fn agent(agent: &AgentInfo) -> Value {
    json!({
        "name": printable(agent.name.as_str()),
        "groups": names(&agent.groups),
        "node": agent.node,
        "queued": agent.queued,
        "skills": agent.skills.iter().map(|skill| printable(skill)).collect::<Vec<_>>(),
        "stored": agent.stored,
        "is_away": agent.is_away,
        "subscriptions": interests(&agent.subscriptions),
        "adverts": interests(&agent.adverts),
    })
}

fn question(question: &OpenQuestion) -> Value {
    json!({
        "number": question.number,
        "asker": printable(question.asker.as_str()),
        "label": printable(question.label.as_str()),
        "waiting_for": names(&question.waiting_for),
        "seconds": question.time_left.map(seconds),
    })
}

/// A run's state, its agents, and what may come next.
pub(super) fn protocol_run(run: &Progress) -> Value {
    let agents = run.roles.iter().zip(&run.agents).map(|(role, agent)| {
        json!({"role": printable(role.as_str()), "name": printable(agent.as_str())})
    });
    json!({
        "protocol": printable(run.protocol.as_str()),
        "state": printable(run.state.as_str()),
        "agents": agents.collect::<Vec<_>>(),
        "conversation": run.conversation.as_deref().map(printable),
        "next": run.next.iter().map(|step| printable(step)).collect::<Vec<_>>(),
    })
}

fn breaker(breaker: &OpenBreaker) -> Value {
    json!({
        "asker": printable(breaker.asker.as_str()),
        "receiver": printable(breaker.receiver.as_str()),
        "seconds": seconds(breaker.time_left),
    })
}

fn dead_letter(DeadLetter { message, reason, number }: &DeadLetter) -> Value {
    json!({
        "number": number,
        "reason": reason,
        "from": printable(message.sender()),
        "to": message.recipient().map(printable),
        "words": words(message),
    })
}

/// A command that sends this facilitator a first message. With TLS or credentials it would need
/// more than is known here.
fn first_command(hub: &Hub) -> Option<String> {
    let mut address = hub.address;
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let is_plain = hub.options.tls.is_none() && hub.options.facilitator.credentials.is_none();
    is_plain.then(|| format!("echo '(tell :content (hello))' | kqml send --connect {address}"))
}

/// The facilitator's port, a first command to try, and the length of each list.
pub(super) fn summary(hub: &Hub) -> Value {
    let (gauges, letters) = hub.with(|facilitator, now| {
        facilitator.advance(now);
        (facilitator.snapshot().gauges(), facilitator.snapshot().dead_letter_count())
    });
    json!({
        "port": hub.address.port(),
        "command": first_command(hub),
        "letters_dropped": gauges.dead_letters.values().sum::<u64>() - letters as u64,
        "counts": {
            "open": gauges.open_questions,
            "letters": letters,
            "runs": gauges.open_runs,
            "breakers": gauges.open_breakers,
            "nodes": gauges.nodes.len(),
        },
    })
}

pub(super) fn agents(hub: &Hub) -> Vec<Value> {
    hub.with(|facilitator, _| facilitator.agents()).iter().map(agent).collect()
}

/// The length of the list with this name, and `count` of its items from `start` on.
pub(super) fn list(
    hub: &Hub,
    name: &str,
    start: usize,
    count: usize,
) -> Option<(usize, Vec<Value>)> {
    fn part<T>(
        all: &[T],
        start: usize,
        count: usize,
        describe: fn(&T) -> Value,
    ) -> (usize, Vec<Value>) {
        (all.len(), all.iter().skip(start).take(count).map(describe).collect())
    }
    Some(match name {
        "open" => {
            let (length, open) = hub.with(|facilitator, now| {
                facilitator.advance(now);
                let state = facilitator.snapshot();
                (state.gauges().open_questions, state.open_questions_from(start, count))
            });
            (length, open.iter().map(question).collect())
        }
        "runs" => {
            let (length, runs) = hub.with(|facilitator, _| {
                let state = facilitator.snapshot();
                (state.run_count(), state.runs_with_rows(start, count))
            });
            let described = runs.iter().map(|(run, number)| {
                let mut item = protocol_run(run);
                item["number"] = json!(number);
                item
            });
            (length, described.collect())
        }
        "letters" => {
            let mut letters = hub.with(|facilitator, _| facilitator.dead_letters());
            letters.reverse();
            part(&letters, start, count, dead_letter)
        }
        "breakers" => {
            let breakers = hub.with(|facilitator, now| {
                facilitator.advance(now);
                facilitator.open_breakers()
            });
            part(&breakers, start, count, breaker)
        }
        "nodes" => {
            let nodes = hub.with(|facilitator, _| facilitator.snapshot().nodes());
            part(&nodes, start, count, |node| {
                let address = printable(&node.address);
                json!({"id": node.id, "address": address, "state": node.state(), "agents": node.agents})
            })
        }
        _ => return None,
    })
}
