"""The stand-in's app: how a scan creates it, its tokens, and what the developer console holds.

A path may start with the name of one of Feishu's or Lark's hosts, so that tests can tell them apart.
"""

import base64
import gzip
import json
import secrets
from urllib.parse import parse_qs, urlsplit

from aiohttp import web

from nodgate.channels.feishu.registration import SCOPES
from support.chats.feishu_cards import Refused

BOT_ID, BOT_NAME = "ou_b07", "Gate Bot"
SELF = "application:application:self_manage"


def ok(data):
    return web.json_response({"code": 0, "msg": "success", "data": data})


class Console:
    def __init__(self, token):
        super().__init__(token)
        self.app_id = "cli_a1b2c3d4e5f60718"
        self.site = "feishu.cn"
        self.scopes = set(SCOPES)
        self.callbacks = {"callback_type": "websocket", "subscribed_callbacks": ["card.action.trigger"]}
        self.has_bot = True
        self.other_connections = 0
        """None makes the count fail."""
        self.access_tokens = set()
        self.poll_errors = []
        """What the next polls of a registration get."""
        self._creator = None

    @property
    def api_url(self):
        return f"{self.url}/open.{self.site}"

    def refusal(self, refusal):
        return web.json_response({"code": refusal.code, "msg": str(refusal)}, status=refusal.status)

    def route(self, router, method, path, handler):
        async def handle(request):
            if self.down:
                return web.Response(status=502)
            try:
                return await handler(request)
            except Refused as refusal:
                return self.refusal(refusal)

        router.add_route(method, path, handle)
        router.add_route(method, "/{site}" + path, handle)

    def add_routes(self, router):
        for method, path, handler in (
            ("POST", "auth/v3/tenant_access_token/internal", self._access_token),
            ("GET", "bot/v3/info", self._bot),
            ("GET", "event/v1/connection", self._connections),
            ("GET", "application/v6/scopes", self._scopes),
            ("GET", "application/v6/applications/{app}", self._application),
            ("POST", "application/v6/applications/{app}/visibility/check_white_black_list", self._visibility),
            ("GET", "im/v1/chats/{chat}/members/is_in_chat", self._is_in_chat),
        ):
            self.route(router, method, f"/open-apis/{path}", handler)
        self.route(router, "POST", "/oauth/v1/app/registration", self._registration)

    def authorize(self, request, scope=None):
        if request.headers.get("Authorization", "").removeprefix("Bearer ") not in self.access_tokens:
            raise Refused(99991663, "Invalid access token for authorization.")
        if scope and scope not in self.scopes:
            raise Refused(99991672, f"Access denied. One of the following scopes is required: [{scope}]")

    async def _access_token(self, request):
        body = await request.json()
        if (body["app_id"], body["app_secret"]) != (self.app_id, self.token):
            raise Refused(10014, "app secret invalid", 200)
        self.tickets.append(token := f"t-{secrets.token_hex(16)}")
        self.access_tokens.add(token)
        return web.json_response({"code": 0, "msg": "ok", "tenant_access_token": token, "expire": 7200})

    async def _bot(self, request):
        self.authorize(request)
        self.calls += 1
        if not self.has_bot:
            raise Refused(11205, "app do not have bot")
        bot = {"activate_status": 2, "app_name": BOT_NAME, "open_id": BOT_ID}
        return web.json_response({"code": 0, "msg": "ok", "bot": bot})

    async def _connections(self, request):
        self.authorize(request)
        if self.other_connections is None:
            return web.Response(status=500)
        return ok({"online_instance_cnt": len(self.peers) + self.other_connections})

    async def _scopes(self, request):
        self.authorize(request)
        return ok({"scopes": [{"scope_name": scope, "grant_status": 1} for scope in self.scopes]})

    async def _application(self, request):
        self.authorize(request, SELF)
        assert request.query["lang"] in ("zh_cn", "en_us")
        return ok({"app": {"app_id": self.app_id, "callback_info": self.callbacks}})

    async def _visibility(self, request):
        self.authorize(request, SELF)
        people = (await request.json())["user_ids"]
        if not all(person.startswith("ou_0") for person in people):
            raise Refused(99992361, "open_id cross app")
        listed = [
            {"user_id": p, "in_white_list": p not in self.blocked, "in_black_list": False} for p in people
        ]
        return ok({"user_visibility_list": listed})

    async def _is_in_chat(self, request):
        self.authorize(request, "im:chat.members:read")
        return ok({"is_in_chat": request.match_info["chat"] not in self.blocked})

    def scan(self, link, who):
        """The app gets just what the link asks for, which is returned."""
        query = parse_qs(urlsplit(link).query)
        assert query["user_code"] == ["ABCD-EFGH"]
        wanted = json.loads(gzip.decompress(base64.urlsafe_b64decode(query["addons"][0] + "==")))
        self.scopes, self._creator = set(wanted["scopes"]["tenant"]), self.id(who)
        self.callbacks["subscribed_callbacks"] = wanted["callbacks"]["items"]
        return wanted

    async def _registration(self, request):
        form, site = await request.post(), request.match_info["site"]
        assert site.startswith("accounts.")
        if form["action"] == "init":
            return web.json_response({"supported_auth_methods": ["client_secret"]})
        if form["action"] == "begin":
            assert (form["archetype"], form["auth_method"]) == ("PersonalAgent", "client_secret")
            page = f"{self.url}/page/launcher?user_code=ABCD-EFGH"
            begun = {"device_code": "device", "verification_uri_complete": page}
            return web.json_response(begun | {"interval": 0.02, "expires_in": 600})
        assert (form["action"], form["device_code"]) == ("poll", "device")
        if self.poll_errors:
            return web.json_response({"error": self.poll_errors.pop(0)}, status=400)
        brand = "feishu" if self.site == "feishu.cn" else "lark"
        person = {"user_info": {"open_id": self._creator, "tenant_brand": brand}} if self._creator else {}
        if not person or site != f"accounts.{self.site}":
            return web.json_response({"error": "authorization_pending", **person}, status=400)
        return web.json_response({"client_id": self.app_id, "client_secret": self.token, **person})
