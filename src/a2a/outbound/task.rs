//! What a remote agent has said of one task, gathered from its responses and events.
//!
//! The crate's own types would refuse real responses, which leave out required fields that are
//! empty, and so this file has its own.

use std::collections::HashMap;

use a2a::{Part, Role, TaskState};
use hashlink::LinkedHashMap;
use serde::Deserialize;
use serde::de::Error as _;
use serde_json::Value;

use super::pieces::{Said, fullest_copy};
use crate::a2a::content::{Content, is_thought};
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
    task: Option<Update>,
    #[serde(rename = "statusUpdate", alias = "artifactUpdate")]
    change: Option<Update>,
}

/// What tells one message from another.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Id(String),
    /// The place of a message that has no id.
    Place(usize),
}

#[derive(Default)]
pub(super) struct Task {
    /// It is empty if the agent answered with a message, and made no task.
    pub id: String,
    pub context: String,
    pub state: TaskState,
    /// The message that the latest status has, as a key of `remarks`.
    status: Option<Key>,
    artifacts: Vec<Vec<Part>>,
    /// The index of the latest artifact with each id.
    artifact_ids: HashMap<String, usize>,
    /// What the agent has said while it worked on the last message to it.
    /// Each message is there in the pieces or copies in which it came.
    remarks: LinkedHashMap<Key, Vec<Said>>,
    /// The latest of those pieces or copies.
    latest: Option<(Key, Message)>,
}

impl Task {
    pub fn is_working(&self) -> bool {
        matches!(self.state, TaskState::Submitted | TaskState::Working | TaskState::Unspecified)
    }

    /// Takes the result of a send, or an event of a stream.
    pub fn apply(&mut self, event: Value) -> Result<(), serde_json::Error> {
        match serde_json::from_value(event)? {
            Event { task: Some(whole), .. } => self.update(whole, true),
            Event { change: Some(change), .. } => self.update(change, false),
            Event { message: Some(message), .. } => {
                if self.context.is_empty() {
                    self.context.clone_from(&message.context_id);
                }
                self.add_remark(message, false, false);
            }
            _ => return Err(serde_json::Error::custom("it holds neither a task nor a message")),
        }
        Ok(())
    }

    fn update(&mut self, update: Update, is_whole: bool) {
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
            self.status = None;
            self.remarks.clear();
            self.latest = None;
            for message in since {
                self.add_remark(message, true, false);
            }
        }
        if let Some(Status { state, message }) = update.status {
            self.state = state;
            // Some agents repeat the caller's own message in a status.
            let message = message.filter(|message| message.role != Role::User).unwrap_or_default();
            self.status = self.add_remark(message, true, is_whole);
        }
    }

    fn add_artifact(&mut self, artifact: Artifact) {
        self.artifact_ids.insert(artifact.artifact_id, self.artifacts.len());
        self.artifacts.push(artifact.parts);
    }

    /// Notes a message, and returns its key unless it says nothing. A whole task, as from a poll,
    /// may show the latest message again, which is not counted twice.
    fn add_remark(&mut self, mut message: Message, is_status: bool, is_poll: bool) -> Option<Key> {
        message.parts.retain(|part| !is_thought(part));
        if message.parts.is_empty() {
            return None;
        }
        let has_id = !message.message_id.is_empty();
        if let Some((key, latest)) = &self.latest
            && (is_poll || !has_id)
            && (&latest.message_id, &latest.parts) == (&message.message_id, &message.parts)
        {
            return Some(key.clone());
        }
        let key = if has_id {
            Key::Id(message.message_id.clone())
        } else {
            Key::Place(self.remarks.len())
        };
        let said = Said::new(&message.parts, is_status);
        match self.remarks.get_mut(&key) {
            Some(pieces) => pieces.push(said),
            None => _ = self.remarks.insert(key.clone(), vec![said]),
        }
        self.latest = Some((key.clone(), message));
        Some(key)
    }

    /// The whole message of the latest status.
    fn status(&self) -> Said {
        let pieces = self.status.as_ref().and_then(|key| self.remarks.get(key));
        pieces.map(|pieces| Said::join(pieces)).unwrap_or_default()
    }

    /// The artifacts and the last status's message. If there is neither, it is what the agent said
    /// on the way.
    pub fn result(&self) -> Option<Content> {
        let artifacts = self.artifacts.iter().map(Vec::as_slice);
        let status = self.status().into_parts();
        let said = Content::of_message(&status);
        let is_repeat = artifacts.clone().any(|parts| Content::of_runs([parts]) == said);
        let status = if is_repeat { &[] } else { &status[..] };
        Content::of_runs(artifacts.chain(status.chunks(1))).or_else(|| self.all_remarks())
    }

    fn all_remarks(&self) -> Option<Content> {
        let mut messages: Vec<_> = self.remarks.values().map(|pieces| Said::join(pieces)).collect();
        // The SDKs give each fuller copy a new id.
        if let Some(fullest) = fullest_copy(&messages) {
            messages = vec![fullest.clone()];
        }
        Content::of_message(&messages.into_iter().flat_map(Said::into_parts).collect::<Vec<_>>())
    }

    /// The start of the text in the last status.
    pub fn status_text(&self) -> String {
        shorten(&self.status().text().replace('\n', " "), 1000).into()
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

    fn piece(id: &str, text: &str) -> Value {
        json!({"messageId": id, "role": "ROLE_AGENT", "parts": [{"text": text}]})
    }

    #[test]
    fn pieces_are_joined_and_copies_are_not() {
        for (texts, as_messages, as_statuses) in [
            (&["9", "40 litres"][..], "940 litres", "940 litres"),
            (&["1", "0", "0", " EUR"], "100 EUR", "100 EUR"),
            (&["It", "It is", "It is", "It is 8"], "It is 8", "It is 8"),
            (&["9", "94", "940"], "940", "940"),
            (&["9", "40", " l", "940 l"], "940 l", "940 l"),
            (&["1", "10"], "110", "10"),
            (&["2", "2"], "22", "2"),
        ] {
            let pieces = texts.iter().map(|text| piece("m", text));
            let of = |events: &[Value]| result(&events.iter().collect::<Vec<_>>()).unwrap();
            let messages: Vec<_> = pieces.clone().map(|own| json!({"message": own})).collect();
            assert_eq!(of(&messages), as_messages);
            let mut events: Vec<_> = pieces.clone().map(|own| status("WORKING", own)).collect();
            events.push(status("COMPLETED", Value::Null));
            assert_eq!(of(&events), as_statuses);
            // The last piece may come with the last status, in a stream or in a poll.
            let mut history: Vec<_> = pieces.collect();
            let done = status("COMPLETED", history.pop().unwrap());
            let status = &done["statusUpdate"]["status"];
            let poll = json!({"task": {"id": "t", "history": history, "status": status}});
            events.splice(texts.len() - 1.., [done]);
            assert_eq!(of(&events), as_statuses);
            assert_eq!(of(&[poll.clone(), poll]), as_statuses);
        }
    }

    #[test]
    fn messages_with_ids_of_their_own_stay_apart_unless_they_are_copies() {
        for (texts, wanted) in [(["It is", "It is 8"], "It is 8"), (["1", "12"], "1\n12")] {
            let [a, b] = texts.map(|text| status("WORKING", piece(text, text)));
            assert_eq!(result(&[&a, &b, &status("COMPLETED", Value::Null)]).unwrap(), wanted);
        }
    }

    #[test]
    fn thoughts_are_no_part_of_any_answer() {
        let thought = json!({"text": "40 less 2", "metadata": {"adk_thought": true}});
        let answer = json!({"text": "38", "metadata": {"adk_thought": false}});
        let (both, musing) = (json!({"parts": [thought, answer]}), json!({"parts": [thought]}));
        let artifact = |own| json!({"artifactUpdate": {"taskId": "t", "artifact": own}});
        let (working, done) =
            (status("WORKING", both.clone()), status("COMPLETED", musing.clone()));
        for events in [
            &[&artifact(&both), &done][..],
            &[&json!({"message": both})],
            &[&json!({"task": {"id": "t", "history": [musing, both]}})],
            &[&working, &artifact(&musing), &done],
        ] {
            assert_eq!(result(events).as_deref(), Some("38"), "{events:?}");
        }
        assert_eq!(result(&[&artifact(&musing), &done]), None);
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
