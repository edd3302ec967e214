//! Standing queries: `subscribe` and `monitor`, whose askers are told of each change to their answers.
//!
//! Each keeps its search, which follows a change to the facts at a cost in proportion to what that
//! touches. A search is run afresh after a change to the rules, and whenever it has doubled in size,
//! which frees what it no longer needs.

use foldhash::HashMap;
use indexmap::IndexSet;

use super::asker::{Asker, Refusal};
use super::facts::{Changes, Facts};
use super::limits::{Limits, REFRESH_BYTES, REFRESH_SHARES};
use super::query::{Query, check_answers};
use super::table::{BoundedTable, Counter};
use crate::logic::{Budget, Search, Term, Tracking};
use crate::message::{Message, Verb};
use crate::syntax::{Expr, ExprBuf, Name, Performative};

/// The memory that an answer costs beyond its text, both here and in the message that may carry it.
const OVERHEAD_BYTES: usize = 256;
/// A larger search keeps only what it has looked up, and is run afresh when any of that changes.
const MAX_KEPT_BYTES: usize = 8 << 20;

/// One `subscribe` or `monitor` that is still open.
#[derive(Debug)]
struct StandingQuery {
    number: u64,
    asker: Asker,
    query: Query,
    search: Search,
    /// The search's weight when it was last run afresh.
    fresh_weight: usize,
    /// The answers that the asker has been told, each with the number of its notification.
    told: HashMap<Term, u64>,
    told_bytes: usize,
    /// How many notifications have been sent.
    sent: u64,
}

/// What one standing query may spend on one change.
#[derive(Clone, Copy)]
struct Share {
    /// It gets one of this many parts of what there is for all.
    parts: usize,
}

impl Share {
    /// A share for each of these askers' queries. Agents get equal parts, and divide their own.
    fn for_each<'a>(askers: impl Iterator<Item = &'a Asker> + Clone) -> Vec<Share> {
        let mut counts = HashMap::<&Name, usize>::default();
        for asker in askers.clone() {
            *counts.entry(asker.name()).or_default() += 1;
        }
        askers.map(|asker| Share { parts: counts.len() * counts[asker.name()] }).collect()
    }

    fn budget(self, mut limits: Limits) -> Budget {
        let steps = limits.max_steps.saturating_mul(REFRESH_SHARES) / self.parts;
        limits.max_steps = limits.max_steps.min(steps);
        limits.budget()
    }

    fn check_bytes(self, bytes: usize) -> Result<(), Refusal> {
        if bytes > REFRESH_BYTES / self.parts {
            return Err(Refusal::TooLarge(
                "the news of one change is more than this question's share; keep fewer open".into(),
            ));
        }
        Ok(())
    }
}

/// The number of the standing query in a notification's label, such as the 3 in `news-3-14`.
fn number_in_label(label: &str) -> Option<u64> {
    label.strip_prefix("news-")?.split_once('-')?.0.parse().ok()
}

/// Searches afresh. Returns the search, and its answers.
fn search(query: &Query, facts: &Facts, budget: Budget) -> Result<(Search, Vec<Term>), Refusal> {
    // Which answer is the first cannot be followed. To follow the others, the search has to go to its end.
    let followed = match query.verb {
        _ if facts.engine.is_some() => None,
        Verb::AskIf => query.search_for(usize::MAX, facts, Tracking::Derivations, budget).ok(),
        _ if query.wants_one() => None,
        _ => query.search(facts, Tracking::Derivations, budget).ok(),
    };
    let is_followed = followed.as_ref().is_some_and(|search| search.weight() <= MAX_KEPT_BYTES);
    let mut search = followed.map_or_else(|| query.search(facts, Tracking::Lookups, budget), Ok)?;
    let answers = search.answers().cloned().collect();
    if !is_followed {
        search.keep_only_lookups();
    }
    Ok((search, answers))
}

impl StandingQuery {
    /// Builds one notification. It has a `:reply-with` that names this query, because that label is
    /// all that the facilitator's error quotes if the asker is gone.
    fn notification(&mut self, verb: &str, answer: Option<&Term>) -> Performative {
        self.sent += 1;
        let mut notification = self.asker.begin(verb);
        notification.key("reply-with").word(&format!("news-{}-{}", self.number, self.sent));
        self.query.begin_answer(notification, answer).finish_message()
    }

    /// Returns an `untell` for each of `gone` that has been told, and a `tell` for each of `present`
    /// that has not.
    fn announce(&mut self, gone: Vec<Term>, present: Vec<Term>) -> Vec<Performative> {
        let mut notifications = Vec::new();
        let mut gone: Vec<_> = gone.iter().filter_map(|it| self.told.remove_entry(it)).collect();
        gone.sort_by_key(|(_, told)| *told);
        for (answer, _) in gone {
            self.told_bytes -= answer.bytes();
            notifications.push(self.notification("untell", Some(&answer)));
        }
        for answer in present {
            if !self.told.contains_key(&answer) {
                notifications.push(self.notification("tell", Some(&answer)));
                self.told_bytes += answer.bytes();
                self.told.insert(answer, self.sent);
            }
        }
        notifications
    }

    /// Brings the answers up to date, and returns the notifications. If that fails, what counts as
    /// told has not changed.
    fn follow(
        &mut self,
        changes: &Changes,
        facts: &Facts,
        share: Share,
    ) -> Result<Vec<Performative>, Refusal> {
        let budget = share.budget(facts.limits);
        let is_lean =
            self.search.weight() <= (2 * self.fresh_weight + (64 << 10)).min(MAX_KEPT_BYTES);
        let entries = (&changes.removed[..], &changes.added[..]);
        let touched =
            if is_lean { self.search.follow(facts.base(), entries, budget) } else { None };
        let (present, gone): (Vec<_>, Vec<_>) = match touched {
            Some(touched) => touched.into_iter().partition(|it| self.search.has_answer(it)),
            None => {
                let present;
                (self.search, present) = search(&self.query, facts, budget)?;
                self.fresh_weight = self.search.weight();
                let kept: IndexSet<_> = present.iter().collect();
                let gone = self.told.keys().filter(|it| !kept.contains(it)).cloned().collect();
                (present, gone)
            }
        };
        let new: IndexSet<_> = present.iter().filter(|it| !self.told.contains_key(it)).collect();
        let old: IndexSet<_> = gone.iter().filter(|it| self.told.contains_key(it)).collect();
        let [new_bytes, old_bytes] =
            [&new, &old].map(|answers| answers.iter().map(|it| it.bytes()).sum::<usize>());
        let count = self.told.len() + new.len() - old.len();
        check_answers(count, self.told_bytes + new_bytes - old_bytes, &facts.limits)?;
        // The `untell`s need no share, since they are counted in the table's memory.
        share.check_bytes(new_bytes + new.len() * (OVERHEAD_BYTES + self.asker.weight()))?;
        Ok(self.announce(gone, present))
    }

    fn weight(&self) -> usize {
        let each = OVERHEAD_BYTES + self.asker.weight();
        each * (1 + self.told.len()) + self.told_bytes + self.query.weight() + self.search.weight()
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
        let (query, label) = Query::inside(message, facts)?;
        let label = outer.label().or(label.as_ref().map(ExprBuf::as_expr));
        let asker = outer.with_label(label);
        asker.check_size()?;
        let (search, answers) = search(&query, facts, facts.limits.budget())?;
        match label {
            Some(label) => _ = self.discard(&label.text(), &asker),
            // Without a label, the same question again takes the place of the first.
            None => self.0.remove_where(|it| {
                it.asker.name() == asker.name()
                    && it.asker.label().is_none()
                    && it.query.is_same(&query)
            }),
        }
        let mut standing = StandingQuery {
            number: numbers.next(),
            asker,
            query,
            fresh_weight: search.weight(),
            search,
            told: HashMap::default(),
            told_bytes: 0,
            sent: 0,
        };
        let notifications = match standing.query.verb == Verb::AskIf && answers.is_empty() {
            true => vec![standing.notification("untell", None)],
            false => standing.announce(Vec::new(), answers),
        };
        self.keep(standing, notices).map(|()| notifications)
    }

    fn keep(
        &mut self,
        standing: StandingQuery,
        notices: &mut Vec<Performative>,
    ) -> Result<(), Refusal> {
        let (number, weight) = (standing.number, standing.weight());
        let owner = standing.asker.name().clone();
        let evicted = self.0.insert(number, &owner, standing, weight);
        let evicted = evicted.ok_or_else(Refusal::no_room)?;
        notices.extend(evicted.iter().map(|it| it.asker.refuse(&Refusal::no_room())));
        Ok(())
    }

    /// Adds to `notices` the notifications that these changes call for. A query that exceeds a
    /// limit ends with an error.
    pub fn refresh(&mut self, changes: &Changes, facts: &Facts, notices: &mut Vec<Performative>) {
        let entries = || changes.removed.iter().chain(&changes.added);
        let touched = self.0.find(|it| entries().any(|entry| it.search.may_be_changed_by(entry)));
        let shares = Share::for_each(touched.iter().filter_map(|it| Some(&self.0.get(*it)?.asker)));
        let mut costly = Vec::new();
        for (number, share) in touched.into_iter().zip(shares) {
            let Some(mut standing) = self.0.take(number) else { continue };
            match standing.follow(changes, facts, share) {
                Err(refusal @ Refusal::TooLarge(_)) => {
                    standing.search.keep_only_lookups();
                    costly.push((standing, share, refusal));
                }
                followed => self.settle(standing, followed, notices),
            }
        }
        // Those that needed more share a second time, so cheap queries never end a costly one.
        let shares = Share::for_each(costly.iter().map(|(standing, ..)| &standing.asker));
        for ((mut standing, first, refusal), second) in costly.into_iter().zip(shares) {
            let followed = match second.parts < first.parts {
                true => standing.follow(changes, facts, second),
                false => Err(refusal),
            };
            self.settle(standing, followed, notices);
        }
    }

    /// Puts back a query that has followed a change, or else ends it with an error.
    fn settle(
        &mut self,
        standing: StandingQuery,
        followed: Result<Vec<Performative>, Refusal>,
        notices: &mut Vec<Performative>,
    ) {
        let asker = standing.asker.clone();
        match followed.and_then(|sent| self.keep(standing, notices).map(|()| sent)) {
            Ok(notifications) => notices.extend(notifications),
            Err(refusal) => notices.push(asker.refuse(&refusal)),
        }
    }

    /// Notes changes that nobody is told of now. The queries that they touch are run afresh at
    /// their next change, and their askers are then told.
    pub fn note_unannounced(&mut self, changes: &Changes) {
        for number in
            self.0.find(|it| changes.added.iter().any(|new| it.search.may_be_changed_by(new)))
        {
            if let Some(standing) = self.0.get_mut(number) {
                standing.search.keep_only_lookups();
            }
        }
    }

    /// The agent that the notification with this label was sent to.
    pub fn receiver_of(&self, label: &str) -> Option<&Name> {
        Some(self.0.get(number_in_label(label)?)?.asker.name())
    }

    /// Ends the query whose notification with this label did not arrive, and returns the error for
    /// its asker. What came after would have a gap before it.
    pub fn end_after_loss(&mut self, label: &str) -> Option<Performative> {
        let standing = self.0.take(number_in_label(label)?)?;
        let why = "a notification could not be delivered, so this question has ended; ask it again";
        Some(standing.asker.refuse(&Refusal::Lost(why.into())))
    }

    /// Ends every standing query with this refusal.
    pub fn end_all(&mut self, refusal: &Refusal) -> Vec<Performative> {
        let all = self.0.find(|_| true).into_iter().filter_map(|number| self.0.take(number));
        all.map(|standing| standing.asker.refuse(refusal)).collect()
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
    pub fn unsubscribe(
        &mut self,
        message: &Message,
        asker: &Asker,
        facts: &Facts,
    ) -> Result<(), Refusal> {
        let label = asker.label().map(Expr::text);
        let mut labels = message.reply_to().into_iter().chain(label.as_deref());
        if labels.any(|label| self.discard(label, asker)) {
            return Ok(());
        }
        let inner = Query::inside(message.performative(), facts).ok();
        let content = inner.as_ref().map(|(query, _)| query.asked.as_expr());
        let content = content.or(message.content_expr());
        let is_meant = |it: &StandingQuery| {
            it.asker.name() == asker.name() && content == Some(it.query.asked.as_expr())
        };
        if self.0.find(is_meant).is_empty() {
            return Err(Refusal::sorry("you have no such standing question"));
        }
        self.0.remove_where(is_meant);
        Ok(())
    }
}
