"""Requests in the store. Each change is written with its audit event and its outbox entry."""

from typing import Any

import msgspec

from nodgate.core import ids, lifecycle
from nodgate.core.actor import SERVICE, Actor
from nodgate.core.history import audit, results
from nodgate.core.request import Detail, Request
from nodgate.errors import refused
from nodgate.service.outbox import routing, webhooks
from nodgate.store.database import Database
from nodgate.store.transaction import Row, Tx
from nodgate.text import jsonvalue, secrets
from nodgate.text.excerpt import excerpt

BY_KEY = "SELECT state FROM requests WHERE agent_id = :agent AND idempotency_key = :key"
_BY_ID = "SELECT state FROM requests WHERE id = :ref"
_BY_CODE = "SELECT state FROM requests WHERE code = :ref"
_LIVE = "SELECT state FROM requests WHERE due_at IS NOT NULL"
_CONTENT = "SELECT arguments, context FROM arguments WHERE request_id = :id"
_NEW_CONTENT = "INSERT INTO arguments VALUES (:id, :arguments, :context)"

decode = msgspec.json.Decoder(Request).decode


def _query(reference: str) -> tuple[str, str]:
    """The SQL that finds a request by its ID or code, and its `ref`."""
    reference = reference if len(reference) == 36 and reference.islower() else ids.normalise(reference)
    return _BY_CODE if len(reference) == ids.CODE_LENGTH else _BY_ID, reference


def _visible(actor: Actor, rows: list[Row]) -> Request:
    """To an agent, another's request is the same as none."""
    if rows:
        request = decode(rows[0][0])
        if actor.role != "agent" or request.agent_id == actor.name:
            return request
    raise refused("not_found.request", "No request has that ID or code.")


def find(tx: Tx, actor: Actor, reference: str) -> Request:
    sql, reference = _query(reference)
    return up_to_date(tx, _visible(actor, tx.rows(sql, ref=reference)))


def find_by_key(tx: Tx, agent_id: str, key: str) -> Request | None:
    state = tx.value(BY_KEY, agent=agent_id, key=key)
    return up_to_date(tx, decode(state)) if state else None


def _current(tx: Tx, sql: str, /, **params: object) -> list[Request]:
    return [up_to_date(tx, decode(state)) for (state,) in tx.rows(sql, **params)]


def live(tx: Tx) -> list[Request]:
    """Those that wait for a person, and unconsumed approvals."""
    return [request for request in _current(tx, _LIVE) if request.is_live]


def unconsumed(tx: Tx) -> list[Request]:
    # `|| ''` keeps the database on the index of live requests.
    return [
        request for request in _current(tx, f"{_LIVE} AND status || '' = 'approved'") if request.unconsumed
    ]


def proposals(tx: Tx, agent_id: str, tool: str) -> list[Request]:
    sql = "SELECT state FROM requests WHERE agent_id = :agent AND status = 'pending' AND kind = 'identity'"
    return [r for r in _current(tx, sql, agent=agent_id) if r.status == "pending" and r.tool == tool]


async def select(db: Database, sql: str, /, **params: object) -> list[Request]:
    return [decode(state) for (state,) in await db.read(sql, **params)]


async def read_live(db: Database) -> list[Request]:
    return await select(db, _LIVE)


async def read_due(db: Database, now: int, limit: int = 2**62) -> list[Request]:
    return await select(db, f"{_LIVE} AND due_at <= :now ORDER BY due_at LIMIT :limit", now=now, limit=limit)


async def count_pending(db: Database) -> int:
    return int((await db.read("SELECT COUNT(*) FROM requests WHERE status = 'pending'"))[0][0])


def up_to_date(tx: Tx, request: Request) -> Request:
    aged = lifecycle.aged(request, tx.now)
    if aged is not request:
        with tx.regardless():
            conclude(tx, SERVICE, aged)
    return aged


def arguments_of(tx: Tx, request: Request) -> dict[str, Any]:
    arguments: dict[str, Any] = jsonvalue.decode(tx.value(_CONTENT, id=request.id))
    return arguments


def detail_of(tx: Tx, request: Request) -> Detail:
    return detail(request, *tx.rows(_CONTENT, id=request.id)[0])


def masked_line(tx: Tx, request_id: str) -> str:
    """The start of a call, to be quoted in another request."""
    call = detail_of(tx, find(tx, SERVICE, request_id))
    masked = secrets.mask_arguments(excerpt(call.arguments, 120), call.secret_file, call.tool)
    line = f"{secrets.mask(call.tool)} {'(pruned)' if call.pruned else jsonvalue.dumps(masked)}"
    return f"#{call.code} " + (line if len(line) <= 120 else line[:119] + "…")


async def read(db: Database, actor: Actor, reference: str) -> Request:
    """As it is stored, which may be behind the clock."""
    sql, reference = _query(reference)
    return _visible(actor, await db.lookup(sql, ref=reference))


async def current(db: Database, actor: Actor, reference: str) -> Request:
    """An expiry is stored before it is returned, so that a clock set back cannot undo it."""
    request = await read(db, actor, reference)
    if lifecycle.aged(request, db.now()) is request:
        return request
    return await db.write(lambda tx: find(tx, actor, request.id))


async def read_detail(db: Database, request: Request) -> Detail:
    fetch = db.lookup if request.size <= jsonvalue.HEAVY_BYTES else db.read
    rows = await fetch(_CONTENT, id=request.id)
    return detail(request, *rows[0])


def detail(request: Request, arguments: str, context: str) -> Detail:
    fields = msgspec.structs.asdict(request) | jsonvalue.decode(context)
    return Detail(**fields, arguments=jsonvalue.decode(arguments))


def unused_code(tx: Tx) -> str:
    while tx.rows("SELECT 1 FROM requests WHERE code = :code", code=(code := ids.new_code())):
        pass
    return code


def insert(tx: Tx, actor: Actor, request: Request, key: str | None, arguments: str, context: str) -> None:
    tx.execute(
        """INSERT INTO requests
        VALUES (:id, :agent, :key, :code, :kind, :tool, :session, :status, :due_at, NULL, :size, :state,
            NULL)""",
        id=request.id,
        agent=request.agent_id,
        key=key,
        code=request.code,
        kind=request.kind,
        tool=request.tool,
        session=request.session_id,
        size=request.size,
        status=request.status,
        due_at=lifecycle.due_at(request),
        state=jsonvalue.dumps(request),
    )
    tx.execute(_NEW_CONTENT, id=request.id, arguments=arguments, context=context)
    tx.changed[request.id] = request
    tx.log(
        "requested",
        actor,
        request.id,
        agent=request.agent,
        tool=secrets.mask_name(request.tool),
        digest=request.logged_digest,
        context_digest=audit.context_digest(context, request.salt),
        risk=request.risk_level,
        entry=request.entry,
        code=request.code,
        status=request.status,
        cause=request.cause,
        replaces=request.replaces,
        consumed=request.consumed_at and True,
    )


def update(tx: Tx, request: Request) -> None:
    """For a change that nobody needs to see, such as a timer moving on."""
    tx.execute(
        "UPDATE requests SET due_at = :due_at, result = :result, state = :state WHERE id = :id",
        result=results.beyond_status(request),
        id=request.id,
        due_at=lifecycle.due_at(request),
        state=jsonvalue.dumps(request),
    )


def release_key(tx: Tx, request: Request) -> None:
    tx.execute("UPDATE requests SET idempotency_key = NULL WHERE id = :id", id=request.id)


def replace_subject(tx: Tx, request: Request) -> bool:
    """Whether it has one stored, as a rejected request does."""
    sql = """UPDATE requests SET rejected_subject = :subject WHERE id = :id AND rejected_subject IS NOT NULL
        RETURNING id"""
    return bool(tx.execute(sql, subject=request.subject, id=request.id))


def last_rejection(tx: Tx, subject: str) -> Request | None:
    sql = "SELECT state FROM requests WHERE rejected_subject = :subject ORDER BY id DESC LIMIT 1"
    return decode(state) if (state := tx.value(sql, subject=subject)) else None


def replace_content(tx: Tx, request_id: str, arguments: str, context: str) -> None:
    # Not an update, after which SQLite would leave its pages half empty for good.
    tx.execute("DELETE FROM arguments WHERE request_id = :id", id=request_id)
    tx.execute(_NEW_CONTENT, id=request_id, arguments=arguments, context=context)


def record(tx: Tx, actor: Actor, request: Request, event: str, /, **data: Any) -> Request:
    """Store a change, log it, and have its cards redrawn."""
    update(tx, request)
    _publish(tx, actor, request, event, data)
    return request


def conclude(tx: Tx, actor: Actor, request: Request) -> Request:
    """Record the end of waiting, or of an approval that was never consumed."""
    if request.withdrawn_by:
        sql = "UPDATE requests SET rejected_subject = :subject WHERE id = :id"
        tx.execute(sql, subject=request.subject, id=request.id)
        routing.follow_with_decision(tx, request)
        by = {"approver": request.withdrawn_by, "channel": actor.channel, "note": request.withdrawal_note}
        return record(tx, actor, request, "voided", cause=request.voided, **by)
    if request.voided:
        return record(tx, actor, request, "voided", cause=request.voided)
    rejected = request.status == "denied" and request.cause in ("person", "edited")
    tx.execute(
        """UPDATE requests SET status = :status, due_at = :due_at, rejected_subject = :subject,
        result = :result, state = :state WHERE id = :id""",
        result=results.beyond_status(request),
        id=request.id,
        status=request.status,
        due_at=lifecycle.due_at(request),
        subject=request.subject if rejected else None,
        state=jsonvalue.dumps(request),
    )
    data = {
        "cause": request.cause,
        "approver": request.approver,
        "channel": actor.channel if request.approver else None,
        # An edit's note spells out arguments, which the log holds only as a digest.
        "note": None if request.cause == "edited" else request.note,
        "answer": request.answer,
        "replaced_by": request.replaced_by,
    }
    _publish(tx, actor, request, request.status, data)
    if request.carded:
        routing.follow_with_decision(tx, request)
    if request.kind == "call":
        webhooks.post(tx, request)
    return request


def end(tx: Tx, actor: Actor, request: Request, cause: str) -> Request:
    """Deny a request that waits, or void an unconsumed approval."""
    if request.status == "pending":
        return conclude(tx, actor, lifecycle.decide(request, "denied", cause, tx.now))
    return conclude(tx, actor, lifecycle.void(request, cause))


def _publish(tx: Tx, actor: Actor, request: Request, event: str, data: dict[str, Any]) -> None:
    for free_text in ("note", "answer"):
        if data.get(free_text):
            data[free_text] = secrets.mask(data[free_text])
    tx.log(event, actor, request.id, code=request.code, **data)
    tx.changed[request.id] = request
    if request.carded:
        routing.refresh_cards(tx, request)
