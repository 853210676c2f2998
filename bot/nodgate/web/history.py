"""What happened: the list with its chart, one request's story, and a session's timeline."""

from nodgate.core.request import Detail
from nodgate.errors import refused
from nodgate.service.audit.statistics import PERIODS
from nodgate.text import jsonvalue
from nodgate.web import cards
from nodgate.web.visit import Fields, Visit

PAGE = 50
_FILTERS = ("agent", "tool", "session_id", "status", "kind", "asked")


async def page(visit: Visit, query: Fields) -> str:
    filters = {name: value for name in _FILTERS if (value := query.get(name, "").strip())}
    found = await visit.do(
        "browse", **filters | {"asked": "asked" in filters}, after=query.get("after"), limit=PAGE
    )
    period = query.get("period", "week")
    # The chart is of all calls, so it stands only over the list of all.
    figures = None if filters or "after" in query else await visit.do("statistics", period=period)
    return await visit.page(
        "history.html",
        requests=found.requests,
        older=found.older,
        paged="after" in query,
        filters=filters,
        agents=await visit.do("agents"),
        figures=figures,
        period=period,
        periods=PERIODS,
    )


async def story(visit: Visit, query: Fields) -> str:
    request: Detail = await visit.do("get", id=query.get("id"))
    events = [(event, jsonvalue.decode(event.data)) for event in await visit.do("story", id=request.id)]
    card = await cards.draw(visit, request, listed=False)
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
