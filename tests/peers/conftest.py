import pytest
from harness import KQML, Facilitator, Process, free_port


@pytest.fixture
def start():
    started = []

    def start_process(*command, **options):
        started.append(Process(*command, **options))
        return started[-1]

    yield start_process
    for process in reversed(started):
        process.kill()


@pytest.fixture
def serve(start):
    def start_facilitator(*flags, **options):
        return Facilitator(start(KQML, "serve", "--listen", "127.0.0.1:0", *flags, **options))

    return start_facilitator


class Nats:
    """A real nats-server, which can be started again on the same port and data."""

    def __init__(self, start, folder):
        self.launch, self.folder, self.port = start, folder, free_port()
        self.url = f"nats://127.0.0.1:{self.port}"

    def start(self, *flags):
        command = ["nats-server", "-a", "127.0.0.1", "-p", self.port, "-sd", self.folder]
        self.process = self.launch(*command, *flags)
        self.process.await_line("Server is ready")
        return self


@pytest.fixture
def nats(start, tmp_path):
    return Nats(start, tmp_path / "nats")


@pytest.fixture
def nodes(nats, serve):
    nats.start("-js")
    return [serve("--nats", nats.url) for _ in range(3)]
