"""Answers arrive as they were given, from agents on both versions of the official SDK."""

import sys
from types import SimpleNamespace

import pytest
from harness import HERE, PYTHON_WITH_A2A_0_3, free_port
from test_a2a_outbound import ask, fails


@pytest.fixture(params=[sys.executable, PYTHON_WITH_A2A_0_3], ids=["1.x", "0.3"])
def run(request, start, serve):
    def start_both(*flags):
        port = free_port()
        agent = start(request.param, HERE / "sdk_agent.py", port, *flags)
        agent.await_line("running on")
        hub = serve("--a2a", f"pricing=http://127.0.0.1:{port}", "--breaker-failures", "0")
        return SimpleNamespace(agent=agent, asker=hub.agent("a"))

    return start_both


@pytest.mark.parametrize("flags", [[], ["stream"]], ids=["polled", "streamed"])
def test_each_way_of_answering(run, flags):
    a = run(*flags).asker
    for way, wanted in [
        ("chunks", '(tell :content "The total is 1875.30\nEUR")'),
        ("working", '(tell :content "8 in stock")'),
        ("nothing", '(sorry :comment "the task completed, and gave no result")'),
        ("both", '(tell :content "order 17\nIt ships on Monday")'),
        ("whole", "(tell :content (:count 6))"),
        ("camel", r'(tell :language json :content "{\"unitPrice\":329}")'),
        ("wordless", '(tell :content "done")'),
        ("fail", "(error :reason remote-error)"),
    ]:
        ask(a, way)
        a.expect(wanted)
    ask(a, "draft")
    label = a.expect('(ask-one :content "6 desks\nApprove?")').get("reply-with")
    a.send(f"(tell :in-reply-to {label} :content yes)")
    a.expect('(tell :in-reply-to q :content "6 desks\norder 17\nIt ships on Monday")')


@pytest.mark.parametrize("flags", [[], ["stream"]], ids=["polled", "streamed"])
def test_replicas_answer_and_a_task_is_cancelled_at_its_deadline(run, flags):
    both = run("replicas", *flags)
    for _ in range(4):
        ask(both.asker, "wordless")
        both.asker.expect('(tell :content "done")')
    ask(both.asker, "never", ":timeout 0.5")
    fails(both.asker, "timeout")
    both.agent.await_line("cancelled")


def test_an_agent_that_keeps_no_task_is_waited_for_once_that_is_known(run):
    a = run("forgetful").asker
    ask(a, "wordless")
    assert "-32001" in fails(a, "send-failed")
    ask(a, "wordless")
    a.expect('(tell :content "done")')
