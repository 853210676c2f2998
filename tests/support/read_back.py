"""Recovers a call's arguments from what a person is shown, by the rules in docs/reference/cards.md alone."""

import json
import re

SIGNS = {**{chr(0x2400 + code): chr(code) for code in range(0x20)}, "⇥": "\t", "␡": "\x7f", "␣": " "}
SIGNS["‵"] = "`"
SIGN = re.compile("⟦U\\+([0-9A-F]+)⟧|[" + "".join(SIGNS) + "]")


def unescape(value):
    if isinstance(value, dict):
        return {unescape(key): unescape(item) for key, item in value.items()}
    if isinstance(value, list):
        return [unescape(item) for item in value]
    if isinstance(value, str):
        return SIGN.sub(lambda sign: chr(int(sign[1], 16)) if sign[1] else SIGNS[sign[0]], value)
    return value


def fields(text):
    found, decoder = {}, json.JSONDecoder()
    while text:
        key, end = decoder.raw_decode(text) if text[0] == '"' else (text[: text.index(":")], text.index(":"))
        found[key], length = decoder.raw_decode(text[end + 2 :])
        text = text[end + 3 + length :]
    return found


def side(diff, dropped):
    return "\n".join(line[1:] for line in diff.split("\n") if line[0] != dropped)


def arguments(blocks):
    """Each block is its kind, its label and its text."""
    found = {}
    for kind, label, text in blocks:
        if kind == "fields":
            found |= fields(text)
        elif kind == "diff":
            *old, new = label.split(" → ")
            found |= {new: side(text, "-")} | {name: side(text, "+") for name in old}
        else:
            found[label or "command"] = text
    return unescape(found)


def from_card(card):
    blocks, position = [], card.text.index("\n", card.text.index("\n") + 1)
    for entity in (e for e in card.entities if e.type in ("pre", "code") and e.start > position):
        before, text = card.text[position : entity.start], card.text[entity.start : entity.end]
        if entity.type == "pre":
            label = before[1:-1]
            kind = {"bash": "command", "diff": "diff"}.get(entity.language, "text" if label else "fields")
            blocks.append((kind, label, text))
        elif before.endswith(": "):
            blocks.append(("path", before[1:-2], text))
        else:
            continue  # It is the label of the next block.
        position = entity.end
    return arguments(blocks)


def from_document(message):
    blocks = []
    for line in message.document.decode("utf-8-sig").split("\n")[2:]:
        if line.startswith("┌"):
            kind, _, label = line[2:].partition(" ")
            blocks.append((kind, label or ("path" if kind == "path" else ""), []))
        elif line.startswith("│ "):
            blocks[-1][2].append(line[2:])
        else:
            break
    return arguments((kind, label, "\n".join(lines)) for kind, label, lines in blocks)
