"""Decides whose message or tap is heard, and hands it on."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Coroutine
from functools import partial
from typing import Any

from msgspec.structs import replace
from telegram import CallbackQuery, InlineKeyboardMarkup, Message, Update, User, error

from nodgate.cards import escape
from nodgate.cards.renderer import Renderer
from nodgate.cards.text import Text, plain
from nodgate.channels.telegram import commands, draw, parse, taps
from nodgate.channels.telegram.bot import Bot
from nodgate.channels.telegram.chat import Chat
from nodgate.channels.telegram.sender import Sender
from nodgate.core.actor import Actor
from nodgate.core.errors import NodgateError
from nodgate.core.wire import Candidate
from nodgate.delivery.channel import TryAgain, Undeliverable
from nodgate.delivery.pacing import backoff
from nodgate.desk import copies, facts, ledger, pairing
from nodgate.desk.context import Context

log = logging.getLogger(__name__)

STALE_COMMAND_SECONDS = 600
STRANGERS_PER_MINUTE = 5
_TELEGRAM_KEEPS_UPDATES = 25 * 3600_000


def _buttons(message: Message) -> list[str]:
    rows = message.reply_markup.inline_keyboard if message.reply_markup else ()
    return [str(button.callback_data) for row in rows for button in row]


def _topic(message: Message) -> int | None:
    return message.message_thread_id if message.is_topic_message else None


def spoken_by(message: Message) -> User | None:
    """The person whose own words these are: no forward, bot, anonymous admin or channel."""
    user = message.from_user
    borrowed = message.forward_origin or message.sender_chat or message.via_bot
    return user if user and not user.is_bot and not borrowed else None


def candidate(message: Message, user: User) -> Candidate:
    return Candidate(
        user.id, user.full_name, user.username, message.chat_id, message.chat.title, _topic(message)
    )


class Inbox:
    def __init__(self, ctx: Context, bot: Bot, sender: Sender, renderer: Renderer) -> None:
        self._ctx = ctx
        self._bot = bot
        self._sender = sender
        self._renderer = renderer
        self._strangers: dict[int, float] = {}
        self.replies: set[asyncio.Task[None]] = set()
        """Sent in the background, so that a slow chat never delays the next decision."""

    async def handle(self, update: Update) -> None:
        """Whatever the update decides is committed before this returns."""
        if update.callback_query:
            await self._tap(update.callback_query)
        elif update.message:
            await self._message(update.message)

    async def _address(self, chat_id: int, user_id: int) -> str | None:
        """The chat's name in the settings, if the bot may speak of requests there."""
        group = self._ctx.settings.telegram.chat_id
        if group and chat_id in (group, await self._sender.chat_id(str(group))):
            return str(group)
        return str(chat_id) if chat_id == user_id else None

    def _chat(self, user: User, address: str, topic: int | None) -> Chat | None:
        name = self._ctx.settings.approver_of(user.id)
        if name is None:
            return None
        actor = Actor("approver", name, "telegram", address)
        return Chat(self._ctx, self._renderer, actor, user.id, address, partial(self._post, address, topic))

    async def _tap(self, query: CallbackQuery) -> None:
        t, user, message = self._renderer.t, query.from_user, query.message
        address = await self._address(message.chat.id, user.id) if message else None
        if self._ctx.settings.approver_of(user.id) is None:
            answer = t("reply.stranger", id=user.id)
        # A client can send any data. Telegram vouches only for the message, and so for its buttons.
        elif (
            isinstance(message, Message)
            and address
            and query.data in _buttons(message)
            and (chat := self._chat(user, address, _topic(message)))
        ):
            answer = await taps.tap(
                chat, self._bot.message_name(message.chat_id, message.id), query.data or ""
            )
        else:
            answer = await self._without_button(user, address, query.data or "")
        self._later(self._acknowledge(query.id, escape.shorten(plain(answer), 200)))

    async def _without_button(self, user: User, address: str | None, data: str) -> Text:
        """Most often the card was redrawn just before the tap, so tell what became of it."""
        if address and (chat := self._chat(user, address, None)):
            with contextlib.suppress(NodgateError, IndexError):
                request = await chat.do("get", id=data.split(":")[1])
                if request.status != "pending":
                    return chat.late(request)
        return self._renderer.t("reply.old_button")

    async def _acknowledge(self, query_id: str, text: str) -> None:
        with contextlib.suppress(error.TelegramError):  # The card itself tells the result too.
            await self._bot.answer_callback_query(query_id, text or None)

    async def _message(self, message: Message) -> None:
        group = self._ctx.settings.telegram.chat_id
        if message.migrate_to_chat_id and message.chat_id == group:
            return await self._sender.follow_move(str(group), message.migrate_to_chat_id)
        user, command = spoken_by(message), parse.command(message.text or "")
        if (
            not user
            or not message.text
            or (command and command.bot not in (None, self._bot.username.lower()))
        ):
            return None
        if command and command.name == "start" and await self._pairs(message, user, command.rest):
            return None
        if not (address := await self._address(message.chat_id, user.id)):
            return None
        if not (chat := self._chat(user, address, _topic(message))):
            if message.chat_id == user.id or (command and command.name in ("start", *commands.COMMANDS)):
                self._turn_away(address, message, user)
            return None

        # Telegram sends an update again until the next poll confirms it, as after a crash.
        db, handled = self._ctx.db, f"handled:{self._bot.message_name(message.chat_id, message.id)}"
        if not await facts.read(db, handled):
            try:
                await self._obey(chat, message, command)
            except NodgateError as refusal:
                chat.say(await chat.explain(refusal))
            await db.write(lambda tx: facts.put(tx, handled, True, tx.now + _TELEGRAM_KEEPS_UPDATES))
        return None

    async def _obey(self, chat: Chat, message: Message, command: parse.Command | None) -> None:
        replied_to, private = await self._replied_to(chat, message), message.chat_id > 0
        known = command and command.name in commands.COMMANDS
        if (
            not known
            and replied_to
            and (await ledger.read(chat.ctx.db, chat.actor, replied_to)).kind == "question"
        ):
            await commands.answer(chat, message.text or "", replied_to)
        elif command and known:
            old = time.time() - message.date.timestamp() > STALE_COMMAND_SECONDS
            chat.actor = replace(chat.actor, outdated=old)
            await commands.COMMANDS[command.name](chat, command.rest, replied_to)
        elif replied_to and private:
            chat.say(chat.t("reply.not_an_answer", approve="/approve", reject="/reject", edit="/edit"))
        elif private or (command and (command.bot or command.name == "start")):
            await commands.explain_commands(chat, "", None)

    async def _replied_to(self, chat: Chat, message: Message) -> str | None:
        card = message.reply_to_message
        if not card or not card.from_user or card.from_user.id != self._bot.id or card.forward_origin:
            return None
        if copy := await copies.in_message(
            self._ctx.db, "telegram", chat.address, self._bot.message_name(card.chat_id, card.id)
        ):
            return copy.request.id
        return next((data.split(":")[1] for data in _buttons(card) if data.startswith("reject:")), None)

    async def _pairs(self, message: Message, user: User, code: str) -> bool:
        if not code.isalnum() or not await facts.read(self._ctx.db, f"pairing:{code}"):
            return False
        if await self._ctx.db.write(lambda tx: pairing.apply(tx, code, candidate(message, user))):
            html = draw.text_html(self._renderer.t("reply.paired", id=user.id))
            self._post(str(message.chat_id), _topic(message), html, None, None)
        return True

    def _turn_away(self, address: str, message: Message, user: User) -> None:
        """Seldom, so that strangers cannot use up the rate that cards need."""
        now = time.monotonic()
        self._strangers = {known: at for known, at in self._strangers.items() if now - at < 60}
        if user.id not in self._strangers and len(self._strangers) < STRANGERS_PER_MINUTE:
            self._strangers[user.id] = now
            html = draw.text_html(self._renderer.t("reply.stranger", id=user.id))
            self._post(address, _topic(message), html, None, None)

    def _post(
        self,
        address: str,
        topic: int | None,
        html: str,
        buttons: InlineKeyboardMarkup | None,
        reply_to: int | None,
    ) -> None:
        async def send() -> None:
            for failures in range(5):
                try:
                    await self._sender.send(address, html, buttons, reply_to=reply_to, topic=topic)
                    return
                except (TryAgain, NodgateError):
                    await asyncio.sleep(backoff(failures))
                except Undeliverable as refusal:
                    log.warning("A reply cannot be delivered to %s: %s", address, refusal)
                    return
            log.warning("A reply to %s was given up after five tries.", address)

        self._later(send())

    def _later(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self.replies.add(task)
        task.add_done_callback(self.replies.discard)
