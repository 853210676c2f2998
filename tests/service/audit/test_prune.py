"""Pruning drops what is old and finished, and nothing else, and the log still tells it from a forgery."""

import asyncio
import copy
import csv
import io
import json
import sqlite3
from contextlib import closing
from itertools import pairwise

import aiohttp
import pytest

from nodgate.cards.plain import card_text
from nodgate.cli import export
from nodgate.cli.verification import verified
from nodgate.core.history import pruning
from nodgate.core.identity import Documents, Snapshot
from nodgate.core.request import Detail, Request
from nodgate.errors import NodgateError
from nodgate.protocol.audit import Exported
from nodgate.protocol.retention import Pruned
from nodgate.service.audit import retention
from support.panel import Visitor
from support.processes import NODGATE, nodgate
from support.pty_process import spawn
from support.world import ADMIN, until
from web.scenery import code_for

DAY = 86400
POLICY = 'timeout = "7d"\n[tools.read]\npolicy = "auto_approve"'
PRIVATE = "patient-4711"
SAID = {"reason": PRIVATE, "context_summary": PRIVATE, "context": {"about": PRIVATE}}


async def ran(world, **arguments):
    decision = await world.gate.request("read", {"name": PRIVATE} | arguments, cwd="/srv", **SAID)
    await decision.report("succeeded")
    return decision.request


async def prune(world, older_than="30d", **fields):
    """Every batch."""
    batches = [await world.operator.call("prune", Pruned, older_than=older_than, **fields)]
    while after := batches[-1].after:
        batches.append(
            await world.operator.call("prune", Pruned, older_than=older_than, after=after, **fields)
        )
    return batches


async def get(world, request):
    return await world.operator.call("get", Detail, id=request.id)


async def fault(world):
    return (await verified(world.operator)).fault


async def tamper(world, sql, **params):
    await world.ctx.db.write(lambda tx: tx.execute(sql, **params))


async def test_old_arguments_go_and_the_log_still_verifies(start_either):
    world = await start_either(POLICY)
    old = await ran(world)
    await world.advance(31 * DAY)
    new, head = await ran(world), (await verified(world.operator)).head

    assert (await prune(world, dry_run=True))[0].pruned == 1
    assert (await get(world, old)).reason == PRIVATE
    assert [(await prune(world))[0].pruned for _ in range(2)] == [1, 0]

    [event] = [event for event in await world.events() if event.type == "pruned"]
    gone, kept = await get(world, old), await get(world, new)
    assert (event.actor, list(json.loads(event.data)["requests"])) == ("operator", [old.id])
    assert (gone.pruned, gone.stage, gone.digest, gone.cwd) == (event.seq, "succeeded", old.digest, "/srv")
    assert PRIVATE not in repr(gone)
    assert (kept.pruned, kept.arguments, kept.reason) == (None, {"name": PRIVATE}, PRIVATE)
    assert (await verified(world.operator, head)).fault is None


async def test_what_waits_is_unspent_or_ended_lately_is_left(start):
    world = await start(POLICY)
    waiting, unconsumed, lately = [await world.gate.submit("deploy", {"n": n}) for n in range(3)]
    await world.operator.approve(unconsumed.id)
    await world.advance(120)
    await world.operator.reject(lately.id)

    [result] = await prune(world, "1m")

    assert (result.pruned, result.unfinished) == (0, 3)
    assert (await get(world, waiting)).arguments == {"n": 0}
    assert (await world.gate.wait(unconsumed)).arguments == {"n": 1}


async def test_identity_versions_and_the_proposals_that_made_them_stay(start):
    world = await start()
    proposals, agent = [], "default"
    for text, decide in (("Be kind.", world.operator.approve), ("Be rude.", world.operator.reject)):
        proposals.append(await world.gate.identity.propose("soul", text, reason="why"))
        await decide(proposals[-1].id)
    before = await world.operator.call("snapshots", list[Snapshot], agent=agent)
    await world.advance(31 * DAY)

    await prune(world)

    taken, rejected = [await get(world, proposal) for proposal in proposals]
    assert (taken.pruned, taken.reason) == (None, "why")
    assert pruning.MARK in card_text(world.service.renderer.card(rejected, 0))
    assert await world.operator.call("snapshots", list[Snapshot], agent=agent) == before
    assert (await world.operator.call("identity", Documents, agent=agent))["soul"].strip() == "Be kind."


async def test_a_rerun_with_its_key_still_finds_the_approval_spent(start):
    world = await start(POLICY)
    assert await world.gate.request("read", {"n": 1}, key="once")
    await world.advance(31 * DAY)
    assert (await prune(world))[0].pruned == 1

    again = await world.gate.request("read", {"n": 1}, key="once")

    assert (bool(again), again.cause) == (False, "already_consumed")


async def test_notes_that_spell_out_arguments_or_output_leave_the_request(start):
    world = await start(POLICY)
    edited, rejected = [await world.gate.submit("deploy", {"n": n}) for n in range(2)]
    await world.operator.call("edit", Request, id=edited.id, arguments={"n": PRIVATE})
    await world.operator.reject(rejected.id, "not on Fridays")
    failed = await world.gate.request("read")
    await failed.report("failed", PRIVATE)
    await world.advance(31 * DAY)

    await prune(world)

    assert PRIVATE not in repr(await world.operator.history())
    assert (await get(world, rejected)).note == "not on Fridays"


FORGERIES = {
    "removed": "DELETE FROM arguments WHERE request_id = :id",
    "emptied": "UPDATE arguments SET arguments = '{}', context = '{}' WHERE request_id = :id",
    "names a true pruning": """UPDATE arguments SET arguments = '{}',
        context = (SELECT context FROM arguments ORDER BY request_id LIMIT 1) WHERE request_id = :id""",
    "names another event": "UPDATE arguments SET arguments = '{}', context = :first WHERE request_id = :id",
    "hidden behind a mark": "UPDATE arguments SET context = :first WHERE request_id = :id",
}


@pytest.mark.parametrize("forgery", FORGERIES)
async def test_verify_tells_a_forgery_from_a_pruning(start, forgery):
    world = await start(POLICY)
    await ran(world)
    await world.advance(31 * DAY)
    victim = await ran(world)
    await prune(world)

    await tamper(world, FORGERIES[forgery], id=victim.id, first=pruning.stub(1))

    assert victim.id in await fault(world)


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE requests SET state = REPLACE(state, '/srv', '/tmp')",
        "UPDATE requests SET state = REPLACE(state, 'read', 'list')",
        "UPDATE arguments SET arguments = '{ }'",
        "DELETE FROM events WHERE type = 'pruned'",
        "UPDATE events SET data = '[' WHERE type = 'pruned'",
    ],
)
async def test_what_is_left_of_a_pruned_request_is_still_checked(start, sql):
    world = await start(POLICY)
    request = await ran(world)
    await world.advance(31 * DAY)
    await prune(world)

    await tamper(world, sql)

    assert request.id in await fault(world)


async def test_pruning_does_not_wipe_out_a_forgery(start):
    world = await start(POLICY)
    forged, _ = await ran(world), await ran(world)
    await tamper(world, FORGERIES["emptied"], id=forged.id)
    await world.advance(31 * DAY)

    [result] = await prune(world)

    assert (result.pruned, result.damaged) == (1, [forged.id])
    assert forged.id in await fault(world)


async def test_it_works_in_short_transactions_between_asks_and_prunes_each_once(start, monkeypatch):
    monkeypatch.setattr(retention, "SCAN_LIMIT", 120)
    world = await start(POLICY)
    await asyncio.gather(*(ran(world, n=n) for n in range(250)))
    for _ in range(3):
        await ran(world, text="x" * 1_100_000)
    await world.advance(31 * DAY)
    begun = (await world.operator.status()).audit_seq

    write, both_have_chosen = world.ctx.write, asyncio.Barrier(2)

    async def in_step(work, *arguments):
        """Two rivals choose the same requests before either drops them, and an ask follows each drop."""
        if arguments[0].role != "operator":
            return await write(work, *arguments)
        await both_have_chosen.wait()
        dropped = await write(work, *arguments)
        await ran(world)
        return dropped

    monkeypatch.setattr(world.ctx, "write", in_step)
    rivals = await asyncio.wait_for(asyncio.gather(prune(world), prune(world)), 60)

    assert sum(batch.pruned for batches in rivals for batch in batches) == 253
    since = await world.ctx.db.read("SELECT type, data FROM events WHERE seq > :seq ORDER BY seq", seq=begun)
    counts = {n: json.loads(data)["count"] for n, (kind, data) in enumerate(since) if kind == "pruned"}
    assert list(counts.values()) == [100, 100, 51, 1, 1]
    assert all("requested" in [kind for kind, _ in since[a:b]] for a, b in pairwise(counts))
    assert [batch.pruned for batch in await prune(world)] == [0, 0, 0]
    assert await fault(world) is None


async def test_the_setting_prunes_by_itself_and_comes_back_for_what_it_left(start):
    world = await start(POLICY, server={"retention": "7d"})
    slow, quick = await world.gate.submit("deploy"), await ran(world)
    await world.advance(6 * DAY)
    await world.operator.reject(slow.id)

    async def pruned(request):
        return (await get(world, request)).pruned

    await world.advance(2 * DAY)
    await until(lambda: pruned(quick))
    assert not await pruned(slow)
    await world.advance(6 * DAY)
    await until(lambda: pruned(slow))
    assert await fault(world) is None


async def test_a_clock_that_jumps_during_a_round_delays_no_pruning(start, monkeypatch):
    world = await start(POLICY, server={"retention": "7d"})
    request, keeper, real = await ran(world), retention.Keeper(world.ctx), retention.prune

    this_task = asyncio.current_task()

    async def then_jump(*arguments):
        batch = await real(*arguments)
        if asyncio.current_task() is this_task:  # Not the service's own keeper.
            monkeypatch.setattr(retention, "prune", real)
            await world.advance(8 * DAY)
        return batch

    monkeypatch.setattr(retention, "prune", then_jump)
    await keeper.keep_up()
    await keeper.keep_up()
    assert (await get(world, request)).pruned


async def test_by_default_nothing_is_pruned_and_only_the_operator_may(start):
    world = await start(POLICY)
    request = await ran(world)
    await world.advance(4000 * DAY)

    await retention.Keeper(world.ctx).keep_up()
    with pytest.raises(NodgateError, match=r"server\.retention"):
        await prune(world, None)
    with pytest.raises(NodgateError, match="above zero"):
        await prune(world, 0)
    with pytest.raises(NodgateError, match="token of an operator"):
        await (await world.approver()).call("prune", Pruned, older_than="1d")

    assert (await prune(world, "99999w"))[0].pruned == 0
    assert (await get(world, request)).reason == PRIVATE


@pytest.mark.sqlite_only
async def test_sqlite_keeps_no_trace_and_uses_the_room_again(start):
    world = await start(POLICY)
    await asyncio.gather(*(ran(world, text=PRIVATE * size) for size in [50] * 300 + [2000]))
    await world.advance(31 * DAY)

    await prune(world)
    await world.stop()

    assert not any(PRIVATE.encode() in file.read_bytes() for file in world.state.glob("nodgate.db*"))
    with closing(sqlite3.connect(world.state / "nodgate.db")) as db:
        assert db.execute("PRAGMA freelist_count").fetchone()[0] * 4096 > 300 * 50 * len(PRIVATE) / 2


@pytest.mark.sqlite_only
async def test_every_interface_shows_it_as_pruned(telegram, start):
    world = await start(POLICY + '\n[notification]\nchannels = ["telegram", "cli", "web"]', telegram=telegram)
    call = await world.gate.submit("deploy", {"name": PRIVATE}, cwd="/srv")
    question = await world.operator.call("question", Request, text=PRIVATE, choices=["a"])
    cards = [await telegram.card(request.code) for request in (call, question)]
    on_a_phone = copy.deepcopy(cards)
    await world.advance(40 * DAY)
    await prune(world)

    for card in on_a_phone:
        assert "Too late" in await telegram.tap(card, "More")
    await telegram.until(lambda: all(pruning.MARK in card.text for card in cards))
    assert (await telegram.command(ADMIN, "/history")).text.count(pruning.MARK) == 2
    for arguments in (["history"], ["show", call.code]):
        assert pruning.MARK in (await nodgate("approval", *arguments, config=world.config)).out

    events = await world.operator.call("export", list[Exported])
    calls = [line["call"] for line in map(json.loads, export.json_lines(events).splitlines()) if line["call"]]
    assert calls[0] == {"cwd": "/srv", "pruned": events[-1].seq}
    rows = csv.DictReader(io.StringIO((export.csv_heading() + export.csv_rows(events)).decode("utf-8-sig")))
    assert ["pruned" in row["arguments"] for row in rows if row["type"] == "requested"] == [True, True]

    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as http:
        await (visitor := Visitor(world, http)).redeem(await code_for(world.operator))
        for path in ("/history?period=all", f"/request?id={call.code}", f"/request?id={question.code}"):
            assert pruning.MARK in await visitor.page(path)

    bearer = {"Authorization": f"Bearer {world.token('agent')}"}
    async with aiohttp.request("GET", f"{world.url}/v1/requests/{call.id}", headers=bearer) as response:
        shown = await response.json()
    assert (shown["status"], shown["arguments"], shown["context"]) == ("expired", {}, {"pruned": True})


@pytest.mark.sqlite_only
async def test_the_command_drops_nothing_unconfirmed(start):
    world = await start(POLICY)
    request = await ran(world)
    await world.advance(31 * DAY)

    def command(*arguments):
        return nodgate(
            "audit", "prune", "--older-than", "30d", *arguments, config=world.config, start_new_session=True
        )

    unasked, counted = await asyncio.gather(command(), command("--dry-run", "--json"))
    assert unasked.status != 0
    assert "1 request that" in unasked.err
    assert "--yes" in unasked.err
    assert json.loads(counted.out)["pruned"] == 1
    for refused in await asyncio.gather(*(command("--yes", "--older-than", age) for age in ("90", "6M"))):
        assert "clear unit" in refused.err
    assert not (await get(world, request)).pruned

    assert (await command("--yes")).out.startswith("Dropped the arguments of 1 request")
    assert (await get(world, request)).pruned


@pytest.mark.sqlite_only
async def test_at_a_terminal_the_command_asks_first(start):
    world = await start(POLICY)
    request = await ran(world)
    await world.advance(31 * DAY)

    for answer in ("\n", "y\n"):
        async with spawn([NODGATE, "audit", "prune", "--older-than", "30d", "-c", world.config]) as terminal:
            await terminal.expect("for good?")
            terminal.send(answer)
            await terminal.wait()
        assert bool((await get(world, request)).pruned) == (answer == "y\n")
