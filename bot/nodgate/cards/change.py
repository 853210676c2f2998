"""A change to a call's arguments, as a person types it."""

from typing import Any, NamedTuple

from nodgate.cards import arguments, plain
from nodgate.cards.arguments import Block
from nodgate.cards.escape import Masker
from nodgate.cards.text import Text
from nodgate.core import jsonvalue, secrets, wire
from nodgate.core.diff import diff_lines, hunks
from nodgate.core.errors import NodgateError
from nodgate.core.request import Detail

_STRAIGHT_QUOTES = str.maketrans("“”：，｛｝", '"":,{}')


class Change(NamedTuple):
    arguments: dict[str, Any]
    """All of them, changed or not."""
    diff: Block


def _typed(request: Detail, typed: str) -> dict[str, Any] | None:
    for text in (typed, typed.translate(_STRAIGHT_QUOTES)):
        try:
            if isinstance(changes := wire.encode(jsonvalue.loads(text))[0], dict):
                return changes
        except NodgateError:
            continue
    is_shell = isinstance(request.arguments.get("command"), str)
    return {"command": typed} if is_shell and typed and not typed.startswith(('{"', "{“")) else None


def read(request: Detail, typed: str) -> Change | None:
    """A new command, or JSON where null removes an argument. None if it is neither, or changes nothing."""
    if (changes := _typed(request, typed)) is None:
        return None
    masker = Masker()
    before = list(plain.block_lines(arguments.blocks(request.arguments, masker)))
    changes = secrets.map_text(changes, lambda text, _: masker.restore(text))
    changed = {k: v for k, v in (request.arguments | changes).items() if v is not None or k not in changes}
    after = list(plain.block_lines(arguments.blocks(changed, masker)))
    diff = "\n".join(hunks(diff_lines(before, after))[1:])
    return Change(changed, Block(Text(), "diff", diff)) if diff else None
