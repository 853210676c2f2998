import json
import os
import re
import shlex
import stat
import sys
from asyncio import to_thread

import pytest
from click.testing import CliRunner

from nodgate import hook
from nodgate.cli.hooks import command_line, doctor
from nodgate.cli.main import root
from nodgate.errors import NodgateError
from nodgate.protocol.hosts import HOSTS
from support.hooks import HOOK, MODES, allowed, event, fire
from support.processes import run

pytestmark = pytest.mark.sqlite_only
FILES = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint 'nodgate-hook"}]}
SETTINGS = {
    "model": "模型",
    "env": {"PASSWORD": "hunter2"},
    "hooks": {"Stop": [THEIRS], "Other": []},
    "n": 1.5,
}
PRETTY = json.dumps(SETTINGS, indent=2, ensure_ascii=False) + "\n"


def check_installed(config):
    return [(finding.ok, finding.line) for finding in doctor.examine(HOSTS, config)]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "my project").mkdir()
    monkeypatch.chdir(folder)
    return folder


def command(*arguments):
    done = CliRunner().invoke(root, ["hook", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def handler(path, name):
    return json.loads(path.read_text("utf-8-sig"))["hooks"][name][-1]["hooks"][0]


@pytest.mark.parametrize(("host", "mode"), MODES)
async def test_what_is_installed_works_and_doctor_tells_nobody(telegram, start, home, host, mode):
    world = await start("tools.Read.policy = 'auto_approve'", telegram=telegram)
    command("install", host, "-c", world.config, *["--enforce"] * (mode == "enforce"))
    sent = event(host, mode, "Read")
    entry = handler(home / FILES[host], sent["hook_event_name"])
    words = shlex.split(entry["command"])
    assert words[words.index("--wait") + 1] == "3600"
    assert 3600 + hook.GRACE < entry["timeout"] / (1000 if host == "gemini" else 1) < 3700
    assert entry.get("onFailure") == ("block" if mode == "enforce" and host != "gemini" else None)

    [(ok, line)] = await to_thread(check_installed, world.config)
    assert ok and mode in line
    assert (await world.operator.history(), telegram.messages) == ([], [])

    done = await run("sh", "-c", entry["command"], stdin=json.dumps(sent).encode())
    assert json.loads(done.out or "null") == allowed(host, mode)
    assert len(await world.operator.history()) == 1


def test_each_mode_takes_its_own_events(home):
    def events(host, *options):
        command("install", host, *options)
        return set(json.loads((home / FILES[host]).read_text())["hooks"])

    always = {"PreSkillShellCommand", "PostToolUse", "PostToolUseFailure", "Stop", "StopFailure"}
    always |= {"UserPromptSubmit", "Interrupt", "SessionEnd"}
    assert events("claude") == {"PermissionRequest"} | always
    assert "--delay 15" in handler(home / FILES["claude"], "PermissionRequest")["command"]
    assert "--delay 60" in handler(home / FILES["claude"], "Stop")["command"]
    events("claude", "--delay", "0")
    assert "--delay 0" in handler(home / FILES["claude"], "Stop")["command"]
    assert "Stop" not in events("claude", "--no-tell-stop", "--delay", "2m")
    assert "--delay 120" in handler(home / FILES["claude"], "PermissionRequest")["command"]
    assert events("claude", "--enforce") == {"PreToolUse"} | always
    assert handler(home / FILES["claude"], "PreSkillShellCommand")["onFailure"] == "block"
    assert "--delay 60" in handler(home / FILES["claude"], "Stop")["command"]
    assert events("gemini", "--tell-stop") == set(HOSTS["gemini"].events)
    assert "--delay 0" in handler(home / FILES["gemini"], "AfterAgent")["command"]


async def test_enforcing_blocks_even_when_the_program_is_gone(home):
    command("install", "gemini")
    line = handler(home / FILES["gemini"], "BeforeTool")["command"]
    done = await run("sh", "-c", line.replace(HOOK, str(home / "nodgate-hook")))
    assert done.status == 2 and "was not run" in done.err


async def test_a_folder_with_shell_characters_stays_one_word(start, home):
    world = await start("default_policy = 'auto_approve'", server={"state_dir": "it's $(a) 状态;"})
    command("install", "claude", "--enforce", "-c", world.config)
    line = handler(home / FILES["claude"], "PreToolUse")["command"]
    done = await run("sh", "-c", line, stdin=json.dumps(event("claude", "enforce")).encode())
    assert json.loads(done.out) == allowed("claude", "enforce")


@pytest.mark.parametrize("host", ["codex", "gemini"])
async def test_on_windows_the_command_is_powershells(start, home, monkeypatch, host):
    monkeypatch.setattr(command_line, "WINDOWS", True)
    world = await start(server={"state_dir": "it's \u2019$(a) 状态;"})
    command("install", host, "--enforce", "-c", world.config)
    line = handler(home / FILES[host], event(host, "enforce")["hook_event_name"])["command"]
    folder = f"{world.config.parent}/it''s \u2019\u2019$(a) 状态;"
    assert line.startswith(f"& '{HOOK}' {host} --state '{folder}' --wait 3600; if (-not $?)")
    assert [ok for ok, _ in await to_thread(check_installed, world.config)] == [True]
    command("uninstall", host)
    assert check_installed(world.config) == []


async def test_on_windows_claude_code_needs_no_shell(start, home, monkeypatch):
    monkeypatch.setattr(command_line, "WINDOWS", True)
    world = await start(server={"state_dir": "my state"})
    command("install", "claude", "--enforce", "-c", world.config)
    entry = handler(home / FILES["claude"], "PreToolUse")
    assert (entry["command"], entry["args"][:3]) == (
        HOOK,
        ["claude", "--state", str(world.config.parent / "my state")],
    )
    assert [ok for ok, _ in await to_thread(check_installed, world.config)] == [True]
    command("uninstall", "claude")
    assert check_installed(world.config) == []


async def test_status_says_what_a_host_never_shows(start, home):
    world = await start()
    for host in FILES:
        command("install", host, "-c", world.config)
    claude, codex, gemini = (await to_thread(command, "status", "-c", world.config)).split("ok   ")[1:]
    assert "allows by itself" in claude and "write_stdin" in codex
    assert "not trusted" in gemini and "allows by itself" not in gemini

    path = home / FILES["claude"]
    path.write_text(path.read_text().replace("SessionEnd", "Old"))
    assert re.match("warning .* lacks `SessionEnd`", await to_thread(command, "status", "-c", world.config))
    path.write_text(path.read_text().replace("PreSkillShellCommand", "Other"))
    assert "a skill's shell lines pass" in (await to_thread(check_installed, world.config))[0][1]


def test_a_secret_on_a_changed_line_is_not_shown(home):
    secret = "ghp_" + "aB3dE5fG7h" * 4
    put(home / FILES["claude"], json.dumps({"env": {"GITHUB_TOKEN": secret}}))
    assert secret not in command("install", "claude") + command("uninstall", "claude")


@pytest.mark.parametrize(
    "text",
    [
        PRETTY,
        "\ufeff" + PRETTY.replace("\n", "\r\n"),
        json.dumps(SETTINGS, indent="\t"),
        '{"a":1.10,"b":"\\u00e9 // \\"hooks\\"","c":{"hooks":1}}',
        "{}\n",
    ],
)
def test_it_merges_runs_twice_and_leaves_no_trace(home, text):
    path = put(home / FILES["claude"], text)
    shown = command("install", "claude")
    assert "+" in shown and "PermissionRequest" in shown and "hunter2" not in shown
    before, after = json.loads(text.encode()), json.loads(once := path.read_bytes())
    assert after | {"hooks": None} == before | {"hooks": None}
    assert after["hooks"]["Stop"][:-1] == before.get("hooks", {}).get("Stop", [])
    assert "needs no change" in command("install", "claude")
    assert path.read_bytes() == once
    command("uninstall", "claude")
    assert path.read_bytes() == text.encode()


def test_it_stays_put_when_others_add_hooks_after_it(home):
    command("install", "claude")
    path = home / FILES["claude"]
    values = json.loads(path.read_text())
    values["hooks"]["Stop"][0]["hooks"] += THEIRS["hooks"]
    put(path, json.dumps(values))
    command("uninstall", "claude")
    assert json.loads(path.read_text()) == {"hooks": {"Stop": [{"hooks": THEIRS["hooks"]}]}}


@pytest.mark.parametrize("event", ["SessionEnd", "Interrupt"])
def test_codex_has_no_time_limit_to_warn_of(home, event):
    command("install", "codex")
    assert handler(home / FILES["codex"], event)["timeout"] == 3


def test_geminis_comments_are_kept(home):
    text = '// mine\n{\n  /* "hooks": { */ "url": "http://a//b" // why\n}\n'
    path = put(home / FILES["gemini"], text)
    command("install", "gemini")
    assert "BeforeTool" in path.read_text()
    command("uninstall", "gemini")
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("host", "text", "cause"),
    [
        ("claude", '{"a": 1,}', "line 1"),
        ("claude", "// no\n{}", "not valid JSON"),
        ("claude", '{"hooks": {}, "hooks": {}}', "twice"),
        ("claude", "[]", "JSON object"),
        ("claude", '{"hooks": []}', "not an object"),
        ("codex", '{"hooks": {"Stop": {}}}', "must be a list"),
        ("gemini", '{"hooks": {/* mine */}}', "would be lost"),
    ],
)
def test_settings_that_cannot_be_merged_are_left_alone(home, host, text, cause):
    path = put(home / FILES[host], text)
    with pytest.raises(NodgateError, match=cause):
        command("install", host)
    assert path.read_text() == text


@pytest.mark.parametrize("options", [["--wait", "soon"], ["--delay", "2h"], ["--enforce", "--delay", "5"]])
def test_wrong_options_change_nothing(home, options):
    with pytest.raises(NodgateError, match=options[-2]):
        command("install", "claude", *options)
    assert list(home.iterdir()) == []


def test_a_dry_run_writes_nothing(home, monkeypatch):
    monkeypatch.setenv("NODGATE_TOKEN", "nodgate_x")
    assert "PermissionRequest" in command("install", "claude", "--dry-run", "--preset")
    assert list(home.iterdir()) == []


def test_a_linked_file_keeps_its_link_and_mode(home, monkeypatch):
    real = put(home / "dotfiles/claude.json", "")
    real.chmod(0o640)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home))
    (home / "settings.json").symlink_to(real)
    command("install", "claude")
    assert "nodgate-hook" in real.read_text() and stat.S_IMODE(real.stat().st_mode) == 0o640


async def test_a_given_token_stays_out_of_the_project(start, home, project, run_cli, monkeypatch):
    world = await start()
    token = await world.agent_token("claude")
    with monkeypatch.context() as shell:
        shell.setenv("NODGATE_URL", world.url)
        shell.setenv("NODGATE_TOKEN", token)
        done = await run_cli("hook", "install", "claude", "--project")
    assert done.status == 0 and token not in done.out
    assert token not in (project / ".claude/settings.local.json").read_text()
    assert len([path for path in project.rglob("*") if path.is_file()]) == 1
    [kept] = home.rglob("agent.token")
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600

    command("install", "claude", "--project", "--enforce")
    done = await run_cli("hook", "status", "--json")
    assert done.status == 0 and [(f["mode"], f["ok"]) for f in json.loads(done.out)] == [("enforce", True)]
    await world.operator.call("remove_agent", dict, name="claude")
    done = await run_cli("hook", "status", "claude")
    assert done.status == 1 and "wrong or revoked" in done.out

    assert "uninstall claude --project" in command("uninstall", "claude")
    command("uninstall", "claude", "--project")
    assert not kept.exists() and check_installed(None) == []


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("", "", "nodgate serve"),
        ('"timeout": 3630', '"timeout": 60', "`timeout` ends before"),
        (HOOK, "./nodgate-hook", "not this installation's"),
        ("--state ", "--state /elsewhere", "not that of this config"),
        ("{", '{"disableAllHooks": true,', "disableAllHooks"),
        ('"type"', '"async": true, "type"', "`async`"),
        ("{", "{,", "not valid JSON"),
    ],
)
def test_doctor_names_the_fault(home, old, new, cause):
    command("install", "claude")
    path = home / FILES["claude"]
    path.write_text(path.read_text().replace(old, new, 1 if old == "{" else -1))
    [(ok, line)] = check_installed(None)
    assert not ok and cause in line


def test_doctor_sees_that_gemini_has_disabled_the_hook(home):
    command("install", "gemini")
    path = home / FILES["gemini"]
    switches = {"hooksConfig": {"disabled": [handler(path, "BeforeTool")["command"]]}}
    path.write_text(json.dumps(json.loads(path.read_text()) | switches))
    [(ok, line)] = check_installed(None)
    assert not ok and "hooksConfig.disabled" in line


async def test_the_coding_preset_is_added_and_comments_stay(start):
    world = await start("presets = ['common']")
    world.config.write_text("# mine\n" + world.config.read_text())
    assert "--preset" in command("install", "claude", "-c", world.config)
    assert world.ctx.settings.approval.presets == ("common",)
    await to_thread(command, "install", "claude", "-c", world.config, "--preset")
    assert world.ctx.settings.approval.presets == ("common", "coding")
    assert world.config.read_text().startswith("# mine\n")
    assert "--preset" not in command("install", "claude", "-c", world.config)
    look = event("claude", "enforce", arguments={"command": "pwd", "description": "Where am I?"})
    assert await fire(world, "claude", look, "--wait", 1) == allowed("claude", "enforce")


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="Only root can give a file away.")
def test_an_install_under_sudo_leaves_the_settings_to_their_owner(project):
    (file := project / FILES["codex"]).parent.mkdir()
    file.write_text(PRETTY, "utf-8")
    os.chown(file, 1234, 1234)
    command("install", "codex", "--project", "--no-preset")
    assert "--state" in file.read_text("utf-8") and file.stat().st_uid == 1234
