"""Agents and people at work while faults strike. The seed fixes who does what, and not the timing."""

import asyncio
import itertools
import re
import time
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from random import Random

import aiohttp

from faults import injections
from faults.agents import PATIENCE, CalledBack, Native, Protocol
from faults.ledger import Call, Ledger
from faults.people import Person
from faults.receiver import Receiver
from faults.service import Service
from faults.slack_phones import SlackPhones
from faults.telegram_phones import TelegramPhones
from nodgate import Approver, Gate, NodgateError
from nodgate.cli.verification import verified
from nodgate.core.history.audit import Event
from nodgate.protocol.accounts import Credential
from support import postgres
from support.world import ADMIN, LEAD, until, write_config

POLICY = """
timeout = 3600
tools.read.policy = "auto_approve"
tools.wipe.policy = "always_deny"
tools.deploy = {policy = "require_approval", approvers = ["admin"]}
chains.release = {required_approvals = 2, approvers = ["admin", "lead"]}
"""
TEAM = {"admin": ADMIN, "lead": LEAD}
# How often, the tool, and who does what, all at once.
PLOTS = [
    (66, "read", []),
    (2, "wipe", []),
    (12, "deploy", ["admin approve"]),
    (5, "deploy", ["admin reject"]),
    (4, "deploy", ["admin approve", "admin reject", "admin approve"]),
    (3, "deploy", ["admin approve", "agent cancel"]),
    (2, "deploy", []),
    (3, "release", ["admin approve", "lead approve"]),
    (2, "release", ["admin approve", "lead reject"]),
    (1, "release", ["lead approve", "lead approve"]),
]
WAYS = {Person.by_http: 6, Person.by_tap: 3, Person.by_command: 0.7, Person.by_batch: 0.3}
AT_ONCE = 100
_UNEXPECTED = re.compile(r"^CRITICAL .*|^ERROR (?:Exchange|An update|Task|Error).*", re.MULTILINE)


@dataclass(frozen=True)
class Plan:
    seed: int
    requests: int
    kills: int
    others: int
    """How often each of the other faults strikes."""
    postgres: bool = False
    """Two nodes on a cluster of their own, in place of one on SQLite."""
    slack: bool = False
    """Beside Telegram."""
    freezes: tuple = (0.5, 3, 7, 35)
    """In seconds: past the write lock's limit, past the lease and what counts as a sleep, and past a poll."""

    @property
    def faults(self):
        return injections.ON_POSTGRES if self.postgres else injections.ON_SQLITE


class Run:
    def __init__(self, folder, plan):
        self.plan = plan
        self.ledger = Ledger()
        self.pruned_until = None
        self._folder = folder
        self._schedule, self._striking = defaultdict(list), set()
        self._turns = defaultdict(asyncio.Lock)
        self._numbers = itertools.count()
        self._consents = set()
        chance = Random(plan.seed)
        for fault in [injections.kill] * plan.kills + [*plan.faults] * plan.others:
            self._schedule[chance.randrange(plan.requests)].append((fault, Random(chance.random())))

    async def play(self, seconds, patience):
        """No call is begun after so many seconds, and none may take over `patience`. Returns the ledger."""
        self._patience = patience
        async with AsyncExitStack() as stack:
            await self._set_up(stack.enter_async_context)
            deadline = time.monotonic() + seconds
            async with asyncio.TaskGroup() as self._tasks:
                for _ in range(AT_ONCE):
                    self._tasks.create_task(self._work(deadline))
            await self._wind_up()
        return self.ledger

    async def _start_service(self, enter):
        kinds, names, database = [TelegramPhones, *[SlackPhones] * self.plan.slack], "a", None
        self.platforms = [await enter(kind(self.ledger)) for kind in kinds]
        if self.plan.postgres:
            self.cluster = await enter(postgres.cluster())
            self.relay = await enter(postgres.Relay(self.cluster.url))
            names, database = "ab", self.relay.url
        self.receiver = await enter(Receiver(self.ledger))
        settings = {"chats": self.platforms, "approvers": TEAM, "database": database}
        settings["server"] = {"webhook_origins": [self.receiver.origin]}
        configs = [write_config(self._folder / name, POLICY, **settings) for name in names]
        self.service = await enter(Service(self._folder, configs, Random(self.plan.seed)))
        await self.service.start()

    async def _set_up(self, enter):
        await self._start_service(enter)
        service = self.service

        def client(kind, token):
            return enter(kind.connect(service.url, token, patience=PATIENCE))

        async def token(operation, name):
            return (await self.operator.call(operation, Credential, name=name)).token

        operator_token = (service.nodes[0].state / "operator.token").read_text().strip()
        self.operator, self._people = await client(Approver, operator_token), {}
        for name, who in TEAM.items():
            await self._consent_to_token(name, who)
            approver = await client(Approver, await token("approver_token", name))
            self._people[name] = [Person(name, who, approver, each, self.ledger) for each in self.platforms]
        session = await enter(aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)))
        self._agents = [Native(await client(Gate, await token("add_agent", f"agent{n}"))) for n in range(4)]
        self._agents.append(Protocol(session, service.url, await token("add_agent", "plain")))
        self._agents.append(await CalledBack.provision(session, service.url, operator_token, self.receiver))
        self.ledger.counts.clear()

    async def _consent_to_token(self, name, who):
        with suppress(NodgateError):
            await self.operator.call("approver_token", Credential, name=name)
        [request], phones = await self.operator.pending(), self.platforms[0]
        self._consents.add(request.id)
        yes = f"approve:{request.code}"
        await phones.deliver_tap(name, await until(lambda: phones.showing(who, yes)), yes, late=False)

    async def _work(self, deadline):
        """Goes on past the last request while a fault lasts, so that none strikes an idle service."""
        for number in self._numbers:
            if self.ledger.broken or time.monotonic() > deadline:
                return
            if number >= self.plan.requests and not self._striking:
                return
            for fault, chance in self._schedule.pop(number, ()):
                self._striking.add(strike := self._tasks.create_task(self._strike(fault, chance)))
                strike.add_done_callback(self._striking.discard)
            try:
                async with asyncio.timeout(self._patience):
                    await self._one_call(number)
            except Exception as error:  # It hung, or was refused although the fault had passed.
                call = self.ledger.calls[f"call-{number}"]
                self.ledger.expect(False, "A call did not end as it should", (error, call))

    async def _strike(self, fault, chance):
        async with self._turns[fault]:
            if fault in (injections.kill, injections.database_crash):
                await self._note_head()
            felt = await fault(self, chance)
            self.ledger.counts[fault.__name__.replace("_", " ") + ("" if felt else ", unfelt")] += 1

    @asynccontextmanager
    async def a_node(self, chance):
        """One that runs, and that nothing else kills or freezes meanwhile."""
        async with self._turns[node := chance.choice(self.service.nodes)]:
            yield node

    async def _note_head(self):
        status = await self.operator.status()
        self.ledger.heads[status.audit_seq] = status.audit_head

    async def _one_call(self, number):
        chance, name = Random(f"{self.plan.seed}:{number}"), f"call-{number}"
        [(_, tool, moves)] = chance.choices(PLOTS, [weight for weight, *_ in PLOTS])
        call = self.ledger.calls[name] = Call(name, tool, {"n": number, "text": "é" * chance.randrange(60)})
        agent, code, request_id, ended = chance.choice(self._agents), None, None, asyncio.Event()
        # Where no quorum will come, the deadline must end it. Elsewhere it sometimes races the answer.
        hopeless = len(set(moves)) < {"deploy": 1, "release": 2}.get(tool, 0)
        timeout = chance.choice([1, 2]) if hopeless or chance.random() < 0.05 else 3600

        async def consume(request_id):
            if consumed := await agent.consume(call, timeout, request_id):
                arguments, report = consumed
                self.ledger.run(call, code, arguments)
                await report(outcome := "failed" if number % 10 == 0 else "succeeded")
                call.outcome = outcome
            ended.set()

        async with asyncio.TaskGroup() as together:
            if tool in ("deploy", "release"):
                call.ids.add(request_id := await agent.submit(call, timeout))
                code = (await self.operator.get(request_id)).code
            for who, action in map(str.split, moves):
                if who == "agent":
                    together.create_task(self._cancel(agent, call, request_id, chance.random() / 30))
                else:
                    [way] = chance.choices(list(WAYS), WAYS.values())
                    together.create_task(way(chance.choice(self._people[who]), code, action, ended))
            together.create_task(consume(request_id))
            if chance.random() < (0.3 if code else 0.05):
                together.create_task(consume(None))  # A rerun of the agent, with the same key.
        if chance.random() < 0.03:
            await consume(None)

    async def _cancel(self, agent, call, request_id, delay):
        await asyncio.sleep(delay)
        try:
            call.statuses |= {await agent.cancel(request_id)} - {None}
        except NodgateError as refusal:
            assert refusal.code == "already_terminal", refusal

    async def _wind_up(self):
        """One more kill, and then all that is checked comes from the disk."""
        ledger, operator = self.ledger, self.operator
        for phones in self.platforms:
            phones.mend()
        await self._note_head()
        await self.service.kill()
        self.service.change(skew=self.service.conditions["skew"] + 2 * 86400_000)
        await self.service.start()
        await operator.pending()
        await self._tap_what_has_buttons()
        events = []
        stored = [request for request in await operator.history(10**9) if request.id not in self._consents]
        while page := await operator.call("events", list[Event], after=len(events)):
            events += page
        ledger.compare(stored, events)
        ledger.expect(not (fault := (await verified(operator)).fault), "The audit log does not verify", fault)
        for node in self.service.nodes:
            for line in _UNEXPECTED.findall(node.log.read_text("utf-8"))[:10]:
                ledger.expect(False, f"{node.log} reports a bug", line)
        ledger.counts.update({"requests": len(stored), "events": len(events), **self.service.felt})

    async def _tap_what_has_buttons(self):
        taps = [tap for accounts in self._people.values() for each in accounts for tap in each.late_taps()]
        with suppress(TimeoutError):
            async with asyncio.timeout(self._patience + len(taps)):
                await asyncio.gather(*taps)
                return
        waiting = {phones.name: len(phones.updates) for phones in self.platforms}
        self.ledger.expect(False, "The bot stopped listening", waiting)
