"""`nodgate notify`."""

import asyncio
from typing import Annotated

import typer

from nodgate.cli import agent_calls
from nodgate.cli.common import Config

app = typer.Typer()


@app.command()
def notify(text: Annotated[list[str], typer.Argument(help="What to say.")], config: Config = None) -> None:
    """Tell the approvers something. There is nothing to decide."""

    async def tell() -> None:
        async with agent_calls.connect(config) as gate:
            await gate.notify(" ".join(text))

    asyncio.run(tell())
