//! Runs of declared protocols whose agents are on different nodes.

use super::world::{Client, World, for_each_seed};

const ASK: &str = ":protocol haggle :reply-with q :content (price jet ?p)";

fn two_agents(world: &mut World) -> (Client, Client) {
    world.declare(include_str!("../../../../tests/haggle.kqml"));
    (world.register(0, "ann"), world.register(1, "bob"))
}

#[test]
fn a_reply_is_judged_where_its_run_began_and_can_be_put_right() {
    for_each_seed(|world| {
        let (ann, bob) = two_agents(world);
        world.send(ann, &format!("(ask-one :receiver bob {ASK})"));
        world.expect(bob, "(ask-one :reply-with q)");
        world.send(bob, "(deny :in-reply-to q :protocol haggle :receipt r)");
        world.expect(
            bob,
            "(error :in-reply-to r :reason off-protocol :protocol haggle :state asked :expected (tell sorry))",
        );
        world.send(
            bob,
            "(tell :in-reply-to q :protocol haggle :reply-with o :content (price jet 9))",
        );
        world.expect(ann, "(tell :in-reply-to q :content (price jet 9))");
        world.send(
            ann,
            "(achieve :receiver bob :in-reply-to o :protocol haggle :content (order jet))",
        );
        world.expect(bob, "(achieve :sender ann)");
        world.expect_silence(&[ann, bob]);
        world.assert_at_rest();
    });
}

#[test]
fn a_bad_opening_for_another_node_is_refused() {
    for_each_seed(|world| {
        let (ann, bob) = two_agents(world);
        world.send(ann, &format!("(ask-if :receiver bob {ASK})"));
        world
            .expect(ann, "(error :in-reply-to q :reason off-protocol :expected (ask-one ask-all))");
        world.expect_silence(&[ann, bob]);
        world.assert_at_rest();
    });
}

#[test]
fn a_later_move_that_looks_like_an_opening_begins_no_second_run() {
    for ending in ["answer", "expiry", "departure"] {
        for_each_seed(|world| {
            let (ann, bob) = two_agents(world);
            world.send(ann, "(ask-if :receiver bob :protocol quiz :conversation-id c)");
            world.expect(bob, "(ask-if :sender ann)");
            world.send(bob, "(tell :receiver ann :protocol quiz :conversation-id c)");
            world.send(
                bob,
                "(ask-if :receiver ann :protocol quiz :conversation-id c :reply-with b)",
            );
            world.expect(ann, "(tell :sender bob)");
            world.expect(ann, "(ask-if :sender bob)");
            match ending {
                "answer" => {
                    world.send(ann, "(deny :in-reply-to b)");
                    world.expect(bob, "(deny :in-reply-to b)");
                }
                "expiry" => {
                    world.expect(bob, "(tell :content (expired back done))");
                    world.expect(bob, "(error :in-reply-to b :reason timeout)");
                }
                _ => {
                    world.disconnect(ann);
                    world.expect(bob, "(error :in-reply-to b :reason disconnected :protocol quiz)");
                }
            }
            world.run(6.0);
            world.expect_silence(&[bob]);
            world.assert_at_rest();
        });
    }
}

#[test]
fn expiry_reaches_the_other_node_and_a_late_reply_from_there_is_refused() {
    for_each_seed(|world| {
        let (ann, bob) = two_agents(world);
        world.send(ann, &format!("(ask-one :receiver bob :timeout 3 :retries 1 {ASK})"));
        for _attempt in 0..2 {
            world.expect(bob, "(ask-one :reply-with q)");
        }
        for agent in [bob, ann] {
            world.expect(agent, "(tell :sender facilitator :content (expired asked off))");
        }
        world.expect(ann, "(error :in-reply-to q :reason timeout)");
        world.run(6.0);
        world.send(bob, "(tell :receiver ann :in-reply-to q :content (price jet 9))");
        world.expect(bob, "(error :reason off-protocol :state off)");
        world.expect_silence(&[ann, bob]);
        world.assert_at_rest();
    });
}

#[test]
fn a_departure_from_another_node_is_told_once() {
    for_each_seed(|world| {
        let (ann, bob) = two_agents(world);
        world.send(ann, &format!("(ask-one :receiver bob {ASK})"));
        world.expect(bob, "(ask-one :reply-with q)");
        world.disconnect(bob);
        world.expect(ann, "(error :in-reply-to q :reason disconnected :protocol haggle)");
        world.expect_silence(&[ann]);
        world.assert_at_rest();
    });
}

#[test]
fn a_run_waits_for_a_durable_agent_and_stores_its_notices() {
    for_each_seed(|world| {
        let (ann, _) = two_agents(world);
        let shop = world.register(1, "shop :durable t");
        world.disconnect(shop);
        world.run(1.0);
        for conversation in ["early", "late"] {
            let open = ":receiver shop :protocol haggle :content (price jet ?p)";
            world.confirm(ann, &format!("(ask-one {open} :conversation-id {conversation})"));
            if conversation == "early" {
                world.expect(ann, "(tell :content (expired asked off))");
            }
        }
        let shop = world.register(2, "shop :durable t");
        world.expect(shop, "(ask-one :conversation-id early)");
        world.expect(shop, "(tell :conversation-id early :content (expired asked off))");
        world.expect(shop, "(ask-one :conversation-id late)");
        let to_ann = ":receiver ann :protocol haggle :conversation-id late";
        world.send(shop, &format!("(deny {to_ann})"));
        world.expect(shop, "(error :reason off-protocol :state asked)");
        world.send(shop, &format!("(tell {to_ann} :content (price jet 9))"));
        world.expect(ann, "(tell :sender shop)");
    });
}

#[test]
fn a_protocol_with_a_move_that_its_opener_does_not_see_is_refused() {
    let mut world = World::new(1);
    let admin = world.register(0, "admin");
    world.send(
        admin,
        "(define-protocol :name relay :roles (a b c) :start s :end e :content (
           (s (tell :sender a :receiver b) t) (t (tell :sender b :receiver c) e)))",
    );
    let refusal = world.expect(admin, "(error :reason invalid)");
    assert!(refusal.comment().unwrap().ends_with("does not see the tell from b to c"), "{refusal}");
}
