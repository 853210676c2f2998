"""No grant covers a call that hides something, or one that started and never reported."""

import asyncio
import subprocess
import sys

import pytest

from client.test_hidden import Db
from nodgate import Denied
from nodgate.cards.plain import card_text
from support.processes import NODGATE, finish, process
from support.world import until

pytestmark = pytest.mark.sqlite_only

WORKER = """
import sys
from nodgate import SyncGate

@SyncGate.connect().guard("refund", key=sys.argv[1] or None)
def refund(order):
    print("Paid", flush=True)
    sys.stdin.read()

refund("A-17")
"""


async def test_an_exact_call_grant_does_not_reach_another_object(start):
    world = await start()
    await world.operator.grant(await world.gate.submit("tidy"), "call", "1h")

    @world.gate.guard("tidy")
    async def tidy(self): ...

    call = asyncio.create_task(tidy(Db("production")))
    [request] = await world.pending()
    assert "call" not in request.grant_scopes
    await world.operator.reject(request)
    with pytest.raises(Denied):
        await call


async def killed_once_it_has_paid(world, command, **options):
    async with process(*command, env={"NODGATE_CONFIG": world.config}, **options) as child:
        await world.operator.grant((await world.pending())[0], "call", "1h")
        assert await child.stdout.readline() == b"Paid\n"
        child.kill()
        await child.communicate()


async def assert_asks_and_warns(world, command, **options):
    async with process(*command, env={"NODGATE_CONFIG": world.config}, **options) as child:
        [request] = await world.pending()
        assert "never reported" in card_text(world.service.renderer.card(request, world.clock()))
        await world.operator.reject(request)
        assert b"Paid" not in (await child.communicate())[0]


async def test_the_rerun_of_a_killed_worker_asks_and_warns(start):
    world, command = await start(), (sys.executable, "-c", WORKER, "")
    await killed_once_it_has_paid(world, command)
    await assert_asks_and_warns(world, command)


async def test_with_a_key_it_does_not_even_ask(start):
    world, command = await start(), (sys.executable, "-c", WORKER, "refund A-17")
    await killed_once_it_has_paid(world, command)
    async with process(*command, env={"NODGATE_CONFIG": world.config}) as child:
        done = await finish(child)
    assert done.out == "" and "already consumed" in done.err


async def test_so_does_the_rerun_of_a_killed_command(start, tmp_path):
    # The command ends when `nodgate run`, its parent, has been killed.
    (script := tmp_path / "pay.py").write_text(
        "import os, time\nparent = os.getppid()\nprint('Paid', flush=True)\n"
        "while os.getppid() == parent: time.sleep(0.01)"
    )
    world, command = await start(), (NODGATE, "run", "--", sys.executable, script)
    await killed_once_it_has_paid(world, command, stdin=subprocess.DEVNULL)
    await assert_asks_and_warns(world, command, stdin=subprocess.DEVNULL)


async def test_what_is_piped_into_a_command_is_hidden(start):
    world = await start()
    async with process(NODGATE, "run", "--", sys.executable, env={"NODGATE_CONFIG": world.config}):
        [request] = await until(world.operator.pending)
    assert "call" not in request.grant_scopes
