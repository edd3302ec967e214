//! Records into a session, and its traces back into records.

use super::record::Record;
use crate::facilitator::{Session, Trace, Via};
use crate::message::Timestamp;

impl Session {
    /// Plays a record of a plain transcript. A record that says who got its message gives one
    /// trace that says the same, and causes nothing: no agent gets it, and no question is opened.
    /// Its registrations, subscriptions and adverts do count for what is played later.
    pub fn play_record(&mut self, record: &Record) -> Vec<Trace> {
        let message = &record.message;
        if let Some(receivers) = &record.receivers {
            return self.play_delivered(message, receivers, record.time);
        }
        match message.born_as_kqml() {
            Some(text) => self.play(text.performative().clone()),
            None => self.play_message(message.clone()),
        }
    }
}

impl Trace {
    /// The trace as a log records it. A message that was stopped has the facilitator as its receiver.
    pub fn to_record(&self, time: Timestamp) -> Record {
        let receivers = self.receivers().into_owned();
        let mut record = Record::new(self.message.clone(), Some(receivers), Some(time), 0);
        (record.stored_for, record.claimed) = (self.stored_for.clone(), self.claimed.clone());
        record
    }

    /// The trace as a transcript would have it. A session only guesses who got an agent's message,
    /// so that is left out.
    pub(crate) fn as_written(&self) -> Record {
        let is_known = !self.is_original || self.via == Via::Recorded;
        Record::new(self.message.clone(), is_known.then(|| self.delivered_to.clone()), None, 0)
    }
}
