//! Turns the entries of a TRIPS log into events.
//!
//! The log has one `<R>` entry for a message that the facilitator received, and one `<S>` entry
//! for each copy that it sent. Other entries may come between them, so recent messages are held.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::fast::FixedState;
use hashlink::LruCache;

use super::marks;
use super::record::{Event, Record};
use crate::conversation::FACILITATOR;
use crate::logs::transcript::Entry;
use crate::message::{Slot, Timestamp, Verb};
use crate::syntax::{Caseless, Name, Performative, Reader, Tag, shorten};

/// How far a copy may come after its original.
const MAX_HELD: usize = 1000;
const MAX_HELD_BYTES: usize = 32 << 20;
const MAX_ALIASES: usize = 10_000;
const MAX_RECEIVERS: usize = 10_000;
const MAX_ERROR_CHARACTERS: usize = 1000;

/// The first name that each `SocketClient-N` has registered.
#[derive(Debug)]
struct Aliases(LruCache<Name, Name>);

impl Default for Aliases {
    fn default() -> Self {
        Aliases(LruCache::new(MAX_ALIASES))
    }
}

impl Aliases {
    fn add(&mut self, socket: Name, name: Name) {
        if !self.0.contains_key(&socket) {
            self.0.insert(socket, name);
        }
    }

    fn get(&self, socket: &Name) -> Option<&Name> {
        self.0.peek(socket)
    }
}

#[derive(Debug)]
struct Held {
    event: Event,
    /// A hash that a message shares with its copies.
    likeness: u64,
    bytes: usize,
}

#[derive(Debug, Default)]
pub(super) struct TripsLog {
    /// Whether events are given at once, and held only so that their copies are recognised.
    pub is_prompt: bool,
    held: VecDeque<Held>,
    held_bytes: usize,
    /// How many of the held events have been given already.
    given: usize,
    start: Option<Timestamp>,
    /// The time of the entry that is being read.
    now: Option<Timestamp>,
    aliases: Aliases,
    /// The content of the latest `broadcast`, with its likeness.
    last_broadcast: Option<(u64, Performative)>,
    /// The `<ERROR>` entry that is being read.
    error: Option<Event>,
}

impl TripsLog {
    /// Takes the entry that `reader` has just returned.
    pub fn add(&mut self, entry: Entry, reader: &mut Reader) {
        let line = reader.line();
        match entry {
            Entry::Kqml(message) => match reader.logged_receiver() {
                Some(receiver) => self.add_copy(message, receiver.into(), line),
                None => self.add_original(message, reader.logged_sender(), line),
            },
            Entry::Text(text) => {
                self.add_markup(&text, line);
                if !reader.is_in_logged_error() {
                    self.end_gap(reader);
                    self.end_error();
                }
            }
            Entry::Diagnostic(diagnostic) => self.hold(Event::Diagnostic(diagnostic), 0),
            Entry::Json(_) | Entry::Expr(_) => {}
        }
    }

    /// The next event to which nothing more can be added.
    pub fn take(&mut self, has_ended: bool) -> Option<Event> {
        if self.is_prompt && self.given < self.held.len() {
            self.given += 1;
            let mut event = self.finished(self.held[self.given - 1].event.clone());
            if let Event::Message(record) = &mut event {
                record.receivers = None;
            }
            return Some(event);
        }
        while has_ended || self.held.len() > MAX_HELD || self.held_bytes > MAX_HELD_BYTES {
            let held = self.held.pop_front()?;
            self.held_bytes -= held.bytes;
            if self.given == 0 {
                return Some(self.finished(held.event));
            }
            self.given -= 1;
        }
        None
    }

    /// Ends the `<ERROR>` entry that is being read, if `kqml trips` has marked a gap with it.
    fn end_gap(&mut self, reader: &mut Reader) {
        let is_gap = |error: &mut Event| matches!(error, Event::BadText { agent, text, .. } if *agent == FACILITATOR && marks::is_gap(text));
        if let Some(Event::BadText { text, .. }) = self.error.take_if(is_gap) {
            for event in marks::gap_events(reader.diagnose(""), &text) {
                self.hold(event, 0);
            }
        }
    }

    pub fn end_error(&mut self) {
        if let Some(error) = self.error.take() {
            self.hold(error, 0);
        }
    }

    fn hold(&mut self, event: Event, likeness: u64) {
        let bytes = if let Event::Message(record) = &event { record.message.weight() } else { 0 };
        self.held_bytes += bytes;
        self.held.push_back(Held { event, likeness, bytes });
    }

    fn add_markup(&mut self, mut text: &str, line: u64) {
        if let Some(tag) = Tag::of(text.as_bytes()) {
            let elapsed = tag.value("T").and_then(read_clock);
            self.now = self.start.zip(elapsed).map(|(start, elapsed)| start + elapsed);
            let (agent, time) = (Name::from(tag.agent("S").unwrap_or_default()), self.now);
            match tag.name() {
                // A log without a date still has the times between its messages.
                b"LOG" => self.start = Some(read_start(tag).unwrap_or(Timestamp::UNIX_EPOCH)),
                b"R" if self.start.is_none() => {
                    self.start = Some(Timestamp::UNIX_EPOCH);
                    self.now = elapsed.map(|elapsed| Timestamp::UNIX_EPOCH + elapsed);
                }
                b"EXIT" => self.hold(Event::Exit { agent, time, line }, 0),
                b"ERROR" => {
                    self.end_error();
                    self.error = Some(Event::BadText { agent, text: String::new(), time, line });
                    text = text.split_once("\">").map_or("", |(_, rest)| rest);
                }
                _ => {}
            }
        }
        if let Some(Event::BadText { text: said, .. }) = &mut self.error {
            let more = text.trim().trim_end_matches("</ERROR>");
            *said = shorten(format!("{said} {more}").trim(), MAX_ERROR_CHARACTERS).into();
        }
    }

    fn add_original(&mut self, mut message: Performative, sender: Option<&str>, line: u64) {
        if let Some(sender) = sender {
            if Verb::of(message.verb()) == Verb::Register
                && is_socket_name(sender)
                && let Some(name) = message.get("name")
            {
                self.aliases.add(sender.into(), Name::from(&*name.text()));
            }
            message = with_sender(message, sender);
        }
        if Verb::of(message.verb()) == Verb::Broadcast {
            let inner = message.get("content").and_then(Performative::from_expr);
            self.last_broadcast = inner.map(|inner| (likeness(&inner), inner));
        }
        self.hold_message(message, Vec::new(), line);
    }

    fn add_copy(&mut self, copy: Performative, receiver: Name, line: u64) {
        let likeness = likeness(&copy);
        for held in self.held.iter_mut().rev().filter(|held| held.likeness == likeness) {
            if let Event::Message(Record { message, receivers: Some(receivers), .. }) =
                &mut held.event
                && is_copy(message.performative(), &copy, &self.aliases)
                && receivers.len() < MAX_RECEIVERS
                && !receivers.contains(&receiver)
            {
                receivers.push(receiver);
                return;
            }
        }
        // `kqml trips` logs each error that it sends twice, and the message says more than the entry.
        if Verb::of(copy.verb()) == Verb::Error
            && copy.get("reason").is_some()
            && let Some(Held { event: Event::BadText { agent, .. }, .. }) = self.held.back()
            && *agent == receiver
            && self.given < self.held.len()
        {
            self.held.pop_back();
        }
        // Nobody sent it as it is: it is the facilitator's own, or it came out of a wrapper.
        let copy =
            if self.was_broadcast(&copy, likeness) { copy.without("receiver") } else { copy };
        self.hold_message(with_sender(copy, FACILITATOR), vec![receiver], line);
    }

    /// Whether `copy` came out of a `broadcast`, and so names only one of those whom it was for.
    fn was_broadcast(&self, copy: &Performative, likeness: u64) -> bool {
        self.last_broadcast
            .as_ref()
            .is_some_and(|(own, inner)| *own == likeness && is_copy(inner, copy, &self.aliases))
    }

    fn hold_message(&mut self, message: Performative, receivers: Vec<Name>, line: u64) {
        let likeness = likeness(&message);
        let record = Record::of_text(message, Some(receivers), self.now, line);
        self.hold(Event::Message(record), likeness);
    }

    /// The event as it is given: with each `SocketClient-N` replaced by the name that it registered.
    fn finished(&self, mut event: Event) -> Event {
        let rename = |name: &mut Name| {
            if let Some(registered) = self.aliases.get(name) {
                *name = registered.clone();
            }
        };
        match &mut event {
            Event::Exit { agent, .. } | Event::BadText { agent, .. } => rename(agent),
            Event::Message(record) => {
                record.receivers.iter_mut().flatten().for_each(rename);
                // The log has no copy of what the facilitator itself acts on.
                let is_for_facilitator = match record.message.recipient() {
                    Some(name) => name.eq_ignore_ascii_case(FACILITATOR),
                    None => {
                        record.message.verb().sets_up() || record.message.verb() == Verb::Broadcast
                    }
                };
                if is_for_facilitator
                    && let Some(receivers) = &mut record.receivers
                    && receivers.is_empty()
                {
                    receivers.push(FACILITATOR.into());
                }
                for slot in [Slot::Sender, Slot::Receiver] {
                    if let Some(name) = record.message.indexed().text(slot)
                        && let Some(name) = self.aliases.get(&name.into())
                        && let Ok(text) = record.written().with(slot.name(), atom(name.as_str()))
                    {
                        *record = Record::of_text(
                            text,
                            record.receivers.take(),
                            record.time,
                            record.line,
                        );
                    }
                }
            }
            Event::Gap { .. } | Event::Diagnostic(_) => {}
        }
        event
    }
}

fn atom(name: &str) -> crate::syntax::ExprBuf {
    crate::syntax::Writer::new().atom(name).finish()
}

/// The facilitator calls a connection this until it registers.
fn is_socket_name(name: &str) -> bool {
    name.split_once('-').is_some_and(|(start, _)| start.eq_ignore_ascii_case("SocketClient"))
}

fn with_sender(message: Performative, sender: &str) -> Performative {
    if message.get("sender").is_some() {
        return message;
    }
    message.with("sender", atom(sender)).unwrap_or(message)
}

fn likeness(message: &Performative) -> u64 {
    let content = message.get("content").map_or("", |content| content.as_str());
    FixedState::default().hash_one((Caseless(message.verb()), Caseless(content)))
}

/// Whether `copy` is `original` as one receiver got it. A copy may have addresses filled in, its
/// parameters in another order, and its words in capitals.
fn is_copy(original: &Performative, copy: &Performative, aliases: &Aliases) -> bool {
    if original.as_str() == copy.as_str() {
        return true;
    }
    original.params().all(|(key, value)| match (Slot::of(key), copy.get(key)) {
        (Some(Slot::Sender), None) => true,
        (Some(Slot::Sender), Some(other)) => {
            let [first, second] = [value, other].map(|name| Name::from(&*name.text()));
            aliases.get(&first).unwrap_or(&first) == aliases.get(&second).unwrap_or(&second)
        }
        // A copy for a member of a group may name the member.
        (Some(Slot::Receiver), _) => true,
        (_, other) => {
            other.is_some_and(|other| other.as_str().eq_ignore_ascii_case(value.as_str()))
        }
    })
}

/// Reads `HH:MM`, `HH:MM:SS` or `HH:MM:SS.FF`. The hours may be more than 24.
fn read_clock(text: &str) -> Option<Duration> {
    let (clock, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut parts = clock.split(':').map(|part| part.parse::<u32>().ok().map(u64::from));
    let (hours, minutes) = (parts.next()??, parts.next()??);
    let seconds = parts.next().unwrap_or(Some(0))?;
    let micros: u64 = format!("{fraction:0<6.6}").parse().ok()?;
    Some(Duration::from_secs(hours * 3600 + minutes * 60 + seconds) + Duration::from_micros(micros))
}

/// The time in a `<LOG TIME="8:48 PM" DATE="12/25/26">` tag. It names no time zone.
fn read_start(tag: Tag<'_>) -> Option<Timestamp> {
    let mut date = tag.value("DATE")?.split('/').map(|part| part.parse::<u16>().ok());
    let (month, day, year) = (date.next()??, date.next()??, date.next()??);
    let year = match year {
        0..70 => year + 2000,
        70..100 => year + 1900,
        _ => year,
    };
    let midnight: Timestamp = format!("{year:04}-{month:02}-{day:02}T00:00:00").parse().ok()?;
    let mut words = tag.value("TIME")?.split_whitespace();
    let seconds = read_clock(words.next()?)?.as_secs();
    const HALF_DAY: u64 = 12 * 3600;
    let seconds = match words.next() {
        Some("AM") => seconds % HALF_DAY,
        Some("PM") => seconds % HALF_DAY + HALF_DAY,
        _ => seconds,
    };
    Some(midnight + Duration::from_secs(seconds))
}
