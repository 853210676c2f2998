"""`nodgate delegate`."""

from typing import Annotated

import typer

from nodgate.cli.common import Config, call, harmless
from nodgate.errors import NodgateError
from nodgate.protocol.wire import Nothing

app = typer.Typer()


@app.command()
def delegate(
    name: Annotated[str, typer.Argument(help="Another approver, or `off` to take your vote back.")],
    duration: Annotated[str, typer.Argument(help="For how long.")] = "1h",
    config: Config = None,
) -> None:
    """Lend your vote to another approver. Takes an approver's token in NODGATE_TOKEN."""
    holder = None if name.lower() == "off" else name
    try:
        call(config, "delegate", Nothing, to=holder, duration=duration)
    except NodgateError as error:
        if error.code == "forbidden":
            error.message += " Set NODGATE_TOKEN to one from `nodgate approver token NAME`."
        raise
    print(harmless(f"{holder} has your vote for {duration}.") if holder else "You have your vote back.")
