"""Durable mail when JetStream's answers are slow, lost or out of date."""

import contextlib
import json
import socket
from collections.abc import Iterator
from typing import Any

import pytest
from harness import PATIENCE, Wire, eventually
from nats_client import MAIL, NAMES, stream_info
from nats_proxy import Proxy, is_acknowledgement, is_mail, with_body
from traffic import leave, verdict


@pytest.fixture
def proxy(nats: Any) -> Iterator[Proxy]:
    with contextlib.closing(Proxy(nats.start("-js"))) as proxy:
        yield proxy


@pytest.fixture
def node(proxy: Proxy, serve: Any) -> Any:
    """A node behind the proxy, whose durable agent `d` is away."""
    node = serve("--nats", proxy.url)
    leave(node.agent("d", ":durable t"), "d", node)
    return node


def send_burst(sender: Wire, receiver: str, count: int) -> None:
    tell = "(tell :receiver {0} :receipt r{1} :content (n {1}))".format
    sender.send("".join(tell(receiver, n) for n in range(count)))


def verdicts(sender: Wire, count: int) -> list[str]:
    answers = [sender.next() for _ in range(count)]
    by_label = {own.gets("in-reply-to"): own.gets("reason") or "accepted" for own in answers}
    return [by_label[f"r{n}"] for n in range(count)]


def expect_stored(node: Any, name: str, numbers: list[int]) -> None:
    agent = node.agent(name, ":durable t")
    for n in numbers:
        assert f"(n {n})" in agent.lines.readline()
    agent.expect_nothing()


def test_bursts_that_are_synced_slowly_get_all_their_receipts(
    nats: Any, proxy: Proxy, serve: Any
) -> None:
    near, far = (serve("--nats", proxy.url) for _ in range(2))
    for name in ["d", "e"]:
        leave(near.agent(name, ":durable t"), name, near, far)
    a, b = near.agent("a"), far.agent("b")
    proxy.sync_seconds = 0.012
    send_burst(a, "d", 250)
    # The second node hears nothing while the first one's mail is synced.
    eventually(lambda: proxy.unsynced.qsize() > 100, "a queue")
    send_burst(b, "e", 20)
    assert verdicts(a, 250) + verdicts(b, 20) == ["accepted"] * 270
    assert stream_info(nats, MAIL)["state"]["messages"] == 270
    expect_stored(far, "d", list(range(250)))
    expect_stored(near, "e", list(range(20)))


def test_parts_whose_acknowledgements_are_lost_are_stored_once(
    nats: Any, proxy: Proxy, serve: Any
) -> None:
    node = serve("--nats", proxy.url)
    a, d, long = node.agent("a"), node.agent("d", ":durable t"), "x" * 600_000
    answers = []

    def lose_the_first(operation: bytes) -> bytes:
        if not is_acknowledgement(operation):
            return operation
        answers.append(operation)
        return operation if len(answers) > 1 else b""

    proxy.alter = lose_the_first
    a.confirm(f"(tell :receiver d :content {long})")
    assert long in d.lines.readline()
    assert [b"duplicate" in answer for answer in answers] == [False, True, False]
    assert stream_info(nats, MAIL)["state"]["messages"] == 2


def test_mail_that_is_sent_again_is_stored_once_and_never_behind_later_mail(
    nats: Any, proxy: Proxy, node: Any
) -> None:
    a = node.agent("a")
    # A slow first message makes the next five travel together.
    proxy.sync_seconds = 1
    seen: list[bytes] = []

    def alter(operation: bytes) -> bytes:
        if is_mail(operation):
            seen.append(operation)
        is_first_attempt = 2 <= len(seen) <= 6
        is_lost = b"(n 1)" in operation or b"(n 4)" in operation or is_acknowledgement(operation)
        return b"" if is_first_attempt and is_lost else operation

    proxy.alter = alter
    a.send("(tell :receiver d :content (n 9))")
    eventually(lambda: seen, "the first message")
    send_burst(a, "d", 5)
    eventually(lambda: len(seen) > 1, "the burst")
    proxy.sync_seconds = 0.001
    assert verdicts(a, 5) == ["accepted", "send-failed", "accepted", "accepted", "accepted"]
    assert stream_info(nats, MAIL)["state"]["messages"] == 5
    expect_stored(node, "d", [9, 0, 2, 3, 4])


def test_mail_that_is_never_acknowledged_is_not_said_to_be_unstored(
    nats: Any, proxy: Proxy, node: Any
) -> None:
    a = node.agent("a")
    proxy.alter = lambda operation: b"" if is_acknowledgement(operation) else operation
    send_burst(a, "d", 1)
    assert "may or may not have been stored" in a.lines.readline()
    assert stream_info(nats, MAIL)["state"]["messages"] == 1


@pytest.mark.parametrize(
    ("is_lost", "length"), [(is_acknowledgement, 1), (is_acknowledgement, 600_000), (is_mail, 1)]
)
def test_a_question_that_is_never_acknowledged_is_withdrawn(
    nats: Any, proxy: Proxy, node: Any, is_lost: Any, length: int
) -> None:
    a = node.agent("a")
    attempts: list[bytes] = []

    def alter(operation: bytes) -> bytes:
        # The earlier parts of a long question get through.
        if is_mail(operation) and b"farewell" in operation:
            attempts.append(operation)
        return b"" if attempts and is_lost(operation) else operation

    proxy.alter = alter
    a.send(f"(achieve :receiver d :reply-with q :content ({'x' * length} farewell))")
    a.expect("(error :in-reply-to q :reason send-failed)")
    proxy.alter = lambda operation: operation
    a.confirm("(tell :receiver d :content (n 0))")
    expect_stored(node, "d", [0])
    # Nothing is left of it, even if a copy that was held up arrives now.
    with socket.create_connection(("127.0.0.1", nats.port), timeout=PATIENCE) as late:
        late.sendall(b'CONNECT {"verbose": false, "headers": true}\r\n%sPING\r\n' % attempts[0])
        assert b"PONG\r\n" in late.makefile("rb")
    a.confirm("(tell :receiver d :content (n 1))")
    assert stream_info(nats, MAIL)["state"]["messages"] == 2


def test_a_question_that_times_out_while_nats_is_down_is_not_delivered_later(
    nats: Any, serve: Any
) -> None:
    node = serve("--nats", nats.start("-js").url)
    d, a = node.agent("d", ":durable t"), node.agent("a")
    nats.stop()
    for n in range(5):
        a.send(f"(ask-one :receiver d :reply-with q{n} :timeout 1 :content x)")
        assert a.next().gets("reason") in ["timeout", "send-failed"]
    nats.start("-js")

    def is_stored() -> bool:
        send_burst(a, "d", 1)
        return verdicts(a, 1) == ["accepted"]

    eventually(is_stored, "a write")
    d.expect("(tell)")


def test_a_stale_answer_from_a_group_with_no_leader_is_no_loss(
    nats: Any, proxy: Proxy, serve: Any
) -> None:
    node = serve("--nats", proxy.url)
    a, d = node.agent("a"), node.agent("d", ":durable t")
    a.confirm("(tell :receiver d :content before)")
    d.expect("(tell :content before :delivery 1)")
    fences, stale = stream_info(nats, NAMES)["state"]["last_seq"], []

    def answer_without_leader(operation: bytes) -> bytes:
        if b"stream_info_response" not in operation or MAIL.encode() not in operation:
            return operation
        info = json.loads(operation.split(b"\r\n")[1])
        info["state"]["last_seq"], info["cluster"] = 0, {"name": "c"}
        stale.append(info)
        return with_body(operation, json.dumps(info).encode())

    proxy.alter = answer_without_leader
    eventually(lambda: len(stale) >= 4, "stale answers")
    proxy.alter = lambda operation: operation
    assert verdict(a, "(tell :receiver d :content after)") == "accepted"
    d.expect("(tell :content after :delivery 2)")
    assert stream_info(nats, NAMES)["state"]["last_seq"] == fences
