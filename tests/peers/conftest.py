import pytest
from harness import KQML, PATIENCE, Facilitator, Process, free_port

pytest.register_assert_rewrite("traffic")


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


@pytest.fixture(scope="session")
def driver():
    # This is imported late, since the environments that test only kqmlkit have no selenium.
    from browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def watch(driver):
    """Opens a facilitator's live page."""
    from browser import Page

    def open_page(hub):
        page = Page(driver, hub.url)
        page.shows("#status", "live")
        return page

    yield open_page
    driver.get("about:blank")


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

    def start_with(self, configuration, *flags):
        path = self.folder.with_suffix(".conf")
        path.write_text(configuration)
        return self.start("-c", path, *flags)

    def stop(self):
        """Stops it cleanly, so that all its data is on disk."""
        self.process.child.terminate()
        self.process.child.wait(PATIENCE)


@pytest.fixture
def new_nats(start, tmp_path):
    return lambda name: Nats(start, tmp_path / name)


@pytest.fixture
def nats(new_nats):
    return new_nats("nats")


@pytest.fixture
def nodes(nats, serve):
    nats.start("-js")
    return [serve("--nats", nats.url) for _ in range(3)]
