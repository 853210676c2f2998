"""A strict stand-in for Discord's HTTP API, and the people who use it."""

import json
import re
import secrets
import time
from collections import defaultdict

from aiohttp import web

from nodgate.channels.discord import gateway, platform
from support.chats import discord_objects as objects
from support.chats.discord_gateway import Gateway
from support.chats.discord_objects import EPOCH, SERVER
from support.chats.discord_text import EPHEMERAL, Message, Refusal, read_modal, require, sized
from support.chats.sockets import ACK_SECONDS
from support.world import ADMIN, GROUP

BOT, OTHER_BOT, BOT_ROLE = "500000000000000001", "500000000000000002", "400000000000000002"
VIEW, SEND, ATTACH, HISTORY, SEND_IN_THREADS = 1 << 10, 1 << 11, 1 << 15, 1 << 16, 1 << 38
BUCKET_SIZE = BUCKET_SECONDS = 5


def reply(body, status=200, headers=None):
    headers = {"Content-Type": "application/json", "Via": "1.1 google"} | (headers or {})
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


class FakeDiscord(Gateway):
    name, title, limits = "discord", "Discord", platform.LIMITS
    sends_once = True

    def __init__(self):
        super().__init__(BOT)
        self.in_server = True
        self.outsiders = set()
        """Those who share no server with the bot."""
        self.permissions = VIEW | SEND | ATTACH | HISTORY | SEND_IN_THREADS
        self.rules = []
        """The channel's overwrites of permissions. Only set-up's checks see them."""
        self.archived = False
        """Whether the thread is, until a message is sent there."""
        self.endpoint = None
        self.owned_by_team = False
        self.rival = False
        """Whether another program is quicker to answer clicks."""
        self.ack_seconds = float("inf")
        """Real with the real rates. Otherwise a busy machine would fail tests."""
        self.commands = {}
        self._channels = {self.id(GROUP): (self.id(GROUP), None)}
        """The chat and the thread, by the ID of the channel."""
        self._own_chats = {}
        self._typed = []
        self._interactions = {}
        self._blocked = set()
        self._file_limit = 10 * 2**20
        self._buckets = defaultdict(lambda: [0.0, 0])
        self._calls = []
        self._last_ms = 0

    def all_rates(self):
        return [platform.RATES, gateway.HEARTBEATS]

    def use_real_rates(self):
        super().use_real_rates()
        self.ack_seconds = ACK_SECONDS

    def id(self, who):
        return who if isinstance(who, str) else str(3 * 10**17 + who)

    def _new_id(self):
        self._last_ms = max(self._last_ms, int(time.time() * 1000)) + 1
        return str(self._last_ms - EPOCH << 22)

    def table(self):
        return {"api_url": f"{self.url}/api/v10", **self._group}

    def use_group(self, group, topic=None):
        self._group = {"channel_id": self._channel(self.id(group), topic and self.id(topic))}

    def _channel(self, chat, topic=None):
        self._channels[topic or chat] = chat, topic
        return topic or chat

    def _own_chat(self, person):
        if (self.bot_id, person) not in self._own_chats:
            self._own_chats[self.bot_id, person] = channel_id = self._new_id()
            self._channels[channel_id] = person, None
        return self._own_chats[self.bot_id, person]

    def _describe(self, channel_id):
        chat, topic = self._channels[channel_id]
        if channel_id in self._own_chats.values():
            return objects.own_chat(channel_id, objects.user(chat))
        return objects.thread(topic, chat) if topic else objects.channel(chat, self.rules)

    def _as_json(self, message):
        author = objects.user(message.author, bot=True)
        return objects.message(message.id, message.channel_id, author, message.content, message.components)

    # What people do.

    def say(self, user_id, text, *, chat_id=None, reply_to=None, topic=None, age=0, unheard=False, **fields):
        """`unheard` is for a service that is down. In a server, "/name" is typed with a mention."""
        person = self.id(user_id)
        if reply_to:
            channel_id = reply_to.channel_id
        elif chat_id and self.id(chat_id) != person:
            channel_id = self._channel(self.id(chat_id), topic and self.id(topic))
        else:
            channel_id = self._own_chat(person)
        in_server = "guild_id" in self._describe(channel_id)
        if in_server and text.startswith("/"):
            text = f"<@{self.bot_id}> " * (not reply_to) + "!" + text[1:]
        readable = not in_server or reply_to or re.search(f"<@!?{self.bot_id}>", text)
        typed = objects.message(
            self._new_id(), channel_id, objects.user(person), text * bool(readable), age=age
        )
        if reply_to:
            reference = {"message_id": reply_to.id, "channel_id": channel_id}
            typed |= {
                "type": 19,
                "message_reference": reference,
                "referenced_message": self._as_json(reply_to),
            }
        self._typed.append(typed := typed | fields)
        return self.announce(typed | ({"guild_id": SERVER} if in_server else {}), unheard=unheard)

    def _interact(self, kind, channel_id, person, data, message=None):
        self.tickets.append(token := secrets.token_hex(24))
        where, key = self._describe(channel_id), self._new_id()
        event = objects.interaction(key, token, self.bot_id, kind, where, objects.user(person)) | {
            "data": data
        }
        event |= {"message": self._as_json(message)} if message else {}
        self._interactions[key] = event, person, message
        if not self.rival:
            self.unanswered[key] = event
        if not self.endpoint:
            self.push(key, ("INTERACTION_CREATE", event), retried=False)
        return key

    def press(self, message, label=None, *, by=None, data=None):
        if data is None:
            data = next(data for text, data in message.buttons.items() if label in text)
        click = {"custom_id": data, "component_type": 2}
        return self._interact(3, message.channel_id, self.id(by or message.chat_id), click, message)

    def fill_in(self, press_id, text):
        form, (_, person, message) = self.forms[press_id], self._interactions[press_id]
        box = {"type": 4, "id": 2, "custom_id": form.input_id, "value": text}
        data = {"custom_id": form.custom_id, "components": [{"type": 1, "id": 1, "components": [box]}]}
        return self._interact(5, message.channel_id, person, data, message)

    def pick(self, user_id, name, text=None):
        """A slash command, from the menu in the group."""
        command = self.commands[name]
        options = [{"name": command["options"][0]["name"], "type": 3, "value": text}] if text else []
        data = {"id": command["id"], "name": name, "type": 1, "options": options}
        return self._interact(2, self._group["channel_id"], self.id(user_id), data)

    def block(self, who):
        self._blocked.add(self.id(who))

    def change_bot(self):
        self.bot_id, self.messages = OTHER_BOT, []
        self.change_token(objects.token_of(OTHER_BOT))

    def refuse_files(self):
        self._file_limit = 0

    def draw(self, message):
        fields = platform.content(message)
        rows = [row.build()[0] for row in fields["components"]]
        return Message().write(fields | {"components": rows, "allowed_mentions": {"parse": []}})

    # The HTTP API.

    def add_routes(self, router):
        for method, path, answer in (
            ("GET", "/gateway/bot", self._gateway),
            ("GET", "/oauth2/applications/@me", self._application),
            ("GET", "/users/@me", self._me),
            ("GET", "/users/@me/guilds", self._servers),
            ("POST", "/users/@me/channels", self._open_own_chat),
            ("GET", f"/guilds/{SERVER}/roles", self._roles),
            ("GET", f"/guilds/{SERVER}/members/{{user}}", self._member),
            ("PUT", "/applications/{application}/commands", self._set_commands),
            ("GET", "/channels/{channel}", lambda request, body: self._describe(self._seen(request))),
            ("GET", "/channels/{channel}/messages", self._history),
            ("POST", "/channels/{channel}/messages", self._post),
            ("PATCH", "/channels/{channel}/messages/{message}", self._edit),
            ("POST", "/interactions/{id}/{token}/callback", self._callback),
        ):
            router.add_route(method, "/api/v10" + path, self._endpoint(answer))

    def _endpoint(self, answer):
        def work(request, body):
            try:
                as_bot = answer != self._callback
                if as_bot and not request.headers.get("User-Agent", "").startswith("DiscordBot ("):
                    raise Refusal(403, 40333, "internal network error")
                if as_bot and request.headers.get("Authorization") != f"Bot {self.token}":
                    raise Refusal(401, 0, "401: Unauthorized")
                wait, headers = self._meter(request) if self.rate_limits else (0, {})
                self.throttled += bool(wait)
                return (
                    self.too_many_requests(wait, headers)
                    if wait
                    else reply(answer(request, body), 200, headers)
                )
            except Refusal as refusal:
                return reply({"code": refusal.code, "message": str(refusal)}, refusal.status)

        async def serve(request):
            if request.content_type == "multipart/form-data":
                form = await request.post()
                part = form["payload_json"]
                body = json.loads(part) | {"file": form["files[0]"].file.read()}
            else:
                body = await request.json() if request.can_read_body else {}
            action = {self._edit: "edit", self._history: "history"}.get(answer)
            if answer == self._post:
                action = "upload" if "file" in body else "send"
            if action == "history" and not self._faults[action]:
                action = None  # It is not held up behind a message.
            if action or self.down:
                return await self.attempt(action, request, lambda: work(request, body))
            return work(request, body)

        return serve

    def _meter(self, request):
        """How long the call should have waited, and the headers of its bucket."""
        now = time.time()
        self._calls = [now, *(at for at in self._calls if now - at < 1)]
        if len(self._calls) > 50:
            return 1, {"X-RateLimit-Global": "true"}
        if "channel" not in request.match_info:
            return 0, {}
        bucket = self._buckets[request.method, request.match_info["channel"]]
        if now >= bucket[0]:
            bucket[:] = now + BUCKET_SECONDS, BUCKET_SIZE
        bucket[1] -= 1
        told = {"Bucket": request.method, "Limit": BUCKET_SIZE, "Remaining": max(0, bucket[1])}
        told |= {"Reset": f"{bucket[0]:.3f}", "Reset-After": f"{bucket[0] - now:.3f}"}
        return (bucket[0] - now) * (bucket[1] < 0), {f"X-RateLimit-{k}": str(v) for k, v in told.items()}

    def too_many_requests(self, seconds, headers=None):
        headers = {"Retry-After": str(round(seconds)), "X-RateLimit-Scope": "user"} | (headers or {})
        body = {"message": "You are being rate limited.", "retry_after": seconds}
        return reply(body | {"global": "X-RateLimit-Global" in headers}, 429, headers)

    def _gateway(self, request, body):
        limit = {
            "total": 1000,
            "remaining": self.sessions_left,
            "reset_after": 3600_000,
            "max_concurrency": 1,
        }
        return {"url": self.gateway_url, "shards": 1, "session_start_limit": limit}

    def _application(self, request, body):
        return objects.application(self.bot_id, self.id(ADMIN), self.endpoint, self.owned_by_team)

    def _me(self, request, body):
        return objects.user(self.bot_id, bot=True) | {"mfa_enabled": False, "flags": 0}

    def _servers(self, request, body):
        return [objects.server()] * (self.in_server and int(request.query.get("after", 0)) < int(SERVER))

    def _roles(self, request, body):
        return [objects.role(SERVER, 0), objects.role(BOT_ROLE, self.permissions)]

    def _member(self, request, body):
        if (person := request.match_info["user"]) in self.outsiders:
            raise Refusal(404, 10007, "Unknown Member")
        is_bot = person == self.bot_id
        return objects.member(objects.user(person, bot=is_bot), [BOT_ROLE] * is_bot)

    def _open_own_chat(self, request, body):
        return self._describe(self._own_chat(str(body["recipient_id"])))

    def _set_commands(self, request, body):
        for named in (part for command in body for part in (command, *command["options"])):
            require(re.fullmatch(r"[-_a-z0-9]{1,32}", named["name"]), "name")
            sized(named["description"], 100, "description")
        given = {
            "application_id": self.bot_id,
            "version": "1",
            "guild_id": None,
            "default_member_permissions": None,
        }
        self.commands = {command["name"]: command | given | {"id": self._new_id()} for command in body}
        self.menu = {command["name"]: command["description"] for command in body}
        return list(self.commands.values())

    def _seen(self, request, needed=0):
        """The channel's ID, if the bot may do that there."""
        if (channel_id := request.match_info["channel"]) not in self._channels:
            raise Refusal(404, 10003, "Unknown Channel")
        chat, _ = self._channels[channel_id]
        if channel_id in self._own_chats.values():
            if needed and (chat in self.outsiders or not self.in_server):
                raise Refusal(403, 50278, "Cannot send messages to this user due to having no mutual guilds")
            if needed and chat in self._blocked:
                raise Refusal(403, 50007, "Cannot send messages to this user")
        elif chat in self._blocked or not (self.in_server and self.permissions & VIEW):
            raise Refusal(403, 50001, "Missing Access")
        elif needed & ~self.permissions:
            raise Refusal(403, 50013, "Missing Permissions")
        return channel_id

    def _history(self, request, body):
        channel_id, limit = self._seen(request), int(request.query.get("limit", 50))
        require(1 <= limit <= 100, "limit")
        if "guild_id" in self._describe(channel_id) and not self.permissions & HISTORY:
            return []
        there = (
            m for m in (*self._typed, *map(self._as_json, self.messages)) if m["channel_id"] == channel_id
        )
        later = (message for message in there if int(message["id"]) > int(request.query["after"]))
        return sorted(later, key=lambda message: int(message["id"]))[:limit][::-1]

    def _post(self, request, body):
        file, nonce = body.get("file"), body.get("nonce")
        chat, topic = self._channels.get(request.match_info["channel"], (None, None))
        channel_id = self._seen(request, (SEND_IN_THREADS if topic else SEND) | ATTACH * bool(file))
        if file and len(file) > self._file_limit:
            raise Refusal(413, 40005, "Request entity too large")
        require(len(str(nonce)) <= 25, "nonce")
        if body.get("enforce_nonce") and (earlier := [m for m in self.messages if m.nonce == nonce]):
            return self._as_json(earlier[0])
        reference = body.get("message_reference", {})
        known = any(message.id == reference.get("message_id") for message in self.inbox(chat))
        require(known or not reference.get("fail_if_not_exists", bool(reference)), "message_reference")
        message = Message(
            chat, channel_id, self._new_id(), self.bot_id, topic=topic, document=file, nonce=nonce
        )
        message.reply_to = reference["message_id"] if known else None
        self.messages.append(message.write(body))
        self.archived = False
        for peer in self.listening:
            peer.send(self._numbered(peer, "MESSAGE_CREATE", self._as_json(message)))
        return self._as_json(message)

    def _edit(self, request, body):
        wanted = self._seen(request), request.match_info["message"]
        message = next((m for m in self.messages if (m.channel_id, m.id) == wanted), None)
        if message is None:
            raise Refusal(404, 10008, "Unknown Message")
        if message.topic and self.archived:
            raise Refusal(400, 50083, "Thread is archived")
        if message.author != self.bot_id:
            raise Refusal(403, 50005, "Cannot edit a message authored by another user")
        return self._as_json(message.write(body))

    def _callback(self, request, body):
        key, kind = request.match_info["id"], body["type"]
        event, *_ = self._interactions.get(key, [{}])
        if event.get("token") != request.match_info["token"]:
            raise Refusal(404, 10062, "Unknown interaction")
        if key not in self.unanswered:
            raise Refusal(400, 40060, "Interaction has already been acknowledged.")
        if time.time() - objects.time_of(key) > self.ack_seconds:
            raise Refusal(404, 10062, "Unknown interaction")
        require(kind in {2: (4, 9), 3: (4, 6, 9), 5: (4, 6)}[event["type"]], "type")
        if kind == 9:
            self.forms[key] = read_modal(body["data"])
        elif kind == 4:
            shown = Message().write(body["data"])
            require(body["data"].get("flags", 0) & EPHEMERAL, "this stand-in shows only private answers")
            self.answers[key], self.popup = shown.text, shown
        else:
            self.answers[key] = ""
        del self.unanswered[key]
        self.confirm(key)
        return {"interaction": {"id": key, "type": event["type"]}}
