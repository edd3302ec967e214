//! The bus [`Message`], its JSON form, and its mapping to and from KQML.

mod content;
mod copies;
mod draft;
mod edits;
mod fipa;
mod ids;
mod indexed;
mod json;
mod long_integers;
mod mapping;
mod timestamp;
mod verb;
mod vocabulary;

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value};
use smol_str::SmolStr;

pub use draft::Draft;
pub(crate) use fipa::ACTS as FIPA_ACTS;
pub use fipa::describe_fipa_act;
pub use ids::Ids;
pub use timestamp::{InvalidTimestamp, Timestamp};
pub use verb::{Verb, describe_parameter, parameter_names};
pub use vocabulary::{ChannelType, Level, MessageType, Priority, UnknownWord};

pub(crate) use crate::syntax::Slot;
pub(crate) use content::{Content, Datum, word_as_json};
#[cfg(feature = "a2a")]
pub(crate) use content::{Strings, from_value, to_value};
pub(crate) use indexed::Indexed;
pub(crate) use long_integers::{long_integers, may_be_rounded, quote_long_integers};

use crate::syntax::{Diagnostic, Expr, Performative, ValueError, from_expr};
use copies::SharedCopy;

/// A JSON object that keeps its keys in order.
pub type Object = Map<String, Value>;

/// The sender of a message that does not name one.
pub(crate) const UNKNOWN: &str = "unknown";

/// A message on the bus. It is immutable and cheap to clone.
///
/// A message that is created as KQML keeps its text, and computes its JSON form on first use. One
/// that is created as JSON does the reverse. `Display` gives the KQML form and serde the JSON form.
///
/// Two messages are equal if their ids, priorities and timestamps are, so equality is no test
/// for duplicates.
///
/// ```
/// use kqml::{Message, MessageType};
///
/// let ask: Message = "(ask-all :sender Ag1 :reply-with prixJet :content (PRIX JET ?p))".parse()?;
/// assert_eq!((ask.id(), ask.kind()), ("prixJet", MessageType::Request));
/// assert_eq!(ask.content()["expr"], "(PRIX JET ?p)");
/// # Ok::<(), kqml::message::ParseError>(())
/// ```
#[derive(Clone)]
pub struct Message(Arc<Inner>);

struct Inner {
    head: Head,
    weight: usize,
    /// The id, which is generated at its first use unless the caller gave one.
    id: OnceLock<SmolStr>,
    body: Body,
}

/// The fields that every message has, in whichever form it was created.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "web", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Head {
    kind: MessageType,
    priority: Priority,
    level: Level,
    serial: u32,
    timestamp: Timestamp,
}

/// The form in which a message was created, and a cache of the other form.
// Every accessor tests its tag, which is quicker as a byte of its own.
#[repr(u8)]
enum Body {
    Kqml(Indexed, JsonForm),
    Json(Box<Fields>, OnceLock<Box<Indexed>>),
    /// KQML, most of which is another message's.
    Copy(Box<SharedCopy>),
}

/// The content and the metadata of a KQML message, once they have been asked for.
type JsonForm = OnceLock<Box<(Object, Object)>>;

/// The fields of the JSON form that are not in [`Head`].
#[derive(Clone, Debug, Default)]
struct Fields {
    sender: SmolStr,
    recipient: Option<SmolStr>,
    channel: Option<SmolStr>,
    content: Object,
    metadata: Object,
}

impl Fields {
    #[inline(never)]
    fn noted(&self, key: &str) -> Option<&str> {
        self.metadata.get(key)?.as_str()
    }
}

/// Why text is not a [`Message`].
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ParseError {
    /// It is not one KQML message.
    #[error(transparent)]
    Syntax(#[from] Diagnostic),
    /// Its priority or level is not one of the known ones.
    #[error(transparent)]
    Meaning(#[from] UnknownWord),
}

impl Message {
    /// Maps a KQML message with the given id source and time, so that a run can be replayed.
    /// `Message::try_from` does the same with the process's ids and the system clock.
    pub fn from_kqml(
        performative: Performative,
        ids: &mut Ids,
        now: Timestamp,
    ) -> Result<Self, UnknownWord> {
        let indexed = Indexed::new(performative);
        let head = mapping::head(&indexed, ids.next_serial(), now)?;
        Ok(Self::with_head(indexed, head))
    }

    /// Like [`from_kqml`](Self::from_kqml), but `level` overrides the level in the text. On
    /// failure, the text is returned with the error.
    pub(crate) fn from_indexed(
        indexed: Indexed,
        level: Option<Level>,
        serial: u32,
        now: Timestamp,
    ) -> Result<Self, Box<(Indexed, UnknownWord)>> {
        match mapping::head(&indexed, serial, now) {
            Ok(head) => {
                Ok(Self::with_head(indexed, Head { level: level.unwrap_or(head.level), ..head }))
            }
            Err(error) => Err(Box::new((indexed, error))),
        }
    }

    /// As `from_indexed`, but a message with an unknown priority or level gets the defaults.
    pub(crate) fn at_level(
        indexed: Indexed,
        level: Option<Level>,
        serial: u32,
        now: Timestamp,
    ) -> Self {
        Self::from_indexed(indexed, level, serial, now)
            .unwrap_or_else(|refused| Self::lenient(refused.0, serial, now))
    }

    /// A copy in which the parameter `name` has this value. Its kind, priority and level stay.
    pub(crate) fn with_param(&self, name: &str, value: Expr<'_>) -> Self {
        Self::with_head(Indexed::new(self.performative().set(name, value)), self.0.head)
    }

    /// A copy without the parameter `name`. Its kind, priority and level stay.
    #[cfg(feature = "net")]
    pub(crate) fn without_param(&self, name: &str) -> Self {
        Self::with_head(Indexed::new(self.performative().without(name)), self.0.head)
    }

    /// Maps a message in which an unknown priority or level counts as the default.
    pub(crate) fn lenient(indexed: Indexed, serial: u32, now: Timestamp) -> Self {
        let head = mapping::lenient_head(&indexed, serial, now);
        Self::with_head(indexed, head)
    }

    /// Maps a message whose `:priority` and `:sender-level` mean nothing.
    pub(crate) fn unranked(indexed: Indexed, serial: u32, now: Timestamp) -> Self {
        let head = mapping::plain_head(&indexed, serial, now);
        Self::with_head(indexed, head)
    }

    /// What the message has beside its text.
    #[cfg(feature = "web")]
    pub(crate) fn head(&self) -> Head {
        self.0.head
    }

    pub(crate) fn with_head(indexed: Indexed, head: Head) -> Self {
        let weight = size_of::<Inner>() + indexed.performative().weight();
        let body = Body::Kqml(indexed, OnceLock::new());
        Message(Arc::new(Inner { head, weight, id: OnceLock::new(), body }))
    }

    fn from_fields(head: Head, id: Option<SmolStr>, fields: Fields) -> Self {
        let id = id.map_or_else(OnceLock::new, OnceLock::from);
        let (weight, body) =
            (size_of::<(Inner, Fields)>(), Body::Json(fields.into(), OnceLock::new()));
        Message(Arc::new(Inner { head, weight, id, body }))
    }

    /// The caller's id or `:reply-with` label, or else `<type>-<8 hex digits>`.
    pub fn id(&self) -> &str {
        let given = self.born_as_kqml().and_then(mapping::given_id);
        given.unwrap_or_else(|| {
            self.0.id.get_or_init(|| ids::spell(self.kind(), self.0.head.serial))
        })
    }

    /// The type.
    pub fn kind(&self) -> MessageType {
        self.0.head.kind
    }

    /// The priority.
    pub fn priority(&self) -> Priority {
        self.0.head.priority
    }

    /// The sender's level in the hierarchy.
    pub fn sender_level(&self) -> Level {
        self.0.head.level
    }

    /// Tells it from the other recent messages of one facilitator.
    #[cfg(feature = "web")]
    pub(crate) fn serial(&self) -> u32 {
        self.0.head.serial
    }

    /// When it was made.
    pub fn timestamp(&self) -> Timestamp {
        self.0.head.timestamp
    }

    /// The sender, or `unknown`.
    pub fn sender(&self) -> &str {
        self.either(Slot::Sender, |fields| Some(&fields.sender)).unwrap_or(UNKNOWN)
    }

    /// The recipient, if it is addressed.
    pub fn recipient(&self) -> Option<&str> {
        self.either(Slot::Receiver, |fields| fields.recipient.as_deref())
    }

    /// The channel that it asks for.
    pub fn channel(&self) -> Option<&str> {
        match &self.0.body {
            Body::Json(fields, _) => fields.channel.as_deref(),
            _ => mapping::channel(self.indexed()),
        }
    }

    /// The id or label that it answers.
    pub fn reply_to(&self) -> Option<&str> {
        self.noted(Slot::InReplyTo, "reply_to")
    }

    /// The topic.
    pub fn topic(&self) -> Option<&str> {
        self.noted(Slot::Topic, "topic")
    }

    /// The conversation that it belongs to.
    pub fn conversation(&self) -> Option<&str> {
        self.noted(Slot::Conversation, "conversation_id")
    }

    /// The content, as JSON.
    pub fn content(&self) -> &Object {
        self.objects().0
    }

    /// The metadata, as JSON.
    pub fn metadata(&self) -> &Object {
        self.objects().1
    }

    /// The KQML form.
    pub fn performative(&self) -> &Performative {
        self.indexed().performative()
    }

    /// The `:content` of the KQML form.
    pub fn content_expr(&self) -> Option<Expr<'_>> {
        self.indexed().get(Slot::Content)
    }

    /// The `:content` of the KQML form, as a Rust value. See [typed content](crate#typed-content).
    pub fn content_as<'a, T: serde::Deserialize<'a>>(&'a self) -> Result<T, ValueError> {
        from_expr(self.content_expr().ok_or_else(|| ValueError::new(":content is missing"))?)
    }

    /// The verb of the KQML form.
    pub fn verb(&self) -> Verb {
        self.indexed().verb()
    }

    /// Whether it is for every agent, as a message is that was made on the bus with no recipient,
    /// verb or audience of its own. Its KQML form would reach only subscribers, unless it is
    /// wrapped in `broadcast`.
    pub fn is_broadcast(&self) -> bool {
        let is_published = self.kind() == MessageType::Publication && self.topic().is_some();
        let is_in_conversation = self.channel() == Some(ChannelType::Collaboration.as_str())
            && self.conversation().is_some();
        self.stated_verb_text().is_none()
            && self.recipient().is_none()
            && !is_published
            && !is_in_conversation
            && self.group().is_none()
    }

    /// The group that `metadata.group_id` names, which it is for if it has no recipient.
    pub(crate) fn group(&self) -> Option<String> {
        match &self.0.body {
            Body::Kqml(..) | Body::Copy(_) => {
                let name = self.indexed().get(Slot::Group)?;
                (!name.is("nil") && !name.is("null")).then(|| name.text().into())
            }
            Body::Json(fields, _) => match fields.metadata.get(Slot::Group.name())? {
                Value::Null => None,
                Value::String(name) => Some(name.clone()),
                other => Some(other.to_string()),
            },
        }
    }

    /// Whether it only confirms receipt, and so is never the answer.
    pub fn is_acknowledgement(&self) -> bool {
        self.flag(Slot::Acknowledgement, "acknowledgement")
    }

    /// Whether sending it twice is safe: it is a query, or is marked `idempotent`.
    pub fn is_repeatable(&self) -> bool {
        self.stated_verb().is_some_and(Verb::is_query) || self.flag(Slot::Idempotent, "idempotent")
    }

    /// The order of urgency, for `sort_by`: critical first, then the oldest.
    pub fn cmp_urgency(&self, other: &Self) -> Ordering {
        other.priority().cmp(&self.priority()).then(self.timestamp().cmp(&other.timestamp()))
    }

    fn objects(&self) -> (&Object, &Object) {
        let json = match &self.0.body {
            Body::Json(fields, _) => return (&fields.content, &fields.metadata),
            Body::Kqml(_, json) => json,
            Body::Copy(copy) => &copy.json,
        };
        let (content, metadata) = &**json.get_or_init(|| {
            let fields = mapping::to_fields(self.indexed(), self.0.head, self.id());
            Box::new((fields.content, fields.metadata))
        });
        (content, metadata)
    }

    pub(crate) fn indexed(&self) -> &Indexed {
        match &self.0.body {
            Body::Kqml(indexed, _) => indexed,
            Body::Json(fields, kqml) => self.converted(fields, kqml),
            Body::Copy(copy) => copy.whole(),
        }
    }

    #[cold]
    fn converted<'a>(&'a self, fields: &Fields, kqml: &'a OnceLock<Box<Indexed>>) -> &'a Indexed {
        kqml.get_or_init(|| Box::new(mapping::to_kqml(fields, self.0.head, self.id())))
    }

    /// The KQML form, if the message was created as KQML.
    pub(crate) fn born_as_kqml(&self) -> Option<&Indexed> {
        match &self.0.body {
            Body::Kqml(indexed, _) => Some(indexed),
            Body::Json(..) => None,
            Body::Copy(copy) => Some(copy.whole()),
        }
    }

    #[inline(always)]
    fn either<'a>(
        &'a self,
        slot: Slot,
        field: impl FnOnce(&'a Fields) -> Option<&'a str>,
    ) -> Option<&'a str> {
        match &self.0.body {
            Body::Kqml(indexed, _) => indexed.text(slot),
            Body::Json(fields, _) => field(fields),
            Body::Copy(copy) => copy.text(slot),
        }
    }

    /// A text value that the KQML form keeps in `slot`, and the JSON form keeps in its metadata
    /// under `key`.
    #[inline(always)]
    pub(crate) fn noted(&self, slot: Slot, key: &str) -> Option<&str> {
        self.either(slot, |fields| fields.noted(key))
    }

    fn flag(&self, slot: Slot, key: &str) -> bool {
        match &self.0.body {
            Body::Kqml(..) | Body::Copy(_) => self.indexed().is_true(slot),
            Body::Json(fields, _) => {
                fields.metadata.get(key).is_some_and(|flag| *flag == true || *flag == "t")
            }
        }
    }

    /// The verb as it was spelled. Returns `None` for a message that was created as JSON and names
    /// no verb.
    pub(crate) fn stated_verb_text(&self) -> Option<&str> {
        match &self.0.body {
            Body::Kqml(..) | Body::Copy(_) => Some(self.performative().verb()),
            Body::Json(fields, _) => fields.noted("performative"),
        }
    }

    pub(crate) fn stated_verb(&self) -> Option<Verb> {
        match &self.0.body {
            Body::Json(fields, _) => fields.noted("performative").map(Verb::of),
            _ => Some(self.verb()),
        }
    }

    /// A number that only this message and its clones have, for as long as one of them lives.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// About how many bytes of memory it holds, shared or not. Only KQML is measured.
    pub(crate) fn weight(&self) -> usize {
        self.0.weight
    }
}

impl TryFrom<Performative> for Message {
    type Error = UnknownWord;

    fn try_from(performative: Performative) -> Result<Self, UnknownWord> {
        Self::from_kqml(performative, &mut Ids::process(), Timestamp::now())
    }
}

impl FromStr for Message {
    type Err = ParseError;

    /// Reads one KQML message. For JSON, use `serde_json::from_str`.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        Ok(text.parse::<Performative>()?.try_into()?)
    }
}

impl PartialEq for Message {
    fn eq(&self, other: &Self) -> bool {
        self.cmp_urgency(other).is_eq() && self.id() == other.id()
    }
}

impl Eq for Message {}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.performative(), f)
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.performative(), f)
    }
}
