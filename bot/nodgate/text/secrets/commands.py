"""Splits each command of a shell line into its arguments, its data, and the script that it hands on."""

import re
from collections.abc import Iterator

from nodgate.disk.secrets import KEYWORDS, values
from nodgate.disk.secrets.values import Span
from nodgate.text.secrets import options, programs, shell, streams
from nodgate.text.secrets.places import NOWHERE, Find, Place

HINT = re.compile(
    r"mysql|mariadb|mongo|sshpass|login |-cli |sqlcmd|ldap|curl |sudo -|-stdin|passwd |chpasswd|--with-token|"
    r"openssl |rabbitmqctl |sqlplus |nmcli |wpa_passphrase |security |net user "
)
"""Marks a line of other text as worth reading as a command."""
_WORTH_READING = re.compile(
    rf"{KEYWORDS}|://[^ ]{{0,600}}[@?]|hook|hc-ping|/trigger/|bearer|identified|"
    r"curl|https? |xh |smb| -p |sudo|env add|kinit|cryptsetup|from-literal|securestring|kv put"
)
_JOINS_SCRIPT = re.compile(r"eval|ssh|watch|trap|alias|tmux|screen|parallel|adb|cmd(?:\.exe)?|--exec")
_SCRIPT_OPTION = re.compile(r"-\w*c|--?[Cc]ommand")
_PRINTERS = frozenset({"echo", "printf", "yes"})
_MAY_READ_AGAIN = re.compile(f"{_JOINS_SCRIPT.pattern}|{shell.SHELL.pattern}|env")


def _script_start(started: list[str]) -> int | None:
    """From which word on a shell reads the command once more."""
    after_shell = False
    if started[:1] == [values.EXPANSION]:  # It may be any program.
        return 1
    if not any(map(_MAY_READ_AGAIN.fullmatch, started)):
        return None
    for index, program in enumerate(started, 1):
        splits = "env" in started[max(0, index - 3) : index] and re.fullmatch(
            r"-[iv]*S|--split-string", program
        )
        if splits or _JOINS_SCRIPT.fullmatch(program) or (after_shell and _SCRIPT_OPTION.fullmatch(program)):
            return index
        after_shell = after_shell or bool(shell.SHELL.fullmatch(program))
    return None


def spans(text: str, place: Place, find: Find) -> Iterator[Span]:
    lowered = text.lower()
    if not (place.secret_file or _WORTH_READING.search(lowered) or programs.is_mentioned(lowered)):
        return
    line = shell.Line(text)
    yield from _read(line.commands, place, find)
    for start, end in line.unread:
        for a, b in find(text[start:end], NOWHERE):
            if token := values.INERT.match(text, start + a, start + b):
                yield token.span()


def argument_spans(text: str, place: Place, find: Find) -> Iterator[Span]:
    command = shell.Command(shell.vector(place.argv, text, place.later))
    return _read([command], place._replace(argv=()), find)


def _read(commands: list[shell.Command], place: Place, find: Find) -> Iterator[Span]:
    files = streams.Files(commands, place)
    # A long script repeats its commands. Unless it has data, a command's words alone say what it holds.
    harmless: set[tuple[str, ...]] = set()
    for command in commands:
        texts = None if command.inputs else command.plain_texts
        if texts not in harmless:
            found = list(_command_spans(command, place, files, find))
            if not found and texts is not None and _PRINTERS.isdisjoint(command.programs):
                harmless.add(texts)
            yield from found


def _command_spans(command: shell.Command, place: Place, files: streams.Files, find: Find) -> Iterator[Span]:
    started, data = command.programs, [(word, word.text) for word in command.inputs]
    end = _script_start(started)
    printer = next((at for at, name in enumerate(started[:3], 1) if name in _PRINTERS), None)
    if printer and (end is None or printer < end):
        data += streams.printed(started[printer - 1], command.words[printer:])
        end = printer
    elif end:
        script = shell.joined(command.words[end:])
        yield from script.locate(find(script.text, place._replace(name="command", path="", argv=())))
        if started[end - 1] == "ssh":  # Its first command follows the host.
            remote = shell.joined(command.words[end - 1 :])
            yield from remote.locate(programs.spans(shell.Line(remote.text).commands[0].words))
    if data:
        yield from streams.spans(command, data, place, files, find)
    yield from options.spans(command.words[:end], place, files, find)
