"""What `init` and `hook install` do when Enter is all that they get."""

import asyncio
import json
import os
import sys

import pytest

from nodgate.channels.telegram import bot, setup
from nodgate.config import load
from nodgate.config.platforms.telegram import Telegram
from support.first_run import fake_program, init_with_enter
from support.hooks import allowed, event
from support.processes import run
from support.telegram import TOKEN
from support.world import ADMIN, write_config

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def shop(home, monkeypatch):
    """A repository, from a folder of which commands run."""
    for name in (".git", "src"):
        (home / "code/shop" / name).mkdir(parents=True)
    monkeypatch.chdir(home / "code/shop/src")
    return home / "code/shop"


@pytest.fixture
def init(telegram, typing):
    given = "init", "--channel", "telegram", "--language", "en", "--api-url", telegram.url, "--token", TOKEN
    return lambda typed, *more: typing(typed, *given, "--approver", f"me={ADMIN}", "--no-test-card", *more)


def policy(config):
    approval = load.load(config).approval
    return approval.presets, approval.workspaces


@pytest.mark.skipif(sys.platform != "linux", reason="The stand-in is for systemd.")
async def test_enter_at_every_prompt_leaves_an_agent_that_edits_unasked(telegram, home, shop, run_cli):
    (home / ".claude").mkdir()
    fake_program(home / "bin", "codex")
    async with init_with_enter(telegram, shop / "src", env={"PATH": home / "bin"}) as terminal:
        assert "/sandbox" in terminal.output and "The service is running" in terminal.output
        assert (home / ".codex/hooks.json").exists() and not (home / ".gemini").exists()
        hooks = json.loads((home / ".claude/settings.json").read_text())["hooks"]
        edit = event("claude", "forward", "Write", {"file_path": str(shop / "a.py"), "content": ""})
        command = hooks["PermissionRequest"][0]["hooks"][0]["command"]
        done = await run("sh", "-c", command, stdin=json.dumps(edit | {"cwd": str(shop)}).encode())
        assert json.loads(done.out) == allowed("claude", "forward")
        checked = await run_cli("doctor")
        assert checked.status == 0, checked.out


@pytest.mark.parametrize(
    ("cwd", "typed", "presets", "folder"),
    [
        ("code/shop/src", None, ("coding",), "code/shop"),
        ("code/shop/src", "\n\n", ("coding",), "code/shop"),
        ("code/shop/src", "\n~/nowhere\n'~/code'\n", ("coding",), "code"),
        ("code/shop/src", "\n-\n", ("coding",), None),
        ("code/shop/src", "none\n", (), None),
        ("code", "\n\n", ("coding",), "code"),
        ("code", None, (), None),
        ("", "\n\n", ("coding",), None),
        ("", None, (), None),
        ("/", None, (), None),
    ],
)
async def test_the_folder_that_init_offers(
    init, config, home, shop, monkeypatch, cwd, typed, presets, folder
):
    (home / ".git").mkdir()
    monkeypatch.chdir(home / cwd)
    done = await init(typed, "--no-hooks")
    assert policy(config) == (presets, (str(home / folder),) if folder else ())
    assert ("every edit asks" in done.out) == bool(presets and not folder)


@pytest.mark.parametrize(
    ("written", "typed", "flags", "presets", "folders"),
    [
        ("", None, [], ["coding"], ["code/shop"]),
        ("", "\n\n", [], ["coding"], ["code/shop"]),
        ("", "ｎ\n", [], [], []),
        ("", None, ["--no-preset"], [], []),
        ("", None, ["--dry-run"], [], []),
        ("", None, ["--workspace", "~/code", "--workspace", "../../../b"], ["coding"], ["code", "b"]),
        ("tools.Read.policy = 'always_deny'", None, [], [], []),
        ("presets = ['coding']", None, [], ["coding"], ["code/shop"]),
        ("presets = ['coding']\nworkspaces = ['~/code']", "", [], ["coding"], ["code"]),
        ("presets = ['coding']\nworkspaces = ['~/b']", "\n", [], ["coding"], ["b", "code/shop"]),
        ("presets = ['coding']\nworkspaces = ['~/b']", None, [], ["coding"], ["b"]),
    ],
)
async def test_the_policy_that_comes_with_a_hook(
    typing, tmp_path, home, shop, written, typed, flags, presets, folders
):
    config = write_config(tmp_path, written)
    assert (await typing(typed, "hook", "install", "claude", *flags, config=config)).status == 0
    chosen, workspaces = policy(config)
    assert (list(chosen), [*map(os.path.expanduser, workspaces)]) == (
        presets,
        [str(home / f) for f in folders],
    )


async def test_coding_with_no_workspace_is_a_fault_until_one_is_given(start, run_cli, shop):
    world = await start("presets = ['coding']")
    await run_cli("hook", "install", "claude", "--no-preset", config=world.config)
    for command in (["doctor"], ["hook", "status"]):
        done = await run_cli(*command, config=world.config)
        assert done.status == 1 and done.out.count("--workspace FOLDER") == 1
    await run_cli("hook", "install", "claude", "--workspace", shop, config=world.config)
    assert world.ctx.settings.approval.workspaces == (str(shop),)
    for command in (["doctor"], ["hook", "status"]):
        assert (await run_cli(*command, config=world.config)).status == 0


async def test_nothing_is_installed_unasked_or_replaced(init, run_cli, home, monkeypatch):
    monkeypatch.setenv("PATH", str(home / "bin"))
    for name in ("systemctl", "launchctl"):
        fake_program(home / "bin", name)
    (home / ".claude").mkdir()
    for typed in (None, "maybe\nn\nn\n"):
        await init(typed, "--preset", "none")
        assert not [*home.rglob("settings.json"), *home.rglob("nodgate.service"), *home.rglob("*.plist")]
    await run_cli("hook", "install", "claude", "--enforce", "--no-preset")
    await run_cli("service", "install", config=write_config(home / "other"))
    files = {path: path.read_bytes() for path in home.rglob("*.*") if path.is_file()}
    assert "[Y/n]" not in (await init("", "--hooks")).out
    assert files == {path: path.read_bytes() for path in files}


async def test_a_service_that_does_not_start_leaves_the_way_by_hand(init):
    done = await init(None, "--service")
    assert done.status == 0 and "failed: no manager" in done.err and "nodgate serve" in done.out


async def test_a_silent_firewall_is_told_of_before_the_time_is_up(run_cli, monkeypatch):
    monkeypatch.setattr(setup, "SLOW_SECONDS", 0)
    monkeypatch.setattr(bot, "REPLY_SECONDS", 0.1)
    held = []
    async with await asyncio.start_server(lambda _, writer: held.append(writer), "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        done = await run_cli("init", "--api-url", url, "--token", TOKEN)
        for writer in held:
            writer.close()
    assert f"Contacting {url}" in done.out and "firewall" in done.out and "--proxy" in done.err


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("127.0.0.1:7890", "http://127.0.0.1:7890"),
        (" localhost:7890/ ", "http://localhost:7890"),
        ("127。0。0。1：７８９０", "http://127.0.0.1:7890"),
        ("7890", "http://127.0.0.1:7890"),
        ("[::1]:7890", "http://[::1]:7890"),
        ("me:ｐ@127.0.0.1:7890", "http://me:ｐ@127.0.0.1:7890"),
        ("socks://127.0.0.1:1080", "socks5://127.0.0.1:1080"),
    ],
)
def test_a_proxy_is_taken_as_people_type_it(typed, meant):
    assert Telegram(proxy=typed).proxy == meant
