//! Claims and releases names in NATS. A claim records its node, and counts for as long as that
//! node holds its lease.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::error::{NatsError, NatsResult};
use super::lease;
use super::node::{Node, Wakeup};
use super::streams::{MAX_WRITES_AT_ONCE, Record, key_of};
use crate::facilitator::node_protocol::{ClaimOp, ClaimResult, Tenure};

const RETRY_DELAY: Duration = Duration::from_millis(25);
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct Claim {
    node: String,
    tenure: Tenure,
}

/// Returns a key's revision, or 0 if there is no such key. If another node with a lease has claimed
/// the key, it also returns the tenure of that claim.
async fn look_up(node: &Node, key: &str) -> NatsResult<(u64, Option<Tenure>)> {
    let Record { value: claim, revision } = Record::<Claim>::read(&node.buckets.names, key).await?;
    let Some(claim) = claim.filter(|claim| claim.node != node.id) else {
        return Ok((revision, None));
    };
    if node.buckets.nodes.get(key_of(&claim.node)).await?.is_some() {
        return Ok((revision, Some(claim.tenure)));
    }
    // That node has to be fenced before the name's next holder stores any mail.
    if node.hub.with(|facilitator, _| facilitator.node().knows(&claim.node)) {
        lease::list(node).await?;
    }
    Ok((revision, None))
}

async fn run(node: &Node, op: &ClaimOp) -> NatsResult<ClaimResult> {
    let (ClaimOp::Claim(name, _) | ClaimOp::Release(name)) = op;
    let key = key_of(name.as_str());
    match (op, look_up(node, &key).await?) {
        (ClaimOp::Release(_), (revision @ 1.., None)) => {
            node.streams.names.purge(&key, Some(revision)).await?;
            Ok(ClaimResult::Done(0))
        }
        (ClaimOp::Release(_), _) => Ok(ClaimResult::Done(0)),
        (ClaimOp::Claim(_, tenure), (_, Some(held))) if held >= *tenure => Ok(ClaimResult::Taken),
        (ClaimOp::Claim(_, tenure), (revision, _)) => {
            let claim = serde_json::to_vec(&Claim { node: node.id.clone(), tenure: *tenure })?;
            let swapped = node.buckets.names.update(&key, claim.into(), revision).await;
            match swapped.map_err(NatsError::from) {
                Err(error) if error.is_conflict() => Ok(ClaimResult::Taken),
                outcome => outcome.map(ClaimResult::Done),
            }
        }
    }
}

/// Runs an operation while the lease lasts.
async fn finish(node: &Node, op: &ClaimOp) -> ClaimResult {
    let spell = node.spell();
    let Some(spell) = spell else { return ClaimResult::Unknown };
    match node.retrying(spell, || run(node, op)).await {
        Ok(result) => result,
        // The name may be another node's, so it is neither taken over nor released.
        Err(error @ NatsError::Unreadable { .. }) => {
            node.complaints.note(format!("{error}; delete it to free the name"));
            match op {
                ClaimOp::Claim(..) => ClaimResult::Taken,
                ClaimOp::Release(_) => ClaimResult::Done(0),
            }
        }
        Err(_) => ClaimResult::Unknown,
    }
}

/// Runs the facilitator's claims and releases, one batch at a time.
pub(super) async fn serve(node: Arc<Node>, wakeup: Arc<Wakeup>) {
    loop {
        let ops = node.hub.with(|facilitator, _| facilitator.node().poll_claim_ops());
        let finishing = ops.into_iter().map(async |op| {
            let result = finish(&node, &op).await;
            node.hub
                .with(|facilitator, now| facilitator.node().handle_claim_result(op, result, now))
        });
        let finishing = stream::iter(finishing.collect::<Vec<_>>());
        let are_over: Vec<_> = finishing.buffer_unordered(MAX_WRITES_AT_ONCE).collect().await;
        if are_over.is_empty() {
            let _ = timeout(IDLE_TIMEOUT, wakeup.0.notified()).await;
        } else if are_over.contains(&false) {
            let _ = timeout(RETRY_DELAY, wakeup.0.notified()).await;
        }
    }
}
