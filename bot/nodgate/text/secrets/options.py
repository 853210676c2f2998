"""The arguments of a shell command that hold a secret: variables, options and their values."""

import re
from collections.abc import Iterator

from nodgate.text.secrets import assignments, files, names, values
from nodgate.text.secrets.names import Secrecy
from nodgate.text.secrets.places import NOWHERE, Find, Place
from nodgate.text.secrets.shell import Word
from nodgate.text.secrets.streams import Files
from nodgate.text.secrets.values import Span, moved

# To most programs these letters mean something else. An option that ends in a space takes the next word too.
_PASSWORD_OPTIONS = {
    r"mysql\w*|mariadb[\w-]*|7z[az]?|(?:un)?rar": ("-p",),
    r"mongo(?:sh|dump|restore|export|import|stat|top|files)?": ("-p ",),
    r"sshpass|login|cqlsh|cypher-shell|useradd|usermod|rabbitmqadmin|twine": ("-p ",),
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
PROGRAMS = "|".join([*_PASSWORD_OPTIONS, "curl|https? |xh |smb"])
# These take a password by position, as their last word.
_ENDS_IN_PASSWORD = re.compile(
    r"(?:sudo )?(?:htpasswd(?: -\w++)*? -[a-zA-Z]*b[a-zA-Z]*+ \S.*|(?:vault|bao) login(?: -\S+=\S++)*+)"
)
_OTHER_OPTION = re.compile(r"-p(?:rint\w*|rune|ath|erm)|-key\w*|-kdf\w*")
_PORT = re.compile(r"\d{1,5}|[\d.-]++(?::[\d.-]++)++(?:/tcp|/udp)?")
_ASSIGNMENT = re.compile(r"([\w.:/\0-]++)=")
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


def _named_by(program: str, earlier: str, before: str, text: str) -> str:
    """The name that the words before give to this one, as `--password` does, or `config set api_key`."""
    if program in ("redis-cli", "valkey-cli") and "AUTH" in (earlier.upper(), before.upper()):
        return "password"
    if before in ("--value", "=", ":="):
        return earlier
    if before in ("PASSWORD", "Bearer", "ConvertTo-SecureString") or (earlier, before) == (
        "IDENTIFIED",
        "BY",
    ):
        return "secret"
    if not re.fullmatch(r"[\w.:/-]{1,80}", before) or not names.secrecy(before) or text.startswith("--"):
        return ""
    if before.endswith(":") or _PROMPTS.match(program):
        is_named = not values.is_name(text)
    elif before.startswith("-"):
        is_named = not re.match(r"-[a-zA-Z](?:pass|secret|token)", before)  # That is `-p` with its value.
    else:
        is_named = earlier in ("set", "setx", "setenv", "config", "-x", "-gx", "ENV") and not _PAIR.match(
            text
        )
    return before if is_named else ""


def _assigned(assignment: re.Match[str], before: str, every_value: bool) -> Iterator[Span]:
    text = assignment.string
    name, value = assignment[1], text[assignment.end() :]
    is_literal = "--from-literal" in (name, before)
    if name.startswith("-") and not names.secrecy(name) and (inner := _ASSIGNMENT.match(value)):
        name, value = inner[1], value[inner.end() :]
    start = len(text) - len(value)
    value = value.partition("&")[0] if before in ("-d", "--data", "--data-raw") else value
    yield from assignments.given(value, name, start)
    if every_value or is_literal:
        yield from files.value_spans(value, name, start)


def _substituted(substitution: re.Match[str], into: Place, find: Find) -> Iterator[Span]:
    """The two sides of sed's `s`. A pattern shows which line changes, unless it is the old secret itself."""
    is_literal = values.looks_generated(substitution[2]) and not re.search(r"[*^]", substitution[2])
    yield from moved(find(substitution[2], into if is_literal else NOWHERE), substitution.start(2))
    yield from moved(find(substitution[3], into), substitution.start(3))


def spans(words: list[Word], place: Place, written: Files, find: Find) -> Iterator[Span]:
    texts = ["", "", *(word.text for word in words)]
    options: tuple[str, ...] = (
        ("--value ",) if "SecureString" in texts or "--type=SecureString" in texts else ()
    )
    program, takes_user = "".join(texts[2:3]), False
    every_value = texts[3:5] in (["secrets", "set"], ["kv", "put"]) or (
        place.is_shell_file and place.secret_file
    )
    if _ENDS_IN_PASSWORD.fullmatch(" ".join(texts[2:-1][:12])) and not _PAIR.match(texts[-1]):
        yield from words[-1].locate(values.spans(texts[-1], 0, Secrecy.PASSWORD))
    for word, earlier, before in zip(words, texts, texts[1:], strict=False):
        text, first = word.text, texts[2]
        if first in _FILE_PROGRAMS or (before == "--" and first == "git"):
            return
        if "sed" in texts[2:4] and (substitution := _SUBSTITUTION.fullmatch(text)):
            yield from word.locate(_substituted(substitution, written.into(texts[-1]), find))
            continue
        found: list[Span] = []
        if (start := _option_value(text, before, options)) is not None:
            found += (
                () if _PORT.fullmatch(text, start) else values.spans(text[start:], start, Secrecy.PASSWORD)
            )
            options = options if first == "ssh-keygen" else ()
        elif takes_user and (user := _USER_OPTION.match(f"{before} {text}") or _USER_OPTION.match(text)):
            start = user.end() - (len(user.string) - len(text))
            found += values.spans(text[start:], start, Secrecy.PASSWORD) if start > 0 else ()
        elif name := _named_by(program, earlier, before, text):
            found += assignments.given(text, name)
        elif assignment := _ASSIGNMENT.match(text):
            found += _assigned(assignment, before, every_value)
        if (not found or found[-1][1] < len(text)) and _MAY_HOLD_MORE.search(text):
            at = text.find("=") + 1 if text.startswith("--header=") else 0
            found += moved(find(text[at:], NOWHERE), at)
        yield from word.locate(found)
        if (known := _PROGRAM.fullmatch(word.program)) and (before or word.program != "login"):
            program, options = word.program, list(_PASSWORD_OPTIONS.values())[(known.lastindex or 1) - 1]
        takes_user = takes_user or bool(_TAKES_USER.fullmatch(word.program))
