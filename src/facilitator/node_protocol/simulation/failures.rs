//! Nodes that die or are cut off, and frames that are lost.

use std::collections::HashMap;

use super::world::{NODES, World, assert_fits, for_each_seed};
use crate::message::{Message, Verb};

#[test]
fn when_a_node_dies_its_questions_fail_and_its_names_and_adverts_go() {
    for_each_seed(|world| {
        let (asker, victim) = (world.register(0, "asker"), world.register(1, "victim"));
        let survivor = world.register(2, "survivor");
        world.confirm(victim, "(advertise :content (ask-one :content (price ?x)))");
        world.send(asker, "(ask-one :receiver victim :reply-with direct)");
        world.send(survivor, "(ask-all :reply-with round :content (price ?x))");
        let question = world.expect(asker, "(ask-all :reply-with round)");
        world.reply(asker, &question, "(sorry)");
        world.run(0.5);
        assert_eq!(world.take_mail(victim).len(), 2);

        world.kill(1);
        let start = world.now;
        world.expect(asker, "(error :in-reply-to direct :reason disconnected)");
        world.expect(survivor, "(eos :declined (asker) :failed ((victim disconnected)))");
        assert!(world.seconds_since(start) <= 8.0);
        world.send(asker, "(ask-one :reply-with q :content (price ?x))");
        world.expect(asker, "(sorry :in-reply-to q :reason no-provider)");
        world.register(2, "victim");
        assert_eq!(world.locate("victim"), [Some(2); 2]);
        world.assert_at_rest();
    });
}

#[test]
fn a_dead_node_fails_the_mail_for_it_and_delays_other_receipts_only_until_its_lease_lapses() {
    for_each_seed(|world| {
        let sender = world.register(0, "sender");
        world.register(1, "victim");
        world.kill(1);
        let start = world.now;
        world.send(sender, "(tell :receiver victim :receipt lost)");
        world.expect(sender, "(error :in-reply-to lost)");
        world.confirm(sender, "(subscribe :topic t)");
        assert!(world.seconds_since(start) <= 8.0);
        world.assert_at_rest();
    });
}

#[test]
fn a_node_whose_lease_has_run_out_says_nothing_to_the_others() {
    for_each_seed(|world| {
        let sender = world.register(0, "sender");
        world.register(1, "receiver");
        world.cut_off_silently(0);
        world.run(4.0);
        world.send(sender, "(tell :receiver receiver :content stale)");
        world.expect(sender, "(error :reason unreachable)");
        world.run(1.0);
        assert!(!String::from_utf8_lossy(&world.traffic[1]).contains("stale"));
    });
}

#[test]
fn a_node_that_has_yet_to_hear_this_one_after_an_outage_counts_as_unreachable() {
    for head_start in [0.0, 0.1, 0.5, 1.3] {
        for_each_seed(|world| {
            let (sender, receiver) = (world.register(0, "sender"), world.register(1, "receiver"));
            (0..NODES).for_each(|node| world.cut_off(node));
            world.reconnect(0);
            world.run(head_start);
            (1..NODES).for_each(|node| world.reconnect(node));
            let start = world.now;
            loop {
                world.send(sender, "(tell :receiver receiver :receipt r)");
                let verdict = world.next(sender);
                if verdict.verb() == Verb::Reply {
                    break;
                }
                assert_fits(&verdict, "(error :reason unreachable)");
                assert!(world.seconds_since(start) < 2.0);
                world.step();
            }
            world.expect(receiver, "(tell)");
            world.expect_silence(&[sender, receiver]);
            world.assert_at_rest();
        });
    }
}

const MESSAGES: usize = 400;

/// Sends numbered messages and questions among three agents, on a network that loses frames and
/// cuts nodes off. Returns all the mail that came, each with its receiver.
fn play_lossy_traffic(world: &mut World) -> Vec<(usize, Message)> {
    let agents = [0, 1, 2].map(|node| world.register(node, &format!("a{node}")));
    let mut mail = Vec::new();
    for n in 0..MESSAGES + 300 {
        world.loss = if n < MESSAGES { 3 } else { 0 };
        if n < MESSAGES {
            let (from, to) = (world.below(NODES), world.below(NODES));
            let kind = ["tell :receipt", "ask-one :reply-with"][n % 2];
            world.send(agents[from], &format!("({kind} m{n} :receiver a{to} :content {n})"));
            if world.below(100) == 0 {
                world.cut_off(from);
                world.reconnect(from);
            }
        }
        world.run(if n < MESSAGES { 0.04 } else { 0.1 });
        for (to, agent) in agents.into_iter().enumerate() {
            for message in world.take_mail(agent) {
                if message.is_question() {
                    world.reply(agent, &message, "(tell :content answer)");
                }
                mail.push((to, message));
            }
        }
    }
    mail
}

#[test]
fn under_loss_each_message_comes_once_and_in_order_or_is_reported_and_each_question_ends_once() {
    let (mut delivered, mut reported) = (0, 0);
    for seed in 0..30 {
        let mut world = World::new(seed);
        let mut last_number = HashMap::new();
        let mut came = [false; MESSAGES];
        let mut endings = vec![Vec::new(); MESSAGES];
        for (to, mail) in &play_lossy_traffic(&mut world) {
            let number = mail.content_expr().and_then(|content| content.as_str().parse().ok());
            match (mail.reply_to(), number) {
                (Some(label), _) => endings[label[1..].parse::<usize>().unwrap()].push(mail.verb()),
                (None, Some::<usize>(n)) => {
                    let before = last_number.insert((mail.sender().to_string(), *to), n);
                    assert!(before.is_none_or(|before| before < n), "seed {seed}: {mail}");
                    came[n] = true;
                }
                (None, None) => assert_eq!(mail.verb(), Verb::Error),
            }
        }
        for (n, (came, endings)) in came.into_iter().zip(endings).enumerate() {
            match endings[..] {
                [Verb::Reply | Verb::Tell] if came => delivered += 1,
                [Verb::Error] => reported += 1,
                _ => panic!("seed {seed}: m{n} came: {came}, and ended with {endings:?}"),
            }
        }
        world.assert_at_rest();
        for node in 0..NODES {
            assert_eq!(world.locate(&format!("a{node}")), [Some(node); NODES], "seed {seed}");
        }
    }
    assert!(delivered > 3000 && reported > 300, "{delivered}, {reported}");
}
