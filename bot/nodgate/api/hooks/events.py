"""Reads a host's event, with what the hook has added to it."""

import re
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from nodgate.core.times import MAX_SECONDS
from nodgate.errors import NodgateError
from nodgate.protocol import wire
from nodgate.protocol.hosts import CODEX, Host, Moment
from nodgate.protocol.requests import Ask

T = TypeVar("T")

_SHELLS = ("Bash", "PowerShell", "Monitor", "run_shell_command")


class HookOptions(Struct, frozen=True):
    """The parameters of the hook's URL."""

    key: Annotated[str, Meta(min_length=16, max_length=64)]
    wait: Annotated[float, Meta(gt=0, le=MAX_SECONDS)]
    """How long the hook waits in all."""
    left: Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
    delay: Annotated[float, Meta(ge=0, le=3600)] = 0
    hold: bool = True
    forward: bool = False
    view: str | None = None
    seen: Annotated[int, Meta(ge=0)] = 0
    """How many bytes of file facts stand before the event."""
    project: str = ""
    repository: str = ""
    """The name of the one that the event's `cwd` is in."""
    branch: str = ""
    scripted: bool = False
    again: bool = False
    """Whether we have told this hook that people are still deciding."""
    exit_code: int | None = None
    network_prompt: bool = False
    """Whether Codex's transcript confirms that Codex, and not its model, worded a prompt to reach a host."""


class _McpContext(Struct):
    server_name: str
    tool_name: str


class _Fields(Struct):
    """Hosts add fields all the time, so unknown ones are passed over."""

    hook_event_name: str
    session_id: str | None = None
    cwd: str | None = None
    workspace_cwd: str | None = None
    agent_id: str | None = None
    agent_type: Any = None
    permission_mode: str | None = None
    tool_name: str | None = None
    tool_input: Any = None
    tool_target_is_remote: bool | None = None
    review_only: bool | None = None
    mcp_context: _McpContext | None = None
    mcp_server: Any = None
    tool_response: Any = None
    error: Any = None
    is_interrupt: bool | None = None
    error_details: Any = None
    background_tasks: Any = None
    via: Any = None
    source: Any = None
    prompt: Any = None
    last_assistant_message: str | None = None
    prompt_response: str | None = None


class Event(NamedTuple):
    host: Host
    name: str
    moment: Moment
    session_id: str | None
    cwd: str | None
    project: str | None
    subagent: str
    """Its type, or empty for the main agent."""

    tool: str
    arguments: dict[str, Any]
    reason: str | None
    network_prompt: bool
    planning: bool
    remote: bool
    review_only: bool
    """Nothing will run, whatever the answer."""

    response: object
    error: object
    exit_code: int | None
    interrupted: bool

    by_machine: bool
    """Whether the host itself starts a turn or cuts it short, as for a timer or a notification."""
    scripted: bool
    """Whether a program gave the prompt, so that nobody will give another."""
    prompt: str
    last_words: str
    background_tasks: int

    @property
    def is_shell(self) -> bool:
        return self.tool in _SHELLS


def convert(value: object, model: type[T]) -> T:
    try:
        return msgspec.convert(value, model)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise NodgateError("invalid_request", f"This is not a hook event: {str(error)[:300]}.") from None


def read_event(host: Host, options: HookOptions, body: object) -> Event:
    fields = convert(body, _Fields)
    moment = host.events.get(fields.hook_event_name)
    if moment is None:
        raise NodgateError(
            "invalid_request", f"For {host.title}, `hook_event_name` must be one of {', '.join(host.events)}."
        )
    tool, arguments, reason = _tool(fields), {}, None
    if moment == "skill" and tool != "PowerShell":
        tool = "Bash"
    if moment in ("before", "skill", "prompt", "after"):
        if not tool or not isinstance(fields.tool_input, dict):
            raise NodgateError("invalid_request", "The event needs a `tool_name` and a `tool_input` object.")
        arguments = fields.tool_input
    # A command's description is the model's reason: it changes nothing that runs, and differs every time.
    if tool in _SHELLS and isinstance(arguments.get("description"), str | None):
        reason = arguments.pop("description", None)
    # Not every event becomes a request, yet these are looked up, digested or judged all the same.
    call = {"arguments": arguments, "cwd": fields.cwd} if arguments else {}
    wire.parse(Ask, {"tool": tool or "-", "session_id": fields.session_id or None} | call)
    # Of Codex's calls, only a command has a `cwd` that the model chooses.
    started_in = options.project if host is not CODEX or tool == "Bash" else None
    return Event(
        host=host,
        name=fields.hook_event_name,
        moment=moment,
        session_id=fields.session_id or None,
        cwd=fields.cwd or None,
        project=fields.workspace_cwd or started_in or fields.cwd or None,
        subagent=str(fields.agent_type or fields.agent_id) if fields.agent_id else "",
        tool=tool,
        arguments=arguments,
        reason=reason,
        network_prompt=options.network_prompt,
        planning=fields.permission_mode == "plan",
        remote=bool(fields.tool_target_is_remote),
        review_only=bool(fields.review_only),
        response=fields.tool_response,
        error=_api_error(fields) if moment == "failed" else fields.error,
        exit_code=options.exit_code,
        interrupted=bool(fields.is_interrupt),
        by_machine=moment in ("typed", "interrupted") and _by_machine(fields),
        scripted=options.scripted or fields.source == "sdk",
        prompt=fields.prompt if isinstance(fields.prompt, str) else "",
        last_words=fields.last_assistant_message or fields.prompt_response or "",
        background_tasks=len(fields.background_tasks) if isinstance(fields.background_tasks, list) else 0,
    )


def _api_error(fields: _Fields) -> str:
    return " ".join(str(part) for part in (fields.error, fields.error_details) if part)


def _by_machine(fields: _Fields) -> bool:
    """Not every version of Claude Code gives the source."""
    if fields.source is None:
        return str(fields.prompt).lstrip().startswith("<task-notification>")
    return bool(fields.source not in ("user", "sdk") or fields.via == "client")


def _tool(fields: _Fields) -> str:
    """An MCP tool is `server.tool`, so that one policy serves every host and the relay."""
    if fields.mcp_context:
        return f"{fields.mcp_context.server_name}.{fields.mcp_context.tool_name}"
    name = fields.tool_name or ""
    if isinstance(fields.mcp_server, dict):  # It shows where a name with underscores in it ends.
        server = re.sub(r"[^A-Za-z0-9_-]", "_", str(fields.mcp_server.get("name")))
        if name.startswith(prefix := f"mcp__{server}__"):
            return f"{server}.{name.removeprefix(prefix)}"
    parts = name.split("__" if name.startswith("mcp__") else "_", 2)
    return ".".join(parts[1:]) if len(parts) == 3 and parts[0] == "mcp" else name
