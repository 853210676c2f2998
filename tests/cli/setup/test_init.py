"""Every run is given the stand-in's address, or a proxy that leads only there."""

import os
import shutil
import socket
import stat
import tomllib

import pytest

from nodgate.config import load, locate
from nodgate.protocol.hosts import HOSTS
from support.processes import free_port, serving
from support.proxies import Proxy
from support.pty_process import CTRL_C, CTRL_D
from support.telegram import BLOCKED, TOKEN, user
from support.world import ADMIN, GROUP, LEAD, STRANGER, write_config

WRONG_TOKEN = "123456:WrongWrongWrongWrongWrongWrongWrong"
FORWARDED = {"type": "user", "date": 1, "sender_user": user(ADMIN)}
POLICY = """\
# Our rules. Ask Ops before changing them.
[security.approval.tools."file.read"]
policy = "auto_approve"   # harmless

# Two people for a release.
[security.approval.chains.deploy]
required_approvals = 2
approvers = ["admin", "lead"]
"""


@pytest.fixture(autouse=True)
def no_agents(home, monkeypatch):
    """Whatever this machine has, `init` finds no coding agent, and no repository."""
    without = [
        folder for folder in os.get_exec_path() if not any(shutil.which(h, path=folder) for h in HOSTS)
    ]
    monkeypatch.setenv("PATH", os.pathsep.join(without))
    monkeypatch.chdir(home)


def ids(config):
    return {name: person.telegram_id for name, person in load.load(config).approvers.items()}


async def answer(terminal, *exchanges):
    for question, typed in exchanges:
        await terminal.expect(question)
        terminal.send(typed + "\n")


def flags(telegram):
    return "init", "--channel", "telegram", "--api-url", telegram.url, "--token", TOKEN


async def test_from_nothing_to_an_approved_call(telegram, at_terminal, config, home, monkeypatch):
    (home / "code").mkdir()
    async with at_terminal("init", "--api-url", telegram.url, "--listen", "127.0.0.1:0") as terminal:
        await answer(terminal, ("Language", ""), ("4 Discord", ""), ("Bot token", "hello"))
        await terminal.expect("not a bot's token")
        await answer(terminal, ("Bot token", WRONG_TOKEN))
        await terminal.expect("does not accept this token")
        await answer(terminal, ("Bot token", f" HTTP API: {TOKEN} "))
        await terminal.link()
        assert "▀" in terminal.output and "▄" in terminal.output

        telegram.say(STRANGER + 1, "/start")
        telegram.say(STRANGER + 2, "/start 0123456789abcdef01234567")
        telegram.say(STRANGER + 3, f"/start {terminal.code}", forward_origin=FORWARDED)
        disguise = {"from": user(STRANGER, first_name="admin\x1b[2J\nTelegram ID 111")}
        shown = await terminal.press_start(STRANGER, "", **disguise)
        assert f"Telegram ID {STRANGER} pressed" in shown
        assert "\x1b" not in shown and "\nTelegram ID 111" not in shown
        assert f"Telegram ID {ADMIN} pressed" in await terminal.press_start(ADMIN)
        assert str(ADMIN) in (await telegram.message("Your Telegram ID", ADMIN)).text

        await answer(terminal, ("Which ones?", "9"), ("Which ones?", "1, common"))
        await answer(terminal, ("Your code folder", "~/nowhere"), ("Your code folder", "~/code"))
        await telegram.tap(await telegram.card(chat_id=ADMIN), "Approve")
        await terminal.expect("admin answered the card")
        assert await terminal.wait() == 0
    assert TOKEN not in terminal.output + config.read_text()
    assert WRONG_TOKEN not in terminal.output

    settings = load.load(config)
    assert ids(config) == {"admin": ADMIN}
    assert settings.approval.presets == ("coding", "common")
    assert settings.approval.workspaces == (str(home / "code"),)
    assert settings.telegram.tokens()["token_file"] == TOKEN
    assert stat.S_IMODE(settings.telegram.token_file.stat().st_mode) == 0o600
    comments = [line for line in locate.shipped("config.toml").read_text().split("\n") if line[:1] == "#"]
    assert set(comments) <= set(config.read_text().split("\n"))

    advice = terminal.output.partition("try a call:    nodgate")[2].partition("\n")[0]
    monkeypatch.chdir(home / "code")  # Where most harmless commands would run unasked.
    async with serving(config), at_terminal(*advice.split()) as terminal:
        card = await telegram.message("hostname")
        assert socket.gethostname() not in terminal.output.split("\n")
        await telegram.tap(card, "Approve")
        assert await terminal.wait() == 0
    assert socket.gethostname() in terminal.output.split("\n")


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_is_offered_when_telegram_is_out_of_reach(telegram, at_terminal, config, scheme):
    blocked = f"127.0.0.1:{free_port()}"
    async with (
        Proxy(telegram.url, scheme) as proxy,
        at_terminal("init", "--api-url", f"http://{blocked}", "--token", TOKEN, thread=True) as terminal,
    ):
        await answer(terminal, ("Language", "２"), ("卡片发到哪里", "1"), ("1 使用代理", "1"))
        await answer(
            terminal, ("代理地址", "ftp://127.0.0.1"), ("代理地址", proxy.url.removeprefix("http://"))
        )
        await terminal.link()
        await terminal.press_start(ADMIN, "是")
        await answer(terminal, ("启用哪些", "none"))
        await telegram.tap(await telegram.message("来自 nodgate 的问候"), "批准")
        await terminal.expect("一切正常")
        assert await terminal.wait() == 0
    settings = load.load(config)
    assert (settings.telegram.proxy, settings.notification.language) == (proxy.url, "zh")
    assert set(proxy.asked) == {blocked}


async def test_another_address_is_offered_and_ctrl_c_then_only_skips_the_test(telegram, at_terminal, config):
    given = "--language", "en", "--preset", "none", "--approver", f"me={ADMIN}", "--token", TOKEN
    given += "--channel", "Telegram"
    async with at_terminal("init", "--api-url", f"http://127.0.0.1:{free_port()}", *given) as terminal:
        await answer(terminal, ("2 Use another", "2"), ("Bot API address, such", telegram.url))
        card = await telegram.card()
        terminal.send(CTRL_C)
        assert await terminal.wait() == 0
    assert load.load(config).telegram.api_url == telegram.url
    assert ids(config) == {"me": ADMIN}
    assert not card.buttons


@pytest.mark.parametrize(("moment", "key"), [("Bot token", CTRL_C), ("Waiting…", CTRL_C), ("[y/N]", CTRL_D)])
async def test_stopping_halfway_leaves_nothing(telegram, at_terminal, home, tmp_path, moment, key):
    arguments = "init", "--channel", "telegram", "--api-url", telegram.url, "--language", "en"
    async with at_terminal(*arguments, env={"TMPDIR": tmp_path}) as terminal:
        if moment != "Bot token":
            await answer(terminal, ("Bot token", TOKEN))
            await terminal.link()
        if moment == "[y/N]":
            telegram.say(ADMIN, f"/start {terminal.code}")
        await terminal.expect(moment)
        if moment == "Bot token":
            await terminal.interrupt()
        else:
            terminal.send(key)
        assert await terminal.wait() == 130
    assert "Nothing was saved" in terminal.output and "Traceback" not in terminal.output
    assert list(home.rglob("*")) == list(tmp_path.rglob("*")) == []


async def test_an_existing_file_keeps_its_policy_and_each_chain_member_is_paired(
    telegram, at_terminal, tmp_path
):
    config = tmp_path / "gate.toml"
    config.write_text(POLICY)
    arguments = *flags(telegram), "-c", config, "--language", "en", "--no-test-card"
    async with at_terminal(*arguments) as terminal:
        await answer(terminal, ("Pair admin on Telegram now?", ""))
        await terminal.link()
        await terminal.press_start(ADMIN)
        await terminal.expect("Pair lead on Telegram now?")
        await terminal.interrupt()
        assert await terminal.wait() == 130
    assert [path.name for path in tmp_path.iterdir()] == ["gate.toml"] and config.read_text() == POLICY

    async with at_terminal(*arguments, thread=True) as terminal:
        await answer(terminal, ("Pair admin on Telegram now?", ""))
        await terminal.link()
        await terminal.press_start(ADMIN)
        used = terminal.code
        await answer(terminal, ("Pair lead on Telegram now?", "y"))
        await terminal.link()
        telegram.say(STRANGER, f"/start {used}")
        assert f"ID {LEAD} pressed" in await terminal.press_start(LEAD)
        assert await terminal.wait() == 0
    assert f"nodgate --config {config} serve" in terminal.output
    assert config.read_text().startswith(POLICY)
    assert ids(config) == {"admin": ADMIN, "lead": LEAD}
    assert load.load(config).notification.channels == ("telegram", "cli")


async def test_an_approver_whom_no_card_reaches_is_paired_again(telegram, at_terminal, tmp_path):
    config = write_config(tmp_path, telegram=telegram, approvers={"admin": 7})
    telegram.refused_chats[7] = "chat not found"
    async with at_terminal(
        "init", "-c", config, "--language", "en", "--no-test-card", thread=True
    ) as terminal:
        await answer(terminal, ("Pair admin on Telegram now?", ""))
        await terminal.link()
        await terminal.press_start(ADMIN)
        assert await terminal.wait() == 0
    assert ids(config) == {"admin": ADMIN}


async def test_flags_do_it_all_and_a_second_run_changes_nothing(
    telegram, run_cli, config, tmp_path, monkeypatch
):
    telegram.topics.add((GROUP, 7))
    given = "--api-url", telegram.url, "--approver", f"ann={ADMIN}", "--approver", f"张三={LEAD}"
    given += "--chat-id", GROUP, "--topic-id", 7, "--preset", "coding", "--workspace", tmp_path
    with monkeypatch.context() as shell:
        shell.setenv("NODGATE_TELEGRAM_TOKEN", TOKEN)
        done = await run_cli("init", *given, "--language", "zh")
    assert (done.status, done.err) == (0, "")
    assert (await telegram.card(chat_id=GROUP)).topic == 7
    assert ids(config) == {"ann": ADMIN, "张三": LEAD}
    assert load.load(config).approval.workspaces == (str(tmp_path),)
    written = config.read_bytes()
    assert (await run_cli("init", *given, "--no-test-card")).status == 0
    assert config.read_bytes() == written


async def test_the_shells_proxy_is_used_and_stored(telegram, run_cli, config, monkeypatch):
    async with Proxy(telegram.url) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url)
        done = await run_cli("init", "--api-url", "http://bots.test", "--token", TOKEN, "--approver", "a=111")
    assert done.status == 0, done.err
    assert load.load(config).telegram.proxy == proxy.url
    assert "test_card" in (await telegram.card()).text


@pytest.mark.parametrize(
    ("more", "told"),
    [
        (["--token", WRONG_TOKEN, "--approver", "a=1"], "does not accept this token"),
        (["--approver", "a=1"], "NODGATE_TELEGRAM_TOKEN"),
        (["--token", TOKEN], "--approver NAME=ID"),
        (["--token", TOKEN, "--approver", "a=@someone"], "numeric ID"),
        (["--token", TOKEN, "--approver", "a=1", "--approver", "b=1"], "same ID"),
        (["--token", TOKEN, "--approver", "operator=1"], "rename it"),
        (["--token", TOKEN, "--approver", "a=1", "--preset", "codng"], "coding"),
        (["--channel", "irc"], "one of: telegram, slack"),
        (["--channel", "slack", "--topic-id", "7"], "--topic-id does not apply to Slack"),
        (["--token", TOKEN, "--approver", "a=1", "--language", "fr"], '"en", "zh"'),
    ],
)
async def test_bad_flags_are_explained_and_write_nothing(telegram, run_cli, home, more, told):
    done = await run_cli("init", "--api-url", telegram.url, *more)
    assert done.status == 1 and told in done.err
    assert WRONG_TOKEN not in done.err
    assert list(home.rglob("*")) == []


async def test_a_token_that_the_environment_would_override_is_refused(telegram, run_cli, monkeypatch):
    monkeypatch.setenv("NODGATE_TELEGRAM_TOKEN", WRONG_TOKEN)
    assert "Unset it" in (await run_cli(*flags(telegram), "--approver", "a=1")).err


async def test_an_approver_who_has_not_pressed_start_is_named(telegram, run_cli):
    telegram.refused_chats[ADMIN] = BLOCKED
    done = await run_cli(*flags(telegram), "--approver", f"ann={ADMIN}", "--no-test-card")
    assert "No card can reach ann" in done.err


@pytest.mark.parametrize(("default", "buttons"), [("auto_approve", True), ("always_deny", False)])
async def test_the_phone_hears_whatever_the_default_policy(telegram, run_cli, tmp_path, default, buttons):
    config = write_config(tmp_path, f'default_policy = "{default}"', telegram=telegram)
    assert (await run_cli("init", config=config)).status == 0
    assert bool((await telegram.message("Hello from nodgate")).buttons) == buttons


async def test_a_running_service_takes_up_the_connection(telegram, start, run_cli):
    world = await start()
    done = await run_cli(*flags(telegram), config=world.config)
    assert "The running service has the new settings" in done.out
    await telegram.tap(await telegram.card(), "Approve")
    assert (await world.operator.history())[0].approver == "admin"
    assert tomllib.loads(world.config.read_text())["telegram"]["token_file"] == "telegram.token"
