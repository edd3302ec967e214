//! Three nodes in simulated time, on a network that loses frames and cuts nodes off.

use std::collections::{HashMap, VecDeque};
use std::task::Waker;
use std::time::Duration;

use super::claims::ClaimResult;
use crate::facilitator::{ConnectionId, Facilitator, Peer, Settings};
use crate::message::{Message, Timestamp, Verb};

const NODES: usize = 3;

struct World {
    nodes: Vec<(Facilitator, ConnectionId)>,
    now: Timestamp,
    frames: VecDeque<(usize, Vec<u8>)>,
    revision: u64,
    chance: u64,
    mail: Vec<(usize, Message)>,
}

impl World {
    /// Node n has the one agent an.
    fn new(seed: u64) -> Self {
        let node = |n: usize| {
            let mut settings = Settings::default();
            settings.breaker.failures = 0;
            let mut node = Facilitator::new(settings);
            let connection = node.connect(Peer::InProcess);
            node.handle(
                connection,
                format!("(register :name a{n})").parse().unwrap(),
                Timestamp::UNIX_EPOCH,
            );
            node.enter_space(
                &n.to_string(),
                "",
                [(); 3].map(|()| Waker::noop().clone()),
                |_, _| String::new(),
            )
            .unwrap();
            (node, connection)
        };
        let nodes = (0..NODES).map(node).collect();
        let mut world = World {
            nodes,
            now: Timestamp::UNIX_EPOCH,
            frames: VecDeque::new(),
            revision: 0,
            chance: seed,
            mail: Vec::new(),
        };
        (0..10).for_each(|_| world.step(0));
        world
    }

    fn below(&mut self, bound: usize) -> usize {
        self.chance = self.chance.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.chance >> 33) as usize % bound
    }

    fn send(&mut self, from: usize, text: &str) {
        let (node, connection) = &mut self.nodes[from];
        node.handle(*connection, text.parse().unwrap(), self.now);
    }

    /// A tenth of a second, in which this percentage of frames is lost.
    fn step(&mut self, loss: usize) {
        self.now = self.now + Duration::from_millis(100);
        let (now, ids) = (self.now, ["0", "1", "2"].map(String::from));
        for (n, (node, connection)) in self.nodes.iter_mut().enumerate() {
            node.renew_lease(now + Duration::from_secs(4), now);
            for errand in node.poll_claim_ops() {
                self.revision += 1;
                node.handle_claim_result(errand, ClaimResult::Done(self.revision), now);
            }
            node.note_leases(&ids, now, now);
            let frames = node.poll_frames(300, now).0.into_iter();
            self.frames.extend(frames.map(|(to, frame)| (to.parse().unwrap(), frame)));
            self.mail.extend(
                std::iter::from_fn(|| node.take_mail(*connection)).map(|message| (n, message)),
            );
        }
        while let Some((to, frame)) = self.frames.pop_front() {
            if self.below(100) >= loss {
                self.nodes[to].0.handle_frame(&frame, now);
            }
        }
    }
}

#[test]
fn under_loss_each_message_comes_once_and_in_order_or_is_reported_and_each_question_ends_once() {
    let (mut delivered, mut reported) = (0, 0);
    for seed in 0..30 {
        let (mut world, count, mut handled) = (World::new(seed), 400, 0);
        for n in 0..count + 300 {
            let (from, to) = (world.below(NODES), world.below(NODES));
            if n < count {
                let kind = ["tell :receipt", "ask-one :reply-with"][n % 2];
                world.send(from, &format!("({kind} m{n} :receiver a{to} :content {n})"));
            }
            if n < count && world.below(100) == 0 {
                world.nodes[from].0.isolate(world.now);
            }
            world.step(if n < count { 3 } else { 0 });
            let asked: Vec<_> = world.mail[handled..]
                .iter()
                .filter(|(_, mail)| mail.is_question())
                .cloned()
                .collect();
            handled = world.mail.len();
            for (to, question) in asked {
                world.send(
                    to,
                    &format!(
                        "(tell :in-reply-to {} :receiver {} :content answer)",
                        question.id(),
                        question.sender()
                    ),
                );
            }
        }

        let (mut last, mut came, mut endings) =
            (HashMap::new(), vec![false; count], vec![Vec::new(); count]);
        for (to, mail) in &world.mail {
            match (
                mail.reply_to(),
                mail.content_expr().and_then(|content| content.as_str().parse::<usize>().ok()),
            ) {
                (Some(label), _) => endings[label[1..].parse::<usize>().unwrap()].push(mail.verb()),
                (None, Some(n)) => {
                    assert!(
                        last.insert((mail.sender(), to), n).is_none_or(|before| before < n),
                        "seed {seed}: {mail}"
                    );
                    came[n] = true;
                }
                (None, None) => assert_eq!(mail.verb(), Verb::Error),
            }
        }
        for (n, (came, endings)) in came.into_iter().zip(endings).enumerate() {
            match endings[..] {
                [Verb::Reply | Verb::Tell] if came => delivered += 1,
                // An answer after the end of its question is an ordinary message.
                [Verb::Error] | [Verb::Error, Verb::Tell] => reported += 1,
                _ => panic!("seed {seed}: m{n} came: {came}, and ended with {endings:?}"),
            }
        }
        for (node, _) in &world.nodes {
            assert!(node.nodes().iter().all(|node| node.is_up && node.agents == 1), "seed {seed}");
            assert!(
                node.space.as_ref().unwrap().holds.is_empty() && node.open_questions(1).is_empty(),
                "seed {seed}"
            );
        }
    }
    assert!(delivered > 3000 && reported > 300, "{delivered}, {reported}");
}

#[test]
fn a_message_crosses_once_however_many_it_is_for_and_not_at_all_within_a_node() {
    let mut world = World::new(0);
    (0..20).for_each(|n| world.send(1, &format!("(register :name b{n})")));
    (0..25).for_each(|_| world.step(0));
    world.send(0, "(tell :receiver a0 :content private)");
    world.send(0, "(broadcast :content (tell :content public))");
    let frames = world.nodes[0].0.poll_frames(1 << 20, world.now).0;
    let text: String = frames.iter().map(|(_, frame)| String::from_utf8_lossy(frame)).collect();
    assert_eq!((text.matches("private").count(), text.matches("public").count()), (0, 2));
    world.frames.extend(frames.into_iter().map(|(to, frame)| (to.parse().unwrap(), frame)));
    (0..2).for_each(|_| world.step(0));
    assert_eq!(world.mail.iter().filter(|(to, _)| *to == 1).count(), 21);
}

#[test]
fn a_node_whose_lease_has_run_out_says_nothing_to_the_others() {
    let mut world = World::new(0);
    world.now = world.now + Duration::from_secs(4);
    world.send(0, "(tell :receiver a1 :content stale)");
    let (node, connection) = &mut world.nodes[0];
    assert!(node.poll_frames(1 << 20, world.now).0.is_empty());
    assert!(node.take_mail(*connection).unwrap().to_string().contains("unreachable"));
}
