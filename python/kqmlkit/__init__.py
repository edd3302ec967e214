"""KQML for Python: messages, agents, a facilitator and a knowledge base.

>>> import kqmlkit
>>> kqmlkit.parse("(tell :sender shop :content (PRIX JET 120))").content
[Word('PRIX'), Word('JET'), 120]
"""

from ._agent import Agent, AsyncAgent, KnowledgeBase, Round
from ._answers import Answers, AsyncAnswers
from ._declarations import Declarations
from ._facilitator import Facilitator
from ._finding import Finding
from ._native import Message, Pattern, dumps, expr, parse
from ._transcript import Record, Transcript, read
from ._values import Quoted, Word, keywords
from .errors import (
    BadDeclaration,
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
    OffOntology,
    OffProtocol,
    ParseError,
    Refused,
    RemoteError,
    SendFailed,
    Timeout,
    TooLarge,
    Undelivered,
    UnknownAgent,
    Unreachable,
)

__all__ = [
    "Agent", "Answers", "AsyncAgent", "AsyncAnswers", "BadDeclaration", "CircuitOpen",
    "Declarations", "Declined", "Disconnected", "Facilitator", "Failed", "Finding", "KnowledgeBase",
    "KqmlError", "MailboxFull", "Message", "NameTaken", "NoProvider", "NotAuthorized",
    "OffOntology", "OffProtocol", "Offline", "ParseError", "Pattern", "Quoted", "Record", "Refused",
    "RemoteError", "Round", "SendFailed", "Timeout", "TooLarge", "Transcript", "Undelivered",
    "UnknownAgent", "Unreachable", "Word", "dumps", "expr", "keywords", "parse", "read",
]  # fmt: skip
