"""The `coding` preset and its code folders, for `init`, `hook install` and `doctor`."""

import os
from collections.abc import Sequence
from pathlib import Path

from nodgate.cli.setup.dialog import Dialog
from nodgate.config import locate
from nodgate.config.edit import APPROVAL, Draft
from nodgate.config.settings import Settings

CODING = "coding"
PRESETS = (*APPROVAL, "presets")


def _absolute(folder: str | Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(folder)))


def _is_too_wide(folder: Path) -> bool:
    return folder == folder.parent or Path.home().resolve().is_relative_to(folder)


def _is_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git")


def present_repository() -> Path | None:
    """A home folder that is kept in git is none."""
    here = Path.cwd()
    found = next(filter(_is_repository, (here, *here.parents)), None)
    return found if found and not _is_too_wide(found) else None


def _folder_of_repositories() -> Path | None:
    here = Path.cwd()
    return here if not _is_too_wide(here) and any(map(_is_repository, here.glob("*"))) else None


def covers(settings: Settings, folder: Path) -> bool:
    known = (locate.beside(settings.path, path).resolve() for path in settings.approval.workspaces)
    return any(map(folder.resolve().is_relative_to, known))


def are_missing(settings: Settings) -> bool:
    """Then every edit counts as outside the workspaces, and asks."""
    return CODING in settings.approval.presets and not settings.approval.workspaces


def other_warnings(settings: Settings, warnings: list[str]) -> list[str]:
    """Without the one that `are_missing` stands for, which has words of its own."""
    return [
        w for w in warnings if not (are_missing(settings) and w.startswith("security.approval.workspaces:"))
    ]


def _asked(dialog: Dialog, offered: Path | None) -> list[Path]:
    while typed := dialog.ask("workspace.offer" if offered else "workspace.ask", path=offered):
        if typed in ("-", "－"):
            return []
        # A folder that is dragged onto a terminal arrives quoted or escaped.
        if (folder := _absolute(typed.strip("\"'").replace("\\ ", " "))).is_dir():
            return [folder]
        dialog.say("workspace.no_folder", path=folder)
    return [offered] if offered else []


def _chosen(settings: Settings, dialog: Dialog) -> list[Path]:
    """Unasked, folders that somebody has chosen are never widened."""
    repository = present_repository()
    if not settings.approval.workspaces:
        return _asked(dialog, repository or (_folder_of_repositories() if dialog.prompts else None))
    if not repository or covers(settings, repository):
        return []
    if dialog.prompts:
        return _asked(dialog, repository)
    dialog.say("workspace.outside", path=repository)
    return []


def add(draft: Draft, dialog: Dialog, given: Sequence[Path]) -> None:
    """Those given or else, if the config has `coding`, the folder that the operator names."""
    settings = draft.settings()
    folders = given or (_chosen(settings, dialog) if CODING in settings.approval.presets else [])
    for folder in map(_absolute, folders):
        if str(folder) not in (known := draft.settings().approval.workspaces):
            draft.set((*APPROVAL, "workspaces"), [*known, str(folder)])
            dialog.say("workspace.added" if folder.is_dir() else "workspace.added_unseen", path=folder)
    if are_missing(draft.settings()):
        dialog.say("workspace.missing")
