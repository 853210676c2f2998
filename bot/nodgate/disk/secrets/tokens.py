"""Credentials that are known by their own shape, wherever they stand."""

import re
from collections.abc import Iterator

from nodgate.disk.secrets import PREFIXES
from nodgate.disk.secrets.names import Secrecy
from nodgate.disk.secrets.values import Span, is_token, looks_generated, may_hide

_LONG_RUN = re.compile(r"(?<![\w+/=-])[\w+/=-]{16}", re.ASCII)
_UNMISTAKABLE = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"A(?<![\w/\\.@-]A)[KS]IA([A-Z2-7]{16})(?![\w/\\-]|\.\w)",
        r"glpat-(?<![\w/\\.@-]glpat-)([\w-]{20})(?![\w/\\-]|\.\w)",
    )
]
# The prefix stays visible. Each must also look generated.
_PREFIXED = re.compile(rf"(?:{PREFIXES.replace('.', '[.]')})([\w-]{{16,}}+)", re.ASCII)
# Beside a slash or in a dotted name it may be a path or host.
_JOINED_BEFORE = re.compile(r"(?<=[\w/\\.@-])", re.ASCII)
_JOINED_AFTER = re.compile(r"/|\\(?![\"nr])|\.\w|:\d", re.ASCII)
_SHAPED = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"SG\.(?<![\w/.-]SG\.)([\w-]{22}\.[\w-]{43})(?![\w/-]|\.\w)",
        r":(?<=\d{5}:)([\w-]{34,46}+)(?!\.\w)",  # a chat bot's token
    )
]
_WEB_TOKEN = re.compile(r"eyJ(?<![\w/.-]eyJ)([\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{16,}+)(?!/|\.\w)", re.ASCII)
# bcrypt, crypt(3), Argon2 and Django's. Guesses can be tested against any of them.
_PASSWORD_HASH = re.compile(
    r"\$(?:2[abxy]\$\d\d|(?:[156y]|apr1|argon2(?:id?|d)|(?<=_sha256\$)\d{4,8})(?:\$[\w./+=,]{1,44}+){1,3}?)"
    r"\$([A-Za-z0-9./+]{22,86}+=?)(?![\w$/-])",
    re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"((?:[A-Za-z0-9+/=\s]|\\[nr]|(?<=[A-Za-z0-9])-(?=[A-Z0-9])|[:,])++(?:-----END)?)"
)
_KEY_LINE = re.compile(r"(?<!\\)([A-Za-z0-9+/=]{16,}+)((?:\s|\\[nr]){1,40}-----END)?")


def spans(text: str) -> Iterator[Span]:
    for found in _PASSWORD_HASH.finditer(text):
        if is_token(found[1]) and may_hide(found[1], Secrecy.PASSWORD):
            yield found.span(1)
    if _LONG_RUN.search(text):
        yield from issued(text)
        yield from (found.span(1) for found in _WEB_TOKEN.finditer(text) if looks_generated(found[1]))
        yield from private_keys(text)


def issued(text: str) -> Iterator[Span]:
    for pattern in _UNMISTAKABLE:
        yield from (found.span(1) for found in pattern.finditer(text))
    for found in _PREFIXED.finditer(text):
        joined = _JOINED_BEFORE.match(text, found.start()) or _JOINED_AFTER.match(text, found.end())
        if not joined and looks_generated(found[1]):
            yield found.span(1)
    for pattern in _SHAPED:
        yield from (found.span(1) for found in pattern.finditer(text) if looks_generated(found[1]))


def private_keys(text: str) -> Iterator[Span]:
    for key in _PRIVATE_KEY.finditer(text):
        for line in _KEY_LINE.finditer(text, *key.span(1)):
            full_or_last = len(line[1]) >= 60 or line[2]
            if full_or_last and line[1].count("/") * 6 <= len(line[1]) and not line[1].islower():
                yield line.span(1)
