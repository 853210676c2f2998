"""Feishu's HTTP API: its access token, and its error codes as the errors of delivery."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from typing import Any, Self

from nodgate.chat import calls
from nodgate.chat.calls import Denied, Refused
from nodgate.chat.platform import RateLimited
from nodgate.delivery.errors import TryAgain
from nodgate.text import secrets

WRONG_SITE, NO_SCOPE = 1000040351, 99991672
NO_BOT = (11205, 230006, 234007)
_EXPIRED = (99991663, 99991665)
_THROTTLED = (99991400, 230020)
_PASSING = (1, 230049, 232096, 1000040343, 1000040350)
_REMEDIES = {
    (514, 10003, 10014, 10015, 20002, 1000040344, 1000040345, 1000040346): (
        "Check the App ID and App Secret, and that the app is enabled"
    ),
    (99991662, 99991673): "Ask an administrator to enable the app",
    NO_BOT: "Add the Bot feature to the app, and publish it",
    (99991401,): "Add this machine to the app's IP allowlist",
    (WRONG_SITE,): "Set feishu.api_url to https://open.larksuite.com for Lark, and leave it out for Feishu",
}
# Feishu renews a token only in its last half hour.
_RENEW_SECONDS = 600


class AppRejected(Refused):
    def __init__(self, code: int, cause: str, remedy: str) -> None:
        super().__init__(f"Feishu does not accept the app ({cause}). {remedy}.")
        self.code, self.cause = code, cause


class Api:
    def __init__(self, url: str, app_id: str = "", secret: str = "") -> None:
        self.app_id = app_id
        self.url = url
        self._secret = secret
        self._session = calls.new_session(url)
        self._token, self._renew_at = "", 0.0
        self._renewing = asyncio.Lock()
        self._bot: dict[str, Any] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def exchange(self, method: str, path: str, **how: Any) -> tuple[dict[str, Any], Mapping[str, str]]:
        """The body and the headers. The status says little, since most refusals are 400 and some are 200."""
        with calls.network_errors(ValueError, TypeError):
            # A redirect would take the secret along.
            async with self._session.request(method, self.url + path, allow_redirects=False, **how) as reply:
                if reply.status >= 500 or reply.content_type != "application/json":
                    raise TryAgain(f"HTTP {reply.status}")
                return dict(await reply.json()), reply.headers

    async def _checked(self, method: str, path: str, **how: Any) -> dict[str, Any]:
        body, headers = await self.exchange(method, path, **how)
        if (code := body.get("code", 1)) == 0:
            return body
        if code in _THROTTLED:
            raise RateLimited(float(headers.get("x-ogw-ratelimit-reset", 1)))
        said = f"{body.get('msg')}, code {code}"
        for secret in filter(None, (self._secret, self._token)):
            said = said.replace(secret, secrets.MASK)
        if code in _PASSING:
            raise TryAgain(said)
        if remedy := next((remedy for codes, remedy in _REMEDIES.items() if code in codes), None):
            raise AppRejected(code, said, remedy)
        raise Denied(said, code)

    async def _authorization(self) -> dict[str, str]:
        async with self._renewing:
            if time.time() >= self._renew_at:
                app = {"app_id": self.app_id, "app_secret": self._secret}
                body = await self._checked(
                    "POST", "/open-apis/auth/v3/tenant_access_token/internal", json=app
                )
                self._token = body["tenant_access_token"]
                self._renew_at = time.time() + body["expire"] - _RENEW_SECONDS
        return {"Authorization": f"Bearer {self._token}"}

    async def call(self, method: str, path: str, **how: Any) -> Any:
        """Gives the answer's `data`, or all of an older call's answer."""
        try:
            body = await self._checked(
                method, f"/open-apis/{path}", headers=await self._authorization(), **how
            )
        except Denied as refusal:
            if refusal.code not in _EXPIRED:
                raise
            self._renew_at = 0
            await self._authorization()  # If the secret was reset, this says so.
            raise TryAgain("the access token had expired") from None
        return body.get("data", body)

    async def socket_url(self) -> str:
        """It holds a ticket, and is good for one socket."""
        app = {"AppID": self.app_id, "AppSecret": self._secret}
        return str((await self._checked("POST", "/callback/ws/endpoint", json=app))["data"]["URL"])

    async def bot(self) -> dict[str, Any]:
        """Its `open_id` and `app_name`. Asked once, since most calls count against a monthly quota."""
        self._bot = self._bot or (await self.call("GET", "bot/v3/info"))["bot"]
        return self._bot

    async def connections(self) -> int:
        """How many sockets the app has open, from anywhere."""
        return int((await self.call("GET", "event/v1/connection"))["online_instance_cnt"])

    async def messages(self, chat_id: str, since: int) -> AsyncIterator[dict[str, Any]]:
        """From the second in which that millisecond lies."""
        query = {"container_id_type": "chat", "container_id": chat_id, "start_time": since // 1000}
        while True:
            page = await self.call("GET", "im/v1/messages", params=query | {"page_size": 50})
            for message in page.get("items") or ():
                yield message
            if not page.get("has_more"):
                return
            query["page_token"] = page["page_token"]
