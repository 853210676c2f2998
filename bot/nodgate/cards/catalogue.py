"""The words of one language."""

import string
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from nodgate.cards.text import Text, join, quote
from nodgate.config import locate
from nodgate.core.autonomy import LEVELS
from nodgate.errors import ConfigError, NodgateError

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def _flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


@cache
def _shipped_words(name: Path) -> dict[str, str]:
    return dict(_flatten(locate.read_toml(locate.shipped("templates") / name)))


def placeholders(text: str) -> set[tuple[str, str | None, str | None]]:
    return {(name, style, how) for _, name, style, how in string.Formatter().parse(text) if name is not None}


def _fault(key: str, text: object, shipped: dict[str, str]) -> str | None:
    if key not in shipped:
        return "unknown key"
    if not isinstance(text, str) or not text.strip():
        return "must be text, and not empty"
    try:
        if placeholders(text) <= placeholders(shipped[key]):
            return None
    except ValueError as error:
        return str(error)
    return f"may use only the placeholders in: {shipped[key]}"


class Catalogue:
    def __init__(self, language: str, template_dir: Path | None = None, folder: str = "locales") -> None:
        self.language = language
        name = Path(folder, f"{language}.toml")
        self.words = _shipped_words(name).copy()
        if template_dir and (template_dir / name).exists():
            own = dict(_flatten(locate.read_toml(template_dir / name)))
            if faults := [
                f"{k}: {fault}" for k, text in own.items() if (fault := _fault(k, text, self.words))
            ]:
                raise ConfigError(template_dir / name, faults)
            self.words |= own

    def __call__(self, key: str, /, **fields: object) -> Text:
        return Text(self.words[key].format_map({name: quote(value) for name, value in fields.items()}))

    def duration(self, milliseconds: int) -> Text:
        """In at most two units, and to the nearest minute from two minutes up."""
        seconds = max(0, round(milliseconds / 1000))
        step = 3600 if seconds >= 86400 else 60 if seconds >= 120 else 1
        seconds = round(seconds / step) * step
        parts = []
        for unit, length in _UNITS:
            count, seconds = divmod(seconds, length)
            if count:
                parts.append(self(f"duration.{unit}", count=count))
        return Text(" ".join(parts) or self("duration.second", count=0))

    def level(self, number: int) -> Text:
        return Text(f"{number} {self('level.' + LEVELS[number].name)}")

    def cause(self, cause: str | None) -> Text:
        return self(f"cause.{cause}") if f"cause.{cause}" in self.words else quote(cause)


@cache
def shipped(language: str, folder: str) -> Catalogue:
    """For words that no template folder overrides."""
    return Catalogue(language, folder=folder)


def translated(error: NodgateError, language: str) -> Text | None:
    """None where the error's own message, which is English, is to be shown."""
    if language == "en":
        return None
    t = shipped(language, "refusals")
    if error.key is None:
        return t(key, message=error.message) if (key := f"other.{error.code}") in t.words else None

    def field(name: str, value: object) -> Text:
        if isinstance(value, tuple):
            return join(t("word.or"), (field(name, alternative) for alternative in value))
        if name == "cause":
            return shipped(language, "locales").cause(str(value))
        return t(f"word.{value}") if name in ("status", "role", "roles") else quote(value)

    return t(error.key, **{name: field(name, value) for name, value in error.fields.items()})
