"""The first page: what waits, and the answers to it."""

import asyncio
from collections import Counter
from typing import Any

from nodgate.cards import status
from nodgate.cards.text import Text, plain
from nodgate.core.request import Detail, Request
from nodgate.errors import NodgateError
from nodgate.service.requests import eligibility
from nodgate.web import cards
from nodgate.web.drawing import explained
from nodgate.web.visit import Done, Fields, Visit

SHOWN = 50
_MOST_NAMED = 4 * SHOWN


async def page(visit: Visit, query: Fields) -> str:
    yours, others = [
        await cards.draw_each(visit, await visit.do("waiting", yours=yours, limit=SHOWN), listed=True)
        for yours in (True, False)
    ]
    invited = visit.actor.role == "approver" and (await visit.do("authenticator")).invited
    live = await visit.do("sessions")
    return await visit.page("waiting.html", yours=yours, others=others, live=live, invited=invited)


async def proposals(visit: Visit) -> list[Request]:
    found: list[Request] = await visit.do("waiting", kind="identity", limit=1000)
    return found


async def _arrivals(visit: Visit, wanted: str | None) -> list[Request]:
    """All that a page lists: "waiting", or the proposals of the agent with that ID."""
    if wanted == "waiting":
        return [r for yours in (True, False) for r in await visit.do("waiting", yours=yours, limit=SHOWN)]
    return [r for r in await proposals(visit) if r.agent_id == wanted][:SHOWN] if wanted else []


async def _latest(visit: Visit, name: str, listed: bool) -> Request | None:
    """In a list, an edit's new request stands for the old. A restore may have undone it altogether."""
    try:
        request: Request = await visit.do("wait", id=name, seconds=0)
        while listed and request.replaced_by:
            request = await visit.do("wait", id=request.replaced_by, seconds=0)
    except NodgateError as error:
        if error.code != "not_found":
            raise
        return None
    return request


async def changes(visit: Visit, query: Fields) -> dict[str, Any]:
    """What differs from the cards that a page has, which it names as `code.stamp`."""
    have = dict(entry.partition(".")[::2] for entry in query.get("have", "").split()[:_MOST_NAMED])
    listed, voter = "arrivals" in query, await eligibility.voter(visit.ctx, visit.actor)
    requests = {request.name: request for request in await _arrivals(visit, query.get("arrivals"))}
    successors: dict[str, str | None] = {}
    for name in have.keys() - requests.keys():
        if request := await _latest(visit, name, listed):
            requests[request.name] = request
        if not request or request.name != name:
            successors[name] = request.name if request else None
    changed = [r for name, r in requests.items() if have.get(name) != cards.stamp(visit, voter, r)]
    service = await visit.do("status")
    live = await visit.do("sessions") if query.get("arrivals") == "waiting" else None
    minute = visit.ctx.db.now() // 60_000  # A grant runs out with no event.
    return {
        "cards": list(map(str, await cards.draw_each(visit, changed, listed=listed))),
        "successors": successors,
        "pending": service.pending,
        "parts": visit.draw("standing.html", service=service, live=live),
        "version": f"{service.audit_seq} {service.paused} {service.policy_version} {minute}",
    }


def _result(visit: Visit, request: Request) -> str:
    told = status.summary if request.withdrawn_by else status.decision
    return plain(status.receipt(visit.renderer.t, request, told))


async def vote_on_each(operation: str, visit: Visit, form: Fields) -> Done:
    """Votes on those that were named, and on no others. One that is refused does not stop the rest."""
    names, note = list(dict.fromkeys(form.get("id", "").split()))[:_MOST_NAMED], form.get("note")
    meant = "approved" if operation == "approve" else "denied"
    counts: Counter[str] = Counter()
    refusals: dict[str, list[str]] = {}

    async def vote(name: str) -> Request:
        second_step = {"confirmed": True, "otp": form.get("otp")} if name == form.get("confirmed") else {}
        voted: Request = await visit.do(operation, id=name, note=note, **second_step)
        return voted

    async def tally(name: str) -> None:
        try:
            if (voted := await vote(name)).withdrawn_by:
                return counts.update([meant])
            if voted.status in (meant, "pending"):
                return counts.update([voted.status])
            reason = status.decision(visit.renderer.t, voted)
        except NodgateError as error:
            reason = explained(error, visit.renderer.t.language)
        return refusals.setdefault(plain(reason), []).append(f"#{name}")

    if len(names) <= 1:
        return Done(_result(visit, await vote("".join(names))))
    await asyncio.gather(*map(tally, names))
    lines = [
        visit.w(f"bulk.{ending}", count=counts[ending]) for ending in (meant, "pending") if counts[ending]
    ]
    lines += (
        visit.w("bulk.refused", codes=" ".join(codes), reason=Text(reason))
        for reason, codes in refusals.items()
    )
    return Done("\n".join(map(plain, lines)), incomplete=bool(refusals))


async def answer(visit: Visit, form: Fields) -> Done:
    """A choice goes by its number, since what the page shows of it is masked."""
    request: Detail = await visit.do("get", id=form.get("id"))
    numbered = {str(n): choice for n, choice in enumerate(request.choices)}
    text = numbered.get(form.get("choice", ""), form.get("text"))
    return Done(_result(visit, await visit.do("answer", id=request.id, text=text)))
