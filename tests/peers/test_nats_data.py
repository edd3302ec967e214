"""Durable mail when JetStream is restored, edited or full."""

import contextlib
import re
import shutil
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

import pytest
from harness import PATIENCE, Wire, eventually
from nats_client import LEASES, MAIL, demand, stream_info
from traffic import Flow, await_joined, expect_expulsion, leave, refusal, states, verdict

MIB = 1 << 20
FILLER = "x" * (MIB // 16)


def pair(nats, serve, *flags):
    return [serve("--nats", nats.url, "--http", "127.0.0.1:0", *flags) for _ in range(2)]


def deliver(sender, receiver, content):
    sender.confirm(f"(tell :receiver d :content {content})")
    return str(receiver.expect(f"(tell :content {content})").get("delivery"))


def restore(nats, backup):
    """With no backup, NATS comes back empty."""
    nats.stop()
    shutil.rmtree(nats.folder)
    if backup:
        shutil.copytree(backup, nats.folder)
    nats.start("-js")


@pytest.mark.parametrize("has_backup", [True, False], ids=["older", "empty"])
def test_after_a_loss_an_old_number_confirms_no_new_mail(nats, serve, tmp_path, has_backup):
    near, far = pair(nats.start("-js"), serve)
    a, d = near.agent("a"), far.agent("d", ":durable t")
    kept = deliver(a, d, "kept")
    nats.stop()
    backup = has_backup and shutil.copytree(nats.folder, tmp_path / "backup")
    eventually(lambda: "isolated" in states(a))
    nats.start("-js")
    await_joined(near, far)
    lost = [deliver(a, d, f"lost{n}") for n in range(5)]

    restore(nats, backup)
    expect_expulsion(d)
    # Each node is cut off for a moment when it notices, and they notice at different times.
    for node in [near, far]:
        node.process.await_line("NATS has lost data")
    await_joined(near, far)
    d = far.agent("d", ":durable t")
    if has_backup:
        d.expect("(tell :content kept)")
    new = [deliver(a, d, f"new{n}") for n in range(8)]
    assert not set(new) & {kept, *lost}

    for number in lost if has_backup else [kept, *lost]:
        d.confirm(f"(ack :delivery {number})")
    leave(d, "d", near)
    d = near.agent("d", ":durable t")
    if has_backup:
        d.expect("(tell :content kept)")
    for n, number in enumerate(new):
        d.expect(f"(tell :content new{n} :delivery {number})")
    d.expect_nothing()


def test_mail_that_another_node_has_overwritten_is_noticed(
    nats: Any, serve: Any, tmp_path: Path
) -> None:
    writer = serve("--nats", nats.start("-js").url)
    a, d = writer.agent("a"), writer.agent("d", ":durable t")
    nats.stop()
    backup = shutil.copytree(nats.folder, tmp_path / "backup")
    eventually(lambda: "isolated" in states(a))
    nats.start("-js")
    await_joined(writer)
    lost = [deliver(a, d, f"lost{n}") for n in range(3)]

    # The other node never knew of that mail, and takes every stream past where it was.
    writer.process.freeze()
    restore(nats, backup)
    demand(nats, f"$JS.API.STREAM.PURGE.{LEASES}")
    other = serve("--nats", nats.url)
    b, e = other.agent("b"), other.agent("e", ":durable t")
    for n in range(10):
        other.agent(f"more{n}", ":durable t")
    for n in range(4):
        b.confirm(f"(tell :receiver e :content {n})")
    numbers = [str(e.expect("(tell)").get("delivery")) for _ in range(4)]
    assert numbers[:3] == lost
    e.confirm(f"(ack :delivery {lost[-1]})")
    writer.process.thaw()
    expect_expulsion(d)
    expect_expulsion(e)


@pytest.mark.parametrize("is_copy", [False, True], ids=["new", "copied-settings"])
def test_a_stream_that_is_replaced_by_a_longer_one_is_noticed(
    nats: Any, serve: Any, is_copy: bool
) -> None:
    node = serve("--nats", nats.start("-js").url)
    a, d = node.agent("a"), node.agent("d", ":durable t")
    config = stream_info(nats, MAIL)["config"]
    if is_copy:
        deliver(a, d, "lost")
    else:
        config["subjects"] = ["kqml1.default.mail.>"]
    node.process.freeze()
    demand(nats, f"$JS.API.STREAM.DELETE.{MAIL}")
    demand(nats, f"$JS.API.STREAM.CREATE.{MAIL}", config)
    for _ in range(3):
        demand(nats, "kqml1.default.mail.other.1", b"(tell)")
    node.process.thaw()
    expect_expulsion(d)
    node.process.await_line("NATS has lost data")


def test_an_edit_of_the_stream_is_no_loss(nats, serve):
    near, far = pair(nats.start("-js"), serve)
    a, d = near.agent("a"), far.agent("d", ":durable t")
    before = deliver(a, d, "before")
    edited = stream_info(nats, MAIL)["config"] | {"description": "edited"}
    demand(nats, f"$JS.API.STREAM.UPDATE.{MAIL}", edited)
    nats.stop()
    eventually(lambda: "isolated" in states(a))
    nats.start("-js")
    await_joined(near, far)

    after = deliver(a, d, "after")
    d.confirm(f"(ack :delivery {before})")
    leave(d, "d", near)
    near.agent("d", ":durable t").expect(f"(tell :content after :delivery {after})")
    assert stream_info(nats, MAIL)["config"]["description"] == "edited"


def stored(node):
    """The messages and bytes that its metrics show."""
    with urllib.request.urlopen(f"{node.url}metrics", timeout=PATIENCE) as answer:
        text = answer.read().decode()
    figures = dict(re.findall(r"^kqml_stored_(\w+) (\S+)$", text, re.MULTILINE))
    return float(figures["messages"]), float(figures["bytes"])


def fill(sender, name):
    """Sends until the mailbox is full, and returns how many messages it took."""
    for count in range(2000):
        outcome = verdict(sender, f"(tell :receiver {name} :content ({count} {FILLER}))")
        if outcome != "accepted":
            assert outcome == "mailbox-full"
            return count
    pytest.fail(f"the mailbox of {name} has no limit")


def drain(node, name, count):
    agent, numbers = node.agent(name, ":durable t"), []
    for n in range(count):
        line = agent.lines.readline()
        assert f"({n} {FILLER})" in line, line[:200]
        numbers.append(re.search(r":delivery (\d+)", line)[1])
    for number in numbers:
        agent.confirm(f"(ack :delivery {number})")
    return agent


def expect_names_and_frames_to_work(near, far):
    one, other = near.agent("one"), far.agent("other")
    one.confirm("(tell :receiver other :content across)")
    other.expect("(tell :content across)")
    assert states(one) == states(other) == ["here", "up"]


def await_room(sender, name):
    message = f"(tell :receiver {name} :content {FILLER})"
    eventually(lambda: verdict(sender, message) == "accepted", "room")


@pytest.fixture
def small(nats):
    return nats.start_with("jetstream { max_file_store: 32MB }")


def test_one_absent_agent_cannot_fill_a_small_server(small, serve):
    near, far = pair(small, serve)
    leave(far.agent("absent", ":durable t"), "absent", near)
    a, d = near.agent("a"), far.agent("d", ":durable t")
    count, size = fill(a, "absent"), stream_info(small, MAIL)["config"]["max_bytes"]
    assert 8 * MIB <= size < 32 * MIB
    assert size / 4 < count * len(FILLER) <= size / 2
    for node in [near, far]:
        eventually(lambda node=node: stored(node)[0] == count, "a count in the metrics")
        assert count * len(FILLER) <= stored(node)[1] <= size

    deliver(a, d, FILLER)
    expect_names_and_frames_to_work(near, far)
    leave(drain(far, "absent", count), "absent", near)
    for node in [near, far]:
        eventually(lambda node=node: stored(node)[1] < MIB, "room in the metrics")
    await_room(a, "absent")


def test_twenty_absent_agents_fill_only_the_mail_stream(small, serve):
    near, far = pair(small, serve)
    names = [f"absent{n}" for n in range(20)]
    for name in names:
        leave(far.agent(name, ":durable t"), name, near)
    a = near.agent("a")
    counts, size = (
        [fill(a, name) for name in names],
        stream_info(small, MAIL)["config"]["max_bytes"],
    )
    assert counts[-1] == 0 and 0.9 * size < sum(counts) * len(FILLER) <= size

    expect_names_and_frames_to_work(near, far)
    far.agent("late", ":durable t").confirm("(subscribe :topic news)")
    serve("--nats", small.url).agent("on-a-new-node")
    drain(far, names[0], counts[0])
    await_room(a, names[-1])


def test_the_flags_set_the_streams_size_and_one_agents_share(nats, serve):
    flags = ["--max-stored-bytes", 8 * MIB, "--max-durable-bytes", MIB]
    near, far = pair(nats.start("-js"), serve, *flags)
    assert stream_info(nats, MAIL)["config"]["max_bytes"] == 8 * MIB
    leave(far.agent("absent", ":durable t"), "absent", near)
    count = fill(near.agent("a"), "absent")
    assert MIB - 2 * len(FILLER) <= count * len(FILLER) <= MIB
    # Another node's limits follow these writes as its metrics do.
    eventually(lambda: stored(far)[0] == count, "a count in the metrics")
    assert fill(far.agent("b"), "absent") == 0


def test_a_node_paused_past_its_lease_stores_mail_in_order_or_reports_it(nats, serve):
    near, far = pair(nats.start("-js"), serve)
    flows, watcher = [Flow(near, far, f"d{n}", ":durable t") for n in range(3)], Wire(near.port)
    for flow in flows:
        flow.await_progress()
    far.process.freeze()
    eventually(lambda: states(watcher) == ["here"], "the end of the lease")
    # Newer mail is stored for the agents, which now count as away, while the older still waits.
    for flow in flows:
        number = flow.sent + 20
        flow.until(lambda f=flow, n=number: f.verdicts.get(n) == ["accepted"], "newer mail")
    far.process.thaw()
    await_joined(near, far)
    for flow in flows:
        flow.await_progress()
    for flow in flows:
        flow.finish()


def test_a_question_that_is_open_when_nats_restarts_ends_once(nats, serve):
    near, far = pair(nats.start("-js"), serve)
    a, b, watcher = near.agent("a"), far.agent("b"), Wire(near.port)
    a.confirm("(ask-one :receiver b :reply-with q :timeout 60 :content x)")
    b.expect("(ask-one)")
    nats.process.kill()
    eventually(lambda: "isolated" in states(watcher))
    nats.start("-js")
    await_joined(near, far)

    b.send("(tell :receiver a :in-reply-to q :content answer)(tell :receiver a :content last)")
    assert a.next().gets("in-reply-to") == "q"
    a.expect("(tell :content last)")
    a.expect_nothing()


def test_a_setting_that_nats_cannot_keep_is_refused_and_changes_nothing(nats, serve):
    serve("--nats", nats.start_with("jetstream { max_file_store: 8MB }").url)
    before = [stream_info(nats, stream)["config"] for stream in (LEASES, MAIL)]
    for flags, cause in [
        (["--max-stored-bytes", 8 * MIB], "no room"),
        (["--nats-replicas", 3], "need a cluster"),
    ]:
        assert cause in refusal(nats.url, "--nats-lease", 60, *flags)
    assert [stream_info(nats, stream)["config"] for stream in (LEASES, MAIL)] == before


def test_another_stream_that_takes_the_mails_subjects_stops_a_node_from_starting(nats):
    other = {"name": "other", "subjects": ["kqml1.>"]}
    demand(nats.start("-js"), "$JS.API.STREAM.CREATE.other", other)
    assert "subjects overlap" in refusal(nats.url)


def test_a_node_whose_write_failed_in_an_outage_is_healthy_after_it(nats, serve):
    node = serve("--nats", nats.start("-js").url, "--http", "127.0.0.1:0")
    agent = node.agent("d", ":durable t")
    nats.stop()
    agent.send("(tell :receiver d :receipt r)")
    agent.expect("(error :reason send-failed)")
    nats.start("-js")

    def is_healthy():
        with contextlib.suppress(urllib.error.HTTPError):
            return urllib.request.urlopen(f"{node.url.rstrip('/')}/healthz", timeout=PATIENCE)

    eventually(is_healthy, "health")
