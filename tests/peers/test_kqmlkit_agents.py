"""kqmlkit's agents, on a facilitator in the same program."""

import asyncio
import itertools
import logging.handlers
import queue
import signal
import sys
import threading

import kqmlkit
import pytest
from harness import EXAMPLES, PATIENCE, Wire, eventually, free_port
from kqmlkit import Agent, AsyncAgent, Facilitator, KnowledgeBase, Word, dumps, expr

PRICE = "(PRIX ?model ?prix)"
JET = expr("(PRIX JET ?p)")


@pytest.fixture
def hub():
    with Facilitator() as hub:
        yield hub


@pytest.fixture
def join(hub):
    agents = []

    def join(name, **options):
        agents.append(Agent(name, hub, **options))
        return agents[-1]

    yield join
    for agent in agents:
        agent.close(0)


def contents(result):
    return [dumps(answer.content) for answer in result.answers]


def test_a_round_names_each_of_many_who_misbehave(join):
    release = threading.Event()

    def leave(shop):
        shop.close(0)
        release.wait()

    ways = {
        "good": lambda shop: 120,
        "shy": lambda shop: None,
        "broken": lambda shop: 1 / 0,
        "odd": lambda shop: object(),
        "silent": lambda shop: release.wait(),
        "gone": leave,
    }
    for (kind, behave), number in itertools.product(ways.items(), range(20)):
        shop = join(f"{kind}-{number}")
        shop.answer(PRICE)(lambda shop=shop, behave=behave: behave(shop))
    result = join("buyer").ask_all(JET, timeout=6)
    release.set()

    def twenty(kind):
        return {f"{kind}-{number}" for number in range(20)}

    def failed(error):
        return {name for name, failure in result.failed.items() if type(failure) is error}

    assert {answer.sender for answer in result.answers} == twenty("good")
    assert set(result.declined) == twenty("shy")
    assert failed(kqmlkit.RemoteError) == twenty("broken") | twenty("odd")
    assert failed(kqmlkit.Timeout) == twenty("silent")
    assert failed(kqmlkit.Disconnected) == twenty("gone")


def test_each_failure_is_an_exception_of_its_own(hub, join):
    shop, buyer, release = join("shop", concurrency=2), join("buyer"), threading.Event()
    join("a").answer("(broken)")(lambda: int("x"))
    join("b").answer("(quits)")(lambda: sys.exit(3))
    join("c").answer("(endless)")(lambda: itertools.count())
    shop.answer("(silent)")(lambda: release.wait())
    for goal, to, error, words in [
        ("(broken)", None, kqmlkit.RemoteError, "ValueError: invalid literal"),
        *[("(quits)", None, kqmlkit.RemoteError, "SystemExit")] * 3,
        ("(quits)", "b", kqmlkit.CircuitOpen, "too often"),
        ("(endless)", None, kqmlkit.RemoteError, "100,000 matches"),
        ("(other)", "shop", kqmlkit.Declined, "shop"),
        ("(other)", None, kqmlkit.NoProvider, "no agent"),
        ('"(broken)"', None, kqmlkit.NoProvider, "write expr"),
        ("(other)", "nobody", kqmlkit.UnknownAgent, "nobody"),
    ]:
        with pytest.raises(error, match=words):
            buyer.ask_one(expr(goal), to)
    with pytest.raises(kqmlkit.Timeout):
        buyer.ask_one(expr("(silent)"), timeout=0.05)
    release.set()
    with pytest.raises(kqmlkit.UnknownAgent):
        buyer.tell(1, "nobody")
    with pytest.raises(kqmlkit.NameTaken):
        Agent("shop", hub)
    with pytest.raises(ConnectionRefusedError):
        Agent("lost", f"127.0.0.1:{free_port()}")
    with pytest.raises(OSError, match=str(hub.port)):
        Facilitator(hub.port)
    for timeout in [-1, float("nan")]:
        with pytest.raises(ValueError, match="seconds"):
            buyer.ask_one(JET, timeout=timeout)
    with pytest.raises(kqmlkit.Declined):
        buyer.ask_one(JET, "shop", timeout=1e18)
    buyer.close()
    with pytest.raises(kqmlkit.Offline):
        buyer.tell(1)


def test_matches_take_the_form_that_the_verb_asks_for(join):
    shop, buyer = join("shop"), join("buyer")
    shop.answer("(many ?x)")(lambda: iter([1, 2]))
    shop.answer("(one ?x)")(lambda x: [x])
    for verb, goal, wanted in [
        ("ask-one", "(many ?x)", ["1"]),
        ("ask-all", "(many ?x)", ["(1 2)"]),
        ("stream-all", "(many ?x)", ["1", "2"]),
        ("stream-all", "(one 5)", ["(5)"]),
        ("ask-one", "(one ?y)", ["(nil)"]),
    ]:
        result = buyer.ask(f"({verb} :receiver shop :content {goal})")
        assert (contents(result), result.failed) == (wanted, {})


def test_handlers_take_arguments_by_name_and_mail_in_order(join):
    ear, mouth, heard = join("ear"), join("mouth"), queue.Queue()

    @ear.listen("tell", "(count ?N ?from ?unit-price)")
    def count(message, n, from_, **rest):
        heard.put((message.sender, n, from_, rest))

    ear.on("(cfp . *)")(lambda message: message.reply("propose", content=450))
    for n in range(1000):
        mouth.tell([Word("count"), n, "x", 2], confirm=False)
    for n in range(1000):
        assert heard.get(timeout=PATIENCE) == ("mouth", n, "x", {"unit_price": 2})
    assert mouth.ask("(cfp :receiver ear :content (paint))").answers[0].verb == "propose"
    with pytest.raises(TypeError, match="`modle`.*model, prix, message"):
        ear.answer(PRICE)(lambda modle: 1)


def test_a_handler_may_ask_and_may_be_withdrawn(join):
    depot, shop, buyer = join("depot"), join("shop"), join("buyer")
    depot.answer("(cost ?x)")(lambda: 100)
    shop.answer(PRICE)(lambda: shop.ask_one(expr("(cost ?x)")).content + 20)
    assert buyer.ask_one(JET).content == 120
    shop.withdraw(PRICE)
    with pytest.raises(kqmlkit.NoProvider):
        buyer.ask_one(JET)


def test_a_second_handler_replaces_the_first(join):
    shop, buyer = join("shop"), join("buyer")
    for price in [1, 2]:
        shop.answer(PRICE)(lambda price=price: price)
        assert buyer.ask_one(JET).content == price
    shop.withdraw(PRICE.lower())
    shop.answer(PRICE)(lambda: 3)
    assert buyer.ask_one(JET).content == 3


def test_asking_one_agent_for_all_gives_a_round_too(join):
    shop, buyer = join("shop"), join("buyer")
    assert buyer.ask_all(JET, "shop") == kqmlkit.Round([], ["shop"], {})
    shop.answer(PRICE)(lambda: kqmlkit.Message("tell", content=1))
    assert "message.reply" in str(buyer.ask_all(JET, "shop").failed["shop"])


def test_a_refusal_that_no_call_sees_is_logged(hub, join):
    records, logger = queue.Queue(), logging.getLogger("kqmlkit")
    logger.addHandler(handler := logging.handlers.QueueHandler(records))
    with KnowledgeBase("kb", hub):
        join("user").send("(achieve :receiver kb :content (x))")
        assert "does not act on achieve" in records.get(timeout=PATIENCE).getMessage()
    logger.removeHandler(handler)


def test_a_newcomers_mistakes_are_named(hub, join):
    shop = join("shop")
    for mistake, words in [
        (lambda: shop.answer(print), "parentheses"),
        (lambda: shop.on(print), "parentheses"),
        (lambda: AsyncAgent("a", hub), "AsyncAgent.connect"),
        (lambda: Agent("a", 6200), "HOST:PORT"),
        (lambda: shop.tell(1, ["a"]), "one agent or group"),
        (lambda: KnowledgeBase("kb", hub, prolog="rules.pl"), "Path"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            mistake()


def test_an_async_agent_leaves_with_its_loop(hub):
    for _ in range(3):
        assert asyncio.run(AsyncAgent.connect("again", hub)).name == "again"


def test_closing_leaves_no_thread_and_frees_the_name(hub):
    before = threading.active_count()
    for _ in range(50):
        with Agent("shop", hub, concurrency=3) as shop:
            shop.answer(PRICE)(lambda: 1)
    eventually(lambda: threading.active_count() <= before, "the end of the threads")


def test_asyncio(hub):
    async def main():
        shop = await AsyncAgent.connect("shop", hub, concurrency=200)
        waiting, all_here = [], asyncio.Event()

        @shop.answer("(double ?n)")
        async def double(n):
            waiting.append(n)
            if len(waiting) == 200:
                all_here.set()
            await all_here.wait()
            return 2 * n

        @shop.answer("(rows)")
        async def rows():
            yield 1
            yield 2

        shop.answer("(silent)")(lambda: asyncio.Event().wait())
        shop.answer("(broken)")(lambda: 1 / 0)
        async with await AsyncAgent.connect("buyer", hub) as buyer:
            answers = await asyncio.gather(
                *(buyer.ask_one([Word("double"), n]) for n in range(200))
            )
            assert [answer.content for answer in answers] == list(range(0, 400, 2))
            assert contents(await buyer.ask_all(expr("(rows)"))) == ["(1 2)"]
            with pytest.raises(kqmlkit.RemoteError, match="ZeroDivisionError"):
                await buyer.ask_one(expr("(broken)"))
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(buyer.ask_one(expr("(silent)")), 0.05)
        await shop.close(0)

    asyncio.run(main())


def test_swi_prolog_runs_a_program_that_needs_it(tmp_path, monkeypatch):
    said = logging.handlers.BufferingHandler(100)
    monkeypatch.setattr(logging.getLogger("kqmlkit"), "handlers", [said])
    (tmp_path / "main.pl").write_text(":- [max].")
    (tmp_path / "max.pl").write_text("max(X, Y, X) :- X >= Y, !.\nmax(_, Y, Y).")
    with Facilitator() as hub, Agent("asker", hub) as asker:
        with KnowledgeBase("kb", hub, prolog=tmp_path / "main.pl") as base:
            assert base.engine == "swipl" and "run by SWI-Prolog" in said.buffer[0].getMessage()
            assert asker.ask_one(expr("(max 5 3 ?x)"), to="kb").content == ["max", 5, 3, 5]


def test_a_knowledge_base_and_the_log_of_its_talk(tmp_path):
    log = tmp_path / "talk.kqml"
    with Facilitator(log=log) as hub, Agent("buyer", hub) as buyer:
        with KnowledgeBase("shop", hub, kif=EXAMPLES / "shop-a.facts"):
            assert buyer.ask_one(JET).content[:2] == ["PRIX", "JET"]
        with pytest.raises(kqmlkit.ParseError, match="Path"):
            KnowledgeBase("shop", hub, kif="shop-a.facts")
        with pytest.warns(UserWarning, match="skipped 1 .* line 2"):
            KnowledgeBase("rules", hub, prolog="a(1).\nb(X) :- a(X), !.", engine="builtin").close()
    [told] = [each for each in kqmlkit.read(log).records() if each.message.verb == "tell"]
    assert (told.receivers, kqmlkit.read(log).lint()) == (["buyer"], [])


def test_a_knowledge_base_reads_files_in_the_encoding_that_is_named(hub, join, tmp_path):
    path = tmp_path / "old.facts"
    path.write_bytes('(drink "café")'.encode("latin1"))
    with KnowledgeBase("kb", hub, kif=path, prolog='drink("thé").', encoding="latin1"):
        [answer] = join("user").ask_all(expr("(drink ?x)"), "kb").answers
    assert sorted(name for _, name in answer.content) == ["café", "thé"]
    with pytest.raises(kqmlkit.ParseError, match="UTF-8"):
        KnowledgeBase("kb", hub, kif=path)


SCRIPT = """
import asyncio, os, sys, time, kqmlkit
hub = kqmlkit.Facilitator()
shop, buyer = kqmlkit.Agent("shop", hub), kqmlkit.Agent("buyer", hub)
shop.answer("1")(lambda: (print("asked", flush=True), time.sleep(3600)))
"""
# Until asyncio has a handler for some signal, it sleeps through one that comes just as it waits.
ASYNC_WAIT = """
async def main():
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR2, print)
    await (await kqmlkit.AsyncAgent.connect("a", hub)).ask_one(1)
asyncio.run(main())
"""


@pytest.mark.parametrize(
    "waiting",
    [
        "buyer.ask_one(1, timeout=3600)",
        "buyer.send('(ask-one :reply-with q :content 1)'); shop.wait()",
        ASYNC_WAIT,
    ],
    ids=["ask", "wait", "async"],
)
def test_ctrl_c_ends_any_wait(start, waiting):
    heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    script = start(sys.executable, "-c", heed + SCRIPT + waiting)
    script.await_line("asked")
    script.child.send_signal(signal.SIGINT)
    script.await_line("KeyboardInterrupt")
    assert script.child.wait(PATIENCE) == -signal.SIGINT


def test_exiting_sends_what_is_queued_and_says_nothing(hub, start):
    ear = Wire(hub.port)
    ear.confirm("(register :name ear)")
    telling = f"last = kqmlkit.Agent('last', '{hub.address}')\n"
    telling += "for n in range(500): last.tell(n, 'ear', confirm=False)"
    script = start(sys.executable, "-X", "dev", "-c", SCRIPT + telling)
    for n in range(500):
        ear.expect(f"(tell :content {n})")
    assert (script.child.wait(PATIENCE), script.unread.get(timeout=PATIENCE)) == (0, None)


def test_a_forked_child_connects_afresh(start):
    forking = """
shop.answer("2")(lambda: "fine")
if os.fork() == 0:
    try:
        buyer.tell(1)
    except kqmlkit.Offline as error:
        print(error, kqmlkit.Agent("child", hub).ask_one(2).content)
    sys.exit()
print(os.wait()[1], buyer.ask_one(2).content)
"""
    script = start(sys.executable, "-c", SCRIPT + forking)
    script.await_line("parent process.* fine")
    script.await_line("^0 fine")
