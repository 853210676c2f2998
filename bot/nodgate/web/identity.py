"""An agent's documents, its proposals and its snapshots."""

import asyncio
from collections import Counter

from nodgate.cards import diffs
from nodgate.cards.arguments import Block
from nodgate.cards.escape import Masker
from nodgate.cards.text import Text
from nodgate.core.identity import FILE_NAMES, DocumentName, Documents
from nodgate.core.track_record import Agent
from nodgate.service.accounts.agents import no_such_agent
from nodgate.web import cards, document_box, waiting
from nodgate.web.visit import Done, Fields, Visit, number

_SNAPSHOTS = 20


def _readable(documents: Documents) -> dict[DocumentName, Block]:
    texts = {
        name: document_box.unix(documents[name]).removeprefix("\ufeff").strip("\n") for name in FILE_NAMES
    }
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
    proposals = await waiting.proposals(visit)
    own = [proposal for proposal in proposals if proposal.agent_id == agent.id][: waiting.SHOWN]
    return await visit.page(
        "identity.html",
        agents=agents,
        agent=agent,
        documents=documents,
        blocks=await asyncio.to_thread(_readable, documents),
        editable=await asyncio.to_thread(lambda: {n: document_box.filled(documents[n]) for n in FILE_NAMES}),
        files=FILE_NAMES,
        proposals=await cards.draw_each(visit, own, listed=True),
        proposing=Counter(proposal.agent_id for proposal in proposals),
        named=await visit.do("snapshots", agent=agent.id, named=True),
        snapshots=await visit.do(
            "snapshots", agent=agent.id, limit=_SNAPSHOTS, before=number(query.get("before"))
        ),
    )


async def _compared(visit: Visit, agent: Agent, old: int | str | None, new: int | str | None) -> list[Block]:
    found = await visit.do("compare_snapshots", agent=agent.id, old=old, new=new)
    return await asyncio.to_thread(
        lambda: [Block(Text(FILE_NAMES[name]), "diff", diffs.shown(found[name], Masker())) for name in found]
    )


async def snapshot(visit: Visit, query: Fields) -> str:
    """What one snapshot changed, and what restoring it would change."""
    agent = _chosen(await visit.do("agents"), query)
    shown = (await visit.do("identity", agent=agent.id, snapshot=query.get("number"))).snapshot
    latest = (await visit.do("identity", agent=agent.id)).snapshot.number
    return await visit.page(
        "snapshot.html",
        agent=agent,
        snapshot=shown,
        latest=latest,
        files=FILE_NAMES,
        changes=await _compared(visit, agent, None, shown.number),
        restoring=await _compared(visit, agent, latest, shown.number),
    )


async def compare(visit: Visit, query: Fields) -> str:
    agent, old, new = _chosen(await visit.do("agents"), query), query.get("old"), query.get("new")
    changes = await _compared(visit, agent, old, new)
    return await visit.page("compare.html", agent=agent, old=old, new=new, changes=changes)


async def edit(visit: Visit, form: Fields) -> Done:
    agent, document = form.get("agent"), form.get("document")
    old: Documents = await visit.do("identity", agent=agent, snapshot=form.get("base"))
    was = next((old[name] for name in FILE_NAMES if name == document), "")
    text = await asyncio.to_thread(document_box.read, was, form.get("text", ""))
    await visit.do("edit_identity", agent=agent, document=document, text=text, base=old.snapshot.number)
    return Done(visit.w("done.saved"))


async def restore(visit: Visit, form: Fields) -> Done:
    await visit.do("restore_snapshot", **{**form, "base": number(form.get("base"))})
    return Done(visit.w("done.restore_snapshot"))
