"""Where each host keeps its settings, and where we keep a hook's token."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from nodgate.cli.hooks.settings_file import SettingsFile
from nodgate.config import locate
from nodgate.text import jsonvalue

_FILES = {"claude": "settings.json", "codex": "hooks.json", "gemini": "settings.json"}


class Place(NamedTuple):
    host: str
    path: Path

    def read(self) -> SettingsFile:
        return SettingsFile(self.path, comments=self.host == "gemini")

    def mentions(self, word: str) -> bool:
        """Works on a file that cannot be parsed, too."""
        try:
            return word.encode() in self.path.read_bytes()
        except OSError:
            return False

    @property
    def private_folder(self) -> Path:
        """For a URL and a token that were given at install. It is the user's, never the project's."""
        return locate.default_state_dir() / "hooks" / f"{self.host}-{jsonvalue.digest(str(self.path))[:12]}"


def find(host: str, project: bool) -> Place:
    if project:
        # For Claude Code the file that is not checked in, since the command names this machine's paths.
        name = "settings.local.json" if host == "claude" else _FILES[host]
        return Place(host, Path.cwd() / f".{host}" / name)
    if host == "gemini":
        folder = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")
    else:
        variable = "CLAUDE_CONFIG_DIR" if host == "claude" else "CODEX_HOME"
        folder = Path(os.environ.get(variable) or Path.home() / f".{host}")
    return Place(host, folder.expanduser().absolute() / _FILES[host])


def everywhere(hosts: Iterable[str]) -> list[Place]:
    return list(dict.fromkeys(find(host, project) for host in hosts for project in (False, True)))
