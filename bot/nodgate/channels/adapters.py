"""Each chat platform's adapter, imported only when it is used. `config/platforms.py` has their settings."""

import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from nodgate.chat.platform import Platform
from nodgate.chat.setup import Setup


class Adapter(NamedTuple):
    platform: str
    setup: str


ADAPTERS = {
    "telegram": Adapter(
        "nodgate.channels.telegram.platform:Telegram", "nodgate.channels.telegram.setup:TelegramSetup"
    ),
}

MakePlatform = Callable[[Any, str, Mapping[str, str]], Platform]
"""Takes the platform's table of the config, its token, and the commands with their descriptions."""


def platform(name: str) -> MakePlatform:
    make: MakePlatform = pkgutil.resolve_name(ADAPTERS[name].platform)
    return make


def setup(name: str) -> type[Setup]:
    kind: type[Setup] = pkgutil.resolve_name(ADAPTERS[name].setup)
    return kind
