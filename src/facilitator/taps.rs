//! Taps see all that passes, are never asked anything, and never slow anyone.

use super::notices::{Refusal, ReturnAddress};
use super::{Facilitator, Trace};
use crate::bus::MailboxId;
use crate::filter::Filter;
use crate::message::Message;

const MAX_TAPS: usize = 256;

pub(super) struct Tap {
    pub to: ReturnAddress,
    filter: Filter,
    missed: u64,
    /// It does not see the request that made it.
    is_new: bool,
}

impl Facilitator {
    pub(super) fn add_tap(&mut self, to: &ReturnAddress, filter: Filter) -> Result<(), Refusal> {
        if self.taps.len() >= MAX_TAPS {
            return Err(Refusal::too_large(format!("there can be at most {MAX_TAPS} taps")));
        }
        self.reply_ok(to);
        let is_new = !self.passed.is_empty();
        self.taps.push(Tap { to: to.clone(), filter, missed: 0, is_new });
        Ok(())
    }

    pub(super) fn has_tap(&self, mailbox: MailboxId) -> bool {
        self.taps.iter().any(|tap| tap.to.mailbox == mailbox)
    }

    pub(super) fn feed_taps(&mut self, passed: &[Trace]) {
        let mut taps = std::mem::take(&mut self.taps);
        let congested = self.router.mail.congested;
        for tap in &mut taps {
            if std::mem::take(&mut tap.is_new) {
                continue;
            }
            for Trace { message, .. } in passed {
                if !tap.filter.matches_among(message, &|group, name| self.is_in_group(group, name))
                {
                    continue;
                }
                // Half of the room is left for the connection's own mail. After a gap, the tap
                // hears of it before it gets anything newer.
                let waiting = self.router.mail.depth(tap.to.mailbox).1 + message.weight();
                let is_short = self.router.mail.bytes() >= self.settings.max_total_bytes / 2;
                if tap.missed > 0 || is_short || waiting > self.settings.max_mailbox_bytes / 2 {
                    tap.missed += 1;
                    self.router.mail.woken.push(tap.to.mailbox);
                    continue;
                }
                let copy = tap
                    .to
                    .begin("tell")
                    .key("content")
                    .expr(message.performative().as_expr())
                    .finish_message();
                let copy = self.own_message(copy);
                self.router.mail.push_last(tap.to.mailbox, copy, self.now);
            }
        }
        (self.taps, self.router.mail.congested) = (taps, congested);
    }

    /// For a tap that has caught up: how many messages it did not get.
    pub(super) fn tell_of_missed(&mut self, mailbox: MailboxId) -> Option<Message> {
        let tap = self.taps.iter_mut().find(|tap| tap.missed > 0 && tap.to.mailbox == mailbox)?;
        let missed = std::mem::take(&mut tap.missed);
        let notice = tap
            .to
            .begin("tell")
            .key("content")
            .open()
            .word("missed")
            .number(missed)
            .finish_message();
        Some(self.own_message(notice))
    }
}
