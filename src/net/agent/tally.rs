//! Counts the replies to one question where no facilitator does, by the rules of the one [`Table`].

use indexmap::IndexSet;

use crate::conversation::{Ending, Failure, Opening, QuestionId, ReplyMode, Step, Table};
use crate::message::Message;
use crate::syntax::Name;

/// The replies of any further agents are ordinary mail.
const MAX_RESPONDERS: usize = 100_000;
/// The table knows each responder by its place among the names, and the asker by this.
const ASKER: usize = usize::MAX;

pub(super) struct Tally {
    table: Table<usize>,
    id: QuestionId,
    label: Name,
    responders: IndexSet<Name>,
    /// Whether it is unknown who was asked, so that whoever replies is taken for a responder.
    admits_anyone: bool,
}

impl Tally {
    pub fn new(question: &Message, mode: ReplyMode, named: Vec<Name>) -> Self {
        let (mut table, label) = (Table::default(), Name::from(question.id()));
        let id = table.open(Opening::new(ASKER, label.as_str(), mode), question, ());
        let admits_anyone = named.is_empty();
        let mut tally = Tally { table, id, label, responders: IndexSet::new(), admits_anyone };
        for name in named {
            tally.add_responder(name);
        }
        tally
    }

    fn add_responder(&mut self, name: Name) {
        if let (responder, true) = self.responders.insert_full(name.clone()) {
            self.table.add_responder(self.id, (responder, name), ());
        }
    }

    /// Counts a reply. Returns `None` if its sender was not asked, or has finished.
    pub fn handle_reply(&mut self, reply: &Message) -> Option<Step> {
        let sender = Name::from(reply.sender());
        if self.admits_anyone && self.responders.len() < MAX_RESPONDERS {
            self.add_responder(sender.clone());
        }
        let responder = self.responders.get_index_of(&sender)?;
        let part = self.table.find(responder, Some(ASKER), self.label.as_str())?;
        Some(self.table.handle_reply(part, reply, reply.timestamp()))
    }

    /// Fails the responders that have not finished, and returns everyone's ending.
    pub fn time_out(&mut self) -> Vec<(Name, Ending)> {
        let question = self.table.get(self.id);
        let overdue: Vec<_> = question.into_iter().flat_map(|own| own.overdue()).collect();
        for part in overdue {
            self.table.fail(part, Failure::Timeout);
        }
        self.table.close(self.id).map(|question| question.endings).unwrap_or_default()
    }
}
