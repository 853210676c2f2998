"""`nodgate resume`."""

import typer

from nodgate.cli.common import Config, call
from nodgate.protocol.trust import Controls

app = typer.Typer()


@app.command()
def resume(config: Config = None) -> None:
    """End a pause or a stop."""
    call(config, "resume", Controls)
    print("Resumed.")
