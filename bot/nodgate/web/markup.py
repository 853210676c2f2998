"""Cards' text as HTML. Everything is escaped here, piece by piece, before any tag goes around it."""

import re
from itertools import groupby

from markupsafe import Markup, escape

from nodgate.cards import escape as visible
from nodgate.cards.arguments import Block
from nodgate.cards.text import Text, spans

_SIGN = r"(?P<sign>⟦[^⟧\n]{1,20}⟧|[␀-␣⇥]+)"
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_PATTERNS = {
    "command": re.compile(
        rf"""{_SIGN}|(?P<string>{_STRING}|'[^'\n]*+'?)|(?P<operator>[|&;<>`]+|\$\()
        |(?P<flag>(?<=[ ])--?\w[\w-]*+)|(?P<name>(?:^|(?<=[|&;][ ]))[\w./~-]++(?!=))""",
        re.VERBOSE | re.MULTILINE,
    ),
    "fields": re.compile(
        rf"{_SIGN}|(?P<name>^[\w.-]++(?=:)|{_STRING}(?=:))|(?P<string>{_STRING})", re.MULTILINE
    ),
}
_SIGNS = re.compile(_SIGN)
_LINE_CLASSES = {"+": "added", "-": "removed", "@": "hunk", "\\": "hunk"}
# Past this, tags would cost a browser more than they help.
_MOST_HIGHLIGHTED = 8000


def printed(value: object) -> object:
    """What a template prints. A plain string is someone else's, so it is masked and made visible."""
    if isinstance(value, Markup | int | float):
        return value
    if isinstance(value, Text):
        return Markup().join(
            Markup("<code>%s</code>") % text if code else text for text, code in spans(value)
        )
    return "" if value is None else visible.line(str(value), 300)


def _highlighted(text: str, pattern: re.Pattern[str] = _SIGNS) -> str:
    if len(text) > _MOST_HIGHLIGHTED:
        return escape(text)
    pieces: list[str] = []
    position = 0
    for found in pattern.finditer(text):
        inside = _highlighted(found[0]) if found.lastgroup == "string" else escape(found[0])
        pieces += escape(text[position : found.start()]), f'<span class="{found.lastgroup}">{inside}</span>'
        position = found.end()
    return "".join([*pieces, escape(text[position:])])


def block(shown: Block) -> Markup:
    if shown.style != "diff":
        return Markup(_highlighted(shown.text, _PATTERNS.get(shown.style, _SIGNS)))
    runs = groupby(shown.text.split("\n"), lambda line: _LINE_CLASSES.get(line[:1], "same"))
    joined = ((kind, "\n".join(lines)) for kind, lines in runs)
    return Markup("".join(f'<span class="run {kind}">{_highlighted(text)}\n</span>' for kind, text in joined))
