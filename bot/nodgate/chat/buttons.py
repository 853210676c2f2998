"""What a card's buttons do. Each returns the words that pop up, or a form to fill in."""

import asyncio

from nodgate.cards.text import Text, join
from nodgate.chat import edits, forms, layout
from nodgate.chat.conversation import Conversation
from nodgate.chat.platform import Form
from nodgate.errors import NodgateError
from nodgate.service.outbox import card_messages
from nodgate.service.requests import ledger


async def press(chat: Conversation, message: str, data: str, typed: str | None) -> Text | Form:
    """`data` is that of a button which the tapped message really has."""
    action, reference, *rest = data.split(":")
    try:
        match action:
            case "open":
                await chat.open(reference)
                return Text()
            case "batch":
                return await _batch(chat, message)
            case "revoke":
                await chat.do("revoke", id=reference)
                return chat.t("grant.revoked")
            case "type" if typed is None:
                return await forms.offer(chat, reference, rest[0])
            case "type":
                return await forms.submit(chat, reference, rest[0], typed or "")
            case "edit":
                return await edits.confirm(chat, reference, *rest)
        return await _on_card(chat, message, action, reference, rest)
    except NodgateError as refusal:
        return await chat.explain(refusal, reference)


async def _on_card(
    chat: Conversation, message: str, action: str, reference: str, rest: list[str]
) -> Text | Form:
    request = await ledger.current(chat.ctx.db, chat.actor, reference)
    action = "reject" if action == "withdraw" else action
    view = layout.MORE if action == "more" else card_messages.OPENED
    if action == "approve" and request.needs_confirmation and not request.second_factor:
        view = chat.confirming  # At once, since drawing the first view again would use up the chat's turn.
    shown = chat.ctx.write(card_messages.show, chat.actor, request.id, view, message)
    is_open = request.status == "pending" or (request.unconsumed and action == "reject")
    if not is_open or action in ("more", "back"):
        await shown
        return Text() if request.status == "pending" else chat.late(request)
    try:
        if action == "approve" and request.second_factor:
            return await _ask_for_otp(chat, request.id)
        # Queued right behind the write above, so that both share one commit.
        return await _vote(chat, action, request.id, rest)
    finally:
        await shown


async def _ask_for_otp(chat: Conversation, request_id: str) -> Text | Form:
    """It tries without one, so that nobody types a code whose vote would be refused anyway."""
    try:
        return chat.result(await chat.do("approve", id=request_id))
    except NodgateError as refusal:
        if refusal.key == "code_needed.missing" and chat.limits.input_length:
            return await forms.offer(chat, request_id, "otp")
        raise


async def _vote(chat: Conversation, action: str, request_id: str, rest: list[str]) -> Text:
    if action == "grant":
        await chat.do("grant", id=request_id, scope=rest[0], duration=rest[1] or None)
        return chat.t("grant.given")
    if action == "choose":
        choice = (await chat.do("get", id=request_id)).arguments["choices"][int(rest[0])]
        return await chat.decide("answer", request_id, text=choice)
    # In a group, one person's first tap must not be another's confirmation.
    if action == "confirm" and rest == [chat.account]:
        return await chat.confirm(request_id)
    return await chat.decide("reject" if action == "reject" else "approve", request_id)


async def _batch(chat: Conversation, message: str) -> Text:
    listed = await card_messages.in_list(chat.ctx.db, chat.actor.channel, chat.actor.address or "", message)
    covered = [entry.request for entry in listed if layout.in_batch(entry.request, bool(entry.whole_in_list))]
    if not covered:
        return chat.t("reply.old_button")
    results = await asyncio.gather(*(chat.do("approve", id=r.id) for r in covered), return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException) and getattr(result, "code", "unavailable") == "unavailable":
            raise result
    statuses = [result.status for result in results if not isinstance(result, BaseException)]
    waiting = statuses.count("pending")
    approved = chat.t("reply.batch", count=statuses.count("approved"), total=len(covered))
    return join(" ", [approved, chat.t("reply.batch_votes", count=waiting) if waiting else None])
