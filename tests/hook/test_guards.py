import json

import pytest

from nodgate.api.hooks import guards
from nodgate.hook import transcript
from support.hooks import allowed, as_read, event, fire, reason, to_reach

pytestmark = pytest.mark.sqlite_only
LS, PLAN = {"command": "ls"}, {"permission_mode": "plan"}
UNSANDBOXED = LS | {"dangerouslyDisableSandbox": True}
PATCH = {"command": "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch"}
DENY_RM = '[[rules]]\ntools = ["Bash"]\ncommands = ["rm *"]\npolicy = "always_deny"'


def worded(target, command="ls"):
    return {"command": command, "description": f"network-access {target}"}


@pytest.fixture
def shop(tmp_path):
    for name in ("shop", "bank"):
        (tmp_path / "code" / name / ".git").mkdir(parents=True)
    return tmp_path / "code/shop"


@pytest.fixture
async def world(start, shop):
    return await start(f"presets = ['coding']\nworkspaces = ['{shop.parent}']")


@pytest.mark.parametrize(
    ("host", "mode", "tool", "arguments", "fields", "lifted"),
    [
        ("claude", "enforce", "Bash", UNSANDBOXED, {}, ["sandbox"]),
        ("claude", "forward", "PowerShell", LS | {"dangerouslyDisableSandbox": "true"}, {}, ["sandbox"]),
        (
            "claude",
            "forward",
            "Bash",
            LS | {"dangerouslyDisableSandbox": False, "allowed_domains": []},
            {},
            [],
        ),
        (
            "claude",
            "enforce",
            "Monitor",
            LS | {"allowed_domains": ["B.io", "a.io"]},
            {},
            ["network:a.io,b.io"],
        ),
        ("claude", "enforce", "WebSearch", {"allowed_domains": ["a.io"]}, {}, []),
        ("claude", "forward", "SandboxNetworkAccess", {"host": "a.io"}, {}, ["network:a.io"]),
        ("claude", "forward", "Bash", worded("https://a.io:443"), {}, []),
        ("claude", "enforce", "Edit", {"file_path": "a.py"}, PLAN, ["plan"]),
        ("claude", "enforce", "Bash", LS, PLAN, ["plan"]),
        ("claude", "forward", "mcp__db__drop", {}, PLAN, ["plan"]),
        ("claude", "forward", "Bash", UNSANDBOXED, PLAN, ["sandbox", "plan"]),
        ("claude", "forward", "Read", {"file_path": "a.py"}, PLAN, []),
        ("claude", "enforce", "Write", {"file_path": "/home/a/.claude/plans/p.md"}, PLAN, []),
        ("claude", "enforce", "Write", {"file_path": "/home/a/.claude/plans/../p.md"}, PLAN, ["plan"]),
        ("codex", "enforce", "Bash", LS, {}, []),
        ("codex", "forward", "Bash", LS, {}, ["sandbox"]),
        ("codex", "forward", "apply_patch", PATCH, {}, ["sandbox"]),
        ("codex", "forward", "request_permissions", {"permissions": {}}, {}, ["sandbox"]),
        ("codex", "forward", "mcp__db__query", {}, {}, []),
        ("codex", "forward", "Bash", worded("https://A.io:443"), {}, ["network:a.io"]),
        ("codex", "forward", "Bash", worded("socks5-tcp://[::1]:22"), {}, ["network:[::1]"]),
        ("codex", "forward", "Bash", worded("for the tests"), {}, ["sandbox"]),
        ("codex", "enforce", "apply_patch", PATCH, {"tool_target_is_remote": True}, ["remote"]),
        ("codex", "enforce", "apply_patch", PATCH, {"tool_target_is_remote": False} | PLAN, ["plan"]),
        ("gemini", "enforce", None, LS | {"additional_permissions": {"network": True}}, {}, ["sandbox"]),
    ],
)
def test_what_a_yes_would_lift(host, mode, tool, arguments, fields, lifted):
    sent = event(host, mode, tool, arguments, **fields)
    assert guards.lifted(as_read(host, sent, network_prompt=True)) == lifted


@pytest.mark.parametrize(
    ("name", "arguments", "forged"),
    [
        ("exec_command", '{"cmd": "ls"}', False),
        ("exec_command", '{"cmd": "ls", "justification": "\\u006eetwork-access https://a.io:443"}', True),
        ("exec_command", '{"cmd": "pwd"}', True),
        ("exec", None, True),
    ],
)
def test_a_model_cannot_pass_off_leaving_the_sandbox_as_reaching_a_host(tmp_path, name, arguments, forged):
    step = {
        "type": "function_call" if arguments else "custom_tool_call",
        "name": name,
        "arguments": arguments,
    }
    (path := tmp_path / "rollout.jsonl").write_text(json.dumps({"payload": step}) + "\n")
    sent = event("codex", "forward", arguments=worded("https://a.io:443"), transcript_path=str(path))
    assert transcript.findings(sent) == ("" if forged else "&network_prompt=true")


async def asks(world, host, sent, **options):
    hook = fire(world, host, sent, **options)
    [request] = await world.pending()
    await world.operator.reject(request.id)
    await hook
    return request


async def test_a_preset_lifts_no_guard(world, shop):
    write = {"file_path": str(shop / "a.py"), "content": ""}
    for host, mode, tool, arguments, fields, lifts in [
        ("claude", "enforce", "Bash", UNSANDBOXED, {}, "sandbox"),
        ("claude", "forward", "Write", write, PLAN, "plan"),
        ("codex", "forward", "Bash", LS, {}, "sandbox"),
        ("codex", "enforce", "apply_patch", PATCH, {"tool_target_is_remote": True}, "remote"),
    ]:
        sent = event(host, mode, tool, arguments, cwd=str(shop), **fields)
        assert (await asks(world, host, sent)).lifts == lifts


async def test_while_planning_no_rule_answers_for_the_host(start, shop):
    world = await start(
        f"presets = ['coding']\nworkspaces = ['{shop}']\ntools.'db.drop'.policy = 'auto_approve'"
    )
    listing = event("claude", "enforce", "Bash", LS, cwd=str(shop), **PLAN)
    assert await fire(world, "claude", listing) == allowed("claude", "enforce")
    drop = event("claude", "enforce", "mcp__db__drop", {})
    assert await fire(world, "claude", drop) == allowed("claude", "enforce")
    assert await fire(world, "claude", drop | PLAN) is None


async def test_a_cd_does_not_move_the_project(world, shop):
    def write_in(folder):
        arguments = {"file_path": str(folder / "a.py"), "content": ""}
        return event("claude", "forward", "Write", arguments, cwd=str(folder))

    env = {"CLAUDE_PROJECT_DIR": shop}
    assert await fire(world, "claude", write_in(shop), env=env) == allowed("claude", "forward")
    assert (await asks(world, "claude", write_in(shop.with_name("bank")), env=env)).project == str(shop)


async def granted(world, host, sent):
    hook = fire(world, host, sent)
    [request] = await world.pending()
    await world.operator.call("grant", dict, id=request.id, scope=request.grant_scopes[-1])
    assert await hook == await fire(world, host, sent) == allowed(host, "forward")


async def test_a_grant_does_not_lift_the_sandbox(world, shop):
    sent = event("claude", "forward", arguments={"command": "npm test"}, cwd=str(shop))
    await granted(world, "claude", sent)
    sent["tool_input"]["dangerouslyDisableSandbox"] = True
    assert (await asks(world, "claude", sent)).lifts == "sandbox"


async def test_a_grant_for_a_host_needs_that_host_and_a_transcript_that_confirms_it(
    world, shop, tmp_path, monkeypatch
):
    monkeypatch.chdir(shop)
    sent = event("codex", "forward", cwd=str(shop), **to_reach(tmp_path, "https://a.io:443", "npm test"))
    await granted(world, "codex", sent)
    for change, lifts in [
        ({"tool_input": worded("https://b.io:443", "npm test")}, "network:b.io"),
        ({"tool_input": {"command": "npm test"}}, "sandbox"),
        ({"transcript_path": None}, "sandbox"),
        ({"transcript_path": str(tmp_path / "missing")}, "sandbox"),
    ]:
        assert (await asks(world, "codex", sent | change)).lifts == lifts


async def test_a_command_rule_holds_whichever_way_the_line_comes(start):
    world = await start(DENY_RM)
    for name, tool, options in [
        ("PreToolUse", "Monitor", []),
        ("PreToolUse", "PowerShell", []),
        ("PreSkillShellCommand", "Bash", []),
        ("PreSkillShellCommand", "Bash", ["--forward"]),
    ]:
        sent = event("claude", name, tool, {"command": "rm -r build"})
        output = (await fire(world, "claude", sent, *options))["hookSpecificOutput"]
        assert (output["hookEventName"], output["permissionDecision"]) == (name, "deny")
    assert [request.cause for request in await world.operator.history()] == ["rule"] * 4


async def test_a_skills_line_asks_and_fails_closed_only_when_enforcing(start):
    world, sent = await start(), event("claude", "PreSkillShellCommand")
    assert await fire(world, "claude", sent, "--forward") is None
    assert await world.operator.history() == []
    hook = fire(world, "claude", sent)
    [request] = await world.pending()
    await world.operator.approve(request.id)
    assert (await hook, request.accept_edits) == (None, False)

    await world.stop()
    assert await fire(world, "claude", sent, "--forward") is None
    output = (await fire(world, "claude", sent, "--wait", 0.1))["hookSpecificOutput"]
    assert (output["hookEventName"], output["permissionDecision"]) == ("PreSkillShellCommand", "deny")


async def test_a_review_by_codex_sends_no_card_and_stores_nothing(start):
    world = await start(DENY_RM)
    assert await fire(world, "codex", event("codex", "enforce", review_only=True)) is None
    sent = event("codex", "enforce", arguments={"command": "rm -r build"}, review_only=True)
    assert "forbids" in reason("codex", "enforce", await fire(world, "codex", sent))
    assert await world.operator.history() == []


@pytest.mark.parametrize(
    ("name", "server", "tool"),
    [
        ("mcp__prod__eu__query", "prod__eu", "prod__eu.query"),
        ("mcp__db___query", "db_", "db_.query"),
        ("mcp__claude_ai_Mail__send", "claude.ai Mail", "claude_ai_Mail.send"),
        ("mcp__git_hub__delete__repo", "another", "git_hub.delete__repo"),
    ],
)
def test_a_servers_name_may_hold_underscores(name, server, tool):
    assert as_read("claude", event("claude", "enforce", name, mcp_server={"name": server})).tool == tool
