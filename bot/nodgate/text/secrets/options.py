"""The arguments of a shell command that hold a secret: variables, options and their values."""

import re
from collections.abc import Iterator
from functools import lru_cache

from nodgate.disk.secrets import assignments, names, values
from nodgate.disk.secrets.names import Secrecy
from nodgate.disk.secrets.values import Span, moved
from nodgate.text.secrets import files, programs
from nodgate.text.secrets.places import NOWHERE, Find, Place
from nodgate.text.secrets.shell import Word
from nodgate.text.secrets.streams import Files

_USER_OPTION = re.compile(r"(?:-[a-zA-Z]{0,4}[uU]|-a|--(?:proxy-)?user|--auth)[= ]?[^\s:%]{0,128}+[:%]")
_TAKES_USER = {"curl", "http", "https", "xh", "smbclient"}
_USER = re.compile(r"-[uU]|--user(?:name)?")
# Beside one of these words, `--secret` picks a stored secret, and `--token` a currency.
_PICKS_BY_NAME = {
    *("secret", "secrets", "secretmanager", "secretsmanager", "keyvault", "docker", "podman", "kubectl"),
    *("pulumi", "cast", "swap", "transfer"),
}
_OTHER_OPTION = re.compile(r"-p(?:rint\w*|rune|ath|erm)|-key\w*|-kdf\w*")
_PORT = re.compile(r"\d{1,5}|[\d.-]++(?::[\d.-]++)++(?:/tcp|/udp)?")
_ASSIGNMENT = re.compile(r"([\w.:/\0-]++)=")
_NAME = re.compile(r"[\w.:/-]+")
_LONGEST_NAME = 80
_PAIR = re.compile(r"[A-Za-z][a-z_.]{2,}+=|[A-Z_]{3,}+=")
_SUBSTITUTION = re.compile(r"s([/|#,@])((?:(?!\1)[^\\\n]|\\.)*+)\1((?:(?!\1)[^\\\n]|\\.)*+)\1g?")
_FILE_PROGRAMS = ("rm", "mv", "cp", "rmdir", "shred", "chmod", "chown")
# To these, `--password` alone means to ask for one, and the next word is the database.
_PROMPTS = re.compile(r"psql|pg_|(?:create|drop)db|mysql|mariadb")
_MAY_HOLD_MORE = re.compile(r"[=:：>(\s]")


def _option_value(text: str, before: str, options: tuple[str, ...]) -> int | None:
    """Where in the word the value of one of these options starts."""
    if before + " " in options:
        return 0
    for option in map(str.rstrip, options):
        if text.startswith(option) and text != option and not _OTHER_OPTION.fullmatch(text):
            return len(option) + (option.startswith("--") and text.startswith("=", len(option)))
    return None


@lru_cache(1024)
def _names_a_secret(word: str) -> bool:
    return bool(_NAME.fullmatch(word) and names.secrecy(word))


def _named_by(program: str, earlier: str, before: str, text: str, configures: bool) -> str:
    """The name that the words before give to this one, as `--password` does, or `config set api_key`."""
    if before in ("--value", "=", ":="):
        return earlier
    is_sql = (earlier, before) == ("IDENTIFIED", "BY")
    if is_sql or before in ("PASSWORD", "Bearer", "ConvertTo-SecureString"):
        return "secret"
    if len(before) > _LONGEST_NAME or not _names_a_secret(before) or text.startswith("--"):
        return ""
    if before.endswith(":") or _PROMPTS.match(program):
        is_named = not values.is_name(text)
    elif before.startswith("-"):
        is_named = not re.match(r"-[a-zA-Z](?:pass|secret|token)", before)  # That is `-p` with its value.
    else:
        sets = earlier in ("set", "setx", "setenv", "config", "-x", "-gx", "ENV")
        is_named = (sets or (configures and earlier.startswith("-"))) and not _PAIR.match(text)
    return before if is_named else ""


def _assigned(assignment: re.Match[str], before: str, every_value: bool, bare: Secrecy) -> Iterator[Span]:
    text = assignment.string
    name, value = assignment[1], text[assignment.end() :]
    is_literal = "--from-literal" in (name, before)
    if name.startswith("-") and not names.secrecy(name) and (inner := _ASSIGNMENT.match(value)):
        name, value = inner[1], value[inner.end() :]
    start = len(text) - len(value)
    value = value.partition("&")[0] if before in ("-d", "--data", "--data-raw") else value
    yield from assignments.given(value, name, start, bare)
    if every_value or is_literal:
        yield from files.value_spans(value, name, start)


def _substituted(substitution: re.Match[str], into: Place, find: Find) -> Iterator[Span]:
    """The two sides of sed's `s`. A pattern shows which line changes, unless it is the old secret itself."""
    is_literal = values.looks_generated(substitution[2]) and not re.search(r"[*^]", substitution[2])
    yield from moved(find(substitution[2], into if is_literal else NOWHERE), substitution.start(2))
    yield from moved(find(substitution[3], into), substitution.start(3))


def spans(words: list[Word], place: Place, written: Files, find: Find) -> Iterator[Span]:
    texts = ["", ""] + [word.text for word in words]
    options: tuple[str, ...] = (
        ("--value ",) if "SecureString" in texts or "--type=SecureString" in texts else ()
    )
    program, takes_user = "".join(texts[2:3]), False
    every_value = texts[3:5] in (["secrets", "set"], ["kv", "put"]) or (
        place.is_shell_file and place.secret_file
    )
    configures, is_sed = "config" in texts[3:6], "sed" in texts[2:4]
    bare = Secrecy.LIKELY if _PICKS_BY_NAME.isdisjoint(texts[2:6]) else Secrecy.UNLESS_NAMED
    yield from programs.spans(words)
    if (first := program) in _FILE_PROGRAMS:
        return
    for word, earliest, earlier, before in zip(words, ["", *texts], texts, texts[1:], strict=False):
        text = word.text
        if before == "--" and first == "git":
            return
        if is_sed and (substitution := _SUBSTITUTION.fullmatch(text)):
            yield from word.locate(_substituted(substitution, written.into(texts[-1]), find))
            continue
        found: list[Span] = []
        if options and (start := _option_value(text, before, options)) is not None:
            found += (
                () if _PORT.fullmatch(text, start) else values.spans(text[start:], start, Secrecy.PASSWORD)
            )
            options = options if first == "ssh-keygen" else ()
        elif takes_user and (user := _USER_OPTION.match(f"{before} {text}") or _USER_OPTION.match(text)):
            start = user.end() - (len(user.string) - len(text))
            found += values.spans(text[start:], start, Secrecy.PASSWORD) if start > 0 else ()
        elif before == "-p" and _USER.fullmatch(earliest) and not _PROMPTS.match(program):
            is_other = _PORT.fullmatch(text) or (text.islower() and values.is_name(text))
            found += () if is_other else values.spans(text, 0)
        elif name := _named_by(program, earlier, before, text, configures):
            found += assignments.given(text, name, 0, bare)
        elif "=" in text and (assignment := _ASSIGNMENT.match(text)):
            found += _assigned(assignment, before, every_value, bare)
        if (not found or found[-1][1] < len(text)) and _MAY_HOLD_MORE.search(text):
            at = text.find("=") + 1 if text.startswith("--header=") else 0
            found += moved(find(text[at:], NOWHERE), at)
        if found:
            yield from word.locate(found)
        if (known := programs.password_options(word.program)) and (before or word.program != "login"):
            program, options = word.program, known
        takes_user = takes_user or word.program in _TAKES_USER
