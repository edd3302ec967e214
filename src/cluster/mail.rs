//! Durable agents and their mail in JetStream. A message's place in the stream is its delivery number.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use async_nats::HeaderMap;
use async_nats::connection::State;
use async_nats::jetstream::message::StreamMessage;
use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{sleep, timeout};

use super::buckets::{Outcome, key_of, name_of};
use super::{Bell, Node};
use crate::bus::{Change, Done, Failure, Fetch, Page, Work};
use crate::facilitator::nodes::DurableEntry;
use crate::message::{Message, Timestamp};
use crate::store::codec;
use crate::syntax::{ExprBuf, Printable};

const AT_ONCE: usize = 256;
const PAGE_MESSAGES: usize = 128;
const REST: Duration = Duration::from_millis(200);
const POLL: Duration = Duration::from_secs(1);
/// On a message that is too long for one payload: the numbers of the parts that come before it.
const PARTS: &str = "Kqml-Parts";

fn parts_of(message: &StreamMessage) -> Vec<u64> {
    let listed = message.headers.get(PARTS).map_or("", |parts| parts.as_str());
    listed.split(' ').filter_map(|number| number.parse().ok()).collect()
}

pub(super) async fn serve(node: Arc<Node>, bell: Arc<Bell>) {
    let mut writer = Writer::default();
    loop {
        let Some(Work { changes, fetches, .. }) =
            node.hub.with(|facilitator, _| facilitator.take_work())
        else {
            if timeout(POLL, bell.0.notified()).await.is_err() && writer.is_behind() {
                let _ = writer.commit(&node, &[]).await;
            }
            continue;
        };
        let (outcome, refused) = match writer.commit(&node, &changes).await {
            Ok(refused) => (Ok(HashMap::new()), refused),
            Err(why) => (Err(why), BTreeMap::new()),
        };
        let pages = join_all(fetches.into_iter().map(|fetch| read(&node, fetch))).await;
        let is_stuck = pages.iter().any(|page| page.messages.is_empty() && page.rest.is_some());
        node.hub.with(|facilitator, now| {
            facilitator.finish_work(Done { changes, outcome, refused, pages }, now)
        });
        if is_stuck {
            sleep(REST).await;
        }
    }
}

/// What has happened here and has not reached NATS, by agent. It is tried until it has.
#[derive(Default)]
struct Writer {
    changed: HashSet<String>,
    forgotten: HashSet<String>,
}

impl Writer {
    fn is_behind(&self) -> bool {
        !self.changed.is_empty() || !self.forgotten.is_empty()
    }

    async fn commit(&mut self, node: &Node, changes: &[Change]) -> Outcome<BTreeMap<u64, Failure>> {
        let mut last_forgotten = HashMap::new();
        for (place, change) in changes.iter().enumerate() {
            match change {
                Change::Put(record) => _ = self.changed.insert(record.key().1.into()),
                Change::Remove(key) => _ = self.changed.insert(key.1.to_string()),
                Change::Forget(agent) => _ = last_forgotten.insert(agent, place),
                Change::Mail { .. } | Change::Confirm { .. } => {}
            }
        }
        self.forgotten.extend(last_forgotten.keys().map(ToString::to_string));
        if node.client.connection_state() != State::Connected
            && (self.is_behind() || !changes.is_empty())
        {
            return Err("NATS cannot be reached".into());
        }
        self.write_agents(node).await?;
        let confirmed = changes.iter().filter_map(|change| match change {
            Change::Confirm { agent, number } => Some(confirm(node, agent.as_str(), *number)),
            _ => None,
        });
        stream::iter(confirmed.collect::<Vec<_>>())
            .buffer_unordered(AT_ONCE)
            .try_collect::<()>()
            .await?;

        let mail = changes.iter().enumerate().filter_map(|(place, change)| match change {
            Change::Mail { agent, number, message }
                if last_forgotten.get(agent).is_none_or(|last| *last < place) =>
            {
                Some((agent.as_str(), *number, message))
            }
            _ => None,
        });
        let (mail, mut refused) = (mail.collect::<Vec<_>>(), BTreeMap::new());
        for group in mail.chunks(AT_ONCE) {
            // They are sent in order, and only then waited for.
            let mut sent = Vec::new();
            for (agent, _, message) in group {
                sent.push(post(node, agent, message).await);
            }
            for ((_, number, _), stored) in group.iter().zip(join_all(sent).await) {
                refused.extend(stored.err().map(|why| (*number, refusal(why))));
            }
            if node.client.connection_state() != State::Connected {
                return Err("NATS cannot be reached".into());
            }
        }
        Ok(refused)
    }

    async fn write_agents(&mut self, node: &Node) -> Outcome<()> {
        while let Some(agent) = self.forgotten.iter().next().cloned() {
            node.buckets.mail.purge(&format!("{}.>", key_of(&agent)), None).await?;
            self.forgotten.remove(&agent);
        }
        while let Some(agent) = self.changed.iter().next().cloned() {
            let (entry, mut headers) = (
                node.hub.with(|facilitator, _| facilitator.durable_entry(&agent)),
                HeaderMap::new(),
            );
            let value = entry.and_then(|entry| serde_json::to_vec(&entry).ok()).unwrap_or_default();
            if value.len() > node.payload_bytes() {
                self.changed.remove(&agent);
                return Err(format!(
                    "the subscriptions and adverts of {agent} do not fit in one NATS payload"
                ));
            } else if value.is_empty() {
                headers.insert("KV-Operation", "DEL");
            }
            node.buckets.durables.put(&key_of(&agent), value, headers, None).await.await?;
            self.changed.remove(&agent);
        }
        Ok(())
    }
}

fn refusal(why: String) -> Failure {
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
) -> impl Future<Output = Outcome<()>> + use<> {
    let sending = async {
        // Reading a message back wraps it in base 64, which has to fit too.
        let mut parts = message.performative().as_str().as_bytes().chunks(node.payload_bytes() / 2);
        let (last, key, mut numbers) =
            (parts.next_back().unwrap_or_default(), key_of(agent), Vec::new());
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
        Ok::<_, String>(
            node.buckets
                .mail
                .put(&format!("{key}.{}", message.priority() as u8), last.into(), headers, None)
                .await,
        )
    };
    let sent = sending.await;
    async { sent?.await.map(drop) }
}

/// An agent can confirm only its own mail.
async fn confirm(node: &Node, agent: &str, number: u64) -> Outcome<()> {
    let mail = &node.buckets.mail;
    let is_own = |message: &StreamMessage| {
        mail.key(message)
            .split_once('.')
            .is_some_and(|(key, lane)| key == key_of(agent) && lane != "part")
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

/// A page that cannot be read to its end says that there is more, and so is asked for again.
async fn read(node: &Node, mut fetch: Fetch) -> Page {
    let mut messages = Vec::new();
    let is_whole = node.client.connection_state() == State::Connected
        && read_into(node, &mut fetch, &mut messages).await == Ok(true);
    Page { fetch, messages, rest: (!is_whole).then_some(0) }
}

/// Returns whether nothing is left.
async fn read_into(node: &Node, fetch: &mut Fetch, messages: &mut Vec<Message>) -> Outcome<bool> {
    let (mail, key, mut bytes, mut reader) =
        (&node.buckets.mail, key_of(fetch.name.as_str()), 0, codec::reader());
    for lane in (0..fetch.after.len()).rev() {
        while let Some(stored) = mail.next(&format!("{key}.{lane}"), fetch.after[lane]).await? {
            if bytes >= fetch.bytes || messages.len() >= PAGE_MESSAGES {
                return Ok(false);
            }
            let mut text = Vec::new();
            for number in parts_of(&stored) {
                text.extend(mail.at(number).await?.iter().flat_map(|part| &part.payload));
            }
            text.extend_from_slice(&stored.payload);
            (fetch.after[lane], bytes) = (stored.sequence, bytes + text.len());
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
    seen: u64,
}

impl Follower {
    pub async fn catch_up(&mut self, node: &Node) -> Outcome<()> {
        if node.hub.with(|facilitator, _| facilitator.take_doubts()) {
            self.seen = 0;
        }
        while let Some(stored) = node.buckets.durables.next(">", self.seen).await? {
            let name = name_of(node.buckets.durables.key(&stored));
            match Some(&stored.payload)
                .filter(|json| !json.is_empty())
                .map(|json| serde_json::from_slice::<DurableEntry>(json))
                .transpose()
            {
                Ok(entry) => {
                    node.hub.with(|facilitator, _| facilitator.mirror_durable(&name, entry))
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
            sleep(POLL).await;
            // The lease's task reports an outage.
            let _ = self.catch_up(&node).await;
        }
    }
}
