"""What each release stored in JetStream opens whole, and what is damaged is reported."""

import json
from typing import Any

import pytest
from harness import HERE, Wire
from nats_client import DURABLES, LEASES, MAIL, NAMES, demand, stream_info
from traffic import leave, refusal, verdict

# The last token of the subjects of mail with these priorities.
NORMAL, CRITICAL = 1, 3
# What two nodes of 65b06f6 stored, and then delivered. NATS had lost its data once, and one node
# had been paused past its lease and was later killed. Never change this file.
CAPTURED = json.loads((HERE / "fixtures/jetstream-65b06f6.json").read_text(encoding="utf-8"))
FENCES = "$KV.kqml1-default-names.space.fences"
MAILBOX = f"kqml1.default.mail.old=2Etimer.{NORMAL}"
SIGN_IN = ':durable t :token "secret"'


def lay_out_as_the_first_release(nats):
    def create(name, prefix, **settings):
        settings |= {"name": name, "subjects": [f"{prefix}.>"], "discard": "new", "storage": "file"}
        demand(nats, f"$JS.API.STREAM.CREATE.{name}", settings)

    bucket = {"max_msgs_per_subject": 1, "allow_rollup_hdrs": True, "deny_delete": True}
    for name, seconds in [(LEASES, 6), (NAMES, 0), (DURABLES, 0)]:
        create(name, name.replace("KV_", "$KV."), max_age=seconds * 10**9, **bucket)
    create(MAIL, "kqml1.default.mail", max_msgs_per_subject=10**6, discard_new_per_subject=True)


def test_what_the_first_release_stored_is_read_and_confirmed(nats, serve):
    def put(lane, text, headers=None):
        return demand(nats, f"kqml1.default.mail.old=2Etimer.{lane}", text.encode(), headers)["seq"]

    lay_out_as_the_first_release(nats.start("-js"))
    entry = {"name": "old.timer", "token_digest": None, "level": None, "groups": ["g"]}
    entry["interests"] = [[1, "(subscribe :topic news)"]]
    demand(nats, "$KV.kqml1-default-durables.old=2Etimer", entry)
    demand(nats, "$KV.kqml1-default-durables.gone", b"", {"KV-Operation": "DEL"})
    tell = "(tell :sender a :receiver old.timer {})".format
    plain = put(NORMAL, tell(":content plain"))
    long, half = tell(f":content {'x' * 1_200_000}"), 500_000
    parts = [put("part", long[at : at + half]) for at in [0, half]]
    whole = put(NORMAL, long[2 * half :], {"Kqml-Parts": " ".join(map(str, parts))})
    urgent = put(CRITICAL, tell(":priority critical :content urgent"))

    near, far = (serve("--nats", nats.url) for _ in range(2))
    a = near.agent("a")
    assert verdict(a, "(tell :receiver gone :content x)") == "unknown-agent"
    a.confirm("(tell :topic news :content subscribed)")
    a.confirm("(tell :receiver g :content grouped)")
    d = far.agent("old.timer", ":durable t")
    d.expect(f"(tell :content urgent :delivery {urgent})")
    d.expect(f"(tell :content plain :delivery {plain})")
    assert d.lines.readline() == f"{long[:-1]} :delivery {whole})\n"
    new = [d.expect(f"(tell :content {x})").get("delivery") for x in ["subscribed", "grouped"]]

    for number in [urgent, plain, whole, *new]:
        d.confirm(f"(ack :delivery {number})")
    leave(d, "old.timer", near)
    near.agent("old.timer", ":durable t").expect_nothing()
    left = demand(nats, f"$JS.API.STREAM.INFO.{MAIL}", {"subjects_filter": "kqml1.default.mail.>"})
    assert [subject for subject in left["state"].get("subjects", {}) if "timer" in subject] == []


@pytest.fixture
def captured(nats: Any) -> Any:
    """A server that holds the captured streams, with each message at its old sequence number."""
    nats.start("-js")
    for stream in CAPTURED["streams"]:
        name, last = stream["config"]["name"], 0
        demand(nats, f"$JS.API.STREAM.CREATE.{name}", stream["config"])
        for message in stream["messages"]:
            gap = stream["config"]["subjects"][0].replace(">", "gap")
            for _ in range(last + 1, message["sequence"]):
                demand(nats, gap)
            demand(nats, f"$JS.API.STREAM.PURGE.{name}", {"filter": gap})
            payload = message["payload"].encode()
            last = demand(nats, message["subject"], payload, message["headers"])["seq"]
            assert last == message["sequence"]
    return nats


def expect_captured_mail(agent: Wire) -> list[str]:
    """Returns the delivery numbers."""
    lines = [agent.lines.readline().rstrip("\n") for _ in CAPTURED["delivered"]]
    assert lines == CAPTURED["delivered"]
    return [line.split()[-1].rstrip(")") for line in lines]


def test_what_65b06f6_stored_is_read_and_confirmed(captured: Any, serve: Any) -> None:
    # The killed node's last write arrives after its fence.
    fences = next(m for m in CAPTURED["streams"][1]["messages"] if m["subject"] == FENCES)
    fence = json.loads(fences["payload"])["fences"][-1]
    writer = {"Kqml-Writer": f"{fence['node']} {fence['term']} 1"}
    demand(captured, MAILBOX, b"(tell :sender c :receiver old.timer :content late)", writer)

    near, far = (serve("--nats", captured.url) for _ in range(2))
    a = near.agent("a")
    assert verdict(a, "(tell :receiver gone :content x)") == "unknown-agent"
    a.confirm("(tell :topic news :content subscribed)")
    a.confirm("(tell :receiver g :content grouped)")
    guess = '(register :name old.timer :durable t :token "guess")'
    assert verdict(Wire(far.port), guess) != "accepted"

    d = far.agent("old.timer", SIGN_IN)
    old = expect_captured_mail(d)
    new = [str(d.expect(f"(tell :content {x})").get("delivery")) for x in ["subscribed", "grouped"]]
    assert min(map(int, new)) > max(map(int, old))
    for number in old + new:
        d.confirm(f"(ack :delivery {number})")
    assert stream_info(captured, MAIL)["state"]["messages"] == 0
    far.agent("asker").send("(ask-one :reply-with q :content (price ?x))")
    d.expect("(ask-one :reply-with q)")


def test_a_fence_record_that_cannot_be_read_stops_a_node_and_is_left_alone(captured: Any) -> None:
    demand(captured, FENCES, b'{"generation": "one"}')
    before = stream_info(captured, NAMES)["state"]["last_seq"]
    assert "space.fences in the bucket kqml1-default-names cannot be read" in refusal(captured.url)
    assert stream_info(captured, NAMES)["state"]["last_seq"] == before


def test_a_claim_that_cannot_be_read_keeps_its_name_until_it_is_deleted(
    captured: Any, serve: Any
) -> None:
    demand(captured, "$KV.kqml1-default-names.x", b"damaged")
    node = serve("--nats", captured.url)
    assert verdict(Wire(node.port), "(register :name x)") == "name-taken"
    node.process.await_line("the record x in the bucket kqml1-default-names cannot be read")
    demand(captured, "$KV.kqml1-default-names.x", b"", {"KV-Operation": "DEL"})
    node.agent("x")


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        ({"Kqml-Writer": "node 0 one"}, "Kqml-Writer header cannot be read"),
        ({"Kqml-Parts": "four"}, "Kqml-Parts header cannot be read"),
        ({"Kqml-Parts": "1"}, "part at 1 is missing"),
    ],
)
def test_damaged_mail_is_reported_and_kept_and_other_mail_passes_it(
    captured: Any, serve: Any, headers: dict[str, str], cause: str
) -> None:
    sequence = demand(captured, MAILBOX, b"(tell :content damaged)", headers)["seq"]
    node = serve("--nats", captured.url)
    node.agent("a").confirm("(tell :receiver old.timer :content later)")
    d = node.agent("old.timer", SIGN_IN)
    expect_captured_mail(d)
    d.expect("(tell :content later)")
    node.process.await_line(f"message {sequence} .*{cause}")
    demand(captured, f"$JS.API.STREAM.MSG.GET.{MAIL}", {"seq": sequence})


def test_stored_subscriptions_are_read_as_they_were_written(captured: Any, serve: Any) -> None:
    # In the first release, a wide space did not end a word.
    interests = [[1, "(subscribe :topic a\u3000b)"], [2, "(subscribe :topic"]]
    entry = {"name": "e", "token_digest": None, "level": None, "groups": [], "interests": interests}
    demand(captured, "$KV.kqml1-default-durables.e", entry)
    node = serve("--nats", captured.url)
    assert "a subscription or advert of e cannot be read" in "".join(node.process.said)
    node.agent("a").confirm('(tell :topic "a\u3000b" :content wide)')
    node.agent("e", ":durable t").expect("(tell :content wide)")
