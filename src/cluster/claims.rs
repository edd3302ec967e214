//! Claims and frees names. A claim names its node, and counts for as long as that has its lease.

use std::sync::Arc;
use std::time::Duration;

use async_nats::HeaderMap;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::buckets::{LEASE, Outcome, key_of};
use super::{Node, Wakeup};
use crate::facilitator::nodes::{ClaimOp, ClaimResult, Tenure};

const RETRY_DELAY: Duration = Duration::from_millis(25);

#[derive(Serialize, Deserialize)]
struct Claim {
    node: String,
    tenure: Tenure,
}

/// The revision of a key, which is 0 if there is none, and its claim if another live node has it.
async fn look_up(node: &Node, key: &str) -> Outcome<(u64, Option<Tenure>)> {
    let Some(entry) = node.buckets.names.last(key).await? else { return Ok((0, None)) };
    let claim =
        serde_json::from_slice::<Claim>(&entry.payload).ok().filter(|claim| claim.node != node.id);
    let Some(claim) = claim else { return Ok((entry.sequence, None)) };
    Ok((entry.sequence, node.buckets.nodes.last(&key_of(&claim.node)).await?.map(|_| claim.tenure)))
}

async fn run(node: &Node, op: &ClaimOp) -> Outcome<ClaimResult> {
    let (ClaimOp::Claim(name, _) | ClaimOp::Release(name)) = op;
    let (key, names) = (key_of(name.as_str()), &node.buckets.names);
    match (op, look_up(node, &key).await?) {
        (ClaimOp::Release(_), (revision @ 1.., None)) => {
            names.purge(&key, Some(revision)).await.map(|()| ClaimResult::Done(0))
        }
        (ClaimOp::Release(_), _) => Ok(ClaimResult::Done(0)),
        (ClaimOp::Claim(_, tenure), (_, Some(held))) if held >= *tenure => Ok(ClaimResult::Taken),
        (ClaimOp::Claim(_, tenure), (revision, _)) => {
            let claim = serde_json::to_vec(&Claim { node: node.id.clone(), tenure: *tenure })
                .map_err(|error| error.to_string())?;
            Ok(names
                .put(&key, claim, HeaderMap::new(), Some(revision))
                .await
                .await?
                .map_or(ClaimResult::Taken, ClaimResult::Done))
        }
    }
}

pub(super) async fn serve(node: Arc<Node>, wakeup: Arc<Wakeup>) {
    loop {
        let ops = node.hub.with(|facilitator, _| facilitator.poll_claim_ops());
        let finishing = ops.into_iter().map(async |op| {
            let result = timeout(LEASE, run(&node, &op)).await.ok().and_then(Result::ok);
            node.hub.with(|facilitator, now| {
                facilitator.handle_claim_result(op, result.unwrap_or(ClaimResult::Unknown), now)
            })
        });
        let are_over = join_all(finishing.collect::<Vec<_>>()).await;
        if are_over.is_empty() || are_over.contains(&false) {
            let _ = timeout(
                if are_over.is_empty() { RETRY_DELAY * 40 } else { RETRY_DELAY },
                wakeup.0.notified(),
            )
            .await;
        }
    }
}
