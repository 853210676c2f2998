"""Finds requests by any mix of filters, a stretch at a time so that other reads get a turn."""

from nodgate.core import ids
from nodgate.core.request import Request
from nodgate.protocol.requests import History
from nodgate.service.requests import ledger
from nodgate.store.database import Database

_SPAN = ("id >= :since", "id < :before")
_AFTER_EVERY_ID = "g"
_LONGEST_STRETCH = 4000


async def requests(
    db: Database, wanted: History, stretches: int | None = None
) -> tuple[list[Request], str | None]:
    """Newest first, with the `after` from which to go on if there may be more."""
    agent_ids = [wanted.agent]
    if wanted.agent:  # A name may have had several holders.
        named = await db.read("SELECT id FROM agents WHERE name = :name", name=wanted.agent)
        agent_ids = [agent_id for (agent_id,) in named] or agent_ids
    found: list[Request] = []
    before, length = wanted.after or _AFTER_EVERY_ID, 4 * wanted.limit
    while before and stretches != 0:
        walks = [await _walk(db, wanted, agent_id, before, length) for agent_id in agent_ids]
        before = max(floor for _, floor in walks)
        found += sorted((r for some, _ in walks for r in some if r.id >= before), key=_id, reverse=True)
        if len(found) > wanted.limit:
            return found[: wanted.limit], found[wanted.limit - 1].id
        if len(found) == wanted.limit:
            break
        length, stretches = min(4 * length, _LONGEST_STRETCH), stretches and stretches - 1
    return found, before or None


def _id(request: Request) -> str:
    return request.id


def _tests(wanted: History) -> dict[str, str]:
    """The status and the kind are words of ours, and a partial index needs to see them."""
    tests = {
        "agent_id": wanted.agent and "= :agent",
        "session_id": wanted.session_id and "= :session",
        "tool": wanted.tool and "= :tool",
        "status": wanted.status and f"= '{wanted.status}'",
        "kind": wanted.kind and f"= '{wanted.kind}'",
        "code": wanted.asked and "IS NOT NULL",
    }
    return {column: test for column, test in tests.items() if test}


def _indexes(wanted: History, tests: dict[str, str]) -> list[set[str]]:
    """The columns of each index that could lead the search, but for those that a wider one includes."""
    indexes: list[set[str]] = [set(), {"agent_id"}, {"session_id"}, {"tool"}, {"code"}]
    indexes += [{"kind"}] if wanted.kind != "call" else []
    indexes += [{"status"}, {"agent_id", "status"}] if wanted.status != "approved" else []
    indexes += [{"tool", "status"}] if wanted.status not in ("approved", "pending") else []
    usable = [columns for columns in indexes if columns <= tests.keys()]
    return [columns for columns in usable if not any(columns < wider for wider in usable)]


async def _walk(
    db: Database, wanted: History, agent_id: str | None, before: str, length: int
) -> tuple[list[Request], str]:
    """Looks at so many entries of the sparsest index. Also gives the ID that it reached, or "" at the end."""
    tests, since = _tests(wanted), ids.first_id_at(wanted.since or 0)
    values = {"agent": agent_id, "session": wanted.session_id, "tool": wanted.tool, "before": before}

    def query(select: str, led: set[str], others: bool) -> str:
        terms = [f"{column} {test}" for column, test in tests.items() if column in led]
        terms += ["kind <> 'call'"] if "kind" in led else []
        # A planner cannot use the index of a column that stands in an expression.
        terms += [
            f"({column} || '') {test}" for column, test in tests.items() if others and column not in led
        ]
        return f"SELECT {select} FROM requests WHERE {' AND '.join([*terms, *_SPAN])} ORDER BY id DESC"

    reaches = []
    for columns in _indexes(wanted, tests):
        probe = query("id", columns, False) + " LIMIT 1 OFFSET :length"
        last = await db.read(probe, **values, since=since, length=length)
        reaches.append((last[0][0] if last else "", columns))
    floor, sparsest = min(reaches, key=lambda reach: reach[0])
    sql = query("state", sparsest, True) + " LIMIT :limit"
    rows = await db.read(sql, **values, since=floor or since, limit=wanted.limit + 1)
    return [ledger.decode(state) for (state,) in rows], floor
