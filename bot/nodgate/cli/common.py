"""What the commands share."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from nodgate.client.approver import Approver
from nodgate.core import jsonvalue

T = TypeVar("T")


def _config(context: typer.Context, given: Path | None) -> Path | None:
    """It may stand before the command or after it."""
    return given or context.find_root().params.get("config")


CONFIG_OPTION = typer.Option(
    "--config", "-c", callback=_config, help="The config file. Default: NODGATE_CONFIG, or the user's."
)
Config = Annotated[Path | None, CONFIG_OPTION]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def with_approver(config: Path | None, work: Callable[[Approver], Awaitable[T]]) -> T:
    """Commands on the service's state go through the client, like any other program."""

    async def run() -> T:
        async with Approver.connect(config=config, patience=0) as approver:
            return await work(approver)

    return asyncio.run(run())


def _printable(text: str, escape: Callable[[str], str]) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else escape(c) for c in text)


def print_json(value: object) -> None:
    """The caller masks. JSON may hold C1 controls raw, which a terminal would obey."""
    import json

    print(_printable(jsonvalue.dumps(value), lambda character: json.dumps(character)[1:-1]))


def complain(message: str) -> None:
    lines = (_printable(line, lambda character: ascii(character)[1:-1]) for line in message.split("\n"))
    print("nodgate: " + "\n".join(lines), file=sys.stderr)
