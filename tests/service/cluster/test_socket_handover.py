"""Only the leader holds a chat platform's socket."""

import pytest

from support.chats.fixtures import EXTRAS, STAND_INS
from support.world import until

pytestmark = [pytest.mark.postgres, pytest.mark.platforms]


@pytest.fixture(params=EXTRAS)
async def platform(request, no_waits):
    async with STAND_INS[request.param]() as fake:
        yield fake


async def test_the_socket_goes_with_the_lease_and_the_card_still_works(platform, node):
    leader, follower = await node(chats=[platform]), await node(chats=[platform])
    request = await follower.gate.submit("deploy")
    card = await platform.card()
    await follower.all_sent()
    await follower.channel_is(platform, "up")
    [old] = platform.peers

    await leader.stop()
    await until(lambda: old not in platform.peers)
    assert "Approved" in await platform.tap(card, "Approve")
    assert await follower.gate.wait(request)
    assert (len(platform.peers), platform.messages) == (1, [card])
