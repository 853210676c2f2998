"""A copy of a SQLite store that is put back is distinguished from the original."""

import json
import shutil

import pytest

from nodgate.errors import NodgateError
from nodgate.protocol.panel import SignInLink
from nodgate.service.accounts import sign_in, tokens
from nodgate.service.admin import backup
from support.world import until

pytestmark = pytest.mark.sqlite_only


def over_the_file(copy, state):
    shutil.copyfile(copy / "nodgate.db", state / "nodgate.db")


def as_a_folder(copy, state):
    state.rename(state.with_name("replaced"))
    shutil.copytree(copy, state)


def into_a_new_folder(copy, state):
    as_a_folder(copy, state)
    (state / "store.witness").unlink()


@pytest.mark.parametrize("put_back", [over_the_file, as_a_folder, into_a_new_folder])
async def test_an_approval_that_was_consumed_since_is_void(start, tmp_path, put_back):
    world = await start()
    request = await world.gate.submit("refund")
    await world.operator.approve(request.id)
    await world.stop()
    shutil.copytree(world.state, copy := tmp_path / "copy")
    assert await (await world.start()).gate.wait(request)
    await world.stop()
    put_back(copy, world.state)

    again = await (await world.start()).gate.wait(request)

    assert (bool(again), again.cause) == (False, "restored")
    logged = [json.loads(e.data) for e in await (await world.restart()).events() if e.type == "restored"]
    assert logged == [{"voided": 1, "waiting": 0, "grants": []}]


async def test_tokens_and_sessions_that_ended_since_stay_ended(start, tmp_path):
    world = await start()
    ended = [await world.agent_token("removed"), await world.approver_token("admin")]
    kept = await world.agent_token("kept")
    link = await world.operator.call("sign_in_link", SignInLink)
    (tmp_path / "copy").mkdir()
    await backup.write(world.ctx.settings.server, tmp_path / "copy/nodgate.db")
    await world.operator.call("remove_agent", dict, name="removed")
    await world.approver_token("admin")
    await sign_in.redeem(world.ctx, link.code)
    await world.stop()
    over_the_file(tmp_path / "copy", world.state)
    await world.start()

    for token in ended:
        with pytest.raises(NodgateError, match="revoked"):
            await tokens.authenticate(world.ctx, token)
    with pytest.raises(NodgateError, match="new link"):
        await sign_in.redeem(world.ctx, link.code)
    assert (await tokens.authenticate(world.ctx, kept)).role == "agent"
    assert [event.type for event in await world.events()].count("token_revoked") == 2


async def test_a_store_that_is_begun_anew_is_no_restore(start):
    world = await start()
    await world.gate.submit("refund")
    await world.stop()
    (world.state / "nodgate.db").unlink()
    assert "restored" not in [event.type for event in await (await world.start()).events()]


async def test_what_waited_in_a_backup_and_ran_since_needs_a_person_who_is_warned(telegram, start, tmp_path):
    world = await start(
        '[tools.deploy]\npolicy = "require_approval"\non_timeout = "approve"', telegram=telegram
    )
    waiting = await world.gate.submit("deploy")
    assert waiting.approves_on_timeout
    card = await telegram.card(waiting.code)
    grant = await world.operator.grant(await world.gate.submit("refund"), "tool", "1h")
    await world.operator.grant(await world.gate.submit("drop"), "deny")
    await until(lambda: all_sent(world))
    (tmp_path / "copy").mkdir()
    await backup.write(world.ctx.settings.server, tmp_path / "copy/nodgate.db")
    await telegram.tap(card, "Approve")
    assert await world.gate.wait(waiting)
    await world.operator.revoke(grant.id)
    await until(lambda: all_sent(world))
    await world.stop()
    over_the_file(tmp_path / "copy", world.state)
    await world.start()

    await until(lambda: "A backup was restored" in card.text)
    await telegram.message("everything asks until /resume")
    assert (await world.operator.status()).paused
    await world.operator.resume()
    assert not (await world.operator.get(waiting.id)).approves_on_timeout
    assert (await world.gate.submit("refund")).status == "pending"
    assert (await world.gate.submit("drop")).cause == "standing_denial"
    await telegram.tap(card, "Approve")
    assert await world.gate.wait(waiting)


async def all_sent(world):
    return not await world.ctx.db.read("SELECT 1 FROM cards WHERE unsent_changes > 0")
