//! Standing queries: questions that stay open, and whose askers are notified when the answers
//! change.

use std::collections::HashSet;

use super::asker::{Asker, Refusal};
use super::facts::{Facts, Key};
use super::limits::{MAX_REFRESH_STEPS, MAX_STEPS};
use super::query::Query;
use super::search::Answers;
use super::table::{BoundedTable, Counter};
use crate::message::{Message, Verb};
use crate::syntax::{Expr, ExprBuf, Name, Performative};

/// The memory that an answer costs beyond its text, both here and in the message that may carry it.
const OVERHEAD_BYTES: usize = 256;

/// One `subscribe` or `monitor` that is still open.
#[derive(Debug)]
struct StandingQuery {
    asker: Asker,
    query: Query,
    /// The index keys that the answers depend on.
    keys: Vec<Key>,
    /// The answers that the asker has been told.
    told: Answers,
    /// How many notifications have been sent.
    sent: u64,
}

/// The number of the standing query in a notification's label, such as the 3 in `news-3-14`.
fn number_in_label(label: &str) -> Option<u64> {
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

/// The standing queries of all askers.
#[derive(Debug, Default)]
pub(super) struct StandingQueries(BoundedTable<StandingQuery>);

impl StandingQueries {
    /// Starts a standing query, and returns its first notifications. The errors for any queries
    /// that were evicted to make room are added to `notices`.
    pub fn subscribe(
        &mut self,
        message: &Performative,
        outer: &Asker,
        facts: &Facts,
        numbers: &mut Counter,
        notices: &mut Vec<Performative>,
    ) -> Result<Vec<Performative>, Refusal> {
        let (query, label) = Query::inside(message)?;
        // A label is required. Without one, a notification would look like a plain `tell`, and two
        // knowledge bases could echo it to each other.
        let label = outer.label().or(label.as_ref().map(ExprBuf::as_expr));
        let label = label
            .ok_or_else(|| Refusal::Invalid("a standing question needs :reply-with".into()))?;
        let asker = outer.with_label(Some(label));
        asker.check_size()?;
        let keys = query.keys(facts)?;
        let answers = query.answers(facts, MAX_STEPS)?;
        self.discard(&label.text(), &asker);
        let number = numbers.next();
        let mut standing = StandingQuery { asker, query, keys, told: Answers::new(), sent: 0 };
        if standing.query.verb == Verb::AskIf && answers.is_empty() {
            let content = standing.query.content.clone();
            let no = standing.notification(number, "untell", content.as_expr());
            return self.update_answers(number, standing, answers, notices).map(|_| vec![no]);
        }
        self.update_answers(number, standing, answers, notices)
    }

    /// Stores a standing query with its new answers. Returns an `untell` for each answer that has
    /// gone, and a `tell` for each that is new.
    fn update_answers(
        &mut self,
        number: u64,
        mut standing: StandingQuery,
        answers: Answers,
        notices: &mut Vec<Performative>,
    ) -> Result<Vec<Performative>, Refusal> {
        let before = std::mem::take(&mut standing.told);
        let gone = before.difference(&answers).map(|answer| ("untell", answer));
        let new = answers.difference(&before).map(|answer| ("tell", answer));
        let notifications =
            gone.chain(new).map(|(verb, it)| standing.notification(number, verb, it.0.as_expr()));
        let notifications = notifications.collect();
        standing.told = answers;
        let weight = standing.weight();
        let evicted = self.0.insert(number, standing, weight).ok_or_else(Refusal::no_room)?;
        notices.extend(evicted.iter().map(|it| it.asker.refuse(&Refusal::no_room())));
        Ok(notifications)
    }

    /// Runs again each standing query that depends on a changed key, and adds its notifications to
    /// `notices`. A query that exceeds a limit ends with an error.
    pub fn refresh(
        &mut self,
        changed: &HashSet<Key>,
        facts: &Facts,
        notices: &mut Vec<Performative>,
    ) {
        let touched = self.0.find(|it| it.keys.iter().any(|key| changed.contains(key)));
        // The queries get equal shares, so that a costly one cannot use up the steps of the others.
        let steps = MAX_STEPS.min(MAX_REFRESH_STEPS / touched.len().max(1));
        for number in touched {
            let Some(standing) = self.0.take(number) else { continue };
            let asker = standing.asker.clone();
            let answers = standing.query.answers(facts, steps);
            match answers
                .and_then(|answers| self.update_answers(number, standing, answers, notices))
            {
                Ok(notifications) => notices.extend(notifications),
                Err(refusal) => notices.push(asker.refuse(&refusal)),
            }
        }
    }

    /// The agent that the notification with this label was sent to.
    pub fn receiver_of(&self, label: &str) -> Option<&Name> {
        Some(self.0.get(number_in_label(label)?)?.asker.name())
    }

    /// Ends all the standing queries of one agent.
    pub fn remove_agent(&mut self, name: &Name) {
        self.0.remove_where(|it| it.asker.name() == name);
    }

    /// Ends the standing query that `asker` has under `label`. Returns whether there was one.
    pub fn discard(&mut self, label: &str, asker: &Asker) -> bool {
        let own = self.0.find(|it| it.asker.name() == asker.name() && it.asker.has_label(label));
        own.first().and_then(|number| self.0.take(*number)).is_some()
    }

    /// Ends the standing query that has the message's label. If there is none, ends those that have
    /// its content.
    pub fn unsubscribe(&mut self, message: &Message, asker: &Asker) -> Result<(), Refusal> {
        let label = asker.label().map(Expr::text);
        let mut labels = message.reply_to().into_iter().chain(label.as_deref());
        if labels.any(|label| self.discard(label, asker)) {
            return Ok(());
        }
        let inner = Query::inside(message.performative()).ok();
        let content = inner.as_ref().map(|(query, _)| query.content.as_expr());
        let content = content.or(message.content_expr());
        let is_meant = |it: &StandingQuery| {
            it.asker.name() == asker.name() && content == Some(it.query.content.as_expr())
        };
        if self.0.find(is_meant).is_empty() {
            return Err(Refusal::sorry("you have no such standing question"));
        }
        self.0.remove_where(is_meant);
        Ok(())
    }
}
