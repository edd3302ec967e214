//! Whose mail a knowledge base takes next.
//!
//! Mail is taken in the order that it came, except that a sender who has used up its turn waits until
//! the others have had theirs. The mail of one sender always keeps its order.

use std::time::Duration;

use foldhash::HashMap;

use crate::conversation::is_from_facilitator;
use crate::knowledge::only_reads;
use crate::message::{Message, Slot};
use crate::syntax::Name;

/// A sender that has had this much of the base's time waits with its next question.
pub(super) const TURN: Duration = Duration::from_millis(50);
/// Changes go on for longer, so that later questions seldom overtake them.
const TURN_FOR_CHANGES: Duration = Duration::from_secs(1);
/// A new round begins when this many senders have had a turn.
const MAX_ACCOUNTS: usize = 1000;

#[derive(Default)]
struct Account {
    used: Duration,
    is_passed_over: bool,
}

#[derive(Default)]
pub(super) struct Turns {
    accounts: HashMap<Name, Account>,
    /// How many items at the front of the queue have to wait for the next round.
    passed_over: usize,
}

/// Who pays for a message: its sender, or the agent for whom the facilitator asks.
pub(super) fn payer(message: &Message) -> Name {
    let from = message.indexed().text(Slot::From).filter(|_| is_from_facilitator(message));
    from.unwrap_or(message.sender()).into()
}

impl Turns {
    pub fn charge(&mut self, message: &Message, time: Duration) {
        self.accounts.entry(payer(message)).or_default().used += time;
    }

    /// Chooses among the items of a queue, and returns the place of the one to take out. An item
    /// that is no message waits for all before it.
    pub fn choose<'a>(
        &mut self,
        len: usize,
        item: impl Fn(usize) -> Option<&'a Message>,
    ) -> Option<usize> {
        if self.accounts.len() < MAX_ACCOUNTS {
            for place in self.passed_over..len {
                if item(place).map_or(place == 0, |message| self.admit(message)) {
                    self.passed_over = place;
                    return Some(place);
                }
            }
        }
        // Everyone is given more time, just enough for one of those who wait to go on.
        let used = |name: &Name| self.accounts.get(name).map_or(Duration::ZERO, |own| own.used);
        let least = (0..len).filter_map(&item).map(|message| used(&payer(message))).min();
        let given = least.filter(|_| self.accounts.len() < MAX_ACCOUNTS).unwrap_or(Duration::MAX);
        self.accounts.retain(|_, account| {
            *account = Account { used: account.used.saturating_sub(given), is_passed_over: false };
            !account.used.is_zero()
        });
        self.passed_over = 0;
        if len > 0 { self.choose(len, item) } else { None }
    }

    fn admit(&mut self, message: &Message) -> bool {
        let Some(account) = self.accounts.get_mut(&payer(message)) else { return true };
        account.is_passed_over |=
            account.used >= TURN_FOR_CHANGES || account.used >= TURN && only_reads(message);
        !account.is_passed_over
    }

    /// Looks at the queue from its front next time, because items there have come or gone.
    pub fn rewind(&mut self) {
        self.passed_over = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each item is a verb, a sender, a label and the milliseconds that it takes, or `report`.
    fn order(items: &[&str]) -> String {
        let message = |item: &&str| {
            let [verb, sender, label, cost] = item.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            let text = format!("({verb} :sender {sender} :reply-with {label})");
            Some((text.parse::<Message>().unwrap(), Duration::from_millis(cost.parse().unwrap())))
        };
        let (mut queue, mut turns) = (Vec::from_iter(items.iter().map(message)), Turns::default());
        let mut labels = Vec::new();
        while let Some(place) = turns.choose(queue.len(), |at| Some(&queue[at].as_ref()?.0)) {
            let item = queue.remove(place);
            labels.push(item.as_ref().map_or("report", |(message, _)| message.id()).to_string());
            if let Some((message, cost)) = item {
                turns.charge(&message, cost);
            }
        }
        assert!(turns.accounts.is_empty());
        labels.join(" ")
    }

    #[test]
    fn cheap_mail_keeps_its_order() {
        assert_eq!(order(&["tell a 1 1", "ask a 2 1", "report", "ask b 3 1"]), "1 2 report 3");
        assert_eq!(order(&["tell a 1 200", "tell a 2 200", "ask b 3 1"]), "1 2 3");
    }

    #[test]
    fn a_costly_sender_waits_until_the_others_have_had_as_much() {
        let hog = ["ask hog h1 200", "ask HOG h2 200", "tell hog h3 1", "report"];
        let others = ["ask b b1 60", "ask b b2 60", "ask b b3 60", "ask c c1 1"];
        assert_eq!(order(&[hog, others].concat()), "h1 b1 c1 b2 b3 h2 h3 report");
        assert_eq!(order(&["tell a 1 2000", "tell a 2 2000", "ask b 3 1"]), "1 3 2");
    }
}
