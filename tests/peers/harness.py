"""Real processes and sockets, which are cleaned up after each test."""

import functools
import os
import queue
import re
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

from kqml import KQMLPerformative

PATIENCE = int(os.environ.get("KQML_PATIENCE", 30))
# For work that takes a debug build many seconds, even on an idle machine.
LONG_PATIENCE = 5 * PATIENCE
HERE = Path(__file__).parent
EXAMPLES = HERE.parent.parent / "examples"
BUILT = Path(os.environ["KQML_BUILT"])
KQML = str(BUILT / "kqml")
PYTHON_WITH_A2A_0_3 = BUILT.parent / "peers-a2a-0.3/bin/python"
NODE_MODULES = BUILT.parent / "peers-js/node_modules"


def free_port():
    """A port that the system gives to nobody else for a minute, while its server starts."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        # The side that closes first holds its port in TIME_WAIT. A server may bind it by number.
        with socket.create_connection(address):
            listener.accept()[0].close()
        return address[1]


def eventually(condition, what="it", patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{what} never happened"
        time.sleep(0.02)
    return result


def kqml(*arguments, text=None):
    command = [KQML, *map(str, arguments)]
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=PATIENCE)


class Process:
    """A running program, with its output and errors as one stream of lines."""

    def __init__(self, *command, **options):
        self.child = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )
        self.said = []
        self.unread = queue.Queue()
        threading.Thread(target=self.gather, daemon=True).start()

    def gather(self):
        for line in self.child.stdout:
            self.said.append(line)
            self.unread.put(line)
        self.unread.put(None)

    def await_line(self, pattern, patience=PATIENCE):
        while True:
            try:
                line = self.unread.get(timeout=patience)
            except queue.Empty:
                line = None
            assert line is not None, f"no {pattern} in {''.join(self.said)}"
            if found := re.search(pattern, line):
                return found

    def say(self, line):
        print(line, file=self.child.stdin, flush=True)

    def freeze(self):
        """Returns once all its threads have stopped, which the signal alone does not ensure."""
        self.child.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.child.pid, os.WSTOPPED)

    def thaw(self):
        self.child.send_signal(signal.SIGCONT)

    def kill(self):
        self.child.kill()
        self.child.wait()


class Wire:
    """An agent that is nothing but a socket."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)
        self.lines = self.socket.makefile(encoding="utf-8", newline="\n")

    def send(self, text):
        self.socket.sendall(text.encode() + b"\n")

    def next(self):
        line = self.lines.readline()
        assert line, "the connection closed"
        # A string may hold line breaks.
        while re.sub(r"\\.", "", line).count('"') % 2:
            line += self.lines.readline()
        return KQMLPerformative.from_string(line)

    def expect(self, text):
        """Takes the next message, which must have the verb and parameters of this one."""
        wanted, got = KQMLPerformative.from_string(text), self.next()
        keys = [str(key) for key in wanted.data.data[1::2]]
        assert [got.head(), *(str(got.get(key)) for key in keys)] == [
            wanted.head(),
            *(str(wanted.get(key)) for key in keys),
        ], f"got {got}"
        return got

    def confirm(self, text):
        self.send(f"{text[:-1]} :receipt r)")
        self.expect("(reply :in-reply-to r :content (accepted))")

    def request(self, content):
        self.send(f"(request :receiver facilitator :reply-with r :content {content})")
        return self.expect("(reply :in-reply-to r)").get("content")

    def expect_nothing(self):
        self.request("(stats)")

    def close(self):
        self.lines.close()
        self.socket.close()


class Facilitator:
    def __init__(self, process):
        self.process = process
        self.port = int(process.await_line(r"facilitator listening on \S+:(\d+)")[1])
        self.address = f"127.0.0.1:{self.port}"

    @functools.cached_property
    def url(self):
        return self.process.await_line(r"live page at (http[^\s\"]+)")[1]

    def agent(self, name, more=""):
        wire = Wire(self.port)
        wire.confirm(f"(register :name {name} {more})")
        return wire

    def run(self, command, *arguments):
        return kqml(command, "--connect", self.address, *arguments)

    def await_agent(self, name, detail=""):
        wire = Wire(self.port)
        pattern = rf"\(agent :name {name} .*?\) :queued [^()]*{detail}"
        eventually(lambda: re.search(pattern, str(wire.request("(agents :detail t)"))))
        wire.close()
