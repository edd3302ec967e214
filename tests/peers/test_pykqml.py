"""Unmodified pykqml modules on a real facilitator, and its reader beside ours."""

import queue
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

import kqmlkit
import pytest
from harness import EXAMPLES, KQML, PATIENCE
from kqml import KQMLList, KQMLModule, KQMLQuotation, KQMLReader, KQMLString, KQMLToken


class Recorder(KQMLModule):
    """Behaves as any module does, and notes what it reads and writes."""

    def __init__(self, hub):
        self.got, self.sent = queue.Queue(), []
        super().__init__(host="127.0.0.1", port=hub.port, name="py")
        dispatch = self.dispatcher.dispatch_message
        self.dispatcher.dispatch_message = lambda msg: (dispatch(msg), self.got.put(msg))
        self.loop = threading.Thread(target=self.start, daemon=True)
        self.loop.start()

    def send(self, msg):
        self.sent.append(msg)
        super().send(msg)

    def say(self, text):
        self.out.write(text.encode() + b"\n")
        self.out.flush()

    def next(self):
        return self.got.get(timeout=PATIENCE)

    def receive_eof(self):
        pass


def test_the_example_serves_a_rust_agent(serve, start):
    hub = serve()
    start(sys.executable, EXAMPLES / "pykqml_agent.py", "-connect", hub.address)
    hub.await_agent("adder", ":subscriptions 1")
    assert "(sum 5)" in hub.run("ask", "(request :content (add 2 3))").stdout
    failed = hub.run("ask", "(request :content (add 2 x))")
    assert failed.returncode == 1 and "whole numbers" in failed.stdout


def test_a_module_asks_a_rust_agent(serve, start):
    hub = serve()
    facts = EXAMPLES / "shop-a.facts"
    start(KQML, "agent", "shop-a", "--facts", facts, "--connect", hub.address).await_line(".")
    module, answers = Recorder(hub), queue.Queue()

    class Continuation:
        receive = answers.put

    # This call appends to its message, which only a list allows.
    question = KQMLList.from_string("(ask-one :content (PRIX JET ?prix))")
    module.send_with_continuation(question, Continuation())
    answer = answers.get(timeout=PATIENCE)
    assert (answer.gets("sender"), answer.get("content").head()) == ("shop-a", "PRIX")


def test_nothing_that_the_facilitator_writes_ends_the_loop_or_starts_a_storm(serve):
    hub = serve()
    odd = hub.agent('"Zo\u00eb #1, it\'s"')
    odd.confirm("(advertise :content (ask-all :content (mood ?m)))")
    module = Recorder(hub)
    asking = "(request :receiver facilitator :reply-with r :content {})"
    provocations = [
        ("(tell :receiver n\u00e9#body :content x)", "error"),
        ("(tell :content)", "error"),
        ("(tell :priority it's :content x)", "error"),
        ("(subscribe :filter (:no#such \\))", "error"),
        ("(ask-one :reply-with q :content (nobody knows))", "sorry"),
        ("(ask-all :reply-with q :timeout 0.05 :content (mood ?m))", "eos"),
        ("(broker-one :reply-with q :timeout 0.05 :content (ask-one :content (mood ?m)))", "error"),
        ("(recommend-all :reply-with q :content (ask-one :content (mood ?m)))", "reply"),
        ("(tell :receipt q :content x)", "reply"),
        (asking.format("(get-status)"), "tell"),
        *((asking.format(f"({name})"), "reply") for name in ["agents", "stats", "breakers"]),
        (asking.format("(agents :detail t)"), "reply"),
    ]
    for text, verb in provocations:
        module.say(text)
        assert module.next().head() == verb, text
    # It has answered much of that with errors, and none of them has come back to it.
    assert sum(message.head() == "error" for message in module.sent) >= 9
    odd.send("(tell :receiver py :content (last))")
    assert str(module.next().get("content")) == "(last)"
    assert module.loop.is_alive()


def test_portable_keeps_unreadable_words_from_a_module(serve):
    hub = serve("--portable")
    module, sender = Recorder(hub), hub.agent("a")
    hub.await_agent("py")
    for word in ["#foo", "a#b", "it's", "caf\u00e9", ",x", "a`b"]:
        sender.send(f"(tell :receiver py :content ({word}))")
        assert "string" in sender.expect("(error :reason invalid)").gets("comment")
        sender.send(f'(tell :receiver py :content "{word}")')
        assert module.next().gets("content") == word


def differences(ours: Any, theirs: Any) -> set[str]:
    """The known ways in which pykqml's tree differs from ours. Any other way fails the test."""
    if isinstance(ours, list):
        assert isinstance(theirs, KQMLList)
        pairs = zip(ours, theirs.data, strict=True)
        return {kind for pair in pairs for kind in differences(*pair)}
    if isinstance(ours, kqmlkit.Quoted):
        if ours.mark == ",":
            assert theirs is None
            return {"a comma's item is lost"}
        assert isinstance(theirs, KQMLQuotation) and theirs.quote_type == ours.mark
        return differences(ours.value, theirs.kqml_object)
    if isinstance(theirs, KQMLString):
        assert isinstance(ours, str) and not isinstance(ours, kqmlkit.Word)
        if theirs.data == ours:
            return set()
        assert theirs.data == ours.replace("\\", "\\\\")
        return {"a backslash is doubled"}
    assert isinstance(theirs, KQMLToken) and theirs.data == kqmlkit.dumps(ours)
    return set()


@pytest.mark.filterwarnings("ignore:.*is given twice")
def test_pykqml_reads_generated_messages_as_we_do(tmp_path: Path) -> None:
    path = tmp_path / "strict.kqml"
    command = [KQML, "generate", "--strict", "--seed", "1", "--count", "5000"]
    path.write_bytes(subprocess.check_output(command, timeout=PATIENCE))
    same, found = 0, set()
    with path.open("rb") as file:
        reader = KQMLReader(file)
        for message in kqmlkit.read(path):
            # As a value, a message is a plain list, which keeps its repeated parameters.
            ours = kqmlkit.parse(f"(tell :content {message})").content
            kinds = differences(ours, reader.read_performative().data)
            same += not kinds
            found |= kinds
        assert file.read() == b"\n"
    assert found == {"a comma's item is lost", "a backslash is doubled"}
    assert same > 4000
