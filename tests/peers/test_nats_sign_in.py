"""Keys, accounts, domains, TLS and permissions: each works, or the refusal names its cause."""

import asyncio
import contextlib
import json
import socket
import ssl
import subprocess
import threading
import time

import pytest
from harness import PATIENCE, Wire, eventually, free_port
from nats_client import attempt
from nats_keys import Key, Operator, marked
from traffic import await_joined, exercise, refusal, verdict

PUBLISH = [
    "kqml.default.node.*",
    "kqml1.default.mail.>",
    "$KV.kqml1-default-nodes.>",
    "$KV.kqml1-default-names.>",
    "$KV.kqml1-default-durables.>",
    "$JS.API.STREAM.>",
    "$JS.API.CONSUMER.>",
]
SUBSCRIBE = ["kqml.default.node.*", "_INBOX.>"]


def pair(serve, url, *flags):
    return [serve("--nats", url, *flags) for _ in range(2)]


def as_on_windows(text):
    return "\ufeff" + text.replace("\n", "\r\n")


@pytest.mark.parametrize("is_marked", [False, True], ids=["bare", "marked"])
@pytest.mark.parametrize("spell", [str, as_on_windows], ids=["unix", "windows"])
def test_an_nkey_seed_signs_in(nats, serve, tmp_path, is_marked, spell):
    user, path = Key("user"), tmp_path / "user.nk"
    nats.start_with(f"authorization {{ users: [{{nkey: {user.public}}}] }}", "-js")
    text = marked("USER NKEY SEED", user.seed) if is_marked else f"{user.seed}\n"
    path.write_bytes(spell(text).encode())
    serve("--nats", nats.url, "--nats-creds", path).agent("a")


def test_an_unknown_seed_is_refused_and_not_shown(nats, tmp_path):
    stranger, path = Key("user"), tmp_path / "user.nk"
    nats.start_with(f"authorization {{ users: [{{nkey: {Key('user').public}}}] }}", "-js")
    path.write_text(stranger.seed)
    said = refusal(nats.url, "--nats-creds", path)
    assert "authorization" in said.lower() and stranger.seed not in said and "-js" not in said


@pytest.mark.parametrize("text", [None, "neither a seed nor a JWT"], ids=["missing", "garbled"])
def test_an_unreadable_creds_file_is_named(nats, tmp_path, text):
    path = tmp_path / "user.creds"
    if text:
        path.write_text(text)
    assert str(path) in refusal(nats.start("-js").url, "--nats-creds", path)


def ending_at_its_marker(text):
    return text.rstrip("*\n") + "\n"


@pytest.mark.parametrize("spell", [str, as_on_windows, ending_at_its_marker])
def test_a_creds_file_signs_in(nats, serve, tmp_path, spell):
    operator, path = Operator(), tmp_path / "user.creds"
    nats.start_with(operator.configuration, "-js")
    path.write_bytes(spell(operator.creds()).encode())
    exercise(*pair(serve, nats.url, "--nats-creds", path))


def test_a_renewed_creds_file_is_read_when_the_old_jwt_expires(nats, serve, tmp_path):
    operator, lasting, brief = Operator(), tmp_path / "lasting.creds", tmp_path / "brief.creds"
    nats.start_with(operator.configuration, "-js", "--debug")
    lasting.write_text(operator.creds())
    other = serve("--nats", nats.url, "--nats-creds", lasting)
    brief.write_text(operator.creds(exp=int(time.time()) + 5))
    node = serve("--nats", nats.url, "--nats-creds", brief)
    brief.write_text(operator.creds())
    held = node.agent("held")

    nats.process.await_line("Authentication Expired")
    newcomer = Wire(node.port)
    eventually(lambda: verdict(newcomer, "(register :name new)") == "accepted", "signing in")
    await_joined(node, other)
    other.agent("a").confirm("(tell :receiver held :content again)")
    held.expect("(tell :content again)")


@pytest.mark.parametrize("limits", ["", "max_file: 64MB"], ids=["unlimited", "small"])
def test_an_account_may_demand_a_size_for_each_stream(nats, serve, limits):
    account = f"""
        users: [{{user: u, password: p}}]
        jetstream {{
            max_bytes_required: true
            {limits}
        }}
    """
    nats.start_with(f"accounts {{ A {{ {account} }} }}", "-js")
    exercise(*pair(serve, nats.url.replace("//", "//u:p@")))


def test_a_leaf_node_reaches_its_hubs_jetstream_through_a_domain(new_nats, serve):
    hub, leaf, address = new_nats("hub"), new_nats("leaf"), f"127.0.0.1:{free_port()}"
    hub.start_with(f'jetstream {{ domain: hub }}\nleafnodes {{ listen: "{address}" }}')
    leaf.start_with(f'leafnodes {{ remotes: [{{url: "nats://{address}"}}] }}')
    hub.process.await_line("Leafnode connection created")
    eventually(lambda: attempt(leaf, "$JS.hub.API.INFO"), "the leaf's link")

    said = refusal(leaf.url)
    assert "-js" in said and "domain" in said
    assert "domain" in refusal(leaf.url, "--nats-domain", "other")
    near, far = (serve("--nats", server.url, "--nats-domain", "hub") for server in [hub, leaf])
    exercise(near, far, backlog=300)


@pytest.fixture
def tls_first(nats, tmp_path):
    """The URL and certificate of a proxy that wants TLS before NATS's greeting."""
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=nats
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE""".split()
    subprocess.run([*request, "-out", cert, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)

    async def copy(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()

    async def relay(from_node, to_node):
        from_nats, to_nats = await asyncio.open_connection("127.0.0.1", nats.port)
        await asyncio.gather(copy(from_node, to_nats), copy(from_nats, to_node))

    async def run(listener):
        await asyncio.start_server(relay, sock=listener, ssl=context)
        await asyncio.to_thread(stopping.wait)

    nats.start("-js")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        stopping = threading.Event()
        thread = threading.Thread(target=asyncio.run, args=(run(listener),), daemon=True)
        thread.start()
        yield f"tls://127.0.0.1:{listener.getsockname()[1]}", cert
        stopping.set()
        thread.join()


def test_a_server_may_want_tls_first(tls_first, serve):
    url, cert = tls_first
    exercise(*pair(serve, url, "--nats-ca", cert, "--nats-tls-first"))


def test_without_the_flag_a_server_that_wants_tls_first_is_recognised(tls_first):
    url, cert = tls_first
    said = refusal(url, "--nats-ca", cert)
    assert "TLS" in said and "-js" not in said


def start_allowing(nats, publish, subscribe):
    permissions = {"publish": publish, "subscribe": subscribe}
    user = {"user": "u", "password": "p", "permissions": permissions}
    nats.start_with(f"authorization {{ users: [{json.dumps(user)}] }}", "-js")
    return nats.url.replace("//", "//u:p@")


def test_the_documented_permissions_are_enough(nats, serve):
    nodes = pair(serve, start_allowing(nats, PUBLISH, SUBSCRIBE))
    exercise(*nodes, backlog=400)
    for node in nodes:
        node.process.child.terminate()
        assert node.process.child.wait(PATIENCE) == 0
    nats.stop()
    assert [line for line in nats.process.said if "Violation" in line] == []


@pytest.mark.parametrize(
    ("action", "missing"),
    [
        ("publish", "$JS.API.STREAM.>"),
        ("publish", "$KV.kqml1-default-nodes.>"),
        ("subscribe", "_INBOX.>"),
        ("subscribe", "kqml.default.node.*"),
    ],
)
def test_a_missing_permission_is_named(nats, action, missing):
    allowed = {"publish": list(PUBLISH), "subscribe": list(SUBSCRIBE)}
    allowed[action].remove(missing)
    # The log may have it too, but the error itself must.
    error = refusal(start_allowing(nats, **allowed)).strip().splitlines()[-1]
    assert "Permissions Violation" in error and missing[:-1] in error and "-js" not in error
