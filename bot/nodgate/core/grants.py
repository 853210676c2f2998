"""What a grant may cover, and the keys by which calls find it."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, Literal

from msgspec import Struct

from nodgate.core import jsonvalue, secrets
from nodgate.core.once import Once
from nodgate.core.verdict import Part, Verdict

Scope = Literal["call", "prefix", "tool", "deny"]

PREFIX_WORDS = 3
MOST_DENIED_COMMANDS = 16
# What stands beside a command without changing what it is, or on which machine and with which rights it runs.
REMARKS = frozenset(
    "description explanation justification timeout timeout_ms run_in_background is_background "  # noqa: SIM905
    "cwd workdir dir_path directory working_directory".split()
)
# Programs and tools that run whatever they are given. Trusting one by name would trust everything.
_INTERPRETERS = re.compile(
    r"""(?:ba|da|z|k|c|tc|fi|rba|mk|tcl|wi|s|mongo|xon)?sh|shell|terminal|cmd|powershell|pwsh|busybox|toybox|
    i?pythonw?|pypy|jupyter|node|nodejs|javascript|deno|bun|ts-node|ruby|irb|perl|php|lua|luajit|rscript|
    julia|java|jshell|groovy|scala|swift|osascript|applescript|[gmn]?awk|n?vim?|emacs|gdb|lldb|sqlite|psql|
    mysql|eval|exec|sudo|doas|runuser|pkexec|xargs|chroot|nsenter|unshare|tmux|crontab|npx|pnpx|bunx|uvx""",
    re.VERBOSE,
)
# More of them, whose names mean something else in a tool's name or among a command's arguments.
_LAUNCHERS = re.compile(
    r"""ash|nu|py|r|tsx|expect|sed|ed|ex|source|command|builtin|trap|alias|env|su|parallel|find|watch|time|
    timeout|nice|ionice|nohup|setsid|stdbuf|flock|script|strace|ltrace|taskset|screen|at|dotenv|valgrind|
    proxychains|fakeroot|firejail|bwrap|xcrun|wsl|.+-(?:run|exec|shell)""",
    re.VERBOSE,
)
_RUNNING_WORDS = {"run", "exec", "dlx", "runner"}
_OPEN_SUBCOMMANDS = {*_RUNNING_WORDS, "x", "tool", "compose", "container", "submodule", "bisect"}
_UNBOUNDED_SUBCOMMANDS = {"config", "alias", "explore", "debug", "filter-branch", "difftool", "mergetool"}
_HAS_SUBCOMMANDS = set(
    "git gh npm pnpm yarn uv pip pipx poetry conda cargo go docker podman kubectl helm terraform make just "  # noqa: SIM905
    "apt apt-get brew systemctl aws gcloud az dotnet mvn gradle bundle rake composer".split()
)
_RUNNING_TOOL_WORDS = set(
    "execute run repl interpreter evaluate sql js code script command computer spawn subprocess stdin".split()  # noqa: SIM905
)
_CODE_ARGUMENTS = {"command", "commands", "cmd", "argv", "code", "script", "sql", "statement", "expression"}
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
    commands: tuple[str, ...] = ()
    """A denial's keys. It holds for any call that has them all."""


def _tells(part: Part) -> bool:
    """Of `cat > notes <<END` only `cat` is left, which is no description of it."""
    words = part.words or ()
    return part.plain or len(words) > 1 or any("/" in word for word in words)


class Keys:
    """By which a call finds grants, denials and rejections. Each is worked out when it is first needed."""

    def __init__(self, tool: str, arguments: Mapping[str, Any], verdict: Verdict) -> None:
        self._tool, self._arguments, self._verdict = tool, arguments, verdict

    def work_out(self) -> None:
        """For a large call, before it joins the writer's queue."""
        _ = self.subject, self.denials, self.whole_tool, self.prefixes

    @Once
    def _call(self) -> str:
        return jsonvalue.digest([self._tool, self._arguments.get("command") or self._arguments])

    @Once
    def commands(self) -> tuple[str, ...]:
        """What a denial of it holds: its commands, longest first, or the very call if they say too little."""
        parts = {part for part in self._verdict.parts if _tells(part) or part.action != "allow"}
        few = 0 < len(parts) <= MOST_DENIED_COMMANDS
        if "command" not in self._arguments or not few or not all(map(_tells, parts)):
            return (self._call,)
        commands = sorted({part.words or () for part in parts}, key=lambda words: (-len(words), words))
        return tuple(jsonvalue.digest([self._tool, words]) for words in commands)

    @property
    def subject(self) -> str:
        """The same for two calls that differ only in spacing, quoting or the remarks beside a command."""
        return jsonvalue.digest(self.commands)

    @Once
    def denials(self) -> set[str]:
        """A denied command stays denied as a part of a longer line."""
        commands = {part.words for part in self._verdict.parts if part.words}
        return {self._call, *(jsonvalue.digest([self._tool, words]) for words in commands)}

    @property
    def tool(self) -> str:
        return jsonvalue.digest(["tool", self._tool])

    @Once
    def whole_tool(self) -> bool:
        """Whether it may be granted whole. Not if a rule reads one of its arguments as a command, either."""
        return not runs_anything(self._tool, self._arguments) and not any(
            p.words for p in self._verdict.parts
        )

    @Once
    def prefixes(self) -> dict[tuple[str, str], set[tuple[str, ...]]]:
        """Those of its commands, by action and risk. An empty one is of a command that no prefix covers."""
        found: dict[tuple[str, str], set[tuple[str, ...]]] = {}
        for part in set(self._verdict.parts):
            found.setdefault((part.action, part.risk), set()).add(prefix_of(part) if self._setting else ())
        return found

    @Once
    def _setting(self) -> str | None:
        """A prefix holds for one tool with the same further arguments, such as a host or a sandbox."""
        line = next((name for name in ("command", "cmd") if name in self._arguments), None)
        ignored = {line, "args", *REMARKS}
        return line and jsonvalue.digest(
            [self._tool, {name: value for name, value in self._arguments.items() if name not in ignored}]
        )

    def of_prefix(self, words: tuple[str, ...]) -> str:
        return jsonvalue.digest(["prefix", self._setting, words])

    @property
    def offered_prefix(self) -> tuple[str, ...]:
        """The program and its subcommand, if exactly one such command is what asks."""
        asking = (found for (action, _), found in self.prefixes.items() if action != "allow")
        prefixes = {prefix for found in asking for prefix in islice(found, 2)}
        return prefixes.pop() if len(prefixes) == 1 else ()


def _names(pattern: re.Pattern[str], word: str) -> bool:
    return bool(
        pattern.fullmatch(word[-64:].rpartition("/")[2].lower().removesuffix(".exe").rstrip("0123456789."))
    )


def prefix_of(part: Part) -> tuple[str, ...]:
    """The one prefix that can be granted from a command, and so the only one that covers it."""
    words = part.words
    if not part.plain or not words or not _SUBCOMMAND.fullmatch(words[0].replace(".", "-")):
        return ()
    length, second = 1, words[1] if len(words) > 1 else ""
    if words[0] in _HAS_SUBCOMMANDS or second in _RUNNING_WORDS:
        length = PREFIX_WORDS if second in _OPEN_SUBCOMMANDS else 2
    prefix, rest = words[:length], set(words[length:])
    if len(prefix) < length or not all(map(_SUBCOMMAND.fullmatch, prefix[1:])):
        return ()
    started = prefix[2:]
    unbounded = (
        not _UNBOUNDED_SUBCOMMANDS.isdisjoint(prefix[1:])
        or any(word in _OPEN_SUBCOMMANDS or word in _HAS_SUBCOMMANDS for word in started)
        or (words[0] in ("docker", "podman", "kubectl") and second in _RUNNING_WORDS)
        or any(_names(_LAUNCHERS, word) for word in (words[0], *started))
        or any(_names(_INTERPRETERS, word) for word in {*prefix, *rest} - _RUNNING_WORDS)
        or not _RUNNING_WORDS.isdisjoint(rest)
        # A variable can hold the command that a recipe runs.
        or (words[0] in ("make", "just", "rake") and any("=" in word for word in rest))
    )
    return () if unbounded or secrets.mask(" ".join(prefix)) != " ".join(prefix) else prefix


def runs_anything(tool: str, arguments: Iterable[str]) -> bool:
    """Whether the tool looks like a shell or an interpreter, which is never granted whole."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", tool)]
    return not _CODE_ARGUMENTS.isdisjoint(map(str.lower, arguments)) or any(
        word in _RUNNING_TOOL_WORDS or _names(_INTERPRETERS, word) for word in words
    )
