//! A task's progress as server-sent events.

use std::time::Duration;

use a2a::{
    JsonRpcId, JsonRpcResponse, StreamResponse, Task, TaskArtifactUpdateEvent, TaskStatus,
    TaskStatusUpdateEvent,
};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, StreamExt};
use serde_json::json;
use tokio::sync::watch;

use super::tasks::{is_running, with_history};
use crate::a2a::version::Version;

/// The official Python client gives up after 5 s of silence.
const KEEP_ALIVE: Duration = Duration::from_secs(2);

/// A task that a caller follows, and how much of it the caller has been sent.
pub(super) struct Follower {
    task: watch::Receiver<Task>,
    /// Whether the stream stays open while the task needs input.
    outlasts_input: bool,
    first: Option<Task>,
    artifacts: usize,
    status: TaskStatus,
    is_over: bool,
}

impl Follower {
    pub fn new(
        mut task: watch::Receiver<Task>,
        history: Option<usize>,
        outlasts_input: bool,
    ) -> Self {
        let first = with_history(&task.borrow_and_update(), history);
        Follower {
            task,
            outlasts_input,
            artifacts: first.artifacts.as_ref().map_or(0, Vec::len),
            status: first.status.clone(),
            is_over: ends_stream(&first, outlasts_input),
            first: Some(first),
        }
    }

    /// The next events, or `None` once the stream is over.
    async fn next(&mut self) -> Option<Vec<StreamResponse>> {
        if let Some(first) = self.first.take() {
            return Some(vec![StreamResponse::Task(first)]);
        }
        if self.is_over {
            return None;
        }
        self.task.changed().await.ok()?;
        let task = self.task.borrow_and_update();
        let mut events = Vec::new();
        for artifact in task.artifacts.iter().flatten().skip(self.artifacts) {
            events.push(StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
                task_id: task.id.clone(),
                context_id: task.context_id.clone(),
                artifact: artifact.clone(),
                append: None,
                last_chunk: Some(true),
                metadata: None,
            }));
        }
        self.artifacts += events.len();
        if task.status != self.status {
            self.status = task.status.clone();
            events.push(StreamResponse::StatusUpdate(TaskStatusUpdateEvent {
                task_id: task.id.clone(),
                context_id: task.context_id.clone(),
                status: task.status.clone(),
                metadata: None,
            }));
        }
        self.is_over = ends_stream(&task, self.outlasts_input);
        Some(events)
    }

    /// The response to the request `id`, which streams the events.
    pub fn into_response(self, id: JsonRpcId, version: Version) -> Response {
        let batches = stream::unfold(self, move |mut follower| async move {
            let (events, is_last) = (follower.next().await?, follower.is_over);
            let results =
                events.into_iter().map(move |event| version.write_event(json!(event), is_last));
            Some((stream::iter(results), follower))
        });
        let events = batches.flatten().map(move |result| {
            Event::default().json_data(JsonRpcResponse::success(id.clone(), result))
        });
        Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE)).into_response()
    }
}

fn ends_stream(task: &Task, outlasts_input: bool) -> bool {
    if outlasts_input { task.status.state.is_terminal() } else { !is_running(task) }
}
