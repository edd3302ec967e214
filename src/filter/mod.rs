//! One filter type for every channel, topic, routing rule and subscription.

mod bindings;
mod criteria;
mod equality;
mod groups;
mod index;
mod memo;
mod pattern;
mod repeats;
mod schema;
mod search;
mod unify;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde_json::Value;

pub use bindings::{Bindings, Pattern};

pub(crate) use groups::Groups;
pub(crate) use index::FilterIndex;
#[cfg(test)]
pub(crate) use pattern::bind;
pub(crate) use pattern::{Binder, check_pattern, match_into};

use crate::logic::Notation;
use crate::message::{Message, Slot, UnknownWord, Verb};
use crate::syntax::{Diagnostic, Expr, ExprBuf, Name, Performative, Printable};
use criteria::Criterion;
use memo::{Memo, Spelling};
use pattern::MessagePattern;
use repeats::NoRepeatedKeys;
use search::{MAX_PHRASES, Phrase};

/// A test on messages. A filter that exists is valid: a mistake is an error when it is built,
/// because a key that was ignored would silently widen it.
///
/// `parse` tells apart criteria in JSON, criteria in KQML, a pattern, and words to search for:
///
/// ```
/// use kqml::{Filter, Message};
///
/// let ask: Message = "(ask-all :ontology imprimantes :content (PRIX JET ?prix))".parse()?;
/// for spelling in [
///     r#"{"message_type": "request", "ontology": "imprimantes"}"#,
///     "(:message-type request :ontology imprimantes)",
///     "(ask-all &key :content (prix . *))",
///     r#"imprim "prix jet""#,
/// ] {
///     assert!(spelling.parse::<Filter>()?.matches(&ask));
/// }
/// assert!("(:priorite high)".parse::<Filter>().is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Filter(Arc<Inner>);

struct Inner {
    /// The filter's canonical text. Filters with the same text accept the same messages, unless
    /// only one is an advert.
    text: Box<str>,
    tests: Vec<Test>,
    /// Whether it was written as plain words.
    is_search: bool,
}

/// One of a filter's tests. A message must pass all of them.
#[derive(Clone)]
enum Test {
    Criterion(Criterion),
    Pattern(MessagePattern),
    /// Accepts a message whose text has this phrase.
    Text(Phrase),
    /// Accepts a `tell` or `untell` whose content unifies with this expression.
    News(ExprBuf),
    /// Accepts a message that this advert offers to handle.
    Advert(Performative),
    /// Accepts a message that fails any of these tests.
    Not(Vec<Test>),
}

impl Test {
    /// The tests of a keyword list or a pattern, which stands inside `nots` levels of `not`.
    fn all_of(expr: Expr<'_>, nots: usize) -> Result<Vec<Test>, FilterError> {
        if expr.is_list() && expr.item(0).is_none_or(|head| head.as_keyword().is_some()) {
            return criteria::from_kqml(expr, nots);
        }
        Ok(vec![Test::Pattern(MessagePattern::new(expr)?)])
    }

    fn holds<'m>(
        &self,
        message: &'m Message,
        groups: &Groups<'_>,
        receivers: Option<&[Name]>,
        memo: &Memo<'m>,
    ) -> bool {
        match self {
            Test::Criterion(criterion) => criterion.holds(message, receivers, memo),
            Test::Pattern(pattern) => pattern.matches(message, groups, memo),
            Test::Text(phrase) => phrase.is_in(message.performative().as_str(), &memo.folded),
            Test::News(content) => {
                matches!(message.verb(), Verb::Tell | Verb::Untell)
                    && message.content_expr().is_some_and(|told| {
                        schema::covers(
                            content.as_expr(),
                            told,
                            message.indexed().get(Slot::Language),
                        )
                    })
            }
            Test::Advert(offer) => offers(offer, message, memo),
            Test::Not(tests) => {
                !tests.iter().all(|test| test.holds(message, groups, receivers, memo))
            }
        }
    }

    fn asks_about_receivers(&self) -> bool {
        match self {
            Test::Criterion(criterion) => criterion.asks_about_receivers(),
            Test::Not(tests) => tests.iter().any(Test::asks_about_receivers),
            Test::Pattern(_) | Test::Text(_) | Test::News(_) | Test::Advert(_) => false,
        }
    }

    fn count_phrases(&self) -> usize {
        match self {
            Test::Text(_) => 1,
            Test::Not(tests) => tests.iter().map(Test::count_phrases).sum(),
            _ => 0,
        }
    }
}

/// Why a filter cannot be built.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FilterError {
    /// It is not KQML.
    #[error("the filter cannot be read: {0}")]
    Syntax(#[from] Diagnostic),
    /// It is not JSON.
    #[error("the filter is not valid JSON: {}", Printable(.0))]
    Json(String),
    /// It has a key that filters do not support.
    #[error(
        "filters have no key `{}`{}; the keys are: {}",
        Printable(.key),
        .nearest.map(|key| format!(" (did you mean `{key}`?)")).unwrap_or_default(),
        criteria::key_names().collect::<Vec<_>>().join(", ")
    )]
    #[non_exhaustive]
    UnknownKey {
        /// The key.
        key: String,
        /// The supported key that is most like it, if any is near.
        nearest: Option<&'static str>,
    },
    /// A value is outside its key's vocabulary.
    #[error("in the filter's `{0}`, {1}")]
    UnknownWord(&'static str, UnknownWord),
    /// A key's value has the wrong shape. The second field says which is right.
    #[error("the filter's `{0}` must be {1}")]
    Shape(&'static str, &'static str),
    /// It is neither criteria nor a well-formed pattern.
    #[error("the filter is malformed: {0}")]
    Malformed(&'static str),
}

impl Filter {
    fn new(text: String, tests: Vec<Test>) -> Self {
        Filter(Arc::new(Inner { text: text.into(), tests, is_search: false }))
    }

    /// As `new`, for tests that may search for any number of phrases.
    fn bounded(text: String, tests: Vec<Test>) -> Result<Self, FilterError> {
        if tests.iter().map(Test::count_phrases).sum::<usize>() > MAX_PHRASES {
            return Err(search::TOO_MANY);
        }
        Ok(Self::new(text, tests))
    }

    /// A search for plain words. It prints as the criterion that means the same.
    fn search(typed: &str) -> Result<Self, FilterError> {
        let phrases = search::phrases(typed);
        if phrases.is_empty() {
            return Err(FilterError::Malformed("there is nothing between its quotes"));
        }
        let tests = search::tests(&phrases)?;
        let text = format!("(:text {})", ExprBuf::list(phrases.into_iter().map(ExprBuf::string)));
        Ok(Filter(Arc::new(Inner { text: text.into(), tests, is_search: true })))
    }

    /// The filter that accepts everything.
    pub fn any() -> Self {
        Self::new("()".into(), Vec::new())
    }

    /// Criteria as JSON, such as `{"priority": ["high", "critical"]}`.
    pub fn from_json(criteria: &Value) -> Result<Self, FilterError> {
        let tests = criteria::from_json(criteria, 0)?;
        Self::bounded(criteria.to_string(), tests)
    }

    /// Criteria as a keyword list, or a pattern, or a string that holds criteria as JSON.
    ///
    /// This is how a filter inside a message is read. A plain word is an error here, and no search.
    pub fn from_expr(expr: Expr<'_>) -> Result<Self, FilterError> {
        if let Some(json) = expr.as_string() {
            return Self::from_json_text(&json);
        }
        let tests = Test::all_of(expr, 0)?;
        Self::bounded(canonical_text(expr), tests)
    }

    fn from_json_text(text: &str) -> Result<Self, FilterError> {
        let value =
            serde_json::from_str(text).and_then(|NoRepeatedKeys| serde_json::from_str(text));
        Self::from_json(&value.map_err(|error| FilterError::Json(error.to_string()))?)
    }

    /// This filter, narrowed to one topic.
    #[must_use]
    pub fn on_topic(&self, topic: &str) -> Self {
        let text = format!("(:topic {})", ExprBuf::from(topic.to_ascii_lowercase().as_str()));
        Self::new(text, vec![Test::Criterion(Criterion::topic(topic))]).and(self)
    }

    /// A filter that accepts the messages that both filters accept.
    pub(crate) fn and(&self, other: &Filter) -> Self {
        if other.0.tests.is_empty() {
            return self.clone();
        }
        Self::new(format!("{self} and {other}"), [&self.0.tests[..], &other.0.tests].concat())
    }

    /// Accepts each `tell` or `untell` whose content unifies with `content`.
    pub(crate) fn news(content: Expr<'_>) -> Self {
        Self::new(
            format!("news of {}", canonical_text(content)),
            vec![Test::News(content.to_buf())],
        )
    }

    /// A pattern in which `?x` matches only itself.
    pub(crate) fn without_variables(expr: Expr<'_>) -> Result<Self, FilterError> {
        let mut pattern = MessagePattern::new(expr)?;
        pattern.has_variables = false;
        Ok(Self::new(canonical_text(expr), vec![Test::Pattern(pattern)]))
    }

    /// Accepts the messages that `offer` advertises.
    pub(crate) fn advert(offer: &Performative) -> Self {
        let is_address = |name: &str| Slot::of(name).is_some_and(Slot::is_address_or_label);
        let offer = offer.keeping(|name| !is_address(name)).finish_message();
        Self::new(canonical_text(offer.as_expr()), vec![Test::Advert(offer)])
    }

    /// The message that this filter offers to handle, if it is an advert.
    pub(crate) fn offer(&self) -> Option<&Performative> {
        if let [Test::Advert(offer)] = &self.0.tests[..] { Some(offer) } else { None }
    }

    /// Whether `message` passes.
    pub fn matches(&self, message: &Message) -> bool {
        self.matches_among(message, &Groups::none())
    }

    /// Whether `message` passes, given that `receivers` got it. The keys `recipient` and `agent`
    /// test them in place of the message's address. A pattern still sees the message as written.
    pub fn matches_delivered(&self, message: &Message, receivers: &[Name]) -> bool {
        let (groups, memo) = (Groups::none(), Memo::default());
        self.0.tests.iter().all(|test| test.holds(message, &groups, Some(receivers), &memo))
    }

    /// Whether [`matches_delivered`](Self::matches_delivered) depends on who the receivers are.
    pub fn asks_about_receivers(&self) -> bool {
        self.0.tests.iter().any(Test::asks_about_receivers)
    }

    /// Whether it was parsed from plain words, and not from criteria or a pattern.
    pub fn is_search(&self) -> bool {
        self.0.is_search
    }

    /// How many words and phrases it searches for.
    pub(crate) fn phrase_count(&self) -> usize {
        self.0.tests.iter().map(Test::count_phrases).sum()
    }

    /// Whether the message with this wire form passes, if that can be told without parsing it.
    /// It always can for a search.
    pub fn matches_text(&self, wire: &str) -> Option<bool> {
        let (folded, mut verdict) = (search::Folded::default(), Some(true));
        for test in &self.0.tests {
            match test {
                Test::Text(phrase) if phrase.is_in(wire, &folded) => {}
                Test::Text(_) => return Some(false),
                _ => verdict = None,
            }
        }
        verdict
    }

    pub(crate) fn matches_among(&self, message: &Message, groups: &Groups<'_>) -> bool {
        self.matches_with(message, groups, &Memo::default())
    }

    /// As `matches_among`, for one of several filters that share what they find out.
    fn matches_with<'m>(&self, message: &'m Message, groups: &Groups<'_>, memo: &Memo<'m>) -> bool {
        self.0.tests.iter().all(|test| test.holds(message, groups, None, memo))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0.text
    }
}

fn offers<'m>(offer: &Performative, message: &'m Message, memo: &Memo<'m>) -> bool {
    let (asked, text) = (message.performative().as_expr(), message.indexed());
    let agrees = |(name, offered): (&str, Expr<'_>)| {
        name.eq_ignore_ascii_case("content")
            || match memo.keyword(asked, (0, asked.items()), name, Spelling::Caseless) {
                Some(wanted) if names_prolog(name, offered) => Notation::is_prolog(wanted),
                wanted => wanted.is_none_or(|wanted| wanted == offered),
            }
    };
    same_offer_verb(offer.verb(), text.performative().verb())
        && offer.params().all(agrees)
        && offer.get("content").is_none_or(|offered| {
            let language = offer.get("language").or(text.get(Slot::Language));
            text.get(Slot::Content).is_some_and(|wanted| schema::covers(offered, wanted, language))
        })
}

/// Whether a parameter is a `:language` with one of Prolog's names, which all count as one.
fn names_prolog(name: &str, value: Expr<'_>) -> bool {
    name.eq_ignore_ascii_case("language") && Notation::is_prolog(value)
}

/// The verb under which adverts are compared. The query verbs all count as `ask-one`, because an
/// agent that can answer one of them about some content can answer the others.
fn offer_verb(verb: &str) -> &str {
    let is_query = matches!(
        Verb::of(verb),
        Verb::Ask | Verb::AskIf | Verb::AskOne | Verb::AskAll | Verb::StreamAll
    );
    if is_query { "ask-one" } else { Verb::bare(verb) }
}

fn same_offer_verb(left: &str, right: &str) -> bool {
    offer_verb(left).eq_ignore_ascii_case(offer_verb(right))
}

/// The wire form with its words in lower case, so that equal expressions have one spelling.
fn canonical_text(expr: Expr<'_>) -> String {
    let mut text = expr.as_str().to_string();
    for word in expr.descendants().filter(|item| item.as_word().is_some()) {
        text[word.span_in(expr)].make_ascii_lowercase();
    }
    text
}

impl FromStr for Filter {
    type Err = FilterError;

    fn from_str(text: &str) -> Result<Self, FilterError> {
        if text.trim_start().starts_with(['{', '[']) {
            return Self::from_json_text(text);
        }
        let expr = text.parse::<ExprBuf>();
        if begins_like_kqml(text) || expr.as_ref().is_ok_and(|expr| is_filter(expr.as_expr())) {
            return Self::from_expr(expr?.as_expr());
        }
        Self::search(text.trim_start_matches(BOM))
    }
}

const BOM: char = '\u{feff}';

/// Whether `text` is meant as criteria or a pattern, so that a mistake in it is no search.
fn begins_like_kqml(text: &str) -> bool {
    let text = text.trim_start_matches(BOM).trim_start();
    text.is_empty()
        || text.starts_with(';')
        || text.starts_with("\"{")
        || text.trim_start_matches(['\'', '`']).starts_with(['(', '{'])
}

/// Whether `expr` has one of the forms that [`Filter::from_expr`] takes.
fn is_filter(expr: Expr<'_>) -> bool {
    let holds_json = expr.as_string().is_some_and(|text| text.trim_start().starts_with('{'));
    expr.is_list() || expr.is("*") || holds_json
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
