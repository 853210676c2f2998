"""Offers the `coding` preset, without which every look at a file would ask."""

import sys
from pathlib import Path

import tomlkit
import typer

from nodgate.cli.common import with_approver
from nodgate.config import load, locate, state
from nodgate.core.errors import NodgateError
from nodgate.policy import presets

NAME = "coding"


def offer(config: Path | None, wanted: bool | None) -> None:
    if wanted is False:
        return
    path = locate.config_file(config) or locate.default_config()
    approval = load.load(config, need_token=False).approval
    if NAME in approval.presets:
        return
    print(f"\n{NAME}: {presets.available()[NAME]}.")
    if wanted is None and not sys.stdin.isatty():
        print(f"To add this preset to {path}, run the same command with --preset.")
        return
    if not (wanted or typer.confirm(f"Add the `{NAME}` preset?", default=True)):
        return
    document = tomlkit.loads(path.read_text("utf-8-sig") if path.exists() else "")
    document.setdefault("security", {}).setdefault("approval", {})["presets"] = [*approval.presets, NAME]
    path.parent.mkdir(parents=True, exist_ok=True)
    state.write_private(path.resolve(), tomlkit.dumps(document))
    print(f"Added it to {path}.")
    if not approval.workspaces:
        print('Name your code folders there too, under [security.approval]: workspaces = ["~/code"]')
    try:
        with_approver(config, lambda approver: approver.call("reload", list[str]))
    except NodgateError:
        print("It takes effect when the service next starts or reloads.")
