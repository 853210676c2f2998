"""What an auditor is given in place of a result that may hold a secret."""

from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from nodgate.core.grants import Grant
from nodgate.core.history import masking
from nodgate.core.request import Detail, Request
from nodgate.protocol.panel import Excerpts
from nodgate.protocol.sessions import Sessions
from nodgate.text import jsonvalue, secrets

R = TypeVar("R", bound=Request)

_TEXTS = ("tool", "cwd", "project", "session_id", "on_behalf_of", "lifts", "why", "withdrawal_note")
_CONTEXT = ("reason", "context_summary", "context", "origin")
# They serve only to decide and to run, and some are made from the arguments.
_DROPPED: dict[str, Any] = {
    **dict.fromkeys(("consume_key", "subject")),
    **dict.fromkeys(("fingerprint", "salt"), ""),
    **dict.fromkeys(("grant_scopes", "grant_prefix", "grant_permits"), ()),
}


def of_request(request: R) -> R:
    changes: dict[str, Any] = {
        name: secrets.mask(text) for name in _TEXTS if (text := getattr(request, name))
    }
    if isinstance(request, Detail):
        said = jsonvalue.dumps({name: getattr(request, name) for name in _CONTEXT})
        arguments = jsonvalue.dumps(request.arguments)
        if not request.masked and (content := masking.masked_content(request, arguments, said)):
            changes |= {"arguments": jsonvalue.decode(content[0]), "masked": True}
            changes |= jsonvalue.decode(content[1])
        changes["echo"] = None
    return replace(masking.with_masked_notes(request), digest=request.logged_digest, **changes, **_DROPPED)


def of(result: Any) -> Any:
    """Events are masked as they are logged, and the other results hold no agent's words."""
    match result:
        case list():
            return list(map(of, result))
        case Request():
            return of_request(result)
        case Excerpts():
            return replace(result, requests=of(result.requests))
        case Grant():  # Its keys are hashes of commands.
            permits = tuple(replace(permit, key="") for permit in result.permits)
            return _masked(replace(result, commands=(), permits=permits))
        case Sessions():
            return _masked(result)
    return result


def _masked(result: object) -> object:
    return msgspec.convert(secrets.mask_value(msgspec.to_builtins(result)), type(result))
