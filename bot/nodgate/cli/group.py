"""A command with subcommands."""

from collections.abc import Iterable, Mapping

import click

from nodgate.cli.options import Command


class Group(click.Group):
    """Its help lists them in their own order. Click would sort them, and cut their texts short."""

    command_class = Command

    def sections(self) -> Mapping[str, Iterable[str]]:
        return {"Commands": self.commands}

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, names in self.sections().items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self.commands[name].help or "") for name in names])
