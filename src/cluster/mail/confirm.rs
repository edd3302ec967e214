//! Deletes the mail that agents confirm.

use hashlink::LruCache;

use super::format::{Envelope, is_mail_for, sequence_of};
use crate::cluster::error::NatsResult;
use crate::cluster::streams::{StreamHandle, key_of};
use crate::syntax::Name;

const MAX_REMEMBERED: usize = 100_000;

/// Whose a message is, and where it is in the stream.
#[derive(Clone)]
pub(super) struct Location {
    agent: Name,
    sequence: u64,
    parts: Vec<u64>,
}

impl Location {
    pub fn of(agent: Name, envelope: &Envelope) -> Self {
        Location { agent, sequence: envelope.sequence, parts: envelope.parts.clone() }
    }

    pub async fn delete(&self, mail: &StreamHandle) -> NatsResult<()> {
        for sequence in [self.sequence].iter().chain(&self.parts) {
            mail.delete(*sequence).await?;
        }
        Ok(())
    }
}

/// The locations of mail that has been handed out, so that confirming it takes one request.
pub(super) struct HandedOut {
    by_number: LruCache<u64, Location>,
    generation: u64,
}

impl HandedOut {
    pub fn new() -> Self {
        HandedOut { by_number: LruCache::new(MAX_REMEMBERED), generation: 0 }
    }

    /// Forgets everything if NATS has lost data, since other messages may be in those places now.
    pub fn set_generation(&mut self, generation: u64) {
        if std::mem::replace(&mut self.generation, generation) != generation {
            self.by_number.clear();
        }
    }

    pub fn remember(&mut self, locations: Vec<(u64, Location)>) {
        self.by_number.extend(locations);
    }

    pub fn forget(&mut self, number: u64) {
        self.by_number.remove(&number);
    }

    /// Deletes a message and its parts. A number that is not the agent's own is ignored.
    pub async fn confirm(&self, mail: &StreamHandle, agent: &Name, number: u64) -> NatsResult<()> {
        if let Some(location) = self.by_number.peek(&number) {
            return if location.agent == *agent { location.delete(mail).await } else { Ok(()) };
        }
        let sequence = sequence_of(number);
        if sequence > 0
            && let Some(stored) = mail.at(sequence).await?
            && let Ok(envelope) = Envelope::read(&stored)
            && envelope.delivery_number() == number
            && is_mail_for(mail.key(&stored.subject), &key_of(agent.as_str()))
        {
            Location::of(agent.clone(), &envelope).delete(mail).await?;
        }
        Ok(())
    }
}
