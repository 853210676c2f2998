"""Goes on receiving a platform's events through failures, and tells when none is left unread."""

import asyncio
import contextlib
import itertools
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import ParamSpec

from nodgate.chat.calls import Refused, cause
from nodgate.chat.platform import Event, Handle, Health, RateLimited, Skipped
from nodgate.delivery.errors import TryAgain
from nodgate.delivery.pacing import backoff
from nodgate.errors import NodgateError
from nodgate.protocol.status import ChannelState

log = logging.getLogger(__name__)

P = ParamSpec("P")

CATCH_UP_SECONDS = 8.0


def readable(read: Callable[P, Event | None], *args: P.args, **kwargs: P.kwargs) -> Event | None:
    """What cannot be read is skipped. It would be no better if it came again, and must not bar the rest."""
    try:
        return read(*args, **kwargs)
    except Exception as failure:
        return Skipped(cause(failure))


class Receiver(ABC):
    handle: Handle
    health: Health

    def __init__(self, title: str) -> None:
        self.title = title
        self.failures = 0
        """In a row. Reset it once receiving has gone well for a while."""
        self.hurried = asyncio.Event()
        """Set it to have the platform checked, or tried again, at once."""
        self.waiting: list[asyncio.Future[bool]] = []
        """The callers of `caught_up`."""

    @abstractmethod
    async def receive(self) -> None:
        """Runs until it fails, with a `catching_up` at its start and whenever it is hurried."""

    def diagnose(self, failure: Exception) -> ChannelState:
        if isinstance(failure, Refused):
            return ChannelState("failed", str(failure))
        if isinstance(failure, NodgateError):
            return ChannelState("down", f"Answers from {self.title} cannot be stored. {failure}")
        return ChannelState("down", f"{self.title} cannot be reached ({cause(failure)}).")

    def hears_all(self) -> bool:
        """Whether no other installation can be taking events."""
        return True

    @contextlib.contextmanager
    def catching_up(self) -> Iterator[None]:
        """Handle all that is unread inside it. Whoever asks meanwhile needs the next one."""
        self.hurried.clear()
        asked = len(self.waiting)
        yield
        self._answer(asked, self.hears_all())

    async def caught_up(self) -> bool:
        self.waiting.append(answer := asyncio.get_running_loop().create_future())
        self.hurried.set()
        await asyncio.wait([answer], timeout=CATCH_UP_SECONDS)
        return answer.done() and answer.result()

    async def run(self, handle: Handle, health: Health) -> None:
        self.handle, self.health = handle, health
        while True:
            try:
                await self.receive()
            except Exception as failure:
                await health(self.diagnose(failure))
                self._answer(len(self.waiting), False)
                self.hurried.clear()
                if isinstance(failure, RateLimited):
                    await asyncio.sleep(failure.seconds)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(backoff(self.failures)):
                        await self.hurried.wait()
                self.failures += 1

    def _answer(self, count: int, heard: bool) -> None:
        for answer in self.waiting[:count]:
            answer.set_result(heard)
        del self.waiting[:count]


class ReceivingPlatform:
    """The part of a `Platform` that its receiver answers for."""

    receiver: Receiver
    client: contextlib.AbstractAsyncContextManager[object]
    """Its HTTP client, which is open for as long as it listens."""

    async def set_menu(self) -> None:
        """For a platform that lists the bot's commands. It raises as sending does."""

    async def listen(self, handle: Handle, health: Health) -> None:
        async with self.client, asyncio.TaskGroup() as tasks:
            tasks.create_task(self._offer_menu())  # Aside, so that a failing menu delays no answer.
            await self.receiver.run(handle, health)

    async def _offer_menu(self) -> None:
        for failures in itertools.count(2):
            try:
                return await self.set_menu()
            except (TryAgain, Refused) as failure:
                await asyncio.sleep(
                    failure.seconds if isinstance(failure, RateLimited) else backoff(failures)
                )
            except Exception as failure:
                return log.warning("%s did not take the commands: %s", self.receiver.title, cause(failure))
        return None

    async def caught_up(self) -> bool:
        return await self.receiver.caught_up()
