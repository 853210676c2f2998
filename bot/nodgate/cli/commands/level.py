"""`nodgate level`."""

from typing import Annotated

import typer

from nodgate.cards import escape
from nodgate.cli import completion
from nodgate.cli.common import Config, Json, call, print_json, print_table
from nodgate.core.autonomy import LEVELS
from nodgate.protocol.trust import Levels
from nodgate.protocol.wire import Nothing

app = typer.Typer()

_COUNTS = ("executions", "successes", "failures", "overrides")


def _named(number: int) -> str:
    return f"{number} {LEVELS[number].name}"


@app.command()
def level(
    agent: Annotated[
        str | None, typer.Argument(help="Leave it out to set the default.", autocompletion=completion.agents)
    ] = None,
    level: Annotated[str | None, typer.Argument(help="1 to 5, or a name such as assisted.")] = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Show the autonomy levels. `level 4` sets the default, and `level AGENT 4` one agent's."""
    if level is None:
        agent, level = None, agent
    if level is not None:
        call(config, "set_level", Nothing, level=level, agent=agent)
    levels = call(config, "levels", Levels)
    if as_json:
        agents = [
            {"id": a.id, "name": a.name, "level": a.record.level, "follows_default": a.level is None}
            | {count: getattr(a.record, count) for count in _COUNTS}
            for a in levels.agents
        ]
        print_json({"default": levels.default, "agents": agents})
        return
    print(f"Default level: {_named(levels.default)}")
    rows = (
        (
            escape.line(a.name, 40),
            _named(a.record.level) + " (default)" * (a.level is None),
            *(str(getattr(a.record, count)) for count in _COUNTS),
        )
        for a in levels.agents
    )
    print_table(("AGENT", "LEVEL", *map(str.upper, _COUNTS)), rows, "There are no agents.")
