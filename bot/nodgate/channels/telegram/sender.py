"""Everything that the bot sends: paced, with each kind of failure told apart."""

import asyncio
import logging
import warnings
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from telegram import InlineKeyboardMarkup, LinkPreviewOptions, ReplyParameters, error

from nodgate.cards.card import Card, Line
from nodgate.cards.catalogue import Catalogue
from nodgate.cards.text import Text, clip, plain
from nodgate.channels.telegram import draw
from nodgate.channels.telegram.bot import Bot, redact
from nodgate.core.actor import SERVICE
from nodgate.delivery.channel import TryAgain, Undeliverable, Vanished
from nodgate.delivery.pacing import Pacer
from nodgate.desk import copies, facts
from nodgate.desk.context import Context
from nodgate.store.transaction import Tx

log = logging.getLogger(__name__)

T = TypeVar("T")

_FORMAT: dict[str, Any] = {"parse_mode": "HTML", "link_preview_options": LinkPreviewOptions(is_disabled=True)}


def retry_after(limit: error.RetryAfter) -> float:
    with warnings.catch_warnings(action="ignore"):  # The library warns that the type will change.
        wait = limit.retry_after
    return wait.total_seconds() if isinstance(wait, timedelta) else wait


class Sender:
    """An address is a chat's ID as the settings give it."""

    def __init__(self, ctx: Context, bot: Bot, t: Catalogue, pacer: Pacer) -> None:
        self._ctx = ctx
        self._bot = bot
        self._t = t
        self._pacer = pacer
        self._moved: dict[str, int] = {}

    def knows(self, address: str) -> bool:
        return address in self._ctx.settings.chats()

    async def chat_id(self, address: str) -> int:
        if address.startswith("-") and address not in self._moved:
            self._moved[address] = await facts.read(self._ctx.db, f"moved:{address}") or int(address)
        return self._moved.get(address) or int(address)

    async def follow_move(self, address: str, chat_id: int) -> None:
        def record(tx: Tx) -> None:
            facts.put(tx, f"moved:{address}", chat_id)
            copies.redraw_waiting(tx, ("telegram", address))
            tx.log("chat_moved", SERVICE, old=int(address), new=chat_id)

        if await self.chat_id(address) != chat_id:
            self._moved[address] = chat_id
            await self._ctx.db.write(record)
            log.warning("The group %s became a supergroup. Set telegram.chat_id = %d.", address, chat_id)

    async def _call(self, address: str, call: Callable[[int], Awaitable[T]]) -> T:
        chat_id = await self.chat_id(address)
        try:
            async with self._pacer.turn(chat_id):
                return await call(chat_id)
        except error.RetryAfter as limit:
            self._pacer.hold(chat_id, retry_after(limit))
            raise TryAgain(f"Telegram asks for a pause of {retry_after(limit):g} s") from None
        except error.ChatMigrated as moved:
            await self.follow_move(address, moved.new_chat_id)
            raise TryAgain("the group has moved") from None
        except (error.Forbidden, error.BadRequest) as refusal:
            hint = "; each approver must press Start in the bot's chat, and a group must have the bot in it"
            unreachable = isinstance(refusal, error.Forbidden) or "chat not found" in refusal.message.lower()
            raise Undeliverable(redact(refusal) + hint * unreachable) from None
        except error.InvalidToken:
            raise Undeliverable("Telegram does not accept the bot's token") from None
        except error.TelegramError as failure:
            raise TryAgain(redact(failure)) from None

    def _topic(self, address: str) -> int | None:
        telegram = self._ctx.settings.telegram
        return telegram.thread_id if address == str(telegram.chat_id) else None

    async def ready(self, address: str) -> None:
        await self._pacer.ready(await self.chat_id(address))

    async def send(
        self,
        address: str,
        html: str,
        buttons: InlineKeyboardMarkup | None = None,
        *,
        reply_to: int | None = None,
        topic: int | None = None,
    ) -> str:
        reply = ReplyParameters(reply_to, allow_sending_without_reply=True) if reply_to else None
        message = await self._call(
            address,
            lambda chat_id: self._bot.send_message(
                chat_id,
                html,
                reply_markup=buttons,
                reply_parameters=reply,
                message_thread_id=topic,
                **_FORMAT,
            ),
        )
        return self._bot.message_name(message.chat_id, message.message_id)

    async def _draw(
        self, address: str, message: str | None, html: str, buttons: InlineKeyboardMarkup | None
    ) -> str:
        if message is None:
            return await self.send(address, html, buttons, topic=self._topic(address))

        async def edit(chat_id: int) -> None:
            message_id = message.rpartition(":")[2]
            if message != self._bot.message_name(chat_id, message_id):
                raise Vanished(message)
            try:
                await self._bot.edit_message_text(
                    html, chat_id, int(message_id), reply_markup=buttons, **_FORMAT
                )
            except error.BadRequest as refusal:
                # Telegram has many words for a message that is gone. Sending anew shows any other fault.
                if "not modified" not in refusal.message:
                    raise Vanished(message) from None

        await self._call(address, edit)
        return message

    async def send_arguments(self, address: str, card: Card) -> bool:
        if draw.fits(card.blocks):
            return False
        content = await asyncio.to_thread(draw.document, card)
        await self._call(
            address,
            lambda chat_id: self._bot.send_document(
                chat_id,
                content,
                filename=draw.document_name(card),
                caption=plain(self._t("card.document", code=Text(card.request.code or ""))),
                message_thread_id=self._topic(address),
                disable_notification=True,
            ),
        )
        return True

    async def draw_card(self, address: str, message: str | None, card: Card, face: str) -> str:
        mention = await self._bot.mention() if address.startswith("-") else ""
        html, buttons = draw.card_html(self._t, card, face, mention), draw.card_buttons(self._t, card, face)
        return await self._draw(address, message, html, buttons)

    async def draw_list(self, address: str, message: str | None, lines: Sequence[Line]) -> str:
        return await self._draw(address, message, *draw.list_message(self._t, lines, batch=True))

    async def send_text(self, address: str, text: Text) -> None:
        await self._draw(address, None, draw.text_html(clip(text, draw.MESSAGE_LENGTH, quotes=90)), None)
