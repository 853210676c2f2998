"""Socket Mode. An envelope is acknowledged only after it has been handled."""

import json
import time
from collections.abc import AsyncIterator

from nodgate.channels.slack import events
from nodgate.channels.slack.api import Api, Identity
from nodgate.channels.slack.markup import Json
from nodgate.chat.calls import Denied, Refused
from nodgate.chat.connection import Connection, Link
from nodgate.chat.platform import Event, Place, RateLimited
from nodgate.chat.receiver import readable
from nodgate.delivery.errors import TryAgain, Undeliverable

# Slack tells how many sockets an app has only to a new one, and gives out about one a minute.
RECOUNT_SECONDS = 300.0
SOONEST_RECOUNT_SECONDS = 60.0

_CONFLICT = (
    "Another program is connected to this Slack app, and takes some of the clicks. Stop it, or give it "
    "an app of its own. After a crash or an outage, Slack may count a dead connection for a while."
)


class SocketMode(Connection):
    me: Identity

    def __init__(self, api: Api) -> None:
        super().__init__("Slack", api.url)
        self._api = api
        self._tried_at = time.monotonic()
        api.on_refusal = self.refresh  # The socket has a token of its own, so it may not know.

    async def address(self) -> str:
        self._tried_at, self.counted = time.monotonic(), False
        try:
            self.me = await self._api.identity()
        except Denied as denied:
            raise Refused(f"{denied}.") from None
        return await self._api.socket_url()

    async def look_for_others(self) -> None:
        urgent = self.conflict or self.waiting
        if time.monotonic() - self._tried_at > (SOONEST_RECOUNT_SECONDS if urgent else RECOUNT_SECONDS):
            self.refresh()

    async def read(self, link: Link, frame: str | bytes) -> None:
        envelope = json.loads(frame)
        if envelope["type"] == "hello":
            await self._greeted(link, envelope)
        elif envelope["type"] == "disconnect":
            self._dismissed(link, envelope["reason"])
        elif "envelope_id" in envelope:
            await self._take(link, envelope)

    async def _greeted(self, link: Link, hello: Json) -> None:
        # Each token would work alone, and the clicks would never come.
        if hello["connection_info"]["app_id"] != self.me.app:
            raise Refused("The two Slack tokens are of different apps. Run `nodgate init --channel slack`.")
        ours = sum(not link.reading.done() for link in self.links)
        self.conflict = _CONFLICT if hello["num_connections"] > ours else None
        self.counted = True
        if ours == 1:  # Slack would send a "!stop" from an outage only minutes later, if at all.
            await self.read_back()
        link.ready.set()

    async def history(self, place: Place, since: int) -> AsyncIterator[Event | None]:
        """Outside threads."""
        oldest = f"{(since + 1) / 1000:.6f}"
        try:
            with self._api.calling() as client:
                channel = await self._api.channel(place)
                pages = await client.conversations_history(channel=channel, oldest=oldest, limit=200)
                async for page in pages:
                    for message in page["messages"]:
                        yield readable(events.said, self.me, message | {"channel": channel})
        except RateLimited as limit:  # A large team would never get through.
            raise Undeliverable(str(limit)) from None

    def _dismissed(self, link: Link, reason: str) -> None:
        if reason == "link_disabled":
            raise Refused("Socket Mode is off in the Slack app's settings. Turn it on.")
        if reason == "too_many_websockets":
            raise TryAgain("the app has too many connections")
        if link is self.links[-1]:
            self.refresh()

    async def _take(self, link: Link, envelope: Json) -> None:
        await self.deliver(readable(events.read, self.me, envelope))
        await link.send(json.dumps({"envelope_id": envelope["envelope_id"]}))
        if envelope.get("payload", {}).get("event", {}).get("type") in ("tokens_revoked", "app_uninstalled"):
            self.refresh()  # Which tries the tokens.
