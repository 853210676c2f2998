"""Reads coding agents' hook logs and Claude Code's transcripts, and moves a session's paths elsewhere."""

import json
import re
import sys
from pathlib import PurePosixPath

PATH_ARGUMENTS = ("file_path", "notebook_path", "absolute_path", "path", "dir_path")
_HOME = re.compile(r".+?(?=/\.(?:claude|codex|gemini)/)|(?:\w:)?/(?:Users|home)/[^/]+|/root\b")


def _objects(text):
    """Those of a JSON array or of JSON lines, without any that is cut short."""
    decoder, position = json.JSONDecoder(), 0
    while (start := text.find("{", position)) >= 0:
        try:
            found, position = decoder.raw_decode(text, start)
            yield found
        except json.JSONDecodeError as error:
            position = error.pos


def _events(record):
    if record.get("type") == "assistant" and isinstance(record.get("message"), dict):
        shared = {"session_id": record.get("sessionId"), "cwd": record.get("cwd")}
        for block in record["message"].get("content") or ():
            if isinstance(block, dict) and block.get("type") == "tool_use":
                call = {"tool_name": block["name"], "tool_input": block["input"], "tool_use_id": block["id"]}
                yield {"hook_event_name": "PreToolUse", **shared, **call}
    elif "tool_name" in record and "tool_response" not in record:
        yield {"hook_event_name": "PreToolUse", **record}  # Early versions did not name the event.


def read_sessions(folder):
    """Each session's calls, in order. One that is in two logs counts once, if it has an ID."""
    sessions = {}
    for path in sorted(path for path in folder.rglob("*") if path.suffix in (".json", ".jsonl", ".log")):
        for record in _objects(path.read_text("utf-8-sig", "replace")):
            for event in _events(record):
                is_before = event["hook_event_name"] in ("PreToolUse", "BeforeTool")
                if is_before and isinstance(event.get("tool_input"), dict):
                    event["session_id"] = event.get("session_id") or str(path.relative_to(folder))
                    calls = sessions.setdefault(event["session_id"], {})
                    calls.setdefault(event.get("tool_use_id") or len(calls), event)
    return [list(calls.values()) for calls in sessions.values()]


def _slashed(path):
    return str(path or "").replace("\\", "/")


def _dashed(path):
    """Claude Code's name for the folder of a project's transcripts."""
    return re.sub(r"[^A-Za-z0-9]", "-", str(path))


def _project_of(events):
    """Where the session started. A log may begin in a subfolder, and early ones have no `cwd`."""
    name = PurePosixPath(_slashed(events[0].get("transcript_path"))).parent.name.lower()
    folders = [_slashed(event["cwd"]) for event in events if event.get("cwd")]
    files = [_slashed(event["tool_input"].get(key)) for event in events for key in PATH_ARGUMENTS]
    words = [word for event in events for word in str(event["tool_input"].get("command")).split()]
    for path in map(PurePosixPath, folders + files + words):
        for folder in (path, *path.parents):
            if len(folder.parts) > 1 and _dashed(folder).lower() == name:
                return str(folder)
    return next(iter(folders), "")


def _spellings(folder):
    """A pattern for the folder as a path argument or a shell line has it, on any system."""
    first, *rest = (re.escape(part).replace(r"\ ", r"\\? ") for part in folder.rstrip("/").split("/"))
    first = f"(?:{first}|/{first[0]}|/mnt/{first[0]})" if first.endswith(":") else first
    return r"[\\/]+".join([first, *rest]) or "(?!)"


def relocated(events, project, home):
    """The events, as if the session had run in `project`, for a user who lives in `home`."""
    old_project = _project_of(events)
    found = _HOME.match(_slashed(events[0].get("transcript_path"))) or _HOME.match(old_project)
    old_home = found[0] if found else ""
    moves = [(old_project, project), (old_home, home), (_dashed(old_project), _dashed(project))]
    if old_home and old_project.startswith(f"{old_home}/"):
        moves += [(start + old_project.removeprefix(old_home), project) for start in ("~", "$HOME")]
    folders = "|".join(f"({_spellings(old)})" for old, _ in moves)
    pattern = re.compile(rf"(?<![\w.-])(?:{folders})(?![\w.-])(?P<rest>(?:\\+[\w.@\[(-][^\\\s\"']*)*)", re.I)

    def move(match):
        new = next(new for (_, new), old in zip(moves, match.groups(), strict=False) if old)
        return str(new) + re.sub(r"\\+", "/", match["rest"])

    def walk(value, key=None):
        if isinstance(value, dict):
            return {key: walk(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [walk(item, key) for item in value]
        if isinstance(value, str):
            is_path = key in (*PATH_ARGUMENTS, "cwd", "transcript_path")
            value = value.encode(errors="replace").decode()  # Some logging hooks garble what is not ASCII.
            if key == "command" and sys.platform == "linux":  # As GNU's sed spells what macOS's does.
                value = value.replace("sed -i '' ", "sed -i ")
            # On macOS, /tmp is a link to /private/tmp.
            return pattern.sub(move, _slashed(value) if is_path else value).replace("/private/tmp/", "/tmp/")
        return value

    return [event | {"cwd": event.get("cwd") or str(project)} for event in walk(events)]
