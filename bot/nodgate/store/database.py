"""What the service needs of a database."""

import asyncio
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from nodgate.store.transaction import Row, Tx

T = TypeVar("T")


class Database(Protocol):
    def now(self) -> int: ...
    def write(self, write: Callable[[Tx], T], /) -> asyncio.Future[T]: ...
    async def read(self, sql: str, /, **params: Any) -> list[Row]: ...

    async def lookup(self, sql: str, /, **params: Any) -> list[Row]:
        """As `read`, for one small row by its key."""

    async def scrub(self) -> bool:
        """Rid the files of what has been overwritten, as far as the database can. False if it is too busy."""
