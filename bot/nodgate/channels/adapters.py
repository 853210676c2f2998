"""Each chat platform's adapter, imported only when it is used. `config/platforms` has their settings."""

import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from nodgate.chat.platform import Platform
from nodgate.chat.setup import Setup
from nodgate.config.platforms import NAMES
from nodgate.config.platforms.table import Tokens
from nodgate.errors import NodgateError, install_extra


class Adapter(NamedTuple):
    platform: str
    setup: str


ADAPTERS = {
    name: Adapter(
        f"nodgate.channels.{name}.platform:{name.title()}",
        f"nodgate.channels.{name}.setup:{name.title()}Setup",
    )
    for name in NAMES
}

MakePlatform = Callable[[Any, Tokens, Mapping[str, str]], Platform]
"""Takes the platform's table of the config, its tokens, and the commands with their descriptions."""


def _imported(name: str, path: str) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except ModuleNotFoundError as missing:
        fault = f"{name.title()} needs {missing.name}; {install_extra(name)}."
        raise NodgateError("invalid_request", fault) from None


def platform(name: str) -> MakePlatform:
    make: MakePlatform = _imported(name, ADAPTERS[name].platform)
    return make


def setup(name: str) -> type[Setup]:
    kind: type[Setup] = _imported(name, ADAPTERS[name].setup)
    return kind
