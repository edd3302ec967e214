"""Calls handlers: on threads for `Agent`, and on the event loop for `AsyncAgent`."""

import asyncio
import inspect
import logging
import queue
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from ._native import Call, expr
from ._values import Quoted, Word

# A handler that yields more than this is taken to be endless.
MAX_MATCHES = 100_000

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


class Handler:
    """A user's function, which gets its arguments by name."""

    def __init__(self, function: Callable[..., Any], pattern: str | None) -> None:
        self.function = function
        self.name = getattr(function, "__name__", "the handler")
        offered = set(variables(expr(pattern))) if pattern is not None else set()
        # For each parameter: the variable that fills it, and its value if that is unbound.
        self.parameters: dict[str, tuple[str, Any]] = {}
        self.takes_message = False
        for name, parameter in inspect.signature(function).parameters.items():
            variable, default = name.rstrip("_").lower(), parameter.default
            has_default = default is not parameter.empty
            if parameter.kind is parameter.VAR_KEYWORD:
                named = {variable for variable, _ in self.parameters.values()}
                self.parameters |= {other: (other, None) for other in offered - named}
            elif variable in offered:
                self.parameters[name] = (variable, default if has_default else None)
            elif name == "message":
                self.takes_message = True
            elif not has_default and parameter.kind is not parameter.VAR_POSITIONAL:
                choices = ", ".join([*sorted(offered), "message"])
                raise TypeError(f"nothing fills `{name}` of {self.name}; it may take: {choices}")

    def begin(self, call: Call) -> Any:
        bound = call.bindings
        arguments = {name: bound.get(*source) for name, source in self.parameters.items()}
        if self.takes_message:
            arguments["message"] = call.message
        return self.function(**arguments)

    def finish(self, call: Call, result: Any) -> None:
        if isinstance(result, Iterator):
            matches: list[Any] = []
            for match in result:
                add_match(matches, match)
            call.finish_with_all(matches)
        else:
            call.finish(result)

    def fail(self, call: Call, error: BaseException) -> None:
        log.error("%s failed on %r", self.name, call.message, exc_info=error)
        why = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
        call.fail(why.encode(errors="replace").decode())


def add_match(matches: list[Any], match: Any) -> None:
    if len(matches) == MAX_MATCHES:
        raise ValueError(f"a handler may yield {MAX_MATCHES:,} matches at most")
    matches.append(match)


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
                handler.finish(call, handler.begin(call))
            except BaseException as error:
                handler.fail(call, error)

    def is_inside(self) -> bool:
        return threading.current_thread() in self.threads

    def stop(self) -> None:
        for _ in self.threads:
            self.calls.put(None)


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
            if isinstance(result, AsyncIterator):
                matches: list[Any] = []
                async for match in result:
                    add_match(matches, match)
                result = iter(matches)
            handler.finish(call, result)
        except Exception as error:
            handler.fail(call, error)
        except BaseException:
            call.fail("the handler was stopped")
            raise

    def is_inside(self) -> bool:
        return asyncio.current_task() in self.running

    def stop(self) -> None:
        for task in list(self.running):
            self.loop.call_soon_threadsafe(task.cancel)
