"""The Web API's half of the Slack stand-in, with Slack's scopes, rates and errors."""

import json
import secrets
import time
from collections import defaultdict
from dataclasses import dataclass, field

from aiohttp import web

from support.chats import slack_blocks
from support.chats.driver import Sent
from support.chats.slack_blocks import Refused, require
from support.chats.sockets import ACK_SECONDS, SocketStandIn

TEAM_ID = "T0TEAM"
METHODS = {
    # The scope that it needs, the calls that it takes in a minute, and its name in `fail`.
    "apps.connections.open": (None, 3, None),
    "auth.test": (None, 100, None),
    "bots.info": ("users:read", 50, None),
    "chat.postEphemeral": ("chat:write", 100, None),
    "chat.postMessage": ("chat:write", 300, "send"),
    "chat.update": ("chat:write", 50, "edit"),
    "conversations.history": ("channels:history", 50, None),
    "conversations.open": ("im:write", 50, None),
    "files.completeUploadExternal": ("files:write", 100, "upload"),
    "files.getUploadURLExternal": ("files:write", 100, None),
    "views.open": (None, 100, None),
}


@dataclass
class Message(Sent):
    text: str
    entities: list
    buttons: dict
    blocks: list = field(default_factory=list)
    notification: str = ""
    chat_id: str = ""
    """The channel or, for a person's own chat, their ID."""
    channel: str = ""
    id: str = ""
    topic: str | None = None
    reply_to: str | None = None
    document: bytes | None = None


@dataclass
class Form:
    text: str
    view: dict


@dataclass
class Click:
    id: str
    user: str
    channel: str
    at: float = field(default_factory=time.monotonic)


class SlackApi(SocketStandIn):
    def __init__(self):
        super().__init__("xoxb-1111-2222-firstBotSecret")
        self.app_id, self.bot_user = "A0FIRST", "U0BOT1"
        self.app_token = "xapp-1-A0FIRST-3333-firstAppSecret"
        self.scopes = {scope for scope, _, _ in METHODS.values() if scope}
        self.scopes |= {"commands", "im:history", "groups:history"}
        self.blocked = set()
        self.files_forbidden = False
        self.clicks = []
        self.typed = defaultdict(list)
        """People's messages outside threads, by channel, newest first."""
        self._calls = defaultdict(list)
        self._files = {}
        self._microsecond = 0

    def add_routes(self, router):
        router.add_route("*", "/api/{method}", self._serve)
        router.add_post("/upload/{file}", self._receive_file)

    def too_many_requests(self, seconds):
        refusal = {"ok": False, "error": "ratelimited"}
        return web.json_response(refusal, status=429, headers={"Retry-After": str(seconds)})

    def refuse_files(self):
        self.files_forbidden = True

    def new_ts(self, age=0):
        self._microsecond = max(self._microsecond + 1, time.time_ns() // 1000)
        return f"{self._microsecond // 10**6 - age}.{self._microsecond % 10**6:06}"

    def own_chat(self, user):
        return f"D{self.app_id}X{user}"

    async def _serve(self, request):
        method = request.match_info["method"]
        body = await (request.json() if request.content_type == "application/json" else request.post())
        fields = {**request.query, **(body or {})}
        token = request.headers.get("Authorization", "").removeprefix("Bearer ") or fields.get("token")

        def work():
            try:
                require(method in METHODS, "unknown_method")
                self._authorise(method, token)
                if self._over_the_rate(method, fields):
                    self.throttled += 1
                    return self.too_many_requests(1)
                answer = {"ok": True, **getattr(self, "_" + method.replace(".", "_"))(fields)}
            except Refused as refusal:
                answer = {"ok": False, "error": str(refusal)}
            return web.json_response(answer, headers={"x-oauth-scopes": ",".join(self.scopes)})

        if method in METHODS and (action := METHODS[method][2]):
            return await self.attempt(action, request, work)
        return web.Response(status=502, text="<html>", content_type="text/html") if self.down else work()

    def _authorise(self, method, token):
        right, other = (self.app_token, self.token)[:: 1 if method == "apps.connections.open" else -1]
        require(token, "not_authed")
        require(token == right, "not_allowed_token_type" if token == other else "invalid_auth")
        require(METHODS[method][0] in (None, *self.scopes), "missing_scope")

    def _over_the_rate(self, method, fields):
        limits = [(method, METHODS[method][1], 60)]
        limits += [((method, fields.get("channel")), 1, 1)] * (method == "chat.postMessage")
        now = time.monotonic()
        for key, most, seconds in limits if self.rate_limits else ():
            if sum(now - at < seconds for at in self._calls[key]) >= most:
                return True
            self._calls[key].append(now)
        return False

    def _chat(self, channel):
        """Its name in tests, if the bot may use it."""
        chat = channel.removeprefix(self.own_chat(""))
        require(chat[0] in "UC", "channel_not_found")
        require(chat not in self.blocked, "not_in_channel" if chat[0] == "C" else "channel_not_found")
        return chat

    def _store(self, message, channel):
        message.chat_id, message.channel, message.id = self._chat(channel), channel, self.new_ts()
        self.messages.append(message)
        return {"channel": channel, "ts": message.id}

    def drawn(self, fields):
        return Message(*slack_blocks.shown(fields), fields["blocks"], fields["text"])

    def _apps_connections_open(self, fields):
        return {"url": self.socket_url()}

    def _auth_test(self, fields):
        return {"user": "nodgate", "user_id": self.bot_user, "bot_id": "B0BOT"} | {
            "team": "Acme",
            "team_id": TEAM_ID,
        }

    def _bots_info(self, fields):
        require(fields["bot"] == "B0BOT", "bot_not_found")
        return {"bot": {"id": "B0BOT", "app_id": self.app_id, "user_id": self.bot_user}}

    def _conversations_open(self, fields):
        require(fields["users"].isalnum(), "user_not_found")
        require(fields["users"] not in self.blocked, "user_disabled")
        return {"channel": {"id": self.own_chat(fields["users"])}}

    def _conversations_history(self, fields):
        self._chat(fields["channel"])
        newer = [m for m in self.typed[fields["channel"]] if float(m["ts"]) > float(fields.get("oldest", 0))]
        # A page may hold fewer than were asked for.
        end = (start := int(fields.get("cursor", 0))) + min(2, int(fields["limit"]))
        cursor = str(end) if end < len(newer) else ""
        return {"messages": newer[start:end], "response_metadata": {"next_cursor": cursor}}

    def _chat_postMessage(self, fields):
        message = self.drawn(fields)
        if fields.get("reply_broadcast"):
            message.reply_to = fields["thread_ts"]
        else:
            message.topic = fields.get("thread_ts")
        return self._store(message, fields["channel"])

    def _chat_update(self, fields):
        require(fields["channel"][0] != "U", "channel_not_found")
        old = next((m for m in self.inbox(self._chat(fields["channel"])) if m.id == fields["ts"]), None)
        require(old, "message_not_found")
        new = self.drawn(fields)
        require(new.text, "block_mismatch")
        old.text, old.entities, old.buttons, old.blocks = new.text, new.entities, new.buttons, new.blocks
        return {"channel": old.channel, "ts": old.id}

    def _chat_postEphemeral(self, fields):
        self._chat(fields["channel"])
        theirs = [c for c in self.clicks if (c.user, c.channel) == (fields["user"], fields["channel"])]
        require(theirs, "user_not_in_channel")
        self.answers[theirs[-1].id] = self.drawn(fields).text
        return {"message_ts": self.new_ts()}

    def _views_open(self, fields):
        click = next((click for click in self.clicks if click.id == fields["trigger_id"]), None)
        require(click, "invalid_trigger_id")
        require(click.id not in self.forms, "exchanged_trigger_id")
        require(not self.rate_limits or time.monotonic() - click.at < ACK_SECONDS, "expired_trigger_id")
        block = slack_blocks.check_modal(fields["view"])
        self.forms[click.id] = Form(block["element"].get("initial_value", ""), fields["view"])
        return {"view": fields["view"]}

    def _files_getUploadURLExternal(self, fields):
        require(not self.files_forbidden, "file_uploads_disabled")
        require(int(fields["length"]) and fields["filename"], "missing_argument")
        self.tickets.append(file := "F" + secrets.token_hex(8).upper())
        self._files[file] = None
        return {"file_id": file, "upload_url": f"{self.url}/upload/{file}"}

    async def _receive_file(self, request):
        if request.match_info["file"] not in self._files:
            return web.Response(status=404)
        self._files[request.match_info["file"]] = content = await request.read()
        return web.Response(text=f"OK - {len(content)}")

    def _files_completeUploadExternal(self, fields):
        [file] = json.loads(fields["files"])
        require(content := self._files.pop(file["id"], None), "file_not_found")
        require(fields["channel_id"][0] != "U", "invalid_channel")
        self._store(
            Message(fields.get("initial_comment", ""), [], {}, document=content), fields["channel_id"]
        )
        return {"files": [file]}
