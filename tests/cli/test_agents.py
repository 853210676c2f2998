"""The commands with which a script asks: `run`, `ask` and `notify`."""

import asyncio
import json
import os
import shlex
import signal

import pytest

from nodgate.cli.commands.agent_calls import NOT_RUN, command_line
from support.processes import NODGATE, finish, nodgate, process
from support.world import ADMIN, until

pytestmark = pytest.mark.sqlite_only

ALLOWED = 'tools."shell.execute".policy = "auto_approve"'


def running(world, *arguments, **options):
    return process(NODGATE, "run", *arguments, env={"NODGATE_CONFIG": world.config}, **options)


async def test_exactly_that_argv_runs_once_after_the_yes(start, tmp_path):
    world, odd = await start(), ["a b", "$(id)", "*", "'\"", "", "--reason", "--", "x\ny"]
    argv = ["sh", "-c", 'printf "%s|" "$@" >> ran; cat; exit 3', "sh", *odd]
    options = ("--reason", "Why", "--key", "k", "--session", "s", "--")
    async with running(world, *options, *argv, cwd=tmp_path) as child:
        [request] = await world.pending()
        assert (request.tool, shlex.split(request.arguments["command"])) == ("shell.execute", argv)
        assert (request.reason, request.session_id, request.cwd) == ("Why", "s", str(tmp_path))
        assert request.code in (await child.stderr.readline()).decode() and not (tmp_path / "ran").exists()
        await world.restart()
        await world.operator.approve(request)
        done = await finish(child, b"input")
    assert (done.status, done.out) == (3, "input")
    ended = await world.operator.get(request)
    assert (ended.stage, ended.outcome_note) == ("failed", "Exit status 3.")

    async with running(world, *options, *argv, cwd=tmp_path) as child:
        again = await finish(child)
    assert again.status == NOT_RUN and "run before" in again.err
    assert (tmp_path / "ran").read_text() == "|".join([*odd, ""])


async def test_success_is_silent_and_reported(start):
    world = await start(ALLOWED)
    done = await nodgate("run", "echo", "-n", "--help", config=world.config)
    assert (done.status, done.out, done.err) == (0, "--help", "")
    assert (await world.operator.history())[0].stage == "succeeded"


@pytest.mark.parametrize("ending", ["denied", "cancelled"])
async def test_not_run(start, tmp_path, ending):
    world = await start()
    async with running(world, "touch", tmp_path / "ran") as child:
        [request] = await world.pending()
        await child.stderr.readline()
        if ending == "denied":
            await world.operator.reject(request, "No\x1b[2J")
        else:
            child.terminate()
        done = await finish(child)
    assert done.status == NOT_RUN == 125 and "not run" in done.err.lower() and "\x1b" not in done.err
    assert (await world.operator.get(request)).status == ending and not (tmp_path / "ran").exists()


async def test_nothing_runs_without_a_service(start, tmp_path):
    world = await start(ALLOWED)
    await world.stop()
    done = await nodgate("run", "touch", tmp_path / "ran", config=world.config)
    assert done.status == NOT_RUN and "nodgate serve" in done.err and not (tmp_path / "ran").exists()


async def test_nobody_is_asked_about_a_program_that_is_not_there(start, cli):
    world = await start()
    done = await cli(world, "run", "make && make install")
    assert done.status == NOT_RUN and "sh -c" in done.err and await world.operator.history() == []


@pytest.mark.parametrize("arguments", [["--no-such-option", "true"], ["--reason"], []])
async def test_a_wrong_option_is_not_run(cli, tmp_path, arguments):
    assert (await cli(tmp_path / "config.toml", "run", *arguments)).status == NOT_RUN


async def test_a_home_that_cannot_be_read_is_not_run():
    done = await nodgate("run", "true", env={"XDG_CONFIG_HOME": "/" + "x" * 300})
    assert done.status == NOT_RUN and "too long" in done.err


async def test_ctrl_c_stops_the_calling_script_as_it_would_without_nodgate(start):
    world = await start(ALLOWED)
    script = f"""{NODGATE} run -c {world.config} sh -c 'echo started; exec sleep 60'; echo next step"""
    async with process("bash", "-c", script, start_new_session=True) as shell:
        await shell.stdout.readline()
        os.killpg(shell.pid, signal.SIGINT)
        assert (await finish(shell)).out == ""
    assert (await world.operator.history())[0].outcome_note == "Ended by signal 2."


async def test_sigterm_reaches_the_command_and_is_reported(start):
    world = await start(ALLOWED)
    async with running(world, "sh", "-c", "echo started; exec sleep 60", start_new_session=True) as child:
        await child.stdout.readline()
        child.send_signal(number := signal.SIGTERM)
        assert await child.wait() == 128 + number
    assert (await world.operator.history())[0].outcome_note == f"Ended by signal {number:d}."


def test_a_programs_name_cannot_pass_for_a_variable():
    assert command_line(["x=/../tmp/own", "ls", "a=b"]) == "'x=/../tmp/own' ls a=b"
    assert command_line(["x=a b", "ls"]) == "'x=a b' ls"


@pytest.mark.parametrize("answered", [True, False])
async def test_ask(start, answered):
    world = await start()
    arguments = ("ask", "Where?", "--choice", "staging", "--choice", "live", *["--json"] * (not answered))
    asking = asyncio.ensure_future(nodgate(*arguments, config=world.config))
    [question] = await world.pending()
    assert question.arguments == {"text": "Where?", "choices": ["staging", "live"]}
    await (world.operator.answer(question, "live") if answered else world.advance(301))
    done = await asking
    if answered:
        assert (done.status, done.out) == (0, "live\n")
    else:
        assert (done.status, json.loads(done.out)) == (
            1,
            {"answer": None, "approver": None, "status": "expired"},
        )


async def test_notify_just_tells(telegram, start, cli):
    world = await start(telegram=telegram)
    assert (await cli(world, "notify", "Backup", "done")).status == 0
    await until(lambda: any("Backup done" in message.text for message in telegram.inbox(ADMIN)))
    assert await world.operator.history() == []
