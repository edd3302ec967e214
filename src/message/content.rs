//! Converts values and content between KQML and JSON.

use serde_json::{Number, Value};

use super::long_integers::quote_long_integers;
use super::{Indexed, Message, Object, Slot};
use crate::syntax::{Expr, ExprBuf, ExprKind, Limits, Writer, is_strict_word, is_word};

/// The key under which content is kept as KQML text.
pub(super) const EXPR: &str = "expr";
/// The deepest nesting that is converted. Deeper values become text, which keeps the JSON within
/// what its readers accept.
pub(super) const MAX_DEPTH: usize = 32;

/// A value in a message or a filter, in whichever form it was written.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Datum<'a> {
    Kqml(Expr<'a>),
    Json(&'a Value),
}

/// A message's content, in whichever form it was written.
pub(crate) enum Content<'a> {
    Kqml(Expr<'a>),
    Json(&'a Object),
}

impl Datum<'_> {
    /// Whether two keys are equal by KQML's rule: case is ignored, and `-` equals `_`.
    pub fn same_key(left: &str, right: &str) -> bool {
        #[cfg(test)]
        crate::syntax::work::count(1);
        let fold = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
        left.len() == right.len() && left.bytes().map(fold).eq(right.bytes().map(fold))
    }
}

impl Message {
    /// The content, if it was written as KQML, even when the message has since been through JSON.
    /// Returns `Some(None)` for a KQML message with no content, and `None` for JSON content.
    pub(crate) fn kqml_content(&self) -> Option<Option<Expr<'_>>> {
        let indexed = match self.born_as_kqml() {
            Some(indexed) => indexed,
            None if self.content().contains_key(EXPR) && self.stated_verb_text().is_some() => {
                self.indexed()
            }
            None => return None,
        };
        json_text(indexed).is_none().then(|| indexed.get(Slot::Content))
    }

    /// The content in which a search for `key` is made, without converting it if that can be avoided.
    pub(crate) fn content_with(&self, key: &str) -> Option<Content<'_>> {
        match self.kqml_content() {
            Some(content) if !Datum::same_key(key, EXPR) => content.map(Content::Kqml),
            _ => Some(Content::Json(self.content())),
        }
    }

    /// Looks up one key of the content. In KQML, it is compared by [`Datum::same_key`].
    pub(crate) fn content_value(&self, key: &str) -> Option<Datum<'_>> {
        match self.content_with(key)? {
            Content::Kqml(content) => {
                let found = content.keywords().find(|(name, _)| Datum::same_key(name, key));
                found.map(|(_, value)| Datum::Kqml(value))
            }
            Content::Json(content) => content.get(key).map(Datum::Json),
        }
    }
}

/// The number, boolean or null that a word stands for.
pub(crate) fn word_as_json(word: &str) -> Option<Value> {
    if word.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
        let number: Number = word.parse().ok()?;
        // An integer too long for 64 bits would lose digits as a float.
        return (!number.is_f64() || word.contains(['.', 'e', 'E'])).then_some(number.into());
    }
    let constants = [("true", true.into()), ("false", false.into()), ("null", Value::Null)];
    constants.into_iter().find(|(name, _)| word.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

pub(crate) fn to_value(expr: Expr<'_>) -> Value {
    nested_value(expr, 0)
}

pub(super) fn nested_value(expr: Expr<'_>, depth: usize) -> Value {
    match expr.kind() {
        ExprKind::Word => word_as_json(expr.as_str()).unwrap_or_else(|| expr.as_str().into()),
        ExprKind::List if depth < MAX_DEPTH && expr.is_keyword_list() => keys(expr, depth).into(),
        ExprKind::List if depth < MAX_DEPTH => {
            expr.items().map(|item| nested_value(item, depth + 1)).collect()
        }
        _ => expr.text().into(),
    }
}

pub(super) fn keys(list: Expr<'_>, depth: usize) -> Object {
    let mut object = Object::new();
    for (name, value) in list.keywords() {
        object.entry(name.to_ascii_lowercase()).or_insert_with(|| nested_value(value, depth + 1));
    }
    object
}

/// Whether `text` is a word of the strict grammar, except that any Unicode letter or digit is
/// allowed.
pub(super) fn is_plain_word(text: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || is_strict_word(c.encode_utf8(&mut [0; 4]));
    (is_strict_word(text) || text.chars().all(is_plain)) && is_word(text)
}

/// How a JSON string is written in KQML.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strings {
    Quoted,
    /// As a word, where that reads back as the same string.
    Bare,
}

/// Converts `value` to KQML, unless it is too deep or has a key that is not a word. The result may
/// not convert back to the same value.
pub(crate) fn from_value(value: &Value, strings: Strings) -> Option<ExprBuf> {
    let mut writer = Writer::new();
    write_value(&mut writer, value, strings, 0)?;
    Some(writer.finish())
}

fn write_value(writer: &mut Writer, value: &Value, strings: Strings, depth: usize) -> Option<()> {
    let is_bare = |text: &str| is_plain_word(text) && word_as_json(text).is_none();
    match value {
        _ if depth > MAX_DEPTH => return None,
        Value::String(text) if strings == Strings::Bare && is_bare(text) => writer.word(text),
        Value::String(text) => writer.string(text),
        Value::Object(object) => return write_object(writer, object, strings, depth),
        Value::Array(items) => {
            writer.open();
            for item in items {
                write_value(writer, item, strings, depth + 1)?;
            }
            writer.close()
        }
        constant => writer.word(&constant.to_string()),
    };
    Some(())
}

fn write_object(
    writer: &mut Writer,
    object: &Object,
    strings: Strings,
    depth: usize,
) -> Option<()> {
    writer.open();
    for (key, value) in object {
        if !is_strict_word(key) {
            return None;
        }
        writer.key(key);
        write_value(writer, value, strings, depth + 1)?;
    }
    writer.close();
    Some(())
}

fn keyword_list(object: &Object) -> Option<ExprBuf> {
    let mut writer = Writer::new();
    write_object(&mut writer, object, Strings::Quoted, 0)?;
    Some(writer.finish())
}

/// The `:content` string of a message that has `:language json`.
#[inline(always)]
fn json_text(message: &Indexed) -> Option<Expr<'_>> {
    let string = message.get(Slot::Content).filter(|content| content.kind() == ExprKind::String)?;
    message.text(Slot::Language)?.eq_ignore_ascii_case("json").then_some(string)
}

/// Parses the JSON object that a KQML string holds.
pub(super) fn read_object(string: Expr<'_>) -> Option<Object> {
    // The brackets add one level of nesting, as the message around this object will. An object that
    // would make the message too deep to read is thus refused here.
    let text = format!("[{}]", string.as_string()?);
    let text = quote_long_integers(text.as_bytes()).unwrap_or(text.into_bytes());
    let [object] = serde_json::from_slice(&text).ok()?;
    Some(object)
}

pub(super) fn to_object(message: &Indexed) -> Object {
    let as_json = json_text(message).and_then(read_object);
    as_json.or_else(|| message.get(Slot::Content).map(kqml_to_object)).unwrap_or_default()
}

pub(super) fn kqml_to_object(content: Expr<'_>) -> Object {
    let mut object = keys(content, 0);
    object.shift_remove(EXPR);
    let spelled = content.as_str();
    let is_exact = || keyword_list(&object).is_some_and(|list| list.as_expr().as_str() == spelled);
    if object.is_empty() || !content.is_keyword_list() || !is_exact() {
        object.insert(EXPR.into(), spelled.into());
    }
    object
}

/// Whether `kept_expr` is sure to read this content's text back as it is.
pub(super) fn reads_back(content: Expr<'_>) -> bool {
    let (text, limits) = (content.as_str(), Limits::default());
    // A log or an export may have words that an ordinary reader would split, or take for a comment.
    let is_ordinary = |item: Expr<'_>| item.as_word().is_none_or(is_word);
    matches!(content.kind(), ExprKind::List | ExprKind::String)
        && text.len() <= limits.max_bytes
        && (content.size() <= limits.max_depth || content.depth() <= limits.max_depth)
        && (text.is_ascii() && !text.contains(';') || content.descendants().all(is_ordinary))
}

/// The KQML that is kept in `object` beside its keys.
pub(super) fn kept_expr(object: &Object) -> Option<ExprBuf> {
    object.get(EXPR)?.as_str()?.parse().ok()
}

/// Converts content to KQML. Returns `None` if no KQML would convert back exactly, in which case
/// the content has to be written as JSON text.
pub(super) fn from_object(object: &Object, language_is_json: bool) -> Option<ExprBuf> {
    let is_exact = |content: &ExprBuf| {
        let content = content.as_expr();
        let would_be_json = language_is_json && read_object(content).is_some();
        // Content with no keyword arguments converts to its text alone.
        let is_same = match object.iter().next() {
            Some((key, text)) if content.keywords().next().is_none() => {
                object.len() == 1 && key == EXPR && text == content.as_str()
            }
            _ => kqml_to_object(content).iter().eq(object),
        };
        !would_be_json && is_same
    };
    kept_expr(object)
        .filter(is_exact)
        .or_else(|| keyword_list(object).filter(|list| !language_is_json && is_exact(list)))
}
