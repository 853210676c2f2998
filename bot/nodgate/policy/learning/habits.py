"""Finds what people keep approving or rejecting, and the narrowest entry that says so."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import takewhile
from typing import Any

from nodgate.core import breadth, grants
from nodgate.core.effects import ALARMING
from nodgate.core.request import RISK_RANK, RISKS, Detail, highest
from nodgate.core.request_fields import Risk
from nodgate.core.verdict import Verdict
from nodgate.disk import slashed
from nodgate.policy import host_guards
from nodgate.policy.effects import Effects
from nodgate.policy.learning.backtest import was_approved
from nodgate.text import secrets

MOST_HABITS = 5000
FEW_VALUES = 3
REJECTIONS = 3

# With any other effect the next arguments decide, so only the very same line is suggested.
_BY_PREFIX = ("read", "edit", "run", "fetch")
_WORD = re.compile(r"[\w./:=@%+,-]+")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_IDENTIFIER = re.compile(r"(?:.*_)?(?:p?id|number)|.*[a-z]I[dD]")
_PATH_ARGUMENTS = ("file_path", "path")

_runs_code = Effects().runs_code

Key = tuple[str, str, Any, str]
"""A tool, what its calls have in common (line, prefix, folder, shape or tool), that thing, its effect."""


@dataclass
class _Values:
    """Of one argument, in constant space."""

    few: set[str] | None = field(default_factory=set)
    bounds: tuple[Any, Any] | None = None
    numeric: bool = True

    def add(self, value: Any, name: str) -> None:
        number = type(value) in (int, float, Decimal) and abs(value) < 2**53
        # Between two IDs lie other people's things, not smaller amounts.
        self.numeric &= number and not _IDENTIFIER.fullmatch(name)
        if self.numeric:
            self.bounds = min(value, *self.bounds or [value]), max(value, *self.bounds or [value])
        literal = (isinstance(value, int) and abs(value) < 2**53) or (
            isinstance(value, str) and _quotable(value, name)
        )
        if self.few is not None:
            self.few.add(json.dumps(value, ensure_ascii=False) if literal else "")
            self.few = self.few if literal and len(self.few) <= FEW_VALUES else None

    def condition(self, name: str) -> str | None:
        if self.numeric and self.bounds:
            return f"args.{name} >= {self.bounds[0]} && args.{name} <= {self.bounds[1]}"
        if self.few:
            values = ", ".join(sorted(self.few))
            return f"args.{name} == {values}" if len(self.few) == 1 else f"args.{name} in [{values}]"
        return None


@dataclass
class Habit:
    approved: int = 0
    rejected: int = 0
    risk: Risk = "low"
    words: tuple[str, ...] | None = None
    """What all the approved commands start with."""
    varied: bool = False
    names: set[str] = field(default_factory=set)
    """Of the arguments that came with a line."""
    values: dict[str, _Values] = field(default_factory=dict)


def _quotable(text: str, name: str = "") -> bool:
    """Whether it can stand in a config file, for a person to read and for no one to leak."""
    return len(text) <= 300 and text.isprintable() and secrets.mask(text, name) == text


def _literal(text: str) -> bool:
    return _quotable(text) and not re.search(r"[][*?{}!\\]", text)


class Habits:
    def __init__(self) -> None:
        self._habits: dict[Key, Habit] = {}

    def _habit(self, key: Key) -> Habit:
        if key not in self._habits and len(self._habits) >= MOST_HABITS:
            commonest = sorted(self._habits.items(), key=lambda item: -item[1].approved - item[1].rejected)
            self._habits = dict(commonest[: MOST_HABITS // 2])
        return self._habits.setdefault(key, Habit())

    def add(self, call: Detail, verdict: Verdict) -> None:
        """A call that a person decided, and that the present policy would still ask about."""
        # An answer about a host's guard says nothing of the same call within that guard.
        if call.lifts or host_guards.ENTRY in (verdict.entry, *verdict.overridden) or not _literal(call.tool):
            return
        approved = was_approved(call)
        for key, words in _keys(call, verdict):
            habit = self._habit(key)
            habit.approved += approved
            habit.rejected += not approved
            habit.risk = highest(habit.risk, verdict.risk)
            if approved and key[1] == "line":
                habit.names.update(call.arguments)
            if approved and words:
                habit.varied |= habit.words not in (None, words)
                shared = takewhile(
                    lambda pair: pair[0] == pair[1], zip(habit.words or words, words, strict=False)
                )
                habit.words = tuple(word for word, _ in shared)
            for name in key[2] if approved and key[1] == "shape" else ():
                habit.values.setdefault(name, _Values()).add(call.arguments[name], name)

    def allowances(self, approvals: int) -> Iterator[tuple[dict[str, Any], str]]:
        """Rules to try on the history, commonest first, each with the one effect that it allows."""
        for key, habit in sorted(self._habits.items(), key=lambda item: -item[1].approved):
            usual = habit.approved >= approvals and not habit.rejected and habit.risk != "critical"
            if usual and (condition := _condition(key, habit)):
                yield {"tools": [key[0]], **condition, "policy": "auto_approve"}, key[3]

    def warnings(self) -> Iterator[tuple[dict[str, Any], str, Habit]]:
        """Rules that raise the risk of what is rejected at least half the time."""
        for key, habit in sorted(self._habits.items(), key=lambda item: -item[1].rejected):
            tool, kind, common, effect = key
            if (
                habit.rejected >= max(REJECTIONS, habit.approved)
                and habit.risk != "critical"
                and kind in ("prefix", "folder", "tool")
            ):
                where = {
                    "prefix": {"commands": [" ".join(common)]},
                    "folder": {"paths": [f"{common}/*"]},
                    "tool": {},
                }[kind]
                yield (
                    {"tools": [tool], **where, "risk_level": RISKS[max(2, RISK_RANK[habit.risk] + 1)]},
                    effect,
                    habit,
                )


def _keys(call: Detail, verdict: Verdict) -> Iterator[tuple[Key, tuple[str, ...] | None]]:
    tool, arguments, effect = call.tool, call.arguments, verdict.effect
    paths = [arguments[name] for name in _PATH_ARGUMENTS if isinstance(arguments.get(name), str)]
    alone = "command" in arguments and not arguments.keys() - {"command", *grants.REMARKS}
    if alone or ("command" in arguments and not was_approved(call)):
        if isinstance(line := arguments["command"], str) and _quotable(line):
            yield (tool, "line", line, effect), None
        asking = {
            (tool, "prefix", breadth.prefix_of(part, _runs_code), part.effect): part.words
            for part in verdict.parts
            if part.action != "allow"
        }
        yield from ((key, words) for key, words in asking.items() if key[2])
    elif paths and not _runs_code(tool, arguments):
        folder = slashed(os.path.dirname(os.path.normpath(os.path.join(call.cwd or "", paths[0]))))
        if len(paths) == 1 and os.path.isabs(folder) and _literal(folder):
            yield (tool, "folder", folder, effect), None
    else:
        if "command" not in arguments:
            yield (tool, "tool", (), effect), None
        if len(arguments) <= 20 and all(map(_NAME.fullmatch, arguments)):
            yield (tool, "shape", tuple(sorted(arguments)), effect), None


def _condition(key: Key, habit: Habit) -> dict[str, Any] | None:
    tool, kind, common, effect = key
    same_effect = f'effect == "{effect}"'
    if kind == "line":
        # Further arguments, such as `args` or `env`, would make another command of it.
        only = f"args.all(name, name in {json.dumps(sorted(habit.names))})"
        return {"when": f"args.command == {json.dumps(common, ensure_ascii=False)} && {only}"}
    if kind == "prefix" and habit.varied and effect in _BY_PREFIX:
        words = habit.words or common
        plain = all(map(_WORD.fullmatch, words)) and _quotable(" ".join(words))
        return {"commands": [" ".join(words if plain else common)], "when": same_effect}
    if kind == "folder" and common.count("/") >= 3 and effect not in ALARMING:  # Deeper than a home folder.
        return {"paths": [f"{common}/*"], "when": same_effect}
    if kind == "shape":
        known = [values.condition(name) for name, values in habit.values.items()]
        # With no argument pinned down, it would be the whole tool.
        mild = habit.risk != "high" and effect not in ALARMING and not _runs_code(tool, habit.values)
        if all(known) or (mild and any(known)):
            free = (
                f"has(args.{name})"
                for name, condition in zip(habit.values, known, strict=True)
                if not condition
            )
            pinned = [f"size(args) == {len(common)}", *filter(None, known), *free]
            return {"when": " && ".join(pinned if all(known) else [*pinned, same_effect])}
    return None
