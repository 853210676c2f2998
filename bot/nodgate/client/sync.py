"""`Gate` for code that does not use asyncio, on a loop of its own in the background."""

import asyncio
import atexit
import inspect
import os
import selectors
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar, Unpack

from nodgate.client import guard
from nodgate.client.decision import Answer, BaseDecision, Decision
from nodgate.client.gate import Gate, Options
from nodgate.client.identity import IdentityEditor
from nodgate.config.locate import ConfigPath
from nodgate.core.request import Request
from nodgate.core.request_fields import Outcome, Rollback

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class SyncDecision(BaseDecision):
    _report: Callable[..., None] = field(repr=False)

    def report(self, outcome: Outcome, note: str | None = None, *, rollback: Rollback | None = None) -> None:
        self._report(outcome, note, rollback=rollback)


class _Blocking:
    """An object of the async interface, whose methods block instead."""

    def __init__(self, target: object, block: guard.Block) -> None:
        self._target = target
        self._block = block

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._target, name)
        if not inspect.ismethod(method):
            return method
        return lambda *args, **kwargs: self._awaited(method(*args, **kwargs))

    def _awaited(self, result: Any) -> Any:
        if isinstance(result, IdentityEditor):
            return _Blocking(result, self._block)
        if isinstance(result, AsyncIterator):
            return iter(lambda: self._block(_next(result)), None)
        return self._block(result) if inspect.iscoroutine(result) else result


async def _next(items: AsyncIterator[T]) -> T | None:
    return await anext(items, None)


class SyncGate:
    """Starts at its first use, serves any thread, and closes at exit if nothing closed it before."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._lock = threading.Lock()
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None
        self._process = os.getpid()

    @classmethod
    def embedded(cls, config: ConfigPath = None, *, agent: str = "default", terminal: bool = True) -> Self:
        return cls(Gate.embedded(config, agent=agent, terminal=terminal))

    @classmethod
    def connect(
        cls,
        url: str | None = None,
        token: str | None = None,
        *,
        config: ConfigPath = None,
        patience: float | None = None,
    ) -> Self:
        return cls(Gate.connect(url, token, config=config, patience=patience))

    def __enter__(self) -> Self:
        self._loop()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _own_lock(self) -> threading.Lock:
        """A forked child, such as a web server's worker, has no thread to run its parent's loop."""
        if self._process != os.getpid():
            self._lock, self._running, self._process = threading.Lock(), None, os.getpid()
        return self._lock

    def _loop(self) -> asyncio.AbstractEventLoop:
        with self._own_lock():
            if self._running is None:
                loop = _new_loop()
                thread = threading.Thread(target=loop.run_forever, name="nodgate", daemon=True)
                thread.start()
                try:
                    asyncio.run_coroutine_threadsafe(self._gate.__aenter__(), loop).result()
                except BaseException:
                    _stop(loop, thread)
                    raise
                self._running = loop, thread
                atexit.register(self.close)
            return self._running[0]

    def close(self) -> None:
        with self._own_lock():
            running, self._running = self._running, None
            if running:
                atexit.unregister(self.close)
                try:
                    asyncio.run_coroutine_threadsafe(self._gate.close(), running[0]).result()
                finally:
                    _stop(*running)

    def _start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop())
        except BaseException:
            work.close()
            raise

    def _block(self, work: Coroutine[Any, Any, T]) -> T:
        future = self._start(work)
        try:
            return future.result()
        finally:
            future.cancel()  # After Ctrl-C, as when a task is cancelled.

    def _decided(self, decision: Decision) -> SyncDecision:
        report = _Blocking(decision, self._block).report
        return SyncDecision(decision.status, decision.cause, decision.arguments, decision.request, report)

    def request(
        self, tool: str, arguments: Mapping[str, Any] | None = None, **options: Unpack[Options]
    ) -> SyncDecision:
        return self._decided(self._block(self._gate.request(tool, arguments, **options)))

    def submit(
        self, tool: str, arguments: Mapping[str, Any] | None = None, **options: Unpack[Options]
    ) -> Request:
        return self._block(self._gate.submit(tool, arguments, **options))

    def wait(self, request: Request | str) -> SyncDecision:
        return self._decided(self._block(self._gate.wait(request)))

    def cancel(self, request: Request | str) -> Request:
        return self._block(self._gate.cancel(request))

    def question(self, text: str, choices: Sequence[str] = (), **options: Any) -> Answer:
        return self._block(self._gate.question(text, choices, **options))

    def notify(self, text: str) -> None:
        self._block(self._gate.notify(text))

    @property
    def identity(self) -> Any:
        """`Gate.identity`, with methods that block."""
        return _Blocking(self._gate.identity, self._block)

    def approver(self, name: str | None = None) -> Any:
        """An `Approver` whose methods block."""
        self._loop()
        return _Blocking(self._gate.approver(name), self._block)

    def guard(self, tool: str | None = None, **settings: Unpack[guard.Settings]) -> guard.Decorator:
        """Decorate a plain or an async function, which runs in its caller's thread."""
        return guard.decorator(
            tool,
            settings,
            self._gate.request,
            block=self._block,
            bridge=lambda work: asyncio.wrap_future(self._start(work)),
        )


def _new_loop() -> asyncio.AbstractEventLoop:
    """A forked child shares its parent's epoll, and on exit would take the parent's sockets out of it."""
    if hasattr(selectors, "PollSelector"):
        return asyncio.SelectorEventLoop(selectors.PollSelector())
    return asyncio.new_event_loop()


def _stop(loop: asyncio.AbstractEventLoop, thread: threading.Thread) -> None:
    async def finish() -> None:
        # Calls in other threads end with an error of their own first. Only what is stuck is cancelled.
        if tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for stuck in (await asyncio.wait(tasks, timeout=1))[1]:
                stuck.cancel()
            await asyncio.wait(tasks, timeout=3)
        await loop.shutdown_asyncgens()

    asyncio.run_coroutine_threadsafe(finish(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
