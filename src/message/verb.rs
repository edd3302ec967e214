//! The reserved verbs and parameters, and what they mean.

use super::MessageType;

macro_rules! verbs {
    ($($variant:ident $word:literal $kind:ident $meaning:literal;)*) => {
        /// A reserved verb. KQML is open, so any other is [`Verb::Other`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Verb {
            $(#[doc = concat!("`", $word, "`: ", $meaning, ".")] $variant,)*
            /// A verb that is not reserved.
            Other,
        }

        impl Verb {
            /// Every reserved verb.
            pub const RESERVED: &[Verb] = &[$(Verb::$variant),*];

            /// The usual spelling, which is empty for [`Verb::Other`].
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Verb::$variant => $word,)*
                    Verb::Other => "",
                }
            }

            /// What it means, in a few words.
            pub fn meaning(self) -> &'static str {
                match self {
                    $(Verb::$variant => $meaning,)*
                    Verb::Other => "not a reserved verb; the agents give it a meaning",
                }
            }

            fn exactly(word: &str) -> Option<Verb> {
                match word {
                    $($word => Some(Verb::$variant),)*
                    _ => None,
                }
            }

            fn plain_type(self) -> MessageType {
                match self {
                    $(Verb::$variant => MessageType::$kind,)*
                    Verb::Other => MessageType::Event,
                }
            }
        }
    };
}

verbs! {
    Tell "tell" Information "the sender holds this to be true";
    Untell "untell" Information "the sender does not hold this";
    Deny "deny" Information "this is not so";
    Reply "reply" Information "here is the result";
    Ask "ask" Request "asks a question";
    AskIf "ask-if" Request "asks whether any fact matches";
    AskOne "ask-one" Request "asks for one match";
    AskAll "ask-all" Request "asks for all matches";
    AskAbout "ask-about" Request "asks for all facts that mention this";
    StreamAll "stream-all" Request "asks for all matches, one message each";
    StreamAbout "stream-about" Request "asks for all facts that mention this, one message each";
    Evaluate "evaluate" Request "asks for this to be simplified";
    Request "request" Request "asks for this to be run";
    Standby "standby" Request "asks for the answers to be prepared and held";
    Generator "generator" Request "a standby around a stream-all";
    BrokerOne "broker-one" Request "asks the facilitator to get an answer from one provider";
    BrokerAll "broker-all" Request "asks the facilitator to get answers from all providers";
    RecommendOne "recommend-one" Request "asks for the name of one provider";
    RecommendAll "recommend-all" Request "asks for the names of all providers";
    RecruitOne "recruit-one" Request "has one provider answer the asker directly";
    RecruitAll "recruit-all" Request "has all providers answer the asker directly";
    Achieve "achieve" Command "make this true";
    Unachieve "unachieve" Command "never mind making this true";
    Insert "insert" Command "add this to your facts";
    Uninsert "uninsert" Command "undo my insert";
    Delete "delete" Command "remove this fact";
    DeleteOne "delete-one" Command "remove one matching fact";
    DeleteAll "delete-all" Command "remove all matching facts";
    Undelete "undelete" Command "undo my delete";
    Subscribe "subscribe" Subscription "asks to hear of matching messages from now on";
    Unsubscribe "unsubscribe" Subscription "ends a subscription";
    Monitor "monitor" Subscription "asks to hear whenever the answer changes";
    Advertise "advertise" Subscription "offers to handle messages like this";
    Unadvertise "unadvertise" Subscription "withdraws an offer";
    Register "register" Control "takes a name";
    Unregister "unregister" Control "gives up a name";
    TransportAddress "transport-address" Control "says where an agent listens";
    Forward "forward" Control "passes a message on, still wrapped";
    Broadcast "broadcast" Control "sends a message to every agent";
    Pipe "pipe" Control "sends later unaddressed messages to one agent";
    Break "break" Control "ends a pipe";
    Next "next" Control "asks for one more held answer";
    Rest "rest" Control "asks for all remaining held answers";
    Discard "discard" Control "no more answers are wanted";
    Ready "ready" Control "answers are waiting";
    Eos "eos" Control "the answers are over";
    Error "error" Control "the message was not understood, or failed";
    Sorry "sorry" Control "understood, but there is no answer";
}

impl Verb {
    /// The verb that `word` names, in any case and with any package prefix.
    pub fn of(word: &str) -> Verb {
        Self::exactly(word).unwrap_or_else(|| {
            let word = Self::bare(word);
            let found = Self::RESERVED.iter().find(|verb| verb.as_str().eq_ignore_ascii_case(word));
            found.copied().unwrap_or(Verb::Other)
        })
    }

    /// `word` without a package prefix such as `common-lisp-user::`.
    pub(crate) fn bare(word: &str) -> &str {
        // Each filter asks for this, so a word of any length must cost little.
        const LONGEST_VERB: usize = 256;
        let length = word.bytes().rev().take(LONGEST_VERB + 1).position(|byte| byte == b':');
        let start = length.map_or(0, |length| word.len() - length);
        if start < word.len() { &word[start..] } else { word }
    }

    /// Whether it only reads, and so is safe to repeat.
    pub fn is_query(self) -> bool {
        use Verb::*;
        matches!(
            self,
            Ask | AskIf | AskOne | AskAll | AskAbout | StreamAll | StreamAbout | Evaluate
        )
    }

    /// Whether it is `eos`, `error` or `sorry`, after which no more answers come.
    pub fn ends_answers(self) -> bool {
        self == Verb::Eos || self.is_complaint()
    }

    /// Whether it only sets something up at the facilitator, or undoes that.
    pub(crate) fn sets_up(self) -> bool {
        use Verb::*;
        matches!(self, Register | Unregister | Subscribe | Unsubscribe | Advertise | Unadvertise)
    }

    /// Whether it is `error` or `sorry`, which are never answered.
    pub(crate) fn is_complaint(self) -> bool {
        matches!(self, Verb::Error | Verb::Sorry)
    }

    /// The type of a message with this verb.
    pub(crate) fn message_type(self, is_reply: bool, has_topic: bool) -> MessageType {
        use Verb::*;
        match self {
            Tell | Untell | Deny | Reply | Eos | Sorry | Error | Ready if is_reply => {
                MessageType::Response
            }
            Tell | Untell if has_topic => MessageType::Publication,
            _ => self.plain_type(),
        }
    }
}

const PARAMETERS: &[(&str, &str)] = &[
    ("sender", "who says it"),
    ("receiver", "who it is for"),
    ("reply-with", "the label that answers will quote"),
    ("in-reply-to", "the label being answered"),
    ("content", "what is said"),
    ("language", "the language of the content"),
    ("ontology", "the vocabulary of the content"),
    ("from", "where a forwarded message began"),
    ("to", "where a forwarded message is bound"),
    ("force", "permanent if it will never be taken back"),
    ("aspect", "the shape that answers should have"),
    ("order", "which match to remove"),
    ("comment", "an explanation for people"),
    ("code", "the number of an error"),
    ("name", "the agent meant"),
    ("group", "the groups to join"),
    ("level", "the agent's place in the hierarchy"),
    ("priority", "how urgent it is"),
    ("sender-level", "the sender's place in the hierarchy"),
    ("channel", "the channel that it asks for"),
    ("topic", "the topic that it is about"),
    ("conversation", "the conversation that it belongs to"),
    ("filter", "which messages are wanted"),
    ("timeout", "the seconds to wait for an answer"),
    ("retries", "how often to ask again after a time-out"),
    ("idempotent", "t if it is safe to repeat"),
    ("receipt", "the label under which to confirm acceptance"),
    ("reason", "why it failed"),
    ("answered", "who answered"),
    ("declined", "who had no answer"),
    ("failed", "who failed, and why"),
];

/// What a well-known parameter means. `name` is given without its colon, in any case.
pub fn describe_parameter(name: &str) -> Option<&'static str> {
    PARAMETERS
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name))
        .map(|(_, meaning)| *meaning)
}

/// The well-known parameters, without their colons.
pub fn parameter_names() -> impl Iterator<Item = &'static str> + Clone {
    PARAMETERS.iter().map(|(name, _)| *name)
}
