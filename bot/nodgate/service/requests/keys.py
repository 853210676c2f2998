"""A key names one request, which a rerun joins. Only a request that never ran can give its key up."""

from collections.abc import Sequence

from nodgate.core.actor import Actor
from nodgate.core.history import masking
from nodgate.core.request import RISK_NAMES, Detail, Request
from nodgate.errors import NodgateError
from nodgate.protocol.requests import Ask, Question
from nodgate.service.requests import ledger
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue, secrets

_AS_SENT = ("tool", "cwd", "session_id", "on_behalf_of", "confidence", "accept_edits", "has_rollback")
_MASKED_LATER = ("reason", "context_summary", "context")
_MOST_NAMED = 5


def stored(key: str | None, retry_key: str | None) -> str | None:
    """A client's own keys have a space of their own, so that they never meet a caller's."""
    return f"k:{key}" if key else retry_key and f"r:{retry_key}"


def latest(tx: Tx, actor: Actor, request: Request) -> Request:
    """An edit replaces a request with a new one, which may be edited in turn."""
    while request.replaced_by:
        request = ledger.find(tx, actor, request.replaced_by)
    return request


def joined(tx: Tx, actor: Actor, key: str | None, fingerprint: str, sent: Ask | Question) -> Request | None:
    if not key or not (earlier := ledger.find_by_key(tx, actor.name, key)):
        return None
    if isinstance(sent, Ask) and sent.again and _never_ran(tx, actor, earlier):
        ledger.release_key(tx, earlier)
        tx.log("asked_again", actor, earlier.id, code=earlier.code)
        return None
    if earlier.fingerprint == fingerprint:
        return earlier
    whole = ledger.detail_of(tx, earlier)
    differences = _differences(whole, sent)
    if earlier.masked and not differences:  # It has no fingerprint any more, and nothing can run on it.
        return earlier
    unseen = "`timeout`, `reason` or `context`" if whole.pruned or whole.echo else "`timeout`"
    raise NodgateError(
        "idempotency_conflict",
        f"That key belongs to request {earlier.name}, which differs in "
        f"{', '.join(differences[:_MOST_NAMED]) or unseen}. Send the same values, or use a new key.",
    )


def _never_ran(tx: Tx, actor: Actor, request: Request) -> bool:
    """After a restore nobody knows."""
    last = latest(tx, actor, request)
    in_doubt = request.restored or last.restored or last.voided == "restored"
    return not (last.is_live or last.consumed_at or last.ran_locally or request.ran_locally or in_doubt)


def _differences(earlier: Detail, sent: Ask | Question) -> list[str]:
    if earlier.kind != ("call" if isinstance(sent, Ask) else "question"):
        return ["`kind`"]
    as_sent = not (earlier.masked or earlier.pruned)
    if isinstance(sent, Question):
        found = _unequal([("session_id", earlier.session_id, sent.session_id)])
        return found + ["`text` or `choices`"] * (not masking.was_made_with(earlier, sent.arguments))

    names = _AS_SENT + _MASKED_LATER * as_sent
    found = _unequal([(name, getattr(earlier, name), getattr(sent, name)) for name in names])
    if not masking.was_made_with(earlier, sent.arguments):
        old, new = earlier.arguments, sent.arguments
        each = [(f"arguments.{name}", old.get(name, ()), new.get(name, ())) for name in old | new]
        found += (as_sent and _unequal(each)) or ["`arguments`"]
    if earlier.claimed_risk != RISK_NAMES.get((sent.risk_level or "").strip().lower()):
        found.append("`risk_level`")
    return found


def _unequal(fields: Sequence[tuple[str, object, object]]) -> list[str]:
    """Compared as JSON, in which 1 is neither 1.0 nor true."""
    return [
        "the working folder (`cwd`)" if name == "cwd" else f"`{secrets.mask(name)[:80]}`"
        for name, old, new in fields
        if jsonvalue.digest(old) != jsonvalue.digest(new)
    ]
