//! Takes tokens out of messages before anything can relay, tap or keep them.

use super::access::{entry, must_sign_in, needs_tokens};
use crate::facilitator::core::Core;
use crate::message::{Indexed, Slot, Verb};
use crate::router::MailboxId;
use crate::syntax::{Expr, Writer};

fn is_about_a_name(verb: Verb) -> bool {
    matches!(verb, Verb::Register | Verb::Unregister | Verb::TransportAddress)
}

fn is_wrapper(verb: Verb) -> bool {
    use Verb::*;
    matches!(
        verb,
        Broadcast
            | Forward
            | RecommendOne
            | RecommendAll
            | BrokerOne
            | BrokerAll
            | RecruitOne
            | RecruitAll
    )
}

fn verb_of(message: Expr<'_>) -> Verb {
    message.item(0).and_then(Expr::as_word).map_or(Verb::Other, Verb::of)
}

/// Whether `token`, on a message with this verb, is a secret of the connection `from`. Any other
/// `:token` is the agents' own parameter.
#[cold]
fn is_secret(core: &Core, from: MailboxId, verb: Verb, token: Expr<'_>) -> bool {
    let names = core.directory.connection(from).map_or(&[][..], |own| own.names());
    let mut entries = names.iter().filter_map(|id| entry(core, core.name(*id).as_str()));
    // One that has not signed in may be trying to do that with the wrong verb.
    is_about_a_name(verb)
        || must_sign_in(core, from)
        || entries.any(|own| own.accepts(&token.text()))
}

/// Takes a secret token out of a message, and returns it.
pub(super) fn take_token(core: &Core, from: MailboxId, text: &mut Indexed) -> Option<String> {
    let mut token = None;
    if text.get(Slot::Token).is_some_and(|given| is_secret(core, from, text.verb(), given)) {
        token = text.text(Slot::Token).map(String::from);
        *text = Indexed::new(text.performative().without("token"));
    }
    if is_wrapper(text.verb())
        && let Some(cleaned) = rewrapped(core, from, text)
    {
        *text = cleaned;
    }
    token
}

/// A copy without tokens, if one of the messages that are wrapped in it has a secret one.
#[cold]
fn rewrapped(core: &Core, from: MailboxId, text: &Indexed) -> Option<Indexed> {
    let layers = || {
        std::iter::successors(Some(text.performative().as_expr()), |layer| {
            layer.get("content").filter(|_| is_wrapper(verb_of(*layer)))
        })
    };
    let has_secret = |(_, layer): &(usize, Expr<'_>)| {
        layer.get("token").is_some_and(|token| is_secret(core, from, verb_of(*layer), token))
    };
    let (deepest, _) = layers().enumerate().filter(has_secret).last()?;
    let mut writer = Writer::new();
    for (depth, layer) in layers().enumerate().take(deepest + 1) {
        writer.open().expr(layer.item(0)?);
        for (key, value) in layer.keywords() {
            let is_inner = depth < deepest && key.eq_ignore_ascii_case("content");
            if !is_inner && !key.eq_ignore_ascii_case("token") {
                writer.key(key).expr(value);
            }
        }
        if depth < deepest {
            writer.key("content");
        }
    }
    Some(Indexed::new(writer.finish_message()))
}

/// A failed sign-in may have its token anywhere, as in `:password` or `:content`. So of a refused
/// message that may be one, observers get only the names and labels.
pub(super) fn hide_failed_sign_in(core: &Core, from: MailboxId, text: &mut Indexed) {
    if must_sign_in(core, from) || needs_tokens(core, from) && text.verb() == Verb::Register {
        let is_harmless = |key: &str| {
            key.eq_ignore_ascii_case("group")
                || Slot::of(key).is_some_and(Slot::is_address_or_label)
        };
        *text = Indexed::new(text.performative().keeping(is_harmless).finish_message());
    }
}
