"""`nodgate agent`."""

from typing import Annotated

import typer

from nodgate.cards import escape
from nodgate.cli import completion
from nodgate.cli.common import (
    Config,
    Json,
    call,
    local_time,
    print_json,
    print_result,
    print_table,
    tell,
)
from nodgate.cli.wording import columns, say, words
from nodgate.core.track_record import Agent
from nodgate.protocol.accounts import Credential
from nodgate.protocol.trust import Levels

app = typer.Typer(name="agent", help="Manage the agents that may ask.", no_args_is_help=True)


@app.command()
def add(name: str, config: Config = None, as_json: Json = False) -> None:
    """Add an agent, and print its token, which is shown only this once."""
    credential = call(config, "add_agent", Credential, name=name)
    if not as_json:
        tell(words("agent.added", name=name))
    print_result(credential, credential.token, as_json)


@app.command("list")
def list_(config: Config = None, as_json: Json = False) -> None:
    """The agents."""
    agents = call(config, "levels", Levels).agents
    if as_json:
        print_json(
            [
                {"id": a.id, "name": a.name, "level": a.record.level, "created_at": a.created_at}
                for a in agents
            ]
        )
        return
    rows = ((escape.line(a.name, 256), str(a.record.level), local_time(a.created_at), a.id) for a in agents)
    print_table(columns("agent.heading"), rows, words("agent.none"))


@app.command()
def remove(
    name: Annotated[str, typer.Argument(help="Its name or ID.", autocompletion=completion.agents)],
    config: Config = None,
) -> None:
    """Revoke an agent's token and grants, and cancel what it waits for. Its history stays."""
    say("agent.removed", name=escape.line(call(config, "remove_agent", Agent, name=name).name))
