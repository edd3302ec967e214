"""Certificates from the real openssl: the documented recipe works, and each mistake is named."""

import os
import re
import shutil
import subprocess

import pytest
from harness import HERE, eventually, kqml

PROTOCOL = (HERE.parent.parent / "docs" / "protocol.md").read_text()
RECIPE = re.findall(r"### Certificates\n.*?```sh\n(.*?)```", PROTOCOL, re.DOTALL)[0]
FILES = ["--tls-cert", "cert.pem", "--tls-key", "key.pem"]
PLAIN = (
    "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem"
)
NOT_CA = f"{PLAIN} -addext basicConstraints=CA:FALSE"
# This signs the certificate without any extension.
BARE = "openssl req -new -key key.pem -subj /CN=a | openssl x509 -req -key key.pem -out cert.pem"
# Only `openssl ca` can set both dates, and it needs a configuration.
EXPIRED = """: >index; echo 01 >serial
    printf '%s\\n' '[c]' database=index serial=serial policy=p '[p]' CN=supplied \\
        '[x]' subjectAltName=IP:127.0.0.1 >ca.cnf
    openssl req -new -key key.pem -subj /CN=a -out request.pem
    openssl ca -batch -config ca.cnf -name c -extensions x -selfsign -keyfile key.pem \\
        -md sha256 -outdir . -in request.pem -out cert.pem -notext \\
        -startdate 20200101000000Z -enddate 20210101000000Z"""


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


@pytest.fixture(autouse=True)
def good_files(tmp_path, monkeypatch):
    """Each test runs in a folder where the recipe has made cert.pem and key.pem."""
    monkeypatch.chdir(tmp_path)
    shell(RECIPE)


def send(hub, trusted="cert.pem", host="127.0.0.1"):
    flags = ["--connect", f"{host}:{hub.port}", "--tls-ca", trusted]
    return kqml("send", *flags, text="(register :name a)")


def assert_fails(run, message):
    assert run.returncode == 2 and message in run.stderr, run.stderr


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_the_recipe_works(serve, host):
    run = send(serve(*FILES), host=host)
    assert run.returncode == 0, run.stderr


def test_the_documented_way_to_remove_a_passphrase_works(serve):
    shell("openssl pkey -in key.pem -aes128 -passout pass:hush -out old.pem; rm key.pem")
    shell(re.findall(r"`(openssl pkey .*?)`", PROTOCOL)[0] + " -passin pass:hush")
    assert send(serve(*FILES)).returncode == 0


ENCRYPT = "mv key.pem old.pem; openssl pkey -in old.pem -out key.pem -aes128 -passout pass:hush"
AT_START = {
    "another key": (
        "openssl genpkey -algorithm ed25519 -out key.pem",
        "key.pem for TLS: it is not the key of the first certificate in cert.pem",
    ),
    "encrypted": (ENCRYPT, "key.pem for TLS: the key is encrypted"),
    "encrypted the old way": (f"{ENCRYPT} -traditional", "key.pem for TLS: the key is encrypted"),
    "short key": (PLAIN.replace("2048", "1024"), "key.pem for TLS: the key is damaged or of an"),
    "swapped": (
        "mv key.pem old.pem; mv cert.pem key.pem; mv old.pem cert.pem",
        "cert.pem for TLS: it holds a private key, where a certificate is needed",
    ),
    "certificate twice": ("cp cert.pem key.pem", "key.pem for TLS: it holds a certificate, where"),
    "DER": (
        "openssl x509 -in cert.pem -outform der -out der; mv der cert.pem",
        "cert.pem for TLS: it holds no PEM certificate",
    ),
    "cut short": (
        "head -n 3 cert.pem >part; mv part cert.pem",
        "cert.pem for TLS: it is cut short",
    ),
}


@pytest.mark.parametrize(("script", "message"), AT_START.values(), ids=AT_START.keys())
def test_a_server_names_the_file_at_fault(script, message):
    shell(script)
    assert_fails(kqml("serve", "--listen", "127.0.0.1:0", *FILES), message)


def test_version_1_is_blamed_on_the_certificate():
    shell(BARE)
    shown = subprocess.check_output("openssl x509 -in cert.pem -noout -text".split(), text=True)
    if "Version: 1" not in shown:
        # From OpenSSL 3.2, version 1 has to be asked for.
        shell(f"{PLAIN} -x509v1 -config /dev/null")
    run = kqml("serve", "--listen", "127.0.0.1:0", *FILES)
    assert_fails(run, "cert.pem for TLS: the certificate is not X.509 version 3")


AT_CONNECT = {
    "authority": (PLAIN, "make one with basicConstraints=CA:FALSE"),
    "no name": (NOT_CA, "has no subjectAltName, and a CN does not count"),
    "wrong name": (
        f"{NOT_CA} -addext subjectAltName=DNS:shop.test,IP:127.0.0.2",
        "is for shop.test, 127.0.0.2, not 127.0.0.1; connect by its name, or make one with "
        "subjectAltName=IP:127.0.0.1",
    ),
    "for clients": (f"{NOT_CA} -addext extendedKeyUsage=clientAuth", "is not for servers"),
    "expired": (EXPIRED, "expired at 2021-01-01T00:00:00"),
    "not yet valid": (EXPIRED.replace("date 202", "date 209"), "not valid until 2090-01-01"),
}


@pytest.mark.parametrize(("script", "message"), AT_CONNECT.values(), ids=AT_CONNECT.keys())
def test_a_client_says_what_is_wrong_with_the_certificate(serve, script, message):
    shell(script)
    assert_fails(send(serve(*FILES)), message)


def test_a_client_says_when_it_trusts_the_wrong_file(serve):
    shutil.copy("cert.pem", "old.pem")
    shell(RECIPE)
    assert_fails(send(serve(*FILES), "old.pem"), "if that was made again, trust the new one")
    shell(RECIPE.replace("CN=kqml", "CN=other"))
    hub = serve(*FILES)
    assert_fails(send(hub, "old.pem"), "the certificate's issuer is not trusted")
    assert_fails(send(hub, "key.pem"), "key.pem for TLS: it holds a private key")


def test_the_a2a_gateway_logs_the_explanation(serve):
    shell(PLAIN)
    url = serve(*FILES, "--http", "127.0.0.1:0").url
    trusting = {**os.environ, "SSL_CERT_FILE": "cert.pem"}
    gateway = serve("--a2a", f"pricing={url}", env=trusting)
    a = gateway.agent("a")
    a.send("(ask-one :receiver pricing :reply-with q :content x)")
    a.expect("(error :in-reply-to q :reason unreachable)")
    eventually(lambda: "basicConstraints=CA:FALSE" in "".join(gateway.process.said))
