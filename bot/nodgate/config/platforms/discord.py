"""Discord's table of the config."""

from typing import Annotated

from nodgate.config.fields import LocalPath, url_with
from nodgate.config.platforms.table import PlatformSettings

Account = str


class Discord(PlatformSettings):
    TITLE = "Discord"
    TOKEN_VARIABLES = {"token_file": "NODGATE_DISCORD_TOKEN"}
    GROUP_KEYS = ("channel_id",)

    token_file: LocalPath | None = None
    api_url: Annotated[str, url_with("https", "http")] = "https://discord.com/api/v10"
    channel_id: str | None = None
