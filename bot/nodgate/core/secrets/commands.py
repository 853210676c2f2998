"""The places in a shell command where a secret stands: variables, options, and what is piped or written."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from nodgate.core.secrets import assignments, files, names, shell, values
from nodgate.core.secrets.places import NOWHERE, Place, is_secret_file
from nodgate.core.secrets.shell import Command, Word
from nodgate.core.secrets.values import Span

Find = Callable[[str, Place], Iterator[Span]]
"""Looks into a text that a command holds."""

_SCRIPT = Place("command")
# To most programs these letters mean something else. An option that ends in a space takes the next word too.
_PASSWORD_OPTIONS = {
    r"mysql\w*|mariadb[\w-]*|7z[az]?|(?:un)?rar": ("-p",),
    r"mongo\w*|sshpass|login|cqlsh|cypher-shell|useradd|usermod|rabbitmqadmin": ("-p ",),
    r"(?:redis|valkey)-cli": ("-a ",),
    r"sqlcmd|bcp|(?:un)?zip|mosquitto_[ps]ub|ipmitool": ("-P ",),
    r"ldap[a-z]+": ("-w ",),
    r"ssh-keygen": ("-N ", "-P "),
    r"openssl": ("-k ", "pass:"),
    r"secrets?": ("--body ", "-b ", "--value "),
}
_PROGRAM = re.compile("|".join(f"({programs})" for programs in _PASSWORD_OPTIONS))
_USER_OPTION = re.compile(r"(?:-[a-zA-Z]{0,4}[uU]|-a|--(?:proxy-)?user|--auth)[= ]?[^\s:%]{0,128}+[:%]")
_TAKES_USER = re.compile(r"curl|https?|xh|smbclient")
HINT = re.compile(
    r"mysql|mariadb|mongo|sshpass|login |-cli |sqlcmd|ldap|curl |sudo -|-stdin|chpasswd|--with-token|openssl "
)
"""Marks a line of other text as worth reading as a command."""
_WORTH_READING = re.compile(
    rf"{names.KEYWORDS}|://[^ ]{{0,600}}[@?]|hook|bearer|identified|mysql|mariadb|mongo|login|"
    r"-cli|sql|ldap|curl|sudo|7z|rar|zip|user|cypher|cqlsh|rabbit|bcp|mosquitto|ipmi|openssl|"
    r"http |xh |smb|env add|kinit|cryptsetup|hc-ping"
)

_ASSIGNMENT = re.compile(r"([\w.:/\0-]++)=")
_SHELL = re.compile(r"(?:ba|z|da|k|a|fi)?sh|su|runuser|pwsh|powershell|flock|script")
_JOINS_SCRIPT = re.compile(r"eval|ssh|watch|trap|alias|tmux|screen|parallel|adb|cmd(?:\.exe)?")
_RUNS_INPUT = re.compile(rf"{_SHELL.pattern}|ssh|source|xargs|at|crontab|python[\d.]*|node|perl|ruby|php")
_READS_SECRET = re.compile(
    r"\bsudo(?: -\S++(?: \w++)?)*? (?:-[a-zA-Z]*S|--stdin)|--?pass\w*+[- ](?:stdin|fd)|"
    r"--(?:with-token|token-stdin)|"
    r"\b(?:ch|smb)?passwd(?: |$)|\bsecrets? (?:set|put|create|versions add)|"
    r"\benv add|\b(?:kinit|cryptsetup)\b"
)
_READS_CODE = re.compile(r"\b(?:psql|mysql|sqlite3|redis-cli|mongosh|tee|dd|xargs)\b")
_SUBSTITUTION = re.compile(r"s([/|#,@])((?:(?!\1)[^\\\n]|\\.)*+)\1((?:(?!\1)[^\\\n]|\\.)*+)\1g?")
_FILE_PROGRAMS = ("rm", "mv", "cp", "rmdir", "shred", "chmod", "chown")
# To these, `--password` alone means to ask for one, and the next word is the database.
_PROMPTS = re.compile(r"psql|pg_|(?:create|drop)db|mysql|mariadb")
_MAY_HOLD_MORE = re.compile(r"[=:：>(\s]")
_MOST_PIPED = 4


def _program(word: Word) -> str:
    return word.text[-40:].rpartition("/")[2]


def _script_start(programs: list[str]) -> int | None:
    """From which word on a shell reads the command once more."""
    after_shell = False
    if programs[:1] == [values.EXPANSION]:  # It may be any program.
        return 1
    for index, program in enumerate(programs, 1):
        if _JOINS_SCRIPT.fullmatch(program) or (
            after_shell and re.fullmatch(r"-\w*c|--?[Cc]ommand", program)
        ):
            return index
        after_shell = after_shell or bool(_SHELL.fullmatch(program))
    return None


class _Reader:
    """What a command does with its standard input."""

    def __init__(self, command: Command) -> None:
        programs = [_program(word) for word in command.words[:40]]
        said = " ".join(programs)
        operands = [program for program in programs if not program.startswith("-")] or [""]
        self.takes_secret = bool(_READS_SECRET.search(said))
        self.takes_code = bool(_READS_CODE.search(said))
        self.takes_pairs = "chpasswd" in programs
        self.runs = bool(
            _RUNS_INPUT.fullmatch(operands[-1])
            or (operands[-1] == "sudo")
            or (not self.takes_secret and any(_SHELL.fullmatch(p) or p == "ssh" for p in programs))
        )
        self.runs_shell = self.runs and not re.fullmatch(r"python[\d.]*|node|perl|ruby|php", operands[-1])
        teed = command.words[programs.index("tee") + 1 :] if "tee" in programs else []
        written = (word.text for word in (*teed, *command.outputs))
        self.paths = [path for path in written if not path.startswith(("-", "/dev/"))]


def _pipeline(command: Command | None) -> Iterator[_Reader]:
    while command:
        yield _Reader(command)
        command = command.piped_to


def _printed(program: str, words: list[Word]) -> list[tuple[Word, str]]:
    """The words that `echo` or `printf` prints, each with its text."""
    option = words[0].text if words and re.fullmatch(r"-[neE]++|--", words[0].text) else ""
    words = words[bool(option) :] if program == "printf" else [shell.joined(words[bool(option) :])]
    texts = [word.text for word in words]
    if texts and (program == "printf" or "e" in option):
        texts[0] = texts[0].replace("\\n", "\r\n")  # As long, so that each character keeps its place.
    return list(zip(words, texts, strict=True))


def _data(
    command: Command,
    printed: list[tuple[Word, str]],
    place: Place,
    named: list[str],
    started: set[str],
    find: Find,
) -> Iterator[Span]:
    """What it prints or is fed, read by where that ends up."""
    data = [(word, word.text) for word in command.inputs] + printed
    readers = list(islice(_pipeline(command), _MOST_PIPED)) if data else []
    paths = [path for reader in readers for path in reader.paths]
    for word, text in data:
        if any(path.rpartition("/")[2] in started for path in paths):
            found = find(text, Place("content", ".sh", place.secret_file))
        elif any(reader.runs for reader in readers):
            found = find(text, _SCRIPT if any(reader.runs_shell for reader in readers) else NOWHERE)
        elif reader := next((reader for reader in readers if reader.takes_secret), None):
            found = _typed_secrets(text, reader)
        else:
            # If any copy is code, it is read as code.
            into = [place.into(path, named) for path in paths] or [place._replace(name="")]
            found = find(text, min(into, key=lambda at: (not at.is_shell_file, at.secret_file)))
        yield from word.locate(found)


def _typed_secrets(text: str, reader: _Reader) -> Iterator[Span]:
    # Where sudo needs no password, the program that it starts reads the line.
    for line in re.finditer(r"(?m)^[^:\n]*+:([^\r\n]++)" if reader.takes_pairs else r"([^\r\n]++)", text):
        if not (reader.takes_code and " " in line[1]):
            yield from values.spans(line[1], line.start(1))


def _option_value(text: str, before: str, options: tuple[str, ...]) -> int | None:
    """Where in the word the value of one of these options starts."""
    if before + " " in options:
        return 0
    for option in map(str.rstrip, options):
        if (
            text.startswith(option)
            and text != option
            and not re.fullmatch(r"-p(?:rint\w*|rune|ath|erm)|-key\w*|-kdf\w*", text)
        ):
            return len(option) + text.startswith("=", len(option)) * option.startswith("--")
    return None


def _arguments(words: list[Word], place: Place, named: list[str], find: Find) -> Iterator[Span]:
    options: tuple[str, ...] = ()
    texts = ["", "", *(word.text for word in words)]
    takes_user = False
    for word, earlier, before in zip(words, texts, texts[1:], strict=False):
        text, program = word.text, _program(word)
        if texts[2] in _FILE_PROGRAMS or (before == "--" and texts[2] == "git"):
            return
        found: list[Span] = []
        if (start := _option_value(text, before, options)) is not None:
            found += values.spans(text[start:], start)
            options = () if texts[2] != "ssh-keygen" else options
        elif takes_user and (user := _USER_OPTION.match(f"{before} {text}") or _USER_OPTION.match(text)):
            start = user.end() - (len(user.string) - len(text))
            found += values.spans(text[start:], start) if start > 0 else ()
        elif _names_next(earlier, before, text) and not (_PROMPTS.match(texts[2]) and values.is_name(text)):
            found += assignments.given(text, before)
        elif before in ("--value", "=", ":="):
            found += assignments.given(text, earlier)
        elif before in ("PASSWORD", "Bearer") or (earlier, before) == ("IDENTIFIED", "BY"):
            found += values.spans(text, 0, names.Secrecy.UNLESS_NAMED)
        elif "sed" in texts[2:4] and (substitution := _SUBSTITUTION.fullmatch(text)):
            for side in (2, 3):
                into = place.into(texts[-1], named)
                into = into._replace(secret_file=into.secret_file and (side == 3 and "=" in substitution[3]))
                at = substitution.start(side)
                found += ((at + a, at + b) for a, b in find(substitution[side], into))
            yield from word.locate(found)
            continue
        elif assignment := _ASSIGNMENT.match(text):
            name, value = assignment[1], text[assignment.end() :]
            if name == "--from-literal" and "=" in value:
                name, value = "PASSWORD", value.partition("=")[2]
            elif name.startswith("-") and not names.secrecy(name) and (inner := _ASSIGNMENT.match(value)):
                name, value = inner[1], value[inner.end() :]
            start = len(text) - len(value)
            value = value.partition("&")[0] if before in ("-d", "--data", "--data-raw") else value
            found += assignments.given(value, "PASSWORD" if before == "--from-literal" else name, start)
            if place.is_shell_file and place.secret_file:
                found += files.value_spans(value, name, start)
        if (not found or found[-1][1] < len(text)) and _MAY_HOLD_MORE.search(text):
            found += find(text, NOWHERE)
        yield from word.locate(found)
        if (known := _PROGRAM.fullmatch(program)) and (before or program != "login"):
            options = list(_PASSWORD_OPTIONS.values())[(known.lastindex or 1) - 1]
        takes_user = takes_user or bool(_TAKES_USER.fullmatch(program))


def _names_next(earlier: str, before: str, text: str) -> bool:
    """As `--password` does, or the name in `config set api_key …`."""
    if not re.fullmatch(r"[\w.:/-]{1,80}", before) or not names.secrecy(before) or text.startswith("--"):
        return False
    if before.endswith(":"):
        return not values.is_name(text)
    if before.startswith("-"):
        return not re.match(r"-[a-zA-Z](?:pass|secret|token)", before)  # That is `-p` with its value.
    return (
        earlier in ("set", "setx", "setenv", "config", "-x", "-gx", "ENV")
        and "=" not in text.rstrip("=")[:20]
    )


def spans(text: str, place: Place, find: Find) -> Iterator[Span]:
    if not (place.secret_file or _WORTH_READING.search(text.lower())):
        return
    line = shell.Line(text)
    words = (word.text for command in line.commands for word in (*command.words, *command.outputs))
    named = list(islice(filter(_is_secret_path, words), 1)) if place.secret_file else []
    started = {name for command in line.commands for name in _started(command)}
    for command in line.commands:
        programs = [_program(word) for word in command.words]
        printed, end = [], _script_start(programs)
        printer = next((at for at, name in enumerate(programs[:3], 1) if name in ("echo", "printf")), None)
        if printer and (end is None or printer < end):
            printed, end = _printed(programs[printer - 1], command.words[printer:]), printer
        elif end:
            script = shell.joined(command.words[end:])
            yield from script.locate(find(script.text, place._replace(name="command", path="")))
        yield from _data(command, printed, place, named, started, find)
        yield from _arguments(command.words[:end], place, named, find)
    for start, end in line.unread:
        for a, b in find(text[start:end], NOWHERE):
            if token := values.INERT.match(text, start + a, start + b):
                yield token.span()


def _started(command: Command) -> list[str]:
    """The names of the files that it runs."""
    programs = [_program(word) for word in command.words[:6]]
    return (
        programs
        if any(_SHELL.fullmatch(name) or name in (".", "source") for name in programs)
        else programs[:1]
    )


def _is_secret_path(word: str) -> bool:
    return not re.search(r"[\s=]", word) and is_secret_file(word) and bool(re.search(r"[./]", word))
