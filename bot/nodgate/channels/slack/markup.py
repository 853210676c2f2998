"""Messages as Block Kit. All text is a `text` element of rich text, in which Slack finds no markup."""

import html
import re
from typing import Any

from nodgate.cards import escape
from nodgate.cards.arguments import Block
from nodgate.cards.text import Text, code, plain, spans
from nodgate.chat.platform import LANGUAGES, Form, Message

Json = dict[str, Any]

INPUT = "text"
"""The ID of a form's one block, and of the input in it."""

_STARTS_MARKUP = re.compile(r"[:@#.*_~`]")


def _label(text: str, length: int) -> Json:
    return {"type": "plain_text", "text": escape.shorten(text, length), "emoji": False}


def _section(text: Text) -> Json:
    elements = [
        {"type": "text", "text": piece} | ({"style": {"code": True}} if is_code else {})
        for piece, is_code in spans(text)
    ]
    return {"type": "rich_text_section", "elements": elements}


def _elements(part: Text | Block) -> list[Json]:
    if not isinstance(part, Block):
        return [_section(part)]
    if part.style == "path":
        return [_section(Text(f"{part.label}: {code(part.text)}"))]
    fenced: Json = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": part.text}]}
    if part.style in LANGUAGES:
        fenced["language"] = LANGUAGES[part.style]
    return [_section(part.label), fenced] if part.text else [_section(part.label)]


def _notification(message: Message) -> str:
    """What a lock screen shows. Slack parses it, so a word joiner breaks up whatever it could find."""
    first = message.parts[0]
    start = escape.shorten(first.text if isinstance(first, Block) else plain(first), 200)
    return html.escape(_STARTS_MARKUP.sub("\u2060\\g<0>\u2060", start), quote=False)


def content(message: Message) -> Json:
    """The arguments that posting and editing share."""
    elements = [element for part in message.parts for element in _elements(part) if element["elements"]]
    blocks = [{"type": "rich_text", "elements": elements}]
    for row in message.buttons:
        buttons = [
            {"type": "button", "action_id": str(n), "text": _label(label, 75), "value": data}
            for n, (label, data) in enumerate(row)
        ]
        blocks.append({"type": "actions", "elements": buttons})
    return {"blocks": blocks, "text": _notification(message), "parse": "none"}


def modal(form: Form, metadata: str) -> Json:
    field: Json = {"type": "plain_text_input", "action_id": INPUT, "multiline": True, "focus_on_load": True}
    if form.text:
        field["initial_value"] = form.text
    return {
        "type": "modal",
        "title": _label(form.title, 24),
        "submit": _label(form.submit, 24),
        "private_metadata": metadata,
        "blocks": [{"type": "input", "block_id": INPUT, "label": _label(form.title, 150), "element": field}],
    }
