"""Offers the `coding` preset, without which every read of a file would ask."""

import sys
from pathlib import Path

import typer

from nodgate.cli.common import with_approver
from nodgate.config import edit
from nodgate.errors import NodgateError
from nodgate.policy import presets

NAME = "coding"


def offer(config: Path | None, wanted: bool | None) -> None:
    if wanted is False:
        return
    draft = edit.Draft(config)
    approval = draft.settings().approval
    if NAME in approval.presets:
        return
    print(f"\n{NAME}: {presets.available()[NAME]}.")
    if wanted is None and not sys.stdin.isatty():
        print(f"To add this preset to {draft.path}, run the same command with --preset.")
        return
    if not (wanted or typer.confirm(f"Add the `{NAME}` preset?", default=True)):
        return
    draft.set((*edit.APPROVAL, "presets"), [*approval.presets, NAME])
    draft.save()
    print(f"Added it to {draft.path}.")
    if not approval.workspaces:
        print('Name your code folders there too, under [security.approval]: workspaces = ["~/code"]')
    try:
        with_approver(config, lambda approver: approver.call("reload", list[str]))
    except NodgateError:
        print("It takes effect when the service next starts or reloads.")
