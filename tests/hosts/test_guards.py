"""What the real hosts send for a way out of the sandbox, for MCP tools, and after a call."""

import sys

import pytest

from support.hooks import event, fire, to_reach
from support.real_hosts import Codex, Gemini
from support.world import until

pytestmark = [pytest.mark.sqlite_only, pytest.mark.programs("node", "bwrap")]
ALLOW_ALL = 'default_policy = "auto_approve"'
SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("db")
server.tool(name="query")(lambda: "rows")
server.run()
"""


def patch(path):
    return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n"


async def reject_all(world, count):
    requests = []
    for _ in range(count):
        requests += await until(world.operator.pending, 60)
        await world.operator.reject(requests[-1].id)
    return requests


async def test_no_preset_takes_codex_out_of_its_sandbox(start, session, home, project):
    world = await start(f"presets = ['coding']\nworkspaces = ['{project.parent}']")
    host, way_out = (
        Codex(home, project, sandbox=True, prompts=True),
        {"sandbox_permissions": "require_escalated"},
    )
    (project / "sub").mkdir()
    calls = [
        host.shell("ls", workdir="sub", **way_out),
        host.shell("ls", justification="network-access http://127.0.0.1:1", **way_out),
        patch("../other"),
    ]
    async with session(world, host, calls):
        requests = await reject_all(world, 3)
    assert [(request.lifts, request.project) for request in requests] == [("sandbox", str(project))] * 3
    assert not (project.parent / "other").exists()


async def test_without_a_transcript_a_grant_for_a_host_lifts_no_sandbox(
    start, session, home, project, monkeypatch
):
    monkeypatch.chdir(project)  # Codex starts its hook there.
    world, target = await start(), "http://127.0.0.1:1"
    hook = fire(
        world, "codex", event("codex", "forward", cwd=str(project), **to_reach(home, target, "touch a"))
    )
    await world.operator.grant((await until(world.operator.pending, 20))[0], "prefix", "1h")
    await hook
    host = Codex(home, project, sandbox=True, prompts=True)
    host.ephemeral = True
    way_out = {"justification": f"network-access {target}", "sandbox_permissions": "require_escalated"}
    async with session(world, host, [host.shell("touch ../escaped", **way_out)]):
        [request] = await reject_all(world, 1)
    assert request.lifts == "sandbox" and not (project.parent / "escaped").exists()


async def test_no_rule_widens_the_sandbox_of_gemini(start, session, home, project):
    world, host = await start(ALLOW_ALL), Gemini(home, project, sandbox=True, prompts=False)
    async with session(world, host, [host.shell("ls", additional_permissions={"network": True})]):
        [request] = await reject_all(world, 1)
    assert (request.lifts, request.project) == ("sandbox", str(project))


async def test_the_outcome_of_a_patch_that_codex_prompted_for(start, session, home, project):
    world, host = await start(), Codex(home, project, sandbox=True, prompts=True)
    async with session(world, host, [patch("../other")]):
        await world.operator.approve((await until(world.operator.pending, 60))[0].id)
    assert [request.stage for request in await world.operator.history()] == ["succeeded"]


async def test_a_command_that_gemini_leaves_running_is_no_success(start, session, home, project):
    world, host = await start(ALLOW_ALL), Gemini(home, project, sandbox=False, prompts=False)
    async with session(world, host, [host.shell("sleep 2; exit 3", is_background=True)]):
        pass
    assert [request.stage for request in await world.operator.history()] == ["finished"]


@pytest.mark.parametrize("kind", [Codex, Gemini])
async def test_a_denial_holds_however_the_host_spells_a_server(start, session, home, project, kind):
    names = ["prod-db", "prod__eu", "test_db"]
    world = await start(
        ALLOW_ALL + "".join(f"\npatterns.'{name}.*'.policy = 'always_deny'" for name in names[:2])
    )
    host, server = kind(home, project, sandbox=False, prompts=False), {"command": sys.executable}
    server["args"] = ["-c", SERVER]
    if kind is Codex:
        server |= {"default_tools_approval_mode": "approve", "required": True, "startup_timeout_sec": 60}
        host.settings["mcp_servers"] = dict.fromkeys(names, server)
        calls = [(f"mcp__{name.replace('-', '_')}.query", {}) for name in names]
    else:
        host.settings["mcpServers"] = dict.fromkeys(names, server)
        calls = [(f"mcp_{name}_query", {}) for name in names]
    async with session(world, host, calls, "--enforce") as model:
        pass
    assert [request.stage for request in await world.operator.history()] == ["succeeded", "denied", "denied"]
    assert ["rows" in result for result in model.results] == [False, False, True]
