"""The base of the stand-ins whose events come over a websocket, with HTTP beside it, all on loopback."""

import asyncio
import contextlib
import secrets
import time
from abc import abstractmethod
from dataclasses import dataclass, field
from unittest.mock import patch

from aiohttp import WSMsgType, web

from nodgate.chat import connection, receiver
from nodgate.delivery import dispatcher
from support.chats.driver import StandIn
from support.pacing import NO_GAPS

ACK_SECONDS = 3


class Pong(bytes):
    """The websocket's own."""


@dataclass(eq=False)
class Peer:
    """One socket of the bot's."""

    socket: web.WebSocketResponse
    request: web.Request
    ready: bool = False
    """Whether events are sent here."""
    outgoing: asyncio.Queue = field(default_factory=asyncio.Queue)

    def send(self, frame):
        """Text or bytes, in order. A number closes the socket with that code."""
        self.outgoing.put_nowait(frame)


@dataclass(eq=False)
class Update:
    key: str
    frame: object
    retried: bool
    """Whether the platform sends it again until it is acknowledged. It does not for a click."""
    peer: Peer | None = None
    sent_at: float = 0


class SocketStandIn(StandIn):
    refreshes_without_gap = False
    """Whether the platform keeps the old socket open while the bot opens the next."""

    def __init__(self, token):
        super().__init__(token)
        self.url = None
        self.peers = []
        self.tickets = []
        """Every secret that it has handed out. None may reach a log."""
        self.history = []
        """Every update, confirmed or not."""
        self.lost = []
        """The clicks for which a person saw an error."""
        self.history_seconds = 0
        """How long a page of a chat's history takes."""
        self.rate_limits = False
        self.throttled = 0
        """How many calls got a 429. Count them here."""
        self.on_confirm = lambda update: None
        self.accepting = asyncio.Event()
        """Clear it to keep handshakes waiting."""
        self.accepting.set()
        self._unused_tickets = set()
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._patches, self._unpaced, self._impatient = (contextlib.ExitStack() for _ in range(3))

    # What each platform supplies, besides what `StandIn` asks for.

    @abstractmethod
    def add_routes(self, router):
        """Its HTTP API. Sending, editing and uploading go through `attempt`."""

    @abstractmethod
    def greet(self, peer):
        """A socket has opened. Call `start_sending` once it may have events."""

    @abstractmethod
    def receive(self, peer, frame):
        """A frame from the bot. Call `confirm` for an acknowledgement, and `pong` for the platform's ping."""

    @abstractmethod
    def too_many_requests(self, seconds):
        """The platform's response that asks for a pause."""

    @abstractmethod
    def refresh(self):
        """Ask the bot to move to a new socket, in the platform's way."""

    @abstractmethod
    def refuse_files(self):
        """Uploads fail for good from now on."""

    def frames(self, peer, update):
        """What goes over the wire for an update."""
        return [update.frame]

    def all_rates(self):
        """Each `Rates` of the adapter's."""
        return [self.limits.rates]

    async def __aenter__(self):
        app = web.Application(client_max_size=51 * 2**20, middlewares=[self._slow_history])
        app.router.add_get("/socket", self._serve_socket)
        app.router.add_get("/socket/", self._serve_socket)
        self.add_routes(app.router)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        for module in (connection, receiver, dispatcher):
            self._patches.enter_context(patch.object(module, "backoff", lambda failures: 0.03))
        for rates in self.all_rates():
            self._unpaced.enter_context(patch.multiple(rates, **NO_GAPS))
        return self

    async def __aexit__(self, *_):
        with self._patches, self._unpaced, self._impatient:
            self.drop_sockets()
            await self._runner.cleanup()

    def use_real_rates(self):
        """On both sides."""
        self._unpaced.close()
        self.rate_limits = True

    # HTTP.

    @web.middleware
    async def _slow_history(self, request, handler):
        if request.path.endswith(".history") or (
            request.method == "GET" and request.path.endswith("/messages")
        ):
            await asyncio.sleep(self.history_seconds)
        return await handler(request)

    async def attempt(self, action, request, work):
        """The response of `work()`, unless a fault is due. Besides the usual ones there is "rate_limit"."""
        fault = self._next_fault(action)
        if fault == "hang":
            self.hanging = True
            await asyncio.Future()
        if fault == "rate_limit":
            self.throttled += 1
            return self.too_many_requests(0)
        if fault != "drop":
            await self._wait_while_busy()
            response = work()
        if fault:
            request.transport.abort()
            raise asyncio.CancelledError
        return response

    def _next_fault(self, action):
        return "drop" if self.down else self._faults[action].pop(0) if self._faults[action] else None

    # The socket.

    def socket_url(self):
        """Good for one socket."""
        self.tickets.append(ticket := secrets.token_hex(12))
        self._unused_tickets.add(ticket)
        return f"ws{self.url.removeprefix('http')}/socket?ticket={ticket}"

    def admits(self, request):
        """A platform with no tickets overrides this."""
        known = request.query.get("ticket") in self._unused_tickets
        self._unused_tickets.discard(request.query.get("ticket"))
        return known

    async def _serve_socket(self, request):
        await self.accepting.wait()
        if not self.admits(request):
            return web.Response(status=401)
        if self._next_fault("listen"):
            return web.Response(status=503)
        peer = Peer(web.WebSocketResponse(autoping=False, timeout=0.05), request)
        await peer.socket.prepare(request)
        self.peers.append(peer)
        writing = asyncio.create_task(self._write(peer))
        try:
            self.greet(peer)
            async for frame in peer.socket:
                if frame.type == WSMsgType.PING:
                    self.pong(peer, Pong(frame.data))
                elif frame.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                    self.receive(peer, frame.data)
        finally:
            writing.cancel()
            self._forget(peer)
        return peer.socket

    async def _write(self, peer):
        with contextlib.suppress(ConnectionError):
            while True:
                frame = await peer.outgoing.get()
                await self._flowing.wait()
                if isinstance(frame, int):
                    await asyncio.shield(peer.socket.close(code=frame))
                elif isinstance(frame, Pong):
                    await peer.socket.pong(frame)
                else:
                    await (peer.socket.send_str if isinstance(frame, str) else peer.socket.send_bytes)(frame)

    def _forget(self, peer):
        if peer not in self.peers:
            return
        self.peers.remove(peer)
        for update in [update for update in self.updates if update.peer is peer]:
            update.peer = None
            if not update.retried:
                self._lose(update)
        self._dispatch()

    def _lose(self, update):
        self.updates.remove(update)
        self.lost.append(update)

    def pong(self, peer, frame):
        """Answer a ping. A stalled network recovers here, unless more hangs are due."""
        if "hang" not in self._faults["listen"]:
            self._flow()
            peer.send(frame)

    def _flow(self):
        self.hanging = False
        self._flowing.set()

    def start_sending(self, peer):
        peer.ready = True
        self._dispatch()

    @property
    def listening(self):
        return [peer for peer in self.peers if peer.ready]

    def push(self, key, frame, *, retried):
        """A click in an outage is lost. One that is merely quicker than the bot's start waits for it."""
        self.updates.append(update := Update(key, frame, retried))
        self.history.append(update)
        if not (retried or self.listening) and (self.down or self._faults["listen"]):
            self._lose(update)
        self._dispatch()
        return update

    def _dispatch(self):
        for update in list(self.updates):
            if update.peer is None and self.listening:
                update.peer, update.sent_at = self.listening[-1], time.monotonic()
                for frame in self.frames(update.peer, update):
                    update.peer.send(frame)

    def confirm(self, key):
        """Returns the update, unless none with that key is waiting for it."""
        update = next((update for update in self.updates if update.key == key and update.peer), None)
        if update:
            self.updates.remove(update)
            # Only with the real rates, or a busy machine would fail tests.
            late = self.rate_limits and time.monotonic() - update.sent_at > ACK_SECONDS
            self.lost += [update] * (late and not update.retried)
            self.on_confirm(update)
        return update

    def repeat(self, update):
        self.push(update.key, update.frame, retried=update.retried)

    # Faults.

    def drop_sockets(self):
        for peer in self.peers:
            peer.ready = False
        for peer in list(self.peers):
            self._forget(peer)
            if peer.request.transport:
                peer.request.transport.abort()

    def fail(self, action, fault, times=1):
        """For "listen", the first fault strikes the open socket, and the others each new one.

        A socket that hangs once delivers nothing until the next ping. If it hangs more, it never does.
        """
        strikes_now = action == "listen" and bool(self.peers)
        super().fail(action, fault, times - strikes_now)
        if strikes_now and fault == "hang":
            self.hanging = True
            self._flowing.clear()
            if times > 1:
                self._impatient.enter_context(patch.object(connection, "PONG_SECONDS", 0.1))
        elif strikes_now:
            self.drop_sockets()

    def mend(self):
        super().mend()
        self._impatient.close()
        self._flow()

    async def tap(self, message, label=None, **how):
        await self.until(lambda: self.listening)
        return await super().tap(message, label, **how)
