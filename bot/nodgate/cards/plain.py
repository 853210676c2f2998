"""A card as lines of text, for a terminal, a file or a notification."""

import os
from collections.abc import Iterable, Iterator
from typing import TextIO

from nodgate.cards.arguments import Block
from nodgate.cards.card import Card
from nodgate.cards.text import Text, spans

_BOLD, _CYAN, _RED, _GREEN = "1", "36", "31", "32"
_MARGIN = "│ "


def coloured(stream: TextIO) -> bool:
    return stream.isatty() and "NO_COLOR" not in os.environ and os.environ.get("TERM") != "dumb"


def _paint(text: str, style: str | None, colour: bool) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if colour and style else text


def words(text: Text, colour: bool = False) -> str:
    """Others' words never start a line, where they could pass for ours."""
    return "".join(
        _paint(piece.replace("\n", "\n" + _MARGIN), _CYAN, colour) if is_code else piece
        for piece, is_code in spans(text)
    )


def block_lines(blocks: Iterable[Block], colour: bool = False) -> Iterator[str]:
    for block in blocks:
        # The kind comes first, so that no argument's name can pass for it, or for a label of ours.
        label = words(block.label, colour)
        heading = [label] if block.ours or label == block.style == "path" else [block.style, label]
        yield " ".join(["┌", *heading]).rstrip(" ")
        for line in block.text.split("\n"):
            style = {"-": _RED, "+": _GREEN}.get(line[:1]) if block.style == "diff" else None
            yield _MARGIN + _paint(line, _BOLD if block.style in ("command", "path") else style, colour)


def card_text(card: Card, *, colour: bool = False, details: bool = False) -> str:
    after = [card.body, card.warnings, card.details if details else Text(), card.status]
    lines = [
        words(card.headline, colour),
        words(card.title, colour),
        *block_lines(card.blocks, colour),
        *(words(part, colour) for part in after),
    ]
    return "\n".join(line for line in lines if line)
