"""The decorator that puts a function behind the gate."""

import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Collection, Coroutine, Mapping
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, TypeVar, cast

from nodgate.client import frameworks, outcomes
from nodgate.client.binding import Call, carries_state, hints_of
from nodgate.client.decision import Decision, Denied
from nodgate.core.request_fields import Rollback
from nodgate.errors import NodgateError
from nodgate.text import jsonvalue, secrets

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
    again: PerCall[bool]
    timeout: PerCall[float | str]
    cwd: PerCall[str]
    context_summary: PerCall[str]
    context: PerCall[Mapping[str, Any]]
    confidence: PerCall[float]
    risk_level: PerCall[str]
    on_behalf_of: PerCall[str]
    accept_edits: bool
    as_tool: bool | Literal["content_and_artifact"]
    """The function is an agent framework's tool, so a denial or an edit goes to the model as text."""
    tool_of: object
    """The Pydantic AI agent, toolset or capability whose decorator takes the function, or None."""
    ignore: Collection[str]
    """Parameters that are no part of the call, such as a database session. Nobody sees them."""
    rollback: Callable[..., object]
    """Gets the call's arguments when it has raised."""


_OWN_SETTINGS = ("as_tool", "tool_of", "ignore", "rollback")


class Decorator(Protocol):
    def __call__(self, function: F, /) -> F: ...


class _Stopped(Exception):
    """Carries a plain function's StopIteration out of a coroutine, which would make it a RuntimeError."""


def _check(function: Callable[..., Any], can_block: bool, settings: Settings) -> None:
    # Pydantic AI's decorators keep a function and give it back unmarked, so a guard above one would guard
    # nothing. Only the decorator's owner can tell, and so it must be named.
    if frameworks.has_pydantic_ai() and "tool_of" not in settings:
        raise TypeError(
            "This program uses Pydantic AI. Below `@agent.tool` or `@agent.tool_plain`, give guard "
            "`tool_of=agent`. For a function without such a decorator, give it `tool_of=None`."
        )
    owner, rollback = settings.get("tool_of"), settings.get("rollback")
    is_function = inspect.isfunction(function) or inspect.ismethod(function) or inspect.isbuiltin(function)
    if not is_function or (owner is not None and frameworks.pydantic_ai_holds(owner, function)):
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
    options = {name: value for name, value in settings.items() if name not in _OWN_SETTINGS}
    is_pydantic_tool = settings.get("tool_of") is not None
    as_tool = settings.get("as_tool")
    has_artifact = as_tool == "content_and_artifact"
    rollback, ignore = settings.get("rollback"), settings.get("ignore", ())
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)

    def decorate(function: F) -> F:
        _check(function, block is not None, settings)
        name, is_async = tool or function.__name__, inspect.iscoroutinefunction(function)
        signature = inspect.signature(function)
        parameters = signature.parameters
        if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()) and ignored - parameters.keys():
            raise TypeError(
                f"{function.__name__} has no parameter {min(ignored - parameters.keys())!r} to ignore."
            )

        @functools.cache  # At the first call, when the names in its annotations exist.
        def shape() -> tuple[dict[str, Any], set[str]]:
            hints = hints_of(function)
            injected = {parameter for parameter, hint in hints.items() if frameworks.is_injected(hint)}
            return hints, ignored | injected

        async def at_gate(work: Coroutine[Any, Any, T]) -> T:
            return cast(T, await bridge(work) if is_async or block is None else block(work))

        async def approval(call: Call, tool_call: frameworks.ToolCall | None) -> Decision:
            if tool_call and tool_call.missing_parameter and "key" not in options:
                fault = (
                    f"{name} was not run, because a replayed step could run it twice. "
                    f"Give it the parameter `{tool_call.missing_parameter}`, or give guard a `key`."
                )
                log.error("%s", fault)  # OpenAI Agents hides a tool's exception.
                raise TypeError(fault)
            asked: dict[str, Any] = {
                "accept_edits": True,
                "has_rollback": rollback is not None,
                "hides_arguments": call.hides_arguments or carries_state(function),
                "will_report": True,
            }
            asked |= _from_framework(tool_call, name, call.shown) if tool_call else {}
            for option, value in options.items():
                asked[option] = value(*call.bound.args, **call.bound.kwargs) if callable(value) else value
            decision = await at_gate(request(name, call.shown, **asked))
            if not decision:
                raise Denied(decision)
            try:
                call.apply(decision.arguments)
            except ValueError as misfit:
                await at_gate(outcomes.report(decision, "failed", f"Not run: {misfit}."))
                raise Denied(decision, f"{name} was not run: {misfit}.") from None
            return decision

        async def guarded(*args: Any, **kwargs: Any) -> Any:
            call = Call(signature.bind(*args, **kwargs), *shape())
            tool_call = frameworks.current_tool_call([*args, *kwargs.values()], is_pydantic_tool)
            try:
                decision = await approval(call, tool_call)
            except (Denied, NodgateError) as refusal:
                if not (as_tool and tool_call):
                    raise
                why = str(refusal)
                if isinstance(refusal, NodgateError):
                    log.warning("%s", why := outcomes.not_run(name, refusal))
                return (tool_call.refuse(why), None) if has_artifact else tool_call.refuse(why)
            try:
                result = call.run(function, is_async)
                result = await result if is_async else result
            except BaseException as error:
                undone: Rollback | None = None
                try:
                    if rollback:
                        undone = "failed"
                        if inspect.isawaitable(undoing := call.run(rollback, is_async)) and is_async:
                            await undoing
                        undone = "succeeded"
                except Exception as second:
                    from nodgate.text import secrets  # Slow to import.

                    log.error("The rollback of %s failed: %s", name, secrets.mask(repr(second)))
                finally:
                    cause = f"{type(error).__name__}: {error}".removesuffix(": ")
                    await at_gate(outcomes.report(decision, "failed", cause, undone))
                if isinstance(error, StopIteration):
                    raise _Stopped(error) from None
                raise
            await at_gate(outcomes.report(decision, "succeeded"))
            if not (as_tool and tool_call and (note := outcomes.edit_note(decision))):
                return result
            if has_artifact:
                return tool_call.with_note(result[0], note), result[1]
            return tool_call.with_note(result, note)

        def blocking(*args: Any, **kwargs: Any) -> Any:
            # Around a plain function nothing in `guarded` suspends, so one step runs it to its end.
            try:
                guarded(*args, **kwargs).send(None)
            except StopIteration as end:
                return end.value
            except _Stopped as stopped:
                raise stopped.args[0] from None

        wrapper = functools.wraps(function)(guarded if is_async else blocking)
        return cast(F, wrapper)

    return decorate


def _from_framework(call: frameworks.ToolCall, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """A replayed step comes with the same key, and so finds its own request, consumed if it has run.

    The key outlives the request's masking, so it is made from the masked arguments.
    """
    return {
        "key": call.id and jsonvalue.digest([call.scope, call.id, tool, secrets.mask_arguments(arguments)]),
        "session_id": call.session if 0 < len(call.session or "") <= 256 else None,
    }
