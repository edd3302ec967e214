"""A problem at one line of a transcript or a declaration."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """Something that `lint` found. `code` is one of `kqml lint`'s codes, or `syntax`."""

    line: int
    code: str
    is_warning: bool
    problem: str
    help: str | None

    def __str__(self) -> str:
        severity = "warning" if self.is_warning else "error"
        return f"{self.line}: {severity}[{self.code}]: {self.problem}"
