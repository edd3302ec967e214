//! What the live page must hear of even in a flood: what its user typed, the replies to that, and
//! the ends of the questions that it has been shown.

use std::collections::BTreeMap;

use super::context::RequestContext;
use crate::router::MailboxId;
use crate::syntax::Name;

/// Why the page needs a message. With no reason, a flood may crowd it out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Need {
    /// It was typed on the page, or followed from that at once.
    pub is_typed: bool,
    /// It replies to something that was typed there.
    pub is_reply_to_page: bool,
    /// It may end a question that the page has been shown.
    pub may_end_question: bool,
}

#[derive(Default)]
pub(super) struct Following {
    /// Whether there is a page.
    pub is_on: bool,
    /// The connection that the page sends through.
    pub page: Option<MailboxId>,
    /// Whether that connection's next message was typed.
    pub expects_typed: bool,
    /// The need for what is traced now.
    pub need: Need,
    /// The open questions that the page has been shown, by their messages' numbers. One that came
    /// from another node is open once for each agent that it asks.
    open: BTreeMap<u64, usize>,
    /// Those that have ended since the observers last collected.
    pub ended: Vec<u64>,
    /// The agents that have left since then, each with its place among the messages.
    pub exits: Vec<(u64, Name)>,
}

impl Following {
    pub fn begin_input(&mut self, from: MailboxId) {
        if self.page == Some(from) && std::mem::take(&mut self.expects_typed) {
            self.need.is_typed = true;
        }
    }

    /// Sets the need to that of a reply or notice about `question`. Returns the need before.
    pub fn attend(&mut self, question: &RequestContext, may_end_it: bool) -> Need {
        let before = self.need;
        let mut numbers = question.passed_on_as.into_iter().chain([question.number]);
        self.need.is_reply_to_page = self.is_page(question.to.location.mailbox());
        self.need.may_end_question = may_end_it && numbers.any(|it| self.open.contains_key(&it));
        before
    }

    pub fn is_page(&self, connection: Option<MailboxId>) -> bool {
        self.page.is_some() && self.page == connection
    }

    pub fn follow(&mut self, number: u64) {
        *self.open.entry(number).or_default() += 1;
    }

    /// Stops following a question that the page has not been shown after all.
    #[cfg(feature = "web")]
    pub fn forget(&mut self, number: u64) {
        if self.open.remove(&number).is_none() {
            self.ended.retain(|ended| *ended != number);
        }
    }

    pub fn note_closed(&mut self, number: u64) {
        let Some(count) = self.open.get_mut(&number) else { return };
        *count -= 1;
        if *count == 0 {
            self.open.remove(&number);
            self.ended.push(number);
        }
    }
}
