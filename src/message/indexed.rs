//! A KQML message with an index of its well-known parameters, so that routing need not search for
//! them.

use std::borrow::Cow;

use super::Verb;
use crate::syntax::{Expr, ExprKind, Performative, Writer, is_strict_word};

macro_rules! slots {
    ($($variant:ident $name:literal,)*) => {
        /// A parameter that routing looks at.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Slot {
            $($variant,)*
        }

        impl Slot {
            const ALL: &[Slot] = &[$(Slot::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Slot::$variant => $name,)*
                }
            }

            #[inline(always)]
            fn exactly(name: &[u8]) -> Option<Slot> {
                $(if name == $name.as_bytes() {
                    return Some(Slot::$variant);
                })*
                None
            }
        }
    };
}

slots! {
    Sender "sender",
    Receiver "receiver",
    ReplyWith "reply-with",
    InReplyTo "in-reply-to",
    From "from",
    To "to",
    Name "name",
    Receipt "receipt",
    // The slots above are the addresses and labels. `is_address_or_label` relies on this order.
    Content "content",
    Ontology "ontology",
    Language "language",
    Topic "topic",
    Conversation "conversation",
    ConversationId "conversation-id",
    Channel "channel",
    Priority "priority",
    SenderLevel "sender-level",
    Timeout "timeout",
    Retries "retries",
    Idempotent "idempotent",
    Acknowledgement "acknowledgement",
    Token "token",
    Delivery "delivery",
    Id "id",
    Timestamp "timestamp",
    MessageType "message-type",
}

impl Slot {
    pub fn of(name: &str) -> Option<Slot> {
        Self::exactly(name.as_bytes()).or_else(|| Self::in_any_case(name.as_bytes()))
    }

    fn in_any_case(name: &[u8]) -> Option<Slot> {
        Self::ALL.iter().copied().find(|slot| slot.name().as_bytes().eq_ignore_ascii_case(name))
    }

    #[inline]
    pub fn is_label(self) -> bool {
        matches!(self, Slot::ReplyWith | Slot::InReplyTo | Slot::Receipt)
    }

    pub fn is_address_or_label(self) -> bool {
        self as usize <= Slot::Receipt as usize
    }
}

/// A performative, with its verb and the positions of its well-known parameters.
#[derive(Clone, Debug)]
pub(crate) struct Indexed {
    performative: Performative,
    verb: Verb,
    /// The first address or label that is given twice, with different values.
    repeated: Option<Slot>,
    /// The tape index of each slot's value: 0 if the parameter is absent, or `FAR`. Using `u16`
    /// keeps the struct cheap to move.
    places: [u16; Slot::ALL.len()],
    /// The unescaped text of each value that is a string with escapes, which is rare.
    unescaped: Box<[(Slot, String)]>,
}

/// Marks a tape index that does not fit in a `u16`. The parameter is then found by a search.
const FAR: u16 = u16::MAX;

fn shortened(place: usize) -> u16 {
    u16::try_from(place).unwrap_or(FAR)
}

impl Indexed {
    #[inline]
    pub fn new(performative: Performative) -> Self {
        let mut places = [0; Slot::ALL.len()];
        let mut repeated = None;
        let mut unescaped = Vec::new();
        performative.visit_params(|name, place| {
            let Some(slot) = Slot::exactly(name).or_else(|| Slot::in_any_case(name)) else {
                return;
            };
            if places[slot as usize] != 0 {
                let value = performative.as_expr().descendant(place);
                let differs = || performative.get(slot.name()) != Some(value);
                if repeated.is_none() && slot.is_address_or_label() && differs() {
                    repeated = Some(slot);
                }
                return;
            }
            places[slot as usize] = shortened(place);
            let value = performative.as_expr().descendant(place);
            if value.kind() == ExprKind::String
                && slot != Slot::Content
                && let Some(Cow::Owned(text)) = value.as_string()
            {
                unescaped.push((slot, text));
            }
        });
        let verb = Verb::of(performative.verb());
        Indexed { verb, performative, repeated, places, unescaped: unescaped.into() }
    }

    /// Appends a `:sender` to this message, which must not have one.
    #[inline]
    pub fn with_sender(mut self, name: &str) -> Self {
        if !is_strict_word(name) {
            return Indexed::new(
                Writer::extending(&self.performative).key("sender").string(name).finish_message(),
            );
        }
        self.performative.append(":sender", name);
        self.places[Slot::Sender as usize] = shortened(self.performative.as_expr().size() - 1);
        self
    }

    #[inline]
    pub fn performative(&self) -> &Performative {
        &self.performative
    }

    #[inline]
    pub fn verb(&self) -> Verb {
        self.verb
    }

    #[inline]
    pub fn repeated(&self) -> Option<Slot> {
        self.repeated
    }

    #[inline]
    pub fn has(&self, slot: Slot) -> bool {
        self.places[slot as usize] != 0
    }

    /// The value of a parameter. A label that is `nil` counts as absent.
    #[inline(always)]
    pub fn get(&self, slot: Slot) -> Option<Expr<'_>> {
        let value = match self.places[slot as usize] {
            0 => return None,
            FAR => self.search(slot)?,
            place => self.performative.as_expr().descendant(place.into()),
        };
        (!(slot.is_label() && value.is("nil"))).then_some(value)
    }

    /// The value as a name: a string's characters, or else the wire form.
    #[inline(always)]
    pub fn text(&self, slot: Slot) -> Option<&str> {
        let spelled = self.get(slot)?.as_str();
        Some(if spelled.starts_with('"') { self.unquoted(slot, spelled) } else { spelled })
    }

    #[cold]
    fn search(&self, slot: Slot) -> Option<Expr<'_>> {
        self.performative.get(slot.name())
    }

    #[cold]
    fn unquoted<'a>(&'a self, slot: Slot, string: &'a str) -> &'a str {
        let unescaped = self.unescaped.iter().find(|(own, _)| *own == slot);
        unescaped.map_or(&string[1..string.len() - 1], |(_, text)| text)
    }

    pub fn is_true(&self, slot: Slot) -> bool {
        self.get(slot).is_some_and(Expr::is_true)
    }
}
