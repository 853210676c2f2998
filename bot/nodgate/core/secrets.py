"""Finds credentials in text, as best it can.

A mask hides something from the person who approves, so it covers a token's own characters and nothing that
could change what a call does: no shell syntax, no path, no host. Every pattern runs in linear time.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

MASK = "⟦secret⟧"

Span = tuple[int, int]

_TOKEN = r"[A-Za-z0-9_+/=.@%^!#:~-]"
_NAME = (
    r"passw(?:or)?d|passphrase|secret|token|credentials?|(?:api|access|private|secret|signing|auth)[_-]?key"
    r"|_pass|_pwd"
)
_SECRET_NAME = re.compile(rf"(?:{_NAME}|^pwd|^pass|^pin|^cvv|cookie|authorization)$", re.IGNORECASE)
_LEADING_TOKEN = re.compile(rf"(?:(?:[Bb]earer|Basic|[Tt]oken) +)?({_TOKEN}+)")
_PASSPHRASE = re.compile(r"[\w !?,'@#%^*+=-]+")

# Known by their prefix, which stays visible. Beside a slash or in a dotted name it may be a path or host.
_PREFIXED = re.compile(
    r"(?<![\w/\\.@-])(?:sk-(?:ant-|proj-)?|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|"
    r"xapp-|AKIA|ASIA|AIza|ya29\.|hf_|npm_|pypi-|whsec_|dop_v1_|nodgate_)([\w-]{16,}+)(?![/\\]|\.\w|:\d)",
    re.ASCII,
)
_SHAPED = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r":(?<=\d{5}:)([\w-]{34,46}+)(?!\.\w)",  # a Telegram bot's token
        r"eyJ(?<![\w/.-]eyJ)([\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{16,}+)(?!/|\.\w)",  # a JSON web token
        r"://[\w.%+-]{0,64}:([\w.%+=!^~-]++)@",  # a password in a URL
        r"hooks\.slack\.com/services/\w{1,20}/\w{1,20}/(\w{20,}+)",
        r"discord\.com/api/webhooks/\d{1,24}/([\w-]{40,}+)",
    )
]
# Known by what stands before them. The value is looked at apart, so that a refused one is not searched twice.
_INTRODUCED = re.compile(
    rf"(?:{_NAME})(?:\\?[\"']?(?:=| = |: ?)\\?[\"']?|(?P<spaced> +[\"']?))"
    r"|(?P<scheme>bearer +|authorization: ?basic +)|(?: -u|--user) [\"']?[\w.@-]{1,64}:",
    re.IGNORECASE | re.ASCII,
)
_VALUE = re.compile(rf"{_TOKEN}++")
_GOES_ON = re.compile(r'[(\[]|\\[^"n]')
_OPTION = re.compile(r"--[\w-]*$")
_PRIVATE_KEY = re.compile(
    r"PRIVATE KEY(?: BLOCK)?-----((?:[A-Za-z0-9+/=\s]|\\[nr]|(?<=[a-z])-(?=[A-Z])|[:,])++)"
)
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/=]{16,}+")
_HOST = re.compile(r"(?:.*[@=])?(?:(?:[\w-]++\.)+[a-z]{2,12}|(?:\d{1,3}\.){3}\d{1,3}|localhost)(?::\d*)?")
_NO_SECRET = {"true", "false", "null", "none"}


def _looks_random(text: str) -> bool:
    changes = sum(a.isupper() != b.isupper() for a, b in pairwise(text[:65]))
    return len(text) >= 16 and changes * 4 >= min(len(text), 64) and text.count("/") * 8 <= len(text)


def _may_hide(value: str) -> bool:
    """Whether a value that is said to be a secret is not really a path, a host or an option."""
    if len(value) < 4 or value.lower() in _NO_SECRET or value[0] in "/~.-#!=":
        return False
    if "/" in value:
        return _looks_random(value) and "." not in value and ":" not in value
    return not _HOST.fullmatch(value[-255:])


def _introduced(text: str) -> Iterator[Span]:
    position = 0
    while lead := _INTRODUCED.search(text, position):
        position = lead.end()
        if lead["spaced"] and not _OPTION.search(text, max(0, lead.start() - 32), lead.start()):
            continue
        if value := _VALUE.match(text, position):
            position = value.end()
            # After a bare space, a plain word may be a command; before a bracket it is code, or a path.
            word = (lead["spaced"] or lead["scheme"]) and value[0].isalpha() and len(value[0]) < 16
            if _may_hide(value[0]) and not word and not _GOES_ON.match(text, position):
                yield value.span()


def _spans(text: str, name: str) -> Iterator[Span]:
    if name and _SECRET_NAME.search(name[-32:]):
        if "pass" in name.lower() and _PASSPHRASE.fullmatch(text) and _may_hide(text):
            yield 0, len(text)
        elif (value := _LEADING_TOKEN.match(text)) and _may_hide(value[1]):
            yield value.span(1)
    for found in _PREFIXED.finditer(text):
        if not found[1].islower() or any(character.isdigit() for character in found[1]):
            yield found.span(1)
    for pattern in _SHAPED:
        for found in pattern.finditer(text):
            yield found.span(1)
    for key in _PRIVATE_KEY.finditer(text):
        for line in _KEY_LINE.finditer(text, *key.span(1)):
            if line[0].count("/") * 6 <= len(line[0]) and not line[0].islower():
                yield line.span()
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
            changed[shown] = map_text(item, change, key)
        return changed
    if isinstance(value, list | tuple):
        # In an argument vector, an option names the value after it.
        names = [name, *(item if isinstance(item, str) and item.startswith("--") else name for item in value)]
        return [map_text(item, change, key) for item, key in zip(value, names, strict=False)]
    return value


def mask_value(value: Any) -> Any:
    return map_text(value, mask)
