"""A problem at one line of a transcript or a declaration."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Finding:
    """Something that `lint` found. `code` is one of `kqml lint`'s codes, or `syntax`.

    For a protocol's state, `path` has the moves of a shortest way there.
    """

    line: int
    code: str
    is_warning: bool
    problem: str
    help: str | None
    path: list[str] = field(default_factory=list, hash=False)

    def __str__(self) -> str:
        severity = "warning" if self.is_warning else "error"
        return f"{self.line}: {severity}[{self.code}]: {self.problem}"
