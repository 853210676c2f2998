"""How broad a grant may be: which commands have a prefix to grant, and which tools run anything."""

import re
from collections.abc import Iterable

from nodgate.core.verdict import Part
from nodgate.text import secrets

PREFIX_WORDS = 3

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
