"""Approving with changes: a person types the change, sees its diff, and confirms it."""

import secrets
from functools import partial

from nodgate.cards import change
from nodgate.cards.text import Text
from nodgate.chat import layout
from nodgate.chat.conversation import Conversation
from nodgate.chat.platform import Button, Message
from nodgate.core.request import Detail, Request
from nodgate.service.requests.edits import DRAFT, Draft
from nodgate.service.threads import off_loop_if_large


async def preview(chat: Conversation, reference: str, typed: str, *, whole: bool = False) -> None:
    """With `whole`, the text is that of a prefilled box, so an argument that it lacks is removed."""
    t = chat.t
    request: Detail = await chat.do("get", id=reference)
    if request.status != "pending" or request.kind != "call":
        return chat.say(t("refusal.wrong_kind") if request.status == "pending" else chat.late(request))
    read = partial(change.read_box if whole else change.read, request, typed)
    if (changed := await off_loop_if_large(request, read)) is None:
        return chat.say(t("reply.edit_usage", example=chat.typed(f"edit {request.code} NEW COMMAND")))
    if not layout.fits(chat.limits, [changed.diff]):
        return chat.say(t("reply.edit_too_long"))

    ticket = secrets.token_hex(8)
    draft = Draft(request.id, changed.arguments, chat.actor.name)
    await chat.ctx.db.write(lambda tx: DRAFT.put(tx, ticket, value=draft, expires_at=request.deadline_at))
    question = t("reply.edit_preview", code=Text(request.code or ""))
    caveat = [] if request.accept_edits else [t("reply.edit_as_note")]
    button = Button(t("button.confirm_edit"), f"edit:{request.code}:{ticket}")
    return chat.replies.append(Message([question, changed.diff, *caveat], [[button]]))


async def confirm(chat: Conversation, reference: str, ticket: str) -> Text:
    draft = await DRAFT.read(chat.ctx.db, ticket)
    if draft is None:
        return chat.late(await chat.do("get", id=reference))
    if draft.by != chat.actor.name:
        return chat.t("refusal.not_eligible")
    request: Request = await chat.do("edit", id=draft.id, arguments=draft.arguments)
    if request.replaces and request.status == "pending":
        return chat.t("reply.edit_done", code=Text(request.code or ""))
    if request.code is None:
        chat.say(chat.result(request))
    return chat.result(request)
