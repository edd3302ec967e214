"""Servers that the SDK will not imitate: ones that refuse, redirect, throttle or say too much."""

import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


def task(state, **more):
    return {"id": "t", "status": {"state": f"TASK_STATE_{state}"}, **more}


def result(value):
    return 200, {}, {"jsonrpc": "2.0", "id": 1, "result": value}


DONE = task("COMPLETED", artifacts=[{"artifactId": "a", "parts": [{"text": "done"}]}])


class Mock(ThreadingHTTPServer):
    """Gives its card, and then the scripted responses in turn."""

    def __init__(self, *script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = self.named = f"http://127.0.0.1:{self.server_port}/"
        self.script, self.calls, self.cards, self.card = list(script), [], 0, None
        self.card_name = "agent-card.json"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.cards += 1
        if not self.path.endswith(self.server.card_name):
            return self.respond(404, {}, {})
        if self.server.card:
            return self.respond(*self.server.card)
        interface = {
            "url": self.server.named,
            "protocolBinding": "JSONRPC",
            "protocolVersion": "1.0",
            "tenant": "acme",
        }
        self.respond(
            200,
            {},
            {"name": "m", "version": "1", "capabilities": {}, "supportedInterfaces": [interface]},
        )

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append({**request, "headers": self.headers, "at": time.monotonic()})
        self.respond(*self.server.script.pop(0))

    def respond(self, status, headers, body):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def mock():
    made = []
    yield lambda *script: made.append(Mock(*script)) or made[-1]
    for server in made:
        server.shutdown()
        server.server_close()


@pytest.fixture
def asker(serve):
    def start_asker(server, *flags):
        environment = {**os.environ, "KQML_A2A_TOKEN_MY_AGENT": "hush"}
        hub = serve(
            "--a2a", f"my-agent={server.url}", "--breaker-failures", "0", *flags, env=environment
        )
        wire = hub.agent("a")

        def ask(more=""):
            wire.send(f"(request :receiver my-agent :reply-with q {more} :content x)")
            return str(wire.next())

        return ask

    return start_asker


def test_each_bad_response_is_send_failed_once_and_the_card_is_fetched_again(mock, asker):
    cases = [
        ((401, {}, {}), "401"),
        ((500, {}, {}), "500"),
        ((200, {}, {"jsonrpc": "2.0", "id": 1, "error": {"code": 7, "message": "no"}}), "7: no"),
        ((200, {}, []), "not JSON-RPC"),
        (result({"task": {"id": 5}}), "not A2A"),
        (result({"task": task("COMPLETED", metadata={"x": "x" * 9999})}), "longer than 5000"),
    ]
    server = mock(*(response for response, _ in cases))
    ask = asker(server, "--max-message-bytes", "5000")
    assert server.cards == 0
    for count, (_, cause) in enumerate(cases, 1):
        answer = ask()
        assert ":reason send-failed" in answer and cause in answer and "lost" not in answer
        assert (len(server.calls), server.cards) == (count, count)
    call = server.calls[0]
    assert (call["headers"]["Authorization"], call["headers"]["A2A-Version"]) == (
        "Bearer hush",
        "1.0",
    )
    assert call["params"]["tenant"] == "acme"


def test_no_other_origin_is_called(mock, asker, tmp_path):
    other = mock()
    server = mock(
        (307, {"Location": other.url}, {}), (307, {"Location": "/near"}, {}), result({"task": DONE})
    )
    (tmp_path / "token").write_text("from-a-file\n")
    ask = asker(server, "--a2a-token-file", f"my-agent={tmp_path / 'token'}")
    assert "send-failed" in ask()
    assert '"done"' in ask()
    assert server.calls[-1]["headers"]["Authorization"] == "Bearer from-a-file"
    server.named = other.url
    assert "its card cannot be used: it names another origin" in asker(server)()
    assert (other.calls, other.cards) == ([], 0)


def test_retry_after_is_honoured_and_a_failed_poll_sends_nothing_again(mock, asker):
    wait = {"Retry-After": "1"}
    server = mock(
        (429, wait, {}),
        result({"task": task("WORKING")}),
        (503, wait, {}),
        (500, {}, {}),
        result(DONE),
        (503, {"Retry-After": "100"}, {}),
    )
    ask = asker(server)
    assert '"done"' in ask()
    assert [call["method"] for call in server.calls] == ["SendMessage"] * 2 + ["GetTask"] * 3
    times = [call["at"] for call in server.calls]
    assert times[1] - times[0] >= 1 and times[3] - times[2] >= 1
    assert "503" in ask()
    assert "not to be called" in ask() and len(server.calls) == 6


def test_a_card_that_cannot_be_used_gives_its_cause(mock, asker):
    server = mock()
    ask = asker(server)
    grpc = {"url": "/", "protocolBinding": "GRPC", "protocolVersion": "1.0"}
    for card, cause in [
        ((404, {}, {}), "cannot be fetched: HTTP 404"),
        ((200, {}, "hello"), "it is no agent card"),
        ((200, {}, {}), "it names no interface"),
        ((200, {}, {"supportedInterfaces": [grpc]}), "it offers GRPC 1.0"),
        ((200, {}, {"url": "/", "protocolVersion": "2.0"}), "it offers JSONRPC 2.0"),
    ]:
        server.card = card
        answer = ask()
        assert ":reason unreachable" in answer and cause in answer


def test_a_stream_that_breaks_is_followed_by_polls(mock, asker):
    event = json.dumps(result({"task": task("WORKING")})[2])
    stream = (
        200,
        {"Content-Type": "text/event-stream"},
        f": hi\r\ndata: {event}\r\n\r\nda".encode(),
    )
    history = [{"role": "ROLE_AGENT", "parts": [{"text": "only in the history"}]}]
    server = mock(stream, result(task("COMPLETED", history=history)))
    interface = {"url": "/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    card = {"capabilities": {"streaming": True}, "supportedInterfaces": [interface]}
    server.card = (200, {}, card)
    assert '"only in the history"' in asker(server)()
    assert [call["method"] for call in server.calls] == ["SendStreamingMessage", "GetTask"]


def piece(text: str) -> str:
    message = {"message_id": "m", "role": "ROLE_AGENT", "parts": [{"text": text}]}
    return f"data: {json.dumps(result({'message': message})[2])}\n\n"


def test_an_older_agent_streams_pieces_between_pings(mock, asker):
    pings = 'event: ping\ndata: still here\n\nevent: heartbeat\ndata: {"at": 1}\n\n'
    whole = f"{pings}{piece('9')}{pings}event: answer\n{piece('40 litres')}data: [DONE]\n\n"
    headers = {"Content-Type": "Text/Event-Stream; charset=UTF-8"}
    server = mock(
        (200, headers, whole.encode()),
        (200, headers, "".join(piece(f"{n} ") for n in range(2000)).encode()),
        (200, {**headers, "Content-Length": "9999"}, piece("9").encode()),
    )
    interface = {"url": "/", "protocol_binding": "JSONRPC", "protocol_version": "1.0"}
    card = {"capabilities": {"streaming": True}, "supported_interfaces": [interface]}
    server.card, server.card_name = (200, {}, card), "agent.json"
    ask = asker(server)
    assert ':content "940 litres"' in ask()
    assert "".join(f"{n} " for n in range(2000)) in ask()
    # The stream breaks, so its first piece may not be the whole answer.
    assert ":reason send-failed" in ask()


def test_calling_a_question_off_starts_no_task(mock, serve):
    server = mock(result({"task": DONE}))
    a = serve("--a2a", f"m={server.url}").agent("a")
    for verb in ["cancel", "discard", "unachieve"]:
        a.confirm(f"({verb} :receiver m :in-reply-to earlier)")
    a.send("(request :receiver m :reply-with q :content x)")
    a.expect('(tell :in-reply-to q :content "done")')
    assert [call["params"]["message"]["parts"] for call in server.calls] == [[{"text": "x"}]]
