"""All that the bot sends on one platform, paced, and to wherever a group has moved."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from nodgate.cards.card import Card, Line
from nodgate.cards.catalogue import Catalogue
from nodgate.cards.text import Text, plain
from nodgate.chat import layout, replies
from nodgate.chat.platform import GroupMoved, Message, Place, Platform, RateLimited
from nodgate.core.actor import SERVICE
from nodgate.delivery.pacing import Pacer
from nodgate.service.context import Context
from nodgate.service.outbox import card_messages
from nodgate.store.records import Record
from nodgate.store.transaction import Tx

log = logging.getLogger(__name__)

T = TypeVar("T")

_NEW_GROUP_ID = Record("moved", str)


class Sender:
    """A `delivery.Channel`. An address is a chat's ID as the settings give it."""

    def __init__(self, ctx: Context, name: str, platform: Platform, t: Catalogue, pacer: Pacer) -> None:
        self._ctx = ctx
        self._name = name
        self._platform = platform
        self._limits = platform.limits
        self._t = t
        self.pacer = pacer
        self.list_length = layout.list_length(platform.limits)
        self.text_length = platform.limits.message_length

    def knows(self, address: str) -> bool:
        return self._ctx.settings.is_our_chat(self._name, address)

    async def place(self, address: str) -> Place:
        table = self._ctx.settings.platforms[self._name]
        if address != table.group:
            return Place(address)
        moved_to = await _NEW_GROUP_ID.read(self._ctx.db, self._name, address)
        return Place(moved_to or address, True, table.thread)

    async def follow_move(self, address: str, new: str) -> None:
        def record(tx: Tx) -> None:
            _NEW_GROUP_ID.put(tx, self._name, address, value=new)
            card_messages.redraw_waiting(tx, self._name, address)
            tx.log("chat_moved", SERVICE, channel=self._name, old=address, new=new)

        table = self._ctx.settings.platforms[self._name]
        if address == table.group and (await self.place(address)).chat != new:
            await self._ctx.db.write(record)
            log.warning(
                "The group %s has a new ID. Set %s.%s = %s.", address, self._name, table.GROUP_KEYS[0], new
            )

    async def _paced(self, address: str, send: Callable[[Place], Awaitable[T]]) -> T:
        place = await self.place(address)
        try:
            async with self.pacer.turn(address, place.is_group):
                return await send(place)
        except RateLimited as limit:
            self.pacer.hold(address, limit.seconds)
            raise
        except GroupMoved as moved:
            await self.follow_move(address, moved.new)
            raise

    def _as_typed(self, message: Message) -> Message:
        return message._replace(
            parts=[layout.with_prefix(self._limits, p) if isinstance(p, Text) else p for p in message.parts]
        )

    async def _draw(self, address: str, message_id: str | None, message: Message) -> str:
        message = self._as_typed(message)
        if message_id is None:
            quiet = self._ctx.settings.is_quiet(self._name, address, self._ctx.db.now())
            new = message._replace(silent=quiet)
            return await self._paced(address, lambda place: self._platform.send(place, new))
        await self._paced(address, lambda place: self._platform.edit(place, message_id, message))
        return message_id

    async def _upload(self, address: str, name: str, content: bytes, caption: str) -> None:
        await self._paced(address, lambda place: self._platform.upload(place, name, content, caption))

    async def send_arguments(self, address: str, card: Card) -> bool:
        if layout.fits(self._limits, card.blocks):
            return False
        content = await asyncio.to_thread(layout.document, card)
        caption = plain(self._t("card.document", code=Text(card.request.code or "")))
        await self._upload(address, layout.document_name(card), content, caption)
        return True

    async def draw_card(self, address: str, message: str | None, card: Card, view: str) -> str:
        place, request = await self.place(address), card.request
        yes = "answer" if request.kind == "question" else "approve"
        approve, reject = [
            await self._platform.command(place, name, request.name) for name in (yes, "reject")
        ]
        drawn = layout.card_message(self._limits, self._t, card, view, (approve, reject))
        return await self._draw(address, message, drawn)

    async def draw_list(self, address: str, message: str | None, lines: Sequence[Line]) -> str:
        return await self._draw(
            address, message, layout.list_message(self._limits, self._t, lines, batch=True)
        )

    async def send_text(self, address: str, text: Text) -> None:
        markup = self._limits.markup_length(Message([text]))
        if len(words := plain(text)) + markup > self.text_length:
            await self._upload(address, "notice.txt", words.encode("utf-8-sig"), "")
        await self._draw(address, None, layout.text_message(self._limits, text))

    async def send_reply(self, address: str, reply: object) -> None:
        asked_in, message = replies.read(reply)
        await self._paced(
            address,
            lambda place: self._platform.send(asked_in._replace(chat=place.chat), self._as_typed(message)),
        )
