import pytest
from harness import KQML, Facilitator, Process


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
