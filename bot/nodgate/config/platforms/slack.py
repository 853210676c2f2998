"""Slack's table of the config."""

import re
from typing import Annotated

from pydantic import BeforeValidator

from nodgate.config.fields import LocalPath, url_with
from nodgate.config.platforms.table import PlatformSettings

TOKEN_FORMS = {
    "token_file": re.compile(r"(?<![\w.])xoxb-[\w-]+", re.ASCII),
    "app_token_file": re.compile(r"xapp-[\w-]+", re.ASCII),
}
_TOKEN_PLACES = {
    "token_file": "the bot's token, which starts with xoxb- and is under Install App",
    "app_token_file": "the app-level token, which starts with xapp- and is made under Basic Information",
}


def _pasted_id(initials: str, remedy: str) -> BeforeValidator:
    """Alone, in a mention, or in a link. An ID has a digit, which tells it from a name in capitals."""
    name = rf"([{initials}](?=[A-Z]*\d)[A-Z0-9]{{2,20}})"
    form = re.compile(rf"[@#]?{name}|<[@#]{name}(?:\|[^>]*)?>|https://\S+?/{name}(?:[/?#]\S*)?", re.ASCII)

    def read(value: object) -> str:
        if not (isinstance(value, str) and (found := form.fullmatch(value.strip()))):
            raise ValueError(remedy)
        return found[1] or found[2] or found[3]

    return BeforeValidator(read)


Account = Annotated[
    str, _pasted_id("UW", "must be a member ID like U0123ABCD, not a name; a profile has Copy member ID")
]
Channel = Annotated[
    str, _pasted_id("CG", "must be a channel's ID like C0123ABCD, or its link; its menu has Copy link")
]


class Slack(PlatformSettings):
    TITLE = "Slack"
    TOKEN_VARIABLES = {"token_file": "NODGATE_SLACK_BOT_TOKEN", "app_token_file": "NODGATE_SLACK_APP_TOKEN"}
    GROUP_KEYS = ("channel_id",)

    token_file: LocalPath | None = None
    app_token_file: LocalPath | None = None
    api_url: Annotated[str, url_with("https", "http")] = "https://slack.com/api"
    channel_id: Channel | None = None

    def check_token(self, key: str, token: str, source: str) -> None:
        if not TOKEN_FORMS[key].fullmatch(token):
            raise ValueError(f"{source} does not hold {_TOKEN_PLACES[key]} in the Slack app's settings")
