//! The well-known parameters, and where one message has them. The parser notes each as it reads it,
//! so that routing need not search.
//!
//! Every routed message meets the functions that are inlined here, and a `release` build has no LTO.

macro_rules! slots {
    ($($variant:ident $name:literal,)*) => {
        /// A parameter that routing looks at.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Slot {
            $($variant,)*
        }

        impl Slot {
            pub const ALL: &[Slot] = &[$(Slot::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Slot::$variant => $name,)*
                }
            }

            /// Matching on bytes compiles to a tree of tests.
            #[expect(non_upper_case_globals)]
            #[inline]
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
    Protocol "protocol",
    Aspect "aspect",
    Topic "topic",
    Conversation "conversation",
    ConversationId "conversation-id",
    Channel "channel",
    Priority "priority",
    SenderLevel "sender-level",
    Timeout "timeout",
    ReplyBy "reply-by",
    Retries "retries",
    Idempotent "idempotent",
    Acknowledgement "acknowledgement",
    Token "token",
    Delivery "delivery",
    Id "id",
    Timestamp "timestamp",
    MessageType "message-type",
    Match "kqml-match",
    Group "group_id",
}

impl Slot {
    /// The slots that hold labels.
    pub const LABELS: [Slot; 3] = [Slot::ReplyWith, Slot::InReplyTo, Slot::Receipt];

    /// The slot of the parameter `name`, which is in any case and has no colon.
    #[inline]
    pub fn of(name: impl AsRef<[u8]>) -> Option<Slot> {
        Self::exactly(name.as_ref()).or_else(|| Self::in_any_case(name.as_ref()))
    }

    fn in_any_case(name: &[u8]) -> Option<Slot> {
        Self::ALL.iter().copied().find(|slot| slot.name().as_bytes().eq_ignore_ascii_case(name))
    }

    pub fn is_label(self) -> bool {
        Self::LABELS.contains(&self)
    }

    pub fn is_address_or_label(self) -> bool {
        self as usize <= Slot::Receipt as usize
    }
}

/// Where the value of a well-known parameter is.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    /// At this index on the tape.
    At(usize),
    /// Too far on to have been noted, so it has to be searched for.
    Far,
}

/// The well-known parameters of one message.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Slots {
    /// The tape index of each slot's first value, or one of the marks below. One byte for each keeps
    /// a message cheap to move.
    places: [u8; Slot::ALL.len()],
    has_repeats: bool,
}

// No value is at 0 or 1, since the list and its verb are.
const NOT_GIVEN: u8 = 0;
const NO_VALUE: u8 = 1;
const FAR: u8 = u8::MAX;

impl Slots {
    /// Notes that `slot` has its value at this index on the tape. Returns false if it had one already.
    #[inline]
    pub(super) fn note(&mut self, slot: Slot, place: usize) -> bool {
        if self.has(slot) {
            self.has_repeats = true;
            return false;
        }
        self.places[slot as usize] = u8::try_from(place).unwrap_or(FAR);
        true
    }

    /// Makes `slot` count as given without a value.
    pub fn clear_value(&mut self, slot: Slot) {
        self.places[slot as usize] = NO_VALUE;
    }

    #[inline]
    pub fn has(&self, slot: Slot) -> bool {
        self.places[slot as usize] != NOT_GIVEN
    }

    /// Whether some slot is given twice.
    pub fn has_repeats(&self) -> bool {
        self.has_repeats
    }

    #[inline]
    pub fn place(&self, slot: Slot) -> Option<Place> {
        match self.places[slot as usize] {
            NOT_GIVEN | NO_VALUE => None,
            FAR => Some(Place::Far),
            index => Some(Place::At(index.into())),
        }
    }
}
