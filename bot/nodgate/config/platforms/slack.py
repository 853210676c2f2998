"""Slack's table of the config."""

from typing import Annotated

from nodgate.config.fields import LocalPath, url_with
from nodgate.config.platforms.table import PlatformSettings

Account = str


class Slack(PlatformSettings):
    TITLE = "Slack"
    TOKEN_VARIABLES = {"token_file": "NODGATE_SLACK_BOT_TOKEN", "app_token_file": "NODGATE_SLACK_APP_TOKEN"}
    GROUP_KEYS = ("channel_id",)

    token_file: LocalPath | None = None
    app_token_file: LocalPath | None = None
    api_url: Annotated[str, url_with("https", "http")] = "https://slack.com/api"
    channel_id: str | None = None
