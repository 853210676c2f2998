"""What import-linter cannot check of the source's layout."""

from collections import Counter
from importlib import import_module

import click

from nodgate.cli import main
from support.processes import ROOT

PACKAGE = ROOT / "bot/nodgate"
FILES = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}


def test_telegram_is_named_only_by_its_adapter_and_where_platforms_are_listed():
    naming = {name for name, path in FILES.items() if "telegram" in path.read_text("utf-8").lower()}
    assert {name for name in naming if not name.startswith("channels/telegram/")} == {
        "config/platforms/__init__.py",
        "config/platforms/telegram.py",
        "protocol/accounts.py",  # An approver's accounts, as /api gives them.
    }


def test_no_folder_holds_more_than_twenty_files():
    sizes = Counter(name.rpartition("/")[0] for name in FILES)
    assert [folder for folder, size in sizes.items() if size > 20] == []


def test_every_command_is_in_one_group_of_the_help():
    modules = [name[13:-3] for name in FILES if name.startswith("cli/commands/") and "__" not in name]
    defined = []
    for module in modules:
        names = vars(import_module(f"nodgate.cli.commands.{module}"))
        found = [names["group"]] if "group" in names else names.values()
        defined += [command.name for command in found if isinstance(command, click.Command)]
    assert sorted(path.rpartition(".")[2] for paths in main.GROUPS.values() for path in paths) == sorted(
        defined
    )
