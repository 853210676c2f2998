"""`nodgate mcp`."""

import asyncio
import logging
from importlib.util import find_spec
from pathlib import Path

import click

from nodgate.cli.common import failure, tell
from nodgate.cli.options import config_option
from nodgate.cli.wording import words
from nodgate.protocol import wire


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, help="The server's command, after --.")
@click.option("--name", help="Its tools are NAME.tool. Default: from the command or the URL.")
@click.option("--url", help="A remote server, in place of a command.")
@click.option("--header", multiple=True, help='For --url, such as "Authorization: Bearer ${VARIABLE}".')
@click.option(
    "--wait",
    default="50s",
    help='Answer "pending, call again" after this long. Keep it under the client\'s limit.',
)
@click.option(
    "--annotations/--no-annotations",
    default=True,
    help="Treat a tool that the server calls destructive as high risk.",
)
@config_option
def mcp(
    command: tuple[str, ...],
    name: str | None,
    url: str | None,
    header: tuple[str, ...],
    wait: str,
    annotations: bool,
    config: Path | None,
) -> None:
    """Put an MCP server behind the gate. Give this command to the client in place of the server's."""
    if bool(command) == (url is not None):
        raise click.UsageError(words("mcp.either"))
    if header and not url:
        raise click.UsageError(words("mcp.header"))
    if find_spec("mcp") is None:
        raise failure("unavailable", "mcp.no_sdk")
    from nodgate.mcp_relay import relay, target, transports

    derived = target.name_of(command, url)
    options = relay.RelayOptions(name or derived, wire.duration_ms("--wait", wait) / 1000, annotations)
    headers = target.headers(header)
    logging.basicConfig(format="nodgate: %(message)s")
    if not name:
        tell(words("mcp.named", name=derived))
    if not asyncio.run(transports.serve(options, command, url, headers, config)):
        raise failure("unavailable", "mcp.ended", name=options.name)
