"""One exception for each way in which a message can fail."""

from ._finding import Finding


class KqmlError(Exception):
    """The base of all of this package's exceptions."""

    def __str__(self) -> str:
        # The other arguments are details, which subclasses keep as attributes.
        return str(self.args[0]) if self.args else ""


class ParseError(KqmlError, ValueError):
    """The text is not KQML. Lines and columns count from 1."""

    def __init__(self, text: str, line: int, column: int) -> None:
        super().__init__(text, line, column)
        self.line = line
        self.column = column


class BadDeclaration(KqmlError, ValueError):
    """An ontology or a protocol cannot be used. `findings` has each error and warning."""

    def __init__(self, text: str, findings: list[Finding]) -> None:
        super().__init__(text, findings)
        self.findings = findings


class Offline(KqmlError):
    """The connection is down. Whatever was under way may or may not have arrived."""


class Undelivered(KqmlError):
    """A message that was sent with `confirm=False` was refused, or may not have arrived."""


class Declined(KqmlError):
    """The agent understood the question, and has no answer. A handler raises this to decline."""

    def __init__(self, text: str = "", agent: str = "") -> None:
        super().__init__(text, agent)
        self.agent = agent


class NoProvider(KqmlError):
    """No agent offers to answer the question."""


class Refused(KqmlError):
    """The facilitator refused the message itself. `reason` is its word for why."""

    reason = "invalid"


class NameTaken(Refused):
    """Another agent has the name."""

    reason = "name-taken"


class OffProtocol(Refused):
    """No move of the declared protocol allows the message now. The text says which would."""

    reason = "off-protocol"


class OffOntology(Refused):
    """The content does not fit the declared ontology. The text says where, and what would."""

    reason = "off-ontology"


class Failed(KqmlError):
    """The message did not get through, or its answer did not. `reason` is KQML's word for why."""

    reason = "failed"


class Timeout(Failed, TimeoutError):
    """The deadline passed."""

    reason = "timeout"


class UnknownAgent(Failed):
    """No agent has that name."""

    reason = "unknown-agent"


class Unreachable(Failed):
    """The agent is known, but is not there."""

    reason = "unreachable"


class SendFailed(Failed):
    """A transport refused or lost the message."""

    reason = "send-failed"


class Disconnected(Failed):
    """The agent left without answering."""

    reason = "disconnected"


class RemoteError(Failed):
    """The agent answered with an error."""

    reason = "remote-error"


class CircuitOpen(Failed):
    """The agent has failed too often, so it is not asked for a while."""

    reason = "circuit-open"


class MailboxFull(Failed):
    """The agent's mailbox has no room."""

    reason = "mailbox-full"


class NotAuthorized(Failed):
    """The sender may not do this."""

    reason = "not-authorized"


class TooLarge(Failed):
    """A limit was reached."""

    reason = "too-large"


def _of_reason(base: type[Failed] | type[Refused], reason: str, text: str) -> KqmlError:
    for kind in base.__subclasses__():
        if kind.__module__ == __name__ and kind.reason == reason:
            return kind(text)
    error = base(text)
    error.reason = reason
    return error


# The native module raises through these two.


def _failed(reason: str, text: str) -> KqmlError:
    return _of_reason(Failed, reason, text)


def _refused(reason: str, text: str) -> KqmlError:
    return _of_reason(Refused, reason, text)
