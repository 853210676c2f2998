"""`nodgate policy`."""

from pathlib import Path

from nodgate.cards import escape
from nodgate.cli.common import print_json, print_table
from nodgate.cli.group import Group
from nodgate.cli.learning.replay import backtest
from nodgate.cli.learning.suggestions import suggest
from nodgate.cli.options import config_option, json_option
from nodgate.cli.wording import columns, term

group = Group("policy", help="Look at the policy.")


@group.command()
@config_option
@json_option
def show(config: Path | None, as_json: bool) -> None:
    """Each tool with its risk and policy. `*` stands for any other tool. Needs no service."""
    from nodgate.config.load import load
    from nodgate.policy.review import tool_policies

    tools = tool_policies(load(config, need_token=False).policy())
    if as_json:
        print_json(tools)
        return
    rows = ((row.tool, term(row.risk), row.policy, row.entry, ", ".join(row.rules)) for row in tools)
    heading = columns("policy.heading")
    print_table(heading, ([escape.line(cell, 1000) for cell in row] for row in rows), "")


group.add_command(suggest)
group.add_command(backtest)
