"""A large call takes seconds to mask and lay out. That is done aside, while the chat's other cards go on."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from nodgate.cards.card import Card
from nodgate.core.request import Request

# About a fifth of a second's work.
LARGE_BYTES = 256 * 1024


def is_large(request: Request) -> bool:
    return request.size > LARGE_BYTES


def _as_shown(request: Request) -> Request:
    """A waiting hook moves that deadline on every few seconds."""
    return replace(request, abandon_at=None)


class LargeCard:
    """One chat has one at a time. It serves both the document and the message that follows."""

    def __init__(self, request: Request, render: Callable[[], Card]) -> None:
        self._request = _as_shown(request)
        self.card = asyncio.get_running_loop().run_in_executor(None, render)

    def shows(self, request: Request) -> bool:
        return self._request == _as_shown(request)
