"""The real desk beside a model of it. Each step is a few answers that race, and restarts come between."""

import asyncio
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from nodgate import NodgateError
from nodgate.core.request import Request
from nodgate.protocol.audit import Verified
from support.world import World, write_config

PEOPLE = {"ann": 1, "bob": 2, "cy": 3, "outsider": 4}
MEMBERS = ["ann", "bob", "cy"]
POLICY = f"""
timeout = 1000
[chains.veto]
required_approvals = 2
approvers = {MEMBERS}
[chains.majority]
required_approvals = 2
approvers = {MEMBERS}
any_can_reject = false
"""


@dataclass
class Call:
    id: str
    tool: str
    deadline: int
    requester: str | None
    status: str = "pending"
    voters: set = field(default_factory=set)
    seats: dict = field(default_factory=dict)
    spend_by: int = 0
    spent_with: str | None = None


class Model:
    """Each method says whether the service should accept that step."""

    def __init__(self):
        self.calls, self.lent, self.now, self.stopped = [], {}, 0, False

    def _end(self, call, status):
        call.status, call.spend_by = status, (self.now + 300) * (status == "approved")

    def _stands_for(self, person):
        return [
            name for name in (person, *(n for n in PEOPLE if self.lent.get(n) == person)) if name in MEMBERS
        ]

    def _seat(self, call, person):
        return next(
            (n for n in self._stands_for(person) if n not in call.seats and n != call.requester), None
        )

    def _may_vote(self, call, person, yes):
        if call.status != "pending" or person in call.voters or (yes and person == call.requester):
            return False
        veto = not yes and call.tool == "veto" and self._stands_for(person)
        return bool(call.tool == "plain" or veto or self._seat(call, person))

    def _out_of_reach(self, call, voters, seats):
        free = set(MEMBERS) - voters - set(seats) - {call.requester}
        return sum(seats.values()) + len(free) < 2

    def vote(self, call, person, yes):
        if not self._may_vote(call, person, yes):
            return False
        if seat := self._seat(call, person):
            call.seats[seat] = yes
        call.voters.add(person)
        if yes and (call.tool == "plain" or sum(call.seats.values()) >= 2):
            self._end(call, "approved")
        elif not yes and (call.tool != "majority" or self._out_of_reach(call, call.voters, call.seats)):
            self._end(call, "denied")
        return True

    def may_edit(self, call, person):
        if not self._may_vote(call, person, True):
            return False
        after = call.seats | {self._seat(call, person): False}
        return call.tool != "majority" or self._out_of_reach(call, call.voters | {person}, after)

    def cancel(self, call):
        if call.status == "pending":
            call.status = "cancelled"
        return call.status == "cancelled"

    def consume(self, call, key):
        if call.spent_with is None and self.now < call.spend_by:
            call.spent_with = key
        return call.spent_with == key

    def stop(self):
        self.stopped = True
        for call in self.calls:
            self._end(call, "denied" if call.status == "pending" else call.status)
            call.spend_by = 0
        return True

    def advance(self, seconds):
        self.now += seconds
        for call in self.calls:
            if call.status == "pending" and self.now >= call.deadline:
                call.status = "expired"


PERSON = st.sampled_from(list(PEOPLE))
RECENT = st.integers(0, 2)
STEP = st.one_of(
    st.tuples(st.sampled_from(["approve"] * 4 + ["reject"]), PERSON),
    st.tuples(st.just("approve"), PERSON),
    st.tuples(st.just("consume"), st.sampled_from(["first", "second"])),
    st.tuples(st.sampled_from(["consume"] * 4 + ["cancel", "stop"]), st.just("third")),
)


class Lifecycle(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.runner, self.model = tempfile.TemporaryDirectory(), asyncio.Runner(), Model()
        config = write_config(Path(self.folder.name), POLICY, approvers=PEOPLE, server={"listen": False})
        self.world = self.runner.run(World(config).start())

    def teardown(self):
        verified = self.runner.run(self.world.operator.call("verify", Verified))
        events = self.runner.run(self.world.events())
        self.runner.run(self.world.close())
        self.runner.close()
        self.folder.cleanup()
        assert verified.fault is None
        for call in self.model.calls:
            story = [event.type for event in events if event.request_id == call.id]
            assert sum(kind in ("approved", "denied", "expired", "cancelled") for kind in story) <= 1
            assert story.count("consumed") == (call.spent_with is not None)

    def recent(self, index):
        return self.model.calls[-1 - index % len(self.model.calls)]

    @initialize(tool=st.sampled_from(["plain", "veto", "majority"]))
    def first(self, tool):
        self.submit(tool, None)

    @rule(tool=st.sampled_from(["plain", "veto", "majority"]), requester=st.sampled_from([None, None, "ann"]))
    def submit(self, tool, requester):
        request = self.runner.run(self.world.gate.submit(tool, on_behalf_of=requester, accept_edits=True))
        status = "denied" if self.model.stopped else "pending"
        self.model.calls.append(Call(request.id, tool, self.model.now + 1000, requester, status))

    @rule(index=RECENT, steps=st.lists(STEP, min_size=1, max_size=6))
    def race(self, index, steps):
        """They reach the writer in one turn of the loop, and so share a transaction."""
        call, model, world = self.recent(index), self.model, self.world

        async def attempt(action, who):
            if action == "consume":
                return await world.transports["default"].call("consume", Request, {"id": call.id, "key": who})
            if action in ("cancel", "stop"):
                return await (world.gate.cancel(call.id) if action == "cancel" else world.operator.stop())
            return await getattr(await world.approver(who), action)(call.id)

        async def together():
            return await asyncio.gather(*(attempt(*step) for step in steps), return_exceptions=True)

        for (action, who), result in zip(steps, self.runner.run(together()), strict=True):
            assert isinstance(result, Request | NodgateError | None), result
            match action:
                case "approve" | "reject":
                    expected = model.vote(call, who, action == "approve")
                case "consume":
                    expected = model.consume(call, who)
                case _:
                    expected = model.cancel(call) if action == "cancel" else model.stop()
            assert expected != isinstance(result, NodgateError), (action, who, result)

    @rule(index=RECENT, person=PERSON)
    def edit(self, index, person):
        call, model = self.recent(index), self.model
        editor = self.runner.run(self.world.approver(person))
        try:
            successor = self.runner.run(editor.edit(call.id, {"n": len(model.calls)}))
        except NodgateError:
            assert not model.may_edit(call, person)
        else:
            assert model.may_edit(call, person)
            call.status = "denied"
            model.calls.append(Call(successor.id, call.tool, model.now + 1000, call.requester))
            model.vote(model.calls[-1], person, True)

    @rule(lender=st.sampled_from(MEMBERS), holder=st.none() | PERSON)
    def delegate(self, lender, holder):
        if holder != lender:
            self.runner.run(self.runner.run(self.world.approver(lender)).delegate(holder, "30d"))
            self.model.lent[lender] = holder

    @rule()
    def resume(self):
        self.runner.run(self.world.operator.resume())
        self.model.stopped = False

    # No sum of these comes within a minute under a deadline, so the real time that a run takes never matters.
    @rule(seconds=st.sampled_from([100, 300, 1000]), run_timers=st.booleans(), restart=st.booleans())
    def time_passes(self, seconds, run_timers, restart):
        self.runner.run(self.world.advance(seconds, run_timers=run_timers))
        self.model.advance(seconds)
        if restart:
            self.restart()

    @rule()
    def restart(self):
        self.runner.run(self.world.restart())

    @invariant()
    def the_desk_agrees_with_the_model(self):
        # Reading would store an expiry, and leave none for an answer to meet.
        for call in (call for call in self.model.calls if call.status != "expired"):
            request = self.runner.run(self.world.operator.get(call.id))
            assert (request.status, request.consume_key) == (call.status, call.spent_with)
            if request.status == "approved":
                signers = request.approver.split(", ")
                assert (
                    len(set(signers)) >= (1 if call.tool == "plain" else 2) and call.requester not in signers
                )


TestLifecycle = Lifecycle.TestCase
TestLifecycle.settings = settings(max_examples=40, stateful_step_count=25)
