"""`nodgate mcp`."""

import asyncio
import logging
from importlib.util import find_spec
from typing import Annotated

import typer

from nodgate.cli.common import Config, failure, tell
from nodgate.cli.wording import words
from nodgate.protocol import wire

app = typer.Typer()


@app.command(context_settings={"allow_interspersed_args": False})
def mcp(
    command: Annotated[list[str] | None, typer.Argument(help="The server's command, after --.")] = None,
    name: Annotated[
        str | None, typer.Option(help="Its tools are NAME.tool. Default: from the command or the URL.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="A remote server, in place of a command.")] = None,
    header: Annotated[
        list[str] | None, typer.Option(help='For --url, such as "Authorization: Bearer ${VARIABLE}".')
    ] = None,
    wait: Annotated[
        str,
        typer.Option(help='Answer "pending, call again" after this long. Keep it under the client\'s limit.'),
    ] = "50s",
    annotations: Annotated[
        bool, typer.Option(help="Treat a tool that the server calls destructive as high risk.")
    ] = True,
    config: Config = None,
) -> None:
    """Put an MCP server behind the gate. Give this command to the client in place of the server's."""
    if bool(command) == (url is not None):
        raise typer.BadParameter(words("mcp.either"))
    if header and not url:
        raise typer.BadParameter(words("mcp.header"))
    if find_spec("mcp") is None:
        raise failure("unavailable", "mcp.no_sdk")
    from nodgate.mcp_relay import relay, target, transports

    derived = target.name_of(command or (), url)
    options = relay.RelayOptions(name or derived, wire.duration_ms("--wait", wait) / 1000, annotations)
    headers = target.headers(header or ())
    logging.basicConfig(format="nodgate: %(message)s")
    if not name:
        tell(words("mcp.named", name=derived))
    if not asyncio.run(transports.serve(options, command or (), url, headers, config)):
        raise failure("unavailable", "mcp.ended", name=options.name)
