"""An agent's documents, its proposals and its snapshots."""

import asyncio
from itertools import count

from nodgate.cards import diffs
from nodgate.cards.arguments import Block
from nodgate.cards.escape import NUMBERED_MASK, Masker
from nodgate.cards.text import Text
from nodgate.core.identity import FILE_NAMES, DocumentName, Documents
from nodgate.core.track_record import Agent
from nodgate.service.accounts.agents import no_such_agent
from nodgate.text import secrets
from nodgate.web import cards
from nodgate.web.visit import Done, Fields, Visit

_SNAPSHOTS, _PROPOSALS = 20, 10


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n")


def _hide(text: str) -> tuple[str, dict[str, str]]:
    """For a text box, so nothing but secrets is changed. Also gives what each mask stands for."""
    pieces, taken = secrets.split(text), {mask[0] for mask in NUMBERED_MASK.finditer(text)}
    masks = (mask for n in count(1) if (mask := f"⟦secret {n}⟧") not in taken)
    hidden = {next(masks): secret for secret in pieces[1::2]}
    pieces[1::2] = hidden
    return "".join(pieces), hidden


def _readable(documents: Documents) -> dict[DocumentName, Block]:
    texts = {name: _unix(documents[name]).removeprefix("\ufeff").strip("\n") for name in FILE_NAMES}
    return {name: Block(Text(FILE_NAMES[name]), "text", Masker().show(text)) for name, text in texts.items()}


def _chosen(agents: list[Agent], query: Fields) -> Agent:
    for agent in agents:
        if query.get("agent") in (None, agent.id, agent.name):
            return agent
    raise no_such_agent()


async def page(visit: Visit, query: Fields) -> str:
    agents: list[Agent] = await visit.do("agents")
    if not agents:
        return await visit.page("identity.html", agent=None)
    agent = _chosen(agents, query)
    documents: Documents = await visit.do("identity", agent=agent.id)
    before = query.get("before", "")
    before_number = int(before) if before.isdecimal() and len(before) < 12 else None
    waiting = await visit.do("browse", agent=agent.id, kind="identity", status="pending", limit=_PROPOSALS)
    return await visit.page(
        "identity.html",
        agents=agents,
        agent=agent,
        documents=documents,
        blocks=await asyncio.to_thread(_readable, documents),
        editable=await asyncio.to_thread(lambda: {name: _hide(documents[name])[0] for name in FILE_NAMES}),
        files=FILE_NAMES,
        proposals=await cards.draw_each(visit, reversed(waiting.requests), listed=True),
        named=await visit.do("snapshots", agent=agent.id, named=True),
        snapshots=await visit.do("snapshots", agent=agent.id, limit=_SNAPSHOTS, before=before_number),
    )


async def snapshot(visit: Visit, query: Fields) -> str:
    """What one snapshot changed, and what restoring it would change."""
    agent = _chosen(await visit.do("agents"), query)
    documents: Documents = await visit.do("identity", agent=agent.id, snapshot=query.get("number"))
    number = documents.snapshot.number
    latest = (await visit.do("identity", agent=agent.id)).snapshot.number

    async def compared(**which: int) -> list[Block]:
        found = await visit.do("compare_snapshots", agent=agent.id, new=number, **which)
        return await asyncio.to_thread(
            lambda: [
                Block(Text(FILE_NAMES[name]), "diff", diffs.shown(found[name], Masker())) for name in found
            ]
        )

    return await visit.page(
        "snapshot.html",
        agent=agent,
        snapshot=documents.snapshot,
        files=FILE_NAMES,
        changes=await compared(),
        restoring=await compared(old=latest),
    )


async def edit(visit: Visit, form: Fields) -> Done:
    """A browser's text box knows only line feeds, so a document that had CRLF gets them back."""
    old: Documents = await visit.do("identity", agent=form.get("agent"), snapshot=form.get("base"))
    document, text = form.get("document"), _unix(form.get("text", ""))
    was = next((old[name] for name in FILE_NAMES if name == document), "")
    _, hidden = await asyncio.to_thread(_hide, was)
    text = NUMBERED_MASK.sub(lambda mask: hidden.get(mask[0], mask[0]), text)
    if text == _unix(was):
        text = was
    elif 2 * was.count("\r\n") > was.count("\n"):
        text = text.replace("\n", "\r\n")
    base = old.snapshot.number
    await visit.do("edit_identity", agent=form.get("agent"), document=document, text=text, base=base)
    return Done(visit.w("done.saved"))
