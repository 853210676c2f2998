"""Keeps under a chat service's rate limits, so that it has no cause to refuse."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field


@dataclass
class Rates:
    """Gaps are in seconds."""

    chat_gap: float = 1.0
    overall_gap: float = 1 / 25
    group_gap: float = 1.0
    """For a group that has had `group_burst` messages within a minute."""
    group_burst: int = 10


_WINDOW = 60.0


@dataclass
class _Chat:
    sent: deque[float]
    free_at: float
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Pacer:
    """One for each channel."""

    def __init__(self, rates: Rates) -> None:
        self._rates = rates
        self._chats: dict[str, _Chat] = {}
        self._free_at = 0.0

    def _chat(self, address: str) -> _Chat:
        if address not in self._chats:
            idle_since = time.monotonic() - _WINDOW
            self._chats = {n: c for n, c in self._chats.items() if c.free_at > idle_since or c.lock.locked()}
            self._chats[address] = _Chat(deque(maxlen=self._rates.group_burst), time.monotonic())
        return self._chats[address]

    async def ready(self, address: str) -> None:
        """Wait until a message could go out at once."""
        chat = self._chat(address)
        async with chat.lock:
            await asyncio.sleep(chat.free_at - time.monotonic())

    def hold(self, address: str, seconds: float) -> None:
        chat = self._chat(address)
        chat.free_at = max(chat.free_at, time.monotonic() + seconds)

    @asynccontextmanager
    async def turn(self, address: str, group: bool = False) -> AsyncIterator[None]:
        """One message to a chat. The gap runs from its end, so no delay on the way can shorten it."""
        chat, rates = self._chat(address), self._rates
        async with chat.lock:
            await asyncio.sleep(chat.free_at - time.monotonic())
            start = max(self._free_at, time.monotonic())
            self._free_at = start + rates.overall_gap
            await asyncio.sleep(start - time.monotonic())
            try:
                yield
            finally:
                chat.sent.append(now := time.monotonic())
                busy_group = group and len(chat.sent) == rates.group_burst and now - chat.sent[0] < _WINDOW
                self.hold(address, rates.group_gap if busy_group else rates.chat_gap)


def backoff(failures: int) -> float:
    return float(min(30, 0.25 * 2 ** min(failures, 10)))
