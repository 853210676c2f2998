"""Slack's payloads as events, with only what Slack vouches for."""

import html
import re
import time
from typing import NamedTuple

import msgspec

from nodgate.channels.slack.api import Identity
from nodgate.channels.slack.markup import INPUT, Json
from nodgate.chat.platform import Place, Pressed, Said

COMMAND = "/nodgate"

_OWN_WORDS = (None, "thread_broadcast", "file_share")
_LINK = re.compile(r"<(?:([@#])[^<>|]*\||[^<>|]*\|)?([^<>]*)>")
_ENTITY = re.compile("&(?:amp|lt|gt);")
# A command that is copied from a card keeps its format, and so comes as a message in backticks.
_AS_CODE = re.compile(r"^\s*`([!/][^`]*)`")


class Receipt(NamedTuple):
    """Where a press is answered."""

    channel: str
    thread: str | None
    user: str
    trigger: str


class Origin(NamedTuple):
    """What a form carries, since its submission names no message."""

    receipt: str
    message_id: str | None
    data: str


def message_id(channel: str, ts: str) -> str:
    return f"{channel}:{ts}"


def read(me: Identity, envelope: Json) -> Said | Pressed | None:
    payload = envelope["payload"]
    match envelope["type"], payload.get("type"):
        case "interactive", "block_actions":
            return _clicked(me, payload)
        case "interactive", "view_submission":
            return _submitted(me, payload)
        case "slash_commands", _:
            return _commanded(me, envelope["envelope_id"], payload)
        case "events_api", _ if payload["event"]["type"] == "message":
            return said(me, payload["event"])
    return None


def _account(me: Identity, user: str, team: str | None) -> str:
    """Slack promises an ID to be unique only within one organisation, and a channel may hold outsiders."""
    return user if me.on_grid or team in (None, me.team) else f"{team}/{user}"


def _place(account: str, channel: str, thread: str | None) -> Place:
    return Place(account, False, thread) if channel.startswith("D") else Place(channel, True, thread)


def _as_typed(text: str) -> str:
    """Slack wraps links and mentions in angle brackets, and escapes three signs."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), _LINK.sub(r"\1\2", text))


def _clicked(me: Identity, payload: Json) -> Pressed:
    user, container, message = payload["user"], payload["container"], payload.get("message") or {}
    account, data = _account(me, user["id"], user.get("team_id")), payload["actions"][0].get("value", "")
    channel, ts = container["channel_id"], container["message_ts"]
    thread = None if message.get("thread_ts") == ts else message.get("thread_ts")
    rows = (block["elements"] for block in message.get("blocks", ()) if block["type"] == "actions")
    ours = message.get("user") == me.user and any(button["value"] == data for row in rows for button in row)
    receipt = msgspec.json.encode(Receipt(channel, thread, user["id"], payload["trigger_id"])).decode()
    real = message_id(channel, ts) if ours else None
    return Pressed(account, _place(account, channel, thread), data, real, receipt)


def _submitted(me: Identity, payload: Json) -> Pressed:
    user, view = payload["user"], payload["view"]
    origin = msgspec.json.decode(view["private_metadata"], type=Origin)
    clicked = msgspec.json.decode(origin.receipt, type=Receipt)
    account = _account(me, user["id"], user.get("team_id"))
    place = _place(account, clicked.channel, clicked.thread)
    text = view["state"]["values"][INPUT][INPUT]["value"] or ""
    return Pressed(account, place, origin.data, origin.message_id, origin.receipt, text)


def _commanded(me: Identity, envelope_id: str, payload: Json) -> Said:
    account = _account(me, payload["user_id"], payload.get("team_id"))
    return Said(
        account,
        _place(account, payload["channel_id"], None),
        envelope_id,
        "/" + (_as_typed(payload["text"]).lstrip().lstrip("/!") or "help"),
        sent_at=time.time(),  # It has no date, and Slack never sends it late.
        name=payload.get("user_name", ""),
        group_title=payload.get("channel_name", ""),
        addressed=True,
        unseen=True,
    )


def said(me: Identity, event: Json) -> Said | None:
    # An app that posts with a person's token has that person as its `user`.
    if event.get("bot_id") or event.get("app_id") or event.get("subtype") not in _OWN_WORDS:
        return None
    account = _account(me, event["user"], event.get("user_team") or event.get("team"))
    channel, thread = event["channel"], event.get("thread_ts")
    text, mentions = re.subn(rf"^\s*<@{me.user}(?:\|[^>]*)?>[\s:,]*", "", event.get("text", ""))
    text, named = re.subn(rf"^\s*{COMMAND}\s+", "/", _AS_CODE.sub(r"\1", _as_typed(text)))
    under_ours = thread and me.user in (event.get("parent_user_id"), event.get("root", {}).get("user"))
    place = _place(account, channel, thread)
    for_us = under_ours or mentions or text.lstrip().startswith(("/", "!", "！"))
    if not text or (place.is_group and not for_us):
        return None
    return Said(
        account,
        place,
        message_id(channel, event["ts"]),
        text,
        float(event["ts"]),
        addressed=bool(mentions or named),
        reply_to=message_id(channel, event["thread_ts"]) if under_ours else None,
    )
