//! Plays the same random traffic through a `Bus`, a `Facilitator` and a timeline, and checks that
//! they find the same questions with the same endings.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::bus::AgentHandle;
use crate::conversation::{Ending, FACILITATOR, Failure, ReplyKind, read_summary};
use crate::facilitator::{self, ConnectionId, Effect, Facilitator, Peer, Trace, Via};
use crate::logs::timeline::{Record, Role, Timeline};
use crate::router::AskError;
use crate::{Bus, Level, Message, Name, Timestamp};

const SCRIPTS: usize = 50;
const ASKERS: [&str; 2] = ["ann", "abe"];
const RESPONDERS: [&str; 3] = ["x", "y", "z"];
/// Each group's name is the names of its members.
const GROUPS: [&str; 4] = ["xy", "xz", "yz", "xyz"];
/// There are few labels, so they are often used again while they are open.
const LABELS: [&str; 2] = ["p", "q"];
const REPLIES: [&str; 11] = [
    "tell",
    "tell",
    "tell",
    "eos",
    "agree",
    "tell :acknowledgement t",
    "sorry",
    "refuse",
    "error",
    "failure",
    "not-understood",
];
/// A deadline that no script reaches.
const LONG: Duration = Duration::from_secs(3600);
/// A deadline that passes before the next step.
const SHORT: Duration = Duration::from_millis(1);

#[derive(Clone, Debug)]
struct Ask {
    asker: &'static str,
    verb: &'static str,
    /// With more than one, it is a round.
    responders: Vec<&'static str>,
    label: &'static str,
    timeout: Duration,
}

#[derive(Clone, Debug)]
enum Step {
    Ask(Ask),
    /// Its sender may not have been asked, or may have finished.
    Reply {
        sender: &'static str,
        verb: &'static str,
        asker: Option<&'static str>,
        label: &'static str,
    },
    /// The agent leaves, and another takes its name.
    Leave(&'static str),
}

fn step() -> impl Strategy<Value = Step> {
    let ask = |labels: &'static [&str], timeout| {
        let verbs = select(&["ask-one", "ask-all", "stream-all", "stream-about", "cfp"]);
        let responders = prop_oneof![subsequence(&RESPONDERS, 1), subsequence(&RESPONDERS, 2..=3)];
        (select(&ASKERS), verbs, responders, select(labels)).prop_map(
            move |(asker, verb, responders, label)| {
                Step::Ask(Ask { asker, verb, responders, label, timeout })
            },
        )
    };
    let asker = proptest::option::weighted(0.8, select(&ASKERS));
    let label = prop_oneof![9 => select(&LABELS), 1 => Just("short")];
    let reply = (select(&RESPONDERS), select(&REPLIES), asker, label)
        .prop_map(|(sender, verb, asker, label)| Step::Reply { sender, verb, asker, label });
    prop_oneof![
        6 => ask(&LABELS, LONG),
        1 => ask(&["short"], SHORT),
        30 => reply,
        1 => select(&RESPONDERS).prop_map(Step::Leave),
    ]
}

/// The same scripts on every run.
fn scripts() -> Vec<Vec<Step>> {
    let mut runner = TestRunner::deterministic();
    let script = proptest::collection::vec(step(), 20..80);
    (0..SCRIPTS).map(|_| script.new_tree(&mut runner).unwrap().current()).collect()
}

impl Step {
    /// The step's message, whose content is the step's number. A question also has that number as
    /// its `:conversation-id`, which the facilitator's notices repeat and the timeline ignores.
    fn message(&self, number: usize) -> Message {
        let text = match self {
            Step::Ask(Ask { asker, verb, responders, label, timeout }) => format!(
                "({verb} :sender {asker} :receiver {} :reply-with {label} :timeout {} \
                 :conversation-id {number} :content {number})",
                responders.concat(),
                timeout.as_secs_f64(),
            ),
            Step::Reply { sender, verb, asker, label } => {
                let receiver = asker.map(|name| format!(":receiver {name}")).unwrap_or_default();
                format!(
                    "({verb} :sender {sender} {receiver} :in-reply-to {label} :content {number})"
                )
            }
            Step::Leave(agent) => format!("(unregister :sender {agent} :name {agent})"),
        };
        text.parse().unwrap()
    }
}

fn number_in(message: &Message, parameter: &str) -> usize {
    message.performative().get(parameter).unwrap().as_str().parse().unwrap()
}

/// What became of one question.
#[derive(Debug, Default, PartialEq)]
struct Outcome {
    /// Each responder's ending, as a word.
    endings: BTreeMap<String, &'static str>,
    /// The step numbers of its answers and rows.
    answers: Vec<usize>,
}

/// The outcomes of a script's questions, by their step numbers.
type Outcomes = BTreeMap<usize, Outcome>;

fn word(ending: &Ending) -> &'static str {
    match ending {
        Ending::Answered => "answered",
        Ending::Declined => "declined",
        Ending::Failed(failure) => failure.reason(),
    }
}

/// Asks on a bus, and blocks until the question is over.
fn ask_on_bus(asker: &AgentHandle, ask: &Ask, question: Message) -> Outcome {
    let mut endings: BTreeMap<_, _> =
        ask.responders.iter().map(|name| (name.to_string(), "answered")).collect();
    let mut answers = Vec::new();
    // `ask` returns at a stream's first row, so a stream needs `ask_many`.
    if ask.responders.len() > 1 || ask.verb.starts_with("stream") {
        let round = asker.ask_many(ask.responders.iter().copied(), question, ask.timeout);
        answers = round.answers;
        endings.extend(round.declined.iter().map(|name| (name.to_string(), "declined")));
        endings.extend(round.failed.iter().map(|(name, why)| (name.to_string(), why.reason())));
    } else {
        match asker.ask(question, ask.timeout) {
            Ok(answer) => answers.push(answer),
            Err(AskError::Declined(name)) => _ = endings.insert(name.to_string(), "declined"),
            Err(AskError::Failed(name, why)) => _ = endings.insert(name.to_string(), why.reason()),
        }
    }
    answers.retain(|answer| ReplyKind::of(answer) == ReplyKind::Answer);
    Outcome { endings, answers: answers.iter().map(|each| number_in(each, "content")).collect() }
}

fn play_on_bus(script: &[Step]) -> Outcomes {
    let mut settings = crate::bus::Settings::default();
    settings.breaker.failures = 0;
    let bus = Bus::with_settings(settings);
    let join = |name| (name, bus.join(name, Level::Operational).unwrap());
    let askers = BTreeMap::from(ASKERS.map(join));
    thread::scope(|scope| {
        // These are dropped if the test fails, which ends the threads' questions.
        let mut responders = BTreeMap::from(RESPONDERS.map(join));
        let mut outcomes = Outcomes::new();
        let mut threads = Vec::new();
        for (number, step) in script.iter().enumerate() {
            let message = step.message(number);
            match step {
                Step::Ask(ask) => {
                    let asker = &askers[ask.asker];
                    if ask.timeout == SHORT {
                        outcomes.insert(number, ask_on_bus(asker, ask, message));
                        for name in &ask.responders {
                            responders[name].receive();
                        }
                        continue;
                    }
                    threads.push((number, scope.spawn(move || ask_on_bus(asker, ask, message))));
                    for name in &ask.responders {
                        let received = responders[name].receive_within(Duration::from_secs(60));
                        assert_eq!(number_in(&received.unwrap(), "content"), number);
                    }
                }
                Step::Reply { sender, .. } => responders[sender].send(message).unwrap(),
                Step::Leave(name) => {
                    responders.remove(name);
                    responders.extend([join(name)]);
                }
            }
        }
        drop(responders);
        outcomes.extend(threads.into_iter().map(|(at, thread)| (at, thread.join().unwrap())));
        outcomes
    })
}

/// A facilitator, and a timeline that reads its traces. They are compared after every message.
struct Recording {
    facilitator: Facilitator,
    connection: ConnectionId,
    now: Timestamp,
    timeline: Timeline,
    /// Each question's position in the timeline, by its step number.
    positions: BTreeMap<usize, usize>,
    /// The step numbers of the answers that the timeline found, by their question's position.
    answers: BTreeMap<usize, Vec<usize>>,
    /// The endings that the facilitator's notices gave, by their question's step number.
    announced: BTreeMap<usize, BTreeMap<String, &'static str>>,
    roles: Vec<Role>,
}

impl Recording {
    fn of(script: &[Step]) -> Self {
        let mut settings = facilitator::Settings { trace: true, ..Default::default() };
        settings.breaker.failures = 0;
        let mut facilitator = Facilitator::new(settings);
        let mut recording = Recording {
            connection: facilitator.connect(Peer::InProcess),
            facilitator,
            now: Timestamp::UNIX_EPOCH,
            timeline: Timeline::default(),
            positions: BTreeMap::new(),
            answers: BTreeMap::new(),
            announced: BTreeMap::new(),
            roles: Vec::new(),
        };
        for name in ASKERS.into_iter().chain(RESPONDERS) {
            recording.register(name);
        }
        for (number, step) in script.iter().enumerate() {
            if let Step::Ask(_) = step {
                recording.positions.insert(number, recording.timeline.next_position());
            }
            recording.send(&step.message(number));
            match step {
                Step::Ask(ask) if ask.timeout == SHORT => recording.wait(SHORT * 2),
                Step::Leave(name) => recording.register(name),
                _ => {}
            }
        }
        recording
    }

    fn register(&mut self, name: &str) {
        let groups: Vec<_> = GROUPS.into_iter().filter(|group| group.contains(name)).collect();
        let text = format!("(register :sender {name} :name {name} :group ({}))", groups.join(" "));
        self.send(&text.parse().unwrap());
    }

    fn send(&mut self, message: &Message) {
        self.facilitator.handle(self.connection, message.performative().clone(), self.now);
        self.read_traces();
    }

    fn wait(&mut self, duration: Duration) {
        self.now = self.now + duration;
        self.facilitator.advance(self.now);
        self.read_traces();
    }

    fn read_traces(&mut self) {
        while let Some(effect) = self.facilitator.poll_effect() {
            if let Effect::Passed(trace) = effect {
                self.read_trace(&trace);
            }
        }
        while self.facilitator.take_mail(self.connection).is_some() {}
        self.compare_open_questions();
    }

    fn read_trace(&mut self, trace: &Trace) {
        let message = &trace.message;
        assert_ne!(trace.via, Via::Refused, "{message}");
        let is_notice = message.sender() == FACILITATOR;
        if is_notice {
            self.compare_notice(message);
        }
        let link = self.timeline.add(Record::new(message, &trace.delivered_to));
        let counted = link.filter(|link| matches!(link.role, Role::Reply | Role::Progress));
        assert_eq!(counted.is_some(), trace.answers.is_some(), "{message}: {link:?}");
        self.roles.extend(link.map(|link| link.role));
        if let Some(link) = counted
            && ReplyKind::of(message) == ReplyKind::Answer
        {
            self.answers.entry(link.to).or_default().push(number_in(message, "content"));
        }
    }

    /// Checks that the timeline has found a notice's endings by itself, before it reads the notice.
    /// Only a time-out is news to it.
    fn compare_notice(&mut self, notice: &Message) {
        let number = number_in(notice, "conversation-id");
        let question = self.timeline.question(self.positions[&number]).unwrap();
        let endings = read_summary(notice).unwrap_or_else(|| {
            let reason = notice.performative().get("reason").unwrap().text();
            let failed = Ending::Failed(Failure::from_reason(&reason, "").unwrap());
            question.responders().map(|(name, _)| (name.clone(), failed.clone())).collect()
        });
        let endings = endings.iter().map(|(name, end)| (name.to_string(), word(end))).collect();
        assert!(self.announced.insert(number, endings).is_none(), "it ended twice: {notice}");
        if notice.to_string().contains("timeout") && !question.is_over() {
            return;
        }
        assert_eq!(self.outcome(number).endings, self.announced[&number], "{notice}");
    }

    fn compare_open_questions(&self) {
        let describe = |asker: &Name, label: &Name, mut silent: Vec<&str>| {
            silent.sort_unstable();
            format!("{label}: {asker} waits for {silent:?}")
        };
        let mut live = Vec::new();
        for open in self.facilitator.open_questions(usize::MAX) {
            let silent = open.waiting_for.iter().map(Name::as_str).collect();
            live.push(describe(&open.asker, &open.label, silent));
        }
        let mut recorded = Vec::new();
        for position in self.positions.values() {
            let question = self.timeline.question(*position).unwrap();
            if !question.is_over() {
                let silent = question.silent().map(Name::as_str).collect();
                recorded.push(describe(&question.asker, &question.label, silent));
            }
        }
        live.sort();
        recorded.sort();
        assert_eq!(recorded, live);
    }

    /// The outcome that the timeline gives a question.
    fn outcome(&self, number: usize) -> Outcome {
        let position = self.positions[&number];
        let responders = self.timeline.question(position).unwrap().responders();
        Outcome {
            endings: responders
                .map(|(name, ending)| (name.to_string(), ending.map_or("silent", word)))
                .collect(),
            answers: self.answers.get(&position).cloned().unwrap_or_default(),
        }
    }

    /// The timeline's outcomes, once every question is over.
    fn outcomes(&self) -> Outcomes {
        assert!(self.facilitator.open_questions(1).is_empty());
        for (number, endings) in &self.announced {
            assert_eq!(self.outcome(*number).endings, *endings, "question {number}");
        }
        self.positions.keys().map(|number| (*number, self.outcome(*number))).collect()
    }
}

#[test]
fn a_bus_a_facilitator_and_a_timeline_find_the_same_endings() {
    let mut endings = Vec::new();
    let mut roles = Vec::new();
    for mut script in scripts() {
        script.extend(RESPONDERS.map(Step::Leave));
        let recording = Recording::of(&script);
        let outcomes = recording.outcomes();
        assert_eq!(play_on_bus(&script), outcomes, "{script:?}");
        endings.extend(outcomes.into_values().flat_map(|outcome| outcome.endings.into_values()));
        roles.extend(recording.roles);
    }
    for ending in ["answered", "declined", "remote-error", "disconnected", "timeout"] {
        assert!(endings.contains(&ending), "no script has the ending {ending}");
    }
    for role in [Role::Reply, Role::Progress, Role::Late, Role::Bystander] {
        assert!(roles.contains(&role), "no script has a reply that is {role:?}");
    }
}

/// A bus keeps real time, so it takes no part here.
#[test]
fn a_facilitator_and_a_timeline_agree_when_half_answered_questions_time_out() {
    for script in scripts() {
        let mut recording = Recording::of(&script);
        recording.wait(LONG * 2);
        for outcome in recording.outcomes().values() {
            assert!(outcome.endings.values().all(|ending| *ending != "silent"), "{script:?}");
        }
    }
}
