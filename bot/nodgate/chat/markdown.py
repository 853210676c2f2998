"""Messages as Markdown. Others' text stands only in code, where no link, mention, emoji or markup forms."""

import re
from collections.abc import Callable
from itertools import groupby
from operator import itemgetter

from nodgate.cards.arguments import Block
from nodgate.cards.text import Text, code, plain, spans
from nodgate.chat.platform import LANGUAGES, Message

BACKTICK = "‵"
"""Stands for a backtick that would end the code around it. Nothing can be escaped in there."""

_FENCE = re.compile("`{3,}")
_LINK_OR_SIGN = re.compile(
    r"(?P<link>https?://[!#-;=?-_a-~]*[\w/=])|[\\`*_~|<\[&@]|:(?=/|\w+:)|^[#>+=-]", re.ASCII | re.MULTILINE
)

Escape = Callable[[str], str]


def backslashed(words: str) -> str:
    """A link of ours gets brackets, or it would run on into the code that follows it."""
    return _LINK_OR_SIGN.sub(lambda found: f"<{found[0]}>" if found["link"] else f"\\{found[0]}", words)


def _fenced(text: str, language: str = "") -> str:
    inside = _FENCE.sub(lambda run: BACKTICK * len(run[0]), text)
    return f"```{language}\n{inside}\n```"


def _text(text: Text, escape: Escape) -> str:
    written: list[str] = []
    after_fence = False
    # Two spans that touch become one, since their backticks would pair up wrongly.
    for is_code, run in groupby(spans(text), itemgetter(1)):
        piece = "".join(piece for piece, _ in run)
        if not is_code:
            written.append("\n" * (after_fence and piece[0] != "\n") + escape(piece))
        elif after_fence := "\n" in piece:
            written.append("\n" * (bool(written) and written[-1][-1] != "\n") + _fenced(piece))
        else:
            written.append(f"`{piece.replace('`', BACKTICK)}`")
    return "".join(written)


def _block(block: Block, escape: Escape) -> str:
    if block.style == "path":
        return _text(Text(f"{block.label}: {code(block.text)}"), escape)
    fenced = _fenced(block.text, LANGUAGES.get(block.style, ""))
    return f"{_text(block.label, escape)}\n{fenced}" if block.label else fenced


def render(message: Message, escape: Escape = backslashed) -> str:
    """`escape` makes our own words literal. A fence always has its line to itself."""
    return "\n".join(
        _block(part, escape) if isinstance(part, Block) else _text(part, escape) for part in message.parts
    )


def added_length(message: Message) -> int:
    """What `render` adds to the words and the line breaks between the parts."""
    shown = (
        plain(part.label) + part.text if isinstance(part, Block) else plain(part) for part in message.parts
    )
    return len(render(message)) - len("\n".join(shown))
