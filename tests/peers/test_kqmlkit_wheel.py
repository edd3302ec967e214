"""The wheel as a user without Rust gets it, and its documentation."""

import re
import shutil
import subprocess
import sys
from importlib import metadata

import kqmlkit
import pytest
from harness import BUILT, EXAMPLES, PATIENCE
from test_pykqml import Recorder

ROOT = EXAMPLES.parent


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a command in a new environment that has the wheel, and nothing else on its PATH."""
    folder = tmp_path_factory.mktemp("fresh")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)

    def run(*command):
        path = str(folder / "bin")
        assert shutil.which("cargo", path=path) is None
        options = {"env": {"PATH": path}, "cwd": ROOT, "timeout": 2 * PATIENCE}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done

    [wheel] = (BUILT.parent / "wheel").glob("kqmlkit-*-cp310-abi3-*.whl")
    run("pip", "install", "--no-index", wheel)
    return run


def test_the_three_shops(run):
    assert len((EXAMPLES / "shops.py").read_text().splitlines()) <= 25
    done = run("python", "examples/shops.py")
    assert done.stderr == ""
    assert done.stdout.splitlines() == [
        "shop-a says (PRIX JET 120)",
        "declined: shop-b",
        "failed: shop-c: it did not answer in time",
    ]


def test_the_command_is_on_the_path(run):
    assert "shop-a, shop-b, shop-c" in run("kqml", "route", "examples/printers.kqml").stdout


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_docs_run(run, page):
    programs = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert programs
    for program in programs:
        assert run("python", "-c", program).stderr == ""


def test_the_licences_are_installed():
    package = metadata.distribution("kqmlkit")
    for name in ["LICENSE-APACHE", "LICENSE-MIT"]:
        assert package.read_text(f"licenses/{name}") == (ROOT / name).read_text()


def test_the_stubs_agree_with_the_module(tmp_path):
    command = [sys.executable, "-m", "mypy.stubtest", "kqmlkit"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout


def test_it_talks_with_pykqml_and_rust(serve, start):
    hub = serve()
    start(sys.executable, EXAMPLES / "pykqml_agent.py", "-connect", hub.address)
    start(BUILT / "examples/shop", env={"KQML_CONNECT": hub.address})
    hub.await_agent("adder", ":subscriptions 1")
    hub.await_agent("shop-rust", ":adverts 1")
    with kqmlkit.Agent("Hélène", hub.address) as local, kqmlkit.Agent("kit", hub.address) as kit:
        assert kit.ask("(request :content (add 2 3))").answers[0].content == ["sum", 5]
        assert local.ask_one(kqmlkit.expr("(PRIX JET ?p)")).content == ["PRIX", "JET", 110]

        kit.listen("request", "(double ?n)")(lambda n: [kqmlkit.Word("is"), 2 * n])
        assert "(is 8)" in hub.run("ask", "(request :content (double 4))").stdout
        module = Recorder(hub)
        module.say("(request :receiver kit :reply-with r :content (double 5))")
        assert str(module.next().get("content")) == "(is 10)"
