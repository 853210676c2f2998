"""python-telegram-bot's `Bot`, with our proxy settings, and with the token kept out of logs."""

import logging
import re
import ssl
import warnings
from datetime import timedelta
from typing import Any

import httpx
import telegram
from telegram.request import HTTPXRequest

from nodgate.core import net
from nodgate.errors import ConfigError
from nodgate.text import secrets

REPLY_SECONDS = 15

_TOKEN = re.compile(r"(\d(?::|%3A))[\w-]{8,}|(?<=/bot)(\d+(?::|%3A))[\w-]+", re.ASCII)


def redact(text: object) -> str:
    return secrets.mask(_TOKEN.sub(lambda found: (found[1] or found[2]) + secrets.MASK, str(text)))


def retry_after(limit: telegram.error.RetryAfter) -> float:
    with warnings.catch_warnings(action="ignore"):  # The library warns that the type will change.
        wait = limit.retry_after
    return wait.total_seconds() if isinstance(wait, timedelta) else wait


def _redact_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), None
    return True


class Bot(telegram.Bot):
    __slots__ = ()

    def __repr__(self) -> str:
        return "Bot"

    def unique_id(self, chat_id: int | str, message_id: int | str) -> str:
        """A message ID is unique only within one chat, and a private chat is separate for each bot."""
        return f"{self.token.partition(':')[0]}:{chat_id}:{message_id}"

    async def load_username(self) -> None:
        """Fetches the bot's own name, once."""
        try:
            _ = self.username
        except RuntimeError:
            await self.get_me()

    async def raw_updates(self, offset: int | None, seconds: int) -> list[Any]:
        """Unparsed, because the library lets one update that it cannot parse block all the others."""
        params = {"offset": offset, "timeout": seconds, "allowed_updates": ["message", "callback_query"]}
        updates = await self.do_api_request("getUpdates", params, read_timeout=seconds + 10)
        return list(updates) if isinstance(updates, list) else []

    async def aclose(self) -> None:
        """`shutdown` does nothing for a bot that never reached Telegram."""
        await self.request.shutdown()


def connect(token: str, api_url: str, proxy: str | None) -> Bot:
    """Makes no call yet."""
    for name in ("httpx", "telegram.Bot", "telegram.request.BaseRequest"):
        logging.getLogger(name).addFilter(_redact_record)
    # Below that, it logs whole messages, with people's codes and sign-in links.
    logging.getLogger("telegram.Bot").setLevel(logging.INFO)
    warnings.filterwarnings("ignore", "Please use 'Bot.getUpdates'")  # See `raw_updates`.
    # The trusted certificates are slow to load, and plain HTTP needs none. An empty context trusts nobody.
    verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if api_url.startswith("http://") else True
    # One pool for polling and sending, so that neither can miss the proxy.
    try:
        request = HTTPXRequest(
            proxy=proxy,
            read_timeout=REPLY_SECONDS,
            write_timeout=REPLY_SECONDS,
            connect_timeout=10,
            pool_timeout=10,
            media_write_timeout=120,
            httpx_kwargs={"trust_env": not net.is_local_url(api_url), "verify": verify},
        )
    except (ValueError, httpx.InvalidURL):
        remedy = "write it as http://HOST:PORT or socks5://HOST:PORT, or set telegram.proxy"
        raise ConfigError("The proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY", [remedy]) from None
    return Bot(token, f"{api_url}/bot", f"{api_url}/file/bot", request=request, get_updates_request=request)
