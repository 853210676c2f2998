"""Discord's table of the config."""

import base64
import contextlib
import re
from typing import Annotated

from pydantic import BeforeValidator

from nodgate.config.fields import LocalPath, url_with
from nodgate.config.platforms.table import PlatformSettings

TOKEN = re.compile(r"[\w-]{20,}\.[\w-]+\.[\w-]+", re.ASCII)
_ID = "([1-9][0-9]{16,19})"
_SITE = r"https://(?:\w+\.)?discord(?:app)?\.com"


def _pasted(mention: str, link: str, what: str) -> BeforeValidator:
    """Takes the bare number, a mention or a link."""

    def read(value: object) -> str:
        if found := re.fullmatch(f"{_ID}|<{mention}{_ID}>|{_SITE}/{link}/?", str(value).strip()):
            return next(filter(None, found.groups()))
        raise ValueError(
            f"must be the {what.lower()}'s ID, of 17 to 20 digits. Turn on Developer Mode in Discord's "
            f"advanced settings, then right-click the {what.lower()} and choose Copy {what} ID"
        )

    return BeforeValidator(read)


Account = Annotated[str, _pasted("@!?", f"users/{_ID}", "User")]
Channel = Annotated[str, _pasted("#", f"channels/[0-9]+/{_ID}(?:/[0-9]+)?", "Channel")]


def bot_id(token: str) -> str | None:
    """A token starts with it. None for text that is no token."""
    with contextlib.suppress(ValueError):
        number = base64.urlsafe_b64decode(token.partition(".")[0] + "==").decode()
        if TOKEN.fullmatch(token) and re.fullmatch(_ID, number):
            return number
    return None


class Discord(PlatformSettings):
    TITLE = "Discord"
    TOKEN_VARIABLES = {"token_file": "NODGATE_DISCORD_TOKEN"}
    GROUP_KEYS = ("channel_id",)

    token_file: LocalPath | None = None
    api_url: Annotated[str, url_with("https", "http")] = "https://discord.com/api/v10"
    channel_id: Channel | None = None

    def check_token(self, key: str, token: str, source: str) -> None:
        if not bot_id(token):
            raise ValueError(
                f"{source} does not hold a bot's token, which has three parts with dots between them; "
                "Discord's developer portal gives one under Bot, Reset Token"
            )
