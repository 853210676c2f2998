"""`nodgate demo`."""

import asyncio
from typing import Annotated

import typer

from nodgate.cli.common import Config

app = typer.Typer()


@app.command()
def demo(
    config: Config = None,
    language: Annotated[str | None, typer.Option(help="en or zh. Default: the config's.")] = None,
) -> None:
    """Watch a small agent work on scratch files. It asks here, or on the phone if a chat is set up."""
    from nodgate.cli.demo import run

    asyncio.run(run(config, language))
