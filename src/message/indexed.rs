//! A KQML message with an index of its well-known parameters, so that routing need not search for
//! them.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::Verb;
use crate::syntax::{Expr, Performative, Writer, is_strict_word};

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

            /// Matching on bytes compiles to a tree of tests, and makes no call.
            #[inline(always)]
            #[expect(non_upper_case_globals)]
            fn exactly(name: &[u8]) -> Option<Slot> {
                $(const $variant: &[u8] = $name.as_bytes();)*
                match name {
                    $($variant => Some(Slot::$variant),)*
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

const LABELS: [Slot; 3] = [Slot::ReplyWith, Slot::InReplyTo, Slot::Receipt];

impl Slot {
    pub fn of(name: &str) -> Option<Slot> {
        Self::exactly(name.as_bytes()).or_else(|| Self::in_any_case(name.as_bytes()))
    }

    #[inline(never)]
    fn in_any_case(name: &[u8]) -> Option<Slot> {
        Self::ALL.iter().copied().find(|slot| slot.name().as_bytes().eq_ignore_ascii_case(name))
    }

    #[inline(always)]
    fn bit(self) -> u32 {
        1 << self as u32
    }

    #[inline]
    pub fn is_label(self) -> bool {
        LABELS.contains(&self)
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
    /// One bit for each slot that is given.
    given: u32,
    /// The tape index of each slot's value, or `FAR`. It is 0 if the parameter is absent, or is a
    /// label that is `nil`. Using `u16` keeps the struct cheap to move.
    places: [u16; Slot::ALL.len()],
    /// The unescaped text of each value that is a string with escapes, which is rare. It is made
    /// at its first use.
    unescaped: OnceLock<Box<[(Slot, String)]>>,
}

/// Marks a tape index that does not fit in a `u16`. The parameter is then found by a search.
const FAR: u16 = u16::MAX;

fn shortened(place: usize) -> u16 {
    u16::try_from(place).unwrap_or(FAR)
}

/// The first address or label that is given again with another value.
#[cold]
fn first_conflict(message: &Performative) -> Option<Slot> {
    let mut firsts = [None; Slot::ALL.len()];
    message.params().find_map(|(name, value)| {
        let slot = Slot::of(name).filter(|slot| slot.is_address_or_label())?;
        (*firsts[slot as usize].get_or_insert(value) != value).then_some(slot)
    })
}

/// The unescaped text of each of the `given` slots that is a string with escapes, but the content.
#[cold]
fn unescaped(message: &Performative, given: u32) -> Box<[(Slot, String)]> {
    let slots = Slot::ALL.iter().filter(|slot| given & slot.bit() != 0 && **slot != Slot::Content);
    let texts = slots.filter_map(|slot| match message.get(slot.name())?.as_string()? {
        Cow::Owned(text) => Some((*slot, text)),
        Cow::Borrowed(_) => None,
    });
    texts.collect()
}

impl Indexed {
    #[inline]
    pub fn new(performative: Performative) -> Self {
        let (mut given, mut places) = (0, [0; Slot::ALL.len()]);
        let mut has_repeats = false;
        performative.visit_params(|name, place| {
            let Some(slot) = Slot::exactly(name).or_else(|| Slot::in_any_case(name)) else {
                return;
            };
            if given & slot.bit() == 0 {
                given |= slot.bit();
                places[slot as usize] = shortened(place);
            } else {
                has_repeats = true;
            }
        });
        let mut indexed = Indexed {
            verb: Verb::of(performative.verb()),
            repeated: if has_repeats { first_conflict(&performative) } else { None },
            unescaped: OnceLock::new(),
            performative,
            given,
            places,
        };
        for slot in LABELS {
            if indexed.get(slot).is_some_and(|label| label.is("nil")) {
                indexed.places[slot as usize] = 0;
            }
        }
        indexed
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
        self.given |= Slot::Sender.bit();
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
        self.given & slot.bit() != 0
    }

    /// The value of a parameter. A label that is `nil` counts as absent.
    #[inline(always)]
    pub fn get(&self, slot: Slot) -> Option<Expr<'_>> {
        match self.places[slot as usize] {
            0 => None,
            FAR => self.search(slot),
            place => Some(self.performative.as_expr().descendant(place.into())),
        }
    }

    /// Whether `get` finds a value.
    #[inline(always)]
    pub fn has_value(&self, slot: Slot) -> bool {
        self.places[slot as usize] != 0
    }

    /// The value as a name: a string's characters, or else the wire form.
    #[inline(always)]
    pub fn text(&self, slot: Slot) -> Option<&str> {
        let spelled = match self.places[slot as usize] {
            0 => return None,
            FAR => self.search(slot)?.as_str(),
            place => self.performative.text_at(place.into()),
        };
        Some(if spelled.starts_with('"') { self.unquoted(slot, spelled) } else { spelled })
    }

    #[cold]
    fn search(&self, slot: Slot) -> Option<Expr<'_>> {
        self.performative.get(slot.name())
    }

    #[cold]
    fn unquoted<'a>(&'a self, slot: Slot, string: &'a str) -> &'a str {
        let inside = &string[1..string.len() - 1];
        if !inside.contains('\\') {
            return inside;
        }
        let all = self.unescaped.get_or_init(|| unescaped(&self.performative, self.given));
        all.iter().find(|(own, _)| *own == slot).map_or(inside, |(_, text)| text)
    }

    pub fn is_true(&self, slot: Slot) -> bool {
        self.get(slot).is_some_and(Expr::is_true)
    }
}
