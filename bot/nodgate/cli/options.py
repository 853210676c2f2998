"""Options that several commands take."""

from pathlib import Path

import click

from nodgate.cli import wording

# Each command says in its own words what is wrong with a file.
PATH = click.Path(path_type=Path, readable=False)


def _config(context: click.Context, _: click.Parameter, given: Path | None) -> Path | None:
    """--config may stand before the command or after it."""
    config: Path | None = given or context.find_root().params.get("config")
    wording.follow(config)
    return config


config_option = click.option(
    "--config",
    "-c",
    type=PATH,
    callback=_config,
    help="The config file. Default: NODGATE_CONFIG, or the user's.",
)
channel_option = click.option("--channel", help="The chat platform. Default: the one in use.")
workspace_option = click.option(
    "--workspace",
    multiple=True,
    type=PATH,
    help="A code folder, in which agents edit unasked. Default: this repository.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="I have read all of it: do not ask.")
