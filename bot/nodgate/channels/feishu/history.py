"""What was typed in an outage. Feishu sends it again too, but up to six hours later."""

from collections.abc import AsyncIterator
from typing import Any

from nodgate.channels.feishu import events
from nodgate.channels.feishu.api import Api
from nodgate.chat.connection import readable
from nodgate.chat.platform import Event

_PAGE = 50


async def said_since(api: Api, chat_id: str, is_group: bool, since: int) -> AsyncIterator[Event | None]:
    bot = await api.bot()
    query = {"container_id_type": "chat", "container_id": chat_id, "start_time": since // 1000}

    def read(item: dict[str, Any]) -> Event | None:
        if int(item["create_time"]) <= since or item.get("deleted") or item.get("updated"):
            return None
        return events.said(_as_event(item, is_group, {api.app_id: bot["open_id"]}), bot)

    while True:
        page = await api.call("GET", "im/v1/messages", params=query | {"page_size": _PAGE})
        for item in page.get("items") or ():
            yield readable(read, item)
        if not page.get("has_more"):
            return
        query["page_token"] = page["page_token"]


def _as_event(item: dict[str, Any], is_group: bool, open_ids: dict[str, str]) -> dict[str, Any]:
    """A list may name the bot by its app, where an event has its open ID."""
    message = item | {
        "chat_type": "group" if is_group else "p2p",
        "message_type": item["msg_type"],
        "content": item["body"]["content"],
        "mentions": [
            each | {"id": {"open_id": open_ids.get(each["id"], each["id"])}}
            for each in item.get("mentions") or ()
        ],
    }
    return {
        "message": message,
        "sender": item["sender"] | {"sender_id": {"open_id": item["sender"].get("id")}},
    }
