"""A guarded function's arguments: as people see them, and as the function takes them once changed."""

import inspect
from collections.abc import Callable, Iterable
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from types import GenericAlias, SimpleNamespace
from typing import Any, cast, get_type_hints
from uuid import UUID

from nodgate.client import frameworks
from nodgate.errors import NodgateError
from nodgate.text import jsonvalue

_JSON_TYPES = (str, int, float, bool, list, dict, type(None))
_PLAIN_VALUES = (Decimal, PurePath, UUID, bytes, date, time, timedelta)


def _same(one: object, other: object) -> bool:
    """As JSON, where 1, 1.0 and true differ."""
    return jsonvalue.digest(one) == jsonvalue.digest(other)


def carries_state(function: Callable[..., Any]) -> bool:
    """A bound method has its object, and a closure its variables. No card shows either."""
    owner = getattr(function, "__self__", None)
    return bool(getattr(function, "__closure__", None)) or not (owner is None or inspect.ismodule(owner))


def _holds_an_object(value: object) -> bool:
    """A card shows an object's fields, but neither its class nor what it keeps private."""
    if type(value) is dict:
        return any(map(_holds_an_object, value.values()))
    if type(value) in (list, tuple, set, frozenset):
        return any(map(_holds_an_object, cast(Iterable[object], value)))
    return type(value) not in _JSON_TYPES and not isinstance(value, _PLAIN_VALUES)


class Call:
    """One call of a guarded function."""

    def __init__(self, bound: inspect.BoundArguments, hints: dict[str, Any], hidden: set[str]) -> None:
        bound.apply_defaults()
        self._hints = hints
        self.bound = bound
        parameters = bound.signature.parameters
        self._rest = next((name for name, p in parameters.items() if p.kind is p.VAR_KEYWORD), None)
        self._hidden = hidden | {
            name for name, value in bound.arguments.items() if frameworks.is_context(type(value))
        }
        first = next(iter(parameters), None)
        if first in ("self", "cls") and type(bound.arguments[first]) not in _JSON_TYPES:
            self._hidden.add(first)
        self.shown: dict[str, Any] = self._arguments()

    @property
    def hides_arguments(self) -> bool:
        given = self._given()
        return given.keys() != self.shown.keys() or _holds_an_object(given)

    def _given(self) -> dict[str, Any]:
        """What `**kwargs` collects stands beside the rest, where rules look for it."""
        named = dict(self.bound.arguments)
        rest = named.pop(self._rest) if self._rest else {}
        named |= {self._rest: rest} if self._rest and named.keys() & rest.keys() else rest
        return named

    def _arguments(self) -> Any:
        return jsonvalue.plain({k: v for k, v in self._given().items() if k not in self._hidden})

    def apply(self, approved: dict[str, Any]) -> None:
        """Switch to exactly the approved arguments. Raises ValueError if that cannot be done."""
        shown = jsonvalue.digest(self.shown)
        try:
            intact = jsonvalue.digest(self._arguments()) == shown
        except NodgateError:
            intact = False
        if not intact:
            raise ValueError("its arguments were changed while it waited")
        if jsonvalue.digest(approved) == shown:
            return
        for name in self.shown.keys() | approved.keys():
            named = name in self.bound.arguments and name != self._rest
            closed = name in self._hidden or name == self._rest
            if closed or not (named or self._rest) or (named and name not in approved):
                raise ValueError(f"the change does not fit its parameter {name!r}")
            holder = self.bound.arguments if named else self.bound.arguments[self._rest or ""]
            if name not in approved:
                del holder[name]
            elif name not in self.shown or not _same(approved[name], self.shown[name]):
                holder[name] = self._typed(name, name if named else self._rest or "", approved[name])

    def _typed(self, name: str, parameter: str, value: object) -> object:
        """A person's change is JSON, and the function may expect a Decimal, a Path or a model."""
        import pydantic

        hint = self._hints.get(parameter, Any)
        if self.bound.signature.parameters[parameter].kind is inspect.Parameter.VAR_POSITIONAL:
            hint = GenericAlias(tuple, (hint, ...))
        try:
            return pydantic.TypeAdapter(hint).validate_json(jsonvalue.encode(value), strict=True)
        except (pydantic.ValidationError, pydantic.PydanticUserError):
            raise ValueError(f"the change to {name!r} is not of the type that it takes") from None

    def run(self, function: Callable[..., Any], can_await: bool) -> Any:
        result = function(*self.bound.args, **self.bound.kwargs)
        if inspect.iscoroutine(result) and not can_await:
            result.close()
            raise TypeError("A plain function gave a coroutine, whose end is unknown. Guard an `async def`.")
        return result


def hints_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Resolved one by one, since a name that is imported only for type checkers would fail them all."""
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    hints: dict[str, Any] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.annotation is not parameter.empty:
            holder = SimpleNamespace(__annotations__={name: parameter.annotation})
            try:
                hints |= get_type_hints(holder, scope, include_extras=True)
            except (NameError, AttributeError, TypeError):
                hints[name] = _Unresolved
    return hints


class _Unresolved:
    """A type that no change fits."""
