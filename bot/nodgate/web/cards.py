"""A request's card, with the forms that answer it."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace as changed
from typing import NamedTuple

from markupsafe import Markup
from msgspec.structs import replace

from nodgate.cards import change, escape
from nodgate.cards.arguments import Block
from nodgate.cards.escape import Masker
from nodgate.cards.text import Text
from nodgate.core.request import Detail, Request, shortened
from nodgate.service.requests import eligibility
from nodgate.service.requests.eligibility import Voter
from nodgate.service.trust import grants
from nodgate.text import jsonvalue
from nodgate.web import document_box, reasons
from nodgate.web.visit import Visit

# In a list, a card past these shows its start. It is approved on its own page, which shows all of it.
_LISTED_LINES, _LISTED_CHARACTERS, _START_LINES = 60, 6000, 8
# Past this, a list lays out only an excerpt.
_LISTED_BYTES = 64 * 1024
_LONGEST_CHOICE = 3000


class Powers(NamedTuple):
    """What the visitor can do with a card."""

    needed: bool
    """Whether it still takes their yes, on some channel."""
    approve: bool
    reject: bool
    edit: bool
    grant: bool
    deny: bool
    withdraw: bool


def _powers(visit: Visit, voter: Voter, request: Request) -> Powers:
    needed = voter.may_approve(request)
    return Powers(
        needed=needed,
        approve=needed and visit.approves,
        reject=voter.may_reject(request),
        edit=visit.approves and request.kind in ("call", "identity") and voter.may_edit(request),
        grant=needed and visit.approves and grants.decides_alone(visit.actor.name, request.quorums),
        deny=voter.may_veto(request),
        withdraw=voter.may_withdraw(request),
    )


def stamp(visit: Visit, voter: Voter, request: Request) -> str:
    """Changes whenever the card would. Its first half changes if more than its tally would."""
    forms = [request.stage, request.restored, list(_powers(visit, voter, request))]
    return "".join(jsonvalue.digest(half)[:6] for half in (forms, [request.votes, request.alarmed_at]))


def _start(blocks: list[Block]) -> list[Block]:
    def cut(text: str) -> str:
        start = "\n".join(text[:600].split("\n")[:_START_LINES])
        return start if start == text else start + "…"

    return [block._replace(text=cut(block.text)) for block in blocks[:3]]


def _in_language(request: Detail, language: str) -> Detail:
    does = reasons.effect_in_words(request.does, request.effect, language)
    return replace(request, why=reasons.translated(request.why, language), does=does)


def _draw(visit: Visit, voter: Voter, request: Detail, listed: bool) -> Markup:
    now, t, may = visit.ctx.db.now(), visit.renderer.t, _powers(visit, voter, request)
    request, document = _in_language(request, t.language), None
    if request.kind == "identity" and not request.pruned:
        text = request.arguments["text"]
        if may.edit and not (listed and len(text) > _LISTED_BYTES):
            document = document_box.filled(text)
        # Its card shows the diff, however long the text is.
        request = replace(request, arguments=request.arguments | {"text": ""})
    whole = not listed or len(jsonvalue.encode(request)) <= _LISTED_BYTES
    card = visit.renderer.card(request if whole else shortened(request), now)
    texts = "\n".join(block.text for block in card.blocks)
    if listed and (not whole or len(texts) > _LISTED_CHARACTERS or texts.count("\n") > _LISTED_LINES):
        card, whole = changed(card, blocks=_start(card.blocks)), False
    # The countdown shows this, and stays right.
    expiry = t("card.expires", duration=t.duration(request.deadline_at - now))
    lines = (line.removesuffix(f" · {expiry}") for line in card.body.split("\n") if line != expiry)
    card = changed(card, body=Text("\n".join(lines)))
    html = visit.draw(
        "card.html",
        card=card,
        whole=whole,
        listed=listed,
        stamp=stamp(visit, voter, request),
        may=may,
        voted=any(vote.approver == visit.actor.name for vote in request.votes),
        boxes=change.boxes(request) if whole and may.edit and request.kind == "call" else None,
        document=document if whole else None,
        choices=[escape.line(choice, _LONGEST_CHOICE) for choice in request.choices],
        tool=escape.shorten(Masker().show_on_one_line(request.tool), 100),
    )
    return Markup(html)


async def draw_each(visit: Visit, requests: Iterable[Request], *, listed: bool) -> list[Markup]:
    """One at a time, since each may be large."""
    voter = await eligibility.voter(visit.ctx, visit.actor)
    return [
        await asyncio.to_thread(_draw, visit, voter, await visit.do("get", id=request.id), listed)
        for request in requests
    ]
