"""A start script in the TRIPS style, with a real Java module."""

import os
import subprocess

from harness import BUILT, EXAMPLES, KQML, PATIENCE, Facilitator, free_port, kqml


def test_the_modules_talk_and_the_log_can_be_read(tmp_path):
    run = subprocess.run(
        [EXAMPLES / "trips/start.sh", str(free_port())],
        cwd=tmp_path,
        env={**os.environ, "PATH": f"{BUILT}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
    )
    assert run.returncode == 0 and "(shouted HELLO)" in run.stdout, run.stderr
    log = tmp_path / "facilitator.log"
    said = kqml("filter", "(:sender speller)", log)
    assert (said.stderr, said.stdout.count("\n")) == ("", 2) and "HELLO" in said.stdout
    routed = kqml("route", "--json", log)
    assert routed.returncode == 0
    assert '"delivered_to":["greeter"],"answers":"g1"' in routed.stdout.replace(" ", "")


def test_a_class_that_is_not_there_gives_an_error_that_says_so(start, tmp_path):
    trips = start(KQML, "trips", "-port", "0", cwd=tmp_path)
    trips.say("(request :receiver facilitator :content (start-module :name m :class NoSuch))")
    trips.await_line(r"\(error .*module m ended.*ClassNotFoundException: NoSuch")


def test_the_page_stands_in_for_the_traffic_window(start, watch, tmp_path):
    trips = start(KQML, "trips", "-port", "0", "--http", "127.0.0.1:0", cwd=tmp_path)
    page = watch(Facilitator(trips))
    trips.say("(tell :content (start-conversation))")
    page.shows(".row", "(start-conversation)")
