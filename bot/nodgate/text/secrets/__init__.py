"""Finds credentials by where they stand, and masks them.

A mask hides something from the person who approves, so it covers a literal value and nothing that could
change what a call does: no command, no path, no host. It never spans lines. All of it runs in linear time.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from nodgate.text.secrets.places import NOWHERE, Place, map_text, with_numbers

__all__ = ["NOWHERE", "Place", "map_text", "with_numbers"]

MASK = "⟦secret⟧"
_MOST_PASSES = 4


def split(text: str, place: Place | str = "") -> list[str]:
    """Open text and secrets in turn. A plain `place` is the key under which the text stands."""
    from nodgate.text.secrets import readers  # Its patterns take 25 ms, and most commands mask nothing.

    pieces: list[str] = []
    position = 0
    for start, end in sorted(readers.spans(text, Place(place) if isinstance(place, str) else place)):
        if pieces and start <= position:
            pieces[-1] += text[position:end]
        else:
            pieces += text[position:start], text[start:end]
        position = max(position, end)
    pieces.append(text[position:])
    return pieces


def mask(text: str, place: Place | str = "") -> str:
    return MASK.join(split(text, place)[::2])


@lru_cache(1024)
def mask_name(name: str) -> str:
    """For short text that recurs on every call."""
    return mask(name)


def mask_value(value: Any) -> Any:
    return map_text(value, mask)


def mask_arguments(arguments: Mapping[str, Any], secret_file: bool = False, tool: str = "") -> dict[str, Any]:
    """A call's arguments, hiding all that its card hides."""
    masked: dict[str, Any] = map_text(dict(arguments), _settled, Place(secret_file=secret_file, tool=tool))
    return masked


def _settled(text: str, place: Place) -> str:
    """A mask can change how the rest reads. What is stored masked should have nothing left to mask."""
    for _ in range(_MOST_PASSES):
        if text == (text := mask(text, place)):
            break
    return text
