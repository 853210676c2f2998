"""`nodgate stop`."""

import typer

from nodgate.cli.common import Config, call, print_stopped
from nodgate.protocol.trust import Controls

app = typer.Typer()


@app.command()
def stop(config: Config = None) -> None:
    """Deny all that waits, and every new call until `resume`. The service keeps running."""
    call(config, "stop", Controls)
    print_stopped()
