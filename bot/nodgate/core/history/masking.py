"""What is kept of a request that can no longer run, and how the audit log vouches for it."""

from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from nodgate.core.request import Request
from nodgate.text import jsonvalue, secrets

R = TypeVar("R", bound=Request)

# As a card shows an agent's own text that only looks like a mask.
_LOOKALIKE = "⟦U+27E6⟧" + secrets.MASK[1:]


def masked_content(request: Request, arguments: str, context: str) -> tuple[str, str] | None:
    """The stored arguments and context without their secrets, or None if they have none."""
    given = [jsonvalue.decode(text.replace(secrets.MASK, _LOOKALIKE)) for text in (arguments, context)]
    masked = [
        secrets.mask_arguments(given[0], request.secret_file, request.tool),
        secrets.mask_value(given[1]),
    ]
    return None if masked == given else (jsonvalue.dumps(masked[0]), jsonvalue.dumps(masked[1]))


def with_masked_notes(request: R) -> R:
    notes = {name: getattr(request, name) for name in ("note", "answer", "outcome_note")}
    masked: dict[str, Any] = {name: secrets.mask(text) for name, text in notes.items() if text}
    if request.cause == "edited" and request.note:
        masked["note"] = _masked_edit(request.note, request)
    return replace(request, **masked) if masked else request


def _masked_edit(note: str, request: Request) -> str:
    """An edit's note ends in the new arguments as JSON, unless it was too long and is cut."""
    words, brace, rest = note.partition("{")
    try:
        arguments = jsonvalue.decode(brace + rest)
        return words + jsonvalue.dumps(secrets.mask_arguments(arguments, request.secret_file, request.tool))
    except msgspec.DecodeError:
        return words + "…" * bool(brace)


def seal(request: Request, arguments: str, context: str) -> str:
    """Stands in for the digests of the request, which can no longer be worked out."""
    return jsonvalue.digest([request.digest, request.agent_id, request.tool, request.cwd, arguments, context])
