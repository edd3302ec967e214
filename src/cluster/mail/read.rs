//! Reads an agent's stored mail back, a page at a time.

use async_nats::jetstream::message::StreamMessage;
use futures_util::future::{join_all, try_join_all};

use super::confirm::Location;
use super::format::{Damage, Envelope};
use crate::cluster::error::NatsResult;
use crate::cluster::fencing::Fences;
use crate::cluster::node::{Node, Permit};
use crate::cluster::streams::{Cursor, StreamHandle, key_of};
use crate::message::{Priority, Timestamp};
use crate::router::{Fetch, Page};
use crate::store::codec;
use crate::syntax::{ExprBuf, Printable};

/// The messages of a page, each with the text of all its parts.
struct Found {
    messages: Vec<(Envelope, Vec<u8>)>,
    after: [u64; Priority::ALL.len()],
    is_last: bool,
}

/// Reads a page of mail, and says where each of its messages is.
pub(super) async fn read(
    node: &Node,
    permit: Permit,
    mut fetch: Fetch,
) -> (Page, Vec<(u64, Location)>) {
    let (mut messages, mut locations) = (Vec::new(), Vec::new());
    let Ok(found) = find(node, permit, &fetch).await else {
        return (Page::failed(fetch), locations);
    };
    let mut reader = codec::reader();
    for (stored, text) in found.messages {
        let number = stored.delivery_number();
        match codec::parse(&mut reader, &text) {
            Ok(text) => {
                let text = text.set("delivery", ExprBuf::from(number).as_expr());
                messages.push(codec::revive(text, Timestamp::now()));
                locations.push((number, Location::of(fetch.name.clone(), &stored)));
            }
            Err(why) => {
                tracing::error!("delivery {number} for {}: {why}", Printable(fetch.name.as_str()));
            }
        }
    }
    fetch.after = found.after;
    (Page { fetch, messages, rest: (!found.is_last).then_some(0) }, locations)
}

async fn find(node: &Node, permit: Permit, fetch: &Fetch) -> NatsResult<Found> {
    let mut found = read_by_priority(node, fetch).await?;

    // A fence is recorded before any mail that could be overtaken, so it is read after the page.
    let is_own = |(stored, _): &(Envelope, _)| {
        stored
            .writer
            .as_ref()
            .is_none_or(|writer| writer.node == node.id && writer.term == permit.term)
    };
    if !found.messages.iter().all(is_own) {
        let fences = Fences::read(&node.buckets.names).await?;
        let is_late = |(stored, _): &mut (Envelope, _)| {
            stored
                .writer
                .as_ref()
                .is_some_and(|by| fences.rejects(&by.node, by.term, stored.sequence))
        };
        let late: Vec<_> = found.messages.extract_if(.., is_late).collect();
        let deleting = late.iter().map(async |(stored, _)| {
            Location::of(fetch.name.clone(), stored).delete(&node.streams.mail).await
        });
        // If this fails, the next reader drops them.
        join_all(deleting).await;
    }
    Ok(found)
}

async fn read_by_priority(node: &Node, fetch: &Fetch) -> NatsResult<Found> {
    let (stream, agent) = (&node.streams.mail, key_of(fetch.name.as_str()));
    let cursor = |(priority, after): (usize, &u64)| {
        Cursor::new(stream, format!("{agent}.{priority}"), *after)
    };
    let mut cursors: Vec<_> = fetch.after.iter().enumerate().map(cursor).collect();
    try_join_all(cursors.iter_mut().map(|cursor| cursor.fill(0))).await?;

    let mut found = Found { messages: Vec::new(), after: fetch.after, is_last: false };
    let mut room = fetch.bytes;
    for (priority, cursor) in cursors.iter_mut().enumerate().rev() {
        // A consumer counts headers and subjects too, so it is given more room than the page has.
        while let Some(stored) = cursor.next(3 * room).await? {
            found.after[priority] = stored.sequence;
            match assemble(stream, &stored).await? {
                Ok((envelope, text)) => {
                    room = room.saturating_sub(text.len());
                    found.messages.push((envelope, text));
                }
                // It stays in the stream, where it can be mended.
                Err(damage) => tracing::error!(
                    "message {} in the stream {}, for {}, is left out: {damage}",
                    stored.sequence,
                    stream.name,
                    Printable(fetch.name.as_str())
                ),
            }
            if room == 0 {
                return Ok(found);
            }
        }
    }
    found.is_last = true;
    Ok(found)
}

/// Reads a message's headers, and joins its parts.
async fn assemble(
    stream: &StreamHandle,
    last: &StreamMessage,
) -> NatsResult<Result<(Envelope, Vec<u8>), Damage>> {
    let envelope = match Envelope::read(last) {
        Ok(envelope) => envelope,
        Err(damage) => return Ok(Err(damage)),
    };
    let mut text = Vec::new();
    for &sequence in &envelope.parts {
        let Some(part) = stream.at(sequence).await? else {
            return Ok(Err(Damage::MissingPart(sequence)));
        };
        text.extend_from_slice(&part.payload);
    }
    text.extend_from_slice(&last.payload);
    Ok(Ok((envelope, text)))
}
