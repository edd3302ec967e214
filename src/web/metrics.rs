//! `/metrics` and `/healthz`. No label takes a value that an agent chose.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use crate::conversation::Failure;
use crate::message::{MessageType, Priority};
use crate::net::server::Hub;
use crate::router::Counts;

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

/// A counter with one value for each set of labels.
fn family(counts: impl IntoIterator<Item = (Labels, u64)>) -> Family<Labels, Counter> {
    let family = Family::<Labels, Counter>::default();
    for (labels, count) in counts {
        family.get_or_create(&labels).inc_by(count);
    }
    family
}

/// A counter of sent, received and refused messages, for each value of `label`.
fn by_outcome<'a>(
    label: &'static str,
    counts: impl Iterator<Item = (&'a str, Counts)>,
) -> Family<Labels, Counter> {
    family(counts.flat_map(|(value, counts)| {
        [("sent", counts.sent), ("received", counts.received), ("refused", counts.refused)].map(
            |(outcome, count)| (vec![(label, value.into()), ("outcome", outcome.into())], count),
        )
    }))
}

/// A counter for each reason. The `possible` ones are there from the start, at 0, since a rate
/// cannot see the step with which a series begins.
fn by_reason(
    possible: impl IntoIterator<Item = &'static str>,
    counts: impl IntoIterator<Item = (&'static str, u64)>,
) -> Family<Labels, Counter> {
    let all = possible.into_iter().map(|reason| (reason, 0)).chain(counts);
    family(all.map(|(reason, count)| (vec![("reason", reason.into())], count)))
}

/// `GET /metrics`
pub(super) async fn scrape(State(hub): State<Arc<Hub>>) -> impl IntoResponse {
    let (gauges, stats) =
        hub.with(|facilitator, _| (facilitator.snapshot().gauges(), facilitator.stats().clone()));
    let mut registry = Registry::with_prefix("kqml");
    let types = MessageType::ALL.iter().map(|kind| (kind.as_str(), stats.by_type(*kind)));
    let priorities =
        Priority::ALL.iter().map(|priority| (priority.as_str(), stats.by_priority(*priority)));
    registry.register("messages", "Messages by channel", by_outcome("channel", stats.by_channel()));
    registry.register("messages_by_type", "Messages by type", by_outcome("type", types));
    registry.register(
        "messages_by_priority",
        "Messages by priority",
        by_outcome("priority", priorities),
    );
    let violations =
        [("off-protocol", stats.off_protocol()), ("off-ontology", stats.off_ontology())];
    let failures =
        || Failure::kinds("").map(|kind| kind.reason()).chain(violations.map(|(reason, _)| reason));
    registry.register(
        "dead_letters",
        "Messages that could not be delivered",
        by_reason(failures().chain(["invalid", "name-taken"]), gauges.dead_letters),
    );
    registry.register(
        "failed_answers",
        "Agents that were asked and did not answer",
        by_reason(failures(), gauges.failed_answers),
    );
    registry.register(
        "violations",
        "Messages that broke a declared protocol or ontology",
        by_reason([], violations),
    );
    for (name, help, count) in [
        ("unwanted_messages", "Unaddressed messages that nobody had asked for", stats.unwanted()),
        ("late_replies", "Replies that came after their deadline", stats.late_replies()),
        ("failed_commits", "Writes to the store that failed", gauges.failed_commits),
        ("unlogged_messages", "Messages that are missing from the traffic log", hub.unlogged()),
    ] {
        registry.register(name, help, ConstCounter::new(count));
    }
    for (name, help, value) in [
        ("connections", "Open connections", gauges.connections as i64),
        (
            "nodes",
            "Nodes that this one is in touch with, itself included",
            gauges.nodes.iter().filter(|node| node.is_up).count() as i64,
        ),
        ("agents", "Agents with names", gauges.agents as i64),
        ("open_questions", "Questions that have not ended", gauges.open_questions as i64),
        ("open_runs", "Runs of declared protocols that are not over", gauges.open_runs as i64),
        ("open_breakers", "Circuit breakers that are open", gauges.open_breakers as i64),
        (
            "held_bytes",
            "Memory held by waiting mail, subscriptions and adverts",
            gauges.held_bytes as i64,
        ),
        ("stored_messages", "Unconfirmed mail, on disk or in NATS", gauges.stored.count as i64),
        ("stored_bytes", "The length of that mail", gauges.stored.bytes as i64),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
    let mut text = String::new();
    let encoded = prometheus_client::encoding::text::encode(&mut text, &registry);
    encoded
        .map(|()| ([(header::CONTENT_TYPE, CONTENT_TYPE)], text))
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

/// `GET /healthz`
pub(super) async fn health(State(hub): State<Arc<Hub>>) -> (StatusCode, &'static str) {
    match hub.with(|facilitator, _| facilitator.snapshot().ailment()) {
        Some(ailment) => (StatusCode::SERVICE_UNAVAILABLE, ailment),
        None => (StatusCode::OK, "ok\n"),
    }
}
