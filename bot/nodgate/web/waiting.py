"""The first page: what waits, and the answers to it."""

import asyncio
from typing import Any

from nodgate.cards import change, status
from nodgate.cards.text import Text, plain
from nodgate.core.request import Detail, Request
from nodgate.errors import refused
from nodgate.text import jsonvalue
from nodgate.web import cards
from nodgate.web.visit import Done, Fields, Visit

SHOWN = 50
_MOST_NAMED = 4 * SHOWN


async def page(visit: Visit, query: Fields) -> str:
    drawn = await cards.draw_each(visit, await visit.do("waiting", limit=SHOWN), listed=True)
    return await visit.page("waiting.html", cards=drawn, shown=SHOWN)


async def changes(visit: Visit, query: Fields) -> dict[str, Any]:
    """What differs from the cards that a page has, which it names as `code.stamp`."""
    have = dict(entry.partition(".")[::2] for entry in query.get("have", "").split()[:_MOST_NAMED])
    listed = "listed" in query
    waiting = await visit.do("waiting", limit=SHOWN) if "arrivals" in query else []
    requests = {request.name: request for request in waiting}
    for name in have.keys() - requests.keys():
        requests[name] = await visit.do("wait", id=name, seconds=0)
    changed = [request for name, request in requests.items() if have.get(name) != cards.stamp(request)]
    drawn = await cards.draw_each(visit, changed, listed=listed)
    service = await visit.do("status")
    return {
        "cards": list(map(str, drawn)),
        "pending": service.pending,
        "mode": visit.draw("mode.html", service=service),
    }


def _result(visit: Visit, request: Request) -> str:
    return plain(status.receipt(visit.renderer.t, request, status.decision))


async def vote_on_each(operation: str, visit: Visit, form: Fields) -> Done:
    """Votes on those that were named, and on no others. One that is too late does not stop the rest."""
    names, note = form.get("id", "").split()[:_MOST_NAMED], form.get("note")

    async def vote(name: str) -> Request:
        confirmation = {"confirmed": name == form.get("confirmed")} if operation == "approve" else {}
        voted: Request = await visit.do(operation, id=name, note=note, **confirmation)
        return voted

    if len(names) <= 1:
        return Done(_result(visit, await vote("".join(names))))
    results = await asyncio.gather(*map(vote, names), return_exceptions=True)
    faults = [result for result in results if isinstance(result, BaseException)]
    if len(faults) == len(names):
        raise faults[0]
    return Done(visit.w(f"done.{operation}", count=len(names) - len(faults), total=len(names)))


async def answer(visit: Visit, form: Fields) -> Done:
    """A choice goes by its number, since what the page shows of it is masked."""
    request: Detail = await visit.do("get", id=form.get("id"))
    numbered = {str(n): choice for n, choice in enumerate(request.choices)}
    text = numbered.get(form.get("choice", ""), form.get("text"))
    return Done(_result(visit, await visit.do("answer", id=request.id, text=text)))


async def edit(visit: Visit, form: Fields) -> Done:
    """Shows the change first, and makes it only when the form comes back with that change's digest."""
    request: Detail = await visit.do("get", id=form.get("id"))
    wanted = await asyncio.to_thread(change.read, request, form.get("text", "").strip())
    if wanted is None:
        raise refused(
            "invalid_request.change",
            "Give a changed command, or changed arguments as JSON, where null removes one.",
        )
    if form.get("seen") != (digest := jsonvalue.digest(wanted.arguments)):
        return Done(preview=visit.draw("edit_preview.html", diff=wanted.diff, digest=digest, request=request))
    edited: Request = await visit.do("edit", id=request.id, arguments=wanted.arguments)
    if edited.replaces and edited.status == "pending":
        return Done(visit.renderer.t("reply.edit_done", code=Text(edited.code or "")))
    return Done(_result(visit, edited))
