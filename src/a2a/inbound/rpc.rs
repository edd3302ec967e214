//! The JSON-RPC methods.

use std::sync::Arc;

use a2a::{
    A2AError, JsonRpcId, JsonRpcRequest, JsonRpcResponse, ListTasksRequest, PartContent,
    SendMessageRequest, Task, TaskState, error_code, methods,
};
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::runner::{TaskRunner, pass_on_cancellation};
use super::stream::Follower;
use super::tasks::{MessageKey, is_running, with_history};
use super::{Caller, Gateway, card, fingerprint, listing};
use crate::a2a::VERSION_HEADER;
use crate::a2a::content::Content;
use crate::a2a::version::Version;
use crate::net::http::{Ends, HttpError, Reservation, bearer, body, run_blocking};
use crate::net::lock;
use crate::syntax::{Name, shorten};

const MAX_ID_BYTES: usize = 1024;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TaskRequest {
    id: String,
    history_length: Option<i32>,
}

enum Reply {
    Once(Value),
    Stream(Box<Follower>),
}

/// One request, as far as it is known before its body is read.
struct Exchange {
    gateway: Arc<Gateway>,
    caller: Caller,
    agent: Name,
    headers: HeaderMap,
    /// Whether the caller is known to be who it is, or to be on this machine.
    is_trusted: bool,
}

fn read<T: DeserializeOwned>(params: Value) -> Result<T, A2AError> {
    serde_json::from_value(params)
        .map_err(|error| A2AError::invalid_params(shorten(&error.to_string(), 300)))
}

fn history_length(wanted: Option<i32>) -> Result<Option<usize>, A2AError> {
    let length = wanted.map(usize::try_from).transpose();
    length.map_err(|_| A2AError::invalid_params("historyLength cannot be negative"))
}

fn read_request(bytes: &[u8], is_other_type: bool) -> Result<JsonRpcRequest, A2AError> {
    let value: Value = serde_json::from_slice(bytes).map_err(|error| {
        if is_other_type {
            return A2AError::new(error_code::CONTENT_TYPE_NOT_SUPPORTED, "send application/json");
        }
        A2AError::parse_error(error.to_string())
    })?;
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

/// The version of a request, and the name that its method has in 1.0.
fn read_method<'a>(headers: &HeaderMap, method: &'a str) -> Result<(Version, &'a str), A2AError> {
    let unsupported = |why| A2AError::new(error_code::VERSION_NOT_SUPPORTED, why);
    // By the protocol, a request that names no version is of version 0.3.
    let version = match headers.get(VERSION_HEADER).filter(|stated| !stated.is_empty()) {
        None => Version::V0_3,
        Some(stated) => stated
            .to_str()
            .ok()
            .and_then(Version::of)
            .ok_or_else(|| unsupported("only A2A 1.0 and 0.3 are spoken"))?,
    };
    match version.read_method(method) {
        Some(method) => Ok((version, method)),
        None if methods::is_valid(method) => {
            Err(unsupported("this is a method of A2A 1.0; send the header A2A-Version: 1.0"))
        }
        None => Err(A2AError::new(error_code::METHOD_NOT_FOUND, "there is no such method")),
    }
}

pub(super) async fn serve(
    State(gateway): State<Arc<Gateway>>,
    Extension(ends): Extension<Ends>,
    Path(name): Path<String>,
    request: Request,
) -> Result<Response, HttpError> {
    let (hub, headers) = (&gateway.hub, request.headers().clone());
    let credential = bearer(hub, &headers)?;
    let is_trusted =
        credential.is_some() || ends.peer.is_loopback() && gateway.public_url.is_none();
    let caller = Caller::from(credential.as_ref());
    let media_type = headers.get(header::CONTENT_TYPE).and_then(|own| own.to_str().ok());
    let is_other_type = media_type.is_some_and(|own| !own.to_ascii_lowercase().contains("json"));
    let (bytes, mut held) = body(hub, request, hub.options.limits.max_bytes).await?;
    let read =
        move || held.grow_for_json(&bytes).map(|()| (read_request(&bytes, is_other_type), held));
    let (request, held) = run_blocking(read).await??;
    let id = request.as_ref().map_or(JsonRpcId::Null, |request| request.id.clone());
    let exchange = Exchange { gateway, caller, agent: name.as_str().into(), headers, is_trusted };
    let answering = async {
        let JsonRpcRequest { method, params, .. } = request?;
        let (version, method) = read_method(&exchange.headers, &method)?;
        let params = params.unwrap_or(json!({}));
        Ok::<_, A2AError>((version, exchange.answer(version, method, params, held).await?))
    };
    Ok(match answering.await {
        Ok((_, Reply::Once(result))) => Json(JsonRpcResponse::success(id, result)).into_response(),
        Ok((version, Reply::Stream(follower))) => follower.into_response(id, version),
        Err(error) => Json(JsonRpcResponse::error(id, error.into())).into_response(),
    })
}

impl Exchange {
    async fn answer(
        self,
        version: Version,
        method: &str,
        params: Value,
        held: Reservation,
    ) -> Result<Reply, A2AError> {
        match method {
            methods::SEND_MESSAGE | methods::SEND_STREAMING_MESSAGE => {
                let is_streaming = method == methods::SEND_STREAMING_MESSAGE;
                // Converting a large message takes long. Once that is done, its JSON is no longer held.
                let begin = move || {
                    let SendMessageRequest { message, configuration, .. } =
                        read(version.read(params))?;
                    let wanted = configuration.as_ref();
                    if wanted.is_some_and(|wanted| wanted.task_push_notification_config.is_some()) {
                        return Err(A2AError::push_notification_not_supported());
                    }
                    let history = history_length(wanted.and_then(|wanted| wanted.history_length))?;
                    let is_at_once =
                        wanted.and_then(|wanted| wanted.return_immediately) == Some(true);
                    let (task, runner) = self.accept(message)?;
                    // Following begins before the work does, so that even the quickest answer is an event.
                    let follower =
                        is_streaming.then(|| Follower::new(task.clone(), history, false));
                    if let Some(runner) = runner {
                        self.gateway.hub.spawn(runner.run());
                    }
                    drop(held);
                    Ok((task, follower, history, is_at_once))
                };
                let (mut task, follower, history, is_at_once) = run_blocking(begin)
                    .await
                    .map_err(|stopping| A2AError::internal(stopping.1))??;
                if let Some(follower) = follower {
                    return Ok(Reply::Stream(follower.into()));
                }
                if !is_at_once {
                    let _ = task.wait_for(|task| !is_running(task)).await;
                }
                let result = json!({"task": with_history(&task.borrow(), history)});
                Ok(Reply::Once(version.write_event(result, true)))
            }
            methods::GET_TASK | methods::CANCEL_TASK | methods::SUBSCRIBE_TO_TASK => {
                self.act_on_task(version, method, read(version.read(params))?)
            }
            methods::LIST_TASKS => self.list(&read(version.read(params))?),
            methods::GET_EXTENDED_AGENT_CARD if self.caller.name.as_str().is_empty() => Err(
                A2AError::unsupported_operation("without credentials, the card is whole already"),
            ),
            methods::GET_EXTENDED_AGENT_CARD => {
                let card = card::describe(&self.gateway, self.agent.as_str(), &self.headers);
                card.map(Reply::Once).map_err(|error| A2AError::invalid_request(error.1))
            }
            // The only other methods are those of push notifications.
            _ => Err(A2AError::push_notification_not_supported()),
        }
    }

    fn act_on_task(
        &self,
        version: Version,
        method: &str,
        request: TaskRequest,
    ) -> Result<Reply, A2AError> {
        let history = history_length(request.history_length)?;
        let mut tasks = lock(&self.gateway.tasks);
        let entry = tasks.find(&self.caller.name, &self.agent, &request.id)?;
        let has_ended = entry.task.borrow().status.state.is_terminal();
        match method {
            methods::CANCEL_TASK if has_ended => {
                return Err(A2AError::task_not_cancelable(&request.id));
            }
            methods::CANCEL_TASK => {
                entry.set_state(TaskState::Canceled, None);
                pass_on_cancellation(&self.gateway, &self.caller, entry);
            }
            methods::SUBSCRIBE_TO_TASK if has_ended => {
                return Err(A2AError::unsupported_operation("the task has ended"));
            }
            methods::SUBSCRIBE_TO_TASK => {
                // In 0.3, a need for input is a stream's final event.
                let follower =
                    Follower::new(entry.task.subscribe(), history, version == Version::V1_0);
                return Ok(Reply::Stream(follower.into()));
            }
            _ => {}
        }
        Ok(Reply::Once(version.write(json!(with_history(&entry.task.borrow(), history)))))
    }

    fn list(&self, request: &ListTasksRequest) -> Result<Reply, A2AError> {
        // Callers without credentials cannot be told apart, so a whole list would show others' tasks.
        if !self.is_trusted && request.context_id.as_ref().is_none_or(String::is_empty) {
            return Err(A2AError::invalid_params(
                "without credentials, a caller on another machine has to give a contextId",
            ));
        }
        let tasks = lock(&self.gateway.tasks).all_of(&self.caller.name, &self.agent);
        let page = listing::page(&tasks, request, history_length(request.history_length)?)?;
        Ok(Reply::Once(json!(page)))
    }

    /// Begins or continues a task, and returns it with the runner that has yet to do its work.
    /// A message that has come before gets its task and no runner.
    fn accept(
        &self,
        message: a2a::Message,
    ) -> Result<(watch::Receiver<Task>, Option<TaskRunner>), A2AError> {
        let Exchange { gateway, caller, agent, .. } = self;
        let a2a::Message { message_id, context_id, task_id, parts, .. } = &message;
        let [context, task] =
            [context_id, task_id].map(|id| id.clone().filter(|id| !id.is_empty()));
        if parts
            .iter()
            .any(|part| matches!(part.content, PartContent::Raw(_) | PartContent::Url(_)))
        {
            return Err(A2AError::content_type_not_supported());
        }
        let lengths =
            [message_id.len(), agent.as_str().len(), context.as_ref().map_or(1, String::len)];
        let are_ids_good = lengths.iter().all(|len| (1..=MAX_ID_BYTES).contains(len));
        let Some(content) = Content::of_message(parts).filter(|_| are_ids_good) else {
            return Err(A2AError::invalid_params(format!(
                "a message needs parts and a messageId, and ids have at most {MAX_ID_BYTES} bytes"
            )));
        };
        let identity = json!([message_id, context, task, content.expr.as_expr().as_str()]);
        let key = MessageKey {
            caller: caller.name.clone(),
            agent: agent.clone(),
            fingerprint: fingerprint(&identity.to_string()),
        };
        let mut tasks = lock(&gateway.tasks);
        if let Some(task) = tasks.started_by(&key) {
            return Ok((task, None));
        }
        let busy = || A2AError::internal("too many tasks are running; try again later");
        let (id, asked) = match task {
            None => {
                (tasks.create(context.unwrap_or_else(a2a::new_context_id)).ok_or_else(busy)?, None)
            }
            Some(id) => {
                let entry = tasks.find(&caller.name, agent, &id)?;
                let task = entry.task.borrow();
                if context.is_some_and(|context| context != task.context_id) {
                    return Err(A2AError::invalid_params("this task has another contextId"));
                }
                if task.status.state != TaskState::InputRequired || entry.asked.is_none() {
                    return Err(A2AError::unsupported_operation(
                        "this task does not wait for input",
                    ));
                }
                (id, entry.asked.clone())
            }
        };
        let task = tasks.start(&id, key, message).ok_or_else(busy)?;
        let runner = TaskRunner {
            gateway: gateway.clone(),
            caller: caller.clone(),
            agent: agent.clone(),
            content,
            asked,
            task: task.clone(),
        };
        Ok((task, Some(runner)))
    }
}
