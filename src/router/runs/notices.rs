//! Tells the agents of a run that it has expired, lost one of them, or met a limit.

use crate::conversation::declared::{Referee, RunEvent, RunView};
use crate::conversation::{FACILITATOR, Failure};
use crate::message::Timestamp;
use crate::router::delivery::Delivery;
use crate::router::members::AgentId;
use crate::router::questions::{Correlation, Questions};
use crate::syntax::{Name, Writer};

pub(super) fn tell<T: Clone>(
    referee: &mut Referee,
    delivery: &mut Delivery,
    questions: &mut Questions<T>,
    event: RunEvent,
    now: Timestamp,
) {
    match event {
        RunEvent::Expired { run, next } => {
            let mut is_unread = false;
            for (id, name) in agents(delivery, &run) {
                let mut notice = begin("tell", &run, name);
                let [from, to] = [run.state, next].map(|state| run.protocol.state_name(state));
                notice.key("content").open().word("expired").word(from).word(to).close();
                questions.push_notice(id, notice.finish_message());
                is_unread |=
                    delivery.members.mailbox(id).is_some_and(|it| delivery.mail.is_backed_up(it));
            }
            for (_, part) in open_questions(delivery, questions, &run) {
                questions.expire(delivery, part, now);
            }
            // A loop of `after` moves would add notices for ever.
            if is_unread {
                referee.end_at_limit(run.id, "one of its agents has a full mailbox".into());
            }
        }
        RunEvent::Left { run, agent } => {
            let leaver = delivery.members.find(agent.as_str());
            let mut asked = open_questions(delivery, questions, &run);
            asked.retain(|(responder, _)| Some(*responder) == leaver);
            let comment = format!("{agent} left in the middle of {}", run.protocol.name);
            for (id, name) in agents(delivery, &run) {
                if Some(id) != leaver && !hears_of_failure(questions, &asked, id) {
                    let mut error = begin("error", &run, name);
                    error.key("reason").word(Failure::Disconnected.reason());
                    error.key("agent").atom(agent.as_str()).key("comment").string(&comment);
                    questions.push_notice(id, error.finish_message());
                }
            }
        }
        RunEvent::Limited { run, why } => {
            let failure =
                Failure::TooLarge(format!("a run of {} was ended: {why}", run.protocol.name));
            let asked = open_questions(delivery, questions, &run);
            for (id, name) in agents(delivery, &run) {
                if !hears_of_failure(questions, &asked, id) {
                    let mut error = begin("error", &run, name);
                    error.key("reason").word(failure.reason());
                    error.key("comment").string(failure.comment());
                    questions.push_notice(id, error.finish_message());
                }
            }
            for (_, part) in asked {
                questions.fail(delivery, part, &failure, now);
            }
        }
    }
}

/// The agents of a run that are still known. One that has two roles comes once.
fn agents<'a>(delivery: &Delivery, run: &'a RunView) -> Vec<(AgentId, &'a Name)> {
    let names = run.agents.iter().flatten();
    let mut agents: Vec<_> =
        names.filter_map(|name| Some((delivery.members.find(name.as_str())?, name))).collect();
    agents.dedup_by_key(|(id, _)| *id);
    agents
}

fn begin(verb: &str, run: &RunView, receiver: &Name) -> Writer {
    let mut address = run.address.clone();
    address.asker = receiver.clone();
    let mut notice = address.begin(verb, Some(FACILITATOR));
    notice.key("protocol").word(run.protocol.name());
    notice
}

/// The parts that a run has in open questions, each with its responder.
fn open_questions<T: Clone>(
    delivery: &Delivery,
    questions: &Questions<T>,
    run: &RunView,
) -> Vec<(AgentId, Correlation)> {
    let mut parts = Vec::new();
    for sent in &run.labels {
        if let Some(owner) = delivery.members.find(sent.sender.as_str())
            && let Some(responder) = delivery.members.find(sent.receiver.as_str())
        {
            let found = questions.parts_in_run(run.id, (owner, responder), sent.label.as_str());
            parts.extend(found.into_iter().map(|part| (responder, part)));
        }
    }
    parts
}

/// Whether the failure of one of these parts will bring `agent` an `error`, so that it needs no other.
fn hears_of_failure<T: Clone>(
    questions: &Questions<T>,
    parts: &[(AgentId, Correlation)],
    agent: AgentId,
) -> bool {
    let mut asked = parts.iter().filter_map(|(_, part)| questions.get(*part));
    asked.any(|it| it.ask.owner == agent && !it.ask.mode.is_round && it.has_one_responder_left())
}
