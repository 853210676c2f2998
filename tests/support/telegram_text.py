"""How Telegram reads a message's HTML, alters its text, and finds links in it."""

import re
from dataclasses import dataclass


class Refused(Exception):
    def __init__(self, description, status=400, **parameters):
        self.description = f"Bad Request: {description}" if status == 400 else description
        self.status = status
        self.parameters = parameters


@dataclass
class Entity:
    type: str
    start: int
    end: int
    language: str | None = None


TAGS = {
    **dict.fromkeys(("b", "strong"), "bold"),
    **dict.fromkeys(("i", "em"), "italic"),
    **dict.fromkeys(("s", "strike", "del"), "strikethrough"),
    **dict.fromkeys(("u", "ins"), "underline"),
    **dict.fromkeys(("span", "tg-spoiler"), "spoiler"),
    **{name: name for name in ("pre", "code", "blockquote")},
    "a": "text_link",
    "tg-emoji": "custom_emoji",
    "tg-time": "date_time",
}
NAMED = {"lt": "<", "gt": ">", "amp": "&", "quot": '"'}
TOKEN = re.compile(r"<(/?)([^\s>]*)([^>]*)(>?)|&(lt|gt|amp|quot|#\d{1,7}|#x[0-9a-fA-F]{1,6})(?:;|\b)")
DELETED = {*"\r\u030a\u0333\u033f", *map(chr, range(0x2028, 0x202F))}
LINKS = re.compile(
    r"(?P<url>\b(?:https?://\S+|[a-z0-9-]+(?:\.[a-z0-9-]+)*\.(?:com|org|net|io|sh|py|md)\b\S*))"
    r"|(?P<bot_command>(?<![\w/<>])/[A-Za-z0-9_]+(?:@\w+)?)|(?P<mention>(?<!\w)@[A-Za-z]\w{3,})"
)


def alter(text):
    text = "".join(" " if c < " " and c != "\n" else c for c in text if c not in DELETED)
    return re.sub("[\u200e\u200f](?=[\u200e\u200f])", "\u200c", text)


def parse_html(source):
    text, entities, open_tags, position = "", [], [], 0
    for token in TOKEN.finditer(source):
        text += alter(source[position : token.start()])
        position = token.end()
        closing, name, attributes, closed, reference = token.groups()
        offset = len(source[: token.start()].encode())
        if reference:
            number = reference[1:]
            text += alter(
                NAMED.get(reference) or chr(int(number[1:], 16) if number[0] == "x" else int(number))
            )
        elif not closed:
            raise Refused(f"can't parse entities: Unclosed start tag at byte offset {offset}")
        elif not closing:
            if name not in TAGS:
                raise Refused(
                    f'can\'t parse entities: Unsupported start tag "{name}" at byte offset {offset}'
                )
            language = re.search(r'class="language-(\w+)"', attributes)
            open_tags.append((name, len(text), language and language[1]))
        elif not open_tags:
            raise Refused(f"can't parse entities: Unexpected end tag at byte offset {offset}")
        else:
            opened, start, language = open_tags.pop()
            if opened != name:
                raise Refused(
                    f"can't parse entities: Unmatched end tag at byte offset {offset}, "
                    f'expected "</{opened}>", found "</{name}>"'
                )
            inner = entities[-1] if entities else None
            if name == "pre" and inner and (inner.type, inner.start, inner.end) == ("code", start, len(text)):
                inner.type = "pre"
            elif len(text) > start:
                entities.append(Entity(TAGS[name], start, len(text), language))
    if open_tags:
        raise Refused(
            f"can't parse entities: Can't find end tag corresponding to start tag \"{open_tags[-1][0]}\""
        )
    return text + alter(source[position:]), entities


def parse(source, mode, limit=4096, too_long="message is too long"):
    if len(source.encode()) > 32768:
        raise Refused("text is too long")
    text, entities = parse_html(source) if mode == "HTML" else (alter(source), [])
    cut = len(text) - len(text.lstrip())
    text = text.strip()
    if not text:
        raise Refused("message text is empty")
    if len(text) > limit:
        raise Refused(too_long)
    entities = [
        Entity(e.type, max(0, e.start - cut), min(len(text), e.end - cut), e.language) for e in entities
    ]
    entities = sorted(entities, key=lambda entity: entity.start)[:100]
    code = [entity for entity in entities if entity.type in ("code", "pre")]
    for link in LINKS.finditer(text):
        if not any(entity.start < link.end() and link.start() < entity.end for entity in code):
            entities.append(Entity(link.lastgroup, *link.span()))
    return text, entities


def utf16(text):
    return len(text.encode("utf-16-le")) // 2
