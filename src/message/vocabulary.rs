//! The fixed words of the bus.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::syntax::{Expr, Printable, shorten};

/// A word that is not in the vocabulary where it was used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{}` is not a {what}; use one of: {}", Printable(.word), .known.join(", "))]
pub struct UnknownWord {
    word: String,
    what: &'static str,
    known: &'static [&'static str],
}

macro_rules! vocabulary {
    ($(#[$doc:meta])* $name:ident, $what:literal { $($(#[$note:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$note])* $variant,)*
        }

        impl $name {
            /// Every value, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The spelling in JSON and KQML.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }

            /// Reads a KQML word in any case, or a string exactly.
            pub(crate) fn from_expr(expr: Expr<'_>) -> Result<Self, UnknownWord> {
                let by_word = Self::ALL.iter().find(|value| expr.is(value.as_str()));
                by_word.map_or_else(|| expr.text().parse(), |value| Ok(*value))
            }
        }

        impl FromStr for $name {
            type Err = UnknownWord;

            fn from_str(word: &str) -> Result<Self, UnknownWord> {
                match word {
                    $($word => Ok(Self::$variant),)*
                    _ => Err(UnknownWord {
                        word: shorten(word, 40).into(),
                        what: $what,
                        known: &[$($word),*],
                    }),
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

vocabulary! {
    /// What a message is for.
    MessageType, "message type" {
        /// Asks for something to be done.
        Command = "command",
        /// States something.
        Information = "information",
        /// Asks for an answer.
        Request = "request",
        /// Answers a request.
        Response = "response",
        /// Reports that something happened.
        Event = "event",
        /// Manages the conversation itself.
        Control = "control",
        /// States something under a topic.
        Publication = "publication",
        /// Declares an interest or an offer.
        Subscription = "subscription",
    }
}

vocabulary! {
    /// How urgent a message is. A more urgent priority compares as greater.
    Priority, "priority" {
        /// After everything else.
        Low = "low",
        /// The default.
        Normal = "normal",
        /// Before normal mail.
        High = "high",
        /// Before everything else.
        Critical = "critical",
    }
}

vocabulary! {
    /// An agent's place in the hierarchy. A level with more authority compares as greater.
    Level, "level" {
        /// The default, and the lowest.
        Operational = "operational",
        /// May command tactical and operational agents.
        Tactical = "tactical",
        /// May command all but system agents.
        Strategic = "strategic",
        /// May command everyone.
        System = "system",
    }
}

vocabulary! {
    /// The kinds of channel.
    ChannelType, "channel type" {
        /// Orders by priority and checks authority.
        Hierarchical = "hierarchical",
        /// Holds conversations.
        Collaboration = "collaboration",
        /// Keeps what it carries.
        Data = "data",
        /// Has no transport unless one is registered.
        Negotiation = "negotiation",
        /// Has no transport unless one is registered.
        Feedback = "feedback",
        /// Has no transport unless one is registered.
        System = "system",
        /// Delivers in order of arrival.
        Local = "local",
    }
}
