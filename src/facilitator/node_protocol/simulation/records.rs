//! No node keeps a record of a question that has ended on its asker's node.

use super::world::{Client, NODES, Store, World, for_each_seed};

const DURABLE: &str = "d :durable t :group (g)";

/// Each has the label `q`. Those that must have a deadline have a distant one.
const QUESTIONS: [&str; 9] = [
    "(ask-one :receiver d :reply-with q :content (p ?x))",
    "(ask-all :receiver g :reply-with q :timeout 60 :content (p ?x))",
    "(stream-all :receiver d :reply-with q :content (p ?x))",
    "(monitor :receiver d :reply-with q :content (p ?x))",
    "(broker-one :reply-with q :timeout 60 :content (ask-one :content (p ?x)))",
    "(broker-all :reply-with q :timeout 60 :content (ask-one :content (p ?x)))",
    "(broker-one :reply-with q :content (monitor :content (p ?x)))",
    "(recruit-one :timeout 60 :content (ask-one :reply-with q :content (p ?x)))",
    "(recruit-all :timeout 60 :content (ask-one :reply-with q :content (p ?x)))",
];

fn provider(world: &mut World, name: &str) -> Client {
    let provider = world.register(1, name);
    for verb in ["ask-one", "monitor"] {
        world.confirm(provider, &format!("(advertise :content ({verb} :content (p ?x)))"));
    }
    provider
}

/// Takes the durable agent to any node, or leaves it where it is. It reads its stored mail again.
fn maybe_move(world: &mut World, durable: Client) -> Client {
    let node = world.below(NODES + 1);
    if node == NODES {
        return durable;
    }
    world.disconnect(durable);
    world.register(node, DURABLE)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    TimesOut,
    IsCancelled,
    AskerLeaves,
    IsDeclined,
}

fn end_every_kind_of_question(end: End) {
    for_each_seed(|world| {
        let mut durable = provider(world, DURABLE);
        for (n, question) in QUESTIONS.into_iter().enumerate() {
            println!("{question}");
            let name = format!("asker{n}");
            let asker = world.register(0, &name);
            let mut question = question.to_string();
            if end == End::TimesOut {
                question = question.replace(":timeout 60 ", "").replacen(' ', " :timeout 1 ", 1);
            }
            world.take_mail(durable);
            world.send(asker, &question);
            let asked = world.next(durable);
            durable = maybe_move(world, durable);
            match end {
                End::TimesOut => {}
                End::IsCancelled => world.send(asker, "(cancel :in-reply-to q)"),
                End::AskerLeaves => world.disconnect(asker),
                End::IsDeclined => {
                    world.run(0.3);
                    world.reply(durable, &asked, "(sorry)");
                }
            }
            world.run(1.0);
            world.assert_at_rest();
            durable = maybe_move(world, durable);
            world.assert_at_rest();
            world.nats.mail.clear();
        }
    });
}

#[test]
fn a_question_that_times_out_ends_wherever_its_durable_responder_has_been() {
    end_every_kind_of_question(End::TimesOut);
}

#[test]
fn a_question_that_is_cancelled_ends_wherever_its_durable_responder_has_been() {
    end_every_kind_of_question(End::IsCancelled);
}

#[test]
fn a_question_whose_asker_leaves_ends_wherever_its_durable_responder_has_been() {
    end_every_kind_of_question(End::AskerLeaves);
}

#[test]
fn a_question_that_is_declined_ends_wherever_its_durable_responder_has_been() {
    end_every_kind_of_question(End::IsDeclined);
}

#[test]
fn a_question_whose_asker_leaves_ends_on_the_node_of_a_plain_responder() {
    for_each_seed(|world| {
        let provider = provider(world, "d :group (g)");
        for question in QUESTIONS {
            let asker = world.register(0, "asker");
            world.take_mail(provider);
            world.send(asker, question);
            world.next(provider);
            world.disconnect(asker);
            world.assert_at_rest();
        }
    });
}

#[test]
fn a_brokered_question_that_is_read_from_the_store_as_it_times_out_leaves_no_record() {
    for_each_seed(|world| {
        let (asker, _) = (world.register(0, "asker"), provider(world, DURABLE));
        world.store = Store::Stalled;
        for _ in 0..20 {
            world.send(
                asker,
                "(broker-one :reply-with q :timeout 1 :content (ask-one :content (p 1)))",
            );
            world.step();
        }
        world.run(0.7);
        world.store = Store::Working;
        for _ in 0..20 {
            world.expect(asker, "(error :in-reply-to q :reason timeout)");
        }
        world.assert_at_rest();
    });
}

#[test]
fn a_question_that_one_subscriber_settles_ends_on_the_nodes_of_the_others() {
    for_each_seed(|world| {
        let asker = world.register(0, "asker");
        let [quick, slow] = [1, 2].map(|node| {
            let worker = world.register(node, &format!("w{node}"));
            world.confirm(worker, "(subscribe :topic t)");
            worker
        });
        for _ in 0..2 {
            world.send(asker, "(ask-one :topic t :reply-with q)");
            world.expect(quick, "(ask-one :reply-with q)");
            world.expect(slow, "(ask-one :reply-with q)");
        }
        // The end of the first leaves the second, which has the same label, open to both.
        for worker in [quick, slow] {
            world.send(worker, "(tell :in-reply-to q)");
            world.expect(asker, "(tell :in-reply-to q)");
            world.run(0.5);
        }
        world.assert_at_rest();
    });
}

#[test]
fn a_late_answer_to_a_stored_question_reaches_nobody() {
    for_each_seed(|world| {
        let (asker, watcher) = (world.register(0, "asker"), world.register(2, "watcher"));
        world.confirm(watcher, "(subscribe :content (tell &key :content (p . *)))");
        let durable = provider(world, DURABLE);
        world.disconnect(durable);
        world.run(0.5);
        world
            .send(asker, "(broker-one :reply-with q :timeout 2 :content (ask-one :content (p 1)))");
        let durable = world.register(1, DURABLE);
        let question = world.expect(durable, "(ask-one :sender facilitator)");
        world.expect(asker, "(error :in-reply-to q :reason timeout)");
        world.assert_at_rest();
        world.send(durable, &format!("(tell :in-reply-to {} :content (p 1))", question.id()));
        world.expect_silence(&[asker, watcher, durable]);
        world.send(durable, "(tell :content (p 2))");
        world.expect(watcher, "(tell :content (p 2))");
    });
}
