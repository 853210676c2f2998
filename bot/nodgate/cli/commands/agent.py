"""`nodgate agent`."""

import click

from nodgate.cards import escape
from nodgate.cli import completion
from nodgate.cli.common import (
    call,
    local_time,
    print_json,
    print_result,
    print_table,
    tell,
)
from nodgate.cli.group import Group
from nodgate.cli.options import json_option
from nodgate.cli.wording import columns, say, words
from nodgate.core.track_record import Agent
from nodgate.protocol.accounts import Credential
from nodgate.protocol.trust import Levels

group = Group("agent", help="Manage the agents that may ask.")


@group.command()
@click.argument("name")
@json_option
def add(name: str, as_json: bool) -> None:
    """Add an agent, and print its token, which is shown only this once."""
    credential = call("add_agent", Credential, name=name)
    if not as_json:
        tell(words("agent.added", name=name))
    print_result(credential, credential.token, as_json)


@group.command("list")
@json_option
def list_(as_json: bool) -> None:
    """The agents."""
    agents = call("levels", Levels).agents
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


@group.command()
@click.argument("name", shell_complete=completion.agents, help="Its name or ID.")
def remove(name: str) -> None:
    """Revoke an agent's token and grants, and cancel what it waits for. Its history stays."""
    say("agent.removed", name=escape.line(call("remove_agent", Agent, name=name).name))
