"""Reasons, answers, codes and edits through the platform's text input, which alters nothing typed."""

from functools import partial

from nodgate.cards import change
from nodgate.cards.text import Text, plain
from nodgate.chat import edits
from nodgate.chat.conversation import Conversation
from nodgate.chat.platform import Form
from nodgate.core.request import Detail
from nodgate.service.threads import off_loop_if_large


async def offer(chat: Conversation, reference: str, purpose: str) -> Text | Form:
    request: Detail = await chat.do("get", id=reference)
    if request.status != "pending":
        return chat.late(request)
    start = await off_loop_if_large(request, partial(change.editable, request)) if purpose == "edit" else ""
    if len(start.encode("utf-16-le")) // 2 > chat.limits.input_length:
        return chat.t("reply.edit_too_long")
    title, submit = chat.t(f"form.{purpose}", code=Text(request.code)), chat.t("form.submit")
    return Form(plain(title), plain(submit), f"type:{request.code}:{purpose}", start)


async def submit(chat: Conversation, reference: str, purpose: str, typed: str) -> Text:
    if purpose == "edit":
        await edits.preview(chat, reference, typed, whole=True)
        return Text()
    if purpose == "otp":
        return await chat.approve_with(reference, typed.strip()[:32])
    if purpose == "answer":
        return await chat.decide("answer", reference, text=typed.strip())
    return await chat.decide("reject", reference, note=typed.strip() or None)
