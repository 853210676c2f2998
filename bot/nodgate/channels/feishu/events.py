"""Feishu's payloads as events, with only what Feishu or a button's proof vouches for."""

import json
import re
from typing import Any

import msgspec

from nodgate.channels.feishu.buttons import Signer, Value
from nodgate.channels.feishu.markup import INPUT
from nodgate.chat import parse
from nodgate.chat.platform import Place, Pressed, Said

MESSAGE, CLICK = "im.message.receive_v1", "card.action.trigger"

_MENTION = re.compile(r"@_user_\d+")
# What Feishu makes of an address that was typed.
_SELF_LINK = re.compile(r"\[([^\[\]\s]+)\]\((?:https?://|mailto:)?\1\)")


def read(payload: bytes, bot: dict[str, Any], signer: Signer) -> Said | Pressed | None:
    raw = json.loads(payload)
    header = raw.get("header", {})  # An older kind of event has none.
    if header.get("event_type") == CLICK:
        return _pressed(raw["event"], header["event_id"], signer)
    return said(raw["event"], bot) if header.get("event_type") == MESSAGE else None


def _pressed(event: dict[str, Any], receipt: str, signer: Signer) -> Pressed:
    account, action, context = event["operator"]["open_id"], event["action"], event["context"]
    try:
        value = msgspec.convert(action.get("value"), Value)
    except msgspec.ValidationError:
        value = Value()
    # A click does not say whether its chat is a group. The proof does.
    for place in (Place(account), Place(context["open_chat_id"], is_group=True)):
        if signer.drew(place.chat, value):
            typed = (action.get("form_value") or {}).get(INPUT) or "" if value.card else None
            return Pressed(
                account, place, value.data, value.card or context["open_message_id"], receipt, typed
            )
    return Pressed(account, None, value.data, None, receipt)


def _words(message: dict[str, Any]) -> str:
    """Empty for a picture, a file or forwarded messages."""
    if message["message_type"] == "text":
        return _SELF_LINK.sub(r"\1", json.loads(message["content"])["text"])
    lines = json.loads(message["content"])["content"] if message["message_type"] == "post" else []
    return "\n".join("".join(run.get("text") or run.get("user_id", "") for run in line) for line in lines)


def said(event: dict[str, Any], bot: dict[str, Any]) -> Said | None:
    message, sender = event["message"], event["sender"]
    if sender["sender_type"] != "user":
        return None
    account, is_group = sender["sender_id"]["open_id"], message["chat_type"] != "p2p"
    names = {
        mention["key"]: "" if mention["id"]["open_id"] == bot["open_id"] else f"@{mention['name']}"
        for mention in message.get("mentions") or ()
    }
    addressed = "" in names.values()
    text = _MENTION.sub(lambda found: names.get(found[0], found[0]), _words(message)).strip()
    text = text.removeprefix(f"@{bot['app_name']} ")  # Copied from a card, where it is only text.
    if not text or (is_group and names and not addressed):
        return None
    return Said(
        account=account,
        place=Place(message["chat_id"], is_group=True) if is_group else Place(account),
        message_id=message["message_id"],
        text=parse.with_slash(text),
        sent_at=int(message["create_time"]) / 1000,
        addressed=addressed,
        reply_to=message.get("parent_id") or None,
    )
