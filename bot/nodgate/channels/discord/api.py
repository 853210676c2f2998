"""Discord's HTTP API through hikari, with its errors sorted."""

import contextlib
import json
import logging
from collections.abc import AsyncIterator, Iterator
from typing import Any

import hikari
from hikari.impl import HTTPSettings, HTTPTimeoutSettings, ProxySettings

from nodgate.chat import calls
from nodgate.chat.platform import Place, RateLimited
from nodgate.core import net
from nodgate.delivery.errors import TryAgain

# At lower levels it logs URLs, and that of an answer to a click holds a token.
logging.getLogger("hikari").setLevel(logging.WARNING)

_HTTP = HTTPSettings(force_close_transports=False, timeouts=HTTPTimeoutSettings(total=calls.REPLY_SECONDS))
# hikari sits out a shorter pause. The outbox decides about a longer one, and about trying again.
_LONGEST_PAUSE = 5
_BROKEN = (hikari.HTTPError, hikari.ComponentStateConflictError)
_PASSING = (20028, 20029, 30046, 40003, 40333)
_REMEDIES = {
    **dict.fromkeys(
        (50007, 50278), "; each approver must share a server with the bot, and allow its messages"
    ),
    **dict.fromkeys((10003, 50001, 50013, 160002), "; `nodgate doctor` tells what the bot lacks there"),
}


@contextlib.contextmanager
def _as_delivery_errors() -> Iterator[None]:
    """The text of hikari's errors ends with the URL, so only their parts are quoted."""
    try:
        yield
    except hikari.RateLimitTooLongError as limit:
        raise RateLimited(limit.retry_after) from None
    except hikari.UnauthorizedError:
        remedy = "Reset it in the developer portal, under Bot, and give it to `nodgate init`."
        raise calls.Refused(f"Discord does not accept the bot's token. {remedy}") from None
    except hikari.HTTPResponseError as error:
        if error.status >= 500 or error.status in (408, 429) or error.code in _PASSING:
            raise TryAgain(f"HTTP {int(error.status)}") from None
        said = error.message or f"HTTP {int(error.status)}"
        raise calls.Denied(f"{said} ({error.code}){_REMEDIES.get(error.code, '')}", error.code) from None


class Api:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self.token = token
        self.endpoint: str | None = None
        """The Interactions Endpoint URL, as of the last `fetch_application`. It takes every click."""
        self._rest: hikari.api.RESTClient | None = None
        self._own_chats: dict[str, int] = {}

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Unlike hikari's bots, a `RESTApp` looks for no update, prints no banner and sets up no logging."""
        app = hikari.RESTApp(
            url=self.url.rstrip("/"),
            http_settings=_HTTP,
            proxy_settings=ProxySettings(url=net.proxy_for(self.url)),
            loads=self._loads,
            max_rate_limit=_LONGEST_PAUSE,
            max_retries=0,
        )
        await app.start()
        try:
            async with app.acquire(self.token, hikari.TokenType.BOT) as self._rest:
                yield
        finally:
            await app.close()

    def _loads(self, body: str | bytes) -> Any:
        """hikari's model of an application leaves the endpoint out."""
        payload = json.loads(body)
        if isinstance(payload, dict) and "verify_key" in payload:
            self.endpoint = payload.get("interactions_endpoint_url")
        return payload

    @contextlib.contextmanager
    def calling(self) -> Iterator[hikari.api.RESTClient]:
        if self._rest is None:
            raise TryAgain("the client has not started yet")
        with calls.network_errors(*_BROKEN), _as_delivery_errors():
            yield self._rest

    async def channel(self, place: Place) -> int:
        """A person's own chat has an ID of its own. So has a thread, which is a channel like any other."""
        if place.is_group:
            return int(place.chat)
        if place.chat not in self._own_chats:
            with self.calling() as rest:
                self._own_chats[place.chat] = (await rest.create_dm_channel(int(place.chat))).id
        return self._own_chats[place.chat]
