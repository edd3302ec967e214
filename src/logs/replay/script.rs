//! One agent's part in a recording: what it got and what it said, in order.

use std::collections::{HashMap, HashSet};

use super::kinds::{self, Broadcasts};
use super::shape;
use crate::conversation::FACILITATOR;
use crate::filter::Filter;
use crate::message::{Message, Verb};
use crate::syntax::{Expr, Name, Performative};

/// A message of a recording, whoever it concerns.
#[derive(Debug)]
pub(super) struct Passed {
    pub message: Message,
    pub receivers: Vec<Name>,
    pub line: u64,
    /// The position of the earlier message that it replies to.
    pub answers: Option<usize>,
    /// Whether it asks a question that waits for everyone who gets it.
    pub is_round: bool,
}

/// A message that the agent got or said.
#[derive(Debug)]
pub struct Step {
    /// The message as it was recorded, without any token or request for a receipt.
    pub message: Performative,
    pub(super) sender: Name,
    /// Its line in the recording.
    pub line: u64,
    /// Whether the agent said it. If not, it got it.
    pub is_said: bool,
    /// Whether it waits for an answer.
    pub(super) asks: bool,
    /// Whether it had no address, and reached the agent through a subscription.
    pub(super) is_by_subscription: bool,
    /// The earlier step that it replies to.
    pub(super) answers: Option<usize>,
    /// How many gaps the recording has before it.
    gaps_before: usize,
}

impl Step {
    pub(super) fn verb(&self) -> Verb {
        Verb::of(self.message.verb())
    }

    pub(super) fn label(&self, key: &str) -> Option<Expr<'_>> {
        shape::label(&self.message, key)
    }
}

/// One agent's part in a recording.
#[derive(Debug)]
pub struct Script {
    /// The agent.
    pub agent: Name,
    pub(super) steps: Vec<Step>,
    /// What the agent announced on starting. A live agent has usually done so before the replay.
    pub(super) greetings: Vec<Step>,
    /// The agent's groups.
    pub groups: Vec<Name>,
    /// The agent's subscriptions and adverts, with their lines.
    pub interests: Vec<(u64, Performative)>,
    /// The names to play, each with the groups through which the agent reached it.
    pub others: Vec<(Name, Vec<Name>)>,
    /// The lines of each `exit`, `chdir` and `start-module` that the agent got. They are left out.
    pub orders: Vec<u64>,
    /// What the user has left out.
    skipped: Vec<Filter>,
    /// How many gaps the recording has.
    gaps: usize,
}

/// The name under which an agent is played. Some names are only the facilitator's to give.
pub fn playable(name: &Name) -> Name {
    let text = name.as_str().to_ascii_lowercase();
    let is_reserved = text == FACILITATOR || text == "unknown" || text.starts_with("anonymous-");
    if is_reserved { Name::from(&*format!("replay-{text}")) } else { name.clone() }
}

/// Who sent a message. A `register` may say so only by its `:name`.
fn sender(message: &Message) -> Name {
    let text = message.performative();
    let registers = message.verb() == Verb::Register && kinds::is_for_facilitator(text);
    let registered = kinds::name(text, "name").filter(|_| registers);
    registered.unwrap_or_else(|| message.sender().into())
}

/// Everyone who sent or got a message, in order of appearance.
pub(super) fn agents(recording: &[Passed]) -> Vec<Name> {
    let mut seen = HashSet::from([Name::from(FACILITATOR)]);
    let each = recording.iter().flat_map(|it| [vec![sender(&it.message)], it.receivers.clone()]);
    each.flatten().filter(|name| seen.insert(name.clone())).collect()
}

/// Adds the receivers that only a reply reveals: whoever answered a message had got it.
fn add_responders(recording: &mut [Passed]) {
    let mut added = HashSet::new();
    for at in 0..recording.len() {
        let responder = sender(&recording[at].message);
        let Some(question) = recording[at].answers.filter(|&question| question < at) else {
            continue;
        };
        let asker = sender(&recording[question].message);
        // A round does not relay an ending, but it waits for one.
        if recording[question].is_round && recording[at].message.verb().ends_answers() {
            recording[at].receivers.push(asker.clone());
        }
        if responder != FACILITATOR
            && responder != asker
            && added.insert((question, responder.clone()))
        {
            recording[question].receivers.push(responder);
        }
    }
}

impl Script {
    /// What the agent got and said, in order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Drops the steps that a gap parts from the first one, since what the agent says then may depend
    /// on what is missing. Returns the line of the first that is dropped.
    pub fn stop_at_gap(&mut self) -> Option<u64> {
        let gaps_before = self.steps.first()?.gaps_before;
        let end = self.steps.partition_point(|step| step.gaps_before == gaps_before);
        self.steps.drain(end..).next().map(|step| step.line)
    }

    /// Whether a gap follows the last step, and may hold more that the agent said.
    pub(super) fn ends_at_gap(&self) -> bool {
        self.steps.last().is_some_and(|last| last.gaps_before < self.gaps)
    }

    pub(super) fn skips(&self, message: &Message) -> bool {
        self.skipped.iter().any(|filter| filter.matches(message))
    }

    pub(super) fn new(
        agent: Name,
        mut recording: Vec<Passed>,
        gaps: &[usize],
        skipped: Vec<Filter>,
    ) -> Self {
        add_responders(&mut recording);
        let mut script = Script {
            agent,
            steps: Vec::new(),
            greetings: Vec::new(),
            groups: Vec::new(),
            interests: Vec::new(),
            others: Vec::new(),
            orders: Vec::new(),
            skipped,
            gaps: gaps.len(),
        };
        let (mut places, mut left_out) = (HashMap::new(), HashSet::new());
        let (mut broadcasts, mut cast) = (Broadcasts::default(), Cast::default());
        let mut has_subscribed = false;
        for (at, passed) in recording.iter().enumerate() {
            let (message, text) = (&passed.message, passed.message.performative());
            let sender = sender(message);
            let is_said = sender == script.agent;
            let is_copy = broadcasts.is_copy(text);
            if is_said && is_copy {
                continue;
            }
            if kinds::is_for_facilitator(text) && passed.answers.is_none() {
                if is_said {
                    has_subscribed |= matches!(message.verb(), Verb::Subscribe | Verb::Monitor);
                    script.note_set_up(passed);
                }
                continue;
            }
            // The live facilitator makes its own notices. Only a question that it brokered is played.
            if !is_said && (kinds::is_notice(message) || !passed.receivers.contains(&script.agent))
            {
                continue;
            }
            let is_order = !is_said && kinds::is_order(text);
            let gaps_before = gaps.partition_point(|gap| *gap <= at);
            let answers_gap =
                gaps_before > 0 && message.reply_to().is_some() && passed.answers.is_none();
            if is_order
                || answers_gap
                || script.skips(message)
                || passed.answers.is_some_and(|question| left_out.contains(&question))
            {
                script.orders.extend(is_order.then_some(passed.line));
                left_out.insert(at);
                continue;
            }
            let answers = passed.answers.and_then(|question| places.get(&question).copied());
            if is_said && answers.is_none() && kinds::is_for_facilitator(text) {
                continue;
            }
            if is_said {
                cast.add_receivers(passed);
            } else {
                cast.add(&sender, None);
            }
            places.insert(at, script.steps.len());
            script.steps.push(Step {
                message: text
                    .without("receipt")
                    .without("token")
                    .without("delivery")
                    .without("kqml-match"),
                sender,
                line: passed.line,
                is_said,
                asks: kinds::asks(message),
                is_by_subscription: has_subscribed && !is_copy && is_for_subscribers(passed),
                answers,
                gaps_before,
            });
        }
        script.others = cast.members;
        script.others.retain(|(name, _)| *name != script.agent);
        let mut seen = HashSet::new();
        script.interests.retain(|(_, it)| seen.insert(it.as_str().to_string()));
        script.set_greetings_aside();
        script
    }

    fn note_set_up(&mut self, passed: &Passed) {
        let text = passed.message.performative();
        match passed.message.verb() {
            Verb::Register => {
                let Some(groups) = text.get("group") else { return };
                let words = groups.descendants().filter(|it| !it.is_list() && !it.is("nil"));
                self.groups = words.map(|group| Name::from(&*group.text())).collect();
            }
            Verb::Subscribe | Verb::Monitor | Verb::Advertise => {
                let interest = text.without("sender").without("receipt").without("token");
                self.interests.push((passed.line, interest));
            }
            _ => {}
        }
    }

    /// Takes out the unaddressed news that the agent gave before it had got anything.
    fn set_greetings_aside(&mut self) {
        let Some(first) = self.steps.iter().position(|step| !step.is_said) else { return };
        let answered: HashSet<_> = self.steps.iter().filter_map(|step| step.answers).collect();
        let mut places = Vec::new();
        for (at, mut step) in std::mem::take(&mut self.steps).into_iter().enumerate() {
            places.push(self.steps.len());
            step.answers = step.answers.map(|question| places[question]);
            let is_news = !step.asks && step.message.get("receiver").is_none();
            if at < first && is_news && !answered.contains(&at) {
                self.greetings.push(step);
            } else {
                self.steps.push(step);
            }
        }
    }
}

/// Whether nothing but subscriptions and adverts can have decided who got a message.
fn is_for_subscribers(passed: &Passed) -> bool {
    let message = &passed.message;
    message.recipient().is_none()
        && passed.answers.is_none()
        && message.reply_to().is_none()
        && message.channel().is_none()
        && !passed.is_round
        && !matches!(message.verb(), Verb::Forward | Verb::Broadcast)
}

/// The agents to play, in order of appearance, and their groups.
#[derive(Default)]
struct Cast {
    members: Vec<(Name, Vec<Name>)>,
    places: HashMap<Name, usize>,
    memberships: HashSet<(usize, Name)>,
}

impl Cast {
    fn add(&mut self, name: &Name, group: Option<&Name>) {
        let name = playable(name);
        let at = *self.places.entry(name.clone()).or_insert(self.members.len());
        if at == self.members.len() {
            self.members.push((name, Vec::new()));
        }
        if let Some(group) = group.filter(|&group| self.memberships.insert((at, group.clone()))) {
            self.members[at].1.push(group.clone());
        }
    }

    /// Adds those who got a message. If it was addressed to none of them, its address is a group.
    fn add_receivers(&mut self, passed: &Passed) {
        let address = kinds::receiver(passed.message.performative());
        let group = address.filter(|name| *name != FACILITATOR && !passed.receivers.contains(name));
        for name in passed.receivers.iter().filter(|name| **name != FACILITATOR) {
            self.add(name, group.as_ref());
        }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::logs::recording::{Event, Recording};
    use crate::logs::replay::Collector;
    use crate::logs::transcript::Transcript;

    pub fn script(text: &str, agent: &str) -> Script {
        let mut collector = Collector::new();
        for event in Recording::new(Transcript::new(text.as_bytes())) {
            if let Event::Message(record) = event.unwrap() {
                collector.add(&record).unwrap();
            }
        }
        collector.script(agent).unwrap()
    }

    fn lines(script: &Script) -> Vec<(u64, bool)> {
        script.steps.iter().map(|step| (step.line, step.is_said)).collect()
    }

    #[test]
    fn a_part_holds_only_what_its_agent_got_and_said() {
        let script = script(
            "(register :name s :group (g))
             (subscribe :sender s :content (request &key :content (go . *)))
             (tell :sender s :content (module-status ready))
             (request :sender a :content (stay))
             (request :sender a :reply-with q :content (go))
             (tell :sender a :receiver b :content (aside))
             (reply :sender s :in-reply-to q :content (gone))
             (request :sender a :receiver s :reply-with r :content (exit 0))
             (reply :sender s :in-reply-to r :content (bye))",
            "S",
        );
        assert_eq!(lines(&script), [(5, false), (7, true)]);
        assert!(script.steps[0].is_by_subscription);
        assert_eq!(script.steps[1].answers, Some(0));
        assert_eq!((script.greetings.len(), script.interests.len()), (1, 1));
        assert_eq!(script.groups, ["g"]);
        assert_eq!(script.orders, [8]);
        assert_eq!(script.others, [("a".into(), vec![])]);
    }

    #[test]
    fn whoever_answered_a_question_had_got_it() {
        let recording = "(ask-all :sender a :reply-with q :content (p ?x))
            (tell :sender s :in-reply-to q :content (p 1))
            (sorry :sender t :in-reply-to q)";
        assert_eq!(lines(&script(recording, "s")), [(1, false), (2, true)]);
        assert_eq!(lines(&script(recording, "a")), [(1, true), (2, false), (3, false)]);
    }

    #[test]
    fn a_broadcast_is_said_once_and_got_unwrapped() {
        let recording = "(register :name s) (subscribe :sender s :topic t)
            (broadcast :sender a :content (tell :content (hello)))";
        assert_eq!(lines(&script(recording, "a")), [(2, true)]);
        let got = script(recording, "s");
        assert_eq!(got.steps.iter().map(Step::verb).collect::<Vec<_>>(), [Verb::Tell]);
        assert!(!got.steps[0].is_by_subscription);
    }
}
