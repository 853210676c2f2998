"""What is kept of a request that can no longer run, and how the audit log vouches for it."""

from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from nodgate.core.request import Request, call_digest
from nodgate.text import jsonvalue, secrets

R = TypeVar("R", bound=Request)

# As a card shows an agent's own text that only looks like a mask.
_LOOKALIKE = "⟦U+27E6⟧" + secrets.MASK[1:]


class StandIns(NamedTuple):
    """Hashes by which a call is known again, and against which no guess at its secrets can be tested."""

    digest: str
    subject: str | None
    """None if the call has a command, and that holds no secret."""


def stand_ins(
    agent_id: str, tool: str, arguments: str, cwd: str | None, secret_file: bool
) -> StandIns | None:
    """None if the arguments hold no secret. Large ones go by their length, as masking them takes long."""
    given: dict[str, Any] = {}
    outline: dict[str, Any] = {secrets.MASK: len(arguments)}
    if len(arguments) <= jsonvalue.HEAVY_BYTES:
        outline = secrets.mask_arguments(given := jsonvalue.decode(arguments), secret_file, tool)
    if outline == given:
        return None
    about = outline.get("command") or outline
    subject = None if about == given.get("command") else jsonvalue.digest([tool, about])
    return StandIns(call_digest(agent_id, tool, outline, cwd), subject)


def stand_ins_of(request: Request, arguments: str) -> StandIns | None:
    return stand_ins(request.agent_id, request.tool, arguments, request.cwd, request.secret_file)


def was_made_with(request: Request, arguments: object) -> bool:
    """Once it is masked, arguments that differ only in their secrets count as the same."""
    if request.masked and (known_by := stand_ins_of(request, jsonvalue.dumps(arguments))):
        return request.digest == known_by.digest
    return request.digest == call_digest(request.agent_id, request.tool, arguments, request.cwd)


def without_secret_hashes(request: Request, arguments: str) -> Request:
    """Beside the masked call, any hash of the original would give a weak password away."""
    request = replace(request, masked=True, salt="", fingerprint="", grant_permits=())
    if known_by := stand_ins_of(request, arguments):
        subject = request.subject and (known_by.subject or request.subject)
        return replace(request, digest=known_by.digest, subject=subject)
    return request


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
