//! One KQML message as one A2A task, and what comes back.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use a2a::{Role, TaskState, methods};
use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::TryStreamExt;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Gateway;
use super::card::Interface;
use super::client::{CallError, Events};
use super::task::Task;
use crate::a2a::content::{Content, text_part};
use crate::conversation::{
    FACILITATOR, Failure, QuestionKind, ReplyAddress, ReplyKind, calls_off, stated_timeout,
};
use crate::message::{Indexed, Message, Slot};
use crate::net::lock;
use crate::syntax::{ExprBuf, Name, Printable, shorten};

/// How long a poll or a cancellation may take. A send may also outlast its deadline by this much,
/// so that the gateway learns the task's id and can cancel it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_DEADLINE: Duration = Duration::from_secs(365 * 86_400);
/// The jitter makes each delay up to twice as long.
const POLLING: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(5))
    .with_max_delay(Duration::from_millis(250))
    .with_jitter()
    .without_max_times();
const EVENT_TIMEOUT: Duration = Duration::from_millis(500);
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
    Answer(Content),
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

fn apply(task: &mut Task, event: Value) -> Result<(), Failure> {
    task.apply(event).map_err(|error| {
        let why = error.to_string();
        Failure::SendFailed(format!("its response is not A2A: {}", shorten(&why, 200)))
    })
}

/// Starts, continues or cancels the task that a KQML message is for, and reports the result.
pub(super) async fn handle_message(gateway: &Gateway, mut message: Message) {
    let link = &gateway.link;
    let default = link.hub.options.facilitator.timeout;
    if message.sender().eq_ignore_ascii_case(FACILITATOR) && !message.is_question() {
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
    let is_ending =
        message.verb().ends_answers() || calls_off(&message) || is_reply && kind.is_negative();
    // `paused` is `Some(None)` if the message answers a request for input whose task is gone.
    let answered = message.reply_to().filter(|label| label.starts_with(LABEL_PREFIX));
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
        Some(None) => Err(Failure::SendFailed(
            "the task no longer waits for input, or never had this label".into(),
        )),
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
        gateway.client.call_about(interface, methods::CANCEL_TASK, task, REQUEST_TIMEOUT).await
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
            tracing::warn!(agent = name, "{}", Printable(&why));
            Failure::Unreachable(why)
        })?;
        link.hub
            .with(|facilitator, _| facilitator.gateway(link.id).describe(interface.skills.clone()));
        self.task = paused.as_ref().map(|paused| (interface.clone(), paused.task.clone()));
        let (mut task, events) = self.send(&interface, paused.as_ref()).await?;
        self.follow(&mut task, &interface, events).await?;
        self.poll(&mut task, &interface).await?;
        self.conclude(task)
    }

    /// Sends the message. Returns its task as the agent first shows it, and any further events.
    async fn send(
        &self,
        interface: &Interface,
        paused: Option<&Paused>,
    ) -> Result<(Task, Events), Failure> {
        let client = &self.gateway.client;
        let kqml = &self.message;
        let context = self.gateway.context_of(kqml);
        let mut context = self.before_deadline(context.lock()).await?;
        let mut message = a2a::Message::new(Role::User, vec![text_part(kqml)]);
        message.task_id = paused.map(|paused| paused.task.clone());
        message.context_id = paused
            .map(|paused| paused.context.clone())
            .or(context.clone())
            .filter(|id| !id.is_empty());
        let about = json!({"performative": kqml.performative().verb(), "sender": kqml.sender()});
        message.metadata = Some([("kqml".into(), about)].into());
        // A continued task is sent as a blocking call. An agent that returned at once, or began a
        // stream, might still show the task as needing input.
        let wants_stream = paused.is_none() && interface.can_stream;
        let wants_poll = paused.is_none() && !wants_stream && !client.forgets_tasks.load(Relaxed);
        let params =
            json!({"message": message, "configuration": {"returnImmediately": wants_poll}});
        let limit = self.deadline
            + if wants_stream || wants_poll { REQUEST_TIMEOUT } else { Duration::ZERO };
        let (first, events) = loop {
            let sending = async {
                let mut events = client.send(interface, params.clone(), wants_stream).await?;
                Ok((events.try_next().await?, events))
            };
            match timeout_at(limit, sending).await.map_err(|_| Failure::Timeout)? {
                Ok(response) => break response,
                Err(_) if !self.is_wanted() => return Err(Failure::Timeout),
                Err(CallError::Throttled) => self
                    .before_deadline(client.wait_out_throttle(self.deadline))
                    .await?
                    .map_err(send_failed)?,
                Err(error) => return Err(send_failed(error)),
            }
        };
        let mut task = Task::default();
        apply(&mut task, first.ok_or(Failure::SendFailed("its stream was empty".into()))?)?;
        if (1..=1024).contains(&task.context.len()) {
            *context = Some(task.context.clone());
        }
        Ok((task, events))
    }

    /// Follows a task's events until it stops working, or the stream ends or breaks. An answer
    /// without a task is whole only when the stream ends, and cannot be polled for.
    async fn follow(
        &mut self,
        task: &mut Task,
        interface: &Interface,
        mut events: Events,
    ) -> Result<(), Failure> {
        loop {
            let has_id = !task.id.is_empty();
            if has_id && self.task.as_ref().is_none_or(|(_, id)| *id != task.id) {
                self.task = Some((interface.clone(), task.id.clone()));
            }
            if !task.is_working() {
                return Ok(());
            }
            // The wait is short, so that it is noticed when the asker no longer waits.
            match self.before_deadline(timeout(EVENT_TIMEOUT, events.try_next())).await? {
                Ok(Ok(Some(event))) => apply(task, event)?,
                Ok(Ok(None) | Err(CallError::Transient(_))) if has_id => return Ok(()),
                Ok(Ok(None)) if task.state == TaskState::Unspecified => {
                    task.state = TaskState::Completed;
                }
                Ok(Ok(None)) => return Err(Failure::SendFailed("its task has no id".into())),
                Ok(Err(error)) => return Err(send_failed(error)),
                Err(_) => {}
            }
        }
    }

    /// Fetches a task again and again, until it stops working.
    async fn poll(&mut self, task: &mut Task, interface: &Interface) -> Result<(), Failure> {
        let client = &self.gateway.client;
        let (mut delays, mut failed_polls) = (POLLING.build(), 0);
        while task.is_working()
            && let Some(delay) = delays.next()
        {
            self.before_deadline(sleep(delay)).await?;
            // A `Retry-After` that ends after the deadline gives a timeout here, not `send-failed`,
            // since the task may still be running.
            self.before_deadline(client.wait_out_throttle(self.deadline + LONGEST_DEADLINE))
                .await?
                .map_err(send_failed)?;
            let fetching =
                client.call_about(interface, methods::GET_TASK, &task.id, REQUEST_TIMEOUT);
            match self.before_deadline(fetching).await? {
                Ok(whole) => {
                    apply(task, json!({"task": whole}))?;
                    failed_polls = 0;
                }
                Err(CallError::Throttled) => {}
                Err(CallError::Transient(_)) if failed_polls < MAX_FAILED_POLLS => {
                    failed_polls += 1
                }
                Err(CallError::NoTask(why)) => {
                    client.forgets_tasks.store(true, Relaxed);
                    self.task = None;
                    return Err(Failure::SendFailed(why));
                }
                Err(error) => return Err(send_failed(error)),
            }
        }
        Ok(())
    }

    /// The outcome of a task that is no longer working.
    fn conclude(&mut self, task: Task) -> Result<Outcome, Failure> {
        let link = &self.gateway.link;
        let is_in_round = || {
            link.hub.with(|facilitator, _| facilitator.gateway(link.id).is_in_round(&self.message))
        };
        let said = task.status_text();
        match task.state {
            // In a round, a request for input would be taken for the agent's answer.
            TaskState::InputRequired if self.is_asked && is_in_round() => {
                return Ok(Outcome::Rejected(format!("it needs more input: {said}")));
            }
            TaskState::AuthRequired => {
                return Err(Failure::SendFailed(format!("it needs more authority: {said}")));
            }
            _ if !task.state.is_terminal() && !self.is_wanted() => return Err(Failure::Timeout),
            _ => self.task = None,
        }
        match task.state {
            TaskState::Completed => Ok(match task.result() {
                Some(content) => Outcome::Answer(content),
                None => Outcome::Rejected("the task completed, and gave no result".into()),
            }),
            TaskState::InputRequired => Ok(Outcome::NeedsInput(Box::new(task))),
            TaskState::Rejected => Ok(Outcome::Rejected(said)),
            TaskState::Canceled => {
                Err(Failure::Remote(format!("the task was cancelled. {said}").trim().into()))
            }
            _ if said.is_empty() => Err(Failure::Remote("the task gave no reason".into())),
            _ => Err(Failure::Remote(said)),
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
            Ok(Outcome::Answer(content)) => {
                replies.push(content.write(&mut address.begin("tell", None)).finish_message());
            }
            Ok(Outcome::NeedsInput(task)) => {
                let label = format!("{LABEL_PREFIX}{}", uuid::Uuid::new_v4().simple());
                let mut question = address.begin("ask-one", None);
                question.key("reply-with").word(&label);
                match task.result() {
                    Some(content) => content.write(&mut question),
                    None => question
                        .key("comment")
                        .string("the task needs input, and does not say what"),
                };
                replies.push(question.finish_message());
                let origin = [Slot::ReplyWith, Slot::Conversation, Slot::ConversationId]
                    .map(|slot| (slot, self.message.indexed().get(slot).map(ExprBuf::from)));
                let mut paused = lock(&self.gateway.paused);
                paused.insert(
                    label.as_str().into(),
                    Paused { task: task.id, context: task.context, origin },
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
        link.submit(replies.into_iter().map(Into::into).collect(), 0).await;
        if let Some((_, paused)) = evicted {
            cancel_paused(self.gateway, paused).await;
        }
    }
}
