"""`init`, `approver` and `doctor` reach a platform only through its `Setup`."""

import asyncio
import json
import os
import sys

import pytest

from nodgate.config import load
from support.chats.memory import MemorySetup
from support.world import ADMIN, GROUP, LEAD, write_config

pytestmark = pytest.mark.sqlite_only


ON_MEMORY = "--channel", "memory"


@pytest.fixture
def pair(memory, run_cli, terminal, monkeypatch):
    """Runs a command at a terminal, where the operator says yes to whoever sends the code."""

    async def pair(who, *arguments, config, typed="", **how):
        with open(os.dup(terminal.inner)) as keyboard, monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", keyboard)
            command = asyncio.ensure_future(run_cli(*arguments, config=config))
            terminal.type(typed)
            await memory.until(lambda: memory.invitations or command.done())
            memory.say(who, memory.invitations.pop().command, **how)
            while not (await asyncio.wait([command], timeout=0.1))[0]:
                terminal.type("y\n")
        assert command.result().status == 0, command.result().err
        return command.result().out

    return pair


async def test_a_person_pairs_a_second_account_through_the_running_service(telegram, memory, start, pair):
    world = await start(chats=[telegram, memory], approvers={"admin": ADMIN, "lead": {"telegram_id": LEAD}})
    request = await world.gate.submit("deploy")
    told = await pair(LEAD, "approver", "add", "lead", *ON_MEMORY, config=world.config)
    assert f"Memory ID {memory.id(LEAD)}" in told and "Telegram" not in told and "Start" not in told
    assert "!gate start" in told
    assert world.ctx.settings.accounts_of("lead") == {"telegram": str(LEAD), "memory": memory.id(LEAD)}
    assert "Approved by lead" in await memory.tap(await memory.card(request.code, LEAD), "Approve")


async def test_a_group_and_its_thread_are_paired_and_removed(telegram, memory, start, pair, run_cli):
    telegram.use_group(GROUP)
    memory.topics.add((memory.id(GROUP), memory.id(7)))
    world = await start(chats=[telegram, memory])
    await pair(ADMIN, "approver", "add", "--group", config=world.config, typed="2\n", chat_id=GROUP, topic=7)
    assert (await memory.card((await world.gate.submit("a")).code, GROUP)).topic == memory.id(7)

    assert "Give --channel" in (await run_cli("approver", "remove", "--group", config=world.config)).err
    assert (await run_cli("approver", "remove", "--group", *ON_MEMORY, config=world.config)).status == 0
    request = await world.gate.submit("b")
    await memory.card(request.code, ADMIN)
    await telegram.card(request.code, GROUP)


@pytest.mark.parametrize("account", ["xyz", "007", "123456789012345678901"])
async def test_an_id_is_stored_as_it_was_given(memory, tmp_path, run_cli, account):
    config = write_config(tmp_path, chats=[memory])
    done = await run_cli("approver", "add", "lead", "--id", account, config=config)
    assert done.status == 0, done.err
    assert load.load(config).accounts_of("lead") == {"memory": account}


async def test_a_person_is_removed_from_every_platform(telegram, memory, start, run_cli):
    world = await start(chats=[telegram, memory], approvers={"admin": {"telegram_id": ADMIN}, "lead": LEAD})
    done = await run_cli("approver", "remove", "lead", config=world.config)
    assert "Nobody is left on Memory" in done.out
    assert world.ctx.settings.notification.channels == ("telegram", "cli")
    telegram.say(LEAD, "/pending")
    await telegram.message("not an approver", LEAD)
    assert list((await world.operator.status()).channels) == ["telegram"]


async def test_one_account_of_a_person_is_removed(telegram, memory, start, run_cli):
    world = await start(chats=[telegram, memory], approvers={"admin": ADMIN, "lead": LEAD})
    done = await run_cli("approver", "remove", "lead", *ON_MEMORY, config=world.config)
    assert "keeps their other accounts" in done.out
    assert world.ctx.settings.accounts_of("lead") == {"telegram": str(LEAD)}
    again = await run_cli("approver", "remove", "lead", *ON_MEMORY, config=world.config)
    assert "has no Memory account" in again.err


async def test_a_groups_id_is_the_platforms_own(memory, tmp_path, run_cli):
    config = write_config(tmp_path, chats=[memory])
    assert (await run_cli("approver", "add", "--chat-id", "C0123", config=config)).status == 0
    assert load.load(config).memory.group == "C0123"
    assert "--proxy does not apply" in (await run_cli("init", "--proxy", "127.0.0.1:1", config=config)).err


@pytest.mark.parametrize(
    ("approvers", "typed", "paired"),
    [(None, "\n", "admin"), ({"ann": ADMIN}, "\n", "ann"), ({"ann": ADMIN, "bo": LEAD}, "2\nn\n", "bo")],
)
async def test_the_bots_creator_needs_no_code(
    telegram, memory, tmp_path, typing, monkeypatch, approvers, typed, paired
):
    config = tmp_path / "new.toml"
    if approvers:
        config = write_config(tmp_path, telegram=telegram, approvers=approvers)
    monkeypatch.setattr(MemorySetup, "creator", property(lambda _: "maker", lambda *_: None), raising=False)
    flags = "--token", memory.token, "--api-url", memory.url, "--language", "en", "--preset", "none"
    done = await typing(typed, "init", *ON_MEMORY, *flags, "--no-test-card", "--no-hooks", config=config)
    assert done.status == 0, done.err
    assert load.load(config).accounts("memory") == {paired: "maker"} and not memory.invitations


async def test_a_new_name_on_a_further_platform_is_told_of_its_second_vote(
    telegram, memory, tmp_path, run_cli
):
    config = write_config(tmp_path, telegram=telegram)
    done = await run_cli("approver", "add", "me", "--id", "xyz", *ON_MEMORY, config=config)
    assert "If me is the same person as admin" in done.out


async def test_init_writes_a_config_and_sends_its_test_card(memory, config, run_cli):
    flags = ("--token", memory.token, "--api-url", memory.url, "--approver", f"admin={memory.id(ADMIN)}")
    done = await run_cli("init", "--yes", *ON_MEMORY, *flags)
    assert done.status == 0, done.err
    assert "Connected to gatekeeper" in done.out and "Telegram" not in done.out + done.err
    assert load.load(config).platforms_in_use["memory"].tokens()["token_file"] == memory.token
    assert memory.token not in config.read_text("utf-8")
    assert "test_card" in (await memory.card(chat_id=ADMIN)).text


async def test_init_adds_a_platform_to_a_running_service(telegram, memory, start, pair):
    world = await start(telegram=telegram)
    flags = ("--token", memory.token, "--api-url", memory.url, "--language", "en", "--no-test-card")
    flags += ("--no-hooks",)
    await pair(ADMIN, "init", *ON_MEMORY, *flags, config=world.config, typed="\n")
    request = await world.gate.submit("deploy")
    await telegram.card(request.code)
    assert "Approved by admin" in await memory.tap(await memory.card(request.code), "Approve")


@pytest.mark.parametrize(
    ("fault", "check", "detail"),
    [
        (None, None, None),
        ("blocked", "approvers", "admin has shut the bot out"),
        ("token", "token", "Memory does not accept"),
        ("down", "memory", "Memory cannot be reached"),
        ("rival", "listening", "Another program reads Memory"),
    ],
)
async def test_doctor_checks_each_platform_apart(telegram, memory, start, run_cli, fault, check, detail):
    world = await start(chats=[telegram, memory])
    for token_file in world.config.parent.glob("*.token"):
        token_file.chmod(0o600)
    for chat in (telegram, memory):
        await world.channel_is(chat, "up")
    if fault == "blocked":
        memory.block(ADMIN)
    elif fault == "token":
        memory.change_token("other.secret")
    elif fault:
        setattr(memory, fault, True)
        await world.channel_is(memory, "conflict" if memory.rival else "down")

    findings = json.loads((await run_cli("doctor", "--json", config=world.config)).out)
    faults = [(f["check"], detail in f["detail"]) for f in findings if f["result"] == "fault"]
    assert faults == ([(check, True)] if fault else [])
    assert {"check": "token", "result": "ok", "detail": "Telegram knows the bot as @gate_bot."} in findings
