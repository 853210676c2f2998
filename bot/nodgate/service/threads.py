"""Slow work goes to a thread, so that it holds up no other request. Quick work is spared the trip."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import TypeVar

from nodgate import disk
from nodgate.text import jsonvalue

T = TypeVar("T")

# A shell line takes far longer to judge than to encode, so this is less than HEAVY_BYTES.
QUICKLY_JUDGED_BYTES = 2048


async def off_loop_if_large(value: object, work: Callable[[], T]) -> T:
    return await asyncio.to_thread(work) if len(jsonvalue.encode(value)) > jsonvalue.HEAVY_BYTES else work()


async def judged_off_loop(call: object, judge: Callable[..., T]) -> T:
    """A small call starts on the loop, and starts again in a thread if it has to search or to run git.

    Threads that all look at files pass the GIL on at every look, which costs more than the judging.
    """
    if len(jsonvalue.encode(call)) <= QUICKLY_JUDGED_BYTES:
        with contextlib.suppress(disk.Slow):
            return judge(quick=True)
    return await asyncio.to_thread(judge)
