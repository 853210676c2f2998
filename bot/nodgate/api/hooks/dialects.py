"""Each host's format for a yes or a no. Silence leaves the call to the host's own permissions."""

from collections.abc import Callable
from typing import Any, NamedTuple

from nodgate.api.hooks.events import Event
from nodgate.protocol.wire import given
from nodgate.text import jsonvalue

Json = dict[str, Any]


class Deny(NamedTuple):
    reason: str


class Allow(NamedTuple):
    arguments: Json | None = None
    """To use in place of the call's own."""
    context: str | None = None
    """For the model."""


Opinion = Allow | Deny


def changed_by(approver: str | None, arguments: Json) -> str:
    return (
        f"{approver or 'An approver'} changed this call before it ran. Do not repeat the original. "
        f"Its arguments were replaced with: {jsonvalue.dumps(arguments)}"
    )


def _claude(event: Event, opinion: Opinion) -> Json | None:
    match event.moment, opinion:
        case "skill", Allow():
            return None  # A skill's line runs unless it is refused.
        case "prompt", Deny(reason):
            output = given(decision=given(behavior="deny", message=reason))
        case "prompt", Allow(arguments):
            output = given(decision=given(behavior="allow", updatedInput=arguments))
        case _, Deny(reason):
            output = given(permissionDecision="deny", permissionDecisionReason=reason)
        case _, Allow(arguments, context):
            output = given(permissionDecision="allow", updatedInput=arguments, additionalContext=context)
    return {"hookSpecificOutput": {"hookEventName": event.name, **output}}


def _codex(event: Event, opinion: Opinion) -> Json | None:
    """Codex counts what it does not expect as a failed hook, after which the original call may run."""
    if isinstance(opinion, Allow) and event.moment == "before":
        if opinion.arguments is None:
            return None
        if event.tool in ("Bash", "apply_patch") and not isinstance(opinion.arguments.get("command"), str):
            return _claude(event, Deny(f"{event.tool} was not run: an approver's change left it no command."))
        opinion = Allow(opinion.arguments)
    return _claude(event, opinion)


def _gemini(event: Event, opinion: Opinion) -> Json:
    if isinstance(opinion, Deny):
        return {"decision": "deny", "reason": opinion.reason}
    if opinion.arguments is None:
        return {"decision": "allow"}
    return {
        "decision": "allow",
        "hookSpecificOutput": {"hookEventName": event.name, "tool_input": opinion.arguments},
    }


DIALECTS: dict[str, Callable[[Event, Opinion], Json | None]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
}
