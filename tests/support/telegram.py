"""A strict stand-in for the Bot API, over real HTTP on loopback."""

import asyncio
import contextlib
import itertools
import json
import time
from collections import defaultdict
from dataclasses import dataclass, field

from aiohttp import web

from nodgate.channels.telegram import markup
from nodgate.channels.telegram.platform import LIMITS
from support.chats.driver import Sent, StandIn
from support.telegram_text import Refused, parse, utf16

TOKEN = "123456:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsawQ"
BOT = {"id": 123456, "is_bot": True, "first_name": "Gate", "username": "gate_bot"}
BLOCKED = "Forbidden: bot was blocked by the user"
_METHODS = {
    "send": "sendMessage",
    "edit": "editMessageText",
    "upload": "sendDocument",
    "listen": "getUpdates",
}


def user(user_id, **fields):
    return {"id": user_id, "is_bot": False, "first_name": f"User {user_id}", **fields}


def chat(chat_id):
    return (
        {"id": chat_id, "type": "private"}
        if chat_id > 0
        else {"id": chat_id, "type": "supergroup", "title": "Ops"}
    )


@dataclass
class Message(Sent):
    chat_id: int
    id: int
    text: str
    entities: list
    markup: dict | None = None
    topic: int | None = None
    reply_to: int | None = None
    document: bytes | None = None
    filename: str | None = None
    sent_at: float = field(default_factory=time.monotonic)
    edits: int = 0
    silent: bool = False

    @property
    def buttons(self):
        """Each button's data, by its label."""
        rows = self.markup["inline_keyboard"] if self.markup else []
        return {button["text"]: button.get("callback_data") for row in rows for button in row}

    def as_json(self):
        entities = [
            {
                "type": e.type,
                "offset": utf16(self.text[: e.start]),
                "length": utf16(self.text[e.start : e.end]),
            }
            for e in self.entities
        ]
        body = {"message_id": self.id, "date": int(time.time()), "chat": chat(self.chat_id), "from": BOT}
        if self.document is None:
            body |= {"text": self.text, "entities": entities}
        else:
            body |= {"caption": self.text, "document": {"file_id": "f", "file_unique_id": "u"}}
        body |= {"reply_markup": self.markup} if self.markup else {}
        return body | ({"message_thread_id": self.topic, "is_topic_message": True} if self.topic else {})


class FakeTelegram(StandIn):
    name, title, limits = "telegram", "Telegram", LIMITS

    def __init__(self, token=TOKEN):
        super().__init__(token)
        self.url = None
        self.calls = []
        """Every (method, parameters) that reached it with the right token."""
        self.refusals = []
        self.rate_limits = False
        self.refused_chats = {}
        """A description for each chat that takes no messages, such as BLOCKED."""
        self.moved = {}
        self.busy_groups = set()
        """Those where another bot posted last, so that privacy mode withholds a bare command."""
        self.webhook = ""
        self._sent_at = defaultdict(list)
        self._message_ids = defaultdict(lambda: itertools.count(1))
        self._update_ids = itertools.count(1000)
        self._allowed_updates = []
        self._poll = None
        self._news = asyncio.Event()

    async def __aenter__(self):
        app = web.Application(client_max_size=51 * 2**20)
        app.router.add_route("*", "/bot{token}/{method}", self._serve)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def id(self, who):
        return who

    def table(self):
        return {"api_url": self.url, **self._group}

    def use_group(self, group, topic=None):
        self._group = {"chat_id": group} | ({"topic_id": topic} if topic else {})
        self.topics.add((group, topic))

    def draw(self, message):
        keyboard = markup.keyboard(message)
        buttons = self._markup({"reply_markup": keyboard.to_json()} if keyboard else {})
        return Message(1, 1, *parse(markup.as_html(message), "HTML"), buttons)

    # What people do.

    def push(self, **update):
        self.updates.append({"update_id": next(self._update_ids), **update})
        self._news.set()
        return self.updates[-1]

    def say(self, user_id, text, *, chat_id=None, reply_to=None, topic=None, age=0, kind="message", **fields):
        chat_id = chat_id or (reply_to.chat_id if reply_to else user_id)
        message = {
            "message_id": next(self._message_ids[chat_id]),
            "date": int(time.time() - age),
            "chat": chat(chat_id),
        }
        message |= {"from": user(user_id), "text": text, **fields}
        message |= {"message_thread_id": topic, "is_topic_message": True} if topic else {}
        if chat_id in self.busy_groups and not reply_to and f"@{BOT['username']}" not in text.split()[0]:
            return {kind: message}
        return self.push(**{kind: message | ({"reply_to_message": reply_to.as_json()} if reply_to else {})})

    def press(self, message, label=None, *, by=None, data=None):
        if data is None:
            data = next(data for text, data in message.buttons.items() if label in text)
        query = {"id": str(next(self._update_ids)), "from": user(by or message.chat_id), "chat_instance": "1"}
        self.push(callback_query=query | {"message": message.as_json(), "data": data})
        return query["id"]

    def repeat(self, update):
        self.push(message=update["message"])

    # Faults.

    def garble(self):
        self.push(message={"message_id": 1, "chat": "nonsense"})

    def block(self, who):
        self.refused_chats[who] = BLOCKED

    def fail(self, action, fault, times=1):
        """Takes a method of the Bot API as the action too, and a `Refused` as the fault."""
        super().fail(_METHODS.get(action, action), fault, times)
        self._news.set()

    def change_bot(self):
        self.token, self.messages = TOKEN.replace("123456", "654321"), []
        self._message_ids.clear()

    def change_token(self, token):
        self.token = token
        self.interrupt_poll()

    def restart_update_ids(self, first):
        """As Telegram does after an idle week."""
        self._update_ids = itertools.count(first)

    def interrupt_poll(self):
        self._poll = None
        self._news.set()

    # The API.

    async def _serve(self, request):
        method = request.match_info["method"]
        params = dict(
            await request.json() if request.content_type == "application/json" else await request.post()
        )
        fault = "drop" if self.down else self._faults[method].pop(0) if self._faults[method] else None
        if fault == "hang":
            self.hanging = True
            await asyncio.Future()
        try:
            if fault != "drop":
                if request.match_info["token"] != self.token:
                    raise Refused("Unauthorized", 401)
                if isinstance(fault, Refused):
                    raise fault
                if not hasattr(self, f"_{method}"):
                    raise Refused("Not Found", 404)
                self.calls.append((method, params))
                result = await getattr(self, f"_{method}")(params)
        except Refused as refusal:
            self.refusals.append((method, refusal.status, refusal.description))
            body = {"ok": False, "error_code": refusal.status, "description": refusal.description}
            return web.json_response(body | {"parameters": refusal.parameters}, status=refusal.status)
        if fault:
            request.transport.abort()
            return web.Response()
        return web.json_response({"ok": True, "result": result})

    async def _getMe(self, params):
        return BOT | {"id": int(self.token.partition(":")[0])}

    async def _getChat(self, params):
        gifts = (
            "unlimited_gifts",
            "limited_gifts",
            "unique_gifts",
            "premium_subscription",
            "gifts_from_channels",
        )
        full = {
            "accent_color_id": 0,
            "max_reaction_count": 1,
            "accepted_gift_types": dict.fromkeys(gifts, False),
        }
        return chat(self._chat(params)) | full

    async def _sendChatAction(self, params):
        return bool(self._chat(params))

    async def _getWebhookInfo(self, params):
        return {
            "url": self.webhook,
            "has_custom_certificate": False,
            "pending_update_count": len(self.updates),
        }

    async def _deleteWebhook(self, params):
        self.webhook = ""
        return True

    async def _setMyCommands(self, params):
        self.menu = {command["command"]: command["description"] for command in json.loads(params["commands"])}
        assert all(1 <= len(description) <= 256 for description in self.menu.values())
        return True

    async def _answerCallbackQuery(self, params):
        if len(params.get("text", "")) > 200:
            raise Refused("MESSAGE_TOO_LONG")
        self.answers[params["callback_query_id"]] = params.get("text", "")
        return True

    async def _getUpdates(self, params):
        if self.webhook:
            reason = (
                "can't use getUpdates method while webhook is active; "
                "use deleteWebhook to delete the webhook first"
            )
            raise Refused(f"Conflict: {reason}", 409)
        if "allowed_updates" in params:
            self._allowed_updates = json.loads(params["allowed_updates"])
        offset = int(params.get("offset", 0))
        if offset < 0:
            self.updates = self.updates[offset:]
        elif self.updates and offset <= self.updates[-1]["update_id"] + 1000:
            self.updates = [update for update in self.updates if update["update_id"] >= offset]
        me = self._poll = object()
        self._news.set()
        await asyncio.sleep(0)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(50, int(params.get("timeout", 0)))):
                while not self.updates and self._poll is me and not self._faults["getUpdates"]:
                    self._news.clear()
                    await self._news.wait()
        if self._poll not in (me, None):
            reason = "terminated by other getUpdates request; make sure that only one bot instance is running"
            raise Refused(f"Conflict: {reason}", 409)
        # Kinds that were not asked for still come, as those do that were queued before the filter was set.
        return [] if self.down else self.updates[: int(params.get("limit", 100))]

    def _chat(self, params):
        chat_id = int(params["chat_id"])
        if chat_id in self.moved:
            raise Refused(
                "group chat was upgraded to a supergroup chat", migrate_to_chat_id=self.moved[chat_id]
            )
        if refusal := self.refused_chats.get(chat_id):
            raise Refused(refusal, 403 if refusal.startswith("Forbidden") else 400)
        return chat_id

    def _admit(self, params):
        chat_id, now = self._chat(params), time.monotonic()
        limits = [(chat_id, 1, 1), (None, 30, 1), *[(chat_id, 20, 60)] * (chat_id < 0)]
        for key, most, seconds in limits if self.rate_limits else ():
            recent = [at for at in self._sent_at[key] if now - at < seconds]
            if len(recent) >= most:
                wait = int(recent[0] + seconds - now) + 1
                raise Refused(f"Too Many Requests: retry after {wait}", 429, retry_after=wait)
        self._sent_at[chat_id].append(now)
        self._sent_at[None].append(now)
        return chat_id

    def _markup(self, params):
        markup = json.loads(params.get("reply_markup", "null"))
        buttons = [button for row in markup["inline_keyboard"] for button in row] if markup else []
        if any(not 1 <= len(button.get("callback_data", "url").encode()) <= 64 for button in buttons):
            raise Refused("BUTTON_DATA_INVALID")
        if len(buttons) > 100:
            raise Refused("reply markup is too long")
        return markup

    def _store(self, params, text, entities, **fields):
        markup, topic = self._markup(params), int(params.get("message_thread_id", 0)) or None
        chat_id = self._admit(params)
        if topic and (chat_id, topic) not in self.topics:
            raise Refused("message thread not found")
        reply_to = json.loads(params.get("reply_parameters", "{}")).get("message_id")
        message = Message(
            chat_id, next(self._message_ids[chat_id]), text, entities, markup, topic, reply_to, **fields
        )
        message.silent = params.get("disable_notification", "").lower() == "true"
        self.messages.append(message)
        return message.as_json()

    async def _sendMessage(self, params):
        await self._wait_while_busy()
        return self._store(params, *parse(params["text"], params.get("parse_mode")))

    async def _sendDocument(self, params):
        with params["document"].file as file:
            content = file.read()
        if len(content) > 50 * 2**20:
            raise Refused("Request Entity Too Large", 413)
        caption = parse(
            params.get("caption", "-"), params.get("parse_mode"), 1024, "message caption is too long"
        )
        return self._store(params, *caption, document=content, filename=params["document"].filename)

    async def _editMessageText(self, params):
        text, entities = parse(params["text"], params.get("parse_mode"), too_long="MESSAGE_TOO_LONG")
        markup, chat_id = self._markup(params), self._admit(params)
        message = next((m for m in self.inbox(chat_id) if m.id == int(params["message_id"])), None)
        if message is None:
            raise Refused("message to edit not found")
        if (message.text, message.entities, message.markup) == (text, entities, markup):
            raise Refused(
                "message is not modified: specified new message content and reply markup are exactly "
                "the same as a current content and reply markup of the message"
            )
        message.text, message.entities, message.markup = text, entities, markup
        message.edits += 1
        return message.as_json()
