import asyncio
import re
import stat
from pathlib import Path

import pytest

from nodgate import NodgateError
from nodgate.protocol.audit import Verified
from support.authenticator import enrol
from support.processes import ROOT, run
from support.world import TEAM, write_config

pytestmark = pytest.mark.sqlite_only


async def restore(world, backup):
    """By the commands in the docs."""
    script = re.search(r"## Restore.*?```sh\n(.*?)```", (ROOT / "docs/guides/backups.md").read_text(), re.S)[
        1
    ]
    script = script.replace("~/.local/state/nodgate", str(world.state)).replace("BACKUP.db", str(backup))
    done = await run("sh", "-ec", script)
    assert done.status == 0, done.err
    await world.start()


async def test_a_restored_backup_answers_a_request_that_was_pending(telegram, start, run_cli, tmp_path):
    world = await start(telegram=telegram, remote=True)
    request, spent = await world.gate.submit("deploy", {"n": 1}), await world.gate.submit("pay")
    card = await telegram.card(request.code)
    await telegram.tap(await telegram.card(spent.code), "Approve")
    backup = Path((await run_cli("backup", tmp_path, config=world.config)).out.strip())
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert {path.name for path in tmp_path.iterdir()} == {backup.name, "service0"}
    assert await world.gate.wait(spent)
    await world.gate.submit("after the backup")
    # As a crash leaves it: a journal that must not be played over the restored file.
    journal = (world.state / "nodgate.db-wal").read_bytes()
    await world.stop()
    (world.state / "nodgate.db-wal").write_bytes(journal)

    await restore(world, backup)
    assert [waiting.id for waiting in await world.operator.pending()] == [request.id]
    await telegram.tap(card, "Approve")
    decision = await world.gate.wait(request)
    assert decision and decision.arguments == {"n": 1}
    again = await world.gate.wait(spent)
    assert not again and again.cause == "restored"
    assert (await world.operator.call("verify", Verified)).fault is None


async def test_a_restore_revives_no_used_consent_or_replaced_authenticator(
    telegram, start, run_cli, tmp_path
):
    world = await start("tools.pay.second_factor = true", telegram=telegram)
    old = await enrol(world, "admin")

    with pytest.raises(NodgateError, match="Nothing is issued yet"):
        await world.operator.call("approver_token", object, name="admin")
    await telegram.tap(await telegram.card(), "Approve")
    backup = (await run_cli("backup", tmp_path, config=world.config)).out.strip()
    await enrol(world, "admin")
    await world.stop()

    await restore(world, backup)

    with pytest.raises(NodgateError, match="Nothing is issued yet"):
        await world.operator.call("approver_token", object, name="admin")
    with pytest.raises(NodgateError, match="you have none"):
        await (await world.approver()).approve(await world.gate.submit("pay"), otp=old.fresh())


async def test_a_restore_revives_no_yes_or_lent_vote_that_was_taken_back(start, run_cli, tmp_path):
    chain = 'chains.deploy = { approvers = ["admin", "lead"], required_approvals = 2 }'
    world = await start(chain, approvers=TEAM)
    admin, request = await world.approver("admin"), await world.gate.submit("deploy")
    await admin.approve(request)
    await admin.delegate("third")
    backup = (await run_cli("backup", tmp_path, config=world.config)).out.strip()
    await admin.reject(request)
    await admin.delegate(None)
    await world.stop()

    await restore(world, backup)

    with pytest.raises(NodgateError, match="Only these approvers"):
        await (await world.approver("third")).approve(request)
    votes = [await (await world.approver(name)).approve(request) for name in ("lead", "admin")]
    assert [voted.status for voted in votes] == ["pending", "approved"]


async def test_a_copy_made_amid_writes_is_consistent(start, run_cli, tmp_path):
    world = await start('default_policy = "auto_approve"')
    for _ in range(20):
        await world.gate.request("tool", {"text": "x" * 20_000})
    copying = asyncio.create_task(run_cli("backup", tmp_path / "copy.db", config=world.config))
    while not copying.done():
        await world.gate.request("tool", {"text": "x" * 20_000})
    await world.stop()
    await restore(world, tmp_path / "copy.db")
    assert (await run_cli("audit", "verify", config=world.config)).status == 0
    [(requests, events)] = await world.ctx.db.read(
        "SELECT (SELECT COUNT(*) FROM requests), (SELECT COUNT(*) FROM events WHERE type = 'requested')"
    )
    assert requests == events >= 20


@pytest.mark.parametrize(
    ("target", "told"),
    [("state/nodgate.db", "exists"), ("no/such.db", "No such file"), ("missing/", "No such file")],
)
async def test_a_bad_target_is_refused(start, run_cli, target, told):
    world = await start()
    done = await run_cli("backup", f"{world.config.parent}/{target}", config=world.config)
    assert done.status == 1 and told in done.err


async def test_what_cannot_be_copied_leaves_no_file(run_cli, tmp_path):
    target, config = tmp_path / "copy.db", write_config(tmp_path)
    assert "There is no database" in (await run_cli("backup", target, config=config)).err
    (tmp_path / "state").mkdir()
    (tmp_path / "state/nodgate.db").write_text("not a database")
    assert "cannot be copied" in (await run_cli("backup", target, config=config)).err
    write_config(tmp_path, server={"database": "postgresql://127.0.0.1:1/gate"})
    assert "pg_dump" in (await run_cli("backup", target, config=config)).err
    assert {path.name for path in tmp_path.iterdir()} == {"config.toml", "state"}
