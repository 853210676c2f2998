"""The way to Telegram, and why it does not work."""

import contextlib
import urllib.request
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from telegram import error

from nodgate.cards.text import Text
from nodgate.channels.telegram import bot
from nodgate.cli.setup.dialog import Dialog
from nodgate.config.settings import Telegram
from nodgate.core import net
from nodgate.core.errors import NodgateError


class BadToken(NodgateError):
    pass


class Unreachable(NodgateError):
    pass


def stored_token(settings: Telegram) -> str | None:
    with contextlib.suppress(ValueError):
        return settings.token()
    return None


def shell_proxy(settings: Telegram) -> str | None:
    """The proxy that the environment lends to a config without one. A service's environment lends none."""
    url, proxies = urlsplit(settings.api_url), urllib.request.getproxies()
    if settings.proxy or net.is_local_url(settings.api_url) or urllib.request.proxy_bypass(url.netloc):
        return None
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


@dataclass(frozen=True)
class Connection:
    token: str = field(repr=False)
    settings: Telegram
    dialog: Dialog

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[bot.Bot]:
        proxy = self.settings.proxy or shell_proxy(self.settings)
        try:
            async with contextlib.AsyncExitStack() as stack:
                api = bot.connect(self.token, self.settings.api_url, proxy)
                stack.push_async_callback(api.disconnect)
                yield api
        except error.InvalidToken:
            raise BadToken("unauthenticated", self.dialog.words("connection.bad_token")) from None
        except (error.TelegramError, ValueError) as failure:
            key = "connection.unreachable_by_proxy" if proxy else "connection.unreachable"
            cause = self.dialog.words(key, url=self.settings.api_url, cause=bot.redact(failure))
            raise Unreachable("unavailable", cause) from None

    async def username(self) -> str:
        async with self.open() as api:
            return (await api.get_me()).username or ""

    async def webhook_fault(self) -> str | None:
        async with self.open() as api:
            url = (await api.get_webhook_info()).url
        # A webhook's path often holds a secret.
        return self.dialog.words("connection.webhook", host=urlsplit(url).hostname) if url else None

    async def chat_fault(self, name: str | None, chat_id: int, topic: int | None = None) -> str | None:
        """Why no card would reach that approver or, with no name, that group. Sends no message."""
        async with self.open() as api:
            try:
                await api.send_chat_action(chat_id, "typing", message_thread_id=topic)
            except error.ChatMigrated as moved:
                return self.dialog.words("connection.moved", id=moved.new_chat_id)
            except (error.Forbidden, error.BadRequest) as refusal:
                key = "connection.no_person" if name else "connection.no_group"
                return self.dialog.words(key, name=Text(name), id=chat_id, cause=bot.redact(refusal))
        return None
