//! A breaker counts an agent's own failures, and none of NATS's.

use super::world::{Client, NODES, Store, World, for_each_seed};

const QUESTION: &str = "(ask-one :receiver d :reply-with q :timeout 1)";
const DURABLE: &str = "d :durable t :token \"secret\"";

fn ask_and_fail(world: &mut World, asker: Client, times: usize, reason: &str) {
    for _ in 0..times {
        world.send(asker, QUESTION);
        world.expect(asker, &format!("(error :reason {reason})"));
    }
}

fn ask_and_answer(world: &mut World, asker: Client, responder: Client) {
    world.send(asker, QUESTION);
    let question = world.expect(responder, "(ask-one)");
    world.reply(responder, &question, "(tell :content yes)");
    world.expect(asker, "(tell :content yes)");
}

#[test]
fn a_store_that_fails_opens_no_breaker() {
    for_each_seed(|world| {
        let node = world.below(NODES);
        let (asker, durable) = (world.register(node, "asker"), world.register(0, DURABLE));
        world.store = Store::Failing;
        ask_and_fail(world, asker, 5, "send-failed");
        world.store = Store::Working;
        ask_and_answer(world, asker, durable);
    });
}

#[test]
fn a_question_that_times_out_before_it_is_stored_opens_no_breaker() {
    for_each_seed(|world| {
        let (asker, durable) = (world.register(0, "asker"), world.register(0, DURABLE));
        world.store = Store::Stalled;
        ask_and_fail(world, asker, 5, "timeout");
        world.store = Store::Working;
        world.expect_silence(&[durable]);
        ask_and_answer(world, asker, durable);
    });
}

#[test]
fn an_outage_opens_no_breaker() {
    for_each_seed(|world| {
        let (asker, responder) = (world.register(0, "asker"), world.register(1, "d"));
        world.cut_off(0);
        ask_and_fail(world, asker, 5, "unreachable");
        world.reconnect(0);
        world.run(3.0);
        ask_and_answer(world, asker, responder);
    });
}

#[test]
fn a_silent_agent_opens_its_breaker_wherever_it_is() {
    for options in ["d", DURABLE] {
        for_each_seed(|world| {
            let node = world.below(NODES);
            let asker = world.register(node, "asker");
            world.register(0, options);
            ask_and_fail(world, asker, 3, "timeout");
            ask_and_fail(world, asker, 1, "circuit-open");
        });
    }
}
