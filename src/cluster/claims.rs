//! Claims and releases names in NATS. A claim records its node, and counts for as long as that
//! node holds its lease.

use std::sync::Arc;
use std::time::Duration;

use async_nats::HeaderMap;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::buckets::{LEASE, key_of};
use super::error::NatsResult;
use super::{Node, Wakeup};
use crate::facilitator::cluster::{ClaimOp, ClaimResult, Tenure};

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
    let Some(entry) = node.buckets.names.last(key).await? else { return Ok((0, None)) };
    let claim =
        serde_json::from_slice::<Claim>(&entry.payload).ok().filter(|claim| claim.node != node.id);
    let Some(claim) = claim else { return Ok((entry.sequence, None)) };
    Ok((entry.sequence, node.buckets.nodes.last(&key_of(&claim.node)).await?.map(|_| claim.tenure)))
}

async fn run(node: &Node, op: &ClaimOp) -> NatsResult<ClaimResult> {
    let (ClaimOp::Claim(name, _) | ClaimOp::Release(name)) = op;
    let (key, names) = (key_of(name.as_str()), &node.buckets.names);
    match (op, look_up(node, &key).await?) {
        (ClaimOp::Release(_), (revision @ 1.., None)) => {
            names.purge(&key, Some(revision)).await.map(|()| ClaimResult::Done(0))
        }
        (ClaimOp::Release(_), _) => Ok(ClaimResult::Done(0)),
        (ClaimOp::Claim(_, tenure), (_, Some(held))) if held >= *tenure => Ok(ClaimResult::Taken),
        (ClaimOp::Claim(_, tenure), (revision, _)) => {
            let claim = serde_json::to_vec(&Claim { node: node.id.clone(), tenure: *tenure })?;
            Ok(names
                .put(&key, claim, HeaderMap::new(), Some(revision))
                .await
                .await?
                .map_or(ClaimResult::Taken, ClaimResult::Done))
        }
    }
}

/// Runs the facilitator's claims and releases, one batch at a time.
pub(super) async fn serve(node: Arc<Node>, wakeup: Arc<Wakeup>) {
    loop {
        let ops = node.hub.with(|facilitator, _| facilitator.node().poll_claim_ops());
        let finishing = ops.into_iter().map(async |op| {
            let result = timeout(LEASE, run(&node, &op)).await.ok().and_then(Result::ok);
            node.hub.with(|facilitator, now| {
                facilitator.node().handle_claim_result(
                    op,
                    result.unwrap_or(ClaimResult::Unknown),
                    now,
                )
            })
        });
        let are_over = join_all(finishing.collect::<Vec<_>>()).await;
        if are_over.is_empty() {
            let _ = timeout(IDLE_TIMEOUT, wakeup.0.notified()).await;
        } else if are_over.contains(&false) {
            let _ = timeout(RETRY_DELAY, wakeup.0.notified()).await;
        }
    }
}
