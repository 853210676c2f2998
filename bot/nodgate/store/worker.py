"""A thread that owns a connection, and takes all the jobs that are waiting as one batch."""

import asyncio
import contextlib
import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from nodgate.errors import NodgateError

T = TypeVar("T")

MAX_BATCH = 500


@dataclass(slots=True, eq=False)
class Job(Generic[T]):
    task: T
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


def closed() -> NodgateError:
    return NodgateError("unavailable", "The service is shutting down. Nothing was cancelled; try again.")


def on_loop(loop: asyncio.AbstractEventLoop, callback: Callable[..., None], *args: object) -> None:
    with contextlib.suppress(RuntimeError):  # The loop is gone, and with it whoever waited.
        loop.call_soon_threadsafe(callback, *args)


class Worker(ABC, Generic[T]):
    def __init__(self, name: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._jobs: queue.SimpleQueue[list[Job[T]] | None] = queue.SimpleQueue()
        self._gathering: list[Job[T]] = []
        self._closed = False
        self._ended: asyncio.Future[None] = self._loop.create_future()
        threading.Thread(target=self._run, name=name, daemon=True).start()

    @abstractmethod
    def _process(self, batch: list[Job[T]]) -> Callable[[], None] | None:
        """Give each job its result or error. What this returns is called on the loop, with the answers."""

    @abstractmethod
    def _disconnect(self) -> None: ...

    def submit(self, task: T) -> asyncio.Future[Any]:
        if self._closed:
            raise closed()
        if not self._gathering:
            # Waking the thread only after this turn of the loop keeps the two from fighting over the GIL.
            self._loop.call_soon(self._hand_over)
        self._gathering.append(job := Job(task, self._loop.create_future()))
        return job.future

    def _hand_over(self) -> None:
        if self._gathering:
            self._jobs.put(self._gathering)
            self._gathering = []

    async def aclose(self) -> None:
        self._closed = True
        self._hand_over()
        self._jobs.put(None)
        await asyncio.shield(self._ended)

    def _run(self) -> None:
        while (batch := self._jobs.get()) is not None:
            while len(batch) < MAX_BATCH and not self._jobs.empty():
                if (more := self._jobs.get()) is None:
                    self._jobs.put(None)
                    break
                batch += more
            on_loop(self._loop, self._answer, batch, self._process(batch))
        try:
            self._disconnect()
        finally:
            on_loop(self._loop, self._ended.set_result, None)

    def _answer(self, batch: list[Job[T]], then: Callable[[], None] | None) -> None:
        for job in batch:
            if job.future.cancelled():
                continue
            if job.error is None:
                job.future.set_result(job.result)
            else:
                job.future.set_exception(job.error)
        if then:
            then()
