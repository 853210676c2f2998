"""One approver in one chat: what commands and buttons both do."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from nodgate.cards import status
from nodgate.cards.catalogue import Catalogue, translated
from nodgate.cards.renderer import Renderer
from nodgate.cards.text import Text, quote
from nodgate.chat import layout
from nodgate.chat.platform import Button, Limits, Message
from nodgate.core.actor import Actor
from nodgate.core.request import Request
from nodgate.errors import NodgateError
from nodgate.service import operations
from nodgate.service.context import Context
from nodgate.service.outbox import card_messages
from nodgate.service.requests import ledger
from nodgate.store.records import Record

# How long after a chat has a card we may still be recording that it was sent.
_RECORDING_SECONDS = 0.3
# The general words would not say whom one may name, or why a member of the chain has no vote.
_ALWAYS_IN_FULL = ("not_found.delegate", "not_found.delegate_none", "not_eligible.requester")
# The comment of an approval that awaits its confirmation, by request and approver.
_NOTE = Record("note", str)


@dataclass
class Conversation:
    ctx: Context
    renderer: Renderer
    actor: Actor
    account: str
    limits: Limits
    replies: list[Message] = field(default_factory=list)
    """For the outbox."""

    @property
    def t(self) -> Catalogue:
        return self.renderer.t

    @property
    def confirming(self) -> str:
        """The view of a card that asks this person to confirm."""
        return f"{layout.CONFIRM}{self.account}"

    def typed(self, command: str) -> str:
        return self.limits.command_prefix + command

    def say(self, text: Text, buttons: Sequence[Sequence[Button]] = (), reply_to: str | None = None) -> None:
        self.replies.append(Message(layout.text_message(self.limits, text).parts, buttons, reply_to))

    async def do(self, operation: str, /, **fields: object) -> Any:
        return await operations.call(self.ctx, self.actor, operation, fields)

    async def find(self, reference: str) -> Request | None:
        try:
            return await ledger.read(self.ctx.db, self.actor, reference)
        except NodgateError as refusal:
            if refusal.code != "not_found":
                raise
            return None

    async def decide(self, operation: str, reference: str, /, **fields: object) -> Text:
        """Vote, and say what came of it."""
        try:
            try:
                return self.result(await self.do(operation, id=reference, **fields))
            except NodgateError as refusal:
                if refusal.code != "not_shown":
                    raise
            await asyncio.sleep(_RECORDING_SECONDS)
            return self.result(await self.do(operation, id=reference, **fields))
        except NodgateError as refusal:
            if refusal.code == "not_confirmed":
                return await self._ask_to_confirm(reference, str(fields.get("note") or ""))
            return await self.explain(refusal, reference)

    async def _ask_to_confirm(self, reference: str, note: str) -> Text:
        request = await ledger.read(self.ctx.db, self.actor, reference)
        await self.ctx.db.write(
            lambda tx: _NOTE.put(tx, request.id, self.actor.name, value=note, expires_at=request.deadline_at)
        )
        await self.ctx.write(card_messages.show, self.actor, request.id, self.confirming, None)
        return self.t("reply.confirm")

    async def approve_with(self, reference: str, otp: str, note: str | None = None) -> Text:
        """Typing a code is a second step in itself, so a critical request asks for no other."""
        return await self.decide("approve", reference, note=note, otp=otp, confirmed=True)

    async def confirm(self, request_id: str) -> Text:
        """The second step, with any comment that was typed at the first."""
        note = await _NOTE.read(self.ctx.db, request_id, self.actor.name) or None
        return await self.decide("approve", request_id, note=note, confirmed=True)

    def result(self, request: Request) -> Text:
        return status.receipt(self.t, request)

    async def explain(self, refusal: NodgateError, reference: str | None = None) -> Text:
        """An outage is raised again, so that the event is tried again rather than lost."""
        t = self.t
        if refusal.code == "unavailable":
            raise refusal
        if reference and refusal.code == "already_terminal":
            return self.late(await ledger.current(self.ctx.db, self.actor, reference))
        if reference and refusal.code == "not_shown":
            await self.open(reference)
        if reference and refusal.key == "code_needed.missing":
            code = (await ledger.read(self.ctx.db, self.actor, reference)).code
            return t("reply.send_otp", example=self.typed(f"approve {code} 123456"))
        if refusal.code == "too_old":
            return t("reply.old_command")
        # A deployment may reword these, each of which stands for all errors of its code.
        if (key := f"refusal.{refusal.code}") in t.words and refusal.key not in _ALWAYS_IN_FULL:
            return t(key)
        return t("refusal.other", text=translated(refusal, t.language) or quote(refusal.message, 300))

    def late(self, request: Request) -> Text:
        ago = self.t.duration(self.ctx.db.now() - (request.decided_at or 0))
        return self.t(
            "reply.late", code=Text(request.code or ""), status=status.summary(self.t, request), ago=ago
        )

    async def open(self, reference: str) -> None:
        """Send the request's card, or point to it if this chat has one."""
        code, message = await self.ctx.write(
            card_messages.show, self.actor, reference, card_messages.OPENED, None
        )
        if message:
            self.say(self.t("reply.here", code=Text(code or "")), reply_to=message)
