"""Reads a host's event."""

from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from nodgate.core import wire
from nodgate.core.errors import NodgateError
from nodgate.core.hosts import Host, Moment

T = TypeVar("T")


class _McpContext(Struct):
    server_name: str
    tool_name: str


class _Fields(Struct):
    """Hosts add fields all the time, so unknown ones are passed over."""

    hook_event_name: str
    session_id: str | None = None
    cwd: str | None = None
    agent_id: str | None = None
    tool_name: str | None = None
    tool_input: Any = None
    mcp_context: _McpContext | None = None
    tool_response: Any = None
    error: Any = None
    last_assistant_message: str | None = None
    prompt_response: str | None = None


class Event(NamedTuple):
    host: Host
    name: str
    moment: Moment
    session_id: str | None
    cwd: str | None
    by_subagent: bool
    tool: str
    arguments: dict[str, Any]
    reason: str | None
    failure: str | None
    """After a call that failed, what the host says of it, which may be nothing."""
    last_words: str


def convert(value: object, model: type[T]) -> T:
    try:
        return msgspec.convert(value, model)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise NodgateError("invalid_request", f"This is not a hook event: {str(error)[:300]}.") from None


def read_event(host: Host, body: object) -> Event:
    fields = convert(body, _Fields)
    moment = host.events.get(fields.hook_event_name)
    if moment is None:
        raise NodgateError(
            "invalid_request", f"For {host.title}, `hook_event_name` must be one of {', '.join(host.events)}."
        )
    arguments, reason = {}, None
    if moment in ("before", "prompt", "after"):
        if not fields.tool_name or not isinstance(fields.tool_input, dict):
            raise NodgateError("invalid_request", "The event needs a `tool_name` and a `tool_input` object.")
        arguments = fields.tool_input
    # A command's description is the model's reason: it changes nothing that runs, and differs every time.
    is_shell = fields.tool_name in (host.shell, "PowerShell")
    if is_shell and isinstance(arguments.get("description"), str | None):
        reason = arguments.pop("description", None)
    # Not every event becomes a request, yet these are looked up, digested or judged all the same.
    call = {"arguments": arguments, "cwd": fields.cwd} if arguments else {}
    wire.parse(wire.Ask, {"tool": _tool(fields) or "-", "session_id": fields.session_id or None} | call)
    return Event(
        host,
        fields.hook_event_name,
        moment,
        fields.session_id or None,
        fields.cwd or None,
        bool(fields.agent_id),
        _tool(fields),
        arguments,
        reason,
        _failure(fields),
        fields.last_assistant_message or fields.prompt_response or "",
    )


def _tool(fields: _Fields) -> str:
    """An MCP tool is `server.tool`, so that one policy serves every host and the relay."""
    if fields.mcp_context:
        return f"{fields.mcp_context.server_name}.{fields.mcp_context.tool_name}"
    name = fields.tool_name or ""
    parts = name.split("__" if name.startswith("mcp__") else "_", 2)
    return ".".join(parts[1:]) if len(parts) == 3 and parts[0] == "mcp" else name


def _failure(fields: _Fields) -> str | None:
    response = fields.tool_response if isinstance(fields.tool_response, dict) else {}
    # Only Gemini CLI wraps the result. Elsewhere an `error` field is the tool's own data.
    error = response.get("error") if fields.hook_event_name == "AfterTool" else fields.error
    if error or fields.hook_event_name == "PostToolUseFailure" or response.get("isError") is True:
        message = error.get("message") if isinstance(error, dict) else error
        return message if isinstance(message, str) else ""
    return f"Exit code {code}" if isinstance(code := response.get("exit_code"), int) and code else None
