//! Each name has one holder among all the nodes.

use super::world::{NODES, assert_fits, fits, for_each_seed};

#[test]
fn one_node_wins_a_race_for_a_name_and_the_others_are_refused() {
    for_each_seed(|world| {
        let sender = world.register(0, "sender");
        let rivals = [0, 1, 2].map(|node| world.connect(node));
        for (rival, name) in rivals.into_iter().zip(["prize", "PRIZE", "Prize"]) {
            world.send(rival, &format!("(register :name {name} :receipt r)"));
        }
        let mut winners = Vec::new();
        for rival in rivals {
            let outcome = world.next(rival);
            if fits(&outcome, "(reply :in-reply-to r :content (accepted))") {
                winners.push(rival);
            } else {
                assert_fits(&outcome, "(error :in-reply-to r :reason name-taken)");
            }
        }
        assert_eq!(winners.len(), 1);
        world.send(sender, "(tell :receiver prize :content won)");
        world.expect(winners[0], "(tell :content won)");
        world.expect_silence(&rivals);
        world.assert_at_rest();
    });
}

#[test]
fn messages_behind_a_register_wait_for_the_claim_and_keep_their_order() {
    for_each_seed(|world| {
        let receiver = world.register(1, "receiver");
        let sender = world.connect(0);
        world.send(sender, "(register :name sender)");
        for n in 0..5 {
            world.send(sender, &format!("(tell :receiver receiver :content {n})"));
        }
        for n in 0..5 {
            world.expect(receiver, &format!("(tell :sender sender :content {n})"));
        }
    });
}

#[test]
fn register_displaces_a_name_that_was_only_used_on_another_node() {
    for_each_seed(|world| {
        let witness = world.register(2, "witness");
        let user = world.connect(0);
        world.send(user, "(tell :sender x :receiver witness :content first)");
        world.expect(witness, "(tell :sender x :content first)");
        assert_eq!(world.locate("x")[2], Some(0));

        let owner = world.register(1, "x");
        assert_eq!(world.locate("x"), [Some(1); NODES]);
        world.send(witness, "(tell :receiver x :content hello)");
        world.expect(owner, "(tell :content hello)");
        world.send(user, "(tell :sender x :receiver witness :content second :receipt r)");
        world.expect(user, "(error :in-reply-to r :reason not-authorized)");
        assert!(world.is_open(user));
        world.expect_silence(&[witness, user, owner]);
    });
}

#[test]
fn a_name_is_free_for_another_node_as_soon_as_its_holder_leaves() {
    for_each_seed(|world| {
        let mut holder = world.register(0, "nomad");
        for node in [1, 2, 0, 2] {
            world.disconnect(holder);
            holder = world.register(node, "nomad");
            assert_eq!(world.locate("nomad"), [Some(node); NODES]);
        }
        world.confirm(holder, "(unregister :name nomad)");
        assert_eq!(world.locate("nomad"), [None; NODES]);
        world.assert_at_rest();
        assert!(world.nats.claimed_names().is_empty());
    });
}

#[test]
fn a_node_that_is_cut_off_gives_out_no_names_and_keeps_its_own_if_it_returns_in_time() {
    for_each_seed(|world| {
        let (holder, neighbour) = (world.register(0, "x"), world.register(0, "neighbour"));
        world.cut_off(0);
        let newcomer = world.connect(0);
        world.send(newcomer, "(register :name y :receipt r)");
        world.expect(newcomer, "(error :in-reply-to r :reason unreachable)");
        world.send(neighbour, "(tell :receiver x :content local)");
        world.expect(holder, "(tell :content local)");
        let rival = world.connect(1);
        world.send(rival, "(register :name x :receipt r)");
        world.expect(rival, "(error :in-reply-to r :reason name-taken)");

        world.reconnect(0);
        world.run(2.0);
        world.send(rival, "(tell :receiver x :content remote)");
        world.expect(holder, "(tell :content remote)");
        world.assert_at_rest();
    });
}

#[test]
fn an_agent_whose_name_was_taken_while_its_node_was_cut_off_is_told_and_closed() {
    for_each_seed(|world| {
        let (old, neighbour) = (world.register(0, "x"), world.register(0, "neighbour"));
        world.cut_off(0);
        world.run(8.0);
        let new = world.register(1, "x");
        world.reconnect(0);
        world.expect(old, "(error :reason name-taken)");
        world.run(3.0);
        assert!(!world.is_open(old));
        assert_eq!(world.locate("x"), [Some(1); NODES]);
        assert_eq!(world.locate("neighbour"), [Some(0); NODES]);
        world.send(neighbour, "(tell :receiver x :content hello)");
        world.expect(new, "(tell :sender neighbour :content hello)");
        world.assert_at_rest();
    });
}
