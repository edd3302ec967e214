//! A gateway to A2A 1.0 over JSON-RPC, in both directions. It attaches as connections do, so
//! rounds, brokers, deadlines and breakers treat an A2A agent like any other.

mod inbound;
mod outbound;

pub use inbound::expose;
pub use outbound::Remote;

use a2a::{Part, PartContent};

use crate::message::{Strings, from_value};
use crate::syntax::{Expr, ExprBuf};

const VERSION: &str = "1.0";
const VERSION_HEADER: &str = "a2a-version";
const CARD_PATH: &str = ".well-known/agent-card.json";

/// KQML content as an A2A text part. A string gives its text, and anything else its KQML.
fn part_of(content: Expr<'_>) -> Part {
    Part::text(content.text())
}

/// A2A parts as KQML content. The text parts are joined into one string, and each other part
/// becomes a keyword list. If that gives several items, the content is a list of them.
fn content_of<'a>(parts: impl Iterator<Item = &'a Part> + Clone) -> ExprBuf {
    let texts: Vec<_> = parts.clone().filter_map(Part::as_text).collect();
    let others = parts.filter_map(|part| match &part.content {
        PartContent::Text(_) => None,
        PartContent::Data(value) => Some(value.clone()),
        PartContent::Raw(_) | PartContent::Url(_) => serde_json::to_value(part).ok(),
    });
    let others = others.map(|value| {
        from_value(&value, Strings::Quoted).unwrap_or_else(|| ExprBuf::string(&value.to_string()))
    });
    let mut items = Vec::new();
    if !texts.is_empty() {
        items.push(ExprBuf::string(&texts.join("\n")));
    }
    items.extend(others);
    if items.len() == 1 { items.remove(0) } else { ExprBuf::list(items) }
}
