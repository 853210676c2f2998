"""Feishu's table of the config."""

from typing import Annotated

from nodgate.config.fields import LocalPath, url_with
from nodgate.config.platforms.table import PlatformSettings

Account = str


class Feishu(PlatformSettings):
    TITLE = "Feishu"
    TOKEN_VARIABLES = {"secret_file": "NODGATE_FEISHU_APP_SECRET"}
    GROUP_KEYS = ("chat_id",)

    app_id: str | None = None
    secret_file: LocalPath | None = None
    api_url: Annotated[str, url_with("https", "http")] = "https://open.feishu.cn"
    chat_id: str | None = None
