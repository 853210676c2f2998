"""What restricts holds however a call is spelt, and what allows does not."""

import json
from unicodedata import normalize

import pytest

from nodgate.core import tool_names
from support.processes import nodgate

SAME = [
    "prod-db.drop_table",
    "prod_db.drop_table",
    "prod.db_drop_table",
    "Prod-DB.Drop-Table",
    "mcp__prod_db__drop_table",
    "mcp_prod-db_drop_table",
]
OTHERS = ["prod-db-test.drop_table", "prod.drop_table", "staging.drop_table", "drop_table"]
PATTERNS = ["prod-db.*", "PROD_DB.drop*", "mcp__prod-db__*", "mcp__prod_db", "mcp_prod_db_drop*"]
OPEN = {"default_policy": "auto_approve"}
DENY = {"policy": "always_deny"}


@pytest.mark.parametrize("written", SAME + PATTERNS)
def test_a_denial_holds_under_every_name(build, written):
    table = "patterns" if "*" in written else "tools"
    for entry in ({table: {written: DENY}}, {"rules": [{"tools": written, "when": "true", **DENY}]}):
        policy = build(OPEN | entry)
        assert [tool for tool in SAME + OTHERS if policy.call(tool).action == "deny"] == SAME


@pytest.mark.parametrize("written", SAME)
def test_chains_approvers_and_standing_denials_too(build, written):
    for entry in ({"chains": {written: {"approvers": "dba"}}}, {"tools": {written: {"approvers": "dba"}}}):
        policy = build(entry)
        assert [tool for tool in SAME + OTHERS if policy.call(tool).quorums] == SAME
    assert [t for t in SAME + OTHERS if tool_names.for_denials(t) == tool_names.for_denials(written)] == SAME


def test_a_pattern_keeps_its_dot(build):
    policy = build(OPEN | {"patterns": {"*.delete": DENY, "git.*": DENY, "mcp__*__drop*": DENY}})
    tools = ["db.delete", "mcp__db__delete", "db.drop_x", "db.soft_delete", "git_status", "git-lab.x", "drop"]
    assert [tool for tool in tools if policy.call(tool).action == "deny"] == tools[:3]


def test_what_loosens_stays_narrow(build):
    for entry in ({"policy": "auto_approve"}, {"risk_level": "low"}, {"policy": "require_approval"}):
        policy = build(default_policy="always_deny", tools={SAME[0]: entry}, patterns={"prod-db.*": entry})
        assert [tool for tool in SAME if policy.call(tool).action != "deny"] == SAME[:1]
    policy = build(tools={SAME[0]: {"on_timeout": "approve"}})
    assert [tool for tool in SAME if policy.call(tool).approves_on_timeout] == SAME[:1]


async def test_check_and_explain_tell_what_a_hook_would_get(tmp_path):
    config = tmp_path / "config.toml"
    config.write_text(
        "[security.approval.tools]\n"
        'mcp__gh__delete_repo.policy = "always_deny"\n'
        'mcp__gh__get_issue.policy = "auto_approve"\n'
        'mcp_gh_get_file.policy = "auto_approve"\n'
        '"gh.list".policy = "auto_approve"\n'
    )
    for tool, options, status in [
        ("gh.delete_repo", [], "denied"),
        ("gh.get_issue", [], "approved"),
        ("mcp__gh__list", [], "approved"),
        ("gh.list", ["--lifts", "sandbox", "--project", "."], "pending"),
    ]:
        told = await nodgate("explain", tool, "--json", *options, config=config)
        assert json.loads(told.out)["status"] == status
    [warning] = json.loads((await nodgate("check", "--json", config=config)).out)["warnings"]
    assert "mcp_gh_get_file" in warning


@pytest.mark.parametrize("written", ["Bash", "run_shell_command", "Bas*"])
@pytest.mark.parametrize("tool", ["Bash", "Monitor", "PowerShell", "shell", "run_shell_command"])
def test_a_rule_for_one_shell_restricts_them_all(build, workspace, written, tool):
    conditions = [{"commands": "git push"}, {"paths": "**/*.sql"}, {"when": 'args.command.contains("prod")'}]
    policy = build(OPEN, rules=[{"tools": written, **condition, **DENY} for condition in conditions])
    lines = ["git push origin", 'pwsh -Command "git push"', "cat db/a.sql", "make prod", "git status"]
    assert [policy.call(tool, workspace, command=line).action for line in lines] == ["deny"] * 4 + ["allow"]
    assert policy.call("editor", workspace, command="git push").action == "allow"


def test_only_restrictions_pass_between_shells(build, coding, workspace):
    assert coding.call("Monitor", workspace, command="ls").action == "ask"
    assert coding.call("Monitor", workspace, command="rm -rf x").entry == "coding.recursive-delete"
    assert build(tools={"Bash": DENY}).call("Monitor", command="ls").action == "deny"
    assert build(tools={"PowerShell": DENY}).run("ls").action == "ask"


@pytest.mark.parametrize(("written", "sent"), [("NFC", "NFD"), ("NFD", "NFC")])
@pytest.mark.parametrize("start", ["", "**/", "{workspace}/"])
def test_accents_may_be_written_either_way(build, workspace, written, sent, start):
    ours, theirs = normalize(written, "résumés"), normalize(sent, "Résumés")
    (workspace / theirs).mkdir()
    (workspace / theirs / "a.txt").touch()
    policy = build(OPEN, workspaces=str(workspace), rules=[{"paths": f"{start}{ours}/**", **DENY}])
    assert policy.call("Read", workspace, file_path=f"{theirs}/a.txt").action == "deny"
    assert policy.call("Grep", workspace, pattern="x").action == "deny"
    for line in (f"cat {theirs}/a.txt", "cat R*/*", f"cat R{ours[1:-1]}*/*", "grep -r x ."):
        assert policy.run(line, workspace).action == "deny", line
    assert policy.run("grep -r x src", workspace).action == "allow"

    theirs = theirs.lower()
    for condition in (
        {"mentions": ours},
        {"commands": f"zip {ours}"},
        {"commands": f"zip --to={ours}"},
        {"when": f'args.command.contains("{ours}")'},
    ):
        policy = build(OPEN, rules=[condition | DENY])
        assert policy.run(f"zip --to={theirs} {theirs}", workspace).action == "deny", condition
    policy = build(rules=[{"paths": f"**/{ours}/**", "policy": "auto_approve"}])
    assert policy.call("Read", workspace, file_path=f"{theirs}/a.txt").action == "ask"


def test_a_rule_on_paths_restricts_every_tool_that_reads_or_that_edits(build, workspace):
    patch = {"command": "*** Add File: db/a.sql"}
    edits = {"Edit": None, "MultiEdit": None, "write_file": None, "fs.edit_file": None, "apply_patch": patch}
    reads = {"Read": None, "read_file": None, "Grep": {"path": "db"}, "fs.read_text_file": None}
    for written, denied in (("Write", edits), ("Read", reads)):
        policy = build(OPEN, rules=[{"tools": written, "paths": "**/db/**", **DENY}])
        for tool, given in (edits | reads).items():
            action = policy.call(tool, workspace, **given or {"path": f"{workspace}/db/a.sql"}).action
            assert action == ("deny" if tool in denied else "allow"), (written, tool)
        assert policy.call("MultiEdit", workspace, file_path="a.sql").action == "allow"


@pytest.mark.parametrize("when", ['tool == "prod-db.drop_table"', 'tool.startsWith("prod-db.")'])
def test_a_condition_on_the_tool_restricts_every_spelling(build, when):
    policy = build(OPEN, rules=[{"when": when, **DENY}])
    assert [tool for tool in SAME + OTHERS[1:] if policy.call(tool).action == "deny"] == SAME
    policy = build(rules=[{"when": when, "policy": "auto_approve"}])
    assert [tool for tool in SAME if policy.call(tool).action == "allow"] == SAME[:1]


@pytest.mark.parametrize("tool", ["ReadMcpResourceTool", "ListMcpResourcesTool", "read_mcp_resource"])
def test_a_servers_resources_are_restricted_with_its_tools(build, tool):
    policy = build(OPEN, patterns={"prod-db.*": DENY})
    actions = [policy.call(tool, server=server).action for server in ("prod-db", "prod_db", "staging")]
    assert actions == ["deny", "deny", "allow"]


@pytest.mark.parametrize("sent", ["plugin_github_github.delete_repo", "claude_ai_GitHub.delete_repo"])
@pytest.mark.parametrize("written", ["mcp__github__delete_repo", "github.*"])
def test_a_denial_holds_wherever_claude_code_has_the_server_from(build, written, sent):
    policy = build(OPEN | {"rules": [{"tools": written, **DENY}]})
    assert policy.call(sent).action == "deny"
