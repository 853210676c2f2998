"""How a call ended, as far as its host reports. Nothing that a command prints can make it a success."""

import re
from typing import Any

from nodgate.api.hooks.events import Event
from nodgate.core.request_fields import Outcome
from nodgate.protocol.hosts import CODEX, GEMINI

Ending = tuple[Outcome, str]
"""With what the host says of it, which may be nothing."""

_UNKNOWN: Ending = ("finished", "")
_GEMINI_OUTPUT = re.compile(r"(?:<untrusted_context[^>\n]*>\n)?Output: ")
# Gemini CLI puts these lines after the output, which could otherwise imitate them.
_GEMINI_TRAILER = re.compile(
    r"(?:\n(?P<fault>Exit Code: -?\d+|Signal: \w+))?(?P<background>\nBackground PIDs: .*)?"
    r"\nProcess Group PGID: \d+(?:\n</untrusted_context>)?\Z"
)
_CLAUDE_UNFINISHED = ("interrupted", "backgroundTaskId", "backgroundedByUser", "returnCodeInterpretation")


def read(event: Event) -> Ending:
    result = event.response if isinstance(event.response, dict) else {}
    # Only Gemini CLI wraps the result. Elsewhere an `error` field is the tool's own data.
    error = result.get("error") if event.host is GEMINI else event.error
    if event.interrupted:
        return "finished", _message(error)
    if error or event.name == "PostToolUseFailure" or result.get("isError") is True:
        return "failed", _message(error)
    if type(code := result.get("exit_code", event.exit_code)) is int and (code or event.is_shell):
        return _exited(code)
    if event.host is GEMINI:
        return _gemini_shell(result.get("llmContent")) if event.is_shell else ("succeeded", "")
    return _codex(event, result) if event.host is CODEX else _claude(event, result)


def _message(error: object) -> str:
    message = error.get("message") if isinstance(error, dict) else error
    return message if isinstance(message, str) else ""


def _exited(code: int) -> Ending:
    return ("failed", f"Exit code {code}") if code else ("succeeded", "")


def _gemini_shell(text: object) -> Ending:
    if not isinstance(text, str) or not _GEMINI_OUTPUT.match(text):
        return _UNKNOWN  # It was cancelled, or goes on in the background.
    if not (trailer := _GEMINI_TRAILER.search("\n" + "\n".join(text.rsplit("\n", 5)[1:]))):
        return _UNKNOWN
    if trailer["fault"]:
        return "failed", trailer["fault"].replace("Code:", "code")
    return _UNKNOWN if trailer["background"] else ("succeeded", "")


def _codex(event: Event, result: dict[str, Any]) -> Ending:
    """For a command the response is its bare output. For a patch, Codex writes the first line."""
    if event.tool == "apply_patch" and (found := re.match(r"Exit code: (\d{1,9})\n", str(event.response))):
        return _exited(int(found[1]))
    return ("succeeded", "") if "content" in result and not event.is_shell else _UNKNOWN


def _claude(event: Event, result: dict[str, Any]) -> Ending:
    """A failure has an event of its own. Work that has only been started has none."""
    if event.tool in ("Monitor", "Workflow") or event.arguments.get("run_in_background"):
        return _UNKNOWN
    if event.tool in ("Agent", "Task") and result.get("status", "completed") != "completed":
        return _UNKNOWN
    unfinished = event.is_shell and any(result.get(name) for name in _CLAUDE_UNFINISHED)
    return _UNKNOWN if unfinished else ("succeeded", "")
