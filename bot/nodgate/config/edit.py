"""Changes to the config file that keep its comments, and leave it whole and valid or untouched."""

import codecs
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from nodgate.config import load, locate, state
from nodgate.config.settings import Settings
from nodgate.errors import ConfigError

Key = tuple[str, ...]

APPROVAL = ("security", "approval")
CHANNELS = (*APPROVAL, "notification", "channels")


class Draft:
    """The file is read again at each use, so that what was saved in an editor meanwhile is kept."""

    def __init__(self, given: locate.ConfigPath) -> None:
        self.path = locate.config_file(given) or locate.default_config()
        self.changes: dict[Key, object] = {}
        """None removes a key or a table."""

    def _source(self) -> Path:
        return self.path if os.path.lexists(self.path) else locate.shipped("config.toml")

    def _data(self) -> dict[str, Any]:
        data = locate.read_toml(self._source())
        for key, value in self.changes.items():
            table = data
            for name in key[:-1]:
                if not isinstance(table := table.setdefault(name, {}), dict):
                    raise ConfigError(self.path, [f"{name}: must be a table"])
            table.pop(key[-1], None)
            if value is not None:
                table[key[-1]] = value
        return data

    def _parse(self, *, need_people: bool) -> Settings:
        try:
            return load.parse(self._data(), self.path, need_token=False, need_people=need_people)
        except ConfigError as error:
            if not self.changes:
                raise
            raise ConfigError(f"With that change, {self.path}", error.faults) from None

    def settings(self) -> Settings:
        """As they would be. What set-up is about to add, a token and an approver, may still be missing."""
        return self._parse(need_people=False)

    def check(self, key: Key, value: object) -> None:
        """Raises ConfigError if the file could not take this change, which is not kept."""
        trial = Draft(self.path)
        trial.changes = self.changes | {key: value}
        trial.settings()

    def set(self, key: Key, value: object) -> None:
        self.check(key, value)
        self.changes[key] = value

    def save(self, files: Mapping[Path, str] = {}) -> Settings:
        """`files` are private ones that the config names, and so are written before it."""
        settings = self._parse(need_people=True)
        settings.policy()
        original = self._source().read_bytes()
        text = self._source().read_text("utf-8-sig")
        for key, value in self.changes.items():
            text = _remove(text, key) if value is None else _set(text, key, value)
        if load.parse(tomllib.loads(text), self.path, need_token=False).model_dump() != settings.model_dump():
            keys = ", ".join(".".join(key) for key in self.changes)
            raise ConfigError(self.path, [f"its layout cannot be edited safely; change {keys} by hand"])
        text = text.replace("\n", "\r\n") if b"\r\n" in original else text
        mark = codecs.BOM_UTF8 if original.startswith(codecs.BOM_UTF8) else b""
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            for path, content in files.items():
                state.replace(path, content.encode(), private=True)
            # A proxy's address may hold a password.
            state.replace(
                self.path, mark + text.encode(), private=any(key[-1] == "proxy" for key in self.changes)
            )
        except OSError as error:
            raise ConfigError(self.path, [f"{error.filename} cannot be written: {error.strerror}"]) from None
        return settings


def _header(text: str, table: Key) -> re.Match[str] | None:
    names = r"[ \t]*\.[ \t]*".join(f"[\"']?{re.escape(name)}[\"']?" for name in table)
    return re.search(rf"^[ \t]*\[[ \t]*{names}[ \t]*\][ \t]*(#.*\n|\n)", text, re.MULTILINE)


def _find(table: Any, key: Key) -> Any:
    for name in key:
        table = None if table is None else table.get(name)
    return table


def _set(text: str, key: Key, value: object) -> str:
    document = tomlkit.parse(text)
    present = _find(document, key)
    if present == value:
        return text
    if present is None and (header := _header(text, key[:-1])):
        # The library would add it below commented examples, to be captured by the first one put to use.
        return text[: header.end()] + tomlkit.dumps({key[-1]: value}) + text[header.end() :]
    depth = max(depth for depth in range(len(key)) if _find(document, key[:depth]) is not None)
    holder = _find(document, key[:depth])
    inline = isinstance(holder, tomlkit.items.InlineTable)
    if depth < len(key) - 1 and not inline:
        table = ".".join(tomlkit.key(name).as_string() for name in key[:-1])
        return f"{text.rstrip()}\n\n[{table}]\n{tomlkit.dumps({key[-1]: value})}".lstrip()
    for name in reversed(key[depth + 1 :]):
        value = {name: value}
    holder[key[depth]] = value
    return tomlkit.dumps(document)


def _remove(text: str, key: Key) -> str:
    document = tomlkit.parse(text)
    present = _find(document, key)
    if present is None:
        return text
    if header := _header(text, key):
        # To the library, the comments above the next table belong to this one, and would go with it.
        for name in list(present):
            del present[name]
        return text[: header.start()] + tomlkit.dumps(document)[header.start(1) :].lstrip("\n")
    del _find(document, key[:-1])[key[-1]]
    return tomlkit.dumps(document)
