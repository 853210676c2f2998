"""A strict stand-in for Feishu: its long connection and its messages. `feishu_console` has the app itself."""

import base64
import itertools
import json
import secrets
import time
from collections import defaultdict
from contextlib import asynccontextmanager
from functools import partial

import msgspec
from aiohttp import web

from nodgate.channels.feishu import markup, platform
from nodgate.channels.feishu.buttons import Signer
from nodgate.channels.feishu.frames import Frame
from support.chats.feishu_cards import Message, Refused, check_size, read_card
from support.chats.feishu_console import BOT_ID, BOT_NAME, Console, ok
from support.chats.sockets import SocketStandIn

SERVICE = 33554678
PART_BYTES = 400
"""Far less than Feishu's, so that most payloads come in parts."""
CLIENT_CONFIG = {"ReconnectCount": -1, "ReconnectInterval": 120, "ReconnectNonce": 30, "PingInterval": 120}
DRAWN = ("text", "entities", "buttons", "summary")


def _frame(method, payload=b"", **headers):
    listed = [{"key": key, "value": str(value)} for key, value in headers.items()]
    return Frame(seq_id=7, log_id=8, service=SERVICE, method=method, headers=listed, payload=payload)


class FakeFeishu(Console, SocketStandIn):
    name, title, token_key = "feishu", "Feishu", "secret_file"
    limits = platform.LIMITS
    sends_once, has_menu, has_topics = True, False, False

    def __init__(self):
        super().__init__("FirstSecretOfTheApp0123456789abc")
        self.click_frame_type = "card"
        self.blocked = set()
        self.calls = 0
        """Of those that count against the monthly quota."""
        self._numbers = itertools.count(1)
        self._files, self._by_uuid, self._last_press, self._clicked = {}, {}, {}, {}
        self._pressed_by = {}
        self._takes_files = True
        self._typed = []
        self._recent = defaultdict(list)

    def id(self, who):
        return who if isinstance(who, str) else f"{'oc' if who < 0 else 'ou'}_{abs(who):032x}"

    def _new_id(self, prefix):
        return f"{prefix}_{next(self._numbers):032x}"

    def table(self):
        return {"app_id": self.app_id, "api_url": self.api_url, **self._group}

    def use_group(self, group, topic=None):
        self._group = {"chat_id": self.id(group)}

    def add_routes(self, router):
        super().add_routes(router)
        self.route(router, "POST", "/callback/ws/endpoint", self._endpoint)
        self.route(router, "GET", "/open-apis/im/v1/messages", self._history)
        for method, path, scope, action, work in (
            ("POST", "messages", "im:message:send_as_bot", "send", self._send),
            ("POST", "messages/{id}/reply", "im:message:send_as_bot", "send", self._reply),
            ("PATCH", "messages/{id}", "im:message:send_as_bot", "edit", self._edit),
            ("POST", "files", "im:resource", "upload", self._store_file),
        ):
            self.route(router, method, f"/open-apis/im/v1/{path}", partial(self._call, scope, action, work))

    # Messages.

    async def _call(self, scope, action, work, request):
        self.authorize(request, scope)
        self.calls += 1
        if action == "upload":
            body = await request.post()
        else:
            check_size(await request.read())
            body = await request.json()

        def answer():
            try:
                return ok(work(request, body))
            except Refused as refusal:
                return self.refusal(refusal)

        return await self.attempt(action, request, answer)

    async def _history(self, request):
        query = request.query
        self.authorize(request, "im:message:readonly")
        assert query["container_id_type"] == "chat" and query["container_id"].startswith("oc_")
        if not query["container_id"].startswith("oc_f") and "im:message.group_msg" not in self.scopes:
            raise Refused(230027, "Lack of necessary permissions.")
        self.calls += 1
        items = [
            item
            for item in self._typed
            if item["chat_id"] == query["container_id"]
            and int(item["create_time"]) >= int(query["start_time"]) * 1000
        ]
        start = int(query.get("page_token", 0))
        end = start + min(int(query["page_size"]), 50)
        return ok({"items": items[start:end], "has_more": end < len(items), "page_token": str(end)})

    def _count(self, what, most=5):
        now = time.monotonic()
        self._recent[what] = [at for at in self._recent[what] if now - at < 1] + [now]
        if self.rate_limits and len(self._recent[what]) > most:
            self.throttled += 1
            raise Refused(230020, "This operation triggers the frequency limit.")

    def too_many_requests(self, seconds):
        body = {"code": 99991400, "msg": "request trigger frequency limit"}
        return web.json_response(body, status=429, headers={"x-ogw-ratelimit-reset": str(seconds)})

    def _send(self, request, body):
        prefix = {"open_id": "ou_", "chat_id": "oc_"}[request.query["receive_id_type"]]
        if not body["receive_id"].startswith(prefix):
            raise Refused(230034, "The receive_id is invalid.")
        return self._store(body["receive_id"], body)

    def _reply(self, request, body):
        parent = self._find(request)
        return self._store(parent.chat_id, body, parent.id)

    def _find(self, request):
        if found := next((m for m in self.messages if m.id == request.match_info["id"]), None):
            return found
        raise Refused(230011, "The message was withdrawn.")

    def _store(self, chat, body, reply_to=None):
        if chat in self.blocked:
            outside = (230002, "Bot/User can NOT be out of the chat.")
            raise Refused(*outside if chat[:2] == "oc" else (230013, "Bot has NO availability to this user."))
        if len(key := body.get("uuid", "")) > 50:
            raise Refused(230001, "Your request contains an invalid request parameter, ext=uuid")
        if key in self._by_uuid:
            return {"message_id": self._by_uuid[key], "chat_id": self._open_chat_id(chat)}
        self._count(chat)
        self._count("app", 50)
        if body["msg_type"] == "file":
            message = Message(document=self._files[json.loads(body["content"])["file_key"]])
        else:
            assert body["msg_type"] == "interactive"
            message = read_card(body["content"])
        message.chat_id, message.id, message.reply_to = chat, self._new_id("om"), reply_to
        if message.input:
            self.forms[self._last_press[reply_to]] = message
        else:
            self.messages.append(message)
        self._by_uuid |= {key: message.id} if key else {}
        return {"message_id": message.id, "chat_id": self._open_chat_id(chat)}

    def _edit(self, request, body):
        message, new = self._find(request), read_card(body["content"])
        self._count(message.id)
        for name in DRAWN:
            setattr(message, name, getattr(new, name))
        message.values |= new.values  # A phone that is behind still has the old ones.
        return {}

    def _store_file(self, request, body):
        content = body["file"].file.read()
        body["file"].file.close()
        if body["file_type"] != "stream" or not body["file_name"] or not content:
            raise Refused(234001, "Invalid request param.")
        if len(content) > 30 * 2**20 or not self._takes_files:
            raise Refused(234006, "The file size exceed the max value.")
        self._files[key := self._new_id("file_v3")] = content
        return {"file_key": key}

    def draw(self, message):
        content = markup.card(message, partial(Signer(self.token).value, chat := self.id(1)))
        body = {"receive_id": chat, "msg_type": "interactive", "content": content, "uuid": "0" * 36}
        check_size(msgspec.json.encode(body))
        return read_card(content)

    # The long connection.

    async def _endpoint(self, request):
        body = await request.json()
        if request.match_info.get("site") not in (None, f"open.{self.site}"):
            raise Refused(1000040351, "Incorrect domain name", 200)
        if (body["AppID"], body["AppSecret"]) != (self.app_id, self.token):
            raise Refused(1000040345, "app_id or app_secret is invalid", 200)
        url = f"{self.socket_url()}&device_id={secrets.randbits(60)}&service_id={SERVICE}"
        return ok({"URL": url, "ClientConfig": CLIENT_CONFIG})

    def greet(self, peer):
        self.start_sending(peer)

    def frames(self, peer, update):
        kind, payload, card = update.frame
        if card:
            self._clicked[update.key] = card, {name: getattr(card, name) for name in DRAWN}
        parts = [payload[at : at + PART_BYTES] for at in range(0, len(payload), PART_BYTES)]
        headers = {"type": kind, "message_id": update.key, "trace_id": "t", "sum": len(parts)}
        return [_frame(1, part, seq=n, **headers).SerializeToString() for n, part in enumerate(parts)][::-1]

    def receive(self, peer, frame):
        frame = Frame.FromString(frame)
        headers = {header.key: header.value for header in frame.headers}
        assert frame.IsInitialized() and frame.service == SERVICE
        if frame.method == 0:
            assert headers == {"type": "ping"}
            self.pong(peer, _frame(0, json.dumps(CLIENT_CONFIG).encode(), type="pong").SerializeToString())
            return
        body, key = json.loads(frame.payload), headers["message_id"]
        assert (frame.seq_id, frame.log_id) == (7, 8) and headers["biz_rt"].isdecimal()
        if body["code"] == 200 and self.confirm(key) and key in self._clicked:
            answer = json.loads(base64.b64decode(body["data"])) if body.get("data") else {}
            toast = answer.get("toast", {"type": "info", "content": ""})
            assert toast["type"] in ("info", "success", "warning", "error")
            # What was changed while the click was open is undone.
            card, before = self._clicked.pop(key)
            vars(card).update(before)
            self.answers[key] = toast["content"]

    def event(self, kind, event, card=None):
        key = secrets.token_hex(16)
        header = {"event_id": key, "event_type": kind, "app_id": self.app_id, "tenant_key": "t", "token": ""}
        header["create_time"] = str(time.time_ns() // (1000 if card else 1000_000))
        payload = json.dumps({"schema": "2.0", "header": header, "event": event}, ensure_ascii=False).encode()
        return self.push(key, (self.click_frame_type if card else "event", payload, card), retried=not card)

    # What people do.

    def _open_chat_id(self, chat):
        """A person's own chat has an ID too."""
        return chat.replace("ou_0", "oc_f")

    def say(self, user_id, text, *, chat_id=None, reply_to=None, topic=None, age=0, **fields):
        """In a group only what mentions the bot arrives, so people do that. `fields` are the message's."""
        chat = self.id(chat_id or (reply_to.chat_id if reply_to else user_id))
        in_group = chat.startswith("oc_")
        message = {"message_id": self._new_id("om"), "create_time": str(round((time.time() - age) * 1000))}
        message |= {"chat_id": self._open_chat_id(chat), "chat_type": "group" if in_group else "p2p"}
        if in_group:
            text = "@_user_1 " + text.removeprefix(f"@{BOT_NAME} ")
            message["mentions"] = [{"key": "@_user_1", "id": {"open_id": BOT_ID}, "name": BOT_NAME}]
        if reply_to:
            message |= {"parent_id": reply_to.id, "root_id": reply_to.id}
        message |= {"message_type": "text", "content": json.dumps({"text": text})} | fields
        sender = {"sender_id": {"open_id": self.id(user_id)}, "sender_type": "user", "tenant_key": "t"}
        self._typed.append(
            {
                key: message[key]
                for key in ("message_id", "create_time", "chat_id", "parent_id")
                if key in message
            }
            | {"msg_type": message["message_type"], "body": {"content": message["content"]}}
            | {"sender": {"id": self.id(user_id), "id_type": "open_id", "sender_type": "user"}}
            | {"mentions": [each | {"id": each["id"]["open_id"]} for each in message.get("mentions", ())]}
        )
        return self.event("im.message.receive_v1", {"sender": sender, "message": message})

    def press(self, message, label=None, *, by=None, data=None, **action):
        if data is None and "value" not in action:
            data = next(data for text, data in message.buttons.items() if label in text)
        action = {"tag": "button", "value": message.values.get(data, {"data": data})} | action
        operator = {"open_id": self.id(by or message.chat_id), "tenant_key": "t"}
        context = {"open_message_id": message.id, "open_chat_id": self._open_chat_id(message.chat_id)}
        event = {"operator": operator, "action": action, "context": context, "host": "im_message"}
        key = self._last_press[message.id] = self.event("card.action.trigger", event, message).key
        self._pressed_by[key] = by
        return key

    def fill_in(self, press_id, text):
        form = self.forms[press_id]
        assert len(text) <= 1000
        typed = {form.input["name"]: text}
        return self.press(form, "", by=self._pressed_by[press_id], name="submit", form_value=typed)

    # Faults.

    @asynccontextmanager
    async def slow_call(self, cause):
        """Keeps the call that follows from `cause` on its way."""
        self._holding, self._held = True, 0
        try:
            await cause
            await self.until(lambda: self._held)
            yield
        finally:
            self._holding = False

    def garble(self):
        self.push(secrets.token_hex(16), ("event", b'{"header": nonsense', None), retried=True)

    def block(self, who):
        self.blocked.add(self.id(who))

    def change_bot(self):
        self.messages = []
        self.change_token("SecondSecretOfAnApp0123456789abc")

    def change_token(self, token):
        self.token = token
        self.access_tokens.clear()
        self.drop_sockets()

    def refresh(self):
        """Feishu gives no warning."""
        for peer in self.peers:
            peer.send(1001)

    def refuse_files(self):
        self._takes_files = False
