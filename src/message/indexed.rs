//! A KQML message with its well-known parameters found once.

use std::borrow::Cow;

use super::Verb;
use crate::syntax::{Expr, Performative};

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

            #[inline]
            fn exactly(name: &str) -> Option<Slot> {
                match name {
                    $($name => Some(Slot::$variant),)*
                    _ => None,
                }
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
    // Those above are the addresses and labels.
    Content "content",
    Ontology "ontology",
    Language "language",
    Topic "topic",
    Conversation "conversation",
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
    #[inline]
    pub fn of(name: &str) -> Option<Slot> {
        let any_case =
            || Self::ALL.iter().copied().find(|slot| slot.name().eq_ignore_ascii_case(name));
        Self::exactly(name).or_else(any_case)
    }

    pub fn is_address_or_label(self) -> bool {
        self as usize <= Slot::Receipt as usize
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Indexed {
    performative: Performative,
    verb: Verb,
    /// The first address or label that is given twice.
    repeated: Option<Slot>,
    /// Where each slot's value is on the tape, or 0.
    places: [u32; Slot::ALL.len()],
    /// The text of the rare names that are strings with escapes.
    unescaped: Vec<(Slot, String)>,
}

impl Indexed {
    #[inline]
    pub fn new(performative: Performative) -> Self {
        let mut places = [0; Slot::ALL.len()];
        let (mut repeated, mut unescaped) = (None, Vec::new());
        let mut next = 2;
        for (name, value) in performative.params() {
            let place = next + 1;
            next = place + value.size();
            let Some(slot) = Slot::of(name) else { continue };
            if places[slot as usize] != 0 {
                repeated = repeated.or(slot.is_address_or_label().then_some(slot));
                continue;
            }
            places[slot as usize] = place as u32;
            if slot != Slot::Content
                && value.as_str().starts_with('"')
                && let Some(Cow::Owned(text)) = value.as_string()
            {
                unescaped.push((slot, text));
            }
        }
        Indexed { verb: Verb::of(performative.verb()), performative, repeated, places, unescaped }
    }

    /// The index of `longer`, which is this message with `slot` and one atom added at its end.
    #[inline]
    pub fn extended(mut self, longer: Performative, slot: Slot) -> Self {
        let place = longer.as_expr().size() - 1;
        if longer.as_expr().descendant(place).as_word().is_none() {
            return Indexed::new(longer);
        }
        self.places[slot as usize] = place as u32;
        Indexed { performative: longer, ..self }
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

    /// The value. For a label, `nil` means none.
    #[inline]
    pub fn get(&self, slot: Slot) -> Option<Expr<'_>> {
        let place = self.places[slot as usize] as usize;
        let value = (place != 0).then(|| self.performative.as_expr().descendant(place))?;
        let is_label = matches!(slot, Slot::ReplyWith | Slot::InReplyTo | Slot::Receipt);
        (!(is_label && value.is("nil"))).then_some(value)
    }

    /// The value as a name: a string's characters, or else the wire form.
    #[inline]
    pub fn text(&self, slot: Slot) -> Option<&str> {
        let spelled = self.get(slot)?.as_str();
        if !spelled.starts_with('"') {
            return Some(spelled);
        }
        let unescaped = self.unescaped.iter().find(|(own, _)| *own == slot);
        Some(unescaped.map_or(&spelled[1..spelled.len() - 1], |(_, text)| text))
    }

    pub fn is_true(&self, slot: Slot) -> bool {
        self.get(slot).is_some_and(Expr::is_true)
    }
}
