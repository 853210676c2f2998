import configparser
import os
import plistlib
import pwd
import shlex
from pathlib import Path

import pytest

from nodgate import Gate
from nodgate.cli.setup import install
from support.processes import process
from support.proxies import Proxy
from support.telegram import TOKEN

CONFIG = """\
[server]
listen = "127.0.0.1:0"
[telegram]
api_url = "http://bots.test"
[approvers.admin]
telegram_id = 111
[security.approval.notification]
channels = ["telegram"]
"""


def unit(path):
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read(path)
    return parser


def systemd_command(path):
    return shlex.split(unit(path)["Service"]["ExecStart"].replace("%%", "%").replace("$$", "$"))


@pytest.mark.parametrize("manager", ["systemd", "launchd"])
async def test_the_installed_command_needs_nothing_from_the_shell(
    telegram, run_cli, home, monkeypatch, manager
):
    (folder := home / 'my "100%" 配置').mkdir()
    (config := folder / "config.toml").write_text(CONFIG)
    async with Proxy(telegram.url) as proxy:
        shell = {
            "NODGATE_TELEGRAM_TOKEN": TOKEN,
            "HTTP_PROXY": proxy.url,
            "XDG_STATE_HOME": home / "elsewhere",
        }
        for name, value in (shell | {"NODGATE_CONFIG": config}).items():
            monkeypatch.setenv(name, str(value))
        done = await run_cli("service", "install", "--manager", manager)
        if manager == "systemd":
            file = home / ".config/systemd/user/nodgate.service"
            command = systemd_command(file)
            assert "100%%" in file.read_text() and "systemctl --user enable --now nodgate" in done.out
        else:
            file = home / "Library/LaunchAgents/nodgate.plist"
            command = plistlib.loads(file.read_bytes())["ProgramArguments"]
            assert "launchctl bootstrap gui/" in done.out
        assert TOKEN not in file.read_text() + config.read_text()

        (home / "nodgate.py").write_text("raise SystemExit('planted')")
        async with process("env", "-i", f"HOME={home}", *command, cwd=home), Gate.connect() as gate:
            request = await gate.submit("deploy")
            await telegram.tap(await telegram.card(request.code), "Approve")
            assert await gate.wait(request)
    assert (home / "elsewhere/nodgate/nodgate.db").exists()


@pytest.fixture
def account(monkeypatch, tmp_path):
    """A user "gate" with a config. It is this user, or for root another, who may own the installation."""
    uid = os.geteuid() or Path(install.__file__).stat().st_uid or 4321
    entry = pwd.struct_passwd(("gate", "x", uid, os.getegid(), "", str(tmp_path), ""))
    monkeypatch.setattr(pwd, "getpwnam", {"gate": entry}.__getitem__)
    monkeypatch.setattr(install, "SYSTEMD_FOLDER", tmp_path / "systemd")
    monkeypatch.setattr(install, "LAUNCHD_FOLDER", tmp_path / "launchd")
    (tmp_path / ".config/nodgate").mkdir(parents=True)
    (tmp_path / ".config/nodgate/config.toml").write_text("")
    return entry


async def test_the_hardened_form_runs_as_its_own_user_with_that_users_files(run_cli, account, tmp_path):
    done = await run_cli("service", "install", "--user", "gate", "--manager", "systemd")
    assert "sudo systemctl enable --now nodgate" in done.out
    file, state = tmp_path / "systemd/nodgate.service", tmp_path / ".local/state/nodgate"
    service = unit(file)["Service"]
    assert (service["User"], service["ProtectSystem"], service["NoNewPrivileges"]) == (
        "gate",
        "strict",
        "yes",
    )
    assert service["ReadWritePaths"] == f'"{state}"'
    assert systemd_command(file)[-1] == str(tmp_path / ".config/nodgate/config.toml")
    assert state.stat().st_uid == state.parent.stat().st_uid == account.pw_uid

    await run_cli("service", "install", "--user", "gate", "--manager", "launchd")
    assert plistlib.loads((tmp_path / "launchd/nodgate.plist").read_bytes())["UserName"] == "gate"


async def test_the_hardened_form_refuses_a_config_that_another_user_owns(
    run_cli, account, tmp_path, monkeypatch
):
    if os.geteuid() == 0:
        os.chown(tmp_path / ".config", account.pw_uid + 1, -1)
    else:
        other = pwd.struct_passwd((*account[:2], account.pw_uid + 1, *account[3:]))
        monkeypatch.setattr(pwd, "getpwnam", lambda name: other)
    assert "belongs to another user" in (await run_cli("service", "install", "--user", "gate")).err
    assert not (tmp_path / "systemd").exists()


async def test_what_is_missing_is_named(run_cli, account, tmp_path):
    assert "nodgate init" in (await run_cli("service", "install")).err
    assert "useradd" in (await run_cli("service", "install", "--system")).err
    (tmp_path / "config.toml").write_text(CONFIG)
    assert "no token" in (await run_cli("service", "install", config=tmp_path / "config.toml")).err
