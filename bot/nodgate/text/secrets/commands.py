"""Splits each command of a shell line into its arguments, its data, and the script that it hands on."""

import re
from collections.abc import Iterator

from nodgate.text.secrets import names, options, shell, streams, values
from nodgate.text.secrets.places import NOWHERE, Find, Place
from nodgate.text.secrets.values import Span

HINT = re.compile(
    r"mysql|mariadb|mongo|sshpass|login |-cli |sqlcmd|ldap|curl |sudo -|-stdin|chpasswd|--with-token|openssl "
)
"""Marks a line of other text as worth reading as a command."""
_WORTH_READING = re.compile(
    rf"{names.KEYWORDS}|{options.PROGRAMS}|://[^ ]{{0,600}}[@?]|hook|hc-ping|/trigger/|bearer|identified|"
    r"sudo|env add|kinit|cryptsetup|from-literal|securestring|kv put"
)
_JOINS_SCRIPT = re.compile(r"eval|ssh|watch|trap|alias|tmux|screen|parallel|adb|cmd(?:\.exe)?|--exec")
_SCRIPT_OPTION = re.compile(r"-\w*c|--?[Cc]ommand")


def _script_start(programs: list[str]) -> int | None:
    """From which word on a shell reads the command once more."""
    after_shell = False
    if programs[:1] == [values.EXPANSION]:  # It may be any program.
        return 1
    for index, program in enumerate(programs, 1):
        splits = "env" in programs[max(0, index - 3) : index] and re.fullmatch(
            r"-[iv]*S|--split-string", program
        )
        if splits or _JOINS_SCRIPT.fullmatch(program) or (after_shell and _SCRIPT_OPTION.fullmatch(program)):
            return index
        after_shell = after_shell or bool(shell.SHELL.fullmatch(program))
    return None


def spans(text: str, place: Place, find: Find) -> Iterator[Span]:
    if not (place.secret_file or _WORTH_READING.search(text.lower())):
        return
    line = shell.Line(text)
    yield from _read(line.commands, place, find)
    for start, end in line.unread:
        for a, b in find(text[start:end], NOWHERE):
            if token := values.INERT.match(text, start + a, start + b):
                yield token.span()


def argument_spans(text: str, place: Place, find: Find) -> Iterator[Span]:
    return _read([shell.Command(shell.vector(place.argv, text))], place._replace(argv=()), find)


def _read(commands: list[shell.Command], place: Place, find: Find) -> Iterator[Span]:
    files = streams.Files(commands, place)
    for command in commands:
        programs, data = command.programs, [(word, word.text) for word in command.inputs]
        end = _script_start(programs)
        printer = next((at for at, name in enumerate(programs[:3], 1) if name in ("echo", "printf")), None)
        if printer and (end is None or printer < end):
            data += streams.printed(programs[printer - 1], command.words[printer:])
            end = printer
        elif end:
            script = shell.joined(command.words[end:])
            yield from script.locate(find(script.text, place._replace(name="command", path="", argv=())))
        if data:
            yield from streams.spans(command, data, place, files, find)
        yield from options.spans(command.words[:end], place, files, find)
