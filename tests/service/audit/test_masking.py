"""A day after a request can no longer run, only its masked form is kept, and the log still verifies."""

import json
import random
import sqlite3
from contextlib import closing

import aiohttp
import pytest

from nodgate.cards.plain import card_text
from nodgate.cli.verification import verified
from nodgate.core.history import masking
from nodgate.core.request import Request
from nodgate.protocol.audit import Exported, Verified
from nodgate.service.admin import backup
from nodgate.service.audit import retention
from nodgate.text.secrets import MASK
from service.audit.test_prune import DAY, POLICY, fault, get, prune, tamper
from support.world import until

SECRET = "Zq8xT3vLp0Rk7WmN"
LINE = f"DB_PASSWORD={SECRET}"
ENV = {"file_path": "/srv/shop/.env", "content": f"{LINE}\n"}
SAID = {"reason": LINE, "context_summary": LINE, "context": {"about": LINE}}
STORED = """SELECT state || arguments || context FROM requests JOIN arguments ON request_id = id
    UNION ALL SELECT data FROM events UNION ALL SELECT state FROM facts"""


async def later(world, seconds=DAY + 600):
    await world.advance(seconds)
    await retention.Keeper(world.ctx).keep_up()


async def holding(world):
    return [text for (text,) in await world.ctx.db.read(STORED) if SECRET in text]


async def rejected(world, arguments=ENV, **options):
    request = await world.gate.submit("Write", arguments, **SAID | options)
    return await world.operator.reject(request.id, f"Never write {LINE}")


async def every_ending(world):
    gate, operator = world.gate, world.operator
    await rejected(world)
    cancelled, edited, replaced, lapsed, failed, _ = [
        await gate.submit("Write", ENV | {"n": n}, accept_edits=n == 2, timeout=300, **SAID) for n in range(6)
    ]
    await gate.cancel(cancelled)
    for request in (edited, replaced):
        await operator.edit(request.id, ENV | {"password": SECRET})
    for request in (lapsed, failed):
        await operator.approve(request.id, LINE)
    await (await gate.wait(failed)).report("failed", f"Refused: {LINE}")
    assert await gate.request("read", {"password": SECRET})
    asked = await world.transports["default"].call("question", Request, {"text": f"Is {LINE} right?"})
    await operator.answer(asked.id, f"Yes, {LINE}")
    await operator.reject((await gate.identity.propose("soul", "Be kind.", reason=LINE)).id)
    headers = {"Authorization": f"Bearer {world.token('agent')}", "Idempotency-Key": "k"}
    body = {"tool": "t", "arguments": ENV, "timeout": "60s", "context": {"password": SECRET}}
    async with aiohttp.request("POST", f"{world.url}/v1/requests", json=body, headers=headers) as response:
        assert response.ok
    return f"{world.url}/v1/requests/{(await operator.history())[0].id}", headers


async def test_no_kind_and_no_ending_keeps_a_secret(start):
    world = await start(POLICY)
    url, headers = await every_ending(world)
    head, count = (await verified(world.operator)).head, len(await holding(world))
    await later(world, DAY - 600)
    assert len(await holding(world)) == count == 12

    await later(world, 1500)

    assert await holding(world) == []
    assert (await verified(world.operator, head)).fault is None
    for request in await world.operator.history():
        assert request.code is None or request.code in card_text(world.service.renderer.card(request, 0))
    exported = await world.operator.call("export", list[Exported])
    assert next(e.call for e in exported if e.call)["arguments"] == ENV | {"content": f"DB_PASSWORD={MASK}\n"}
    async with aiohttp.request("GET", url, headers=headers) as response:
        assert (await response.json())["context"] == {"password": MASK}


async def test_the_timers_do_it_by_default(start):
    world = await start()
    request = await rejected(world)
    await world.advance(DAY + 1)

    async def masked():
        return not await holding(world)

    await until(masked)
    assert [event.type for event in await world.events(request)] == ["requested", "denied", "masked"]


async def test_what_can_still_run_is_left_until_a_day_after_its_end(start):
    world = await start(POLICY)
    request = await world.gate.submit("Write", ENV)
    await later(world, 3 * DAY)
    await world.operator.approve(request.id)
    decision = await world.gate.wait(request)
    assert decision.arguments == ENV
    await later(world, DAY / 2)
    assert (await get(world, request)).arguments == ENV
    await later(world, DAY / 2 + 1)
    assert await holding(world) == []

    await decision.report("failed", LINE)
    await later(world)
    assert (await holding(world), await fault(world)) == ([], None)
    assert [event.type for event in await world.events(request)].count("masked") == 1


async def test_a_request_without_secrets_is_not_touched(start):
    world = await start(POLICY)
    assert await world.gate.request("read", {"n": 10**30, "text": MASK}, reason="Why not")
    before = await world.ctx.db.read(STORED.partition("UNION")[0]), await world.events()
    await later(world)
    assert (await world.ctx.db.read(STORED.partition("UNION")[0]), await world.events()) == before


@pytest.mark.parametrize(
    "forgery",
    [
        "UPDATE arguments SET arguments = REPLACE(arguments, '.env', 'notes')",
        "UPDATE arguments SET context = '{}'",
        "UPDATE requests SET state = REPLACE(state, 'Write', 'Read')",
        "UPDATE requests SET state = REPLACE(state, '\"denied\"', '\"pending\"')",
        "UPDATE events SET data = '{}' WHERE type = 'masked'",
        "DELETE FROM events WHERE type = 'masked'",
        "DELETE FROM arguments",
    ],
)
async def test_a_change_to_a_masked_request_is_found(start, forgery):
    world = await start()
    request = await rejected(world)
    await later(world)
    assert await fault(world) is None
    await tamper(world, forgery)
    assert request.id in await fault(world)


async def test_masking_does_not_vouch_for_a_forgery(start):
    world = await start()
    forged = await rejected(world)
    await tamper(world, "UPDATE arguments SET arguments = REPLACE(arguments, '.env', 'notes')")
    honest = await rejected(world)
    await later(world)
    assert forged.id in await fault(world)
    assert SECRET not in repr(await get(world, honest))


async def test_a_key_and_pruning_still_work(start):
    world = await start(POLICY)
    assert await world.gate.request("read", ENV, key="once")
    await later(world)
    assert (await world.gate.request("read", ENV, key="once")).cause == "already_consumed"
    await world.advance(31 * DAY)
    [result] = await prune(world)
    assert (result.pruned, result.damaged, await fault(world)) == (1, [], None)


async def test_a_request_that_was_pruned_first_loses_the_secrets_in_its_notes(start):
    world = await start()
    await rejected(world)
    await world.advance(120)
    assert (await prune(world, "1m"))[0].pruned == 1
    await later(world)
    assert (await holding(world), await fault(world)) == ([], None)


async def test_a_clock_that_once_ran_ahead_holds_nothing_up(start):
    world = await start()
    await world.advance(400 * DAY)
    await rejected(world)
    await world.advance(-400 * DAY)
    await rejected(world)
    await later(world)
    assert await holding(world) == []


@pytest.mark.sqlite_only
async def test_the_files_of_a_running_service_hold_no_trace(start):
    world, chance = await start(POLICY), random.Random(16)
    for _ in range(300):
        padding = "x " * chance.choice([0, 20, 200, 1500, 6000])
        decision = await world.gate.request("read", {"a": padding, "password": SECRET}, reason=LINE)
        await decision.report("failed", LINE)
    await later(world)
    files = [world.state / "nodgate.db", world.state / "nodgate.db-wal"]
    await until(lambda: not any(SECRET.encode() in file.read_bytes() for file in files))


@pytest.mark.postgres
async def test_postgres_is_vacuumed_after_masking(start):
    world = await start(POLICY)
    await rejected(world)
    await later(world)
    vacuumed = """SELECT 1 FROM pg_stat_user_tables
        WHERE relid IN (to_regclass('arguments'), to_regclass('requests')) AND vacuum_count > 0"""

    async def both():
        return len(await world.ctx.db.read(vacuumed)) == 2

    await until(both)


@pytest.mark.sqlite_only
async def test_a_backup_keeps_the_secrets_only_of_what_still_waits(start, tmp_path):
    world = await start(POLICY)
    await every_ending(world)
    await world.advance(61, run_timers=False)
    for request in await world.operator.pending():
        await world.operator.reject(request.id)
    await world.gate.submit("Write", {"password": "Still7Needed9"})
    await backup.write(world.ctx.settings.server, copy := tmp_path / "copy.db")

    assert SECRET.encode() not in copy.read_bytes() and await holding(world)
    await world.stop()
    with closing(sqlite3.connect(copy)) as old, closing(sqlite3.connect(world.state / "nodgate.db")) as new:
        old.backup(new)
    await world.start()
    assert (await world.operator.pending())[0].arguments == {"password": "Still7Needed9"}
    assert (await world.operator.call("verify", Verified)).fault is None


def request(**fields):
    required = dict.fromkeys(("id", "agent_id", "agent", "tool", "digest"), "x")
    return Request(**required, risk_level="low", created_at=0, deadline_at=1, status="denied", **fields)


def test_every_mask_in_a_masked_request_is_our_own():
    sent = json.dumps({"command": f"echo {MASK}", "password": SECRET}, ensure_ascii=False)
    arguments, _ = masking.masked_content(request(), sent, "{}")
    assert json.loads(arguments) == {"command": "echo ⟦U+27E6⟧secret⟧", "password": MASK}


def test_an_edit_that_was_cut_short_is_dropped():
    cut = request(cause="edited", note=f'Call it with: {{"pin": "{SECRET}", "text": "and so')
    assert masking.with_masked_notes(cut).note == "Call it with: …"


async def test_a_later_card_shows_our_masks_as_masks_and_no_others(start):
    world = await start()
    masked, forged = await rejected(world, ENV | {"x": MASK}), await world.gate.submit("Write", {"x": MASK})
    await later(world)
    for one, masks in ((masked, 1), (forged, 0)):
        blocks = world.service.renderer.card(await get(world, one), 0).blocks
        assert sum(block.text.count(MASK) for block in blocks) == masks
