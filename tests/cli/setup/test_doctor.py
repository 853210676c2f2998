import asyncio
import contextlib
import json
import os
import sqlite3
import subprocess

import pytest
from telegram import error

from nodgate.channels.telegram import bot
from nodgate.cli.commands import start
from nodgate.cli.setup import exposure
from nodgate.config import load
from support.processes import free_port
from support.proxies import Proxy
from support.telegram import BLOCKED, TOKEN
from support.world import ADMIN, GROUP, LEAD, until, write_config

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def doctor(run_cli):
    """The details of the findings with that result, by check."""

    async def doctor(config, *options, result="fault"):
        done = await run_cli("doctor", "--json", *options, config=config)
        findings = json.loads(done.out)
        assert done.status == any(finding["result"] == "fault" for finding in findings)
        assert TOKEN not in done.out + done.err
        found = {}
        for finding in findings:
            if finding["result"] == result:
                found[finding["check"]] = found.get(finding["check"], "") + finding["detail"] + "\n"
        return found

    return doctor


@pytest.fixture
def stopped(telegram, tmp_path):
    """A sound config whose service is not running."""

    def stopped(policy="", **settings):
        config = write_config(tmp_path, policy, telegram=telegram, **settings)
        (tmp_path / "bot.token").chmod(0o600)
        return config

    return stopped


@pytest.fixture
async def world(telegram, start):
    world = await start(telegram=telegram)
    (world.config.parent / "bot.token").chmod(0o600)
    await until(lambda: world.ctx.listeners["telegram"].state.state == "up")
    return world


async def test_a_sound_service_passes_and_is_not_disturbed(telegram, world, run_cli, monkeypatch):
    monkeypatch.setenv("SUDO_UID", str(os.geteuid() + 1))
    done = await run_cli("doctor", "--probe", config=world.config)
    *lines, _, summary = done.out.strip().split("\n")
    checks = ["config", "service", "token", "approvers", "poller", "files", "user", "audit"]
    assert [line.split()[:2] for line in lines] == [["ok", check] for check in checks]
    assert (done.status, summary) == (0, "No faults found.")
    assert telegram.refusals == telegram.messages == []


async def test_a_bad_config_or_none(doctor, stopped):
    assert 'did you mean "timeout"' in (await doctor(stopped("timout = 5")))["config"]
    assert "nodgate init" in (await doctor(None, result="warning"))["config"]
    unpaired = stopped('[chains.deploy]\napprovers = ["admin", "lead"]')
    assert "nodgate approver add lead" in (await doctor(unpaired, result="warning"))["config"]


async def test_a_wrong_or_missing_token(doctor, stopped, tmp_path):
    config = stopped()
    (tmp_path / "bot.token").write_text("123456:WrongWrongWrongWrong")
    assert "@BotFather" in (await doctor(config))["token"]
    (tmp_path / "bot.token").unlink()
    assert "cannot be read" in (await doctor(config))["token"]


async def test_telegram_out_of_reach_with_and_without_a_proxy(telegram, doctor, stopped, monkeypatch):
    nowhere = f"http://127.0.0.1:{free_port()}"
    assert "--proxy" in (await doctor(stopped(group={"api_url": nowhere})))["telegram"]
    config = stopped(group={"proxy": nowhere.replace("//", "//me:hunter2@")})
    told = (await doctor(config))["telegram"]
    assert "proxy is running" in told and "hunter2" not in told
    async with Proxy(telegram.url) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        warnings = await doctor(stopped(group={"api_url": "http://bots.test"}), result="warning")
    assert "Set telegram.proxy" in warnings["telegram"]


async def test_each_approver_and_the_group_are_tried(telegram, doctor, stopped):
    telegram.refused_chats = {LEAD: BLOCKED, GROUP: "chat not found"}
    told = (await doctor(stopped(approvers={"admin": ADMIN, "lead": LEAD})))["approvers"]
    assert "reach lead" in told and "press Start" in told and "admin" not in told
    assert "Add the bot" in (await doctor(stopped(group={"chat_id": GROUP})))["approvers"]
    telegram.moved[GROUP] = -100999
    assert "--chat-id -100999" in (await doctor(stopped(group={"chat_id": GROUP})))["approvers"]


async def test_a_webhook(telegram, doctor, stopped):
    telegram.webhook = "https://hooks.test/a-secret-path"
    told = (await doctor(stopped()))["poller"]
    assert "deleteWebhook" in told and "a-secret-path" not in told


async def test_a_rival_that_the_service_met_a_moment_ago(telegram, doctor, world):
    rival, poller = bot.connect(TOKEN, telegram.url, None), world.ctx.listeners["telegram"]
    await until(lambda: telegram.calls[-1][1].get("timeout") == "25")
    await rival.raw_updates(None, 0)
    await rival.aclose()
    await until(lambda: poller.state.state == "conflict")
    await until(lambda: poller.state.state == "up")
    assert "Another program polls" in (await doctor(world.config))["poller"]
    await world.advance(121)
    assert await doctor(world.config) == {}


async def test_a_rival_is_left_alone_unless_a_probe_is_asked_for(telegram, doctor, stopped):
    rival = bot.connect(TOKEN, telegram.url, None)

    async def poll():
        while True:
            with contextlib.suppress(error.Conflict):
                await rival.raw_updates(None, 20)

    polling = asyncio.create_task(poll())
    assert "--probe" in (await doctor(stopped(), result="warning"))["poller"]
    assert telegram.refusals == []
    assert "Another program polls" in (await doctor(stopped(), "--probe"))["poller"]
    polling.cancel()
    await rival.aclose()


async def test_a_probe_confirms_no_answer(telegram, doctor, world, monkeypatch):
    monkeypatch.setattr(start, "PROBE_SECONDS", 1)
    request = await world.gate.submit("deploy")
    card = await telegram.card(request.code)
    await world.stop()
    telegram.press(card, "Approve")
    assert {"poller", "audit"} <= set(await doctor(world.config, "--probe", result="ok"))
    await world.start()
    assert await world.gate.wait(request)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        (".", 0o777),
        ("config.toml", 0o664),
        ("bot.token", 0o644),
        ("state", 0o755),
        ("state/operator.token", 0o640),
        ("state/nodgate.db", 0o644),
    ],
)
async def test_a_loose_file_mode_is_cured_by_its_remedy(doctor, world, name, mode):
    path = world.config.parent / name
    path.chmod(mode)
    told = (await doctor(world.config))["files"]
    assert told.endswith(f" {path}\n")
    subprocess.run(told.partition("Run: ")[2], shell=True, check=True)
    assert await doctor(world.config) == {}


async def test_a_readable_config_is_a_fault_only_with_a_password_in_it(telegram, doctor, stopped):
    assert await doctor(stopped()) == {}
    async with Proxy(telegram.url) as proxy:
        config = stopped(group={"proxy": proxy.url.replace("//", "//me:hunter2@")})
        config.chmod(0o644)
        assert list(await doctor(config)) == ["files"]


async def test_a_shared_user_a_stopped_service_and_a_pause_are_warnings(doctor, world, monkeypatch):
    monkeypatch.delenv("SUDO_UID", raising=False)
    await world.operator.pause()
    warnings = await doctor(world.config, result="warning")
    assert "service install --system" in warnings["user"] and "nodgate resume" in warnings["service"]
    await world.stop()
    assert "nodgate serve" in (await doctor(world.config, result="warning"))["service"]


async def test_a_service_that_is_behind_its_file(telegram, doctor, world, start):
    write_config(world.config.parent, '[tools.a]\npolicy = "always_deny"', telegram=telegram)
    assert "nodgate reload" in (await doctor(world.config))["service"]

    telegram.token = "123456:AnotherAnotherAnotherAnother"
    telegram.interrupt_poll()
    write_config(world.config.parent, telegram=telegram)
    telegram.say(ADMIN, "hello")
    await until(lambda: world.ctx.listeners["telegram"].state.state == "failed")
    assert "old token" in (await doctor(world.config))["poller"]

    without = await start()
    write_config(without.config.parent, telegram=telegram)
    assert "no Telegram yet" in (await doctor(without.config))["poller"]


@pytest.mark.postgres
async def test_nodes_whose_policies_differ(doctor, start, new_schema):
    first = await start(database=(database := new_schema()))
    first.config.chmod(0o600)
    assert await doctor(first.config) == {}
    await start("timeout = 5", database=database)
    assert "different policies" in (await doctor(first.config))["service"]


async def test_a_service_that_does_not_answer(doctor, world):
    (world.state / "operator.token").write_text("nodgate_wrong")
    assert "revoked" in (await doctor(world.config))["service"]


async def test_a_changed_or_ruined_audit_log_running_or_not(doctor, world):
    with contextlib.closing(sqlite3.connect(world.state / "nodgate.db")) as db, db:
        db.execute("UPDATE events SET actor = 'someone' WHERE seq = 2")
    assert "Event 2 was changed" in (await doctor(world.config))["audit"]
    await world.stop()
    assert "Event 2 was changed" in (await doctor(world.config))["audit"]
    (world.state / "nodgate.db").write_text("not a database")
    assert "restore a backup" in (await doctor(world.config))["audit"]


async def test_installed_hooks_are_tried(doctor, world, run_cli, home, monkeypatch):
    monkeypatch.chdir(home)
    assert (await run_cli("hook", "install", "claude", "--no-preset", config=world.config)).status == 0
    assert "hooks" in await doctor(world.config, result="ok")
    await world.stop()
    assert "nodgate serve" in (await doctor(world.config))["hooks"]


async def test_a_lost_operator_token(doctor, world):
    (world.state / "operator.token").unlink()
    assert "Restart the service" in (await doctor(world.config))["service"]


@pytest.mark.parametrize(
    ("url", "result"), [("me@db:5432/n", "ok"), ("me:pw@db/n", "fault"), ("db/n?password=pw", "fault")]
)
def test_a_databases_url_is_a_secret_only_with_a_password(tmp_path, url, result):
    config = write_config(tmp_path, database=f"postgresql://{url}")
    config.chmod(0o644)
    assert [finding.result for finding in exposure.file_modes(load.load(config))] == [result]
