"""How kqmlkit's questions and messages end when no option is set."""

import asyncio
import itertools
import queue
import sys
import threading

import kqmlkit
import pytest
from harness import PATIENCE, Wire, eventually
from kqmlkit import Agent, AsyncAgent, Declined, Facilitator, Word, dumps, expr
from test_kqmlkit_agents import PRICE, contents, hub, join  # noqa: F401

# ruff: noqa: F811 (the imported fixtures are also parameters)

MONITOR = "(monitor :receiver shop :content (level ?n))"
STREAM = "(stream-all :receiver shop :content (level ?n))"


def level(n):
    return [Word("level"), n]


def test_a_command_is_done_unless_its_handler_declines(join):
    shop, buyer = join("shop"), join("buyer")

    def order(model):
        if model != "JET":
            raise Declined("out of stock")

    for verb in ["request", "achieve"]:
        shop.listen(verb, "(order ?model)")(order)
        assert contents(buyer.ask(f"({verb} :receiver shop :content (order JET))")) == ["(ok)"]
        for _ in range(4):
            assert buyer.ask(f"({verb} :receiver shop :content (order INK))").declined == ["shop"]
    shop.on()(lambda: None)
    for verb in ["ask-one", "evaluate", "cfp"]:
        assert buyer.ask(f"({verb} :receiver shop :content (x))").declined == ["shop"]


def test_ask_if_gets_tell_or_untell(join):
    shop, buyer = join("shop"), join("buyer")
    shop.answer("(stocked ?model)")(lambda model: model == "JET")
    shop.answer(PRICE)(lambda: iter([expr("(PRIX JET 120)"), expr("(PRIX LASER 300)")]))
    shop.answer("(size ?model ?n)")(lambda model: expr("(size {} 4)", model))
    shop.answer("(room ?name ?n)")(lambda: [expr("(room A 4)"), expr("(room B 8)")])
    shop.answer("(rate ?name ?n)")(lambda: 19.9)
    refused = buyer.ask("(ask-if :receiver shop :content (rate A 5))")
    assert not refused.answers and "return True, False or a sentence" in str(refused.failed["shop"])
    assert contents(buyer.ask("(ask-all :content (room A ?n))")) == ["((room A 4))"]
    for goal, verb in [
        ("(room B 8)", "tell"),
        ("(room Z 1)", "untell"),
        ("(size JET 4)", "tell"),
        ("(size JET 5)", "untell"),
        ("(stocked JET)", "tell"),
        ("(stocked INK)", "untell"),
        ("(PRIX LASER 300)", "tell"),
        ("(PRIX LASER 1)", "untell"),
    ]:
        [answer] = buyer.ask(f"(ask-if :receiver shop :content {goal})").answers
        assert answer.verb == verb, goal
    assert contents(buyer.ask("(stream-all :content (PRIX LASER ?p))")) == ["(PRIX LASER 300)"]
    assert contents(buyer.ask("(stream-all :content (PRIX ?m ?p) :aspect ?p)")) == ["120", "300"]


def test_a_template_finds_the_fact(hub, join):
    with kqmlkit.KnowledgeBase("kb", hub, kif="(PRIX JET 120)"):
        assert join("buyer").ask_one(expr("(PRIX {} ?p)", "JET"), "kb").content[2] == 120


def test_an_answer_that_is_too_large_is_an_error(join):
    shop, buyer, huge = join("shop"), join("buyer"), "x " * (9 << 20)
    shop.answer("(one)")(lambda: huge)
    shop.answer("(level ?n)")(lambda: iter([level(1), level(huge), level(3)]))
    with pytest.raises((kqmlkit.RemoteError, kqmlkit.TooLarge), match="large|long"):
        buyer.ask_one(expr("(one)"), "shop", timeout=None)
    result = buyer.ask(STREAM, timeout=None)
    assert (contents(result), list(result.failed)) == (["(level 1)"], ["shop"])


def test_every_question_has_a_deadline_unless_none_is_asked_for(tmp_path):
    with Facilitator(log=tmp_path / "log") as hub, Agent("buyer", hub) as buyer:
        shop = Wire(hub.port)
        shop.confirm("(register :name shop)")
        for question, options in [
            (STREAM, {}),
            (STREAM, {"timeout": 70}),
            (f"{STREAM[:-1]} :timeout 80)", {}),
            (STREAM, {"timeout": None}),
        ]:
            with buyer.stream(question, **options):
                shop.expect("(stream-all)")
            shop.expect("(discard)")
        shop.close()
    asked = [each for each in kqmlkit.read(tmp_path / "log") if each.verb == "stream-all"]
    assert [each.get("timeout") for each in asked] == [30, 70, 80, None]


def test_a_message_that_is_refused_is_never_lost_in_silence(join):
    buyer = join("buyer")
    with pytest.raises(kqmlkit.UnknownAgent):
        buyer.tell(1, "shpo")
    for end in [buyer.flush, buyer.close]:
        buyer.tell(1, "shpo", confirm=False)
        with pytest.raises(kqmlkit.Undelivered, match="shpo"):
            end()


def test_a_misspelt_verb_is_refused(join):
    with pytest.raises(ValueError, match="request"):
        join("shop").listen("requset", "(order ?model)")(lambda: None)


def test_rows_arrive_as_they_are_yielded(join):
    shop, buyer, read = join("shop"), join("buyer"), queue.Queue()

    @shop.answer("(level ?n)")
    def levels():
        for n in range(3):
            yield level(n)
            read.get(timeout=PATIENCE)
        raise OSError("the gauge broke")

    rows = buyer.stream(STREAM)
    for n in range(3):
        assert next(rows).content == level(n)
        read.put(n)
    with pytest.raises(kqmlkit.RemoteError, match="gauge broke"):
        next(rows)
    assert list(rows) == []


@pytest.mark.parametrize("takes_all_mail", [False, True])
def test_a_standing_question_gives_updates_until_it_is_called_off(join, takes_all_mail):
    shop, buyer, ended = join("shop"), join("buyer"), queue.Queue()

    @shop.listen("monitor", "(level ?n)")
    def levels():
        try:
            yield from map(level, itertools.count())
        finally:
            ended.put(True)

    shop.answer("(ping)")(lambda: 1)
    if takes_all_mail:
        shop.on()(lambda: None)
    with buyer.stream(MONITOR) as updates:
        assert [next(updates).content for _ in range(3)] == [level(0), level(1), level(2)]
        assert buyer.ask_one(expr("(ping)")).content == 1
    assert ended.get(timeout=PATIENCE) and list(updates) == []

    for _ in buyer.stream(MONITOR):
        break
    assert ended.get(timeout=PATIENCE)

    assert contents(buyer.ask(MONITOR)) == ["(level 0)"]
    assert ended.get(timeout=PATIENCE)

    updates = buyer.stream(MONITOR)
    next(updates)
    buyer.close(0)
    assert ended.get(timeout=PATIENCE)


def test_a_standing_question_ends_with_its_generator_or_its_provider(join):
    shop, buyer = join("shop"), join("buyer")
    shop.listen("monitor", "(level ?n)")(lambda: iter([level(1), level(2)]))
    assert [each.content for each in buyer.stream(MONITOR)] == [level(1), level(2)]
    shop.listen("monitor", "(level ?n)")(lambda: level(0))
    updates = buyer.stream(MONITOR)
    assert next(updates).content == level(0)
    shop.close()
    with pytest.raises(kqmlkit.Disconnected):
        next(updates)


def test_updates_under_asyncio_survive_an_interrupted_wait(hub):
    async def main():
        shop, buyer = await AsyncAgent.connect("shop", hub), await AsyncAgent.connect("buyer", hub)
        changed = asyncio.Event()

        @shop.listen("monitor", "(level ?n)")
        async def levels():
            await changed.wait()
            yield level(1)
            yield level(2)

        async with await buyer.stream(MONITOR) as updates:
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(anext(updates), 0.01)
            changed.set()
            assert [dumps(each.content) async for each in updates] == ["(level 1)", "(level 2)"]

    asyncio.run(main())


def test_a_durable_agent_gets_its_mail_after_a_restart_and_a_failure(tmp_path):
    with Facilitator(data=tmp_path) as first, Agent("buyer", first) as buyer:
        Agent("shop", first, durable=True).close()
        for n in range(3):
            buyer.tell(level(n), "shop")
    tries, done = [], threading.Event()
    with Facilitator(data=tmp_path) as second, Agent("shop", second, durable=True) as shop:

        @shop.listen("tell", "(level ?n)")
        def take(n: int):
            tries.append(n)
            if len(tries) == 1:
                raise OSError("the database is busy")
            if n == 2:
                done.set()

        assert done.wait(PATIENCE)
    assert tries == [0, 0, 1, 2]


FORKING = """
import os, socket, sys, kqmlkit
hub = kqmlkit.Facilitator()
local, remote = kqmlkit.Agent("local", hub), kqmlkit.Agent("parent", sys.argv[1])
own = socket.create_connection(("127.0.0.1", int(sys.argv[1].split(":")[1])))
if os.fork() == 0:
    own.sendall(b"(register :name child :receipt r)\\n")
    print(hub.port, own.recv(100), flush=True)
    sys.stdin.read()
    os._exit(0)
os.wait()
"""


def test_a_forked_child_holds_none_of_its_parents_sockets(hub, start):
    parent = start(sys.executable, "-c", FORKING, hub.address)
    port = int(parent.await_line(r"^(\d+) .*accepted")[1])
    parent.kill()
    try:
        Facilitator(port).close()
        wire = Wire(hub.port)
        eventually(lambda: "parent" not in str(wire.request("(agents)")), "the parent's leaving")
        assert "child" in str(wire.request("(agents)"))
    finally:
        parent.child.stdin.close()
