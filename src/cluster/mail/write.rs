//! Stores mail.

use std::collections::{BTreeMap, HashMap};

use async_nats::HeaderMap;

use super::doubts::Doubts;
use super::format::{self, part_key};
use super::publish::{Entry, is_decided, publish};
use crate::cluster::error::{NatsError, NatsResult};
use crate::cluster::node::Node;
use crate::cluster::streams::key_of;
use crate::conversation::Failure;
use crate::facilitator::node_protocol::{NewMail, Spell};

/// How many messages are sent before their acknowledgements are awaited. Other nodes' mail waits
/// behind them.
const WINDOW: usize = 256;

/// What became of each piece of mail, by its number.
#[derive(Default)]
pub(super) struct Fates {
    pub deliveries: BTreeMap<u64, u64>,
    pub refused: BTreeMap<u64, Failure>,
}

/// Stores `mail` in order. The questions that may or may not have been stored are added to `doubts`.
pub(super) async fn store(
    node: &Node,
    spell: Spell,
    mut mail: &[NewMail<'_>],
    doubts: &mut Doubts,
) -> Fates {
    let mut fates = Fates::default();
    while !mail.is_empty() {
        let outcomes =
            store_window(node, spell, mail, doubts).await.unwrap_or_else(|why| vec![Err(why)]);
        let (window, rest) = mail.split_at(outcomes.len());
        mail = rest;
        for (mail, outcome) in window.iter().zip(&outcomes) {
            match outcome {
                Ok(delivery) => _ = fates.deliveries.insert(mail.number, *delivery),
                Err(error) => _ = fates.refused.insert(mail.number, refusal(node, error)),
            }
        }
        // NATS has stopped answering, so the rest would only wait as long again.
        if let Some(Err(error)) = outcomes.last()
            && error.is_transient()
        {
            fates.refused.extend(rest.iter().map(|own| (own.number, refusal(node, error))));
            break;
        }
    }
    fates
}

/// Stores the first few messages of `mail`, and returns their delivery numbers. An error refuses
/// the very first; if the lease has ended, the others fail in their turn.
async fn store_window(
    node: &Node,
    spell: Spell,
    mail: &[NewMail<'_>],
    doubts: &mut Doubts,
) -> NatsResult<Vec<NatsResult<u64>>> {
    let permit = node.permit(spell).await?;
    // A message in parts begins a window, since its last part lists where the others are.
    let part_bytes = part_bytes(node);
    let short = mail[1..].iter().take(WINDOW - 1).take_while(|own| text(own).len() <= part_bytes);
    let window = &mail[..1 + short.count()];
    let mut earlier = text(&window[0]).chunks(part_bytes);
    let last = earlier.next_back().unwrap_or_default();
    let parts = store_parts(node, spell, &window[0], earlier.collect()).await?;

    let entry = |mail: &NewMail<'_>, payload, parts: &[u64]| Entry {
        key: format!("{}.{}", key_of(mail.agent.as_str()), mail.message.priority() as u8),
        id: format!("{}-{}", node.id, mail.number),
        headers: format::headers(&node.id, permit, parts),
        payload,
    };
    let mut entries = vec![entry(&window[0], last, &parts)];
    entries.extend(window[1..].iter().map(|mail| entry(mail, text(mail), &[])));
    let published = publish(node, spell, &entries).await;
    for (place, mail) in window.iter().enumerate() {
        let is_known = published.as_ref().is_ok_and(|outcomes| is_decided(&outcomes[place]));
        if !is_known && mail.message.is_question() {
            doubts.add(mail.agent, &entries[place].id);
        }
    }
    let mut outcomes = published?;
    discard(node, spell, &refuse_overtaken(&entries, &mut outcomes)).await;
    if outcomes[0].as_ref().is_err_and(|why| why.is_full() || matches!(why, NatsError::Overtaken)) {
        discard(node, spell, &parts).await;
    }
    let number = |sequence| format::delivery_number(permit.generation, sequence);
    Ok(outcomes.into_iter().map(|outcome| outcome.map(number)).collect())
}

/// Stores the earlier parts of a message, and returns their sequence numbers.
async fn store_parts(
    node: &Node,
    spell: Spell,
    mail: &NewMail<'_>,
    parts: Vec<&[u8]>,
) -> NatsResult<Vec<u64>> {
    let entry = |(place, payload)| Entry {
        key: part_key(mail.agent),
        id: format!("{}-{}-{place}", node.id, mail.number),
        headers: HeaderMap::new(),
        payload,
    };
    let entries: Vec<_> = parts.into_iter().enumerate().map(entry).collect();
    let outcomes = publish(node, spell, &entries).await?;
    let stored: Vec<_> = outcomes.iter().flatten().copied().collect();
    if stored.len() < entries.len() {
        discard(node, spell, &stored).await;
    }
    outcomes.into_iter().collect()
}

/// Refuses each entry that is behind a later one of its key, and returns where those are. That
/// happens if it was lost and sent again, while the later one lost only its acknowledgement.
fn refuse_overtaken(entries: &[Entry<'_>], outcomes: &mut [NatsResult<u64>]) -> Vec<u64> {
    let (mut next_by_key, mut overtaken) = (HashMap::new(), Vec::new());
    for (entry, outcome) in entries.iter().zip(outcomes).rev() {
        let Ok(sequence) = *outcome else { continue };
        let next = next_by_key.entry(&entry.key).or_insert(sequence);
        if sequence > *next {
            overtaken.push(sequence);
            *outcome = Err(NatsError::Overtaken);
        } else {
            *next = sequence;
        }
    }
    overtaken
}

/// Deletes what was stored of refused mail, for as long as NATS answers.
async fn discard(node: &Node, spell: Spell, sequences: &[u64]) {
    for &sequence in sequences {
        if node.retrying(spell, || node.streams.mail.delete(sequence)).await.is_err() {
            return;
        }
    }
}

fn text<'a>(mail: &NewMail<'a>) -> &'a [u8] {
    mail.message.performative().as_str().as_bytes()
}

fn refusal(node: &Node, error: &NatsError) -> Failure {
    if error.is_full() {
        return Failure::MailboxFull;
    }
    let why = node.complaints.explain(error);
    if matches!(error, NatsError::Overtaken) {
        return Failure::not_stored(&why);
    }
    // It may have arrived, and only its acknowledgement been lost.
    Failure::SendFailed(format!("it may or may not have been stored: {why}"))
}

/// A part takes half a payload, because JetStream returns it in base 64 when it is read.
pub(super) fn part_bytes(node: &Node) -> usize {
    node.payload_bytes() / 2
}
