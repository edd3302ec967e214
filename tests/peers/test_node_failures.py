"""Races, deaths and outages among nodes, and how a node signs in to NATS."""

import re
import shutil
import subprocess
import threading
import time

import pytest
from harness import Wire, eventually, kqml
from traffic import MOST_UNDECIDED, states


def test_of_nodes_that_race_for_a_name_exactly_one_wins(nodes):
    races = [[Wire(node.port) for node in nodes] for _ in range(40)]
    for n, race in enumerate(races):
        for wire in race:
            wire.send(f"(register :name prize{n} :receipt r)")
    for race in races:
        assert sorted(wire.next().gets("reason") or "won" for wire in race) == [
            "name-taken",
            "name-taken",
            "won",
        ]


def test_a_node_killed_in_a_round_fails_its_part_and_frees_its_names(nodes):
    a, b, c = (node.agent(name) for node, name in zip(nodes, "abc", strict=True))
    a.send("(ask-all :reply-with q :content x)")
    b.expect("(ask-all)")
    c.expect("(ask-all)")
    nodes[2].process.kill()
    killed = time.monotonic()
    b.send("(tell :in-reply-to q :content 1)")
    a.expect("(tell :sender b)")
    a.send("(tell :receiver c :receipt lost :content x)")
    a.expect("(error :in-reply-to lost :reason send-failed)")
    a.expect("(eos :answered (b) :failed ((c disconnected)))")
    assert time.monotonic() - killed < 10
    nodes[1].agent("c")


def test_a_frozen_node_loses_its_names_and_does_not_use_them_when_it_wakes(nodes):
    old, watcher = nodes[0].agent("x"), nodes[2].agent("watcher")
    nodes[0].process.freeze()
    old.send("(tell :receiver watcher :content impostor)")
    eventually(lambda: states(watcher) == ["here", "up"])
    new = nodes[1].agent("x")
    nodes[0].process.thaw()
    old.expect("(error :reason unreachable)")
    old.expect("(error :reason name-taken)")
    eventually(lambda: states(watcher) == ["here", "up", "up"])
    nodes[0].agent("y").send("(tell :receiver x :content yours)")
    new.expect("(tell :content yours)")
    watcher.expect_nothing()


@pytest.mark.parametrize("keeps_data", [True, False])
def test_when_nats_restarts_under_load_each_message_is_delivered_or_reported(
    nats, nodes, keeps_data
):
    a, neighbour, b = nodes[0].agent("a"), nodes[0].agent("n"), nodes[1].agent("b")
    came, verdicts, sent, stop = [], {}, [0], threading.Event()

    def receive():
        while "last" not in (line := b.lines.readline()):
            came.append(int(re.search(r":content (\d+)", line)[1]))

    def listen():
        while "in-reply-to end" not in (line := a.lines.readline()):
            found = re.search(r"in-reply-to m(\d+) (?::reason (\S+))?", line)
            verdicts.setdefault(int(found[1]), []).append(found[2] or "accepted")

    def send():
        while not stop.wait(0.002):
            if sent[0] - len(verdicts) >= MOST_UNDECIDED:
                continue
            numbers = range(sent[0], sent[0] + 20)
            a.send("".join(f"(tell :receiver b :receipt m{n} :content {n})" for n in numbers))
            sent[0] += 20

    threads = [threading.Thread(target=work, daemon=True) for work in [send, receive, listen]]
    for thread in threads:
        thread.start()
    eventually(lambda: len(came) > 2000)
    nats.process.kill()
    eventually(lambda: states(neighbour) == ["isolated", "unreachable", "unreachable"])
    neighbour.send("(tell :receiver n :content local)(register :name new)")
    neighbour.expect("(tell :content local)")
    neighbour.expect("(error :reason unreachable)")
    if not keeps_data:
        shutil.rmtree(nats.folder)
    before = len(came)
    nats.start("-js")
    eventually(lambda: len(came) > before + 2000)
    stop.set()
    threads[0].join()
    a.send("(tell :receiver b :receipt end :content last)")
    for thread in threads:
        thread.join()

    assert came == sorted(set(came))
    assert sorted(verdicts) == list(range(sent[0]))
    assert {tuple(each) for each in verdicts.values()} <= {
        ("accepted",),
        ("unreachable",),
        ("send-failed",),
    }
    assert {n for n, each in verdicts.items() if each == ["accepted"]} <= set(came)
    assert not {n for n, each in verdicts.items() if each == ["unreachable"]} & set(came)
    taker = Wire(nodes[2].port)
    eventually(lambda: states(taker) == ["here", "up", "up"])
    taker.send("(register :name b)")
    taker.expect("(error :reason name-taken)")


def test_spaces_are_apart(nats, nodes, serve):
    first = nodes[0].agent("a")
    second = serve("--nats", nats.url, "--space", "other").agent("a")
    assert (states(first), states(second)) == (["here", "up", "up"], ["here"])


def test_a_password_and_certificates_are_used_and_a_bad_start_says_why(nats, serve, tmp_path):
    def refusal(url, *flags):
        run = kqml("serve", "--listen", "127.0.0.1:0", "--nats", url, *flags)
        assert run.returncode == 2 and "ssh" not in run.stderr
        return run.stderr

    assert "refused" in refusal(nats.url)
    nats.start()
    assert "-js" in refusal(nats.url)
    nats.process.kill()

    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=nats
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE""".split()
    subprocess.run([*request, "-out", cert, "-keyout", key], check=True, capture_output=True)
    tls = ["--tlsverify", "--tlscert", cert, "--tlskey", key, "--tlscacert", cert]
    nats.start("-js", "--user", "u", "--pass", "ssh@", *tls)
    flags = ["--nats-ca", cert, "--nats-cert", cert, "--nats-key", key]
    assert "authorization" in refusal(nats.url.replace("//", "//u:sshh@"), *flags).lower()
    assert "certificate" in refusal(nats.url.replace("//", "//u:ssh%40@"), *flags[2:]).lower()
    serve("--nats", nats.url.replace("//", "//u:ssh%40@"), *flags).agent("a")


def test_a_sender_that_has_finished_still_hears_of_a_loss(nodes, tmp_path):
    held = nodes[1].agent("b")
    nodes[1].process.kill()
    (tmp_path / "mail").write_text("(tell :receiver b :content x)")
    run = nodes[0].run("send", tmp_path / "mail")
    assert run.returncode == 1 and "send-failed" in run.stderr
    held.close()


def test_a_sender_that_cannot_wait_for_a_dead_node_does_not_report_success(nodes, tmp_path):
    held = nodes[1].agent("b")
    nodes[1].process.kill()
    (tmp_path / "mail").write_text("(tell :receiver b :content x)")
    run = nodes[0].run("send", "--timeout", "0.2", tmp_path / "mail")
    assert run.returncode == 2 and "has not confirmed" in run.stderr
    held.close()


@pytest.mark.parametrize("keeps_data", [True, False])
def test_a_durable_agent_is_told_if_and_only_if_nats_loses_its_data(nats, nodes, serve, keeps_data):
    d, a = nodes[0].agent("d", ":durable t"), nodes[1].agent("a")
    nodes[1].agent("away", ':durable t :token "t"').close()
    a.confirm("(tell :receiver d :content old)")
    d.expect("(tell :delivery 1)")
    nats.process.kill()
    for node in nodes:
        watcher = Wire(node.port)
        eventually(lambda watcher=watcher: "isolated" in states(watcher))
    if not keeps_data:
        shutil.rmtree(nats.folder)
    nats.start("-js")
    for node in nodes:
        node.process.await_line("NATS is back" if keeps_data else "NATS has lost data")
    eventually(lambda: states(a) == ["here", "up", "up"])
    if not keeps_data:
        d.expect("(error :reason send-failed)")
        d = nodes[1].agent("d", ":durable t")
    a.confirm("(tell :receiver d :content new)")
    d.expect("(tell :content new)")
    stranger = Wire(serve("--nats", nats.url).port)
    stranger.send('(register :name away :durable t :token "other")')
    stranger.expect("(error :reason not-authorized)")


def test_in_an_outage_a_durable_askers_round_ends_and_its_unregister_is_not_done_later(nats, nodes):
    d, b = nodes[0].agent("d", ":durable t"), nodes[0].agent("b")
    b.confirm("(tell :receiver d :content kept)")
    d.expect("(tell)")
    nats.process.kill()
    eventually(lambda: "isolated" in states(b))
    d.send("(ask-all :reply-with q :content x)")
    b.expect("(ask-all)")
    b.send("(tell :in-reply-to q :content y)")
    d.expect("(tell :in-reply-to q)")
    d.expect("(eos :answered (b))")
    d.send("(unregister :name d :receipt r)")
    d.expect("(error :reason send-failed)")
    nats.start("-js")
    later = Wire(nodes[1].port)
    eventually(
        lambda: (
            states(later) == ["here", "up", "up"]
            and ":away t" in str(later.request("(agents :detail t)"))
        )
    )
    nodes[1].agent("d", ":durable t").expect("(tell :content kept)")
