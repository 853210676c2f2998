"""The coding agents whose hooks we speak, and what each can do."""

from typing import Literal, NamedTuple

Moment = Literal[
    "typed",  # A turn starts.
    "before",  # A tool call is about to run.
    "skill",  # So is a skill's shell line.
    "prompt",  # The host asks for permission, and we may answer.
    "blocked",  # It asks, and takes an answer only at its terminal.
    "after",  # The call has run.
    "stopped",  # The turn ends.
    "failed",  # An error cuts it short.
    "interrupted",  # A person does.
    "ended",  # The session ends.
]

PROBE_TOOL = "nodgate_probe"
PROBE_REPLY = "nodgate received the sample event."


class Host(NamedTuple):
    title: str
    events: dict[str, Moment]
    edits: tuple[Moment, ...]
    """When it lets a hook replace a call's arguments."""
    never_shows: tuple[str, ...]
    asks_questions: bool = False


_COMMON: dict[str, Moment] = {
    "PreToolUse": "before",
    "PermissionRequest": "prompt",
    "PostToolUse": "after",
    "Stop": "stopped",
    "Interrupt": "interrupted",
    "UserPromptSubmit": "typed",
    "SessionEnd": "ended",
}
CLAUDE = Host(
    "Claude Code",
    _COMMON | {"PreSkillShellCommand": "skill", "PostToolUseFailure": "after", "StopFailure": "failed"},
    ("before", "prompt"),
    ("what you run with `!` or attach with `@`", "its sandbox's own prompt for a network host"),
    asks_questions=True,
)
CODEX = Host(
    "Codex",
    _COMMON,
    ("before",),
    (
        "anything, until you trust the hook under /hooks",
        "what the model types into a running command (`write_stdin`)",
        "tools that run at the model's provider, such as web search",
    ),
)
GEMINI = Host(
    "Gemini CLI",
    {
        "BeforeTool": "before",
        "AfterTool": "after",
        "AfterAgent": "stopped",
        "BeforeAgent": "typed",
        "Notification": "blocked",
        "SessionEnd": "ended",
    },
    ("before",),
    (
        "anything in a folder that you have not trusted",
        "any call while an editor drives it over ACP",
        "a command's second run, once you have widened the sandbox at its prompt",
    ),
)
HOSTS = {"claude": CLAUDE, "codex": CODEX, "gemini": GEMINI}
