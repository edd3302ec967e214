"""The answers to one question, as they arrive."""

from . import _native
from ._native import Message
from ._runtime import Runtime


class _Open:
    def __init__(self, runtime: Runtime, answers: _native.Answers) -> None:
        self._runtime = runtime
        self._answers = answers

    def close(self) -> None:
        """Calls the question off, if it is still open. Dropping this object does that too."""
        self._answers.close()


# Waiting and taking are two steps, so that a wait which is interrupted loses no answer.


class Answers(_Open):
    """Gives each row or update as it arrives. If the question fails, iterating raises."""

    def __iter__(self) -> "Answers":
        return self

    def __next__(self) -> Message:
        self._runtime.wait(self._answers.ready())
        if (answer := self._answers.take()) is None:
            raise StopIteration
        return answer

    def __enter__(self) -> "Answers":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncAnswers(_Open):
    """As `Answers`, for `async for`."""

    def __aiter__(self) -> "AsyncAnswers":
        return self

    async def __anext__(self) -> Message:
        await self._runtime.await_(self._answers.ready())
        if (answer := self._answers.take()) is None:
            raise StopAsyncIteration
        return answer

    async def __aenter__(self) -> "AsyncAnswers":
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()
