"""Nodes on three clustered NATS servers."""

import shutil
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE, Wire, eventually, free_port
from nats_client import DURABLES, LEASES, MAIL, NAMES, attempt, request, stream_info
from traffic import Flow, await_joined, expect_expulsion, states, verdict

STREAMS = [LEASES, NAMES, DURABLES, MAIL]


class Cluster:
    def __init__(self, new_nats):
        self.servers = {name: new_nats(name) for name in ["s1", "s2", "s3"]}
        self.ports = {name: free_port() for name in self.servers}
        for name in self.servers:
            self.start(name)
        self.first = self.servers["s1"]
        # A stream with three replicas can be made only once all three have found their leader.
        probe = {"name": "probe", "num_replicas": 3}
        eventually(lambda: attempt(self.first, "$JS.API.STREAM.CREATE.probe", probe), "a cluster")

    def start(self, name):
        routes = ",".join(f"nats://127.0.0.1:{port}" for port in self.ports.values())
        own = ["--cluster_name", "c", "--cluster", f"nats://127.0.0.1:{self.ports[name]}"]
        self.servers[name].start("-js", "--name", name, *own, "--routes", routes)

    def leader(self, stream):
        """Its leader, once every replica is up to date."""

        def settled():
            info = attempt(self.first, f"$JS.API.STREAM.INFO.{stream}") or {}
            group = info.get("cluster", {})
            return all(peer["current"] for peer in group.get("replicas", [])) and group.get(
                "leader"
            )

        return eventually(settled, f"a leader of {stream}")

    def hand_over(self, stream, name):
        def leads():
            if self.leader(stream) == name:
                return True
            request(self.first, f"$JS.API.STREAM.LEADER.STEPDOWN.{stream}")

        eventually(leads, f"{name} leading {stream}")


@pytest.fixture
def cluster(new_nats):
    return Cluster(new_nats)


@pytest.fixture
def replicated(cluster, serve):
    """A node on each server. It learns of the other servers from that one."""
    flags = ["--nats-replicas", 3, "--http", "127.0.0.1:0"]
    nodes = [serve("--nats", server.url, *flags) for server in cluster.servers.values()]
    await_joined(*nodes)
    return nodes


def health(node):
    try:
        with urllib.request.urlopen(f"{node.url}healthz", timeout=PATIENCE) as answer:
            return answer.status
    except urllib.error.HTTPError as refusal:
        return refusal.code


def test_the_death_of_a_server_that_leads_every_stream_is_ridden_out(cluster, replicated):
    for stream in STREAMS:
        cluster.hand_over(stream, "s3")
    # The last node is the one that loses its connection.
    first, second, last = replicated
    flows = [
        Flow(first, last, "in"),
        Flow(last, second, "out"),
        Flow(second, last, "stored-in", ":durable t"),
        Flow(last, first, "stored-out", ":durable t"),
    ]
    for flow in flows:
        flow.await_progress()

    watchers, seen, stopping = [Wire(node.port) for node in replicated], set(), threading.Event()

    def watch():
        while not stopping.wait(0.05):
            for place, (node, watcher) in enumerate(zip(replicated, watchers, strict=True)):
                seen.add((place, health(node), "isolated" in states(watcher)))

    with ThreadPoolExecutor() as pool:
        watching = pool.submit(watch)
        try:
            assert [cluster.leader(stream) for stream in STREAMS] == ["s3"] * len(STREAMS)
            cluster.servers["s3"].process.kill()
            for stream in STREAMS:
                eventually(lambda stream=stream: has_new_leader(cluster, stream), "an election")
            for flow in flows:
                flow.await_progress()
            for flow in flows:
                flow.finish()
            last.agent("newcomer")
        finally:
            stopping.set()
        watching.result()
    assert seen == {(place, 200, False) for place in range(3)}


def has_new_leader(cluster, stream):
    info = attempt(cluster.first, f"$JS.API.STREAM.INFO.{stream}") or {}
    return info.get("cluster", {}).get("leader") in ["s1", "s2"]


def test_the_losers_of_a_race_on_a_replicated_bucket_hear_name_taken(replicated):
    races = [[Wire(node.port) for node in replicated] for _ in range(60)]
    for n, race in enumerate(races):
        for wire in race:
            wire.send(f"(register :name prize{n} :receipt r)")
    for race in races:
        outcomes = sorted(wire.next().gets("reason") or "won" for wire in race)
        assert outcomes == ["name-taken", "name-taken", "won"]


def test_a_later_node_raises_the_replicas_and_that_is_no_loss(cluster, serve):
    def replicas():
        return {stream_info(cluster.first, stream)["config"]["num_replicas"] for stream in STREAMS}

    old = serve("--nats", cluster.first.url)
    d = old.agent("d", ":durable t")
    old.agent("a").confirm("(tell :receiver d :content before)")
    d.expect("(tell :content before)")
    assert replicas() == {1}
    new = serve("--nats", cluster.first.url, "--nats-replicas", 3)
    for stream in STREAMS:
        cluster.leader(stream)
    plain = serve("--nats", cluster.first.url)
    assert replicas() == {3}
    await_joined(old, new, plain)
    new.agent("b").confirm("(tell :receiver d :content after)")
    d.expect("(tell :content after)")


def test_a_server_that_returns_without_the_only_replica_is_noticed(cluster, serve):
    # The node that makes the streams leaves, so that the next can keep clear of the mail's server.
    founder = serve("--nats", cluster.first.url).process.child
    founder.terminate()
    founder.wait(PATIENCE)
    holder = cluster.leader(MAIL)
    node = serve("--nats", next(s.url for name, s in cluster.servers.items() if name != holder))
    a, d = node.agent("a"), node.agent("d", ":durable t")
    a.confirm("(tell :receiver d :content lost)")
    old = d.expect("(tell :content lost)").get("delivery")

    cluster.servers[holder].process.kill()
    shutil.rmtree(cluster.servers[holder].folder)
    cluster.start(holder)
    expect_expulsion(d)

    eventually(lambda: verdict(a, "(tell :receiver d :content new)") == "accepted", "storing")
    d = node.agent("d", ":durable t")
    assert str(d.expect("(tell :content new)").get("delivery")) != str(old)
