//! A message in a few words.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::conversation::{Ending, ReplyKind, read_summary};
use crate::logs::timeline::{Link, Role, is_receipt};
use crate::message::{Message, Slot};
use crate::syntax::{Expr, Printable, shorten};

/// The most characters of one word or string that any caption shows.
const MAX_ATOM_CHARACTERS: usize = 200;

/// The class of a message, which decides its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "web", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Tone {
    Plain,
    /// It only sets something up at the facilitator.
    Routine,
    Question,
    Answer,
    Declined,
    Failure,
}

impl Tone {
    pub fn of(message: &Message) -> Tone {
        let is_reply = message.reply_to().is_some();
        match ReplyKind::of(message) {
            ReplyKind::Failure => return Tone::Failure,
            ReplyKind::EndOfStream if lists_failures(message) => return Tone::Failure,
            ReplyKind::Refusal => return Tone::Declined,
            kind if kind.is_progress() && is_reply => return Tone::Plain,
            _ => {}
        }
        match message.verb() {
            _ if message.is_question() => Tone::Question,
            _ if is_receipt(message) => Tone::Routine,
            _ if is_reply => Tone::Answer,
            verb if verb.sets_up() => Tone::Routine,
            _ => Tone::Plain,
        }
    }

    /// The tone of a message that the timeline has paired, and the position of the message that
    /// it is shown as replying to. A bystander's reply is shown as neither answer nor reply.
    pub fn of_linked(message: &Message, link: Option<Link>) -> (Tone, Option<usize>) {
        match (Tone::of(message), link) {
            (Tone::Answer, Some(Link { role: Role::Bystander, .. })) => (Tone::Plain, None),
            (tone, Some(Link { role: Role::Bystander, .. })) => (tone, None),
            // It came too late, or was refused, so it answers nothing.
            (Tone::Answer, Some(Link { role: Role::Late | Role::Undelivered, to, .. })) => {
                (Tone::Plain, Some(to))
            }
            // A question with no label is answered by a message that quotes none.
            (Tone::Plain, Some(link @ Link { role: Role::Reply, .. })) => {
                (Tone::Answer, Some(link.to))
            }
            (tone, link) => (tone, link.map(|link| link.to)),
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Tone::Plain => "plain",
            Tone::Routine => "routine",
            Tone::Question => "question",
            Tone::Answer => "answer",
            Tone::Declined => "declined",
            Tone::Failure => "failure",
        }
    }
}

/// What a reply does to its question, in a few words. It is `None` for an ordinary answer or row.
///
/// ```
/// let agree = "(agree :in-reply-to q)".parse()?;
/// assert!(kqml::diagram::describe_reply(&agree).is_some_and(|words| words.contains("stays open")));
/// # Ok::<(), kqml::message::ParseError>(())
/// ```
pub fn describe_reply(reply: &Message) -> Option<&'static str> {
    if is_receipt(reply) {
        return Some("it is a receipt, and no answer");
    }
    match ReplyKind::of(reply) {
        ReplyKind::Answer => None,
        ReplyKind::Acknowledgement => Some("it only confirms receipt, so the question stays open"),
        ReplyKind::Agreement => Some("its sender is at work, so the question stays open"),
        ReplyKind::EndOfStream => Some("no more answers will come from its sender"),
        ReplyKind::Refusal => Some("its sender has no answer to give"),
        ReplyKind::Failure => Some("it reports a failure"),
    }
}

/// Whether the message closes a round in which an agent failed.
fn lists_failures(message: &Message) -> bool {
    let endings = read_summary(message).unwrap_or_default();
    endings.iter().any(|(_, ending)| matches!(ending, Ending::Failed(_)))
}

/// Text that is safe to show, in at most `room` columns.
pub(super) fn truncate(text: &str, room: usize) -> String {
    let text = Printable(&shorten(text, MAX_ATOM_CHARACTERS)).to_string();
    if text.width() <= room {
        return text;
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < room
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// An expression in at most `room` columns. The front of a list is kept, and brackets still pair.
fn abridge(expr: Expr<'_>, room: usize) -> String {
    if !expr.is_list() {
        let text = truncate(expr.as_str(), room);
        let is_cut_string = text.starts_with('"') && text.ends_with('…') && room > 3;
        return if is_cut_string { truncate(expr.as_str(), room - 1) + "\"" } else { text };
    }
    if expr.as_str().len() <= room * 4 && !truncate(expr.as_str(), room).ends_with('…') {
        return truncate(expr.as_str(), room);
    }
    let mut text = String::from("(");
    let mut items = expr.items().peekable();
    while let Some(item) = items.next() {
        let space = if text.len() > 1 { " " } else { "" };
        let is_last = items.peek().is_none();
        let left = room.saturating_sub(text.width() + space.len() + if is_last { 1 } else { 3 });
        let is_whole = item.as_str().len() <= left;
        // A few letters of a word, or a key without its value, would tell the reader nothing.
        let is_useful = match item.as_keyword() {
            Some(_) => is_whole && (is_last || left >= item.as_str().len() + 8),
            None => is_whole || left >= 12 || text.len() == 1 && left >= 3,
        };
        if !is_useful {
            return text + space + "…)";
        }
        // A long item gets only part of the room, so that those after it are seen too.
        let share = if is_last || text.len() == 1 { left } else { left.min(12.max(room / 2)) };
        text.extend([space, &abridge(item, if is_whole { left } else { share })]);
    }
    text + ")"
}

/// What a message says beside its verb and addresses, in at most about `room` columns.
pub(crate) fn caption(message: &Message, room: usize) -> String {
    let text = message.performative();
    if let Some(content) = message.content_expr() {
        return abridge(content, room);
    }
    let params = text.params().filter(|(name, value)| {
        let is_address =
            Slot::of(name).is_some_and(|slot| slot.is_address_or_label() && slot != Slot::Name);
        !is_address && value.as_str() != "()"
    });
    // What went wrong comes first, since the end may be cut.
    let mut params: Vec<_> = params.take(16).collect();
    params.sort_by_key(|(name, _)| !name.eq_ignore_ascii_case("failed"));
    let words = params.into_iter().map(|(name, value)| match &*name.to_ascii_lowercase() {
        "name" | "reason" | "comment" => abridge(value, room),
        _ => format!(":{} {}", truncate(name, room), abridge(value, room)),
    });
    truncate(&words.collect::<Vec<_>>().join(" "), room)
}
