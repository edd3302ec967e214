//! Keeps the digits of an integer that is too long for 64 bits. serde_json would round it to a float.

use std::ops::Range;

use serde_json::{Number, Value};

/// The place of each such integer in JSON text.
pub(crate) fn long_integers(json: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let (mut at, mut in_string) = (0, false);
    std::iter::from_fn(move || {
        while let Some(byte) = json.get(at) {
            let start = at;
            at += 1;
            match byte {
                b'"' => in_string = !in_string,
                b'\\' => at += 1,
                b'-' | b'0'..=b'9' if !in_string => {
                    at +=
                        json[at..].iter().take_while(|it| b"0123456789.eE+-".contains(it)).count();
                    if is_long_integer(&json[start..at]) {
                        return Some(start..at);
                    }
                }
                _ => {}
            }
        }
        None
    })
}

fn is_long_integer(number: &[u8]) -> bool {
    let digits = number.strip_prefix(b"-").unwrap_or(number);
    let fits = || serde_json::from_slice(number).is_ok_and(|read: Number| !read.is_f64());
    matches!(digits, [b'1'..=b'9', _, ..]) && digits.iter().all(u8::is_ascii_digit) && !fits()
}

/// The text with each such integer made a string, or `None` if it has none.
pub(crate) fn quote_long_integers(json: &[u8]) -> Option<Vec<u8>> {
    let (mut quoted, mut copied) = (Vec::new(), 0);
    for span in long_integers(json) {
        quoted.extend([&json[copied..span.start], b"\"", &json[span.clone()], b"\""].concat());
        copied = span.end;
    }
    (copied > 0).then(|| [&quoted, &json[copied..]].concat())
}

/// Whether a value has a float so large that it may have been such an integer.
pub(crate) fn may_be_rounded(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            number.is_f64() && number.as_f64().is_some_and(|it| it.abs() > 9e18)
        }
        Value::Array(items) => items.iter().any(may_be_rounded),
        Value::Object(object) => object.values().any(may_be_rounded),
        _ => false,
    }
}
