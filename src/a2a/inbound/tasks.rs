//! The tasks that callers have begun, in a table that is bounded.

use std::collections::HashMap;
use std::time::SystemTime;

use a2a::{A2AError, Artifact, Part, Role, Task, TaskState, TaskStatus};
use hashlink::LinkedHashMap;
use tokio::sync::watch;

use crate::message::Message;
use crate::syntax::{Name, shorten};

const MAX_TASKS: usize = 10_000;
const MAX_BYTES: usize = 128 << 20;
const MAX_TASK_BYTES: usize = 32 << 20;
/// The memory that an id or an artifact is assumed to take, beside its text.
const OVERHEAD_BYTES: usize = 512;

/// Identifies a message, so that a repeat is recognised: its caller, its agent and its id.
pub(super) type MessageKey = (Name, Name, String);

pub(super) struct Entry {
    pub task: watch::Sender<Task>,
    /// The KQML agent's request for input, which the caller has yet to answer.
    pub asked: Option<Message>,
    messages: Vec<MessageKey>,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Tasks {
    by_id: LinkedHashMap<String, Entry>,
    by_message: HashMap<MessageKey, String>,
    bytes: usize,
}

pub(super) fn is_running(task: &Task) -> bool {
    task.status.state == TaskState::Working
}

impl Entry {
    /// Changes the state, unless the task has ended.
    pub fn set_state(&self, state: TaskState, said: Option<Part>) {
        self.task.send_if_modified(|task| {
            let message = said.map(|part| a2a::Message {
                task_id: Some(task.id.clone()),
                context_id: Some(task.context_id.clone()),
                ..a2a::Message::new(Role::Agent, vec![part])
            });
            let may_change = !task.status.state.is_terminal();
            if may_change {
                task.status =
                    TaskStatus { state, message, timestamp: Some(SystemTime::now().into()) };
            }
            may_change
        });
    }
}

impl Tasks {
    pub fn get_mut(&mut self, id: &str) -> Option<&mut Entry> {
        self.by_id.get_mut(id)
    }

    /// Finds a task. One that belongs to another caller or agent is reported as not found.
    pub fn find(&mut self, caller: &Name, agent: &Name, id: &str) -> Result<&mut Entry, A2AError> {
        let is_own = |entry: &&mut Entry| {
            entry.messages.first().is_some_and(|first| (&first.0, &first.1) == (caller, agent))
        };
        self.by_id
            .get_mut(id)
            .filter(is_own)
            .ok_or_else(|| A2AError::task_not_found(&shorten(id, 100)))
    }

    pub fn started_by(&self, message: &MessageKey) -> Option<watch::Receiver<Task>> {
        Some(self.by_id.get(self.by_message.get(message)?)?.task.subscribe())
    }

    /// Forgets the oldest tasks that are not running, until there is room for one more and `bytes`.
    fn make_room(&mut self, bytes: usize, spared: &str) -> bool {
        while self.by_id.len() >= MAX_TASKS + usize::from(!spared.is_empty())
            || self.bytes + bytes > MAX_BYTES
        {
            let mut ended =
                self.by_id.iter().filter(|(_, entry)| !is_running(&entry.task.borrow()));
            let oldest = ended.find(|(id, _)| *id != spared).map(|(id, _)| id.clone());
            let Some(entry) = oldest.and_then(|id| self.by_id.remove(&id)) else {
                return false;
            };
            for message in &entry.messages {
                self.by_message.remove(message);
            }
            self.bytes -= entry.bytes;
        }
        true
    }

    /// Adds to a task's size. Returns `None` if the task or the table has no room.
    pub fn charge(&mut self, id: &str, bytes: usize) -> Option<&mut Entry> {
        let bytes = bytes + OVERHEAD_BYTES;
        if self.by_id.get(id)?.bytes + bytes > MAX_TASK_BYTES || !self.make_room(bytes, id) {
            return None;
        }
        self.bytes += bytes;
        let entry = self.by_id.get_mut(id)?;
        entry.bytes += bytes;
        Some(entry)
    }

    pub fn create(&mut self, context_id: String) -> Option<String> {
        if !self.make_room(0, "") {
            return None;
        }
        let id = a2a::new_task_id();
        let status = TaskStatus { state: TaskState::Submitted, message: None, timestamp: None };
        let task = Task {
            id: id.clone(),
            context_id,
            status,
            artifacts: None,
            history: None,
            metadata: None,
        };
        let entry =
            Entry { task: watch::Sender::new(task), asked: None, messages: Vec::new(), bytes: 0 };
        self.by_id.insert(id.clone(), entry);
        Some(id)
    }

    /// Marks a task as working on a message, and records the message so that a repeat is
    /// recognised.
    pub fn start(&mut self, id: &str, message: MessageKey) -> Option<watch::Receiver<Task>> {
        let entry = self.charge(id, 2 * message.2.len() + 2048)?;
        entry.messages.push(message.clone());
        entry.set_state(TaskState::Working, None);
        let task = entry.task.subscribe();
        self.by_message.insert(message, id.into());
        Some(task)
    }

    /// Adds an artifact to a running task. Returns whether there was room.
    pub fn add_artifact(&mut self, id: &str, artifact: Artifact) -> bool {
        let bytes = artifact.parts.iter().filter_map(Part::as_text).map(str::len).sum();
        let Some(entry) = self.charge(id, bytes) else { return false };
        entry.task.send_if_modified(|task| {
            if !is_running(task) {
                return false;
            }
            task.artifacts.get_or_insert_default().push(artifact);
            true
        });
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(number: usize) -> MessageKey {
        (Name::default(), Name::default(), number.to_string())
    }

    #[test]
    fn only_a_task_that_has_ended_makes_way_for_a_new_one() {
        let mut tasks = Tasks::default();
        let mut begin = |number| {
            tasks.create(String::new()).filter(|id| tasks.start(id, key(number)).is_some())
        };
        let ids: Vec<_> = (0..=MAX_TASKS).map_while(&mut begin).collect();
        assert_eq!(ids.len(), MAX_TASKS);
        tasks.get_mut(&ids[7]).unwrap().set_state(TaskState::Completed, None);
        assert!(tasks.create(String::new()).is_some());
        assert!(tasks.started_by(&key(7)).is_none() && tasks.started_by(&key(0)).is_some());
        assert!(tasks.charge(&ids[0], MAX_TASK_BYTES).is_none());
    }
}
