"""A facilitator inside the program."""

import os
from typing import Literal

from . import _native, _runtime
from ._declarations import Declarations, native


class Facilitator:
    """Routes messages between agents. It listens on 127.0.0.1, by default on a free port.

    With `log`, every message that passes is appended to that file. With `portable`, a message that
    pykqml could not read is refused. With `data`, durable agents' mail is kept in that folder.
    A message that breaks the `declarations` is refused, or with `on_violation="warn"` is logged.
    """

    def __init__(
        self,
        port: int = 0,
        *,
        log: str | os.PathLike[str] | None = None,
        portable: bool = False,
        data: str | os.PathLike[str] | None = None,
        declarations: Declarations | None = None,
        on_violation: Literal["refuse", "warn"] = "refuse",
    ) -> None:
        self._runtime = _runtime.current()
        binding = _native.Server.bind(port, log, portable, data, native(declarations), on_violation)
        self._server = self._runtime.wait(binding)
        self._runtime.served.add(self.port)
        self._runtime.facilitators[self] = self._server.shutdown

    @property
    def port(self) -> int:
        return self._server.port

    @property
    def address(self) -> str:
        """Where other programs connect, as `HOST:PORT`."""
        return f"127.0.0.1:{self.port}"

    def close(self) -> None:
        """Disconnects every agent, and finishes the log."""
        if self._runtime.facilitators.pop(self, None) and not self._runtime.unusable:
            self._runtime.wait(self._server.shutdown())
            self._runtime.served.discard(self.port)

    def __enter__(self) -> "Facilitator":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Facilitator {self.address}>"
