"""`nodgate service`."""

import sys
from pathlib import Path
from typing import Literal

import click

from nodgate.cli.common import failure
from nodgate.cli.group import Group
from nodgate.cli.options import PATH, config_option

group = Group("service", help="Keep the service running.")


@group.command()
@config_option
@click.option(
    "--system", is_flag=True, help="The hardened form: for the whole machine, as a user of its own."
)
@click.option("--user", help="That user. Implies --system. Default: nodgate.")
@click.option(
    "--manager", type=click.Choice(["systemd", "launchd"]), help="Default: launchd on macOS, else systemd."
)
@click.option("--output", "-o", type=PATH, help="Write the file here instead.")
def install(
    config: Path | None,
    system: bool,
    user: str | None,
    manager: Literal["systemd", "launchd"] | None,
    output: Path | None,
) -> None:
    """Write a systemd unit or a launchd file that needs nothing from this shell, and say how to start it."""
    if sys.platform == "win32":
        raise failure("invalid_request", "service.windows")
    from nodgate.cli.setup.install import install

    install(config, user or ("nodgate" if system else None), manager, output)
