//! The store that all nodes share: durable agents and their mail, in JetStream.

mod confirm;
mod doubts;
mod format;
mod publish;
mod read;
mod usage;
mod write;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use async_nats::HeaderMap;
use async_nats::header::NATS_EXPECTED_STREAM;
use futures_util::future::{join_all, try_join_all};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::error::{NatsError, NatsResult};
use super::node::{Node, Wakeup};
use super::streams::{MAX_WRITES_AT_ONCE, REQUEST_TIMEOUT, key_of};
use crate::conversation::Failure;
use crate::facilitator::node_protocol::{CommitPlan, Spell};
use crate::router::{Backlog, CommitBatch, CommitResult, Fetch, LastReading, Page};
use crate::syntax::Name;
use confirm::HandedOut;
use doubts::Doubts;
use usage::Usage;
use write::Fates;

const READ_RETRY_DELAY: Duration = Duration::from_millis(200);
/// How often a node learns what the others have stored and deleted.
const RECOUNT_INTERVAL: Duration = Duration::from_secs(1);
/// It learns that sooner once it has itself written this fraction of the stream's size.
const RECOUNT_FRACTION: u64 = 32;

pub(super) struct Store {
    node: Arc<Node>,
    handed_out: HandedOut,
    doubts: Doubts,
    usage: Usage,
    /// The stream's size.
    max_bytes: u64,
    /// The stream's last sequence number and its number of messages, when it was last counted.
    counted: (u64, u64),
    next_recount: Instant,
}

impl Store {
    pub async fn open(node: Arc<Node>) -> NatsResult<Self> {
        // The stream refuses a message that is meant for another. Silence means that this node is
        // not allowed to write there, which is better found now than by the first sender.
        let mut headers = HeaderMap::new();
        headers.insert(NATS_EXPECTED_STREAM, "none");
        let answer = node.streams.mail.publish("probe", &node.id, headers, &[]).await?;
        match timeout(REQUEST_TIMEOUT, answer).await.unwrap_or(Err(NatsError::Silent)) {
            Err(error) if error.is_transient() => return Err(error),
            _ => {}
        }
        let mut store = Store {
            node,
            handed_out: HandedOut::new(),
            doubts: Doubts::default(),
            usage: Usage::default(),
            max_bytes: u64::MAX,
            counted: (0, 0),
            next_recount: Instant::now(),
        };
        store.recount().await?;
        Ok(store)
    }

    /// Commits the facilitator's batches and reads the pages that it asks for, one batch at a time.
    pub async fn serve(mut self, wakeup: Arc<Wakeup>) {
        loop {
            let is_due = Instant::now() >= self.next_recount
                || self.usage.uncounted_bytes > self.max_bytes / RECOUNT_FRACTION;
            if is_due {
                // The lease's task reports an outage.
                let _ = self.recount().await;
            }
            match self.node.hub.with(|facilitator, _| facilitator.storage().poll_batch()) {
                Some(batch) => self.run_batch(batch).await,
                None => {
                    if let Some(spell) = self.node.spell() {
                        let _ = self.doubts.withdraw(&self.node, spell).await;
                    }
                    let _ = timeout_at(self.next_recount, wakeup.0.notified()).await;
                }
            }
        }
    }

    /// Tells the facilitator how full the stream is, and how much it and one agent may hold.
    async fn recount(&mut self) -> NatsResult<()> {
        self.next_recount = Instant::now() + RECOUNT_INTERVAL;
        if !self.node.is_connected() {
            return Err(NatsError::Disconnected);
        }
        let info = self.node.streams.mail.info().await?;
        if (info.state.last_sequence, info.state.messages) != self.counted {
            let (keys, info) = self.node.streams.mail.keys().await?;
            self.usage.recount(&keys, info.state.bytes);
            self.counted = (info.state.last_sequence, info.state.messages);
        }
        let max_bytes = info.config.max_bytes.try_into().unwrap_or(u64::MAX);
        if std::mem::replace(&mut self.max_bytes, max_bytes) != max_bytes {
            tracing::info!("the space {} has room for {max_bytes} bytes of mail", self.node.space);
        }
        let mut retention = self.node.hub.options.retention;
        retention.max_total_bytes = self.max_bytes;
        retention.max_mailbox_bytes = retention.max_mailbox_bytes.min(self.max_bytes / 2);
        let backlogs = self.usage.backlogs();
        self.node.hub.with(|facilitator, _| facilitator.node().note_usage(&backlogs, retention));
        Ok(())
    }

    async fn run_batch(&mut self, CommitBatch { changes, fetches, .. }: CommitBatch) {
        let node = self.node.clone();
        let (spell, plan) = node.hub.with(|facilitator, now| {
            (facilitator.node().spell(now), facilitator.node().plan_commit(&changes))
        });
        let ready = match spell {
            Some(spell) => self.doubts.withdraw(&node, spell).await.map(|()| spell),
            None => Err(NatsError::NoLease),
        };
        let mut reading = LastReading::of(&changes);
        while let Some(fetch) = reading.poll_fetch() {
            for page in self.read_pages(spell, vec![fetch]).await {
                reading.handle_page(page);
            }
        }
        let unconfirmed = reading.finish();
        let committed = match ready {
            _ if changes.is_empty() => Ok(Fates::default()),
            Ok(spell) => self.commit(spell, &plan).await,
            Err(error) => Err(error),
        };
        let (outcome, Fates { deliveries, refused }) = match committed {
            Ok(fates) => (Ok(self.count_stored(&plan, &fates.refused)), fates),
            Err(error) => (Err(node.complaints.explain(&error)), Fates::default()),
        };

        let pages = self.read_pages(spell, fetches).await;
        let is_stuck = pages.iter().any(Page::has_failed);
        let result = CommitResult {
            changes,
            outcome,
            refused,
            deliveries,
            confirmed: None,
            pages,
            unconfirmed,
        };
        node.hub.with(|facilitator, now| facilitator.storage().handle_commit(result, now));
        if is_stuck {
            sleep(READ_RETRY_DELAY).await;
        }
    }

    async fn read_pages(&mut self, spell: Option<Spell>, fetches: Vec<Fetch>) -> Vec<Page> {
        // A page could hold a question that has yet to be withdrawn.
        let permit = match spell.filter(|_| self.doubts.is_empty()) {
            Some(spell) if !fetches.is_empty() => self.node.permit(spell).await.ok(),
            _ => None,
        };
        let Some(permit) = permit else { return fetches.into_iter().map(Page::failed).collect() };
        self.handed_out.set_generation(permit.generation);
        let reading = fetches.into_iter().map(|fetch| read::read(&self.node, permit, fetch));
        let mut pages = Vec::new();
        for (page, locations) in join_all(reading).await {
            self.handed_out.remember(locations);
            pages.push(page);
        }
        pages
    }

    /// Carries out a plan, and returns what became of its mail. Nothing is written once the lease
    /// has lapsed, since by then a name may have moved to another node.
    async fn commit(&mut self, spell: Spell, plan: &CommitPlan<'_>) -> NatsResult<Fates> {
        let node = &*self.node;
        let (mail, durables) = (&node.streams.mail, &node.buckets.durables);
        for agent in &plan.forgotten {
            let keys = format!("{}.>", key_of(agent.as_str()));
            node.retrying(spell, || mail.purge(&keys, None)).await?;
            self.next_recount = Instant::now();
        }
        for (agent, entry) in &plan.entries {
            let key = key_of(agent);
            let write = || async {
                match entry {
                    Some(entry) => {
                        _ = durables.put(&key, serde_json::to_vec(entry)?.into()).await?
                    }
                    None => durables.delete(&key).await?,
                }
                Ok(())
            };
            node.retrying(spell, write).await?;
        }
        for group in plan.confirmed.chunks(MAX_WRITES_AT_ONCE) {
            self.handed_out.set_generation(node.permit(spell).await?.generation);
            let handed_out = &self.handed_out;
            let confirm_all = || {
                try_join_all(
                    group.iter().map(|(agent, number)| handed_out.confirm(mail, agent, *number)),
                )
            };
            node.retrying(spell, confirm_all).await?;
            for (_, number) in group {
                self.handed_out.forget(*number);
            }
        }
        let mut fates = write::store(node, spell, &plan.mail, &mut self.doubts).await;
        fates.refused.extend(plan.refusals());
        Ok(fates)
    }

    /// Counts the mail that a commit has stored. Returns the backlogs that it has changed.
    fn count_stored(
        &mut self,
        plan: &CommitPlan<'_>,
        refused: &BTreeMap<u64, Failure>,
    ) -> HashMap<Name, Backlog> {
        let mut backlogs = HashMap::new();
        let part_bytes = write::part_bytes(&self.node);
        for mail in plan.mail.iter().filter(|mail| !refused.contains_key(&mail.number)) {
            let length = mail.message.performative().as_str().len();
            let backlog = self.usage.add(mail.agent, length, length.div_ceil(part_bytes));
            backlogs.insert(mail.agent.clone(), backlog);
        }
        backlogs
    }
}
