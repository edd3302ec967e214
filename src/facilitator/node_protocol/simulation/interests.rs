//! Subscriptions, adverts, groups and conversations are in force on every node.

use super::world::{World, for_each_seed};

#[test]
fn a_subscription_is_in_force_everywhere_at_its_receipt_and_nowhere_after_unsubscribe() {
    for_each_seed(|world| {
        let publishers = [1, 2].map(|node| world.register(node, &format!("p{node}")));
        let subscriber = world.register(0, "s");
        world.confirm(subscriber, "(subscribe :topic prices)");
        world.confirm(subscriber, "(subscribe :content (tell &key :content (price . *)))");
        for (n, publisher) in publishers.into_iter().enumerate() {
            // This matches both subscriptions, and comes once.
            world.send(publisher, &format!("(tell :topic prices :content (price {n}))"));
            world.expect(subscriber, &format!("(tell :content (price {n}))"));
        }
        world.confirm(subscriber, "(unsubscribe :topic prices)");
        world.send(publishers[0], "(tell :topic prices :content (rumour))");
        world.expect_silence(&[subscriber, publishers[0], publishers[1]]);
        world.assert_at_rest();
    });
}

#[test]
fn a_monitor_on_another_node_gets_each_change_under_its_label() {
    for_each_seed(|world| {
        let (watcher, source) = (world.register(0, "watcher"), world.register(1, "source"));
        world.confirm(watcher, "(monitor :reply-with m :content (price ?x))");
        for verb in ["tell", "untell"] {
            world.send(source, &format!("({verb} :content (price 1))"));
            world.expect(watcher, &format!("({verb} :in-reply-to m :content (price 1))"));
        }
        world.confirm(watcher, "(discard :in-reply-to m)");
        world.send(source, "(tell :content (price 2))");
        world.expect_silence(&[watcher]);
    });
}

#[test]
fn an_advert_draws_questions_from_other_nodes_until_it_is_withdrawn() {
    for_each_seed(|world| {
        let (asker, shop) = (world.register(0, "asker"), world.register(1, "shop"));
        world.confirm(shop, "(advertise :content (ask-one :content (price ?x)))");
        world.send(asker, "(ask-one :reply-with q1 :content (price ?p))");
        let question = world.expect(shop, "(ask-one :sender asker :reply-with q1)");
        world.reply(shop, &question, "(tell :content (price 3))");
        world.expect(asker, "(tell :sender shop :in-reply-to q1 :content (price 3))");
        world.confirm(shop, "(unadvertise :content (ask-one :content (price ?x)))");
        world.send(asker, "(ask-one :reply-with q2 :content (price ?p))");
        world.expect(asker, "(sorry :in-reply-to q2 :reason no-provider)");
        world.assert_at_rest();
    });
}

#[test]
fn a_receipt_waits_for_the_slowest_node() {
    for_each_seed(|world| {
        let (a, b) = (world.register(0, "a"), world.register(2, "b"));
        for message in [
            "(subscribe :topic t :receipt r)",
            "(advertise :content (achieve) :receipt r)",
            "(register :name other :receipt r)",
            "(tell :receiver b :content hello :receipt r)",
        ] {
            world.slow_node = Some(2);
            world.send(a, message);
            world.expect_silence(&[a, b]);
            world.slow_node = None;
            world.expect(a, "(reply :in-reply-to r :content (accepted))");
        }
        assert_eq!(world.take_mail(b).len(), 1);
        world.assert_at_rest();
    });
}

#[test]
fn any_answer_from_the_facilitator_is_a_read_barrier_that_waits_a_fifth_of_a_second_at_most() {
    for_each_seed(|world| {
        let (a, b) = (world.register(0, "a"), world.register(1, "b"));
        world.send(a, "(tell :receiver b :content before)");
        let start = world.now;
        world.request(a, "(agents)");
        assert!(world.take_mail(b).len() == 1 || world.seconds_since(start) >= 0.2);

        world.run(1.0);
        world.slow_node = Some(1);
        world.send(a, "(tell :receiver b :content delayed)");
        let start = world.now;
        world.request(a, "(agents)");
        let waited = world.seconds_since(start);
        assert!((0.2..0.3).contains(&waited), "{waited}");
    });
}

#[test]
fn a_group_has_members_and_subgroups_on_several_nodes() {
    for_each_seed(|world| {
        let boss = world.register(0, "boss");
        let clerk = world.register(1, "clerk :group (staff)");
        let porter = world.register(2, "porter :group (night)");
        world.request(porter, "(define-group night :parent staff)");
        world.run(1.0);
        world.send(boss, "(tell :receiver staff :content everyone)");
        world.expect(clerk, "(tell :content everyone)");
        world.expect(porter, "(tell :content everyone)");
        world.send(boss, "(tell :receiver night :content few)");
        world.expect(porter, "(tell :content few)");
        world.expect_silence(&[boss, clerk, porter]);
    });
}

#[test]
fn a_conversation_and_its_state_span_nodes() {
    for_each_seed(|world| {
        let members = [0, 1, 2].map(|node| world.register(node, &format!("m{node}")));
        for member in members {
            world.request(member, "(join plan)");
        }
        world.send(members[0], "(tell :channel collaboration :conversation plan :content go)");
        world.expect(members[1], "(tell :content go)");
        world.expect(members[2], "(tell :content go)");

        let read = |world: &mut World, member| {
            let reply = world.request(member, "(get-state plan goal)");
            reply.content_expr().unwrap().as_str().to_string()
        };
        world.request(members[0], "(set-state plan goal north)");
        assert_eq!(members.map(|member| read(world, member)), ["north"; 3]);

        // Two nodes set the key at once, and all settle on one of the two values.
        world.send(members[1], "(request :receiver facilitator :content (set-state plan goal e))");
        world.send(members[2], "(request :receiver facilitator :content (set-state plan goal w))");
        world.expect_silence(&members);
        let values = members.map(|member| read(world, member));
        assert!(values == ["e"; 3] || values == ["w"; 3], "{values:?}");
    });
}

#[test]
fn interests_that_change_during_an_outage_reach_the_other_nodes_afterwards() {
    for_each_seed(|world| {
        let (subscriber, publisher) = (world.register(0, "s"), world.register(1, "p"));
        world.confirm(subscriber, "(subscribe :topic old)");
        world.cut_off(0);
        world.confirm(subscriber, "(unsubscribe :topic old)");
        world.confirm(subscriber, "(subscribe :topic new)");
        world.reconnect(0);
        world.run(3.0);
        world.send(publisher, "(tell :topic old :content 1)");
        world.send(publisher, "(tell :topic new :content 2)");
        world.expect(subscriber, "(tell :content 2)");
        world.assert_at_rest();
    });
}

#[test]
fn a_message_crosses_once_however_many_it_is_for_and_not_at_all_within_a_node() {
    let mut world = World::new(0);
    let sender = world.register(0, "sender");
    let crowd: Vec<_> = (0..20).map(|n| world.register(1, &format!("b{n}"))).collect();
    world.run(1.0);
    world.send(sender, "(tell :receiver sender :content private)");
    world.send(sender, "(broadcast :content (tell :content public))");
    for member in crowd {
        world.expect(member, "(tell :content public)");
    }
    let copies = |word| {
        let count = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).matches(word).count();
        world.traffic.each_ref().map(count)
    };
    assert_eq!(copies("private"), [0, 0, 0]);
    assert_eq!(copies("public"), [0, 1, 0]);
}
