"""The chat platforms: each has a table in the config, and an account for each approver."""

from nodgate.config.on_call import OnCall
from nodgate.config.platforms import discord, feishu, slack, telegram
from nodgate.config.platforms.discord import Discord
from nodgate.config.platforms.feishu import Feishu
from nodgate.config.platforms.slack import Slack
from nodgate.config.platforms.table import PlatformSettings
from nodgate.config.platforms.telegram import Telegram
from nodgate.policy.values import Table


class Person(OnCall):
    telegram_id: telegram.Account | None = None
    slack_id: slack.Account | None = None
    feishu_id: feishu.Account | None = None
    discord_id: discord.Account | None = None

    def account(self, platform: str) -> str | None:
        return str(account) if (account := getattr(self, account_key(platform))) else None


class Platforms(Table):
    telegram: Telegram = Telegram()
    slack: Slack = Slack()
    feishu: Feishu = Feishu()
    discord: Discord = Discord()

    @property
    def platforms(self) -> dict[str, PlatformSettings]:
        return {name: table for name, table in self.__dict__.items() if isinstance(table, PlatformSettings)}


NAMES = tuple(Platforms.model_fields)
DEFAULT = NAMES[0]
"""The one that set-up offers."""


def account_key(platform: str) -> str:
    return f"{platform}_id"
