//! The handler that answers from a knowledge base.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hashlink::LruCache;
use tokio::time::timeout;

use super::answers::Answers;
use super::handle::Agent;
use super::question::Awaited;
use super::routes::HandlerResult;
use super::shared::READ_AHEAD_BYTES;
use super::turns::{TURN, payer};
use crate::conversation::{FACILITATOR, Failure, stated_timeout};
use crate::knowledge::{KnowledgeBase, only_reads};
use crate::message::{Message, Slot, Timestamp, Verb};
use crate::net::{Error, lock};
use crate::syntax::{Name, Performative, Writer};

/// Before a question that has waited this long is searched, the facilitator is asked whether its
/// answer is still wanted.
const STALE: Duration = Duration::from_millis(100);
/// That is done once for this much of an asker's work, so that it does not slow cheap questions.
const WORK_PER_CHECK: Duration = Duration::from_millis(5);
const CHECK_TIMEOUT: Duration = Duration::from_secs(1);
/// While mail is piling up, a costly asker's questions are refused when they have waited this long.
/// Otherwise other agents' mail would not even be read.
const OVERDUE: Duration = Duration::from_secs(2);
const MAX_ASKERS: usize = 1000;

/// The time that one asker's questions have taken.
#[derive(Clone, Copy, Default)]
struct Cost {
    last: Duration,
    /// How much more they may take before the facilitator is asked again.
    credit: Duration,
}

pub(super) struct Host {
    /// It stays locked until a message's answers are queued, which keeps notifications in order.
    base: Arc<tokio::sync::Mutex<KnowledgeBase>>,
    costs: Mutex<LruCache<Name, Cost>>,
}

impl Host {
    pub fn new(base: KnowledgeBase) -> Self {
        Host { base: Arc::new(base.into()), costs: Mutex::new(LruCache::new(MAX_ASKERS)) }
    }

    pub async fn close_by_default(&self) {
        self.base.lock().await.close_by_default();
    }

    pub async fn serve(self: Arc<Self>, agent: Agent, message: Message) -> HandlerResult {
        let mut base = self.base.clone().lock_owned().await;
        // A message that states its own time does not show when it arrived.
        let has_own_time = message.indexed().has(Slot::Timestamp);
        let waited = (!has_own_time).then(|| Timestamp::now().since(message.timestamp()));
        if let (Some(waited), Ok(Some(allowed))) = (waited, stated_timeout(message.indexed()))
            && message.is_question()
            && waited >= allowed
        {
            // The facilitator has told the asker, or has sent the question again.
            return Ok(());
        }
        let is_search = only_reads(&message);
        if is_search && let Some(refusal) = self.screen(&agent, &message, waited).await? {
            return Ok(agent.queue(refusal).await?);
        }
        // Searching and writing to disk would hold up the task that reads the connection.
        let (handled, began) = (message.clone(), Instant::now());
        let work = tokio::task::spawn_blocking(move || (base.handle(&handled), base));
        let (sent, _still_locked) = work.await?;
        let time = began.elapsed();
        lock(&agent.shared.inbox).charge(&message, time);
        if is_search {
            self.update_cost(&message, |cost| {
                *cost = Cost { last: time, credit: cost.credit.saturating_sub(time) };
            });
        }
        Ok(send_all(&agent, sent).await?)
    }

    /// Returns the refusal of a question that is not worth a search.
    async fn screen(
        &self,
        agent: &Agent,
        question: &Message,
        waited: Option<Duration>,
    ) -> Result<Option<Performative>, Error> {
        let cost = lock(&self.costs).get(&payer(question)).copied().unwrap_or_default();
        let backlog = lock(&agent.shared.inbox).backlog_bytes();
        let refusal = |failure: Failure, comment: &str| {
            let error = question.reply("error").param("reason", failure.reason());
            Ok(Some(error.param("comment", comment).build()?))
        };
        if backlog >= READ_AHEAD_BYTES / 2 && cost.last >= TURN && waited >= Some(OVERDUE) {
            return refusal(Failure::MailboxFull, "too many of your questions are waiting");
        }
        // The facilitator's reply would come behind all the mail that has not been read yet.
        let may_check = backlog < READ_AHEAD_BYTES && agent.shared.marks_replies();
        if may_check && cost.credit.is_zero() && waited.is_none_or(|waited| waited >= STALE) {
            if !is_awaited(agent, question).await? {
                return refusal(Failure::Timeout, "this question ended before its turn came");
            }
            self.update_cost(question, |cost| cost.credit = WORK_PER_CHECK);
        }
        Ok(None)
    }

    fn update_cost(&self, message: &Message, change: impl FnOnce(&mut Cost)) {
        let (mut costs, payer) = (lock(&self.costs), payer(message));
        let mut cost = costs.remove(&payer).unwrap_or_default();
        change(&mut cost);
        costs.insert(payer, cost);
    }
}

/// Whether the question is still open, as far as the facilitator can say.
async fn is_awaited(agent: &Agent, question: &Message) -> Result<bool, Error> {
    let label = agent.shared.new_probe_label();
    let mut request = Writer::message("request");
    request.key("receiver").word(FACILITATOR).key("reply-with").word(&label);
    request.key("content").open().word("awaited").atom(question.sender());
    if let Some(own) = question.indexed().get(Slot::ReplyWith).filter(|_| question.is_question()) {
        request.expr(own);
    }
    let labels = vec![label.as_str().into()];
    let mut replies = Answers::new(agent.shared.clone(), labels, Awaited::for_facilitator())?;
    agent.queue(request.finish_message()).await?;
    let Ok(Ok(Some(reply))) = timeout(CHECK_TIMEOUT, replies.next()).await else { return Ok(true) };
    Ok(!reply.content_expr().is_some_and(|verdict| verdict.is("nil")))
}

async fn send_all(agent: &Agent, messages: Vec<Performative>) -> Result<(), Error> {
    let mut outcome = Ok(());
    for message in messages {
        if Verb::of(message.verb()).sets_up() {
            // An agent that reconnects has to advertise what the base knows by then.
            agent.note_sent(message.clone());
        }
        match agent.queue_answer(message).await {
            // Its asker has been told, and the other askers must still get theirs.
            Ok(()) | Err(Error::AnswerTooLarge(_)) => {}
            Err(error) => outcome = Err(error),
        }
    }
    outcome
}
