"""`nodgate pause`."""

from typing import Annotated

import typer

from nodgate.cli.common import Config, call, print_paused
from nodgate.protocol.trust import Controls

app = typer.Typer()


@app.command()
def pause(
    duration: Annotated[
        list[str] | None, typer.Argument(help="Minutes, or such as 2h. Default: until resumed.")
    ] = None,
    config: Config = None,
) -> None:
    """Make every call ask, grants or not."""
    until = call(config, "pause", Controls, duration=" ".join(duration) if duration else None).paused_until
    print_paused(until)
