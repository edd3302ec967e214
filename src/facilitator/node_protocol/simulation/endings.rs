//! However a question or a subscription ends, both nodes agree, and nothing ends in silence.

use super::world::{Client, MAILBOX_BYTES, NODES, Store, World, for_each_seed};

const DURABLE: &str = "d :durable t";

/// Stops a client reading, and fills its mailbox until that refuses mail.
fn fill_mailbox(world: &mut World, client: Client, name: &str) {
    let filler = world.register(2, "filler");
    world.set_reading(client, false);
    let padding = "x".repeat(MAILBOX_BYTES);
    world.confirm(filler, &format!("(tell :receiver {name} :content {padding})"));
    world.run(3.0);
}

fn resume_after_filler(world: &mut World, client: Client) {
    world.run(0.5);
    world.set_reading(client, true);
    world.expect(client, "(tell :sender filler)");
}

#[test]
fn senders_on_other_nodes_hear_of_the_mail_that_an_agent_leaves_unread() {
    for_each_seed(|world| {
        let (sender, leaver) = (world.register(0, "sender"), world.register(1, "leaver"));
        world.set_reading(leaver, false);
        world.send(sender, "(ask-one :receiver leaver :reply-with q)");
        world.send(sender, "(tell :receiver leaver)");
        world.send(sender, "(tell :receiver leaver)");
        world.confirm(sender, "(tell :receiver leaver)");
        world.disconnect(leaver);
        world.expect(sender, "(error :in-reply-to q :reason disconnected)");
        world.expect(sender, "(error :in-reply-to confirmed :reason disconnected)");
        world.expect(sender, "(error :reason disconnected :agent leaver :count 2)");
        world.expect_silence(&[sender]);
        world.assert_at_rest();
    });
}

#[test]
fn calling_off_closes_the_question_on_both_nodes() {
    for name in ["d", DURABLE] {
        for_each_seed(|world| {
            let (asker, worker) = (world.register(0, "asker"), world.register(1, name));
            world.send(asker, "(achieve :receiver d :reply-with q)");
            world.send(asker, "(cancel :in-reply-to q)");
            world.expect(worker, "(achieve :reply-with q)");
            world.expect(worker, "(cancel :in-reply-to q)");
            world.assert_at_rest();
            world.send(worker, "(tell :in-reply-to q)");
            world.expect_silence(&[asker, worker]);
        });
    }
}

#[test]
fn a_question_under_another_label_is_called_off_under_that_label() {
    for_each_seed(|world| {
        let (asker, worker) = (world.register(0, "asker"), world.register(1, "worker"));
        world.send(asker, "(ask-one :receiver worker :reply-with q :timeout 1 :content old)");
        world.expect(worker, "(ask-one :reply-with q)");
        world.expect(asker, "(error :in-reply-to q :reason timeout)");
        world.send(asker, "(ask-one :receiver worker :reply-with q :content new)");
        let label = world.expect(worker, "(ask-one :content new)").id().to_string();
        assert_ne!(label, "q");
        world.send(worker, "(tell :in-reply-to q :content old)");
        world.expect_silence(&[asker]);
        world.send(asker, "(cancel :receiver worker :in-reply-to q)");
        world.expect(worker, &format!("(cancel :in-reply-to {label})"));
        world.assert_at_rest();
    });
}

#[test]
fn a_brokered_monitor_passes_on_updates_until_it_is_discarded() {
    for_each_seed(|world| {
        let (asker, provider) = (world.register(0, "asker"), world.register(1, "provider"));
        world.confirm(provider, "(advertise :content (monitor :content (price ?x)))");
        world.send(asker, "(broker-one :reply-with m :content (monitor :content (price ?x)))");
        let question = world.expect(provider, "(monitor :sender facilitator)");
        for n in 0..3 {
            world.reply(provider, &question, &format!("(tell :content (price {n}))"));
            world.expect(asker, &format!("(tell :in-reply-to m :content (price {n}))"));
        }
        world.send(asker, "(discard :in-reply-to m)");
        world.expect(provider, &format!("(discard :in-reply-to {})", question.id()));
        world.assert_at_rest();
    });
}

#[test]
fn a_standing_question_stays_open_until_its_provider_leaves() {
    for_each_seed(|world| {
        let (asker, provider) = (world.register(0, "asker"), world.register(1, "provider"));
        world.send(asker, "(monitor :receiver provider :reply-with m :timeout 1)");
        world.expect(provider, "(monitor :reply-with m)");
        for n in 0..3 {
            world.send(provider, &format!("(tell :in-reply-to m :content {n})"));
            world.expect(asker, &format!("(tell :in-reply-to m :content {n})"));
            world.run(2.0);
        }
        world.disconnect(provider);
        world.expect(asker, "(error :in-reply-to m :reason disconnected :agent provider)");
        world.expect_silence(&[asker]);
        world.assert_at_rest();
    });
}

#[test]
fn an_answer_that_fits_askers_on_two_nodes_is_sent_back() {
    for_each_seed(|world| {
        let worker = world.register(2, "worker");
        let askers = [0, 1].map(|node| world.register(node, &format!("a{node}")));
        for asker in askers {
            world.send(asker, "(ask-one :receiver worker :reply-with q)");
            world.expect(worker, "(ask-one :reply-with q)");
        }
        world.send(worker, "(tell :in-reply-to q)");
        world.expect(worker, "(error :reason invalid)");
        world.send(worker, "(sorry :in-reply-to q)");
        world.expect(askers[0], "(sorry :in-reply-to q)");
        world.send(worker, "(tell :in-reply-to q)");
        world.expect(askers[1], "(tell :in-reply-to q)");
        world.assert_at_rest();
    });
}

const TIMED: &str = "(achieve :receiver d :reply-with q :timeout 1)";

#[test]
fn a_question_that_times_out_in_another_nodes_mailbox_is_withdrawn() {
    for name in ["d", DURABLE] {
        for_each_seed(|world| {
            let (asker, worker) = (world.register(0, "asker"), world.register(1, name));
            world.set_reading(worker, false);
            // The question arrives late, so its deadline there is still far off when it is recalled.
            world.slow_node = Some(1);
            world.send(asker, "(achieve :receiver d :reply-with q :timeout 3)");
            world.run(2.5);
            world.slow_node = None;
            world.expect(asker, "(error :in-reply-to q :reason timeout)");
            world.run(0.5);
            world.set_reading(worker, true);
            world.expect_silence(&[asker, worker]);
            assert!(world.nats.mail.is_empty());
            world.assert_at_rest();
        });
    }
}

#[test]
fn a_question_that_times_out_in_an_outbox_reaches_nobody() {
    let world = &mut World::new(0);
    let (asker, worker) = (world.register(0, "asker"), world.register(1, "d"));
    world.slow_node = Some(1);
    // This is more than may be unacknowledged.
    world.send(asker, &format!("(tell :receiver d :content {})", "x".repeat(4 << 20)));
    world.step();
    world.send(asker, TIMED);
    world.expect(asker, "(error :in-reply-to q :reason timeout)");
    world.slow_node = None;
    world.expect(worker, "(tell :sender asker)");
    world.expect_silence(&[asker, worker]);
    assert!(!String::from_utf8_lossy(&world.traffic[1]).contains("recall"));
    world.assert_at_rest();
}

#[test]
fn a_question_that_times_out_in_the_store_is_deleted_and_other_mail_is_not() {
    for store in [Store::Working, Store::Stalled] {
        for_each_seed(|world| {
            let (asker, other) = (world.register(0, "asker"), world.register(2, "other"));
            let durable = world.register(1, DURABLE);
            world.disconnect(durable);
            world.run(0.5);
            world.confirm(other, "(tell :receiver d :content kept)");
            world.store = store;
            world.send(asker, TIMED);
            world.expect(asker, "(error :in-reply-to q :reason timeout)");
            world.store = Store::Working;
            world.run(0.5);
            let node = world.below(NODES);
            let durable = world.register(node, DURABLE);
            world.expect(durable, "(tell :content kept)");
            world.expect_silence(&[durable]);
            world.assert_at_rest();
        });
    }
}

#[test]
fn a_stored_question_is_withdrawn_after_an_outage() {
    for_each_seed(|world| {
        let (asker, durable) = (world.register(0, "asker"), world.register(1, DURABLE));
        world.disconnect(durable);
        world.run(0.5);
        world.send(asker, TIMED);
        world.run(0.5);
        world.cut_off(0);
        world.expect(asker, "(error :in-reply-to q :reason timeout)");
        world.run(0.5);
        assert_eq!(world.nats.mail.len(), 1);
        world.reconnect(0);
        world.run(1.0);
        assert!(world.nats.mail.is_empty());
    });
}

#[test]
fn a_stored_question_that_a_third_node_has_read_back_is_withdrawn_there() {
    for_each_seed(|world| {
        let (asker, durable) = (world.register(0, "asker"), world.register(1, DURABLE));
        world.disconnect(durable);
        world.run(0.5);
        world.send(asker, "(achieve :receiver d :reply-with q :timeout 3)");
        world.run(0.5);
        let durable = world.connect(2);
        world.set_reading(durable, false);
        world.send(durable, &format!("(register :name {DURABLE})"));
        world.expect(asker, "(error :in-reply-to q :reason timeout)");
        world.run(0.3);
        world.set_reading(durable, true);
        world.expect_silence(&[durable]);
        world.assert_at_rest();
    });
}

#[test]
fn a_row_that_the_askers_node_refuses_fails_the_stream_on_both_nodes() {
    for_each_seed(|world| {
        let (asker, source) = (world.register(0, "asker"), world.register(1, "source"));
        world.send(asker, "(stream-all :receiver source :reply-with q)");
        let question = world.expect(source, "(stream-all :reply-with q)");
        fill_mailbox(world, asker, "asker");
        world.reply(source, &question, "(tell :content 1)");
        world.expect(source, "(error :reason mailbox-full)");
        resume_after_filler(world, asker);
        world.expect(asker, "(error :in-reply-to q :reason mailbox-full)");
        world.assert_at_rest();
        world.reply(source, &question, "(eos)");
        world.expect_silence(&[asker]);
    });
}

#[test]
fn a_row_that_its_own_node_refuses_fails_the_stream_with_its_cause() {
    for_each_seed(|world| {
        let (asker, source) = (world.register(0, "asker"), world.register(1, "source"));
        world.send(asker, "(stream-all :receiver source :reply-with q)");
        let question = world.expect(source, "(stream-all :reply-with q)");
        world.reply(source, &question, "(tell :timeout never)");
        let refusal = world.expect(source, "(error :reason invalid)");
        world.reply(source, &question, "(eos)");
        let ending = world.expect(asker, "(error :in-reply-to q :agent source)");
        let (cause, comment) = (refusal.comment().unwrap(), ending.comment().unwrap());
        assert!(
            comment.contains("a reply from it was lost") && comment.contains(&*cause),
            "{ending}"
        );
        world.expect_silence(&[asker]);
        world.assert_at_rest();
    });
}

#[test]
fn a_row_that_cannot_be_stored_fails_the_stream() {
    for node in [0, 1] {
        for_each_seed(|world| {
            let (asker, source) = (world.register(0, DURABLE), world.register(node, "source"));
            world.send(asker, "(stream-all :receiver source :reply-with q)");
            let question = world.expect(source, "(stream-all :reply-with q)");
            world.store = Store::Failing;
            world.reply(source, &question, "(tell :content 1)");
            world.expect(source, "(error :reason send-failed)");
            world.store = Store::Working;
            world.reply(source, &question, "(eos)");
            world.expect(asker, "(error :in-reply-to q :reason send-failed)");
            world.expect_silence(&[asker]);
            world.assert_at_rest();
        });
    }
}

#[test]
fn a_durable_askers_ending_waits_for_its_answers_while_nats_is_slow() {
    for store in [Store::Stalled, Store::Unreadable] {
        for_each_seed(|world| {
            let (asker, source) = (world.register(0, DURABLE), world.register(1, "source"));
            world.send(asker, "(ask-all :reply-with round)");
            world.send(asker, "(stream-all :receiver source :reply-with stream :timeout 1)");
            let questions = [(); 2].map(|()| world.next(source));
            world.store = store;
            for question in &questions {
                world.reply(source, question, "(tell :content 1)");
            }
            world.run(2.0);
            world.expect_silence(&[asker]);
            world.store = Store::Working;
            world.expect(asker, "(tell :in-reply-to round)");
            world.expect(asker, "(tell :in-reply-to stream)");
            world.expect(asker, "(eos :in-reply-to round :answered (source))");
            world.expect(asker, "(error :in-reply-to stream :reason timeout)");
            world.assert_at_rest();
        });
    }
}

#[test]
fn in_an_outage_a_round_does_not_wait_for_an_answer_that_could_not_be_stored() {
    for_each_seed(|world| {
        let (asker, source) = (world.register(0, DURABLE), world.register(0, "source"));
        world.confirm(source, "(tell :receiver d)");
        world.expect(asker, "(tell :sender source)");
        world.cut_off(0);
        world.send(asker, "(ask-all :reply-with q)");
        let question = world.expect(source, "(ask-all :reply-with q)");
        world.reply(source, &question, "(tell :content 1)");
        world.expect(asker, "(tell :in-reply-to q)");
        world.expect(asker, "(eos :in-reply-to q :answered (source))");
    });
}

const MONITOR: &str = "(monitor :reply-with m :content (price ?x))";

#[test]
fn a_subscription_ends_when_its_own_node_refuses_an_update() {
    for_each_seed(|world| {
        let (watcher, source) = (world.register(0, "watcher"), world.register(1, "source"));
        world.confirm(watcher, MONITOR);
        fill_mailbox(world, watcher, "watcher");
        world.send(source, "(tell :content (price 1))");
        world.expect(source, "(error :reason mailbox-full)");
        resume_after_filler(world, watcher);
        world.expect(watcher, "(error :in-reply-to m :reason mailbox-full)");
        world.send(source, "(tell :content (price 2))");
        world.expect_silence(&[watcher, source]);
        world.assert_at_rest();
    });
}

#[test]
fn a_subscription_ends_when_an_update_is_lost_between_nodes() {
    for is_cut_off in [false, true] {
        for_each_seed(|world| {
            let (watcher, source) = (world.register(0, "watcher"), world.register(1, "source"));
            world.confirm(watcher, MONITOR);
            world.loss = 100;
            if is_cut_off {
                world.cut_off(1);
            }
            world.send(source, "(tell :content (price 1))");
            world.run(0.5);
            // The first attempt to tell the watcher's node is lost too.
            world.reconnect(1);
            world.run(0.5);
            world.loss = 0;
            let reason = if is_cut_off { "unreachable" } else { "send-failed" };
            world.expect(watcher, &format!("(error :in-reply-to m :reason {reason})"));
            world.run(3.0);
            world.send(source, "(tell :content (price 2))");
            world.expect_silence(&[watcher]);
            world.assert_at_rest();
        });
    }
}

#[test]
fn a_durable_subscriber_hears_of_a_gap_when_it_returns() {
    for_each_seed(|world| {
        let (durable, source) = (world.register(0, DURABLE), world.register(1, "source"));
        world.confirm(durable, MONITOR);
        world.disconnect(durable);
        world.run(0.5);
        world.confirm(source, "(tell :content (price 1))");
        world.store = Store::Full;
        world.send(source, "(tell :content (price 2))");
        world.expect(source, "(error :reason mailbox-full)");
        world.store = Store::Working;
        let node = world.below(NODES);
        let durable = world.register(node, DURABLE);
        world.expect(durable, "(tell :in-reply-to m :content (price 1))");
        world.expect(durable, "(error :in-reply-to m :reason mailbox-full)");
        world.run(0.5);
        world.confirm(source, "(tell :content (price 3))");
        world.expect_silence(&[durable]);
        world.assert_at_rest();
    });
}
