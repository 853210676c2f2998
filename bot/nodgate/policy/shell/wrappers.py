"""Programs that start other programs."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nodgate.policy.shell.usage import Usage
from nodgate.policy.shell.words import UNKNOWN, Word


class Wrapped(NamedTuple):
    at: int
    """Where it begins among the wrapper's words."""
    command: Sequence[Word] | str
    """Its words, or a line for a shell."""


class _Wrapper(NamedTuple):
    valued: str = ""
    operands: int = 0
    """How many come before the command."""
    joins: bool = False
    """Whether it hands its words to a shell."""


_WRAPPERS = {
    **dict.fromkeys(
        ("command", "builtin", "nohup", "setsid", "busybox", "coproc", "noglob", "unbuffer", "caffeinate"),
        _Wrapper(),
    ),
    "rtk": _Wrapper(),
    **dict.fromkeys(("npx", "bunx", "npm exec", "pnpm exec", "yarn exec"), _Wrapper("-p --package")),
    **dict.fromkeys(("poetry run", "pipenv run", "pipx run", "bundle exec", "git bisect run"), _Wrapper()),
    **dict.fromkeys(("uv run", "uvx"), _Wrapper("-p --python --with --from --project --directory --group")),
    **dict.fromkeys(
        ("sudo", "doas", "pkexec"), _Wrapper("-u -g -h -p -C -D -R -T -U --user --group --chdir")
    ),
    **dict.fromkeys(("chroot", "taskset", "chrt"), _Wrapper(operands=1)),
    **dict.fromkeys(("eval", "trap", "git submodule foreach"), _Wrapper(joins=True)),
    **dict.fromkeys(("strace", "ltrace"), _Wrapper("-e -o -p -s")),
    "env": _Wrapper("-u -C -a -P --unset --chdir --argv0"),
    "exec": _Wrapper("-a"),
    "time": _Wrapper("-f -o --format --output"),
    "timeout": _Wrapper("-s -k --signal --kill-after", 1),
    "nice": _Wrapper("-n --adjustment"),
    "ionice": _Wrapper("-c -n --class --classdata"),
    "stdbuf": _Wrapper("-i -o -e"),
    "flock": _Wrapper("-w -E --timeout", 1),
    "xargs": _Wrapper("-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"),
    "watch": _Wrapper("-n --interval", joins=True),
    "parallel": _Wrapper("-j --jobs", joins=True),
    "ssh": _Wrapper("-b -c -D -E -F -i -J -L -l -m -o -p -R -S -W", 1, joins=True),
    "nodgate run": _Wrapper("-c --config --tool --reason --timeout --key --session --risk"),
}
_FIRST_WORDS = {name.split()[0] for name in _WRAPPERS}
_SCRIPT_OPTION = re.compile(r"-[A-Za-z]*c[A-Za-z]*|--command")
_FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir", "-x", "-X", "--exec", "--exec-batch"}


def unwrap(words: Sequence[Word], usage: Usage, stdin: str | None) -> list[Wrapped]:
    """What this command starts. The wrapper's own options become unsafe, since any could change that."""
    name = usage.name
    if name in ("find", "fd"):
        return list(_actions(words))
    if name in ("sh", "su", "runuser", "script", "flock") and (script := _script(words, usage)):
        return script
    if name in ("powershell", "pwsh", "cmd"):
        return _windows_script(words, usage)
    if name in ("sh", "source", "."):
        if usage.operands and "-s" not in usage.options:
            script_file = usage.operands[0].word
            if script_file.known and script_file.text not in ("-", "/dev/stdin"):
                return []
        return [] if "--version" in usage.options else [Wrapped(len(words), stdin or [UNKNOWN])]
    if name == "python" and len(words) > 2 and words[1].text == "-m":
        return [Wrapped(2, words[2:])]
    if name in _FIRST_WORDS and not (
        name == "command" and {"-v", "-V"} & usage.options.keys() and len(words) < 4
    ):
        for length in (1, 2, 3):
            if wrapper := _WRAPPERS.get(" ".join([name, *(word.text for word in words[1:length])])):
                return _after_options(words, length, wrapper, usage)
    return []


def _line(words: Sequence[Word]) -> Sequence[Word] | str:
    known = all(word.known for word in words)
    return " ".join(word.text for word in words) + ("" if known else f"\n{UNKNOWN.text}")


def _script(words: Sequence[Word], usage: Usage) -> list[Wrapped]:
    option = next((at for at, word in enumerate(words) if _SCRIPT_OPTION.fullmatch(word.text[:32])), None)
    if option is None:
        return []
    at = next((o.at for o in usage.operands if o.at > option and words[o.at - 1].text != "-o"), len(words))
    usage.unsafe = max(usage.unsafe, at - 1 if at == len(words) - 1 and not words[at].glob else len(words))
    usage.files = [word for word in usage.files if word.text == "."]
    return [Wrapped(at, _line(words[at : at + 1] or [UNKNOWN]))]


def _windows_script(words: Sequence[Word], usage: Usage) -> list[Wrapped]:
    """Bash's reading of it is enough to restrict, and never to allow."""
    for at, word in enumerate(words[:-1], 1):
        if word.text.lower() in ("-c", "-command", "/c", "/k"):
            usage.unsafe = len(words)
            return [Wrapped(at, _line(words[at:])), Wrapped(at, [UNKNOWN])]
    return []


def _actions(words: Sequence[Word]) -> Iterator[Wrapped]:
    start = None
    for at, word in enumerate([*words, Word(";")]):
        if start is None and word.text in _FIND_ACTIONS:
            start = at + 1
        elif start is not None and word.text in (";", "+"):
            # The names that find fills in start with a folder, so they are never options.
            found = Word(f"./{UNKNOWN.text}", known=False)
            yield Wrapped(start, [found if "{}" in w.text else w for w in words[start:at]] or [UNKNOWN])
            start = None


def _after_options(words: Sequence[Word], at: int, wrapper: _Wrapper, usage: Usage) -> list[Wrapped]:
    valued, operands = wrapper.valued.split(), wrapper.operands
    while at < len(words):
        word = words[at]
        text = word.text
        if usage.name == "env" and text.startswith(("-S", "--split-string")):
            usage.unsafe = len(words)
            attached = text[2:] if text.startswith("-S") else text.partition("=")[2]
            return [Wrapped(at, _line([Word("env"), Word(attached, word.known), *words[at + 1 :]]))]
        if text.startswith("-") or "=" in text:
            at += text in valued or (
                not text.startswith("--") and text[0] + text[-1] in valued and len(text) == 3
            )
            usage.unsafe = max(usage.unsafe, at)
        elif operands and not word.glob:
            operands -= 1
        else:
            break
        at += 1
    inner = list(words[at:])
    if usage.name in ("xargs", "parallel"):
        replaces = "-I" in usage.options or "-i" in usage.options
        inner = [UNKNOWN if replaces and "{}" in w.text else w for w in inner or [Word("echo")]] + [UNKNOWN]
    if not inner:
        return []
    if wrapper.joins:
        usage.unsafe = max(usage.unsafe, len(words) - 1)
    # The files are those of the inner command.
    folders = [value for name in ("--project", "--directory") for value in usage.options.get(name, ())]
    usage.files = [*folders, *(word for word in words[1:at] if not word.text.startswith("-"))]
    return [Wrapped(at, _line(inner) if wrapper.joins else inner)]
