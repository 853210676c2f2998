"""Statistics and filtered history, against plain counting."""

import asyncio
import itertools
import sys
from collections import Counter

import pytest

from nodgate import NodgateError
from nodgate.core.actor import Actor
from nodgate.core.history import results
from nodgate.core.request import Detail
from nodgate.core.track_record import Agent
from nodgate.protocol.audit import Verified
from nodgate.protocol.panel import Excerpts, Statistics
from nodgate.protocol.requests import Report
from nodgate.service.audit import statistics
from nodgate.service.requests import hook_calls, search
from support.processes import ROOT, run
from support.world import TEAM, World, write_config
from web.scenery import POLICY, furnish


def outcomes(figures):
    return sum((Counter(bar.calls) for bar in figures.bars), Counter())


async def test_each_call_counts_once_by_how_it_ended(start):
    world = await start(POLICY, approvers=TEAM)
    await furnish(world)
    racing = await asyncio.gather(*(world.operator.call("statistics", Statistics) for _ in range(3)))
    for figures in racing:
        ended = {"unasked": 1, "approved": 2, "never_ran": 1, "failed": 1, "denied": 2, "expired": 1}
        assert outcomes(figures) == ended | {"waiting": 5}
        assert (figures.calls, figures.asked, figures.asking_tools[0]) == (13, 11, ("shell.execute", 3))
    await world.advance(2 * 86400)
    later = ended | {"expired": 6, "approved": 1, "never_ran": 2}
    assert outcomes(await world.operator.call("statistics", Statistics)) == later
    assert (await world.operator.call("statistics", Statistics, period="day")).calls == 0


async def test_time_to_answer_is_the_median(start):
    world = await start()
    for seconds in (20, 250, 60):
        request = await world.gate.submit("refund")
        await world.advance(seconds)
        await world.operator.approve(request)
    assert (await world.operator.call("statistics", Statistics)).answer_time == pytest.approx(60_000, 0.15)


async def test_the_chart_and_the_list_agree_on_every_result(start):
    world = await start(POLICY, approvers=TEAM)
    await furnish(world)
    gate, operator, agent = (
        world.gate,
        world.operator,
        Actor("agent", (await world.operator.levels()).agents[0].id),
    )
    await gate.cancel(await gate.submit("refund", {"n": 1}))
    edited = await gate.submit("edited", {"n": 2}, accept_edits=True)
    await (await gate.wait(await operator.edit(edited, {"n": 3}))).report("succeeded")
    for answer, outcome in ((operator.approve, "succeeded"), (operator.reject, "failed"), (None, "finished")):
        request = await gate.submit("at the terminal", {"outcome": outcome})
        if answer:
            await answer(request)
        await world.ctx.write(hook_calls.ran, agent, Report(request.id, outcome), "Answered there")

    figures = await operator.call("statistics", Statistics)
    listed = {
        result: (
            await operator.call("browse", Excerpts, kind="call", result=result, count=True, limit=1)
        ).count
        for result in results.RESULTS
    }
    once = dict.fromkeys(("unasked", "never_ran", "expired", "cancelled"), 1)
    assert listed == once | {"approved": 3, "ran_locally": 2, "failed": 2, "denied": 2, "waiting": 5}
    assert outcomes(figures) == listed
    calls = await operator.call("browse", Excerpts, kind="call", replaced=False)
    assert Counter(map(results.of, calls.requests)) == listed
    assert (figures.calls, figures.asked) == (18, sum(bool(request.code) for request in calls.requests))


async def test_part_of_a_name_in_any_case(start, monkeypatch):
    monkeypatch.setattr(search, "_NAMES_AT_ONCE", 2)
    world = await start()
    gates = {name: await world.agent(name) for name in ("Straße", "builder")}
    for agent, tool, session in itertools.product(
        gates, ("Read_File", "read%", "ÉCRIRE"), ("Σ-1", "σ-2", None)
    ):
        await gates[agent].submit(tool, session_id=session)

    async def count(**filters):
        return (
            await world.operator.call("browse", Excerpts, partly=True, count=True, limit=2, **filters)
        ).count

    assert [await count(tool=part) for part in ("READ", "%", "_", "écr", "x")] == [12, 6, 6, 6, 0]
    assert await count(agent="STRASSE", tool="e", session_id="σ") == 6
    assert await world.operator.history(tool="read") == []
    monkeypatch.setattr(search, "MOST_COUNTED", 7)
    assert await count(tool="e") == 8
    monkeypatch.setattr(search, "_MOST_NAMES", 2)
    with pytest.raises(NodgateError, match="3 names hold e"):
        await count(tool="e")


@pytest.mark.parametrize("few", [1, 1000])
async def test_an_agent_and_a_tool_find_the_same_by_either_index(start, monkeypatch, few):
    monkeypatch.setattr(search, "_FEW_REQUESTS", few)
    world = await start()
    gates = [await world.agent(name) for name in ("one", "other")]
    made = [await gate.submit(tool) for _ in range(2) for tool in ("read", "reap", "send") for gate in gates]
    await gates[0].cancel(made[0])
    for filters, wanted in (
        ({"tool": "read"}, [6, 0]),
        ({"tool": "rea"}, [8, 6, 2, 0]),
        ({"tool": "rea", "result": "waiting"}, [8, 6, 2]),
        ({"tool": "read", "asked": True, "result": "cancelled"}, [0]),
    ):
        page = await world.operator.call("browse", Excerpts, agent="one", partly=True, **filters)
        assert [request.id for request in page.requests] == [made[n].id for n in wanted]


async def test_the_timers_count_without_a_visitor(start):
    world = await start()
    await world.gate.submit("refund")
    await world.advance(11)
    await statistics.keep_up(world.ctx)
    assert await world.ctx.db.read("SELECT DISTINCT name FROM call_counts WHERE topic = 'tool'") == [
        ("refund",)
    ]


async def test_a_filled_store(tmp_path):
    filled = await run(sys.executable, "-m", "benchmarks.big_store", tmp_path / "state", 1500, cwd=ROOT)
    assert filled.status == 0, filled.err
    world = await World(write_config(tmp_path)).start()
    try:
        await check_audit_log(world)
        everything = await world.operator.history(2000)
        await check_figures(world, everything)
        await check_filters(world, everything)
        await check_results_and_counts(world, everything)
        await check_browsing(world, everything)
    finally:
        await world.close()


async def check_audit_log(world):
    verified = Verified(0, "", 0, False)
    while not verified.done:
        verified = await world.operator.call("verify", Verified, after=verified.seq)
    assert (verified.fault, verified.seq) == (None, verified.total)


async def check_figures(world, everything):
    for period in statistics.PERIODS:
        figures = await world.operator.call("statistics", Statistics, period=period)
        within = [request for request in everything if request.created_at >= figures.bars[0].start]
        assert figures.calls == len(within) > 0
        assert dict(figures.asking_tools) == Counter(request.tool for request in within if request.code)
        assert outcomes(figures)["failed"] == sum(request.outcome == "failed" for request in within)


async def check_filters(world, everything):
    choices = {"agent": "support", "tool": "refund", "status": "denied", "kind": "call", "asked": True}
    for count, limit in itertools.product(range(len(choices) + 1), (1, 7)):
        for filters in map(dict, itertools.combinations(choices.items(), count)):
            expected = [
                request.id
                for request in everything[11:1400]
                if all(
                    bool(request.code) if k == "asked" else getattr(request, k) == v
                    for k, v in filters.items()
                )
            ]
            span = {"after": everything[10].id, "since": everything[1399].created_at}
            found = await world.operator.call("history", list[Detail], **filters, **span, limit=limit)
            assert [request.id for request in found] == expected[:limit], filters


async def check_results_and_counts(world, everything):
    span, within = (
        {"since": everything[1399].created_at, "until": everything[10].created_at},
        everything[11:1400],
    )
    names = [{}, {"agent": "E"}, {"tool": "E"}, {"session_id": "N-1"}, {"agent": "SUP", "tool": "fund"}]
    for result, parts in itertools.product((None, *results.RESULTS), names):
        expected = [
            request.id
            for request in within
            if result in (None, results.of(request))
            and all(part.lower() in getattr(request, name) for name, part in parts.items())
        ]
        found = await world.operator.call(
            "browse", Excerpts, **span, **parts, result=result, partly=True, count=True, limit=5
        )
        assert ([r.id for r in found.requests], found.count) == (expected[:5], len(expected)), (result, parts)


async def check_browsing(world, everything):
    """Each page is full, however seldom its filters match, and the pages together miss nothing."""
    rare = {"agent": "support", "tool": "refund", "status": "approved"}
    pages = [await world.operator.call("browse", Excerpts, **rare, limit=1)]
    while pages[-1].older:
        pages.append(await world.operator.call("browse", Excerpts, **rare, limit=1, after=pages[-1].older))
    expected = [r for r in everything if all(getattr(r, name) == value for name, value in rare.items())]
    assert [request for page in pages for request in page.requests] == expected != []
    never = await world.operator.call("browse", Excerpts, tool="read", asked=True, limit=5)
    assert (never.requests, never.older) == ([], None)
    assert len(pages) == len(expected)


async def test_a_name_that_had_two_holders(start):
    world, asked = await start(), []
    for _ in range(2):
        gate = await world.agent("twice")
        asked += [(await gate.submit("refund")).id for _ in range(6)]
        await world.advance(1)
        await world.operator.call("remove_agent", Agent, name="twice")
    for limit in (1, 7, 20):
        found = await world.operator.history(limit, agent="twice")
        assert [request.id for request in found] == sorted(asked, reverse=True)[:limit]
