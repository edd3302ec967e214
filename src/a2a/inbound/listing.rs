//! `ListTasks`

use std::cmp::Reverse;

use a2a::{A2AError, ListTasksRequest, ListTasksResponse, Task, TaskState};
use tokio::sync::watch;

use super::tasks::with_history;

const DEFAULT_PAGE_SIZE: i32 = 50;
const MAX_PAGE_SIZE: i32 = 100;

/// A task's place in the list: the time of its status, in nanoseconds, and its id.
type Place = (i64, String);

fn place(task: &Task) -> Place {
    let time = task.status.timestamp.and_then(|time| time.timestamp_nanos_opt());
    (time.unwrap_or_default(), task.id.clone())
}

/// A page token is the place of the last task on the page before.
fn read_token(token: &str) -> Option<Place> {
    let (time, id) = token.split_once('_')?;
    Some((time.parse().ok()?, id.into()))
}

/// One page of the tasks that match a request, with the latest change first.
pub(super) fn page(
    tasks: &[watch::Receiver<Task>],
    request: &ListTasksRequest,
    history: Option<usize>,
) -> Result<ListTasksResponse, A2AError> {
    let page_size = request.page_size.unwrap_or(DEFAULT_PAGE_SIZE);
    if !(1..=MAX_PAGE_SIZE).contains(&page_size) {
        return Err(A2AError::invalid_params(format!("pageSize is from 1 to {MAX_PAGE_SIZE}")));
    }
    let start = match request.page_token.as_deref() {
        None | Some("") => (i64::MAX, String::new()),
        Some(token) => read_token(token)
            .ok_or_else(|| A2AError::invalid_params("this pageToken was not given by ListTasks"))?,
    };
    let matches = |task: &Task| {
        let ListTasksRequest { context_id, status, status_timestamp_after, .. } = request;
        context_id.as_ref().is_none_or(|id| id.is_empty() || *id == task.context_id)
            && status
                .as_ref()
                .is_none_or(|state| [&TaskState::Unspecified, &task.status.state].contains(&state))
            && task.status.timestamp >= *status_timestamp_after
    };
    let matching = tasks.iter().filter(|task| matches(&task.borrow()));
    let mut found: Vec<_> = matching.map(|task| (Reverse(place(&task.borrow())), task)).collect();
    let total_size = found.len() as i32;
    found.retain(|(Reverse(place), _)| *place < start);
    found.sort_by(|a, b| a.0.cmp(&b.0));
    let later = found.split_off(found.len().min(page_size as usize));
    let next_page_token = match found.last() {
        Some((Reverse((time, id)), _)) if !later.is_empty() => format!("{time}_{id}"),
        _ => String::new(),
    };
    let tasks = found.iter().map(|(_, task)| {
        let mut task = with_history(&task.borrow(), history);
        task.artifacts.take_if(|_| request.include_artifacts != Some(true));
        task
    });
    Ok(ListTasksResponse { tasks: tasks.collect(), next_page_token, page_size, total_size })
}
