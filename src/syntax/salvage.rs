//! Reads the addresses and labels of a message that is refused, so that an error can quote them.

use super::grammar::{Token, tokens};
use super::slots::Slot;

/// A longer verb, name or label is left out.
const MAX_ITEM_BYTES: usize = 1024;

/// The verb, addresses and labels of the message that `source` begins with, as the text of a message.
/// It reads up to the message's end, the end of `source` or the first bad token.
pub(super) fn salvage(source: &[u8]) -> Option<String> {
    let mut items = items(source).map(|item| {
        Some(item)
            .filter(|item| item.len() <= MAX_ITEM_BYTES)
            .and_then(|item| str::from_utf8(item).ok())
    });
    let mut text = format!("({}", items.next()??);
    let mut seen = Vec::new();
    while let (Some(Some(key)), Some(value)) = (items.next(), items.next())
        && let Some(name) = key.strip_prefix(':')
    {
        if let (Some(slot), Some(value)) = (Slot::of(name), value)
            && (slot.is_address_or_label()
                || matches!(slot, Slot::Conversation | Slot::ConversationId))
            && !seen.contains(&slot)
        {
            seen.push(slot);
            text.extend([" ", key, " ", value]);
        }
    }
    Some(text + ")")
}

/// The whole items of the list that `source` begins with.
fn items(source: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut tokens = tokens(source);
    let is_list = matches!(tokens.next(), Some((Token::Open, _)));
    let next_item = move || {
        let (mut start, mut depth) = (None, 0_usize);
        loop {
            let (token, span) = tokens.next().filter(|_| is_list)?;
            match token {
                Token::Space | Token::Comment => continue,
                Token::Open => depth += 1,
                Token::Close => depth = depth.checked_sub(1)?,
                // It may go on in what has not been read.
                Token::Word if span.end == source.len() => return None,
                _ => {}
            }
            let start = *start.get_or_insert(span.start);
            if depth == 0 && token != Token::QuoteMark {
                return Some(&source[start..span.end]);
            }
        }
    };
    std::iter::from_fn(next_item).fuse()
}
