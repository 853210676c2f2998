"""What a grant may cover, and the keys by which calls find it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from msgspec import Struct

from nodgate.core import jsonvalue, secrets
from nodgate.core.verdict import Part, Verdict

Scope = Literal["call", "prefix", "tool", "deny"]

PREFIX_WORDS = 3
# Programs and tools that run whatever they are given. Trusting one by name would trust everything.
_INTERPRETERS = re.compile(
    r"""(?:ba|da|z|k|c|tc|a|fi|rba|mk|tcl|wi)?sh|nu|shell|terminal|cmd|powershell|pwsh|busybox|toybox|
    i?python|py|pypy|node|nodejs|deno|bun|tsx|ts-node|ruby|irb|perl|php|lua|luajit|r|rscript|julia|java|jshell|
    groovy|scala|swift|osascript|expect|[gmn]?awk|sed|ed|ex|n?vim?|emacs|gdb|lldb|sqlite|psql|mysql|
    eval|exec|source|\.|command|builtin|trap|alias|env|sudo|doas|su|runuser|pkexec|xargs|parallel|find|watch|
    time|timeout|nice|ionice|nohup|setsid|stdbuf|flock|chroot|nsenter|unshare|script|strace|ltrace|taskset|
    ssh|tmux|screen|at|crontab|systemd-run|npx|pnpx|bunx|uvx""",
    re.VERBOSE,
)
_RUNNING_WORDS = {"run", "exec", "x", "dlx", "eval", "tool", "compose", "container", "submodule", "bisect"}
_SETTING_WORDS = {"config", "alias"}
_HAS_SUBCOMMANDS = set(
    "git gh npm pnpm yarn uv pip pipx poetry conda cargo go docker podman kubectl helm terraform make just "  # noqa: SIM905
    "apt apt-get brew systemctl aws gcloud az dotnet mvn gradle bundle rake composer".split()
)
_RUNNING_TOOL_WORDS = {"exec", "execute", "run", "repl", "interpreter", "evaluate", "sql", "code", "computer"}
_CODE_ARGUMENTS = {"command", "commands", "cmd", "argv", "code", "script", "sql", "expression"}
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:_-]{0,39}")


class Grant(Struct, frozen=True, omit_defaults=True):
    id: str
    agent_id: str
    agent: str
    tool: str
    scope: Scope
    approver: str
    request_id: str
    created_at: int
    request_code: str | None = None
    by_operator: bool = False
    expires_at: int | None = None
    session_id: str | None = None
    prefix: tuple[str, ...] = ()


def subject(tool: str, arguments: Mapping[str, Any], verdict: Verdict) -> str:
    """The same for two calls that differ only in spacing, quoting or the remarks beside a command."""
    if len(verdict.parts) == 1 and (words := verdict.parts[0].words):
        return jsonvalue.digest([tool, words])
    return jsonvalue.digest([tool, arguments.get("command") or arguments])


def denial_keys(tool: str, arguments: Mapping[str, Any], verdict: Verdict) -> set[str]:
    """A denied command stays denied as a part of a longer line."""
    parts = {jsonvalue.digest([tool, part.words]) for part in verdict.parts if part.words}
    return parts | {subject(tool, arguments, verdict)}


def prefix_key(tool: str, words: tuple[str, ...]) -> str:
    return jsonvalue.digest(["prefix", tool, words])


def prefix_keys(tool: str, part: Part) -> Iterator[str]:
    if part.plain and part.words:
        for length in range(1, min(len(part.words), PREFIX_WORDS) + 1):
            yield prefix_key(tool, part.words[:length])


def tool_key(tool: str) -> str:
    return jsonvalue.digest(["tool", tool])


def _is_interpreter(name: str) -> bool:
    return bool(_INTERPRETERS.fullmatch(name.lower().removesuffix(".exe").rstrip("0123456789.") or name))


def offered_prefix(verdict: Verdict) -> tuple[str, ...]:
    """The program and its subcommand, if exactly one such command is what asks."""
    prefixes = {prefix_of(part) for part in verdict.parts if part.action != "allow"}
    return prefixes.pop() if len(prefixes) == 1 else ()


def prefix_of(part: Part) -> tuple[str, ...]:
    if not part.plain or not part.words or not _SUBCOMMAND.fullmatch(part.words[0].replace(".", "-")):
        return ()
    prefix = part.words[:1]
    open_ended = prefix[0] in _HAS_SUBCOMMANDS
    while open_ended:
        following = part.words[len(prefix) : len(prefix) + 1]
        if len(prefix) == PREFIX_WORDS or not following or not _SUBCOMMAND.fullmatch(following[0]):
            return ()
        if following[0] in _SETTING_WORDS or (
            prefix[0] in ("docker", "podman", "kubectl") and prefix[-1] in ("run", "exec")
        ):
            return ()
        prefix += following
        open_ended = following[0] in _RUNNING_WORDS
    if _is_interpreter(prefix[0]) or (len(prefix) == PREFIX_WORDS and _is_interpreter(prefix[-1])):
        return ()
    return () if secrets.mask(" ".join(prefix)) != " ".join(prefix) else prefix


def runs_anything(tool: str, arguments: Mapping[str, Any]) -> bool:
    """Whether the tool looks like a shell or an interpreter, which is never granted whole."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", tool)]
    return not _CODE_ARGUMENTS.isdisjoint(arguments) or any(
        word in _RUNNING_TOOL_WORDS
        or (len(word) > 3 and word not in ("find", "time") and _is_interpreter(word))
        or word == "sh"
        for word in words
    )
