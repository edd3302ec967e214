//! Durable agents, whose mail and interests are in the store that all nodes share.

use super::world::{Client, NODES, Store, World, for_each_seed};
use crate::message::Message;

const DURABLE: &str = "d :durable t :token \"secret\"";

fn delivery(message: &Message) -> u64 {
    message.performative().get("delivery").unwrap().as_str().parse().unwrap()
}

fn ack(world: &mut World, client: Client, message: &Message) {
    world.confirm(client, &format!("(ack :delivery {})", delivery(message)));
}

/// Registers the durable agent on node 0, and sends it away.
fn register_and_leave(world: &mut World) {
    let durable = world.register(0, DURABLE);
    world.disconnect(durable);
    world.run(0.5);
}

#[test]
fn mail_from_every_node_waits_for_an_agent_that_returns_on_another() {
    for_each_seed(|world| {
        let senders = [0, 1, 2].map(|node| world.register(node, &format!("s{node}")));
        register_and_leave(world);
        for n in 0..9 {
            world.confirm(senders[n % NODES], &format!("(tell :receiver d :content {n})"));
            assert_eq!(world.nats.mail.len(), n + 1, "a receipt means stored");
        }
        world.confirm(senders[1], "(tell :receiver d :priority critical :content urgent)");
        let durable = world.register(2, DURABLE);
        world.expect(durable, "(tell :content urgent)");
        for n in 0..9 {
            world.expect(durable, &format!("(tell :content {n})"));
        }
        world.expect_silence(&[durable]);
        world.assert_at_rest();
    });
}

#[test]
fn mail_comes_again_under_the_same_number_until_it_is_confirmed() {
    for_each_seed(|world| {
        let (sender, durable) = (world.register(1, "sender"), world.register(0, DURABLE));
        world.confirm(sender, "(tell :receiver d :content first)");
        world.confirm(sender, "(tell :receiver d :content second)");
        let first = world.expect(durable, "(tell :content first)");
        let second = world.expect(durable, "(tell :content second)");
        ack(world, durable, &first);
        world.disconnect(durable);

        let durable = world.register(2, DURABLE);
        let again = world.expect(durable, "(tell :content second)");
        assert_eq!(delivery(&again), delivery(&second));
        ack(world, durable, &again);
        assert!(world.nats.mail.is_empty());
        world.assert_at_rest();
    });
}

#[test]
fn a_durable_name_is_kept_on_every_node_until_unregister() {
    for_each_seed(|world| {
        let sender = world.register(2, "sender");
        register_and_leave(world);
        world.confirm(sender, "(tell :receiver d :content kept)");
        let other = world.connect(1);
        world.send(other, "(register :name d :receipt r)");
        world.expect(other, "(error :reason name-taken)");
        world.send(other, "(register :name d :durable t :token \"wrong\" :receipt r)");
        world.expect(other, "(error :reason not-authorized)");

        let durable = world.register(1, DURABLE);
        world.expect(durable, "(tell :content kept)");
        world.run(1.5);
        world.confirm(durable, "(unregister :name d)");
        assert!(world.nats.mail.is_empty());
        world.run(2.0);
        world.send(sender, "(tell :receiver d)");
        world.expect(sender, "(error :reason unknown-agent)");
        world.register(0, "d");
    });
}

#[test]
fn a_name_that_is_given_up_while_the_store_is_slow_stays_given_up() {
    for_each_seed(|world| {
        let durable = world.register(0, DURABLE);
        world.store = Store::Stalled;
        world.send(durable, "(unregister :name d)");
        world.run(1.5);
        world.store = Store::Working;
        world.run(2.0);
        world.register(1, "d");
    });
}

#[test]
fn subscriptions_groups_and_mail_outlive_the_agents_node() {
    for_each_seed(|world| {
        let publisher = world.register(1, "publisher");
        let durable = world.register(0, &format!("{DURABLE} :group (g)"));
        world.confirm(durable, "(subscribe :topic t)");
        world.confirm(publisher, "(tell :topic t :content before)");
        world.kill(0);
        world.run(8.0);
        world.confirm(publisher, "(tell :receiver g :content away)");
        let durable = world.register(2, DURABLE);
        world.send(publisher, "(tell :topic t :content back)");
        for content in ["before", "away", "back"] {
            world.expect(durable, &format!("(tell :content {content})"));
        }
        world.assert_at_rest();
    });
}

#[test]
fn a_stored_question_is_answered_from_a_third_node() {
    for answer in ["(tell :receiver asker :in-reply-to q)", "(tell :in-reply-to q)"] {
        for_each_seed(|world| {
            let asker = world.register(1, "asker");
            register_and_leave(world);
            world.send(asker, "(ask-one :receiver d :reply-with q :timeout 20)");
            world.expect_silence(&[asker]);
            let durable = world.register(2, DURABLE);
            world.expect(durable, "(ask-one :sender asker :reply-with q)");
            world.send(durable, answer);
            world.expect(asker, "(tell :sender d :in-reply-to q)");
            world.assert_at_rest();
        });
    }
}

#[test]
fn the_end_of_a_round_does_not_overtake_answers_that_pass_through_the_store() {
    for_each_seed(|world| {
        let (durable, source) = (world.register(0, DURABLE), world.register(1, "source"));
        world.send(durable, "(ask-all :reply-with q :content (p ?x))");
        let question = world.expect(source, "(ask-all :reply-with q)");
        world.reply(source, &question, "(tell :content (p 1))");
        world.expect(durable, "(tell :in-reply-to q)");
        world.expect(durable, "(eos :in-reply-to q :answered (source))");
    });
}

#[test]
fn mail_that_a_node_took_before_its_lease_lapsed_is_not_stored_after_newer_mail() {
    for_each_seed(|world| {
        let sender = world.register(1, "sender");
        world.register(0, DURABLE);
        world.stalled_store = Some(0);
        world.send(sender, "(tell :receiver d :receipt old :content old)");
        world.run(0.5);
        world.cut_off_silently(0);
        world.expect(sender, "(error :in-reply-to old :reason send-failed)");
        world.confirm(sender, "(tell :receiver d :content new)");
        world.reconnect(0);
        world.run(1.0);
        world.stalled_store = None;
        world.run(1.0);
        let stored: Vec<_> =
            world.nats.mail.values().map(|mail| mail.text.get("content")).collect();
        assert_eq!(stored.iter().flatten().map(|own| own.as_str()).collect::<Vec<_>>(), ["new"]);
    });
}

#[test]
fn a_stored_interest_is_read_whole_and_an_entry_under_the_wrong_key_is_ignored() {
    let world = &mut World::new(0);
    let interest = "(subscribe :sender d :topic t :x |)";
    let entry = |name| format!(r#"{{"name":"{name}","groups":[],"interests":[[1,"{interest}"]]}}"#);
    world.nats.put_durable("d", Some(entry("d")));
    world.nats.put_durable("x", Some(entry("facilitator")));
    world.run(2.0);
    let publisher = world.register(1, "publisher");
    world.confirm(publisher, "(tell :topic t)");
    assert_eq!(world.nats.mail.len(), 1);
    world.request(publisher, "(stats)");
}

#[test]
fn a_receipt_waits_for_the_commit() {
    for_each_seed(|world| {
        let (sender, durable) = (world.register(1, "sender"), world.register(0, DURABLE));
        world.store = Store::Stalled;
        world.send(sender, "(tell :receiver d :receipt r)");
        world.expect_silence(&[sender, durable]);
        world.store = Store::Working;
        world.expect(sender, "(reply :in-reply-to r)");
        assert_eq!(world.nats.mail.len(), 1);
    });
}

#[test]
fn a_failed_commit_gives_one_error_and_no_receipt_wherever_the_agent_is() {
    for (store, reason) in [(Store::Failing, "send-failed"), (Store::Full, "mailbox-full")] {
        for is_away in [false, true] {
            for_each_seed(|world| {
                let node = world.below(NODES);
                let (sender, durable) = (world.register(node, "s"), world.register(0, DURABLE));
                if is_away {
                    world.disconnect(durable);
                }
                world.run(0.5);
                world.store = store;
                for message in
                    ["(tell :receiver d :receipt r)", "(ask-one :receiver d :reply-with r)"]
                {
                    world.send(sender, message);
                    world.expect(sender, &format!("(error :in-reply-to r :reason {reason})"));
                    world.expect_silence(&[sender, durable]);
                }
                world.store = Store::Working;
                world.confirm(sender, "(tell :receiver d)");
                assert_eq!(world.nats.mail.len(), 1);
                world.assert_at_rest();
            });
        }
    }
}
