"""A card as Telegram would show it."""

from nodgate.channels.telegram import markup
from nodgate.channels.telegram.platform import LIMITS
from nodgate.chat import layout
from support.telegram import Message
from support.telegram_text import parse


def drawn(t, card, view=""):
    commands = tuple(f"/{name} {card.request.code}" for name in ("approve", "reject"))
    return Message(1, 1, *parse(markup.as_html(layout.card_message(LIMITS, t, card, view, commands)), "HTML"))
