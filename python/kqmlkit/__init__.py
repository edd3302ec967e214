"""KQML for Python: messages, agents, a facilitator and a knowledge base.

>>> import kqmlkit
>>> kqmlkit.parse("(tell :sender shop :content (PRIX JET 120))").content
[Word('PRIX'), Word('JET'), 120]
"""

from ._agent import Agent, AsyncAgent, KnowledgeBase, Round
from ._facilitator import Facilitator
from ._native import Message, Pattern, dumps, expr, parse
from ._transcript import Finding, Record, Transcript, read
from ._values import Quoted, Word, keywords
from .errors import (
    CircuitOpen,
    Declined,
    Disconnected,
    Failed,
    KqmlError,
    MailboxFull,
    NameTaken,
    NoProvider,
    NotAuthorized,
    Offline,
    ParseError,
    Refused,
    RemoteError,
    SendFailed,
    Timeout,
    TooLarge,
    UnknownAgent,
    Unreachable,
)

__all__ = [
    "Agent", "AsyncAgent", "CircuitOpen", "Declined", "Disconnected", "Facilitator", "Failed",
    "Finding", "KnowledgeBase", "KqmlError", "MailboxFull", "Message", "NameTaken", "NoProvider",
    "NotAuthorized", "Offline", "ParseError", "Pattern", "Quoted", "Record", "Refused",
    "RemoteError", "Round", "SendFailed", "Timeout", "TooLarge", "Transcript", "UnknownAgent",
    "Unreachable", "Word", "dumps", "expr", "keywords", "parse", "read",
]  # fmt: skip
