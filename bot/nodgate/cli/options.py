"""Options that several commands take."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from nodgate.cli import wording

# Each command says in its own words what is wrong with a file.
PATH = click.Path(path_type=Path, readable=False)


def _config(context: click.Context, _: click.Parameter, given: Path | None) -> Path | None:
    """--config may stand before the command or after it."""
    config: Path | None = given or context.find_root().params.get("config")
    context.meta["config"] = config
    wording.follow(config)
    return config


def given_config() -> Path | None:
    """The value of --config."""
    config: Path | None = click.get_current_context().meta["config"]
    return config


_config_option = partial(
    click.option,
    "--config",
    "-c",
    type=PATH,
    callback=_config,
    help="The config file. Default: NODGATE_CONFIG, or the user's.",
)


class Command(click.Command):
    """Takes --config, by which it finds the service. Only with `config_option` does it get the path."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not any(parameter.name == "config" for parameter in self.params):
            _config_option(expose_value=False)(self)


config_option = _config_option()
channel_option = click.option("--channel", help="The chat platform. Default: the one in use.")
workspace_option = click.option(
    "--workspace",
    multiple=True,
    type=PATH,
    help="A code folder, in which agents edit unasked. Default: this repository.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="I have read all of it: do not ask.")
