//! The JSON-RPC methods.

use std::sync::Arc;

use a2a::{
    A2AError, JsonRpcId, JsonRpcRequest, JsonRpcResponse, PartContent, SendMessageRequest,
    StreamResponse, Task, TaskArtifactUpdateEvent, TaskState, TaskStatusUpdateEvent, error_code,
    methods,
};
use axum::Json;
use axum::extract::{Path, Request, State};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, StreamExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::runner::TaskRunner;
use super::tasks::is_running;
use super::{Caller, Gateway};
use crate::a2a::{VERSION, VERSION_HEADER, content_of};
use crate::net::http::{HttpError, Reservation, bearer, body, run_blocking};
use crate::net::lock;
use crate::syntax::{Name, shorten};

const MAX_ID_BYTES: usize = 1024;

#[derive(Deserialize)]
struct TaskName {
    id: String,
}

enum Reply {
    Once(Value),
    Stream(watch::Receiver<Task>),
}

fn read<T: DeserializeOwned>(params: Option<Value>) -> Result<T, A2AError> {
    serde_json::from_value(params.unwrap_or_default())
        .map_err(|error| A2AError::invalid_params(shorten(&error.to_string(), 300)))
}

fn read_request(bytes: &[u8]) -> Result<JsonRpcRequest, A2AError> {
    let value: Value =
        serde_json::from_slice(bytes).map_err(|error| A2AError::parse_error(error.to_string()))?;
    let request = serde_json::from_value::<JsonRpcRequest>(value)
        .ok()
        .filter(|request| request.jsonrpc == "2.0");
    request.ok_or_else(|| {
        A2AError::new(
            error_code::INVALID_REQUEST,
            "send one JSON-RPC 2.0 request, with an id and a method",
        )
    })
}

pub(super) async fn serve(
    State(gateway): State<Arc<Gateway>>,
    Path(name): Path<String>,
    request: Request,
) -> Result<Response, HttpError> {
    let caller = Caller::from(bearer(&gateway.hub, request.headers())?);
    // By the protocol, a request with no version header is of version 0.3.
    let version = request
        .headers()
        .get(VERSION_HEADER)
        .map_or("0.3", |value| value.to_str().unwrap_or_default())
        .to_string();
    let (bytes, mut held) =
        body(&gateway.hub, request, gateway.hub.options.limits.max_bytes).await?;
    let read = move || held.grow_for_json(&bytes).map(|()| (read_request(&bytes), held));
    let (request, held) = run_blocking(read).await??;
    let (id, reply) = match request {
        Err(error) => (JsonRpcId::Null, Err(error)),
        Ok(request) if !version.split('.').take(2).eq(VERSION.split('.')) => (
            request.id,
            Err(A2AError::new(
                error_code::VERSION_NOT_SUPPORTED,
                format!("only A2A {VERSION} is spoken; send the header A2A-Version: {VERSION}"),
            )),
        ),
        Ok(request) => {
            (request.id.clone(), answer(gateway, caller, name.as_str().into(), request, held).await)
        }
    };
    Ok(match reply {
        Ok(Reply::Once(result)) => Json(JsonRpcResponse::success(id, result)).into_response(),
        Ok(Reply::Stream(task)) => stream_updates(id, task),
        Err(error) => Json(JsonRpcResponse::error(id, error.into())).into_response(),
    })
}

async fn answer(
    gateway: Arc<Gateway>,
    caller: Caller,
    agent: Name,
    request: JsonRpcRequest,
    held: Reservation,
) -> Result<Reply, A2AError> {
    match request.method.as_str() {
        method @ (methods::SEND_MESSAGE | methods::SEND_STREAMING_MESSAGE) => {
            let is_stream = method == methods::SEND_STREAMING_MESSAGE;
            // Converting a large message takes long. Once that is done, its JSON is no longer held.
            let begin = move || {
                let SendMessageRequest { message, configuration, .. } = read(request.params)?;
                let task = send(&gateway, caller, agent, message);
                drop(held);
                Ok::<_, A2AError>((task?, configuration))
            };
            let (mut task, configuration) =
                run_blocking(begin).await.map_err(|stopping| A2AError::internal(stopping.1))??;
            if is_stream {
                return Ok(Reply::Stream(task));
            }
            if configuration.and_then(|wanted| wanted.return_immediately) != Some(true) {
                let _ = task.wait_for(|task| !is_running(task)).await;
            }
            Ok(Reply::Once(json!({"task": *task.borrow()})))
        }
        method @ (methods::GET_TASK | methods::CANCEL_TASK | methods::SUBSCRIBE_TO_TASK) => {
            let TaskName { id } = read(request.params)?;
            let mut tasks = lock(&gateway.tasks);
            let entry = tasks.find(&caller.name, &agent, &id)?;
            let has_ended = entry.task.borrow().status.state.is_terminal();
            match method {
                methods::CANCEL_TASK if has_ended => {
                    return Err(A2AError::task_not_cancelable(&id));
                }
                methods::CANCEL_TASK => entry.set_state(TaskState::Canceled, None),
                methods::SUBSCRIBE_TO_TASK if has_ended => {
                    return Err(A2AError::unsupported_operation("the task has ended"));
                }
                methods::SUBSCRIBE_TO_TASK => return Ok(Reply::Stream(entry.task.subscribe())),
                _ => {}
            }
            Ok(Reply::Once(json!(*entry.task.borrow())))
        }
        method if method.contains("PushNotification") && methods::is_valid(method) => {
            Err(A2AError::push_notification_not_supported())
        }
        method if methods::is_valid(method) => {
            Err(A2AError::unsupported_operation(format!("{method} is not offered")))
        }
        _ => Err(A2AError::new(error_code::METHOD_NOT_FOUND, "there is no such method")),
    }
}

/// Begins or continues a task, unless this message has come before.
fn send(
    gateway: &Arc<Gateway>,
    caller: Caller,
    agent: Name,
    message: a2a::Message,
) -> Result<watch::Receiver<Task>, A2AError> {
    let [context, task] =
        [message.context_id, message.task_id].map(|id| id.filter(|id| !id.is_empty()));
    let lengths =
        [message.message_id.len(), agent.as_str().len(), context.as_ref().map_or(1, String::len)];
    if message.parts.is_empty() || !lengths.iter().all(|len| (1..=MAX_ID_BYTES).contains(len)) {
        return Err(A2AError::invalid_params(format!(
            "a message needs parts and a messageId, and ids have at most {MAX_ID_BYTES} bytes"
        )));
    }
    if message
        .parts
        .iter()
        .any(|part| matches!(part.content, PartContent::Raw(_) | PartContent::Url(_)))
    {
        return Err(A2AError::content_type_not_supported());
    }
    let content = content_of(message.parts.iter());
    let key = (caller.name.clone(), agent.clone(), message.message_id);
    let mut tasks = lock(&gateway.tasks);
    if let Some(task) = tasks.started_by(&key) {
        return Ok(task);
    }
    let busy = || A2AError::internal("too many tasks are running; try again later");
    let (id, asked) = match task {
        None => (tasks.create(context.unwrap_or_else(a2a::new_context_id)).ok_or_else(busy)?, None),
        Some(id) => {
            let entry = tasks.find(&caller.name, &agent, &id)?;
            let needs_input = entry.task.borrow().status.state == TaskState::InputRequired;
            if !needs_input || entry.asked.is_none() {
                return Err(A2AError::unsupported_operation("this task does not wait for input"));
            }
            (id, entry.asked.clone())
        }
    };
    let task = tasks.start(&id, key).ok_or_else(busy)?;
    gateway.hub.spawn(
        TaskRunner { gateway: gateway.clone(), caller, agent, content, asked, task: task.clone() }
            .run(),
    );
    Ok(task)
}

/// The events that a stream still owes: the artifacts after the first `sent`, and the status if
/// the task is no longer running.
fn updates(task: &Task, sent: usize) -> Vec<StreamResponse> {
    let (task_id, context_id) = (&task.id, &task.context_id);
    let artifacts = task.artifacts.iter().flatten().skip(sent).map(|artifact| {
        StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
            task_id: task_id.clone(),
            context_id: context_id.clone(),
            artifact: artifact.clone(),
            append: None,
            last_chunk: Some(true),
            metadata: None,
        })
    });
    let end = TaskStatusUpdateEvent {
        task_id: task_id.clone(),
        context_id: context_id.clone(),
        status: task.status.clone(),
        metadata: None,
    };
    artifacts.chain((!is_running(task)).then_some(StreamResponse::StatusUpdate(end))).collect()
}

/// Streams a task as server-sent events, until it is no longer running.
fn stream_updates(id: JsonRpcId, mut task: watch::Receiver<Task>) -> Response {
    let progress =
        |task: &Task| is_running(task).then(|| task.artifacts.as_ref().map_or(0, Vec::len));
    let first = task.borrow_and_update().clone();
    let later = stream::unfold((task, progress(&first)), move |(mut task, sent)| async move {
        let sent = sent?;
        task.changed().await.ok()?;
        let (events, sent) = {
            let now = task.borrow_and_update();
            (updates(&now, sent), progress(&now))
        };
        Some((stream::iter(events), (task, sent)))
    });
    let events = stream::iter([StreamResponse::Task(first)]).chain(later.flatten());
    let events = events.map(move |event| {
        Event::default().json_data(JsonRpcResponse::success(id.clone(), json!(event)))
    });
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}
