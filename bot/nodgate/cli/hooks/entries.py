"""Our entries among a host's hooks."""

import os
import shutil
import sysconfig
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from nodgate.cli.hooks import command_line
from nodgate.cli.hooks.settings_file import Hooks
from nodgate.errors import NodgateError
from nodgate.protocol.hosts import HOSTS, Moment

EXECUTABLE = "nodgate-hook"
# The hook gives up at most `hook.GRACE` seconds after its wait.
_HOST_MARGIN = 30
_BRIEF_WAIT = 10
# Codex warns at every start of a longer limit for the end of a session or an interrupt.
_PARTING_LIMIT = 3


class Choices(NamedTuple):
    enforce: bool
    wait: int
    delay: int
    tell_stop: bool
    stop_delay: int


def executable() -> Path:
    """That of this installation, by its full path, since a host's PATH may differ from ours."""
    folders = (sysconfig.get_path("scripts", s) for s in (sysconfig.get_default_scheme(), f"{os.name}_user"))
    if found := shutil.which(EXECUTABLE, path=os.pathsep.join(folders)) or shutil.which(EXECUTABLE):
        return Path(found).absolute()
    raise NodgateError("not_found", f"{EXECUTABLE} is not installed beside nodgate. Install nodgate again.")


def units_per_second(host: str) -> int:
    """Of a handler's `timeout`."""
    return 1000 if host == "gemini" else 1


def _handler(host: str, moment: Moment, folder: Path, choices: Choices) -> dict[str, Any]:
    blocks = moment == "before" or (moment == "skill" and choices.enforce)
    wait = choices.wait if blocks or moment in ("prompt", "stopped") else _BRIEF_WAIT
    limit = wait + _HOST_MARGIN
    if moment in ("interrupted", "ended"):
        wait, limit = _PARTING_LIMIT - 1, _PARTING_LIMIT
    words = [executable().as_posix(), host, "--state", folder.as_posix(), "--wait", str(wait)]
    words += ["--delay", str(choices.delay)] if moment == "prompt" else []
    words += ["--delay", str(choices.stop_delay)] if moment in ("stopped", "failed", "blocked") else []
    words += [] if blocks else ["--forward"]
    handler = {
        "type": "command",
        **command_line.fields(words, host, or_block=blocks),
        "timeout": limit * units_per_second(host),
    }
    return handler | ({"onFailure": "block"} if blocks and host != "gemini" else {})


def added(hooks: Hooks, host: str, folder: Path, choices: Choices) -> Hooks:
    moments = {"before" if choices.enforce else "prompt", "skill", "after", "typed", "interrupted", "ended"}
    moments |= {"stopped", "failed", "blocked"} if choices.tell_stop else set()
    merged = removed(hooks)
    for event, moment in HOSTS[host].events.items():
        if moment in moments:
            if not isinstance(groups := merged.get(event, []), list):
                raise NodgateError("invalid_config", f"In the settings, `hooks.{event}` must be a list.")
            merged[event] = [*groups, {"hooks": [_handler(host, moment, folder, choices)]}]
    return merged


def words_of(handler: object) -> list[str]:
    """The command line of an entry of ours, and nothing for any other."""
    try:
        words = command_line.words(handler) if isinstance(handler, dict) else []
    except ValueError:
        return []
    return words if words and PureWindowsPath(words[0]).stem == EXECUTABLE else []


def _handlers(group: object) -> list[Any]:
    handlers = group.get("hooks") if isinstance(group, dict) else None
    return handlers if isinstance(handlers, list) else []


def ours(hooks: Hooks) -> Iterator[tuple[str, dict[str, Any]]]:
    for event, groups in hooks.items():
        for group in groups if isinstance(groups, list) else ():
            yield from ((event, handler) for handler in _handlers(group) if words_of(handler))


def removed(hooks: Hooks) -> Hooks:
    """Drops a group or an event only if it held nothing but ours."""
    result = dict(hooks)
    for event in {event for event, _ in ours(hooks)}:
        result[event] = [
            group if others == _handlers(group) else group | {"hooks": others}
            for group in hooks[event]
            if (others := [h for h in _handlers(group) if not words_of(h)]) or not _handlers(group)
        ]
        if not result[event]:
            del result[event]
    return result
