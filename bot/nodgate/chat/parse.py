"""Commands, as phones type them."""

import re
import unicodedata
from typing import NamedTuple

from nodgate.core import ids

_COMMAND = re.compile(r"\s*/([a-z0-9_]+)", re.ASCII)
_REFERENCE = re.compile(
    r"[\s,、]*(#\s*)?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[a-z0-9]{6})(?![a-z0-9])"
)
_OTP = re.compile(r"(?<![a-z0-9#-])[0-9]{3} ?[0-9]{3}(?![a-z0-9-])")
_SEPARATORS = " \n\t\u3000\u00a0,:;.，：；。、"
MOST_CODES = 50


class Command(NamedTuple):
    name: str
    rest: str
    """As it was typed."""


def folded(text: str) -> str:
    """Lower case and half width. Each character keeps its place, so the rest is cut from the original."""
    simpler = (unicodedata.normalize("NFKC", character).lower() for character in text)
    return "".join(new if len(new) == 1 else old for old, new in zip(text, simpler, strict=True))


def command(text: str) -> Command | None:
    found = _COMMAND.match(folded(text[:128]))
    return Command(found[1], text[found.end() :].strip()) if found else None


def codes(text: str, most: int = MOST_CODES) -> tuple[list[str], str]:
    """The codes at the start of a text, and what follows them."""
    simple, position = folded(text), 0
    found: list[str] = []
    while len(found) < most and (reference := _REFERENCE.match(simple, position)):
        if not (reference[1] or len(reference[2]) > ids.CODE_LENGTH or ids.is_code(reference[2])):
            break
        found.append(reference[2])
        position = reference.end()
    return list(dict.fromkeys(found)), text[position:].strip()


def otp(text: str) -> tuple[str | None, str]:
    """The first six digits that may be an authenticator's, and the text without them."""
    found = _OTP.search(folded(text))
    return (found[0], (text[: found.start()] + text[found.end() :]).strip()) if found else (None, text)


def otps(text: str) -> list[str]:
    """All that may be an authenticator's."""
    return _OTP.findall(folded(text))


def comment(text: str) -> str | None:
    return text.lstrip(_SEPARATORS) or None
