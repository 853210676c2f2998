"""The decorator that puts a function behind the gate."""

import functools
import inspect
import logging
import sys
from collections.abc import Awaitable, Callable, Collection, Coroutine, Mapping
from types import SimpleNamespace
from typing import Any, Protocol, TypeAlias, TypedDict, TypeVar, cast, get_type_hints

from nodgate.client import frameworks, telling
from nodgate.client.decision import Decision, Denied
from nodgate.core import jsonvalue, secrets
from nodgate.core.errors import NodgateError
from nodgate.core.request import Rollback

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

    def __init__(self, bound: inspect.BoundArguments, hints: dict[str, Any], hidden: set[str]) -> None:
        bound.apply_defaults()
        self._hints = hints
        self.bound = bound
        parameters = bound.signature.parameters
        self._rest = next((name for name, p in parameters.items() if p.kind is p.VAR_KEYWORD), None)
        self._hidden = hidden | {
            name for name, value in bound.arguments.items() if frameworks.is_context(type(value))
        }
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
            elif name not in self.shown or jsonvalue.digest(approved[name]) != jsonvalue.digest(
                self.shown[name]
            ):
                holder[name] = self._typed(name, name if named else self._rest or "", approved[name])

    def _typed(self, name: str, parameter: str, value: object) -> object:
        """A person's change is JSON, and the function may expect a Decimal, a Path or a model."""
        import pydantic

        hint = self._hints.get(parameter, Any)
        if self.bound.signature.parameters[parameter].kind is inspect.Parameter.VAR_POSITIONAL:
            hint = tuple[hint, ...]  # type: ignore[valid-type]
        try:
            return pydantic.TypeAdapter(hint).validate_json(jsonvalue.encode(value), strict=True)
        except (pydantic.ValidationError, pydantic.PydanticUserError):
            raise ValueError(f"the change to {name!r} is not of the type that it takes") from None

    async def run(self, function: Callable[..., Any], can_await: bool) -> Any:
        result = function(*self.bound.args, **self.bound.kwargs)
        if can_await:
            return await result if inspect.isawaitable(result) else result
        if inspect.iscoroutine(result):
            result.close()
            raise TypeError("A plain function gave a coroutine, whose end is unknown. Guard an `async def`.")
        return result


def _hints(function: Callable[..., Any]) -> dict[str, Any]:
    """Each by itself, since a name that is imported only for type checkers must not cost the others."""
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


def _check(function: Callable[..., Any], can_block: bool, rollback: object) -> None:
    if not (inspect.isfunction(function) or inspect.ismethod(function) or inspect.isbuiltin(function)) or (
        frameworks.is_registered(function)
    ):
        raise TypeError("guard takes the function itself. Put it below any other decorator, next to `def`.")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("A generator cannot be guarded, since it runs after its call has returned.")
    if not inspect.iscoroutinefunction(function) and (not can_block or inspect.iscoroutinefunction(rollback)):
        raise TypeError("A plain function is guarded by a SyncGate, and has a plain rollback.")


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
    rollback, ignore = settings.get("rollback"), settings.get("ignore", ())
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)

    def decorate(function: F) -> F:
        _check(function, block is not None, rollback)
        name, is_async = tool or function.__name__, inspect.iscoroutinefunction(function)
        signature = inspect.signature(function)
        parameters = signature.parameters
        if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()) and ignored - parameters.keys():
            raise TypeError(
                f"{function.__name__} has no parameter {min(ignored - parameters.keys())!r} to ignore."
            )

        @functools.cache  # At the first call, when the names in its annotations exist.
        def shape() -> tuple[dict[str, Any], set[str]]:
            hints = _hints(function)
            injected = {parameter for parameter, hint in hints.items() if frameworks.is_injected(hint)}
            return hints, ignored | injected | {"self", "cls"}.intersection(list(parameters)[:1])

        async def at_gate(work: Coroutine[Any, Any, T]) -> T:
            return cast(T, await bridge(work) if is_async or block is None else block(work))

        async def approval(call: _Call, caller: frameworks.ToolCall | None) -> Decision:
            asked: dict[str, Any] = {"accept_edits": True, "has_rollback": rollback is not None}
            asked |= _from_framework(caller, name, call.shown) if caller else {}
            for option, value in options.items():
                asked[option] = value(*call.bound.args, **call.bound.kwargs) if callable(value) else value
            decision = await at_gate(request(name, call.shown, **asked))
            if not decision:
                raise Denied(decision)
            try:
                call.become(decision.arguments)
            except ValueError as misfit:
                await at_gate(telling.report(decision, "failed", f"Not run: {misfit}."))
                raise Denied(decision, f"{name} was not run: {misfit}.") from None
            return decision

        async def guarded(*args: Any, **kwargs: Any) -> Any:
            caller = frameworks.tool_call(sys._getframe(1), function, args)
            call = _Call(signature.bind(*args, **kwargs), *shape())
            try:
                decision = await approval(call, caller)
            except (Denied, NodgateError) as refusal:
                if caller is None:
                    raise
                if isinstance(refusal, Denied):
                    return caller.refuse(str(refusal))
                log.warning("%s", why := telling.not_run(name, refusal))
                return caller.refuse(why)
            try:
                result = await call.run(function, is_async)
            except BaseException as error:
                undone: Rollback | None = None
                try:
                    if rollback:
                        undone = "failed"
                        await call.run(rollback, is_async)
                        undone = "succeeded"
                except Exception as second:
                    log.error("The rollback of %s failed: %s", name, secrets.mask(repr(second)))
                finally:
                    cause = f"{type(error).__name__}: {error}".removesuffix(": ")
                    await at_gate(telling.report(decision, "failed", cause, undone))
                raise
            await at_gate(telling.report(decision, "succeeded"))
            note = caller and telling.edit_note(decision)
            return caller.tell(result, note) if caller and note else result

        def blocking(*args: Any, **kwargs: Any) -> Any:
            # Around a plain function nothing in `guarded` suspends, so one step runs it to its end.
            try:
                guarded(*args, **kwargs).send(None)
            except StopIteration as end:
                return end.value
            except RuntimeError as error:
                if str(error) == "coroutine raised StopIteration" and error.__cause__:
                    raise error.__cause__ from None
                raise

        return cast(F, functools.wraps(function)(guarded if is_async else blocking))

    return decorate


def _from_framework(caller: frameworks.ToolCall, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """A replayed step comes with the same key, and so finds its own request, spent if it has run."""
    return {
        "key": caller.id and jsonvalue.digest([caller.scope, caller.id, tool, arguments]),
        "session_id": caller.session if 0 < len(caller.session or "") <= 256 else None,
    }
