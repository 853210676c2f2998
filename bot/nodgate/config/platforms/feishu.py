"""Feishu's table of the config."""

import re
from typing import Annotated

from pydantic import BeforeValidator

from nodgate.config.fields import LocalPath, url_with
from nodgate.config.platforms.table import PlatformSettings, Tokens


def _id_with(prefix: str, what: str) -> BeforeValidator:
    """Also finds it in what people paste, such as the address of the app's page or a link to the group."""

    def read(value: object) -> str:
        found = set(re.findall(rf"(?<![\w-]){prefix}_[0-9a-z]+(?![\w-])", str(value), re.ASCII))
        if len(found) != 1:
            raise ValueError(f"must be {what}")
        return str(found.pop())

    return BeforeValidator(read)


Account = Annotated[
    str, _id_with("ou", "the Open ID, like ou_7d8a…; the bot tells it to whoever writes to it")
]
AppId = Annotated[str, _id_with("cli", "the App ID, like cli_a1b2…, from the app's Credentials page")]
ChatId = Annotated[str, _id_with("oc", "the group's ID, like oc_a055…, from the group's settings")]


class Feishu(PlatformSettings):
    TITLE = "Feishu"
    TOKEN_VARIABLES = {"secret_file": "NODGATE_FEISHU_APP_SECRET"}
    GROUP_KEYS = ("chat_id",)

    app_id: AppId | None = None
    secret_file: LocalPath | None = None
    api_url: Annotated[str, url_with("https", "http")] = "https://open.feishu.cn"
    chat_id: ChatId | None = None

    def tokens(self) -> Tokens:
        tokens = super().tokens()
        if not self.app_id:
            raise ValueError("the secret needs its app; set feishu.app_id")
        return tokens

    def check_token(self, key: str, token: str, source: str) -> None:
        if token.startswith("cli_"):
            raise ValueError(f"{source} holds the App ID, and not the App Secret that stands beside it")
        if not re.fullmatch(r"[!-~]+", token) or "***" in token:
            raise ValueError(f"{source} does not hold an App Secret; copy it from the app's Credentials page")
