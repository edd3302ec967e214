//! Withdraws the questions that NATS was sent and did not acknowledge. Their askers are told that
//! they failed, so nobody may carry them out later.
//!
//! Such a question has no known place in the stream. So an empty entry is sent with the same id, and
//! whatever is at the place in NATS's answer is deleted. That is the question, if it was stored.
//! Otherwise it is the empty entry, and NATS will take a late copy of the question for a repeat.

use async_nats::HeaderMap;

use super::confirm::Location;
use super::format::{Envelope, part_key};
use super::publish::{Entry, is_decided, publish};
use crate::cluster::error::NatsResult;
use crate::cluster::node::Node;
use crate::facilitator::node_protocol::Spell;
use crate::syntax::Name;

/// The receiver and entry id of each such question. No more mail is written until they are withdrawn,
/// so all are from one batch.
#[derive(Default)]
pub(super) struct Doubts(Vec<(Name, String)>);

impl Doubts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, agent: &Name, id: &str) {
        self.0.push((agent.clone(), id.into()));
    }

    /// Withdraws them all. After an error, the rest are kept for the next call.
    pub async fn withdraw(&mut self, node: &Node, spell: Spell) -> NatsResult<()> {
        let mail = &node.streams.mail;
        while let Some((agent, id)) = self.0.last() {
            let key = part_key(agent);
            let empty = Entry { key, id: id.clone(), headers: HeaderMap::new(), payload: &[] };
            let outcome = publish(node, spell, &[empty]).await?.remove(0);
            // NATS refuses no repeat, so a refusal shows that the question was not stored.
            let is_refused = outcome.is_err() && is_decided(&outcome);
            if !is_refused
                && let Some(stored) = mail.at(outcome?).await?
                && let Ok(envelope) = Envelope::read(&stored)
            {
                Location::of(agent.clone(), &envelope).delete(mail).await?;
            }
            self.0.pop();
        }
        Ok(())
    }
}
