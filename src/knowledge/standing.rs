//! Standing queries: questions that stay open, and whose askers are notified when the answers
//! change.

use std::collections::HashSet;

use super::KnowledgeBase;
use super::asker::{Asker, Refusal};
use super::facts::Key;
use super::limits::{MAX_REFRESH_STEPS, MAX_STEPS};
use super::query::Query;
use super::search::Answers;
use crate::message::{Message, Verb};
use crate::syntax::{Expr, ExprBuf, Performative};

/// The memory that an answer costs beyond its text, both here and in the message that may carry it.
const OVERHEAD_BYTES: usize = 256;

#[derive(Debug)]
pub(super) struct StandingQuery {
    pub asker: Asker,
    query: Query,
    keys: Vec<Key>,
    /// The answers that the asker has been told.
    told: Answers,
    sent: u64,
}

/// The number of the standing query in a notification's label, such as the 3 in `news-3-14`.
pub(super) fn number_in_label(label: &str) -> Option<u64> {
    label.strip_prefix("news-")?.split_once('-')?.0.parse().ok()
}

impl StandingQuery {
    /// Builds one notification. It has a `:reply-with` that names this query, because that label is
    /// all that the facilitator's error quotes if the asker is gone.
    fn notification(&mut self, number: u64, verb: &str, content: Expr<'_>) -> Performative {
        self.sent += 1;
        let mut notification = self.asker.begin(verb);
        notification.key("reply-with").word(&format!("news-{number}-{}", self.sent));
        notification.key("content").expr(content).finish_message()
    }

    fn weight(&self) -> usize {
        let each = OVERHEAD_BYTES + self.asker.weight();
        let answers: usize = self.told.iter().map(|answer| each + answer.0.weight()).sum();
        each + self.query.weight() + answers
    }
}

impl KnowledgeBase {
    pub(super) fn subscribe(
        &mut self,
        message: &Performative,
        outer: &Asker,
    ) -> Result<Vec<Performative>, Refusal> {
        let (query, label) = Query::inside(message)?;
        // A label is required. Without one, a notification would look like a plain `tell`, and two
        // knowledge bases could echo it to each other.
        let label = outer.label().or(label.as_ref().map(ExprBuf::as_expr));
        let label = label
            .ok_or_else(|| Refusal::Invalid("a standing question needs :reply-with".into()))?;
        let asker = outer.with_label(Some(label));
        asker.check_size()?;
        let keys = query.keys(&self.facts)?;
        let answers = query.answers(&self.facts, MAX_STEPS)?;
        self.discard_standing_query(&label.text(), &asker);
        let number = self.next_number();
        let mut standing = StandingQuery { asker, query, keys, told: Answers::new(), sent: 0 };
        if standing.query.verb == Verb::AskIf && answers.is_empty() {
            let content = standing.query.content.clone();
            let no = standing.notification(number, "untell", content.as_expr());
            return self.update_answers(number, standing, answers).map(|_| vec![no]);
        }
        self.update_answers(number, standing, answers)
    }

    /// Stores a standing query with its new answers. Returns an `untell` for each answer that has
    /// gone, and a `tell` for each that is new.
    fn update_answers(
        &mut self,
        number: u64,
        mut standing: StandingQuery,
        answers: Answers,
    ) -> Result<Vec<Performative>, Refusal> {
        let before = std::mem::take(&mut standing.told);
        let gone = before.difference(&answers).map(|answer| ("untell", answer));
        let new = answers.difference(&before).map(|answer| ("tell", answer));
        let notifications =
            gone.chain(new).map(|(verb, it)| standing.notification(number, verb, it.0.as_expr()));
        let notifications = notifications.collect();
        standing.told = answers;
        let weight = standing.weight();
        let evicted =
            self.standing.insert(number, standing, weight).ok_or_else(Refusal::no_room)?;
        self.notices.extend(evicted.iter().map(|it| it.asker.refuse(&Refusal::no_room())));
        Ok(notifications)
    }

    /// Runs again each standing query that depends on a changed key, and queues its notifications.
    /// A query that exceeds a limit ends with an error.
    pub(super) fn refresh_standing_queries(&mut self, changed: &HashSet<Key>) {
        let touched = self.standing.find(|it| it.keys.iter().any(|key| changed.contains(key)));
        // The queries get equal shares, so that a costly one cannot use up the steps of the others.
        let steps = MAX_STEPS.min(MAX_REFRESH_STEPS / touched.len().max(1));
        for number in touched {
            let Some(standing) = self.standing.take(number) else { continue };
            let asker = standing.asker.clone();
            let answers = standing.query.answers(&self.facts, steps);
            match answers.and_then(|answers| self.update_answers(number, standing, answers)) {
                Ok(notifications) => self.notices.extend(notifications),
                Err(refusal) => self.notices.push(asker.refuse(&refusal)),
            }
        }
    }

    /// Ends the standing query that `asker` has under `label`. Returns whether there was one.
    pub(super) fn discard_standing_query(&mut self, label: &str, asker: &Asker) -> bool {
        let own =
            self.standing.find(|it| it.asker.name() == asker.name() && it.asker.has_label(label));
        own.first().and_then(|number| self.standing.take(*number)).is_some()
    }

    /// Ends the standing query that has the message's label. If there is none, ends those that have
    /// its content.
    pub(super) fn unsubscribe(&mut self, message: &Message, asker: &Asker) -> Result<(), Refusal> {
        let label = asker.label().map(Expr::text);
        let mut labels = message.reply_to().into_iter().chain(label.as_deref());
        if labels.any(|label| self.discard_standing_query(label, asker)) {
            return Ok(());
        }
        let inner = Query::inside(message.performative()).ok();
        let content = inner.as_ref().map(|(query, _)| query.content.as_expr());
        let content = content.or(message.content_expr());
        let is_meant = |it: &StandingQuery| {
            it.asker.name() == asker.name() && content == Some(it.query.content.as_expr())
        };
        if self.standing.find(is_meant).is_empty() {
            return Err(Refusal::sorry("you have no such standing question"));
        }
        self.standing.remove_where(is_meant);
        Ok(())
    }
}
