"""A change to a call's arguments, as a person types it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from nodgate.cards import arguments, plain, typography
from nodgate.cards.arguments import Block
from nodgate.cards.escape import NUMBERED_MASK, Masker
from nodgate.cards.text import Text
from nodgate.core.request import Detail
from nodgate.errors import NodgateError
from nodgate.protocol import wire
from nodgate.text import jsonvalue, secrets
from nodgate.text.diff import diff_lines, hunks
from nodgate.text.secrets import Place, shell
from nodgate.text.secrets.values import INERT

_JSON_START = re.compile(r'[{｛]\s*["“”„]')


class Change(NamedTuple):
    arguments: dict[str, Any]
    """All of them, changed or not."""
    diff: Block


def _typed(request: Detail, typed: str) -> dict[str, Any] | None:
    try:
        if isinstance(changes := wire.encode(jsonvalue.loads(typography.mend_json(typed)))[0], dict):
            return changes
    except NodgateError:
        pass
    is_shell = isinstance(request.arguments.get("command"), str)
    return {"command": typed} if is_shell and typed and not _JSON_START.match(typed) else None


def _masks(command: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each mask in the command's words, with the quote in which it stands."""
    quotes = shell.quotes_at(command, "⟦")
    return (
        (mask, quotes[mask.start()]) for mask in NUMBERED_MASK.finditer(command) if mask.start() in quotes
    )


def _requoted(typed: str, shown: str, masker: Masker) -> str:
    """A secret goes back as it was written, so each mask needs the quotes that it had."""
    had = {mask[0]: quote for mask, quote in _masks(shown)}
    pieces: list[str] = []
    position = 0
    for mask, quote in _masks(typed):
        old = had.get(mask[0], quote)
        if old != quote and not INERT.fullmatch(masker.restore(mask[0])):
            pieces += typed[position : mask.start()], quote[-1:], old, mask[0], old[-1:], quote
            position = mask.end()
    return "".join([*pieces, typed[position:]])


def _numbered(request: Detail) -> tuple[Masker, Place, list[str]]:
    """The arguments as the card shows them, and a masker that has the card's numbers for their secrets."""
    masker, place = Masker(), arguments.place_of(request)
    return masker, place, list(plain.block_lines(arguments.blocks(request.arguments, masker, place)))


def editable(request: Detail) -> str:
    """What an edit starts from: the arguments that come back the same from being shown and typed."""
    masker, place, _ = _numbered(request)
    shown = secrets.map_text(
        request.arguments, lambda text, at: masker.show(text, at).replace("␊", "\n"), place
    )
    back = secrets.map_text(shown, lambda text, _: masker.restore(text))
    same = {
        key: shown[key] for key, value in request.arguments.items() if key in shown and back[key] == value
    }
    if set(same) == {"command"} and isinstance(same["command"], str) and not same["command"].startswith("{"):
        return same["command"]
    return msgspec.json.format(jsonvalue.dumps(same), indent=2)


def read(request: Detail, typed: str) -> Change | None:
    """A new command, or JSON where null removes an argument. None if it is neither, or changes nothing."""
    if (changes := _typed(request, typed)) is None:
        return None
    masker, place, before = _numbered(request)
    command, original = changes.get("command"), request.arguments.get("command")
    if isinstance(command, str) and isinstance(original, str):
        # Before the secrets go back in, so that no character of one is taken for a phone's.
        shown = masker.show(original, place._replace(name="command"))
        changes["command"] = _requoted(typography.mend_command(command, shown), shown, masker)
    changes = secrets.map_text(changes, lambda text, _: masker.restore(text))
    changed = {k: v for k, v in (request.arguments | changes).items() if v is not None or k not in changes}
    after = list(plain.block_lines(arguments.blocks(changed, masker, place)))
    diff = "\n".join(hunks(diff_lines(before, after))[1:])
    return Change(changed, Block(Text(), "diff", diff)) if diff else None
