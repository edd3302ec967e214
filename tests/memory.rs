//! The heap stays near what the facilitator counts. This has a process of its own, since it replaces
//! the allocator.

use std::alloc::System;
use std::net::Ipv4Addr;
use std::time::Duration;

use cap::Cap;
use kqml::Timestamp;
use kqml::facilitator::{ConnectionId, Effect, Facilitator, Peer, Settings};

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

const TOTAL: usize = 8 << 20;
const AGENTS: usize = 20;
/// Dead letters and tombstones have limits of their own, and this traffic makes about this much of them.
const UNCOUNTED: usize = 2 << 20;

struct World {
    facilitator: Facilitator,
    agents: Vec<ConnectionId>,
    now: Timestamp,
    random: fastrand::Rng,
}

impl World {
    fn new() -> Self {
        let (facilitator, random) =
            (Facilitator::new(Settings::default()), fastrand::Rng::with_seed(0));
        World { facilitator, agents: Vec::new(), now: Timestamp::UNIX_EPOCH, random }
    }

    fn send(&mut self, from: ConnectionId, text: &str) {
        self.facilitator.handle(from, text.parse().unwrap(), self.now);
        while self.facilitator.poll_effect().is_some() {}
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random.usize(..bound)
    }

    fn join(&mut self, seat: usize) -> ConnectionId {
        let id = self.facilitator.connect(Peer::Remote(Ipv4Addr::LOCALHOST.into()));
        self.facilitator.handle(id, format!("(register :name a{seat})").parse().unwrap(), self.now);
        id
    }

    /// Sends one message of the kind that `habit` picks, and seats anew whoever has been closed.
    fn step(&mut self, habit: usize, number: usize) {
        let (from, to) = (self.below(AGENTS), self.below(AGENTS));
        let words = "w ".repeat(self.below(30));
        let text = match if self.below(4) == 0 { self.below(6) } else { habit } {
            0 => format!("(tell :receiver a{to} :content ({words}))"),
            1 => format!("(tell :content (news {words}))"),
            2 => format!("(ask-all :reply-with q{number} :timeout 600 :content ({words}))"),
            3 => format!("(subscribe :content (tell &key :content (t{number} . *)))"),
            4 => format!("(ask-one :receiver a{to} :reply-with q{number} :content ({words}))"),
            _ => format!("(monitor :reply-with m{} :content (news . ?rest))", number % 2),
        };
        self.now = self.now + Duration::from_millis(1);
        self.facilitator.handle(self.agents[from], text.parse().unwrap(), self.now);
        // Only half of the agents read.
        if from % 2 == 0 {
            while self.facilitator.take_mail(self.agents[from]).is_some() {}
        }
        while let Some(effect) = self.facilitator.poll_effect() {
            if let Effect::Close(id) = effect
                && let Some(seat) = self.agents.iter().position(|own| *own == id)
            {
                self.facilitator.disconnect(id, self.now);
                self.agents[seat] = self.join(seat);
            }
        }
    }

    fn counted(&mut self) -> usize {
        let probe = self.facilitator.connect(Peer::InProcess);
        let request = "(request :receiver facilitator :reply-with r :content (stats))";
        self.facilitator.handle(probe, request.parse().unwrap(), self.now);
        let stats = self.facilitator.take_mail(probe).unwrap();
        self.facilitator.disconnect(probe, self.now);
        stats.content_expr().unwrap().get("held-bytes").unwrap().as_str().parse().unwrap()
    }
}

/// There is one heap to measure, so the cases take turns.
#[test]
fn the_heap_stays_near_the_count() {
    random_traffic_never_takes_the_heap_far_from_the_count();
    a_hundred_thousand_runs_fit_in_100_mib();
    copies_share_one_body_until_they_are_read_or_returned();
    a_backlog_that_has_gone_leaves_nothing_behind();
}

fn random_traffic_never_takes_the_heap_far_from_the_count() {
    for habit in 0..5 {
        let before = HEAP.allocated();
        let mut settings = Settings::default();
        settings.max_total_bytes = TOTAL;
        let facilitator = Facilitator::new(settings);
        let mut world = World {
            facilitator,
            agents: Vec::new(),
            now: Timestamp::UNIX_EPOCH,
            random: fastrand::Rng::with_seed(habit as u64),
        };
        world.agents = (0..AGENTS).map(|seat| world.join(seat)).collect();
        let mut most = 0;
        for number in 0..12_000 {
            world.step(habit, number);
            if number % 200 == 0 {
                let (counted, heap) = (world.counted(), HEAP.allocated() - before);
                let story = format!("habit {habit}, step {number}: {heap} held, {counted} counted");
                assert!(counted <= TOTAL + TOTAL / 16, "{story}");
                assert!(
                    heap <= counted + counted / 4 + UNCOUNTED && counted <= 2 * heap,
                    "{story}"
                );
                most = most.max(counted);
            }
        }
        assert!(most > TOTAL / 2, "habit {habit} only reached {most}");
    }
}

/// An eighth of that many fill the tables to the same degree.
fn a_hundred_thousand_runs_fit_in_100_mib() {
    let before = HEAP.allocated();
    let mut world = World::new();
    let (buyer, seller) = (world.join(0), world.join(1));
    let protocol = "(define-protocol :name deal :roles (a b) :start open :end (done) :content (
        (open (propose :sender a :content (price ?model ?p)) offered)
        (offered (accept-proposal :sender b :content (price ?model ?p)) done)
        (offered (after 60) done)))";
    world.facilitator.handle(buyer, protocol.parse().unwrap(), world.now);
    for n in 0..100_000 / 8 {
        let offer = format!(
            "(propose :receiver a1 :protocol deal :conversation-id c{n} :reply-with p{n} :content (price jet {n}))"
        );
        world.facilitator.handle(buyer, offer.parse().unwrap(), world.now);
        assert!(world.facilitator.take_mail(seller).is_some());
        while world.facilitator.poll_effect().is_some() {}
    }
    let (counted, heap) = (world.counted(), HEAP.allocated() - before);
    assert!(8 * heap < 100 << 20, "{heap} held");
    assert!(heap <= counted + counted / 4 && counted <= 2 * heap, "{heap} held, {counted} counted");
}

fn copies_share_one_body_until_they_are_read_or_returned() {
    const BODY: usize = 1 << 20;
    let tell = format!("(tell :content (doc \"{}\"))", "x".repeat(BODY));
    let monitor = "(monitor :reply-with LABEL :content (doc ?x))";
    let tap = "(request :receiver facilitator :reply-with LABEL :content (tap))";
    let broadcast = format!("(broadcast :content {tell})");
    for (readers, request, message) in
        [(1, monitor, &tell), (100, monitor, &tell), (100, tap, &tell), (100, monitor, &broadcast)]
    {
        let mut world = World::new();
        let sender = world.facilitator.connect(Peer::InProcess);
        let agents: Vec<_> = (0..readers).map(|seat| world.join(seat)).collect();
        for (n, agent) in agents.iter().cycle().take(100).enumerate() {
            world.send(*agent, &request.replace("LABEL", &format!("m{n}")));
        }
        let (before, counted_before) = (HEAP.allocated(), world.counted());
        // Any moment at which the copies were whole would fail an allocation.
        HEAP.set_limit(before + 8 * BODY).unwrap();
        world.send(sender, message);
        let heap = HEAP.allocated() - before;
        let counted = world.counted() - counted_before;
        let story = format!("{readers} of {request}: {heap} held, {counted} counted");
        assert!(heap > BODY && heap.abs_diff(counted) < BODY / 4 && counted < 2 * BODY, "{story}");
        let mut mail = std::iter::from_fn(|| world.facilitator.take_mail(agents[readers - 1]));
        assert!(mail.any(|copy| copy.performative().as_str().len() > BODY), "{story}");
        for agent in agents {
            world.facilitator.disconnect(agent, world.now);
        }
        HEAP.set_limit(usize::MAX).unwrap();
    }
}

fn a_backlog_that_has_gone_leaves_nothing_behind() {
    let backlogs: [fn(usize) -> String; 3] = [
        |_| "(tell :receiver a1 :content x)".into(),
        |n| format!("(subscribe :content (tell &key :content (t{n} . *)))"),
        |n| format!("(advertise :content (ask-one :content (t{n} ?x)))"),
    ];
    for text in backlogs {
        let mut world = World::new();
        let (sender, reader) = (world.join(0), world.join(1));
        world.send(reader, "(subscribe :topic stays)");
        let before = HEAP.allocated();
        for n in 0..10_000 {
            world.send(sender, &text(n));
        }
        let peak = HEAP.allocated() - before;
        while world.facilitator.take_mail(reader).is_some() {}
        world.facilitator.disconnect(sender, world.now);
        let left = HEAP.allocated().saturating_sub(before);
        assert!(peak > 2 << 20 && left < peak / 50, "{}: {left} left of {peak}", text(0));
    }
}
