"""Telegram's updates as events, with only what Telegram vouches for."""

import re

from telegram import CallbackQuery, MaybeInaccessibleMessage, Message, Update

from nodgate.channels.telegram.bot import Bot
from nodgate.chat import parse
from nodgate.chat.platform import Event, Moved, Place, Pressed, Said

_NAMED_BOT = re.compile(r"\s*/\w+(@\w+)", re.ASCII)


def read(bot: Bot, raw: dict[str, object]) -> Event | None:
    update = Update.de_json(raw, bot)
    if update.callback_query:
        return _pressed(bot, update.callback_query)
    if update.message and update.message.migrate_to_chat_id:
        return Moved(str(update.message.chat_id), str(update.message.migrate_to_chat_id))
    return _said(bot, update.message) if update.message else None


def _place(message: MaybeInaccessibleMessage) -> Place:
    topic = isinstance(message, Message) and message.is_topic_message and message.message_thread_id
    return Place(str(message.chat.id), message.chat.type != "private", str(topic) if topic else None)


def _buttons(message: MaybeInaccessibleMessage | None) -> list[str]:
    markup = message.reply_markup if isinstance(message, Message) else None
    return [str(button.callback_data) for row in (markup.inline_keyboard if markup else ()) for button in row]


def _pressed(bot: Bot, query: CallbackQuery) -> Pressed:
    # A client can send any data. Telegram vouches only for the message, and so for its buttons.
    message, data = query.message, query.data or ""
    real = message and data in _buttons(message) and bot.unique_id(message.chat.id, message.message_id)
    return Pressed(
        str(query.from_user.id), _place(message) if message else None, data, real or None, query.id
    )


def _said(bot: Bot, message: Message) -> Said | None:
    user, text = message.from_user, message.text
    second_hand = message.forward_origin or message.sender_chat or message.via_bot
    if not user or not text or user.is_bot or second_hand:
        return None
    if named := _NAMED_BOT.match(parse.folded(text[:128])):
        if named[1] != f"@{bot.username.lower()}":
            return None
        text = text[: named.start(1)] + text[named.end(1) :]
    card = message.reply_to_message
    ours = (
        card if card and card.from_user and card.from_user.id == bot.id and not card.forward_origin else None
    )
    return Said(
        account=str(user.id),
        place=_place(message),
        message_id=bot.unique_id(message.chat_id, message.id),
        text=text,
        sent_at=message.date.timestamp(),
        name=user.full_name,
        username=user.username,
        group_title=message.chat.title or "",
        addressed=bool(named),
        reply_to=bot.unique_id(ours.chat_id, ours.id) if ours else None,
        buttons_replied_to=_buttons(ours),
    )
