"""How a client reaches the service."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self, TypeVar

from nodgate.config.locate import ConfigPath
from nodgate.core.request import Request

T = TypeVar("T")

Reference = Request | str
"""A request, its ID or its code."""


def id_of(request: Reference) -> str:
    return request if isinstance(request, str) else request.id


class Transport(ABC):
    longest_wait: float
    """How long one `wait` may last."""

    async def open(self) -> None: ...  # noqa: B027
    async def close(self) -> None: ...  # noqa: B027

    @abstractmethod
    async def call(self, operation: str, gives: type[T], fields: Mapping[str, Any]) -> T:
        """Perform one operation of the service's table. Raises NodgateError."""


class Client:
    """What `Gate` and `Approver` share."""

    _TOKEN_FILE: ClassVar[str]
    _PATIENCE: ClassVar[float]

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    @classmethod
    def connect(
        cls,
        url: str | None = None,
        token: str | None = None,
        *,
        config: ConfigPath = None,
        patience: float | None = None,
    ) -> Self:
        """A running service: NODGATE_URL and NODGATE_TOKEN, or the one on this machine.

        A call fails once it has been away for `patience` seconds: by default 30, or 5 for an `Approver`.
        """
        from nodgate.client.remote import Remote

        return cls(
            Remote(url, token, config, cls._TOKEN_FILE, cls._PATIENCE if patience is None else patience)
        )

    async def __aenter__(self) -> Self:
        await self._transport.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Cancels no request."""
        await self._transport.close()
