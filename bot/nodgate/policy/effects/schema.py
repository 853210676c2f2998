"""Reading the table. The same schema serves the built-in files and a user's own entries."""

import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from nodgate.core.effects import EFFECTS
from nodgate.policy.effects.arguments import Operand, Pattern
from nodgate.policy.effects.described import EXACT, Described

Entry = Mapping[str, Sequence[str]]
Table = Mapping[str, Entry]

_FOLDER = Path(__file__).with_name("table")
_OPTION_LISTS = ("valued", "target", "sql", "method")
_SETTINGS = (*_OPTION_LISTS, "starts", "preview", "exact", "narrow", "launches", "otherwise")


@cache
def read(name: str) -> dict[str, Any]:
    return tomllib.loads((_FOLDER / f"{name}.toml").read_text("utf-8"))


def by_program(*tables: Table) -> dict[str, list[Entry]]:
    entries: dict[str, list[Entry]] = {}
    for table in tables:
        for names, entry in table.items():
            for name in names.lower().split():
                entries.setdefault(name, []).append(entry)
    return entries


@cache
def built_in() -> dict[str, list[Entry]]:
    names = sorted({path.stem for path in _FOLDER.glob("*.toml")} - {"labels", "signs"})
    return by_program(*map(read, names))


@cache
def labelled(key: str) -> Described:
    """What a key of an entry stands for: an effect, or a label and its effect."""
    label = read("labels")[key]
    return Described(label.get("effect", key), EXACT, None if key in EFFECTS else key, "critical" in label)


def label_text(key: str, language: str) -> str:
    """The card's words for a label or an effect, in "en" or "zh"."""
    return str(read("labels")[key][language])


def check(table: Mapping[str, object]) -> None:
    """Raises ValueError, with words for the user, unless the table follows the schema."""
    for names, entry in table.items():
        if not isinstance(entry, Mapping):
            raise ValueError(f"{names!r} must be a table")
        for key, texts in entry.items():
            if key not in _SETTINGS and key not in read("labels"):
                raise ValueError(f"{names!r}: {key!r} is none of {', '.join((*read('labels'), *_SETTINGS))}")
            if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
                raise ValueError(f"{names!r}: {key} must be a list of strings")
            if key == "otherwise" and (len(texts) != 1 or texts[0] not in read("labels")):
                raise ValueError(f"{names!r}: otherwise must hold one effect or label")


Rule = tuple[Pattern, Described]


class Program:
    """All the entries for one program, added up."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        merged: dict[str, list[str]] = {}
        for entry in entries:
            for key, texts in entry.items():
                merged.setdefault(key, []).extend(texts)
        valued, self.target, self.sql, self.method = (
            " ".join(merged.pop(key, ())).split() for key in _OPTION_LISTS
        )
        self.valued = frozenset({*valued, *self.target, *self.sql, *self.method})
        self.starts = [Pattern(text) for text in merged.pop("starts", ())]
        self.previews = [Pattern(text) for text in merged.pop("preview", ())]
        self.exact = [Pattern(text) for text in merged.pop("exact", ())]
        self.narrow = [Pattern(text) for text in merged.pop("narrow", ())]
        self.launches = [Pattern(text) for text in merged.pop("launches", ())]
        self.otherwise = labelled(merged.pop("otherwise")[-1]) if "otherwise" in merged else None
        self.rules = [(Pattern(text), labelled(key)) for key, texts in merged.items() for text in texts]
        self._general: list[Rule] = []
        self._by_subcommand: dict[str, list[Rule]] = {}
        for rule in self.rules:
            first = rule[0].words[0] if rule[0].words else None
            if first is None or first.globs:
                self._general.append(rule)
            else:
                for word in first.plain:
                    self._by_subcommand.setdefault(word, []).append(rule)

    def rules_for(self, operands: Sequence[Operand]) -> list[Rule]:
        first = operands[0].text if operands else ""
        return self.rules if first is None else self._by_subcommand.get(first.lower(), []) + self._general
