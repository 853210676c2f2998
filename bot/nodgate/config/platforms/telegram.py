"""Telegram's table of the config."""

import re
import unicodedata
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from nodgate.config.fields import LocalPath, Positive, url_with
from nodgate.config.platforms.table import PlatformSettings
from nodgate.policy.values import Whole


def _telegram_id(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(r"@?[A-Za-z]\w+", value.strip()):
        raise ValueError(
            "must be the numeric ID, since a username can change hands; the bot tells it on /start"
        )
    return value


def _proxy_url(value: object) -> object:
    """As proxy programs show their address: with no scheme, as a bare port, or as socks://."""
    if not isinstance(value, str | int) or isinstance(value, bool):
        return value
    login, at, address = str(value).strip().rpartition("@")
    url = login + at + unicodedata.normalize("NFKC", address).replace("。", ".")
    if url.isdigit():
        return f"http://127.0.0.1:{url}"
    if "://" not in url and re.search(r":\d+/?$", url):
        return f"http://{url}"
    return re.sub("(?i)^socks://", "socks5://", url)


Proxy = Annotated[str, BeforeValidator(_proxy_url), url_with("http", "https", "socks5", "socks5h")]
TelegramId = Annotated[Whole, BeforeValidator(_telegram_id)]
Account = Annotated[TelegramId, Field(gt=0)]


class Telegram(PlatformSettings):
    TITLE = "Telegram"
    TOKEN_VARIABLES = {"token_file": "NODGATE_TELEGRAM_TOKEN"}
    GROUP_KEYS = ("chat_id", "topic_id")

    token_file: LocalPath | None = None
    api_url: Annotated[str, url_with("https", "http")] = "https://api.telegram.org"
    proxy: Proxy | None = Field(default=None, repr=False)
    chat_id: TelegramId | None = None
    topic_id: Positive | None = None

    @model_validator(mode="after")
    def _topic_has_group(self) -> Self:
        if self.topic_id and not self.chat_id:
            raise ValueError("topic_id needs the chat_id of its group")
        return self

    @property
    def thread(self) -> str | None:
        """Links name the General topic 1, but Telegram takes messages for it only with no thread."""
        return None if self.topic_id == 1 else super().thread

    def is_group(self, chat: str) -> bool:
        return chat.startswith("-")

    def check_token(self, key: str, token: str, source: str) -> None:
        if not re.fullmatch(r"\d+:[\w-]+", token, re.ASCII):
            raise ValueError(f"{source} does not hold a bot's token; @BotFather gives one like 12345:AbC…")
