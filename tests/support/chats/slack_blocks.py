"""How Slack checks and shows Block Kit, and how it alters what a person types."""

import html
import json
import re

from support.telegram_text import Entity

MOST_JSON = 13_000
"""For all of a message's blocks. Slack does not document it, and is reported to refuse near 13,200."""

_URL = re.compile(r"https?://[^\s<>]+")
_PARSED = re.compile(r"[<>]|&(?!amp;|lt;|gt;)|:[\w+-]+:|https?://|@\w|\w\.[a-z]{2}|([*_~`])\w[^\n]*\w\1")


class Refused(Exception):
    """Its argument is Slack's code for the error."""


def require(condition, error="invalid_blocks"):
    if not condition:
        raise Refused(error)


def as_sent(typed):
    return _URL.sub(r"<\g<0>>", html.escape(typed, quote=False))


def label(text, most):
    require(text["type"] == "plain_text" and 1 <= len(text["text"]) <= most)
    # Otherwise Slack draws emoji.
    return text["text"] if text.get("emoji") is False else re.sub(r":\w+:", "🙂", text["text"])


def _rich_text(block, text, entities):
    require(block["elements"])
    for part in block["elements"]:
        require(part["type"] in ("rich_text_section", "rich_text_preformatted") and part["elements"])
        start = len(text := text + "\n" * bool(text))
        for element in part["elements"]:
            require(element["type"] == "text" and element["text"])
            if element.get("style", {}).get("code"):
                entities.append(Entity("code", len(text), len(text) + len(element["text"])))
            text += element["text"]
        if part["type"] == "rich_text_preformatted":
            entities.append(Entity("pre", start, len(text), part.get("language")))
    return text


def shown(fields):
    """The text, entities and buttons of a message with those arguments."""
    blocks, notification = fields["blocks"], fields.get("text", "")
    require(len(blocks) <= 50)
    size = len(json.dumps(blocks, ensure_ascii=False, separators=(",", ":")))
    require(size <= MOST_JSON, "msg_blocks_too_long")
    require(len(notification) <= 4000, "msg_too_long")
    text, entities, buttons = "", [], {}
    for block in blocks:
        require(block["type"] in ("rich_text", "actions"))
        if block["type"] == "rich_text":
            text = _rich_text(block, text, entities)
            continue
        row = block["elements"]
        require(1 <= len({button["action_id"] for button in row}) == len(row) <= 25)
        require(all(1 <= len(button["value"]) <= 2000 for button in row))
        buttons |= {label(button["text"], 75): button["value"] for button in row}
    # Slack parses the notification's text, so tests must see whatever it would find there.
    entities += [Entity("url", 0, 0) for _ in _PARSED.finditer(notification)]
    return text, entities, buttons


def check_modal(view):
    """Returns its one input block."""
    label(view["title"], 24)
    label(view["submit"], 24)
    [block] = view["blocks"]
    label(block["label"], 2000)
    require(view["type"] == "modal" and len(view["private_metadata"]) <= 3000, "invalid_arguments")
    require(1 <= len(block["element"].get("initial_value", " ")) <= 3000, "invalid_arguments")
    return block
