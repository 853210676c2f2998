"""Checks a config offline, for `check` and `doctor`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from nodgate.config import locate
from nodgate.errors import ConfigError


def examine(config: Path | None) -> tuple[list[str], list[str]]:
    """The faults and the warnings."""
    from nodgate.api.server import tls_context
    from nodgate.cards.renderer import Renderer
    from nodgate.config import load

    faults: list[str] = []

    @contextlib.contextmanager
    def noting_faults() -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            source = error.args[0]
            prefix = "" if source == locate.config_file(config) else f"{source}: "
            faults.extend(prefix + fault for fault in error.faults)

    with noting_faults():
        settings = load.load(config, need_token=False)
    if faults:
        return faults, []
    warnings = load.warnings(settings)
    with noting_faults():
        warnings += settings.policy().warnings()
    with noting_faults():
        Renderer(settings.notification)
    with noting_faults():
        tls_context(settings.server)
    for platform, table in settings.platforms_in_use.items():
        # The token is often in the service's environment alone.
        try:
            table.tokens()
        except ValueError as error:
            warnings.append(f"{platform}: the service would not start from here, since {error}")
    return faults, warnings
