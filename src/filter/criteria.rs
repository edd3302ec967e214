//! Criteria: conditions on a message's fields, written as JSON or as a keyword list.

use serde_json::Value;

use super::equality::{equal, fold_key};
use super::memo::{Memo, Spelling};
use super::search::{self, TEXT};
use super::{FilterError, Test};
use crate::message::{
    Content, Datum, Level, Message, MessageType, Priority, Slot, UnknownWord, Verb,
};
use crate::syntax::{Expr, ExprBuf, ExprKind, Name, shorten};

/// A field of a message that criteria can test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    MessageType,
    Sender,
    SenderLevel,
    Priority,
    Performative,
    Recipient,
    Ontology,
    Language,
    ReplyTo,
    Topic,
    Conversation,
}

const FIELDS: [(&str, Field); 12] = [
    ("message_type", Field::MessageType),
    ("sender", Field::Sender),
    ("sender_level", Field::SenderLevel),
    ("priority", Field::Priority),
    ("performative", Field::Performative),
    ("recipient", Field::Recipient),
    ("receiver", Field::Recipient),
    ("ontology", Field::Ontology),
    ("language", Field::Language),
    ("reply_to", Field::ReplyTo),
    ("topic", Field::Topic),
    ("conversation", Field::Conversation),
];
const AGENT: &str = "agent";
const CONTENT: &str = "content";
const NOT: &str = "not";

/// How many times `not` can stand inside `not`. Filters are built and tested by recursion.
const MAX_NOTS: usize = 8;

pub(super) fn key_names() -> impl Iterator<Item = &'static str> {
    FIELDS.iter().map(|(name, _)| *name).chain([AGENT, CONTENT, TEXT, NOT])
}

impl Field {
    pub fn of(self, message: &Message) -> Option<&str> {
        match self {
            Field::MessageType => Some(message.kind().as_str()),
            Field::Sender => Some(message.sender()),
            Field::SenderLevel => Some(message.sender_level().as_str()),
            Field::Priority => Some(message.priority().as_str()),
            Field::Performative => {
                let stated = message.stated_verb_text();
                Some(Verb::bare(stated.unwrap_or_else(|| message.performative().verb())))
            }
            Field::Recipient => message.recipient(),
            Field::Ontology => message.noted(Slot::Ontology, "ontology"),
            Field::Language => message.noted(Slot::Language, "language"),
            Field::ReplyTo => message.reply_to(),
            Field::Topic => message.topic(),
            Field::Conversation => message
                .conversation()
                .or_else(|| message.noted(Slot::ConversationId, "conversation-id")),
        }
    }

    /// Whether this field of `message` is compared without case. Names and KQML words are.
    fn is_caseless(self, message: &Message) -> bool {
        let slot = match self {
            Field::Ontology => Slot::Ontology,
            Field::Language => Slot::Language,
            Field::Conversation if message.conversation().is_some() => Slot::Conversation,
            Field::Conversation => Slot::ConversationId,
            Field::ReplyTo => return message.born_as_kqml().is_some(),
            _ => return true,
        };
        message.born_as_kqml().and_then(|kqml| kqml.get(slot)?.as_word()).is_some()
    }

    fn check_vocabulary(self, choice: &Choice) -> Result<(), UnknownWord> {
        let text =
            if choice.is_word { choice.text.to_ascii_lowercase() } else { choice.text.clone() };
        match self {
            Field::MessageType => text.parse::<MessageType>().map(drop),
            Field::SenderLevel => text.parse::<Level>().map(drop),
            Field::Priority => text.parse::<Priority>().map(drop),
            _ => Ok(()),
        }
    }
}

/// One of the values that a criterion allows for a field.
#[derive(Clone)]
pub(super) struct Choice {
    pub text: String,
    is_word: bool,
}

/// The value that a criterion requires for a key of the content.
#[derive(Clone)]
pub(super) enum Expected {
    Kqml(ExprBuf),
    Json(Value),
}

impl Expected {
    pub fn datum(&self) -> Datum<'_> {
        match self {
            Expected::Kqml(expr) => Datum::Kqml(expr.as_expr()),
            Expected::Json(value) => Datum::Json(value),
        }
    }
}

/// One condition on a message.
#[derive(Clone)]
pub(super) enum Criterion {
    /// A field has one of some values.
    OneOf(Field, Vec<Choice>),
    /// One of these agents sent it or received it.
    Agent(Vec<Choice>),
    /// A key of the content has a given value.
    Content(String, Expected),
}

impl Criterion {
    pub fn topic(topic: &str) -> Self {
        Criterion::OneOf(Field::Topic, vec![Choice { text: topic.into(), is_word: true }])
    }

    pub fn asks_about_receivers(&self) -> bool {
        matches!(self, Criterion::Agent(_) | Criterion::OneOf(Field::Recipient, _))
    }

    /// `receivers`, where they are known, take the place of the message's address.
    pub fn holds<'m>(
        &self,
        message: &'m Message,
        receivers: Option<&[Name]>,
        memo: &Memo<'m>,
    ) -> bool {
        let was_received = |choices| match receivers {
            Some(receivers) => receivers.iter().any(|name| is_named(choices, name.as_str())),
            None => message.recipient().is_some_and(|name| is_named(choices, name)),
        };
        match self {
            Criterion::OneOf(Field::Recipient, choices) => was_received(choices),
            Criterion::Agent(choices) => {
                is_named(choices, message.sender()) || was_received(choices)
            }
            Criterion::OneOf(field, choices) => field.of(message).is_some_and(|actual| {
                choices.iter().any(|Choice { text, is_word }| {
                    text == actual
                        || text.eq_ignore_ascii_case(actual)
                            && (*is_word || field.is_caseless(message))
                })
            }),
            Criterion::Content(key, wanted) => {
                let actual = content_value(message, key, matches!(wanted, Expected::Kqml(_)), memo);
                actual.is_some_and(|actual| equal(wanted.datum(), actual, memo))
            }
        }
    }
}

/// One key of the content. `is_word` says that the key was written as KQML, and so is compared
/// loosely in JSON too.
fn content_value<'m>(
    message: &'m Message,
    key: &str,
    is_word: bool,
    memo: &Memo<'m>,
) -> Option<Datum<'m>> {
    match message.content_with(key)? {
        Content::Kqml(list) => {
            memo.keyword(list, (0, list.items()), key, Spelling::Loose).map(Datum::Kqml)
        }
        Content::Json(object) => match object.get(key) {
            None if is_word => memo.loose_entry(object, key).map(Datum::Json),
            exact => exact.map(Datum::Json),
        },
    }
}

/// `choices` are sorted without case, since many may meet many receivers.
fn is_named(choices: &[Choice], agent: &str) -> bool {
    choices.binary_search_by(|choice| cmp_caseless(&choice.text, agent)).is_ok()
}

fn cmp_caseless(left: &str, right: &str) -> std::cmp::Ordering {
    let lower = |byte: u8| byte.to_ascii_lowercase();
    left.bytes().map(lower).cmp(right.bytes().map(lower))
}

/// The depth inside one more `not`.
fn deeper(nots: usize) -> Result<usize, FilterError> {
    (nots < MAX_NOTS).then_some(nots + 1).ok_or(FilterError::Shape(NOT, "at most 8 levels deep"))
}

/// The tests of criteria in JSON, which stand inside `nots` levels of `not`.
pub(super) fn from_json(criteria: &Value, nots: usize) -> Result<Vec<Test>, FilterError> {
    let entries =
        criteria.as_object().ok_or(FilterError::Malformed("criteria in JSON are an object"))?;
    let mut all = Vec::new();
    for (key, value) in entries {
        if key == NOT {
            if !value.is_object() {
                return Err(FilterError::Shape(NOT, "an object"));
            }
            all.push(Test::Not(from_json(value, deeper(nots)?)?));
            continue;
        }
        if key == CONTENT {
            let keys = value.as_object().ok_or(FilterError::Shape(CONTENT, "an object"))?;
            let each = |(key, value): (&String, &Value)| {
                Criterion::Content(key.clone(), Expected::Json(value.clone()))
            };
            all.extend(keys.iter().map(each).map(Test::Criterion));
            continue;
        }
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let choices =
            items.iter().map(|item| Some(Choice { text: item.as_str()?.into(), is_word: false }));
        all.extend(tests_of_key(
            key,
            |name| name == key,
            choices.collect(),
            "a string or a list of strings",
        )?);
    }
    Ok(all)
}

/// The tests of criteria in a keyword list, which stand inside `nots` levels of `not`.
pub(super) fn from_kqml(criteria: Expr<'_>, nots: usize) -> Result<Vec<Test>, FilterError> {
    let is_pairs = |list: Expr<'_>| list.is_keyword_list() || list.as_str() == "()";
    if !is_pairs(criteria) {
        return Err(FilterError::Malformed("criteria are pairs of a keyword and a value"));
    }
    let mut all = Vec::new();
    for (key, value) in criteria.keywords() {
        if key.eq_ignore_ascii_case(NOT) {
            if !value.is_list() {
                return Err(FilterError::Shape(NOT, "a filter such as (:sender ann)"));
            }
            all.push(Test::Not(Test::all_of(value, deeper(nots)?)?));
            continue;
        }
        if key.eq_ignore_ascii_case(CONTENT) {
            if !is_pairs(value) {
                return Err(FilterError::Shape(CONTENT, "a keyword list such as (:task analyse)"));
            }
            let each = |(key, value): (&str, Expr<'_>)| {
                Criterion::Content(key.to_ascii_lowercase(), Expected::Kqml(value.to_buf()))
            };
            all.extend(value.keywords().map(each).map(Test::Criterion));
            continue;
        }
        let items: Vec<_> = if value.is_list() { value.items().collect() } else { vec![value] };
        let choices = items.into_iter().map(|item| {
            let is_word = item.kind() == ExprKind::Word;
            (is_word || item.kind() == ExprKind::String)
                .then(|| Choice { text: item.text().into(), is_word })
        });
        let is_key = |name: &str| Datum::same_key(name, key);
        all.extend(tests_of_key(
            key,
            is_key,
            choices.collect(),
            "a word or string, or a list of them",
        )?);
    }
    Ok(all)
}

/// The tests of a key that takes one value or a list. `choices` is `None` if they lack that `shape`.
fn tests_of_key(
    key: &str,
    is_key: impl Fn(&str) -> bool,
    choices: Option<Vec<Choice>>,
    shape: &'static str,
) -> Result<Vec<Test>, FilterError> {
    if !is_key(TEXT) {
        return Ok(vec![one_of(key, is_key, choices, shape)?]);
    }
    let choices = choices.ok_or(FilterError::Shape(TEXT, shape))?;
    if choices.is_empty() {
        return Err(FilterError::Shape(TEXT, "at least one word or phrase"));
    }
    search::tests(&Vec::from_iter(choices.into_iter().map(|choice| choice.text)))
}

fn one_of(
    key: &str,
    is_key: impl Fn(&str) -> bool,
    mut choices: Option<Vec<Choice>>,
    shape: &'static str,
) -> Result<Test, FilterError> {
    if let Some(choices) = &mut choices {
        choices.sort_by(|left, right| cmp_caseless(&left.text, &right.text));
    }
    if is_key(AGENT) {
        let choices = choices.ok_or(FilterError::Shape(AGENT, shape))?;
        return Ok(Test::Criterion(Criterion::Agent(choices)));
    }
    let Some(&(name, field)) = FIELDS.iter().find(|(name, _)| is_key(name)) else {
        let key = shorten(key, 40);
        return Err(FilterError::UnknownKey { nearest: nearest_key(&key), key: key.into() });
    };
    let choices = choices.ok_or(FilterError::Shape(name, shape))?;
    for choice in &choices {
        field.check_vocabulary(choice).map_err(|error| FilterError::UnknownWord(name, error))?;
    }
    Ok(Test::Criterion(Criterion::OneOf(field, choices)))
}

/// The known key to suggest in place of an unknown one, if any is near it.
fn nearest_key(key: &str) -> Option<&'static str> {
    let key = fold_key(key);
    match key.as_str() {
        "type" => Some("message_type"),
        "level" => Some("sender_level"),
        "verb" => Some("performative"),
        "conversation_id" => Some("conversation"),
        _ => {
            // A key is near if it is a part of a known one, or about one letter in three is wrong.
            let is_near = |name: &&str| {
                key.len() > 3 && name.contains(&key)
                    || strsim::osa_distance(name, &key) <= name.len().div_ceil(3)
            };
            key_names().filter(is_near).min_by_key(|name| strsim::osa_distance(name, &key))
        }
    }
}
