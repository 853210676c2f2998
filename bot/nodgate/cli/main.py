"""The `nodgate` command. It imports only the command that is run."""

import io
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer
from typer.core import TyperGroup

from nodgate.cli import commands, common
from nodgate.errors import NodgateError

COMMANDS = {
    "Get started": ("init", "serve", "demo", "doctor"),
    "Put an agent behind it": ("hook", "mcp", "run", "ask", "notify"),
    "Decide": ("approval", "web", "delegate"),
    "In an emergency": ("stop", "pause", "resume"),
    "Ask less, or more": ("explain", "policy", "grant", "level"),
    "People and agents": ("approver", "agent", "identity"),
    "Run the service": ("status", "check", "reload", "service", "audit", "backup", "copy"),
}


class _InOrder(TyperGroup):
    """Typer would list the commands that have subcommands last."""

    def list_commands(self, ctx: object) -> list[str]:
        return [name for names in COMMANDS.values() for name in names if name in self.commands]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"nodgate {version('nodgate')}")
        raise typer.Exit


def _root(
    config: Annotated[Path | None, common.CONFIG_OPTION] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Hold an AI agent's risky call until a person approves it."""


def build(arguments: list[str]) -> typer.Typer:
    # A traceback with local variables would show tokens and arguments.
    app = typer.Typer(cls=_InOrder, no_args_is_help=True, pretty_exceptions_enable=False, callback=_root)
    groups = {name: group for group, names in COMMANDS.items() for name in names}
    first = arguments[2:3] if arguments[:1] in (["-c"], ["--config"]) else arguments[:1]
    for name in first if first and first[0] in groups else groups:
        command: typer.Typer = import_module(f"{commands.__name__}.{name}").app
        for single in [] if isinstance(command.info.name, str) else command.registered_commands:
            single.rich_help_panel = groups[name]
        app.add_typer(command, rich_help_panel=groups[name])
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every locale has every character.
    try:
        # On Windows, click would expand wildcards and variables, even in the command given to `run`.
        build(sys.argv[1:])(prog_name="nodgate", windows_expand_args=False)
    except NodgateError as error:
        common.complain(error.message)
        sys.exit(1)
    except OSError as error:  # Such as a full disk, or a folder that is another user's.
        common.complain(str(error))
        sys.exit(1)
