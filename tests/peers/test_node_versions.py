"""Nodes whose frames are of different versions refuse each other, and say why."""

import contextlib
import json
import socket
import threading
from collections.abc import Iterator
from typing import Any

import pytest
from harness import Wire
from nats_client import LEASES, demand
from traffic import refusal, states

LEASE = "$KV.kqml1-default-nodes"
# Nodes of 65b06f6 send the first header, which states no version.
HEADERS = {
    1: {"kind": "data", "from": "other", "session": 1, "number": 0, "has_more": False},
    4: {"version": 4, "from": "other", "frame": "of a form that is not yet known"},
}


@contextlib.contextmanager
def other_node(nats: Any, version: int) -> Iterator[None]:
    """Holds a lease, and keeps sending a frame to each node that holds one."""
    frame, stopping = f"{json.dumps(HEADERS[version])}\n[]\n", threading.Event()

    def run() -> None:
        with socket.create_connection(("127.0.0.1", nats.port)) as link:
            link.sendall(b'CONNECT {"verbose": false}\r\n')
            while not stopping.wait(0.05):
                demand(nats, f"{LEASE}.other", b"127.0.0.1:1")
                info = demand(nats, f"$JS.API.STREAM.INFO.{LEASES}", {"subjects_filter": ">"})
                for subject in info["state"]["subjects"]:
                    to = subject.replace(LEASE, "kqml.default.node")
                    link.sendall(f"PUB {to} {len(frame)}\r\n{frame}\r\n".encode())

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


@pytest.mark.parametrize("version", HEADERS)
def test_a_node_of_another_version_is_refused_by_name(nats: Any, serve: Any, version: int) -> None:
    running = serve("--nats", nats.start("-js").url)
    cause = (
        f"the node other speaks version {version} of the protocol between nodes, "
        "and this node speaks version 3"
    )
    with other_node(nats, version):
        running.process.await_line(cause)
        assert states(Wire(running.port)) == ["here", "unreachable"]
        assert cause in refusal(nats.url)
    assert "".join(running.process.said).count(cause) == 1
