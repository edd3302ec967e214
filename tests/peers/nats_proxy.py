"""A proxy before a real NATS server, which can slow, lose or alter what passes."""

import contextlib
import queue
import socket
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

# The operations whose line is followed by a body.
WITH_BODY = (b"PUB ", b"HPUB ", b"MSG ", b"HMSG ")


def is_mail(operation: bytes) -> bool:
    return operation.startswith(b"HPUB kqml1.default.mail.")


def is_acknowledgement(operation: bytes) -> bool:
    return operation.startswith(b"MSG ") and b'{"stream":"kqml1-default-mail"' in operation


def with_body(operation: bytes, body: bytes) -> bytes:
    """A `MSG` with another body."""
    start = operation.split(b"\r\n")[0].rsplit(b" ", 1)[0]
    return b"%s %d\r\n%s\r\n" % (start, len(body), body)


def operations(link: socket.socket) -> Iterator[bytes]:
    with contextlib.suppress(OSError), link.makefile("rb") as lines:
        for line in lines:
            has_body = line.startswith(WITH_BODY)
            yield line + (lines.read(int(line.split()[-1]) + 2) if has_body else b"")


class Proxy:
    def __init__(self, nats: Any) -> None:
        self.server_port = nats.port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"nats://127.0.0.1:{self.listener.getsockname()[1]}"
        # What is passed on in place of each operation, in either direction.
        self.alter: Callable[[bytes], bytes] = lambda operation: operation
        # Mail from all clients waits in one queue, this long for each, as if it were being synced.
        self.sync_seconds = 0.0
        self.unsynced: queue.Queue[Callable[[], None] | None] = queue.Queue()
        for work in [self.accept, self.sync]:
            threading.Thread(target=work, daemon=True).start()

    def accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                server = socket.create_connection(("127.0.0.1", self.server_port))
                for ends in [(client, server), (server, client)]:
                    threading.Thread(target=self.carry, args=ends, daemon=True).start()

    def carry(self, source: socket.socket, target: socket.socket) -> None:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        writing = threading.Lock()

        def send(operation: bytes) -> None:
            with writing, contextlib.suppress(OSError):
                target.sendall(operation)

        for original in operations(source):
            operation = self.alter(original)
            if self.sync_seconds and is_mail(operation):
                self.unsynced.put(lambda operation=operation: send(operation))
            else:
                send(operation)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
        source.close()

    def sync(self) -> None:
        while send := self.unsynced.get():
            time.sleep(self.sync_seconds)
            send()

    def close(self) -> None:
        self.unsynced.put(None)
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
