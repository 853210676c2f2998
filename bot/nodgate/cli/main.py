"""The `nodgate` command. It imports only the command that is run."""

import atexit
import gc
import io
import sys
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from nodgate.cli import commands, common, wording
from nodgate.errors import NodgateError

# As `module.command`, or by name alone where the module is the command's own.
GROUPS = {
    "Get started": ("start.init", "serve", "start.demo", "start.doctor"),
    "Put an agent behind it": ("hook", "mcp", "agent_calls.run", "agent_calls.ask", "agent_calls.notify"),
    "Decide": ("approval", "web", "controls.delegate"),
    "In an emergency": ("controls.stop", "controls.pause", "controls.resume"),
    "Ask less, or more": ("explain", "policy", "grant", "controls.level"),
    "People and agents": ("approver", "agent", "identity"),
    "Run the service": (
        *("controls.status", "check", "serve.reload", "service"),
        *("audit", "database.backup", "database.copy"),
    ),
}
COMMANDS = {
    path.rpartition(".")[2]: (path.partition(".")[0], group)
    for group, paths in GROUPS.items()
    for path in paths
}


class _Root(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Help is shown before --config has been read."""
        if "--help" in args or not args or hasattr(self.commands.get(args[-1]), "commands"):
            given = [Path(value) for flag, value in pairwise(args) if flag in ("-c", "--config")]
            wording.follow(next(iter(given), None))
            wording.translate_help(self)
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: object) -> list[str]:
        """Typer would list the commands that have subcommands last."""
        return [name for name in COMMANDS if name in self.commands]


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
    app = typer.Typer(cls=_Root, no_args_is_help=True, pretty_exceptions_enable=False, callback=_root)
    first = arguments[2:3] if arguments[:1] in (["-c"], ["--config"]) else arguments[:1]
    for name in first if first and first[0] in COMMANDS else COMMANDS:
        module, group = COMMANDS[name]
        source: typer.Typer = import_module(f"{commands.__name__}.{module}").app
        if source.info.name == name:
            app.add_typer(source, rich_help_panel=group)
            continue
        (command,) = (c for c in source.registered_commands if c.callback and c.callback.__name__ == name)
        command.rich_help_panel = group
        app.registered_commands.append(command)
    return app


def main() -> None:
    atexit.register(gc.freeze)  # Collecting what the imports made would take a sixth of a command's time.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every locale has every character.
    wording.follow(None)
    try:
        # On Windows, click would expand wildcards and variables, even in the command given to `run`.
        build(sys.argv[1:])(prog_name="nodgate", windows_expand_args=False)
    except (NodgateError, OSError) as error:  # Such as a full disk, or another user's folder.
        common.complain(str(error))
        sys.exit(1)
