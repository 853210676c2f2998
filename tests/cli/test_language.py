"""With `language = "zh"`, what a person reads is Chinese, and what a program reads is as it was."""

import ast
import asyncio
import json
import re
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest
from rich.cells import cell_len

import nodgate
from nodgate.cards.catalogue import placeholders, shipped
from nodgate.cli import messages
from nodgate.cli.main import GROUPS, root
from nodgate.config import language, locate
from support import processes
from support.hooks import fire
from support.telegram import TOKEN
from support.world import write_config

pytestmark = pytest.mark.sqlite_only

CHINESE = '\n[notification]\nlanguage = "zh"\n'
TEMPLATES = locate.shipped("templates")
FOLDERS = [path.parent.relative_to(TEMPLATES).as_posix() for path in TEMPLATES.glob("setup/**/en.toml")]
NOT_PROSE = re.compile(
    r"`[^`]*`|nodgate( [a-z]+){1,3}|Claude Code|Gemini CLI|Bot API|chmod go"
    r"|[!-_a-~]*[/=.@_][!-_a-~]*[0-9a-z]|^[-+@].*",
    re.MULTILINE,
)


def assert_chinese(text):
    """Two English words in a row are a sentence, unless they are a command or a name."""
    assert re.search("[一-鿿]", text), text
    assert not re.findall(r"[A-Za-z]+ [a-z]{2,}", NOT_PROSE.sub("§", text)), text


@cache
def source_nodes():
    files = Path(nodgate.__file__).parent.rglob("*.py")
    kinds = (ast.Constant, ast.Call)
    return [n for file in files for n in ast.walk(ast.parse(file.read_bytes())) if isinstance(n, kinds)]


@cache
def source_text():
    return "\n".join(n.value for n in source_nodes() if isinstance(getattr(n, "value", None), str))


@pytest.mark.parametrize("folder", ["cli", *FOLDERS])
def test_both_languages_have_the_same_keys_and_placeholders(folder):
    english, chinese = (
        {key: (placeholders(text), text.count("|")) for key, text in shipped(name, folder).words.items()}
        for name in ("en", "zh")
    )
    assert english == chinese


def test_every_key_that_a_command_names_has_words():
    known = {key for folder in ("cli", "demo", *FOLDERS) for key in shipped("en", folder).words}
    cli = "".join(path.read_text("utf-8") for path in Path(messages.__file__).parent.rglob("*.py"))
    named = re.findall(r'\b(?:say|words|columns|error|failure)\(\s*(?:"\w+",\s*)?"(\w+\.\w+)"', cli)
    assert len(named) > 200 and set(named) <= known


def test_every_kind_of_event_has_words():
    sample = max((processes.ROOT / "tests/stored/samples").glob("*.db"))
    with closing(sqlite3.connect(f"{sample.as_uri()}?immutable=1", uri=True)) as db:
        keys = {f"event.{kind}" for (kind,) in db.execute("SELECT DISTINCT type FROM events")}
    assert "event.succeeded" in keys and keys - set(shipped("zh", "cli").words) == set()


def test_the_messages_that_are_known_by_their_english_are_still_worded_so():
    phrases = locate.read_toml(TEMPLATES / "cli/messages.zh.toml")
    for english, chinese in (phrases["ours"] | phrases["libraries"]).items():
        assert placeholders(english) == placeholders(chinese), english
    clauses = {
        c for english in phrases["ours"] for c in re.split(r"\{\w+\}|[.;(),]|://|must be|the rule", english)
    }
    assert [clause for clause in clauses if clause.strip() not in source_text()] == []

    calls = [node for node in source_nodes() if getattr(getattr(node, "func", None), "id", "") == "refused"]
    assert dict(map(ast.literal_eval, call.args) for call in calls) == shipped("en", "refusals").words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[security.approval.notification]\nlanguage = "zh-CN"', "zh"),
        ('security.approval.notification.language = "中文"', "zh"),
        ('a = “b”\n# language = "en"\nlanguage = "zh"', "zh"),
        ('[security.approval.notification]\n# language = "zh"', "en"),
        ("security = 1", "en"),
    ],
)
def test_the_language_is_read_from_the_file_alone(tmp_path, text, expected):
    (config := tmp_path / "config.toml").write_text(text, "utf-8")
    assert language.configured(config) == expected


async def test_a_day_of_commands(telegram, start, cli):
    world = await start("presets = ['coding']" + CHINESE, telegram=telegram)
    first, second, third = [await world.gate.submit(name, session_id="s") for name in ("a", "b", "c")]
    for command in [
        *("doctor", "status", "check", "hook status", "approval list", f"approval show {first.code}"),
        *(f"approval approve {first.code} --yes", f"approval reject {first.code}", "approval show zzzzzz"),
        *(f"grant add {second.code}", f"grant add {second.code} --yes", "grant list", "grant revoke x"),
        *(f"approval answer {third.code} x", f"approval edit {third.code} {{}}", "approval history"),
        *("approval history --since x", "level", "level 4", "level 9", "level x 2", "delegate x"),
        *(
            "audit verify",
            "audit verify --head 0123456789abcdef",
            "audit prune",
            "audit prune --older-than 9",
        ),
        *(
            "audit prune --older-than 90d --dry-run",
            "agent add x",
            "agent add x",
            "agent list",
            "agent remove x",
        ),
        *("approver list", "approver remove x", "approver token x", "approver add y --id @y", "reload"),
        *("hook install claude", "hook install codex", "hook install gemini", "hook install codex --wait x"),
        *("hook status", "pause 5", "status", "stop", "doctor", "resume", "approval list", "policy suggest"),
        *("hook uninstall claude", "explain x", "identity list default", "service install"),
    ]:
        done = await cli(world, *command.split())
        assert_chinese(re.sub(r"^  (systemctl|loginctl|launchctl) .*", "", done.out + done.err, flags=re.M))
    await world.stop()
    for command in ("status", "doctor", "hook status codex"):
        done = await cli(world, *command.split())
        assert_chinese(done.out + done.err)


async def test_help(tmp_path):
    def texts(part):
        yield from filter(None, [part.help])
        for inner in (*getattr(part, "params", ()), *getattr(part, "commands", {}).values()):
            yield from texts(inner)

    english = {*texts(root), *GROUPS}
    assert english == set(locate.read_toml(TEMPLATES / "cli/help.zh.toml"))
    config = write_config(tmp_path, CHINESE)
    assert "只显示改动" in (await processes.nodgate("hook", "install", "--help", config=config)).out
    assert "审批" in (await processes.nodgate("-c", config, "approval")).err
    assert "开始使用:\n  init" in (await processes.nodgate("-c", config, "--help")).out


async def test_json_stays_as_it_is(start, cli):
    world = await start("presets = ['coding']" + CHINESE)
    await world.gate.submit("a")
    await cli(world, "hook", "install", "claude", "--no-preset")
    for command in ("doctor", "check", "status", "hook status", "level"):
        printed = (await cli(world, *command.split(), "--json")).out
        assert json.loads(printed) and printed.isascii()
    assert json.loads((await cli(world, "approval", "list", "--json")).out)[0]["stage"] == "pending"


async def test_status_lists_the_live_sessions(start, cli):
    world = await start(CHINESE)
    typed = {
        "hook_event_name": "UserPromptSubmit",
        "session_id": "s",
        "cwd": "/shop",
        "prompt": "修复\x1b[2J",
    }
    await fire(world, "claude", typed, "--forward")
    printed = (await cli(world, "status")).out
    assert "• shop · 修复" in printed and "\x1b" not in printed
    assert_chinese(printed)


async def test_columns_line_up(start, cli):
    world = await start(CHINESE)
    await world.gate.submit("deploy", risk_level="critical")
    heading, row = (await cli(world, "approval", "list")).out.split("\n")[:2]
    assert cell_len(heading.partition("调用")[0]) == cell_len(row.partition("deploy")[0])
    for line in (await cli(world, "doctor")).out.split("\n\n")[0].split("\n"):
        assert cell_len(re.match(r"\S+ +\S+ +", line)[0]) == 19


async def test_run_is_chinese_but_for_the_note_and_loads_no_settings(start):
    world = await start(CHINESE)
    command = processes.NODGATE, "run", "-c", world.config, "--", "true"
    async with processes.process(*command, env={"PYTHONPROFILEIMPORTTIME": 1}) as child:
        finished = asyncio.ensure_future(processes.finish(child))
        while not (waiting := await world.operator.pending()):
            assert not finished.done(), finished.result()
            await asyncio.sleep(0.02)
        await world.operator.reject(waiting[0], "it is not UTF-8 text")
        done = await finished
    assert done.status == 125 and "nodgate.config.settings" not in done.err
    assert "正在等待" in done.err and "拒绝了它。it is not UTF-8 text" in done.err


@pytest.mark.parametrize(
    "written",
    [
        "levle = 3\ntimeout = 'soon'\nenabled = 'x'\npresets = ['codng']\nlevel = 9\nworkspaces = ['$X']",
        "tools.a = { policy = 'auto_approve', chain = 'b' }\ntools.'b*'.chain = 'c'\ntools.d.approvers = 1",
        "rules = [{ tools = ['a'], when = 'x = 1' }, { tools = ['a'], commands = ['a > b'] }]",
        "tools.a.approvers = ['nobody']\ntools.b = {}\npresets = ['coding']\nenabled = false",
        "chains.a = { required_approvals = 3, approvers = ['admin'] }",
    ],
)
async def test_faults_in_the_config(run_cli, tmp_path, written):
    done = await run_cli("check", config=write_config(tmp_path, written + CHINESE))
    assert re.search("错误|警告", done.out)
    assert_chinese(re.sub(r"(?<=CEL（).*(?=）)", "", done.out))


@pytest.mark.parametrize(
    "more",
    [
        ["--approver", "a=@someone"],
        ["--approver", "a=1", "--approver", "b=1"],
        ["--approver", "a=-1"],
        ["--approver", "a=1", "--preset", "codng"],
        ["--proxy", "ftp://127.0.0.1"],
        ["--api-url", "http://127.0.0.1:1"],
        ["--listen", "x"],
        ["--channel", "irc"],
        ["--topic-id", "7"],
        ["--channel", "feishu", "--app-id", "x"],
        ["--channel", "feishu", "--approver", "a=x"],
        ["--channel", "discord", "--chat-id", "x"],
    ],
)
async def test_errors_inside_init(telegram, run_cli, more):
    done = await run_cli("init", "--language", "zh", "--api-url", telegram.url, "--token", TOKEN, *more)
    assert done.status == 1
    assert_chinese(done.err)
