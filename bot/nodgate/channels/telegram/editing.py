"""Approving with changes: a person types the change, sees its diff, and confirms it."""

import secrets as random
from typing import Any

from telegram import InlineKeyboardButton, InlineKeyboardMarkup

from nodgate.cards import arguments, plain
from nodgate.cards.arguments import Block
from nodgate.cards.escape import Masker
from nodgate.cards.text import Text
from nodgate.channels.telegram import draw
from nodgate.channels.telegram.chat import Chat
from nodgate.core import jsonvalue, secrets
from nodgate.core.diff import diff_lines, hunks
from nodgate.core.errors import NodgateError
from nodgate.core.request import Detail, Request
from nodgate.desk import facts

_STRAIGHT_QUOTES = str.maketrans("“”：，｛｝", '"":,{}')


def _changes(request: Detail, typed: str) -> dict[str, Any] | None:
    for text in (typed, typed.translate(_STRAIGHT_QUOTES)):
        try:
            if isinstance(changes := jsonvalue.loads(text), dict):
                return changes
        except NodgateError:
            continue
    is_shell = isinstance(request.arguments.get("command"), str)
    return {"command": typed} if is_shell and typed and not typed.startswith(('{"', "{“")) else None


async def preview(chat: Chat, reference: str, typed: str) -> None:
    t = chat.t
    request: Detail = await chat.do("get", id=reference)
    if request.status != "pending" or request.kind != "call":
        return chat.say(t("refusal.wrong_kind") if request.status == "pending" else chat.late(request))
    if (changes := _changes(request, typed)) is None:
        return chat.say(t("reply.edit_usage", example=f"/edit {request.code} NEW COMMAND"))

    masker = Masker()
    before = list(plain.block_lines(arguments.blocks(request.arguments, masker)))
    changes = secrets.map_text(changes, lambda text, _: masker.restore(text))
    changed = {k: v for k, v in (request.arguments | changes).items() if v is not None or k not in changes}
    after = list(plain.block_lines(arguments.blocks(changed, masker)))
    diff = Block(Text(), "diff", "\n".join(hunks(diff_lines(before, after))[1:]))
    if not diff.text or not draw.fits([diff]):
        return chat.say(t("reply.edit_too_long") if diff.text else t("reply.edit_usage", example="/edit"))

    ticket = random.token_hex(8)
    draft = {"id": request.id, "arguments": changed, "by": chat.actor.name}
    await chat.ctx.db.write(lambda tx: facts.put(tx, f"edit:{ticket}", draft, request.deadline_at))
    parts = [draw.text_html(t("reply.edit_preview", code=Text(request.code or ""))), draw.block_html(diff)]
    parts += [] if request.accept_edits else [draw.text_html(t("reply.edit_as_note"))]
    button = InlineKeyboardButton(t("button.confirm_edit"), callback_data=f"edit:{request.code}:{ticket}")
    return chat.post("\n".join(parts), InlineKeyboardMarkup([[button]]), None)


async def confirm(chat: Chat, reference: str, ticket: str) -> Text:
    draft = await facts.read(chat.ctx.db, f"edit:{ticket}")
    if draft is None:
        return chat.late(await chat.do("get", id=reference))
    if draft["by"] != chat.actor.name:
        return chat.t("refusal.not_eligible")
    request: Request = await chat.do("edit", id=draft["id"], arguments=draft["arguments"])
    if request.replaces and request.status == "pending":
        return chat.t("reply.edit_done", code=Text(request.code or ""))
    if request.code is None:
        chat.say(chat.result(request))
    return chat.result(request)
