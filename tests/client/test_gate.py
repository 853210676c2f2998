"""The agent's interface, the same embedded and remote."""

import asyncio
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from nodgate import NodgateError, Request
from nodgate.client import waiting
from nodgate.core import ids
from support.world import until

POLICY = """
[tools.read]
policy = "auto_approve"
[tools.wipe]
policy = "always_deny"
why = "Ask the storage team."
[tools.slow]
timeout = "1h"
"""


@pytest.fixture
async def world(start_either):
    return await start_either(POLICY, server={"max_pending": 5})


async def refused(attempt):
    with pytest.raises(NodgateError) as refusal:
        await attempt
    return refusal.value.code


def nested(depth):
    return {"a": nested(depth - 1)} if depth > 1 else {}


async def test_an_unasked_call_comes_back_consumed_and_without_a_code(world):
    decision = await world.gate.request("read", {"path": "a"})
    assert (bool(decision), decision.cause, decision.code, decision.request.stage) == (
        True,
        "rule",
        None,
        "started",
    )
    await decision.report("succeeded")
    await decision.report("succeeded")
    assert await refused(decision.report("failed")) == "outcome_conflict"
    assert [event.type for event in await world.events(decision.request_id)] == ["requested", "succeeded"]


async def test_a_denial_says_why_and_has_no_outcome(world):
    decision = await world.gate.request("wipe")
    assert (bool(decision), decision.status, decision.cause) == (False, "denied", "rule")
    assert "the policy forbids it" in decision.message and decision.message.endswith("Ask the storage team.")
    assert await refused(decision.report("succeeded")) == "not_consumed"


async def test_a_person_decides_by_id_or_by_code(world):
    admin = await world.approver()
    asking = [asyncio.create_task(world.gate.request("deploy", {"n": n}, reason="why")) for n in range(2)]
    first, second = sorted(await world.pending(2), key=lambda request: request.arguments["n"])
    assert (first.reason, first.agent, ids.is_code(first.code)) == ("why", "default", True)
    await admin.approve(f" #{first.code.upper()}", "go")
    await admin.reject(second.id.upper(), "not on a Friday")
    yes, no = await asyncio.gather(*asking)
    assert (bool(yes), yes.approver, yes.note, yes.code) == (True, "admin", "go", first.code)
    assert (bool(no), no.message) == (False, "deploy was not run: admin rejected it. not on a Friday")
    assert await refused(admin.approve(second)) == "already_terminal"


async def test_the_deadline_is_the_shorter_one(world):
    for tool, timeout, expected in (
        ("deploy", None, 300),
        ("deploy", "1h", 300),
        ("slow", "2m", 120),
        ("slow", None, 3600),
    ):
        request = await world.gate.submit(tool, timeout=timeout)
        assert request.deadline_at - request.created_at == expected * 1000
    decision = await world.gate.request("deploy", timeout=0.05)
    assert (bool(decision), decision.status) == (False, "expired")


async def test_a_key_joins_the_same_request_and_a_rerun_does_not_run(world):
    both = [asyncio.create_task(world.gate.request("deploy", {"a": 1, "b": 2}, key="k"))]
    await world.pending()
    both.append(asyncio.create_task(world.gate.request("deploy", {"b": 2, "a": 1}, key="k")))
    [request] = await world.pending()
    await world.operator.approve(request)
    assert sorted(map(bool, await asyncio.gather(*both))) == [False, True]

    assert await world.gate.request("read", key="r")
    again = await world.gate.request("read", key="r")
    assert (bool(again), again.status, again.cause) == (False, "denied", "already_consumed")
    assert await (await world.agent("other")).request("read", key="r")


@pytest.mark.parametrize(("key", "status"), [(None, "cancelled"), ("k", "pending")])
@pytest.mark.parametrize("how", ["request", "wait"])
async def test_cancelling_the_task_cancels_a_request_without_a_key(world, how, key, status):
    gate = world.gate
    task = asyncio.create_task(
        gate.request("deploy", key=key)
        if how == "request"
        else gate.wait(await gate.submit("deploy", key=key))
    )
    [request] = await world.pending()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (await world.operator.get(request)).status == status


async def test_a_task_cancelled_while_it_submits_leaves_nothing_waiting(start):
    world = await start()
    task = asyncio.create_task(world.gate.request("deploy"))
    await world.gate.request("warm", timeout=0.001)
    for turns in range(1, 4):
        task.cancel()
        await asyncio.wait([task])
        assert not await world.operator.pending()
        task = asyncio.create_task(world.gate.request("deploy"))
        for _ in range(turns):
            await asyncio.sleep(0)
    task.cancel()


async def test_shutdown_cancels_nothing(start):
    world = await start()
    waiting = asyncio.create_task(world.gate.request("deploy"))
    [request] = await world.pending()
    await world.restart()
    assert await refused(waiting) == "unavailable"
    await world.operator.approve(request)
    assert await world.gate.wait(request.code)


async def test_arguments_come_back_exactly(world):
    sent = {"z": 10**40, "a": [0.1, Decimal("1.10"), Decimal("1e400"), -0.0, 1e-7], "nul": "a\0b", "字": None}
    request = await world.gate.submit("deploy", sent)
    await world.operator.approve(request)
    assert repr((await world.gate.wait(request)).arguments) == repr(sent)
    converted = await world.gate.request("read", {"p": Path("a"), "t": (1,), "d": datetime(2020, 1, 2), 3: 4})
    assert converted.arguments == {"p": "a", "t": [1], "d": "2020-01-02T00:00:00", "3": 4}


async def test_bad_input_is_refused_with_a_stable_code(world):
    loop = {}
    loop["again"] = loop
    cases = [
        ("too_large", {"arguments": {"text": "x" * 4 * 2**20}}),
        ("too_deep", {"arguments": nested(65)}),
        ("too_deep", {"arguments": loop}),
        ("too_long", {"timeout": "8d"}),
        *(
            ("invalid_request", fields)
            for fields in (
                {"arguments": {"n": float("nan")}},
                {"arguments": {"n": Decimal("Infinity")}},
                {"arguments": {"n": 10**5000}},
                {"arguments": {"text": "\ud800"}},
                {"arguments": {"thing": object()}},
                {"arguments": {1: "a", "1": "b"}},
                {"arguments": ["a"]},
                {"timeout": 0},
                {"timeout": "soon"},
                {"confidence": 1.5},
                {"risk_level": "spicy"},
                {"session_id": "a\0b"},
                {"session": "s"},
                {"tool": ""},
            )
        ),
    ]
    for code, fields in cases:
        assert await refused(world.gate.request(**{"tool": "read", **fields})) == code, list(fields)
    assert not await world.operator.history()
    assert await world.gate.request("read", nested(64))
    assert await world.gate.request("read", {"text": "x" * (4 * 2**20 - 1000)})


async def test_an_agent_has_only_so_many_waiting(world):
    results = await asyncio.gather(*(world.gate.submit("deploy") for _ in range(8)), return_exceptions=True)
    assert [error.code for error in results if isinstance(error, Exception)] == ["too_many_pending"] * 3
    assert await world.gate.request("read")
    assert (await (await world.agent("other")).submit("deploy")).status == "pending"
    await world.operator.reject((await world.pending())[0])
    assert (await world.gate.submit("deploy")).status == "pending"


async def test_history_filters_and_pages(world):
    other = await world.agent("other")
    await asyncio.gather(*(world.gate.request("read", session_id="busy") for _ in range(250)))
    await world.advance(3600)
    await other.request("wipe")
    await world.gate.submit("deploy")
    history = world.operator.history

    assert [request.tool for request in await history(3)] == ["deploy", "wipe", "read"]
    assert len({request.id for request in await history(1000, session_id="busy")}) == 250
    for only in ({"agent": "other"}, {"tool": "wipe"}, {"status": "denied"}):
        assert [request.tool for request in await history(**only)] == ["wipe"]
    assert len(await history(since=datetime.now(UTC) + timedelta(minutes=30))) == 2
    await world.advance(301, run_timers=False)
    assert (await world.operator.pending(), len(await history(status="expired"))) == ([], 1)


async def test_only_a_listed_channel_approves_and_any_rejects(start_either):
    world = await start_either('[notification]\nchannels = ["web"]')
    request, admin = await world.gate.submit("search"), await world.approver()
    for person in (admin, world.operator):
        assert await refused(person.approve(request)) == "channel_not_listed"
        assert await refused(person.grant(request, "call", "1h")) == "channel_not_listed"
        assert await refused(person.edit(request, {"a": 1})) == "channel_not_listed"
    assert (await admin.reject(request)).status == "denied"


async def test_watching_runs_what_would_ask_and_still_denies(start):
    world = await start("enabled = false\n" + POLICY)
    assert (await world.gate.request("deploy")).cause == "watching"
    assert not await world.gate.request("wipe")
    await world.operator.pause()
    assert (await world.gate.submit("deploy")).status == "pending"


async def test_the_scheduler_expires_what_nobody_looks_at(start):
    world = await start()
    await world.gate.submit("deploy", timeout=0.01)
    await until(lambda: world.ctx.db.read("SELECT 1 FROM events WHERE type = 'expired'"))
    assert await world.ctx.db.read("SELECT status, due_at FROM requests") == [("expired", None)]


async def test_many_waiters_share_calls_and_each_gets_its_own_ending(start_either, monkeypatch):
    monkeypatch.setattr(waiting, "MAX_SINGLE_WAITS", 2)
    monkeypatch.setattr(waiting, "BRIEF_SECONDS", 0)
    world = await start_either()
    calls = [asyncio.create_task(world.gate.request("deploy", {"n": n}, timeout=60 + n)) for n in range(130)]
    requests = sorted(await world.pending(130), key=lambda request: request.arguments["n"])
    transport, open_calls = world.transports["default"], set()

    async def counted(operation, *rest, call=transport.call):
        open_calls.add(token := (operation, object()))
        try:
            return await call(operation, *rest)
        finally:
            open_calls.remove(token)

    monkeypatch.setattr(transport, "call", counted)
    calls.append(asyncio.create_task(world.gate.request("deploy", {"n": 130})))
    await world.operator.approve((await world.pending(131))[-1])
    assert (await calls.pop()).arguments == {"n": 130}

    calls.pop().cancel()
    await asyncio.gather(*(world.operator.approve(request) for request in requests[100:129]))
    await asyncio.gather(*(world.operator.reject(request) for request in requests[50:100]))
    assert [decision.status for decision in await asyncio.gather(*calls[50:])] == ["denied"] * 50 + [
        "approved"
    ] * 29
    assert not any(call.done() for call in calls[:50]) and len(open_calls) <= 4
    await world.advance(300)
    decisions = await asyncio.gather(*calls)
    assert [decision.request_id for decision in decisions] == [request.id for request in requests[:129]]
    assert {decision.status for decision in decisions[:50]} == {"expired"}
    await until(lambda: not open_calls)


async def test_waiting_together_tells_nothing_of_another_agents_request(world):
    own, theirs = await world.gate.submit("deploy"), await (await world.agent("other")).submit("deploy")
    fields = {"id": own.id, "others": [theirs.id], "seconds": 5}
    assert await refused(world.transports["default"].call("wait", Request, fields)) == "not_found"


async def test_a_caller_that_polls_without_a_pause_lets_the_answer_through(start):
    world = await start()
    request = await world.gate.submit("deploy")
    answering = asyncio.create_task(world.operator.approve(request))
    while (await world.operator.get(request)).status == "pending":
        pass
    assert (await answering).status == "approved"
