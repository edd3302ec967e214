"""The parts of KQML that Python has no type for."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal


class Word(str):
    """A word such as `PRIX`, `?x` or `:size`. A plain `str` is a KQML string, written in quotes.

    `nil` and `false` are false in an `if`.
    """

    __slots__ = ()

    def __bool__(self) -> bool:
        return self.lower() not in ("nil", "false")

    def __repr__(self) -> str:
        return f"Word({super().__repr__()})"


class Text(str):
    """A string such as `"JET"` that was read from KQML. It keeps its quotes in a template."""

    __slots__ = ()


@dataclass(frozen=True)
class Some:
    """A value where None could be. There `nil` means None, so False is written as `false`."""

    value: Any


class SpelledFloat(float):
    """A float such as `5.50`, which is written back as it was read."""

    __slots__ = ("spelling",)

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling

    def __repr__(self) -> str:
        return self.spelling

    def __reduce__(self) -> tuple[type["SpelledFloat"], tuple[str]]:
        return SpelledFloat, (self.spelling,)


@dataclass(frozen=True)
class Quoted:
    """A quotation such as `'x`."""

    value: Any
    mark: Literal["'", "`", ","] = "'"

    def __post_init__(self) -> None:
        if self.mark not in ("'", "`", ","):
            raise ValueError(f"a quotation begins with ' ` or , and not with {self.mark!r}")


def keywords(items: Iterable[Any]) -> dict[str, Any]:
    """The keyword arguments in a list, by their names in lower case and without the colon."""
    found: dict[str, Any] = {}
    rest = iter(items)
    for item in rest:
        if isinstance(item, Word) and item.startswith(":") and len(item) > 1:
            for value in rest:
                found.setdefault(item[1:].lower(), value)
                break
    return found
