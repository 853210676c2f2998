"""What each session of a coding agent is doing, and the notice of a stop that nobody has taken up yet."""

from collections import Counter
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from nodgate.core.actor import SERVICE, Actor
from nodgate.core.request_fields import Origin
from nodgate.errors import NodgateError
from nodgate.protocol.requests import Notify
from nodgate.protocol.sessions import Activity, Session, Sessions
from nodgate.protocol.wire import Nothing
from nodgate.service.accounts import agents
from nodgate.service.context import Context
from nodgate.service.requests import ledger, submission
from nodgate.service.sessions import presence, replies
from nodgate.store.records import Record
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue


class Entry(Struct, frozen=True, omit_defaults=True):
    agent_id: str
    origin: Origin = {}
    activity: Activity = "working"
    since: int = 0
    scripted: bool = False
    """Whether a program gave the prompt, so that no stop is held for a person."""
    notice: str = ""
    notice_at: int = 0
    instruction: str = ""
    """A digest of the last one from the chat, which a host may report as if it had been typed."""
    answered: int = 0
    """How much of its last words got that reply. Gemini CLI repeats them at the next stop."""


# All in one record, since the timers read it every second.
_ENTRIES = Record("sessions", dict[str, Entry])
# Format 1 kept only the notices that wait: when each is due, its agent and its text. SQL cannot reshape them.
_FORMAT_1_NOTICES = Record("stop_notices", dict[str, tuple[int, str, str]])
_MOST_KEPT = 100
# A host that is killed does not say that its session has ended.
_FORGOTTEN_AFTER = 24 * 3600_000


def _key(agent_id: str, session: str | None) -> str:
    return jsonvalue.digest([agent_id, session])[:24]


async def _read_all(ctx: Context) -> dict[str, Entry]:
    entries, oldest = await _ENTRIES.read(ctx.db) or {}, ctx.db.now() - _FORGOTTEN_AFTER
    return {key: entry for key, entry in entries.items() if entry.since > oldest}


async def read(ctx: Context, actor: Actor, session: str | None) -> Entry | None:
    return (await _read_all(ctx)).get(_key(actor.name, session))


def _save(tx: Tx, entries: dict[str, Entry]) -> None:
    recent = {key: entry for key, entry in entries.items() if entry.since > tx.now - _FORGOTTEN_AFTER}
    if len(recent) > _MOST_KEPT:  # The agent with the most loses its oldest, so none can push out another.
        [(agent_id, _)] = Counter(entry.agent_id for entry in recent.values()).most_common(1)
        del recent[next(key for key, entry in recent.items() if entry.agent_id == agent_id)]
    _ENTRIES.put(tx, value=recent, expires_at=tx.now + _FORGOTTEN_AFTER)


def record(tx: Tx, ctx: Context, actor: Actor, session: str | None, entry: Entry, delay: float) -> None:
    """A `notice` goes out after the delay or once the person is away, unless the session has moved on."""
    entries, key = _ENTRIES.get(tx) or {}, _key(actor.name, session)
    entries.pop(key, None)
    entries[key] = replace(entry, since=tx.now, notice_at=tx.now + int(delay * 1000))
    _save(tx, _with_due_notices_sent(tx, ctx, entries))


def forget(tx: Tx, ctx: Context, actor: Actor, session: str | None) -> None:
    entries = _ENTRIES.get(tx) or {}
    entries.pop(_key(actor.name, session), None)
    _save(tx, entries)


def _is_due(entry: Entry, desks: presence.Presence, now: int) -> bool:
    return bool(entry.notice) and (entry.notice_at <= now or desks.is_away(entry.agent_id))


def _with_due_notices_sent(tx: Tx, ctx: Context, entries: dict[str, Entry]) -> dict[str, Entry]:
    desks = presence.load(tx)
    for key, entry in entries.items():
        if _is_due(entry, desks, tx.now):
            entries[key] = replace(entry, notice="")
            with suppress(NodgateError):  # The agent has been removed or stopped, or the outbox is full.
                submission.notify(tx, ctx, Actor("agent", entry.agent_id), Notify(entry.notice))
    return entries


def _convert_format_1(tx: Tx) -> None:
    old = {
        key[:24]: Entry(agent_id, activity="stopped", since=tx.now, notice=text, notice_at=due)
        for key, (due, agent_id, text) in (_FORMAT_1_NOTICES.get(tx) or {}).items()
    }
    _save(tx, old | (_ENTRIES.get(tx) or {}))
    _FORMAT_1_NOTICES.delete(tx)


async def send_due_notices(ctx: Context) -> None:
    def send(tx: Tx, ctx: Context, actor: Actor) -> None:
        _save(tx, _with_due_notices_sent(tx, ctx, _ENTRIES.get(tx) or {}))

    await replies.report_lost(ctx)
    if await _FORMAT_1_NOTICES.read(ctx.db):
        await ctx.db.write(_convert_format_1)
    if waiting := [entry for entry in (await _read_all(ctx)).values() if entry.notice]:
        desks = await presence.read(ctx.db)
        if any(_is_due(entry, desks, ctx.db.now()) for entry in waiting):
            await ctx.write(send, SERVICE)


async def live(ctx: Context, actor: Actor, _: Nothing) -> Sessions:
    """The sessions of coding agents that were heard from within a day, with what each waits for."""
    names, desks = await agents.active_names(ctx), await presence.read(ctx.db)
    entries = {key: entry for key, entry in (await _read_all(ctx)).items() if entry.agent_id in names}
    codes: dict[str, list[str]] = {key: [] for key in entries}
    for request in await ledger.read_live(ctx.db) if entries else ():
        if request.status == "pending" and request.session_id:
            codes.get(_key(request.agent_id, request.session_id), []).append(request.name)
    sessions = [
        Session(names[entry.agent_id], entry.origin, entry.activity, entry.since, codes[key])
        for key, entry in reversed(entries.items())
    ]
    known = {entry.agent_id for entry in entries.values()} | (desks.by_agent.keys() & names)
    return Sessions(any(map(desks.is_away, known)) if known else desks.away, sessions)
