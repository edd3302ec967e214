//! The mapping between a KQML message and the fields of a bus message.
//!
//! Each direction has a *natural* mapping, and a place for whatever that would lose. JSON keeps the
//! exact KQML text under `metadata.kqml`. KQML keeps *overflow* metadata, which no parameter can
//! carry exactly, under `:bus-metadata`.

use std::fmt::Write;

use foldhash::HashMap;
use serde_json::Value;

use super::content::{self, EXPR, Strings, is_plain_word};
use super::edits::{edited, is_unedited, may_be_respelled, may_respell, same_value};
use super::{
    ChannelType, Fields, Head, Indexed, Level, MessageType, Object, Priority, Slot, Timestamp,
    UNKNOWN, UnknownWord, Verb, ids,
};
use crate::syntax::{Caseless, Expr, ExprBuf, Performative, Writer, is_word};

const PERFORMATIVE: &str = "performative";
const EXACT_KQML: &str = "kqml";
const BUS_METADATA: &str = "bus-metadata";
const USUAL_METADATA: usize = 4;
/// The parameters that have another name in the metadata.
const RENAMED: [(Slot, &str); 2] =
    [(Slot::InReplyTo, "reply_to"), (Slot::Conversation, "conversation_id")];

/// The verb for a message that was created as JSON and names no verb.
fn default_verb(kind: MessageType) -> &'static str {
    match kind {
        MessageType::Command => "achieve",
        MessageType::Response => "reply",
        MessageType::Information | MessageType::Publication => "tell",
        other => other.as_str(),
    }
}

/// The type that `:message-type` states. It counts only if the verb is that type's default verb, so
/// that it cannot disguise a command.
fn stated_type(message: &Indexed) -> Option<MessageType> {
    let kind = MessageType::from_expr(message.get(Slot::MessageType)?).ok()?;
    default_verb(kind).eq_ignore_ascii_case(message.performative().verb()).then_some(kind)
}

fn type_by_verb(message: &Indexed) -> MessageType {
    message.verb().message_type(message.has_value(Slot::InReplyTo), message.has(Slot::Topic))
}

/// The type that `message` has once it has been made a reply, or no reply.
pub(super) fn kind_as(message: &Indexed, is_reply: bool) -> MessageType {
    let by_verb = || message.verb().message_type(is_reply, message.has(Slot::Topic));
    stated_type(message).unwrap_or_else(by_verb)
}

fn stated_time(message: &Performative) -> Option<Timestamp> {
    let mut named = message.params().filter(|(name, _)| name.eq_ignore_ascii_case("timestamp"));
    named.find_map(|(_, value)| value.text().parse().ok())
}

pub(super) fn plain_head(message: &Indexed, serial: u32, now: Timestamp) -> Head {
    let (has_time, has_type) = (message.has(Slot::Timestamp), message.has(Slot::MessageType));
    let stated_time = if has_time { stated_time(message.performative()) } else { None };
    let stated_type = if has_type { stated_type(message) } else { None };
    Head {
        kind: stated_type.unwrap_or_else(|| type_by_verb(message)),
        priority: Priority::Normal,
        level: Level::Operational,
        serial,
        timestamp: stated_time.unwrap_or(now),
    }
}

pub(super) fn head(message: &Indexed, serial: u32, now: Timestamp) -> Result<Head, UnknownWord> {
    let plain = plain_head(message, serial, now);
    Ok(Head {
        priority: message.get(Slot::Priority).map_or(Ok(plain.priority), Priority::from_expr)?,
        level: message.get(Slot::SenderLevel).map_or(Ok(plain.level), Level::from_expr)?,
        ..plain
    })
}

pub(super) fn lenient_head(message: &Indexed, serial: u32, now: Timestamp) -> Head {
    head(message, serial, now).unwrap_or_else(|_| plain_head(message, serial, now))
}

pub(super) fn given_id(message: &Indexed) -> Option<&str> {
    message.text(Slot::ReplyWith).or_else(|| message.text(Slot::Id))
}

pub(super) fn channel(message: &Indexed) -> Option<&str> {
    let known = ChannelType::from_expr(message.get(Slot::Channel)?);
    known.map(ChannelType::as_str).ok().or_else(|| message.text(Slot::Channel))
}

/// The metadata key of a parameter whose value is a name, and so is always text.
fn key_of_name(slot: Slot) -> Option<&'static str> {
    use Slot::*;
    let renamed = RENAMED.iter().find(|(own, _)| *own == slot).map(|(_, key)| *key);
    renamed.or(matches!(slot, Topic | Ontology | Language).then(|| slot.name()))
}

/// The metadata entry for one parameter, or `None` if the parameter has a field of its own.
fn to_entry(name: &str, value: Expr<'_>) -> Option<(String, Value)> {
    use Slot::*;
    let is = |key: &str| name.eq_ignore_ascii_case(key);
    match Slot::of(name) {
        Some(Sender | Receiver | ReplyWith | Content | Channel | Priority | SenderLevel) => None,
        Some(InReplyTo) if value.is("nil") => None,
        Some(slot) if let Some(key) = key_of_name(slot) => Some((key.into(), value.text().into())),
        _ if is(PERFORMATIVE) || RENAMED.iter().any(|(_, renamed)| is(renamed)) => None,
        _ => Some((name.to_ascii_lowercase(), content::to_value(value))),
    }
}

/// The parameter that maps back to exactly this metadata entry, if there is one.
fn to_parameter<'a>(key: &'a str, value: &Value) -> Option<(&'a str, ExprBuf)> {
    let name =
        RENAMED.iter().find(|(_, renamed)| key == *renamed).map_or(key, |(slot, _)| slot.name());
    let slot = Slot::of(name);
    if let Some(text) = value.as_str()
        && slot.and_then(key_of_name) == Some(key)
    {
        return Some((name, name_atom(text)));
    }
    let is_reserved = matches!(slot, Some(Slot::Id | Slot::Timestamp | Slot::MessageType));
    if is_reserved || name == BUS_METADATA || !is_plain_word(name) {
        return None;
    }
    let as_name = value.as_str().map(name_atom);
    let spellings = [Strings::Bare, Strings::Quoted].into_iter();
    let spellings = spellings.filter_map(|style| content::from_value(value, style));
    let is_exact = |expr: &ExprBuf| {
        to_entry(name, expr.as_expr()).is_some_and(|entry| entry.0 == key && entry.1 == *value)
    };
    Some((name, as_name.into_iter().chain(spellings).find(is_exact)?))
}

/// Whether a name is written as a word, and not as a string.
fn is_bare_name(text: &str) -> bool {
    is_plain_word(text) && !text.eq_ignore_ascii_case("nil")
}

fn name_atom(text: &str) -> ExprBuf {
    if is_bare_name(text) { ExprBuf::token(text) } else { ExprBuf::string(text) }
}

/// The natural mapping from KQML to fields, which may lose details of spelling.
fn natural_fields(message: &Indexed) -> Fields {
    let mut metadata = Object::with_capacity(USUAL_METADATA);
    metadata.insert(PERFORMATIVE.into(), message.performative().verb().into());
    let mut overflow = None;
    for (name, value) in message.performative().params() {
        let is_field = match Slot::of(name) {
            Some(Slot::Id) => message.get(Slot::ReplyWith).is_none(),
            Some(Slot::Timestamp) => value.text().parse::<Timestamp>().is_ok(),
            Some(Slot::MessageType) => stated_type(message).is_some(),
            // Only the first of a repeated label counts, even if it is `nil`.
            Some(Slot::InReplyTo) => message.get(Slot::InReplyTo).is_none(),
            _ => false,
        };
        if name.eq_ignore_ascii_case(BUS_METADATA)
            && let Some(object) = content::read_object(value)
        {
            overflow.get_or_insert(object);
        } else if !is_field && let Some((key, value)) = to_entry(name, value) {
            metadata.entry(key).or_insert(value);
        }
    }
    metadata.extend(overflow.unwrap_or_default());
    Fields {
        sender: message.text(Slot::Sender).unwrap_or(UNKNOWN).into(),
        recipient: message.text(Slot::Receiver).map(Into::into),
        channel: channel(message).map(Into::into),
        content: content::to_object(message),
        metadata,
    }
}

/// The natural mapping from fields to KQML, which ignores any exact text in the metadata.
fn natural_kqml(fields: &Fields, head: Head, id: &str) -> Performative {
    let mut parameters = Vec::new();
    let mut overflow = Object::new();
    for (key, value) in fields.metadata.iter().filter(|(key, _)| *key != PERFORMATIVE) {
        match to_parameter(key, value) {
            Some(parameter) => parameters.push(parameter),
            None => drop(overflow.insert(key.clone(), value.clone())),
        }
    }
    let content = natural_content(fields, &mut parameters, &mut overflow);
    let has = |slot: Slot| parameters.iter().any(|(name, _)| *name == slot.name());
    let type_of = |verb: &str| Verb::of(verb).message_type(has(Slot::InReplyTo), has(Slot::Topic));
    let stated = fields.metadata.get(PERFORMATIVE).and_then(Value::as_str).filter(|verb| {
        let fits = type_of(verb) == head.kind || verb.eq_ignore_ascii_case(default_verb(head.kind));
        fits && is_word(verb) && !verb.starts_with(':')
    });
    if stated.is_none()
        && let Some(unfit) = fields.metadata.get(PERFORMATIVE)
    {
        // It keeps its place among the keys.
        let earlier = fields.metadata.keys().take_while(|key| *key != PERFORMATIVE);
        let place = earlier.filter(|key| overflow.contains_key(*key)).count();
        overflow.shift_insert(place, PERFORMATIVE.into(), unfit.clone());
    }
    let verb = stated.unwrap_or(default_verb(head.kind));
    let id_is_label = match stated {
        Some(_) => !ids::looks_generated(head.kind, id),
        None => matches!(head.kind, MessageType::Request | MessageType::Command),
    };

    let (bytes, nodes) =
        content.as_ref().map_or((0, 0), |own| (own.as_expr().as_str().len(), own.as_expr().size()));
    let mut writer = Writer::message_with_room(verb, bytes + 256, nodes + 24);
    let mut add = |name: &str, value: Option<ExprBuf>| {
        if let Some(value) = value {
            writer.key(name).expr(value.as_expr());
        }
    };
    add("sender", (fields.sender != UNKNOWN).then(|| name_atom(&fields.sender)));
    add("receiver", fields.recipient.as_deref().map(name_atom));
    add("reply-with", id_is_label.then(|| name_atom(id)));
    add("message-type", (type_of(verb) != head.kind).then(|| head.kind.as_str().into()));
    add("priority", (head.priority != Priority::Normal).then(|| head.priority.as_str().into()));
    add("sender-level", (head.level != Level::Operational).then(|| head.level.as_str().into()));
    add("channel", fields.channel.as_deref().map(channel_atom));
    for (name, value) in parameters {
        add(name, Some(value));
    }
    add(BUS_METADATA, (!overflow.is_empty()).then(|| json_string(overflow)));
    add("content", content);
    add("id", (!id_is_label).then(|| name_atom(id)));
    add("timestamp", Some(time_atom(head.timestamp)));
    writer.finish_message()
}

/// The `:content` for these fields. If it has to be JSON text, this also sets `:language json`, and
/// moves any other language into the overflow metadata.
fn natural_content(
    fields: &Fields,
    parameters: &mut Vec<(&str, ExprBuf)>,
    overflow: &mut Object,
) -> Option<ExprBuf> {
    if fields.content.is_empty() {
        return None;
    }
    let language = fields.metadata.get("language");
    let is_json =
        language.and_then(Value::as_str).is_some_and(|name| name.eq_ignore_ascii_case("json"));
    // Only content that came from KQML can have been edited since. In any other, `expr` is just a key.
    let may_be_edited = fields.metadata.contains_key(PERFORMATIVE);
    let as_edited = || {
        let kept = if may_be_edited { content::kept_expr(&fields.content) } else { None };
        // Under `:language json`, a string would be read back as JSON text.
        edited(kept.filter(|kept| !is_json || kept.as_expr().is_list())?.as_expr(), &fields.content)
    };
    content::from_object(&fields.content, is_json).or_else(as_edited).or_else(|| {
        if !is_json {
            parameters.retain(|(name, _)| *name != "language");
            parameters.push(("language", "json".into()));
            overflow.extend(language.map(|language| ("language".into(), language.clone())));
        }
        Some(json_string(fields.content.clone()))
    })
}

fn json_string(object: Object) -> ExprBuf {
    ExprBuf::string(&Value::Object(object).to_string())
}

fn time_atom(time: Timestamp) -> ExprBuf {
    let mut text = String::with_capacity(40);
    // Writing to a string cannot fail, and a timestamp has nothing to escape.
    let _ = write!(text, "\"{time}\"");
    ExprBuf::token(text)
}

/// Writes a channel's name. A word would name a built-in channel in any case, so a name with
/// capitals is written as a string.
fn channel_atom(name: &str) -> ExprBuf {
    if name.contains(|c: char| c.is_ascii_uppercase()) {
        ExprBuf::string(name)
    } else {
        name_atom(name)
    }
}

/// Adds `:id` and `:timestamp` where `message` does not give them.
fn stamp(message: &Performative, id: &str, time: Timestamp) -> Performative {
    let mut writer = Writer::extending(message);
    if given_id(&Indexed::new(message.clone())).is_none() {
        writer.key("id").expr(name_atom(id).as_expr());
    }
    if stated_time(message).is_none() {
        writer.key("timestamp").expr(time_atom(time).as_expr());
    }
    writer.finish_message()
}

/// Whether both have the same parameters, in any order.
fn same_parameters(left: &Performative, right: &Performative) -> bool {
    let mut unseen: HashMap<_, _> =
        left.params().map(|(name, value)| (Caseless(name), value)).collect();
    left.params().count() == right.params().count()
        && right.params().all(|(name, value)| unseen.remove(&Caseless(name)) == Some(value))
}

/// The longest key in `metadata` of the form `kqml`, `kqml_`, `kqml__` and so on. The exact KQML
/// text is stored under the next longer key, so that a user's own key is neither overwritten nor
/// mistaken for it.
fn exact_key(metadata: &Object) -> Option<&String> {
    let is_padding = |rest: &str| rest.bytes().all(|byte| byte == b'_');
    let keys = metadata.keys().filter(|key| key.strip_prefix(EXACT_KQML).is_some_and(is_padding));
    keys.max_by_key(|key| key.len())
}

/// Whether the natural mapping is sure to give this message back. That holds for most messages, and
/// is much cheaper to see than to try.
fn is_simple(message: &Indexed, head: Head) -> bool {
    use Slot::{
        Content, Conversation, InReplyTo, Language, Ontology, Receiver, ReplyWith, Sender, Topic,
    };
    let mut seen = Vec::with_capacity(8);
    let is_simple_parameter = |(name, value): (&str, Expr<'_>)| {
        let Some(slot) = Slot::of(name).filter(|slot| !seen.contains(slot)) else { return false };
        seen.push(slot);
        let name = value.as_word().filter(|word| slot != Content && is_bare_name(word));
        match (slot, name) {
            (Content, _) => content::reads_back(value),
            (Sender, Some(name)) => name != UNKNOWN,
            (ReplyWith, Some(label)) => !ids::looks_generated(head.kind, label),
            (Language, Some(name)) => !name.eq_ignore_ascii_case("json"),
            (Receiver | InReplyTo | Ontology | Topic | Conversation, Some(_)) => true,
            _ => false,
        }
    };
    (head.priority, head.level) == (Priority::Normal, Level::Operational)
        && head.kind == type_by_verb(message)
        && is_word(message.performative().verb())
        && message.performative().params().all(is_simple_parameter)
}

fn is_same_message(left: &Performative, right: &Performative) -> bool {
    left.verb() == right.verb() && same_parameters(left, right)
}

pub(super) fn to_fields(message: &Indexed, head: Head, id: &str) -> Fields {
    let mut fields = natural_fields(message);
    // Without the text, a tool that sorts keys or writes 2.0 as 2 would change the message.
    let is_content_fragile =
        !fields.content.contains_key(EXPR) && may_be_respelled(&fields.content);
    let is_fragile = is_content_fragile || fields.metadata.values().any(may_respell);
    let written = || stamp(message.performative(), id, head.timestamp);
    if !is_fragile && is_simple(message, head) {
        debug_assert!(is_same_message(&natural_kqml(&fields, head, id), &written()));
        return fields;
    }
    let (natural, written) = (natural_kqml(&fields, head, id), written());
    if !is_fragile && is_same_message(&natural, &written) && kept_text(&fields).is_none() {
        return fields;
    }
    // The exact text has to be kept. Parameters that the fields can restore are left out of it.
    let sole = |name: &str| {
        let mut named = written.params().filter(|(own, _)| own.eq_ignore_ascii_case(name));
        match (named.next(), named.next()) {
            (Some((_, value)), None) => Some(value.as_str()),
            _ => None,
        }
    };
    let implied = [
        (
            "content",
            if is_content_fragile { None } else { natural.get("content").map(Expr::to_buf) },
        ),
        ("id", message.get(Slot::ReplyWith).is_none().then(|| name_atom(id))),
        ("timestamp", Some(time_atom(head.timestamp))),
    ];
    let implied = implied.iter().filter_map(|(name, value)| {
        (sole(name) == Some(value.as_ref()?.as_expr().as_str())).then_some(*name)
    });
    let implied: Vec<&str> = implied.collect();
    let exact =
        written.keeping(|name| !implied.iter().any(|own| own.eq_ignore_ascii_case(name))).finish();
    let key = exact_key(&fields.metadata).map_or(EXACT_KQML.into(), |taken| format!("{taken}_"));
    fields.metadata.insert(key, exact.to_string().into());
    fields
}

/// The text in `metadata.kqml`, and the fields without it. Text with another verb is the user's own.
fn kept_text(fields: &Fields) -> Option<(Performative, Fields)> {
    let key = exact_key(&fields.metadata)?;
    let exact: Performative = fields.metadata.get(key)?.as_str()?.parse().ok()?;
    let verb = fields.metadata.get(PERFORMATIVE)?;
    // The text's `:bus-metadata` may have put something else in the place of its verb.
    let is_own_verb = verb == exact.verb()
        || same_value(&natural_fields(&Indexed::new(exact.clone())).metadata[PERFORMATIVE], verb);
    let mut rest = fields.clone();
    rest.metadata.shift_remove(key);
    is_own_verb.then_some((exact, rest))
}

/// Rebuilds the KQML message from the kept text. Returns `None` if fields other than the content
/// have been edited so that they disagree with it.
fn restore(exact: Performative, rest: &Fields, head: Head, id: &str) -> Option<Indexed> {
    let exact = Indexed::new(stamp(&with_content(exact, rest)?, id, head.timestamp));
    let read = natural_fields(&exact);
    let read_head = self::head(&exact, head.serial, head.timestamp).ok()?;
    let agrees = read_head == head
        && read_head.timestamp.to_string() == head.timestamp.to_string()
        && given_id(&exact) == Some(id)
        && (&read.sender, &read.recipient, &read.channel)
            == (&rest.sender, &rest.recipient, &rest.channel)
        && is_unedited(&read.metadata, &rest.metadata);
    agrees.then_some(exact)
}

/// `exact` with the content of `fields`, spelled as it was wherever it has not been edited. Returns
/// `None` if that content would need another `:language`.
fn with_content(exact: Performative, fields: &Fields) -> Option<Performative> {
    let text = Indexed::new(exact);
    if is_unedited(&content::to_object(&text), &fields.content) {
        return Some(text.performative().clone());
    }
    let exact = text.performative();
    let is_keyword_list = |own: &Expr<'_>| {
        own.is_keyword_list() && !fields.content.is_empty() && !fields.content.contains_key(EXPR)
    };
    let kept = exact.get("content").filter(is_keyword_list);
    let content = kept.and_then(|kept| edited(kept, &fields.content));
    let natural = || natural_content(fields, &mut Vec::new(), &mut Object::new());
    let Some(content) = content.or_else(natural) else { return Some(exact.without("content")) };
    let text = Indexed::new(exact.set("content", content.as_expr()));
    // A list has the right keys, and only its `expr` may differ. A string depends on the language.
    let reads_back =
        content.as_expr().is_list() || is_unedited(&content::to_object(&text), &fields.content);
    reads_back.then(|| text.performative().clone())
}

/// `natural`, with each parameter that has not been edited spelled as it is in `exact`.
fn respelled(natural: &Performative, exact: &Performative, fields: &Fields) -> Performative {
    let mut writer = Writer::message(natural.verb());
    let kept: HashMap<_, _> = exact.params().map(|(name, old)| (Caseless(name), old)).collect();
    for (name, value) in natural.params() {
        let is_kept = |old: &Expr<'_>| match to_entry(name, *old) {
            Some((key, was)) => fields.metadata.get(&key).is_some_and(|now| same_value(&was, now)),
            None if name == "content" => {
                old.is_list() && is_unedited(&content::kqml_to_object(*old), &fields.content)
            }
            None => false,
        };
        // The natural mapping may have set these two for itself.
        let old = kept
            .get(&Caseless(name))
            .copied()
            .filter(|old| !["language", BUS_METADATA].contains(&name) && is_kept(old));
        writer.key(name).expr(old.unwrap_or(value));
    }
    writer.finish_message()
}

pub(super) fn to_kqml(fields: &Fields, head: Head, id: &str) -> Indexed {
    let Some((exact, rest)) = kept_text(fields) else {
        return Indexed::new(natural_kqml(fields, head, id));
    };
    restore(exact.clone(), &rest, head, id)
        .unwrap_or_else(|| Indexed::new(respelled(&natural_kqml(&rest, head, id), &exact, &rest)))
}
