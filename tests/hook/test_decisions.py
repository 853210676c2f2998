import asyncio
import json

import pytest

from nodgate.core.request import Detail, Request
from support.hooks import HOOK, MODES, allowed, assert_failed_safely, event, fire, reason
from support.processes import process
from support.world import until

each_mode = pytest.mark.parametrize(("host", "mode"), MODES)
POLICY = """
tools.Read.policy = "auto_approve"
tools.Glob.risk_level = "low"
tools."git_hub.delete__repo".policy = "always_deny"
"""


async def stage(world, request):
    return (await world.operator.call("get", Detail, id=request.id)).stage


@each_mode
async def test_a_yes_allows_once_and_a_no_reaches_the_model(start, host, mode):
    world = await start()
    sent = event(host, mode, arguments={"command": "make deploy", "description": "Ship it"})
    hook = fire(world, host, sent)
    [request] = await world.pending()
    assert (request.arguments, request.reason) == ({"command": "make deploy"}, "Ship it")
    assert (request.session_id, request.cwd) == ("s1", "/shop")
    await world.operator.approve(request.id)
    assert await hook == allowed(host, mode)
    assert await stage(world, request) == "started"

    hook = fire(world, host, sent)
    await world.operator.reject((await world.pending())[0].id, "Not on a Friday “五”")
    assert "Not on a Friday “五”" in reason(host, mode, await hook)


@each_mode
async def test_the_policy_decides_unasked(start, host, mode):
    world = await start(POLICY)
    for tool in ("Read", "Glob"):
        assert await fire(world, host, event(host, mode, tool)) == allowed(host, mode)
    mcp = {"server_name": "git_hub", "tool_name": "delete__repo"}
    sent = event(host, mode, "mcp__git_hub__delete__repo")
    if host == "gemini":
        sent = event(host, mode, "mcp_git_hub_delete__repo", mcp_context=mcp)
    assert "git_hub.delete__repo was not run: the policy forbids" in reason(
        host, mode, await fire(world, host, sent)
    )


@each_mode
async def test_expiry(start, host, mode):
    world = await start()
    hook = fire(world, host, event(host, mode), "--wait", 7200)
    [request] = await world.pending()
    assert request.deadline_at - request.created_at == (3600_000 if mode == "forward" else 300_000)
    await world.advance(3601)
    assert_failed_safely(host, mode, await hook, "nobody answered in time")


@each_mode
async def test_it_gives_up_by_itself_and_closes_the_card(start, host, mode):
    world = await start()
    assert_failed_safely(
        host, mode, await fire(world, host, event(host, mode), "--wait", 1), "nobody answered"
    )
    assert [request.status for request in await world.operator.history()] == ["expired"]


@pytest.mark.parametrize(("host", "limit"), [("claude", 600), ("codex", 600), ("gemini", 60)])
async def test_a_bare_hook_ends_before_the_hosts_default_limit(start, host, limit):
    world = await start('timeout = "1d"')
    hook = fire(None, host, event(host, "enforce"), env={"NODGATE_CONFIG": world.config})
    [request] = await world.pending()
    assert request.deadline_at - request.created_at <= (limit - 10) * 1000
    await world.operator.approve(request.id)
    assert await hook == allowed(host, "enforce")


@each_mode
async def test_watching_says_nothing_but_denials_hold(start, host, mode):
    world = await start("enabled = false\ntools.Drop.policy = 'always_deny'")
    assert await fire(world, host, event(host, mode)) is None
    assert [request.cause for request in await world.operator.history()] == ["watching"]
    assert "forbids" in reason(host, mode, await fire(world, host, event(host, mode, "Drop")))


async def test_a_grant_allows(start):
    world = await start()
    hook = fire(world, "claude", event("claude", "enforce", "Build", {"to": "test"}))
    [request] = await world.pending()
    await world.operator.call("grant", dict, id=request.id, scope=request.grant_scopes[0])
    assert await hook == allowed("claude", "enforce")
    again = await fire(world, "claude", event("claude", "enforce", "Build", {"to": "test"}))
    assert again == allowed("claude", "enforce")
    assert (await world.operator.history())[0].cause == "grant"


async def test_it_rides_out_a_restart_on_the_same_request(start):
    world = await start()
    hook = fire(world, "claude", event("claude", "enforce"))
    [request] = await world.pending()
    for _ in range(2):
        await world.stop()
        await asyncio.sleep(0.3)
        await world.start()
    await world.operator.approve(request.id)
    assert await hook == allowed("claude", "enforce")
    assert len(await world.operator.history()) == 1


async def test_a_request_lives_while_its_hook_waits_and_a_minute_longer(start, monkeypatch):
    monkeypatch.setattr("nodgate.api.hooks.exchange.HOLD_SECONDS", 0.05)
    world = await start()
    async with process(HOOK, "claude", "--state", world.state) as child:
        child.stdin.write(json.dumps(event("claude", "enforce")).encode())
        child.stdin.close()
        [request] = await world.pending()

        async def renewed():
            return (await world.pending())[0].abandon_at > world.clock() + 45_000

        for _ in range(4):
            await world.advance(30)
            await until(renewed)
    await world.advance(40)
    assert await stage(world, request) == "pending"
    await world.advance(20)
    assert (await world.operator.call("get", Request, id=request.id)).cause == "abandoned"


@each_mode
async def test_an_edit_is_followed_where_the_host_can_and_the_model_is_told(start, host, mode):
    world, changed = await start(), {"command": "make deploy-test"}
    hook = fire(world, host, event(host, mode))
    [request] = await world.pending()
    successor = await world.operator.call("edit", Request, id=request.id, arguments=changed)
    answer = await hook
    if (host, mode) == ("codex", "forward"):
        assert "make deploy-test" in reason(host, mode, answer)
        return
    output = answer["hookSpecificOutput"]
    if mode == "forward":
        assert output["decision"] == {"behavior": "allow", "updatedInput": changed}
    elif host == "gemini":
        assert output["tool_input"] == changed
    else:
        assert host == "codex" or "make deploy-test" in output.pop("additionalContext")
        assert output == {
            "hookEventName": "PreToolUse",
            "permissionDecision": "allow",
            "updatedInput": changed,
        }
    # Gemini CLI does not say which of the two its later event holds.
    after = await fire(
        world, host, event(host, "PostToolUse", arguments=None if host == "gemini" else changed)
    )
    assert "make deploy-test" in after["hookSpecificOutput"]["additionalContext"]
    assert await stage(world, successor) == ("succeeded" if host == "claude" else "finished")


async def test_an_edit_that_codex_would_ignore_blocks(start):
    world = await start()
    hook = fire(world, "codex", event("codex", "enforce"))
    await world.operator.call("edit", Request, id=(await world.pending())[0].id, arguments={"cmd": "true"})
    assert "no command" in reason("codex", "enforce", await hook)
