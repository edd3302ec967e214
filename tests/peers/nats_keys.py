"""NKeys, and the JWTs of an operator, its accounts and their users. openssl does the Ed25519."""

import base64
import binascii
import json
import os
import subprocess
import tempfile
import time

# What comes before the 32 bytes of an Ed25519 key in PKCS #8.
PKCS8_PREFIX = bytes.fromhex("302e020100300506032b657004220420")


def openssl(*arguments, given):
    command = ["openssl", *arguments]
    return subprocess.run(command, input=given, capture_output=True, check=True).stdout


def with_checksum(raw):
    checksum = binascii.crc_hqx(raw, 0).to_bytes(2, "little")
    return base64.b32encode(raw + checksum).decode().rstrip("=")


def base64url(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def marked(label, text):
    return f"-----BEGIN {label}-----\n{text}\n------END {label}------\n"


class Key:
    """A new key pair. Its role is operator, account or user, and gives it its first letter."""

    def __init__(self, role):
        secret, letter = os.urandom(32), ord(role[0]) - ord("a")
        self.role, self.private = role, PKCS8_PREFIX + secret
        public = openssl("pkey", "-inform", "DER", "-pubout", "-outform", "DER", given=self.private)
        self.public = with_checksum(bytes([letter << 3]) + public[-32:])
        letters = (ord("s") - ord("a")) << 11 | letter << 6
        self.seed = with_checksum(letters.to_bytes(2, "big") + secret)

    def sign(self, text):
        with tempfile.NamedTemporaryFile("w") as file:
            print(text, end="", file=file, flush=True)
            key = ["-keyform", "DER", "-inkey", "/dev/stdin"]
            return openssl("pkeyutl", "-sign", "-rawin", "-in", file.name, *key, given=self.private)

    def issue(self, subject, settings, **claims):
        claims |= {"iat": int(time.time()), "iss": self.public, "sub": subject.public}
        claims |= {"name": subject.role, "nats": {"type": subject.role, "version": 2, **settings}}
        parts = [{"typ": "JWT", "alg": "ed25519-nkey"}, claims]
        text = ".".join(base64url(json.dumps(part).encode()) for part in parts)
        return f"{text}.{base64url(self.sign(text))}"


class Operator:
    """The configuration of a server with one JetStream account, and `.creds` for its users."""

    UNLIMITED = {"subs": -1, "data": -1, "payload": -1}

    def __init__(self):
        operator, system, self.account = Key("operator"), Key("account"), Key("account")
        limits = self.UNLIMITED | {"conn": -1}
        storage = {"disk_storage": -1, "mem_storage": -1, "streams": -1, "consumer": -1}
        accounts = {
            system.public: operator.issue(system, {"limits": limits}),
            self.account.public: operator.issue(self.account, {"limits": limits | storage}),
        }
        self.configuration = f"""
            operator: "{operator.issue(operator, {})}"
            system_account: {system.public}
            resolver: MEMORY
            resolver_preload: {json.dumps(accounts)}
        """

    def creds(self, **claims):
        user = Key("user")
        jwt = self.account.issue(user, self.UNLIMITED, **claims)
        return (
            f"{marked('NATS USER JWT', jwt)}\n{marked('USER NKEY SEED', user.seed)}\n{'*' * 60}\n"
        )
