//! Claims and frees names. A claim names its node, and counts for as long as that has its lease.

use std::sync::Arc;
use std::time::Duration;

use async_nats::HeaderMap;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::buckets::{LEASE, Outcome, key_of};
use super::{Bell, Node};
use crate::facilitator::nodes::{Errand, Tenure, Verdict};

const RETRY: Duration = Duration::from_millis(25);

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

async fn run(node: &Node, errand: &Errand) -> Outcome<Verdict> {
    let (Errand::Claim(name, _) | Errand::Release(name)) = errand;
    let (key, names) = (key_of(name.as_str()), &node.buckets.names);
    match (errand, look_up(node, &key).await?) {
        (Errand::Release(_), (revision @ 1.., None)) => {
            names.purge(&key, Some(revision)).await.map(|()| Verdict::Done(0))
        }
        (Errand::Release(_), _) => Ok(Verdict::Done(0)),
        (Errand::Claim(_, tenure), (_, Some(held))) if held >= *tenure => Ok(Verdict::Taken),
        (Errand::Claim(_, tenure), (revision, _)) => {
            let claim = serde_json::to_vec(&Claim { node: node.id.clone(), tenure: *tenure })
                .map_err(|error| error.to_string())?;
            Ok(names
                .put(&key, claim, HeaderMap::new(), Some(revision))
                .await
                .await?
                .map_or(Verdict::Taken, Verdict::Done))
        }
    }
}

pub(super) async fn serve(node: Arc<Node>, bell: Arc<Bell>) {
    loop {
        let errands = node.hub.with(|facilitator, _| facilitator.take_errands());
        let finishing = errands.into_iter().map(async |errand| {
            let verdict = timeout(LEASE, run(&node, &errand)).await.ok().and_then(Result::ok);
            node.hub.with(|facilitator, now| {
                facilitator.finish_errand(errand, verdict.unwrap_or(Verdict::Unknown), now)
            })
        });
        let are_over = join_all(finishing.collect::<Vec<_>>()).await;
        if are_over.is_empty() || are_over.contains(&false) {
            let _ =
                timeout(if are_over.is_empty() { RETRY * 40 } else { RETRY }, bell.0.notified())
                    .await;
        }
    }
}
