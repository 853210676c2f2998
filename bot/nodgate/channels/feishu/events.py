"""Feishu's payloads as events, with only what Feishu or a button's proof vouches for."""

import json
import re
from typing import Any

import msgspec

from nodgate.channels.feishu.buttons import Signer, Value
from nodgate.channels.feishu.markup import INPUT
from nodgate.chat.platform import Place, Pressed, Said

Json = dict[str, Any]

MESSAGE, CLICK = "im.message.receive_v1", "card.action.trigger"

_MENTION = re.compile(r"@_user_\d+")
# What Feishu makes of an address that was typed.
_SELF_LINK = re.compile(r"\[([^\[\]\s]+)\]\((?:https?://|mailto:)?\1\)")


def read(payload: bytes, bot: Json, signer: Signer) -> Said | Pressed | None:
    raw = json.loads(payload)
    header = raw.get("header", {})  # An older kind of event has none.
    if header.get("event_type") == CLICK:
        return _pressed(raw["event"], header["event_id"], signer)
    if header.get("event_type") != MESSAGE or raw["event"]["sender"]["sender_type"] != "user":
        return None
    message, account = raw["event"]["message"], raw["event"]["sender"]["sender_id"]["open_id"]
    words = _words(message["message_type"], message["content"])
    return _said(message, account, words, message["chat_type"] != "p2p", bot)


def listed(message: Json, since: int, is_group: bool, bot: Json) -> Said | None:
    """A message from a chat's history, which has another shape than its event."""
    changed = message.get("deleted") or message.get("updated")
    if changed or int(message["create_time"]) <= since or message["sender"]["sender_type"] != "user":
        return None
    words = _words(message["msg_type"], message["body"]["content"])
    return _said(message, message["sender"]["id"], words, is_group, bot)


def _pressed(event: Json, receipt: str, signer: Signer) -> Pressed:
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


def _words(kind: str, content: str) -> str:
    """Empty for a picture, a file or forwarded messages."""
    if kind == "text":
        return _SELF_LINK.sub(r"\1", json.loads(content)["text"])
    lines = json.loads(content)["content"] if kind == "post" else []
    return "\n".join("".join(run.get("text") or run.get("user_id", "") for run in line) for line in lines)


def _is_bot(who: str | dict[str, str], bot: Json) -> bool:
    """An event gives several IDs. A chat's history gives one, which may be the app's."""
    return (who if isinstance(who, str) else who["open_id"]) in (bot["open_id"], bot["app_id"])


def _said(message: Json, account: str, words: str, is_group: bool, bot: Json) -> Said | None:
    mentions = message.get("mentions") or ()
    names = {each["key"]: "" if _is_bot(each["id"], bot) else f"@{each['name']}" for each in mentions}
    addressed = "" in names.values()
    text = _MENTION.sub(lambda found: names.get(found[0], found[0]), words).strip()
    text = text.removeprefix(f"@{bot['app_name']} ")  # Copied from a card, where it is only text.
    if not text or (is_group and names and not addressed):
        return None
    return Said(
        account=account,
        place=Place(message["chat_id"], is_group=True) if is_group else Place(account),
        message_id=message["message_id"],
        text=text,
        sent_at=int(message["create_time"]) / 1000,
        addressed=addressed,
        reply_to=message.get("parent_id") or None,
    )
