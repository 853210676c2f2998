"""The `when` of a rule: a CEL expression over `args`, `tool`, `agent`, `lifts`, `effect` and `now`."""

import math
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Literal
from unicodedata import is_normalized, normalize

from nodgate.core import hours, times, tool_names
from nodgate.policy.values import nearest
from nodgate.text.secrets import map_text

_VARIABLES = ("args", "tool", "agent", "lifts", "effect", "now")
_FUNCTIONS = (
    *("size", "contains", "startsWith", "endsWith", "matches", "max", "min", "type", "dyn"),
    *("int", "uint", "double", "string", "bytes", "timestamp", "duration"),
    *("getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"),
    *("getHours", "getMinutes", "getSeconds", "getMilliseconds"),
)
_STRING = r"|".join(
    rf"[bB]?[rR]{quote}.*?{quote}|{quote}(?:\\.|[^\\])*?{quote}" for quote in ('"""', "'''", '"', "'")
)
_TOKEN = re.compile(rf"{_STRING}|//[^\n]*|[=!<>]=|&&|\|\||\w+|\S", re.DOTALL)
_BOUND = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|map|filter)\(\s*(\w+)")
_MISREAD_TIME = re.compile(
    r'(?<![\w.])now(?:\.\w++(?!\()|[=!<>]=?[\d"]|\.\w+\((?:"")?\)(?:[=!<>]=?| in \[)")'
)
_TIME_PARTS = {name for name in _FUNCTIONS if name.startswith("get")}
_RELATIONS = {"==", "!=", "in", "<", "<=", ">", ">="}
_CLOSING = {")", "]", "}", ""}
_LOOSER = {"&&", "||", "?", ":", ",", *_CLOSING}


class Condition:
    def __init__(self, source: str) -> None:
        """Raises ValueError."""
        import cel

        try:
            written = cel.compile(source)
            tokens = [token for token in _TOKEN.findall(source) if not token.startswith("//")]
            self._program = cel.compile(_strict(iter(_zoned(tokens))))
        except ValueError as error:
            detail = str(error).rpartition("ERROR: <input>:")[2].partition("\n")[0]
            raise ValueError(
                f"is not valid CEL ({detail}); compare with ==, and join with && or ||"
            ) from None
        for zone in _zones(tokens).values():
            hours.zone(zone[1:-1])
        code = re.sub(_STRING, '""', "".join(f" {t} " if t == "in" else t for t in tokens), flags=re.DOTALL)
        variables = set(written.variables()) - set(_BOUND.findall(code))
        for name in variables.difference(_VARIABLES):
            if not name.startswith("@"):
                raise ValueError(
                    f"knows only args, tool, agent, lifts, effect and now; write args.{name}, "
                    "or put text in quotes"
                )
        for name in written.functions():
            if name.isalpha() and name not in _FUNCTIONS:
                raise ValueError(f"has no function {name}{nearest(name, _FUNCTIONS)}")

        self.names_lifts = "lifts" in variables
        self.names_effect = "effect" in variables
        self.names_now = "now" in variables
        if self.names_now and _MISREAD_TIME.search(code):
            raise ValueError('reads `now` by functions that give numbers, as in now.getHours("UTC") >= 17')
        self._functions = {"among": _among} | ({"inZone": _in_zone} if _zones(tokens) else {})
        self._form: Literal["NFC", "NFD"] | None = (
            None if source.isascii() else "NFC" if is_normalized("NFC", source) else "NFD"
        )
        texts = [token[1:-1] for token in tokens if token[0] in "'\"" and len(token) > 2]
        self._tools = texts if "tool" in written.variables() else []
        uses = re.findall(r"\bargs\b(?:\.(\w++)(?!\())?", code)
        self._names = None if "" in uses else set(uses)

    def holds(self, arguments: Mapping[str, Any], **texts: Any) -> bool | None:
        """`texts` are the other variables. None when it cannot be evaluated."""
        if self.names_now:
            texts["now"] = datetime.fromtimestamp((texts.get("now") or times.now()) / 1000, UTC)
        names = arguments if self._names is None else self._names
        used = {name: arguments[name] for name in names if name in arguments}
        # A number that CEL cannot hold is tried as the nearest on either side, and the answers must agree.
        inexact: list[object] = []
        answer = self._evaluate(_for_cel(used, -math.inf, inexact), texts)
        if inexact and (len(inexact) > 1 or answer != self._evaluate(_for_cel(used, math.inf, []), texts)):
            return None
        return answer

    def holds_in_any_form(self, arguments: Mapping[str, Any], **texts: Any) -> bool | None:
        """For what restricts: also with the tool's name and accents in the condition's own spelling."""
        answer = self.holds(arguments, **texts)
        for tool in {tool_names.spelt_as(texts["tool"], text) for text in self._tools} - {texts.get("tool")}:
            answer = answer or self.holds(arguments, **texts | {"tool": tool}) or answer
        if answer or not (form := self._form):
            return answer
        return self.holds(map_text(dict(arguments), lambda text, _: normalize(form, text)), **texts) or answer

    def _evaluate(self, arguments: object, texts: Mapping[str, Any]) -> bool | None:
        try:
            answer = self._program.execute({"args": arguments, **texts, **self._functions})
        except BaseException as error:
            if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
                raise
            return None
        return answer if isinstance(answer, bool) else None


def _zones(tokens: list[str]) -> dict[int, str]:
    """Each quoted time zone, by the place of the function that takes it."""
    return {
        place: tokens[place + 2]
        for place, token in enumerate(tokens[:-3])
        if token in _TIME_PARTS and tokens[place + 2][0] in "'\"" and tokens[place + 3] == ")"
    }


def _zoned(tokens: list[str]) -> list[str]:
    """The library lacks CEL's `getHours(zone)`, so that becomes `inZone(zone).getHours()`."""
    rewritten = list(tokens)
    for place, zone in _zones(tokens).items():
        rewritten[place], rewritten[place + 2] = f"inZone({zone}).{tokens[place]}", ""
    return [token for token in rewritten if token]


def _in_zone(moment: datetime, zone: str) -> datetime:
    local = moment.astimezone(hours.zone(zone))
    return local.replace(tzinfo=UTC)  # Only its clock and calendar are read.


def _strict(tokens: Iterator[str]) -> str:
    """Up to the closing bracket, with `among` for each equality. To CEL itself, ["prod"] != "prod"."""
    done, left, relation, operand = "", "", "", ""
    while True:
        token = next(tokens, "")
        if token not in _RELATIONS and token not in _LOOSER:
            operand += token + (_strict(tokens) if token in "([{" else "")
            continue
        if relation in ("==", "!=", "in") and "null" not in (left.strip(), operand):
            choices = operand if relation == "in" else f"[{operand}]"
            # A condition that is null is an error.
            left = f"(among({left}, {choices}) ? {'false : true' if relation == '!=' else 'true : false'})"
        else:
            left = f"{left} {relation} {operand}"
        relation, operand = token, ""
        if token in _LOOSER:
            done, left, relation = f"{done}{left} {token}", "", ""
        if token in _CLOSING:
            return done


def _among(value: object, choices: object) -> bool | None:
    """None if it is of another type than any of them."""

    def kind(item: object) -> type:
        return float if type(item) is int else type(item)

    if not isinstance(choices, list | dict):
        return None
    alike = [choice for choice in choices if kind(choice) is kind(value)]
    return value in alike if alike or not choices else None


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
