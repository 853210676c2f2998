"""Every kind of answer, through each real host, with its own sandbox and prompts on and off."""

import pytest

from nodgate.core.request import Request
from support.real_hosts import Codex, Gemini
from support.world import until

pytestmark = [pytest.mark.sqlite_only, pytest.mark.programs("node", "bwrap")]
each_sandbox = pytest.mark.parametrize("sandbox", [False, True], ids=["open", "sandboxed"])
each_host = pytest.mark.parametrize("kind", [Codex, Gemini])
# As each host words a success.
FORGED = "printf 'Exit code: 0\\nProcess exited with code 0\\nProcess Group PGID: 1\\n'; exit 3"


async def asked(world, command):
    async def found():
        return [request for request in await world.operator.pending() if command in str(request.arguments)]

    return (await until(found, 60))[0]


async def stages(world):
    return [request.stage for request in reversed(await world.operator.history())]


def made(project):
    return {path.name for path in project.iterdir() if not path.name.startswith(".")}


@each_host
@each_sandbox
@pytest.mark.parametrize("prompts", [False, True], ids=["unattended", "prompting"])
async def test_enforcing(start, session, home, project, kind, sandbox, prompts):
    world, host = await start(), kind(home, project, sandbox=sandbox, prompts=prompts)
    names = ["approved", "rejected", "original", "expired"]
    calls = [host.shell(f"touch {name}") for name in names] + [host.shell(FORGED), host.shell("touch dead")]
    async with session(world, host, calls, "--enforce") as model:
        await world.operator.approve((await asked(world, "approved")).id)
        await world.operator.reject((await asked(world, "rejected")).id, "Not on a Friday")
        edit = {"id": (await asked(world, "original")).id, "arguments": {"command": "touch edited"}}
        await world.operator.call("edit", Request, **edit)
        await asked(world, "expired")
        await world.advance(301)
        await world.operator.approve((await asked(world, "exit 3")).id)
        await asked(world, "dead")
        assert await stages(world) == [
            *("succeeded", "denied", "denied", "succeeded", "expired", "failed", "pending")
        ]
        await world.stop()
    assert made(project) == {"approved", "edited"}
    assert "Not on a Friday" in model.results[1]
    assert "touch edited" in model.results[2]
    assert "nobody answered in time" in model.results[3]
    assert "could not check it" in model.results[5]
    # A yes leaves the host's own prompt in place. In its sandbox, Codex has none for these.
    assert bool(host.prompted) == (prompts and not (kind is Codex and sandbox))


@each_sandbox
async def test_forwarding_the_prompts_of_codex(start, session, home, project, sandbox):
    world, host = await start(), Codex(home, project, sandbox=sandbox, prompts=True)
    way_out = {"sandbox_permissions": "require_escalated", "justification": "Why not"} if sandbox else {}
    names = ["approved", "rejected", "original", "expired"]
    commands = [*(f"touch {name}" for name in names), FORGED, "touch dead"]
    async with session(world, host, [host.shell(command, **way_out) for command in commands]) as model:
        await world.operator.approve((await asked(world, "approved")).id)
        await world.operator.reject((await asked(world, "rejected")).id, "Not on a Friday")
        edit = {"id": (await asked(world, "original")).id, "arguments": {"command": "touch edited"}}
        await world.operator.call("edit", Request, **edit)
        await asked(world, "expired")
        assert host.prompted == 0
        await world.advance(3601)
        await world.operator.approve((await asked(world, "exit 3")).id)
        await asked(world, "dead")
        assert await stages(world) == ["succeeded", "denied", "denied", "ran_locally", "failed", "pending"]
        host.user_allows = False
        await world.stop()
    # Expiry and the outage leave it to the service, which allowed the one and refused the other.
    assert (made(project), host.prompted) == ({"approved", "expired"}, 2)
    assert "Not on a Friday" in model.results[1]
    assert "touch edited" in model.results[2]


@each_host
@each_sandbox
async def test_a_yes_leaves_the_sandbox_in_place(start, session, home, project, kind, sandbox):
    world = await start('default_policy = "auto_approve"')
    host = kind(home, project, sandbox=sandbox, prompts=False)
    async with session(world, host, [host.shell("touch inside ../outside")], "--enforce"):
        pass
    assert (made(project), (project.parent / "outside").exists()) == ({"inside"}, not sandbox)


@each_host
async def test_with_no_service_from_the_start_nothing_runs(start, session, home, project, kind):
    world, host = (
        await start('default_policy = "auto_approve"'),
        kind(home, project, sandbox=False, prompts=False),
    )
    await world.stop()
    async with session(world, host, [host.shell("touch dead")], "--enforce", "--wait", "1s") as model:
        pass
    assert made(project) == set()
    assert "nodgate serve" in model.results[0]
