"""One protocol, with the agents spread over three nodes."""

import threading

import pytest
from harness import KQML, PATIENCE, Facilitator, Wire, eventually
from traffic import verdict


@pytest.fixture
def trio(nodes):
    return [node.agent(name) for node, name in zip(nodes, "abc", strict=True)]


def answer(agent, verb, reply):
    label = agent.expect(f"({verb})").get("reply-with")
    agent.send(f"{reply[:-1]} :in-reply-to {label})")


def test_direct_mail_groups_broadcasts_and_levels(nodes, trio):
    a, b, c = trio
    for n in range(500):
        a.send(f'(tell :receiver B :x-odd (1 "2") :content {n})')
    for n in range(500):
        b.expect(f'(tell :sender a :x-odd (1 "2") :content {n})')
    for member, name in [(b, "b"), (c, "c")]:
        member.confirm(f"(register :name {name} :group g :level tactical)")
    a.request("(define-group g :parent all)")
    a.send("(tell :receiver all :content hello)")
    for member in [b, c]:
        member.expect("(tell :receiver all :content hello)")
    a.send("(achieve :receiver b :content up)")
    a.expect("(error :reason not-authorized)")
    b.send("(achieve :receiver c :content across)")
    c.expect("(achieve :sender b)")
    c.send("(broadcast :content (tell :content everyone))")
    for agent, name in zip(trio, "abc", strict=True):
        agent.expect(f"(tell :sender c :receiver {name})")
    a.send("(forward :to c :content (tell :content x))(tell :receiver nobody :content x)")
    c.expect("(forward :from a)")
    a.expect("(error :reason unknown-agent)")
    status = nodes[0].run("status").stdout
    assert all(node.address in status for node in nodes) and status.count(" up ") == 2
    places = [str(row.get("node")) for row in a.request("(agents :detail t)").data]
    assert len(set(places)) == 3


@pytest.mark.parametrize("name", ['"Zo\u00eb . * > =2E"', "a.b", '"' + "\u00e9" * 127 + '"'])
def test_any_name_works_and_is_taken_everywhere(nodes, trio, name):
    odd = nodes[1].agent(name)
    trio[0].send(f"(tell :receiver {name} :content x)")
    odd.expect("(tell :sender a)")
    trio[2].send(f"(register :name {name})(tell :sender {name} :content x)")
    trio[2].expect("(error :reason name-taken)")
    trio[2].expect("(error :reason not-authorized)")
    odd.close()
    nodes[2].agent(name)


def test_a_used_name_gives_way_and_later_messages_wait_for_a_claim(nodes, trio):
    user, owner = Wire(nodes[0].port), Wire(nodes[1].port)
    user.send("(tell :sender x :receiver c :content 1)(tell :receiver c :content 2)")
    trio[2].expect("(tell :sender x :content 1)")
    trio[2].expect("(tell :sender x :content 2)")
    owner.confirm("(register :name x)")
    trio[2].send("(tell :receiver x :content yours)")
    owner.expect("(tell :content yours)")
    user.send("(tell :sender x :receiver c :content 3)")
    user.expect("(error :reason not-authorized)")


def test_an_invitation_holds_on_every_node(nats, serve, tmp_path):
    entries = tmp_path / "agents.toml"
    entries.write_text("".join(f'[agents.{name}]\ntoken = "{name}"\n' for name in "abc"))
    nats.start("-js")
    first, second = (serve("--nats", nats.url, "--credentials", entries) for _ in range(2))
    a, b, c = (
        first.agent("a", ":token a"),
        second.agent("b", ":token b"),
        second.agent("c", ":token c"),
    )
    for content in ["(join deal)", "(invite deal b)", "(set-state deal price 7)", "(leave deal)"]:
        a.confirm(f"(request :receiver facilitator :content {content})")
    c.send("(request :receiver facilitator :content (join deal))")
    c.expect("(error :reason not-authorized)")
    b.request("(join deal)")
    assert str(b.request("(get-state deal price)")) == "7"


def test_subscriptions_topics_and_conversations(trio):
    a, b, c = trio
    b.confirm("(subscribe :content (tell &key :content (price . *)))")
    c.confirm("(monitor :reply-with m :content (price ?x ?y))")
    c.confirm("(subscribe :topic news)")
    a.send("(tell :content (other))(tell :content (price jet 1))(tell :topic news :content n)")
    b.expect("(tell :content (price jet 1))")
    c.expect("(tell :in-reply-to m :content (price jet 1))")
    c.expect("(tell :topic news)")
    b.confirm("(unsubscribe :content (tell &key :content (price . *)))")
    for agent in [a, b]:
        agent.request("(join talk)")
    a.request("(set-state talk turn 1)")
    b.request("(set-state talk turn 2)")
    assert str(a.request("(get-state talk turn)")) == "2"
    a.send("(tell :channel collaboration :conversation talk :content (price secret 0))")
    b.expect("(tell :conversation talk)")
    c.send("(tell :channel collaboration :conversation talk :content outsider)")
    c.expect("(error :reason not-authorized)")
    assert "secret" in str(b.request("(history :conversation talk)"))


def test_an_old_answer_does_not_pass_for_that_of_an_asker_who_has_moved(nodes):
    a, b = nodes[0].agent("a"), nodes[0].agent("b")
    a.send("(ask-one :receiver b :reply-with q :content (p 1))")
    b.expect("(ask-one :reply-with q)")
    a.close()
    eventually(lambda: str(b.request("(agents)")) == "(b)")
    a = Wire(nodes[1].port)
    eventually(lambda: verdict(a, "(register :name a)") == "accepted")
    a.send("(ask-one :receiver b :reply-with q :content (p 2))")
    assert "use another label" in a.expect("(error :in-reply-to q :reason send-failed)").gets(
        "comment"
    )
    b.expect_nothing()


def test_an_old_answer_is_dropped_when_an_asker_that_has_moved_asks_a_group(nodes):
    b, c = nodes[0].agent("b", ":group g"), nodes[1].agent("c", ":group g")
    a = nodes[0].agent("a")
    a.send("(ask-one :receiver g :reply-with q :content (p 1))")
    for member in [b, c]:
        member.expect("(ask-one :reply-with q)")
    a.close()
    eventually(lambda: str(c.request("(agents)")) in ["(b c)", "(c b)"])
    a = Wire(nodes[1].port)
    eventually(lambda: verdict(a, "(register :name a)") == "accepted")
    a.send("(ask-one :receiver g :reply-with q :content (p 2))")
    label = b.expect("(ask-one :content (p 2))").gets("reply-with")
    b.send("(tell :receiver a :in-reply-to q :content old)")
    b.send(f"(tell :receiver a :in-reply-to {label} :content new)")
    a.expect("(tell :in-reply-to q :content new)")


def test_no_two_nodes_give_the_same_substitute_label(nodes):
    c, labels = nodes[2].agent("c"), set()
    askers = [nodes[0].agent("a"), nodes[1].agent("b")]
    for asker in askers:
        for content in [1, 2]:
            asker.send(f"(ask-one :receiver c :reply-with q :timeout 60 :content {content})")
            labels.add(c.next().gets("reply-with"))
    assert len(labels - {"q"}) == 2


def test_rounds_and_streams_say_who_is_missing(nodes, trio):
    a, b, c = trio
    silent = nodes[2].agent("d")
    a.send("(ask-all :reply-with q :timeout 4 :content (p ?x))")
    answer(b, "ask-all", "(tell :content (p 1))")
    answer(c, "ask-all", '(error :comment "no database")')
    a.expect("(tell :sender b :in-reply-to q)")
    a.expect('(eos :answered (b) :failed ((c remote-error "no database") (d timeout)))')
    silent.close()
    eventually(lambda: str(a.request("(agents)")) == "(a b c)")
    a.send("(stream-all :reply-with s :content (p ?x))")
    answer(c, "stream-all", "(sorry)")
    b.expect("(stream-all)")
    b.send("(tell :in-reply-to s :content 1)(tell :in-reply-to s :content 2)(eos :in-reply-to s)")
    for pattern in ["(tell :content 1)", "(tell :content 2)", "(eos :answered (b) :declined (c))"]:
        a.expect(pattern)


def test_matchmaking(trio):
    a, b, c = trio
    for provider in [b, c]:
        provider.confirm("(advertise :content (ask-one :content (p ?x)))")
    question = ":reply-with q :content (ask-one :content (p ?x)))"
    a.send("(recommend-all " + question)
    a.expect("(reply :content (b c))")
    a.send("(broker-one " + question)
    answer(b, "ask-one :sender facilitator", "(sorry :receiver facilitator)")
    answer(c, "ask-one :sender facilitator", "(tell :content (p 2))")
    a.expect("(tell :from c :in-reply-to q :content (p 2))")
    a.send("(recruit-all " + question)
    for provider in [b, c]:
        answer(provider, "ask-one :sender a", "(tell :receiver a :content (p 3))")
        a.expect("(tell :in-reply-to q)")
    a.expect("(eos :answered (b c))")


def test_questions_fail_as_they_do_on_one_node(trio):
    a, b, c = trio
    for reason in ["timeout"] * 3 + ["circuit-open"]:
        a.send("(ask-one :receiver b :reply-with q :timeout 0.05 :content x)")
        a.expect(f"(error :in-reply-to q :reason {reason})")
    answer(b, "ask-one", "(tell :receiver a :content late)")
    a.send("(ask-one :receiver c :reply-with q :content x)")
    c.expect("(ask-one)")
    c.close()
    a.expect("(error :in-reply-to q :reason disconnected)")
    a.expect_nothing()


def test_a_stalled_reader_gets_its_senders_refused_and_stalls_nobody_else(nats, serve):
    nats.start("-js")
    here, there = (serve("--nats", nats.url, "--max-mailbox-bytes", "100000") for _ in range(2))
    a, stalled, healthy = here.agent("a"), there.agent("stalled"), there.agent("healthy")
    flood = f"(tell :receiver stalled :content {'x' * 100_000})" * 400
    threading.Thread(target=a.send, args=[flood + "(tell :receiver healthy :content x)"]).start()
    a.expect("(error :reason mailbox-full)")
    healthy.expect("(tell :content x)")
    stalled.close()


def test_a_message_longer_than_a_payload_crosses(trio):
    text = "\u00e9" * 2_500_000
    trio[0].confirm(f'(tell :receiver b :content "{text}")')
    assert f'"{text}"' in trio[1].lines.readline()


def test_a_durable_agent_returns_on_any_node_even_after_all_have_restarted(nats, nodes, serve):
    registration, long = ':durable t :token "t" :group g', "x" * 2_000_000
    d = nodes[0].agent("d", registration)
    d.confirm("(subscribe :topic news)")
    a = nodes[1].agent("a")
    a.confirm("(tell :receiver d :content present)")
    present = d.expect("(tell :content present)").get("delivery")
    d.close()
    eventually(lambda: ":away t" in str(a.request("(agents :detail t)")))
    a.confirm("(tell :topic news :content away)")
    a.confirm("(tell :receiver g :priority critical :content urgent)")
    a.confirm("(ask-one :receiver d :reply-with q :content question)")
    a.send("(register :name d :durable t)")
    a.expect("(error :reason not-authorized)")

    d = nodes[2].agent("d", registration)
    urgent = d.expect("(tell :content urgent)").get("delivery")
    d.expect(f"(tell :content present :delivery {present})")
    away = d.expect("(tell :content away)").get("delivery")
    answer(d, "ask-one", "(tell :content answer)")
    a.expect("(tell :in-reply-to q)")
    for number in [urgent, present]:
        d.confirm(f"(ack :delivery {number})")
    nodes[1].agent("thief", ":durable t").confirm(f"(ack :delivery {away})")

    for node in nodes:
        node.process.child.terminate()
        assert node.process.child.wait() == 0
    # Killed outright, NATS may forget its latest deletions, and confirmed mail would come again.
    nats.process.child.terminate()
    nats.process.child.wait()
    nats.start("-js")
    first, second = serve("--nats", nats.url), serve("--nats", nats.url)
    a = first.agent("a")
    a.confirm(f"(tell :topic news :content {long})")
    d = second.agent("d", registration)
    d.expect(f"(tell :content away :delivery {away})")
    d.expect("(ask-one)")
    assert long in d.lines.readline()
    d.confirm("(unregister :name d)")
    a.send("(tell :receiver d :content x)")
    a.expect("(error :reason unknown-agent)")
    first.agent("d", ":durable t").expect_nothing()


def test_any_word_from_the_facilitator_shows_that_earlier_messages_have_taken_effect(nodes, trio):
    for n in range(20):
        newcomer = Wire(nodes[1].port)
        newcomer.send(f"(register :name n{n})(subscribe :topic t{n})")
        newcomer.expect_nothing()
        trio[0].send(f"(tell :topic t{n} :content x)")
        newcomer.expect("(tell :sender a)")


@pytest.mark.parametrize(("place", "confirms"), [(1, False), (2, True)])
def test_a_durable_agent_that_returns_answers_by_label_once(nodes, place, confirms):
    a, s = nodes[0].agent("a"), nodes[1].agent("s", ":durable t")
    a.send("(ask-one :receiver s :reply-with q :content x)")
    number = s.expect("(ask-one)").get("delivery")
    if confirms:
        s.confirm(f"(ack :delivery {number})")
    s.close()
    s = nodes[place].agent("s", ":durable t")
    a.confirm("(tell :receiver s :content hurry)")
    for _ in range(1 if confirms else 2):
        s.next()
    s.confirm("(tell :in-reply-to q :content 1)(tell :in-reply-to q :content 2)")
    a.expect("(tell :content 1)")
    a.expect_nothing()
    s.send(f"(subscribe :topic t :content ({'x' * 300_000}))")
    s.expect("(error :reason too-large)")


def test_a_start_up_request_is_obeyed_once_its_sender_has_been_claimed(nats, start, tmp_path):
    init = tmp_path / "init.kqml"
    init.write_text("(request :sender operator :receiver facilitator :content (exit 7))")
    nats.start("-js")
    node = start(KQML, "serve", "--listen", "127.0.0.1:0", "--nats", nats.url, "--init", init)
    assert node.child.wait(PATIENCE) == 7


def test_a_question_that_times_out_is_deleted_from_nats_and_other_mail_stays(
    nodes: list[Facilitator],
) -> None:
    nodes[1].agent("d", ":durable t").close()
    a, b = nodes[0].agent("a"), nodes[2].agent("b")
    eventually(lambda: ":away t" in str(a.request("(agents :detail t)")))
    b.confirm("(tell :receiver d :content first)")
    a.send("(achieve :receiver d :reply-with q :timeout 0.3 :content late)")
    a.expect("(error :in-reply-to q :reason timeout)")
    # The deletion is committed no later than this.
    a.confirm("(tell :receiver d :content last)")
    d = nodes[2].agent("d", ":durable t")
    d.expect("(tell :content first)")
    d.expect("(tell :content last)")
