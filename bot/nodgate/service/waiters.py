"""Wake-ups after a commit. The database holds the truth; nothing is lost if nobody listens."""

import asyncio
from collections.abc import Callable

from nodgate.core.request import Request
from nodgate.store.transaction import Tx

Wakeup = asyncio.Future[Request | None]

ANY_EVENT = "*event"
ANY_CARD = "*card"
OUTBOX = "*outbox"
WOKE = "*woke"


def _wake(future: Wakeup, request: Request | None = None) -> None:
    if not future.done():
        future.set_result(request)


class Watch:
    """Enter it before reading the state, so that no change falls between the read and the wait."""

    __slots__ = ("_futures", "_topics", "future")

    def __init__(self, futures: dict[str, list[Wakeup]], topics: tuple[str, ...]) -> None:
        self._futures = futures
        self._topics = topics
        self.future: Wakeup = asyncio.get_running_loop().create_future()

    def __enter__(self) -> "Watch":
        for topic in self._topics:
            self._futures.setdefault(topic, []).append(self.future)
        return self

    def __exit__(self, *_: object) -> None:
        for topic in self._topics:
            futures = self._futures.get(topic, [])
            if self.future in futures:
                futures.remove(self.future)
                if not futures:
                    del self._futures[topic]

    async def changed(self, seconds: float) -> Request | None:
        """Returns at the next change or after that long. A request that has ended comes with it."""
        timer = asyncio.get_running_loop().call_later(seconds, _wake, self.future)
        try:
            return await self.future
        finally:
            timer.cancel()


class Waiters:
    def __init__(self) -> None:
        self._futures: dict[str, list[Wakeup]] = {}
        self.observers: list[Callable[[Tx], None]] = []
        self.closing = False

    def watch(self, *topics: str) -> Watch:
        """A topic is a request's ID or code, or one of this module's constants."""
        return Watch(self._futures, topics)

    def wake(self, topic: str, request: Request | None = None) -> None:
        for future in self._futures.pop(topic, ()):
            _wake(future, request)

    def card_changed(self, ended: Request | None) -> None:
        self.wake(ANY_CARD)
        if ended and ended.code:
            self.wake(ended.id, ended)
            self.wake(ended.code, ended)

    def committed(self, tx: Tx) -> None:
        for request in tx.changed.values():
            if request.code:
                self.card_changed(None if request.status == "pending" else request)
        if tx.events:
            self.wake(ANY_EVENT)
        if tx.posted:
            self.wake(OUTBOX)
        for observer in self.observers:
            observer(tx)

    def close(self) -> None:
        self.closing = True
        for topic in list(self._futures):
            self.wake(topic)
