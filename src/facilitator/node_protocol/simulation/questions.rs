//! Direct questions, streams and rounds whose responders are on other nodes.

use super::world::for_each_seed;

#[test]
fn a_round_lists_how_the_agents_of_every_node_ended() {
    for_each_seed(|world| {
        let asker = world.register(0, "asker");
        let [knows, declines, fails, silent] =
            [(1, "knows"), (2, "declines"), (0, "fails"), (1, "silent")]
                .map(|(node, name)| world.register(node, name));
        let start = world.now;
        world.send(asker, "(ask-all :reply-with q :timeout 3 :content (price ?x))");
        for (responder, reply) in
            [(knows, "(tell :content (price 1))"), (declines, "(sorry)"), (fails, "(error)")]
        {
            let question = world.expect(responder, "(ask-all :reply-with q)");
            world.reply(responder, &question, reply);
        }
        world.expect(silent, "(ask-all :reply-with q)");
        world.expect(asker, "(tell :sender knows :in-reply-to q)");
        world.expect(
            asker,
            "(eos :in-reply-to q :answered (knows) :declined (declines)
                  :failed ((fails remote-error) (silent timeout)))",
        );
        assert_eq!(world.seconds_since(start), 3.0);
        world.expect_silence(&[asker]);
        world.assert_at_rest();
    });
}

#[test]
fn the_end_of_a_streamed_round_comes_after_the_rows_of_every_node() {
    for_each_seed(|world| {
        let asker = world.register(0, "asker");
        let sources = [1, 2].map(|node| world.register(node, &format!("s{node} :group (g)")));
        world.send(asker, "(stream-all :receiver g :reply-with q :content (row ?n))");
        for source in sources {
            let question = world.expect(source, "(stream-all :reply-with q)");
            for n in 0..5 {
                world.reply(source, &question, &format!("(tell :content (row {n}))"));
            }
            world.reply(source, &question, "(eos)");
        }
        for _ in 0..10 {
            world.expect(asker, "(tell :in-reply-to q)");
        }
        world.expect(asker, "(eos :sender facilitator :answered (s1 s2) :failed ())");
        world.assert_at_rest();
    });
}

#[test]
fn a_direct_stream_comes_in_order_with_its_own_eos() {
    for_each_seed(|world| {
        let (asker, source) = (world.register(0, "asker"), world.register(1, "source"));
        world.send(asker, "(stream-all :receiver source :reply-with q :timeout 5)");
        let question = world.expect(source, "(stream-all :reply-with q)");
        for n in 0..5 {
            world.reply(source, &question, &format!("(tell :content {n})"));
        }
        world.reply(source, &question, "(eos)");
        for n in 0..5 {
            world.expect(asker, &format!("(tell :in-reply-to q :content {n})"));
        }
        world.expect(asker, "(eos :sender source :in-reply-to q)");
        world.assert_at_rest();
    });
}

#[test]
fn rows_restart_the_deadline_and_a_stream_that_breaks_off_is_reported() {
    for_each_seed(|world| {
        let (asker, source) = (world.register(0, "asker"), world.register(1, "source"));
        world.send(asker, "(stream-all :receiver source :reply-with q :timeout 1)");
        let question = world.expect(source, "(stream-all :reply-with q)");
        for n in 0..5 {
            world.run(0.5);
            world.reply(source, &question, &format!("(tell :content {n})"));
            world.expect(asker, &format!("(tell :in-reply-to q :content {n})"));
        }
        world.disconnect(source);
        world.expect(asker, "(error :in-reply-to q :reason disconnected)");
        world.assert_at_rest();
    });
}

#[test]
fn agree_restarts_the_deadline_and_settles_nothing() {
    for_each_seed(|world| {
        let (asker, worker) = (world.register(0, "asker"), world.register(1, "worker"));
        world.send(asker, "(request :receiver worker :reply-with q :timeout 2 :content (work))");
        let question = world.expect(worker, "(request :reply-with q)");
        world.run(1.0);
        world.reply(worker, &question, "(agree)");
        world.expect(asker, "(agree :in-reply-to q)");
        let agreed = world.now;
        world.expect(asker, "(error :in-reply-to q :reason timeout)");
        assert_eq!(world.seconds_since(agreed), 2.0);
        world.assert_at_rest();
    });
}

#[test]
fn an_answer_from_another_node_is_dropped_after_the_deadline() {
    for_each_seed(|world| {
        let (asker, slow) = (world.register(0, "asker"), world.register(1, "slow"));
        world.send(asker, "(ask-one :receiver slow :reply-with q :timeout 1)");
        let question = world.expect(slow, "(ask-one :reply-with q)");
        world.expect(asker, "(error :in-reply-to q :reason timeout)");
        world.reply(slow, &question, "(tell :content late)");
        world.expect_silence(&[asker]);
        world.assert_at_rest();
    });
}

#[test]
fn a_retry_reaches_the_other_node_and_an_unaddressed_answer_finds_its_asker() {
    for_each_seed(|world| {
        let (asker, slow) = (world.register(0, "asker"), world.register(1, "slow"));
        world.send(asker, "(ask-one :receiver slow :reply-with q :timeout 1 :retries 1)");
        world.expect(slow, "(ask-one :reply-with q)");
        world.expect(slow, "(ask-one :reply-with q)");
        world.send(slow, "(tell :in-reply-to q :content found)");
        world.expect(asker, "(tell :in-reply-to q :content found)");
        world.expect_silence(&[asker, slow]);
        world.assert_at_rest();
    });
}
