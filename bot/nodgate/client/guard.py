"""The decorator that puts a function behind the gate."""

import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Collection, Coroutine, Mapping
from typing import Any, Protocol, TypeAlias, TypedDict, TypeVar, cast, get_type_hints

from nodgate.client.decision import Decision, Denied
from nodgate.core import jsonvalue, secrets
from nodgate.core.errors import NodgateError
from nodgate.core.request import Outcome, Rollback

log = logging.getLogger(__name__)

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
PerCall: TypeAlias = T | Callable[..., T] | None
Block = Callable[[Coroutine[Any, Any, Any]], Any]


class Settings(TypedDict, total=False):
    """Each option of `Gate.request` is a value, or a function that gets the call's own arguments."""

    reason: PerCall[str]
    session_id: PerCall[str]
    key: PerCall[str]
    timeout: PerCall[float | str]
    cwd: PerCall[str]
    context_summary: PerCall[str]
    context: PerCall[Mapping[str, Any]]
    confidence: PerCall[float]
    risk_level: PerCall[str]
    on_behalf_of: PerCall[str]
    accept_edits: bool
    ignore: Collection[str]
    """Parameters that are no part of the call, such as a database session. Nobody sees them."""
    rollback: Callable[..., object]
    """Gets the call's arguments when it has raised."""


class Decorator(Protocol):
    def __call__(self, function: F, /) -> F: ...


class _Call:
    """One call of a guarded function."""

    def __init__(
        self, function: Callable[..., Any], bound: inspect.BoundArguments, ignore: Collection[str]
    ) -> None:
        bound.apply_defaults()
        self.function = function
        self.bound = bound
        parameters = bound.signature.parameters
        self._rest = next((name for name, p in parameters.items() if p.kind is p.VAR_KEYWORD), None)
        self._hidden = {*ignore, *{"self", "cls"}.intersection(list(parameters)[:1])}
        self.shown = self._arguments()

    def _arguments(self) -> dict[str, Any]:
        """What `**kwargs` collects stands beside the rest, where rules look for it."""
        named = dict(self.bound.arguments)
        rest = named.pop(self._rest) if self._rest else {}
        named |= {self._rest: rest} if named.keys() & rest.keys() else rest  # type: ignore[dict-item]
        shown: dict[str, Any] = jsonvalue.plain({k: v for k, v in named.items() if k not in self._hidden})
        return shown

    def become(self, approved: dict[str, Any]) -> None:
        """Take on exactly the approved arguments. Raises ValueError if that cannot be done."""
        if jsonvalue.digest(self._arguments()) != jsonvalue.digest(self.shown):
            raise ValueError("its arguments were changed while it waited")
        if jsonvalue.digest(approved) == jsonvalue.digest(self.shown):
            return
        for name in self.shown.keys() | approved.keys():
            named = name in self.bound.arguments and name != self._rest
            if name in self._hidden or not (named or self._rest) or (named and name not in approved):
                raise ValueError(f"the change does not fit its parameter {name!r}")
            holder = self.bound.arguments if named else self.bound.arguments[self._rest or ""]
            if name not in approved:
                del holder[name]
            elif name not in self.shown or jsonvalue.digest(approved[name]) != jsonvalue.digest(
                self.shown[name]
            ):
                holder[name] = self._typed(name, approved[name]) if named else approved[name]

    def _typed(self, name: str, value: object) -> object:
        """A person's change is JSON, and the function may expect a Decimal, a Path or a model."""
        import pydantic

        try:
            adapter: pydantic.TypeAdapter[Any] = pydantic.TypeAdapter(
                get_type_hints(self.function).get(name, Any)
            )
            return adapter.validate_json(jsonvalue.encode(value), strict=True)
        except (pydantic.ValidationError, pydantic.PydanticUserError, NameError):
            raise ValueError(f"the change to {name!r} is not of the type that it takes") from None

    async def run(self, function: Callable[..., Any]) -> Any:
        result = function(*self.bound.args, **self.bound.kwargs)
        return (
            await result
            if inspect.isawaitable(result) and inspect.iscoroutinefunction(self.function)
            else result
        )


def decorator(
    tool: str | None,
    settings: Settings,
    request: Callable[..., Coroutine[Any, Any, Decision]],
    *,
    block: Block | None,
    bridge: Callable[[Coroutine[Any, Any, Any]], Awaitable[Any]] = lambda work: work,
) -> Decorator:
    """`block` waits for the gate from a plain function, and `bridge` from another event loop than its own."""
    if tool is not None and not isinstance(tool, str):
        raise TypeError('Write @gate.guard("name") or @gate.guard(), with the brackets.')
    if unknown := settings.keys() - Settings.__annotations__.keys():
        raise TypeError(f"guard() has no option {unknown.pop()!r}")
    options = {name: value for name, value in settings.items() if name not in ("ignore", "rollback")}
    rollback = settings.get("rollback")

    def decorate(function: F) -> F:
        is_async = inspect.iscoroutinefunction(function)
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("A generator cannot be guarded, since it runs after its call has returned.")
        if not is_async and (block is None or inspect.iscoroutinefunction(rollback)):
            raise TypeError("A plain function is guarded by a SyncGate, and has a plain rollback.")
        signature = inspect.signature(function)

        async def at_gate(work: Coroutine[Any, Any, T]) -> T:
            return cast(T, await bridge(work) if is_async or block is None else block(work))

        async def report(
            decision: Decision, outcome: Outcome, note: str | None = None, undone: Rollback | None = None
        ) -> None:
            try:
                note = note and note[:2000].encode(errors="replace").decode()
                await at_gate(decision.report(outcome, note, rollback=undone))
            except NodgateError as error:  # The call has run, so its result must not be lost to this.
                log.warning("The outcome of request %s was not recorded: %s", decision.request_id, error)

        async def guarded(*args: Any, **kwargs: Any) -> Any:
            call = _Call(function, signature.bind(*args, **kwargs), settings.get("ignore", ()))
            asked = {
                k: v(*call.bound.args, **call.bound.kwargs) if callable(v) else v for k, v in options.items()
            }
            asked = {"accept_edits": True, "has_rollback": rollback is not None, **asked}
            decision = await at_gate(request(tool or function.__name__, call.shown, **asked))
            if not decision:
                raise Denied(decision)
            try:
                call.become(decision.arguments)
            except ValueError as misfit:
                await report(decision, "failed", f"Not run: {misfit}.")
                raise Denied(decision, f"{decision.request.tool} was not run: {misfit}.") from None
            try:
                result = await call.run(function)
            except BaseException as error:
                undone = await _roll_back(call, rollback) if rollback else None
                await report(
                    decision, "failed", f"{type(error).__name__}: {error}".removesuffix(": "), undone
                )
                raise
            await report(decision, "succeeded")
            return result

        def blocking(*args: Any, **kwargs: Any) -> Any:
            # Around a plain function nothing in `guarded` suspends, so one step runs it to its end.
            try:
                guarded(*args, **kwargs).send(None)
            except StopIteration as end:
                return end.value

        return cast(F, functools.wraps(function)(guarded if is_async else blocking))

    return decorate


async def _roll_back(call: _Call, rollback: Callable[..., object]) -> Rollback:
    try:
        await call.run(rollback)
    except Exception as error:
        log.error("The rollback of %s failed: %s", call.function.__name__, secrets.mask(repr(error)))
        return "failed"
    return "succeeded"
