//! Questions that stay open, and the news that changes bring them.

use std::collections::HashSet;

use super::KnowledgeBase;
use super::asker::{Asker, Refusal};
use super::facts::Key;
use super::limits::{MAX_NEWS_STEPS, MAX_STEPS};
use super::query::Query;
use super::search::Answers;
use crate::message::{Message, Verb};
use crate::syntax::{Expr, ExprBuf, Performative};

/// What an answer costs beside its text, here and in the message that may carry it.
const OVERHEAD_BYTES: usize = 256;

#[derive(Debug)]
pub(super) struct Standing {
    pub asker: Asker,
    query: Query,
    keys: Vec<Key>,
    /// What the asker has been told.
    told: Answers,
    sent: u64,
}

/// The number of the standing question in a label such as `news-3-14`.
pub(super) fn number_in_news(label: &str) -> Option<u64> {
    label.strip_prefix("news-")?.split_once('-')?.0.parse().ok()
}

impl Standing {
    /// News has a label of its own, which is all that the facilitator quotes if the asker is gone.
    fn news(&mut self, number: u64, verb: &str, content: Expr<'_>) -> Performative {
        self.sent += 1;
        let mut news = self.asker.begin(verb);
        news.key("reply-with").word(&format!("news-{number}-{}", self.sent));
        news.key("content").expr(content).finish_message()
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
        // Without a label, news would pass for plain `tell`, and two bases could echo it.
        let label = outer.label().or(label.as_ref().map(ExprBuf::as_expr));
        let label = label
            .ok_or_else(|| Refusal::Invalid("a standing question needs :reply-with".into()))?;
        let asker = outer.with_label(Some(label));
        asker.check_size()?;
        let (keys, answers) = (query.keys(&self.facts)?, query.answers(&self.facts, MAX_STEPS)?);
        self.discard_standing(&label.text(), &asker);
        let number = self.next_number();
        let mut standing = Standing { asker, query, keys, told: Answers::new(), sent: 0 };
        if standing.query.verb == Verb::AskIf && answers.is_empty() {
            let content = standing.query.content.clone();
            let no = standing.news(number, "untell", content.as_expr());
            return self.bring_up_to_date(number, standing, answers).map(|_| vec![no]);
        }
        self.bring_up_to_date(number, standing, answers)
    }

    /// Keeps a question with these answers, and returns the news of how they differ from before.
    fn bring_up_to_date(
        &mut self,
        number: u64,
        mut standing: Standing,
        answers: Answers,
    ) -> Result<Vec<Performative>, Refusal> {
        let before = std::mem::take(&mut standing.told);
        let gone = before.difference(&answers).map(|answer| ("untell", answer));
        let new = answers.difference(&before).map(|answer| ("tell", answer));
        let news = gone.chain(new).map(|(verb, it)| standing.news(number, verb, it.0.as_expr()));
        let news = news.collect();
        standing.told = answers;
        let weight = standing.weight();
        let given_up = self.standing.keep(number, standing, weight).ok_or_else(Refusal::no_room)?;
        self.notices.extend(given_up.iter().map(|it| it.asker.refuse(&Refusal::no_room())));
        Ok(news)
    }

    /// Asks again the standing questions that these keys touch. One that passes a bound ends.
    pub(super) fn spread_news(&mut self, changed: &HashSet<Key>) {
        let touched = self.standing.find(|it| it.keys.iter().any(|key| changed.contains(key)));
        // Equal shares, so that a costly question cannot use up the steps of the others.
        let steps = MAX_STEPS.min(MAX_NEWS_STEPS / touched.len().max(1));
        for number in touched {
            let Some(standing) = self.standing.take(number) else { continue };
            let (asker, answers) =
                (standing.asker.clone(), standing.query.answers(&self.facts, steps));
            match answers.and_then(|answers| self.bring_up_to_date(number, standing, answers)) {
                Ok(news) => self.notices.extend(news),
                Err(refusal) => self.notices.push(asker.refuse(&refusal)),
            }
        }
    }

    /// Ends the standing question of `asker` under `label`, and says whether there was one.
    pub(super) fn discard_standing(&mut self, label: &str, asker: &Asker) -> bool {
        let own =
            self.standing.find(|it| it.asker.name() == asker.name() && it.asker.has_label(label));
        own.first().and_then(|number| self.standing.take(*number)).is_some()
    }

    /// Ends the question under the message's label, or failing that those with its content.
    pub(super) fn unsubscribe(&mut self, message: &Message, asker: &Asker) -> Result<(), Refusal> {
        let label = asker.label().map(Expr::text);
        let mut labels = message.reply_to().into_iter().chain(label.as_deref());
        if labels.any(|label| self.discard_standing(label, asker)) {
            return Ok(());
        }
        let inner = Query::inside(message.performative()).ok();
        let content = inner.as_ref().map(|(query, _)| query.content.as_expr());
        let content = content.or(message.content_expr());
        let is_meant = |it: &Standing| {
            it.asker.name() == asker.name() && content == Some(it.query.content.as_expr())
        };
        if self.standing.find(is_meant).is_empty() {
            return Err(Refusal::sorry("you have no such standing question"));
        }
        self.standing.forget(is_meant);
        Ok(())
    }
}
