//! Sends entries to the mail stream, and sends them again if its acknowledgements stop.

use std::time::Duration;

use async_nats::HeaderMap;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, timeout};

use crate::cluster::error::{NatsError, NatsResult};
use crate::cluster::node::Node;
use crate::cluster::streams::REQUEST_TIMEOUT;
use crate::facilitator::node_protocol::Spell;

/// How often entries are sent to a stream that answers questions but stores nothing.
const MAX_FRUITLESS_ATTEMPTS: usize = 3;
/// NATS remembers an id for two minutes. A later repeat could be stored twice.
const RETRY_PERIOD: Duration = Duration::from_secs(60);

/// A message, or a part of one.
pub(super) struct Entry<'a> {
    pub key: String,
    /// NATS stores only one entry with this id, and answers a repeat with that one's place.
    pub id: String,
    pub headers: HeaderMap,
    pub payload: &'a [u8],
}

/// Sends all of the entries in order, and then awaits the sequence number of each.
///
/// A server that syncs each write answers slowly but steadily, so only silence is timed.
pub(super) async fn publish(
    node: &Node,
    spell: Spell,
    entries: &[Entry<'_>],
) -> NatsResult<Vec<NatsResult<u64>>> {
    let stream = &node.streams.mail;
    let mut outcomes: Vec<_> = entries.iter().map(|_| Err(NatsError::Silent)).collect();
    // The answer to an earlier attempt still counts, since it may only be late.
    let mut awaited = FuturesUnordered::new();
    let (mut fruitless, mut reached, mut give_up) = (0, 0, None);
    loop {
        // Only the last ones can be sent again, or they would come after later mail.
        let first = outcomes.iter().rposition(is_decided).map_or(0, |last| last + 1);
        if first == entries.len() {
            break;
        }
        if fruitless > 0 {
            give_up.get_or_insert(Instant::now() + RETRY_PERIOD);
            node.withdraw_permit();
        }
        node.permit(spell).await?;
        // A stream that grows is at work, perhaps on what other nodes sent before.
        fruitless = if stream.reached() > reached { 1 } else { fruitless + 1 };
        reached = stream.reached();
        if fruitless > MAX_FRUITLESS_ATTEMPTS || give_up.is_some_and(|at| Instant::now() > at) {
            break;
        }
        for (place, entry) in entries.iter().enumerate().skip(first) {
            match stream.publish(&entry.key, &entry.id, entry.headers.clone(), entry.payload).await
            {
                Ok(answer) => awaited.push(answer.map(move |outcome| (place, outcome))),
                Err(error) => {
                    outcomes[place] = Err(error);
                    break;
                }
            }
        }
        while !outcomes.iter().all(Result::is_ok)
            && let Ok(Some((place, outcome))) = timeout(REQUEST_TIMEOUT, awaited.next()).await
        {
            if outcomes[place].is_err() {
                outcomes[place] = outcome;
            }
        }
    }
    // What was stored after the lease ran out may be behind a fence, so it must get no receipt.
    node.require(spell)?;
    Ok(outcomes)
}

/// Whether NATS has stored the entry, or refused it.
pub(super) fn is_decided(outcome: &NatsResult<u64>) -> bool {
    !outcome.as_ref().is_err_and(NatsError::is_transient)
}
