"""Companions' Pythonian agents, which open a socket for each message and listen for their mail."""

import sys

import pytest
from harness import HERE, KQML


@pytest.fixture
def hub(serve):
    return serve("--dial-back")


@pytest.fixture
def pythonian(hub, start):
    def start_pythonian(name):
        process = start(sys.executable, "-u", HERE / "pythonian.py", name, hub.port)
        hub.await_agent(name, ":adverts 2")
        return process

    return start_pythonian


def test_a_rust_agent_asks_by_name_and_by_advert(hub, pythonian):
    pythonian("Calc")
    for question, answer in [
        ("(ask-one :receiver Calc :content (double 21 ?x))", "(double 21 42)"),
        ("(ask-one :content (double 4 ?x))", "(double 4 8)"),
        ("(broker-one :content (ask-one :content (double 5 ?x)))", "(double 5 10)"),
        ("(achieve :receiver Calc :content (task :action (double 4)))", ":content 8"),
        ("(ask-one :receiver Calc :content (DOUBLE 1 ?x))", "No ask query predicate"),
    ]:
        assert answer in hub.run("ask", question).stdout


def test_a_rust_agent_subscribes(hub, pythonian, start):
    calc = pythonian("Calc")
    question = "(subscribe :receiver Calc :content (ask-all :content (level ?x)))"
    subscriber = start(KQML, "ask", "--connect", hub.address, question)
    subscriber.await_line(":content :ok")
    for level in [7, 8]:
        calc.say(level)
        subscriber.await_line(rf"\(level \(?{level}\)?\)")


def test_a_burst_of_questions_is_answered_in_order(hub, pythonian):
    pythonian("Calc")
    asker = hub.agent("asker")
    for n in range(40):
        asker.send(f"(ask-one :receiver Calc :reply-with q{n} :content (double {n} ?x))")
    for n in range(40):
        asker.expect(f"(tell :in-reply-to q{n} :content (double {n} {2 * n}))")


def test_a_ping_is_answered_on_the_socket_that_brought_it(hub, pythonian):
    pythonian("Calc")
    asker = hub.agent("asker")
    asker.send("(ping :receiver Calc :reply-with p)")
    asker.expect("(update :sender Calc :in-reply-to p)")


def test_two_pythonians_talk_without_echoing(hub, pythonian):
    ann, bob = pythonian("Ann"), pythonian("Bob")
    ann.say("(tell :sender Ann :receiver Bob :content (hello))")
    bob.await_line(r"received tell: \(hello\)")
    ann.say("(ask-one :sender Ann :receiver Bob :reply-with q :content (double 2 ?x))")
    ann.await_line(r"received tell: \(double 2 4\)")
    # Each takes its mail in order, so an echo would have come before these.
    for name, process in [("Ann", ann), ("Bob", bob)]:
        hub.agent(f"to-{name}").send(f"(tell :receiver {name} :content (end))")
        process.await_line(r"received tell: \(end\)")
        assert not any(":ok" in line for line in process.said)


def test_a_dead_pythonian_is_unreachable_and_its_name_is_free(hub, pythonian):
    pythonian("Calc").kill()
    asker = hub.agent("asker")
    asker.send("(ask-one :receiver Calc :reply-with q :content (double 1 ?x))")
    asker.expect("(error :in-reply-to q :reason unreachable)")
    hub.agent("Calc")


def test_without_the_flag_the_log_names_it(serve, start):
    hub = serve()
    start(sys.executable, HERE / "pythonian.py", "Calc", hub.port)
    hub.process.await_line("--dial-back")
