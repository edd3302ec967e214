//! Holds recorded traffic to declared protocols and ontologies, with the facilitator's own referee.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use hashlink::LruCache;

use super::audience::{Audiences, conversation_of};
use super::finding::{Code, Draft, Finding, list};
use crate::conversation::declared::{
    Declarations, Referee, RunEvent, RunId, RunView, Step, Verdict, Violation, either, nearest,
};
use crate::conversation::fipa::platform_failure;
use crate::conversation::{
    FACILITATOR, Failure, brokered_question, is_facilitator_verb, without_forwards,
};
use crate::facilitator::Progress;
use crate::logs::recording::{Record, Threads};
use crate::logs::timeline::{Notice, Origin, wrapped};
use crate::message::{Message, Slot, Timestamp, Verb};
use crate::syntax::Name;

/// The memory for open runs. Past it, they are no longer followed.
const MAX_BYTES: usize = 256 << 20;
const MAX_EXPIRED: usize = 100_000;
/// How many of the oldest runs a notice is compared with.
const MAX_SEARCHED: usize = 1000;
/// Stands for the receivers of an opening message that names none.
const SOMEONE: &str = "(anyone)";

/// The first message of a run.
#[derive(Clone, Debug)]
struct Opening {
    position: usize,
    origin: Arc<Origin>,
    /// How many of the runs that it began have a receiver that does not exist, if it is not known which.
    undelivered: usize,
}

/// What the referee makes of one message.
#[derive(Debug, Default)]
pub(super) struct Ruling {
    pub error: Option<Draft>,
    /// Whether a facilitator that enforced the rules would have delivered it to nobody.
    pub is_refused: bool,
    pub is_move: bool,
    pub begins_run: bool,
}

#[derive(Debug)]
pub(super) struct Runs {
    pub referee: Referee,
    audiences: Audiences,
    openings: BTreeMap<RunId, Opening>,
    /// The asker, responder and label of each question that an `after` has timed out. That ends no run.
    expired: LruCache<[Name; 3], ()>,
    /// The agents for whom a broker has begun a run. A record does not show how such a run goes on.
    brokered: LruCache<Name, ()>,
    /// The time, which passes only in a log.
    now: Timestamp,
    /// Whether any message has begun a run, or been found to break the rules.
    pub has_ruled: bool,
    /// How many open runs were dropped for lack of room.
    pub forgotten: u64,
    /// The moves that have been made, if someone takes them from here.
    pub moves: Option<Vec<Progress>>,
    /// Whether runs may be under way that the referee does not know, because of a gap or of `max_bytes`.
    has_lost_track: bool,
    /// Whether the facilitator has stopped, and no message has come since.
    pub has_stopped: bool,
    max_bytes: usize,
}

impl Default for Runs {
    fn default() -> Self {
        Runs {
            referee: Referee::new(Declarations::stock()),
            audiences: Audiences::default(),
            openings: BTreeMap::new(),
            expired: LruCache::new(MAX_EXPIRED),
            brokered: LruCache::new(MAX_SEARCHED),
            now: Timestamp::UNIX_EPOCH,
            has_ruled: false,
            forgotten: 0,
            moves: None,
            has_lost_track: false,
            has_stopped: false,
            max_bytes: MAX_BYTES,
        }
    }
}

impl Runs {
    pub fn advance(&mut self, now: Timestamp) {
        self.now = self.now.max(now);
        self.referee.advance(self.now);
        self.drop_ended();
    }

    pub fn leave(&mut self, agent: &str) {
        self.referee.leave(agent);
        self.drop_ended();
    }

    /// Stops following the open runs, which may have made any moves in a gap.
    pub fn handle_gap(&mut self) {
        self.audiences = Audiences::default();
        self.lose_track();
    }

    /// Ends the runs of a facilitator that has stopped, now that its log goes on.
    pub fn note_restart(&mut self) {
        if std::mem::take(&mut self.has_stopped) {
            self.referee.forget_runs();
            self.openings.clear();
        }
    }

    fn lose_track(&mut self) {
        self.referee.forget_runs();
        self.openings.clear();
        self.has_lost_track = true;
    }

    /// Takes out of a verdict all that a run which is not being followed could explain. Returns whether
    /// there was any.
    fn allow_for_unknown_runs(&self, verdict: &mut Verdict, message: &Message) -> bool {
        let before = verdict.steps.len() + verdict.violations.len();
        verdict.violations.retain(|violation| !violation.is_opening);
        let is_linked = message.reply_to().is_some()
            || conversation_of(message).is_some()
            || self.referee.assumed_protocol.is_some();
        let verb = Verb::bare(message.performative().verb());
        // Where a protocol's first verb can come again, this may be no first message.
        let may_come_later = self.referee.named_protocol(message).is_some_and(|protocol| {
            let mut later = protocol.moves.iter().filter(|step| step.from != protocol.start);
            later.any(|step| step.template().is_some_and(|it| it.verb == verb))
        });
        if is_linked && may_come_later {
            verdict.steps.retain(|step| !step.begins());
        }
        verdict.steps.len() + verdict.violations.len() < before
    }

    fn drop_ended(&mut self) {
        while let Some(event) = self.referee.poll_event() {
            let run = match event {
                RunEvent::Expired { run, next } => {
                    for sent in run.labels.iter().filter(|sent| !sent.is_answered).cloned() {
                        self.expired.insert([sent.sender, sent.receiver, sent.label], ());
                    }
                    if !run.protocol.states[next].is_end {
                        continue;
                    }
                    run
                }
                RunEvent::Left { run, .. } => run,
                RunEvent::Limited { run, .. } => {
                    self.forgotten += 1;
                    run
                }
            };
            self.openings.remove(&run.id);
        }
    }

    /// Ends the runs that a message from the facilitator shows to be over.
    pub fn follow_notice(&mut self, message: &Message) {
        if self.openings.is_empty() {
            return;
        }
        let (Some(notice), Some(told)) = (Notice::read(message), message.recipient()) else {
            return;
        };
        let is_of_round = message.verb() == Verb::Eos;
        for (agent, failure) in notice.failures() {
            let label = message.reply_to().unwrap_or_default();
            let question = [told.into(), agent.clone(), label.into()];
            match failure {
                // The agent's own word was judged when it came, and a refused message is in no run.
                Failure::Remote(_) | Failure::Violation(_) => {}
                Failure::Timeout if self.expired.remove(&question).is_some() => {}
                Failure::Disconnected if !is_of_round => self.leave(agent.as_str()),
                _ => {
                    if let Some(run) = self.referee.fail_question(told, agent.as_str(), label) {
                        self.openings.remove(&run.id);
                    }
                }
            }
        }
        if let Some(run) = self.ended_by_limit(message) {
            self.referee.end_run(run);
            self.openings.remove(&run);
        }
    }

    /// The run that a notice says a limit has ended. Limits end the oldest runs. Each agent is told,
    /// and only the notice to the first one counts here.
    fn ended_by_limit(&self, notice: &Message) -> Option<RunId> {
        let (text, told) = (notice.performative(), notice.recipient()?);
        if !text.get("reason")?.is("too-large") || notice.reply_to().is_some() {
            return None;
        }
        let protocol = text.get("protocol")?.text();
        let run = self.referee.runs().take(MAX_SEARCHED).find(|run| {
            run.protocol.name().eq_ignore_ascii_case(&protocol)
                && run.agents.iter().flatten().any(|agent| *agent == told)
                && run.address.conversations().next().as_deref() == conversation_of(notice)
        })?;
        (*run.agents.iter().flatten().next()? == told).then_some(run.id)
    }

    /// Judges an agent's message, and makes its moves.
    pub fn add(&mut self, threads: &Threads, record: &Record, position: usize) -> Ruling {
        if matches!(record.message.verb(), Verb::BrokerOne | Verb::BrokerAll)
            && let Some(question) = brokered_question(&record.message)
            && question.performative().get("protocol").is_some()
        {
            self.brokered.insert(record.message.sender().into(), ());
        }
        if !self.may_concern(&record.message) {
            return Ruling::default();
        }
        if self.follow_platform_failure(&record.message) {
            return Ruling::default();
        }
        let receivers = record.receivers.as_deref().unwrap_or_default();
        let redirected =
            threads.timeline.as_sent_to_asker(&record.message, receivers).map(|(reply, asker)| {
                let receivers = record.receivers.as_ref().map(|_| vec![asker]);
                Record::new(reply, receivers, record.time, record.line)
            });
        let record = redirected.as_ref().unwrap_or(record);
        // A log has the message inside a wrapper on a line of its own.
        let is_plain = record.receivers.is_none();
        let inner = is_plain.then(|| passed_on(&record.message));
        let message = inner.as_ref().unwrap_or(&record.message);
        if is_command(message) {
            return Ruling::default();
        }
        let known = self.audiences.receivers(threads, &self.referee, record, message);
        if is_plain && self.audiences.has_calls() {
            self.join_calls(message, known.as_deref().unwrap_or_default());
            self.audiences.note_label(message);
        }
        let mut verdict = match &known {
            Some(names) => self.referee.judge(message, names.iter().map(Name::as_str)),
            None => self.referee.judge(message, [SOMEONE]),
        };
        let parties = [Some(message.sender()), message.recipient()];
        if parties.into_iter().flatten().any(|it| self.brokered.contains_key(&Name::from(it))) {
            verdict.violations.retain(|violation| !violation.is_opening);
        }
        let is_stopped = record.receivers.as_deref().is_some_and(|names| names == [FACILITATOR]);
        let left_out = left_out(threads, record);
        if !left_out.is_empty() {
            let refused = self.referee.judge(message, left_out).violations;
            // One who is in no run may have left the group, which a log does not show.
            verdict
                .violations
                .extend(refused.into_iter().filter(|it| is_stopped || !it.is_opening));
        }
        let may_be_move = self.has_lost_track && self.allow_for_unknown_runs(&mut verdict, message);
        // A question in a gap may have had an `:aspect`, and no ontology describes the answer to that.
        if threads.timeline.has_gap()
            && message.reply_to().is_some_and(|it| threads.timeline.label_use(it, None).is_none())
        {
            verdict.violations.retain(|it| it.code() != Code::OffOntology.as_str());
        }
        let begins_run = verdict.steps.iter().any(Step::begins);
        let reached = known.as_ref().map_or(1, Vec::len);
        let ruling = Ruling {
            error: verdict.violations.first().map(|it| explain(it, message, reached > 1)),
            is_refused: verdict.violations.len() >= reached.max(1)
                || verdict.violations.iter().any(|it| it.receiver.is_none()),
            is_move: begins_run
                || may_be_move
                || verdict.steps.iter().any(|step| step.run().is_some()),
            begins_run,
        };
        self.has_ruled |= ruling.error.is_some();
        if is_stopped && (reached > 0 || ruling.is_refused) {
            // It was meant for an agent, and was stopped on the way.
            return ruling;
        }
        if begins_run && known.is_none() {
            self.audiences.add_call(message, record.line, position);
        }
        let mut steps = verdict.steps;
        steps.retain(|step| step.receiver != SOMEONE);
        self.play(steps, message, record.line, position);
        ruling
    }

    /// Ends the run whose receiver a FIPA platform says does not exist. Returns false for any other
    /// message, and for the platform's failure in a run of its own.
    fn follow_platform_failure(&mut self, message: &Message) -> bool {
        let Some(words) = platform_failure(message) else { return false };
        let runs = self.referee.runs_quoted_by(message);
        let has = |run: &RunView, name: &str| run.agents.iter().flatten().any(|it| *it == name);
        if runs.iter().any(|run| has(run, message.sender())) {
            return false;
        }
        let mut others =
            words.iter().filter(|word| message.recipient().is_none_or(|it| **word != it));
        let named = others.find_map(|word| runs.iter().find(|it| has(it, word.as_str())));
        if let (Some(run), _) | (None, [run]) = (named, &runs[..]) {
            self.referee.end_run(run.id);
            self.openings.remove(&run.id);
            return true;
        }
        for run in runs {
            if let Some(opening) = self.openings.get_mut(&run.id) {
                opening.undelivered += 1;
            }
        }
        true
    }

    /// Most traffic names nothing that is declared, and this spares it all further work.
    fn may_concern(&self, message: &Message) -> bool {
        self.has_ruled
            || self.audiences.has_calls()
            || self.referee.declarations.ontologies().len() > 0
            || is_facilitator_verb(message.verb())
            || self.referee.named_protocol(message).is_some()
    }

    /// Begins a run for a sender that shows, by its answer, that it got an unaddressed opening.
    fn join_calls(&mut self, message: &Message, receivers: &[Name]) {
        let is_assumed = self.referee.assumed_protocol.is_some();
        for caller in receivers {
            let Some(call) = self.audiences.join(message, caller, is_assumed) else { continue };
            let (opening, line, position) = (call.message.clone(), call.line, call.position);
            let mut steps = self.referee.judge(&opening, [message.sender()]).steps;
            steps.retain(|step| step.begins());
            self.play(steps, &opening, line, position);
        }
    }

    fn play(
        &mut self,
        steps: impl IntoIterator<Item = Step>,
        message: &Message,
        line: u64,
        position: usize,
    ) {
        let mut origin = None;
        for step in steps {
            let receiver = step.receiver.clone();
            let Some(played) = self.referee.play(step, message, self.now) else { continue };
            if let Some(moves) = &mut self.moves {
                moves.push(Progress::after(&receiver, &played, &self.referee));
            }
            self.has_ruled = true;
            self.audiences.note_move(message, &receiver);
            if played.is_over {
                self.openings.remove(&played.run);
            } else if played.is_first {
                let origin = origin.get_or_insert_with(|| Arc::new(Origin::of(message, line)));
                self.openings.insert(
                    played.run,
                    Opening { position, origin: origin.clone(), undelivered: 0 },
                );
            }
        }
        self.drop_ended();
        if self.referee.bytes() > self.max_bytes {
            self.forgotten += self.openings.len() as u64;
            self.lose_track();
        }
    }

    /// The error of a declaration that would change the rules by which its own file is judged.
    pub fn replaces_assumed(&self, declaration: &Message) -> Option<Draft> {
        let (referee, text) = (&self.referee, declaration.performative());
        let (known, name) = (&referee.declarations, text.get("name")?.text());
        let protocol = referee.assumed_protocol.as_ref().and_then(|it| known.protocol(it.as_str()));
        let ontology = referee.assumed_ontology.as_ref().and_then(|it| known.ontology(it.as_str()));
        let is_replaced = if Declarations::is_protocol(declaration) {
            protocol.is_some_and(|it| {
                it.name == *name && it.source.get("content") != text.get("content")
            })
        } else {
            let own = protocol.and_then(|it| it.ontology.as_ref());
            ontology.into_iter().chain(own).any(|it| it.name().eq_ignore_ascii_case(&name))
        };
        let problem = format!("this file is judged by `{name}`, so it cannot declare that anew");
        is_replaced.then(|| Draft::new(Code::BadDeclaration, problem).help("leave this out"))
    }

    /// The error of a file in which the protocol or ontology that was assumed has checked nothing.
    pub fn vain_assumption(&self) -> Option<Draft> {
        let referee = &self.referee;
        let known = &referee.declarations;
        let undeclared = |kind, name: &Name, known: Vec<&str>| {
            let draft =
                Draft::new(Code::BadDeclaration, format!("no {kind} is declared as `{name}`"));
            Some(match nearest(name.as_str(), known) {
                Some(meant) => draft.help(&format!("did you mean `{meant}`?")),
                None => draft.help("give the file that declares it with --define"),
            })
        };
        if let Some(name) = &referee.assumed_ontology
            && known.ontology(name.as_str()).is_none()
        {
            return undeclared("ontology", name, known.ontologies().map(|it| it.name()).collect());
        }
        let name = referee.assumed_protocol.as_ref()?;
        if known.protocol(name.as_str()).is_none() {
            return undeclared("protocol", name, known.protocols().map(|it| it.name()).collect());
        }
        let problem = format!("there is no run of {name} here");
        (!self.has_ruled && !self.has_lost_track).then(|| Draft::new(Code::OffProtocol, problem))
    }

    /// A finding at the first message of each run that is not over, by its position.
    pub fn unfinished(&self) -> BTreeMap<usize, Finding> {
        let mut by_opening: BTreeMap<usize, (&Opening, Vec<RunId>)> = BTreeMap::new();
        for (id, opening) in &self.openings {
            by_opening.entry(opening.position).or_insert((opening, Vec::new())).1.push(*id);
        }
        let mut findings = BTreeMap::new();
        for (position, (opening, ids)) in by_opening {
            let Some(run) = self.referee.run(ids[0]) else { continue };
            if ids.len() <= opening.undelivered {
                continue;
            }
            findings
                .insert(position, unfinished(&run, ids.len() - 1).at(&opening.origin, position));
        }
        findings
    }
}

/// The members of a message's group who, by the log, did not get it.
fn left_out<'a>(threads: &'a Threads, record: &Record) -> Vec<&'a str> {
    let message = &record.message;
    let members = message.recipient().and_then(|name| threads.members(name));
    let (Some(members), Some(reached), None) = (members, &record.receivers, message.reply_to())
    else {
        return Vec::new();
    };
    let reached: HashSet<_> = reached.iter().collect();
    let absent = members.iter().filter(|it| !reached.contains(it) && **it != message.sender());
    absent.map(Name::as_str).collect()
}

/// The message that the facilitator would pass on for this one.
fn passed_on(message: &Message) -> Message {
    let message = without_forwards(message);
    let is_wrapper =
        matches!(message.verb(), Verb::Broadcast | Verb::RecruitOne | Verb::RecruitAll)
            && message.recipient().is_none_or(|name| name.eq_ignore_ascii_case(FACILITATOR));
    // A wrapper's own ontology is checked on the message inside.
    let is_opened = is_wrapper && !message.indexed().has(Slot::Ontology);
    is_opened.then(|| wrapped(&message)).flatten().unwrap_or_else(|| message.into_owned())
}

/// Whether it asks the facilitator for a service, and so is in no ontology that is merely assumed.
fn is_command(message: &Message) -> bool {
    message.recipient().is_some_and(|name| name.eq_ignore_ascii_case(FACILITATOR))
        && !is_facilitator_verb(message.verb())
        && message.reply_to().is_none()
        && !message.indexed().has(Slot::Ontology)
}

fn explain(violation: &Violation, message: &Message, is_for_several: bool) -> Draft {
    let code = Code::named(violation.code()).unwrap_or(Code::OffProtocol);
    let problem = match &violation.receiver {
        Some(receiver) if is_for_several => format!("to {receiver}: {violation}"),
        _ => violation.to_string(),
    };
    let (draft, text) = (Draft::new(code, problem), message.performative());
    let draft = match &violation.span {
        Some(span) => draft.marking_at(text.as_str(), span.clone()),
        None => draft.marking(text.verb()),
    };
    match violation.state() {
        Some(state) if code == Code::OffProtocol && !violation.is_opening => {
            draft.help(&format!("this makes no move, so the run stays in `{state}`"))
        }
        _ => draft,
    }
}

/// `others` is how many more unfinished runs began with the same message.
fn unfinished(run: &RunView, others: usize) -> Draft {
    let (protocol, agents) = (&run.protocol, list(run.agents.iter().flatten()));
    let (name, state) = (protocol.name(), protocol.state_name(run.state));
    let mut problem =
        format!("this run of {name} between {agents} stops in `{state}`, which is no end");
    if others > 0 {
        problem += &format!("; {others} more that began here did not end either");
    }
    let next = protocol.moves_from(run.state).filter(|(_, step)| step.template().is_some());
    let next = Vec::from_iter(next.map(|(_, step)| format!("`{}`", protocol.describe(step))));
    let draft = Draft::new(Code::Unfinished, problem);
    if next.is_empty() {
        return draft.help("only time ends this state, and time passes only in a log");
    }
    draft.help(&format!("next could have come {}", either(&next)))
}

#[cfg(test)]
mod tests {
    use super::super::Linter;
    use super::*;
    use crate::logs::recording::Recording;
    use crate::logs::transcript::Transcript;

    #[test]
    fn runs_past_the_limit_are_counted_and_their_later_messages_are_not_blamed() {
        let mut text = String::new();
        let mut say = |verb: &str, ends: &str, label: &str, runs: std::ops::Range<u32>| {
            for n in runs {
                text += &format!("({verb} {ends} :protocol fipa-request {label} q{n})\n");
            }
        };
        let (there, back) = (":sender a :receiver b", ":sender b :receiver a");
        say("request", there, ":reply-with", 0..100);
        say("agree", back, ":in-reply-to", 0..100);
        say("inform", back, ":in-reply-to", 0..100);
        // A run that begins afterwards is still followed.
        say("request", there, ":reply-with", 100..101);
        say("propose", back, ":in-reply-to", 100..101);
        say("inform", back, ":in-reply-to", 100..101);
        let mut linter = Linter::new();
        linter.runs.max_bytes = 30_000;
        let events = Recording::new(Transcript::new(text.as_bytes()));
        let mut found: Vec<_> = events.flat_map(|event| linter.add(&event.unwrap())).collect();
        found.extend(linter.unfinished());
        assert_eq!(
            Vec::from_iter(found.iter().map(|it| (it.line, it.code))),
            [(302, Code::OffProtocol)]
        );
        assert!(linter.forgotten() >= 50, "{}", linter.forgotten());
    }
}
