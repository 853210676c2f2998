"""The answer to a command, as the outbox stores it."""

import msgspec
from msgspec import Struct

from nodgate.cards.arguments import Block, Style
from nodgate.cards.text import Text
from nodgate.chat.platform import Button, Message, Place
from nodgate.core.notice import Notice


class _Reply(Struct):
    place: Place
    parts: list[str | tuple[str, Style, str]]
    buttons: list[list[Button]]
    reply_to: str | None


def as_notice(place: Place, message: Message) -> Notice:
    parts: list[str | tuple[str, Style, str]] = [
        (str(part.label), part.style, part.text) if isinstance(part, Block) else str(part)
        for part in message.parts
    ]
    buttons = [[Button(str(label), data) for label, data in row] for row in message.buttons]
    return Notice("reply", reply=_Reply(place, parts, buttons, message.reply_to))


def read(stored: object) -> tuple[Place, Message]:
    reply = msgspec.convert(stored, _Reply)
    parts = [Text(part) if isinstance(part, str) else Block(Text(part[0]), *part[1:]) for part in reply.parts]
    return reply.place, Message(parts, reply.buttons, reply.reply_to)
