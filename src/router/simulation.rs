//! Random sends, questions, replies, delays and departures, in simulated time.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::conversation::Closure;
use crate::conversation::{Ending, ReplyMode};
use crate::message::Verb;
use crate::message::{Draft, Level, Message, MessageType, Priority, Timestamp};

const AGENTS: usize = 4;

#[derive(Clone, Debug)]
enum Step {
    Send { from: usize, to: usize, priority: usize },
    Ask { from: usize, to: Vec<usize>, label: u8, millis: u64, retries: u32, is_round: bool },
    Read { agent: usize, answer: u8 },
    Wait { millis: u64 },
    Leave { agent: usize },
}

fn step() -> impl Strategy<Value = Step> {
    let some = proptest::sample::subsequence(Vec::from_iter(0..AGENTS), 1..=AGENTS);
    prop_oneof![
        4 => (0..AGENTS, 0..AGENTS, 0..4_usize).prop_map(|(from, to, priority)| Step::Send { from, to, priority }),
        4 => (0..AGENTS, some, 0..3_u8, 1..300_u64, 0..3_u32, any::<bool>()).prop_map(
            |(from, to, label, millis, retries, is_round)| Step::Ask { from, to, label, millis, retries, is_round }
        ),
        12 => (0..AGENTS, 0..5_u8).prop_map(|(agent, answer)| Step::Read { agent, answer }),
        2 => (0..200_u64).prop_map(|millis| Step::Wait { millis }),
        1 => (0..AGENTS).prop_map(|agent| Step::Leave { agent }),
    ]
}

#[derive(Default)]
struct Tracked {
    asked: Vec<String>,
    sends_allowed: u32,
    ends: u32,
    answerers: Vec<String>,
}

struct World {
    router: Router<u64>,
    agents: Vec<AgentId>,
    now: Timestamp,
    serial: u64,
    questions: HashMap<u64, Tracked>,
    /// The plain messages that were accepted for each agent and not yet read.
    due: HashMap<AgentId, Vec<(Priority, u64)>>,
    copies: HashMap<(AgentId, u64), u32>,
}

impl World {
    fn new() -> Self {
        let capacity = Capacity {
            messages: 6,
            bytes: usize::MAX,
            total_bytes: usize::MAX,
            grace: None,
            questions: 100_000,
        };
        let breaker = BreakerSettings { failures: 3, cooldown: Duration::from_millis(300) };
        let mut world = World {
            router: Router::new(capacity, 1, breaker),
            agents: Vec::new(),
            now: Timestamp::UNIX_EPOCH,
            serial: 0,
            questions: HashMap::new(),
            due: HashMap::new(),
            copies: HashMap::new(),
        };
        world.agents = (0..AGENTS).map(|index| world.arrive(index)).collect();
        world
    }

    fn arrive(&mut self, index: usize) -> AgentId {
        let mailbox = self.router.mail_mut().open();
        self.router.members_mut().add(format!("a{index}").as_str().into(), Location::Local(mailbox))
    }

    fn send(
        &mut self,
        from: usize,
        draft: Draft,
        to: &[AgentId],
        tie: Option<Correlation>,
        ask: Option<Ask<u64>>,
    ) -> Report {
        let message = draft
            .with("n", self.serial)
            .from(&format!("a{from}"), Level::Tactical)
            .at(self.now)
            .build();
        let targets: Vec<Target> = to.iter().map(|agent| Target::from(*agent)).collect();
        let dispatch = Dispatch {
            message: &message,
            channel: ChannelId::LOCAL,
            is_judged: false,
            targets: Some(&targets),
            answers: tie,
            ask: ask.map(Box::new),
        };
        self.router.send(dispatch, self.now).unwrap()
    }

    fn take(&mut self, step: Step) {
        self.serial += 1;
        match step {
            Step::Send { from, to, priority } => {
                let (to, priority) = (self.agents[to], Priority::ALL[priority]);
                let report = self.send(
                    from,
                    Draft::new(MessageType::Information).priority(priority),
                    &[to],
                    None,
                    None,
                );
                assert_eq!(report.delivered.len() + report.refused.len(), 1);
                self.due
                    .entry(to)
                    .or_default()
                    .extend(report.delivered.first().map(|_| (priority, self.serial)));
            }
            Step::Ask { from, to, label, millis, retries, is_round } => {
                let asked = to.iter().map(|index| format!("a{index}")).collect();
                let is_idempotent = label == 0;
                let sends_allowed = if is_idempotent { retries + 1 } else { 1 };
                self.questions
                    .insert(self.serial, Tracked { asked, sends_allowed, ..Tracked::default() });
                let ask = Ask {
                    #[cfg(feature = "cluster")]
                    serial: None,
                    asker: self.agents[from],
                    owner: self.agents[from],
                    own_label: None,
                    may_relabel: true,
                    marks_replies: false,
                    mode: ReplyMode::of(Verb::Other, is_round),
                    answers: Answers::Collected,
                    timeout: Some(Duration::from_millis(millis)),
                    retries,
                    awaits_newcomers: false,
                    protocol: None,
                    has_expired: false,
                    context: self.serial,
                };
                let draft = Draft::new(MessageType::Request)
                    .id(&format!("q{label}"))
                    .meta("idempotent", is_idempotent);
                self.send(
                    from,
                    draft,
                    &Vec::from_iter(to.iter().map(|index| self.agents[*index])),
                    None,
                    Some(ask),
                );
            }
            Step::Read { agent, answer } => _ = self.read(agent, answer),
            Step::Wait { millis } => {
                self.now = self.now + Duration::from_millis(millis);
                self.router.advance(self.now);
            }
            Step::Leave { agent } => {
                let (id, mailbox) = (
                    self.agents[agent],
                    self.router.members().mailbox(self.agents[agent]).unwrap(),
                );
                self.router.remove_member(id, self.now);
                self.router.mail_mut().close(mailbox);
                self.due.remove(&id);
                self.agents[agent] = self.arrive(agent);
            }
        }
        self.check_events();
    }

    fn read(&mut self, index: usize, answer: u8) -> Option<()> {
        let agent = self.agents[index];
        let message = self.router.receive(agent, Default::default())?;
        let number = message.content()["n"].as_u64().unwrap();
        let copies = self.copies.entry((agent, number)).or_default();
        *copies += 1;
        if let Some(question) = self.questions.get(&number) {
            assert!(
                question.asked.contains(&format!("a{index}")) && *copies <= question.sends_allowed
            );
            self.reply(index, &message, answer);
        } else {
            let due = self.due.entry(agent).or_default();
            due.sort_by_key(|(priority, number)| (std::cmp::Reverse(*priority), *number));
            assert_eq!(due.remove(0), (message.priority(), number));
        }
        Some(())
    }

    fn reply(&mut self, index: usize, question: &Message, answer: u8) -> Option<()> {
        let draft =
            [question.response(), question.response(), question.refusal(), question.failure("")];
        let asker = self.router.members().find(question.sender())?;
        let tie = self.router.questions().find(self.agents[index], Some(asker), question.id())?;
        self.send(index, draft.into_iter().nth(answer.into())?, &[asker], Some(tie), None);
        Some(())
    }

    fn check_events(&mut self) {
        while let Some(event) = self.router.poll_event() {
            match event {
                Event::Answer { ask, message } => {
                    let question = self.questions.get_mut(&ask.context).unwrap();
                    let sender = message.sender().to_string();
                    assert!(
                        question.ends == 0
                            && question.asked.contains(&sender)
                            && !question.answerers.contains(&sender)
                    );
                    assert!(ask.mode.is_round || question.answerers.is_empty());
                    question.answerers.push(sender);
                }
                Event::Dropout { .. } => unreachable!("no question here is standing"),
                Event::Notice { .. } => unreachable!("nothing here is declared"),
                Event::Closed(Outcome { ask, endings, closure, .. }) => {
                    let question = self.questions.get_mut(&ask.context).unwrap();
                    question.ends += 1;
                    let listed: HashSet<_> =
                        endings.iter().map(|(name, _)| name.to_string()).collect();
                    assert_eq!(listed.len(), endings.len());
                    assert!(
                        closure != Closure::Exhausted
                            || listed == question.asked.iter().cloned().collect()
                    );
                    let mut answered =
                        endings.iter().filter(|(_, ending)| *ending == Ending::Answered);
                    assert!(
                        answered.all(|(name, _)| question.answerers.contains(&name.to_string()))
                    );
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

    #[test]
    fn every_question_ends_once_and_mail_arrives_once_and_in_order(steps in prop::collection::vec(step(), 1..120)) {
        let mut world = World::new();
        steps.into_iter().for_each(|step| world.take(step));
        world.take(Step::Wait { millis: 60_000 });
        (0..AGENTS).for_each(|agent| while world.read(agent, 0).is_some() {});
        prop_assert!(world.questions.values().all(|question| question.ends == 1));
        prop_assert!(world.due.values().all(Vec::is_empty));
        let router = &world.router;
        prop_assert_eq!((router.questions().len(), router.questions().next_deadline(), router.mail().bytes()), (0, None, 0));
    }
}
