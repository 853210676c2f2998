"""Approving with changes. The change is shown first, and made when the form comes back with its digest."""

import asyncio

from nodgate.cards import change, diffs, status
from nodgate.cards.arguments import Block
from nodgate.cards.escape import Masker
from nodgate.cards.text import Text, plain
from nodgate.core import lifecycle
from nodgate.core.identity import FILE_NAMES, Documents, unified_diff
from nodgate.core.request import Detail, Request
from nodgate.text import jsonvalue
from nodgate.web import document_box
from nodgate.web.visit import Done, Fields, Visit


async def _of_call(visit: Visit, request: Detail, form: Fields) -> tuple[dict[str, object], Block]:
    command = form.get("command", "") if change.has_command(request) else None
    typed = change.Boxes(command, form.get("arguments", ""))
    wanted = await asyncio.to_thread(change.read_boxes, request, typed)
    return {"arguments": wanted.arguments}, wanted.diff


async def _of_proposal(visit: Visit, request: Detail, form: Fields) -> tuple[dict[str, object], Block]:
    """Its diff is all that approving would change in the document."""
    proposed = request.arguments
    old: Documents = await visit.do("identity", agent=request.agent_id, snapshot=proposed["base"])
    text = await asyncio.to_thread(document_box.read, proposed["text"], form.get("text", ""))
    diff = await asyncio.to_thread(
        lambda: diffs.shown(unified_diff(old[proposed["document"]], text), Masker())
    )
    return {"text": text}, Block(Text(FILE_NAMES[proposed["document"]]), "diff", diff)


async def edit(visit: Visit, form: Fields) -> Done:
    request: Detail = await visit.do("get", id=form.get("id"))
    lifecycle.require_pending(request)
    is_proposal = request.kind == "identity"
    fields, diff = await (_of_proposal if is_proposal else _of_call)(visit, request, form)
    if form.get("seen") != (digest := jsonvalue.digest(fields)):
        return Done(preview=visit.draw("edit_preview.html", diff=diff, digest=digest, request=request))
    edited: Request = await visit.do("edit_proposal" if is_proposal else "edit", id=request.id, **fields)
    t, page = visit.renderer.t, f"request?id={edited.id}"
    if edited.replaces and edited.status == "pending":
        return Done(t("reply.edit_done", code=Text(edited.code or "")), card_page=page)
    return Done(plain(status.receipt(t, edited, status.decision)), card_page=page)
