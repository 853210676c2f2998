"""What the HTTP calls to any platform share: the session, the kinds of failure, and sending only once."""

import contextlib
import secrets
from collections.abc import Iterator

import aiohttp

from nodgate.core import net
from nodgate.delivery.errors import TryAgain, Undeliverable

REPLY_SECONDS = 15.0


class Refused(Undeliverable):
    """The platform will not have this bot at all, as with a revoked token. The message has the remedy."""


class Denied(Undeliverable):
    """One call was turned down, with the platform's own code."""

    def __init__(self, message: str, code: int | str) -> None:
        super().__init__(message)
        self.code = code


def new_session(api_url: str) -> aiohttp.ClientSession:
    """Through the environment's proxy. aiohttp's `trust_env` would not use HTTPS_PROXY for a socket."""
    timeout = aiohttp.ClientTimeout(total=REPLY_SECONDS)
    return aiohttp.ClientSession(proxy=net.proxy_for(api_url), timeout=timeout)


def cause(failure: BaseException) -> str:
    """Words that are safe to log. Most of aiohttp's errors quote the URL, which may hold a ticket."""
    if isinstance(failure, aiohttp.ClientResponseError):
        return f"HTTP {failure.status}"
    if isinstance(failure, TryAgain | Undeliverable | aiohttp.ClientConnectorError):
        return str(failure)
    return "no answer in time" if isinstance(failure, TimeoutError) else type(failure).__name__


@contextlib.contextmanager
def network_errors(*others: type[Exception]) -> Iterator[None]:
    """Raises them, and a library's `others`, as `TryAgain`."""
    try:
        yield
    except (aiohttp.ClientError, TimeoutError) as failure:
        raise TryAgain(cause(failure)) from None
    except others as failure:
        raise TryAgain(cause(failure.__cause__ or failure)) from None


class IdempotencyKeys:
    """Sent again under the same key, a message that did arrive is not shown twice."""

    def __init__(self) -> None:
        self._unconfirmed: dict[str, tuple[object, str]] = {}

    @contextlib.contextmanager
    def sending(self, chat: str, content: object) -> Iterator[str]:
        earlier, key = self._unconfirmed.pop(chat, (None, ""))
        key = key if earlier == content else secrets.token_hex(12)
        try:
            yield key
        except TryAgain:
            self._unconfirmed[chat] = content, key
            raise
