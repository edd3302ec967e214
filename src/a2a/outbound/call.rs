//! One KQML message as one A2A task, and what comes back.

use std::time::Duration;

use a2a::{Part, Role, SendMessageResponse, Task, TaskState, methods};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use super::Gateway;
use super::client::{CallError, Interface};
use crate::a2a::{content_of, part_of};
use crate::bus::Backoff;
use crate::conversation::{
    FACILITATOR, Failure, QuestionKind, ReplyAddress, ReplyKind, stated_timeout,
};
use crate::message::{Indexed, Message, Slot};
use crate::net::lock;
use crate::syntax::{Event, ExprBuf, Name, Printable, shorten};

/// How long a poll or a cancellation may take. A send may also outlast its deadline by this much,
/// so that the gateway learns the task's id and can cancel it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_DEADLINE: Duration = Duration::from_secs(365 * 86_400);
const POLLING: Backoff =
    Backoff { first: Duration::from_millis(10), longest: Duration::from_millis(500) };
const MAX_FAILED_POLLS: u32 = 3;
const MAX_PAUSED: usize = 1000;
const LABEL_PREFIX: &str = "input-";

/// A task that waits for input.
pub(super) struct Paused {
    task: String,
    context: String,
    /// The label and conversation of the message that began it.
    origin: [(Slot, Option<ExprBuf>); 3],
}

enum Outcome {
    Answer(ExprBuf),
    NeedsInput(Box<Task>),
    Rejected(String),
}

struct Call<'a> {
    gateway: &'a Gateway,
    message: Message,
    /// Whether the facilitator keeps it as an open question, and so reports a time-out itself.
    is_asked: bool,
    deadline: Instant,
    /// The remote task, for as long as it may be running and so has to be cancelled.
    task: Option<(Interface, String)>,
}

fn send_failed(error: CallError) -> Failure {
    Failure::SendFailed(error.to_string())
}

/// Decodes a result. The crate's `Task` requires a `contextId`, which an agent may leave out, so an
/// empty one is added.
fn decode<T: DeserializeOwned>(mut result: Value) -> Result<T, Failure> {
    let task = if result.get("task").is_some() { &mut result["task"] } else { &mut result };
    if let Some(task) = task.as_object_mut().filter(|task| task.contains_key("status")) {
        task.entry("contextId").or_insert_with(|| "".into());
    }
    serde_json::from_value(result).map_err(|error| {
        Failure::SendFailed(format!(
            "its response is not A2A: {}",
            shorten(&error.to_string(), 200)
        ))
    })
}

fn status_parts(task: &Task) -> impl Iterator<Item = &Part> + Clone {
    task.status.message.iter().flat_map(|message| &message.parts)
}

fn status_text(task: &Task) -> String {
    shorten(&status_parts(task).filter_map(Part::as_text).collect::<Vec<_>>().join(" "), 1000)
        .into()
}

/// Starts, continues or cancels the task that a KQML message is for, and reports the result.
pub(super) async fn handle_message(gateway: &Gateway, mut message: Message) {
    let link = &gateway.link;
    let default = link.hub.options.facilitator.timeout;
    if message.sender() == FACILITATOR && !message.is_question() {
        return;
    }
    let left = link
        .hub
        .with(|facilitator, now| facilitator.gateway(link.id).time_to_answer(&message, now));
    if message.is_question() && left.is_none() {
        return;
    }
    let stated = stated_timeout(message.indexed()).ok().flatten();
    let deadline = Instant::now() + left.or(stated).unwrap_or(default).min(LONGEST_DEADLINE);
    let is_asked = message.is_question();
    // A reply that holds no answer is no input for a task. A refusal or failure cancels the task.
    let kind = ReplyKind::of(&message);
    let is_reply = message.reply_to().is_some();
    if is_reply && kind.is_progress() && !is_asked {
        return;
    }
    let is_ending = message.verb().ends_answers() || is_reply && kind.is_negative();
    // `paused` is `Some(None)` if the message answers a request for input whose task is gone.
    let answered = message
        .reply_to()
        .filter(|label| label.len() == LABEL_PREFIX.len() + 32 && label.starts_with(LABEL_PREFIX));
    let paused = answered.map(|label| lock(&gateway.paused).remove(&Name::from(label)));
    for (slot, value) in paused.iter().flatten().flat_map(|paused| &paused.origin) {
        if let Some(value) = value
            && message.indexed().get(*slot).is_none()
        {
            let text = Indexed::new(message.performative().set(slot.name(), value.as_expr()));
            message = Message::lenient(text, 0, message.timestamp());
        }
    }
    let mut call = Call { gateway, message, is_asked, deadline, task: None };
    let outcome = match paused {
        Some(Some(paused)) if is_ending => return cancel_paused(gateway, paused).await,
        _ if is_ending => return,
        Some(None) => Err(Failure::SendFailed("the task no longer waits for input".into())),
        paused if is_asked => call.run(paused.flatten()).await,
        paused => call.run_unasked(paused.flatten()).await,
    };
    call.report(outcome).await;
    if let Some((interface, task)) = call.task {
        cancel(gateway, &interface, &task).await;
    }
}

async fn cancel(gateway: &Gateway, interface: &Interface, task: &str) {
    let cancelling = async {
        gateway.client.wait_out_throttle(Instant::now() + REQUEST_TIMEOUT).await?;
        gateway
            .client
            .call(interface, methods::CANCEL_TASK, json!({"id": task}), REQUEST_TIMEOUT)
            .await
    };
    if let Err(error) = cancelling.await {
        tracing::warn!(
            agent = gateway.name,
            "a task may still be running: {}",
            Printable(&error.to_string())
        );
    }
}

async fn cancel_paused(gateway: &Gateway, paused: Paused) {
    if let Ok(interface) = gateway.client.interface().await {
        cancel(gateway, &interface, &paused.task).await;
    }
}

impl Call<'_> {
    /// Whether anyone still waits for the result.
    fn is_wanted(&self) -> bool {
        let link = &self.gateway.link;
        let is_open = || {
            link.hub.with(|facilitator, now| {
                facilitator.gateway(link.id).time_to_answer(&self.message, now).is_some()
            })
        };
        Instant::now() < self.deadline && (!self.is_asked || is_open())
    }

    async fn before_deadline<T>(&self, step: impl Future<Output = T>) -> Result<T, Failure> {
        match timeout_at(self.deadline, step).await {
            Ok(output) if self.is_wanted() => Ok(output),
            _ => Err(Failure::Timeout),
        }
    }

    /// Runs a message that is no question. The facilitator applies the circuit breaker only to
    /// questions, so it is applied here.
    async fn run_unasked(&mut self, paused: Option<Paused>) -> Result<Outcome, Failure> {
        let link = &self.gateway.link;
        let number = link
            .hub
            .with(|facilitator, now| facilitator.gateway(link.id).begin_call(now))
            .ok_or(Failure::CircuitOpen)?;
        let outcome = self.run(paused).await;
        link.hub.with(|facilitator, now| {
            facilitator.gateway(link.id).end_call(number, outcome.is_err(), now)
        });
        outcome
    }

    async fn run(&mut self, paused: Option<Paused>) -> Result<Outcome, Failure> {
        let Gateway { client, link, name, .. } = self.gateway;
        client.wait_out_throttle(self.deadline).await.map_err(send_failed)?;
        let interface = self.before_deadline(client.interface()).await?.map_err(|why| {
            tracing::warn!(
                agent = name,
                "cannot use the agent's card: {}",
                Printable(&why.to_string())
            );
            Failure::Unreachable
        })?;
        link.hub
            .with(|facilitator, _| facilitator.gateway(link.id).describe(interface.skills.clone()));
        self.task = paused.as_ref().map(|paused| (interface.clone(), paused.task.clone()));
        let mut task = match self.send(&interface, paused.as_ref()).await? {
            SendMessageResponse::Message(answer) => {
                self.task = None;
                return Ok(Outcome::Answer(content_of(answer.parts.iter())));
            }
            SendMessageResponse::Task(task) => task,
        };
        self.task = Some((interface.clone(), task.id.clone()));
        let seed = uuid::Uuid::new_v4().as_u64_pair().1;
        let mut polls = 0;
        let mut failed_polls = 0;
        while matches!(
            task.status.state,
            TaskState::Submitted | TaskState::Working | TaskState::Unspecified
        ) {
            self.before_deadline(sleep(POLLING.delay(polls, seed))).await?;
            polls = polls.saturating_add(1);
            // A `Retry-After` that ends after the deadline gives a timeout here, not `send-failed`,
            // since the task may still be running.
            self.before_deadline(client.wait_out_throttle(self.deadline + LONGEST_DEADLINE))
                .await?
                .map_err(send_failed)?;
            let params = json!({"id": task.id, "historyLength": 0});
            match self
                .before_deadline(client.call(
                    &interface,
                    methods::GET_TASK,
                    params,
                    REQUEST_TIMEOUT,
                ))
                .await?
            {
                Ok(result) => {
                    task = decode(result)?;
                    failed_polls = 0;
                }
                Err(CallError::Throttled) => {}
                Err(CallError::Transient(_)) if failed_polls < MAX_FAILED_POLLS => {
                    failed_polls += 1
                }
                Err(error) => return Err(send_failed(error)),
            }
        }
        self.conclude(task)
    }

    async fn send(
        &self,
        interface: &Interface,
        paused: Option<&Paused>,
    ) -> Result<SendMessageResponse, Failure> {
        let client = &self.gateway.client;
        let kqml = &self.message;
        let context = self.gateway.context_of(kqml);
        let mut context = self.before_deadline(context.lock()).await?;
        let part = part_of(kqml.content_expr().unwrap_or(kqml.performative().as_expr()));
        let mut message = a2a::Message::new(Role::User, vec![part]);
        message.task_id = paused.map(|paused| paused.task.clone());
        message.context_id = paused
            .map(|paused| paused.context.clone())
            .or(context.clone())
            .filter(|id| !id.is_empty());
        let about = json!({"performative": kqml.performative().verb(), "sender": kqml.sender()});
        message.metadata = Some([("kqml".into(), about)].into());
        // A continued task is sent as a blocking call. An agent that returned at once might still
        // show the task as needing input.
        let params = json!({"message": message, "configuration": {"returnImmediately": paused.is_none(), "historyLength": 0}});
        let result = loop {
            let timeout = self.deadline.saturating_duration_since(Instant::now())
                + if paused.is_none() { REQUEST_TIMEOUT } else { Duration::ZERO };
            match client.call(interface, methods::SEND_MESSAGE, params.clone(), timeout).await {
                Ok(result) => break result,
                Err(_) if !self.is_wanted() => return Err(Failure::Timeout),
                Err(CallError::Throttled) => self
                    .before_deadline(client.wait_out_throttle(self.deadline))
                    .await?
                    .map_err(send_failed)?,
                Err(error) => return Err(send_failed(error)),
            }
        };
        let response = decode(result)?;
        let made = match &response {
            SendMessageResponse::Task(task) => Some(task.context_id.clone()),
            SendMessageResponse::Message(answer) => answer.context_id.clone(),
        };
        *context = made.filter(|id| (1..=1024).contains(&id.len())).or(context.take());
        Ok(response)
    }

    /// The outcome of a task that is no longer working.
    fn conclude(&mut self, task: Task) -> Result<Outcome, Failure> {
        let link = &self.gateway.link;
        let is_in_round = || {
            link.hub.with(|facilitator, _| facilitator.gateway(link.id).is_in_round(&self.message))
        };
        match task.status.state {
            // In a round, a request for input would be taken for the agent's answer.
            TaskState::InputRequired if self.is_asked && is_in_round() => {
                return Ok(Outcome::Rejected(format!(
                    "it needs more input: {}",
                    status_text(&task)
                )));
            }
            TaskState::AuthRequired => {
                return Err(Failure::SendFailed(format!(
                    "it needs more authority: {}",
                    status_text(&task)
                )));
            }
            _ if !task.status.state.is_terminal() && !self.is_wanted() => {
                return Err(Failure::Timeout);
            }
            _ => self.task = None,
        }
        let results = task.artifacts.iter().flatten().flat_map(|artifact| &artifact.parts);
        match task.status.state {
            TaskState::Completed if results.clone().next().is_some() => {
                Ok(Outcome::Answer(content_of(results)))
            }
            TaskState::Completed => Ok(Outcome::Answer(content_of(status_parts(&task)))),
            TaskState::InputRequired => Ok(Outcome::NeedsInput(Box::new(task))),
            TaskState::Rejected => Ok(Outcome::Rejected(status_text(&task))),
            TaskState::Canceled => Err(Failure::Remote(
                format!("the task was cancelled. {}", status_text(&task)).trim().into(),
            )),
            _ if status_parts(&task).next().is_none() => {
                Err(Failure::Remote("the task gave no reason".into()))
            }
            _ => Err(Failure::Remote(status_text(&task))),
        }
    }

    async fn report(&self, outcome: Result<Outcome, Failure>) {
        let Gateway { link, client, .. } = self.gateway;
        let mut evicted = None;
        let outcome = match outcome {
            Ok(_) if !self.is_wanted() => Err(Failure::Timeout),
            outcome => outcome,
        };
        let address = ReplyAddress::of(&self.message);
        let mut replies = Vec::new();
        match outcome {
            Err(Failure::Timeout) if self.is_asked => {}
            Err(failure) => {
                if matches!(failure, Failure::SendFailed(_)) {
                    client.forget_card().await;
                }
                link.hub.with(|facilitator, now| {
                    facilitator.gateway(link.id).bounce(&self.message, self.is_asked, &failure, now)
                });
            }
            Ok(Outcome::Rejected(why)) => replies
                .push(address.begin("sorry", None).key("comment").string(&why).finish_message()),
            Ok(Outcome::Answer(content)) => replies.push(
                address.begin("tell", None).key("content").expr(content.as_expr()).finish_message(),
            ),
            Ok(Outcome::NeedsInput(task)) => {
                let label = format!("{LABEL_PREFIX}{}", uuid::Uuid::new_v4().simple());
                let asked = content_of(status_parts(&task));
                replies.push(
                    address
                        .begin("ask-one", None)
                        .key("reply-with")
                        .word(&label)
                        .key("content")
                        .expr(asked.as_expr())
                        .finish_message(),
                );
                let origin = [Slot::ReplyWith, Slot::Conversation, Slot::ConversationId]
                    .map(|slot| (slot, self.message.indexed().get(slot).map(ExprBuf::from)));
                let mut paused = lock(&self.gateway.paused);
                paused.insert(
                    label.as_str().into(),
                    Paused { task: task.id, context: task.context_id, origin },
                );
                if paused.len() > MAX_PAUSED {
                    evicted = paused.pop_front();
                }
            }
        }
        let is_stream = QuestionKind::of(self.message.verb()) == QuestionKind::Stream;
        if is_stream && replies.first().is_some_and(|reply| reply.verb() != "sorry") {
            replies.push(address.begin("eos", None).finish_message());
        }
        link.submit(replies.into_iter().map(Event::Message).collect(), 0).await;
        if let Some((_, paused)) = evicted {
            cancel_paused(self.gateway, paused).await;
        }
    }
}
