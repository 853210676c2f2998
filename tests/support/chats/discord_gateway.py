"""Discord's socket: sessions, heartbeats and events."""

import json
import secrets
import time
from dataclasses import dataclass, field

from support.chats import discord_objects as objects
from support.chats.sockets import SocketStandIn

PRIVILEGED = 1 << 1 | 1 << 8 | 1 << 15
GUILDS, GUILD_MESSAGES, DIRECT_MESSAGES = 1, 1 << 9, 1 << 12


@dataclass
class Session:
    intents: int
    sent: int = 0
    numbers: dict = field(default_factory=dict)
    """Of the updates that it was sent."""


class Gateway(SocketStandIn):
    """An update's frame is the event's name and data. A heartbeat's number shows what the bot has handled."""

    def __init__(self, bot_id):
        super().__init__(objects.token_of(bot_id))
        self.bot_id = bot_id
        self.sessions = {}
        self.sessions_left = 1000
        self.unanswered = {}
        """The interactions that still wait for their answer, by ID."""
        self._missed = []

    @property
    def gateway_url(self):
        return f"ws{self.url.removeprefix('http')}/socket"

    def admits(self, request):
        return (request.query.get("v"), request.query.get("encoding")) == ("10", "json")

    def greet(self, peer):
        peer.session, peer.times = None, []
        peer.send(json.dumps({"op": 10, "d": {"heartbeat_interval": 41250}}))

    def receive(self, peer, frame):
        now, payload = time.monotonic(), json.loads(frame)
        peer.times = [now, *(at for at in peer.times if now - at < 60)]
        op, data = payload["op"], payload["d"]
        if len(frame) > 4096:
            peer.send(4002)
        elif self.rate_limits and len(peer.times) > 120:
            peer.send(4008)
        elif op == 1:
            self._confirm_until(peer.session, data)
            self.pong(peer, json.dumps({"op": 11}))
        elif op not in (2, 6) or peer.session:
            peer.send(4005 if op in (2, 6) else 4001)
        elif data["token"] != self.token:
            peer.send(4004)
        elif op == 2:
            self._identify(peer, data)
        else:
            self._resume(peer, data)

    def _confirm_until(self, session, number):
        for update in list(self.updates) if session else ():
            if (
                session.numbers.get(update, float("inf")) <= (number or 0)
                and update.key not in self.unanswered
            ):
                self.updates.remove(update)

    def _identify(self, peer, data):
        if data["intents"] & PRIVILEGED or set(data["properties"]) != {"os", "browser", "device"}:
            return peer.send(4014)
        self.sessions_left -= 1
        # A new session gets nothing that was meant for an earlier one.
        self.updates[:] = [update for update in self.updates if update.peer or not update.sent_at]
        self._missed.clear()
        peer.session = self.sessions[session_id := secrets.token_hex(8)] = Session(data["intents"])
        self.tickets.append(session_id)
        ready = {"v": 10, "session_id": session_id, "resume_gateway_url": self.gateway_url, "guilds": []}
        ready |= {"user": objects.user(self.bot_id, bot=True), "application": {"id": self.bot_id, "flags": 0}}
        peer.send(self._numbered(peer, "READY", ready))
        return self.start_sending(peer)

    def _resume(self, peer, data):
        peer.session = self.sessions.get(data["session_id"])
        if not peer.session or data["seq"] > peer.session.sent:
            return peer.send(json.dumps({"op": 9, "d": False}))
        self._confirm_until(peer.session, data["seq"])
        self.start_sending(peer)
        while self._missed:
            self.push(*self._missed.pop(0), retried=True)
        return peer.send(self._numbered(peer, "RESUMED", {}))

    def _numbered(self, peer, name, data):
        peer.session.sent += 1
        return json.dumps({"op": 0, "t": name, "s": peer.session.sent, "d": data})

    def frames(self, peer, update):
        """Each event is followed by a request for a heartbeat, which Discord may make at any time."""
        name, data = update.frame
        messages = GUILD_MESSAGES if "guild_id" in data else DIRECT_MESSAGES
        intent = {"MESSAGE_CREATE": messages, "GUILD_DELETE": GUILDS}.get(name, 0)
        frames = [self._numbered(peer, name, data)] if peer.session.intents & intent == intent else []
        peer.session.numbers[update] = peer.session.sent
        return [*frames, json.dumps({"op": 1, "d": None})]

    def announce(self, message, *, unheard):
        """In an outage it reaches the bot only if that resumes its session."""
        event = message["id"], ("MESSAGE_CREATE", message)
        if unheard or (not self.listening and (self.down or self._faults["listen"])):
            return self._missed.append(event)
        return self.push(*event, retried=True)

    def garble(self):
        self.push(secrets.token_hex(4), ("INTERACTION_CREATE", {"type": 3}), retried=False)

    def refresh(self):
        for peer in self.listening:
            peer.ready = False
            peer.send(json.dumps({"op": 7, "d": None}))

    def change_token(self, token):
        self.token = token
        self.sessions.clear()
        for peer in self.peers:
            peer.ready = False
            peer.send(4004)
