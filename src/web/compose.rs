//! The routes behind the page's message box, which check and send what is typed there.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use super::outcome::{Outcome, Tone};
use crate::conversation::ReplyAddress;
use crate::facilitator::Peer;
use crate::message::{Level, Message};
use crate::net::http::{Ends, HttpError, body, run_blocking};
use crate::net::lock;
use crate::net::server::{Hub, Link};
use crate::syntax::{Diagnostic, Event, ExprBuf, Performative, Reader};

const MAX_TYPED_BYTES: usize = 256 << 10;
const MAX_DIAGNOSTICS: usize = 10;
const MAX_OUTCOMES: usize = 100;
/// How long a message may wait for other nodes to grant its sender's name, and how often that is checked.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(5);
const CLAIM_INTERVAL: Duration = Duration::from_millis(10);
/// The sender of a typed message that names none.
const DEFAULT_SENDER: &str = "web";
/// The page's connection keeps its names this long after its last message, and then for as long as
/// it has questions open.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

/// The one connection that every open page sends through.
#[derive(Default)]
pub(super) struct PageSession {
    link: Mutex<Weak<Link>>,
    /// Restarts the idle timer.
    used: Notify,
    /// Pages take turns, so that each hears of its own messages.
    turn: tokio::sync::Mutex<()>,
}

impl PageSession {
    /// The open connection, or else a new one that closes when it has been idle.
    fn link(self: &Arc<Self>, hub: &Arc<Hub>, ends: Ends) -> Result<Arc<Link>, HttpError> {
        let mut current = lock(&self.link);
        self.used.notify_one();
        if let Some(link) = current.upgrade().filter(|link| !link.is_closing()) {
            return Ok(link);
        }
        let link = Arc::new(hub.link(Peer::Remote(ends.peer)));
        hub.with(|facilitator, _| facilitator.adopt_page(link.id));
        if hub.options.facilitator.credentials.is_some() {
            // An admin's token lets the page watch, and not pose as the other agents.
            hub.with(|facilitator, _| {
                let name = facilitator.own_name(DEFAULT_SENDER);
                facilitator.transport(link.id).confine(&name, Some(Level::Operational), true)
            })
            .map_err(|why| HttpError(StatusCode::CONFLICT, why.to_string()))?;
        }
        *current = Arc::downgrade(&link);
        let session = self.clone();
        let task_link = link.clone();
        hub.spawn(async move {
            let has_open_questions = || {
                let Link { hub, id, .. } = &*task_link;
                hub.with(|facilitator, _| facilitator.transport(*id).has_open_questions())
            };
            let until_idle = async {
                while timeout(IDLE_TIMEOUT, session.used.notified()).await.is_ok()
                    || has_open_questions()
                {}
            };
            let decline_questions = async {
                while let Some(mail) = task_link.mail().await {
                    decline(&task_link, &mail);
                    yield_now().await;
                }
            };
            tokio::select! {
                () = until_idle => {}
                () = decline_questions => {}
            }
        });
        Ok(link)
    }
}

/// Refuses each question in `mail`, under every name of the page that it asks. Nobody is there to
/// answer, so the asker must not wait.
fn decline(link: &Link, mail: &[Message]) {
    link.hub.with(|facilitator, now| {
        for question in mail.iter().filter(|message| message.is_question()) {
            for name in facilitator.transport(link.id).names_asked(question) {
                let mut sorry = ReplyAddress::of(question).begin("sorry", Some(name.as_str()));
                facilitator.handle(link.id, sorry.finish_message(), now);
            }
        }
    });
}

fn diagnostic_json(diagnostic: &Diagnostic) -> Value {
    json!({
        "is_warning": diagnostic.is_warning(),
        "line": diagnostic.line(),
        "column": diagnostic.column(),
        "problem": diagnostic.problem(),
        "cure": diagnostic.cure(),
        "excerpt": diagnostic.excerpt(),
    })
}

/// Parses a request's body into messages and diagnostics. If there is any error, it returns no messages.
async fn read(
    hub: &Arc<Hub>,
    request: Request,
) -> Result<(Vec<Performative>, Vec<Value>), HttpError> {
    let mut reader = Reader::typed().limits(hub.options.limits);
    reader.feed(&body(hub, request, MAX_TYPED_BYTES).await?.0);
    reader.finish();
    let mut messages = Vec::new();
    let mut diagnostics = Vec::new();
    for event in run_blocking(|| reader.collect::<Vec<_>>()).await? {
        match event {
            Event::Message(message) => messages.push(message),
            Event::Diagnostic(diagnostic) => diagnostics.push(diagnostic),
            _ => {}
        }
    }
    if !diagnostics.iter().all(Diagnostic::is_warning) {
        messages.clear();
    }
    diagnostics.sort_by_key(Diagnostic::is_warning);
    Ok((messages, diagnostics.iter().take(MAX_DIAGNOSTICS).map(diagnostic_json).collect()))
}

/// `POST /page/check`: the diagnostics of the typed text.
pub(super) async fn check(
    State(hub): State<Arc<Hub>>,
    request: Request,
) -> Result<Json<Value>, HttpError> {
    Ok(Json(json!({"diagnostics": read(&hub, request).await?.1})))
}

/// Sends one message. Returns `None` if it still waits for other nodes.
async fn send_one(link: &Link, message: Performative) -> Option<Outcome> {
    let (pause, mut traces) = link.hub.with(|facilitator, now| {
        (facilitator.handle_typed(link.id, message, now), facilitator.take_typed())
    });
    if pause.is_some() {
        let until_granted = async {
            while traces.is_empty() {
                sleep(CLAIM_INTERVAL).await;
                traces = link.hub.with(|facilitator, _| facilitator.take_typed());
            }
        };
        timeout(CLAIM_TIMEOUT, until_granted).await.ok()?;
    }
    Some(Outcome::of(&traces))
}

/// `POST /page/send`: sends the typed messages, and says what became of each.
pub(super) async fn send(
    State(hub): State<Arc<Hub>>,
    Extension(session): Extension<Arc<PageSession>>,
    Extension(ends): Extension<Ends>,
    request: Request,
) -> Result<Json<Value>, HttpError> {
    let (messages, diagnostics) = read(&hub, request).await?;
    let name =
        ExprBuf::from(hub.with(|facilitator, _| facilitator.own_name(DEFAULT_SENDER)).as_str());
    let _turn = session.turn.lock().await;
    let (mut outcomes, mut is_held_up) = (Vec::new(), false);
    for mut message in messages {
        if is_held_up {
            outcomes.push(Outcome::without_row(Tone::Problem, "It was not sent."));
            continue;
        }
        if message.get("sender").or(message.get("name")).is_none() {
            message = message.set("sender", name.as_expr());
        }
        let outcome = send_one(&*session.link(&hub, ends)?, message).await;
        is_held_up = outcome.is_none();
        let waits = "It waits for the other nodes to grant its sender's name.";
        outcomes.push(outcome.unwrap_or_else(|| Outcome::without_row(Tone::Warning, waits)));
        yield_now().await;
    }
    // If there are too many to list, those that went wrong have the first claim.
    let mut listed: Vec<_> = (1..).zip(&outcomes).collect();
    listed.sort_by_key(|(_, outcome)| outcome.tone == Tone::Fine);
    listed.truncate(MAX_OUTCOMES);
    listed.sort_by_key(|(place, _): &(usize, _)| *place);
    let listed = listed.iter().map(|(place, outcome)| json!({"place": place, "outcome": outcome}));
    Ok(Json(json!({
        "diagnostics": diagnostics,
        "typed": outcomes.len(),
        "arrived": outcomes.iter().filter(|outcome| outcome.has_arrived).count(),
        "is_fine": outcomes.iter().all(|outcome| outcome.tone == Tone::Fine),
        "outcomes": listed.collect::<Vec<_>>(),
    })))
}
