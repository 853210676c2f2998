"""No hash lets a reader of masked calls test guesses at a password, yet a masked call is known again."""

import re

import pytest

from nodgate import NodgateError
from nodgate.core.actor import SERVICE
from nodgate.core.request import Request
from nodgate.protocol.accounts import Credential
from nodgate.service.accounts import agents
from nodgate.service.admin import backup
from service.audit.test_masking import later
from service.audit.test_prune import POLICY, fault, prune
from support.hooks import event, fire

HASH = re.compile(r"\b[0-9a-f]{16,}\b")
TABLES = ("requests", "arguments", "events", "facts", "grants", "cards", "notices")


def login(password, padding=0):
    return {"command": f"mysql -uroot -p{password} shop < fix.sql" + "x" * padding}


async def submit(world, arguments, **fields):
    call = {"tool": "Bash", "arguments": arguments, "cwd": "/srv/shop", "will_report": True} | fields
    return await world.transports["default"].call("submit", Request, call)


async def hashes_that_tell(start, read):
    """Those that are the same in two services that saw one password, and not in one that saw another."""
    found = []
    for password in ("winter1", "winter1", "winter2"):
        world = await start(POLICY)
        await world.ctx.db.write(lambda tx: agents.create(tx, SERVICE, "twin", "the same ID in each"))
        world.gate, world.transports["default"] = await world.agent("twin"), world.transports["twin"]
        said = f"DB_PASSWORD={password}"
        await world.operator.reject((await submit(world, login(password), key="k", reason=said)).id)
        await world.operator.reject((await submit(world, login(password, 20_000), retry_key="r")).id)
        await world.operator.approve(unreported := await submit(world, login(password)))
        assert await world.gate.wait(unreported)
        assert await world.gate.request("read", {"password": password}, key="unasked")
        assert await world.gate.request("read", {}, context={"password": password}, key="context")
        asked = {"text": f"Is {said} right?", "key": "question"}
        await world.operator.reject((await world.transports["default"].call("question", Request, asked)).id)
        found.append(set(HASH.findall(await read(world, password))))
    assert all(found)
    return (found[0] & found[1]) - found[2]


async def whole_store(world):
    return str([await world.ctx.db.read(f"SELECT * FROM {table}") for table in TABLES])


async def test_not_in_an_export_a_card_or_an_auditors_view(start, http):
    async def read(world, password):
        await world.operator.grant(await submit(world, login(password), will_report=False), "deny")
        soul = f"DB_PASSWORD={password}\n" + "Be kind.\n" * 9
        await world.operator.identity("twin").edit("soul", soul)
        await world.operator.approve(await world.gate.identity.propose("soul", soul + "Be brief.", "Shorter"))
        token = (await world.operator.call("auditor_token", Credential, name="eve")).token
        names = ("export", "export_requests", "history", "grants")
        replies = [(await http(world, f"POST /api/{name}", {}, token=token)).body for name in names]
        calls = await world.operator.history()
        return str([replies, [world.service.renderer.card(call, 0).details for call in calls]])

    assert await hashes_that_tell(start, read) == set()


async def test_not_in_the_store_once_the_calls_are_masked(start):
    async def read(world, _):
        await later(world)
        assert await fault(world) is None
        return await whole_store(world)

    assert await hashes_that_tell(start, read) == set()


async def test_not_in_the_store_if_they_are_pruned_first(start):
    async def read(world, _):
        await world.advance(120)
        assert (await prune(world, "1m"))[0].pruned == 6
        assert await fault(world) is None
        return await whole_store(world)

    assert await hashes_that_tell(start, read) == set()


async def test_the_log_has_no_hash_of_a_notification_url(start):
    world = await start('[notification]\nurls = ["json://ann:winter1@127.0.0.1:9/"]')
    [logged] = (event.data for event in await world.events() if event.type == "settings_changed")
    assert '"notification.urls":1' in logged


@pytest.mark.parametrize("padding", [0, 20_000])
async def test_a_masked_call_still_counts_as_rejected_before(start, padding):
    world = await start('on_timeout = "approve"')
    await world.operator.reject((await submit(world, login("winter1", padding))).id)
    await later(world)
    again = await submit(world, login("winter1", padding))
    assert again.rejected_before and not again.approves_on_timeout
    assert not (await submit(world, {"command": "mysql -pwinter1 blog" + "x" * padding})).rejected_before


async def test_a_secret_beside_the_command_does_not_hide_its_rejection(start):
    world, call = await start(), {"command": "dropdb shop"}
    await world.operator.reject((await submit(world, call | {"description": "DB_PASSWORD=winter1"})).id)
    await later(world)
    assert (await submit(world, call | {"description": "Tidy up"})).rejected_before


@pytest.mark.parametrize("edited", [False, True])
async def test_a_masked_call_that_never_reported_warns_one_rerun(start, edited):
    world, call = await start(), {"password": "winter1"}
    first = await submit(world, call, tool="refund", accept_edits=True)
    await world.operator.grant(await submit(world, call, tool="refund", will_report=False), "tool", "7d")
    await (world.operator.edit(first, call | {"n": 2}) if edited else world.operator.approve(first))
    assert await world.gate.wait(first)
    await later(world)

    rerun = await submit(world, call, tool="refund")
    assert rerun.status == "pending" and rerun.unreported_since
    await world.operator.approve(rerun)
    await (await world.gate.wait(rerun)).report("succeeded")
    assert (await submit(world, call, tool="refund")).cause == "grant"


async def test_a_late_outcome_ends_the_warning(start):
    world = await start()
    await world.operator.approve(first := await submit(world, login("winter1")))
    decision = await world.gate.wait(first)
    await later(world)
    await decision.report("succeeded")
    assert not (await submit(world, login("winter1"))).unreported_since


async def test_a_hosts_late_outcome_finds_its_masked_call(start):
    world = await start('[tools.Bash]\npolicy = "auto_approve"')
    await fire(world, "claude", event("claude", "PreToolUse", arguments=login("winter1")))
    await later(world)
    await fire(world, "claude", event("claude", "PostToolUse", arguments=login("winter1")))
    [call] = await world.operator.history()
    assert call.masked and call.outcome


async def test_the_key_of_a_masked_call_still_refuses_another_call(start):
    world = await start()
    await world.operator.reject(first := await submit(world, login("winter1"), key="k"))
    await later(world)
    assert (await submit(world, login("winter1"), key="k")).id == first.id
    with pytest.raises(NodgateError, match="differs in `arguments`"):
        await submit(world, login("winter1", 1), key="k")


async def test_a_masked_call_keeps_no_key_that_was_made_from_it(start):
    world = await start()
    await world.operator.reject(await submit(world, login("winter1"), retry_key="hash of the line"))
    await later(world)
    assert "hash of the line" not in await whole_store(world)


@pytest.mark.sqlite_only
async def test_a_backup_keeps_no_hash_of_a_granted_call(start, tmp_path):
    world = await start()
    await world.operator.grant(call := await submit(world, login("winter1")), "call", "7d")
    await backup.write(world.ctx.settings.server, copy := tmp_path / "copy.db")
    assert call.digest.encode() not in copy.read_bytes()
    assert await world.operator.grants()
