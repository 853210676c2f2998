"""A page ends early once it holds `ROOM` of text, so only an empty page ends a list."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable

from nodgate.core.request import Detail

ROOM = 8 * 1024 * 1024
_LENGTH = 200


def fitting(sizes: Iterable[int], room: int = 0) -> int:
    """How many make a page. The one that fills it is included, so that none is too large."""
    count, room = 0, room or ROOM
    for size in sizes:
        count += 1
        if (room := room - size) < 0:
            break
    return count


async def walk(fetch: Callable[..., Awaitable[list[Detail]]], limit: int | None) -> AsyncIterator[Detail]:
    """`fetch` takes `limit` and `after`. One page is held at a time."""
    count, after = 0, None
    while (length := _LENGTH if limit is None else min(_LENGTH, limit - count)) and (
        page := await fetch(limit=length, after=after)
    ):
        for request in page:
            yield request
        count, after = count + len(page), page[-1].id
