"""Lines are read as bash, but a host may give them to zsh, fish, PowerShell or cmd."""

import os
import re

from nodgate.policy.shell import syntax
from nodgate.policy.shell.syntax import Command
from nodgate.policy.shell.usage import program_name
from nodgate.policy.shell.words import UNKNOWN, Word

# A drive (but not sed's `s:`, or the regex `a:\s`), a share, `..\`, `%NAME%`, or one of PowerShell's drives.
_SIGN_OF_WINDOWS = re.compile(
    r"""(?<![^\s"'=,])(?:(?![sy])[A-Za-z]:(?:/|\\(?![sdwbntSDW](?![\\.]?\w)))|\\\\[\w.?-]++\\\w{2}
    |\.\.\\[\w.])|%[A-Z_]{4,}+%
    |(?i:\b(?:ls|cat|type|cd)\ (?:env|variable|function|hklm|hkcu|cert):)""",
    re.VERBOSE,
)
_QUOTED = re.compile(r"""(?<![^\s;&|(])#.*+|'[^']*+'|"(?:[^"\\]|\\[\s\S])*+"|\\[\W_]""")
# To fish, `\x2e` is a dot and `**.pem` crosses folders.
_BARE_DIFFERS = re.compile(r"\\[abcefnrtuUvxX0-7]|[^\s/]\*\*|\*\*[^\s/]|\r")
_SED = re.compile(r"\bg?sed\b")

_BARE = r"[\w./:=+~-]"
_NEVER_QUOTED = r"""\x00-\x1f"\\`%&<>^!\u2018-\u201e"""
_WORD = rf"""(?:(?:--?[\w-]++=)?(?:"[^{_NEVER_QUOTED}$]++"|'[^{_NEVER_QUOTED}'|\s]++')|{_BARE}++)"""
_COMMAND = rf"{_BARE}++(?: ++(?:2>&1|{_WORD}))*+"
_PORTABLE = re.compile(rf" *+{_COMMAND}(?: *+(?:&&|\|\|?) *+{_COMMAND})*+\s*+")
_DRIVE = re.compile(r"[A-Za-z]:/[^:]*+")
# On Windows these are other programs. The first few do the same with simple paths.
_ALIKE = {"cat", "type", "cd", "pwd", "ls", "echo", "mkdir"}
_UNLIKE = frozenset(
    "find sort diff where tree time timeout date sleep rm rmdir cp mv tee curl wget kill ps man more dir del "  # noqa: SIM905
    "copy move set sc fc start write compare select foreach pushd popd mount expand convert".split()
)
# Each cmdlet with its aliases, and the programs of cmd and Unix that go by those names.
_SAME_PROGRAMS = """remove-item rm del erase rd ri rmdir; invoke-webrequest iwr curl wget;
invoke-restmethod irm curl; invoke-expression iex eval
copy-item cp copy cpi; move-item mv move mi; rename-item ren rni mv
get-content cat gc type; set-content sc; add-content ac; clear-content clc; new-item ni; new-item md mkdir
get-childitem ls dir gci; set-location cd chdir sl; start-process start saps; stop-process kill spps
stop-service spsv; invoke-command icm; invoke-item ii; select-string sls; remove-itemproperty rp"""
_ALIASES = [group.split() for group in re.split("[;\n]", _SAME_PROGRAMS)]
_RECURSE, _FORCE = (
    re.compile(r"(?i:-r(?:e\w*)?|/s)|-[rR]f|-f[rR]"),
    re.compile(r"(?i:-fo\w*|/[fq])|-[rR]?f[rR]?"),
)


def other_names(program: str | None) -> set[str]:
    return {other for group in _ALIASES if program in group for other in group}


def _aliases(command: Command) -> tuple[tuple[Word, ...], ...]:
    """With `-Recurse`, `/s` and `-r` as one option, and likewise those that force."""
    names, rest = other_names(program_name(command.words[0])), command.words[1:]
    recurses, forces = (any(option.fullmatch(word.text) for word in rest) for option in (_RECURSE, _FORCE))
    options = ["-r", "-Recurse", "-recurse"] * recurses + ["-f"] * forces
    if "rm" in names:  # Read as letters, `-Force` would hold an r.
        rest = [word for word in rest if not _FORCE.fullmatch(word.text)]
    return tuple(
        (Word(other), *rest, *map(Word, options + ["-Force"] * (forces and other != "rm")))
        for other in sorted(names)
    )


def read(line: str, on_windows: bool) -> list[Command]:
    """As `syntax.parse`. A line that its shell may read otherwise counts as one that does not parse."""
    commands = syntax.parse(line)
    # The text of a here-document is no sign of anything, and the other shells refuse such a line.
    if not on_windows and "<<" in line and any(c.has_document or not c.simple for c in commands):
        return commands
    if on_windows or _SIGN_OF_WINDOWS.search(line):
        for command in commands:
            command.aliases = _aliases(command) if command.words else ()
        if _PORTABLE.fullmatch(line) and all(map(_same_on_windows, commands)):
            return commands
        # So that what restricts a path finds it.
        commands += syntax.parse(line.replace("\\", "/")) if "\\" in line else []
    elif not _differs_on_unix(line, commands):
        return commands
    for command in commands:
        command.plain = command.simple = False
    return [*commands, Command([UNKNOWN], plain=False, before=(";",))]


def _differs_on_unix(line: str, commands: list[Command]) -> bool:
    # To fish, `\'` and `\\` are escapes between single quotes too. The second can change a script of sed.
    words = (word.text for command in commands for word in command.words)
    escapes = ("\\'", "\\\\") if "\\\\" in line and any(map(_SED.search, words)) else ("\\'",)
    for quoted in _QUOTED.findall(line) if "\\" in line else ():
        if quoted[0] == "'" and any(escape in quoted for escape in escapes):
            return True
    return bool(_BARE_DIFFERS.search(_QUOTED.sub("_", line)))


def _same_on_windows(command: Command) -> bool:
    name = program_name(command.words[0]) if command.words else None
    texts = [word.text for word in command.words[1:]]
    paths = [text for text in texts if _DRIVE.fullmatch(text)]
    if name in _UNLIKE or (paths and os.name != "nt"):
        return False
    # PowerShell's own commands expand wildcards between quotes too, and know of drives such as `env:`.
    odd = r"[:*?\[]" if name in ("ls", "echo") else r"[:*?\[]|^[-\u2013-\u2015]"
    return name not in _ALIKE or not any(re.search(odd, text) for text in texts if text not in paths)
