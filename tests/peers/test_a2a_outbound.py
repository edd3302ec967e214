"""KQML agents call an agent made with the official A2A SDK."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import BUILT, EXAMPLES, HERE, KQML, PATIENCE, eventually, free_port


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def pricing(start, port):
    def start_pricing(thinking=0):
        process = start(sys.executable, HERE / "moody.py", port, thinking)
        process.await_line("running on")
        return process

    return start_pricing


@pytest.fixture
def gateway(serve, port):
    return lambda *flags: serve("--a2a", f"pricing=http://127.0.0.1:{port}", *flags)


def ask(agent, content, more=""):
    agent.send(f"(ask-one :receiver pricing :reply-with q {more} :content {content})")


def fails(agent, reason):
    error = agent.expect(f"(error :in-reply-to q :reason {reason})")
    assert error.get("content") is None and "EUR" not in str(error)
    return error.gets("comment")


def test_text_data_and_conversations_cross(pricing, gateway):
    pricing()
    hub = gateway()
    a = hub.agent("a")
    for content, answer in [
        ('"six, that is 6"', '"1875.30 EUR"'),
        ("(echo 9007199254740993 ?X)", '"(echo 9007199254740993 ?X)"'),
        ("chat", '"no task needed"'),
    ]:
        ask(a, content)
        a.expect(f"(tell :sender pricing :in-reply-to q :content {answer})")
    ask(a, "data")
    data = a.expect("(tell)").get("content")
    assert (data.gets("total"), str(data.get("items"))) == ("12.50", '("desk" true)')
    for name in ["x", "y", "X"]:
        ask(a, "context", f":conversation {name}")
    answers = sorted((a.next() for _ in range(3)), key=lambda m: m.gets("conversation").lower())
    first, second, other = (answer.gets("content") for answer in answers)
    assert first == second != other
    assert "price-desks" in hub.run("status").stdout


def test_a_task_that_needs_input_asks_and_the_answer_continues_it(pricing, gateway):
    agent = pricing()
    a = gateway().agent("a")
    for answer, outcome in [("2", '"658.00 EUR"'), ("task", None)]:
        ask(a, '"some desks"')
        label = a.expect('(ask-one :in-reply-to q :content "How many desks?")').get("reply-with")
        a.send(f"(tell :in-reply-to {label} :content {answer})")
        a.expect(f"(tell :in-reply-to q :content {outcome})" if outcome else "(tell)")
    a.send(f"(tell :receiver pricing :in-reply-to {label} :reply-with q :content 3)")
    assert "no longer waits" in fails(a, "send-failed")
    ask(a, '"some desks"')
    a.send(f"(sorry :in-reply-to {a.next().get('reply-with')})")
    agent.await_line("cancelled")


def test_the_four_failures_stay_apart(pricing, gateway):
    a = gateway("--breaker-failures", "0", "--timeout", "3").agent("a")
    ask(a, "1")
    fails(a, "unreachable")

    agent = pricing(600)
    ask(a, "fail", ":timeout 60")
    assert "no price list" in fails(a, "remote-error")
    ask(a, "reject", ":timeout 60")
    a.expect('(sorry :sender pricing :in-reply-to q :comment "no price list")')
    ask(a, "crash", ":timeout 60")
    assert "JSON-RPC error -32603" in fails(a, "send-failed")

    ask(a, "1")
    fails(a, "timeout")
    agent.await_line("cancelled")

    agent.freeze()
    ask(a, "2", ":timeout 0.3")
    fails(a, "timeout")
    agent.thaw()
    agent.await_line("cancelled")

    ask(a, "3", ":timeout 60")
    agent.await_line("asked: 3")
    agent.kill()
    fails(a, "send-failed")
    ask(a, "4")
    fails(a, "unreachable")
    assert [line for line in agent.said if "asked: 2" in line] == ["asked: 2\n"]
    a.expect_nothing()


def test_only_the_caller_has_a_send_repeated(pricing, gateway):
    agent = pricing(600)
    a = gateway().agent("a")
    ask(a, "7", ":timeout 1 :retries 1")
    fails(a, "timeout")
    eventually(lambda: agent.said.count("cancelled\n") == 2)
    assert agent.said.count("asked: 7\n") == 2


def test_the_operator_can_advertise_for_it_to_brokers(pricing, gateway, tmp_path):
    pricing()
    init = tmp_path / "init.kqml"
    init.write_text("(advertise :sender pricing :content (ask-one :content (price desk ?n)))")
    a = gateway("--init", init).agent("a")
    a.send("(broker-one :reply-with q :content (ask-one :content (price desk 1)))")
    a.expect('(tell :from pricing :in-reply-to q :content "329.00 EUR")')


def test_a_slow_pricing_is_missing_from_the_quote_and_then_is_spared(pricing, gateway, start):
    agent = pricing(600)
    hub = gateway("--breaker-cooldown", "10")
    facts = EXAMPLES / "a2a/stock.facts"
    start(KQML, "agent", "stock", "--facts", facts, "--connect", hub.address).await_line(".")

    def quote():
        run = hub.run("ask", "--timeout", "2", "(ask-all :content (desks 6 ?what))")
        assert run.returncode == 1 and "in-stock" in run.stdout and "EUR" not in run.stdout
        return run.stdout

    assert all("(pricing timeout)" in quote() for _ in range(3))
    eventually(lambda: agent.said.count("cancelled\n") == 3)
    assert "(pricing circuit-open)" in quote()
    calls = lambda: sum(line.startswith("asked") for line in agent.said)  # noqa: E731
    assert calls() == 3
    time.sleep(10)
    assert "(pricing timeout)" in quote()
    eventually(lambda: calls() == 4)


def test_the_example_gives_a_price_and_then_says_that_it_is_missing(port):
    path = f"{BUILT}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    said = subprocess.check_output(
        [EXAMPLES / "a2a/quote.sh", str(port)],
        env={**os.environ, "PATH": path},
        text=True,
        timeout=2 * PATIENCE,
    )
    whole, partial = said.split("without pricing")
    assert "1875.30 EUR" in whole and ":failed ()" in whole
    assert "in-stock" in partial and "(pricing send-failed" in partial and "EUR" not in partial


def test_a_need_for_input_is_no_answer_in_a_round(pricing, gateway):
    agent = pricing()
    a = gateway().agent("a")
    a.send('(ask-all :reply-with q :content "some desks")')
    a.expect("(eos :answered () :declined (pricing))")
    agent.await_line("cancelled")


def test_the_breaker_covers_messages_that_are_no_questions(gateway):
    a = gateway().agent("a")
    for reason in ["unreachable"] * 3 + ["circuit-open"]:
        a.send("(tell :receiver pricing :content x)")
        a.expect(f"(error :reason {reason})")
    ask(a, "1")
    fails(a, "circuit-open")
