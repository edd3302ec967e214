//! One sender's mail for a durable agent stays in order while that agent leaves, returns and moves.

use super::world::{Client, NODES, World, for_each_seed};

fn send_number(world: &mut World, sender: Client, receiver: &str, n: usize) {
    world.send(sender, &format!("(tell :receiver {receiver} :receipt r{n} :content {n})"));
}

/// Asserts that `sender` has a receipt for each number below `count`, and `receiver` has them in order.
#[track_caller]
fn assert_in_order(
    world: &mut World,
    (sender, name): (Client, &str),
    mail: &[String],
    count: usize,
) {
    for _ in 0..count {
        world.expect(sender, "(reply :content (accepted))");
    }
    let prefix = format!("{name} ");
    let seen: Vec<usize> =
        mail.iter().filter_map(|line| line.strip_prefix(&prefix)?.parse().ok()).collect();
    assert_eq!(seen, (0..count).collect::<Vec<_>>(), "from {name}");
}

/// The sender and content of each message that a client gets in the next seconds.
fn read_all(world: &mut World, client: Client) -> Vec<String> {
    world.run(3.0);
    let mail = world.take_mail(client).into_iter();
    mail.map(|own| format!("{} {}", own.sender(), own.content_expr().unwrap())).collect()
}

#[test]
fn an_agent_that_moves_while_mail_flows_gets_all_of_it_in_order() {
    for_each_seed(|world| {
        let names = ["s0", "s1", "s2"];
        let senders = [0, 1, 2].map(|node| world.register(node, names[node]));
        let mut durable = world.register(0, "d :durable t");
        for n in 0..60 {
            for sender in senders {
                send_number(world, sender, "d", n);
            }
            world.step();
            if n % 20 == 10 {
                world.disconnect(durable);
                let node = world.below(NODES);
                durable = world.connect(node);
                world.send(durable, "(register :name d :durable t)");
            }
        }
        let mail = read_all(world, durable);
        for sender in senders.into_iter().zip(names) {
            assert_in_order(world, sender, &mail, 60);
        }
        world.assert_at_rest();
    });
}

#[test]
fn later_mail_waits_for_the_old_node_however_slow_that_is() {
    for new_node in [None, Some(0), Some(1), Some(2)] {
        for_each_seed(|world| {
            let (sender, durable) = (world.register(1, "s"), world.register(0, "d :durable t"));
            let (bystander, friend) = (world.register(1, "bystander"), world.register(2, "friend"));
            world.stalled_store = Some(0);
            send_number(world, sender, "d", 0);
            world.run(0.3);
            world.slow_node = Some(0);
            send_number(world, sender, "d", 1);
            world.disconnect(durable);
            world.run(0.3);
            send_number(world, sender, "d", 2);
            let returned = new_node.map(|node| world.connect(node));
            if let Some(durable) = returned {
                world.send(durable, "(register :name d :durable t)");
            }
            world.run(0.5);
            send_number(world, sender, "d", 3);
            world.confirm(bystander, "(tell :receiver friend)");
            world.expect(friend, "(tell :sender bystander)");
            world.slow_node = None;
            world.run(0.5);
            world.stalled_store = None;
            let durable = returned.unwrap_or_else(|| world.register(2, "d :durable t"));
            let mail = read_all(world, durable);
            assert_in_order(world, (sender, "s"), &mail, 4);
            world.assert_at_rest();
        });
    }
}

#[test]
fn mail_that_reaches_the_old_node_after_a_move_is_read_on_the_new_one() {
    for_each_seed(|world| {
        let (sender, durable) = (world.register(1, "s"), world.register(0, "d :durable t"));
        world.slow_node = Some(1);
        world.disconnect(durable);
        let durable = world.connect(2);
        world.send(durable, "(register :name d :durable t)");
        world.run(1.0);
        world.send(sender, "(tell :receiver d)");
        world.expect(durable, "(tell :sender s)");
        world.slow_node = None;
        world.expect_silence(&[sender, durable]);
        world.assert_at_rest();
    });
}

#[test]
fn two_nodes_whose_agents_leave_at_once_do_not_wait_for_each_other() {
    for_each_seed(|world| {
        let senders = [0, 1].map(|node| world.register(node, &format!("s{node}")));
        let durables = [0, 1].map(|node| world.register(node, &format!("d{node} :durable t")));
        for n in 0..20 {
            send_number(world, senders[0], "d1", n);
            send_number(world, senders[1], "d0", n);
            if n == 10 {
                world.disconnect(durables[0]);
                world.disconnect(durables[1]);
            }
            world.step();
        }
        for (sender, receiver) in [((senders[0], "s0"), "d1"), ((senders[1], "s1"), "d0")] {
            let durable = world.register(2, &format!("{receiver} :durable t"));
            let mail = read_all(world, durable);
            assert_in_order(world, sender, &mail, 20);
        }
        world.assert_at_rest();
    });
}

#[test]
fn a_sender_goes_on_when_the_old_node_dies() {
    for_each_seed(|world| {
        let (sender, durable) = (world.register(1, "s"), world.register(0, "d :durable t"));
        world.slow_node = Some(0);
        send_number(world, sender, "d", 0);
        world.disconnect(durable);
        world.run(0.5);
        world.kill(0);
        send_number(world, sender, "d", 1);
        world.expect(sender, "(error :in-reply-to r0 :reason send-failed)");
        world.expect(sender, "(reply :in-reply-to r1)");
        world.assert_at_rest();
    });
}
