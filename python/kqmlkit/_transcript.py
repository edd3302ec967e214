"""Transcripts and logs."""

import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from ._declarations import Declarations, native
from ._finding import Finding
from ._native import Message, Recording
from .errors import ParseError


@dataclass(frozen=True)
class Record:
    """A message and its first line. A log also says when it passed, and who got it."""

    message: Message
    line: int
    time: datetime | None
    receivers: list[str] | None


class Transcript:
    """The messages in some text. `read` makes one from a file. A notebook shows it as a diagram.

    Iterating raises `ParseError` at a mistake. With `skip_errors`, it warns and goes on.
    """

    def __init__(self, text: str, *, skip_errors: bool = False) -> None:
        if not isinstance(text, str):
            raise TypeError("a Transcript is made from text; for a file, use kqmlkit.read")
        self._open: Callable[[], Recording] = lambda: Recording.of_text(text)
        self._skips_errors = skip_errors

    def records(self) -> Iterator[Record]:
        for message, line, time, receivers in self._read():
            when = None if time is None else datetime.fromisoformat(time)
            yield Record(message, line, when, receivers)

    def __iter__(self) -> Iterator[Message]:
        return (record[0] for record in self._read())

    def _read(self) -> Iterator[tuple[Any, ...]]:
        recording = self._open()
        while (found := recording.read()) is not None:
            if not isinstance(found[0], ParseError):
                yield found
            elif found[1] or self._skips_errors:
                warnings.warn(str(found[0]), stacklevel=3)
            else:
                raise found[0]

    def lint(
        self,
        declarations: Declarations | None = None,
        *,
        protocol: str | None = None,
        ontology: str | None = None,
    ) -> list[Finding]:
        """Finds mistakes and broken conversations, as `kqml lint` does.

        `protocol` and `ontology` are for messages that name none.
        """
        findings, forgotten = self._open().lint(native(declarations), protocol, ontology)
        if forgotten:
            text = f"too many questions were open at once, so {forgotten} were not checked"
            warnings.warn(text, stacklevel=2)
        return [Finding(*finding) for finding in findings]

    def svg(self) -> str | None:
        """The sequence diagram, or None if there is no message to draw."""
        return self._open().svg()

    def _repr_svg_(self) -> str | None:
        return self.svg()


def read(
    path: str | os.PathLike[str], *, skip_errors: bool = False, encoding: str = "utf-8"
) -> Transcript:
    """A file of KQML or JSON lines, or a log. Each use reads it afresh, a little at a time."""
    file = Path(path).absolute()
    # This raises Python's own error, with the path in it.
    file.stat()
    transcript = Transcript("", skip_errors=skip_errors)
    transcript._open = lambda: Recording.of_file(file, encoding)
    return transcript
