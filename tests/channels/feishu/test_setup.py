"""`init`, `approver add` and `doctor` on Feishu."""

import asyncio
import os
import re
import sys
from contextlib import asynccontextmanager

import pytest

from nodgate.channels.feishu import registration
from nodgate.cli.setup.dialog import Dialog
from nodgate.config import load
from support.processes import NODGATE
from support.pty_process import spawn
from support.world import ADMIN, GROUP, LEAD, TEAM, until, write_config

pytestmark = [pytest.mark.platforms, pytest.mark.sqlite_only]

QUIET = "--language", "en", "--preset", "none", "--no-hooks", "--no-service", "--listen", "127.0.0.1:0"


@pytest.fixture
def init(feishu):
    """Always from Feishu's address, as by default."""
    return "init", "--channel", "feishu", "--api-url", feishu.api_url, *QUIET


@pytest.fixture
def typing(run_cli, terminal, monkeypatch):
    """Runs a command in this process at a terminal, and gives the links that it shows as QR codes."""

    @asynccontextmanager
    async def typing(typed, *arguments, config):
        links = []
        with open(os.dup(terminal.inner)) as keyboard, monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", keyboard)
            patch.setattr(Dialog, "show_qr", lambda _, link: links.append(link))
            command = asyncio.ensure_future(run_cli(*arguments, config=config))
            terminal.type(typed)
            yield command, links
            await command

    return typing


async def test_one_scan_and_one_click(feishu, init, config):
    async with spawn([NODGATE, *init]) as terminal:
        await terminal.expect("one QR scan")
        terminal.send("\n")
        wanted = feishu.scan(re.search(r"http\S+", await terminal.expect("Waiting…"))[0], ADMIN)
        await terminal.expect("as admin? [Y/n]")
        terminal.send("\n")
        await feishu.tap(await feishu.card(chat_id=ADMIN), "Approve")
        await terminal.expect("It all works.")
        assert await terminal.wait() == 0
    assert (wanted["preset"], wanted["events"]["items"]["tenant"]) == (False, ["im.message.receive_v1"])
    settings = load.load(config)
    assert (settings.feishu.app_id, settings.accounts("feishu")) == (
        feishu.app_id,
        {"admin": feishu.id(ADMIN)},
    )
    assert list(settings.platforms_in_use) == ["feishu"]
    assert settings.feishu.secret_file.stat().st_mode & 0o077 == 0
    assert feishu.token not in terminal.output + config.read_text()


async def test_in_chinese_no_warning_is_in_english(feishu, init, run_cli, caplog):
    app = "--app-id", feishu.app_id, "--token", feishu.token, "--approver", f"admin={feishu.id(ADMIN)}"
    done = await run_cli(*init, *app, "--language", "zh", "--preset", "coding")
    assert done.status == 0 and "is empty" not in done.out + done.err + caplog.text


async def test_a_scan_with_lark_moves_to_its_site(feishu, init, typing, config, monkeypatch):
    monkeypatch.setattr(registration, "SLOW_DOWN_SECONDS", 0.01)
    feishu.site, feishu.poll_errors = "larksuite.com", ["slow_down"]
    async with typing("\n\n", *init, "--no-test-card", config=config) as (command, links):
        feishu.scan((await until(lambda: links))[0], ADMIN)
    assert command.result().status == 0, command.result().err
    assert load.load(config).feishu.api_url == f"{feishu.url}/open.larksuite.com"


@pytest.mark.parametrize(("error", "told"), [("access_denied", "not created"), ("expired_token", "expired")])
async def test_a_scan_that_fails_saves_nothing(feishu, init, typing, config, error, told):
    feishu.poll_errors = [error]
    async with typing("\n", *init, config=config) as (command, _):
        pass
    assert told in command.result().err and not config.exists()


@pytest.mark.parametrize("site", ["feishu.cn", "larksuite.com"])
async def test_an_app_made_by_hand_needs_no_terminal(feishu, init, run_cli, config, site):
    feishu.site, feishu.callbacks = site, {}
    assert "--app-id" in (await run_cli(*init)).err
    given = *init, "--app-id", feishu.app_id, "--approver", f"admin={feishu.id(ADMIN)}", "--no-test-card"
    assert "does not accept" in (await run_cli(*given, "--token", "wrong")).err and not config.exists()
    done = await run_cli(*given, "--token", feishu.token)
    assert done.status == 0 and "card.action.trigger" in done.out, done.err
    assert load.load(config).feishu.api_url == feishu.api_url


async def test_a_mistyped_id_or_secret_is_asked_for_again(feishu, init, typing, config, monkeypatch):
    secrets = iter(["wrong", feishu.token])
    monkeypatch.setattr(Dialog, "ask_secret", lambda *_: next(secrets))
    given = *init, "--approver", f"admin={feishu.id(ADMIN)}", "--no-test-card"
    async with typing(f"nodgate\n{feishu.app_id}\n{feishu.app_id}\n", *given, config=config) as (command, _):
        pass
    assert "not an App ID" in command.result().out and "does not accept" in command.result().out
    assert load.load(config).feishu.tokens() == {"secret_file": feishu.token}


async def test_no_app_is_made_whose_secret_a_variable_would_hide(feishu, init, typing, config, monkeypatch):
    monkeypatch.setenv("NODGATE_FEISHU_APP_SECRET", "another")
    async with typing("\n", *init, config=config) as (command, links):
        pass
    assert "would win" in command.result().err and not links


@pytest.mark.parametrize("group", [None, GROUP])
async def test_pairing(feishu, start, group):
    world = await start(chats=[feishu])
    async with spawn(
        [NODGATE, "approver", "add", "--group" if group else "lead", "-c", world.config]
    ) as terminal:
        invitation = await terminal.expect("Waiting…")
        feishu.say(LEAD, re.search(r"(@Gate Bot )?/start \w+", invitation)[0], chat_id=group)
        await terminal.expect("[y/N]")
        terminal.send("y\n")
        assert await terminal.wait() == 0
    await feishu.card((await world.gate.submit("deploy")).code, group or LEAD)


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        (lambda feishu: feishu.change_token("other"), "copy its App ID and App Secret again"),
        (lambda feishu: setattr(feishu, "site", "larksuite.com"), "Set feishu.api_url to"),
        (lambda feishu: setattr(feishu, "has_bot", False), "Add the Bot feature"),
        (lambda feishu: setattr(feishu, "down", True), "cannot be reached"),
        (lambda feishu: feishu.scopes.remove("im:resource"), "lacks these scopes: im:resource."),
        (lambda feishu: feishu.scopes.clear(), "lacks these scopes: im:message:send_as_bot, "),
        (lambda feishu: feishu.callbacks.update(callback_type="webhook"), "choose the long connection"),
        (lambda feishu: feishu.callbacks.update(subscribed_callbacks=[]), "card.action.trigger"),
        (lambda feishu: feishu.block(LEAD), "No card can reach lead"),
        (lambda feishu: setattr(feishu, "other_connections", 1), "Another program is connected"),
    ],
)
async def test_doctor_gives_the_remedy(feishu, tmp_path, run_cli, fault, remedy):
    config = write_config(tmp_path, chats=[feishu], approvers=TEAM)
    secret = feishu.token
    fault(feishu)
    done = await run_cli("doctor", "--json", config=config)
    assert done.status and remedy in done.out and secret not in done.out
    assert not feishu.messages and not feishu.peers


async def test_doctor_knows_the_services_own_connection_and_a_group_without_the_bot(feishu, start, run_cli):
    feishu.use_group(GROUP)
    world = await start(chats=[feishu])
    await world.channel_is(feishu, "up")
    assert "no other program" in (await run_cli("doctor", "--json", config=world.config)).out
    feishu.block(GROUP)
    assert "Add the bot in the group" in (await run_cli("doctor", "--json", config=world.config)).out


async def test_doctor_knows_an_id_from_another_app(feishu, tmp_path, run_cli):
    config = write_config(tmp_path, chats=[feishu], approvers={"admin": {"feishu_id": "ou_7d8a"}})
    assert "nodgate approver add admin" in (await run_cli("doctor", "--json", config=config)).out
