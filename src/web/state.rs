//! The page's lists: agents, open questions and dead letters.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use super::run_blocking;
use super::traffic::{printable, samples, waiting};
use crate::diagram::caption;
use crate::facilitator::{AgentInfo, DeadLetter, OpenBreaker, OpenQuestion};
use crate::net::http::HttpError;
use crate::net::server::Hub;
use crate::syntax::Name;

const MAX_LISTED: usize = 100;
const MAX_BREAKERS: usize = 10;

fn names(names: &[Name]) -> Vec<String> {
    names.iter().take(MAX_LISTED).map(|name| printable(name.as_str())).collect()
}

fn interests((listed, count): &(Vec<String>, usize)) -> Value {
    json!({"listed": listed.iter().map(|text| printable(text)).collect::<Vec<_>>(), "count": count})
}

fn agent(agent: &AgentInfo, breakers: &[OpenBreaker]) -> Value {
    let mut own_breakers = Vec::new();
    for breaker in breakers.iter().filter(|each| each.receiver == agent.name).take(MAX_BREAKERS) {
        let asker = printable(breaker.asker.as_str());
        own_breakers.push(json!({"asker": asker, "seconds": breaker.time_left.as_secs()}));
    }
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
        "breakers": own_breakers,
    })
}

fn question(question: &OpenQuestion) -> Value {
    json!({
        "asker": printable(question.asker.as_str()),
        "label": printable(question.label.as_str()),
        "waiting_for": names(&question.waiting_for),
        "seconds": question.time_left.map(|left| left.as_secs()),
    })
}

fn dead_letter(DeadLetter { message, reason }: &DeadLetter) -> Value {
    json!({
        "reason": reason,
        "from": printable(message.sender()),
        "to": message.recipient().map(printable),
        "words": format!("{} {}", printable(message.performative().verb()), caption(message, 72)),
    })
}

/// The first items of a list, and how many it has in all.
fn list(items: impl Iterator<Item = Value>, count: u64) -> Value {
    json!({"listed": items.take(MAX_LISTED).collect::<Vec<_>>(), "count": count})
}

/// `GET /page/state`
pub(super) async fn describe(State(hub): State<Arc<Hub>>) -> Result<Json<Value>, HttpError> {
    let (gauges, agents, breakers, questions, letters, samples) = hub.with(|facilitator, now| {
        facilitator.advance(now);
        (
            facilitator.snapshot().gauges(),
            facilitator.snapshot().agents(MAX_LISTED),
            facilitator.open_breakers(),
            facilitator.open_questions(MAX_LISTED),
            facilitator.dead_letters(),
            samples(facilitator),
        )
    });
    run_blocking(move || {
        let nodes = gauges.nodes.iter().map(|node| {
            let address = printable(&node.address);
            json!({"id": node.id, "address": address, "state": node.state(), "agents": node.agents})
        });
        let agents = agents.iter().map(|each| agent(each, &breakers));
        let letters = letters.iter().rev().map(dead_letter);
        Json(json!({
            "nodes": {"listed": nodes.collect::<Vec<_>>(), "count": gauges.nodes.len()},
            "agents": list(agents, gauges.agents as u64),
            "questions": list(questions.iter().map(question), gauges.open_questions as u64),
            "waiting": waiting(&samples, &questions),
            "letters": list(letters, gauges.dead_letters.values().sum()),
        }))
    })
    .await
}
