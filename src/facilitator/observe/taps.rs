//! Taps. A tap gets a copy of each message that passes, is never asked anything, and slows nobody.

use crate::facilitator::context::ReturnAddress;
use crate::facilitator::core::Core;
use crate::facilitator::trace::Trace;
use crate::filter::{Filter, Groups};
use crate::message::Message;
use crate::router::MailboxId;

pub(super) struct Tap {
    pub connection: MailboxId,
    to: ReturnAddress,
    filter: Filter,
    /// How many copies it has not been given, and has not yet been told of.
    missed: u64,
    /// Whether it was made by the latest message, which it does not see.
    is_new: bool,
}

impl Tap {
    pub fn new(connection: MailboxId, request: &Message, filter: Filter) -> Self {
        let to = ReturnAddress::of(connection, request);
        Tap { connection, to, filter, missed: 0, is_new: true }
    }

    pub fn feed(&mut self, core: &mut Core, traces: &[Trace]) {
        if std::mem::take(&mut self.is_new) {
            return;
        }
        for Trace { message, .. } in traces {
            let groups = || core.directory.groups_of(core.find(message.sender()));
            if !self.filter.matches_among(message, &Groups::new(&groups)) {
                continue;
            }
            // After a gap, the tap has to hear of that before it gets anything newer.
            if self.missed > 0 || !self.has_room_for(core, message) {
                self.missed += 1;
                core.router.mail_mut().wake(self.connection);
                continue;
            }
            let copy = core.own_message(self.to.begin("tell").finish_message()).wrapping(message);
            core.router.mail_mut().push_aside(self.connection, copy, core.now);
        }
    }

    /// Copies may use half of the mailbox and half of the total. The rest is for real mail.
    fn has_room_for(&self, core: &Core, message: &Message) -> bool {
        let (mail, settings) = (core.router.mail(), &core.settings);
        mail.bytes() < settings.max_total_bytes / 2
            && mail.bytes_in(self.connection) + message.weight() <= settings.max_mailbox_bytes / 2
    }

    /// The notice of how many copies it has missed, if it has missed any.
    pub fn report_gap(&mut self, core: &mut Core) -> Option<Message> {
        if self.missed == 0 {
            return None;
        }
        let mut notice = self.to.begin("tell");
        notice.key("content").open().word("missed").number(std::mem::take(&mut self.missed));
        Some(core.own_message(notice.finish_message()))
    }
}
