"""Telegram as a chat platform."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from telegram import BotCommand, LinkPreviewOptions, ReplyParameters, error

from nodgate.channels.telegram import bot, markup
from nodgate.channels.telegram.poller import Poller
from nodgate.chat.calls import Refused
from nodgate.chat.platform import Form, GroupMoved, Limits, Message, Place, Pressed, RateLimited
from nodgate.chat.receiver import ReceivingPlatform
from nodgate.config.platforms import telegram
from nodgate.config.platforms.table import Tokens
from nodgate.delivery.errors import TryAgain, Undeliverable, Vanished
from nodgate.delivery.pacing import Rates

# A group takes 20 messages a minute. Ten go at full speed and the rest are spread out, so none waits long.
RATES = Rates(chat_gap=1, overall_gap=1 / 25, group_gap=5, group_burst=10)
LIMITS = Limits(4096, code_spans=100, button_rows=21, buttons_per_row=4, popup_length=200, rates=RATES)


@contextlib.contextmanager
def _as_delivery_errors() -> Iterator[None]:
    try:
        yield
    except error.RetryAfter as limit:
        raise RateLimited(bot.retry_after(limit)) from None
    except error.ChatMigrated as moved:
        raise GroupMoved(str(moved.new_chat_id)) from None
    except (error.Forbidden, error.BadRequest) as refusal:
        hint = "; each approver must press Start in the bot's chat, and a group must have the bot in it"
        unreachable = isinstance(refusal, error.Forbidden) or "chat not found" in refusal.message.lower()
        raise Undeliverable(bot.redact(refusal) + hint * unreachable) from None
    except error.InvalidToken:
        raise Refused("Telegram does not accept the bot's token") from None
    except error.TelegramError as failure:
        raise TryAgain(bot.redact(failure)) from None


def _to(place: Place) -> dict[str, Any]:
    return {"chat_id": int(place.chat), "message_thread_id": place.thread and int(place.thread)}


def _content(message: Message) -> dict[str, Any]:
    return {
        "text": markup.as_html(message),
        "parse_mode": "HTML",
        "reply_markup": markup.keyboard(message),
        "link_preview_options": LinkPreviewOptions(is_disabled=True),
    }


def _number(message_id: str) -> int:
    return int(message_id.rpartition(":")[2])


class Telegram(ReceivingPlatform):
    limits = LIMITS

    def __init__(self, settings: telegram.Telegram, tokens: Tokens, menu: Mapping[str, str]) -> None:
        token = tokens["token_file"]
        self.bot_id = token.partition(":")[0]
        self._bot = bot.connect(token, settings.api_url, settings.proxy)
        self.client = contextlib.aclosing(self._bot)
        self.receiver = Poller(self._bot)
        self._menu = menu

    async def set_menu(self) -> None:
        with _as_delivery_errors():
            await self._bot.set_my_commands([BotCommand(*command) for command in self._menu.items()])

    async def send(self, place: Place, message: Message) -> str:
        reply = None
        if message.reply_to:
            reply = ReplyParameters(_number(message.reply_to), allow_sending_without_reply=True)
        with _as_delivery_errors():
            sent = await self._bot.send_message(
                reply_parameters=reply,
                disable_notification=message.silent or None,
                **_to(place),
                **_content(message),
            )
        return self._bot.unique_id(sent.chat_id, sent.message_id)

    async def edit(self, place: Place, message_id: str, message: Message) -> None:
        if message_id != self._bot.unique_id(place.chat, number := _number(message_id)):
            raise Vanished(message_id)
        with _as_delivery_errors():
            try:
                await self._bot.edit_message_text(
                    chat_id=int(place.chat), message_id=number, **_content(message)
                )
            except error.BadRequest as refusal:
                # A deleted message gives many different errors. Any other fault recurs on sending anew.
                if "not modified" not in refusal.message:
                    raise Vanished(message_id) from None

    async def upload(self, place: Place, name: str, content: bytes, caption: str) -> None:
        with _as_delivery_errors():
            await self._bot.send_document(
                document=content, filename=name, caption=caption, disable_notification=True, **_to(place)
            )

    async def acknowledge(self, pressed: Pressed, text: str) -> None:
        with contextlib.suppress(error.TelegramError):
            await self._bot.answer_callback_query(pressed.receipt, text or None)

    async def ask(self, pressed: Pressed, form: Form) -> None:
        raise NotImplementedError("Telegram has no text inputs, as its limits say.")

    async def command(self, place: Place, name: str, code: str) -> str:
        """In a group, Telegram may give a bare command to another bot."""
        with contextlib.suppress(error.TelegramError):
            if place.is_group:
                await self._bot.load_username()
                return f"/{name}@{self._bot.username} {code}"
        return f"/{name} {code}"
