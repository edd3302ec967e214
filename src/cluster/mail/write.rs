//! Stores mail.

use std::collections::BTreeMap;

use async_nats::HeaderMap;
use futures_util::future::join_all;

use super::format::{self, PART};
use crate::cluster::error::{NatsError, NatsResult};
use crate::cluster::node::{Node, Permit};
use crate::cluster::streams::key_of;
use crate::conversation::Failure;
use crate::facilitator::node_protocol::{NewMail, Spell};

/// How many messages are sent before their acknowledgements are awaited.
const WINDOW: usize = 2048;
/// How often the messages that no stream heard are sent again, once JetStream answers.
const MAX_RETRIES: usize = 2;

/// What became of each piece of mail, by its number.
#[derive(Default)]
pub(super) struct Fates {
    pub deliveries: BTreeMap<u64, u64>,
    pub refused: BTreeMap<u64, Failure>,
}

/// Stores `mail` in order.
pub(super) async fn store(node: &Node, spell: Spell, mail: &[NewMail<'_>]) -> Fates {
    let (mut deliveries, mut refused) = (BTreeMap::new(), BTreeMap::new());
    for mut window in mail.chunks(WINDOW) {
        for retries_left in (0..=MAX_RETRIES).rev() {
            let mut outcomes = match store_window(node, spell, window).await {
                Ok(outcomes) => outcomes,
                Err(error) => {
                    refused.extend(window.iter().map(|own| (own.number, refusal(node, &error))));
                    break;
                }
            };
            if outcomes.iter().any(|own| own.as_ref().is_err_and(NatsError::is_transient)) {
                node.withdraw_permit();
            }
            // Only the last ones can be sent again, or they would come after later mail.
            while retries_left > 0
                && outcomes.pop_if(|last| last.as_ref().is_err_and(NatsError::is_unheard)).is_some()
            {
            }
            for (mail, outcome) in window.iter().zip(&outcomes) {
                match outcome {
                    Ok(delivery) => _ = deliveries.insert(mail.number, *delivery),
                    Err(error) => _ = refused.insert(mail.number, refusal(node, error)),
                }
            }
            window = &window[outcomes.len()..];
            if window.is_empty() {
                break;
            }
        }
    }
    Fates { deliveries, refused }
}

/// Sends all of the messages first, which keeps their order, and then awaits each one's outcome.
async fn store_window(
    node: &Node,
    spell: Spell,
    window: &[NewMail<'_>],
) -> NatsResult<Vec<NatsResult<u64>>> {
    let permit = node.permit(spell).await?;
    let mut sent = Vec::new();
    for mail in window {
        sent.push(post(node, permit, mail).await);
    }
    let outcomes = join_all(sent).await;
    // What was stored after the lease ran out may be behind a fence, so it must get no receipt.
    node.require(spell)?;
    Ok(outcomes)
}

fn refusal(node: &Node, error: &NatsError) -> Failure {
    if error.is_full() {
        return Failure::MailboxFull;
    }
    Failure::not_stored(&node.complaints.explain(error))
}

/// A part takes half a payload, because JetStream returns it in base 64 when it is read.
pub(super) fn part_bytes(node: &Node) -> usize {
    node.payload_bytes() / 2
}

/// Sends one message, and returns a future for its delivery number.
async fn post<'a>(
    node: &'a Node,
    permit: Permit,
    NewMail { agent, message, .. }: &NewMail<'_>,
) -> impl Future<Output = NatsResult<u64>> + use<'a> {
    let (stream, agent) = (&node.streams.mail, key_of(agent.as_str()));
    let mut parts = message.performative().as_str().as_bytes().chunks(part_bytes(node));
    let last = parts.next_back().unwrap_or_default();
    let mut stored_parts = Vec::new();
    let sending = async {
        for part in parts {
            let key = format!("{agent}.{PART}");
            stored_parts.push(stream.publish(&key, part, HeaderMap::new()).await.await?);
        }
        let key = format!("{agent}.{}", message.priority() as u8);
        let headers = format::headers(&node.id, permit, &stored_parts);
        Ok::<_, NatsError>(stream.publish(&key, last, headers).await)
    };
    let sent = sending.await;
    async move {
        let outcome = async { sent?.await }.await;
        // The parts of a message that surely was not stored would take up room for ever.
        if outcome.as_ref().is_err_and(NatsError::is_full) {
            join_all(stored_parts.iter().map(|part| stream.delete(*part))).await;
        }
        outcome.map(|sequence| format::delivery_number(permit.generation, sequence))
    }
}
