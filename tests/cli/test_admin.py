import json
import sys

import pytest

from nodgate import Gate, NodgateError
from support.processes import NODGATE, nodgate, run
from support.world import write_config


async def told(cli, world, *arguments):
    return json.loads((await cli(world, *arguments, "--json")).out)


async def test_agent_add_list_remove(start, cli):
    world = await start()
    token, after = (await cli(world, "agent", "add", "构建 1")).out.split("\n")
    assert after == "" and "has that name" in (await cli(world, "agent", "add", "构建 1")).err
    assert [agent["name"] for agent in await told(cli, world, "agent", "list")] == ["default", "构建 1"]
    assert (await cli(world, "agent", "list")).out.splitlines()[2].startswith("构建 1   3")
    async with Gate.connect(world.url, token) as gate:
        request = await gate.submit("deploy")
        assert (await cli(world, "agent", "remove", "构建 1")).status == 0
        with pytest.raises(NodgateError, match="revoked"):
            await gate.wait(request)
    assert (await world.operator.get(request)).status == "cancelled"


async def test_the_operator_cannot_be_removed_as_an_agent(start, cli):
    """It is listed once it has asked, as `init` does for its test card."""
    world = await start()
    async with Gate.connect(world.url, world.token("operator")) as gate:
        request = await gate.submit("test_card")
        await world.operator.approve(request)
        await (await gate.wait(request)).report("succeeded")
        assert (await cli(world, "agent", "remove", "operator")).status == 1
        assert (await gate.submit("test_card")).status == "pending"


async def test_grants(start, cli):
    world = await start()
    request = await world.gate.submit("search", {"q": "a"})
    add = ("grant", "add", request.code, "--scope")
    assert "On offer: call, tool" in (await cli(world, *add, "prefix")).err
    assert "--for 1h" in (await cli(world, *add, "tool")).err
    unconfirmed = await cli(world, *add, "tool", "--for", "1h")
    assert "any arguments with this effect" in unconfirmed.err and await world.operator.grants() == []

    grant = await told(cli, world, *add, "tool", "--for", "1h", "--yes")
    assert grant["expires_at"] - grant["created_at"] == 3600_000
    assert await world.gate.request("search", {"q": "b"})
    assert grant["id"] in (await cli(world, "grant", "list")).out
    assert (await cli(world, "grant", "revoke", grant["id"])).status == 0
    again = await world.gate.submit("search", {"q": "c"})
    assert (await cli(world, "grant", "add", again.code, "--scope", "deny")).status == 0
    assert (await world.gate.submit("search", {"q": "c"})).cause == "standing_denial"
    assert [grant["scope"] for grant in await told(cli, world, "grant", "list")] == ["deny"]


async def test_levels(start, cli):
    world = await start()
    await world.agent("builder")
    await cli(world, "level", "builder", "delegated")
    assert "Default level: 2 advisory" in (await cli(world, "level", "2")).out
    levels = await told(cli, world, "level")
    assert [(agent["name"], agent["level"]) for agent in levels["agents"]] == [("default", 2), ("builder", 4)]
    assert "must be 1 to 5" in (await cli(world, "level", "builder")).err


async def test_pause_stop_resume_and_status(start, cli):
    world = await start('tools.read.policy = "auto_approve"')
    await cli(world, "pause", "30", "min")
    held = await world.gate.submit("read")
    status = await told(cli, world, "status")
    assert status["pending"] == 1 and 1790_000 < status["paused_until"] - held.created_at <= 1800_000
    await cli(world, "stop")
    assert (await world.operator.get(held)).cause == "stopped"
    shown = (await cli(world, "status")).out
    assert shown.startswith("Stopped") and (await world.events())[-1].hash in shown
    await cli(world, "resume")
    assert await world.gate.request("read")


async def test_without_a_service_a_command_says_how_to_start_one(tmp_path, cli):
    done = await cli(write_config(tmp_path), "approval", "list")
    assert done.status == 1 and "nodgate serve" in done.err


async def test_check_passes_with_warnings_and_leaves_no_state(tmp_path, cli):
    policy = (
        'notification.channels = ["telegram"]\nchains.pay = {required_approvals = 1, approvers = ["new"]}'
    )
    done = await cli(write_config(tmp_path, policy), "check")
    assert done.status == 0 and done.out.endswith("config.toml is valid.\n")
    assert '"new" is not paired' in done.out and "the bot has no token" in done.out
    assert [path.name for path in tmp_path.iterdir()] == ["config.toml"]


async def test_check_gives_the_policys_warnings(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("nodgate.policy.engine.Policy.warnings", lambda self: ["never matches"])
    assert (await told(cli, write_config(tmp_path), "check"))["warnings"] == ["never matches"]


async def test_check_tells_all_faults(tmp_path, cli):
    done = await cli(write_config(tmp_path, 'timeuot = 5\nlevel = "high"'), "check")
    assert done.status == 1 and done.out.count("fault: ") == 2 and "timeout" in done.out

    (tmp_path / "own/cards").mkdir(parents=True)
    (tmp_path / "own/cards/body.j2").write_text("{{ nothing }}")
    config = write_config(tmp_path, 'notification.template_dir = "own"', server={"tls_cert": "none.pem"})
    template, certificate = (await told(cli, config, "check"))["faults"]
    assert "body.j2: 'nothing' is undefined" in template and certificate.startswith("server.tls_cert")


@pytest.mark.sqlite_only
async def test_completion_in_bash(start, home):
    world = await start()
    request = await world.gate.submit("deploy")
    (home / ".bashrc").write_text("alias ll='ls -l'")
    script = """nodgate --install-completion >/dev/null; nodgate --install-completion bash >/dev/null
        . ~/.bashrc
        offer() {
            COMPREPLY=()
            COMP_WORDS=(nodgate "$@"); COMP_CWORD=$#; _nodgate_completion nodgate; echo "${COMPREPLY[@]}"
        }
        offer approv; offer approval approve ''; offer agent remove ''"""
    for name in ("builder", "$(date)"):
        await world.agent(name)
    env = {
        "NODGATE_CONFIG": world.config,
        "PATH": f"{NODGATE.rpartition('/')[0]}:/usr/bin:/bin",
    }
    commands, codes, agents = (await run("bash", "-c", script, env=env)).out.splitlines()
    assert "approval" in commands.split() and (codes, agents) == (request.code, "default builder")
    own, added = (home / ".bashrc").read_text().splitlines()
    assert own == "alias ll='ls -l'" and "completion.bash" in added
    unknown = await nodgate("--install-completion", "tcsh")
    assert unknown.status == 1 and "bash, zsh, fish" in unknown.err


@pytest.mark.sqlite_only
async def test_listing_loads_no_server_code_and_prints_in_any_locale(start):
    world = await start()
    await world.gate.submit("部署")
    arguments = ("-X", "importtime", "-m", "nodgate", "-c", world.config, "approval", "list")
    done = await run(sys.executable, *arguments, env={"PYTHONIOENCODING": "ascii"})
    assert done.status == 0 and r"\u90e8\u7f72" in done.out
    for heavy in (
        "nodgate.service",
        "nodgate.policy",
        "aiohttp",
        "jinja2",
        "pydantic",
        "telegram",
        "rich.console",
    ):
        assert f" {heavy}\n" not in done.err
    as_json = await nodgate(
        "approval", "list", "--json", config=world.config, env={"PYTHONIOENCODING": "ascii"}
    )
    assert json.loads(as_json.out)[0]["tool"] == "部署"


@pytest.mark.parametrize(
    ("arguments", "told"),
    [(["status", "-c", "~nobody-here/a"], "no such file"), (["backup", "x" * 300], "too long")],
)
async def test_a_path_that_cannot_be_used_is_no_traceback(tmp_path, cli, arguments, told):
    done = await cli(write_config(tmp_path), *arguments)
    assert done.status == 1 and told in done.err
