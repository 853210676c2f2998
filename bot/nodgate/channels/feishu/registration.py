"""Creates an app from one scan of a QR code, by Feishu's device flow."""

import asyncio
import base64
import gzip
import json
import time
from typing import Any, NamedTuple
from urllib.parse import urlencode

from nodgate.cards.text import Text
from nodgate.channels.feishu.api import Api
from nodgate.channels.feishu.events import CLICK, MESSAGE
from nodgate.chat.setup import Dialog
from nodgate.delivery.errors import TryAgain

FEISHU, LARK = "open.feishu.cn", "open.larksuite.com"
SLOW_DOWN_SECONDS = 5
SCOPES = {
    "im:message:send_as_bot": ("im:message",),
    "im:message.p2p_msg:readonly": ("im:message.p2p_msg",),
    "im:message.group_at_msg:readonly": ("im:message.group_at_msg", "im:message.group_msg"),
    "im:message:readonly": ("im:message", "im:message.history:readonly"),
    "im:resource": ("im:resource:upload",),
    "im:chat.members:read": ("im:chat", "im:chat:readonly"),
    "application:application:self_manage": ("admin:app.info:readonly",),
}
"""What the app needs, each with the scopes that do as well. The last two are for `doctor`."""


class App(NamedTuple):
    id: str
    secret: str
    api_url: str
    creator: str | None = None


def _link(page: str) -> str:
    # Without `preset`, the app would get a template's wide rights too.
    wanted = {
        "preset": False,
        "scopes": {"tenant": list(SCOPES)},
        "events": {"items": {"tenant": [MESSAGE]}},
        "callbacks": {"items": [CLICK]},
    }
    packed = gzip.compress(json.dumps(wanted, separators=(",", ":")).encode(), mtime=0)
    query = {"from": "sdk", "tp": "sdk", "source": "nodgate", "name": "nodgate", "createOnly": "true"}
    query["addons"] = base64.urlsafe_b64encode(packed).decode().rstrip("=")
    return f"{page}{'&' if '?' in page else '?'}{urlencode(query)}"


async def _step(api_url: str, action: str, **fields: str) -> dict[str, Any]:
    async with Api(api_url.replace("/open.", "/accounts.")) as accounts:
        form = {"action": action, **fields}
        return (await accounts.exchange("POST", "/oauth/v1/app/registration", data=form))[0]


async def create_app(api_url: str, dialog: Dialog) -> App:
    """Raises TryAgain if Feishu cannot be reached at the start."""
    begun = {}
    if "client_secret" in (await _step(api_url, "init")).get("supported_auth_methods", ()):
        kind = {"archetype": "PersonalAgent", "auth_method": "client_secret", "request_user_info": "open_id"}
        begun = await _step(api_url, "begin", **kind)
    if "device_code" not in begun:
        raise dialog.error("feishu.not_created", cause=begun.get("error", "unsupported"))
    interval, lasts = begun.get("interval", 5), begun.get("expires_in", 600)
    dialog.show_qr(link := _link(begun["verification_uri_complete"]))
    dialog.say("feishu.scan", link=Text(link), minutes=round(lasts / 60))
    deadline = time.monotonic() + lasts
    while time.monotonic() < deadline:
        await asyncio.sleep(interval)
        try:
            answer = await _step(api_url, "poll", device_code=begun["device_code"])
        except TryAgain:  # Giving up would lose an app that has just been made.
            continue
        person, error = answer.get("user_info") or {}, answer.get("error")
        moved = person.get("tenant_brand") == "lark" and FEISHU in api_url
        api_url = api_url.replace(FEISHU, LARK) if moved else api_url
        if answer.get("client_id") and answer.get("client_secret"):
            return App(answer["client_id"], answer["client_secret"], api_url, person.get("open_id"))
        if error == "slow_down":
            interval += SLOW_DOWN_SECONDS
        elif error == "expired_token":
            break
        elif not moved and error != "authorization_pending":
            raise dialog.error("feishu.not_created", cause=error)
    raise dialog.error("feishu.scan_expired")
