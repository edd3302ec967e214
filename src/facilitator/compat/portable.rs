//! Keeps out the words that pykqml and TRIPS's modules cannot read. One such word ends them for good.

use crate::facilitator::context::{Incoming, ReturnAddress};
use crate::facilitator::core::Core;
use crate::facilitator::refusal::Refusal;
use crate::facilitator::settings::Settings;
use crate::router::Targets;
use crate::syntax::{Expr, ExprKind, Name, Performative, shorten};

fn pykqml_refuses(item: Expr<'_>) -> bool {
    match item.kind() {
        ExprKind::Word => item.as_str().contains(|c: char| !c.is_ascii() || "#,'`".contains(c)),
        ExprKind::Quotation => item.as_str().starts_with(','),
        _ => false,
    }
}

/// Whether a word has `#`, an apostrophe or a backquote that is not between bars.
fn has_bare_special(word: &str) -> bool {
    let (mut bytes, mut is_barred) = (word.bytes(), false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'|' => is_barred = !is_barred,
            b'\\' if is_barred => _ = bytes.next(),
            b'#' | b'\'' | b'`' if !is_barred => return true,
            _ => {}
        }
    }
    false
}

/// TRIPS's reader takes any letter, anything between bars, and a comma after a backquote or inside
/// a word.
fn trips_refuses(item: Expr<'_>, is_after_backquote: &mut bool) -> bool {
    let text = item.as_str();
    match item.kind() {
        ExprKind::Word if has_bare_special(text) => true,
        ExprKind::Quotation if text.starts_with('`') => {
            *is_after_backquote = true;
            false
        }
        ExprKind::Word | ExprKind::Quotation => text.starts_with(',') && !*is_after_backquote,
        _ => false,
    }
}

#[inline(never)]
fn check(message: &Performative, mut refuses: impl FnMut(Expr<'_>) -> bool) -> Result<(), Refusal> {
    let Some(word) = message.as_expr().descendants().find(|item| refuses(*item)) else {
        return Ok(());
    };
    let word = shorten(word.as_str(), 40);
    Err(Refusal::invalid(format!(
        "some agents here cannot read the word {word}; put it in a string"
    )))
}

/// Refuses a message with a word that no agent may be sent.
pub(in crate::facilitator) fn check_words(
    settings: &Settings,
    message: &Performative,
) -> Result<(), Refusal> {
    if settings.portable {
        return check(message, pykqml_refuses);
    }
    if settings.dialect.protects_trips_readers {
        let mut is_after_backquote = false;
        return check(message, |item| trips_refuses(item, &mut is_after_backquote));
    }
    Ok(())
}

/// Takes out of `readers` the protected agents, if they cannot read the message. If others remain,
/// the sender is told who was left out. Otherwise the message is refused.
pub(in crate::facilitator) fn protect_readers(
    core: &mut Core,
    incoming: &Incoming,
    readers: &mut Targets,
) -> Result<(), Refusal> {
    if core.settings.portable_for.is_empty() {
        return Ok(());
    }
    let Err(refusal) = check(incoming.message.performative(), pykqml_refuses) else {
        return Ok(());
    };
    let mut left_out = Vec::new();
    readers.retain(|reader| {
        let name = core.name(reader.agent);
        let is_left_out = is_protected(&core.settings, &name);
        left_out.extend(is_left_out.then_some(name));
        !is_left_out
    });
    if readers.is_empty() && !left_out.is_empty() {
        return Err(refusal);
    }
    for name in left_out {
        core.keep_dead_letter(&incoming.message, refusal.reason);
        if !incoming.message.verb().is_complaint() {
            // With the question's label, the error would look like its end.
            let to = incoming.return_address().under(None);
            let comment = format!("{name} was left out: {}", refusal.comment);
            core.complain(&to, to.error(refusal.reason, &comment));
        }
    }
    Ok(())
}

/// What the facilitator sends to `to` in place of `notice`, which may quote other agents' words.
pub(in crate::facilitator) fn readable_notice(
    settings: &Settings,
    to: &ReturnAddress,
    notice: Performative,
) -> Performative {
    if is_protected(settings, &to.reply.asker)
        && let Err(refusal) = check(&notice, pykqml_refuses)
    {
        return to.error(refusal.reason, &refusal.comment);
    }
    notice
}

fn is_protected(settings: &Settings, agent: &Name) -> bool {
    settings.portable_for.iter().any(|name| *agent == name.as_str())
}
