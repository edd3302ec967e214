//! One A2A message as one KQML message, and its answers as the task's result.

use std::sync::Arc;
use std::time::Duration;

use a2a::{Artifact, Part, Task, TaskState};
use serde_json::json;
use tokio::sync::watch;

use super::tasks::{Entry, is_running};
use super::{Caller, Gateway};
use crate::a2a::content::{Content, data_part, text_part};
use crate::conversation::{
    Ending, FACILITATOR, ReplyAddress, read_summary, seeks_provider, stated_timeout,
};
use crate::message::{Message, Verb};
use crate::net::{Agent, Answers, Error, lock};
use crate::syntax::{Expr, ExprBuf, Name, Performative, Writer, shorten};

const LONGEST_TIMEOUT: Duration = Duration::from_secs(3600);
const MAX_STATUS_CHARACTERS: usize = 2000;

/// Sends one A2A message to a KQML agent, and records the replies in the message's task.
pub(super) struct TaskRunner {
    pub gateway: Arc<Gateway>,
    pub caller: Caller,
    pub agent: Name,
    pub content: Content,
    /// The KQML agent's request for input, if this message answers one.
    pub asked: Option<Message>,
    pub task: watch::Receiver<Task>,
}

/// A task's next state, and the text of its status message.
type NextState = (TaskState, Option<String>);

/// Whether a message would give the facilitator an order, or change the gateway's names,
/// subscriptions, adverts or pipe, which its callers share.
fn is_control(message: &Performative) -> bool {
    use Verb::*;
    let receiver = message.get("receiver").map(Expr::text);
    let is_named = receiver.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(FACILITATOR));
    match Verb::of(message.verb()) {
        Register | Unregister | TransportAddress | Subscribe | Unsubscribe | Monitor
        | Advertise | Unadvertise | Pipe | Break => is_named || receiver.is_none(),
        Request => is_named,
        _ => false,
    }
}

fn failed(error: &Error, last: Option<&Message>) -> NextState {
    let comment = last.and_then(|last| last.performative().get("comment")).map(Expr::text);
    match (error, comment) {
        (Error::Declined(_), Some(comment)) => {
            (TaskState::Rejected, Some(format!("{error}: {comment}")))
        }
        (Error::Declined(_) | Error::NoProvider, _) => {
            (TaskState::Rejected, Some(error.to_string()))
        }
        _ => (TaskState::Failed, Some(error.to_string())),
    }
}

/// The state after an `eos`. A round with any answer is completed, and its status says who is
/// missing from the result.
fn closed(eos: &Message) -> NextState {
    let endings = read_summary(eos).unwrap_or_default();
    let any = |wanted: fn(&Ending) -> bool| endings.iter().any(|(_, ending)| wanted(ending));
    let state = if endings.is_empty() || any(|ending| *ending == Ending::Answered) {
        TaskState::Completed
    } else if any(|ending| matches!(ending, Ending::Failed(_))) {
        TaskState::Failed
    } else {
        TaskState::Rejected
    };
    let has = |key| eos.performative().get(key).is_some_and(|list| list.item(0).is_some());
    let lists = ["failed", "declined", "answered"].into_iter().filter(|key| has(key));
    let said: Vec<_> =
        lists.filter_map(|key| Some(format!("{key}: {}", eos.performative().get(key)?))).collect();
    (state, (!said.is_empty()).then(|| said.join("; ")))
}

/// The state after the last answer.
async fn ended(answers: &mut Answers) -> NextState {
    if let Some(eos) = answers.last_message().filter(|last| last.verb() == Verb::Eos) {
        return closed(eos);
    }
    match answers.finish().await.unwrap_or_default().failed.first() {
        Some((agent, failure)) => (TaskState::Failed, Some(format!("{agent}: {failure}"))),
        None => (TaskState::Completed, None),
    }
}

/// Ends the standing question that `update` answers.
async fn call_off(agent: &Agent, update: &Message) -> NextState {
    if let Some(label) = update.performative().get("in-reply-to") {
        let discard = Writer::message("discard").key("in-reply-to").expr(label).finish_message();
        // If the gateway is offline, its questions have ended already.
        let _ = agent.send(discard).await;
    }
    (TaskState::Completed, None)
}

/// If a task was cancelled while it needed input, calls its work off and declines the KQML agent's
/// question. A running task needs none of this: its runner drops its question, which calls that off.
pub(super) fn pass_on_cancellation(gateway: &Arc<Gateway>, caller: &Caller, entry: &mut Entry) {
    if entry.task.borrow().status.state != TaskState::Canceled {
        return;
    }
    let Some(asked) = entry.asked.take() else { return };
    let mut notices = Vec::new();
    if let Some(label) = asked.performative().get("in-reply-to") {
        let mut discard = Writer::message("discard");
        discard.key("receiver").atom(asked.sender()).key("in-reply-to").expr(label);
        notices.push(discard.finish_message());
    }
    let mut sorry = ReplyAddress::of(&asked).begin("sorry", None);
    notices.push(sorry.key("comment").string("the task was cancelled").finish_message());
    let (hub, gateway, caller) = (&gateway.hub, gateway.clone(), caller.clone());
    hub.spawn(async move {
        // If the gateway is offline, the agent's question has failed already.
        if let Ok(agent) = gateway.agent_for(&caller).await {
            let _ = agent.send_all(notices).await;
        }
    });
}

/// Removes the caller's sender and labels from a message, since the gateway sets its own.
fn without_labels(mut message: Performative) -> Performative {
    if matches!(Verb::of(message.verb()), Verb::RecruitOne | Verb::RecruitAll)
        && let Some(inner) = message.get("content").and_then(Performative::from_expr)
    {
        message = message.set("content", inner.without("reply-with").as_expr());
    }
    for name in ["sender", "reply-with", "in-reply-to", "receipt"] {
        message = message.without(name);
    }
    message
}

fn artifact(answer: &Message) -> Artifact {
    let text = answer.performative();
    let author = match text.get("from") {
        Some(provider) if answer.sender().eq_ignore_ascii_case(FACILITATOR) => provider.text(),
        _ => answer.sender().into(),
    };
    Artifact {
        artifact_id: a2a::new_artifact_id(),
        name: Some(author.into()),
        description: None,
        parts: [text_part(answer)].into_iter().chain(data_part(answer)).collect(),
        metadata: Some([("kqml".into(), json!({"performative": shorten(text.verb(), 40)}))].into()),
        extensions: None,
    }
}

impl TaskRunner {
    pub async fn run(self) {
        let id = self.task.borrow().id.clone();
        let mut task = self.task.clone();
        let (state, said) = tokio::select! {
            // Input that has been accepted is sent, even if the task is cancelled at once.
            biased;
            verdict = self.perform(&id) => verdict,
            () = async { _ = task.wait_for(|task| !is_running(task)).await } => return,
        };
        let mut tasks = lock(&self.gateway.tasks);
        let said = said.map(|said| match state {
            TaskState::InputRequired => said,
            _ => shorten(&said, MAX_STATUS_CHARACTERS).into(),
        });
        if let Some(entry) = tasks.get_mut(&id) {
            entry.set_state(state, said.map(Part::text));
            // The task may have been cancelled just as the agent asked for input.
            pass_on_cancellation(&self.gateway, &self.caller, entry);
        }
    }

    /// Returns the KQML message to send, and whether it expects answers.
    fn compose(&self) -> (Performative, bool) {
        let given = self
            .content
            .expr
            .as_expr()
            .as_string()
            .and_then(|text| text.parse::<Performative>().ok());
        let mut message = match (&self.asked, given) {
            (None, Some(message)) => without_labels(message),
            (None, None) => self.content.write(&mut Writer::message("request")).finish_message(),
            (Some(asked), given) => {
                let mut answer = ReplyAddress::of(asked).begin("tell", None);
                // The agent may send its result under this message's label or under the first
                // message's, so this one reuses that label.
                if let Some(label) = asked.performative().get("in-reply-to") {
                    answer.key("reply-with").expr(label);
                }
                match given.as_ref().and_then(|given| given.get("content")) {
                    Some(content) => answer.key("content").expr(content).finish_message(),
                    None => self.content.write(&mut answer).finish_message(),
                }
            }
        };
        let is_for_facilitator = |name: &str| name.eq_ignore_ascii_case(FACILITATOR);
        if self.asked.is_none() && !is_for_facilitator(self.agent.as_str()) {
            message = message.set("receiver", ExprBuf::from(self.agent.as_str()).as_expr());
        } else if Verb::of(message.verb()).is_query()
            && message.get("receiver").is_some_and(|name| is_for_facilitator(&name.text()))
        {
            message = message.without("receiver");
        }
        if message.get("conversation").is_none() {
            message = message.set(
                "conversation",
                ExprBuf::from(self.task.borrow().context_id.as_str()).as_expr(),
            );
        }
        let asks = Message::try_from(message.clone()).is_ok_and(|message| seeks_provider(&message));
        let stated = message.get("timeout").map(|seconds| seconds.text().parse::<f64>());
        let is_question = asks || stated.is_some() || self.asked.is_some();
        let timeout = match stated {
            None if is_question => self.gateway.hub.options.facilitator.timeout,
            Some(Ok(seconds)) if seconds > LONGEST_TIMEOUT.as_secs_f64() => LONGEST_TIMEOUT,
            _ => return (message, is_question),
        };
        (message.set("timeout", ExprBuf::from(timeout.as_secs_f64()).as_expr()), true)
    }

    async fn perform(&self, id: &str) -> NextState {
        let (message, is_question) = self.compose();
        if is_control(&message) {
            return (
                TaskState::Rejected,
                Some("an A2A caller cannot make requests of the facilitator itself".into()),
            );
        }
        let agent = match self.gateway.agent_for(&self.caller).await {
            Ok(agent) => agent,
            Err(why) => {
                return (TaskState::Failed, Some(format!("the gateway has no name: {why}")));
            }
        };
        if is_question && !Verb::of(message.verb()).is_complaint() {
            return self.ask(&agent, message, id).await;
        }
        // The wait is bounded, because a refused `error` or `sorry` gets neither receipt nor error.
        match tokio::time::timeout(
            self.gateway.hub.options.facilitator.timeout,
            agent.send_confirmed(message),
        )
        .await
        {
            Ok(Ok(())) => (
                TaskState::Completed,
                Some("the message was accepted, and expects no answer".into()),
            ),
            Ok(Err(error)) => failed(&error, None),
            Err(_) => (TaskState::Failed, Some("the message got no receipt".into())),
        }
    }

    async fn ask(&self, agent: &Agent, question: Performative, id: &str) -> NextState {
        let is_addressed = question.get("receiver").is_some();
        // A standing question has no ending of its own, so its task ends when the updates pause.
        let standing = Message::try_from(question.clone()).ok().filter(Message::is_standing);
        let longest_pause = standing.and_then(|own| stated_timeout(own.indexed()).ok().flatten());
        let mut answers = match agent.ask(question).await {
            Ok(answers) => answers,
            Err(error) => return failed(&error, None),
        };
        let too_much = (TaskState::Failed, Some("there is no room for more of its answers".into()));
        loop {
            let next = match (longest_pause, answers.last_message().cloned()) {
                (Some(limit), Some(last)) => {
                    match tokio::time::timeout(limit, answers.next()).await {
                        Ok(next) => next,
                        Err(_) => return call_off(agent, &last).await,
                    }
                }
                _ => answers.next().await,
            };
            let answer = match next {
                Ok(Some(answer)) => answer,
                Ok(None) => return ended(&mut answers).await,
                Err(error) => return failed(&error, answers.last_message()),
            };
            let mut tasks = lock(&self.gateway.tasks);
            if answer.is_question() && is_addressed {
                let said = answer
                    .content_expr()
                    .unwrap_or(answer.performative().as_expr())
                    .text()
                    .into_owned();
                let Some(entry) = tasks.charge(id, answer.weight() + said.len()) else {
                    return too_much;
                };
                entry.asked = Some(answer);
                return (TaskState::InputRequired, Some(said));
            }
            if !tasks.add_artifact(id, artifact(&answer)) {
                return too_much;
            }
        }
    }
}
