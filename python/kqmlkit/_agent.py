"""Agents, blocking and for asyncio."""

import asyncio
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from types import EllipsisType
from typing import Any, Literal, TypeVar

from . import _native, _runtime
from ._answers import Answers, AsyncAnswers
from ._facilitator import Facilitator
from ._handlers import Handler, Tasks, Threads, log
from ._native import Call, Message, Operation, expr, parse
from .errors import Failed, NoProvider, Undelivered

F = TypeVar("F", bound=Callable[..., Any])
Begin = Callable[[Call], None]
Address = str | Facilitator | None
Tls = bool | str | os.PathLike[str]
# Seconds, or None for no deadline. The default is the question's own `:timeout`, or else 30 s.
Deadline = float | EllipsisType | None

# In seconds.
CLOSE_TIMEOUT = 5.0


@dataclass(frozen=True)
class Round:
    """How a question ended: the answers, who had none, and who failed in which way."""

    answers: list[Message]
    declined: list[str]
    failed: dict[str, Failed]


def _address(address: Address) -> str:
    if isinstance(address, Facilitator):
        return address.address
    if not isinstance(address, str | None):
        raise TypeError(f'an address is a Facilitator or "HOST:PORT", not {address!r}')
    return address or os.environ.get("KQML_CONNECT") or "127.0.0.1:6200"


def _connect(
    name: str | None,
    address: Address,
    token: str | None,
    groups: Sequence[str],
    tls: Tls,
    concurrency: int,
    durable: bool,
    facts: _native.Facts | None = None,
) -> Operation[_native.Agent]:
    if isinstance(name, Facilitator):
        raise TypeError("the agent's name comes first, and the facilitator second")
    if concurrency < 1:
        raise ValueError("concurrency must be 1 or more")
    return _native.Agent.connect(
        _runtime.current().native,
        _address(address),
        name,
        token,
        [groups] if isinstance(groups, str) else list(groups),
        tls is True,
        None if isinstance(tls, bool) else tls,
        concurrency,
        durable,
        facts,
    )


def _message(message: Message | str) -> Message:
    return parse(message) if isinstance(message, str) else message


def _addressed(verb: str, content: Any, to: str | None, params: dict[str, Any]) -> Message:
    if not isinstance(to, str | None):
        raise TypeError(f"`to` is the name of one agent or group, not {to!r}")
    return Message(verb, **{"receiver": to, **params, "content": content})


@contextmanager
def _hinting_at_expr(content: Any) -> Iterator[None]:
    try:
        yield
    except NoProvider as error:
        if isinstance(content, str) and content.startswith("("):
            hint = "a str is sent as a KQML string, so write expr(...) around it to send a list"
            raise NoProvider(f"{error}; {hint}") from None
        raise


def _unless_raising(kind: object) -> AbstractContextManager[None]:
    """A lost message has been logged, so it need not hide the exception that ends a `with`."""
    return nullcontext() if kind is None else suppress(Undelivered)


class _Connected:
    """An open connection."""

    def __init__(
        self, name: str | None, address: Address, agent: _native.Agent, workers: Threads | Tasks
    ) -> None:
        self.name = name
        self._port = int(_address(address).rpartition(":")[2])
        self._agent = agent
        self._workers = workers
        self._runtime = _runtime.current()
        self._runtime.agents[self] = lambda: agent.close(_runtime.EXIT_GRACE)
        self._runtime.dialled.append(self._port)

    def _close(self, timeout: float) -> Future[None] | None:
        """Begins to leave, unless it has left. The future fails if a message has been lost."""
        operation = self._agent.close(timeout)
        if self not in self._runtime.agents or self._runtime.unusable:
            return None
        closing = self._runtime.start(operation)
        closing.add_done_callback(lambda _: self._forget())
        return closing

    def _forget(self) -> None:
        if self._runtime.agents.pop(self, None):
            self._workers.stop()
            self._runtime.dialled.remove(self._port)

    def _may_wait(self) -> bool:
        # A handler that waited for its own agent to leave would be waiting for itself.
        return not self._runtime.unusable and not self._workers.is_inside()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"


class _Handling(_Connected):
    """The decorators that both kinds of agent have.

    A handler's parameters are filled by name: a pattern's variables, `message` and `content`. Each
    gets the type of its hint. What it returns is the answer. None declines a query, and says that a
    command is done. It may yield several matches, return a whole `Message`, or raise `Declined`.
    """

    def __init__(
        self, name: str | None, address: Address, agent: _native.Agent, workers: Threads | Tasks
    ) -> None:
        super().__init__(name, address, agent, workers)
        # The function that begins a call, by the decorator's name and arguments.
        self._handlers: dict[tuple[str | None, ...], Begin] = {}

    def answer(self, pattern: str) -> Callable[[F], F]:
        """Offers to answer the questions about `pattern`, such as `(PRIX ?model ?prix)`."""
        return self._decorator(
            ("answer", pattern),
            pattern,
            lambda begin: self._runtime.wait(self._agent.answer(pattern, begin)),
        )

    def listen(self, verb: str, pattern: str) -> Callable[[F], F]:
        """Takes the messages with this verb whose content matches, addressed or not."""
        return self._decorator(
            ("listen", verb, pattern),
            pattern,
            lambda begin: self._runtime.wait(self._agent.listen(verb, pattern, begin)),
        )

    def on(self, filter: str | None = None) -> Callable[[F], F]:
        """Takes this agent's own mail: all of it, or what passes a filter such as `(tell . *)`."""
        return self._decorator(("on", filter), None, lambda begin: self._agent.on(filter, begin))

    def _decorator(
        self, key: tuple[str | None, ...], pattern: str | None, add: Callable[[Begin], None]
    ) -> Callable[[F], F]:
        if not isinstance(key[-1], str | None):
            raise TypeError(f"@agent.{key[0]} needs parentheses, with any pattern as text in them")

        def decorate(function: F) -> F:
            # A second handler for the same thing replaces the first, as when a cell is run again.
            is_new, handlers = key not in self._handlers, self._handlers
            handlers[key] = first = self._workers.prepare(Handler(function, pattern))
            if is_new:
                try:
                    add(lambda call: handlers.get(key, first)(call))
                except BaseException:
                    del handlers[key]
                    raise
            return function

        return decorate

    def withdraw(self, pattern: str) -> None:
        """Takes back `answer` or `listen` for this pattern."""
        self._runtime.wait(self._agent.withdraw(pattern))
        # Patterns are the same if messages that hold them are, which is whatever their case.
        withdrawn = Message("tell", content=expr(pattern))
        for key in list(self._handlers):
            if key[0] != "on" and Message("tell", content=expr(str(key[-1]))) == withdrawn:
                del self._handlers[key]


C = TypeVar("C", bound="_Blocking")


class _Blocking(_Connected):
    def close(self, timeout: float = CLOSE_TIMEOUT) -> None:
        """Leaves, after giving the handlers `timeout` seconds for the mail that has come.

        It raises as `flush` does. The agent has left even then.
        """
        closing = self._close(timeout)
        if closing and self._may_wait():
            self.wait()
            closing.result()

    def wait(self) -> None:
        """Serves until the agent is closed, or until Ctrl-C."""
        self._runtime.wait(self._agent.closed())

    def __enter__(self: C) -> C:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        with _unless_raising(kind):
            self.close(_runtime.EXIT_GRACE if kind is KeyboardInterrupt else CLOSE_TIMEOUT)


class Agent(_Handling, _Blocking):
    """An agent whose calls block. Its handlers run on `concurrency` threads of their own.

    `address` is a `Facilitator` or `HOST:PORT`, by default `$KQML_CONNECT` or 127.0.0.1:6200.
    `tls` is True to trust the system's certificates, or the path of one to trust.
    With `durable`, the facilitator keeps the agent's name and mail while it is away.
    """

    def __init__(
        self,
        name: str | None = None,
        address: Address = None,
        *,
        token: str | None = None,
        groups: Sequence[str] = (),
        tls: Tls = False,
        concurrency: int = 1,
        durable: bool = False,
    ) -> None:
        connecting = _connect(name, address, token, groups, tls, concurrency, durable)
        super().__init__(name, address, _runtime.current().wait(connecting), Threads(concurrency))

    def send(self, message: Message | str, *, confirm: bool = True) -> None:
        """Sends any message. With `confirm`, it waits until the facilitator has accepted it."""
        self._runtime.wait(self._agent.send(_message(message), confirm))

    def tell(
        self, content: Any, to: str | None = None, *, confirm: bool = True, **params: Any
    ) -> None:
        """Tells one agent or group, or with no `to`, whoever listens."""
        self.send(_addressed("tell", content, to, params), confirm=confirm)

    def flush(self) -> None:
        """Waits until all that was sent is accepted. Raises `Undelivered` if something was not."""
        self._runtime.wait(self._agent.flush())

    def ask(self, question: Message | str, *, timeout: Deadline = ...) -> Round:
        """Sends any question, and waits for its end. A standing one ends at its first update."""
        return self._runtime.wait(self._agent.ask(_message(question), timeout))

    def stream(self, question: Message | str, *, timeout: Deadline = ...) -> Answers:
        """Sends any question, and returns its answers, rows or updates to iterate over."""
        asking = self._agent.stream(_message(question), timeout)
        return Answers(self._runtime, self._runtime.wait(asking))

    def ask_one(
        self, content: Any, to: str | None = None, *, timeout: Deadline = ..., **params: Any
    ) -> Message:
        """Asks one agent, or with no `to`, any that offers it. Raises if no answer comes."""
        question = _addressed("ask-one", content, to, params)
        with _hinting_at_expr(content):
            return self._runtime.wait(self._agent.ask_one(question, timeout))

    def ask_all(
        self, content: Any, to: str | None = None, *, timeout: Deadline = ..., **params: Any
    ) -> Round:
        """Asks a group, or with no `to`, everyone who may know."""
        with _hinting_at_expr(content):
            return self.ask(_addressed("ask-all", content, to, params), timeout=timeout)


class AsyncAgent(_Handling):
    """As `Agent`, for asyncio. Make one with `await AsyncAgent.connect(...)`.

    Its handlers run as tasks of the loop that connected it, `concurrency` at a time.
    """

    _keeper: asyncio.Task[None]

    def __init__(self, *arguments: object) -> None:
        raise TypeError("write: await AsyncAgent.connect(name, address)")

    @classmethod
    async def connect(
        cls,
        name: str | None = None,
        address: Address = None,
        *,
        token: str | None = None,
        groups: Sequence[str] = (),
        tls: Tls = False,
        concurrency: int = 1,
        durable: bool = False,
    ) -> "AsyncAgent":
        connecting = _connect(name, address, token, groups, tls, concurrency, durable)
        agent = await _runtime.current().await_(connecting)
        self = cls.__new__(cls)
        _Handling.__init__(self, name, address, agent, Tasks())
        self._keeper = asyncio.create_task(self._leave_with_the_loop())
        await asyncio.sleep(0)
        return self

    async def _leave_with_the_loop(self) -> None:
        # `asyncio.run` cancels the tasks that are left, and waits for them.
        try:
            await self.wait()
        except asyncio.CancelledError:
            with suppress(Undelivered):
                await self.close(_runtime.EXIT_GRACE)
            raise

    async def send(self, message: Message | str, *, confirm: bool = True) -> None:
        await self._runtime.await_(self._agent.send(_message(message), confirm))

    async def tell(
        self, content: Any, to: str | None = None, *, confirm: bool = True, **params: Any
    ) -> None:
        await self.send(_addressed("tell", content, to, params), confirm=confirm)

    async def flush(self) -> None:
        await self._runtime.await_(self._agent.flush())

    async def ask(self, question: Message | str, *, timeout: Deadline = ...) -> Round:
        return await self._runtime.await_(self._agent.ask(_message(question), timeout))

    async def stream(self, question: Message | str, *, timeout: Deadline = ...) -> AsyncAnswers:
        asking = self._agent.stream(_message(question), timeout)
        return AsyncAnswers(self._runtime, await self._runtime.await_(asking))

    async def ask_one(
        self, content: Any, to: str | None = None, *, timeout: Deadline = ..., **params: Any
    ) -> Message:
        question = _addressed("ask-one", content, to, params)
        with _hinting_at_expr(content):
            return await self._runtime.await_(self._agent.ask_one(question, timeout))

    async def ask_all(
        self, content: Any, to: str | None = None, *, timeout: Deadline = ..., **params: Any
    ) -> Round:
        with _hinting_at_expr(content):
            return await self.ask(_addressed("ask-all", content, to, params), timeout=timeout)

    async def close(self, timeout: float = CLOSE_TIMEOUT) -> None:
        closing = self._close(timeout)
        if closing and self._may_wait():
            await asyncio.shield(asyncio.wrap_future(closing))

    async def wait(self) -> None:
        await self._runtime.await_(self._agent.closed())

    async def __aenter__(self) -> "AsyncAgent":
        return self

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        with _unless_raising(kind):
            await self.close()


def _bytes_of(source: str | os.PathLike[str]) -> bytes:
    # Text gets a byte-order mark, which overrides the encoding that is named for files.
    return source.encode("utf-8-sig") if isinstance(source, str) else Path(source).read_bytes()


class KnowledgeBase(_Blocking):
    """An agent that answers from facts and rules. `kif` and `prolog` are text, or a `Path`."""

    def __init__(
        self,
        name: str,
        address: Address = None,
        *,
        kif: str | os.PathLike[str] = "",
        prolog: str | os.PathLike[str] = "",
        encoding: str = "utf-8",
        engine: Literal["builtin", "swipl"] | None = None,
        writers: Sequence[str] | None = None,
        data: str | os.PathLike[str] | None = None,
        token: str | None = None,
        groups: Sequence[str] = (),
        tls: Tls = False,
    ) -> None:
        if isinstance(prolog, str) and prolog.endswith(".pl"):
            raise ValueError(f"prolog= takes a program's text; give a file as Path({prolog!r})")
        path = None if isinstance(prolog, str) else os.fspath(prolog)
        chosen = engine or ("builtin" if kif else None)
        native = _runtime.current().native
        facts = _native.Facts(native, _bytes_of(kif), _bytes_of(prolog), path, encoding, chosen)
        self.engine = facts.engine
        if self.engine == "swipl":
            say = log.info if engine else log.warning
            say("%s is run by SWI-Prolog (swipl), in its sandbox", name)
        if facts.fallback:
            text = f"the program needs SWI-Prolog, which does not run it: {facts.fallback}"
            warnings.warn(text, stacklevel=2)
        if skipped := facts.skipped:
            text = f"skipped {len(skipped)} of the sentences, first at {skipped[0]}"
            warnings.warn(text, stacklevel=2)
        if isinstance(writers, str):
            writers = writers.split(",")
        facts.share(None if writers is None else list(writers), data)
        connecting = _connect(name, address, token, groups, tls, 1, False, facts)
        super().__init__(name, address, _runtime.current().wait(connecting), Threads(0))
