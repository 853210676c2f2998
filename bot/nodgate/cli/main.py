"""The `nodgate` command. It imports only the command that is run."""

import atexit
import gc
import io
import sys
from collections import UserDict
from collections.abc import Iterable, Mapping
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

from nodgate.cli import commands, common, wording
from nodgate.cli.group import Group
from nodgate.cli.options import config_option
from nodgate.errors import NodgateError

INTERRUPTED = 130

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


def _name(path: str) -> str:
    return path.rpartition(".")[2]


class _Commands(UserDict[str, Any]):
    """Holds each command's path, and gives the command."""

    def __getitem__(self, name: str) -> Any:
        module = import_module(f"{commands.__name__}.{self.data[name].partition('.')[0]}")
        return getattr(module, "group", None) or getattr(module, name)


class _Root(Group):
    def sections(self) -> Mapping[str, Iterable[str]]:
        return {wording.help_text(title): map(_name, paths) for title, paths in GROUPS.items()}

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Help is shown before --config has been read."""
        words = args[2:] if args[:1] in (["-c"], ["--config"]) else args
        if "--help" in words or not words or isinstance(self.commands.get(" ".join(words)), Group):
            given = [Path(value) for flag, value in pairwise(args) if flag in ("-c", "--config")]
            wording.follow(next(iter(given), None))
            wording.translate_help(self)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would exit with 1, which means "refused".
            sys.exit(INTERRUPTED)


def _complete(context: click.Context, option: click.Parameter, shell: str | None) -> None:
    if shell is None or context.resilient_parsing:
        return
    from nodgate.cli import shell_setup

    shell = shell or shell_setup.current_shell()
    if option.name == "install_completion":
        shell_setup.install(context.command, shell)
    else:
        print(shell_setup.script(context.command, shell))
    context.exit()


_SHELL: dict[str, Any] = {"metavar": "[SHELL]", "is_flag": False, "flag_value": "", "callback": _complete}


@click.group(
    cls=_Root,
    commands=_Commands({_name(path): path for paths in GROUPS.values() for path in paths}),
    context_settings={"show_default": True, "max_content_width": 120},
)
@config_option
@click.version_option(package_name="nodgate", message="nodgate %(version)s", help="Show the version.")
@click.option("--install-completion", **_SHELL, help="Install completion for the current shell.")
@click.option("--show-completion", **_SHELL, help="Print the completion script, to install it yourself.")
def root(**_: object) -> None:
    """Hold an AI agent's risky call until a person approves it."""


def main() -> None:
    # Imports make many objects and little garbage. Collecting them would take a quarter of a command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every locale has every character.
    wording.follow(None)
    try:
        # On Windows, click would expand wildcards and variables, even in the command given to `run`.
        root(prog_name="nodgate", windows_expand_args=False)
    except (NodgateError, OSError) as error:  # Such as a full disk, or another user's folder.
        common.complain(str(error))
        sys.exit(1)
