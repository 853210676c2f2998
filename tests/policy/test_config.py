"""The policy as people write it, and the commands that show it."""

import json
import re
from pathlib import Path

import pytest

from nodgate.config import load
from nodgate.errors import ConfigError
from support.processes import ROOT, nodgate
from support.world import write_config

EXAMPLE = Path(__file__).with_name("example.toml")


def faults(build, text):
    with pytest.raises(ConfigError) as caught:
        build(text)
    return [fault.removeprefix("security.approval.") for fault in caught.value.faults]


def test_the_full_example(home):
    policy = load.load(EXAMPLE, need_token=False).policy()
    calls = [
        ("shell.execute", {"command": "git status"}, "allow", "low"),
        ("shell.execute", {"command": "git status; make"}, "ask", "high"),
        ("refund", {"amount": 50}, "allow", "low"),
        ("refund", {"amount": 51}, "ask", "medium"),
        ("Edit", {"file_path": f"{home}/code/a.py"}, "allow", "low"),
        ("Edit", {"file_path": f"{home}/a.py"}, "ask", "medium"),
        ("a.b.delete", {}, "ask", "critical"),
        ("memory_save", {}, "level", "low"),
    ]
    for tool, arguments, *expected in calls:
        verdict = policy.judge(tool, arguments, agent="a", cwd=None)
        assert [verdict.action, verdict.risk] == expected, arguments
    assert policy.warnings() == []


def test_the_manuals_examples_load(tmp_path):
    examples = re.findall(
        r"```toml\n(.*?)```", (ROOT / "docs/reference/policy.md").read_text("utf-8"), re.DOTALL
    )
    assert examples
    for example in examples:
        (tmp_path / "config.toml").write_text(example, "utf-8")
        assert load.load(tmp_path / "config.toml").policy().warnings() == []


def test_every_faulty_rule_is_named_at_once(build):
    found = faults(
        build,
        """
        presets = ["codng"]
        disable = ["secrets"]
        workspaces = ["~/code/*"]
        rules = [
            { name = "a", command = "ls" },
            { policy = "auto_approve", risk_level = "high", timeout = "soon" },
            { commands = ["ls", "ls > x", "git:*"] },
            { commands = "git *", policy = "auto_approve" },
            { commands = [], policy = "auto_approve" },
            { when = "args.n = 1" },
            { when = "amount > 1" },
            { when = "args.a.startswith('x')" },
            { paths = "{workspaces}/**" },
            { name = "a", chain = "none" },
            "ls",
            { commands = "ls", policy = "auto_approve", match = ["ls -l", "ls > x"], not_match = "ls a" },
            { paths = "**/.env", policy = "always_deny", match = ["a/.env", ".env.local"] },
            { when = "args.n > 1", match = { n = 2 }, not_match = [{ n = 1 }, { n = 3 }] },
        ]""",
    )
    expected = {
        "presets[1]": '"coding"?',
        "disable[1]": '"coding.secrets"?',
        "workspaces[1]": "no wildcard",
        "rules[1].command": '"commands"?',
        "rules[2]": "contradicts",
        "rules[2].timeout": "",
        "rules[3].commands[2]": "no redirect",
        "rules[3].commands[3]": "prefix already",
        "rules[4]": "leave out wildcards",
        "rules[5].commands": "is empty",
        "rules[6].when": "not valid CEL",
        "rules[7].when": "args.amount",
        "rules[8].when": '"startsWith"?',
        "rules[9].paths[1]": "{workspace}/",
        "rules[10].name": "rule 1 has the same name",
        'rules."a".chain': "no such chain",
        "rules[11]": "must be a table",
        "rules[12].match[2]": 'does not match "ls > x"',
        "rules[12].not_match[1]": 'matches "ls a"',
        "rules[13].match[2]": "does not match",
        "rules[14].not_match[2]": "matches this example",
    }
    told = dict(fault.split(": ", 1) for fault in found)
    assert told.keys() == expected.keys()
    assert not {key: told[key] for key in told if expected[key] not in told[key]}
    assert "double brackets" in faults(build, '[rules]\nname = "a"')[0]


def test_entries_that_can_never_decide(build):
    policy = build("""
        presets = ["common", "coding"]
        patterns."db.*".policy = "always_deny"
        patterns."db.read*".policy = "auto_approve"
        patterns."d*".policy = "auto_approve"
        tools."db.list".risk_level = "low"
        tools.send_email.policy = "auto_approve"
        tools.empty = {}
        tools.Read.timeout = 60
        rules = [
            { name = "pushes", tools = "Bash", commands = "git push", policy = "require_approval" },
            { name = "hidden", tools = "Bash", commands = "git push origin", policy = "auto_approve" },
            { name = "part", tools = "Bash", commands = ["git push origin", "ls"], policy = "auto_approve" },
            { name = "wider", tools = "Bash", commands = "git", policy = "auto_approve" },
            { name = "cleaning", tools = "Bash", commands = "rm -r build", policy = "auto_approve" },
        ]""")
    told = dict(warning.removeprefix("security.approval.").split(": ", 1) for warning in policy.warnings())
    expected = {
        'patterns."db.read*"': 'patterns."db.*" always overrides',
        'tools."db.list"': 'patterns."db.*"',
        'tools."send_email"': 'add "common.send_email" to disable',
        'tools."empty"': "says nothing",
        'tools."Read"': "coding.read",
        'rules."hidden"': 'rules."pushes"',
        'rules."cleaning"': "coding.recursive-delete",
        "workspaces": "is empty",
    }
    assert told.keys() == expected.keys()
    assert all(expected[key] in told[key] for key in told)


async def test_explain_and_show_need_no_service():
    arguments = json.dumps({"command": "git status && make 'a\x1b[2J'"})
    shown = await nodgate("explain", "shell.execute", "--args", arguments, config=EXAMPLE)
    assert "require_approval: asks" in shown.out and "\x1b" not in shown.out
    assert re.search(r'Decided by: tools."shell.execute"\nOverrode: +rules."look around"', shown.out)
    told = json.loads(
        (await nodgate("explain", "refund", "--args", '{"amount": 5}', "--json", config=EXAMPLE)).out
    )
    assert (told["status"], told["risk"], told["entry"]) == ("approved", "low", 'rules."small refunds"')
    secret = await nodgate("explain", "shell.execute", "--args", '{"command": "printenv"}', config=EXAMPLE)
    assert re.search(r"Effect: +secret", secret.out) and "⟦" not in secret.out
    refused = await nodgate("explain", "refund", "--args", "amount=5", config=EXAMPLE)
    assert refused.status == 1 and "not valid JSON" in refused.err

    rows = json.loads((await nodgate("policy", "show", "--json", config=EXAMPLE)).out)
    rows = {row["tool"]: (row["risk"], row["policy"], row["rules"]) for row in rows}
    assert rows["shell.execute"] == ("high", "require_approval", ['rules."look around"'])
    assert rows["memory_save"] == ("low", "by_level", [])
    assert {"*.delete", "production_deploy", "*"} <= rows.keys()
    assert list(rows) == [*sorted(rows.keys() - {"*"}, key=lambda name: (name.lower(), name)), "*"]


async def test_check_tells_of_an_entry_that_never_decides(tmp_path):
    config = write_config(tmp_path, 'tools.a.policy = "auto_approve"\npatterns."*".policy = "always_deny"')
    assert 'tools."a": can never decide' in (await nodgate("check", config=config)).out


async def test_a_prefix_grant_does_not_get_round_the_preset(start, workspace):
    world = await start(f"presets = ['coding']\nworkspaces = ['{workspace}']")

    async def status(command):
        return (
            await world.gate.submit("Bash", {"command": command}, cwd=str(workspace), session_id="s")
        ).status

    assert await status("bat show README.md") == "pending"
    await world.operator.call("grant", dict, id=(await world.pending())[0].id, scope="prefix")
    assert await status("ls && bat show src/app.py") == "approved"
    for command in (
        "bat show .env",
        "bat show /etc/passwd",
        "bat show README.md > x",
        "bat show $X",
        "bat show a; rm a",
    ):
        assert await status(command) == "pending", command


def test_a_rule_for_shell_execute_alone_is_pointed_out(build):
    def is_told(**rule):
        return any(
            "@shell" in warning for warning in build(rules=[{"tools": "shell.execute"} | rule]).warnings()
        )

    assert is_told(policy="auto_approve") and is_told(policy="auto_approve", commands="ls")
    assert is_told(policy="always_deny") and not is_told(policy="always_deny", commands="ls")
    assert not is_told(policy="auto_approve", tools=["shell.execute", "Bash"])
