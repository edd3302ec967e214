//! Finds broken conversations in recorded traffic.
//!
//! ```
//! use kqml::lint::{Code, Linter};
//! use kqml::{recording::Recording, transcript::Transcript};
//!
//! let text = "(ask-one :sender a :receiver b :reply-with q1 :content (price jet ?p))
//!             (tell :sender b :receiver a :in-reply-to q2 :content (price jet 120))";
//! let (mut linter, mut findings) = (Linter::new(), Vec::new());
//! for event in Recording::new(Transcript::new(text.as_bytes())) {
//!     findings.extend(linter.add(&event?));
//! }
//! findings.extend(linter.unfinished());
//! let found: Vec<_> = findings.iter().map(|finding| (finding.line, finding.code)).collect();
//! assert_eq!(found, [(2, Code::UnknownLabel), (1, Code::Unanswered)]);
//! # Ok::<(), std::io::Error>(())
//! ```

mod audience;
mod endings;
mod finding;
mod order;
mod promises;
mod replies;
mod runs;
mod spelling;

pub use finding::{Code, Finding, Place};
pub use spelling::misspellings;

use std::collections::{BTreeMap, BTreeSet};

use crate::conversation::declared::Declarations;
use crate::conversation::{FACILITATOR, is_from_facilitator};
use crate::facilitator::Trace;
use crate::logs::recording::{Event, Record, Threads};
use crate::logs::timeline::{self, Link, Origin};
use crate::message::{Slot, Verb};
use finding::Draft;
use order::Openings;
use promises::Promises;
use runs::{Ruling, Runs};

/// How many errors wait for the end, and how many messages are remembered for having had one.
const MAX_HELD: usize = 10_000;

/// Checks conversations as their messages come, in bounded memory. It knows the stock protocols, and
/// takes each declaration that it meets.
#[derive(Debug, Default)]
pub struct Linter {
    pub(super) threads: Threads,
    /// The link of the last message to an earlier one.
    pub(super) last_link: Option<Link>,
    openings: Openings,
    promises: Promises,
    runs: Runs,
    /// The other errors of messages that began a run. `unfinished` may yet take their place.
    held: BTreeMap<usize, Finding>,
    /// The positions of the messages that were off a protocol or an ontology, and went on.
    faulted: BTreeSet<usize>,
    /// The last message of an agent in a log, if it broke no declaration, with its position.
    last_sound: Option<(Record, usize)>,
    forgotten: u64,
}

impl Linter {
    /// A linter that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how much it remembers. Call it before `add`.
    #[cfg(feature = "web")]
    pub(super) fn with_limits(self, limits: timeline::Limits) -> Self {
        Linter { threads: Threads::with_limits(limits), ..self }
    }

    /// Holds messages to these ontologies and protocols too.
    ///
    /// ```
    /// use kqml::lint::{Code, Linter};
    /// use kqml::{recording::Recording, transcript::Transcript};
    ///
    /// let rules = "(define-protocol :name greeting :roles (guest host) :start out :end (in) :content (
    ///                (out (knock :sender guest) waiting) (waiting (open :sender host) in)))".parse()?;
    /// let text = "(knock :sender ann :receiver bob)";
    /// let linter = Linter::new().declarations(&rules).assume_protocol("greeting");
    /// let findings = linter.check(Recording::new(Transcript::new(text.as_bytes())))?;
    /// assert_eq!(findings[0].code, Code::Unfinished);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn declarations(mut self, declarations: &Declarations) -> Self {
        let own = &mut self.runs.referee.declarations;
        for ontology in declarations.ontologies() {
            own.add_ontology(ontology.clone());
        }
        for protocol in declarations.protocols() {
            own.add_protocol(protocol.clone());
        }
        self
    }

    /// Treats each conversation that names no protocol as a run of this one.
    #[must_use]
    pub fn assume_protocol(mut self, name: &str) -> Self {
        self.runs.referee.assumed_protocol = Some(name.into());
        self
    }

    /// Checks the content of each message that names no ontology against this one.
    #[must_use]
    pub fn assume_ontology(mut self, name: &str) -> Self {
        self.runs.referee.assumed_ontology = Some(name.into());
        self
    }

    /// The findings of a whole recording, in the order of their lines. Text that is no message
    /// is passed over.
    pub fn check<E>(
        mut self,
        events: impl IntoIterator<Item = Result<Event, E>>,
    ) -> Result<Vec<Finding>, E> {
        let mut findings = Vec::new();
        for event in events {
            findings.extend(self.add(&event?));
        }
        findings.extend(self.unfinished());
        findings.sort_by_key(|finding| finding.line);
        Ok(findings)
    }

    /// Takes the next event, and returns what is wrong with it: any warnings, and at most one error
    /// unless it is a declaration.
    pub fn add(&mut self, event: &Event) -> Vec<Finding> {
        self.last_link = None;
        match event {
            Event::Message(record) => return self.add_message(record),
            Event::Exit { agent, time, .. } => {
                if let Some(time) = time {
                    self.runs.advance(*time);
                }
                self.runs.leave(agent.as_str());
                self.runs.has_stopped = *agent == FACILITATOR;
                self.threads.timeline.handle_departure(agent, *time);
            }
            Event::Gap { .. } => {
                self.threads.handle_gap();
                self.runs.handle_gap();
                self.last_sound = None;
            }
            Event::BadText { .. } | Event::Diagnostic(_) => self.threads.timeline.pass(),
        }
        self.count_forgotten();
        Vec::new()
    }

    /// As `add`, for a message that a [`Session`](crate::facilitator::Session) has played.
    pub fn add_played(&mut self, trace: &Trace) -> Vec<Finding> {
        // Only a message that the session has stamped tells the session's time.
        if trace.message.born_as_kqml().is_some() {
            self.runs.advance(trace.message.timestamp());
        }
        self.add_message(&trace.as_written())
    }

    /// The questions, streams and runs that are broken if nothing more comes, oldest first.
    pub fn unfinished(&self) -> impl Iterator<Item = Finding> {
        let mut of_runs = self.runs.unfinished();
        let mut others = self.held.clone();
        let mut questions =
            self.threads.timeline.questions().filter_map(|it| endings::check(&it)).peekable();
        // A message gets one finding: that of its run, or else of its question, or else the held one.
        let merged = std::iter::from_fn(move || {
            let first = |found: &BTreeMap<usize, Finding>| found.keys().next().copied();
            let next = [first(&of_runs), questions.peek().map(|it| it.position), first(&others)];
            let position = next.into_iter().flatten().min()?;
            let of_question = questions.next_if(|it| it.position == position);
            Some((
                position,
                of_runs.remove(&position).or(of_question).or(others.remove(&position))?,
            ))
        });
        let start = Origin { line: 1, verb: Verb::Other, text: "".into() };
        merged
            .filter(|(position, _)| !self.faulted.contains(position))
            .map(|(_, finding)| finding)
            .chain(self.runs.vain_assumption().map(|draft| draft.at(&start, 0)))
    }

    /// How many questions and runs were still open when there was no more room for them. Nothing
    /// is found about those, or about their later messages.
    pub fn forgotten(&self) -> u64 {
        self.forgotten + self.runs.forgotten
    }

    /// As `add`, with the moves that the event makes.
    #[cfg(feature = "web")]
    pub(super) fn add_with_moves(
        &mut self,
        event: &Event,
    ) -> (Vec<Finding>, Vec<crate::facilitator::Progress>) {
        self.runs.moves = Some(Vec::new());
        (self.add(event), self.runs.moves.take().unwrap_or_default())
    }

    /// The position that the findings of the next message will have.
    pub(crate) fn next_position(&self) -> usize {
        self.threads.timeline.next_position()
    }

    pub(crate) fn add_message(&mut self, record: &Record) -> Vec<Finding> {
        let (message, position) = (&record.message, self.threads.timeline.next_position());
        self.runs.note_restart();
        let logged_at = record.receivers.as_ref().and(record.time);
        if let Some(time) = logged_at {
            self.runs.advance(time);
        }
        if Declarations::is_declaration(message) {
            self.last_sound = None;
            self.last_link = self.threads.add_refused(record);
            self.count_forgotten();
            return self.declare(record, position);
        }
        let mut findings = Vec::new();
        let mut ruling = Ruling::default();
        if is_from_facilitator(message) {
            self.runs.follow_notice(message);
            findings.extend(self.logged_refusal(record));
        } else {
            ruling = self.runs.add(&self.threads, record, position);
        }
        let mut drafts = spelling::check(message, ruling.is_move);
        drafts.extend(spelling::check_names(message, &self.runs.referee.declarations));
        let error = match ruling.error.take() {
            // What a facilitator would not have delivered neither asks nor answers.
            Some(error) if ruling.is_refused && logged_at.is_none() => {
                self.last_link = self.threads.add_refused(record);
                Some(error)
            }
            Some(error) => {
                self.last_link = self.threads.add_checked(record, |_, _, _| true);
                self.note_fault(position);
                Some(error)
            }
            None => self.check_conversation(record, ruling.is_move, &mut drafts),
        };
        if ruling.is_move {
            self.threads.timeline.note_move(message, position);
        }
        if message.verb() == Verb::Unregister {
            self.runs.leave(message.indexed().text(Slot::Name).unwrap_or(message.sender()));
        }
        if !is_from_facilitator(message) {
            let is_sound = logged_at.is_some() && !self.faulted.contains(&position);
            self.last_sound = is_sound.then(|| (record.clone(), position));
        }
        self.count_forgotten();

        let place = |draft: Draft| draft.at(&Origin::of(message, record.line), position);
        findings.extend(drafts.into_iter().map(place));
        if let Some(error) = error.map(place) {
            let may_give_way = ruling.begins_run && !self.faulted.contains(&position);
            if may_give_way && self.held.len() < MAX_HELD {
                self.held.insert(position, error);
            } else {
                findings.push(error);
            }
        }
        findings
    }

    /// Adds a message to the timeline, and returns its error by the rules that hold in any protocol.
    fn check_conversation(
        &mut self,
        record: &Record,
        is_move: bool,
        warnings: &mut Vec<Draft>,
    ) -> Option<Draft> {
        let Linter { threads, openings, promises, .. } = self;
        let (mut error, position) = (None, threads.timeline.next_position());
        self.last_link =
            threads.add_checked(record, |timeline, entry: &timeline::Record<'_>, link| {
                // What a facilitator has logged of its own is in order.
                if entry.is_logged && is_from_facilitator(entry.message) {
                    return true;
                }
                let broken_promise = promises.check(entry.message, record.line);
                let errors =
                    [openings.check(timeline, entry), replies::check(timeline, entry, link)];
                // A declared protocol says who may speak, and what may follow what.
                let stands = |error: &Draft| !is_move || error.code() == Code::UnknownLabel;
                error = errors.into_iter().flatten().find(stands).or(broken_promise);
                if error.is_none() {
                    warnings.extend(replies::label_in_use(timeline, entry));
                }
                true
            });
        // One mistake gets one finding.
        if error.is_some() {
            threads.timeline.excuse(position);
        }
        error
    }

    fn count_forgotten(&mut self) {
        let ended = self.threads.timeline.ended();
        self.forgotten +=
            ended.filter(|it| it.is_forgotten && endings::is_broken(it)).count() as u64;
    }

    fn declare(&mut self, record: &Record, position: usize) -> Vec<Finding> {
        let (message, mut findings) = (&record.message, Vec::new());
        let place = |draft: Draft| draft.at(&Origin::of(message, record.line), position);
        if let Some(error) = self.runs.replaces_assumed(message) {
            return vec![place(error)];
        }
        findings.extend(spelling::check_moves(message).into_iter().map(place));
        // A log does not show whether a declaration was taken, so each that is sound counts.
        for flaw in self.runs.referee.declarations.declare(message) {
            let source = record.source.as_ref();
            findings.push(
                match source.and_then(|it| Finding::of_declaration(&flaw.diagnose(it))) {
                    Some(finding) => Finding { position, ..finding },
                    None => place(Draft::of_flaw(&flaw, message.performative().as_str())),
                },
            );
        }
        findings
    }

    /// The finding for a refusal in a log that nothing else explains. The facilitator may have had
    /// other declarations, and a log does not list the receivers that a message was kept from.
    fn logged_refusal(&mut self, notice: &Record) -> Option<Finding> {
        let text = notice.message.performative();
        let code = Code::named(text.get("reason")?.as_str())?;
        if !matches!(code, Code::OffProtocol | Code::OffOntology) {
            return None;
        }
        let is_told = |(refused, _): &mut (Record, usize)| {
            notice
                .message
                .recipient()
                .is_some_and(|it| it.eq_ignore_ascii_case(refused.message.sender()))
        };
        let (refused, position) = self.last_sound.take_if(is_told)?;
        self.note_fault(position);
        self.runs.has_ruled = true;
        let comment = text.get("comment").map(|it| it.text()).unwrap_or_default();
        let draft = Draft::new(code, format!("the facilitator refused this: {comment}"));
        Some(draft.at(&Origin::of(&refused.message, refused.line), position))
    }

    fn note_fault(&mut self, position: usize) {
        self.faulted.insert(position);
        if self.faulted.len() > MAX_HELD {
            self.faulted.pop_first();
        }
    }
}
