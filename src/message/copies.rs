//! One receiver's own copy of a message. The copies of a long message share its text.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::{Body, Head, Indexed, Inner, JsonForm, Message, Slot, Timestamp, mapping};
use crate::syntax::{Expr, Writer};

/// A message of up to this weight is copied whole, which takes about as much memory as sharing it.
const WHOLE_BYTES: usize = 1 << 10;
/// What a shared copy takes beside its own parameters, with what the allocator adds.
const OVERHEAD_BYTES: usize = size_of::<(Inner, SharedCopy)>() + 80;

/// A copy that holds only what it adds to its original, until its whole text is asked for.
pub(super) struct SharedCopy {
    original: Message,
    /// A short message with the copy's own parameters.
    own: Message,
    /// The parameter of the original that `own` replaces. With none, the original is `own`'s content.
    replaced: Option<Slot>,
    whole: OnceLock<Box<Indexed>>,
    pub json: JsonForm,
}

impl SharedCopy {
    fn message(original: &Message, own: Message, replaced: Option<Slot>) -> Message {
        let (head, weight) = (own.0.head, original.weight() + own.weight() + OVERHEAD_BYTES);
        let (original, whole, json) = (original.clone(), OnceLock::new(), OnceLock::new());
        let body = Body::Copy(Box::new(SharedCopy { original, own, replaced, whole, json }));
        Message(Arc::new(Inner { head, weight, id: OnceLock::new(), body }))
    }

    #[cold]
    pub fn whole(&self) -> &Indexed {
        self.whole.get_or_init(|| {
            let set = self.replaced.zip(self.own.performative().params().next());
            Box::new(match set {
                Some((slot, (_, value))) => with_value(&self.original, slot, value),
                None => with_content(&self.own, &self.original),
            })
        })
    }

    /// As [`Indexed::text`], for any parameter but the content.
    #[cold]
    pub fn text(&self, slot: Slot) -> Option<&str> {
        let is_own = self.replaced.is_none_or(|replaced| replaced == slot);
        if is_own { &self.own } else { &self.original }.indexed().text(slot)
    }
}

fn with_value(message: &Message, slot: Slot, value: Expr<'_>) -> Indexed {
    Indexed::new(message.performative().set(slot.name(), value))
}

fn with_content(wrapper: &Message, content: &Message) -> Indexed {
    with_value(wrapper, Slot::Content, content.performative().as_expr())
}

impl Message {
    /// A copy in which the address or label `slot` has this value. Its id is made from `serial`.
    pub(crate) fn amended(&self, slot: Slot, value: Expr<'_>, serial: u32, now: Timestamp) -> Self {
        let text = self.indexed();
        let is_reply = match slot {
            Slot::InReplyTo => !value.is("nil"),
            _ => text.has_value(Slot::InReplyTo),
        };
        let timestamp = if text.has(Slot::Timestamp) { self.timestamp() } else { now };
        let head =
            Head { kind: mapping::kind_as(text, is_reply), serial, timestamp, ..self.0.head };
        if self.weight() <= WHOLE_BYTES {
            return Message::with_head(with_value(self, slot, value), head);
        }
        let own = Writer::message("copy").key(slot.name()).expr(value).finish_message();
        SharedCopy::message(self, Message::with_head(Indexed::new(own), head), Some(slot))
    }

    /// This message, which has no content yet, with the whole of `content` as that.
    pub(crate) fn wrapping(self, content: &Message) -> Self {
        if content.weight() <= WHOLE_BYTES {
            return Message::with_head(with_content(&self, content), self.0.head);
        }
        SharedCopy::message(content, self, None)
    }

    /// The message whose text this one shares, or else this one.
    #[inline]
    pub(crate) fn original(&self) -> &Message {
        if let Body::Copy(copy) = &self.0.body { &copy.original } else { self }
    }

    /// The message as its sender wrote it, but perhaps without its content. Reading this never makes
    /// a shared copy whole.
    pub(crate) fn as_sent(&self) -> &Message {
        match &self.0.body {
            Body::Copy(copy) if copy.replaced.is_none() => &copy.own,
            _ => self.original(),
        }
    }

    /// The wire form and a newline, in pieces that end between tokens. A shared copy stays shared.
    #[cfg_attr(not(feature = "net"), allow(dead_code))]
    pub(crate) fn line_in_pieces(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let (before, replaced, after) = match &self.0.body {
            Body::Copy(copy) => match (copy.replaced, copy.own.performative().as_str()) {
                (Some(slot), own) => {
                    ("".into(), Some(slot), format!("{}\n", &own["(copy".len()..]))
                }
                (None, own) => {
                    (format!("{} :content ", &own[..own.len() - 1]), None, "))\n".into())
                }
            },
            _ => (String::new(), None, ")\n".into()),
        };
        let shared = self.original().performative().unclosed_without(replaced).map(Cow::Borrowed);
        [before.into()].into_iter().chain(shared).chain([after.into()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::ExprBuf;

    fn assert_reads_as(copy: &Message, expected: &Message) {
        assert_eq!(copy.line_in_pieces().collect::<String>(), format!("{expected}\n"));
        assert_eq!((copy.kind(), copy.priority()), (expected.kind(), expected.priority()));
        assert_eq!((copy.sender(), copy.recipient()), (expected.sender(), expected.recipient()));
        assert_eq!(copy.reply_to(), expected.reply_to());
        assert_eq!(copy.as_sent().verb(), expected.verb());
        if let Body::Copy(shared) = &copy.0.body {
            assert!(shared.whole.get().is_none());
        }
        assert_eq!(copy.to_string(), expected.to_string());
        assert_eq!(copy.content(), expected.content());
    }

    #[test]
    fn a_copy_reads_the_same_whether_or_not_it_is_shared() {
        let params =
            ["", ":in-reply-to a", ":RECEIVER b :priority high :receiver b :In-Reply-To nil"];
        for padding in ["x".into(), "x".repeat(WHOLE_BYTES)] {
            for (first, last) in params.iter().flat_map(|first| params.map(|last| (first, last))) {
                let text =
                    format!("(tell {first} :sender s :content (:receiver {padding}) {last})");
                let original: Message = text.parse().unwrap();
                for slot in [Slot::Receiver, Slot::InReplyTo] {
                    let value = ExprBuf::from("a \"b\"");
                    let copy = original.amended(slot, value.as_expr(), 1, Timestamp::UNIX_EPOCH);
                    assert_eq!(copy.original().address() == original.address(), padding.len() > 1);
                    let expected = original.performative().set(slot.name(), value.as_expr());
                    assert_reads_as(&copy, &expected.try_into().unwrap());
                }
                let wrapper: Message = "(reply :sender f :in-reply-to t)".parse().unwrap();
                let expected = format!("(reply :sender f :in-reply-to t :content {original})");
                assert_reads_as(&wrapper.wrapping(&original), &expected.parse().unwrap());
            }
        }
    }
}
