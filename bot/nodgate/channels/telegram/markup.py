"""Messages as Telegram's HTML and buttons. Others' text stands only in code, where no link forms."""

import html

from telegram import InlineKeyboardButton, InlineKeyboardMarkup

from nodgate.cards.arguments import Block
from nodgate.cards.text import Text, spans
from nodgate.chat.platform import LANGUAGES, Message


def _text(text: Text) -> str:
    escaped = ((html.escape(piece, quote=False), is_code) for piece, is_code in spans(text))
    return "".join(f"<code>{piece}</code>" if is_code else piece for piece, is_code in escaped)


def _block(block: Block) -> str:
    label, text = _text(block.label), html.escape(block.text, quote=False)
    if block.style == "path":
        return f"{label}: <code>{text}</code>"
    if language := LANGUAGES.get(block.style):
        text = f'<code class="language-{language}">{text}</code>'
    return f"{label}\n<pre>{text}</pre>" if label else f"<pre>{text}</pre>"


def as_html(message: Message) -> str:
    return "\n".join(_block(part) if isinstance(part, Block) else _text(part) for part in message.parts)


def keyboard(message: Message) -> InlineKeyboardMarkup | None:
    rows = [
        [InlineKeyboardButton(label, callback_data=data) for label, data in row] for row in message.buttons
    ]
    return InlineKeyboardMarkup(rows) if rows else None
