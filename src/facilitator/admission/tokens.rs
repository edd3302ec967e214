//! Takes tokens out of messages before anything can relay, tap or keep them.

use crate::message::{Indexed, Slot, Verb};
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

/// Takes the token out of a message, and returns it. Only verbs about names carry one. On other
/// verbs `:token` is the agents' own parameter and stays, unless the sender has not signed in and so
/// may be trying to do that with the wrong verb.
pub(super) fn take_token(text: &mut Indexed, must_sign_in: bool) -> Option<String> {
    let mut token = None;
    if text.has(Slot::Token) && (must_sign_in || is_about_a_name(text.verb())) {
        token = text.text(Slot::Token).map(String::from);
        *text = Indexed::new(text.performative().without("token"));
    }
    if is_wrapper(text.verb())
        && let Some(cleaned) = rewrapped(text)
    {
        *text = cleaned;
    }
    token
}

/// A copy without the token at its core, if it has one, however deeply that is wrapped.
#[cold]
fn rewrapped(text: &Indexed) -> Option<Indexed> {
    let layers = || {
        std::iter::successors(Some(text.performative().as_expr()), |layer| {
            layer.get("content").filter(|_| is_wrapper(verb_of(*layer)))
        })
    };
    layers().last().filter(|core| is_about_a_name(verb_of(*core)))?.get("token")?;
    let mut writer = Writer::new();
    for layer in layers() {
        let wraps = is_wrapper(verb_of(layer));
        let left_out = if wraps { "content" } else { "token" };
        writer.open().expr(layer.item(0)?);
        for (key, value) in layer.keywords().filter(|(key, _)| !key.eq_ignore_ascii_case(left_out))
        {
            writer.key(key).expr(value);
        }
        if wraps {
            writer.key("content");
        }
    }
    Some(Indexed::new(writer.finish_message()))
}
