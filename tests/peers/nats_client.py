"""Requests to NATS over a plain socket, for what an operator would do with NATS's own tools."""

import json
import socket

LEASES, NAMES, DURABLES = (f"KV_kqml1-default-{kind}" for kind in ["nodes", "names", "durables"])
MAIL = "kqml1-default-mail"


def request(server, subject, body=b"", headers=None):
    """JetStream's answer, or None if it gives none, as during an election."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    if headers:
        head = "".join(f"{key}: {value}\r\n" for key, value in headers.items())
        head = f"NATS/1.0\r\n{head}\r\n".encode()
        publish = f"HPUB {subject} _INBOX.test {len(head)} {len(head) + len(body)}"
    else:
        head, publish = b"", f"PUB {subject} _INBOX.test {len(body)}"
    hello = 'CONNECT {"verbose": false, "headers": true}\r\nSUB _INBOX.test 1'
    with socket.create_connection(("127.0.0.1", server.port), timeout=2) as link:
        link.sendall(f"{hello}\r\n{publish}\r\n".encode() + head + body + b"\r\n")
        with link.makefile("rb") as lines:
            try:
                for line in lines:
                    assert not line.startswith(b"-ERR"), line
                    if line.startswith(b"MSG"):
                        return json.loads(lines.read(int(line.split()[-1])))
            except TimeoutError:
                pass
    return None


def attempt(server, subject, body=b"", headers=None):
    """The answer, or None if there is none or it is a refusal."""
    answer = request(server, subject, body, headers)
    return None if answer is None or "error" in answer else answer


def demand(server, subject, body=b"", headers=None):
    answer = request(server, subject, body, headers)
    assert answer is not None and "error" not in answer, f"{subject}: {answer}"
    return answer


def stream_info(server, stream):
    return demand(server, f"$JS.API.STREAM.INFO.{stream}")
