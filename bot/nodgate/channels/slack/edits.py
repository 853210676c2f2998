"""A workspace takes 50 edits a minute in all: 19 at full speed, and then one in two seconds."""

import asyncio
import time

from nodgate.delivery.errors import Postponed
from nodgate.delivery.pacing import Rates

RATES = Rates(group_gap=2, group_burst=19)


class EditTurns:
    def __init__(self) -> None:
        self._due = float("-inf")
        self._last_chat = ""

    async def take(self, chat: str, *, urgent: bool) -> None:
        """A chat sends nothing while it waits here, so only an urgent edit joins a line.

        The last chat may go on, since a card and its list are changed together or not at all.
        """
        now, gap = time.monotonic(), RATES.group_gap
        due = max(self._due, now - gap * RATES.group_burst) + gap
        if due > now + gap and not urgent and chat != self._last_chat:
            raise Postponed(due - now)
        self._due = due
        await asyncio.sleep(due - now)
        self._last_chat = chat
