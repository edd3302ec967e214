//! What a remote agent has said of one task, gathered from its responses and events.
//!
//! The crate's own types would refuse real responses, which leave out required fields that are
//! empty, and so this file has its own.

use std::collections::HashMap;

use a2a::{Part, Role, TaskState};
use serde::Deserialize;
use serde::de::Error as _;
use serde_json::Value;

use crate::a2a::content::Content;
use crate::syntax::shorten;

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    message_id: String,
    context_id: String,
    role: Role,
    parts: Vec<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    state: TaskState,
    message: Option<Message>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Artifact {
    artifact_id: String,
    parts: Vec<Part>,
}

/// A whole task, or an update of its status or of one artifact.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Update {
    #[serde(alias = "taskId")]
    id: String,
    context_id: Option<String>,
    status: Option<Status>,
    history: Option<Vec<Message>>,
    artifacts: Option<Vec<Artifact>>,
    artifact: Option<Artifact>,
    append: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    message: Option<Message>,
    #[serde(alias = "statusUpdate", alias = "artifactUpdate")]
    task: Option<Update>,
}

#[derive(Default)]
pub(super) struct Task {
    /// It is empty if the agent answered with a message, and made no task.
    pub id: String,
    pub context: String,
    pub state: TaskState,
    /// The parts of the latest status's message.
    status: Vec<Part>,
    artifacts: Vec<Vec<Part>>,
    /// The index of the latest artifact with each id.
    artifact_ids: HashMap<String, usize>,
    /// What the agent has said while it worked on the last message to it.
    remarks: Vec<Message>,
}

impl Task {
    pub fn is_working(&self) -> bool {
        matches!(self.state, TaskState::Submitted | TaskState::Working | TaskState::Unspecified)
    }

    /// Takes the result of a send, or an event of a stream.
    pub fn apply(&mut self, event: Value) -> Result<(), serde_json::Error> {
        match serde_json::from_value(event)? {
            Event { task: Some(update), .. } => self.update(update),
            Event { message: Some(message), .. } if self.id.is_empty() => {
                (self.context, self.status) = (message.context_id, message.parts);
                self.state = TaskState::Completed;
            }
            Event { message: Some(message), .. } => self.add_remark(message),
            _ => return Err(serde_json::Error::custom("it holds neither a task nor a message")),
        }
        Ok(())
    }

    fn update(&mut self, update: Update) {
        self.id = update.id;
        if let Some(context) = update.context_id {
            self.context = context;
        }
        if let Some(artifacts) = update.artifacts.filter(|all| !all.is_empty()) {
            self.artifacts.clear();
            self.artifact_ids.clear();
            artifacts.into_iter().for_each(|artifact| self.add_artifact(artifact));
        }
        if let Some(artifact) = update.artifact {
            match self.artifact_ids.get(&artifact.artifact_id) {
                Some(at) if update.append == Some(true) => {
                    self.artifacts[*at].extend(artifact.parts)
                }
                Some(at) if !artifact.artifact_id.is_empty() => {
                    self.artifacts[*at] = artifact.parts
                }
                _ => self.add_artifact(artifact),
            }
        }
        let mut history = update.history.unwrap_or_default();
        let asked = history.iter().rposition(|message| message.role == Role::User);
        let since = history.split_off(asked.map_or(0, |at| at + 1));
        if !since.is_empty() {
            self.remarks = since;
        }
        if let Some(Status { state, message }) = update.status {
            self.state = state;
            // Some agents repeat the caller's own message in a status.
            let message = message.filter(|message| message.role != Role::User).unwrap_or_default();
            self.status.clone_from(&message.parts);
            if self.is_working() {
                self.add_remark(message);
            }
        }
    }

    fn add_artifact(&mut self, artifact: Artifact) {
        self.artifact_ids.insert(artifact.artifact_id, self.artifacts.len());
        self.artifacts.push(artifact.parts);
    }

    /// A poll gives the same status again, which is not counted twice.
    fn add_remark(&mut self, message: Message) {
        if !message.parts.is_empty() && self.remarks.last() != Some(&message) {
            self.remarks.push(message);
        }
    }

    /// The artifacts and the last status's message. If there is neither, it is what the agent said
    /// on the way.
    pub fn result(&self) -> Option<Content> {
        let artifacts = self.artifacts.iter().map(Vec::as_slice);
        let said = Content::of_message(&self.status);
        let is_repeat = artifacts.clone().any(|parts| Content::of_runs([parts]) == said);
        let status = if is_repeat { &[] } else { &self.status[..] };
        let remarks = self.remarks.iter().flat_map(|message| message.parts.chunks(1));
        Content::of_runs(artifacts.chain(status.chunks(1))).or_else(|| Content::of_runs(remarks))
    }

    /// The start of the text in the last status.
    pub fn status_text(&self) -> String {
        let texts: Vec<_> = self.status.iter().filter_map(Part::as_text).collect();
        shorten(&texts.join(" "), 1000).into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn result(events: &[&Value]) -> Option<String> {
        let mut task = Task::default();
        events.iter().for_each(|event| task.apply((*event).clone()).unwrap());
        task.result().map(|content| content.expr.as_expr().text().into())
    }

    fn said(role: &str, text: &str) -> Value {
        json!({"role": format!("ROLE_{role}"), "parts": [{"text": text}]})
    }

    fn status(state: &str, message: Value) -> Value {
        let status = json!({"state": format!("TASK_STATE_{state}"), "message": message});
        json!({"statusUpdate": {"taskId": "t", "status": status}})
    }

    fn chunk(id: &str, text: &str, append: bool) -> Value {
        let artifact = json!({"artifactId": id, "parts": [{"text": text}]});
        json!({"artifactUpdate": {"taskId": "t", "artifact": artifact, "append": append}})
    }

    #[test]
    fn the_result_is_all_that_was_given_and_nothing_twice() {
        let (a, done) = (&chunk("a", "18", false), &status("COMPLETED", json!({"messageId": "m"})));
        let (working, b) = (&status("WORKING", said("AGENT", "8")), &chunk("b", "EUR", false));
        let history = [said("AGENT", "which?"), said("USER", "red"), said("AGENT", "9")];
        let whole = &json!({"task": {"id": "t", "history": history}});
        for (events, wanted) in [
            (&[a, b, &chunk("a", "75", true), done][..], Some("1875\nEUR")),
            (&[a, &chunk("a", "19", false), done], Some("19")),
            (&[working, a, done], Some("18")),
            (&[working, working, done], Some("8")),
            (&[whole, done], Some("9")),
            (&[a, &status("INPUT_REQUIRED", said("AGENT", "Approve?"))], Some("18\nApprove?")),
            (&[a, &status("COMPLETED", said("AGENT", "18"))], Some("18")),
            (&[&status("SUBMITTED", said("USER", "hello")), done], None),
        ] {
            assert_eq!(result(events).as_deref(), wanted, "{events:?}");
        }
    }
}
