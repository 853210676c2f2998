import pytest

from nodgate import NodgateError
from nodgate.core.request import Request
from nodgate.protocol.audit import Verified


@pytest.fixture
async def world(start):
    world = await start()
    await world.operator.identity("default").edit("soul", "old\n")
    return world


def edit(world, request, text):
    return world.operator.call("edit_proposal", Request, id=request.id, text=text)


async def test_the_edited_text_is_applied_as_a_request_of_its_own(world):
    proposal, rival = [
        await world.gate.identity.propose("soul", text, "why") for text in ("new\n", "other\n")
    ]
    edited = await edit(world, proposal, "better\n")
    documents = await world.gate.identity.read()
    assert (documents.soul, documents.snapshot.request_id) == ("better\n", edited.id)
    assert (edited.status, edited.approver, edited.replaces) == ("approved", "operator", proposal.id)
    assert (await world.operator.get(edited)).arguments["diff"].endswith("-old\n+better")
    ended = await world.gate.identity.wait(proposal)
    assert (ended.status, ended.cause, ended.replaced_by) == ("denied", "edited", edited.id)
    assert (await world.gate.identity.wait(rival)).cause == "stale"
    assert (await world.operator.call("verify", Verified)).fault is None


async def test_what_is_refused_changes_nothing(world):
    proposal, call = await world.gate.identity.propose("soul", "new\n", "why"), await world.gate.submit("pay")
    for request, text, why in (
        (proposal, "new\n", "instead"),
        (proposal, "old\n", "instead"),
        (call, "x", "not a"),
    ):
        with pytest.raises(NodgateError, match=why):
            await edit(world, request, text)
    await world.operator.identity("default").edit("soul", "a colleague's\n")
    with pytest.raises(NodgateError, match="already denied"):
        await edit(world, proposal, "late\n")
    assert (await world.gate.identity.read()).soul == "a colleague's\n"


async def test_it_takes_a_channel_that_may_approve(start):
    world = await start('notification.channels = ["web"]')
    with pytest.raises(NodgateError, match="Approve through web"):
        await edit(world, await world.gate.identity.propose("soul", "new\n", "why"), "better\n")
    assert (await world.gate.identity.read()).soul == ""
