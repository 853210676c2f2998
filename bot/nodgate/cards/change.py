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
from nodgate.disk.secrets.values import INERT
from nodgate.errors import NodgateError, refused
from nodgate.protocol import wire
from nodgate.text import jsonvalue, secrets
from nodgate.text.diff import diff_lines, hunks
from nodgate.text.secrets import Place, shell

_JSON_START = re.compile(r"""[{｛]\s*(?:["“”„'‘]|[\w-]+\s*[:：])""")
_ESCAPE = re.compile(rf"{NUMBERED_MASK.pattern}|⟦U\+((?:10|[0-9A-F])?[0-9A-F]{{4}})⟧|[␀-␟␡␣⇥]")
_SIGNS = {"␡": "\x7f", "␣": " ", "⇥": "\t"}


class Change(NamedTuple):
    arguments: dict[str, Any]
    """All of them, changed or not."""
    diff: Block


class Boxes(NamedTuple):
    """All of a call's arguments, as text to edit."""

    command: str | None
    """None if the call has no command."""
    arguments: str
    """The others, as JSON."""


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


def _change(changed: dict[str, Any], masker: Masker, place: Place, before: list[str]) -> Change:
    after = list(plain.block_lines(arguments.blocks(changed, masker, place)))
    return Change(changed, Block(Text(), "diff", "\n".join(hunks(diff_lines(before, after))[1:])))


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
    changes = secrets.with_numbers(changes, request.arguments, masker.show, place)
    changes = secrets.map_text(changes, lambda text, _: masker.restore(text))
    changed = {k: v for k, v in (request.arguments | changes).items() if v is not None or k not in changes}
    change = _change(changed, masker, place, before)
    return change if change.diff.text else None


def _shown(request: Detail) -> dict[str, Any]:
    masker, place, _ = _numbered(request)
    shown: dict[str, Any] = secrets.map_text(request.arguments, masker.show, place)
    return shown


def _as_json(fields: dict[str, Any]) -> str:
    return msgspec.json.format(jsonvalue.dumps(fields), indent=2)


def has_command(request: Detail) -> bool:
    command = request.arguments.get("command")
    return isinstance(command, str) and bool(command.strip())


def _has_only_command(request: Detail) -> bool:
    return has_command(request) and len(request.arguments) == 1


def boxes(request: Detail) -> Boxes:
    """What an edit starts from, with the card's masks and escapes."""
    shown = _shown(request)
    return Boxes(shown.pop("command") if has_command(request) else None, _as_json(shown))


def editable(request: Detail) -> str:
    """As `boxes`, where there is room for only one: a lone command as it is, or else all as JSON."""
    shown = _shown(request)
    return str(shown["command"]) if _has_only_command(request) else _as_json(shown)


def _object(typed: str) -> dict[str, Any]:
    try:
        fields = jsonvalue.loads(typography.mend_json(typed)) if typed.strip() else {}
    except NodgateError as error:
        if error.code != "invalid_json":
            raise
        if at := re.search(r"line (\d+) column (\d+)", error.message):
            raise refused(
                "invalid_json.box",
                "This is not valid JSON. Check the commas and quotes at line {line}, column {column}.",
                line=int(at[1]),
                column=int(at[2]),
            ) from None
        fields = None
    if not isinstance(fields, dict):
        raise refused(
            "invalid_json.object", "The arguments must be one JSON object, with no name twice and no NaN."
        )
    return fields


def arguments_in(typed: Boxes) -> dict[str, Any]:
    """Exactly as they stand. No text is ever taken for a command because it failed as JSON."""
    fields = _object(typed.arguments)
    if typed.command is None:
        return fields
    if not typed.command.strip():
        raise refused("invalid_request.no_command", "The command is empty. Type one, or reject the request.")
    if "command" in fields:
        raise refused("invalid_request.two_commands", "The command has its own box. Take it out of the JSON.")
    return {"command": typed.command} | fields


def _unescaped(text: str, masker: Masker) -> str:
    """In one pass, so that neither a secret nor an escaped sign is read a second time."""

    def original(found: re.Match[str]) -> str:
        sign, mask, number = found[0], found[1], found[2]
        if not mask:
            return chr(int(number, 16)) if number else _SIGNS.get(sign) or chr(ord(sign) - ord("␀"))
        if (secret := masker.restore(sign)) == sign:
            raise refused(
                "invalid_request.unknown_mask", "This call has no secret {number}.", number=int(mask)
            )
        return secret

    return _ESCAPE.sub(original, text)


def read_boxes(request: Detail, typed: Boxes) -> Change:
    """What is in the boxes is all that runs. Raises if that cannot be read, or is no change."""
    fields = arguments_in(typed)
    masker, place, before = _numbered(request)
    if isinstance(fields.get("command"), str) and has_command(request):
        shown = masker.show(request.arguments["command"], place.at(request.arguments, "command"))
        fields["command"] = _requoted(fields["command"], shown, masker)
    fields = secrets.with_numbers(fields, request.arguments, masker.show, place)
    changed = wire.encode(secrets.map_text(fields, lambda text, _: _unescaped(text, masker)))[0]
    if jsonvalue.digest(changed) == jsonvalue.digest(request.arguments):
        raise refused(
            "invalid_request.no_change", "Nothing is changed. Change something, or just approve it."
        )
    return _change(changed, masker, place, before)


def read_box(request: Detail, typed: str) -> Change:
    """As `read_boxes`, for the one box that `editable` filled."""
    return read_boxes(request, Boxes(typed, "") if _has_only_command(request) else Boxes(None, typed))
