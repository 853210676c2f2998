"""`nodgate check`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import typer

from nodgate.cli.common import Config, Json, harmless, print_json
from nodgate.config import locate
from nodgate.core.errors import ConfigError

app = typer.Typer()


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
    if "telegram" in settings.notification.channels:
        # The token is often in the service's environment alone.
        try:
            settings.telegram.token()
        except ValueError as error:
            warnings.append(f"telegram: the service would not start from here, since {error}")
    return faults, warnings


@app.command()
def check(config: Config = None, as_json: Json = False) -> None:
    """Check the settings, the policy and the templates. Needs no service, and calls nobody."""
    path, (faults, warnings) = locate.config_file(config), examine(config)
    if as_json:
        print_json({"config": path and str(path), "ok": not faults, "faults": faults, "warnings": warnings})
    else:
        lines = [*(f"fault: {fault}" for fault in faults), *(f"warning: {warning}" for warning in warnings)]
        if path:
            lines.append(f"{path} {'cannot be used' if faults else 'is valid'}.")
        else:
            lines.append(f"There is no {locate.default_config()}, so everything asks at the terminal.")
        print(harmless("\n".join(lines)))
    raise typer.Exit(1 if faults else 0)
