"""What a test can do and see on any chat platform. A platform joins the contract suite with one subclass.

Tests name people and groups by the constants of `support.world`, and `id` gives the platform's own ID.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from contextlib import asynccontextmanager, suppress

from nodgate.errors import NodgateError
from support.world import pause_after


class Sent:
    """A message of the bot's, as it now stands.

    It has `chat_id`, `id`, `text`, `entities`, `buttons` (data by label), `topic`, `reply_to` and `document`.
    """

    def spans(self, *types):
        return [self.text[entity.start : entity.end] for entity in self.entities if entity.type in types]


class StandIn(ABC):
    name = title = limits = world = None
    token_key = "token_file"
    sends_once = False
    """Whether the platform has an idempotency key, so that a message sent again is not shown twice."""

    has_menu = has_topics = True
    """Whether it lists the bot's commands, and whether the config can name a thread of a group."""

    def __init__(self, token):
        self.token = token
        self.messages = []
        self.answers = {}
        """The words that popped up, by the ID of the press."""
        self.forms = {}
        """The forms that opened, by the ID of the press. Each has the `text` that it starts with."""
        self.updates = []
        """What the bot has not confirmed yet."""
        self.menu = {}
        self.topics = set()
        self.down = False
        self.hanging = False
        self._group = {}
        self._faults = defaultdict(list)
        self._holding = False
        self._held = 0

    # What each platform supplies.

    @abstractmethod
    def id(self, who): ...

    @abstractmethod
    def table(self):
        """Its table of the config, but for the token."""

    @abstractmethod
    def use_group(self, group, topic=None):
        """Have `table` send all cards there."""

    @abstractmethod
    def say(self, user_id, text, *, chat_id=None, reply_to=None, topic=None, age=0):
        """A command is given as "/name", and typed in the platform's way. Returns the update."""

    @abstractmethod
    def press(self, message, label=None, *, by=None, data=None):
        """Tap the button whose label contains `label`, or forge `data`. Returns the tap's ID."""

    def fill_in(self, press_id, text):
        """Submit the form that this press opened, where there are forms. Returns an ID as `press` does."""
        raise NotImplementedError

    def other_tokens(self):
        """Any secrets besides `token`, by the key of their file."""
        return {}

    @abstractmethod
    def repeat(self, update):
        """Deliver it again, as after a crash."""

    @abstractmethod
    def garble(self):
        """Deliver something that cannot be read."""

    @abstractmethod
    def block(self, who):
        """That chat takes no more messages."""

    @abstractmethod
    def change_bot(self):
        """Another bot has chats of its own with the same people."""

    @abstractmethod
    def change_token(self, token):
        """Any other token is refused from now on."""

    @abstractmethod
    def draw(self, message):
        """A `chat.platform.Message` as people would see it. Raises if it breaks a limit."""

    # Faults.

    def fail(self, action, fault, times=1):
        """Break "send", "edit", "upload" or "listen". "drop" and "hang" do no work; "lose_reply" does."""
        self._faults[action] += [fault] * times

    def mend(self):
        self._faults.clear()

    async def _wait_while_busy(self):
        """Call before a message is stored."""
        self._held += self._holding
        while self._holding:
            await asyncio.sleep(0.002)

    @asynccontextmanager
    async def busy(self, world):
        """Keeps a notice, "Busy", on its way to the only chat, so that all else queues up behind it."""
        self._holding, self._held = True, 0
        try:
            await world.gate.notify("Busy")
            await self.until(lambda: self._held)
            yield
        finally:
            self._holding = False

    # What people do and see.

    async def tap(self, message, label=None, **how):
        """Press, and return the words that pop up."""
        press_id = self.press(message, label, **how)
        await self.until(lambda: press_id in self.answers)
        return self.answers[press_id]

    async def type_in(self, message, label, change, **how):
        """Open a form, submit what `change` makes of its text, and return the words that pop up."""
        press_id = self.press(message, label, **how)
        form = await self.until(lambda: self.forms.get(press_id))
        submitted = self.fill_in(press_id, change(form.text))
        await self.until(lambda: submitted in self.answers)
        return self.answers[submitted]

    async def command(self, user_id, text, **how):
        """Say something, and return the bot's next message in that chat."""
        await self._earlier_answers()
        earlier = {id(message) for message in self.messages}
        self.say(user_id, text, **how)
        chat_id = how.get("chat_id") or (how["reply_to"].chat_id if how.get("reply_to") else user_id)
        return await self.until(lambda: next((m for m in self.inbox(chat_id) if id(m) not in earlier), None))

    async def _earlier_answers(self):
        """Those on their way would be taken for the next. Some tests block them, so this gives up."""
        sql = "SELECT 1 FROM notices WHERE channel = :channel AND priority <= 1"
        deadline = time.monotonic() + 2
        with suppress(NodgateError):
            while (
                self.world
                and time.monotonic() < deadline
                and await self.world.ctx.db.read(sql, channel=self.name)
            ):
                await asyncio.sleep(0.005)

    def inbox(self, chat_id):
        return [message for message in self.messages if message.chat_id == self.id(chat_id)]

    async def until(self, condition, seconds=20):
        began = time.monotonic()
        while not (result := condition()):
            waited = time.monotonic() - began
            assert waited < seconds, "Still waiting, with:\n" + "\n--\n".join(m.text for m in self.messages)
            await pause_after(waited)
        return result

    async def _newest(self, matches, chat_id):
        def newest():
            there = (m for m in reversed(self.messages) if not chat_id or m.chat_id == self.id(chat_id))
            return next(filter(matches, there), None)

        return await self.until(newest)

    async def message(self, text="", chat_id=None):
        """The newest message that contains the text, once there is one."""
        return await self._newest(lambda message: text in message.text, chat_id)

    async def card(self, code=None, chat_id=None):
        """The card of that code, or else the newest that still has its buttons."""

        def matches(message):
            if code:
                return any(line.endswith(f"· #{code}") for line in message.text.split("\n")[1:2])
            return any(data.startswith("reject:") for data in message.buttons.values())

        return await self._newest(matches, chat_id)

    async def drained(self):
        """Wait until the bot has confirmed every update, and so has handled it."""
        await self.until(lambda: not self.updates)
