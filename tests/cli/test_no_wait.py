import sys

import pytest

from nodgate import NodgateError
from support import processes
from support.world import TEAM

pytestmark = pytest.mark.sqlite_only


def job(world, *options, **how):
    command = ("run", "--no-wait", *options, "--", sys.executable, "-c", "print('ran')")
    return processes.nodgate(*command, config=world.config, **how)


async def test_without_a_key_the_same_command_runs_it_and_then_starts_anew(start):
    world = await start()
    first, second = await job(world), await job(world)
    [request] = await world.pending()
    assert (first.status, second.status, second.out) == (75, 75, "") and request.code in second.err
    await world.operator.approve(request)
    ran = await job(world)
    assert (ran.status, ran.out, (await job(world)).status) == (0, "ran\n", 75)


@pytest.mark.parametrize(
    ("language", "withdrew", "folder"), [("en", "withdrew", "folder"), ("zh", "撤回", "文件夹")]
)
async def test_a_key_names_its_conflict_and_can_ask_again(start, tmp_path, language, withdrew, folder):
    world = await start(f'notification.language = "{language}"')
    await job(world, "--key", "k")
    elsewhere = await job(world, "--key", "k", cwd=tmp_path)
    assert elsewhere.status == 125 and folder in elsewhere.err
    code = (await world.operator.approve((await world.pending())[0])).code
    withdrawal = await processes.nodgate("approval", "reject", code, "-r", "Not today", config=world.config)
    assert withdrawal.status == 0 and withdrew[:5] in withdrawal.out
    refused = await job(world, "--key", "k")
    assert refused.status == 125 and all(word in refused.err for word in (withdrew, "Not today", "--again"))
    assert (await job(world, "--key", "k", "--again")).status == 75


async def test_a_job_names_the_approver_for_whom_it_asks(start):
    world = await start(approvers=TEAM)
    await job(world, "--on-behalf-of", "lead")
    [request] = await world.pending()
    with pytest.raises(NodgateError):
        await (await world.approver("lead")).approve(request)
    assert (await (await world.approver("admin")).approve(request)).status == "approved"
