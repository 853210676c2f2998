"""Which messages Discord takes, and how its apps read their Markdown."""

import re
from dataclasses import dataclass, field

from support.chats.driver import Sent
from support.telegram_text import Entity

EPHEMERAL, NO_PREVIEWS, NO_PUSH = 64, 4, 4096
# Read from left to right, and the first that matches at a place wins. Nothing can be escaped in code.
RULES = re.compile(
    r"```(?:(?P<language>[\w+.#-]+)\n)?\n*(?P<pre>[^\n].*?)\n*```"
    r"|(?P<ticks>`+)(?P<code>.*?[^`])(?P=ticks)(?!`)"
    r"|\\(?P<escaped>[^0-9A-Za-z\s])"
    r"|<(?P<autolink>[^: >]+:/[^ >]+)>|(?P<url>https?://[^\s<]+)"
    r"|(?P<mention><[@#][!&]?\d+>|@everyone|@here)|(?P<emoji><a?:\w+:\d+>|:[a-z_]+:)"
    r"|(?P<markup>(?P<mark>\*\*?|\b__?|~~|\|\|)\S.*?(?P=mark)|\[[^\]\n]+\]\([^)\n]+\)|<t:\d+(?::\w)?>"
    r"|^(?:#{1,3}|-#|>|>>>|[*-]) )",
    re.DOTALL | re.MULTILINE,
)


class Refusal(Exception):
    def __init__(self, status, code, message):
        super().__init__(message)
        self.status, self.code = status, code


def require(holds, what):
    if not holds:
        raise Refusal(400, 50035, f"Invalid Form Body: {what}")


def sized(value, most, what):
    """Discord counts code points."""
    require(1 <= len(value) <= most, f"{what} must be between 1 and {most} in length, not {len(value)}")


@dataclass(eq=False)
class Message(Sent):
    chat_id: str = ""
    channel_id: str = ""
    id: str = ""
    author: str = ""
    content: str = ""
    text: str = ""
    entities: list = field(default_factory=list)
    components: list = field(default_factory=list)
    buttons: dict = field(default_factory=dict)
    topic: str | None = None
    reply_to: str | None = None
    document: bytes | None = None
    nonce: str | None = None
    silent: bool = False

    def write(self, body):
        """Fields that the body leaves out stay as they are."""
        content = body.get("content", self.content).strip()
        rows = body.get("components", self.components)
        if not content and self.document is None:
            raise Refusal(400, 50006, "Cannot send an empty message")
        require(len(content) <= 2000, f"content must be 2000 or fewer in length, not {len(content)}")
        require(not body.get("flags", 0) & ~(EPHEMERAL | NO_PREVIEWS | NO_PUSH), "flags")
        self.silent |= bool(body.get("flags", 0) & NO_PUSH)
        self.buttons = read_buttons(rows)
        self.content, self.components = content, rows
        self.text, self.entities = read(content)
        # The server looks for mentions in code too.
        if body.get("allowed_mentions") != {"parse": []} and re.search("<@|@everyone|@here", content):
            self.entities.append(Entity("ping", 0, len(self.text)))
        return self


def read(content):
    text, entities, position = "", [], 0
    for found in RULES.finditer(content):
        text, position, kind = text + content[position : found.start()], found.end(), found.lastgroup
        if kind != "escaped":
            name = "url" if kind == "autolink" else kind
            entities.append(Entity(name, len(text), len(text) + len(found[kind]), found["language"]))
        text += found[kind]
    return text + content[position:], entities


def read_buttons(rows):
    require(len(rows) <= 5, "at most 5 rows")
    for row in rows:
        require(row["type"] == 1, "a row")
        sized(row["components"], 5, "a row")
    buttons = [button for row in rows for button in row["components"]]
    for button in buttons:
        require(button["type"] == 2 and 1 <= button["style"] <= 4, "a button")
        sized(button["label"], 80, "label")
        sized(button["custom_id"], 100, "custom_id")
    require(
        len({button["custom_id"] for button in buttons}) == len(buttons), "custom_id cannot be duplicated"
    )
    return {button["label"]: button["custom_id"] for button in buttons}


@dataclass
class Modal:
    custom_id: str
    input_id: str
    text: str


def read_modal(data):
    [row] = data["components"]
    [box] = row["components"]
    require((row["type"], box["type"]) == (1, 4) and box["style"] in (1, 2), "a text input")
    sized(data["title"], 45, "title")
    sized(box["label"], 45, "label")
    sized(data["custom_id"], 100, "custom_id")
    if "value" in box:
        sized(box["value"], 4000, "value")
    return Modal(data["custom_id"], box["custom_id"], box.get("value", ""))
