"""Calls handlers: on threads for `Agent`, and on the event loop for `AsyncAgent`."""

import asyncio
import functools
import inspect
import logging
import queue
import sys
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from typing import Any

from . import _hints, _runtime
from ._hints import Mismatch
from ._native import Call, expr
from ._values import Quoted, Word
from .errors import Declined, Offline

# A handler that yields more than this is taken to be endless.
MAX_MATCHES = 100_000
EMPTY = inspect.Parameter.empty

log = logging.getLogger("kqmlkit")


def variables(value: Any) -> Iterator[str]:
    """The variables in a pattern, as the parameters that they fill."""
    if isinstance(value, list):
        for item in value:
            yield from variables(item)
    elif isinstance(value, Quoted):
        yield from variables(value.value)
    elif isinstance(value, Word) and value.startswith("?"):
        yield value[1:].lower().replace("-", "_")


class Parameter:
    """A handler's parameter, which is filled from the message."""

    def __init__(self, place: str, hint: Any, default: Any) -> None:
        self.place = place
        self.read = _hints.reader(hint)
        self.keeps_words = hint in (str, str | None)
        self.default = None if default is EMPTY and _hints.allows_none(hint) else default

    def fill(self, value: Any) -> Any:
        if value is None and self.default is EMPTY:
            raise Mismatch(f"{self.place} needs a value")
        if value is None:
            return self.default
        # A word is a `str` already, and goes back into an answer as the word that it was.
        if self.keeps_words and isinstance(value, Word) and value:
            return value
        return _hints.read_at(self.place, self.read, value)


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        # A hint that we do not need may name a type that exists only for a type checker.
        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def hint_of(parameter: inspect.Parameter, function: Callable[..., Any]) -> Any:
    if parameter.annotation is EMPTY:
        return Any
    while isinstance(function, functools.partial):
        function = function.func
    names = getattr(inspect.unwrap(function), "__globals__", None)
    if names is None:
        names = vars(sys.modules[function.__module__])
    return _hints.resolve(parameter.annotation, names)


class Handler:
    """A user's function, which gets its arguments by name."""

    def __init__(self, function: Callable[..., Any], pattern: str | None) -> None:
        self.function = function
        self.name = getattr(function, "__name__", "the handler")
        offered = set(variables(expr(pattern))) if pattern is not None else set()
        # For each parameter: the variable that fills it, and how.
        self.parameters: dict[str, tuple[str, Parameter]] = {}
        self.content: Parameter | None = None
        self.takes_message = False
        for name, parameter in signature_of(function).parameters.items():
            variable, default = name.rstrip("_").lower(), parameter.default
            if parameter.kind is parameter.VAR_KEYWORD:
                named = {variable for variable, _ in self.parameters.values()}
                for other in offered - named:
                    self.parameters[other] = (other, Parameter(other, Any, None))
            elif variable in offered:
                place = "?" + variable.replace("_", "-")
                filled = Parameter(place, hint_of(parameter, function), default)
                self.parameters[name] = (variable, filled)
            elif name == "message":
                self.takes_message = True
            elif name == "content" and default is EMPTY:
                self.content = Parameter(":content", hint_of(parameter, function), default)
            elif default is EMPTY and parameter.kind is not parameter.VAR_POSITIONAL:
                choices = ", ".join([*sorted(offered), "message", "content"])
                raise TypeError(f"nothing fills `{name}` of {self.name}; it may take: {choices}")

    def begin(self, call: Call) -> Any:
        bound = call.bindings
        try:
            arguments = {
                name: parameter.fill(bound.get(variable))
                for name, (variable, parameter) in self.parameters.items()
            }
            if self.content:
                arguments["content"] = self.content.fill(call.message.content)
        except Mismatch as error:
            raise BadMessage(str(error)) from None
        if self.takes_message:
            arguments["message"] = call.message
        return self.function(**arguments)

    def fail(self, call: Call, error: BaseException) -> None:
        why = str(error).encode(errors="replace").decode()
        if isinstance(error, Declined):
            call.decline(why)
        elif isinstance(error, BadMessage):
            log.warning("%s cannot take %r: %s", self.name, call.message, why)
            call.reject(why)
        else:
            log.error("%s failed on %r", self.name, call.message, exc_info=error)
            call.fail(f"{type(error).__name__}: {why}" if why else type(error).__name__)


class BadMessage(Exception):
    """The message does not fit the handler's hints, so the handler has not run."""


def check_count(call: Call, count: int) -> None:
    if count > MAX_MATCHES and not call.is_standing:
        raise ValueError(f"a handler may yield {MAX_MATCHES:,} matches at most")


class Threads:
    """Runs handlers on threads that do not keep Python from exiting."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.threads: list[threading.Thread] = []
        # The native agent has no more than `count` calls open at once.
        self.calls: queue.SimpleQueue[tuple[Handler, Call] | None] = queue.SimpleQueue()

    def prepare(self, handler: Handler) -> Callable[[Call], None]:
        function = handler.function
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{handler.name} is async, so it needs an AsyncAgent")
        while len(self.threads) < self.count:
            self.threads.append(threading.Thread(target=self.work, daemon=True))
            self.threads[-1].start()
        return lambda call: self.calls.put((handler, call))

    def work(self) -> None:
        while (work := self.calls.get()) is not None:
            handler, call = work
            try:
                result = handler.begin(call)
                if not isinstance(result, Iterator):
                    call.finish(result)
                elif call.is_standing:
                    # It may go on for ever, so it must not hold up the other mail.
                    call.detach()
                    feed = functools.partial(self.send_each, handler, call, result)
                    threading.Thread(target=feed, daemon=True).start()
                else:
                    self.send_each(handler, call, result)
            except BaseException as error:
                handler.fail(call, error)

    def send_each(self, handler: Handler, call: Call, matches: Iterator[Any]) -> None:
        try:
            for count, match in enumerate(matches, 1):
                check_count(call, count)
                if (sending := call.add(match)) and not _runtime.current().wait(sending):
                    break
            if isinstance(matches, Generator):
                matches.close()
            call.finish_matches()
        except BaseException as error:
            # A generator that outlives the runtime at exit has not failed.
            if not (isinstance(error, Offline) and _runtime.current().unusable):
                handler.fail(call, error)

    def is_inside(self) -> bool:
        return threading.current_thread() in self.threads

    def stop(self) -> None:
        for _ in self.threads:
            self.calls.put(None)


async def each_of(matches: Iterator[Any]) -> AsyncIterator[Any]:
    for match in matches:
        yield match


class Tasks:
    """Runs handlers as tasks of an event loop."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.running: set[asyncio.Task[None]] = set()

    def prepare(self, handler: Handler) -> Callable[[Call], None]:
        def hand_over(call: Call) -> None:
            try:
                self.loop.call_soon_threadsafe(self.start, handler, call)
            except RuntimeError:
                call.fail("its event loop has ended")

        return hand_over

    def start(self, handler: Handler, call: Call) -> None:
        task = self.loop.create_task(self.work(handler, call))
        self.running.add(task)
        task.add_done_callback(self.running.discard)

    async def work(self, handler: Handler, call: Call) -> None:
        try:
            result = handler.begin(call)
            if inspect.isawaitable(result):
                result = await result
            if isinstance(result, Iterator):
                result = each_of(result)
            if isinstance(result, AsyncIterator):
                await self.send_each(call, result)
            else:
                call.finish(result)
        except Exception as error:
            handler.fail(call, error)
        except BaseException:
            call.fail("the handler was stopped")
            raise

    async def send_each(self, call: Call, matches: AsyncIterator[Any]) -> None:
        if call.is_standing:
            call.detach()
        count = 0
        async for match in matches:
            check_count(call, count := count + 1)
            if (sending := call.add(match)) and not await _runtime.current().await_(sending):
                break
        if isinstance(matches, AsyncGenerator):
            await matches.aclose()
        call.finish_matches()

    def is_inside(self) -> bool:
        return asyncio.current_task() in self.running

    def stop(self) -> None:
        for task in list(self.running):
            self.loop.call_soon_threadsafe(task.cancel)
