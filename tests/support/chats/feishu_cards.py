"""How Feishu checks a card in JSON 2.0, and what people see of it."""

import json
import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

from support.chats import memory
from support.telegram_text import Entity

MOST_BYTES, MOST_ELEMENTS = 30 * 1024, 200
PROPERTIES = {
    "markdown": {"content"},
    "plain_text": {"content"},
    "column_set": {"columns", "flex_mode"},
    "column": {"elements", "width"},
    "button": {"text", "type", "behaviors", "name", "form_action_type"},
    "form": {"name", "elements"},
    "input": {"name", "label", "input_type", "default_value", "width", "required", "max_length"},
}
MARKDOWN = MarkdownIt().disable("html_block").enable(["table", "strikethrough"])
MARKDOWN.disable("text_join")  # So that an escaped sign can be told from a bare one.
LIVE = re.compile(r"(?P<url>https?://\S+)|(?P<emoji>:[A-Za-z]\w+:)")
EMOTICON = re.compile(r"\[\w+\]")


class Refused(Exception):
    def __init__(self, code, message, status=400):
        super().__init__(message)
        self.code, self.status = code, status


@dataclass
class Message(memory.Message):
    values: dict = field(default_factory=dict)
    """What a click sends, by the button's data."""
    summary: str = ""
    input: dict | None = None
    can_forward: bool = True

    def new_line(self):
        self.text += "\n" * bool(self.text)


def _require(condition, what):
    if not condition:
        raise Refused(230099, f"Failed to create card content, ext={what}")


def _markdown(card, source):
    for block in MARKDOWN.parse(source):
        if block.type in ("fence", "code_block"):
            card.new_line()
            card.write(block.content.removesuffix("\n"), "pre", block.info or None)
        elif block.type == "inline":
            card.new_line()
            for token in block.children:
                _inline(card, token)
        elif not block.type.startswith("paragraph"):
            card.entities.append(Entity(block.type, 0, 0))
    # Nothing says that code protects this tag.
    card.entities += [Entity("mention", 0, 0) for _ in re.findall(r"<at[\s>]", source)]


def _inline(card, token):
    if token.type in ("text", "text_special"):
        start = len(card.text)
        card.entities += [
            Entity(live.lastgroup, start + live.start(), start + live.end())
            for live in LIVE.finditer(token.content)
        ]
        card.write(token.content)
    elif token.type in ("softbreak", "hardbreak"):
        card.write("\n")
    elif token.type == "code_inline":
        card.write(token.content, "code")
    else:
        card.entities.append(Entity(token.type, 0, 0))


def _plain_text(card, element):
    _require(element["tag"] == "plain_text" and 0 < len(element["content"]) <= 100, "text")
    card.entities += [Entity("emoji", 0, 0) for _ in EMOTICON.findall(element["content"])]
    return element["content"]


def _walk(elements, in_form=False):
    for element in elements:
        tag = element.get("tag")
        _require(
            tag in PROPERTIES and set(element) <= {"tag", *PROPERTIES[tag]}, f"unknown property in {tag}"
        )
        named = tag == "form" or (in_form and tag in ("input", "button"))
        _require(not named or element.get("name"), "name is empty")
        yield element
        texts = [element[key] for key in ("text", "label") if key in element]
        inner = [*element.get("columns", ()), *element.get("elements", ()), *texts]
        yield from _walk(inner, in_form or tag == "form")


def read_card(content):
    source, card = json.loads(content), Message()
    _require(
        source.get("schema") == "2.0" and set(source) <= {"schema", "config", "header", "body"}, "schema"
    )
    config, elements = source["config"], list(_walk(source["body"]["elements"]))
    _require(
        config.get("update_multi", True) and 0 < len(elements) <= MOST_ELEMENTS, "element exceeds the limit"
    )
    card.summary, card.can_forward = config["summary"]["content"], config.get("enable_forward", True)
    for element in elements:
        if element["tag"] == "markdown":
            _markdown(card, element["content"])
        elif element["tag"] == "input":
            _require(len(element["default_value"].encode("utf-16-le")) <= 2000, "default_value is too long")
            card.input = element
            card.write(element["default_value"])
        elif element["tag"] == "button":
            [behavior] = element["behaviors"]
            _require(behavior["type"] == "callback" and isinstance(behavior["value"], dict), "behaviors")
            _require(bool(card.input) == (element.get("form_action_type") == "submit"), "no submit button")
            data = card.buttons[_plain_text(card, element["text"])] = behavior["value"]["data"]
            card.values[data] = behavior["value"]
    return card


def check_size(request_body):
    if len(request_body) > MOST_BYTES:
        raise Refused(230025, "The length of the message content reaches its limit.")
