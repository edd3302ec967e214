//! A2A parts as KQML content, and the other way round.

use a2a::{Part, PartContent};
use serde_json::{Value, json};

use crate::message::{Message, Slot, Strings, from_value, to_value};
use crate::syntax::{ExprBuf, Writer};

/// The largest whole number up to which a double holds every one.
const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;
/// The longest answer that also goes out as data, which takes many times the memory of its text.
const MAX_DATA_BYTES: usize = 1 << 20;

/// What some A2A parts come to in KQML.
#[derive(PartialEq)]
pub(super) struct Content {
    pub expr: ExprBuf,
    /// Whether it is a string of JSON, because KQML cannot spell the data.
    is_json: bool,
}

impl Content {
    /// The content of some runs of parts, or `None` if there is no part. The texts of one run join
    /// with nothing, as chunks do, and runs join with a line break. If there is data beside the
    /// text, or several data parts, the content is a list of them. Thoughts are left out.
    pub fn of_runs<'a>(runs: impl IntoIterator<Item = &'a [Part]>) -> Option<Self> {
        let (mut texts, mut items) = (Vec::new(), Vec::new());
        for run in runs {
            let parts = run.iter().filter(|part| !is_thought(part));
            if parts.clone().any(|part| part.as_text().is_some()) {
                texts.push(parts.clone().filter_map(Part::as_text).collect::<String>());
            }
            items.extend(parts.filter_map(data_of));
        }
        if !texts.is_empty() {
            items.insert(0, texts.join("\n").into());
        }
        let mut value = if items.len() > 1 { items.into() } else { items.pop()? };
        restore_integers(&mut value);
        Some(match from_value(&value, Strings::Quoted).filter(|_| !has_capital_in_key(&value)) {
            Some(expr) => Content { expr, is_json: false },
            None => Content { expr: ExprBuf::string(&value.to_string()), is_json: true },
        })
    }

    /// The content of a message's parts, each of which stands by itself.
    pub fn of_message(parts: &[Part]) -> Option<Self> {
        Self::of_runs(parts.chunks(1))
    }

    /// Writes it as a message's parameters.
    pub fn write<'a>(&self, message: &'a mut Writer) -> &'a mut Writer {
        if self.is_json {
            message.key("language").word("json");
        }
        message.key("content").expr(self.expr.as_expr())
    }
}

/// Whether a part holds a model's reasoning, as Google's ADK marks it.
pub(super) fn is_thought(part: &Part) -> bool {
    let mark = part.metadata.as_ref().and_then(|metadata| metadata.get("adk_thought"));
    mark.is_some_and(|mark| *mark == true)
}

/// The metadata of a data part that only repeats the text part before it.
fn repeats_text() -> Value {
    json!({"repeatsText": true})
}

fn data_of(part: &Part) -> Option<Value> {
    let about = part.metadata.as_ref().and_then(|metadata| metadata.get("kqml"));
    match &part.content {
        PartContent::Text(_) => None,
        PartContent::Data(_) if about.is_some_and(|about| *about == repeats_text()) => None,
        PartContent::Data(value) => Some(value.clone()),
        PartContent::Raw(_) | PartContent::Url(_) => serde_json::to_value(part).ok(),
    }
}

/// KQML's keys have no case, so a reader would not get such a key back.
fn has_capital_in_key(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_capital_in_key),
        Value::Object(object) => object.iter().any(|(key, item)| {
            key.contains(|c: char| c.is_ascii_uppercase()) || has_capital_in_key(item)
        }),
        _ => false,
    }
}

/// Protocol buffers hold every number as a double, so an agent's `6` arrives as `6.0`.
fn restore_integers(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            let real = number.as_f64().unwrap_or(f64::NAN);
            if real.fract() == 0.0 && real.abs() < MAX_EXACT_INTEGER {
                *value = (real as i64).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(restore_integers),
        Value::Object(object) => object.values_mut().for_each(restore_integers),
        _ => {}
    }
}

/// A message's content as a text part. A string gives its text, and anything else its KQML.
pub(super) fn text_part(message: &Message) -> Part {
    Part::text(message.content_expr().unwrap_or(message.performative().as_expr()).text())
}

/// A message's content as a data part, if it is a keyword list or a JSON object.
pub(super) fn data_part(message: &Message) -> Option<Part> {
    let content = message.content_expr().filter(|own| own.as_str().len() <= MAX_DATA_BYTES)?;
    let value = if content.is_keyword_list() {
        to_value(content)
    } else if message.indexed().text(Slot::Language)?.eq_ignore_ascii_case("json") {
        Value::Object(serde_json::from_str(&content.as_string()?).ok()?)
    } else {
        return None;
    };
    Some(Part { metadata: Some([("kqml".into(), repeats_text())].into()), ..Part::data(value) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(runs: &[&[Part]]) -> String {
        let content = Content::of_runs(runs.iter().copied()).unwrap();
        content.write(&mut Writer::message("tell")).finish_message().as_str().into()
    }

    #[test]
    fn parts_become_what_their_sender_meant() {
        let (text, data) = (Part::text, Part::data);
        let chunks = [text("1"), text("875"), text(".30")];
        assert_eq!(written(&[&chunks, &[text("EUR")]]), "(tell :content \"1875.30\nEUR\")");
        let numbers = json!({"count": 6.0, "rest": [0.5, -2.0, 1e300]});
        assert_eq!(
            written(&[&[data(numbers)]]),
            "(tell :content (:count 6 :rest (0.5 -2 1e+300)))"
        );
        assert_eq!(written(&[&[data(json!(6.0)), text("a")]]), r#"(tell :content ("a" 6))"#);
        assert_eq!(
            written(&[&[text("a"), data(json!({"unitPrice": 6.0}))]]),
            r#"(tell :language json :content "[\"a\",{\"unitPrice\":6}]")"#
        );
        assert!(Content::of_runs([&[][..]]).is_none());
    }
}
