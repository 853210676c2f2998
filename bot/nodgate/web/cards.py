"""A request's card, with the forms that answer it."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace as changed

from markupsafe import Markup
from msgspec.structs import replace

from nodgate.cards import change, escape
from nodgate.cards.arguments import Block
from nodgate.cards.escape import Masker
from nodgate.cards.text import Text
from nodgate.core.request import Detail, Request, shortened
from nodgate.text import jsonvalue
from nodgate.web.visit import Visit

# In a list, a card past these shows its start. It is approved on its own page, which shows all of it.
_LISTED_LINES, _LISTED_CHARACTERS, _START_LINES = 60, 6000, 8
# Past this, a list lays out only an excerpt.
_LISTED_BYTES = 64 * 1024


def stamp(request: Request) -> str:
    """Changes whenever the card would."""
    return jsonvalue.digest([request.stage, request.votes, request.alarmed_at])[:8]


def _start(blocks: list[Block]) -> list[Block]:
    def cut(text: str) -> str:
        start = "\n".join(text[:600].split("\n")[:_START_LINES])
        return start if start == text else start + "…"

    return [block._replace(text=cut(block.text)) for block in blocks[:3]]


def _draw(visit: Visit, request: Detail, listed: bool) -> Markup:
    now = visit.ctx.db.now()
    if request.kind == "identity":  # Its card shows the diff, however long the document is.
        request = replace(request, arguments={**request.arguments, "text": ""})
    whole = not listed or len(jsonvalue.encode(request)) <= _LISTED_BYTES
    card = visit.renderer.card(request if whole else shortened(request), now)
    texts = "\n".join(block.text for block in card.blocks)
    if listed and (not whole or len(texts) > _LISTED_CHARACTERS or texts.count("\n") > _LISTED_LINES):
        card, whole = changed(card, blocks=_start(card.blocks)), False
    # The countdown shows this, and stays right.
    t = visit.renderer.t
    expiry = t("card.expires", duration=t.duration(request.deadline_at - now))
    card = changed(card, body=Text(card.body.removesuffix(f" · {expiry}")))
    edits = whole and card.pending and request.kind == "call" and visit.approves
    editable = change.editable(request) if edits else None
    html = visit.draw(
        "card.html",
        card=card,
        whole=whole,
        listed=listed,
        stamp=stamp(request),
        editable=editable,
        tool=escape.shorten(Masker().show_on_one_line(request.tool), 100),
    )
    return Markup(html)


async def draw(visit: Visit, request: Detail, *, listed: bool) -> Markup:
    return await asyncio.to_thread(_draw, visit, request, listed)


async def draw_each(visit: Visit, requests: Iterable[Request], *, listed: bool) -> list[Markup]:
    """One at a time, since each may be large."""
    return [await draw(visit, await visit.do("get", id=request.id), listed=listed) for request in requests]
