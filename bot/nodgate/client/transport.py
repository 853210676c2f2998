"""How a client reaches the service."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeVar

from nodgate.core.request import Request

T = TypeVar("T")

Reference = Request | str
"""A request, its ID or its code."""


def id_of(request: Reference) -> str:
    return request if isinstance(request, str) else request.id


class Transport(Protocol):
    longest_wait: float
    """How long one `wait` may last."""

    async def open(self) -> None: ...
    async def close(self) -> None: ...

    async def call(self, operation: str, gives: type[T], fields: Mapping[str, Any]) -> T:
        """Perform one operation of the service's table. Raises NodgateError."""
