"""Slow work goes to a thread, so that it holds up no other request. Quick work is spared the trip."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from nodgate.core.request import Detail
from nodgate.policy.engine import Policy
from nodgate.protocol.requests import Ask
from nodgate.text import jsonvalue

T = TypeVar("T")


async def off_loop_if_large(value: object, work: Callable[[], T]) -> T:
    return await asyncio.to_thread(work) if len(jsonvalue.encode(value)) > jsonvalue.HEAVY_BYTES else work()


async def judged_off_loop(policy: Policy, call: Ask | Detail, work: Callable[[], T]) -> T:
    """A small call can take long too, since a search is judged by the folders that it would read."""
    if policy.may_list_folders(call.tool, call.arguments):
        return await asyncio.to_thread(work)
    return await off_loop_if_large(call, work)
