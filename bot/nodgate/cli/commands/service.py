"""`nodgate service`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from nodgate.cli.common import Config, failure

app = typer.Typer(name="service", help="Keep the service running.", no_args_is_help=True)


@app.command()
def install(
    config: Config = None,
    system: Annotated[
        bool, Option("--system", help="The hardened form: for the whole machine, as a user of its own.")
    ] = False,
    user: Annotated[str | None, Option(help="That user. Implies --system. Default: nodgate.")] = None,
    manager: Annotated[
        Literal["systemd", "launchd"] | None, Option(help="Default: launchd on macOS, else systemd.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write the file here instead.")] = None,
) -> None:
    """Write a systemd unit or a launchd file that needs nothing from this shell, and say how to start it."""
    if sys.platform == "win32":
        raise failure("invalid_request", "service.windows")
    from nodgate.cli.setup.install import install

    install(config, user or ("nodgate" if system else None), manager, output)
