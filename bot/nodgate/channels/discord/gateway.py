"""Discord's socket. hikari's own hides its gaps, and cannot be asked whether it is alive."""

import asyncio
import contextlib
import json
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator
from typing import Any, NamedTuple

import hikari

from nodgate.cards import escape
from nodgate.cards.text import code
from nodgate.channels.discord import events
from nodgate.channels.discord.api import Api
from nodgate.chat import markdown
from nodgate.chat.calls import Denied, cause
from nodgate.chat.connection import Connection, Link
from nodgate.chat.platform import Event, Message, Place, Skipped
from nodgate.chat.receiver import readable
from nodgate.delivery.errors import TryAgain, Undeliverable
from nodgate.delivery.pacing import Pacer, Rates

# The socket is closed after 120 frames in a minute.
HEARTBEATS = Rates(chat_gap=0.6)
RIVAL_SECONDS = 120
# Discord resets the token of a bot that has used up a day's 1,000 sessions.
SESSIONS_KEPT = 50

_DISPATCH, _HEARTBEAT, _IDENTIFY, _RESUME = 0, 1, 2, 6
_RECONNECT, _INVALID_SESSION, _HELLO, _ACK = 7, 9, 10, 11
_INTENTS = hikari.Intents.GUILDS | hikari.Intents.GUILD_MESSAGES | hikari.Intents.DM_MESSAGES
_EPOCH = 1_420_070_400_000
_ALREADY_ANSWERED = 40060
_UNREADABLE = (AttributeError, LookupError, TypeError, ValueError, hikari.UnrecognisedEntityError)
_RIVAL = "Another program answers this Discord bot's clicks. Stop it, or give nodgate a bot of its own."
_ENDPOINT = (
    "Discord sends clicks to the application's Interactions Endpoint URL. Clear it in the developer portal."
)


class _Session(NamedTuple):
    id: str
    url: str


class Gateway(Connection):
    close_code = 4000  # After 1000 the session could not be resumed.

    def __init__(self, api: Api, bot_id: str) -> None:
        super().__init__("Discord", api.url)
        self.forms: deque[tuple[str, str | None, str]] = deque(maxlen=500)
        self._api = api
        self._bot_id = bot_id
        self._session: _Session | None = None
        self._resuming: _Session | None = None
        self._handled: int | None = None
        """The number of the last event that is committed. Resuming repeats those after it."""
        self._interactions: deque[int] = deque(maxlen=500)
        self._rival_until = 0.0
        self._heartbeats = Pacer(HEARTBEATS)
        self._answers: set[asyncio.Task[None]] = set()

    async def address(self) -> str:
        with self._api.calling() as rest:
            await rest.fetch_application()
            gateway = await rest.fetch_gateway_bot_info()
        # Each session gets one try, so that whatever is wrong with it, the next socket starts afresh.
        self._resuming, self._session = self._session, None
        if not self._resuming and gateway.session_start_limit.remaining <= SESSIONS_KEPT:
            raise TryAgain("the bot has connected too often today, and waits so that its token is not reset")
        return f"{(self._resuming or gateway).url.rstrip('/')}/?v=10&encoding=json"

    async def look_for_others(self) -> None:
        if self.waiting or self.conflict:
            with self._api.calling() as rest:
                await rest.fetch_application()
        rival = _RIVAL if time.monotonic() < self._rival_until else None
        self.conflict = _ENDPOINT if self._api.endpoint else rival

    async def ping(self, link: Link) -> None:
        async with self._heartbeats.turn(""):
            await link.send(json.dumps({"op": _HEARTBEAT, "d": self._handled}))

    async def read(self, link: Link, frame: str | bytes) -> None:
        payload = json.loads(frame)
        if (op := payload["op"]) == _DISPATCH:
            try:
                await self._dispatch(link, payload["t"], payload["d"])
            except _UNREADABLE as failure:
                await self.deliver(Skipped(cause(failure)))
            self._handled = payload["s"]
        elif op == _HELLO:
            await link.send(json.dumps(self._greeting()))
        elif op == _ACK:
            link.pong.set()
        elif op == _HEARTBEAT:
            self.hurried.set()
        elif op in (_RECONNECT, _INVALID_SESSION):
            raise TryAgain("it asks for a new connection")

    def _greeting(self) -> dict[str, Any]:
        token = self._api.token
        if self._resuming:
            session = {"token": token, "session_id": self._resuming.id, "seq": self._handled}
            return {"op": _RESUME, "d": session}
        properties = {"os": sys.platform, "browser": "nodgate", "device": "nodgate"}
        return {"op": _IDENTIFY, "d": {"token": token, "intents": _INTENTS, "properties": properties}}

    async def _dispatch(self, link: Link, name: str, data: Any) -> None:
        with self._api.calling() as rest:
            models = rest.entity_factory
        if name == "READY":
            await self.read_back()  # A new session is told nothing of what was typed before it.
            self._session = _Session(data["session_id"], data["resume_gateway_url"])
            link.ready.set()
        elif name == "RESUMED":
            self._session = self._resuming
            link.ready.set()
        elif name == "MESSAGE_CREATE" and data["content"] and not data["author"].get("bot"):
            message = models.deserialize_message(data)
            await self.deliver(events.typed(message, self._bot_id, is_group="guild_id" in data))
        elif name == "INTERACTION_CREATE":
            await self._interact(models.deserialize_interaction(data))
        elif name == "GUILD_DELETE":
            await self.deliver(Skipped("a server is down or has removed the bot, so clicks there are lost"))

    async def history(self, place: Place, since: int) -> AsyncIterator[Event | None]:
        last_id = ((since - _EPOCH + 1) << 22) - 1
        with self._api.calling() as rest:
            async for message in rest.fetch_messages(await self._api.channel(place), after=last_id):
                yield readable(events.typed, message, self._bot_id, is_group=place.is_group)

    async def _interact(self, interaction: hikari.PartialInteraction) -> None:
        if interaction.id in self._interactions:
            return  # A second answer to it would look like another program's.
        if isinstance(interaction, events.Click):
            await self.deliver(events.pressed(interaction, self._bot_id, self.forms))
        elif isinstance(interaction, hikari.CommandInteraction):
            await self.deliver(said := events.slash_command(interaction))
            task = asyncio.create_task(self.answer(events.receipt(interaction), escape.line(said.text)))
            self._answers.add(task)
            task.add_done_callback(self._answers.discard)
        self._interactions.append(interaction.id)

    async def answer(self, receipt: str, text: str) -> None:
        """Only that person sees it. It is all code, since it may quote an agent."""
        with self.answering(receipt) as (rest, number, token):
            if not text:
                await rest.create_interaction_response(
                    number, token, hikari.ResponseType.DEFERRED_MESSAGE_UPDATE
                )
                return
            await rest.create_interaction_response(
                number,
                token,
                hikari.ResponseType.MESSAGE_CREATE,
                markdown.render(Message([code(text)])),
                flags=hikari.MessageFlag.EPHEMERAL | hikari.MessageFlag.SUPPRESS_EMBEDS,
            )

    @contextlib.contextmanager
    def answering(self, receipt: str) -> Iterator[tuple[hikari.api.RESTClient, int, str]]:
        """Every program that has the token gets every click, and Discord takes only the first answer."""
        number, _, token = receipt.partition("/")
        try:
            with self._api.calling() as rest:
                yield rest, int(number), token
        except (TryAgain, Undeliverable) as failure:
            if isinstance(failure, Denied) and failure.code == _ALREADY_ANSWERED:
                self._rival_until = time.monotonic() + RIVAL_SECONDS
                self.hurried.set()
