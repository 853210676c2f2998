"""Decides whose words or press are heard, and hands them on."""

import asyncio
import contextlib
import time
from collections.abc import Sequence

from msgspec.structs import replace

from nodgate.cards import escape
from nodgate.cards.renderer import Renderer
from nodgate.cards.text import Text, plain
from nodgate.chat import buttons, commands, layout, parse, replies
from nodgate.chat.conversation import Conversation
from nodgate.chat.platform import Form, Message, Moved, Place, Platform, Pressed, Said
from nodgate.chat.sender import Sender
from nodgate.core.actor import Actor
from nodgate.errors import NodgateError
from nodgate.protocol.accounts import Candidate
from nodgate.service.accounts import authenticators, pairing
from nodgate.service.context import Context
from nodgate.service.outbox import card_messages, routing
from nodgate.store.records import Record
from nodgate.store.transaction import Tx

STRANGERS_PER_MINUTE = 5
# Longer than any platform keeps an event that was not confirmed.
_HANDLED_KEPT = 25 * 3600_000
_HANDLED = Record("handled", bool)


class Inbox:
    def __init__(
        self, ctx: Context, name: str, platform: Platform, sender: Sender, renderer: Renderer
    ) -> None:
        self._ctx = ctx
        self._name = name
        self._platform = platform
        self._sender = sender
        self._renderer = renderer
        self._strangers: dict[str, float] = {}
        self.acknowledgements: set[asyncio.Task[None]] = set()
        """Sent in the background, so that a slow platform never delays the next decision."""

    async def handle(self, event: Said | Pressed | Moved) -> None:
        """Whatever the event decides is committed before this returns."""
        if isinstance(event, Moved):
            await self._sender.follow_move(event.old, event.new)
        elif isinstance(event, Said):
            await self._said(event)
        else:
            task = asyncio.create_task(self._acknowledge(event, await self._pressed(event)))
            self.acknowledgements.add(task)
            task.add_done_callback(self.acknowledgements.discard)

    async def _acknowledge(self, pressed: Pressed, answer: Text | Form) -> None:
        if isinstance(answer, Form):
            return await self._platform.ask(pressed, answer)
        words = escape.shorten(
            plain(layout.with_prefix(self._platform.limits, answer)), self._platform.limits.popup_length
        )
        return await self._platform.acknowledge(pressed, words)

    async def _address(self, place: Place | None, account: str) -> str | None:
        """The chat's name in the settings, if the bot may speak of requests there."""
        group = self._ctx.settings.platforms[self._name].group
        if place and group and place.chat in (group, (await self._sender.place(group)).chat):
            return group
        return account if place and not place.is_group and place.chat == account else None

    def _conversation(self, account: str, address: str) -> Conversation | None:
        if (approver := self._ctx.settings.approver_of(self._name, account)) is None:
            return None
        actor = Actor("approver", approver, self._name, address)
        return Conversation(self._ctx, self._renderer, actor, account, self._platform.limits)

    def _post(self, tx: Tx, address: str, place: Place, messages: Sequence[Message]) -> None:
        for message in messages:
            routing.post(tx, replies.as_notice(place, message), [(self._name, address)])

    def _with_id(self, key: str, account: str) -> Text:
        title = self._ctx.settings.platforms[self._name].TITLE
        return self._renderer.t(key, platform=Text(title), id=Text(account))

    async def _pressed(self, pressed: Pressed) -> Text | Form:
        if self._ctx.settings.approver_of(self._name, pressed.account) is None:
            return self._with_id("reply.stranger", pressed.account)
        place, address = pressed.place, await self._address(pressed.place, pressed.account)
        if not (place and address and (chat := self._conversation(pressed.account, address))):
            return self._renderer.t("reply.old_button")
        if pressed.message_id:
            answer = await buttons.press(chat, pressed.message_id, pressed.data, pressed.text)
            if chat.replies:
                await self._ctx.db.write(lambda tx: self._post(tx, address, place, chat.replies))
            return answer
        # Most often the card was redrawn just before the press, so say what became of it.
        with contextlib.suppress(NodgateError, IndexError):
            request = await chat.do("get", id=pressed.data.split(":")[1])
            if request.status != "pending":
                return chat.late(request)
        return self._renderer.t("reply.old_button")

    async def _said(self, said: Said) -> None:
        command = parse.command(said.text)
        if command and command.name == "start" and await self._pairs(said, command.rest):
            return
        if said.unseen and not await self._address(said.place, said.account):
            said = said._replace(place=Place(said.account))
        if not (address := await self._address(said.place, said.account)):
            return
        if not (chat := self._conversation(said.account, address)):
            if not said.place.is_group or (command and command.name in ("start", *commands.COMMANDS)):
                await self._turn_away(address, said)
            return

        # An event comes again until it is confirmed, as after a crash.
        if await _HANDLED.read(self._ctx.db, self._name, said.message_id):
            return
        try:
            await self._obey(chat, said, command)
        except NodgateError as refusal:
            chat.say(await chat.explain(refusal))

        def finish(tx: Tx) -> None:
            for otp in parse.otps(said.text):
                authenticators.spoil(tx, chat.actor.name, otp)
            _HANDLED.put(tx, self._name, said.message_id, value=True, expires_at=tx.now + _HANDLED_KEPT)
            self._post(tx, address, said.place, chat.replies)

        await self._ctx.db.write(finish)

    async def _obey(self, chat: Conversation, said: Said, command: parse.Command | None) -> None:
        replied_to, private = await self._replied_to(chat, said), not said.place.is_group
        request = None if replied_to is None else await chat.find(replied_to)
        otp, besides = parse.otp(said.text)
        if command and command.name in commands.COMMANDS:
            age = max(0, int((time.time() - said.sent_at) * 1000))
            chat.actor = replace(chat.actor, typed_at=self._ctx.db.now() - age)
            await commands.COMMANDS[command.name](chat, command.rest, replied_to)
        elif request and request.kind == "question":
            await commands.answer(chat, said.text, replied_to)
        elif request and request.second_factor and otp and not besides:
            chat.say(await chat.approve_with(request.id, otp))
        elif replied_to and private:
            typed = {name: chat.typed(name) for name in ("approve", "reject", "edit")}
            chat.say(chat.t("reply.not_an_answer", **typed))
        elif private and otp and not besides:
            chat.say(chat.t("reply.otp_without_card"))
        elif said.reply_to and private and not command:
            chat.say(chat.t("reply.takes_no_reply"))
        elif private or (command and (said.addressed or command.name == "start")):
            await commands.explain_commands(chat, "", None)

    async def _replied_to(self, chat: Conversation, said: Said) -> str | None:
        """The request whose card it answers."""
        if not said.reply_to:
            return None
        if entry := await card_messages.in_message(
            self._ctx.db, self._name, chat.actor.address or "", said.reply_to
        ):
            return entry.request.id
        return next(
            (data.split(":")[1] for data in said.buttons_replied_to if data.startswith("reject:")), None
        )

    async def _pairs(self, said: Said, code: str) -> bool:
        if not code.isalnum() or not await pairing.PAIRING.read(self._ctx.db, code):
            return False
        place = said.place
        title = said.group_title if place.is_group else None
        candidate = Candidate(
            self._name, said.account, said.name, said.username, place.chat, title, place.thread
        )

        def record(tx: Tx) -> None:
            if pairing.apply(tx, code, candidate):
                self._post(tx, place.chat, place, [Message([self._with_id("reply.paired", said.account)])])

        await self._ctx.db.write(record)
        return True

    async def _turn_away(self, address: str, said: Said) -> None:
        """Seldom, so that strangers cannot use up the rate that cards need."""
        now = time.monotonic()
        self._strangers = {known: at for known, at in self._strangers.items() if now - at < 60}
        if said.account not in self._strangers and len(self._strangers) < STRANGERS_PER_MINUTE:
            self._strangers[said.account] = now
            message = Message([self._with_id("reply.stranger", said.account)])
            await self._ctx.db.write(lambda tx: self._post(tx, address, said.place, [message]))
