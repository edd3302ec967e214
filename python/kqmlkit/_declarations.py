"""Declared ontologies and protocols."""

import os
from pathlib import Path

from . import _native
from ._finding import Finding
from .errors import BadDeclaration


class Declarations:
    """Ontologies and protocols. A source is their text, a `Path`, or a stock protocol's name.

    An error in a source raises `BadDeclaration`. Doubts, such as a race, are kept in `warnings`.
    """

    def __init__(self, *sources: str | os.PathLike[str], encoding: str = "utf-8") -> None:
        self._declared = _native.Declared()
        self.warnings: list[Finding] = []
        for source in sources:
            self._add(source, encoding)

    def _add(self, source: str | os.PathLike[str], encoding: str) -> None:
        if isinstance(source, os.PathLike):
            origin, found = f"{source}:", self._declared.read(Path(source).read_bytes(), encoding)
        elif not isinstance(source, str):
            raise TypeError("declarations come from text, a Path, or a stock protocol's name")
        elif "(" in source:
            origin, found = "", self._declared.read(source.encode(), "utf-8")
        elif self._declared.add_stock(source):
            return
        else:
            raise ValueError(
                f"{source[:80]!r} is no declaration and no stock protocol; for a file, give a Path"
            )
        findings = [Finding(*finding) for finding in found]
        errors = [
            f"{origin}{finding}" + (f"; {finding.help}" if finding.help else "")
            for finding in findings
            if not finding.is_warning
        ]
        if errors:
            raise BadDeclaration("\n".join(errors), findings)
        self.warnings += findings

    @property
    def protocols(self) -> list[str]:
        return self._declared.protocols

    @property
    def ontologies(self) -> list[str]:
        return self._declared.ontologies

    def check(self, message: _native.Message | str, *, ontology: str | None = None) -> None:
        """Raises `OffOntology` if a message's content breaks the declared ontology that it names.

        `ontology` is for a message that names none. Moves are checked by `Transcript.lint`.
        """
        parsed = _native.parse(message) if isinstance(message, str) else message
        self._declared.check(parsed, ontology)

    def __repr__(self) -> str:
        return f"<Declarations ontologies={self.ontologies} protocols={self.protocols}>"


def native(declarations: Declarations | None) -> _native.Declared:
    if declarations is None:
        return _native.Declared()
    if not isinstance(declarations, Declarations):
        raise TypeError("declarations= takes a Declarations, such as Declarations(Path(...))")
    return declarations._declared
