"""Runs the native module's operations, and closes what is still open when Python exits."""

import asyncio
import atexit
import os
import threading
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from typing import Any, TypeVar

from . import _native, _sockets
from .errors import Offline

T = TypeVar("T")

# When Python exits, handlers get this many seconds to finish.
EXIT_GRACE = 1.0
SIGNAL_INTERVAL = 0.2


class Runtime:
    """The background threads that all agents and facilitators of one process share."""

    def __init__(self) -> None:
        self.native = _native.Runtime()
        self.unusable: str | None = None
        # What is open, and how to close it. Agents come before the facilitators that they use.
        self.agents: dict[object, Callable[[], _native.Operation[Any]]] = {}
        self.facilitators: dict[object, Callable[[], _native.Operation[Any]]] = {}
        # The port of each facilitator, and the port that each agent connects to.
        self.served: set[int] = set()
        self.dialled: list[int] = []
        self.dispatcher = threading.Thread(target=self.native.dispatch, name="kqmlkit", daemon=True)
        self.dispatcher.start()

    def start(self, operation: _native.Operation[T]) -> futures.Future[T]:
        if self.unusable:
            raise Offline(self.unusable)
        future: futures.Future[T] = futures.Future()

        def done(value: Any, error: BaseException | None) -> None:
            # It may have been cancelled in the meantime.
            with suppress(futures.InvalidStateError):
                if error is None:
                    future.set_result(value)
                else:
                    future.set_exception(error)

        self.native.start(operation, done)
        return future

    def wait(self, operation: _native.Operation[T]) -> T:
        """Blocks without the GIL. Ctrl-C ends the wait and the operation."""
        try:
            future = self.start(operation)
            # Python misses a signal that comes just as a wait begins, so no wait is long.
            while not futures.wait([future], SIGNAL_INTERVAL).done:
                pass
            return future.result()
        finally:
            operation.cancel()

    async def await_(self, operation: _native.Operation[T]) -> T:
        try:
            return await asyncio.wrap_future(self.start(operation))
        finally:
            operation.cancel()

    def shut_down(self) -> None:
        try:
            for group in (self.agents, self.facilitators):
                closing = [self.start(close()) for close in list(group.values())]
                futures.wait(closing, timeout=5 * EXIT_GRACE)
        finally:
            self.unusable = "Python is exiting"
            self.native.stop()
            self.dispatcher.join()


_lock = threading.Lock()
_current: Runtime | None = None
# A forked child has its parent's objects without their threads, so it must not touch or free them.
_inherited: list[Runtime] = []


def current() -> Runtime:
    global _current
    with _lock:
        if _current is None:
            _current = Runtime()
        return _current


def _after_fork() -> None:
    global _current, _lock
    if _current is not None:
        _current.unusable = "it belongs to the parent process; connect again in this one"
        _inherited.append(_current)
    parent, _current, _lock = _current, None, threading.Lock()
    if parent is not None:
        _sockets.release(parent.served, parent.dialled)


@atexit.register
def _at_exit() -> None:
    if _current is not None:
        _current.shut_down()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
