"""The coding agents whose hooks we speak, and what each can do."""

from typing import Literal, NamedTuple

Moment = Literal["before", "prompt", "after", "stopped", "typed"]
"""Before a tool call, at a permission prompt, after the call, at the end of a turn, at the user's next."""

PROBE_TOOL = "nodgate_probe"
PROBE_REPLY = "nodgate received the sample event."


class Host(NamedTuple):
    title: str
    events: dict[str, Moment]
    shell: str
    edits: tuple[Moment, ...]
    """When it lets a hook replace a call's arguments."""
    asks_questions: bool = False


_COMMON: dict[str, Moment] = {
    "PreToolUse": "before",
    "PermissionRequest": "prompt",
    "PostToolUse": "after",
    "Stop": "stopped",
    "UserPromptSubmit": "typed",
}
HOSTS = {
    "claude": Host(
        "Claude Code", _COMMON | {"PostToolUseFailure": "after"}, "Bash", ("before", "prompt"), True
    ),
    "codex": Host("Codex", _COMMON, "Bash", ("before",)),
    "gemini": Host(
        "Gemini CLI",
        {"BeforeTool": "before", "AfterTool": "after", "AfterAgent": "stopped"},
        "run_shell_command",
        ("before",),
    ),
}
