"""The chat platforms: each has a table in the config, and an account for each approver."""

import contextlib
import os
import re
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from nodgate.config.fields import LocalPath, Positive, url_with
from nodgate.policy.values import Table, Whole


class PlatformSettings(Table):
    """What the rest of nodgate needs of a platform's table."""

    TITLE: ClassVar[str]
    TOKEN_VARIABLE: ClassVar[str]
    GROUP_KEYS: ClassVar[tuple[str, str]]
    """The keys of the one chat that gets all cards, and of a thread in it."""

    token_file: LocalPath | None = None
    api_url: str

    @property
    def group(self) -> str | None:
        return str(chat) if (chat := getattr(self, self.GROUP_KEYS[0])) else None

    @property
    def thread(self) -> str | None:
        return str(thread) if (thread := getattr(self, self.GROUP_KEYS[1])) else None

    def token(self) -> str:
        """Raises ValueError, which never quotes the token."""
        token, source = os.environ.get(self.TOKEN_VARIABLE, ""), self.TOKEN_VARIABLE
        if not token.strip() and self.token_file:
            source = str(self.token_file)
            try:
                token = self.token_file.read_text("utf-8-sig")
            except (OSError, UnicodeDecodeError) as error:
                cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
                raise ValueError(f"the bot's token cannot be read from {source}: {cause}") from None
        elif not token.strip():
            raise ValueError(f"the bot has no token; set {self.TOKEN_VARIABLE}, or token_file")
        self._check_token(token := token.strip().strip("\"'"), source)
        return token

    def stored_token(self) -> str | None:
        with contextlib.suppress(ValueError):
            return self.token()
        return None

    def _check_token(self, token: str, source: str) -> None:
        """Raises ValueError for text that cannot be one of this platform's tokens."""


def _telegram_id(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(r"@?[A-Za-z]\w+", value.strip()):
        raise ValueError(
            "must be the numeric ID, since a username can change hands; the bot tells it on /start"
        )
    return value


TelegramId = Annotated[Whole, BeforeValidator(_telegram_id)]


class Telegram(PlatformSettings):
    TITLE = "Telegram"
    TOKEN_VARIABLE = "NODGATE_TELEGRAM_TOKEN"
    GROUP_KEYS = ("chat_id", "topic_id")

    api_url: Annotated[str, url_with("https", "http")] = "https://api.telegram.org"
    proxy: Annotated[str, url_with("http", "https", "socks5", "socks5h")] | None = Field(
        default=None, repr=False
    )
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

    def _check_token(self, token: str, source: str) -> None:
        if not re.fullmatch(r"\d+:[\w-]+", token, re.ASCII):
            raise ValueError(f"{source} does not hold a bot's token; @BotFather gives one like 12345:AbC…")


class Person(Table):
    telegram_id: Annotated[TelegramId, Field(gt=0)] | None = None

    def account(self, platform: str) -> str | None:
        return str(account) if (account := getattr(self, account_key(platform))) else None


class Platforms(Table):
    telegram: Telegram = Telegram()

    @property
    def platforms(self) -> dict[str, PlatformSettings]:
        return {name: table for name, table in self.__dict__.items() if isinstance(table, PlatformSettings)}


NAMES = tuple(Platforms.model_fields)
DEFAULT = NAMES[0]
"""The one that set-up offers."""


def account_key(platform: str) -> str:
    return f"{platform}_id"
