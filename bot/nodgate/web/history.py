"""What happened: the list with its chart, one request's story, and a session's timeline."""

from nodgate.core.history.results import RESULTS
from nodgate.core.request import Detail
from nodgate.errors import refused
from nodgate.protocol import wire
from nodgate.protocol.panel import Excerpts, Recent
from nodgate.service.audit import statistics
from nodgate.service.requests.search import MOST_COUNTED
from nodgate.text import jsonvalue
from nodgate.web import cards
from nodgate.web.visit import Fields, Visit, number

PAGE = 50
_FILTERS = ("agent", "tool", "session_id", "result", "kind", "asked", "exact", "since", "until")


async def page(visit: Visit, query: Fields) -> str:
    """The period holds for the chart and the list alike, unless the filters give a time of their own."""
    filters = {name: value for name in _FILTERS if (value := query.get(name, "").strip())}
    period = None if filters.keys() & {"since", "until"} else query.get("period", "week")
    search = {name: filters.get(name) for name in ("agent", "tool", "session_id", "result", "kind")} | {
        "asked": "asked" in filters,
        "partly": "exact" not in filters,
        "since": number(filters.get("since")),
        "until": number(filters.get("until")),
        "replaced": False,
        "count": True,
    }
    figures = calls = None
    if period not in (None, "all"):
        search["since"] = statistics.start_of(
            wire.parse(Recent, {"period": period}).period, visit.ctx.db.now()
        )
        # The chart is of all calls, so it stands only over a list that one of its figures counts.
        if (
            not filters.items() - {("kind", "call"), ("result", filters.get("result"))}
            and "after" not in query
        ):
            figures = await visit.do("statistics", period=period)
            calls = (await visit.do("browse", **search | {"kind": "call"}, limit=1)).count
    found: Excerpts = await visit.do("browse", **search, after=query.get("after"), limit=PAGE)
    return await visit.page(
        "history.html",
        found=found,
        calls=calls,
        most_counted=MOST_COUNTED,
        paged="after" in query,
        filters=filters,
        agents=await visit.do("agents"),
        figures=figures,
        results=RESULTS,
        period=period,
        periods=statistics.PERIODS,
    )


async def story(visit: Visit, query: Fields) -> str:
    request: Detail = await visit.do("get", id=query.get("id"))
    events = [(event, jsonvalue.decode(event.data)) for event in await visit.do("story", id=request.id)]
    [card] = await cards.draw_each(visit, [request], listed=False)
    return await visit.page("request.html", request=request, card=card, events=events)


async def session(visit: Visit, query: Fields) -> str:
    """Named by one of its requests, since an agent may put anything in a session's ID."""
    member: Detail = await visit.do("get", id=query.get("of"))
    if member.session_id is None:
        raise refused("not_found.session", "That request belongs to no session.")
    filters = {"session_id": member.session_id, "agent": member.agent_id, "after": query.get("after")}
    found = await visit.do("browse", **filters, limit=PAGE)
    return await visit.page(
        "session.html",
        member=member,
        requests=found.requests[::-1],
        older=found.older,
        paged="after" in query,
    )
