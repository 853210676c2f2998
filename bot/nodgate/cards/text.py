"""Our own words, with what others wrote marked off so that a channel can set it as code."""

import re
from collections.abc import Iterable

from nodgate.cards import escape

# Escaping turns control characters into signs, so nobody else's text holds these.
_OPEN, _CLOSE = "\x02", "\x03"
_QUOTED = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}")
_MOST_QUOTES = 30


class Text(str):
    """Safe to show as it is. Any other string is someone else's, and gets quoted."""

    __slots__ = ()


def code(shown: str) -> Text:
    """Set as code what is already masked and escaped."""
    return Text(f"{_OPEN}{shown}{_CLOSE}" if shown else "")


def quote(value: object, length: int = 200) -> Text:
    if isinstance(value, Text | int):
        return Text(value)
    return code(escape.line(str(value), length)) if value is not None else Text()


def join(separator: str, parts: Iterable[Text | None]) -> Text:
    return Text(separator.join(part for part in parts if part))


def spans(text: Text) -> list[tuple[str, bool]]:
    """Each stretch of the text, and whether it is code."""
    pieces = (piece.replace(_OPEN, "").replace(_CLOSE, "") for piece in _QUOTED.split(text))
    return [(piece, index % 2 == 1) for index, piece in enumerate(pieces) if piece]


def plain(text: Text) -> str:
    return "".join(piece for piece, _ in spans(text))


def clip(text: Text, length: int, quotes: int = _MOST_QUOTES) -> Text:
    """Channels limit both the length of a message and how much of it is formatted."""
    kept = []
    for piece, is_code in spans(text):
        quotes -= is_code
        if length <= 0 or quotes < 0:
            break
        piece = escape.shorten(piece, length)
        kept.append(code(piece) if is_code else piece)
        length -= len(piece)
    return Text("".join(kept))
