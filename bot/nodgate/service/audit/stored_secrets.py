"""Takes the secrets out of requests that can no longer run.

It follows the audit log a day behind. Every ending and every note has an event, so none is missed.
"""

import asyncio
import logging
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct

from nodgate.core.actor import SERVICE
from nodgate.core.history import masking, pruning
from nodgate.core.request import Request
from nodgate.protocol import paging
from nodgate.service.audit import verification
from nodgate.service.audit.audit_log import BYTES_AT_ONCE, IN_IDS, REQUESTS_AT_ONCE, STORED
from nodgate.service.requests import ledger, masked_calls
from nodgate.store.database import Database
from nodgate.store.records import Record
from nodgate.store.restores import HEAD
from nodgate.store.transaction import Tx

log = logging.getLogger(__name__)

DAY = 86_400_000

_EVENTS = f"""SELECT seq, at, type, request_id, COALESCE((SELECT size FROM requests WHERE id = request_id), 0)
    FROM events WHERE seq > :done ORDER BY seq LIMIT {REQUESTS_AT_ONCE}"""
_STORED = f"""SELECT {STORED}, e.data FROM requests r JOIN arguments a ON a.request_id = r.id
    JOIN events e ON e.request_id = r.id AND e.type = 'requested' AND e.seq > :since WHERE r.id {IN_IDS}"""


class _Cursor(Struct):
    """Event numbers: the last before masking began, and the last that it has dealt with."""

    since: int
    done: int


_CURSOR = Record("masking", _Cursor)


class Progress(NamedTuple):
    more: bool
    changed: bool


class _Change(NamedTuple):
    old_state: str
    request: Request
    content: tuple[str, str] | None


def start(tx: Tx) -> None:
    """The requests of a version that did not mask stay as they are."""
    if _CURSOR.get(tx) is None:
        head = tx.value(HEAD)
        _CURSOR.put(tx, value=_Cursor(head, head))


async def mask_next(db: Database, age: int = DAY) -> Progress:
    """The next batch of the requests that ended at least `age` ago."""
    cursor, now = await _CURSOR.read(db), db.now()

    def is_old(moment: int) -> bool:
        return abs(now - moment) >= age  # A clock that once ran ahead must not hold up all that follows.

    page = await db.read(_EVENTS, done=cursor.done) if cursor else []
    old = list(takewhile(lambda event: is_old(event[1]), page))
    events = old[: paging.fitting((size for *_, size in old), BYTES_AT_ONCE)]
    if not cursor or not events:
        return Progress(more=False, changed=False)
    request_ids = [request_id for _, _, _, request_id, _ in events if request_id]
    rows = await db.read(_STORED, since=cursor.since, **IN_IDS.values(request_ids)) if request_ids else []
    voided = {request_id for _, _, kind, request_id, _ in events if kind == "voided"}

    def is_due(request: Request) -> bool:
        ended_at = request.consumed_at or request.expires_at or request.decided_at
        return request.id in voided or (ended_at is not None and not request.unconsumed and is_old(ended_at))

    def choose() -> list[_Change]:
        stored = ((verification.decoded(row[0]), row) for row in rows)
        changes = (_change(request, *row) for request, row in stored if request and is_due(request))
        return [change for change in changes if change]

    changes = await asyncio.to_thread(choose)
    await db.write(partial(_apply, changes=changes, before=cursor, done=events[-1][0]))
    return Progress(more=len(events) < len(old) or len(old) == REQUESTS_AT_ONCE, changed=bool(changes))


def _change(
    request: Request, state: str, arguments: str, context: str, masked: str | None, logged: str
) -> _Change | None:
    content = None
    if masked is None and pruning.event_of(context) is None:
        if not verification.verified(logged, state, arguments, context, None):  # Or it would seal a forgery.
            log.error("Request %s is damaged, so it is not masked. Run `nodgate audit verify`.", request.id)
            return None
        content = masking.masked_content(request, arguments, context)
    bare = masking.with_masked_notes(
        masking.without_secret_hashes(request, arguments) if content else request
    )
    return _Change(state, bare, content) if content or bare != request else None


def _apply(tx: Tx, changes: list[_Change], before: _Cursor, done: int) -> None:
    """If another node, a pruning or an outcome came between, the batch is simply read again."""
    if _CURSOR.get(tx) != before or not all(_still_holds(tx, change) for change in changes):
        return
    for old_state, request, content in changes:
        masked_calls.store(tx, ledger.decode(old_state), request)
        if content:
            ledger.replace_content(tx, request.id, *content)
            tx.log("masked", SERVICE, request.id, code=request.code, seal=masking.seal(request, *content))
    _CURSOR.put(tx, value=_Cursor(before.since, done))


def _still_holds(tx: Tx, change: _Change) -> bool:
    [(state, context)] = tx.rows(
        "SELECT state, SUBSTR(context, 1, 40) FROM requests JOIN arguments ON request_id = id WHERE id = :id",
        id=change.request.id,
    )
    return state == change.old_state and not (change.content and pruning.event_of(context))
