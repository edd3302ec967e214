//! The page's lists: agents, open questions and dead letters.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use super::aside;
use super::traffic::{samples, shown, waiting};
use crate::diagram::caption;
use crate::facilitator::{AgentInfo, DeadLetter, OpenBreaker, OpenQuestion};
use crate::net::http::HttpError;
use crate::net::server::Hub;
use crate::syntax::Name;

const MAX_LISTED: usize = 100;

fn names(names: &[Name]) -> Vec<String> {
    names.iter().take(MAX_LISTED).map(|name| shown(name.as_str())).collect()
}

fn interests((listed, count): &(Vec<String>, usize)) -> Value {
    json!({"listed": listed.iter().map(|text| shown(text)).collect::<Vec<_>>(), "count": count})
}

fn agent(agent: &AgentInfo, breakers: &[OpenBreaker]) -> Value {
    let own = breakers.iter().filter(|breaker| breaker.receiver == agent.name).take(10);
    let own = own.map(|breaker| json!({"asker": shown(breaker.asker.as_str()), "seconds": breaker.time_left.as_secs()}));
    json!({
        "name": shown(agent.name.as_str()),
        "groups": names(&agent.groups),
        "node": agent.node,
    "queued": agent.queued,
    "skills": agent.skills.iter().map(|skill| shown(skill)).collect::<Vec<_>>(),
        "stored": agent.stored,
        "is_away": agent.is_away,
        "subscriptions": interests(&agent.subscriptions),
        "adverts": interests(&agent.adverts),
        "breakers": own.collect::<Vec<_>>(),
    })
}

fn question(question: &OpenQuestion) -> Value {
    json!({
        "asker": shown(question.asker.as_str()),
        "label": shown(question.label.as_str()),
        "waiting_for": names(&question.waiting_for),
        "seconds": question.time_left.map(|left| left.as_secs()),
    })
}

fn dead_letter(DeadLetter { message, reason }: &DeadLetter) -> Value {
    json!({
        "reason": reason,
        "from": shown(message.sender()),
        "to": message.recipient().map(shown),
        "words": format!("{} {}", shown(message.performative().verb()), caption(message, 72)),
    })
}

pub(super) async fn describe(State(hub): State<Arc<Hub>>) -> Result<Json<Value>, HttpError> {
    let (gauges, agents, breakers, questions, letters, samples) = hub.with(|facilitator, now| {
        facilitator.advance(now);
        let (agents, questions) =
            (facilitator.first_agents(MAX_LISTED), facilitator.open_questions(MAX_LISTED));
        (
            facilitator.gauges(),
            agents,
            facilitator.open_breakers(),
            questions,
            facilitator.dead_letters(),
            samples(facilitator),
        )
    });
    aside(move || {
        let listed = |items: Vec<Value>, count: u64| json!({"listed": items, "count": count});
        let nodes = gauges.nodes.iter().map(|node| json!({"id": node.id, "address": shown(&node.address), "state": node.state(), "agents": node.agents}));
        Json(json!({
            "nodes": listed(nodes.collect(), gauges.nodes.len() as u64),
            "agents": listed(agents.iter().map(|each| agent(each, &breakers)).collect(), gauges.agents as u64),
            "questions": listed(questions.iter().map(question).collect(), gauges.open_questions as u64),
            "waiting": waiting(&samples, &questions),
            "letters": listed(letters.iter().rev().take(MAX_LISTED).map(dead_letter).collect(), gauges.dead_letters.values().sum()),
        }))
    })
    .await
}
