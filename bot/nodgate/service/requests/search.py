"""Finds and counts past requests. Each query follows the one index that its filters narrow most."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from nodgate.core import ids
from nodgate.core.history.results import REPLACED
from nodgate.core.request import Request
from nodgate.errors import refused
from nodgate.protocol.panel import Search
from nodgate.service.accounts import agents
from nodgate.service.context import Context
from nodgate.service.requests import ledger

MOST_COUNTED = 10_000
_MOST_NAMES = 200
_NAMES_AT_ONCE = 2000
_FEW_REQUESTS = 1000
_AFTER_EVERY_ID = "g"
_STATUS_OF = {"unasked": "approved", "waiting": "pending"} | {
    status: status for status in ("approved", "denied", "expired", "cancelled")
}


class Query(NamedTuple):
    """Gives IDs, newest first, once it has `since`, `before` and `limit` too."""

    sql: str
    params: dict[str, Any]


async def _distinct(ctx: Context, column: str) -> list[str]:
    """Leaps from each name to the next in its index, so the time goes by names, and not by requests."""
    sql = f"""WITH RECURSIVE names (name) AS (
        SELECT MIN({column}) FROM requests WHERE {column} > :after
        UNION ALL SELECT (SELECT MIN({column}) FROM requests WHERE {column} > name)
        FROM names WHERE name IS NOT NULL
    ) SELECT name FROM names WHERE name IS NOT NULL LIMIT {_NAMES_AT_ONCE}"""
    names: list[str] = []
    while rows := await ctx.db.read(sql, after=names[-1] if names else ""):
        names += (name for (name,) in rows)
    return names


async def _values(ctx: Context, column: str, typed: str, partly: bool) -> list[str]:
    """What the column may hold."""
    if not partly:
        return await agents.ever_named(ctx, typed) if column == "agent_id" else [typed]
    if column == "agent_id":
        names = {row[0]: row[1] for row in await ctx.db.read("SELECT id, name FROM agents")}
    else:
        names = {name: name for name in await _distinct(ctx, column)}
    part = typed.casefold()
    values = [value for value, name in names.items() if part in name.casefold() or value == typed]
    if len(values) > _MOST_NAMES:
        raise refused(
            "invalid_request.many_names",
            "{count} names hold {part}. Type more of the name.",
            count=len(values),
            part=typed,
        )
    return values


def _words(wanted: Search) -> dict[str, str] | None:
    """The columns that must hold a word of ours. None if the filters contradict each other."""
    words: dict[str, str | None] = {"kind": wanted.kind, "status": wanted.status}
    if wanted.result in _STATUS_OF:
        words["status"] = _STATUS_OF[wanted.result]
    elif wanted.result:
        words["result"] = wanted.result
    if wanted.status not in (None, words["status"]) or (wanted.asked and wanted.result == "unasked"):
        return None
    return {column: word for column, word in words.items() if word}


async def _has_few(ctx: Context, agent_id: str) -> bool:
    sql = f"SELECT id FROM requests WHERE agent_id IN (:id, :id) ORDER BY agent_id, id LIMIT {_FEW_REQUESTS}"
    [(found,)] = await ctx.db.read(f"SELECT COUNT(*) FROM ({sql}) found", id=agent_id)
    return bool(found < _FEW_REQUESTS)


async def _index(ctx: Context, names: dict[str, list[str]], words: dict[str, str]) -> list[str]:
    """Its columns before the ID. Calls and the approved are most requests, so no index holds them."""
    if "session_id" in names:
        return ["session_id"]
    if words.get("kind", "call") != "call":
        return ["kind"]
    if "result" in words:
        return ["result"]
    named = [column for column in ("tool", "agent_id") if column in names]
    # A tool narrows more, unless its calls would be walked for an agent that has made hardly any.
    if len(named) > 1 and len(names["agent_id"]) == 1 and await _has_few(ctx, names["agent_id"][0]):
        named.reverse()
    return named[:1] + ["status"] * (words.get("status", "approved") != "approved")


def _queries(
    wanted: Search, names: dict[str, list[str]], words: dict[str, str], index: list[str]
) -> Iterator[Query]:
    """One for each name that the index starts with."""

    def term(column: str) -> str:
        """The cast keeps SQLite from that column's own index. PostgreSQL goes by the order."""
        return column if column in index else f"CAST({column} AS TEXT)"

    # A partial index is used only if the words are literals.
    conditions = [f"{term(column)} = '{word}'" for column, word in words.items()]
    optional = {
        "kind <> 'call'": "kind" in index,
        "session_id IS NOT NULL": "session_id" in index,
        "code IS NOT NULL": wanted.asked or wanted.result == "approved",
        "code IS NULL": wanted.result == "unasked",
        "result IS NULL": wanted.result in _STATUS_OF,
        f"COALESCE(result, '') <> '{REPLACED}'": not wanted.replaced,
    }
    conditions += (condition for condition, applies in optional.items() if applies)
    params: dict[str, Any] = {}
    for column in sorted(names.keys() - index):
        listed = {f"{column}{number}": value for number, value in enumerate(names[column])}
        conditions.append(f"{term(column)} IN ({', '.join(f':{name}' for name in listed)})")
        params |= listed
    leading = names.get(index[0]) if index else None
    if leading:
        # Told `tool = :name`, PostgreSQL may walk all requests in the hope of filling the page early.
        conditions.append(f"{index[0]} IN (:name, :name)")
    order = ", ".join(f"{column} DESC" for column in [*index, "id"])
    where = " AND ".join(["id >= :since AND id < :before", *conditions])
    for name in leading or [""]:
        yield Query(
            f"SELECT id FROM requests WHERE {where} ORDER BY {order} LIMIT :limit", params | {"name": name}
        )


async def prepare(ctx: Context, wanted: Search) -> list[Query]:
    typed = {"agent_id": wanted.agent, "tool": wanted.tool, "session_id": wanted.session_id}
    names = {
        column: await _values(ctx, column, text, wanted.partly) for column, text in typed.items() if text
    }
    words = _words(wanted)
    if words is None or not all(names.values()):
        return []
    return list(_queries(wanted, names, words, await _index(ctx, names, words)))


def _span(wanted: Search) -> tuple[str, str]:
    before = _AFTER_EVERY_ID if wanted.until is None else ids.first_id_at(wanted.until)
    return ids.first_id_at(wanted.since or 0), before


async def find(ctx: Context, wanted: Search, queries: list[Query], limit: int) -> list[Request]:
    since, before = _span(wanted)
    before = min(before, wanted.after or before)
    found: list[Request] = []
    for sql, params in queries:
        states = f"SELECT state FROM requests WHERE id IN ({sql})"
        found += await ledger.select(ctx.db, states, since=since, before=before, limit=limit, **params)
        found = sorted(found, key=lambda request: request.id, reverse=True)[:limit]
        since = found[-1].id if len(found) == limit else since
    return found


async def count(ctx: Context, wanted: Search, queries: list[Query]) -> int:
    """Stops at one over `MOST_COUNTED`."""
    (since, before), total = _span(wanted), 0
    for sql, params in queries:
        if (room := MOST_COUNTED + 1 - total) > 0:
            counting = f"SELECT COUNT(*) FROM ({sql}) found"
            total += (await ctx.db.read(counting, since=since, before=before, limit=room, **params))[0][0]
    return total
