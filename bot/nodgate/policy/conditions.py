"""The `when` of a rule: a CEL expression over `args`, `tool` and `agent`."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from nodgate.policy.values import nearest

_VARIABLES = ("args", "tool", "agent")
_FUNCTIONS = (
    *("size", "contains", "startsWith", "endsWith", "matches", "max", "min", "type", "dyn"),
    *("int", "uint", "double", "string", "bytes", "timestamp", "duration"),
    *("getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"),
    *("getHours", "getMinutes", "getSeconds", "getMilliseconds"),
)
_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_BOUND = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|map|filter)\(\s*(\w+)")
_FIELD = r"(?<![\w.(])\(*args(?P<path>(?:\.\w+)+)"
_LITERAL = r"""(?P<literal>["']|-?\d|true\b|false\b)"""
_COMPARISONS = (
    re.compile(rf"{_FIELD}\s*(?:==|!=|in\s*\[)\s*{_LITERAL}"),
    re.compile(rf"(?<![\w.]){_LITERAL}[\d.\"]*\s*(?:==|!=)\s*{_FIELD}(?![\w.(\[])"),
)
_NUMBER = (int, float, Decimal)


class Condition:
    def __init__(self, source: str) -> None:
        """Raises ValueError."""
        import cel

        try:
            self._program = cel.compile(source)
        except ValueError as error:
            detail = str(error).rpartition("ERROR: <input>:")[2].partition("\n")[0]
            raise ValueError(
                f"is not valid CEL ({detail}); compare with ==, and join with && or ||"
            ) from None
        code = _STRING.sub('""', source)
        for name in set(self._program.variables()) - {*_VARIABLES, *_BOUND.findall(code)}:
            if not name.startswith("@"):
                raise ValueError(f"knows only args, tool and agent; write args.{name}, or put text in quotes")
        for name in self._program.functions():
            if name.isalpha() and name not in _FUNCTIONS:
                raise ValueError(f"has no function {name}{nearest(name, _FUNCTIONS)}")

        uses = re.findall(r"\bargs\b(?:\.(\w++)(?!\())?", code)
        self._names = None if "" in uses else set(uses)
        # To CEL, "5" != 5 and ["prod"] != "prod". Here they are of the wrong type.
        self._types: dict[tuple[str, ...], set[type]] = {}
        for found in (found for regex in _COMPARISONS for found in regex.finditer(code)):
            kinds = (str,) if found["literal"] == '"' else (bool,) if found["literal"].isalpha() else _NUMBER
            self._types.setdefault(tuple(found["path"].split(".")[1:]), set()).update(kinds)
        if "null" in code:
            for allowed in self._types.values():
                allowed.add(type(None))

    def holds(self, arguments: Mapping[str, Any], tool: str, agent: str) -> bool | None:
        """None when it cannot be evaluated."""
        for path, kinds in self._types.items():
            value: Any = arguments
            for name in path:
                value = value.get(name, ...) if isinstance(value, Mapping) else ...
            if value is not ... and type(value) not in kinds:
                return None
        names = arguments if self._names is None else self._names
        used = {name: arguments[name] for name in names if name in arguments}
        # A number that CEL cannot hold is tried as the nearest on either side, and the answers must agree.
        inexact: list[object] = []
        answer = self._evaluate(_for_cel(used, -math.inf, inexact), tool, agent)
        if inexact and (
            len(inexact) > 1 or answer != self._evaluate(_for_cel(used, math.inf, []), tool, agent)
        ):
            return None
        return answer

    def _evaluate(self, arguments: object, tool: str, agent: str) -> bool | None:
        try:
            answer = self._program.execute({"args": arguments, "tool": tool, "agent": agent})
        except BaseException as error:
            if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
                raise
            return None
        return answer if isinstance(answer, bool) else None


def _for_cel(value: Any, towards: float, inexact: list[object]) -> Any:
    if isinstance(value, dict):
        return {key: _for_cel(item, towards, inexact) for key, item in value.items()}
    if isinstance(value, list):
        return [_for_cel(item, towards, inexact) for item in value]
    if isinstance(value, Decimal) or (isinstance(value, int) and not -(2**63) <= value < 2**63):
        number = float(Decimal(value))
        if Decimal(repr(number)) == value:
            return number
        inexact.append(value)
        return math.nextafter(number, towards)
    return value
