"""Finds credentials in text, as best it can.

A mask hides something from the person who approves, so it covers a token's own characters and nothing that
could change what a call does: no shell syntax, no path, no host. Every pattern runs in linear time.
"""

import re
import string
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any

MASK = "⟦secret⟧"

Span = tuple[int, int]

_TOKEN = r"[A-Za-z0-9_+/=.@%^!#:~-]"
_ISSUED = r"token|(?:api|access|private|secret|signing|auth|account|encryption|master)[_-]?key(?:_base)?"
_NAME = rf"passw(?:or)?d|passphrase|secret|credentials?|_pass|_pwd|{_ISSUED}"
_SECRET_NAME = re.compile(rf"(?:{_NAME}|^pwd|^pass|^pin|^cvv|cookie|authorization)$", re.IGNORECASE)
# These options take no value, and these others as often name a secret or its file as hold one.
_SWITCH = re.compile(r"--(?:no|ask|with|use|prompt)-")
_REFERS = ("--secret", "--credentials", "--private-key")
_LEADING_TOKEN = re.compile(rf"(?:(?:[Bb]earer|Basic|[Tt]oken) +)?({_TOKEN}+)")
_PASSPHRASE = re.compile(r"[\w !?,'@#%^*+=-]+")
_UNMISTAKABLE = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"://[\w.%+-]{0,64}:([\w.%+=!^~-]++)@",  # a password in a URL
        r"A(?<![\w/\\.@-]A)[KS]IA([A-Z2-7]{16})(?![\w/\\-]|\.\w)",
        r"glpat-(?<![\w/\\.@-]glpat-)([\w-]{20})(?![\w/\\-]|\.\w)",
    )
]

# Known by their prefix, which stays visible, or by their place. Each must also look generated.
_SHAPED = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        # Beside a slash or in a dotted name it may be a path or host.
        r"(?<![\w/\\.@-])(?:sk-(?:ant-|proj-)?|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|"
        r"xox[abeprs]-|xapp-|xai-|gsk_|hv[sb]\.|shpat_|tskey-|AGE-SECRET-KEY-|AKIA|ASIA|AIza|ya29\.|hf_|npm_|"
        r"pypi-|whsec_|dop_v1_|nodgate_)([\w-]{16,}+)(?![/\\]|\.\w|:\d)",
        r"SG\.(?<![\w/.-]SG\.)([\w-]{22}\.[\w-]{43})(?![\w/-]|\.\w)",
        r":(?<=\d{5}:)([\w-]{34,46}+)(?!\.\w)",  # a Telegram bot's token
        r"eyJ(?<![\w/.-]eyJ)([\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{16,}+)(?!/|\.\w)",  # a JSON web token
        r"://([\w-]{20,}+)(?::[\w-]*+)?@",  # a token as a URL's user
        r"[?&](?:key|sig|X-Amz-Signature)=([\w%-]{20,}+)(?![/.])",
        r"_KEY(?<!PUBLIC_KEY)(?:=|: )[\"']?([\w+-]{20,}+=*+)(?![/.])",
        r"auth(?:=|\": ?\")([\w+]{20,}+=*+)(?![/.])",  # npm's and Docker's files
        r"hooks\.slack\.com/services/\w{1,20}/\w{1,20}/(\w{20,}+)",
        r"discord\.com/api/webhooks/\d{1,24}/([\w-]{40,}+)",
    )
]
# A stretch of text, and what is a secret only inside it: to most programs, -p and -u mean something else.
_ITS_WORDS = r"""((?:'[^']*+'|"[^"]*+"|\\\n|[^;|&\n])*+)"""
_WITHIN = [
    (re.compile(stretch), re.compile(rf"{lead}[\"']?({_TOKEN}++)"))
    for stretch, lead in (
        (rf"curl(?= ){_ITS_WORDS}", r" (?:-u ?|--user )[\"']?[\w.@-]{0,64}:"),
        (rf"m(?:ysql|ariadb)[a-z-]{{0,8}}(?= ){_ITS_WORDS}", r" -p(?!r(?:int|une)|ath|erm)"),
        (rf"docker login{_ITS_WORDS}", r" -p ?"),
        (rf"redis-cli{_ITS_WORDS}", r" -a "),
        (r"sshpass( -p ?\S++)", r" -p ?"),
        (r"ookie: ([^\n\"'|&]*+)", rf"=(?={_TOKEN}{{16}})"),
    )
]
# Known by what stands before them, in lower case. The value is looked at apart, so none is searched twice.
_INTRODUCED = re.compile(
    rf"(?P<name>{_NAME}|;pwd|pass(?<![\w-]pass)(?==))"
    r"(?:\\?[\"']?(?:=| {1,40}(?::=|=>?) {1,40}|: {0,40})\\?[\"']?|(?P<spaced> +[\"']?))"
    r"|bearer +|authorization: ?basic +"
)
_VALUE = re.compile(rf"{_TOKEN}++")
_GOES_ON = re.compile(r'[(\[]|\\[^"n]')
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"
_VARIABLE = re.compile(rf"[a-z_.]*[_.](?:{_NAME})")
_PRIVATE_KEY = re.compile(
    r"BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"((?:[A-Za-z0-9+/=\s]|\\[nr]|(?<=[A-Za-z0-9])-(?=[A-Z0-9])|[:,])++(?:-----END)?)"
)
_KEY_LINE = re.compile(r"(?<!\\)([A-Za-z0-9+/=]{16,}+)((?:\s|\\[nr]){1,40}-----END)?")
_HOST = re.compile(
    r"(?:.*[@=])?(?:(?:[\w-]++\.)+(?:[a-z]{2,12}|p12|p8)|(?:\d{1,3}\.){3}\d{1,3}|localhost|\d+(?=:))(?::\d*)?"
)
_NO_SECRET = {"true", "false", "null", "none", "undefined", "string", "bytes", "secretstr"}
_AWS_NAME = re.compile("secret_?access_?key", re.IGNORECASE)
_AWS_SECRET = re.compile(r"(?=.*[A-Z])[A-Za-z0-9+/]{40}")
_RUN = re.compile(r"[A-Za-z0-9]{14,}")


def _looks_random(text: str) -> bool:
    changes = sum(a.isupper() != b.isupper() for a, b in pairwise(text[:65]))
    return len(text) >= 16 and changes * 4 >= min(len(text), 64) and text.count("/") * 8 <= len(text)


def _looks_generated(text: str) -> bool:
    """Unlike a name made of words and numbers, such as that of a branch, a folder or a machine."""
    runs = _RUN.findall(text[:200])
    return any(len(run) >= 24 or not (run.isalpha() or run.isdigit()) for run in runs) or _looks_random(text)


def _may_hide(value: str, name: str = "") -> bool:
    """Whether a value that is said to be a secret is not really a path, a host, an option or a name."""
    if _AWS_NAME.search(name) and _AWS_SECRET.fullmatch(value):  # One in 64 starts with a slash.
        return True
    if len(value) < 4 or value.lower() in _NO_SECRET or value[0] in "/~.-#!=" or _SWITCH.match(name):
        return False
    if name in _REFERS and not _looks_generated(value):
        return False
    if name == "token" and value.isalpha() and len(value) <= 10:  # A currency, or a word of a text.
        return False
    if "/" in value:
        return _looks_random(value) and "." not in value and ":" not in value
    return not _HOST.fullmatch(value[-255:])


def _is_meant(lead: re.Match[str], name: str, value: str) -> bool:
    """Whether the value is given to that name, and does not just follow it."""
    if not lead["name"] or (lead["spaced"] and name.startswith("--")):
        return not value.isalpha() or len(value) >= 16  # A plain word may be a command.
    if lead["spaced"]:
        return bool(re.fullmatch(_ISSUED, lead["name"])) and _looks_generated(value)
    if lead[0] == lead["name"] + ":":  # As often a refspec, an image's tag, a task or part of an ARN.
        return _looks_generated(value) or ("pass" in lead[0] and not value.isalpha())
    if lead[0].endswith(("'", '"')):
        return True
    # Code that passes a variable on.
    return value.lower() != name.lower() and not (lead[0][-1] == " " and _VARIABLE.fullmatch(value.lower()))


def _introduced(text: str) -> Iterator[Span]:
    # Each character keeps its place, and searching is several times faster than with IGNORECASE.
    lowered, position = text.encode("ascii", "replace").lower().decode(), 0
    while lead := _INTRODUCED.search(lowered, position):
        position = lead.end()
        if not (found := _VALUE.match(text, position)):
            continue
        end = lead.end("name") if lead["name"] else lead.start()
        before = text[max(0, end - 48) : end]
        name = before[len(before.rstrip(_NAME_CHARACTERS)) :]
        # In a URL, the host comes after the @.
        value = found[0].partition("@")[0] if lead[0].endswith(":") else found[0]
        # A word that merely follows may itself introduce a secret. Any other value is not searched again.
        meant = _is_meant(lead, name, value)
        if meant or not lead["spaced"]:
            position = found.end()
        # Before a bracket it is code, and before a backslash a path.
        if meant and _may_hide(value, name) and not _GOES_ON.match(text, found.end()):
            yield found.start(), found.start() + len(value)


def _spans(text: str, name: str) -> Iterator[Span]:
    if name and _SECRET_NAME.search(name[-32:]):
        if "pass" in name.lower() and _PASSPHRASE.fullmatch(text) and _may_hide(text, name):
            yield 0, len(text)
        elif (value := _LEADING_TOKEN.match(text)) and _may_hide(value[1], name):
            yield value.span(1)
    if len(text) < 8:  # Too short for both a secret and what gives it away.
        return
    for pattern in _UNMISTAKABLE:
        yield from (found.span(1) for found in pattern.finditer(text))
    for pattern in _SHAPED:
        yield from (found.span(1) for found in pattern.finditer(text) if _looks_generated(found[1]))
    for stretches, pattern in _WITHIN:
        for stretch in stretches.finditer(text):
            yield from (
                found.span(1) for found in pattern.finditer(text, *stretch.span(1)) if _may_hide(found[1])
            )
    for key in _PRIVATE_KEY.finditer(text):
        for line in _KEY_LINE.finditer(text, *key.span(1)):
            full_or_last = len(line[1]) >= 60 or line[2]
            if full_or_last and line[1].count("/") * 6 <= len(line[1]) and not line[1].islower():
                yield line.span(1)
    yield from _introduced(text)


def split(text: str, name: str = "") -> list[str]:
    """Open text and secrets in turn. `name` is the key under which the text stands."""
    pieces: list[str] = []
    position = 0
    for start, end in sorted(_spans(text, name)):
        if pieces and start <= position:
            pieces[-1] += text[position:end]
        else:
            pieces += text[position:start], text[start:end]
        position = max(position, end)
    pieces.append(text[position:])
    return pieces


def mask(text: str, name: str = "") -> str:
    return MASK.join(split(text, name)[::2])


@lru_cache(1024)
def mask_name(name: str) -> str:
    """For short text that recurs on every call."""
    return mask(name)


def name_in(fields: Mapping[str, Any], key: str) -> str:
    """What a field is called. In {"name": "DB_PASSWORD", "value": …}, that is said beside it."""
    given = (fields.get("name") or fields.get("key")) if key == "value" else None
    return given if isinstance(given, str) else key


def map_text(value: Any, change: Callable[[str, str], str], name: str = "") -> Any:
    """A JSON value with every string and key changed, given the key under which it stands."""
    if isinstance(value, str):
        return change(value, name)
    if isinstance(value, dict):
        changed: dict[str, Any] = {}
        for number, (key, item) in enumerate(value.items(), 1):
            shown = change(key, "")
            while shown in changed:  # Two keys may have one mask, and neither entry may vanish.
                shown += f" ({number})"
            changed[shown] = map_text(item, change, name_in(value, key))
        return changed
    if isinstance(value, list | tuple):
        # In an argument vector, an option names the value after it.
        names = [name, *(item if isinstance(item, str) and item.startswith("--") else name for item in value)]
        return [map_text(item, change, key) for item, key in zip(value, names, strict=False)]
    return value


def mask_value(value: Any) -> Any:
    return map_text(value, mask)


def mask_arguments(arguments: Mapping[str, Any], secret_file: bool = False) -> dict[str, Any]:
    """A call's arguments, hiding all that its card hides."""
    masked: dict[str, Any] = mask_value(arguments)
    return masked
