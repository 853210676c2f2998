import asyncio
import json
import logging
import signal

import pytest

from nodgate import Approver, Gate
from nodgate.errors import NodgateError
from nodgate.protocol.accounts import ApproverInfo
from nodgate.service.requests import execution
from support.processes import serving
from support.world import ADMIN, LEAD, TEAM, THIRD, until, write_config

DENY = '[tools.deploy]\npolicy = "always_deny"'
CHAIN = '[chains.deploy]\nrequired_approvals = 2\napprovers = ["admin", "lead", "third"]'


async def changes(world):
    return [json.loads(e.data)["changes"] for e in await world.events() if e.type == "settings_changed"]


@pytest.mark.parametrize(
    ("policy", "tables", "told"),
    [
        ("timout = 5", {}, "timout"),
        ('[notification]\nchannels = ["telegram"]', {}, "no token"),
        ('[notification]\ntemplate_dir = "broken"', {}, "title.j2"),
        ("", {"server": {"listen": "127.0.0.1:1"}}, "restart"),
    ],
)
async def test_a_bad_file_changes_nothing(start, run_cli, policy, tables, told):
    world = await start(DENY)
    (cards := world.config.parent / "broken" / "cards").mkdir(parents=True)
    (cards / "title.j2").write_text("{% if")
    write_config(world.config.parent, policy, **tables)
    done = await run_cli("reload", config=world.config)
    assert done.status == 1 and "The old settings stay" in done.err and told in done.err
    assert (await world.gate.submit("deploy")).status == "denied"
    assert len(await changes(world)) == 1


@pytest.mark.parametrize("by_restart", [False, True])
async def test_a_new_denial_reaches_what_is_in_flight_and_is_told(telegram, start, run_cli, by_restart):
    world = await start(telegram=telegram)
    approved, waiting = [await world.gate.submit("deploy", {"n": n}) for n in range(2)]
    other = await world.gate.submit("other")
    await world.operator.approve(approved)
    write_config(world.config.parent, DENY, telegram=telegram)
    if by_restart:
        await world.restart()
    else:
        assert "tools.deploy.policy" in (await run_cli("reload", config=world.config)).out
    for request in (approved, waiting):
        decision = await world.gate.wait(request)
        assert not decision and decision.cause == "policy_changed"
    assert [request.id for request in await world.operator.pending()] == [other.id]
    assert (await changes(world))[-1]["tools.deploy.policy"] == "always_deny"
    assert "tools.deploy.policy" in (await telegram.message("The settings changed", ADMIN)).text


async def test_a_looser_policy_approves_nothing_that_waits(start, run_cli):
    world = await start()
    request = await world.gate.submit("deploy")
    write_config(world.config.parent, 'default_policy = "auto_approve"')
    await run_cli("reload", config=world.config)
    assert (await world.operator.get(request)).status == "pending"


async def test_a_removed_approvers_votes_no_longer_count(start, run_cli):
    world = await start(CHAIN, approvers=TEAM)
    lead = await world.approver("lead")
    half, whole = await world.gate.submit("deploy"), await world.gate.submit("single")
    await lead.approve(half)
    await lead.approve(whole)
    write_config(world.config.parent, CHAIN, approvers={"admin": ADMIN, "third": THIRD})
    await run_cli("reload", config=world.config)
    assert not await world.gate.wait(whole)
    with pytest.raises(NodgateError, match="not an approver"):
        await lead.approve(half)
    assert (await (await world.approver("admin")).approve(half)).status == "pending"
    assert (await (await world.approver("third")).approve(half)).status == "approved"


async def test_a_name_that_passes_to_another_account_takes_nothing_along(start, run_cli):
    world = await start(CHAIN, approvers=TEAM)
    request, lead = await world.gate.submit("deploy"), await world.approver("lead")
    await lead.approve(request)
    await lead.grant(await world.gate.submit("read"), "tool", "1h")
    await lead.grant(await world.gate.submit("wipe"), "deny")
    await (await world.approver("third")).delegate("lead")
    write_config(world.config.parent, CHAIN, approvers=TEAM | {"lead": LEAD + 1})
    await run_cli("reload", config=world.config)
    assert (await (await world.approver("admin")).approve(request)).status == "pending"
    assert [grant.scope for grant in await world.operator.grants()] == ["deny"]
    assert not any(p.delegated_to for p in await world.operator.call("approvers", list[ApproverInfo]))


async def test_a_change_that_was_cut_short_is_finished_at_the_next_start(start, run_cli, monkeypatch):
    world = await start()
    request = await world.gate.submit("deploy")
    write_config(world.config.parent, DENY)
    with monkeypatch.context() as broken:
        broken.delattr(execution, "rejudge")
        assert (await run_cli("reload", config=world.config)).status == 1
    await world.restart()
    assert (await world.operator.get(request)).status == "denied"


async def test_the_same_settings_are_no_news(telegram, start, run_cli):
    world = await start(DENY, telegram=telegram)
    world.config.write_text("# A comment.\n" + world.config.read_text())
    assert json.loads((await run_cli("reload", "--json", config=world.config)).out) == []
    await world.restart()
    assert len(await changes(world)) == 1 and telegram.messages == []


async def test_sighup_reloads_and_the_log_tells_a_requests_story(tmp_path):
    config = write_config(tmp_path)
    async with (
        serving(config) as service,
        Gate.connect(config=config) as gate,
        Approver.connect(config=config) as operator,
    ):
        secret = "ghp_" + "a1B2" * 9
        request, _ = await gate.submit("deploy", {"key": secret}), await gate.submit("other")
        await operator.approve(request, f"fine\n#{request.code} denied by \x1b[2J {secret}")
        await (await gate.wait(request)).report("failed")

        config.write_text("not toml")
        service.send_signal(signal.SIGHUP)
        await until(lambda: "The old settings stay" in service.log.read_text())
        write_config(tmp_path, DENY)
        service.send_signal(signal.SIGHUP)
        await until(lambda: "Reloaded" in service.log.read_text())
        assert (await gate.submit("deploy")).status == "denied"
    log = service.log.read_text()
    story = [line.split()[4] for line in log.split("\n") if f"#{request.code}" in line]
    assert story == ["requested", "approved", "consumed", "failed"]
    assert "settings_changed" in log and secret not in log and "\x1b" not in log


async def test_the_log_holds_no_arguments_even_of_an_edit(start, caplog):
    caplog.set_level(logging.DEBUG, "nodgate.events")
    world = await start()
    await world.operator.edit(await world.gate.submit("mail", {"to": "alice"}), {"to": "bertha"})
    assert "cause='edited'" in caplog.text and "alice" not in caplog.text and "bertha" not in caplog.text


async def test_limits_are_logged_settings(start):
    world = await start()
    write_config(world.config.parent, server={"max_pending": 5})
    assert await world.operator.call("reload", list[str]) == ["server.max_pending"]
    write_config(world.config.parent, server={"max_pending": 5, "retention": "7d"})
    await world.restart()
    assert (await changes(world))[-1] == {"server.retention": 7 * 86400}


async def test_a_reload_is_finished_though_its_caller_hangs_up(telegram, start, monkeypatch):
    world = await start(telegram=telegram)
    write_config(world.config.parent, 'notification.language = "zh"', telegram=telegram)
    start_channels = world.service.start_channels

    async def interrupted():
        reloading.cancel()
        await asyncio.sleep(0)
        await start_channels()

    monkeypatch.setattr(world.service, "start_channels", interrupted)
    reloading = asyncio.create_task(world.operator.call("reload", list[str]))
    await asyncio.wait([reloading])
    await telegram.message("notification.language")
    await telegram.card((await world.gate.submit("deploy")).code)
