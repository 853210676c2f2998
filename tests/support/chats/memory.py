"""A chat platform in memory that is unlike Telegram: opaque IDs, tighter limits, and "!gate" commands.

Its parts wait by polling, since a command under test runs on a loop of its own.
"""

import asyncio
import copy
import itertools
import re
import time
from dataclasses import dataclass, field

from nodgate.cards.arguments import Block
from nodgate.cards.text import spans
from nodgate.chat.platform import Limits, Place, Pressed, Said, Skipped
from nodgate.chat.setup import BadToken, Finding, Invitation
from nodgate.delivery.errors import TryAgain, Undeliverable, Vanished
from nodgate.delivery.pacing import Rates
from nodgate.errors import NodgateError
from nodgate.protocol.status import ChannelState
from support.chats.driver import Sent, StandIn
from support.telegram_text import Entity

LIMITS = Limits(
    2000,
    code_spans=60,
    button_rows=5,
    buttons_per_row=5,
    popup_length=150,
    rates=Rates(0, 0, 0),
    input_length=1000,
)
PREFIX = "!gate "
RUNNING = {}
"""The stand-ins, by URL."""

_LETTERS = str.maketrans("-0123456789", "kqwrtzpsdfg")


@dataclass
class Message(Sent):
    chat_id: str = ""
    id: str = ""
    text: str = ""
    entities: list = field(default_factory=list)
    buttons: dict = field(default_factory=dict)
    topic: str | None = None
    reply_to: str | None = None
    document: bytes | None = None

    def write(self, text, kind=None, language=None):
        if kind and text:
            self.entities.append(Entity(kind, len(self.text), len(self.text) + len(text), language))
        self.text += text


class FakeMemory(StandIn):
    name, title = "memory", "Memory"

    def __init__(self):
        super().__init__("first.secret")
        self.limits = copy.deepcopy(LIMITS)
        self.url = f"memory://{id(self)}"
        self.blocked = set()
        self.rival = False
        """Whether another program takes the bot's messages."""
        self.invitations = []
        self.asked = []
        self._numbers = itertools.count(1)

    async def __aenter__(self):
        RUNNING[self.url] = self
        return self

    async def __aexit__(self, *_):
        del RUNNING[self.url]

    def id(self, who):
        return who if isinstance(who, str) else f"x{who}".translate(_LETTERS)

    def _new_id(self):
        return f"m:{next(self._numbers)}".translate(_LETTERS)

    def table(self):
        return {"api_url": self.url, **self._group}

    def use_group(self, group, topic=None):
        self._group = {"room": self.id(group)} | ({"strand": self.id(topic)} if topic else {})
        self.topics.add((self.id(group), topic and self.id(topic)))

    def _place(self, account, chat, topic):
        return Place(chat, chat != account, topic)

    def say(self, user_id, text, *, chat_id=None, reply_to=None, topic=None, age=0):
        account = self.id(user_id)
        chat = self.id(chat_id or (reply_to.chat_id if reply_to else user_id))
        said = Said(
            account,
            self._place(account, chat, topic and self.id(topic)),
            self._new_id(),
            re.sub("^/", PREFIX, text),
            time.time() - age,
            name=f"User {user_id}",
            group_title="Ops",
            reply_to=reply_to and reply_to.id,
            buttons_replied_to=list(reply_to.buttons.values()) if reply_to else (),
        )
        self.updates.append(said)
        return said

    def press(self, message, label=None, *, by=None, data=None):
        if data is None:
            data = next(data for text, data in message.buttons.items() if label in text)
        account, real = self.id(by or message.chat_id), data in message.buttons.values()
        place = self._place(account, message.chat_id, message.topic)
        self.updates.append(
            pressed := Pressed(account, place, data, message.id if real else None, self._new_id())
        )
        return pressed.receipt

    def fill_in(self, press_id, text):
        form, (pressed,) = self.forms[press_id], [p for p in self.asked if p.receipt == press_id]
        self.updates.append(pressed := pressed._replace(data=form.data, receipt=self._new_id(), text=text))
        return pressed.receipt

    def repeat(self, update):
        self.updates.append(update)

    def garble(self):
        self.updates.append(Skipped("nonsense"))

    def block(self, who):
        self.blocked.add(self.id(who))

    def change_bot(self):
        self.token, self.messages = "second.secret", []

    def change_token(self, token):
        self.token = token

    def draw(self, message):
        drawn, limits = Message(reply_to=message.reply_to), self.limits
        for part in message.parts:
            drawn.write("\n" * bool(drawn.text))
            for piece, is_code in spans(part.label if isinstance(part, Block) else part):
                drawn.write(piece, "code" if is_code else None)
            if isinstance(part, Block) and part.style == "path":
                drawn.write(": ")
                drawn.write(part.text, "code")
            elif isinstance(part, Block):
                drawn.write("\n" * bool(part.label))
                drawn.write(part.text, "pre", {"command": "bash", "diff": "diff"}.get(part.style))
        drawn.text = drawn.text.rstrip("\n")
        drawn.buttons = dict(button for row in message.buttons for button in row)
        for what, sizes, most in (
            ("characters", [len(drawn.text)], limits.message_length),
            ("code spans", [len(drawn.entities) or 1], limits.code_spans),
            ("rows", [len(message.buttons) or 1], limits.button_rows),
            ("buttons in a row", map(len, message.buttons), limits.buttons_per_row),
            ("characters in a label", map(len, drawn.buttons), 80),
            ("characters of data", map(len, drawn.buttons.values()), 100),
        ):
            if broken := [size for size in sizes if not 1 <= size <= most]:
                raise Undeliverable(f"{broken[0]} {what}")
        return drawn

    # What the adapter calls.

    def next_fault(self, action):
        return "drop" if self.down else self._faults[action].pop(0) if self._faults[action] else None

    async def call(self, token, action, place, work):
        if (fault := self.next_fault(action)) == "hang":
            self.hanging = True
            await asyncio.Future()
        if fault == "drop":
            raise TryAgain("the connection broke")
        if token != self.token or place.chat in self.blocked:
            raise Undeliverable("not allowed there")
        if place.thread and (place.chat, place.thread) not in self.topics:
            raise Undeliverable("no such strand")
        await self._wait_while_busy()
        result = work()
        if fault:
            raise TryAgain("the reply was lost")
        return result

    def store(self, place, message):
        message.chat_id, message.topic, message.id = place.chat, place.thread, self._new_id()
        self.messages.append(message)
        return message.id


class Memory:
    """The adapter."""

    def __init__(self, settings, tokens, menu):
        token = tokens["token_file"]
        self._server = RUNNING[settings.api_url]
        self._server.menu = dict(menu)
        self._token = token
        self._reading = asyncio.Lock()
        self._hung = False
        self.limits = self._server.limits
        self.bot_id = token.partition(".")[0]

    async def listen(self, handle, health):
        self._handle, self._health = handle, health
        while True:
            await asyncio.sleep(0.003 if self._hung or await self.caught_up() else 0.03)

    async def caught_up(self):
        async with self._reading:
            fault = self._server.next_fault("listen")
            self._hung = self._server.hanging = fault == "hang"
            if self._hung:
                return False
            state = ChannelState("down", "Memory cannot be reached.") if fault else await self._read()
            await self._health(state)
            return state.state == "up"

    async def _read(self):
        server = self._server
        if self._token != server.token:
            return ChannelState("failed", "Memory does not accept the token.")
        if server.rival:
            return ChannelState("conflict", "Another program reads Memory.")
        while server.updates:
            event = server.updates[0]
            if isinstance(event, Said) and event.text.startswith(PREFIX):
                event = event._replace(text="/" + event.text.removeprefix(PREFIX), addressed=True)
            try:
                await self._handle(event)
            except NodgateError as failure:
                return ChannelState("down", str(failure))
            server.updates.pop(0)
        return ChannelState("up")

    async def send(self, place, message):
        server = self._server
        return await server.call(
            self._token, "send", place, lambda: server.store(place, server.draw(message))
        )

    async def edit(self, place, message_id, message):
        def edit():
            old = next((m for m in self._server.inbox(place.chat) if m.id == message_id), None)
            if old is None:
                raise Vanished(message_id)
            new = self._server.draw(message)
            old.text, old.entities, old.buttons = new.text, new.entities, new.buttons

        await self._server.call(self._token, "edit", place, edit)

    async def upload(self, place, name, content, caption):
        file = Message(text=caption, document=content)
        await self._server.call(self._token, "upload", place, lambda: self._server.store(place, file))

    async def acknowledge(self, pressed, text):
        if len(text) <= self.limits.popup_length:
            self._server.answers[pressed.receipt] = text

    async def ask(self, pressed, form):
        self._server.asked.append(pressed)
        self._server.forms[pressed.receipt] = form

    async def command(self, place, name, code):
        return f"{PREFIX}{name} {code}"


class MemorySetup:
    def __init__(self, settings, tokens, dialog):
        self.tokens, self.token, self.settings = tokens, tokens["token_file"], settings.memory
        self.creator = None
        self._server = RUNNING[self.settings.api_url]

    @classmethod
    def connect(cls, draft, dialog, token):
        setup = cls(
            draft.settings(), {"token_file": token} if token else draft.settings().memory.tokens(), dialog
        )
        dialog.say("init.connected", bot=asyncio.run(setup.bot_name()))
        return setup

    @classmethod
    def from_environment(cls, settings):
        return {}

    def is_same_bot(self, tokens):
        return tokens["token_file"].partition(".")[0] == self.token.partition(".")[0]

    async def bot_name(self):
        if self._server.down:
            raise NodgateError("unavailable", "Memory cannot be reached.")
        if self.token != self._server.token:
            raise BadToken("Memory does not accept the token.")
        return "gatekeeper"

    async def invitation(self, code, *, group):
        self._server.invitations.append(
            invitation := Invitation(f"memory://join/{code}", f"{PREFIX}start {code}")
        )
        return invitation

    async def chat_fault(self, approver, place):
        return (
            f"{approver or 'The room'} has shut the bot out." if place.chat in self._server.blocked else None
        )

    async def check_listening(self, channel, probe_seconds):
        return Finding("listening", "ok", "Answers come through.")
