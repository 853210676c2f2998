"""What a shell command prints or is fed, read by where that ends up: a program, a prompt or a file."""

import re
import shlex
from collections.abc import Iterator
from itertools import islice

from nodgate.disk.secrets import values
from nodgate.disk.secrets.names import Secrecy
from nodgate.disk.secrets.values import Span
from nodgate.text.secrets import shell
from nodgate.text.secrets.places import NOWHERE, Find, Place, is_secret_file
from nodgate.text.secrets.shell import SHELL, Command, Word

_INTERPRETER = re.compile(r"python[\d.]*|node|perl|ruby|php")
_RUNS_INPUT = re.compile(rf"{SHELL.pattern}|{_INTERPRETER.pattern}|ssh|source|xargs|at|crontab|sudo")
_READS_SECRET = re.compile(
    r"\bsudo(?: -\S++(?: \w++)?)*? (?:-[a-zA-Z]*S|--stdin)|--?pass\w*+[- ](?:stdin|fd)|--with-token|"
    r"--token-stdin|\b(?:ch|smb)?passwd(?: |$)|\bsecrets? (?:set|put|create|versions add)|\benv add|"
    r"\b(?:kinit|cryptsetup)\b"
)
_SUDO_IGNORING_INPUT = re.compile(
    r"(?:ssh (?:-[tTq]++ |-[pil] \S++ )*+[\w.@-]++ '?)?sudo(?: -[SkEHn]++| --stdin| -u \w++| -p '')*+ "
    r"(?:-v|true|whoami|ls|mkdir|chown|chmod|ln|u?mount|kill|reboot|shutdown|apt(?:-get)?|dnf|yum|zypper|"
    r"pacman|apk|snap|systemctl|service|journalctl|launchctl|softwareupdate|ufw)(?: [\w./=:@+,-]++)*+'?"
)
_MOST_PIPED = 4


class _Reader:
    """What a command does with its standard input."""

    def __init__(self, command: Command) -> None:
        programs = command.programs[:40]
        said = " ".join(programs)
        operands = re.sub(r"(?<!\S)(?:-u \S++|-\S*+)", "", said).split() or [""]
        self.takes_secret = bool(_READS_SECRET.search(said))
        self.is_sudo = "sudo" in said
        is_alone = len(command.words) <= 40 and not command.opens_group
        self.ignores_input = is_alone and bool(
            _SUDO_IGNORING_INPUT.fullmatch(shlex.join(word.text for word in command.words))
        )
        self.takes_pairs = "chpasswd" in programs
        starts_shell = any(SHELL.fullmatch(name) or name in ("ssh", "at") for name in programs)
        has_script = self.takes_secret and ("-c" in programs or "ssh" in programs)
        self.runs = bool(_RUNS_INPUT.fullmatch(operands[-1]) or (starts_shell and not has_script))
        self.runs_shell = self.runs and not _INTERPRETER.fullmatch(operands[-1])
        teed = command.words[programs.index("tee") + 1 :] if "tee" in programs else []
        written = (word.text for word in (*teed, *command.outputs))
        self.paths = [path for path in written if not path.startswith(("-", "/dev/"))]


def _pipeline(command: Command | None) -> Iterator[_Reader]:
    while command:
        yield _Reader(command)
        command = command.piped_to


def printed(program: str, words: list[Word]) -> list[tuple[Word, str]]:
    """The words that `echo` or `printf` prints, each with its text."""
    option = words[0].text if words and re.fullmatch(r"-[neE]++|--", words[0].text) else ""
    words = words[bool(option) :] if program == "printf" else [shell.joined(words[bool(option) :])]
    texts = [word.text for word in words]
    if texts and (program == "printf" or "e" in option):
        texts[0] = texts[0].replace("\\n", "\r\n")  # As long, so that each character keeps its place.
    return list(zip(words, texts, strict=True))


def _typed_secrets(text: str, reader: _Reader) -> Iterator[Span]:
    # Where sudo needs no password, the program that it starts reads the line.
    may_run = reader.is_sudo and not (reader.ignores_input and "\n" not in text.strip())
    for line in re.finditer(r"(?m)^[^:\n]*+:([^\r\n]++)" if reader.takes_pairs else r"([^\r\n]++)", text):
        is_inert = values.INERT.fullmatch(line[1]) and not values.could_be_command(line[1])
        if is_inert or not (reader.runs or (may_run and " " in line[1])):
            yield from values.spans(line[1], line.start(1), Secrecy.PASSWORD)


class Files:
    """What one line does with files."""

    def __init__(self, commands: list[Command], place: Place) -> None:
        words = (word.text for command in commands for word in (*command.words, *command.outputs))
        self._named = list(islice(filter(_is_secret_path, words), 1)) if place.secret_file else []
        self._started = {name for command in commands for name in _started(command.programs[:6])}
        self._place = place

    def into(self, path: str) -> Place:
        """The place of what is written there. A file that the line also runs is a script."""
        place = self._place.into(path, self._named)
        return place._replace(path=path + ".sh") if path.rpartition("/")[2] in self._started else place


def _started(programs: list[str]) -> list[str]:
    is_script = any(map(SHELL.fullmatch, programs)) or "." in programs or "source" in programs
    return programs if is_script else programs[:1]


def _is_secret_path(word: str) -> bool:
    return not re.search(r"[\s=]", word) and is_secret_file(word) and bool(re.search(r"[./]", word))


def spans(
    command: Command, data: list[tuple[Word, str]], place: Place, files: Files, find: Find
) -> Iterator[Span]:
    readers = list(islice(_pipeline(command), _MOST_PIPED))
    places = [files.into(path) for reader in readers for path in reader.paths]
    # If any copy is code, it is read as code.
    written = min(
        places, key=lambda at: (not at.is_shell_file, at.secret_file), default=place._replace(name="")
    )
    prompt = next((reader for reader in readers if reader.takes_secret), None)
    for word, text in data:
        if prompt:
            yield from word.locate(_typed_secrets(text, prompt))
        if runner := next((reader for reader in readers if reader.runs), None):
            yield from word.locate(find(text, Place("command") if runner.runs_shell else NOWHERE))
        elif not prompt:
            yield from word.locate(find(text, written))
