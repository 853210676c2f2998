"""A card's first two lines. Their first 100 characters are what a lock screen shows."""

from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import NamedTuple

from nodgate.cards import escape
from nodgate.cards.arguments import Block
from nodgate.cards.card import RISK_ICONS
from nodgate.cards.catalogue import Catalogue
from nodgate.cards.escape import Masker
from nodgate.cards.text import Text, code, join, quote
from nodgate.core.request import Detail

_GIST_LENGTH = 72
# A command says all there is to say about these. Any other tool is named.
_USUAL_SHELLS = ("Bash", "run_shell_command")


class Headline(NamedTuple):
    text: Text
    covers: list[Block]
    """The blocks that a short card need not repeat."""


def folder_name(path: str) -> str:
    """Takes either kind of slash, since the caller may be on another system."""
    return PureWindowsPath(path).name or path


def project_of(request: Detail) -> str | None:
    folder = request.project or request.cwd
    return (request.origin or {}).get("project") or (folder and folder_name(folder))


def _call(request: Detail, blocks: Sequence[Block]) -> str:
    words = [Masker().show_on_one_line(request.tool)]
    if request.tool in _USUAL_SHELLS and blocks and blocks[0].style == "command":
        return escape.one_line(blocks[0].text[: _GIST_LENGTH + 1])
    for block in blocks[:1]:
        text = block.text.removeprefix(f"{request.cwd}/") if request.cwd else block.text
        words.append(" ".join(line.strip() for line in text[: 4 * _GIST_LENGTH].split("\n")))
    return " ".join(words)


def _question(request: Detail, text: str) -> str:
    lines = [line for line in text.split("\n") if line.strip("␊␣ ")]
    if request.holds_stop:  # Its last question, which options or a "Let me know" may follow.
        lines = [line for line in lines if line.rstrip("*␣ ").endswith(("?", "？"))][-1:] or lines[-1:]
    return lines[0] if lines else ""


def of(t: Catalogue, request: Detail, blocks: Sequence[Block]) -> Headline:
    project = project_of(request)
    given = [block for block in blocks if not block.ours]
    icon, gist, notes = RISK_ICONS[request.risk_level], "", [t(f"risk.{request.risk_level}")]
    if request.kind == "call":
        gist = _call(request, given)
        notes.insert(0, Text(escape.line(request.does or "", 80)))
    elif request.kind == "question":
        icon, gist = "❓", _question(request, given[0].text) if given else ""
        notes = [t("kind.stop" if request.holds_stop else "kind.question")]
    shown = escape.shorten(gist, _GIST_LENGTH)
    what = code(shown) if request.kind in ("call", "question") else t(f"kind.{request.kind}")
    name = Text(f"#{request.code}") if request.code else code(request.id)
    text = f"{icon} {join(' · ', [quote(project or None, 24), what])}\n{join(' · ', [*notes, name])}"
    covers = [block for block in given[:1] if block.text == shown]
    # The host, and not its model, chose this folder: it is where the person started the session.
    if (
        request.origin
        and request.cwd
        and request.cwd == request.project
        and folder_name(request.cwd) == project
    ):
        covers += blocks[-1:]
    return Headline(Text(text), covers)
