"""Lays out a call's arguments, all of them, so that what matters stands out."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import msgspec

from nodgate.cards import escape
from nodgate.cards.escape import Masker
from nodgate.cards.text import Text, code
from nodgate.core.history import pruning
from nodgate.core.request import Detail, Request
from nodgate.text import jsonvalue, secrets
from nodgate.text.diff import diff_lines
from nodgate.text.excerpt import excerpt
from nodgate.text.secrets import NOWHERE, Place

Style = Literal["command", "path", "diff", "text", "fields"]

_PATHS = ("file_path", "path", "notebook_path", "source", "destination", "url")
_EDITS = (("old_string", "new_string"), ("oldText", "newText"), ("old_str", "new_str"))
_TARGETS = ("to", "cc", "bcc", "recipient", "recipients", "email", "phone", "channel", "target", "payee")
_PROSE = ("body", "text", "message", "content", "html", "prompt", "description", "comment")
_BOOKKEEPING = (
    "timeout",
    "timeout_ms",
    "run_in_background",
    "is_background",
    "replace_all",
    "max_output_tokens",
)
_SHORT = 80
_BARE_KEY = re.compile(r"[\w.-]+")
_INDENTED = range(60, 20_000)


class Block(NamedTuple):
    label: Text
    style: Style
    text: str
    """Masked and escaped. A channel sets it as code."""
    ours: bool = False
    """Whether the label is our own words, and not the name of an argument."""


def place_of(request: Request) -> Place:
    """Where its arguments stand, for masks."""
    return Place(secret_file=request.secret_file, tool=request.tool)


def masker_for(request: Request) -> Masker:
    return Masker(masked_before=request.masked)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and value != ""


def _diff(label: str, old: str, new: str, masker: Masker, place: Place) -> Block:
    sides = (masker.show(side, place).split("\n") if side else [] for side in (old, new))
    return Block(Text(label), "diff", "\n".join(diff_lines(*sides)))


def _edit_keys(fields: object) -> tuple[str, str] | None:
    if not isinstance(fields, dict):
        return None
    for keys in _EDITS:
        sides = [fields.get(key) for key in keys]
        if all(isinstance(side, str) for side in sides) and any(sides):
            return keys
    return None


def _edits(rest: dict[str, Any], masker: Masker, content: Place) -> Iterator[Block]:
    """Takes from `rest` what it shows."""
    if keys := _edit_keys(rest):
        yield _diff(" → ".join(keys), rest.pop(keys[0]), rest.pop(keys[1]), masker, content)
    edits = rest.get("edits")
    if isinstance(edits, list) and edits and all(_edit_keys(edit) and len(edit) == 2 for edit in edits):
        for number, edit in enumerate(rest.pop("edits"), 1):
            old, new = _edit_keys(edit) or ("", "")
            yield _diff(f"edits {number}: {old} → {new}", edit[old], edit[new], masker, content)


def field(
    fields: Mapping[str, Any], key: str, masker: Masker, place: Place = NOWHERE, *, indent: bool = True
) -> str:
    """`key: JSON`, so that "5" and 5 differ."""
    shown_key = masker.show_on_one_line(key)
    shown = jsonvalue.dumps(secrets.map_text(fields[key], masker.show_on_one_line, place.at(fields, key)))
    shown = msgspec.json.format(shown, indent=2 if indent and len(shown) in _INDENTED else 0)
    return f"{shown_key if _BARE_KEY.fullmatch(shown_key) else jsonvalue.dumps(shown_key)}: {shown}"


def _rank(key: str, value: object) -> int:
    """Whom a call reaches tells most, and how the host runs it least."""
    if key.lower() in _TARGETS:
        return 0
    if key in _BOOKKEEPING:
        return 3
    return 2 if key.lower() in _PROSE or (isinstance(value, str) and len(value) > _SHORT) else 1


def blocks(arguments: Mapping[str, Any], masker: Masker, place: Place) -> list[Block]:
    rest, shown, content = dict(arguments), [], place.at(arguments, "content")
    if _is_text(rest.get("command")):
        shown.append(
            Block(Text(), "command", masker.show(rest.pop("command"), place.at(arguments, "command")))
        )
    paths = [key for key in _PATHS if _is_text(rest.get(key))]
    shown += [Block(Text(key), "path", masker.show_on_one_line(rest.pop(key))) for key in paths]
    shown += _edits(rest, masker, content)
    if {"file_path", "path"} & set(paths) and _is_text(rest.get("content")):
        shown.append(_diff("content", "", rest.pop("content"), masker, content))
    texts = [key for key, value in rest.items() if key and isinstance(value, str) and "\n" in value.strip()]
    if short := sorted((key for key in rest if key not in texts), key=lambda key: _rank(key, rest[key])):
        shown.append(
            Block(Text(), "fields", "\n".join(field(arguments, key, masker, place) for key in short))
        )
    shown += [
        Block(
            code(masker.show_on_one_line(key)), "text", masker.show(rest.pop(key), place.at(arguments, key))
        )
        for key in texts
    ]
    return shown


def brief(request: Detail, length: int = 120) -> tuple[str, bool]:
    """The tool and the start of its arguments on one line, and whether that is all of the call."""
    masker, place = masker_for(request), place_of(request)
    rest = excerpt(request.arguments, length)
    # A long mask makes a short line, so its length alone does not tell that something was left out.
    cut = rest != request.arguments
    parts = [masker.show_on_one_line(request.tool), *([pruning.MARK] if request.pruned else [])]
    # Bare text would run into what follows it, so only a command that stands alone is left unquoted.
    if set(rest) == {"command"} and _is_text(rest["command"]) and not request.cwd:
        parts.append("$ " + masker.show_on_one_line(rest.pop("command"), place._replace(name="command")))
    first = sorted(rest, key=lambda key: -1 if key in ("command", *_PATHS) else _rank(key, rest[key]))
    fields = (field(rest, key, masker, place, indent=False) for key in first)
    while sum(map(len, parts)) <= length and (shown := next(fields, None)):
        parts.append(shown)
    if request.cwd:
        parts.append("@ " + masker.show_on_one_line(request.cwd))
    line = " ".join(parts) + "…" * cut
    whole = len(line) <= length and not cut and bool(_BARE_KEY.fullmatch(parts[0]))
    return escape.shorten(line, length), whole


def summary(request: Detail) -> tuple[str, bool]:
    """As `brief`, but tells whether the line shows all that the card would ask a person to weigh."""
    line, whole = brief(request)
    return line, whole and not request.needs_card
