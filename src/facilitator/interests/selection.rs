//! Reads what a `subscribe`, `monitor` or `advertise` selects, as a filter.

use crate::facilitator::dialect::Dialect;
use crate::facilitator::directory::to_name;
use crate::facilitator::refusal::Refusal;
use crate::filter::Filter;
use crate::message::{Indexed, Slot, Verb};
use crate::syntax::{Expr, Performative};

/// The content C of a standing query such as `(ask-all :content C)`. Returns `None` for a pattern.
fn standing_query(content: Expr<'_>) -> Option<Result<Expr<'_>, Refusal>> {
    let verb = Verb::bare(content.item(0)?.as_word()?).to_ascii_lowercase();
    let is_query = verb.starts_with("ask-") || verb.starts_with("stream-");
    let is_pattern = content.items().any(|item| item.is("&key") || item.is("."));
    let asked = || {
        content
            .get("content")
            .ok_or_else(|| Refusal::invalid("a standing question needs a :content"))
    };
    (is_query && !is_pattern).then(asked)
}

/// What a `subscribe`, `unsubscribe` or `monitor` selects, and whether it is a standing query.
pub(super) fn selection(text: &Indexed, dialect: &Dialect) -> Result<(Filter, bool), Refusal> {
    let content = text.get(Slot::Content);
    if dialect.has_literal_subscriptions
        && let Some(pattern) = content
    {
        return Ok((Filter::without_variables(pattern)?, false));
    }
    let asked = if text.verb() == Verb::Monitor {
        content
    } else {
        content.and_then(standing_query).transpose()?
    };
    let parts = [
        text.get(Slot::Topic)
            .map(to_name)
            .transpose()?
            .map(|topic| Filter::any().on_topic(topic.as_str())),
        match asked {
            Some(asked) => Some(Filter::news(asked)),
            None => content.map(Filter::from_expr).transpose()?,
        },
        text.performative().get("filter").map(Filter::from_expr).transpose()?,
    ];
    let whole = parts.into_iter().flatten().reduce(|whole, part| whole.and(&part));
    Ok((
        whole.ok_or_else(|| {
            Refusal::invalid("say what is wanted, with :content, :filter or :topic")
        })?,
        asked.is_some(),
    ))
}

/// The messages that an `advertise` offers to handle, or that its withdrawal names.
pub(super) fn offer(text: &Indexed) -> Result<Filter, Refusal> {
    let offer = text.get(Slot::Content).and_then(Performative::from_expr);
    offer.map(|offer| Filter::advert(&offer)).ok_or_else(|| {
        Refusal::invalid(
            "an advert's :content is a message, such as (ask-one :content (price ?thing ?p))",
        )
    })
}

/// What a message makes or withdraws: `Advertise` or `Subscribe`, and the text by which a
/// facilitator tells one from another. Returns `None` if a facilitator would refuse it.
#[cfg(feature = "net")]
pub(crate) fn interest_of(text: &Indexed) -> Option<(Verb, String)> {
    match text.verb() {
        Verb::Advertise | Verb::Unadvertise => {
            Some((Verb::Advertise, offer(text).ok()?.to_string()))
        }
        _ => Some((Verb::Subscribe, selection(text, &Dialect::STANDARD).ok()?.0.to_string())),
    }
}

/// What a `subscribe` or `monitor` selects, if the facilitator gives each such message its label.
#[cfg(feature = "net")]
pub(crate) fn updates_of(text: &Indexed) -> Option<Filter> {
    let (filter, is_standing_query) = selection(text, &Dialect::STANDARD).ok()?;
    is_standing_query.then_some(filter)
}
