"""`nodgate backup`."""

import asyncio
import os
import time
from pathlib import Path
from typing import Annotated

import typer

from nodgate.cli.common import Config, Json, print_json

app = typer.Typer()


@app.command()
def backup(
    place: Annotated[str, typer.Argument(help="A new file, or a folder to put one in.")] = ".",
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Copy the database consistently, whether or not the service is running. Prints the copy's path."""
    from nodgate.config.load import load
    from nodgate.service.admin.backup import write

    target = Path(os.path.expanduser(place)).absolute()
    if target.is_dir() or place.endswith(("/", os.sep)):
        target /= time.strftime("nodgate-%Y%m%dT%H%M%SZ.db", time.gmtime())
    asyncio.run(write(load(config, need_token=False).server, target))
    if as_json:
        print_json({"path": str(target), "bytes": target.stat().st_size})
    else:
        print(target)
