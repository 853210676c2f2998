"""Keeps under a chat service's rate limits, so that it has no cause to refuse."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

CHAT_GAP = 1.0
OVERALL_GAP = 1 / 25
# A group takes 20 a minute. Ten go at full speed and the rest are spread out, so none waits long.
GROUP_WINDOW, GROUP_BURST, GROUP_GAP = 60.0, 10, 5.0


@dataclass
class _Chat:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    sent: deque[float] = field(default_factory=lambda: deque(maxlen=GROUP_BURST))
    free_at: float = 0


class Pacer:
    def __init__(self) -> None:
        self._chats: dict[int, _Chat] = {}
        self._free_at = 0.0

    def _chat(self, chat_id: int) -> _Chat:
        if chat_id not in self._chats:
            idle_since = time.monotonic() - GROUP_WINDOW
            self._chats = {n: c for n, c in self._chats.items() if c.free_at > idle_since or c.lock.locked()}
            self._chats[chat_id] = _Chat(free_at=time.monotonic())
        return self._chats[chat_id]

    async def ready(self, chat_id: int) -> None:
        chat = self._chat(chat_id)
        async with chat.lock:
            await asyncio.sleep(chat.free_at - time.monotonic())

    def hold(self, chat_id: int, seconds: float) -> None:
        chat = self._chat(chat_id)
        chat.free_at = max(chat.free_at, time.monotonic() + seconds)

    @asynccontextmanager
    async def turn(self, chat_id: int) -> AsyncIterator[None]:
        """One message to a chat. The gap runs from its end, so no delay on the way can shorten it."""
        chat = self._chat(chat_id)
        async with chat.lock:
            await asyncio.sleep(chat.free_at - time.monotonic())
            start = max(self._free_at, time.monotonic())
            self._free_at = start + OVERALL_GAP
            await asyncio.sleep(start - time.monotonic())
            try:
                yield
            finally:
                chat.sent.append(now := time.monotonic())
                busy_group = (
                    chat_id < 0 and len(chat.sent) == GROUP_BURST and now - chat.sent[0] < GROUP_WINDOW
                )
                self.hold(chat_id, GROUP_GAP if busy_group else CHAT_GAP)


def backoff(failures: int) -> float:
    return float(min(30, 0.25 * 2 ** min(failures, 10)))
