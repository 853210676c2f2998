"""A real service in a scratch folder, on a clock that the test moves."""

import asyncio
import pickle
import re
import time
import tomllib
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from unittest.mock import patch

import tomlkit

from nodgate import Approver, Gate, app
from nodgate.client.local import Local
from nodgate.client.remote import Remote
from nodgate.config import load, locate
from nodgate.core import times
from nodgate.core.actor import OPERATOR, SERVICE, Actor
from nodgate.core.history.audit import Event
from nodgate.protocol.accounts import Credential
from nodgate.service import timers
from nodgate.service.accounts import agents, handovers
from nodgate.service.outbox import notices

ADMIN, LEAD, THIRD, STRANGER, GROUP = 111, 222, 333, 999, -100123
TEAM = {"admin": ADMIN, "lead": LEAD, "third": THIRD}


class Clock:
    def __init__(self):
        self.offset = 0

    def __call__(self):
        return times.now() + self.offset


def merge(base, more):
    for key, value in more.items():
        base[key] = merge(base.get(key, {}), value) if isinstance(value, dict) else value
    return base


def _database_in(config):
    """A file that is written again, as for a reload, keeps its database."""
    found = config.exists() and re.search(r'^database = "(.*)"', config.read_text("utf-8"), re.MULTILINE)
    return found and found[1]


@cache
def _as_toml(pickled):
    """Many tests have the same config, and tomlkit is slow."""
    return tomlkit.dumps(pickle.loads(pickled))


def write_config(folder, policy="", *, telegram=None, chats=(), approvers=None, database=None, **tables):
    """`policy` is TOML for the inside of [security.approval], such as `[tools.refund]`.

    Each approver gets an account on each of the `chats`, unless they come as a table of their accounts.
    """
    chats = [telegram, *chats] if telegram else chats

    def accounts(who):
        if isinstance(who, dict):
            return who
        return {f"{chat.name}_id": chat.id(who) for chat in chats} or {"telegram_id": who}

    config = {
        "server": {"listen": "127.0.0.1:0", "state_dir": "state"},
        "approvers": {name: accounts(who) for name, who in (approvers or {"admin": ADMIN}).items()},
        "security": {"approval": {"notification": {"channels": [*(chat.name for chat in chats), "cli"]}}},
    }
    folder.mkdir(parents=True, exist_ok=True)
    if database := database or _database_in(folder / "config.toml"):
        config["server"]["database"] = database
    for chat in chats:
        token_file = "bot.token" if chat is chats[0] else f"{chat.name}.token"
        (folder / token_file).write_text(chat.token)
        config[chat.name] = chat.table() | {chat.token_key: token_file}
        for key, token in chat.other_tokens().items():
            (folder / f"{key}.token").write_text(token)
            config[chat.name][key] = f"{key}.token"
    merge(config["security"]["approval"], tomllib.loads(policy))
    if group := tables.pop("group", None):
        config["telegram"] |= group
    (folder / "config.toml").write_text(_as_toml(pickle.dumps(merge(config, tables))), "utf-8")
    return folder / "config.toml"


async def pause_after(waited):
    """Between two looks. A long wait is for another process, which polling would only slow."""
    await asyncio.sleep(min(0.005 + waited / 20, 0.05))


async def until(condition, seconds=20):
    """Wait for a condition, plain or async, and return its value."""
    began = time.monotonic()
    while not (result := await value if asyncio.iscoroutine(value := condition()) else value):
        waited = time.monotonic() - began
        assert waited < seconds, "The condition never held."
        await pause_after(waited)
    return result


class World:
    """`gate` is the default agent and `operator` the operator, embedded or, with `remote`, over HTTP."""

    def __init__(self, config, remote=False):
        self.config = config
        self.remote = remote
        self.clock = Clock()
        self.state = config.parent / "state"
        self.transports = {}
        """By agent, for calls that a `Gate` would not make."""
        self._service = AsyncExitStack()
        self._clients = AsyncExitStack()

    async def start(self):
        running = app.running(load.load(self.config), terminal=False, skew=lambda: self.clock.offset)
        self.service = await self._service.enter_async_context(running)
        self.ctx, self.url = self.service.ctx, self.service.url
        if self.remote:
            self.gate = await self._connect("default", config=self.config)
            self.operator = await self._clients.enter_async_context(Approver.connect(config=self.config))
        else:
            self.gate, self.operator = await self.agent("default"), Approver(Local(self.ctx, OPERATOR))
        return self

    async def stop(self):
        await self._service.aclose()

    async def restart(self):
        await self.stop()
        return await self.start()

    async def close(self):
        await self._clients.aclose()
        await self.stop()

    async def _connect(self, name, url=None, token=None, config=None):
        self.transports[name] = Remote(url, token, config, locate.AGENT_TOKEN_FILE, patience=30)
        return await self._clients.enter_async_context(Gate(self.transports[name]))

    async def agent(self, name):
        if self.remote:
            return await self._connect(name, self.url, await self.agent_token(name))
        agent = await self.ctx.write(agents.ensure, SERVICE, name)
        self.transports[name] = Local(self.ctx, Actor("agent", agent.id))
        return Gate(self.transports[name])

    async def approver(self, name="admin"):
        if self.remote:
            return await self._clients.enter_async_context(
                Approver.connect(self.url, await self.approver_token(name))
            )
        return Approver(Local(self.ctx, Actor("approver", name)))

    async def agent_token(self, name):
        return (await self.operator.call("add_agent", Credential, name=name)).token

    async def approver_token(self, name):
        return (await self.handed_over("approver_token", Credential, name)).token

    async def handed_over(self, operation, gives, name):
        """Someone with a chat consents first, with no card in it."""
        await self.ctx.db.write(
            lambda tx: [
                handovers._PERMIT.put(tx, what, name, value=True)
                for what in ("token", "invitation", "authenticator")
            ]
        )
        try:
            return await self.operator.call(operation, gives, name=name)
        finally:
            await self.ctx.db.write(lambda tx: handovers.forget(tx, name))

    def token(self, role):
        """That of the "operator", or of the default "agent"."""
        return (self.state / f"{role}.token").read_text().strip()

    async def advance(self, seconds, *, run_timers=True):
        self.clock.offset += int(seconds * 1000)
        if run_timers:
            await timers.sweep(self.ctx)

    def sleep(self, seconds):
        """As a closed laptop: that much time has passed, and nothing has run in it."""
        self.clock.offset += int(seconds * 1000)
        self.ctx.uptime.ticked_at -= seconds

    async def pending(self, count=1):
        """The waiting requests, once there are that many."""

        async def enough():
            return waiting if len(waiting := await self.operator.pending()) >= count else None

        return await until(enough)

    async def channel_is(self, chat, state):
        async def reached():
            channel = (await self.operator.status()).channels[chat.name]
            return channel if channel.state == state else None

        return await until(reached)

    @asynccontextmanager
    async def until_watched(self, *topics):
        """Ends once the tasks that were started inside it wait for all these topics."""
        with patch.object(self.ctx.waiters, "watch", wraps=self.ctx.waiters.watch) as watch:
            yield
            await until(lambda: {topic for call in watch.call_args_list for topic in call.args} >= {*topics})

    async def all_sent(self):
        """Wait until all that is due has been sent, and recorded as sent."""

        async def empty():
            return not await notices.destinations(self.ctx.db)

        await until(empty)

    async def events(self, request=None):
        if request:
            return await self.operator.call("story", list[Event], id=getattr(request, "id", request))
        return await self.operator.call("events", list[Event])
