"""What Codex leaves out of its events, and writes in its transcript: a line of JSON for each step."""

import os

from nodgate.hook.events import field, parse

# More than the output that Codex keeps of one command.
_TAIL = 4 * 1024 * 1024
_USUAL_TAIL = 64 * 1024


def _steps(path: str, mark: str, length: int = _TAIL) -> list[object]:
    """Of the last steps, those that hold the mark."""
    try:
        with open(path, "rb") as file:
            file.seek(max(0, os.path.getsize(path) - length))
            tail = b"\n" + file.read()
    except OSError:
        return []
    steps: list[object] = []
    end = len(tail)
    while (found := tail.rfind(mark.encode(errors="replace"), 0, end)) >= 0:
        end, stop = tail.rfind(b"\n", 0, found), tail.find(b"\n", found)
        steps.append(field(parse(tail[end + 1 : stop if stop >= 0 else None]), "payload"))
    return steps


def _exit_code(event: object, path: str) -> object:
    """A command's output is a string in its step, so it cannot pose as this field."""
    call = field(event, "tool_use_id")
    for length in (_USUAL_TAIL, _TAIL):
        for step in _steps(path, f'"CommandExecution","id":"{call}"', length):
            if field(step, "item", "id") == call:
                return field(step, "item", "exit_code")
    return None


def _may_be_the_models_words(event: object, path: str) -> bool:
    """A prompt for one host looks the same as one to leave the sandbox, if the model words its reason so."""
    steps = _steps(path, '_call",')
    # With a free-form tool the model runs code of its own, which may have made any call.
    if any(field(s, "type") == "custom_tool_call" and field(s, "name") != "apply_patch" for s in steps):
        return True
    calls = [parse(field(step, "arguments")) for step in steps]
    commands, reasons = ([field(call, name) for call in calls] for name in ("cmd", "justification"))
    claimed = any("network-access" in str(reason) for reason in reasons)
    return claimed or field(event, "tool_input", "command") not in commands


def findings(event: object) -> str:
    """As parameters for the service."""
    path = field(event, "transcript_path")
    if field(event, "tool_name") != "Bash" or not isinstance(path, str) or not os.path.isfile(path):
        return ""
    if field(event, "hook_event_name") == "PostToolUse":
        return f"&exit_code={code}" if type(code := _exit_code(event, path)) is int else ""
    why = str(field(event, "tool_input", "description"))
    if why.startswith("network-access ") and not _may_be_the_models_words(event, path):
        return "&network_prompt=true"
    return ""
