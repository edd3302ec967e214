//! Durable agents and their mail in JetStream. A message's sequence number in the stream is its
//! delivery number.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use async_nats::HeaderMap;
use async_nats::jetstream::message::StreamMessage;
use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;

use super::buckets::{key_of, name_of};
use super::error::{NatsError, NatsResult};
use super::{Node, Wakeup};
use crate::bus::{Change, CommitBatch, CommitResult, Failure, Fetch, Page};
use crate::facilitator::cluster::DurableEntry;
use crate::message::{Message, Timestamp};
use crate::store::codec;
use crate::syntax::{ExprBuf, Printable};

const MAX_CONCURRENT_REQUESTS: usize = 256;
const PAGE_MESSAGES: usize = 128;
const READ_RETRY_DELAY: Duration = Duration::from_millis(200);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The header on the last part of a message that is too long for one payload. It lists the
/// sequence numbers of the earlier parts.
const PARTS: &str = "Kqml-Parts";

fn parts_of(message: &StreamMessage) -> Vec<u64> {
    let listed = message.headers.get(PARTS).map_or("", |parts| parts.as_str());
    listed.split(' ').filter_map(|number| number.parse().ok()).collect()
}

/// Commits the facilitator's batches and reads the pages that it asks for, one batch at a time.
pub(super) async fn serve(node: Arc<Node>, wakeup: Arc<Wakeup>) {
    loop {
        let Some(CommitBatch { changes, fetches, .. }) =
            node.hub.with(|facilitator, _| facilitator.storage().poll_batch())
        else {
            wakeup.0.notified().await;
            continue;
        };
        let (outcome, refused) = match commit(&node, &changes).await {
            Ok(refused) => (Ok(HashMap::new()), refused),
            Err(error) => (Err(error.to_string()), BTreeMap::new()),
        };
        let pages = join_all(fetches.into_iter().map(|fetch| read(&node, fetch))).await;
        let is_stuck = pages.iter().any(Page::has_failed);
        node.hub.with(|facilitator, now| {
            facilitator.storage().handle_commit(
                CommitResult { changes, outcome, refused, confirmed: None, pages },
                now,
            )
        });
        if is_stuck {
            sleep(READ_RETRY_DELAY).await;
        }
    }
}

/// Fails unless this node has its lease. Without one, it could overwrite what a name's next holder
/// has stored.
fn require_lease(node: &Node) -> NatsResult<()> {
    let has_lease = node.hub.with(|facilitator, now| facilitator.node().is_joined(now));
    if has_lease { Ok(()) } else { Err(NatsError::NoLease) }
}

/// Writes `changes`, and returns the mail that was refused. Nothing is retried, since by then a
/// name may have moved to another node.
async fn commit(node: &Node, changes: &[Change]) -> NatsResult<BTreeMap<u64, Failure>> {
    let mut changed = HashSet::new();
    let mut last_forgotten = HashMap::new();
    let mut confirmed = Vec::new();
    for (place, change) in changes.iter().enumerate() {
        match change {
            Change::Put(record) => _ = changed.insert(record.key().1),
            Change::Remove(key) => _ = changed.insert(key.1.clone()),
            Change::Forget(agent) => _ = last_forgotten.insert(agent, place),
            Change::Confirm { agent, number } => {
                confirmed.push(confirm(node, agent.as_str(), *number))
            }
            Change::Mail { .. } => {}
        }
    }
    for agent in last_forgotten.keys() {
        require_lease(node)?;
        node.buckets.mail.purge(&format!("{}.>", key_of(agent.as_str())), None).await?;
    }
    for agent in changed {
        write_entry(node, &agent).await?;
    }
    if !confirmed.is_empty() {
        require_lease(node)?;
        stream::iter(confirmed)
            .buffer_unordered(MAX_CONCURRENT_REQUESTS)
            .try_collect::<()>()
            .await?;
    }
    let mail = changes.iter().enumerate().filter_map(|(place, change)| match change {
        Change::Mail { agent, number, message }
            if last_forgotten.get(agent).is_none_or(|last| *last < place) =>
        {
            Some((agent.as_str(), *number, message))
        }
        _ => None,
    });
    let mail: Vec<_> = mail.collect();
    let mut refused = BTreeMap::new();
    for group in mail.chunks(MAX_CONCURRENT_REQUESTS) {
        require_lease(node)?;
        // All are sent first, which keeps their order, and then their acknowledgements are awaited.
        let mut sent = Vec::new();
        for (agent, _, message) in group {
            sent.push(post(node, agent, message).await);
        }
        for ((_, number, _), stored) in group.iter().zip(join_all(sent).await) {
            if let Err(error) = stored {
                refused.insert(*number, refusal(&error));
            }
        }
    }
    Ok(refused)
}

async fn write_entry(node: &Node, agent: &str) -> NatsResult<()> {
    require_lease(node)?;
    let entry = node.hub.with(|facilitator, _| facilitator.node().durable_entry(agent));
    let mut headers = HeaderMap::new();
    let value = entry.and_then(|entry| serde_json::to_vec(&entry).ok()).unwrap_or_default();
    if value.is_empty() {
        headers.insert("KV-Operation", "DEL");
    }
    node.buckets.durables.put(&key_of(agent), value, headers, None).await.await.map(drop)
}

fn refusal(error: &NatsError) -> Failure {
    let why = error.to_string();
    let is_full = why.contains("maximum messages") || why.contains("maximum bytes");
    if is_full {
        Failure::MailboxFull
    } else {
        Failure::SendFailed(format!("it could not be stored: {why}"))
    }
}

async fn post(
    node: &Node,
    agent: &str,
    message: &Message,
) -> impl Future<Output = NatsResult<()>> + use<> {
    let sending = async {
        // A part takes half a payload, because JetStream returns it in base 64 when it is read.
        let mut parts = message.performative().as_str().as_bytes().chunks(node.payload_bytes() / 2);
        let last = parts.next_back().unwrap_or_default();
        let key = key_of(agent);
        let mut numbers = Vec::new();
        for part in parts {
            let number = node
                .buckets
                .mail
                .put(&format!("{key}.part"), part.into(), HeaderMap::new(), None)
                .await
                .await?;
            numbers.extend(number.map(|number| number.to_string()));
        }
        let mut headers = HeaderMap::new();
        if !numbers.is_empty() {
            headers.insert(PARTS, numbers.join(" "));
        }
        Ok::<_, NatsError>(
            node.buckets
                .mail
                .put(&format!("{key}.{}", message.priority() as u8), last.into(), headers, None)
                .await,
        )
    };
    let sent = sending.await;
    async { sent?.await.map(drop) }
}

/// Deletes a confirmed message and its parts. A number that is not the agent's own is ignored.
async fn confirm(node: &Node, agent: &str, number: u64) -> NatsResult<()> {
    let mail = &node.buckets.mail;
    let is_own = |message: &StreamMessage| {
        mail.key(message)
            .split_once('.')
            .is_some_and(|(key, priority)| key == key_of(agent) && priority != "part")
    };
    let Some(message) = (if number > 0 { mail.at(number).await? } else { None }).filter(is_own)
    else {
        return Ok(());
    };
    for number in [number].into_iter().chain(parts_of(&message)) {
        mail.delete(number).await?;
    }
    Ok(())
}

/// Reads a page of mail. If reading fails, the page says that there is more, so that the
/// facilitator asks for it again.
async fn read(node: &Node, mut fetch: Fetch) -> Page {
    let mut messages = Vec::new();
    let is_whole = require_lease(node).is_ok()
        && matches!(read_into(node, &mut fetch, &mut messages).await, Ok(true));
    Page { fetch, messages, rest: (!is_whole).then_some(0) }
}

/// Adds a page of mail to `messages`. Returns whether that was the last of it.
async fn read_into(
    node: &Node,
    fetch: &mut Fetch,
    messages: &mut Vec<Message>,
) -> NatsResult<bool> {
    let mail = &node.buckets.mail;
    let key = key_of(fetch.name.as_str());
    let mut reader = codec::reader();
    let mut bytes = 0;
    for priority in (0..fetch.after.len()).rev() {
        while let Some(stored) =
            mail.next(&format!("{key}.{priority}"), fetch.after[priority]).await?
        {
            if bytes >= fetch.bytes || messages.len() >= PAGE_MESSAGES {
                return Ok(false);
            }
            let mut text = Vec::new();
            for number in parts_of(&stored) {
                text.extend(mail.at(number).await?.iter().flat_map(|part| &part.payload));
            }
            text.extend_from_slice(&stored.payload);
            fetch.after[priority] = stored.sequence;
            bytes += text.len();
            match codec::parse(&mut reader, &text) {
                Ok(text) => messages.push(codec::revive(
                    text.set("delivery", ExprBuf::from(stored.sequence).as_expr()),
                    Timestamp::now(),
                )),
                Err(why) => tracing::error!(
                    "delivery {} for {}: {why}",
                    stored.sequence,
                    Printable(fetch.name.as_str())
                ),
            }
        }
    }
    Ok(true)
}

/// Reads what other nodes store of durable agents, so that mail for one that is away is kept.
#[derive(Default)]
pub(super) struct Follower {
    /// The sequence number of the last entry that has been read.
    seen: u64,
}

impl Follower {
    pub async fn catch_up(&mut self, node: &Node) -> NatsResult<()> {
        if node.hub.with(|facilitator, _| facilitator.node().take_doubts()) {
            self.seen = 0;
        }
        while let Some(stored) = node.buckets.durables.next(">", self.seen).await? {
            let name = name_of(node.buckets.durables.key(&stored));
            // An empty payload marks a name that has been given up.
            let entry = if stored.payload.is_empty() {
                Ok(None)
            } else {
                serde_json::from_slice::<DurableEntry>(&stored.payload).map(Some)
            };
            match entry {
                Ok(entry) => {
                    node.hub.with(|facilitator, _| facilitator.node().mirror_durable(&name, entry))
                }
                Err(why) => {
                    tracing::error!("what is stored of {} cannot be read: {why}", Printable(&name))
                }
            }
            self.seen = stored.sequence;
        }
        Ok(())
    }

    pub async fn serve(mut self, node: Arc<Node>) {
        loop {
            sleep(POLL_INTERVAL).await;
            // The lease's task reports an outage.
            let _ = self.catch_up(&node).await;
        }
    }
}
