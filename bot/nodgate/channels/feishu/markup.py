"""Messages and forms as cards, in Feishu's card JSON 2.0."""

import re
from collections.abc import Callable, Sequence

import msgspec

from nodgate.cards import escape
from nodgate.cards.arguments import Block
from nodgate.cards.text import plain
from nodgate.channels.feishu.buttons import Value
from nodgate.chat import markdown
from nodgate.chat.platform import Button, Form, Message

INPUT = "text"

Element = dict[str, object]

_ESCAPED = re.compile(r"\\(.)|(\$|^ |(?<=^\d)[.)]|(?<=^\d\d)[.)])", re.MULTILINE)
# CommonMark leaves a tag in code alone, but Feishu does not promise that, and this one can ping everyone.
_MENTION = re.compile(r"<(?=\s*at\b)", re.IGNORECASE)
# Even plain text shows [OK] as an emoticon, and it has no escapes.
_WIDE = str.maketrans("[]<", "［］＜")


def _as_entities(words: str) -> str:
    """Feishu documents entities as its escapes, and not backslashes."""
    return _ESCAPED.sub(lambda found: f"&#{ord(found[1] or found[2])};", markdown.backslashed(words))


def _plain_text(text: str) -> Element:
    return {"tag": "plain_text", "content": escape.shorten(text, 100).translate(_WIDE)}


def _button(label: str, value: Value) -> Element:
    return {"tag": "button", "text": _plain_text(label), "behaviors": [{"type": "callback", "value": value}]}


def _row(buttons: Sequence[Button], sign: Callable[[str], Value]) -> Element:
    columns = [{"tag": "column", "elements": [_button(label, sign(data))]} for label, data in buttons]
    return {"tag": "column_set", "flex_mode": "flow", "columns": columns}


def _card(summary: str, elements: list[Element]) -> str:
    """The summary is what the list of chats shows."""
    config = {
        "update_multi": True,
        "enable_forward": False,
        "summary": {"content": _plain_text(summary.replace("\n", " "))["content"]},
    }
    return msgspec.json.encode({"schema": "2.0", "config": config, "body": {"elements": elements}}).decode()


def card(message: Message, sign: Callable[[str], Value]) -> str:
    """Each part is an element of its own, so that nothing in one can reach into the next."""
    texts = (markdown.render(Message([part]), _as_entities) for part in message.parts)
    elements: list[Element] = [
        {"tag": "markdown", "content": _MENTION.sub("⟦U+003C⟧", text)} for text in texts if text
    ]
    summary = " ".join(part.text if isinstance(part, Block) else plain(part) for part in message.parts[:2])
    return _card(summary, elements + [_row(row, sign) for row in message.buttons])


def form_card(form: Form, value: Value) -> str:
    field: Element = {"tag": "input", "name": INPUT, "input_type": "multiline_text", "width": "fill"}
    field |= {"label": _plain_text(form.title), "default_value": form.text}
    submit = _button(form.submit, value) | {"name": "submit", "form_action_type": "submit"}
    return _card(form.title, [{"tag": "form", "name": "form", "elements": [field, submit]}])
