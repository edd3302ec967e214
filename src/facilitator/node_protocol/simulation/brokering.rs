//! Recommending, brokering and recruiting providers that are on other nodes.

use super::world::{Client, World, for_each_seed};

const QUESTION: &str = "(ask-one :reply-with inner :content (price ?x))";

/// An asker on node 0, and the providers p1 and p2 on nodes 1 and 2.
fn market(world: &mut World) -> (Client, [Client; 2]) {
    let providers = [1, 2].map(|node| {
        let provider = world.register(node, &format!("p{node}"));
        world.confirm(provider, "(advertise :content (ask-one :content (price ?x)))");
        provider
    });
    (world.register(0, "asker"), providers)
}

#[test]
fn recommend_all_lists_the_providers_of_every_node() {
    for_each_seed(|world| {
        let (asker, _) = market(world);
        world.send(asker, &format!("(recommend-all :reply-with q :content {QUESTION})"));
        world.expect(asker, "(reply :in-reply-to q :content (p1 p2))");
    });
}

#[test]
fn a_broker_tries_the_next_node_when_a_provider_declines_or_leaves() {
    for leaves in [false, true] {
        for_each_seed(|world| {
            let (asker, [first, second]) = market(world);
            world.send(asker, &format!("(broker-one :reply-with q :content {QUESTION})"));
            let question = world.expect(first, "(ask-one :sender facilitator)");
            if leaves {
                world.disconnect(first);
            } else {
                world.reply(first, &question, "(sorry)");
            }
            let question = world.expect(second, "(ask-one :sender facilitator)");
            world.reply(second, &question, "(tell :content (price 2))");
            world.expect(asker, "(tell :in-reply-to q :from p2 :content (price 2))");
            world.expect_silence(&[asker]);
            world.assert_at_rest();
        });
    }
}

#[test]
fn two_nodes_that_broker_to_one_provider_each_get_their_own_answer() {
    for_each_seed(|world| {
        let shop = world.register(2, "shop");
        world.confirm(shop, "(advertise :content (ask-one :content (price ?x)))");
        let askers = [0, 1, 2].map(|node| world.register(node, &format!("a{node}")));
        for (n, asker) in askers.into_iter().enumerate() {
            let brokered = format!("(ask-one :content (price {n}))");
            world.send(asker, &format!("(broker-one :reply-with q :content {brokered})"));
        }
        for question in askers.map(|_| world.expect(shop, "(ask-one :sender facilitator)")) {
            let content = question.content_expr().unwrap();
            world.reply(shop, &question, &format!("(tell :content {content})"));
        }
        for (n, asker) in askers.into_iter().enumerate() {
            world.expect(asker, &format!("(tell :in-reply-to q :content (price {n}))"));
        }
        world.assert_at_rest();
    });
}

#[test]
fn broker_all_and_recruit_all_are_closed_by_one_eos() {
    for (verb, sender, label) in
        [("broker-all", "facilitator", "q"), ("recruit-all", "asker", "inner")]
    {
        for_each_seed(|world| {
            let (asker, providers) = market(world);
            world.send(asker, &format!("({verb} :reply-with q :content {QUESTION})"));
            for (provider, reply) in providers.into_iter().zip(["(tell :content 1)", "(sorry)"]) {
                let question = world.expect(provider, &format!("(ask-one :sender {sender})"));
                world.reply(provider, &question, reply);
            }
            world.expect(asker, &format!("(tell :in-reply-to {label} :content 1)"));
            let summary = format!("(eos :in-reply-to {label} :answered (p1) :declined (p2))");
            world.expect(asker, &summary);
            world.expect_silence(&[asker]);
            world.assert_at_rest();
        });
    }
}

#[test]
fn a_recruited_provider_answers_the_asker_itself() {
    for_each_seed(|world| {
        let (asker, [first, second]) = market(world);
        world.send(asker, &format!("(recruit-one :reply-with q :content {QUESTION})"));
        let question = world.expect(first, "(ask-one :sender asker :reply-with inner)");
        world.reply(first, &question, "(tell :content (price 1))");
        world.expect(asker, "(tell :sender p1 :in-reply-to inner :content (price 1))");
        world.expect_silence(&[asker, second]);
        world.assert_at_rest();
    });
}
